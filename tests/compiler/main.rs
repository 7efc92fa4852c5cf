//! Tests that run `bide` and look at more than what a program prints.

mod back_ends;
mod bad_source;
mod cache;
mod command_line;
mod debugging;
mod emitted;
mod growth;
mod project;
mod sanitizers;
#[cfg(feature = "llvm")]
mod strips;
#[path = "../support/mod.rs"]
mod support;
mod testing;
mod tools;
