//! Structs and enums.

use bide_syntax::Diagnostic;
use bide_syntax::ast::{self, Header, Ident, VariantFields};
use cranelift_entity::SecondaryMap;

use super::{Collector, attributes};
use crate::Program;
use crate::decls::AdtInfo;
use crate::items::{Adt, AdtId, Field, Variant};
use crate::ty::{Ty, TyKind};
use crate::written::generic_names;

impl Collector<'_> {
    pub(super) fn declare_adt(
        &mut self,
        name: &Ident,
        generics: &[ast::Generic],
        header: &Header,
        is_enum: bool,
    ) -> AdtId {
        self.distinct(generics.iter().map(|generic| &generic.name));
        self.program.adt_info.push(AdtInfo::default());
        self.program.adts.push(Adt {
            name: name.name.to_string(),
            span: name.span,
            attrs: attributes::names(header),
            is_enum,
            generics: generic_names(generics),
            variants: Vec::new(),
            drop: None,
            drop_now: None,
            retain: None,
            release: None,
        })
    }

    pub(super) fn define_struct(&mut self, id: AdtId, header: &Header, syntax: &ast::Struct) {
        self.define_heading(id, header, &syntax.generics);
        self.named_variant(id, &syntax.name, &syntax.fields);
    }

    pub(super) fn define_enum(&mut self, id: AdtId, header: &Header, syntax: &ast::Enum) {
        self.define_heading(id, header, &syntax.generics);
        self.program.adt_info[id].variants = self.distinct(syntax.variants.iter().map(|variant| &variant.name));
        for variant in &syntax.variants {
            match &variant.fields {
                VariantFields::Unit => self.numbered_variant(id, &variant.name, &[]),
                VariantFields::Tuple(types) => self.numbered_variant(id, &variant.name, types),
                VariantFields::Named(fields) => self.named_variant(id, &variant.name, fields),
            }
        }
    }

    fn define_heading(&mut self, id: AdtId, header: &Header, generics: &[ast::Generic]) {
        self.program.adt_info[id].bounds = self.scope(&[], None).bounds(generics);
        self.program.adt_info[id].builder = self.builder(header);
    }

    fn numbered_variant(&mut self, id: AdtId, name: &Ident, types: &[ast::Type]) {
        let types = self.field_types(id, types.iter()).into_iter().enumerate();
        let fields =
            types.map(|(index, ty)| Field { name: index.to_string(), span: name.span, ty, public: true }).collect();
        self.program.adts[id].variants.push(Variant { name: name.name.to_string(), span: name.span, fields });
        self.program.adt_info[id].fields.push(Default::default());
    }

    fn named_variant(&mut self, id: AdtId, name: &Ident, syntax: &[ast::Field]) {
        let mut fields = Vec::new();
        for (field, ty) in syntax.iter().zip(self.field_types(id, syntax.iter().map(|field| &field.ty))) {
            self.check_attributes(&field.header, false);
            let public = field.header.public || self.program.adts[id].is_enum;
            fields.push(Field { name: field.name.name.to_string(), span: field.name.span, ty, public });
        }
        let numbers = self.distinct(syntax.iter().map(|field| &field.name));
        self.program.adts[id].variants.push(Variant { name: name.name.to_string(), span: name.span, fields });
        self.program.adt_info[id].fields.push(numbers);
    }

    fn field_types<'t>(&mut self, id: AdtId, types: impl Iterator<Item = &'t ast::Type>) -> Vec<Ty> {
        let generics = self.program.adts[id].generics.clone();
        let own = Ty::new(TyKind::Adt(id, (0..generics.len()).map(Ty::param).collect()));
        let mut scope = self.scope(&generics, Some(own));
        types.map(|ty| scope.ty(ty)).collect()
    }

    /// Refuses a struct that contains itself with no enum or pointer on the way, since no value of it could end.
    pub(super) fn check_sizes(&mut self) {
        let mut search = Containment { program: self.program, states: SecondaryMap::new(), errors: &mut self.errors };
        for id in self.program.adts.keys() {
            search.visit(id);
        }
    }
}

#[derive(Clone, Default)]
enum State {
    #[default]
    Unvisited,
    Open,
    /// The type parameters that the struct holds directly.
    Holds(Vec<u32>),
}

struct Containment<'a> {
    program: &'a Program,
    states: SecondaryMap<AdtId, State>,
    errors: &'a mut Vec<Diagnostic>,
}

impl Containment<'_> {
    fn visit(&mut self, id: AdtId) -> Vec<u32> {
        let adt = &self.program.adts[id];
        let mut held = Vec::new();
        match &self.states[id] {
            _ if adt.is_enum => {}
            State::Holds(known) => held.clone_from(known),
            State::Open => self.errors.push(
                Diagnostic::error(
                    adt.span,
                    format!("`{}` always contains itself, so no value of it can be made", adt.name),
                )
                .help(format!("let the recursion end, with `{0}?`, `List[{0}]` or an enum", adt.name)),
            ),
            State::Unvisited => {
                self.states[id] = State::Open;
                for field in &adt.variants[0].fields {
                    self.walk(field.ty, &mut held);
                }
                self.states[id] = State::Holds(held.clone());
            }
        }
        held
    }

    fn walk(&mut self, ty: Ty, held: &mut Vec<u32>) {
        match ty.kind() {
            TyKind::Param(index) if !held.contains(index) => held.push(*index),
            TyKind::Tuple(parts) => parts.iter().for_each(|&part| self.walk(part, held)),
            TyKind::Adt(id, args) => self.visit(*id).iter().for_each(|&index| self.walk(args[index as usize], held)),
            _ => {}
        }
    }
}
