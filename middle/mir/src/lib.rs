//! MIR: builds the control-flow graph of each body, and checks and elaborates its ownership.
//!
//! It knows nothing of instances, effects or layout.

pub mod bodies;
pub mod build;
pub mod exports;
pub mod graph;
pub mod idset;
pub mod interface;
pub mod ir;
mod ownership;
pub mod types;
pub mod verify;
