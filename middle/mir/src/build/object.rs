//! Values of `dyn` types: making them, dispatching their methods, and dropping them.
//!
//! A `dyn` is two words, as a function value is: the address of a box that holds a count and the value, and a
//! descriptor. The box is null for a value with no fields. A call goes through two generated bodies. `Def::Dispatch`
//! belongs to the `dyn` type, and calls the entry for its slot; that is a `Def::Method`, which belongs to the value's
//! own type, opens the box, and calls the method that the type implements.

use bide_types::hir::{ExprId, ExprKind};
use bide_types::items::Callee;
use bide_types::lang::LangFn;
use bide_types::ty::{Mode, Ty, TyKind};

use super::Builder;
use super::call::Argument;
use super::scope::Cleanup;
use super::signature::{Passing, Signature, passing, resolved};
use crate::ir::*;

/// The field of a box that holds its value.
const CONTENT: Step = Step::Field(1);

fn box_ty(content: Ty) -> Ty {
    Ty::new(TyKind::Tuple(vec![Ty::int(), content]))
}

impl Builder<'_> {
    fn needs_no_box(&self, ty: Ty) -> bool {
        let is_record = self.types.adt(ty).map_or(ty == Ty::void(), |adt| !adt.is_enum);
        is_record && self.types.fields(ty, 0).is_empty() && !self.types.needs_drop(ty)
    }

    /// Moves a value of type `ty` into a `dyn` of type `object`.
    pub(super) fn make_object(&mut self, dest: Local, value: Operand, [object, ty]: [Ty; 2]) {
        let env = if self.needs_no_box(ty) { Operand::null() } else { self.counted_box(box_ty(ty), vec![value]) };
        self.make(dest, Rvalue::Function { def: Def::Object([object, ty]).into(), env, captures: [].into() });
    }

    /// Drops the value of a `dyn` whose last share has gone.
    pub(super) fn object_drop(&mut self, ty: Ty) {
        self.body.is_glue = true;
        self.returning(Ty::void(), |this| {
            let env = this.parameter(box_ty(ty).ptr(), LocalKind::Owned);
            this.schedule(Cleanup::Call { normal: LangFn::BideFree, unwinding: LangFn::BideFree, arg: Some(env) });
            let value = this.adopt(Place::from(env).then(Step::Deref).then(CONTENT));
            this.schedule_drop(value);
        });
    }

    fn box_of_object(&mut self, object: Local) -> Local {
        self.compute(self.types.address, Rvalue::Bits(Place::from(object).then(Step::Field(0))))
    }

    pub(super) fn dispatch(&mut self, callee: &Callee) {
        let (function, slot) = (&self.types.program.functions[callee.func], self.types.program.slot_of(callee));
        let Signature { params, result, .. } = Signature::of_function(self.types, callee);
        self.span = function.span;
        self.returning(result, |this| {
            let params: Vec<_> = params.into_iter().map(|(ty, how)| (this.passed_parameter(ty, how), how)).collect();
            // Printing goes as deep as `dyn` values nest.
            if matches!(slot, Some(0 | 1)) {
                this.restart_on_fresh_stack_if_low(Def::Dispatch(callee.clone()));
            }
            let object = params[0].0;
            let mut args = vec![Operand::Read(this.box_of_object(object))];
            let pass = |&(local, how): &(Local, Passing)| match how {
                Passing::Own => Operand::Move(local),
                _ => Operand::Read(local),
            };
            args.extend(params[1..].iter().map(pass));
            let mut holder = object;
            if function.params[0].mode == Mode::Own {
                // The entry takes the box over, so only the bits are left here.
                holder = this.compute(this.body.locals[object].ty, Rvalue::Bits(object.into()));
                this.unschedule(object);
                this.emit(Statement::Forget(object));
            }
            this.call_target(RESULT, Target::Entry(holder, Entry::Method(slot.expect("it is dispatched"))), args);
        });
    }

    pub(super) fn method(&mut self, [object, ty]: [Ty; 2], slot: u32) {
        let types = self.types;
        let declared = types.program.slots(object).nth(slot as usize).expect("the `dyn` has this slot");
        let mut callee = resolved(types, &Callee { args: [&[ty], &declared.args[1..]].concat(), ..declared }, &[]);
        let Signature { params, result, .. } = Signature::of_slot(types, object, slot);
        let (function, wanted) = (&types.program.functions[callee.func], passing(types, &callee));
        self.span = function.span;
        self.returning(result, |this| {
            let env = this.parameter(box_ty(ty).ptr(), LocalKind::Owned);
            let others: Vec<Local> = params[1..].iter().map(|&(ty, how)| this.passed_parameter(ty, how)).collect();
            let mode = function.params[0].mode;
            let content = this.open_box(env, ty, mode);
            let receiver = match wanted[0] {
                Passing::Own if mode == Mode::Own || !types.moves(ty) => this.take(content.into()),
                // A generator keeps its receiver, and so takes a share of what it cannot copy.
                Passing::Own if matches!(ty.kind(), TyKind::Dyn(..)) => this.share(content),
                Passing::Own => {
                    callee.args.push(object);
                    let (share, def) = (this.temporary(object), Def::Object([object, ty]).into());
                    this.call_lang_void(LangFn::CountUp, [Operand::Read(env)]);
                    this.make(share, Rvalue::Function { def, env: Operand::Read(env), captures: [].into() });
                    this.owned(share)
                }
                how => Operand::Read(this.lend(content.into(), how.local_kind())),
            };
            let mut args = vec![receiver];
            for (local, &how) in others.into_iter().zip(&wanted[1..]) {
                args.push(if how == Passing::Own { this.take(local.into()) } else { Operand::Read(local) });
            }
            this.call_function(RESULT, &callee, args);
        });
    }

    /// Gives a local for the value in a box. For `own self`, the value leaves the box, which is freed.
    fn open_box(&mut self, env: Local, ty: Ty, mode: Mode) -> Local {
        let content = Place::from(env).then(Step::Deref).then(CONTENT);
        if self.needs_no_box(ty) {
            return self.compute(ty, Rvalue::Aggregate(0, Vec::new()));
        }
        if mode != Mode::Own {
            return self.lend(content, if mode == Mode::Mut { LocalKind::Mut } else { LocalKind::Lent });
        }
        let value = self.adopt(content);
        self.schedule_drop(value);
        self.call_lang_void(LangFn::BideFree, [Operand::Read(env)]);
        value
    }

    /// A second owner for a `dyn` that is a move type. Nothing can write through the first any more.
    fn share(&mut self, object: Local) -> Operand {
        self.call_target(VOID, Target::Def(Def::Retain(self.body.locals[object].ty)), vec![Operand::Read(object)]);
        let share = self.adopt(object.into());
        self.owned(share)
    }

    /// In a generator that holds a share of a `dyn`, makes `self` stand for the value in it.
    pub(super) fn lend_shared_receiver(&mut self) {
        let (receiver, share) = (self.hir().params[0], self.body.params[0]);
        let local = self.variable(receiver, LocalKind::Lent, Role::Parameter);
        let (address, ty) = (self.box_of_object(share), box_ty(self.body.locals[local].ty).ptr());
        let env = self.compute(ty, Rvalue::Use(Operand::Read(address)));
        self.bind(local, Place::from(env).then(Step::Deref).then(CONTENT), false);
        self.shared_receiver = Some(receiver);
    }

    /// Makes a call by which such a generator passes `self` to another, which then gets a share too. Returns false if
    /// the call is of any other kind.
    pub(super) fn call_with_share(&mut self, dest: Local, expr: ExprId, callee: &Callee, args: &[ExprId]) -> bool {
        let Some((&first, others)) = args.split_first() else { return false };
        let function = &self.types.program.functions[callee.func];
        let is_receiver = matches!(self.expr(first).kind, ExprKind::Local(it) if Some(it) == self.shared_receiver);
        if !is_receiver || !function.is_generator || function.params[0].mode != Mode::Read {
            return false;
        }
        let (share, mut sharing) = (self.body.params[0], callee.clone());
        sharing.args.push(self.body.locals[share].ty);
        let mut evaluated = vec![Argument::Ready(self.share(share))];
        let how = passing(self.types, callee).into_iter().skip(1);
        evaluated.extend(others.iter().zip(how).map(|(&arg, how)| self.argument(arg, how, expr)));
        let args = evaluated.into_iter().map(|arg| self.pass(arg)).collect();
        self.call_function(dest, &sharing, args);
        true
    }
}
