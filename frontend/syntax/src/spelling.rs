//! Spells declarations on one line, for a reference and for an editor alike.
//!
//! Only the shape of a declaration is decided here. Each user says how the types and values in it are shown.

use std::ops::Add;

use crate::Span;
use crate::ast::{Field, Function, Generic, Modifiers, Path, Type, Variant, VariantFields};

pub trait Spell {
    /// What a name in a type may lead to.
    type Link;

    /// Shows the type or the bound that is written at `span`.
    fn source(&self, span: Span) -> Code<Self::Link>;

    /// Shows the value that is written at `span`.
    fn value(&self, span: Span) -> Code<Self::Link> {
        self.source(span)
    }

    /// All of a function's declaration from its name on.
    fn signature(&self, function: &Function) -> Code<Self::Link> {
        let head = self.generic_name(&function.name.name, &function.generics);
        let tail = self.result(function) + self.types(&function.throws).between(" throws ", "");
        head + "(" + Code::join(self.params(function), ", ") + ")" + tail
    }

    /// A method's first is its receiver, and a variadic function's last is `...`.
    fn params(&self, function: &Function) -> Vec<Code<Self::Link>> {
        let receiver = function.receiver.map(|receiver| Code::plain(receiver.mode.prefix()) + "self");
        let params = function.params.iter().map(|it| Code::plain(it.mode.prefix()) + self.typed(&it.name.name, &it.ty));
        receiver.into_iter().chain(params).chain(function.ellipsis.map(|_| Code::plain("..."))).collect()
    }

    /// The ` -> T` of a function, if it has one.
    fn result(&self, function: &Function) -> Code<Self::Link> {
        function.result.as_ref().map(|ty| Code::plain(" -> ") + self.source(ty.span)).unwrap_or_default()
    }

    fn field(&self, field: &Field) -> Code<Self::Link> {
        let default = field.default.as_ref().map(|value| Code::plain(" = ") + self.value(value.span));
        self.typed(&field.name.name, &field.ty) + default.unwrap_or_default()
    }

    fn variant(&self, variant: &Variant) -> Code<Self::Link> {
        let fields = match &variant.fields {
            VariantFields::Unit => Code::default(),
            VariantFields::Tuple(types) => Code::plain("(") + self.types(types) + ")",
            VariantFields::Named(fields) => {
                Code::join(fields.iter().map(|it| self.field(it)), ", ").between(" { ", " }")
            }
        };
        let number = variant.number.map_or_else(String::new, |it| format!(" = {}", it.0));
        Code::plain(&variant.name.name) + fields + &*number
    }

    /// A name with its type parameters, as in `Map[K: Hash, V]`.
    fn generic_name(&self, name: &str, generics: &[Generic]) -> Code<Self::Link> {
        Code::plain(name) + Code::join(generics.iter().map(|generic| self.generic(generic)), ", ").between("[", "]")
    }

    fn generic(&self, generic: &Generic) -> Code<Self::Link> {
        Code::plain(&generic.name.name) + self.bounds(&generic.bounds)
    }

    fn bounds(&self, bounds: &[Path]) -> Code<Self::Link> {
        Code::join(bounds.iter().map(|bound| self.source(bound.span)), " + ").between(": ", "")
    }

    fn typed(&self, name: &str, ty: &Type) -> Code<Self::Link> {
        Code::plain(name) + ": " + self.source(ty.span)
    }

    fn types(&self, types: &[Type]) -> Code<Self::Link> {
        Code::join(types.iter().map(|ty| self.source(ty.span)), ", ")
    }
}

/// The words before a function's name.
pub fn keywords(function: &Function) -> String {
    let Modifiers { export, extern_c, nosuspend, nothrow } = function.modifiers;
    let words = [(export, "export "), (extern_c, "extern \"C\" "), (nosuspend, "nosuspend "), (nothrow, "nothrow ")];
    words.into_iter().filter_map(|(written, word)| written.and(Some(word))).chain(["fn "]).collect()
}

/// Pieces of source text, some of which are links.
#[derive(Clone, PartialEq)]
pub struct Code<Link>(pub Vec<(String, Option<Link>)>);

impl<Link> Default for Code<Link> {
    fn default() -> Self {
        Code(Vec::new())
    }
}

impl<Link> Code<Link> {
    pub fn plain(text: &str) -> Self {
        Code::default() + text
    }

    pub fn link(text: &str, target: Link) -> Self {
        Code(vec![(text.to_owned(), Some(target))])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(text, _)| text.as_str()).collect()
    }

    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        parts.into_iter().reduce(|all, part| all + separator + part).unwrap_or_default()
    }

    /// Puts text on both sides, unless it is empty.
    pub fn between(self, before: &str, after: &str) -> Self {
        if self.is_empty() { self } else { Code::plain(before) + self + after }
    }
}

impl<Link> Add<&str> for Code<Link> {
    type Output = Self;

    fn add(mut self, text: &str) -> Self {
        self.0.extend((!text.is_empty()).then(|| (text.to_owned(), None)));
        self
    }
}

impl<Link> Add for Code<Link> {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}
