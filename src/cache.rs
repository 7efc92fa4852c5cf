//! Keeps files that are slow to make, under names that hold a digest of all that they depend on.
//!
//! An entry appears by renaming, so reading one needs no lock; the lock only spares other compilers the same work.
//! Where the cache cannot be written, an entry lives in the build's scratch folder instead.

use std::env;
use std::fs::{self, File};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use xxhash_rust::xxh3::Xxh3Default;

use crate::output;

pub struct Cache<'a> {
    folder: Option<PathBuf>,
    scratch: &'a Path,
}

impl<'a> Cache<'a> {
    /// In `BIDE_CACHE`, or else in the user's cache folder.
    pub fn open(scratch: &'a Path) -> Self {
        let chosen = env::var_os("BIDE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("bide")));
        Cache { folder, scratch }
    }

    /// The path of a file that holds what `make` gives, or once gave for the same `name` and `key`.
    pub fn entry(&self, name: &str, key: impl Hash, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
        let mut digest = Xxh3Default::new();
        key.hash(&mut digest);
        let name = format!("{:032x}-{name}", digest.digest128());
        let kept = self.folder.as_ref().map(|folder| folder.join(&name));
        let existing = || kept.clone().filter(|path| path.is_file());
        if let Some(path) = existing() {
            return Ok(path);
        }
        let _lock = self.lock(&name);
        if let Some(path) = existing() {
            return Ok(path);
        }
        let bytes = make()?;
        if let Some(path) = kept.filter(|path| output::replace(path, &bytes, false).is_ok()) {
            return Ok(path);
        }
        let path = self.scratch.join(name);
        fs::write(&path, bytes).with_context(|| format!("cannot write `{}`", path.display()))?;
        Ok(path)
    }

    fn lock(&self, name: &str) -> Option<File> {
        let folder = self.folder.as_ref()?;
        fs::create_dir_all(folder).ok()?;
        let file = File::create(folder.join(format!("{name}.lock"))).ok()?;
        file.lock().ok().map(|()| file)
    }
}
