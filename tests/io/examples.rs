//! The examples that need files, sockets or a C library.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use crate::running::{Running, built, next_line, outcome, send};
use crate::support::{BIDE, ENVIRONMENT};

const CHAT: &str = "examples/chat_server.bide";
const BURST_LINES: usize = 3000;

/// Joins the chat, and reads the announcement of that.
fn member(port: u16, name: &str) -> BufReader<TcpStream> {
    let mut member = BufReader::new(send(port, &format!("{name}\r\n")));
    assert_eq!(next_line(&mut member), format!("* {name} joined"));
    member
}

/// Says more than a member's socket and backlog hold together, from another thread, so that the test can read.
fn burst(member: &BufReader<TcpStream>) {
    let mut stream = member.get_ref().try_clone().unwrap();
    thread::spawn(move || stream.write_all(("x".repeat(8000) + "\n").repeat(BURST_LINES).as_bytes()));
}

/// Starts the key-value server on a log in `folder`, after the shell commands `setup`.
fn store(folder: &Path, setup: &str) -> (Running, u16) {
    Running::server("examples/kv_server.bide", &format!(r#"{setup} exec "$0" '{}/log'"#, folder.display()))
}

fn ask(port: u16, commands: &str) -> String {
    let stream = send(port, commands);
    stream.shutdown(Shutdown::Write).unwrap();
    io::read_to_string(stream).unwrap()
}

fn log_pipeline(path: &Path) -> Running {
    Running::start(Command::new(built("examples/log_pipeline.bide", &[])).arg(path))
}

#[test]
fn the_examples_pass_their_own_tests() {
    let mut bide = Command::new(BIDE);
    bide.current_dir(env!("CARGO_MANIFEST_DIR")).envs(ENVIRONMENT).args(["test", "examples"]);
    let (status, stdout, stderr) = outcome(&mut bide);
    assert_eq!(status, 0, "{stdout}{stderr}");
    for example in ["chat_server", "kv_server", "search"] {
        assert!(stdout.contains(&format!("ok    examples/{example}.bide")), "{stdout}");
    }
}

#[test]
fn chat_reaches_everybody() {
    let (_server, port) = Running::server(CHAT, r#"exec "$0" 0"#);
    let mut ada = member(port, "ada");
    assert_eq!(next_line(&mut BufReader::new(send(port, "ada\n"))), "* the name ada is taken");
    let mut zoe = BufReader::new(send(port, "zoë\nhello\n"));
    for member in [&mut ada, &mut zoe] {
        assert_eq!([next_line(member), next_line(member)], ["* zoë joined", "zoë: hello"]);
    }
    drop(zoe);
    assert_eq!(next_line(&mut ada), "* zoë left");
}

#[test]
fn chat_survives_running_out_of_descriptors() {
    let (mut server, port) = Running::server(CHAT, r#"ulimit -n 24; exec "$0" 0"#);
    server.crowd(port);
    member(port, "ada");
}

#[test]
fn chat_keeps_a_reader_through_a_burst() {
    let (_server, port) = Running::server(CHAT, r#"exec "$0" 0"#);
    let mut ada = member(port, "ada");
    burst(&ada);
    // The pause lets the burst get ahead of its reader, and is far shorter than the server's patience.
    thread::sleep(Duration::from_millis(300));
    assert!((0..BURST_LINES).all(|_| next_line(&mut ada).starts_with("ada: ")));
}

#[test]
fn chat_expels_a_member_who_does_not_read() {
    let (_server, port) = Running::server(CHAT, r#"exec "$0" 0"#);
    let _stalled = member(port, "ada");
    let mut zoe = member(port, "zoe");
    burst(&zoe);
    let heard = (0..=BURST_LINES).map(|_| next_line(&mut zoe));
    assert_eq!(heard.filter(|line| !line.starts_with("zoe: ")).collect::<Vec<_>>(), ["* ada left"]);
}

#[test]
fn a_write_after_a_failed_one_survives_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    let (server, port) = store(folder.path(), "trap '' XFSZ; ulimit -S -f 1;");
    assert_eq!(ask(port, "SET before 1\n"), "OK\n");
    let refusal = ask(port, &format!("SET torn {}\n", "x".repeat(2000)));
    // Lifting the limit stands for making room on a full disk.
    let id = server.child.id().to_string();
    assert_eq!(outcome(Command::new("prlimit").args(["--pid", &id, "--fsize=1000000:"])).0, 0);
    assert_eq!(ask(port, "SET after 2\n"), "OK\n");
    drop(server);
    let (_server, port) = store(folder.path(), "");
    assert_eq!(ask(port, "KEYS\nGET after\n"), "KEYS after before\nVALUE 2\n");
    assert!(refusal.starts_with("ERROR "), "{refusal}");
}

#[test]
fn a_shutdown_answers_every_command_that_it_applied() {
    let folder = tempfile::tempdir().unwrap();
    let (server, port) = store(folder.path(), "");
    let mut clients: Vec<_> = (0..8).map(|_| BufReader::new(send(port, &"INCR n\n".repeat(5000)))).collect();
    for client in &mut clients {
        assert!(!client.fill_buf().unwrap().is_empty());
    }
    server.interrupt();
    let answered: usize = clients.into_iter().map(|client| io::read_to_string(client).unwrap().lines().count()).sum();
    assert_eq!(server.finish(), "stopped\n");
    let (_server, port) = store(folder.path(), "");
    assert_eq!(ask(port, "GET n\n"), format!("VALUE {answered}\n"));
}

#[test]
fn a_shutdown_starts_no_command_and_outlasts_a_client_that_does_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let (server, port) = store(folder.path(), "");
    let value = "x".repeat(12_000_000);
    assert_eq!(ask(port, &format!("SET large {value}\n")), "OK\n");
    let [idle, mut reader, mut stalled] = ["", "GET large\nSET late 1\n", "GET large\n"].map(|text| send(port, text));
    for client in [&mut reader, &mut stalled] {
        client.read_exact(&mut [0; "VALUE ".len()]).unwrap();
    }
    server.interrupt();
    // The end of the idle connection shows that the shutdown has begun.
    assert_eq!(io::read_to_string(idle).unwrap(), "");
    assert_eq!(io::read_to_string(reader).unwrap().len(), value.len() + 1);
    assert_eq!(server.finish(), "stopped\n");
    let (_server, port) = store(folder.path(), "");
    assert_eq!(ask(port, "KEYS\n"), "KEYS large\n");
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
    let mut pipeline = log_pipeline(&path);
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
fn a_log_is_not_joined_to_a_torn_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "WARN to").unwrap();
    for _ in 0..2 {
        let mut pipeline = log_pipeline(file.path());
        pipeline.child.stdin.as_mut().unwrap().write_all(b"WARN a\n").unwrap();
        pipeline.finish();
    }
    assert_eq!(fs::read_to_string(file).unwrap(), "WARN to\nWARN a\nWARN a\n");
}

#[test]
fn an_interrupt_stores_the_last_batch_of_a_log() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut pipeline = log_pipeline(file.path());
    let mut log = pipeline.child.stdin.take().unwrap();
    // The write ends only when all but a pipeful has been read, so the warning is in a batch by then.
    log.write_all(format!("WARN a\n{}", format!("INFO {:1000}\n", "").repeat(2000)).as_bytes()).unwrap();
    pipeline.interrupt();
    assert_eq!(pipeline.finish(), "stored 1\n");
    assert_eq!(fs::read_to_string(file).unwrap(), "WARN a\n");
}

#[test]
fn zlib_packs_and_unpacks() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "123456789").unwrap();
    let (status, stdout, _) = outcome(Command::new(built("examples/zlib.bide", &["-l", "z"])).arg(file.path()));
    assert_eq!((status, stdout.as_str()), (0, "9 bytes packed into 17, CRC-32 cbf43926\n"));
}
