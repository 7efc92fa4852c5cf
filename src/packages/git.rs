//! Runs git, in a bare repository of its own.
//!
//! Nothing is ever checked out: the files are copied from git's objects. So no hook, filter, attribute or submodule of
//! a dependency has any effect.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use super::lock::is_commit;
use super::manifest::PROTOCOLS;
use crate::toolchain;

/// A small repository can describe an endless number of files, so both their number and their size are limited.
const MAX_FILES: usize = 100_000;
const MAX_TREE_MB: u64 = 1024;

const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    // A server that is silent for a minute has failed.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];
/// A hook that runs `bide` has these set for its own repository.
const FOREIGN_VARIABLES: [&str; 7] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
];

pub struct Git {
    program: PathBuf,
    folder: PathBuf,
}

/// A file or a symbolic link of a commit.
struct Blob {
    path: PathBuf,
    hash: String,
    size: u64,
    is_link: bool,
}

impl Git {
    /// Makes an empty repository at `folder`, which is an absolute path.
    pub fn init(program: PathBuf, folder: PathBuf) -> Result<Git> {
        fs::create_dir(&folder)?;
        let git = Git { program, folder };
        git.run(&["init", "--quiet", "--bare", "--template="])?;
        Ok(git)
    }

    /// Returns the commit of each reference of a remote repository, by names such as `refs/tags/v1` and `HEAD`.
    pub fn references(&self, url: &str) -> Result<BTreeMap<String, String>> {
        let listing = self.run(&["ls-remote", "--", url])?;
        let lines = listing.lines().filter_map(|line| line.split_once('\t')).filter(|(hash, _)| is_commit(hash));
        // The line of an annotated tag is followed by one for its commit, which replaces it.
        Ok(lines.map(|(hash, name)| (name.trim_end_matches("^{}").to_owned(), hash.to_owned())).collect())
    }

    /// Fetches the one commit whose hash starts with these digits, and returns its whole hash.
    pub fn fetch(&self, url: &str, digits: &str) -> Result<Option<String>> {
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        // A server gives one commit only for its whole hash, and some give none.
        if !is_commit(digits) || self.run(&[&fetch[..], &["--depth=1", "--", url, digits]].concat()).is_err() {
            let everything = ["--", url, "refs/heads/*:refs/fetched/heads/*", "refs/tags/*:refs/fetched/tags/*"];
            self.run(&[&fetch[..], &everything].concat())?;
        }
        let found = self.run(&["rev-parse", "--verify", "--quiet", &format!("{digits}^{{commit}}")]).ok();
        Ok(found.map(|hash| hash.trim().to_owned()).filter(|hash| is_commit(hash) && hash.starts_with(digits)))
    }

    /// Writes a commit's files, read-only, into a new folder. It leaves out the links that lead anywhere else.
    pub fn unpack(&self, commit: &str, folder: &Path) -> Result<()> {
        let blobs = self.stream(&["ls-tree", "-r", "-z", "--long", commit], Stdio::null(), read_listing)?;
        let mut hashes = tempfile::tempfile_in(&self.folder)?;
        hashes.write_all(blobs.iter().map(|blob| format!("{}\n", blob.hash)).collect::<String>().as_bytes())?;
        hashes.rewind()?;
        // The folders are all made first, and no entry replaces another, so nothing is written through a link.
        fs::create_dir(folder)?;
        blobs.iter().try_for_each(|blob| fs::create_dir_all(folder.join(blob.path.with_file_name(""))))?;
        self.stream(&["cat-file", "--batch"], hashes.into(), |output| {
            let mut write = |blob: &Blob| write_blob(blob, output, &folder.join(&blob.path));
            blobs.iter().try_for_each(|blob| write(blob).with_context(|| format!("cannot write {:?}", blob.path)))
        })?;
        let real = fs::canonicalize(folder)?;
        for link in blobs.iter().filter(|blob| blob.is_link).map(|blob| folder.join(&blob.path)) {
            if !fs::canonicalize(&link).is_ok_and(|target| target.starts_with(&real)) {
                fs::remove_file(link)?;
            }
        }
        Ok(())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).env("GIT_DIR", &self.folder).env("GIT_ALLOW_PROTOCOL", PROTOCOLS.join(":"));
        for name in FOREIGN_VARIABLES {
            command.env_remove(name);
        }
        if !io::stderr().is_terminal() {
            command.env("GIT_TERMINAL_PROMPT", "0");
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&toolchain::run(&mut self.command(arguments))?.stdout).into_owned())
    }

    /// Runs a command whose output may be too long to hold.
    fn stream<R>(
        &self,
        arguments: &[&str],
        input: Stdio,
        read: impl FnOnce(&mut BufReader<ChildStdout>) -> Result<R>,
    ) -> Result<R> {
        let mut child = self.command(arguments).stdin(input).stdout(Stdio::piped()).spawn()?;
        // Closing the pipe ends a command whose output is no longer wanted.
        let outcome = read(&mut BufReader::new(child.stdout.take().expect("it is piped")));
        let status = child.wait()?;
        ensure!(outcome.is_err() || status.success(), "`git {}` failed ({status})", arguments[0]);
        outcome
    }
}

/// Each entry is `MODE TYPE HASH SIZE`, a tab, the path and a NUL.
fn read_listing(output: &mut BufReader<ChildStdout>) -> Result<Vec<Blob>> {
    let (mut blobs, mut bytes) = (Vec::new(), 0);
    for (count, entry) in output.split(0).enumerate() {
        ensure!(count < MAX_FILES, "a commit may hold at most {MAX_FILES} files");
        let entry = entry?;
        let tab = entry.iter().position(|&byte| byte == b'\t').context("cannot understand git's listing")?;
        let (facts, path) = (String::from_utf8_lossy(&entry[..tab]), Path::new(OsStr::from_bytes(&entry[tab + 1..])));
        // Any other entry is a submodule.
        let [mode, "blob", hash, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        if !path.components().all(|part| matches!(part, Component::Normal(name) if name != ".git")) {
            bail!("the commit has a file with the forbidden path {path:?}");
        }
        let size = size.parse()?;
        bytes += size;
        ensure!(bytes <= MAX_TREE_MB << 20, "a commit may hold at most {MAX_TREE_MB} MB");
        blobs.push(Blob { path: path.to_owned(), hash: hash.to_owned(), size, is_link: mode == "120000" });
    }
    Ok(blobs)
}

/// Git gives a line that describes the blob, its contents, and a newline.
fn write_blob(blob: &Blob, output: &mut BufReader<ChildStdout>, path: &Path) -> io::Result<()> {
    output.skip_until(b'\n')?;
    let mut contents = output.take(blob.size);
    if blob.is_link {
        let mut target = Vec::new();
        contents.read_to_end(&mut target)?;
        symlink(OsStr::from_bytes(&target), path)?;
    } else {
        io::copy(&mut contents, &mut File::options().write(true).create_new(true).mode(0o444).open(path)?)?;
    }
    output.read_exact(&mut [0])
}
