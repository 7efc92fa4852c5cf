//! Runs a command under a time limit, with a bound on the output that is kept.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use libtest_mimic::Failed;

const TIME_LIMIT_SECONDS: &str = "60";
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const USAGE_FILE: &str = ".peak-memory";

pub struct Process(Command);

pub struct Ended {
    /// 128 and the signal's number, if one ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub peak_mb: u64,
}

impl Process {
    /// It will run in the folder `scratch`.
    pub fn new(program: impl AsRef<OsStr>, scratch: &Path) -> Process {
        // A program may outlive any other signal, and `timeout` would not notice, as it watches only `time`.
        let mut command = Command::new("timeout");
        command.args(["--signal=KILL", TIME_LIMIT_SECONDS, "time", "-f", "%M", "-o", USAGE_FILE]).arg(program);
        command.current_dir(scratch).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Process(command)
    }

    pub fn command(&mut self) -> &mut Command {
        &mut self.0
    }

    pub fn read_from(&mut self, path: &Path) -> Result<(), Failed> {
        self.0.stdin(File::open(path).map_err(|cause| format!("cannot open {}: {cause}", path.display()))?);
        Ok(())
    }

    pub fn run(mut self) -> Result<Ended, Failed> {
        let mut child = self.0.spawn()?;
        let (stdout, stderr) = (child.stdout.take().ok_or("no pipe")?, child.stderr.take().ok_or("no pipe")?);
        let stderr = thread::spawn(|| drain(stderr));
        let (stdout, stderr) = (drain(stdout)?, stderr.join().map_err(|_| "cannot read standard error")??);
        let status = match child.wait()?.code() {
            None => return Err(format!("still running after {TIME_LIMIT_SECONDS} s").into()),
            Some(status) => status,
        };
        let usage = self.0.get_current_dir().and_then(|folder| fs::read_to_string(folder.join(USAGE_FILE)).ok());
        let peak_kb = usage.and_then(|usage| usage.lines().last()?.parse::<u64>().ok());
        let peak_mb = peak_kb.ok_or_else(|| format!("`time` measured nothing\n{stderr}"))? / 1024;
        Ok(Ended { status, stdout, stderr, peak_mb })
    }
}

fn drain(pipe: impl Read) -> Result<String, Failed> {
    let mut bytes = Vec::new();
    pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
