//! Reads what a program's comments expect of it.
//!
//! ```text
//! //> TEXT           the next line of standard output
//! //! exit N         the exit status (default 0; a program that must exit 0 is checked for leaks)
//! //! stderr TEXT    standard error contains TEXT
//! //! trace A:1 *2   the next lines of all traces: a function (its last word) and a line, or a count of repeats
//! //! args A B       command-line arguments
//! //! stdin FILE     standard input, from a file beside the program
//! //! memory MB      peak resident memory stays below MB (not checked under emulation or a sanitizer)
//! //! unsanitized    never run under a sanitizer, which would hide or change what it tests
//! //! threads N...   the values of BIDE_THREADS to run with (default 2, and 1 too if the file spawns)
//! //! error TEXT     ends a line at which the program is refused, with TEXT in the message, a label, a note or the help
//! //! warning [TEXT] ends a line that draws a warning, which says TEXT
//! ```
//!
//! Each error or warning needs a mark of its own, so a line with two ends in two marks. Any other fails the test.

use std::env;
use std::str::FromStr;

#[derive(Clone, Default)]
pub struct Expectations {
    /// `None` accepts any.
    pub stdout: Option<Vec<String>>,
    pub exit: i32,
    pub stderr: Vec<String>,
    pub trace: Vec<String>,
    pub args: Vec<String>,
    pub stdin: Option<String>,
    pub memory_mb: Option<u64>,
    /// One for each run.
    pub threads: Vec<u32>,
    pub is_unsanitized: bool,
    pub errors: Vec<Mark>,
    pub warnings: Vec<Mark>,
}

/// A diagnostic that the compiler must report.
#[derive(Clone)]
pub struct Mark {
    pub line: usize,
    /// A part of what the diagnostic says. Only that of a warning may be empty.
    pub text: String,
}

impl Expectations {
    pub fn parse(source: &str) -> Result<Expectations, String> {
        let runs = env::var("BIDE_RUNS").ok().map(|text| number(&text)).transpose()?;
        let threads = match runs {
            Some(_) => vec![1, 2, 8],
            None if source.contains("spawn") => vec![1, 2],
            None => vec![2],
        };
        let mut expected = Expectations { threads, ..Expectations::default() };
        let mut stdout = Vec::new();
        for (number, line) in (1..).zip(source.trim_start_matches('\u{feff}').lines()) {
            if let Some(text) = line.trim_start().strip_prefix("//>") {
                stdout.push(text.strip_prefix(' ').unwrap_or(text).to_owned());
            } else {
                for setting in line.split("//! ").skip(1) {
                    expected.set(number, setting).map_err(|fault| format!("line {number}: {fault}"))?;
                }
            }
        }
        Ok(Expectations { stdout: Some(stdout), threads: expected.threads.repeat(runs.unwrap_or(1)), ..expected })
    }

    fn set(&mut self, line: usize, setting: &str) -> Result<(), String> {
        let (name, value) = setting.split_once(' ').unwrap_or((setting, ""));
        match name {
            "exit" => self.exit = number(value)?,
            "stderr" => self.stderr.push(value.to_owned()),
            "trace" => self.trace.extend(value.split_whitespace().map(str::to_owned)),
            "args" => self.args = value.split_whitespace().map(str::to_owned).collect(),
            "stdin" => self.stdin = Some(value.to_owned()),
            "memory" => self.memory_mb = Some(number(value)?),
            "threads" => self.threads = value.trim().split(' ').map(number).collect::<Result<_, _>>()?,
            "unsanitized" => self.is_unsanitized = true,
            "error" if value.trim().is_empty() => return Err("`error` needs a part of the message".to_owned()),
            "error" => self.errors.push(Mark { line, text: value.trim().to_owned() }),
            "warning" => self.warnings.push(Mark { line, text: value.trim().to_owned() }),
            _ => return Err(format!("`{name}` is not an expectation")),
        }
        Ok(())
    }
}

fn number<T: FromStr>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a number"))
}
