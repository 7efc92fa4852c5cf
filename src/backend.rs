//! The one place that knows which back ends there are, and which of them serves a command.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use bide_lir::Module;
use bide_support::{Digest, Optimisation, Optimisations, digest};
use clap::error::ErrorKind;
use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};
use target_lexicon::Triple;

use crate::cli::{Settings, Stage};
use crate::debugging;

/// Our passes and LLVM's recurse over a function. Only the pages that they touch cost memory.
const WORKER_STACK_BYTES: usize = 64 << 20;

/// What `-g` turns off. These move a value out of sight, merge or copy the user's functions, or move code past a stop.
const HARMFUL_TO_DEBUGGING: Optimisations = {
    use Optimisation::*;
    Optimisations::of(&[
        Forwarding,
        Localisation,
        Fusion,
        Specialisation,
        CopyChains,
        RecursionUnrolling,
        Hoisting,
        Merging,
    ])
};

#[derive(Clone, Copy, Hash)]
pub struct Backend {
    generator: Generator,
    pub optimisations: Optimisations,
    /// Whether the back end checks its own IR.
    verifies: bool,
    /// With `-g`, the digest of the folders that the executable names, so that a build elsewhere does not reuse it.
    folders: Option<Digest>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Generator {
    Cranelift,
    #[cfg(feature = "llvm")]
    Llvm,
}

#[cfg(feature = "llvm")]
const OPTIMISER: Option<Generator> = Some(Generator::Llvm);
#[cfg(not(feature = "llvm"))]
const OPTIMISER: Option<Generator> = None;

impl Backend {
    /// `prefers_release` decides when no flag does.
    pub fn choose(settings: &Settings, emit: Option<Stage>, prefers_release: bool) -> Result<Backend> {
        let first = |flags: &[(bool, &'static str)]| flags.iter().find(|flag| flag.0).map(|flag| flag.1);
        let for_cranelift = first(&[(settings.quick, "--quick"), (emit == Some(Stage::Clif), "--emit clif")]);
        let for_llvm = first(&[
            (settings.release, "--release"),
            (settings.sanitize.is_some(), "--sanitize"),
            (settings.cpu.is_some(), "--cpu"),
            (emit == Some(Stage::LlvmIr), "--emit llvm-ir"),
            (emit == Some(Stage::Asm), "--emit asm"),
        ]);
        let generator = match (for_cranelift, for_llvm) {
            (Some(quick), Some(release)) => {
                let message = format!("`{release}` needs LLVM, but `{quick}` needs Cranelift; leave one out\n");
                bail!(clap::Error::raw(ErrorKind::ArgumentConflict, message))
            }
            (None, Some(flag)) => OPTIMISER.with_context(|| {
                format!("`{flag}` needs LLVM, and this `bide` was built without the `llvm` feature; use `--quick`")
            })?,
            (None, None) if prefers_release => OPTIMISER.unwrap_or(Generator::Cranelift),
            (_, None) => Generator::Cranelift,
        };
        let usual = if generator == Generator::Cranelift { Optimisations::QUICK } else { Optimisations::ALL };
        let unwanted = settings.without.iter().copied().chain(settings.debug.then_some(HARMFUL_TO_DEBUGGING));
        let optimisations = unwanted.fold(usual, Optimisations::without);
        let folders = settings.debug.then(|| digest(debugging::folders()));
        Ok(Backend { generator, optimisations, verifies: verifies(), folders })
    }

    pub fn name(self) -> &'static str {
        if self.optimises() { "llvm" } else { "cranelift" }
    }

    /// Whether the earlier stages should spend time on better code too.
    pub fn optimises(self) -> bool {
        self.generator != Generator::Cranelift
    }

    /// The digest of all that `generate` reads beside the module.
    pub fn identity(self, settings: &Settings) -> Digest {
        #[cfg(feature = "llvm")]
        let host = (settings.cpu.as_deref() == Some("native")).then(bide_llvm::host_processor);
        #[cfg(not(feature = "llvm"))]
        let host = ();
        digest((self, settings.target, &settings.cpu, host, settings.sanitize, settings.debug))
    }

    /// Gives the one text or object of a stage after `Lir`, or without one, the objects to link.
    pub fn generate(self, module: &Module, settings: &Settings, emit: Option<Stage>) -> Vec<Vec<u8>> {
        let generated = match self.generator {
            Generator::Cranelift => self.cranelift(module, &triple(settings), emit),
            #[cfg(feature = "llvm")]
            Generator::Llvm => self.with_llvm(settings, emit, |options| match emit {
                Some(_) => Ok(vec![bide_llvm::compile(module, options)?]),
                None => bide_llvm::compile_in_parts(module, options),
            }),
        };
        generated.unwrap_or_else(|fault| panic!("{} refused the program: {fault}", self.name()))
    }

    /// Gives the object that holds the printers for gdb, if the build has variables to print.
    pub fn printers(self, settings: &Settings) -> Option<Vec<u8>> {
        match settings.debug.then_some(self.generator)? {
            Generator::Cranelift => None,
            #[cfg(feature = "llvm")]
            Generator::Llvm => {
                let (name, script) = debugging::PRINTERS;
                let object = self.with_llvm(settings, None, |options| bide_llvm::gdb_script(name, script, options));
                Some(object.unwrap_or_else(|fault| panic!("llvm refused the printers: {fault}")))
            }
        }
    }

    fn cranelift(self, module: &Module, target: &Triple, emit: Option<Stage>) -> Result<Vec<Vec<u8>>, String> {
        use bide_cranelift::{Options, Output};
        let output = if emit == Some(Stage::Clif) { Output::Ir } else { Output::Object };
        Ok(vec![bide_cranelift::compile(module, &Options { target, output, verify: self.verifies })?])
    }

    #[cfg(feature = "llvm")]
    fn with_llvm<T>(self, settings: &Settings, emit: Option<Stage>, run: impl FnOnce(&bide_llvm::Options) -> T) -> T {
        use bide_llvm::{Options, Output};
        let output = match emit {
            Some(Stage::LlvmIr) => Output::Ir,
            Some(Stage::Asm) => Output::Assembly,
            _ => Output::Object,
        };
        let sanitizer = settings.sanitize.map(|sanitizer| match sanitizer {
            crate::cli::Sanitizer::Address => bide_llvm::Sanitizer::Address,
            crate::cli::Sanitizer::Thread => bide_llvm::Sanitizer::Thread,
        });
        run(&Options {
            target: &triple(settings),
            cpu: settings.cpu.as_deref(),
            avx2_flag: "bide_has_avx2",
            output,
            sanitizer,
            optimisations: self.optimisations,
            debug: settings.debug,
            verify: self.verifies,
        })
    }
}

fn triple(settings: &Settings) -> Triple {
    settings.target.to_string().parse().expect("a target prints as a triple")
}

/// Whether every IR is verified.
pub fn verifies() -> bool {
    cfg!(debug_assertions) || std::env::var_os("BIDE_VERIFY").is_some()
}

/// Starts the threads that the passes, the back ends and the linker share.
pub fn start_workers() -> Result<()> {
    static STARTED: OnceLock<Result<(), ThreadPoolBuildError>> = OnceLock::new();
    let outcome = STARTED.get_or_init(|| ThreadPoolBuilder::new().stack_size(WORKER_STACK_BYTES).build_global());
    outcome.as_ref().copied().context("cannot start threads")
}
