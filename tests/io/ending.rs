//! How a program ends on a signal or a closed output, and what it leaves to C and to its children.

use std::io::{BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::Signal;

use crate::running::{Running, built, next_line, outcome, shell};

const PROGRAM: &str = "tests/io/programs/ending.bide";
/// Longer than the time within which the runtime takes a repeated signal for the same one.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(100);

/// The signal that ended a program, with the rest of its standard output and standard error.
type Ending = (Option<i32>, String, String);

/// `env` undoes what a shell does to the signals of a background job, and `ulimit` bounds a test that fails.
fn command(arguments: &str, threads: &str) -> Command {
    let mut command =
        shell(&format!(r#"ulimit -t 30; exec env --default-signal "$0" {arguments}"#), &built(PROGRAM, &[]));
    command.env("BIDE_THREADS", threads).stderr(Stdio::piped());
    command
}

fn ending(mut program: Running) -> Ending {
    let stdout = program.rest();
    let mut stderr = String::new();
    program.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    (program.child.wait().unwrap().signal(), stdout, stderr)
}

/// Sends each signal once the program is ready for it.
fn signalled(way: &str, threads: &str, signals: &[Signal]) -> Ending {
    let mut program = Running::start(&mut command(way, threads));
    for &signal in signals {
        assert_eq!(program.line(), "ready");
        thread::sleep(BETWEEN_SIGNALS);
        program.signal(signal);
    }
    ending(program)
}

fn by(signal: Signal, stdout: &str, stderr: &str) -> Ending {
    (Some(signal.as_raw()), stdout.into(), stderr.into())
}

fn run(script: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    outcome(shell(script, &built(PROGRAM, &[])).current_dir(&folder))
}

#[test]
fn a_signal_cancels_main() {
    for way in ["idle", "ready-waits", "slow-waits", "slow-waits-beside-main", "long-cleanup"] {
        for (threads, signal) in [("1", Signal::INT), ("2", Signal::TERM)] {
            assert_eq!(signalled(way, threads, &[signal]), by(signal, "", "cleaned up\n"), "{way}");
        }
    }
}

#[test]
fn a_program_that_only_computes_ends_with_its_output_written() {
    for way in ["compute", "compute-in-a-task"] {
        for threads in ["1", "2"] {
            assert_eq!(signalled(way, threads, &[Signal::INT]), by(Signal::INT, "computing\n", ""), "{way}");
        }
    }
    assert_eq!(signalled("compute-detached", "2", &[Signal::INT]).0, Some(Signal::INT.as_raw()));
    let (signal, stdout, _) = signalled("compute-and-print", "1", &[Signal::TERM]);
    assert_eq!(signal, Some(Signal::TERM.as_raw()));
    assert!(stdout.ends_with('\n') && stdout.lines().zip(0..).all(|(line, n)| line.parse() == Ok(n)));
}

#[test]
fn a_second_signal_ends_it_at_once() {
    for way in ["endless-cleanup", "taken-over"] {
        assert_eq!(signalled(way, "2", &[Signal::TERM, Signal::INT]), by(Signal::INT, "", ""), "{way}");
    }
}

#[test]
fn a_lost_output_cancels_main() {
    let closed = run(r#""$0" chatter | head -1; echo "${PIPESTATUS[0]}""#);
    assert_eq!(closed, (0, "again\n141\n".into(), "cleaned up\n".into()));
    let message = "error: cannot write to standard output: No space left on device\ncleaned up\n";
    assert_eq!(run(r#""$0" chatter >/dev/full"#), (1, "".into(), message.into()));
}

#[test]
fn a_stalled_reader_holds_up_only_those_who_print() {
    // The second prints more than the backlog holds, and so needs another thread for the heartbeat.
    for (threads, lines) in [("1", 4000), ("2", 200_000)] {
        let mut program = Running::start(&mut command(&format!("stalled {lines}"), threads));
        let mut stderr = BufReader::new(program.child.stderr.take().unwrap());
        assert_eq!(next_line(&mut stderr), "heartbeat");
        let stdout = program.finish();
        assert!(stdout.lines().map(|line| line.split(' ').next().unwrap().parse()).eq((0..lines).map(Ok)));
    }
}

#[test]
fn a_stalled_reader_does_not_hold_up_a_signal() {
    let mut program = Running::start(&mut command("stalled 200000", "2"));
    let mut stderr = BufReader::new(program.child.stderr.take().unwrap());
    assert_eq!(next_line(&mut stderr), "heartbeat");
    program.signal(Signal::TERM);
    assert_eq!(next_line(&mut stderr), "cleaned up");
    assert_eq!(program.child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn a_slow_reader_gets_all_that_was_printed_before_a_signal() {
    let mut program = Running::start(&mut command("stalled 600", "1"));
    let mut stderr = BufReader::new(program.child.stderr.take().unwrap());
    assert_eq!(next_line(&mut stderr), "heartbeat");
    for line in 0..600 {
        assert!(program.line().starts_with(&format!("{line} ")));
        if line == 100 {
            program.signal(Signal::TERM);
        }
        thread::sleep(Duration::from_millis(if line < 100 { 0 } else { 3 }));
    }
}

#[test]
fn the_exit_handlers_of_c_run() {
    assert_eq!(run(r#""$0" exit-handler"#), (0, "exit handler\n".into(), "cleaned up\n".into()));
    let signalled = signalled("exit-handler wait", "2", &[Signal::TERM]);
    assert_eq!(signalled, by(Signal::TERM, "exit handler\n", "cleaned up\n"));
}

#[test]
fn a_child_has_the_signals_of_its_grandparent() {
    let (_, expected, _) = run(r#"env --default-signal sh -c "grep '^Sig[BI]' /proc/self/status""#);
    assert_eq!(run(r#"env --default-signal "$0" child"#), (0, expected, "cleaned up\n".into()));
}

#[test]
fn ignored_signals_stay_ignored() {
    let mut program = Running::start(&mut shell(r#"trap '' INT QUIT TERM; exec "$0" short"#, &built(PROGRAM, &[])));
    assert_eq!(program.line(), "ready");
    for signal in [Signal::INT, Signal::QUIT, Signal::TERM] {
        program.signal(signal);
    }
    assert_eq!(program.finish(), "");
}

#[test]
fn a_file_that_grows_too_large_throws() {
    assert_eq!(run(r#"ulimit -f 8; "$0" large-file"#), (0, "FileTooLarge\n".into(), "cleaned up\n".into()));
}

#[test]
fn one_core_has_spare_threads_too() {
    let one_core = r#"taskset -c "$(grep -oP 'Cpus_allowed_list:\s*\K\d+' /proc/self/status)""#;
    let ended = run(&format!(r#"BIDE_THREADS= timeout -s KILL 30 {one_core} "$0" one-core"#));
    assert_eq!(ended, (0, "".into(), "cleaned up\n".into()));
}
