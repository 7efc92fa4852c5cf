//! Builds a program in one of the modes, and starts it, under an emulator if it is for another architecture.
//!
//! `BIDE_WITHOUT=fusion,inlining` turns those optimisations off in every build.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use libtest_mimic::Failed;
use tempfile::TempDir;

use crate::process::{Ended, Process};
use crate::support::{BIDE, ENVIRONMENT};

pub struct Mode {
    pub name: &'static str,
    pub backend: &'static str,
    pub architecture: &'static str,
}

pub const MODES: &[Mode] = &[
    Mode { name: "quick", backend: "--quick", architecture: "x86_64" },
    Mode { name: "quick-arm", backend: "--quick", architecture: "aarch64" },
    Mode { name: "release", backend: "--release", architecture: "x86_64" },
    Mode { name: "release-arm", backend: "--release", architecture: "aarch64" },
];

/// These run only on this machine's architecture.
pub const SANITIZED: &[Mode] = &[
    Mode { name: "address", backend: "--sanitize=address", architecture: ARCH },
    Mode { name: "thread", backend: "--sanitize=thread", architecture: ARCH },
];

impl Mode {
    /// Whether an emulator or a sanitizer adds to the program's memory.
    pub fn inflates_memory(&self) -> bool {
        self.architecture != ARCH || self.backend.starts_with("--sanitize")
    }
}

/// A built program, in a folder that goes with it.
pub struct Executable {
    folder: TempDir,
    architecture: &'static str,
}

impl Executable {
    pub fn build(source: &Path, mode: &Mode, extra_flags: &[&str]) -> Result<Executable, Failed> {
        let (folder, target) = (tempfile::tempdir()?, format!("--target={}-linux-gnu", mode.architecture));
        let mut flags = [&[mode.backend, &target, "-o", "program"], extra_flags].concat();
        flags.extend((mode.architecture != ARCH).then_some("--static"));
        let without = std::env::var("BIDE_WITHOUT").map(|names| format!("--without={names}"));
        flags.extend(without.as_deref().ok());
        let built = compile("build", source, &flags, folder.path())?;
        if built.status != 0 {
            return Err(format!("did not compile\n{}", built.stderr).into());
        }
        Ok(Executable { folder, architecture: mode.architecture })
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("program")
    }

    pub fn process(&self, args: &[String], threads: u32) -> Process {
        let emulated = self.architecture != ARCH;
        let launcher = if emulated { format!("qemu-{}", self.architecture) } else { "./program".to_owned() };
        let mut process = Process::new(launcher, self.folder.path());
        process.command().args(emulated.then_some("./program")).args(args);
        process.command().env("BIDE_THREADS", threads.to_string());
        process.command().env("TSAN_OPTIONS", "halt_on_error=1 atexit_sleep_ms=0");
        process
    }
}

pub fn compile(command: &str, path: &Path, flags: &[&str], scratch: &Path) -> Result<Ended, Failed> {
    let mut process = Process::new(BIDE, scratch);
    process.command().envs(ENVIRONMENT).arg(command).arg(path).args(flags);
    process.run()
}
