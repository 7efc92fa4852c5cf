//! Writes the methods that a declaration asks for, as Bide source.
//!
//! The text goes into a *companion* of the file, which is parsed and checked like any other. Only the core's names are
//! in scope there, so that none of the user's can hide them. It calls its origin's module `source`, and sees what is
//! private to it.

pub(crate) mod data;
mod numbered;

use std::sync::Arc;

use bide_syntax::{Diagnostic, FileId, ast};
use rustc_hash::FxHashMap;

use crate::Program;
use crate::decls::{Def, Entry, Module};
use crate::load::Files;

/// Adds a companion for each file that needs one.
pub(crate) fn add_companions(program: &mut Program, files: &mut Files) {
    if program.has_syntax_errors {
        return;
    }
    for origin in files.order.clone() {
        let items = files.syntax[origin.0 as usize].items.iter().enumerate();
        let sources = items.flat_map(|(position, item)| [numbered::source(item), data::source(position, item)]);
        let text: String = sources.flatten().collect();
        if !text.is_empty() {
            add_companion(program, files, origin, text);
        }
    }
}

fn add_companion(program: &mut Program, files: &mut Files, origin: FileId, text: String) {
    let file = program.sources.add(format!("{} (derived)", program.sources.name(origin)), text);
    let parse = bide_syntax::parse(file, program.sources.text(file));
    program.diagnostics.extend(parse.diagnostics);
    let source =
        Entry { def: Def::Module(program.file_modules[origin.0 as usize]), public: false, span: <_>::default() };
    let names = FxHashMap::from_iter([("source".into(), source)]);
    let module = program.modules.push(Module { prefix: String::new(), in_std: program.is_library(origin), names });
    program.file_modules.push(module);
    program.origins.insert(file, origin);
    files.syntax.push(Arc::new(parse.ast));
    files.order.push(file);
}

/// Drops the errors in companions if there is one elsewhere: those only follow from a malformed declaration.
pub(crate) fn drop_consequences(program: &Program, errors: &mut Vec<Diagnostic>) {
    let is_users = |error: &Diagnostic| !program.is_derived(error.span.file);
    if program.diagnostics.iter().chain(&*errors).any(is_users) {
        errors.retain(is_users);
    }
}

/// What a companion calls the function that gives a field's default. `item` is the type's position in its file, and
/// `field` a position among [`ast::ItemKind::named_fields`].
pub(crate) fn default_name(item: usize, field: usize) -> ast::Name {
    format!("default_{item}_{field}").into()
}

impl Program {
    /// Whether the compiler has written the file.
    pub fn is_derived(&self, file: FileId) -> bool {
        self.origins.contains_key(&file)
    }

    /// Returns the file from which the compiler has derived this one, or else the file itself.
    pub fn original(&self, file: FileId) -> FileId {
        self.origins.get(&file).copied().unwrap_or(file)
    }
}
