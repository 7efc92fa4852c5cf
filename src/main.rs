//! The `bide` command. All of the compiler's input and output is in this crate.
//!
//! It exits 1 for an error in the program or its surroundings, 2 for bad usage, and 70 for a fault of its own.

mod backend;
mod bind;
mod cache;
mod cli;
mod commands;
mod debugging;
mod doc;
mod driver;
mod embedded;
mod entry;
mod explain;
mod format;
mod launch;
mod link;
mod loader;
mod lsp;
mod memory;
mod output;
mod packages;
mod project;
mod report;
mod reuse;
mod system_libraries;
mod target;
mod testing;
mod toolchain;
mod units;

use std::process::ExitCode;
use std::{panic, thread};

use bide_support::activity;
use clap::Parser;

use crate::cli::Command;

/// The passes recurse over the program's nesting. Only the pages that they touch cost memory.
const STACK_BYTES: usize = 256 << 20;

const INTERNAL_ERROR: u8 = 70;

fn main() -> ExitCode {
    memory::exit_when_exhausted();
    let command = Command::parse();
    panic::set_hook(Box::new(report::internal_error));
    activity::report_to(report::activity);
    if let Ok(pass) = std::env::var("BIDE_FAIL_IN") {
        activity::plant_fault(pass);
    }
    let message_format = command.message_format();
    let compiler = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || commands::execute(command));
    let error = match compiler.map(thread::JoinHandle::join) {
        Ok(Ok(Ok(()))) => return ExitCode::SUCCESS,
        Ok(Ok(Err(error))) => error,
        Ok(Err(_panic)) => return ExitCode::from(INTERNAL_ERROR),
        Err(cause) => {
            anyhow::Error::new(cause).context("cannot reserve 256 MB of address space for the compiler's stack")
        }
    };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    report::error_as(&error, message_format);
    ExitCode::FAILURE
}
