//! `-g` as gdb sees it, and SIGQUIT.

mod generator;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Project, ends, prints};
use crate::support::seeds;

const STOP: &str = "stop at ";

/// Builds `program.bide` from this source.
fn built(source: &str, back_end: &str) -> Project {
    let project = Project::new();
    project.write("program.bide", source);
    prints(&mut project.bide(&format!("build program.bide -g {back_end}")));
    project
}

/// Runs the commands from another folder, and gives what gdb and the program wrote, in the order that they wrote it.
fn gdb(project: &Project, commands: &str) -> String {
    project.write("commands", format!("set width 0\nset print thread-events off\n{commands}\n"));
    let (mut gdb, said) = (Command::new("timeout"), File::create(project.path("said")).unwrap());
    gdb.args([
        "120",
        "gdb",
        "-batch",
        "-nx",
        "-iex",
        &format!("add-auto-load-safe-path {}", project.0.path().display()),
    ]);
    gdb.arg("-x").arg(project.path("commands")).arg(project.path("program")).current_dir("/");
    let status = gdb.env("LC_ALL", "C.UTF-8").stdout(said.try_clone().unwrap()).stderr(said).status().unwrap();
    let said = fs::read_to_string(project.path("said")).unwrap();
    assert!(status.success(), "{said}");
    said
}

/// Stops at each of the lines. Gives the line of each stop, and the lines of text that came before the next.
fn stops(project: &Project, setting: &str, lines: impl Iterator<Item = usize>) -> Vec<(usize, Vec<String>)> {
    let stop = |line| {
        format!("break program.bide:{line}\ncommands\nsilent\necho {STOP}{line}\\n\ninfo locals\ncontinue\nend\n")
    };
    let said = gdb(project, &format!("{setting}\n{}run", lines.map(stop).collect::<String>()));
    assert!(said.contains("exited normally"), "{said}");
    let stop = |text: &str| {
        let mut lines = text.lines();
        (lines.next().unwrap().parse().unwrap(), lines.map(str::to_owned).collect())
    };
    said.split(STOP).skip(1).map(stop).collect()
}

fn shown<'a>(said: &'a [String], name: &str) -> Option<&'a str> {
    said.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "))
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    let mut rest = said;
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{said}")).1;
    }
}

#[test]
fn gdb_stops_once_for_each_run_of_a_line_and_shows_its_values() {
    // It is not named as a program, since some of its variables are there only to be looked at, and draw warnings.
    let source = include_str!("programs/values.txt");
    let expected = || (1..).zip(source.lines()).filter_map(|(line, text)| Some((line, text.split_once(" // => ")?.1)));
    for (back_end, has_variables) in [("--quick", false), ("--release", true)] {
        let stops = stops(&built(source, back_end), "", expected().map(|it| it.0));
        for (line, runs) in expected() {
            let here: Vec<_> = stops.iter().filter(|stop| stop.0 == line).collect();
            assert_eq!(here.len(), runs.split(" | ").count(), "{back_end}, line {line}: {here:#?}");
            for (run, (_, said)) in runs.split(" | ").zip(here).filter(|_| has_variables) {
                for claim in run.split("; ") {
                    let holds = match claim.strip_prefix("no ") {
                        Some(name) => shown(said, name).is_none(),
                        None => said.iter().any(|line| line == claim),
                    };
                    assert!(holds, "line {line} should show `{claim}`: {said:#?}");
                }
            }
        }
    }
}

