//! Checks the types of a `@data` item's fields, so that no error has to be found in the text that is derived from it.

use bide_syntax::Diagnostic;

use super::schema::{Field, Form, Schema, Variant};
use crate::Program;
use crate::decls::{CORE, Head, Impl};
use crate::items::{AdtId, TraitId};
use crate::lang::{LangTrait, LangType};
use crate::ty::{TraitRef, Ty, TyKind};

pub(super) fn check(program: &Program, id: AdtId, schema: &Schema, errors: &mut Vec<Diagnostic>) {
    let impls = program.impls.values().filter(|it| Head::of(it.ty) == Head::Adt(id));
    let mut derived = Vec::new();
    for (block, of) in impls.filter_map(|it| Some((it, it.of_trait.filter(|&of| program.is_data_trait(of.id()))?))) {
        if program.is_derived(block.span.file) {
            derived.push((block, of));
        } else {
            let message = format!("`@data` already gives `{}` this trait", schema.name.name);
            errors.push(Diagnostic::error(block.span, message).help("remove `@data`, and write both traits"));
        }
    }
    for (variant, declared) in schema.variants.iter().zip(&program.adts[id].variants) {
        let types: Vec<Ty> = declared.fields.iter().map(|field| field.ty).collect();
        for (at, (field, &ty)) in variant.fields.iter().zip(&types).enumerate() {
            let site = Site { program, id, schema, variant, field, at, ty };
            errors.extend(match field.is_skipped {
                true => site.lack_of_value(),
                false => derived.iter().find_map(|&(block, of)| site.lack_of_trait(block, of)),
            });
        }
        let has_no_names =
            variant.form == Form::List || variant.form == Form::Value && !may_be_record(program, types[0]);
        if let Some(tag) = schema.options.tag.filter(|_| has_no_names) {
            let message = format!("`{}` has no named fields for the tag {tag:?} to go among", variant.name.name);
            errors
                .push(Diagnostic::error(variant.name.span, message).help("name its fields, or let it hold one struct"));
        }
    }
}

/// Whether a value of the type may be written with named fields. Of the core's types, only a map is.
fn may_be_record(program: &Program, ty: Ty) -> bool {
    match ty.kind() {
        TyKind::Adt(id, _) => {
            program.file_modules[program.adts[*id].span.file.0 as usize] != CORE
                || *id == program.lang_adt(LangType::Map)
        }
        kind => matches!(kind, TyKind::Param(_) | TyKind::Error),
    }
}

/// A field, with all that a message says about it.
struct Site<'a> {
    program: &'a Program,
    id: AdtId,
    schema: &'a Schema<'a>,
    variant: &'a Variant<'a>,
    field: &'a Field<'a>,
    /// Its position in its variant.
    at: usize,
    ty: Ty,
}

impl Site<'_> {
    fn lack_of_value(&self) -> Option<Diagnostic> {
        let is_option = self.program.lang_args(LangType::Option, self.ty).is_some();
        let name = self.field.name.filter(|_| self.field.default.is_none() && !is_option && !self.ty.is_error())?;
        let message = format!("`{}` is skipped, so decoding has no value for it", name.name);
        Some(Diagnostic::error(name.span, message).help("give it a default, or an option type"))
    }

    /// `block` is the derived `impl` of the trait `of`.
    fn lack_of_trait(&self, block: &Impl, of: TraitRef) -> Option<Diagnostic> {
        let program = self.program;
        let (part, lacked) = program.implements(self.ty, of, &block.bounds).err()?;
        let field = self.field.name.map_or(self.at.to_string(), |name| format!("`{}`", name.name));
        let mut owner = self.schema.name.name.to_string();
        if self.schema.is_enum {
            owner += &format!(".{}", self.variant.name.name);
        }
        let verb = if program.lang_trait(LangTrait::Encode) == Some(of.id()) { "encoded" } else { "decoded" };
        let (shown, name) = (program.show(part, &program.adts[self.id].generics), &program.traits[lacked.id()].name);
        let message = format!("the field {field} of `{owner}` cannot be {verb}: `{shown}` does not implement `{name}`");
        Some(
            Diagnostic::error(self.field.ty.span, message)
                .or_help(matches!(part.kind(), TyKind::Param(_)).then(|| format!("add the bound `{shown}: {name}`")))
                .or_help(program.data_help(part, lacked.id()))
                .or_help(self.field.name.map(|_| "to leave the field out, write `@skip` before it")),
        )
    }
}

impl Program {
    fn is_data_trait(&self, of: TraitId) -> bool {
        [LangTrait::Encode, LangTrait::Decode].into_iter().any(|item| self.lang_trait(item) == Some(of))
    }

    /// The help for a type that lacks a trait, if `@data` would give it.
    pub(crate) fn data_help(&self, ty: Ty, lacked: TraitId) -> Option<String> {
        let TyKind::Adt(id, _) = ty.kind() else { return None };
        let (adt, name) = (&self.adts[*id], &self.traits[lacked].name);
        (self.is_data_trait(lacked) && !self.is_library(adt.span.file))
            .then(|| format!("write `@data` before the declaration of `{}`, or implement `{name}` for it", adt.name))
    }
}
