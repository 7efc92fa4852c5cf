//! What each name was found to mean, for editors. Only `load_recording` keeps a record.
//!
//! Completion works by writing `CURSOR` into the text: the lookup that fails to find it records what it would have found.

use std::sync::{MutexGuard, PoisonError};

use bide_syntax::ast::{self, Ident, Name};
use bide_syntax::{FileId, Span};
use rustc_hash::FxHashSet;

use crate::decls::Def;
use crate::ty::{Ty, TyKind};
use crate::{Program, check};

/// The name that stands for whatever is being typed.
pub const CURSOR: &str = "bide_editor_cursor";

/// What a name means. A span is that of the name in its declaration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symbol {
    Local(Span),
    /// An item, a method, a field or a variant.
    Declared(Span),
    Module(FileId),
    TypeParameter,
    BuiltInType,
    /// Such as `int.MAX`. Only among `Choices`.
    Constant,
}

/// The names that may stand where `CURSOR` does.
#[derive(Clone)]
pub struct Choices {
    /// The nearest first. A name that comes again is hidden there.
    pub names: Vec<(Name, Symbol)>,
    /// Whether an expression may start there, and so a keyword.
    pub starts_expression: bool,
}

/// A body may be walked several times, and the last walk knows the most.
#[derive(Default)]
pub(crate) struct Record {
    mentions: Vec<(Span, Symbol)>,
    choices: Option<Choices>,
    walked_again: FxHashSet<FileId>,
}

impl Program {
    pub fn syntax(&self, file: FileId) -> &ast::File {
        &self.syntax[file.0 as usize]
    }

    pub fn files(&self) -> impl Iterator<Item = FileId> + use<> {
        (0..self.file_modules.len() as u32).map(FileId)
    }

    /// The use of a name that `place` lies in. Those in a body are known once the body has been asked for.
    pub fn mention(&self, place: Span) -> Option<(Span, Symbol)> {
        // A body that was taken over has left no record, so it is walked again.
        if self.is_reused(place.file) && self.record()?.walked_again.insert(place.file) {
            let own = self.functions.iter().filter(|(_, function)| function.span.file == place.file);
            own.for_each(|(id, _)| drop(check::function(self, id)));
        }
        self.record()?.mentions.iter().rfind(|(span, _)| span.contains(place)).copied()
    }

    /// Every use of a name so far, the earliest first.
    pub fn mentions(&self) -> Vec<(Span, Symbol)> {
        self.record().map_or_else(Vec::new, |record| record.mentions.clone())
    }

    /// `None` if no lookup has met `CURSOR`.
    pub fn choices(&self) -> Option<Choices> {
        self.record()?.choices.clone()
    }

    pub(crate) fn note(&self, span: Span, symbol: impl FnOnce() -> Option<Symbol>) {
        if let Some(mut record) = self.record() {
            record.mentions.extend(symbol().map(|symbol| (span, symbol)));
        }
    }

    pub(crate) fn note_def(&self, span: Span, def: Def) {
        self.note(span, || self.symbol(def));
    }

    pub(crate) fn note_declared(&self, span: Span, declaration: Span) {
        self.note(span, || Some(Symbol::Declared(declaration)));
    }

    /// `name` is `Self` or a type parameter, and means `ty`.
    pub(crate) fn note_parameter(&self, name: &Ident, ty: Ty) {
        self.note(name.span, || match ty.kind() {
            TyKind::Adt(id, _) => self.symbol(Def::Adt(*id)),
            TyKind::Param(_) => Some(Symbol::TypeParameter),
            _ => None,
        });
    }

    /// Asks for `names` only if `name` is the cursor.
    pub(crate) fn offer(&self, name: &Ident, starts_expression: bool, names: impl FnOnce() -> Vec<(Name, Symbol)>) {
        if self.record.is_some() && name.name == CURSOR {
            let choices = Choices { names: names(), starts_expression };
            // In `Point { x }`, the name is looked up as a field and then as a variable.
            let is_field = |earlier: &Choices| starts_expression && !earlier.starts_expression;
            if let Some(mut record) = self.record().filter(|record| !record.choices.as_ref().is_some_and(is_field)) {
                record.choices = Some(choices);
            }
        }
    }

    pub(crate) fn choice(&self, name: &str, def: Def) -> Option<(Name, Symbol)> {
        Some((name.into(), self.symbol(def)?))
    }

    fn symbol(&self, def: Def) -> Option<Symbol> {
        Some(match def {
            Def::Module(id) => Symbol::Module(self.files().find(|file| self.file_modules[file.0 as usize] == id)?),
            Def::Adt(id) => Symbol::Declared(self.adts[id].span),
            Def::Alias(id) => self.aliases[id].span.map_or(Symbol::BuiltInType, Symbol::Declared),
            Def::Trait(id) => Symbol::Declared(self.traits[id].span),
            Def::Function(id) => Symbol::Declared(self.functions[id].span),
            Def::Global(id) => Symbol::Declared(self.globals[id].span),
            Def::CVariable(index) => Symbol::Declared(self.c_variables[index].name.span),
            Def::Variant(id, variant) => Symbol::Declared(self.adts[id].variants.get(variant as usize)?.span),
            Def::Error => return None,
        })
    }

    fn record(&self) -> Option<MutexGuard<'_, Record>> {
        Some(self.record.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
