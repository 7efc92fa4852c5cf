//! Derives `Encode` and `Decode` for a struct or an enum that has `@data`.

mod names;
mod schema;
mod text;
mod types;

use bide_syntax::{Diagnostic, ast};

use crate::Program;
use crate::items::AdtId;

/// Gives the text for the item at `position` in its file. A malformed item gets text too, so that its uses draw no
/// errors of their own; [`check`] reports what is wrong with it.
pub(super) fn source(position: usize, item: &ast::Item) -> Option<String> {
    schema::read(position, item, &mut Vec::new()).map(|schema| text::impls(&schema))
}

/// Checks the attributes and the fields of `item`, which declares the type `id`, once every `impl` is known.
pub(crate) fn check(program: &Program, id: AdtId, position: usize, item: &ast::Item, errors: &mut Vec<Diagnostic>) {
    if let Some(schema) = schema::read(position, item, errors) {
        types::check(program, id, &schema, errors);
    }
}
