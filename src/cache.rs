//! Keeps what is slow to make, under names that hold a digest of what it depends on.
//!
//! An entry appears by renaming and ends in a checksum of its name and contents, so reading one needs no lock and a
//! damaged one counts as absent. A cache that cannot be written stays empty. Entries lie on shelves of bounded size,
//! which keeps the listing after each write short; the least recently used go first.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::env;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use etcetera::BaseStrategy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3Default;

use crate::output;

const PROGRAM_SHELVES: u128 = 8;
const UNIT_SHELVES: u128 = 16;
const SHELF_BYTES: u64 = 32 << 20;
/// What even an empty file counts for.
const MIN_FILE_BYTES: u64 = 32 << 10;
const DIGEST_DIGITS: usize = 32;

pub struct Cache(Option<PathBuf>);

/// A place in the cache, which may be empty.
pub struct Entry(Option<PathBuf>);

pub use bide_linker::Stamp;
pub use bide_support::digest;

/// Tells this compiler from every other, unless its own executable cannot be found.
pub fn compiler_stamp() -> Option<Stamp> {
    let compiler = Path::new("/proc/self/exe");
    compiler.exists().then(|| stamp(compiler))
}

pub fn stamp(path: &Path) -> Stamp {
    digest(fs::metadata(path).ok().map(|found| (found.ino(), found.size(), found.modified().ok())))
}

impl Cache {
    /// In `BIDE_CACHE`, or else in the user's cache folder.
    pub fn open() -> Cache {
        let chosen = env::var_os("BIDE_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Cache(chosen.or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("bide"))))
    }

    /// These have a shelf of their own, so that programs never push a runtime out.
    pub fn toolchain_entry(&self, kind: &str, key: impl Hash) -> Entry {
        self.entry("toolchain", digest(key), kind)
    }

    pub fn program_entry(&self, key: impl Hash) -> Entry {
        let digest = digest(key);
        self.entry(&format!("programs-{}", digest % PROGRAM_SHELVES), digest, "program")
    }

    /// The machine code of one unit of a program.
    pub fn unit_entry(&self, key: impl Hash) -> Entry {
        let digest = digest(key);
        self.entry(&format!("units-{}", digest % UNIT_SHELVES), digest, "unit")
    }

    /// The object of one C source of a package.
    pub fn c_entry(&self, key: impl Hash) -> Entry {
        self.entry("c", digest(key), "object")
    }

    /// Where the commits of git dependencies are kept. Nothing there is pruned, since it may be the only copy.
    pub fn packages_folder(&self) -> Option<PathBuf> {
        std::path::absolute(self.0.as_ref()?.join("packages")).ok()
    }

    /// Where an editor is shown the source of the library that has this digest.
    pub fn library_folder(&self, digest: u128) -> Option<PathBuf> {
        std::path::absolute(self.0.as_ref()?.join(format!("library/{digest:0DIGEST_DIGITS$x}/std"))).ok()
    }

    fn entry(&self, shelf: &str, digest: u128, kind: &str) -> Entry {
        Entry(self.0.as_ref().map(|folder| folder.join(shelf).join(format!("{digest:0DIGEST_DIGITS$x}.{kind}"))))
    }
}

impl Entry {
    pub fn read(&self) -> Option<Vec<u8>> {
        let path = self.0.as_ref()?;
        let mut file = File::open(path).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let _ = file.set_modified(SystemTime::now());
        let (contents, written) = bytes.split_last_chunk()?;
        let length = (checksum(path, &[contents]) == *written).then_some(contents.len())?;
        bytes.truncate(length);
        Some(bytes)
    }

    pub fn write(&self, parts: &[&[u8]]) {
        self.write_unpruned(parts);
        prune_shelves(std::slice::from_ref(self));
    }

    /// Gives the open file, unless the cache cannot hold it or lies where nothing may be run.
    pub fn write_executable(&self, executable: &[u8]) -> Option<File> {
        self.write(&[executable]);
        let path = self.0.as_ref()?;
        let file = File::open(path).ok()?;
        file.set_permissions(fs::Permissions::from_mode(0o755)).ok()?;
        rustix::fs::access(path, rustix::fs::Access::EXEC_OK).ok().map(|()| file)
    }

    /// Reads what `write_described` wrote.
    pub fn read_described<T: DeserializeOwned>(&self) -> Option<(T, Vec<u8>)> {
        let mut bytes = self.read()?;
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        Some((serde_json::from_slice(&bytes[..end]).ok()?, bytes.split_off(end + 1)))
    }

    /// Writes a line of JSON before the contents. If the description holds a path that is not UTF-8, it writes nothing.
    pub fn write_described(&self, description: &impl Serialize, contents: &[u8]) {
        if let Ok(line) = serde_json::to_vec(description) {
            self.write(&[&line, b"\n", contents]);
        }
    }

    /// Leaves it to the caller to call `prune_shelves`, once for many entries.
    pub fn write_unpruned(&self, parts: &[&[u8]]) {
        if let Some((path, _)) = self.prepare() {
            let _ = output::replace(path, &[parts, &[&checksum(path, parts)]].concat(), false);
        }
    }

    pub fn remove(&self) {
        if let Some(path) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }

    pub fn read_or_make(&self, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if let Some(contents) = self.read() {
            return Ok(contents);
        }
        let _lock = self.lock();
        self.read().map_or_else(|| make().inspect(|contents| self.write(&[contents])), Ok)
    }

    /// Only spares other compilers the same work.
    fn lock(&self) -> Option<File> {
        let file = File::create(self.prepare()?.0.with_added_extension("lock")).ok()?;
        file.lock().ok().map(|()| file)
    }

    /// Gives the entry's path and its shelf, which then exists.
    fn prepare(&self) -> Option<(&Path, &Path)> {
        let path = self.0.as_deref()?;
        let shelf = path.parent()?;
        fs::create_dir_all(shelf).ok().map(|()| (path, shelf))
    }
}

fn checksum(entry: &Path, parts: &[&[u8]]) -> [u8; 8] {
    let mut sum = Xxh3Default::new();
    sum.update(entry.file_name().unwrap_or_default().as_encoded_bytes());
    parts.iter().for_each(|part| sum.update(part));
    sum.digest().to_le_bytes()
}

/// Brings the shelves of entries that have just been written back within their bounds, sparing those entries.
pub fn prune_shelves(written: &[Entry]) {
    let spared: BTreeSet<&Path> = written.iter().filter_map(|entry| entry.0.as_deref()).collect();
    let shelves: BTreeSet<&Path> = spared.iter().filter_map(|path| path.parent()).collect();
    shelves.into_iter().for_each(|shelf| _ = prune(shelf, &spared));
}

/// Touches only entries, their locks, and the temporary files of compilers that were killed.
fn prune(shelf: &Path, spared: &BTreeSet<&Path>) -> io::Result<()> {
    let is_ours = |name: &str| {
        name.starts_with(output::TEMPORARY_PREFIX)
            || name.split_once('.').is_some_and(|(digest, _)| {
                digest.len() == DIGEST_DIGITS && digest.bytes().all(|digit| digit.is_ascii_hexdigit())
            })
    };
    let listed = fs::read_dir(shelf)?.flatten().filter(|file| file.file_name().to_str().is_some_and(is_ours));
    let mut files: Vec<_> = listed.filter_map(|file| Some((file.metadata().ok()?, file.path()))).collect();
    files.sort_by_key(|(found, _)| Reverse(found.modified().ok()));
    let mut total = 0;
    for (found, path) in files {
        total += found.size().max(MIN_FILE_BYTES);
        if total > SHELF_BYTES && !spared.contains(&*path) {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
