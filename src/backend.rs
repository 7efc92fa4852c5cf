//! The one place that knows which back ends there are, and which of them serves a command.

use anyhow::{Context, Result};
use bide_lir::Module;

use crate::cli::{Settings, Stage};

#[derive(Clone, Copy)]
pub struct Backend {
    pub name: &'static str,
    /// Whether the earlier stages should spend time on better code too.
    pub optimises: bool,
    /// Gives the text or code of a stage after `Lir`. The flag asks the back end to check its own IR.
    pub generate: fn(&Module, &Settings, Stage, bool) -> Vec<u8>,
}

/// The preferred one comes first.
const BACKENDS: &[Backend] = &[
    #[cfg(feature = "llvm")]
    Backend { name: "llvm", optimises: true, generate: llvm },
];

impl Backend {
    pub fn choose(settings: &Settings) -> Result<Backend> {
        let suitable = BACKENDS.iter().find(|backend| backend.optimises || !settings.release);
        suitable.copied().context("this `bide` has no back end for the command; build it with the `llvm` feature")
    }
}

#[cfg(feature = "llvm")]
fn llvm(module: &Module, settings: &Settings, stage: Stage, verify: bool) -> Vec<u8> {
    use bide_llvm::{Options, Output};
    let output = match stage {
        Stage::LlvmIr => Output::Ir,
        Stage::Asm => Output::Assembly,
        _ => Output::Object,
    };
    let sanitizer = settings.sanitize.map(|sanitizer| match sanitizer {
        crate::cli::Sanitizer::Address => bide_llvm::Sanitizer::Address,
        crate::cli::Sanitizer::Thread => bide_llvm::Sanitizer::Thread,
    });
    let target = &settings.target.to_string().parse().expect("a target prints as a triple");
    bide_llvm::compile(module, &Options { target, cpu: settings.cpu.as_deref(), output, sanitizer, verify })
        .unwrap_or_else(|fault| panic!("LLVM refused the program: {fault}"))
}
