//! What each name was found to mean, for editors. Only `load_recording` keeps a record.
//!
//! Completion works by writing `CURSOR` into the text: the lookup that fails to find it records what it would have found.

use std::sync::{MutexGuard, PoisonError};

use bide_syntax::ast::{self, Ident, Name};
use bide_syntax::{FileId, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::decls::Def;
use crate::hir::Body;
use crate::items::FnId;
use crate::ty::{Ty, TyKind};
use crate::{Program, check};

/// The name that stands for whatever is being typed.
pub const CURSOR: &str = "bide_editor_cursor";

/// What a name means. A span is that of the name in its declaration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symbol {
    Local(Span),
    /// The label of a loop.
    Label(Span),
    /// An item, a method, a field or a variant.
    Declared(Span),
    Module(FileId),
    TypeParameter,
    BuiltInType,
    /// Such as `int.MAX`. Only among `Choices`.
    Constant,
}

/// One use of a name. The `x` of `Point { x }` is two: one of a field, and one of a value.
#[derive(Clone, Copy)]
pub struct Mention {
    pub span: Span,
    pub symbol: Symbol,
    pub is_field: bool,
}

/// An `impl` block. A type or a trait is given by the span of the name in its declaration.
pub struct Implementation<'p> {
    /// The type, as the block's heading has it.
    pub heading: Span,
    /// Absent unless the type is a struct or an enum.
    pub of_type: Option<Span>,
    pub of_trait: Option<Span>,
    /// From each method of the trait that the block gives, to its own.
    pub methods: &'p FxHashMap<FnId, FnId>,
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
    mentions: FxHashMap<FileId, Vec<Mention>>,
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
    pub fn mention(&self, place: Span) -> Option<Mention> {
        self.walk_again(place.file);
        self.record()?.mentions.get(&place.file)?.iter().rfind(|mention| mention.span.contains(place)).copied()
    }

    /// Returns every use of a name in a file, in no order, and with them the file's bodies.
    pub fn mentions(&self, file: FileId) -> (Vec<Mention>, Vec<&Body>) {
        let functions = self.functions_in(file).map(|id| self.body(id));
        let globals = self.globals.iter().filter(|(_, it)| it.span.file == file).map(|(id, _)| self.global_body(id));
        let bodies = functions.chain(globals).collect();
        self.walk_again(file);
        let all = self.record().and_then(|record| record.mentions.get(&file).cloned()).unwrap_or_default();
        let mut seen = FxHashSet::default();
        (all.into_iter().rev().filter(|mention| seen.insert((mention.span, mention.is_field))).collect(), bodies)
    }

    pub fn implementations(&self) -> impl Iterator<Item = Implementation<'_>> {
        self.impls.values().map(|block| Implementation {
            heading: block.span,
            of_type: if let TyKind::Adt(id, _) = block.ty.kind() { Some(self.adts[*id].span) } else { None },
            of_trait: block.of_trait.map(|of| self.traits[of.id()].span),
            methods: &block.methods,
        })
    }

    /// A body that was taken over has left no record, so it is walked again.
    fn walk_again(&self, file: FileId) {
        if self.is_reused(file) && self.record().is_some_and(|mut record| record.walked_again.insert(file)) {
            self.functions_in(file).for_each(|id| drop(check::function(self, id)));
        }
    }

    fn functions_in(&self, file: FileId) -> impl Iterator<Item = FnId> {
        self.functions.iter().filter(move |(_, function)| function.span.file == file).map(|(id, _)| id)
    }

    /// Every use of a name that has been checked so far. Of those in one file, the earliest comes first.
    pub fn mentions_so_far(&self) -> Vec<Mention> {
        self.record().map_or_else(Vec::new, |record| record.mentions.values().flatten().copied().collect())
    }

    /// `None` if no lookup has met `CURSOR`.
    pub fn choices(&self) -> Option<Choices> {
        self.record()?.choices.clone()
    }

    pub(crate) fn note(&self, span: Span, symbol: impl FnOnce() -> Option<Symbol>) {
        self.add_mention(|| Some(Mention { span, symbol: symbol()?, is_field: false }));
    }

    pub(crate) fn note_field(&self, span: Span, declaration: Span) {
        self.add_mention(|| Some(Mention { span, symbol: Symbol::Declared(declaration), is_field: true }));
    }

    pub(crate) fn note_label(&self, used: &Ident, declared: &Ident) {
        self.note(used.span, || Some(Symbol::Label(declared.span)));
    }

    fn add_mention(&self, mention: impl FnOnce() -> Option<Mention>) {
        if let Some(mut record) = self.record()
            && let Some(mention) = mention()
        {
            record.mentions.entry(mention.span.file).or_default().push(mention);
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
