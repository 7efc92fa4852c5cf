//! Makes an executable from a program's object file and the runtime.
//!
//! The runtime is compiled from embedded source on first use, so any sysroot works. The linker runs directly, with
//! the arguments that clang would give it; once both are cached, a build never starts clang.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use bide_middle::Timings;

use crate::cache::Cache;
use crate::cli::Settings;
use crate::embedded::{MIMALLOC, RUNTIME};
use crate::toolchain::{self, Clang};

/// The object goes only into executables, where a thread-local is one instruction away and no symbol is preempted.
const C_FLAGS: &[&str] = &[
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-ffunction-sections",
    "-fdata-sections",
    "-ftls-model=local-exec",
    "-fvisibility=hidden",
];
/// mimalloc shares the runtime's translation unit, so that its fast path is the body of `bide_alloc`.
const MIMALLOC_FLAGS: &[&str] = &[
    "-Iinclude",
    "-include",
    "src/static.c",
    "-D_GNU_SOURCE=",
    "-DNDEBUG",
    "-DMI_DEBUG=0",
    // No Bide value needs more, and this gives sizes such as 24 a class of their own.
    "-DMI_MAX_ALIGN_SIZE=8",
    "-DMI_BUILD_RELEASE",
    "-DMI_NO_CXX_NEW_HANDLER",
];
const LINK_FLAGS: &[&str] = &["-pthread", "-Wl,--gc-sections,--build-id=none,--as-needed", "-lm"];

/// Stand for the inputs and the output in the cached linker arguments. clang wants an input that exists.
const INPUTS: &str = "/dev/null";
const OUTPUT: &str = "OUTPUT";

pub fn executable(object: &[u8], settings: &Settings, timings: &mut Timings) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let scratch = scratch.path();
    let (linker, clang) = (toolchain::linker()?, Clang::find(settings)?);
    let build = Build { settings, linker, clang, cache: Cache::open(scratch), scratch };
    let (arguments, runtime) = timings.time("runtime", || anyhow::Ok((build.linker_arguments()?, build.runtime()?)))?;
    timings.time("link", || build.link(object, &runtime, &arguments))
}

struct Build<'a> {
    settings: &'a Settings,
    linker: PathBuf,
    clang: Clang,
    cache: Cache<'a>,
    scratch: &'a Path,
}

impl Build<'_> {
    fn link(&self, object: &[u8], runtime: &Path, arguments: &[String]) -> Result<Vec<u8>> {
        let (input, output) = (self.scratch.join("program.o"), self.scratch.join("program"));
        fs::write(&input, object).with_context(|| format!("cannot write `{}`", input.display()))?;
        let mut linker = Command::new(&self.linker);
        for folder in &self.settings.library_folders {
            linker.arg("-L").arg(folder);
        }
        for argument in arguments {
            match argument.as_str() {
                INPUTS => {
                    linker.arg(&input).arg(runtime);
                    linker.args(self.settings.libraries.iter().flat_map(|name| ["-l".as_ref(), name.as_os_str()]))
                }
                OUTPUT => linker.arg(&output),
                _ => linker.arg(argument),
            };
        }
        toolchain::run(&mut linker).context("cannot link the program")?;
        fs::read(&output).context("cannot read the linker's output")
    }

    fn linker_arguments(&self) -> Result<Vec<String>> {
        let mut ask = self.clang.command();
        ask.args(["-###", "-fuse-ld=lld", "-o", OUTPUT, INPUTS]).args(LINK_FLAGS);
        ask.arg(format!("--ld-path={}", self.linker.display())).args(self.settings.is_static.then_some("-static"));
        let key = format!("{ask:?}");
        let mut missing = String::new();
        // The second round is for an entry that names files of a package since upgraded or removed.
        for _ in 0..2 {
            let entry = self.cache.entry("link.txt", (&self.clang, &key), || Ok(toolchain::run(&mut ask)?.stderr))?;
            let answer = fs::read_to_string(&entry).with_context(|| format!("cannot read `{}`", entry.display()))?;
            let words =
                answer.lines().last().and_then(shlex::split).context("cannot understand clang's link command")?;
            match words.iter().find(|word| (word.ends_with(".o") || word.ends_with(".a")) && !Path::new(word).is_file())
            {
                None => return Ok(words.into_iter().skip(1).collect()),
                Some(file) => missing.clone_from(file),
            }
            let _ = fs::remove_file(entry);
        }
        let (target, packages) = (self.settings.target, self.settings.target.packages());
        if missing.contains("clang_rt") {
            bail!(
                "the sanitizer's library for {target}, `{missing}`, is missing; install the package libclang-rt-22-dev"
            );
        }
        bail!("the C library for {target} lacks `{missing}`; install the packages {packages}, or name a whole sysroot")
    }

    fn runtime(&self) -> Result<PathBuf> {
        let leaks = self.settings.check_leaks.then_some("-DBIDE_CHECK_LEAKS");
        let key = (&self.clang, RUNTIME.digest, MIMALLOC.digest, C_FLAGS, MIMALLOC_FLAGS, leaks);
        let object = self.cache.entry("runtime.o", key, || {
            RUNTIME.unpack(self.scratch)?;
            MIMALLOC.unpack(self.scratch)?;
            let mut clang = self.clang.command();
            clang.current_dir(self.scratch).args(C_FLAGS).args(leaks);
            // A sanitizer brings its own allocator.
            clang.args(if self.settings.sanitize.is_some() { &["-g", "-D_GNU_SOURCE="] } else { MIMALLOC_FLAGS });
            Ok(toolchain::run(clang.args(["-c", "runtime.c", "-o", "-"]))?.stdout)
        });
        object.with_context(|| format!("cannot compile the runtime for {}", self.settings.target))
    }
}
