//! Checks on random well-typed programs that no optimisation, back end or target changes what a program does.
//!
//! The reference is a quick build with every optimisation off. Each mode must print what that prints, panic where it
//! panics, and leak nothing. `program.rs` says what the programs contain.
//!
//! `support/seeded.rs` says how to pick other seeds or another compiler. With `BIDE_MINUTES=30`, seeds are tried in
//! batches until that time is up. `--test-threads=1` runs one job at a time. A failing program is kept.

mod copies;
#[expect(dead_code, reason = "no program here runs under a sanitizer")]
#[path = "../harness/executable.rs"]
mod executable;
mod expression;
mod function;
mod long_loops;
mod number;
#[expect(dead_code, reason = "no program here has input or a limit on its memory")]
#[path = "../harness/process.rs"]
mod process;
mod program;
mod recursion;
mod statement;
#[path = "../support/seeded.rs"]
mod support;
mod traits;
mod types;

use std::env::consts::ARCH;
use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use similar::TextDiff;

use crate::executable::{Executable, MODES, Mode, compile};
use crate::program::Program;

const DEFAULT_SEEDS: Range<u64> = 0..2;
const BATCH: usize = 8;
const SHOWN_LINES: usize = 30;
/// How many borrows the program of a default seed must have, so that the generator cannot drift away from copy elision.
const FEWEST_BORROWS: usize = 3;
const PANICKED: i32 = 101;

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
    let program = program::generate(seed);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agreement");
    let path = folder.join(format!("{seed}.bide"));
    fs::create_dir_all(folder)?;
    fs::write(&path, &program.source)?;
    match compare(&program, &path, DEFAULT_SEEDS.contains(&seed)) {
        Ok(()) => Ok(fs::remove_file(path)?),
        Err(failure) => Err(format!("{}\nsee {}", failure.message().unwrap_or_default(), path.display()).into()),
    }
}

/// Holds every mode to the reference. With `must_reach`, the program must also give the optimisations work to do.
fn compare(program: &Program, path: &Path, must_reach: bool) -> Result<(), Failed> {
    let blame = |name: &str, failure: Failed| format!("[{name}] {}", failure.message().unwrap_or_default());
    let quick = Mode { name: "reference", backend: "--quick", architecture: ARCH };
    let reference = Executable::build(path, &quick, &["--check-leaks", "--without=all"])
        .and_then(|executable| behaviour(&executable, program))
        .map_err(|failure| blame(quick.name, failure))?;
    for mode in MODES {
        let agrees = Executable::build(path, mode, &["--check-leaks"]).and_then(|executable| {
            same(&reference, &behaviour(&executable, program)?)?;
            let needs_kernels =
                must_reach && mode.backend == "--release" && (!program.recovers || mode.architecture == "x86_64");
            if needs_kernels { has_kernels(&executable) } else { Ok(()) }
        });
        agrees.map_err(|failure| blame(mode.name, failure))?;
    }
    if must_reach { has_borrows(path) } else { Ok(()) }
}

/// What one run of a program did.
struct Run {
    /// The environment and arguments, as in a shell.
    command: String,
    /// Standard output, and then the message and place of a panic. A trace may differ between modes.
    output: String,
}

fn behaviour(executable: &Executable, program: &Program) -> Result<Vec<Run>, Failed> {
    let whole = [1, 2].map(|threads| (&[][..], threads));
    let sweeps = program.sweeps.iter().map(|args| (&args[..], 1));
    let run = |(args, threads): (&[String], u32)| {
        let command = format!("BIDE_THREADS={threads} program {}", args.join(" "));
        let ended = executable.process(args, threads).run()?;
        let is_proper = match args {
            [] => ended.status == 0 && ended.stdout.ends_with("end\n"),
            _ => ended.status == 0 || ended.status == PANICKED,
        };
        if !is_proper {
            return Err(format!("`{command}` ended with status {}\n{:.2000}", ended.status, ended.stderr).into());
        }
        let panic = ended.stderr.split("\n  in ").next().filter(|_| ended.status == PANICKED).unwrap_or_default();
        Ok(Run { command, output: ended.stdout + panic })
    };
    whole.into_iter().chain(sweeps).map(run).collect()
}

fn same(reference: &[Run], runs: &[Run]) -> Result<(), Failed> {
    let Some((wanted, got)) = reference.iter().zip(runs).find(|(wanted, got)| wanted.output != got.output) else {
        return Ok(());
    };
    let difference =
        TextDiff::from_lines(&wanted.output, &got.output).unified_diff().header("reference", "got").to_string();
    let shown: Vec<_> = difference.lines().take(SHOWN_LINES).collect();
    Err(format!("`{}` differs\n{}", got.command, shown.join("\n")).into())
}

/// Fails unless a long loop of the executable has a kernel, which is a function with a symbol of its own.
fn has_kernels(executable: &Executable) -> Result<(), Failed> {
    let bytes = fs::read(executable.path())?;
    let mut symbols = bytes.split(|&byte| byte == 0).filter_map(|name| str::from_utf8(name).ok());
    if symbols.any(|name| name.contains(".kernel")) { Ok(()) } else { Err("no loop has a kernel".into()) }
}

/// Fails unless copy elision turns several copies into borrows in the functions that `copies.rs` wrote.
fn has_borrows(path: &Path) -> Result<(), Failed> {
    let mir = compile("build", path, &["--quick", "--emit=mir"], tempfile::tempdir()?.path())?.stdout;
    let functions = mir.split("\nfn ").filter(|function| function.starts_with("copies"));
    let count: usize = functions.map(|function| function.matches(" = borrow ").count()).sum();
    if count >= FEWEST_BORROWS { Ok(()) } else { Err(format!("only {count} copies became borrows").into()) }
}
