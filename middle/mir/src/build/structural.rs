//! Equality, order, hashing and printing, derived from the parts of a type.

use bide_lir::{Comparison, Conversion, Number, Op};
use bide_types::items::Structural;
use bide_types::lang::{LangFn, LangType, TraitMethod};
use bide_types::ty::{IntTy, Ty, TyKind};

use super::arithmetic::{literal, number};
use super::pattern::part;
use super::{Builder, scalar_type};
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn structural(&mut self, method: Structural, ty: Ty) {
        let result = match method {
            Structural::Eq => Ty::bool(),
            Structural::Cmp => Ty::int(),
            Structural::Hash | Structural::Show => Ty::void(),
        };
        self.returning(result, |this| {
            let value = this.parameter(ty, LocalKind::Lent);
            let second = match method {
                Structural::Eq | Structural::Cmp => this.parameter(ty, LocalKind::Lent),
                Structural::Hash => this.parameter(this.types.lang_type(LangType::Hasher, &[]), LocalKind::Mut),
                Structural::Show => this.parameter(this.types.str, LocalKind::Mut),
            };
            if method == Structural::Show {
                // This is `nested`, which makes no difference to a derived `show_into`.
                this.parameter(Ty::bool(), LocalKind::Lent);
            }
            match method {
                Structural::Eq | Structural::Cmp => this.compare_parts(method, value, second),
                Structural::Hash => this.hash_parts(value, second),
                Structural::Show => this.show_parts(value, second),
            }
        });
    }

    /// Tests the stack if one of these fields of a `ty` may lead to another `ty`. A leaf needs no test. The method may
    /// start again, so this must come before it has written anything.
    fn guard_stack(&mut self, method: Structural, ty: Ty, fields: &[Ty]) {
        if self.types.facts(ty).recursive && fields.iter().any(|&field| self.types.facts(field).recursive) {
            self.restart_on_fresh_stack_if_low(Def::Structural(method, ty));
        }
    }

    fn lend_part(&mut self, value: Local, variant: Option<u32>, field: u32) -> Operand {
        Operand::Read(self.lend(Place::from(value).then(part(variant, field)), LocalKind::Lent))
    }

    fn tag_of(&mut self, value: Local) -> Option<Operand> {
        let is_enum = self.types.adt(self.body.locals[value].ty).is_some_and(|adt| adt.is_enum);
        is_enum.then(|| Operand::Read(self.compute(Ty::int(), Rvalue::Tag(value.into()))))
    }

    fn compare_parts(&mut self, method: Structural, left: Local, right: Local) {
        let ty = self.body.locals[left].ty;
        if scalar_type(ty).is_some() {
            return self.compare_one(method, Operand::Read(left), Operand::Read(right), ty);
        }
        self.store(RESULT, if method == Structural::Eq { Operand::bool(true) } else { Operand::int(0) });
        if let (Some(first), Some(second)) = (self.tag_of(left), self.tag_of(right)) {
            self.compare_one(method, first, second, Ty::int());
        }
        self.each_variant(&left.into(), |this, variant| {
            let fields = this.types.fields(ty, variant.unwrap_or(0));
            this.guard_stack(method, ty, &fields);
            for (field, ty) in (0..).zip(fields) {
                let (first, second) = (this.lend_part(left, variant, field), this.lend_part(right, variant, field));
                this.compare_one(method, first, second, ty);
            }
        });
    }

    /// Sets `RESULT`, and returns it unless the two are equal.
    fn compare_one(&mut self, method: Structural, left: Operand, right: Operand, ty: Ty) {
        let result = match (method, scalar_type(ty)) {
            (Structural::Eq, _) => self.compare(Comparison::Eq, left, right, ty),
            (_, None) => self.call_trait(TraitMethod::Cmp, ty, vec![left, right]),
            (_, Some(_)) => {
                let less = self.test(Comparison::Lt, left.clone(), right.clone(), ty);
                let differs = self.test(Comparison::Ne, left, right, ty);
                let otherwise = self.low(Op::Convert(Conversion::Bits), [differs], Ty::int());
                self.low(Op::Select, [less, Operand::int(-1), otherwise], Ty::int())
            }
        };
        self.store(RESULT, result.clone());
        let equal = match method {
            Structural::Eq => result,
            _ => self.test(Comparison::Eq, result, Operand::int(0), Ty::int()),
        };
        self.require(equal, self.returns.block);
    }

    fn hash_scalar(&mut self, hasher: Operand, value: Operand) {
        let word = Ty::new(TyKind::Int(IntTy { bits: 64, signed: false }));
        let word = self.low(Op::Convert(Conversion::Bits), [value], word);
        self.call_lang_void(LangFn::HashWord, [hasher, word]);
    }

    fn hash_parts(&mut self, value: Local, hasher: Local) {
        let (ty, hasher) = (self.body.locals[value].ty, Operand::Read(hasher));
        if scalar_type(ty).is_some() {
            let mut value = Operand::Read(value);
            if number(ty) == Number::Float {
                // The two zeros are equal, so they must hash alike.
                value = self.low(Op::Binary(bide_lir::BinaryOp::FAdd), [value, literal(ty, 0)], ty);
            }
            return self.hash_scalar(hasher, value);
        }
        // The tag is hashed before the variants part ways, so one test serves them all.
        self.guard_stack(Structural::Hash, ty, &[ty]);
        if let Some(equality) = self.types.program.custom_equality(ty) {
            for path in equality.fields {
                let place = path.into_iter().fold(Place::from(value), |place, field| place.then(Step::Field(field)));
                let (ty, field) = (self.place_ty(&place), Operand::Read(self.lend(place, LocalKind::Lent)));
                self.call_trait(TraitMethod::Hash, ty, vec![field, hasher.clone()]);
            }
            return;
        }
        if let Some(tag) = self.tag_of(value) {
            self.hash_scalar(hasher.clone(), tag);
        }
        self.each_variant(&value.into(), |this, variant| {
            for (field, ty) in (0..).zip(this.types.fields(ty, variant.unwrap_or(0))) {
                let field = this.lend_part(value, variant, field);
                this.call_trait(TraitMethod::Hash, ty, vec![field, hasher.clone()]);
            }
        });
    }

    fn show_parts(&mut self, value: Local, out: Local) {
        let (ty, out) = (self.body.locals[value].ty, Operand::Read(out));
        let text = |this: &mut Self, text: &str| {
            this.call_lang_void(LangFn::FormatText, [out.clone(), Operand::Const(Const::Str(text.to_owned().into()))]);
        };
        let adt = self.types.adt(ty);
        if adt.is_none() && !matches!(ty.kind(), TyKind::Tuple(_)) {
            return text(self, &format!("<{}>", self.types.show(ty)));
        }
        self.each_variant(&value.into(), |this, variant| {
            this.guard_stack(Structural::Show, ty, &this.types.fields(ty, variant.unwrap_or(0)));
            let declared = adt.map(|adt| &adt.variants[variant.unwrap_or(0) as usize]);
            let is_struct = adt.is_some_and(|adt| !adt.is_enum);
            let has_names = declared.is_some_and(|v| v.fields.first().is_some_and(|field| field.name != "0"));
            // The private fields of the library's types are no business of the user's.
            let hides = is_struct && adt.is_some_and(|adt| this.types.is_in_std(adt.span));
            let mut fields: Vec<(u32, Ty)> = (0..).zip(this.types.fields(ty, variant.unwrap_or(0))).collect();
            fields.retain(|&(index, _)| !hides || declared.is_some_and(|v| v.fields[index as usize].public));
            let (open, close) = match (adt, fields.len()) {
                (None, 1) => ("(", ",)"),
                (None, _) => ("(", ")"),
                (Some(_), 0) => ("", ""),
                (Some(_), _) if has_names => (" { ", " }"),
                (Some(_), _) => ("(", ")"),
            };
            let name = if is_struct { adt.map(|adt| &adt.name) } else { declared.map(|variant| &variant.name) };
            let mut before = format!("{}{open}", name.map_or("", String::as_str));
            for (position, &(field, ty)) in fields.iter().enumerate() {
                before += if position > 0 { ", " } else { "" };
                if let Some(declared) = declared.filter(|_| has_names) {
                    before += &format!("{}: ", declared.fields[field as usize].name);
                }
                text(this, &std::mem::take(&mut before));
                let field = this.lend_part(value, variant, field);
                this.call_trait(TraitMethod::ShowInto, ty, vec![field, out.clone(), Operand::bool(true)]);
            }
            text(this, &(before + close));
        });
    }
}
