//! Writes the command that repeats one run of one test.

use std::path::Path;

use clap::CommandFactory;
use clap::parser::ValueSource;

use crate::cli::Command;
use crate::output::quoted;

/// The options that choose among tests and runs, which the replayed run's own take the place of.
const CHOOSERS: [&str; 5] = ["exact", "seeds", "seed", "cancel_points", "cancel_at"];

/// What picks one test.
pub struct Target<'a> {
    pub root: &'a Path,
    pub name: &'a str,
    /// Whether its name is part of another test's.
    pub needs_exact: bool,
}

impl Target<'_> {
    /// `run_flags` are those that choose the run, each after a space.
    pub fn command(&self, run_flags: &str) -> String {
        let operands = format!("{} {}", quoted(self.root.display()), quoted(self.name));
        let flags = [if self.needs_exact { " --exact" } else { "" }, &given_flags(), run_flags].concat();
        if self.root.to_string_lossy().starts_with('-') || self.name.starts_with('-') {
            format!("bide test{flags} -- {operands}")
        } else {
            format!("bide test {operands}{flags}")
        }
    }
}

/// The other options that this process was given, each after a space.
fn given_flags() -> String {
    let definition = Command::command();
    let matches = definition.clone().get_matches();
    let (name, given) = matches.subcommand().expect("the command is `test`");
    let mut flags = String::new();
    for option in definition.find_subcommand(name).expect("it has been parsed").get_arguments() {
        let id = option.get_id().as_str();
        if option.is_positional() || CHOOSERS.contains(&id) || given.value_source(id) != Some(ValueSource::CommandLine)
        {
            continue;
        }
        let short = option.get_short().map(|letter| format!("-{letter}"));
        let flag = option.get_long().map(|word| format!("--{word}")).or(short).unwrap_or_default();
        let values: Vec<_> = given.get_raw(id).into_iter().flatten().map(|value| value.to_string_lossy()).collect();
        let values = if option.get_value_delimiter().is_some() { vec![values.join(",").into()] } else { values };
        if !option.get_action().takes_values() || values == [""] {
            flags += &format!(" {flag}");
            continue;
        }
        for value in values {
            let gap = if option.is_require_equals_set() || value.starts_with('-') { '=' } else { ' ' };
            flags += &format!(" {flag}{gap}{}", quoted(&value));
        }
    }
    flags
}
