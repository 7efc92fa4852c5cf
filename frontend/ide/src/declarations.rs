//! Lists what a file declares outside its bodies, as an editor shows it.

use bide_syntax::ast::{self, Ident, ItemKind, VariantFields};
use bide_syntax::spelling::{self, Code, Spell};
use bide_syntax::{FileId, Span};
use bide_types::Program;

use crate::one_line;

/// How many fields or variants a type's signature shows.
const MAX_PARTS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameKind {
    Keyword,
    Module,
    Variable,
    Constant,
    Function,
    Method,
    Field,
    Variant,
    Struct,
    Enum,
    Trait,
    /// Or a built-in type.
    Alias,
    TypeParameter,
    /// Only in an outline, as is `Test`.
    Impl,
    Test,
}

pub(crate) struct Declaration<'p> {
    pub name: &'p Ident,
    pub kind: NameKind,
    /// The item or method that holds it.
    pub within: Span,
    /// The heading of the type, trait or `impl` whose member it is; or nothing.
    pub owner: String,
    pub signature: String,
    /// What a call of a function or a variant is given, as the signature spells it. A method's first is its receiver.
    pub params: Vec<String>,
    /// Whether C code knows it by this name.
    pub is_foreign: bool,
    pub doc: &'p str,
}

/// In source order, but for the type parameters, which follow their owner.
pub(crate) fn declarations(program: &Program, file: FileId) -> Vec<Declaration<'_>> {
    let mut lister = Lister { program, found: Vec::new(), within: Span::default(), owner: String::new() };
    for item in &program.syntax(file).items {
        (lister.within, lister.owner) = (item.span, String::new());
        lister.item(item);
    }
    lister.found
}

pub(crate) fn declaration(program: &Program, name: Span) -> Option<Declaration<'_>> {
    declarations(program, name.file).into_iter().find(|found| found.name.span == name)
}

/// Finds the declaration of the type parameter `name`, which is used at `used`, among those of that file.
pub(crate) fn type_parameter(declarations: &[Declaration], name: &str, used: Span) -> Option<Span> {
    let earlier = &declarations[..declarations.partition_point(|it| it.within.start <= used.start)];
    let is_wanted = |it: &&Declaration| it.kind == NameKind::TypeParameter && it.name.name == name;
    earlier.iter().rev().filter(is_wanted).find(|it| it.within.contains(used)).map(|it| it.name.span)
}

struct Lister<'p> {
    program: &'p Program,
    found: Vec<Declaration<'p>>,
    within: Span,
    owner: String,
}

