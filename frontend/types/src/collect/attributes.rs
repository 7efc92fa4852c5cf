//! Attributes. `@builder` is the only one that a user may write.

use bide_syntax::Diagnostic;
use bide_syntax::ast::{self, AttributeArgument, Header, Type, TypeKind};

use super::Collector;
use crate::decls::Def;
use crate::items::{AdtId, Attrs};
use crate::lang::Attribute;
use crate::suggest::OrHelp;

pub(super) fn names(header: &Header) -> Attrs {
    Attrs(header.attributes.iter().filter_map(known).collect())
}

fn known(attribute: &ast::Attribute) -> Option<Attribute> {
    Attribute::from_name(&attribute.name.name)
}

/// The symbols of a method's `@operator`s.
pub(super) fn operators(header: &Header) -> impl Iterator<Item = &str> {
    header.attributes.iter().filter_map(|attribute| match &attribute.argument {
        Some(AttributeArgument::Text(symbol)) if known(attribute) == Some(Attribute::Operator) => Some(symbol.as_str()),
        _ => None,
    })
}

impl Collector<'_> {
    pub(super) fn check_attributes(&mut self, header: &Header, takes_builder: bool) {
        for attribute in &header.attributes {
            let name = &attribute.name.name;
            let error = match known(attribute) {
                Some(Attribute::Builder) if takes_builder => continue,
                Some(Attribute::Builder) => {
                    Diagnostic::error(attribute.span, "`@builder` belongs on a struct or a generator function")
                }
                Some(Attribute::Safe) if self.program.unsafe_core.contains(&attribute.span.file) => continue,
                Some(Attribute::Safe) if self.program.in_std(attribute.span.file) => {
                    Diagnostic::error(attribute.span, "`@safe` belongs in a file of the unsafe core")
                }
                Some(_) if self.program.in_std(attribute.span.file) => continue,
                None if self.program.in_std(attribute.span.file) => {
                    Diagnostic::error(attribute.span, format!("there is no attribute `@{name}`"))
                }
                _ => Diagnostic::error(attribute.span, format!("`@{name}` is not an attribute that a program may use"))
                    .note("outside the library, the only attribute is `@builder(B)`")
                    .or_help(
                        (name == "derive").then_some("`==`, `<`, hashing and printing work without being asked for"),
                    ),
            };
            self.errors.push(error);
        }
    }

    pub(super) fn builder(&mut self, header: &Header) -> Option<AdtId> {
        let attribute = header.attributes.iter().find(|attribute| known(attribute) == Some(Attribute::Builder))?;
        let Some(AttributeArgument::Type(Type { kind: TypeKind::Path(path), .. })) = &attribute.argument else {
            self.errors.push(
                Diagnostic::error(attribute.span, "`@builder` needs the name of a type").help("write `@builder(B)`"),
            );
            return None;
        };
        match self.scope(&[], None).def(&path.names, "struct", |def| matches!(def, Def::Adt(_))) {
            Def::Adt(id) => Some(id),
            _ => None,
        }
    }
}
