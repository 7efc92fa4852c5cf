//! What every stage of the compiler shares. It knows nothing of the language or of any IR.

pub mod activity;
mod digest;
mod optimisations;
pub mod parallel;

pub use digest::{Digest, Digester, digest};
pub use optimisations::{Optimisation, Optimisations};

/// Moves the items to an allocation of just their size. `shrink_to_fit` would keep one that is at least half full.
pub fn fit<T>(items: &mut Vec<T>) {
    if items.len() < items.capacity() {
        let mut exact = Vec::with_capacity(items.len());
        exact.append(items);
        *items = exact;
    }
}
