//! `-g` as gdb sees it, and SIGQUIT.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Project, prints};

fn debug(back_end: &str, commands: &[&str]) -> String {
    let project = Project::new();
    project.write("debugged.bide", include_str!("programs/debugged.bide"));
    prints(&mut project.bide(&format!("build debugged.bide -g {back_end}")));
    gdb(&project, "debugged", commands)
}

fn gdb(project: &Project, program: &str, commands: &[&str]) -> String {
    let mut gdb = Command::new("timeout");
    gdb.args(["60", "gdb", "-batch", "-nx", program]).current_dir(project.path("."));
    prints(gdb.args(commands.iter().flat_map(|command| ["-ex", command])))
}

#[test]
fn gdb_breaks_on_lines_steps_and_shows_callers() {
    for back_end in ["--quick", "--release"] {
        let said = debug(
            back_end,
            &["break debugged.bide:12", "run", "backtrace", "break debugged.bide:22", "continue", "next"],
        );
        for part in ["area () at debugged.bide:12", "nap () at debugged.bide:21", "23\t    total + twice"] {
            assert!(said.contains(part), "{back_end} lacks {part:?}:\n{said}");
        }
    }
}

#[test]
fn gdb_shows_variables_before_and_after_a_wait() {
    let show = "info locals";
    let commands =
        ["break debugged.bide:12", "break debugged.bide:22", "run", show, "continue", show, "print *items.data@2"];
    let said = debug("--release", &commands);
    for part in ["width = 6", "p = {x = 6, y = 2.5}", "tag = Some", "\"door", "twice = 6", "total = 18", "= {3, 6}"] {
        assert!(said.contains(part), "no {part:?} in:\n{said}");
    }
}

#[test]
fn quit_lists_running_waiting_and_inner_frames() {
    let project = Project::new();
    project.write("stuck.bide", include_str!("programs/stuck.bide"));
    for back_end in ["--quick", "--release"] {
        let mut run = project.bide(&format!("run stuck.bide {back_end}"));
        let mut child = run.env("BIDE_THREADS", "2").stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(lines.next().unwrap(), "up");
        kill_process(Pid::from_child(&child), Signal::QUIT).unwrap();
        let dump: Vec<String> = lines.collect();
        assert_eq!(child.wait().unwrap().code(), Some(131));
        let count = |function| dump.iter().filter(|line| line.starts_with(&format!("  in {function} at"))).count();
        assert_eq!([count("spin"), count("busy"), count("nap")], [1, 1, 2], "{back_end}: {dump:#?}");
    }
}

#[test]
fn gdb_breaks_on_a_line_that_several_paths_reach() {
    let project = Project::new();
    project.write("joined.bide", include_str!("programs/joined.bide"));
    prints(&mut project.bide("build joined.bide -g --release"));
    let said = gdb(&project, "joined", &["break joined.bide:9", "run"]);
    assert!(said.contains("main () at joined.bide:9"), "{said}");
}
