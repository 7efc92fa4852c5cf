//! Builds programs, and runs them beside a test.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BIDE, ENVIRONMENT};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The executable of `source`, which is built once however many tests ask.
pub fn built(source: &'static str, options: &[&str]) -> PathBuf {
    static BUILT: Mutex<BTreeMap<&str, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let slot = BUILT.lock().unwrap().entry(source).or_default().clone();
    let build = || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("io");
        fs::create_dir_all(&folder).unwrap();
        let program = folder.join(Path::new(source).file_stem().unwrap());
        let mut bide = Command::new(BIDE);
        bide.current_dir(env!("CARGO_MANIFEST_DIR")).envs(ENVIRONMENT).args(["build", source]).args(options);
        let (status, _, stderr) = outcome(bide.arg("-o").arg(&program));
        assert_eq!(status, 0, "{stderr}");
        program
    };
    slot.get_or_init(build).clone()
}

/// A shell script, in which `$0` is `program`.
pub fn shell(script: &str, program: &Path) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]).arg(program).env("BIDE_THREADS", "2");
    command
}

/// The exit status, standard output and standard error.
pub fn outcome(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    (output.status.code().expect("no signal ends it"), stdout, stderr)
}

/// A program that is killed with its test.
pub struct Running {
    pub child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Running { child, stdout }
    }

    pub fn line(&mut self) -> String {
        next_line(&mut self.stdout)
    }

    /// The port that a server announces first.
    fn port(&mut self) -> u16 {
        self.line().strip_prefix("listening on port ").unwrap().parse().unwrap()
    }

    /// Runs `script`, in which `$0` is the server `source`, and gives the port too.
    pub fn server(source: &'static str, script: &str) -> (Running, u16) {
        let mut server = Running::start(shell(script, &built(source, &[])).stderr(Stdio::piped()));
        let port = server.port();
        (server, port)
    }

    /// Connects to a server that may have 24 descriptors until it says that they have run out, and then leaves.
    pub fn crowd(&mut self, port: u16) {
        let _crowd: Vec<_> = (0..40).map(|_| send(port, "")).collect();
        let complaint = next_line(&mut BufReader::new(self.child.stderr.as_mut().unwrap()));
        assert_eq!(complaint, format!("cannot accept on 127.0.0.1:{port}: Too many open files"));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn interrupt(&self) {
        self.signal(Signal::INT);
    }

    /// The output from here to its end.
    pub fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.stdout.read_to_string(&mut rest).unwrap();
        rest
    }

    /// Waits for a successful end, and gives the rest of the output.
    pub fn finish(mut self) -> String {
        drop(self.child.stdin.take());
        let rest = self.rest();
        assert!(self.child.wait().unwrap().success(), "{rest}");
        rest
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// A connection on which `text` has been sent.
pub fn send(port: u16, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

pub fn next_line(reader: &mut impl BufRead) -> String {
    reader.lines().next().expect("one more line").unwrap()
}
