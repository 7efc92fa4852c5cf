//! Spells declarations on one line, with a link on each name of a type or trait.

use std::collections::BTreeMap;
use std::ops::Add;

use bide_syntax::Span;
use bide_syntax::ast::{self, AttributeArgument, Function, Generic, Method, Mode, Type, TypeKind, VariantFields};
use bide_types::ty::{Ty, TyKind};
use bide_types::{Program, Symbol};

use crate::model::Target;

/// A longer value of a global or default of a field is left out.
const LONGEST_VALUE: usize = 60;

/// Pieces of source text, some of which are links.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Code(pub Vec<(String, Option<Target>)>);

impl Code {
    pub fn plain(text: &str) -> Code {
        Code::default() + text
    }

    pub fn link(text: &str, target: Target) -> Code {
        Code(vec![(text.to_owned(), Some(target))])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(text, _)| text.as_str()).collect()
    }

    pub fn join(parts: impl IntoIterator<Item = Code>, separator: &str) -> Code {
        parts.into_iter().reduce(|all, part| all + separator + part).unwrap_or_default()
    }

    /// Puts text on both sides, unless it is empty.
    pub fn between(self, before: &str, after: &str) -> Code {
        if self.is_empty() { self } else { Code::plain(before) + self + after }
    }
}

impl Add<&str> for Code {
    type Output = Code;

    fn add(mut self, text: &str) -> Code {
        self.0.extend((!text.is_empty()).then(|| (text.to_owned(), None)));
        self
    }
}

impl Add for Code {
    type Output = Code;

    fn add(mut self, other: Code) -> Code {
        self.0.extend(other.0);
        self
    }
}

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

    /// The text at `span`, as it is written.
    pub fn source(&self, span: Span) -> Code {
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

    /// A type that was inferred, and so is written nowhere.
    pub fn inferred(&self, ty: Ty) -> Code {
        let text = self.program.show(ty, &[]);
        match ty.kind() {
            TyKind::Adt(id, _) => Code::link(&text, Target::Declared(self.program.adts[*id].span)),
            _ => Code::plain(&text),
        }
    }

    pub fn typed(&self, name: &str, ty: &Type) -> Code {
        Code::plain(name) + ": " + self.source(ty.span)
    }

    /// The ` = value` of a global or a field.
    pub fn value(&self, value: &ast::Expr) -> Code {
        let text = self.program.sources.snippet(value.span);
        Code::plain(" = ") + if text.len() > LONGEST_VALUE || text.contains('\n') { "…" } else { text }
    }

    pub fn field(&self, field: &ast::Field) -> Code {
        let default = field.default.as_ref().and_then(|block| block.tail.as_deref());
        self.typed(&field.name.name, &field.ty) + default.map(|value| self.value(value)).unwrap_or_default()
    }

    pub fn variant(&self, variant: &ast::Variant) -> Code {
        let fields = match &variant.fields {
            VariantFields::Unit => Code::default(),
            VariantFields::Tuple(types) => self.types(types).between("(", ")"),
            VariantFields::Named(fields) => {
                Code::join(fields.iter().map(|it| self.field(it)), ", ").between(" { ", " }")
            }
        };
        Code::plain(&variant.name.name)
            + fields
            + &*variant.number.map_or_else(String::new, |it| format!(" = {}", it.0))
    }

    /// All of a function's declaration from its name on.
    pub fn signature(&self, function: &Function) -> Code {
        let receiver = function.receiver.map(|receiver| Code::plain(mode(receiver.mode)) + "self");
        let params = function.params.iter().map(|it| Code::plain(mode(it.mode)) + self.typed(&it.name.name, &it.ty));
        let params = receiver.into_iter().chain(params).chain(function.ellipsis.map(|_| Code::plain("...")));
        let head = Code::plain(&function.name.name) + self.generics(&function.generics);
        let tail = self.result(function) + self.types(&function.throws).between(" throws ", "");
        head + "(" + Code::join(params, ", ") + ")" + tail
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

    pub fn generics(&self, generics: &[Generic]) -> Code {
        Code::join(generics.iter().map(|generic| self.generic(generic)), ", ").between("[", "]")
    }

    pub fn generic(&self, generic: &Generic) -> Code {
        Code::plain(&generic.name.name) + self.bounds(&generic.bounds)
    }

    pub fn bounds(&self, bounds: &[ast::Path]) -> Code {
        Code::join(bounds.iter().map(|bound| self.source(bound.span)), " + ").between(": ", "")
    }

    fn types(&self, types: &[Type]) -> Code {
        Code::join(types.iter().map(|ty| self.source(ty.span)), ", ")
    }

    /// The `T` of a function that gives a `Ptr[T]`.
    fn pointee(&self, function: &Function) -> Option<Code> {
        let TypeKind::Path(pointer) = &function.result.as_ref()?.kind else { return None };
        Some(self.source(pointer.args.first()?.span))
    }

    fn result(&self, function: &Function) -> Code {
        function.result.as_ref().map(|ty| Code::plain(" -> ") + self.source(ty.span)).unwrap_or_default()
    }
}

/// The words before a function's name.
pub(crate) fn keywords(function: &Function) -> String {
    let ast::Modifiers { export, extern_c, nosuspend, nothrow } = function.modifiers;
    let words = [(export, "export "), (extern_c, "extern \"C\" "), (nosuspend, "nosuspend "), (nothrow, "nothrow ")];
    words.into_iter().filter_map(|(written, word)| written.and(Some(word))).chain(["fn "]).collect()
}

fn mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Read => "",
        Mode::Mut => "mut ",
        Mode::Own => "own ",
        Mode::Once => "once ",
    }
}
