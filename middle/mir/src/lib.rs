//! MIR: builds the control-flow graph of each body, checks and elaborates its ownership, and elides its copies.
//!
//! It knows nothing of instances, effects or layout.

mod aliases;
pub mod bodies;
pub mod build;
mod checked;
pub mod digests;
mod elision;
pub mod exports;
pub mod graph;
pub mod idset;
pub mod interface;
pub mod ir;
mod liveness;
mod ownership;
mod stand_ins;
mod table;
pub mod types;
pub mod verify;
