//! A table of answers that several threads fill in.

use std::hash::Hash;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

/// No lock is held between calls, so working an answer out may ask for others. Two threads may then work out the same
/// one, and must come to the same result.
pub(crate) struct SharedTable<K, V>(DashMap<K, V, FxBuildHasher>);

impl<K: Hash + Eq, V> Default for SharedTable<K, V> {
    fn default() -> Self {
        SharedTable(DashMap::default())
    }
}

impl<K: Hash + Eq + Clone, V> SharedTable<K, V> {
    pub fn get(&self, key: &K) -> Option<V>
    where
        V: Clone,
    {
        self.0.get(key).map(|found| found.clone())
    }

    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> V) -> V
    where
        V: Clone,
    {
        self.get(key).unwrap_or_else(|| {
            let made = make();
            self.insert(key.clone(), made.clone());
            made
        })
    }

    pub fn insert(&self, key: K, value: V) {
        self.0.insert(key, value);
    }

    pub fn remove(&self, key: &K) -> Option<V> {
        self.0.remove(key).map(|(_, value)| value)
    }
}
