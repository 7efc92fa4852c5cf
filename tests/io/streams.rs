//! The standard streams, as pipes, files and devices.

use std::fs;
use std::io::{self, Write};

use crate::running::{Running, built, outcome, shell};

const PROGRAM: &str = "tests/io/programs/streams.bide";

fn run(script: &str) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    outcome(shell(script, &built(PROGRAM, &[])).current_dir(&folder))
}

#[track_caller]
fn prints(script: &str, expected: &str) {
    assert_eq!(run(script), (0, expected.into(), "".into()));
}

#[track_caller]
fn fails(script: &str, message: &str) {
    let (status, _, stderr) = run(script);
    assert_eq!((status, stderr.lines().next()), (1, Some(message)));
}

#[test]
fn input_may_be_a_pipe_a_file_or_a_device() {
    prints(r#"printf '\xef\xbb\xbfa\r\nb' | "$0" copy"#, "a\nb\n");
    prints(r#"seq 200000 >in; "$0" copy <in | cmp - in && cat in | "$0" copy | cmp - in"#, "");
    prints(r#""$0" copy </dev/null"#, "");
    fails(r#"printf '\xff\n' | "$0" copy"#, "error: cannot read from standard input: line 1 is not valid UTF-8");
    fails(r#""$0" copy <&-"#, "error: cannot read from standard input: Bad file descriptor");
}

#[test]
fn an_argument_that_is_not_utf8_names_its_own_file() {
    prints(r#"printf right >$'\xe9'; printf wrong >$'\xef\xbf\xbd'; "$0" show-file $'\xe9'"#, "right\n");
}

#[test]
fn writes_keep_their_order_with_prints() {
    let expected = "0\nw0 e0 1\nw1 e1 2\nw2 e2 ";
    prints(r#""$0" mixed 2>&1"#, expected);
    prints(r#""$0" mixed >out 2>&1; cat out"#, expected);
}

#[test]
fn waiting_on_a_standard_stream_can_be_cancelled() {
    let program = built(PROGRAM, &[]);
    let (reader, writer) = io::pipe().unwrap();
    let impatient = outcome(shell(r#""$0" impatient"#, &program).stdin(reader.try_clone().unwrap()));
    assert_eq!(impatient, (0, "None\n".into(), "".into()));
    assert_eq!(outcome(shell(r#""$0" stuck"#, &program).stdout(writer)), (0, "".into(), "None\n".into()));
}

#[test]
fn a_named_pipe_may_be_a_standard_stream() {
    prints(r#"seq 50000 >in; mkfifo pipe; cat in >pipe & "$0" copy <pipe | cmp - in"#, "");
    prints(r#"mkfifo pipe; cat pipe & "$0" mixed >pipe 2>&1; wait"#, "0\nw0 e0 1\nw1 e1 2\nw2 e2 ");
    prints(r#"mkfifo pipe; BIDE_THREADS=1 "$0" stuck 2>&1 1<>pipe"#, "None\n");
}

#[test]
fn a_shared_pipe_stays_blocking() {
    const O_NONBLOCK: u32 = 0o4000;
    let mut copy = Running::start(&mut shell(r#"exec "$0" copy"#, &built(PROGRAM, &[])));
    copy.child.stdin.as_mut().unwrap().write_all(b"echo\n").unwrap();
    assert_eq!(copy.line(), "echo");
    for descriptor in [0, 1] {
        let info = fs::read_to_string(format!("/proc/{}/fdinfo/{descriptor}", copy.child.id())).unwrap();
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
        assert_eq!(u32::from_str_radix(flags.trim(), 8).unwrap() & O_NONBLOCK, 0);
    }
}

#[test]
fn printing_into_head_ends_quietly() {
    prints(r#""$0" print-for-ever | head -1; echo "${PIPESTATUS[0]}""#, "again\n141\n");
}

#[test]
fn failed_output_is_an_error() {
    let message = |cause| format!("error: cannot write to standard output: {cause}");
    fails(r#"set -o pipefail; "$0" write-for-ever | head -1"#, &message("Broken pipe"));
    fails(r#""$0" write-for-ever >/dev/full"#, &message("No space left on device"));
    fails(r#""$0" print >/dev/full"#, &message("No space left on device"));
    fails(r#""$0" print >&-"#, &message("Bad file descriptor"));
    fails(r#""$0" beside-a-file >&-"#, &message("Bad file descriptor"));
    fails(r#""$0" close"#, &message("Bad file descriptor"));
}
