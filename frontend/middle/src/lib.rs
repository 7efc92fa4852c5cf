//! From typed bodies to the low-level IR: ownership, instances, effects, fusion and the coroutine split.
//!
//! It reads no files and knows no target. `passes.rs` lists the steps.

mod analysis;
mod bodies;
mod build;
mod exports;
mod flow;
mod graph;
mod idset;
mod interface;
mod layout;
mod lower;
mod mir;
mod ownership;
mod passes;
mod types;

pub use analysis::{Behaviour, Cause, Outcome, Wait};
pub use flow::Compiled;
pub use interface::{Export, ExportKind, HostType, Interface, NamedType, Shape};
pub use passes::{Checked, Goal, Lowered, Options, Timings, check};
