//! What every stage of the compiler shares. It knows nothing of the language or of any IR.

pub mod activity;
mod optimisations;

pub use optimisations::{Optimisation, Optimisations};
