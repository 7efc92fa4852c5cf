//! Checks on random well-typed programs that every back end and target prints the same, and that nothing leaks.
//!
//! `support/seeded.rs` says how to pick other seeds or another compiler. With `BIDE_MINUTES=30`, seeds are tried in
//! batches until that time is up. `--test-threads=1` runs one job at a time. A failing program is kept.

#[expect(dead_code, reason = "no program here is refused or read from a file")]
#[path = "../harness/case.rs"]
mod case;
#[path = "../harness/expect.rs"]
mod expect;
mod expression;
mod function;
mod number;
#[path = "../harness/process.rs"]
mod process;
mod program;
mod statement;
#[path = "../support/seeded.rs"]
mod support;
mod types;

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};

use crate::case::{Case, MODES, Mode, Source};
use crate::expect::Expectations;

const DEFAULT_SEEDS: Range<u64> = 0..2;
const BATCH: usize = 8;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let minutes = env::var("BIDE_MINUTES").ok().map(|text| text.parse()).transpose();
    let limit = minutes.map_err(|_| "BIDE_MINUTES must be a whole number")?.map(Duration::from_mins);
    let mut seeds = support::seeds(if limit.is_some() { 0..u64::MAX } else { DEFAULT_SEEDS })?;
    let (arguments, start, mut status) = (Arguments::from_args(), Instant::now(), ExitCode::SUCCESS);
    loop {
        let batch = seeds.by_ref().take(BATCH).map(|seed| Trial::test(format!("seed {seed}"), move || check(seed)));
        if libtest_mimic::run(&arguments, batch.collect()).has_failed() {
            status = ExitCode::FAILURE;
        }
        if seeds.is_empty() || limit.is_some_and(|limit| start.elapsed() >= limit) {
            return Ok(status);
        }
    }
}

fn check(seed: u64) -> Result<(), Failed> {
    let source = program::source(seed);
    let Err(failure) = compare(&source) else { return Ok(()) };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agreement");
    let kept = folder.join(format!("{seed}.bide"));
    fs::create_dir_all(folder)?;
    fs::write(&kept, source)?;
    Err(format!("{}\nsee {}", failure.message().unwrap_or_default(), kept.display()).into())
}

/// Holds every other mode to the output of the first.
fn compare(source: &str) -> Result<(), Failed> {
    let blame = |mode: &Mode, failure: Failed| format!("[{}] {}", mode.name, failure.message().unwrap_or_default());
    let expected = Expectations { stdout: None, ..Expectations::parse(source)? };
    let mut case = Case { source: Source::Text(source.to_owned()), expected };
    let output = case.checked_output(&MODES[0]).map_err(|failure| blame(&MODES[0], failure))?;
    if !output.ends_with("end\n") {
        return Err(format!("[{}] did not reach the end of `main`", MODES[0].name).into());
    }
    case.expected.stdout = Some(output.lines().map(str::to_owned).collect());
    MODES[1..].iter().try_for_each(|mode| case.check_run(mode).map_err(|failure| blame(mode, failure).into()))
}
