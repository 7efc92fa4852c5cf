//! Skips a build whose executable is in the cache.
//!
//! The key holds what is known beforehand: the compiler, clang, the flags and the root file. Only a build shows which
//! files are imported and linked, so the entry lists those, and is good while they are unchanged. It also lists the
//! paths at which the linker found no library, since one that appears there would be chosen instead.
//!
//! ```text
//! one line of JSON: [[[import, digest], …], [[linker input, stamp], …], [warning, …]]
//! the executable
//! ```

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::backend::Backend;
use crate::cache::{self, Cache, Entry, Stamp};
use crate::cli::Settings;
use crate::loader::{self, Import};
use crate::report::Message;
use crate::toolchain::Clang;
use bide_linker::Linked;

pub struct Reuse(Entry);

/// What an earlier build made and found.
pub struct Build {
    pub executable: Vec<u8>,
    pub imports: Vec<Import>,
    pub warnings: Vec<Message>,
}

impl Reuse {
    /// `None` for a build that depends on the processor, which an entry cannot list.
    pub fn new(root: &Path, text: &str, settings: &Settings, backend: Backend) -> Option<Reuse> {
        if settings.cpu.as_deref() == Some("native") {
            return None;
        }
        let tools = (cache::compiler_stamp()?, Clang::find(settings).ok()?);
        // A program's messages spell the root's path as it was given.
        Some(Reuse(Cache::open().program_entry((tools, settings, backend, root.as_os_str(), text))))
    }

    pub fn find(&self) -> Option<Build> {
        let mut bytes = self.0.read()?;
        let end = bytes.iter().position(|&byte| byte == b'\n')?;
        let (imports, inputs, warnings): (Vec<Import>, Vec<(PathBuf, Stamp)>, Vec<Value>) =
            serde_json::from_slice(&bytes[..end]).ok()?;
        let is_current = inputs.iter().all(|(path, stamp)| cache::stamp(path) == *stamp)
            && imports.iter().all(|(path, digest)| loader::read(path).ok().map(cache::digest) == *digest);
        let warnings = warnings.into_iter().map(Message).collect();
        is_current.then(|| Build { executable: bytes.split_off(end + 1), imports, warnings })
    }

    pub fn keep(&self, linked: &Linked, imports: &[Import], warnings: &[Message]) {
        let warnings: Vec<&Value> = warnings.iter().map(|warning| &warning.0).collect();
        // This fails for a path that is not UTF-8, and such a program is built each time.
        if let Ok(header) = serde_json::to_vec(&(imports, &linked.inputs, warnings)) {
            self.0.write(&[&header, b"\n", &linked.executable]);
        }
    }
}
