//! Checks on random programs that every value is dropped exactly once, in the right order, and that nothing leaks.
//!
//! A program holds several scenarios and is compiled once per mode. It runs each scenario again and again: cancelled,
//! made to throw or made to panic at each suspension point in turn, and made to drop a generator at each item in turn.
//! Its whole output must equal what `model/` predicts.
//!
//! `support/seeded.rs` says how to pick other seeds or another compiler.

mod ast;
#[expect(dead_code, reason = "no program here is refused or read from a file")]
#[path = "../harness/case.rs"]
mod case;
#[expect(dead_code, reason = "no program here runs under a sanitizer")]
#[path = "../harness/executable.rs"]
mod executable;
#[path = "../harness/expect.rs"]
mod expect;
mod generate;
mod model;
mod print;
#[path = "../harness/process.rs"]
mod process;
#[path = "../support/seeded.rs"]
mod support;

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::rc::Rc;

use libtest_mimic::{Arguments, Failed, Trial};

use crate::case::{Case, Source};
use crate::executable::{MODES, Mode};
use crate::expect::Expectations;

const DEFAULT_SEEDS: Range<u64> = 0..2;

fn main() -> Result<ExitCode, &'static str> {
    let seeds = support::seeds(DEFAULT_SEEDS)?;
    let trial =
        |seed, mode: &'static Mode| Trial::test(format!("seed {seed} [{}]", mode.name), move || check(seed, mode));
    let trials = seeds.flat_map(|seed| MODES.iter().map(move |mode| trial(seed, mode)));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code())
}

fn check(seed: u64, mode: &Mode) -> Result<(), Failed> {
    let program = Rc::new(generate::program(seed));
    let (source, trace) = (print::source(&program), model::trace(&program));
    let expected = Expectations { stdout: Some(trace.clone()), threads: vec![2], ..Expectations::parse("")? };
    let Err(failure) = Case { source: Source::Text(source.clone()), expected }.check_run(mode) else { return Ok(()) };
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cleanup-model-{seed}-{}", mode.name));
    fs::write(kept.with_extension("bide"), source)?;
    fs::write(kept.with_extension("expected"), trace.join("\n") + "\n")?;
    Err(format!("{}\nsee {}.bide and .expected", failure.message().unwrap_or_default(), kept.display()).into())
}
