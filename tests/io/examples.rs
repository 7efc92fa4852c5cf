//! The examples that need files, sockets or a C library.

use std::fs;
use std::io::{BufReader, Write};
use std::process::Command;

use crate::running::{Running, built, next_line, outcome, send};
use crate::support::{BIDE, ENVIRONMENT};

#[test]
fn the_examples_pass_their_own_tests() {
    let mut bide = Command::new(BIDE);
    bide.current_dir(env!("CARGO_MANIFEST_DIR")).envs(ENVIRONMENT).args(["test", "examples"]);
    let (status, stdout, stderr) = outcome(&mut bide);
    assert_eq!(status, 0, "{stdout}{stderr}");
    for example in ["json", "kv_server", "search"] {
        assert!(stdout.contains(&format!("ok    examples/{example}.bide")), "{stdout}");
    }
}

#[test]
fn chat_reaches_everybody() {
    let mut server = Running::start(Command::new(built("examples/chat_server.bide", &[])).arg("0"));
    let port = server.port();
    let mut ada = BufReader::new(send(port, "ada\r\n"));
    assert_eq!(next_line(&mut ada), "* ada joined");
    assert_eq!(next_line(&mut BufReader::new(send(port, "ada\n"))), "* the name ada is taken");
    let mut zoe = BufReader::new(send(port, "zoë\nhello\n"));
    for member in [&mut ada, &mut zoe] {
        assert_eq!([next_line(member), next_line(member)], ["* zoë joined", "zoë: hello"]);
    }
    drop(zoe);
    assert_eq!(next_line(&mut ada), "* zoë left");
}

#[test]
fn words_are_counted_across_files() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), "\u{feff}The cat\r\nthe\tend").unwrap();
    fs::write(folder.path().join("b"), "cat the\n".repeat(50_000)).unwrap();
    let mut count = Command::new(built("examples/word_count.bide", &[]));
    count.current_dir(&folder).args(["a", "b"]);
    assert_eq!(outcome(&mut count), (0, "  50002 the\n  50001 cat\n      1 end\n".into(), "".into()));
    let (status, _, stderr) = outcome(count.arg("missing"));
    assert_eq!((status, stderr.lines().next()), (1, Some("error: cannot open missing: No such file or directory")));
}

#[test]
fn a_log_is_stored_in_batches_while_it_is_still_open() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("problems");
    let mut pipeline = Running::start(Command::new(built("examples/log_pipeline.bide", &[])).arg(&path));
    let mut log = pipeline.child.stdin.take().unwrap();
    log.write_all(b"INFO a\nWARN b\n").unwrap();
    assert_eq!(pipeline.line(), "stored 1");
    log.write_all("ERROR c\nINFO d\n".repeat(250).as_bytes()).unwrap();
    drop(log);
    let sizes: Vec<u32> = pipeline.finish().lines().map(|line| line["stored ".len()..].parse().unwrap()).collect();
    assert!(sizes.iter().sum::<u32>() == 250 && sizes.iter().all(|&size| size <= 100), "{sizes:?}");
    assert_eq!(fs::read_to_string(path).unwrap(), "WARN b\n".to_owned() + &"ERROR c\n".repeat(250));
}

#[test]
fn zlib_packs_and_unpacks() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "123456789").unwrap();
    let (status, stdout, _) = outcome(Command::new(built("examples/zlib.bide", &["-l", "z"])).arg(file.path()));
    assert_eq!((status, stdout.as_str()), (0, "9 bytes packed into 17, CRC-32 cbf43926\n"));
}
