//! A folder with the host programs of `hosts/`, and the libraries that they drive.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, prints};

pub fn with_hosts(language: &str) -> Project {
    let (project, here) = (Project::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/embedding"));
    let hosts = fs::read_dir(here.join("hosts")).unwrap().map(|entry| entry.unwrap().path());
    for path in hosts.chain([here.join("svc.bide"), here.join("native.bide")]).filter(|path| path.is_file()) {
        project.write(path.file_name().unwrap(), fs::read(&path).unwrap());
    }
    for library in ["svc", "awkward", "native"] {
        prints(&mut project.bide(&format!("build {library}.bide --lib --bind {language} -o .")));
    }
    project
}

/// A host that hangs ends with status 124.
pub fn host(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("timeout");
    command.arg("300").arg(program.as_ref());
    command
}
