//! Skips a build whose executable is in the cache.
//!
//! The key holds what is known beforehand: the compiler, clang, the flags, the root file and where each package is.
//! Only a build shows which files are imported, included and linked, so the entry lists those, and is good while they are
//! unchanged. It also lists the paths at which the linker found no library, since one that appears there would be chosen.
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
use crate::packages::Packages;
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
    pub fn new(root: &Path, text: &str, packages: &Packages, settings: &Settings, backend: Backend) -> Option<Reuse> {
        if settings.cpu.as_deref() == Some("native") {
            return None;
        }
        let tools = (cache::compiler_stamp()?, Clang::find(settings).ok()?);
        // A program's messages spell the root's path as it was given.
        Some(Reuse(Cache::open().program_entry((tools, settings, backend, root.as_os_str(), text, packages))))
    }

    pub fn find(&self) -> Option<Build> {
        let ((imports, inputs, warnings), executable) =
            self.0.read_described::<(Vec<Import>, Vec<(PathBuf, Stamp)>, Vec<Value>)>()?;
        let is_current =
            inputs.iter().all(|(path, stamp)| cache::stamp(path) == *stamp) && loader::are_current(&imports);
        let warnings = warnings.into_iter().map(Message).collect();
        is_current.then_some(Build { executable, imports, warnings })
    }

    pub fn keep(&self, linked: &Linked, imports: &[Import], warnings: &[Message]) {
        let warnings: Vec<&Value> = warnings.iter().map(|warning| &warning.0).collect();
        self.0.write_described(&(imports, &linked.inputs, warnings), &linked.executable);
    }
}
