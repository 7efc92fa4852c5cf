//! Lists every name in a file with what it means, in declarations and uses alike.
//!
//! A trait's method and the methods that implement it count as one thing, since they must all have one name.

use bide_syntax::{FileId, Span};
use bide_types::{Mention, Program, Symbol};
use rustc_hash::FxHashMap;

use crate::declarations::{NameKind, declarations, type_parameter};
use crate::names::is_written;

/// What a name means. A span is that of the name in its declaration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    /// A variable, a label or a type parameter, which no other file can name.
    Inner(Span),
    /// An item, a method, a field or a variant.
    Declared(Span),
    Module(FileId),
    BuiltIn,
}

/// The `x` of `Point { x }` is two occurrences: one of a field, and one of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Occurrence {
    pub span: Span,
    pub is_field: bool,
    pub meaning: Meaning,
    pub is_declaration: bool,
}

pub(crate) struct Occurrences<'p> {
    program: &'p Program,
    /// From each method of an `impl` to the trait's method that it gives.
    trait_methods: FxHashMap<Span, Span>,
}

impl Meaning {
    pub fn file(self) -> Option<FileId> {
        match self {
            Meaning::Inner(span) | Meaning::Declared(span) => Some(span.file),
            Meaning::Module(file) => Some(file),
            Meaning::BuiltIn => None,
        }
    }
}

impl<'p> Occurrences<'p> {
    pub fn new(program: &'p Program) -> Self {
        let pairs = program.implementations().flat_map(|block| block.methods);
        let spans = pairs.map(|(&declared, &given)| (program.functions[given].span, program.functions[declared].span));
        Occurrences { program, trait_methods: spans.collect() }
    }

    /// A cursor just after a name is on it too. In `Point { x }`, it is on the value.
    pub fn at(&self, file: FileId, offset: u32) -> Option<Occurrence> {
        self.in_file(file).into_iter().find(|found| found.span.contains(Span { file, start: offset, end: offset }))
    }

    /// In source order. This checks the file's bodies, if that has not been done.
    pub fn in_file(&self, file: FileId) -> Vec<Occurrence> {
        let program = self.program;
        let ((mentions, bodies), declarations) = (program.mentions(file), declarations(program, file));
        let used = mentions.into_iter().filter_map(|Mention { span, symbol, is_field }| {
            let meaning = match symbol {
                Symbol::Local(declared) | Symbol::Label(declared) => Meaning::Inner(declared),
                Symbol::Declared(declared) => self.declared(declared),
                Symbol::Module(file) => Meaning::Module(file),
                Symbol::TypeParameter => {
                    Meaning::Inner(type_parameter(&declarations, program.sources.snippet(span), span)?)
                }
                Symbol::BuiltInType | Symbol::Constant => Meaning::BuiltIn,
            };
            Some(Occurrence { span, is_field, meaning, is_declaration: meaning == Meaning::Inner(span) })
        });
        let declare = |span, meaning| Occurrence { span, is_field: false, meaning, is_declaration: true };
        let items = declarations.iter().map(|found| match found.kind {
            NameKind::TypeParameter => declare(found.name.span, Meaning::Inner(found.name.span)),
            _ => declare(found.name.span, self.declared(found.name.span)),
        });
        let locals = bodies.iter().flat_map(|body| body.locals.values()).filter(|local| is_written(program, local));
        let locals = locals.filter(|local| local.name != "_").map(|it| declare(it.span, Meaning::Inner(it.span)));
        let mut all: Vec<_> = used.chain(items).chain(locals).filter(|it| it.span.start < it.span.end).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    fn declared(&self, name: Span) -> Meaning {
        Meaning::Declared(self.trait_methods.get(&name).copied().unwrap_or(name))
    }
}
