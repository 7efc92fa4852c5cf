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
    /// Those that replay the run, each after a space.
    pub flags: String,
    pub output: String,
}

/// Zero means the ordinary order, and no cancellation.
#[derive(Clone, Copy)]
struct Run {
    seed: u64,
    cancel_at: u64,
    limit: Duration,
}

pub fn run(program: &Held, index: usize, plan: &TestPlan) -> Result<Option<Failure>> {
    let limit = Duration::from_secs(plan.timeout.into());
    let chosen = plan.seed.unwrap_or(0);
    for seed in plan.seeds.map_or(chosen..=chosen, |count| 1..=count) {
        let (whole, start) = (Run { seed, cancel_at: plan.cancel_at.unwrap_or(0).into(), limit }, Instant::now());
        let waits = match once(program, index, plan, whole)? {
            Ok(waits) => waits,
            Err(failure) => return Ok(Some(failure)),
        };
        let limit = limit.min(CLEANUP_ALLOWANCE + 10 * start.elapsed());
        // Of many waits, it takes some at even steps.
        let count = if plan.cancel_points { waits.min(MOST_CANCEL_POINTS) } else { 0 };
        for cancel_at in (0..count).map(|step| 1 + step * waits / count) {
            if let Err(failure) = once(program, index, plan, Run { seed, cancel_at, limit })? {
                return Ok(Some(failure));
            }
        }
    }
    Ok(None)
}

/// Gives how many waits the test had. runtime-c/testing.c reads the variables.
fn once(program: &Held, index: usize, plan: &TestPlan, run: Run) -> Result<Result<u64, Failure>> {
    let report = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let (reader, writer) = io::pipe().context("cannot make a pipe")?;
    let child = program
        .command()
        .env("BIDE_TEST", format!("{index} {} {} {}", run.seed, run.cancel_at, u8::from(!plan.real_time)))
        .env("BIDE_TEST_REPORT", report.path())
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    let (status, output) = finish(child.context("cannot start a test")?, reader, run.limit)?;
    let waits = fs::read_to_string(report.path())?.parse().ok();
    let mut what = match (status.map(|status| (status.code(), status.signal())), waits) {
        (Some((Some(0), _)), Some(waits)) => return Ok(Ok(waits)),
        (None, _) => format!("still running after {} s", run.limit.as_secs()),
        (Some((Some(1), _)), Some(_)) => "an error was not caught".to_owned(),
        (Some((Some(101), _)), _) => "it panicked".to_owned(),
        (Some((Some(102), _)), Some(_)) => "it leaked".to_owned(),
        (Some((Some(code), _)), _) => format!("it exited early, with status {code}"),
        (Some((None, signal)), _) => format!("signal {} ended it", signal.unwrap_or_default()),
    };
    what.extend((run.cancel_at > 0).then(|| format!(", when cancelled at wait {}", run.cancel_at)));
    let flag = |name, value: u64| if value > 0 { format!(" --{name} {value}") } else { String::new() };
    Ok(Err(Failure { what, flags: flag("seed", run.seed) + &flag("cancel-at", run.cancel_at), output }))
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
