//! A compiler that runs out of memory says so, exits 1, and leaves the output as it was.

use std::fs;
use std::process::Command;

use crate::project::{Project, prints};
use crate::support::{BIDE, ENVIRONMENT};

const EXHAUSTED: &str = "error: the compiler ran out of memory";

/// Runs the compiler with this much address space. mimalloc would otherwise take it in large steps.
fn limited(project: &Project, megabytes: u32, words: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -v {} && exec timeout 60 \"$0\" {words}", megabytes << 10), BIDE]);
    shell.current_dir(project.path(".")).envs(ENVIRONMENT);
    shell.env("RAYON_NUM_THREADS", "1").env("MIMALLOC_ARENA_RESERVE", "32MiB");
    shell
}

/// The least limit, to within a few megabytes, under which the command succeeds.
fn least_limit(project: &Project, words: &str) -> u32 {
    let limits: Vec<u32> = (256..2048).step_by(8).collect();
    limits[limits.partition_point(|&limit| !limited(project, limit, words).output().unwrap().status.success())]
}

#[test]
fn in_the_front_end() {
    let project = Project::new();
    project.write("big.bide", format!("fn main() {{\n{}}}", format!("print([{}])\n", "1,".repeat(50_000)).repeat(100)));
    project.write("big", "an older build");
    let limit = least_limit(&project, "build hello.bide --quick --emit obj");
    project.refuses(&mut limited(&project, limit, "build big.bide --quick"), 1, &[EXHAUSTED]);
    assert_eq!(fs::read_to_string(project.path("big")).unwrap(), "an older build");
}

/// Each byte of the text becomes four of assembly, which LLVM collects in a buffer of its own.
#[cfg(feature = "llvm")]
#[test]
fn in_llvm() {
    let project = Project::new();
    project.write("big.bide", format!("fn main() {{ print(\"{}\") }}", "é".repeat(10 << 20)));
    let limit = least_limit(&project, "build big.bide --release --emit fragments");
    prints(&mut limited(&project, limit, "build hello.bide --emit asm"));
    project.refuses(&mut limited(&project, limit, "build big.bide --emit asm -o big.s"), 1, &[EXHAUSTED]);
}
