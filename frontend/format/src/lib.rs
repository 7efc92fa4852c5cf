//! Lays source text out in the one style. Knows nothing of names or types.

use bide_syntax::{Diagnostic, FileId};

/// Fails with the syntax errors, if there are any.
pub fn format(file: FileId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let parse = bide_syntax::parse(file, text);
    if parse.diagnostics.is_empty() { Ok(text.to_owned()) } else { Err(parse.diagnostics) }
}
