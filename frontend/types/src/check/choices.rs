//! The names that code at one place can use, for completion.

use bide_syntax::ast::{Ident, Name};

use super::Checker;
use super::names::{Constructor, constant};
use crate::decls::{Def, Head, Owner};
use crate::items::FnId;
use crate::lang::LangTrait;
use crate::record::Symbol;
use crate::ty::{Ty, TyKind};

const CONSTANTS: [&str; 6] = ["MAX", "MIN", "EPSILON", "INFINITY", "NEG_INFINITY", "NAN"];

impl Checker<'_> {
    pub(super) fn offer_scope(&mut self, name: &Ident) {
        self.program.offer(name, true, || {
            let local = |(name, &id): (&Name, _)| (name.clone(), Symbol::Local(self.locals[id].span));
            let mut names: Vec<_> = self.in_scope.iter().map(local).collect();
            names.extend(self.with_types(|scope| scope.choices(name.span.file, &|_| true)));
            names
        });
    }

    /// What may follow a value of type `ty` and a dot.
    pub(super) fn offer_value_members(&mut self, ty: Ty, name: &Ident) {
        let program = self.program;
        program.offer(name, false, || {
            let ty = self.table.open(ty).map_or(ty, |class| class.default_ty());
            let is_struct = |it: &Constructor| !program.adts[it.adt].is_enum;
            let mut names = Constructor::of(ty, 0).filter(is_struct).map_or_else(Vec::new, |it| self.field_choices(it));
            names.extend(self.function_choices(ty, |func| program.fn_info[func].has_self));
            names
        });
    }

    /// What may follow the type `ty` and a dot.
    pub(super) fn offer_type_members(&mut self, ty: Ty, name: &Ident) {
        let program = self.program;
        program.offer(name, false, || {
            let constants = CONSTANTS.into_iter().filter(|name| constant(ty, name).is_some());
            let mut names: Vec<_> = constants.map(|name| (name.into(), Symbol::Constant)).collect();
            if let TyKind::Adt(id, _) = ty.kind() {
                let variants = program.adt_info[*id].variants.iter();
                names.extend(variants.filter_map(|(name, &index)| program.choice(name, Def::Variant(*id, index))));
            }
            names.extend(self.function_choices(ty, |func| !program.fn_info[func].has_self));
            names
        });
    }

    pub(super) fn field_choices(&self, it: Constructor) -> Vec<(Name, Symbol)> {
        let visible = self.fields_of(it).iter().filter(|field| self.sees_field(it.adt, field));
        visible.map(|field| (field.name.as_str().into(), Symbol::Declared(field.span))).collect()
    }

    fn function_choices(&mut self, ty: Ty, wanted: impl Fn(FnId) -> bool) -> Vec<(Name, Symbol)> {
        let (program, known) = (self.program, self.table.template(ty));
        let for_every_type = program.index.provided.iter().filter(|((head, _), _)| *head == Head::Any);
        let for_every_type = for_every_type.flat_map(|(_, methods)| methods).filter(|&&func| self.sees_method(func));
        let mut methods: Vec<_> = self.visible_methods(ty).chain(for_every_type.copied()).collect();
        methods.retain(|&func| match program.fn_info[func].owner {
            _ if !wanted(func) => false,
            Owner::Trait(of) if program.lang_trait(LangTrait::Drop) == Some(of) => false,
            Owner::Trait(of) if program.dyn_traits(ty).any(|it| it.id() == of) && !program.is_show(of) => {
                program.why_undispatchable(of, func).is_none()
            }
            Owner::Trait(of) => program.implements(known, program.at_any_arguments(of), self.context.bounds).is_ok(),
            _ => self.fits(func, ty),
        });
        methods
            .into_iter()
            .filter_map(|func| program.choice(&program.functions[func].name, Def::Function(func)))
            .collect()
    }
}
