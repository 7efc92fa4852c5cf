//! Digests: hashes so long that two things with one digest are taken to be the same.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::xxh3_128;

pub type Digest = u128;

/// Makes a digest of several values. It gathers their bytes first, since one long hash is faster than many short ones.
#[derive(Default)]
pub struct Digester(Vec<u8>);

/// Returns the digest of a value. It is the same in every run only if the value holds no address, and no number that
/// depends on the rest of the program, such as an id.
pub fn digest(value: impl Hash) -> Digest {
    let mut digester = Digester(Vec::with_capacity(128));
    digester.add(value);
    digester.digest()
}

impl Digester {
    pub fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    pub fn digest(&self) -> Digest {
        xxh3_128(&self.0)
    }
}

impl Hasher for Digester {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.digest() as u64
    }
}
