//! The HTTP example, under good clients and bad ones.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::running::{PATIENCE, Running, outcome, send};

const HELLO: &str = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n";

fn start(script: &str) -> (Running, u16) {
    Running::server("examples/http_server.bide", script)
}

fn get(port: u16, path: &str) -> TcpStream {
    send(port, &format!("GET {path} HTTP/1.1\r\n\r\n"))
}

fn curl(port: u16, path: &str) -> String {
    let address = format!("http://127.0.0.1:{port}{path}");
    outcome(Command::new("curl").args(["-q", "-s", "--noproxy", "*", "-m", "30", "-w", "%{http_code}", &address])).1
}

fn rest(stream: TcpStream) -> String {
    io::read_to_string(stream).unwrap()
}

/// A connection that has been answered once, and stays open.
fn kept_alive(port: u16) -> TcpStream {
    let mut stream = get(port, "/");
    stream.read_exact(&mut [0; HELLO.len()]).unwrap();
    stream
}

#[test]
fn answers_curl() {
    let (_server, port) = start(r#"exec "$0" 0"#);
    assert_eq!(curl(port, "/"), "hello\n200");
    assert_eq!(curl(port, "/nothing"), "not found\n404");
    assert_eq!(curl(port, "/bytes/3000000"), "x".repeat(3_000_000) + "200");
    assert!(rest(send(port, "nonsense\r\n")).starts_with("HTTP/1.1 400"));
}

#[test]
fn survives_resets_and_half_closes() {
    let (server, port) = start(r#"exec "$0" 0"#);
    // Closing with unread bytes resets a connection: while the server reads, and while it writes.
    for path in ["/", "/bytes/20000000"].repeat(5) {
        get(port, path).read_exact(&mut [0]).unwrap();
    }
    for (request, answer) in
        [("GET / HTTP/1.1\r\n\r\n".repeat(2), HELLO.repeat(2)), ("GET / HTTP/1.1\r\n".into(), "".into())]
    {
        let stream = send(port, &request);
        stream.shutdown(Shutdown::Write).unwrap();
        assert_eq!(rest(stream), answer);
    }
    server.interrupt();
    assert_eq!(server.finish(), "stopping\nclosed 12 of 12 connections\n");
}

#[test]
fn a_slow_reader_holds_nobody_up() {
    let (_server, port) = start(r#"BIDE_THREADS=1 exec "$0" 0"#);
    let mut slow = send(port, "GET /bytes/30000000 HTTP/1.0\r\n\r\n");
    slow.read_exact(&mut [0]).unwrap();
    assert_eq!(curl(port, "/"), "hello\n200");
    assert_eq!(rest(slow).split_once("\r\n\r\n").unwrap().1.len(), 30_000_000);
}

#[test]
fn unread_input_does_not_cut_the_last_answer_short() {
    let (_server, port) = start(r#"exec "$0" 0"#);
    let mut stream = send(port, "GET /bytes/30000000 HTTP/1.0\r\n\r\n");
    stream.read_exact(&mut [0]).unwrap();
    stream.write_all(b"\r\n").unwrap();
    assert_eq!(rest(stream).split_once("\r\n\r\n").unwrap().1.len(), 30_000_000);
}

#[test]
fn deadlines_end_stalled_connections() {
    let (_server, port) = start(r#"exec "$0" 0 50"#);
    assert_eq!(rest(send(port, "")), "");
    assert_eq!(rest(get(port, "/sleep/600000")), "");
}

#[test]
fn survives_running_out_of_descriptors() {
    let (mut server, port) = start(r#"ulimit -n 24; exec "$0" 0"#);
    server.crowd(port);
    assert_eq!(curl(port, "/"), "hello\n200");
}

#[test]
fn an_interrupt_cleans_up_every_connection() {
    let (mut server, port) = start(r#"exec "$0" 0"#);
    let idle: Vec<_> = (0..20).map(|_| kept_alive(port)).collect();
    let [endless, brief] = [600_000, 100].map(|length| {
        let stream = get(port, &format!("/sleep/{length}"));
        assert_eq!(server.line(), format!("sleeping for {length} ms"));
        stream
    });
    server.interrupt();
    assert!(rest(brief).ends_with("awake\n"));
    assert!(idle.into_iter().chain([endless]).all(|stream| rest(stream).is_empty()));
    assert_eq!(server.finish(), "stopping\nclosed 22 of 22 connections\n");
}

#[test]
fn an_idle_server_does_not_run() {
    let (server, port) = start(r#"exec "$0" 0 3600000"#);
    let _open = kept_alive(port);
    let activity = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap();
        let statuses = threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("status")).unwrap());
        let is_telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        statuses.map(|status| status.lines().filter(is_telling).collect()).collect()
    };
    // Its threads take a moment to settle; then all sleep, and none is switched to.
    let started = Instant::now();
    loop {
        let before = activity();
        thread::sleep(Duration::from_millis(500));
        if before.iter().all(|thread| thread.contains("sleeping")) && activity() == before {
            return;
        }
        assert!(started.elapsed() < PATIENCE, "{before:?}");
    }
}
