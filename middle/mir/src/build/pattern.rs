//! `match`, and patterns wherever they stand.
//!
//! Arms are tested in order on the subject in place. Only an arm that has won binds for good: by taking the subject
//! apart if the `match` consumes it, and otherwise by lending or copying its parts.

use bide_lir::Comparison;
use bide_types::hir::{Arm, ExprId, Match, Pattern, PatternKind};
use bide_types::lang::LangFn;
use bide_types::ty::{Ty, TyKind};

use super::arithmetic::literal;
use super::uses::UseKind;
use super::{Builder, scalar_type};
use crate::ir::*;

/// A `match` on fewer variants is left as a chain of comparisons.
const FEWEST_SWITCHED_VARIANTS: usize = 8;

/// The code for which a pattern's variables are bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Viewer {
    Guard,
    Body,
}

impl Builder<'_> {
    pub(super) fn match_expr(&mut self, dest: Local, expr: ExprId, choice: &Match) {
        let head = (!choice.keeps_temporaries).then(|| self.open_scope());
        let (subject, consumed) = self.subject(expr, choice);
        // A consumed subject belongs to each arm, so that an arm which takes all of it leaves nothing to drop.
        consumed.into_iter().for_each(|local| self.unschedule(local));
        let arms = self.open_scope();
        consumed.into_iter().for_each(|local| self.schedule_drop(local));
        let (after, pending) = (self.new_block(), self.pending());
        let starts: Vec<BlockId> = (0..=choice.arms.len()).map(|_| self.new_block()).collect();
        self.enter_arms(&choice.arms, &subject, &starts);
        for (index, arm) in choice.arms.iter().enumerate() {
            self.restore(pending);
            let next = starts[index + 1];
            // The arms are exhaustive, so the last needs no test.
            let is_last = index + 1 == choice.arms.len() && arm.guard.is_none() && !has_choice(&arm.pattern);
            let retry = if is_last { next } else { self.test_pattern(&arm.pattern, &subject, next) };
            self.arm(arm, choice, &subject, consumed.is_some(), retry);
            self.scoped(dest, |this| this.into(dest, arm.body));
            self.run_cleanups(arms, dest);
            self.end(End::Goto(after), next);
        }
        self.block = after;
        if choice.arms.is_empty() {
            self.diverge(End::Unreachable);
        }
        self.close_scope(arms, dest);
        head.into_iter().for_each(|head| self.close_scope(head, dest));
    }

    /// Goes to the first of `starts`, which has a block for each arm and then one that is never reached. If there are
    /// many arms and each names a variant, it goes straight to the first arm for the subject's tag. A back end then
    /// knows all the tags that there can be, so its jump table needs no test of the range.
    fn enter_arms(&mut self, arms: &[Arm], subject: &Place, starts: &[BlockId]) {
        let case = |(arm, &start): (&Arm, &BlockId)| match arm.pattern.kind {
            PatternKind::Parts { variant: Some(variant), .. } => Some((u64::from(variant), start)),
            _ => None,
        };
        let mut cases: Vec<_> = arms.iter().zip(starts).map(case).collect::<Option<_>>().unwrap_or_default();
        cases.sort_by_key(|case| case.0);
        cases.dedup_by_key(|case| case.0);
        if cases.len() < FEWEST_SWITCHED_VARIANTS {
            return self.goto(starts[0]);
        }
        let (tag, never) = (self.compute(Ty::int(), Rvalue::Tag(subject.clone())), self.new_block());
        self.end(End::Switch(Operand::Read(tag), cases, never), starts[0]);
    }

    /// The place to test, and the temporary that it is if the `match` consumes it.
    fn subject(&mut self, expr: ExprId, choice: &Match) -> (Place, Option<Local>) {
        let (subject, ty) = (choice.subject, self.ty(choice.subject));
        let facts = self.types.facts(ty);
        let place = self.place(subject, choice.mutable);
        let is_temporary = !self.is_place(subject);
        let is_ours = place.whole().is_some_and(|local| self.body.locals[local].kind == LocalKind::Owned);
        let consumes = match self.uses.takes_binding(expr) {
            Some(UseKind::Move) => facts.moves && self.why_fixed(&place).is_none(),
            Some(_) => is_ours && !facts.observable && !facts.boxed,
            None => false,
        };
        let guards = choice.arms.iter().filter_map(|arm| arm.guard);
        let needs_snapshot = !choice.mutable && !facts.moves && {
            guards.clone().any(|guard| self.uses.disturbs(self.hir(), guard, subject))
        };
        let outer = self.point_at(subject);
        let found = if consumes || needs_snapshot {
            let local = if is_temporary { place.whole() } else { self.take(place).local() }.expect("a temporary");
            (local.into(), consumes.then_some(local))
        } else if guards.count() > 0 && !is_temporary {
            // A loan keeps the guards from changing what the tests have seen.
            let view = self.lend(place, if choice.mutable { LocalKind::Mut } else { LocalKind::Lent });
            self.body.locals[view].role = Role::Variable;
            (view.into(), None)
        } else {
            (place, None)
        };
        self.span = outer;
        found
    }

    fn arm(&mut self, arm: &Arm, choice: &Match, subject: &Place, consumes: bool, next: BlockId) {
        let outer = std::mem::replace(&mut self.span, arm.pattern.span);
        if let Some(guard) = arm.guard {
            let holds = self.temporary(Ty::bool());
            self.scoped(VOID, |this| {
                this.declare_views(&arm.pattern, LocalKind::Lent, false);
                this.bind_views(&arm.pattern, subject.clone(), LocalKind::Lent, Viewer::Guard);
                this.into(holds, guard);
            });
            // Keeps the subject on loan to the end of the guard.
            self.lend(subject.clone(), LocalKind::Lent);
            self.require(Operand::Read(holds), next);
        }
        if consumes {
            self.own_matched(&arm.pattern, subject.whole().expect("a temporary"));
        } else if choice.mutable {
            self.view_matched(&arm.pattern, subject.clone(), LocalKind::Mut, false);
        } else {
            let copies = self.uses.disturbs(self.hir(), arm.body, choice.subject);
            self.view_matched(&arm.pattern, subject.clone(), LocalKind::Lent, copies);
        }
        self.span = outer;
    }

    pub(super) fn is_variant(&mut self, place: &Place, variant: u32) -> Operand {
        let tag = self.compute(Ty::int(), Rvalue::Tag(place.clone()));
        self.test(Comparison::Eq, Operand::Read(tag), Operand::int(variant.into()), Ty::int())
    }

    /// Goes on if the value at `place` matches, and otherwise to `fail`. Gives where to go if a later test or the
    /// guard fails, which tries the alternatives that are left.
    pub(super) fn test_pattern(&mut self, pattern: &Pattern, place: &Place, mut fail: BlockId) -> BlockId {
        let ty = self.concrete(pattern.ty);
        match &pattern.kind {
            PatternKind::Wild | PatternKind::Bind(_) => {}
            PatternKind::Literal(expected) => {
                let equal = self.temporary(Ty::bool());
                self.scoped(VOID, |this| {
                    let expected = this.value(*expected).lent();
                    let actual = Operand::Read(this.lend(place.clone(), LocalKind::Lent));
                    let result = this.compare(Comparison::Eq, actual, expected, ty);
                    this.store(equal, result);
                });
                self.require(Operand::Read(equal), fail);
            }
            &PatternKind::Range(mut low, mut high) => {
                // In generic code an open end has not been brought within the type yet.
                if let TyKind::Int(int) = ty.kind() {
                    (low, high) = (low.max(int.min()), high.min(int.max()));
                }
                if low > high {
                    (low, high) = (1, 0);
                }
                let actual = Operand::Read(self.compute(ty, Rvalue::Bits(place.clone())));
                for (how, limit) in [(Comparison::Ge, low), (Comparison::Le, high)] {
                    let within = self.test(how, actual.clone(), literal(ty, limit), ty);
                    self.require(within, fail);
                }
            }
            PatternKind::Parts { variant, fields } => {
                if let Some(variant) = *variant {
                    let matches = self.is_variant(place, variant);
                    self.require(matches, fail);
                }
                for (index, field) in fields {
                    fail = self.test_pattern(field, &place.then(part(*variant, *index)), fail);
                }
            }
            PatternKind::List(list) => fail = self.test_list(list, place, fail),
            PatternKind::Or(alternatives) => {
                let (choice, after, mut retries) = (self.temporary(Ty::int()), self.new_block(), Vec::new());
                for (index, alternative) in (0..).zip(alternatives) {
                    let next = self.new_block();
                    retries.push((index, self.test_pattern(alternative, place, next)));
                    self.store(choice, Operand::int(index as i64));
                    self.end(End::Goto(after), next);
                }
                let retry = self.new_block();
                self.end(End::Goto(fail), retry);
                self.end(End::Switch(Operand::Read(choice), retries, fail), after);
                self.choices.insert(pattern.span, choice);
                self.body.guarded.insert(choice);
                // Another alternative can help only by binding something else.
                fail = if binds(pattern) { retry } else { fail };
            }
        }
        fail
    }

    /// Builds `matched` for whichever alternative of an `Or` pattern the tests chose.
    fn chosen_alternative(&mut self, pattern: &Pattern, mut matched: impl FnMut(&mut Self, &Pattern)) {
        let PatternKind::Or(alternatives) = &pattern.kind else { return };
        let cases: Vec<_> = (0..alternatives.len() as u64).map(|index| (index, self.new_block())).collect();
        let (after, choice) = (self.new_block(), Operand::Read(self.choices[&pattern.span]));
        self.end(End::Switch(choice, cases[1..].to_vec(), cases[0].1), after);
        for (alternative, (_, block)) in alternatives.iter().zip(cases) {
            self.block = block;
            matched(self, alternative);
            self.goto(after);
        }
    }

    /// A pattern that must match is tested only to choose among its alternatives.
    pub(super) fn assume_pattern(&mut self, pattern: &Pattern, place: &Place) {
        if has_choice(pattern) {
            let never = self.new_block();
            self.test_pattern(pattern, place, never);
        }
    }

    pub(super) fn view_pattern(&mut self, irrefutable: &Pattern, place: Place, kind: LocalKind) {
        self.assume_pattern(irrefutable, &place);
        self.view_matched(irrefutable, place, kind, false);
    }

    pub(super) fn own_pattern(&mut self, irrefutable: &Pattern, value: Local) {
        self.assume_pattern(irrefutable, &value.into());
        self.own_matched(irrefutable, value);
    }

    pub(super) fn declare_bindings(&mut self, pattern: &Pattern, kind: impl Fn(Ty) -> LocalKind) -> Vec<Local> {
        let mut variables = Vec::new();
        pattern.bindings(&mut variables);
        let declare = |variable| {
            let kind = kind(self.concrete(self.hir().locals[variable].ty));
            self.variable(variable, kind, Role::Variable)
        };
        variables.into_iter().map(declare).collect()
    }

    /// Binds a matching pattern to parts of a value that stays where it is. With `copies`, whatever can be copied is.
    fn view_matched(&mut self, pattern: &Pattern, place: Place, kind: LocalKind, copies: bool) {
        let locals = self.declare_views(pattern, kind, copies);
        let copies: Vec<_> = locals.into_iter().filter(|&it| self.body.locals[it].kind == LocalKind::Owned).collect();
        self.own_after(&copies, pattern, |this| this.bind_views(pattern, place, kind, Viewer::Body));
    }

    /// Schedules the drops of the `locals` that `bind` sets. Binding the items of a list makes calls, which may unwind
    /// when only some of them are set.
    fn own_after(&mut self, locals: &[Local], pattern: &Pattern, bind: impl FnOnce(&mut Self)) {
        let has_list = has_list(pattern);
        locals.iter().filter(|_| has_list).for_each(|&local| self.schedule_drop(local));
        bind(self);
        locals.iter().for_each(|&local| self.schedule_drop(local));
    }

    fn declare_views(&mut self, pattern: &Pattern, kind: LocalKind, copies: bool) -> Vec<Local> {
        let types = self.types;
        let copied = |ty| kind == LocalKind::Lent && (scalar_type(ty).is_some() || (copies && !types.moves(ty)));
        self.declare_bindings(pattern, |ty| if copied(ty) { LocalKind::Owned } else { kind })
    }

    pub(super) fn bind_views(&mut self, pattern: &Pattern, place: Place, kind: LocalKind, viewer: Viewer) {
        match &pattern.kind {
            PatternKind::Bind(variable) => match self.variables[variable] {
                local if self.body.locals[local].kind == LocalKind::Owned => self.take_into(local, place),
                local => self.bind(local, place, kind == LocalKind::Mut),
            },
            _ if !binds(pattern) => {}
            PatternKind::Parts { variant, fields } => {
                let ty = self.concrete(pattern.ty);
                let facts = self.types.facts(ty);
                if kind == LocalKind::Mut && facts.boxed && !facts.moves {
                    let target = self.lend(place.clone(), LocalKind::Mut);
                    self.call_target(VOID, Target::Def(Def::Unshare(ty)), vec![Operand::Read(target)]);
                }
                for (index, field) in fields {
                    self.bind_views(field, place.then(part(*variant, *index)), kind, viewer);
                }
            }
            PatternKind::List(list) => self.view_list(list, place, kind, viewer),
            PatternKind::Or(_) if has_list(pattern) => self.view_list_alternatives(pattern, place, kind, viewer),
            PatternKind::Or(_) => {
                self.chosen_alternative(pattern, |this, won| this.bind_views(won, place.clone(), kind, viewer))
            }
            PatternKind::Wild | PatternKind::Literal(_) | PatternKind::Range(..) => {}
        }
    }

    /// An item is reached through a loan that only its own alternative makes. So the bindings keep one loan of the
    /// whole in use instead, which is made on every path.
    fn view_list_alternatives(&mut self, pattern: &Pattern, place: Place, kind: LocalKind, viewer: Viewer) {
        let (whole, mut variables) = (self.lend(place, kind), Vec::new());
        self.chosen_alternative(pattern, |this, won| this.bind_views(won, whole.into(), kind, viewer));
        pattern.bindings(&mut variables);
        for variable in variables {
            let view = &mut self.body.locals[self.variables[&variable]];
            if view.kind != LocalKind::Owned {
                view.parents = [whole].into();
            }
        }
    }

    /// Gives the bindings of a matching pattern the parts of an owned temporary.
    fn own_matched(&mut self, pattern: &Pattern, value: Local) {
        let locals = self.declare_bindings(pattern, |_| LocalKind::Owned);
        self.own_after(&locals, pattern, |this| this.bind_owned(pattern, value.into(), true));
    }

    /// With `ours`, the place is in a temporary, so even copyable parts can move out.
    pub(super) fn bind_owned(&mut self, pattern: &Pattern, place: Place, ours: bool) {
        let ty = self.concrete(pattern.ty);
        let facts = self.types.facts(ty);
        match &pattern.kind {
            PatternKind::Bind(variable) if ours && facts.needs_drop => {
                place.whole().into_iter().for_each(|local| self.unschedule(local));
                self.assign(self.variables[variable], Rvalue::Move(place));
            }
            PatternKind::Bind(variable) => self.take_into(self.variables[variable], place),
            _ if !binds(pattern) => {}
            PatternKind::Parts { variant: Some(variant), fields }
                if self.types.splits(ty)
                    && if ours {
                        facts.moves || (facts.needs_drop && !facts.boxed)
                    } else {
                        self.moves_any(pattern)
                    } =>
            {
                let whole = self.temporary(ty);
                match place.whole().filter(|_| ours) {
                    Some(local) => self.store(whole, Operand::Move(local)),
                    None if ours => self.assign(whole, Rvalue::Move(place)),
                    None => self.move_into(whole, place),
                }
                let parts = self.unpack(whole, *variant);
                fields.iter().for_each(|(index, field)| self.bind_owned(field, parts[*index as usize].into(), true));
            }
            PatternKind::Parts { variant, fields } => {
                let ours = ours && variant.is_none() && self.types.splits(ty);
                fields
                    .iter()
                    .for_each(|(index, field)| self.bind_owned(field, place.then(part(*variant, *index)), ours));
            }
            PatternKind::List(list) => self.own_list(list, place, self.moves_any(pattern)),
            PatternKind::Or(_) => {
                // Each alternative leaves its own remains, so none may forget a drop that the others rely on.
                let scope = self.open_scope();
                self.chosen_alternative(pattern, |this, won| this.bind_owned(won, place.clone(), ours));
                self.merge_scope(scope);
            }
            PatternKind::Wild | PatternKind::Literal(_) | PatternKind::Range(..) => {}
        }
    }

    fn moves_any(&self, pattern: &Pattern) -> bool {
        let mut variables = Vec::new();
        pattern.bindings(&mut variables);
        variables.into_iter().any(|variable| self.types.moves(self.concrete(self.hir().locals[variable].ty)))
    }

    /// Splits an enum value that has no owner, and whose box if any is its own, into one owned temporary a field.
    pub(super) fn unpack(&mut self, value: Local, variant: u32) -> Vec<Local> {
        let ty = self.body.locals[value].ty;
        self.emit(Statement::Forget(value));
        let fields = 0..self.types.fields(ty, variant).len() as u32;
        let parts: Vec<Local> =
            fields.map(|field| self.adopt(Place::from(value).then(Step::Payload { variant, field }))).collect();
        parts.iter().rev().for_each(|&part| self.schedule_drop(part));
        if self.types.facts(ty).boxed {
            let memory = self.compute(self.types.address, Rvalue::BoxOf(value.into()));
            self.call_lang_void(LangFn::BideFree, [Operand::Read(memory)]);
        }
        parts
    }
}

pub(super) fn part(variant: Option<u32>, field: u32) -> Step {
    variant.map_or(Step::Field(field), |variant| Step::Payload { variant, field })
}

pub(super) fn binds(pattern: &Pattern) -> bool {
    let mut found = Vec::new();
    pattern.bindings(&mut found);
    !found.is_empty()
}

fn has_choice(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Parts { fields, .. } => fields.iter().any(|(_, field)| has_choice(field)),
        PatternKind::List(list) => list.parts().any(has_choice),
        PatternKind::Or(_) => binds(pattern),
        _ => false,
    }
}

fn has_list(pattern: &Pattern) -> bool {
    let mut found = false;
    pattern.walk(&mut |part| found |= matches!(part.kind, PatternKind::List(_)));
    found
}
