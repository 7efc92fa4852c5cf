//! `bide fmt`: formats files in place, or standard input.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use bide_syntax::Sources;

use crate::cli::MessageFormat;
use crate::output::{self, Destination};
use crate::{loader, report};

/// A file that fails does not stop the others.
pub fn files(paths: &[PathBuf], only_check: bool) -> Result<()> {
    let (mut failures, mut unformatted) = (0, 0);
    for path in loader::source_files(paths)? {
        let outcome = loader::read(&path).and_then(|text| format_text(text, path.display().to_string())).and_then(
            |(before, after)| {
                if before != after && only_check {
                    unformatted += 1;
                    let _ = writeln!(io::stdout(), "{}", path.display());
                } else if before != after {
                    output::rewrite(&path, after.as_bytes())?;
                }
                Ok(())
            },
        );
        failures += usize::from(outcome.inspect_err(report::error).is_err());
    }
    match (failures, unformatted) {
        (0, 0) => Ok(()),
        (0, _) => bail!("{unformatted} of the files would change; `bide fmt` formats them"),
        _ => bail!("{failures} of the files could not be formatted, and stay as they were"),
    }
}

pub fn standard_input(only_check: bool) -> Result<()> {
    let (before, after) = format_text(loader::read_standard_input()?, loader::STANDARD_INPUT.into())?;
    match only_check {
        true if before != after => bail!("the input is not formatted"),
        true => Ok(()),
        false => Destination::Stdout.write(after.as_bytes(), false),
    }
}

/// Gives the text before and after.
fn format_text(text: String, name: String) -> Result<(String, String)> {
    let mut sources = Sources::default();
    let file = sources.add(name, text.clone());
    let formatted = bide_format::format(file, &text);
    Ok((text, formatted.map_err(|errors| report::diagnostics(&errors, &sources, MessageFormat::Human))?))
}
