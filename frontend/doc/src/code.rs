//! Spells the declarations of a reference, with a link on each name of a type or trait.

use std::collections::BTreeMap;

use bide_syntax::Span;
use bide_syntax::ast::{AttributeArgument, Function, Method, TypeKind};
use bide_syntax::spelling::{self, Spell};
use bide_types::ty::{Ty, TyKind};
use bide_types::{Program, Symbol};

use crate::model::Target;

/// A longer value of a global or default of a field is left out.
const LONGEST_VALUE: usize = 60;

pub(crate) type Code = spelling::Code<Target>;

pub(crate) struct Speller<'p> {
    program: &'p Program,
    mentions: BTreeMap<Span, Symbol>,
}

impl<'p> Speller<'p> {
    pub fn new(program: &'p Program) -> Self {
        Speller { program, mentions: program.mentions_so_far().iter().map(|it| (it.span, it.symbol)).collect() }
    }

    /// What the name at `span` means.
    pub fn target(&self, span: Span) -> Option<Target> {
        match *self.mentions.get(&span)? {
            Symbol::Declared(declared) => Some(Target::Declared(declared)),
            Symbol::BuiltInType => Some(Target::BuiltIn(self.program.sources.snippet(span).to_owned())),
            _ => None,
        }
    }

    /// A type that was inferred, and so is written nowhere.
    pub fn inferred(&self, ty: Ty) -> Code {
        let text = self.program.show(ty, &[]);
        match ty.kind() {
            TyKind::Adt(id, _) => Code::link(&text, Target::Declared(self.program.adts[*id].span)),
            _ => Code::plain(&text),
        }
    }

    /// How a program writes the use of a method that the compiler calls for it; std/README.md lists those.
    pub fn syntax(&self, Method { header, function, span }: &Method) -> Option<Code> {
        let operator = header.attributes.iter().find_map(|attribute| match attribute.arguments.first() {
            Some(AttributeArgument::Text(text)) if attribute.name.name == "operator" => Some(text.as_str()),
            _ => None,
        });
        let operand = |index: usize| function.params.get(index).map(|param| self.source(param.ty.span));
        let each = |item| Code::plain("for ") + item + " in self";
        let indexed = || Some(Code::plain("self[") + operand(0)? + "]");
        Some(match (operator, function.name.name.as_str()) {
            (Some("[..]"), _) => Code::plain("self[from..to]"),
            (Some("[]"), _) => indexed()? + self.result(function),
            (Some("[]="), _) => indexed()? + " = " + operand(1)?,
            (Some(operator), _) => match operand(0) {
                Some(right) => Code::plain("self ") + operator + " " + right + self.result(function),
                None => Code::plain(operator) + "self" + self.result(function),
            },
            _ if !self.program.is_library(span.file) => return None,
            (None, "index_ref") => indexed()? + " -> " + self.pointee(function)?,
            (None, "cursor_ref") => each(self.pointee(function)?),
            (None, "next") if !header.public => match &function.result.as_ref()?.kind {
                TypeKind::Option(item) => each(self.source(item.span)),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// The `T` of a function that gives a `Ptr[T]`.
    fn pointee(&self, function: &Function) -> Option<Code> {
        let TypeKind::Path(pointer) = &function.result.as_ref()?.kind else { return None };
        Some(self.source(pointer.args.first()?.span))
    }
}

impl Spell for Speller<'_> {
    type Link = Target;

    fn source(&self, span: Span) -> Code {
        let text = |start, end| self.program.sources.snippet(Span { start, end, ..span });
        let (mut code, mut done) = (Code::default(), span.start);
        let inside = self.mentions.range(span.before()..span.after());
        for &name in inside.map(|(name, _)| name) {
            if let Some(target) = self.target(name).filter(|_| done <= name.start && name.end <= span.end) {
                code = code + text(done, name.start) + Code::link(text(name.start, name.end), target);
                done = name.end;
            }
        }
        code + text(done, span.end)
    }

    fn value(&self, span: Span) -> Code {
        let text = self.program.sources.snippet(span);
        Code::plain(if text.len() > LONGEST_VALUE || text.contains('\n') { "…" } else { text })
    }
}
