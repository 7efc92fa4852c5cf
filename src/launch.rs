//! Runs a compiled program. The executable is held in memory, so no file is left to remove.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, DirEntry, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::cache::Cache;
use crate::cli::Settings;
use crate::target::Target;
use crate::toolchain;

/// Has a program that is about to run look for shared libraries in the folders where the linker does. Unlike
/// `LD_LIBRARY_PATH`, this leaves its child processes alone.
pub fn finding_libraries(mut settings: Settings) -> Result<Settings> {
    let is_shared = |file: DirEntry| file.path().extension().is_some_and(|extension| extension == "so");
    for folder in settings.library_folders.iter().filter(|_| !settings.is_static) {
        if !fs::read_dir(folder).is_ok_and(|files| files.flatten().any(is_shared)) {
            continue;
        }
        let whole = fs::canonicalize(folder).with_context(|| format!("cannot open the folder `{folder}`"))?;
        let Some(whole) = whole.to_str().filter(|whole| !whole.contains(':')) else {
            bail!("a program cannot load libraries from `{}`, as the path has a `:` or is not UTF-8", whole.display());
        };
        settings.rpath.push(whole.to_owned());
    }
    Ok(settings)
}

pub enum Launcher {
    Native,
    /// A sanitizer finds the names in its reports by the program's path, so the program runs from the cache.
    Sanitized,
    Emulated {
        emulator: PathBuf,
        libraries: PathBuf,
    },
}

impl Launcher {
    pub fn new(settings: &Settings) -> Result<Launcher> {
        let target = settings.target;
        if target == Target::host() {
            return Ok(if settings.sanitize.is_some() { Launcher::Sanitized } else { Launcher::Native });
        }
        // The loader finds the packages of a foreign architecture first, and works only with its own C library.
        let has_foreign_packages = Path::new(&format!("/lib/{target}/libc.so.6")).exists();
        let default = if has_foreign_packages { "/".into() } else { format!("/usr/{target}").into() };
        let libraries = toolchain::sysroot(settings)?.unwrap_or(default);
        Ok(Launcher::Emulated { emulator: toolchain::emulator(target)?, libraries })
    }

    /// `name` is what the program sees as its own.
    pub fn hold<'a>(&'a self, executable: &[u8], name: &'a Path) -> Result<Held<'a>> {
        if let Launcher::Sanitized = self
            && let Some(file) = Cache::open().program_entry(executable).write_executable(executable)
        {
            return Ok(Held { launcher: self, file, name });
        }
        // An emulator opens the file itself, after it has replaced this process.
        let flags = if matches!(self, Launcher::Emulated { .. }) { MemfdFlags::empty() } else { MemfdFlags::CLOEXEC };
        let mut file = File::from(memfd_create("program", flags).context("cannot make a file in memory")?);
        file.write_all(executable).context("cannot hold the program in memory")?;
        Ok(Held { launcher: self, file, name })
    }
}

/// A program that is ready to run.
pub struct Held<'a> {
    launcher: &'a Launcher,
    file: File,
    name: &'a Path,
}

impl Held<'_> {
    pub fn command(&self) -> Command {
        let path = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let mut command;
        match self.launcher {
            Launcher::Native | Launcher::Sanitized => {
                command = Command::new(path);
                command.arg0(self.name);
            }
            Launcher::Emulated { emulator, libraries } => {
                command = Command::new(emulator);
                command.arg("-L").arg(libraries).arg("-0").arg(self.name).arg(path);
            }
        }
        command
    }

    /// Signals, the terminal and the exit status then belong to the program, with nothing in between.
    pub fn become_program(self, args: &[OsString]) -> Result<Infallible> {
        Err(self.command().args(args).exec()).context("cannot start the program")
    }
}
