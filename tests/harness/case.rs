//! Holds one program to its expectations.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Failed;
use serde_json::Value;
use similar::TextDiff;

use crate::executable::{Executable, Mode, compile};
use crate::expect::{Expectations, Mark};
use crate::process::Ended;

const SHOWN_LINES: usize = 40;

#[derive(Clone)]
pub enum Source {
    File(PathBuf),
    Text(String),
}

#[derive(Clone)]
pub struct Case {
    pub source: Source,
    pub expected: Expectations,
}

impl Case {
    /// `bide check` reports exactly the marked errors, or if there are none, exactly the marked warnings.
    pub fn check_diagnostics(&self) -> Result<(), Failed> {
        let scratch = tempfile::tempdir()?;
        let path = self.path(scratch.path())?;
        let checked = compile("check", &path, &["--message-format", "json"], scratch.path())?;
        let reported: Vec<Value> = checked.stdout.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        let shown: Vec<_> = reported.iter().filter_map(|it| it["rendered"].as_str()).collect();
        let fail = |fault| Err(format!("{fault}\n{}{}", shown.join("\n"), checked.stderr).into());
        let Expectations { errors, warnings, .. } = &self.expected;
        let (status, marks) = if errors.is_empty() { (0, warnings) } else { (1, errors) };
        if checked.status != status {
            return fail(format!("`bide check` exited {}, not {status}", checked.status));
        }
        mismatch(marks, &reported, &path).map_or(Ok(()), fail)
    }

    /// The program has no errors, and its `test` blocks, if any, pass.
    pub fn check_tests(&self) -> Result<(), Failed> {
        let scratch = tempfile::tempdir()?;
        let ended = compile("test", &self.path(scratch.path())?, &[], scratch.path())?;
        if ended.status == 0 { Ok(()) } else { Err(format!("{}{}", ended.stdout, ended.stderr).into()) }
    }

    pub fn check_run(&self, mode: &Mode) -> Result<(), Failed> {
        let scratch = tempfile::tempdir()?;
        let path = self.path(scratch.path())?;
        let flags = if self.expected.exit == 0 { &["--check-leaks"][..] } else { &[] };
        let executable = Executable::build(&path, mode, flags)?;
        for &threads in &self.expected.threads {
            let mut process = executable.process(&self.expected.args, threads);
            if let Some(name) = &self.expected.stdin {
                process.read_from(&path.with_file_name(name))?;
            }
            let ended = process.run()?;
            if let Some(fault) = self.fault(&ended, mode.inflates_memory()) {
                return Err(format!("with BIDE_THREADS={threads}: {fault}\n{}", excerpt(&ended.stderr)).into());
            }
        }
        Ok(())
    }

    fn fault(&self, ended: &Ended, is_inflated: bool) -> Option<String> {
        let expected = &self.expected;
        let wrong_lines = expected.stdout.as_ref().filter(|lines| !ended.stdout.lines().eq(lines.iter()));
        let difference = wrong_lines.map(|lines| {
            let wanted: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
            excerpt(&TextDiff::from_lines(&wanted, &ended.stdout).unified_diff().header("expected", "got").to_string())
        });
        if ended.status != expected.exit {
            Some(format!("exit status {}, not {}\n{}", ended.status, expected.exit, difference.unwrap_or_default()))
        } else if let Some(difference) = difference {
            Some(format!("wrong output\n{difference}"))
        } else if let Some(text) = expected.stderr.iter().find(|text| !ended.stderr.contains(*text)) {
            Some(format!("standard error lacks {text:?}"))
        } else if !expected.trace.is_empty() && trace(&ended.stderr) != expected.trace {
            Some(format!("the trace is {}", trace(&ended.stderr).join(" ")))
        } else {
            let limit = expected.memory_mb.filter(|&limit| !is_inflated && ended.peak_mb >= limit)?;
            Some(format!("peak memory is {} MB, not below {limit}", ended.peak_mb))
        }
    }

    fn path(&self, scratch: &Path) -> Result<PathBuf, Failed> {
        match &self.source {
            Source::File(path) => Ok(path.clone()),
            Source::Text(text) => {
                let path = scratch.join("program.bide");
                fs::write(&path, text)?;
                Ok(path)
            }
        }
    }
}

/// Pairs each diagnostic with a mark of its own, and describes whatever is left over on either side.
fn mismatch(marks: &[Mark], diagnostics: &[Value], path: &Path) -> Option<String> {
    let mut unmet: Vec<&Mark> = marks.iter().collect();
    let mut faults = Vec::new();
    for diagnostic in diagnostics {
        let line = line_in(diagnostic, path);
        match unmet.iter().position(|mark| Some(mark.line) == line && says(diagnostic, &mark.text)) {
            Some(index) => _ = unmet.remove(index),
            None => faults.push(format!("no mark at line {} expects {}", diagnostic["line"], diagnostic["message"])),
        }
    }
    faults.extend(unmet.iter().map(|mark| format!("nothing at line {} says {:?}", mark.line, mark.text)));
    (!faults.is_empty()).then(|| faults.join("\n"))
}

/// The line of the first place in the file `path` that the diagnostic points to.
fn line_in(diagnostic: &Value, path: &Path) -> Option<usize> {
    let mut places = std::iter::once(diagnostic).chain(diagnostic["related"].as_array().into_iter().flatten());
    let place = places.find(|place| place["file"].as_str() == path.to_str())?;
    usize::try_from(place["line"].as_u64()?).ok()
}

/// Whether the error says `text`. This leaves out the rendered source lines, which hold the mark's own text.
fn says(error: &Value, text: &str) -> bool {
    let list = |name| error[name].as_array().into_iter().flatten();
    let related = list("related").map(|place| &place["label"]);
    let mut parts = ["message", "label", "help"].iter().map(|name| &error[name]).chain(list("notes")).chain(related);
    parts.any(|part| part.as_str().is_some_and(|part| part.contains(text)))
}

fn trace(stderr: &str) -> Vec<String> {
    let step = |line: &str| match line.strip_prefix("  in ") {
        Some(call) => Some(format!("{}:{}", call.split_once(" at ")?.0.rsplit(' ').next()?, call.rsplit(':').next()?)),
        None => Some(format!("*{}", line.strip_prefix("  … and ")?.split(' ').next()?)),
    };
    stderr.lines().filter_map(step).collect()
}

fn excerpt(text: &str) -> String {
    text.lines().take(SHOWN_LINES).collect::<Vec<_>>().join("\n")
}
