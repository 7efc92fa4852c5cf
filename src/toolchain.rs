//! Finds and runs the programs that a build needs, and names the package of one that is missing.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use crate::cli::{Sanitizer, Settings};
use crate::target::Target;

/// The flags of all the C that a build compiles: the runtime's, and that of packages.
pub const OBJECT_FLAGS: &[&str] = &[
    "-O2",
    "-fPIC",
    "-ffunction-sections",
    "-fdata-sections",
    // Neither the folder nor the clock may leave a trace in the object.
    "-ffile-compilation-dir=.",
    "-Wno-builtin-macro-redefined",
    "-D__DATE__=\"\"",
    "-D__TIME__=\"\"",
];

/// The C compiler, set up for a target. Its hash covers all that its output depends on.
#[derive(Hash)]
pub struct Clang {
    path: PathBuf,
    installed: Option<SystemTime>,
    flags: Vec<OsString>,
}

impl Clang {
    pub fn find(settings: &Settings) -> Result<Clang> {
        let path = find("the C compiler", &["clang-22", "clang"], "clang-22")?;
        let installed = fs::metadata(&path).and_then(|found| found.modified()).ok();
        let mut flags = vec![format!("--target={}", settings.target).into()];
        flags.extend(sysroot(settings)?.into_iter().flat_map(|folder| ["--sysroot".into(), folder.into()]));
        flags.extend(settings.sanitize.map(|sanitizer| match sanitizer {
            Sanitizer::Address => "-fsanitize=address".into(),
            Sanitizer::Thread => "-fsanitize=thread".into(),
        }));
        Ok(Clang { path, installed, flags })
    }

    /// The folder of `backtrace.h`, which comes with GCC's libraries.
    pub fn gcc_headers(&self) -> Result<PathBuf> {
        let library = run(self.command().arg("-print-file-name=libbacktrace.a"))?.stdout;
        Ok(PathBuf::from(OsString::from_vec(library)).with_file_name("include"))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.args(&self.flags);
        command
    }
}

pub fn emulator(target: Target) -> Result<PathBuf> {
    let name = format!("qemu-{}", target.architecture());
    find("the emulator", &[&name, &format!("{name}-static")], "qemu-user")
}

fn find(role: &str, names: &[&str], package: &str) -> Result<PathBuf> {
    let found = names.iter().find_map(|name| which::which(name).ok());
    found.with_context(|| format!("cannot find {role} `{}` on the PATH; install the package {package}", names[0]))
}

/// The absolute path of `--sysroot`.
pub fn sysroot(settings: &Settings) -> Result<Option<PathBuf>> {
    let resolve = |folder: &PathBuf| {
        let (name, packages) = (folder.display(), settings.target.packages());
        fs::canonicalize(folder)
            .with_context(|| format!("cannot use the sysroot `{name}` (the packages {packages} give a default one)"))
    };
    settings.sysroot.as_ref().map(resolve).transpose()
}

/// LLVM aborts on a processor that it does not know, and only clang can be asked beforehand.
pub fn check_cpu(settings: &Settings) -> Result<()> {
    let target = settings.target;
    match settings.cpu.as_deref() {
        None => Ok(()),
        Some("native") if target == Target::host() => Ok(()),
        Some("native") => bail!("`--cpu native` means this machine, which is not {target}"),
        Some(name) => {
            let mut probe = Clang::find(settings)?.command();
            probe.args(["-Xclang", "-target-cpu", "-Xclang", name, "-fsyntax-only", "-x", "c", "-"]);
            run(&mut probe).map(drop).with_context(|| format!("unknown processor `{name}` for {target}"))
        }
    }
}

/// If the command fails, the error holds what it said.
pub fn run(command: &mut Command) -> Result<Output> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run `{name}`"))?;
    if !output.status.success() {
        bail!("`{name}` failed ({})\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end());
    }
    Ok(output)
}
