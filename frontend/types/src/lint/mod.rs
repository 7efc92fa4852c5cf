//! The warnings that names and types are enough to find. Those that need moves or effects are in the middle end.
//!
//! All of them assume a program with no errors.

mod arms;
mod unreachable;
mod unused;

pub use unreachable::unreachable_code;
pub use unused::unused_items;
