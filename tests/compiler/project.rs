//! A scratch folder in which to run the compiler.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{BIDE, ENVIRONMENT};

pub const HELLO: &str = "fn main() {\n    print(\"hello\")\n}\n";

/// A folder that holds `hello.bide`.
pub struct Project(pub TempDir);

impl Project {
    pub fn new() -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        project.write("hello.bide", HELLO);
        project
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Adds a comment to a source file, so that the cache holds no executable for it.
    pub fn make_new(&self, name: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        self.write(name, format!("{text}// {}\n", fastrand::u128(..)));
    }

    pub fn names(&self) -> BTreeSet<OsString> {
        fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    }

    pub fn bide(&self, words: &str) -> Command {
        let mut command = Command::new(BIDE);
        command.current_dir(self.0.path()).envs(ENVIRONMENT).args(words.split(' '));
        command
    }

    /// The command fails with a message that holds each of `parts`, and leaves no file.
    #[track_caller]
    pub fn refuses(&self, command: &mut Command, status: i32, parts: &[&str]) {
        let before = self.names();
        let (_, stderr) = ends(command, status);
        assert!(parts.iter().all(|part| stderr.contains(part)), "{command:?} did not say {parts:?}:\n{stderr}");
        assert_eq!(self.names(), before);
    }

    /// A folder for `PATH` that holds only these programs.
    pub fn only_tools(&self, tools: &[&str]) -> PathBuf {
        let folder = tempfile::tempdir_in(self.0.path()).unwrap().keep();
        for tool in tools {
            symlink(which::which(tool).unwrap(), folder.join(tool)).unwrap();
        }
        folder
    }
}

/// Gives standard output and standard error.
#[track_caller]
pub fn ends(command: &mut Command, status: i32) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{stderr}");
    (stdout, stderr)
}

#[track_caller]
pub fn prints(command: &mut Command) -> String {
    ends(command, 0).0
}