#[test]
fn gdb_agrees_with_what_random_programs_print() {
    for seed in seeds(0..1).unwrap() {
        let source = generator::generate(seed);
        let lines = (1..).zip(source.lines()).filter(|(_, text)| text.contains(generator::REPORT)).map(|it| it.0);
        let stops =
            stops(&built(&source, "--release"), "set print elements unlimited\nset print max-depth unlimited", lines);
        let (mut values, mut hidden) = (0, 0);
        for (line, said) in &stops {
            let fault = |what: &str| format!("seed {seed}, line {line}: {what}\n{said:#?}\n{source}");
            // A stop that came late, twice or not at all would leave some stop with no report or with another's.
            let reports: Vec<_> = said.iter().filter_map(|text| text.strip_prefix('@')).collect();
            let [report] = reports[..] else { panic!("{}", fault("the stop is not followed by one report")) };
            let mut parts = report.split('|');
            assert!(parts.next() == Some(&line.to_string()), "{}", fault("the report is of another line"));
            let printed: Vec<_> = parts.map(|part| part.split_once('=').unwrap()).collect();
            for (name, value) in said.iter().filter_map(|text| text.split_once(" = ")) {
                let own = printed.iter().find(|it| it.0 == name).map(|it| generator::words(it.1));
                let is_right = value == "<optimized out>" || own == Some(generator::words(value));
                assert!(is_right, "{}", fault(&format!("`{name}` is wrong")));
            }
            values += printed.len();
            hidden +=
                printed.iter().filter(|it| shown(said, it.0).is_none_or(|value| value == "<optimized out>")).count();
        }
        println!("seed {seed}: {} stops, {values} values, {hidden} hidden", stops.len());
        assert!(values > 100 && hidden * 20 < values, "seed {seed} hides {hidden} of {values} values\n{source}");
    }
}

#[test]
fn gdb_steps_by_lines_and_finds_callers_and_their_sources() {
    for back_end in ["--quick", "--release"] {
        let project = built(include_str!("programs/debugged.bide"), back_end);
        let said = gdb(
            &project,
            "break area\nrun\nnext\nnext\nnext\nnext\nnext\nnext\nup\ninfo locals\nbreak program.bide:27\ncontinue\nup\nlist\nbacktrace",
        );
        let steps = [
            "area () at program.bide:7",
            "7\t    var sum",
            "8\t    for",
            "9\t ",
            "8\t    for",
            "9\t ",
            "8\t    for",
            "11\t ",
        ];
        assert_says(&said, &steps);
        assert_says(
            &said,
            &["nap () at program.bide:19", "19\t    let total", "in std::", "wanted(", "main () at program.bide:"],
        );
        if back_end == "--release" {
            assert_says(&said, &["19\t    let total", "items = [2, 4]"]);
        }
    }
}

#[test]
fn printers_are_bounded_and_survive_bad_memory() {
    let project = built(include_str!("programs/huge.bide"), "--release");
    let commands = "break program.bide:15\nrun\ninfo locals\nset var numbers.data = 8\nprint numbers\nprint tree.tag";
    let said = gdb(&project, commands);
    for part in
        ["199, ... 99800 more]", "... 2000000 bytes in all", "tree = Fork(Fork(", "<cannot be read: ", "= Fork\n"]
    {
        assert_says(&said, &[part]);
    }
    assert!(said.len() < 10_000 && !said.contains("Python Exception"), "{said}");
}

#[test]
fn a_trace_is_the_same_with_and_without_debugging() {
    let project = Project::new();
    project.write(
        "inner/fails.bide",
        "fn main() {\n    sleep(ms(1))\n    var items = [1, 2]\n    items.retain(|n| [n][n] > 0)\n}\n",
    );
    let trace = |flags| ends(&mut project.bide(&format!("run inner/fails.bide {flags}")), 101).1;
    let plain = trace("--quick");
    assert_says(&plain, &["at inner/fails.bide:4", "in main at inner/fails.bide:4"]);
    assert_eq!([trace("-g --quick"), trace("-g --release")], [plain.clone(), plain]);
}

#[test]
fn only_a_build_for_a_debugger_depends_on_its_folder() {
    let projects = [Project::new(), Project::new()];
    let executables = |flags: &str| {
        projects.each_ref().map(|project| {
            prints(&mut project.bide(&format!("build hello.bide {flags}")));
            fs::read(project.path("hello")).unwrap()
        })
    };
    let [first, second] = executables("--quick");
    assert!(first == second);
    for (project, executable) in projects.iter().zip(executables("--quick -g")) {
        let folder = project.0.path().canonicalize().unwrap();
        assert!(String::from_utf8_lossy(&executable).contains(folder.to_str().unwrap()));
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
