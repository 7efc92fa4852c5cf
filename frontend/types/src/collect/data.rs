//! Structs and enums.

use bide_syntax::Diagnostic;
use bide_syntax::ast::{self, Header, Ident, ItemKind, TypeKind, VariantFields};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::attributes::{self, Subject};
use super::{Collector, integer_named};
use crate::Program;
use crate::decls::{AdtInfo, Def, Entry, Owner, Position};
use crate::derive::default_name;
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
            export: false,
            generics: generic_names(generics),
            variants: Vec::new(),
            numbers: None,
            drop: None,
            drop_now: None,
            retain: None,
            release: None,
        })
    }

    /// `index` is the position of the item in its file.
    pub(super) fn define_adt(&mut self, id: AdtId, index: usize, item: &ast::Item) {
        match &item.kind {
            ItemKind::Struct(syntax) => {
                self.define_heading(id, &item.header, &syntax.generics);
                self.named_variant(id, &syntax.name, &syntax.fields);
            }
            ItemKind::Enum(syntax) => self.define_enum(id, &item.header, syntax),
            _ => unreachable!("it declares a type"),
        }
        let adt = &self.program.adts[id];
        let fields =
            (0..).zip(&adt.variants).flat_map(|(variant, it)| (0..).zip(&it.fields).map(move |it| (variant, it)));
        let positions: FxHashMap<_, _> = fields.map(|(variant, (field, it))| (it.span, (variant, field))).collect();
        for (method, field) in item.kind.named_fields().into_iter().enumerate() {
            if field.default.is_some() {
                self.define_default(id, positions[&field.name.span], &field.name, Position { item: index, method });
            }
        }
    }

    /// Makes the default of a field a function, which each literal that leaves the field out calls.
    fn define_default(&mut self, id: AdtId, (variant, field): (u32, u32), name: &Ident, position: Position) {
        let func = self.declare_function(name, &Header { public: true, ..Header::default() }, Owner::Free, position);
        let program = &mut *self.program;
        let (adt, function) = (&program.adts[id], &mut program.functions[func]);
        (function.path, function.generics) = (format!("{}.{}", adt.name, name.name), adt.generics.clone());
        function.result = adt.variants[variant as usize].fields[field as usize].ty;
        program.fn_info[func].bounds = program.adt_info[id].bounds.clone();
        program.adt_info[id].defaults.insert((variant, field), func);
        if let Some((companion, _)) = program.origins.iter().find(|(_, origin)| **origin == name.span.file) {
            let names = &mut program.modules[program.file_modules[companion.0 as usize]].names;
            let entry = Entry { def: Def::Function(func), public: false, span: name.span };
            names.insert(default_name(position.item, position.method), entry);
        }
    }

    /// The type and the numbers of an enum such as `enum Kind: u8 { Connect = 1 }`.
    fn numbers(&mut self, syntax: &ast::Enum) -> Option<(Ty, Vec<i128>)> {
        let mut refuse = |error: Diagnostic| self.errors.push(error);
        let Some(written) = &syntax.number_type else {
            let (_, span) = syntax.variants.iter().find_map(|variant| variant.number)?;
            let error = Diagnostic::error(span, "a variant has a number only if its enum has an integer type");
            refuse(error.help(format!("write one after the name: `enum {}: u8`", syntax.name.name)));
            return None;
        };
        let int = match &written.kind {
            TypeKind::Path(path) if path.names.len() == 1 && path.args.is_empty() => integer_named(&path.names[0].name),
            _ => None,
        };
        let Some(int) = int.filter(|_| syntax.generics.is_empty()) else {
            let message = "a numbered enum has a built-in integer type, and no type parameters";
            refuse(Diagnostic::error(written.span, message).help(format!("write `enum {}: u8`", syntax.name.name)));
            return None;
        };
        let mut taken = FxHashMap::default();
        for ast::Variant { name, fields, number, .. } in &syntax.variants {
            refuse(match (fields, *number) {
                (VariantFields::Tuple(_) | VariantFields::Named(_), _) => {
                    Diagnostic::error(name.span, "a variant of a numbered enum cannot have fields")
                }
                (_, None) => Diagnostic::error(name.span, format!("the variant `{}` has no number", name.name))
                    .help(format!("give each variant one: `{} = …`", name.name)),
                (_, Some((number, span))) if !(int.min()..=int.max()).contains(&number) => {
                    let ty = self.program.snippet(written.span);
                    Diagnostic::error(span, format!("the number {number} does not fit in `{ty}`"))
                }
                (_, Some((number, span))) => match taken.insert(number, span) {
                    Some(first) => Diagnostic::error(span, format!("two variants have the number {number}"))
                        .related(first, "first given here"),
                    None => continue,
                },
            });
        }
        let numbers = syntax.variants.iter().map(|variant| variant.number.map_or(0, |it| it.0));
        Some((Ty::new(TyKind::Int(int)), numbers.collect()))
    }

    fn define_enum(&mut self, id: AdtId, header: &Header, syntax: &ast::Enum) {
        self.define_heading(id, header, &syntax.generics);
        self.program.adts[id].numbers = self.numbers(syntax);
        self.program.adt_info[id].variants = self.distinct(syntax.variants.iter().map(|variant| &variant.name));
        for variant in &syntax.variants {
            self.check_attributes(&variant.header, Subject::Variant);
            match &variant.fields {
                VariantFields::Unit => self.positional_variant(id, &variant.name, &[]),
                VariantFields::Tuple(types) => self.positional_variant(id, &variant.name, types),
                VariantFields::Named(fields) => self.named_variant(id, &variant.name, fields),
            }
        }
    }

    fn define_heading(&mut self, id: AdtId, header: &Header, generics: &[ast::Generic]) {
        self.program.adt_info[id].bounds = self.scope(&generic_names(generics), None).bounds(generics);
        self.program.adt_info[id].builder = self.builder(header);
    }

    fn positional_variant(&mut self, id: AdtId, name: &Ident, types: &[ast::Type]) {
        let types = self.field_types(id, types.iter()).into_iter().enumerate();
        let fields =
            types.map(|(index, ty)| Field { name: index.to_string(), span: name.span, ty, public: true }).collect();
        self.program.adts[id].variants.push(Variant { name: name.name.to_string(), span: name.span, fields });
        self.program.adt_info[id].fields.push(Default::default());
    }

    fn named_variant(&mut self, id: AdtId, name: &Ident, syntax: &[ast::Field]) {
        let mut fields = Vec::new();
        for (field, ty) in syntax.iter().zip(self.field_types(id, syntax.iter().map(|field| &field.ty))) {
            self.check_attributes(&field.header, Subject::Field);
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
