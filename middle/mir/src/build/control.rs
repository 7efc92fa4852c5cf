//! Branches and loops.

use bide_lir::Comparison;
use bide_types::hir::{ExprId, For, ForSource};
use bide_types::items::Callee;
use bide_types::lang::Hook;
use bide_types::ty::Ty;

use super::Builder;
use super::scope::Jump;
use super::signature::{Passing, passing};
use super::uses::UseKind;
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn if_else(&mut self, dest: Local, test: ExprId, then: ExprId, otherwise: Option<ExprId>) {
        let branch = |this: &mut Self, taken: Option<ExprId>| {
            taken.into_iter().for_each(|taken| this.scoped(dest, |this| this.into(dest, taken)));
        };
        if let Some(known) = self.type_test(test) {
            return branch(self, if known { Some(then) } else { otherwise });
        }
        let test = self.condition(test);
        let (second, after) = (self.new_block(), self.new_block());
        self.require(test, second);
        branch(self, Some(then));
        self.end(End::Goto(after), second);
        branch(self, otherwise);
        self.goto(after);
    }

    /// `&&` and `||`, which stop early at `stop`.
    pub(super) fn short_circuit(&mut self, dest: Local, left: ExprId, right: ExprId, stop: bool) {
        let first = self.value(left);
        let (stopped, second, after) = (self.new_block(), self.new_block(), self.new_block());
        self.end(if stop { End::If(first, stopped, second) } else { End::If(first, second, stopped) }, stopped);
        self.store(dest, Operand::bool(stop));
        self.end(End::Goto(after), second);
        self.scoped(VOID, |this| this.into(dest, right));
        self.goto(after);
    }

    pub(super) fn leave_with(&mut self, jump: Jump, value: Option<ExprId>) {
        value.into_iter().for_each(|value| self.into(jump.value, value));
        self.jump(jump);
    }

    /// A loop. `round` builds one round, and is given the block after the loop, for use while its scope is empty.
    pub(super) fn repeat(&mut self, dest: Local, expr: ExprId, round: impl FnOnce(&mut Self, BlockId)) {
        self.repeat_with_step(dest, expr, round, |_| {});
    }

    /// With one way back to its start, through `step`, a back end can tell how far a counter goes.
    fn repeat_with_step(
        &mut self,
        dest: Local,
        expr: ExprId,
        round: impl FnOnce(&mut Self, BlockId),
        step: impl FnOnce(&mut Self),
    ) {
        let (start, end, again) = (self.new_block(), self.jump_target(dest), self.jump_target(VOID));
        self.loops.insert(expr, (end, again));
        self.goto(start);
        self.scoped(VOID, |this| round(this, end.block));
        self.goto(again.block);
        self.mark_next_round(expr);
        step(self);
        self.end(End::Goto(start), end.block);
    }

    pub(super) fn for_loop(&mut self, expr: ExprId, each: &For) {
        match &each.source {
            &ForSource::Range { start, end, inclusive } => self.for_range(expr, each, (start, end), inclusive),
            &ForSource::Collection { subject, mutable: false } if self.consumes_collection(expr, subject) => {
                let collection = self.value(subject);
                let into_items = self.types.hook(self.ty(subject), Hook::IntoItems).expect("a collection");
                let items = self.temporary(self.types.result(&into_items));
                self.call_function(items, &into_items, vec![collection]);
                self.schedule_drop(items);
                let next = self.types.hook(self.body.locals[items].ty, Hook::Next).expect("a sequence");
                self.for_sequence(expr, each, items, &next);
            }
            &ForSource::Collection { subject, mutable } => self.for_collection(expr, each, subject, mutable),
            ForSource::Sequence { subject, next } => {
                let sequence = self.temporary(self.ty(*subject));
                self.into(sequence, *subject);
                let outer = self.point_at(*subject);
                self.schedule_drop(sequence);
                self.span = outer;
                let next = super::signature::resolved(self.types, next, self.type_arguments());
                self.for_sequence(expr, each, sequence, &next);
            }
        }
    }

    fn consumes_collection(&self, expr: ExprId, subject: ExprId) -> bool {
        self.uses.takes_binding(expr) == Some(UseKind::Move) && self.types.moves(self.ty(subject))
    }

    fn for_range(&mut self, expr: ExprId, each: &For, (start, end): (ExprId, ExprId), inclusive: bool) {
        let ty = self.ty(start);
        let (start, last) = (self.value(start), self.value(end));
        let (counter, last) = (self.compute(ty, Rvalue::Use(start)), last.lent());
        // An inclusive range may end at the type's last value, so it cannot test the counter after stepping it.
        let more = inclusive.then(|| {
            let any = self.test(Comparison::Le, Operand::Read(counter), last.clone(), ty);
            self.compute(Ty::bool(), Rvalue::Use(any))
        });
        let round = |this: &mut Self, end| {
            more.into_iter().for_each(|more| this.require(Operand::Read(more), end));
            let before_last = this.test(Comparison::Lt, Operand::Read(counter), last, ty);
            match more {
                Some(more) => this.store(more, before_last),
                None => this.require(before_last, end),
            }
            let item = this.compute(ty, Rvalue::Bits(counter.into()));
            this.own_pattern(&each.pattern, item);
            this.discard(each.body);
        };
        self.repeat_with_step(VOID, expr, round, |this| this.step_counter(counter));
    }

    fn step_counter(&mut self, counter: Local) {
        self.increment(counter);
        let ty = self.body.locals[counter].ty;
        if *ty.kind() == bide_types::ty::TyKind::Char {
            let surrogate =
                self.test(Comparison::Eq, Operand::Read(counter), super::arithmetic::literal(ty, 0xD800), ty);
            self.when(surrogate, |this| this.store(counter, super::arithmetic::literal(ty, 0xE000)));
        }
    }

    fn for_collection(&mut self, expr: ExprId, each: &For, subject: ExprId, mutable: bool) {
        let ty = self.ty(subject);
        let needs_snapshot = !mutable && !self.types.moves(ty) && self.uses.disturbs(self.hir(), each.body, subject);
        let place = if needs_snapshot {
            let copy = self.value(subject);
            self.in_local(copy, ty).into()
        } else {
            self.place(subject, mutable)
        };
        let (kind, hook) = if mutable { (LocalKind::Mut, Hook::CursorMut) } else { (LocalKind::Lent, Hook::CursorRef) };
        let outer = self.point_at(subject);
        let collection = self.lend(place, kind);
        self.body.locals[collection].role = Role::Variable;
        self.span = outer;
        if !mutable && let Some(walk) = self.types.hook(ty, Hook::Walk) {
            return self.for_walk(expr, each, collection, &walk);
        }
        let cursor = self.compute(Ty::int(), Rvalue::Use(Operand::int(0)));
        self.repeat(VOID, expr, |this, end| {
            let (at, view) = (this.temporary(Ty::int()), this.lend(collection.into(), LocalKind::Lent));
            this.call_hook(at, ty, Hook::CursorNext, vec![Operand::Read(view), Operand::Read(cursor)]);
            let found = this.test(Comparison::Ge, Operand::Read(at), Operand::int(0), Ty::int());
            this.require(found, end);
            let element = this.element(collection, hook, Operand::Read(at));
            this.store(cursor, Operand::Read(at));
            this.increment(cursor);
            this.view_pattern(&each.pattern, element.into(), kind);
            this.discard(each.body);
        });
    }

    /// Reads a collection whose place in a loop takes more than a number to hold.
    fn for_walk(&mut self, expr: ExprId, each: &For, collection: Local, walk: &Callee) {
        let (ty, state) = (self.body.locals[collection].ty, self.temporary(self.types.result(walk)));
        self.call_function(state, walk, vec![Operand::Read(collection)]);
        self.repeat(VOID, expr, |this, end| {
            let (found, view) = (this.temporary(Ty::bool()), this.lend(collection.into(), LocalKind::Lent));
            let stepped = this.lend(state.into(), LocalKind::Mut);
            this.call_hook(found, ty, Hook::WalkNext, vec![Operand::Read(view), Operand::Read(stepped)]);
            this.require(Operand::Read(found), end);
            let at = this.lend(state.into(), LocalKind::Lent);
            let element = this.element(collection, Hook::WalkRef, Operand::Read(at));
            this.view_pattern(&each.pattern, element.into(), LocalKind::Lent);
            this.discard(each.body);
        });
    }

    fn for_sequence(&mut self, expr: ExprId, each: &For, sequence: Local, next: &Callee) {
        let how = passing(self.types, next)[0];
        self.repeat(VOID, expr, |this, end| {
            let receiver = match how {
                Passing::Own => this.take(sequence.into()),
                _ => Operand::Read(this.lend(sequence.into(), how.local_kind())),
            };
            let option = this.temporary(this.types.result(next));
            this.call_function(option, next, vec![receiver]);
            // `None` needs no drop, so only the path that finds an item takes charge of the option.
            this.emit(Statement::Forget(option));
            let is_some = this.is_variant(&option.into(), 1);
            this.require(is_some, end);
            let facts = this.types.facts(this.body.locals[option].ty);
            let mut item = if facts.boxed && !facts.moves {
                // Other copies may share its box.
                this.emit(Statement::Adopt(option));
                this.schedule_drop(option);
                let payload = Place::from(option).then(Step::Payload { variant: 1, field: 0 });
                this.take(payload).local().expect("a temporary")
            } else {
                this.unpack(option, 1)[0]
            };
            if let Some(item_at) = this.types.hook(this.body.locals[sequence].ty, Hook::ItemAt) {
                let args = [this.lend(sequence.into(), LocalKind::Lent), item].map(Operand::Read);
                item = this.temporary(this.types.result(&item_at));
                this.call_function(item, &item_at, args.into());
            }
            this.own_pattern(&each.pattern, item);
            this.discard(each.body);
        });
    }
}
