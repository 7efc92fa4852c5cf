//! Lists a file's items and their members as a tree. It reads only syntax, so it needs no program.

use bide_syntax::ast::{self, Ident, ItemKind, VariantFields};
use bide_syntax::{FileId, Span};

use crate::{NameKind, one_line};

pub struct Entry {
    pub name: String,
    pub kind: NameKind,
    /// A type, or a function's parameters and result. It may be empty.
    pub detail: String,
    pub name_span: Span,
    /// It covers the name and the members.
    pub span: Span,
    pub members: Vec<Entry>,
}

/// In source order. Whatever has no name yet is left out.
pub fn outline(text: &str) -> Vec<Entry> {
    let outliner = Outliner { text };
    bide_syntax::parse(FileId::default(), text).ast.items.iter().filter_map(|item| outliner.item(item)).collect()
}

struct Outliner<'a> {
    text: &'a str,
}

impl Outliner<'_> {
    fn item(&self, item: &ast::Item) -> Option<Entry> {
        let plain = |name, kind, ty| self.entry(name, kind, item.span, ty, Vec::new());
        let parent = |name, kind, members| self.entry(name, kind, item.span, None, members);
        match &item.kind {
            ItemKind::Function(it) => self.function(it, item.span),
            ItemKind::Global(it) => plain(&it.name, NameKind::Constant, it.ty.as_ref()),
            ItemKind::CVariable(it) => plain(&it.name, NameKind::Variable, Some(&it.ty)),
            ItemKind::Alias(it) => plain(&it.name, NameKind::Alias, Some(&it.ty)),
            ItemKind::Struct(it) => parent(&it.name, NameKind::Struct, self.fields(&it.fields)),
            ItemKind::Enum(it) => {
                parent(&it.name, NameKind::Enum, it.variants.iter().filter_map(|it| self.variant(it)).collect())
            }
            ItemKind::Trait(it) => parent(&it.name, NameKind::Trait, self.methods(&it.methods)),
            ItemKind::Impl(it) => {
                let start = it.of_trait.as_ref().map_or(it.ty.span.start, |path| path.span.start);
                let span = Span { start, ..it.ty.span };
                let name = Ident { name: format!("impl {}", one_line(self.text, span)).into(), span };
                self.entry(&name, NameKind::Impl, item.span, None, self.methods(&it.methods))
            }
            ItemKind::Test(it) => {
                let name =
                    Ident { name: format!("test {}", one_line(self.text, it.name_span)).into(), span: it.name_span };
                self.entry(&name, NameKind::Test, item.span, None, Vec::new())
            }
            ItemKind::Import(_) | ItemKind::Error => None,
        }
    }

    fn methods(&self, methods: &[ast::Method]) -> Vec<Entry> {
        methods.iter().filter_map(|method| self.function(&method.function, method.span)).collect()
    }

    fn function(&self, function: &ast::Function, span: Span) -> Option<Entry> {
        let kind = if function.receiver.is_some() { NameKind::Method } else { NameKind::Function };
        let end = function.body.as_ref().map_or(span.end, |body| body.span.start);
        let detail = one_line(self.text, Span { start: function.name.span.end, end, ..span });
        Some(Entry { detail, ..self.entry(&function.name, kind, span, None, Vec::new())? })
    }

    fn fields(&self, fields: &[ast::Field]) -> Vec<Entry> {
        let entry = |field: &ast::Field| {
            let last = field.default.as_ref().map_or(field.ty.span, |default| default.span);
            self.entry(&field.name, NameKind::Field, last, Some(&field.ty), Vec::new())
        };
        fields.iter().filter_map(entry).collect()
    }

    fn variant(&self, variant: &ast::Variant) -> Option<Entry> {
        let members = if let VariantFields::Named(fields) = &variant.fields { self.fields(fields) } else { Vec::new() };
        self.entry(&variant.name, NameKind::Variant, variant.name.span, None, members)
    }

    /// The entry's span is the least that covers `span`, the name and the members, as editors require.
    fn entry(
        &self,
        name: &Ident,
        kind: NameKind,
        span: Span,
        ty: Option<&ast::Type>,
        members: Vec<Entry>,
    ) -> Option<Entry> {
        let name_span = Span { end: name.span.end.max(name.span.start), ..name.span };
        let parts = members.iter().map(|member| member.span).chain([span]);
        let span =
            parts.fold(name_span, |all, it| Span { start: all.start.min(it.start), end: all.end.max(it.end), ..all });
        let detail = ty.map_or_else(String::new, |ty| one_line(self.text, ty.span));
        (!name.name.is_empty()).then(|| Entry { name: name.name.to_string(), kind, detail, name_span, span, members })
    }
}
