//! Runs one test as often as the plan asks, each time in a new process, until a run fails.
//!
//! The runs of one test follow one another, since they would use the same files and ports.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use super::TestPlan;
use crate::launch::Held;

const MOST_CANCEL_POINTS: u64 = 1000;
const MOST_OUTPUT_BYTES: u64 = 1 << 20;
/// A cancelled run may take this, and ten times as long as the whole test did.
const CLEANUP_ALLOWANCE: Duration = Duration::from_secs(5);
/// For a test that has timed out to list its frames.
const DUMP_ALLOWANCE: Duration = Duration::from_secs(5);

pub struct Failure {
    pub what: String,
    /// Those that choose the run, each after a space.
    pub flags: String,
    pub output: String,
}

/// What the runs of a test that has passed have covered.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    pub seeds: u64,
    pub cancel_points: u64,
    /// The resets and full disks.
    pub injected_errors: u64,
}

/// What a run says when it reaches its end.
struct Report {
    waits: u64,
    /// How many calls could have met a reset, and how many a full disk.
    chances: [u64; 2],
    injected_errors: u64,
}

/// Zero means the ordinary order, no cancellation, and no error.
#[derive(Clone, Copy)]
struct Run {
    seed: u64,
    cancel_at: u64,
    /// Which of the chances is to meet a reset, and which a full disk.
    error_at: [u64; 2],
    limit: Duration,
}

pub fn run(program: &Held, index: usize, plan: &TestPlan) -> Result<Result<Coverage, Failure>> {
    let limit = Duration::from_secs(plan.timeout.into());
    let mut coverage = Coverage::default();
    for seed in plan.seeds_to_try() {
        let whole = Run { seed, cancel_at: plan.cancel_at.unwrap_or(0).into(), error_at: [0; 2], limit };
        let start = Instant::now();
        let report = match once(program, index, plan, whole)? {
            Ok(report) => report,
            Err(failure) => return Ok(Err(failure)),
        };
        coverage.seeds += u64::from(seed > 0);
        coverage.cancel_points += u64::from((1..=report.waits).contains(&whole.cancel_at));
        for run in variations(plan, whole, &report, start.elapsed()) {
            match once(program, index, plan, run)? {
                Ok(report) => coverage.injected_errors += report.injected_errors,
                Err(failure) => return Ok(Err(failure)),
            }
            coverage.cancel_points += u64::from(run.cancel_at > 0);
        }
    }
    Ok(Ok(coverage))
}

/// The runs that follow a whole one, each with an error or a cancellation at a point that the whole one has passed.
fn variations(plan: &TestPlan, whole: Run, report: &Report, took: Duration) -> Vec<Run> {
    let mut runs = Vec::new();
    for (kind, &chances) in report.chances.iter().enumerate().filter(|it| *it.1 > 0 && whole.cancel_at == 0) {
        // Multiples of the golden ratio spread consecutive seeds evenly over the chances.
        let fraction = u128::from(whole.seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let mut run = whole;
        run.error_at[kind] = 1 + ((fraction * u128::from(chances)) >> 64) as u64;
        runs.push(run);
    }
    let limit = whole.limit.min(CLEANUP_ALLOWANCE + 10 * took);
    // Of many waits, it takes some at even steps.
    let count = if plan.cancel_points { report.waits.min(MOST_CANCEL_POINTS) } else { 0 };
    runs.extend((0..count).map(|step| Run { cancel_at: 1 + step * report.waits / count, limit, ..whole }));
    runs
}

/// runtime-c/testing.c reads the variables, and writes the report.
fn once(program: &Held, index: usize, plan: &TestPlan, run: Run) -> Result<Result<Report, Failure>> {
    let (is_virtual, faults, [reset_at, full_at]) = (u8::from(!plan.real_time), plan.fault_bits(), run.error_at);
    // A test that panics runs no cleanup, so its temporary files go in a folder that is removed from here.
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let report = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let (reader, writer) = io::pipe().context("cannot make a pipe")?;
    let child = program
        .command()
        .env("BIDE_TEST", format!("{index} {} {} {is_virtual} {faults} {reset_at} {full_at}", run.seed, run.cancel_at))
        .env("BIDE_TEST_REPORT", report.path())
        .env("TMPDIR", scratch.path())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    let (status, output) = finish(child.context("cannot start a test")?, reader, run.limit)?;
    let counts: Vec<u64> = fs::read(report.path())?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let report = <[u64; 4]>::try_from(counts).ok().map(|[waits, resets, writes, injected_errors]| Report {
        waits,
        chances: [resets, writes],
        injected_errors,
    });
    let mut what = match (status.map(|status| (status.code(), status.signal())), report) {
        (Some((Some(0), _)), Some(report)) => return Ok(Ok(report)),
        (None, _) => format!("still running after {} s", run.limit.as_secs()),
        (Some((Some(1), _)), Some(_)) => "an error was not caught".to_owned(),
        (Some((Some(101), _)), _) => "it panicked".to_owned(),
        (Some((Some(102), _)), Some(_)) => "it leaked".to_owned(),
        (Some((Some(code), _)), _) => format!("it exited early, with status {code}"),
        (Some((None, signal)), _) => format!("signal {} ended it", signal.unwrap_or_default()),
    };
    what.extend((run.cancel_at > 0).then(|| format!(", when cancelled at wait {}", run.cancel_at)));
    let seed = (run.seed > 0 || faults != 0).then(|| format!(" --seed {}", run.seed));
    let cancel_at = (run.cancel_at > 0).then(|| format!(" --cancel-at {}", run.cancel_at));
    Ok(Err(Failure { what, flags: seed.into_iter().chain(cancel_at).collect(), output }))
}

/// Gives no status if the time ran out.
fn finish(
    mut child: Child,
    mut output: impl Read + Send + 'static,
    limit: Duration,
) -> Result<(Option<ExitStatus>, String)> {
    let (sender, closed) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let _ = output.by_ref().take(MOST_OUTPUT_BYTES).read_to_end(&mut bytes);
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if let Ok(more @ 1..) = io::copy(&mut output, &mut io::sink()) {
            text += &format!("\n… and {more} more bytes\n");
        }
        sender.send(text)
    });
    if let Ok(text) = closed.recv_timeout(limit) {
        return Ok((Some(child.wait()?), text));
    }
    kill_process(Pid::from_child(&child), Signal::QUIT)?;
    let text = closed.recv_timeout(DUMP_ALLOWANCE).ok();
    child.kill()?;
    child.wait()?;
    Ok((None, text.or_else(|| closed.recv_timeout(DUMP_ALLOWANCE).ok()).unwrap_or_default()))
}
