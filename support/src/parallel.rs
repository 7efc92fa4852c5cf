//! Shares independent work among rayon's threads, where there is enough of it to repay waking them.

use rayon::prelude::*;

/// The fewest functions, or pieces of work of about that size, that are worth sharing out.
const SMALLEST_BATCH: usize = 48;

/// Gives the result of `work` for each item, in the order of the items.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    if items.len() < SMALLEST_BATCH { items.iter().map(work).collect() } else { items.par_iter().map(work).collect() }
}
