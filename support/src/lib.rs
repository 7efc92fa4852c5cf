//! What every stage of the compiler shares. It knows nothing of the language or of any IR.

pub mod activity;
mod digest;
mod optimisations;
pub mod parallel;

pub use digest::{Digest, Digester, digest};
pub use optimisations::{Optimisation, Optimisations};
