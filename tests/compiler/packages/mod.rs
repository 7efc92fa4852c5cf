//! Packages. Every repository is a folder of the test's own.

mod debugging;
mod editing;
mod fetching;
mod local;
mod refusals;

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::project::{Project, ends, prints};
use crate::support::ENVIRONMENT;

/// Keeps the settings of whoever runs the tests away from git.
const GIT_ENVIRONMENT: [(&str, &str); 2] = [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")];

/// A project with a cache of its own, in which commands run in the folder `app`.
struct Workspace(Project);

impl Deref for Workspace {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Workspace {
    fn new() -> Workspace {
        let workspace = Workspace(Project::new());
        // The compiled runtimes are shared with the other tests, since they take seconds to make.
        let runtimes = Path::new(ENVIRONMENT[0].1).join("toolchain");
        fs::create_dir_all(&runtimes).unwrap();
        fs::create_dir(workspace.path("the cache")).unwrap();
        symlink(runtimes, workspace.path("the cache/toolchain")).unwrap();
        workspace
    }

    /// Writes a manifest whose dependencies start on line 5. `$ROOT` in them stands for the workspace's folder.
    fn package(&self, folder: &str, dependencies: &str) {
        let name = folder.rsplit('/').next().unwrap();
        let text = format!("[package]\nname = \"{name}\"\n\n[dependencies]\n{}\n", self.expand(dependencies));
        self.write(format!("{folder}/bide.toml"), text);
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$ROOT", self.0.0.path().to_str().unwrap())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn git(&self, folder: &str, words: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.path(folder)).envs(GIT_ENVIRONMENT).env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        prints(git.args(words.split(' '))).trim().to_owned()
    }

    /// Commits a folder's files to its branch `main`, puts an annotated tag there, and returns the commit.
    fn publish(&self, folder: &str, tag: &str) -> String {
        for words in ["init -q -b main", "add -A", "commit -q --allow-empty -m work", &format!("tag -f -m it {tag}")] {
            self.git(folder, words);
        }
        self.git(folder, "rev-parse HEAD")
    }

    /// Publishes the package `word`, whose `text()` gives this text, and writes a program that prints it.
    fn publish_word(&self, text: &str, tag: &str) -> String {
        self.package("word", "");
        self.write("word/lib.bide", format!("pub fn text() -> str {{ \"{text}\" }}\n"));
        self.write("app/main.bide", "import word\nfn main() { print(word.text()) }\n");
        self.publish("word", tag)
    }

    fn bide(&self, words: &str) -> Command {
        let mut command = self.0.bide(&self.expand(words));
        command.current_dir(self.path("app")).env("BIDE_CACHE", self.path("the cache")).envs(GIT_ENVIRONMENT);
        command
    }

    fn forget_fetches(&self) {
        fs::remove_dir_all(self.path("the cache/packages")).unwrap();
    }

    /// The command fails with a message that holds each of `parts`, and leaves the manifest and the lock as they were.
    #[track_caller]
    fn refuses(&self, command: &mut Command, parts: &[&str]) {
        let files = || ["app/bide.toml", "app/bide.lock"].map(|name| fs::read(self.path(name)).ok());
        let before = files();
        assert_has(&ends(command, 1).1, parts);
        assert_eq!(files(), before);
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in:\n{text}");
}
