//! The commits that have been fetched, which lie in the cache as `packages/COMMIT/files/`.
//!
//! A commit is put together in a scratch folder and appears by renaming, so a fetch that is killed leaves none in part.
//! Beside its files lies a checksum of the sources among them. A commit that no longer matches it is fetched again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::document::{Fault, Place};
use super::git::Git;
use super::lock::{Pin, short};
use super::manifest::{Reference, Repository};
use crate::cache::{self, Cache};
use crate::{loader, output, report};

const FILES: &str = "files";
const CHECKSUM: &str = "checksum";
const SOURCE_EXTENSIONS: [&str; 4] = ["bide", "toml", "c", "h"];
/// How many of a repository's tags or branches an error lists.
const LISTED_NAMES: usize = 12;

/// Returns the real path of the folder that holds a commit's files, if there is one.
pub fn files(commit: &str) -> Option<PathBuf> {
    fs::canonicalize(Cache::open().packages_folder()?.join(commit).join(FILES)).ok()
}

/// Whether this is the path of a fetched file, as `files` spells it.
pub fn holds(path: &Path) -> bool {
    let folder = Cache::open().packages_folder().and_then(|folder| fs::canonicalize(folder).ok());
    folder.is_some_and(|folder| path.starts_with(folder))
}

/// Whether a commit is here, with its sources as they were fetched.
pub fn is_sound(commit: &str) -> bool {
    files(commit).is_some_and(|files| fs::read(files.with_file_name(CHECKSUM)).is_ok_and(|sum| sum == checksum(&files)))
}

fn checksum(files: &Path) -> [u8; 16] {
    let paths = WalkDir::new(files).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let sources = paths.filter(|path| SOURCE_EXTENSIONS.iter().any(|kind| path.extension() == Some(kind.as_ref())));
    let describe = |path: PathBuf| Some((loader::digest_of(&path)?, path.strip_prefix(files).ok()?.to_owned()));
    cache::digest(sources.filter_map(describe).collect::<Vec<_>>()).to_le_bytes()
}

/// Fetches the commit that the dependency `name` asks for, or that it is pinned to, and returns its hash.
/// `url` is the repository's as git is to be given it.
pub fn fetch(name: &str, repository: &Repository, url: &str, pinned: Option<&(Pin, Place)>) -> Result<String, Fault> {
    let Repository { reference, reference_place, .. } = repository;
    let failure = |cause: anyhow::Error, help: &str| {
        repository.url.place.fault(format!("cannot fetch `{name}`"), help).note(format!("{cause:#}"))
    };
    let unreachable = |cause| failure(cause, "check the URL, the network, and your right to read the repository");
    let unwritable = |cause| failure(cause, "set `BIDE_CACHE` to a folder that can be written");
    let program = which::which("git").ok().and_then(|program| std::path::absolute(program).ok());
    let program =
        program.ok_or_else(|| failure(anyhow::anyhow!("`git` is not on the PATH"), "install the package git"))?;
    let scratch = Scratch::new().map_err(unwritable)?;
    let git = Git::init(program, scratch.folder.path().join("git")).map_err(unwritable)?;

    report::progress(format_args!("Fetching {name} ({reference})"));
    let references = git.references(url).map_err(unreachable)?;
    let current = |prefix: &str, wanted: &str| {
        references.get(&format!("{prefix}{wanted}")).ok_or_else(|| absent(name, repository, &references, prefix))
    };
    let digits = match (reference, pinned) {
        (Reference::Tag(tag), Some((pin, place))) if *current("refs/tags/", tag)? != pin.commit => {
            let (before, now) = (short(&pin.commit), short(current("refs/tags/", tag)?));
            let help = format!("if you trust the change, run `bide update {name}`; or else write `rev = \"{before}\"`");
            let fault = reference_place.fault(format!("the {reference} of `{name}` has moved"), help);
            return Err(fault.note(format!("{place} pins it to {before}, and it is now at {now}")));
        }
        (_, Some((pin, _))) => &pin.commit,
        (Reference::Tag(tag), None) => current("refs/tags/", tag)?,
        (Reference::Branch(branch), None) => current("refs/heads/", branch)?,
        (Reference::DefaultBranch, None) => {
            references.get("HEAD").map_or_else(|| current("refs/heads/", "HEAD"), Ok)?
        }
        (Reference::Rev(digits), None) => digits,
    };
    if !matches!(reference, Reference::Rev(_)) && is_sound(digits) {
        return Ok(digits.clone());
    }
    let commit = git.fetch(url, digits).map_err(unreachable)?.ok_or_else(|| {
        let message = format!("the repository of `{name}` has no commit {digits}");
        match pinned {
            Some((_, place)) if !matches!(reference, Reference::Rev(_)) => {
                place.fault(message, format!("run `bide update {name}` to pin the commit that it has now"))
            }
            _ => reference_place.fault(message, "write the whole hash of a commit that is on a branch or has a tag"),
        }
    })?;
    let help = "choose another commit, or if the cache's disk is full, make room";
    scratch.add(&git, &commit).map_err(|cause| failure(cause, help))?;
    Ok(commit)
}

/// The error for a tag or branch that is not among the references whose names start with `prefix`.
fn absent(name: &str, repository: &Repository, references: &BTreeMap<String, String>, prefix: &str) -> Fault {
    let names: Vec<&str> = references.keys().filter_map(|key| key.strip_prefix(prefix)).collect();
    let skipped = names.len().saturating_sub(LISTED_NAMES);
    let help = match names[skipped..].join(", ") {
        _ if names.is_empty() => "it has none; name a commit with `rev`".to_owned(),
        listed => format!("name one that it has: {}{listed}", if skipped > 0 { "…, " } else { "" }),
    };
    repository.reference_place.fault(format!("the repository of `{name}` has no {}", repository.reference), help)
}

/// The folder in which one fetch works.
struct Scratch {
    folder: TempDir,
    store: PathBuf,
    /// Every fetch shares this lock, so whoever can have it alone knows that all scratch folders are abandoned.
    _lock: File,
}

impl Scratch {
    fn new() -> Result<Scratch> {
        let store = Cache::open().packages_folder().context("there is no folder for the cache")?;
        let failure = || format!("cannot write in `{}`", store.display());
        let lock = fs::create_dir_all(&store).and_then(|()| File::create(store.join("lock"))).with_context(failure)?;
        if lock.try_lock().is_ok() {
            for entry in fs::read_dir(&store)?.flatten() {
                if entry.file_name().to_string_lossy().starts_with(output::TEMPORARY_PREFIX) {
                    let _ = fs::remove_dir_all(entry.path());
                }
            }
            lock.unlock()?;
        }
        lock.lock_shared()?;
        let folder = tempfile::Builder::new().prefix(output::TEMPORARY_PREFIX).tempdir_in(&store);
        Ok(Scratch { folder: folder.with_context(failure)?, store, _lock: lock })
    }

    fn add(&self, git: &Git, commit: &str) -> Result<()> {
        let (new, place) = (self.folder.path().join("new"), self.store.join(commit));
        fs::create_dir(&new)?;
        git.unpack(commit, &new.join(FILES))?;
        fs::write(new.join(CHECKSUM), checksum(&new.join(FILES)))?;
        if place.exists() && !is_sound(commit) {
            let _ = fs::rename(&place, self.folder.path().join("damaged"));
        }
        // Another build may have fetched the same commit meanwhile.
        Ok(fs::rename(new, place).or_else(|cause| if is_sound(commit) { Ok(()) } else { Err(cause) })?)
    }
}