impl<'p> Lister<'p> {
    fn item(&mut self, item: &'p ast::Item) {
        let doc = &item.header.doc;
        match &item.kind {
            ItemKind::Function(function) => self.function(function, NameKind::Function, doc),
            // Its type may have to be inferred, which waits until it is shown.
            ItemKind::Global(global) => {
                self.add(&global.name, NameKind::Constant, format!("let {}", global.name.name), doc);
            }
            ItemKind::CVariable(it) => {
                let signature = format!("extern \"C\" let {}: {}", it.name.name, self.text(it.ty.span));
                self.add(&it.name, NameKind::Variable, signature, doc).is_foreign = true;
            }
            ItemKind::Alias(alias) => {
                let heading = self.heading("type ", &alias.name.name, &alias.generics);
                self.add(&alias.name, NameKind::Alias, format!("{heading} = {}", self.text(alias.ty.span)), doc);
                self.generics(&alias.generics);
            }
            ItemKind::Struct(it) => {
                let heading = self.heading(
                    if it.export.is_some() { "export struct " } else { "struct " },
                    &it.name.name,
                    &it.generics,
                );
                let is_library = self.program.is_library(item.span.file);
                let shown = it.fields.iter().filter(|field| field.header.public || !is_library);
                let signature = heading.clone() + &braced(shown.map(|field| self.field(field).text()).collect());
                self.add(&it.name, NameKind::Struct, signature, doc);
                self.owner = heading;
                self.generics(&it.generics);
                self.fields(&it.fields);
            }
            ItemKind::Enum(it) => {
                let heading = self.heading("enum ", &it.name.name, &it.generics);
                let variants = it.variants.iter().map(|variant| self.variant(variant).text()).collect();
                self.add(&it.name, NameKind::Enum, heading.clone() + &braced(variants), doc);
                self.owner = heading;
                self.generics(&it.generics);
                for variant in &it.variants {
                    let params = self.positional(variant);
                    self.add(&variant.name, NameKind::Variant, self.variant(variant).text(), &variant.header.doc)
                        .params = params;
                    if let VariantFields::Named(fields) = &variant.fields {
                        self.fields(fields);
                    }
                }
            }
            ItemKind::Trait(it) => {
                let heading =
                    self.heading("trait ", &it.name.name, &it.generics) + &self.bounds(&it.supertraits).text();
                self.add(&it.name, NameKind::Trait, heading.clone(), doc);
                self.owner = heading;
                self.generics(&it.generics);
                self.methods(&it.methods);
            }
            ItemKind::Impl(it) => {
                let of_trait = it.of_trait.as_ref().map_or_else(String::new, |path| self.text(path.span) + " for ");
                self.owner = format!("{} {of_trait}{}", self.heading("impl", "", &it.generics), self.text(it.ty.span));
                self.generics(&it.generics);
                self.methods(&it.methods);
            }
            ItemKind::Import(_) | ItemKind::Test(_) | ItemKind::Error => {}
        }
    }

    fn add(&mut self, name: &'p Ident, kind: NameKind, signature: String, doc: &'p str) -> &mut Declaration<'p> {
        let (within, owner) = (self.within, self.owner.clone());
        self.found.push_mut(Declaration {
            name,
            kind,
            within,
            owner,
            signature,
            params: Vec::new(),
            is_foreign: false,
            doc,
        })
    }

    fn methods(&mut self, methods: &'p [ast::Method]) {
        for method in methods {
            self.within = method.span;
            let kind = if method.function.receiver.is_some() { NameKind::Method } else { NameKind::Function };
            self.function(&method.function, kind, &method.header.doc);
        }
    }

    fn function(&mut self, function: &'p ast::Function, kind: NameKind, doc: &'p str) {
        let params = self.params(function).iter().map(Code::text).collect();
        let signature = spelling::keywords(function) + &self.signature(function).text();
        let added = self.add(&function.name, kind, signature, doc);
        (added.params, added.is_foreign) = (params, function.modifiers.extern_c.is_some() && function.body.is_none());
        self.generics(&function.generics);
    }

    fn fields(&mut self, fields: &'p [ast::Field]) {
        fields
            .iter()
            .for_each(|field| _ = self.add(&field.name, NameKind::Field, self.field(field).text(), &field.header.doc));
    }

    fn generics(&mut self, generics: &'p [ast::Generic]) {
        generics.iter().for_each(|it| _ = self.add(&it.name, NameKind::TypeParameter, self.generic(it).text(), ""));
    }

    fn heading(&self, keyword: &str, name: &str, generics: &[ast::Generic]) -> String {
        keyword.to_owned() + &self.generic_name(name, generics).text()
    }

    fn positional(&self, variant: &ast::Variant) -> Vec<String> {
        let VariantFields::Tuple(types) = &variant.fields else { return Vec::new() };
        types.iter().map(|ty| self.text(ty.span)).collect()
    }

    fn text(&self, span: Span) -> String {
        one_line(self.program.sources.text(span.file), span)
    }
}

impl Spell for Lister<'_> {
    type Link = ();

    fn source(&self, span: Span) -> Code<()> {
        Code::plain(&self.text(span))
    }
}

fn braced(mut parts: Vec<String>) -> String {
    if parts.len() > MAX_PARTS {
        parts.truncate(MAX_PARTS);
        parts.push("…".to_owned());
    }
    if parts.is_empty() { String::new() } else { format!(" {{\n    {}\n}}", parts.join("\n    ")) }
}
