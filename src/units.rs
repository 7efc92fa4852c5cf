//! Gives the middle end a back end for its units, and keeps their machine code in the cache.

use std::sync::Mutex;

use bide_lir::Module;
use bide_passes::{BackEnd, Object};
use bide_support::Digest;

use crate::backend::Backend;
use crate::cache::{self, Cache, Entry};
use crate::cli::Settings;

pub struct Units<'a> {
    backend: Backend,
    settings: &'a Settings,
    cache: Cache,
    /// The digest of all that machine code depends on beside the program. Without one, nothing is kept.
    tools: Option<Digest>,
    written: Mutex<Vec<Entry>>,
}

impl<'a> Units<'a> {
    pub fn new(backend: Backend, settings: &'a Settings) -> Self {
        let tools = cache::compiler_stamp().map(|compiler| cache::digest((compiler, backend.identity(settings))));
        Units { backend, settings, cache: Cache::open(), tools, written: Mutex::default() }
    }

    /// Makes room in the cache for what has been written.
    pub fn finish(self) {
        cache::prune_shelves(&self.written.into_inner().expect("no holder of the lock panics"));
    }

    fn entry(&self, key: Digest) -> Option<Entry> {
        Some(self.cache.unit_entry((self.tools?, key)))
    }
}

impl BackEnd for Units<'_> {
    fn name(&self) -> &'static str {
        self.backend.name()
    }

    fn generate(&self, module: &Module) -> Vec<Object> {
        self.backend.generate(module, self.settings, None)
    }

    fn find(&self, key: Digest) -> Option<Vec<u8>> {
        self.entry(key)?.read()
    }

    fn keep(&self, key: Digest, bytes: &[u8]) {
        if let Some(entry) = self.entry(key) {
            entry.write_unpruned(&[bytes]);
            self.written.lock().expect("no holder of the lock panics").push(entry);
        }
    }
}
