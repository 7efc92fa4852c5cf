//! Runs the examples and the standard streams against real sockets, pipes, files and signals.

mod ending;
mod examples;
mod network;
mod preload;
mod running;
mod storage;
mod streams;
#[path = "../support/mod.rs"]
mod support;
