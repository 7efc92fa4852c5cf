//! Tests that run `bide` and look at more than what a program prints.

mod back_ends;
mod bad_source;
mod cache;
mod command_line;
mod debugging;
mod deployment;
mod emitted;
mod growth;
mod hints;
#[cfg(feature = "llvm")]
mod kernels;
mod long_functions;
mod memory;
mod packages;
mod passes;
mod project;
mod rebuilds;
mod reference;
mod round_trips;
mod sanitizers;
#[path = "../support/seeded.rs"]
mod support;
mod testing;
mod tools;
mod warnings;

/// Whether to run the slower checks too, as `make test-all` asks.
fn is_full_matrix() -> bool {
    std::env::var_os("BIDE_FULL_MATRIX").is_some()
}
