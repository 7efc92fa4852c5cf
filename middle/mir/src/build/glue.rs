//! What copying and dropping do for each type.
//!
//! Glue through which values can nest moves to a fresh stack when it must, as `deep.rs` explains.

use bide_lir::{Comparison, Op};
use bide_types::items::Callee;
use bide_types::lang::{Attribute, LangFn};
use bide_types::ty::{Ty, TyKind};

use super::Builder;
use super::pattern::part;
use super::scope::Cleanup;
use crate::ir::*;
use crate::types::arguments;

impl Builder<'_> {
    pub(super) fn drop_glue(&mut self, ty: Ty) {
        self.body.is_glue = true;
        self.returning(Ty::void(), |this| {
            let value = this.parameter(ty, LocalKind::Owned);
            // Whatever the glue does with the value is its drop.
            this.emit(Statement::Forget(value));
            let adt = this.types.adt(ty);
            if let TyKind::Fn(..) | TyKind::Dyn(..) = ty.kind() {
                return this.drop_function(value);
            }
            if let Some(release) = adt.and_then(|adt| adt.release) {
                let target = Operand::Read(this.lend(value.into(), LocalKind::Mut));
                return this.call_function(VOID, &Callee { func: release, args: arguments(ty).to_vec() }, vec![target]);
            }
            if adt.is_none_or(|adt| adt.drop.is_none()) {
                return this.drop_fields(value);
            }
            this.go_deep_if_needed(value);
            let (exit, after) = this.handling(VOID, |this| {
                let target = Operand::Read(this.lend(value.into(), LocalKind::Mut));
                this.call_target(VOID, Target::Destructor(ty), vec![target]);
            });
            // The fields go even if the destructor fails.
            let fields_too =
                |this: &mut Self, last: &dyn Fn(&mut Self)| match adt.is_some_and(|a| a.attrs.has(Attribute::Manual)) {
                    true => last(this),
                    false => this.each_variant(&value.into(), |this, variant| {
                        this.schedule_fields(value, variant);
                        last(this);
                    }),
                };
            fields_too(this, &|this| {
                let unwind = this.edge();
                this.diverge(End::Forward { exit, missed: Vec::new(), may_throw: true, unwind });
            });
            this.end(End::Unreachable, after);
            fields_too(this, &|_| {});
        });
    }

    fn drop_function(&mut self, value: Local) {
        let env =
            Operand::Read(self.compute(self.types.address, Rvalue::Bits(Place::from(value).then(Step::Field(0)))));
        let has_captures = self.test(Comparison::Ne, env.clone(), Operand::null(), self.types.address);
        self.when(has_captures, |this| {
            this.go_deep_if_needed(value);
            let was_last = this.call_lang(LangFn::CountDown, &[], [env.clone()]);
            this.when(Operand::Read(was_last), |this| {
                this.call_target(VOID, Target::Entry(value, Entry::Drop), vec![env])
            });
        });
    }

    fn drop_fields(&mut self, value: Local) {
        let ty = self.body.locals[value].ty;
        let facts = self.types.facts(ty);
        self.each_variant(&value.into(), |this, variant| {
            let fields = this.types.fields(ty, variant.unwrap_or(0));
            if fields.iter().any(|&field| this.types.needs_drop(field)) {
                this.go_deep_if_needed(value);
            }
            if facts.boxed && !fields.is_empty() {
                this.when(Operand::Const(Const::IsCounted(ty)), |this| {
                    let count = this.box_of(value);
                    let was_last = this.call_lang(LangFn::CountDown, &[], [Operand::Read(count)]);
                    let is_shared = this.not(Operand::Read(was_last));
                    this.when(is_shared, |this| this.jump(this.returns));
                });
            }
            this.schedule_fields(value, variant);
        });
    }

    /// Schedules the fields to go in order of declaration, and then their box.
    fn schedule_fields(&mut self, value: Local, variant: Option<u32>) {
        let ty = self.body.locals[value].ty;
        let fields = self.types.fields(ty, variant.unwrap_or(0));
        if self.types.facts(ty).boxed && !fields.is_empty() {
            let arg = Some(self.box_of(value));
            self.schedule(Cleanup::Call { normal: LangFn::BideFree, unwinding: LangFn::BideFree, arg });
        }
        // Through a `Mut` local, the ownership pass leaves these drops as they are.
        let kind = if self.types.facts(ty).boxed { LocalKind::Lent } else { LocalKind::Mut };
        let whole = Place::from(self.lend(value.into(), kind));
        (0..fields.len() as u32).rev().for_each(|field| self.schedule_drop(whole.then(part(variant, field))));
    }

    fn go_deep_if_needed(&mut self, value: Local) {
        let ty = self.body.locals[value].ty;
        let facts = self.types.facts(ty);
        if !facts.recursive && facts.carries != Some(ty) {
            return;
        }
        self.finish_on_fresh_stack_if_low(ty, |this| {
            let place = this.adopt(value.into()).into();
            this.drop_place(place, Path::Held);
        });
    }

    fn box_of(&mut self, value: Local) -> Local {
        self.compute(self.types.address, Rvalue::BoxOf(value.into()))
    }

    /// Builds `each`, in a scope of its own, for the variant that the value has; `None` is a struct or tuple.
    pub(super) fn each_variant(&mut self, place: &Place, mut each: impl FnMut(&mut Self, Option<u32>)) {
        let ty = self.place_ty(place);
        if !self.types.adt(ty).is_some_and(|adt| adt.is_enum) {
            return self.scoped(VOID, |this| each(this, None));
        }
        let tag = Operand::Read(self.compute(Ty::int(), Rvalue::Tag(place.clone())));
        let cases: Vec<_> =
            (0..self.types.variant_count(ty)).map(|variant| (variant.into(), self.new_block())).collect();
        let after = self.new_block();
        match cases.split_last() {
            Some((last, rest)) => self.end(End::Switch(tag, rest.to_vec(), last.1), after),
            None => self.end(End::Unreachable, after),
        }
        for (variant, block) in cases {
            self.block = block;
            self.scoped(VOID, |this| each(this, Some(variant as u32)));
            self.goto(after);
        }
    }

    pub(super) fn drop_elements_glue(&mut self, ty: Ty) {
        self.body.is_glue = true;
        self.returning(Ty::void(), |this| {
            let (next, left) =
                (this.parameter(ty.ptr(), LocalKind::Owned), this.parameter(Ty::int(), LocalKind::Owned));
            let failed = this.new_block();
            let outer = this.edge();
            this.drop_each(next, left, this.returns.block, |_| Edge { block: failed, ..outer });
            this.block = failed;
            this.drop_each(next, left, outer.block, |again| Edge { block: again, merges: true, ..outer });
            this.block = this.new_block();
        });
    }

    /// A loop that drops `left` values at `next`, counting each before it is dropped.
    fn drop_each(&mut self, next: Local, left: Local, done: BlockId, unwind: impl FnOnce(BlockId) -> Edge) {
        let (again, pointer) = (self.new_block(), self.body.locals[next].ty);
        self.goto(again);
        let any = self.test(Comparison::Gt, Operand::Read(left), Operand::int(0), Ty::int());
        self.require(any, done);
        let element = Place::from(self.compute(pointer, Rvalue::Bits(next.into()))).then(Step::Deref);
        let size = Operand::Const(Const::SizeOf(self.place_ty(&element)));
        self.low_into(Op::Offset, [Operand::Read(next), size], &[next]);
        self.low_into(Op::Binary(bide_lir::BinaryOp::Sub), [Operand::Read(left), Operand::int(1)], &[left]);
        self.drop_with(element, None, Path::Held, again, unwind(again));
    }

    pub(super) fn retain_glue(&mut self, ty: Ty) {
        self.returning(Ty::void(), |this| {
            let value = this.parameter(ty, LocalKind::Lent);
            if let Some(retain) = this.types.adt(ty).and_then(|adt| adt.retain) {
                let callee = Callee { func: retain, args: arguments(ty).to_vec() };
                return this.call_function(VOID, &callee, vec![Operand::Read(value)]);
            }
            let count = match ty.kind() {
                TyKind::Fn(..) | TyKind::Dyn(..) => {
                    this.compute(this.types.address, Rvalue::Bits(Place::from(value).then(Step::Field(0))))
                }
                _ if this.types.facts(ty).boxed => this.box_of(value),
                _ => {
                    return this.each_variant(&value.into(), |this, variant| {
                        let copies = this.copy_fields(value, variant);
                        copies.iter().filter_map(Operand::local).for_each(|copy| this.emit(Statement::Forget(copy)));
                    });
                }
            };
            let is_counted = this.test(Comparison::Ne, Operand::Read(count), Operand::null(), this.types.address);
            this.when(is_counted, |this| this.call_lang_void(LangFn::CountUp, [Operand::Read(count)]));
        });
    }

    /// Copies that nothing will drop.
    fn copy_fields(&mut self, value: Local, variant: Option<u32>) -> Vec<Operand> {
        let fields = self.types.fields(self.body.locals[value].ty, variant.unwrap_or(0));
        let copy =
            |(field, ty)| Operand::Move(self.compute(ty, Rvalue::Copy(Place::from(value).then(part(variant, field)))));
        (0..).zip(fields).map(copy).collect()
    }

    pub(super) fn unshare_glue(&mut self, ty: Ty) {
        self.returning(Ty::void(), |this| {
            let value = this.parameter(ty, LocalKind::Mut);
            this.require(Operand::Const(Const::IsCounted(ty)), this.returns.block);
            let count = this.box_of(value);
            let is_own = this.call_lang(LangFn::CountIsOne, &[], [Operand::Read(count)]);
            let is_shared = this.not(Operand::Read(is_own));
            this.when(is_shared, |this| {
                let old = this.adopt(value.into());
                this.each_variant(&old.into(), |this, variant| {
                    let fields = this.copy_fields(old, variant);
                    this.assign(value, Rvalue::Aggregate(variant.unwrap_or(0), fields));
                });
                // The copy holds all that the old box does, so this drop runs no destructor and never waits.
                this.policy.waits = Waits::Now;
                this.drop_place(old.into(), Path::Held);
            });
        });
    }
}
