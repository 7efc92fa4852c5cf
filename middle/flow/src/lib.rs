//! The flow IR, and the stages that take a finished effect analysis through it to the low-level IR.
//!
//! | stage | what it does |
//! |---|---|
//! | `units/` | Divides a program into units, each of which goes through the stages below by itself. |
//! | `lower/` | Turns each instance into a function of the flow IR, which `ir/` defines, prints and verifies. |
//! | `optimise/` | Inlines, promotes slots and fuses generators. All of it is optional. |
//! | `machine.rs` | Turns the remaining generators into machines, which removes every `yield`. |
//! | `split/` | Cuts each waiting function into fragments, which removes every suspension point. |
//! | `finish/` | Copies what the exports reach into a module for a back end. |
//!
//! `bide-passes` runs them in this order.

mod compiled;
mod finish;
mod ir;
mod loops;
mod lower;
mod machine;
mod optimise;
mod split;
pub mod units;

pub use compiled::Compiled;
pub use finish::finish;
pub use ir::{Program, Stage, verify};
pub use lower::{Options, Roots, SourcePaths, find_roots, lower};
pub use machine::make_machines;
pub use optimise::{hoist, optimise};
pub use split::split;
