//! Closures: making them, their bodies, and dropping what they captured.
//!
//! | kind | environment |
//! |---|---|
//! | lent | on the caller's stack: the address of each variable |
//! | once | the same, but a variable that it moves waits in an option, which the caller drops if it is still full |
//! | stored | on the heap: a count, then the values; null if there are none |
//! | block | none: the values are the arguments of its frame |

use bide_syntax::Diagnostic;
use bide_types::hir::{Closure, ClosureKind, ExprId, ExprKind, LocalId, Pattern, PatternKind};
use bide_types::lang::{LangFn, LangType};
use bide_types::ty::{Mode, Ty, TyKind};

use super::scope::Cleanup;
use super::signature::Passing;
use super::uses::{Use, UseKind};
use super::{Builder, WaitPolicy};
use crate::ir::*;

/// Stands in for a variable that a closure only reads, but that the rest of its call writes: the bits of the
/// parts that it uses, with its own copy of each that would overlap.
pub(super) struct Snapshot {
    variable: LocalId,
    local: Local,
    copied: Vec<Use>,
}

impl<'a> Builder<'a> {
    fn closure(&self, expr: ExprId) -> &'a Closure {
        let ExprKind::Closure(closure) = &self.expr(expr).kind else { unreachable!("not a closure") };
        closure
    }

    pub(super) fn closure_def(&self, expr: ExprId) -> Def {
        Def::Closure(self.owner.expect("a closure is in source").clone(), expr)
    }

    fn captured_ty(&self, capture: &Use) -> Ty {
        let whole = self.concrete(self.hir().locals[capture.local].ty);
        capture.fields.iter().fold(whole, |ty, &index| self.types.field(ty, 0, index))
    }

    /// What the environment holds: whole variables, and the parts that a `once` closure moves.
    fn environment(&self, expr: ExprId) -> Vec<Use> {
        let mut all = Vec::new();
        for mut whole in self.uses.captures(expr) {
            whole.fields.clear();
            if self.is_handed_in(expr, &whole) {
                let (moved, kept): (Vec<Use>, Vec<Use>) = self
                    .uses
                    .captured_parts(expr, whole.local)
                    .into_iter()
                    .partition(|part| part.kind == UseKind::Move);
                all.extend(moved);
                let Some(kind) = kept.iter().map(|part| part.kind).max() else { continue };
                whole.kind = kind;
            }
            all.push(whole);
        }
        all
    }

    /// Whether the capture waits in an option for a `once` closure to take it.
    fn is_handed_in(&self, expr: ExprId, capture: &Use) -> bool {
        self.closure(expr).kind == ClosureKind::Once
            && capture.kind == UseKind::Move
            && self.uses.lent_function(capture.local).is_none()
    }

    fn environment_ty(&self, expr: ExprId, captures: &[Use]) -> Ty {
        let types = captures.iter().map(|capture| (capture, self.captured_ty(capture)));
        let held =
            |(used, ty)| if self.is_handed_in(expr, used) { self.types.lang_type(LangType::Option, &[ty]) } else { ty };
        Ty::new(TyKind::Tuple(match self.closure(expr).kind {
            ClosureKind::Stored => std::iter::once(Ty::int()).chain(types.map(|(_, ty)| ty)).collect(),
            _ => types.map(held).map(Ty::ptr).collect(),
        }))
    }

    fn captured_place(&self, part: &Use) -> Place {
        let path = part.fields.iter().map(|&index| Step::Field(index)).collect();
        Place { base: Base::Local(self.variables[&part.local]), path }
    }

    /// Takes each captured variable by value.
    pub(super) fn captured_values(&mut self, expr: ExprId) -> Vec<(Operand, Ty)> {
        let outer = self.span;
        let mut values = Vec::new();
        for capture in self.environment(expr) {
            self.span = capture.span;
            if self.uses.lent_function(capture.local).is_some() {
                self.refuse_keeping(capture.local);
            }
            values.push((self.take(self.variables[&capture.local].into()), self.captured_ty(&capture)));
        }
        self.span = outer;
        values
    }

    pub(super) fn stored_closure(&mut self, dest: Local, expr: ExprId) {
        let values: Vec<Operand> = self.captured_values(expr).into_iter().map(|value| value.0).collect();
        let captures = values.iter().filter_map(Operand::local).map(Place::from).collect();
        let ty = self.environment_ty(expr, &self.environment(expr));
        let env = if values.is_empty() { Operand::null() } else { self.counted_box(ty, values) };
        self.make(dest, Rvalue::Function { def: self.closure_def(expr).into(), env, captures });
    }

    /// Moves the values to the heap, behind a count of one. `ty` is the tuple of that count and them.
    pub(super) fn counted_box(&mut self, ty: Ty, values: Vec<Operand>) -> Operand {
        let memory = self.call_lang(LangFn::BideAlloc, &[], [Operand::Const(Const::SizeOf(ty))]);
        let typed = self.compute(ty.ptr(), Rvalue::Use(Operand::Read(memory)));
        self.consume(&values);
        let fields = std::iter::once(Operand::int(1)).chain(values).collect();
        self.assign(Place::from(typed).then(Step::Deref), Rvalue::Aggregate(0, fields));
        Operand::Read(memory)
    }

    pub(super) fn snapshots(&mut self, expr: ExprId, call: ExprId) -> Vec<Snapshot> {
        let mut snapshots = Vec::new();
        for capture in self.uses.captures(expr).into_iter().filter(|capture| capture.kind < UseKind::Write) {
            let mut copied = self.uses.captured_parts(expr, capture.local);
            copied.retain(|part| {
                self.uses.disturbs_part(call, part.local, &part.fields) && !self.types.moves(self.captured_ty(part))
            });
            if copied.is_empty() {
                continue;
            }
            let local = self.temporary(self.body.locals[self.variables[&capture.local]].ty);
            for place in copied.iter().map(|part| self.captured_place(part)).collect::<Vec<_>>() {
                let copy = self.take(place.clone()).local().expect("a copy is in a local");
                self.assign(Place { base: Base::Local(local), ..place }, Rvalue::Bits(copy.into()));
            }
            snapshots.push(Snapshot { variable: capture.local, local, copied });
        }
        snapshots
    }

    /// Gives a function value that nothing drops, and that keeps what it uses on loan.
    pub(super) fn lent_closure(&mut self, expr: ExprId, snapshots: &[Snapshot]) -> Local {
        let (span, used) = (self.span, self.environment(expr));
        let (mut addresses, mut captures, mut loans) = (Vec::new(), Vec::new(), Vec::new());
        for capture in &used {
            self.span = capture.span;
            let (mut holder, ty) = (self.variables[&capture.local], self.captured_ty(capture));
            captures.push(Place::from(holder));
            if self.is_handed_in(expr, capture) {
                let value = self.take(self.captured_place(capture));
                self.consume(std::slice::from_ref(&value));
                holder = self.compute(self.types.lang_type(LangType::Option, &[ty]), Rvalue::Aggregate(1, vec![value]));
                self.schedule_drop(holder);
            } else if self.closure(expr).kind == ClosureKind::Once && capture.kind == UseKind::Move {
                holder = self.lend_function(capture.local);
            } else {
                let snapshot = snapshots.iter().find(|snapshot| snapshot.variable == capture.local);
                loans.extend(self.lend_captured(expr, capture, snapshot));
                holder = snapshot.map_or(holder, |snapshot| snapshot.local);
            }
            addresses.push(Operand::Read(self.compute(self.types.address, Rvalue::Address(holder.into()))));
            loans.push(holder);
        }
        self.span = span;
        let env = self.compute(self.environment_ty(expr, &used), Rvalue::Aggregate(0, addresses));
        let env = Operand::Read(self.compute(self.types.address, Rvalue::Address(env.into())));
        let value = self.compute(
            self.ty(expr),
            Rvalue::Function { def: self.closure_def(expr).into(), env, captures: captures.into() },
        );
        self.body.locals[value].parents.extend(loans);
        self.body.locals[value].role = Role::Argument;
        self.lent_functions.insert(value, None);
        value
    }

    /// Takes a loan on each outermost part of a variable that the closure uses in place.
    fn lend_captured(&mut self, expr: ExprId, capture: &Use, snapshot: Option<&Snapshot>) -> Vec<Local> {
        let (mut loans, copied) = (Vec::new(), snapshot.map_or(&[][..], |snapshot| &snapshot.copied));
        for part in self.uses.captured_parts(expr, capture.local) {
            if !self.is_handed_in(expr, &part) && copied.iter().all(|copy| copy.fields != part.fields) {
                self.span = part.span;
                let loan = self.local(self.captured_ty(&part), LocalKind::Lent, Role::Argument);
                self.bind(loan, self.captured_place(&part), part.kind >= UseKind::Write);
                loans.push(loan);
                // Only now, since a later argument may change the part.
                if let Some(snapshot) = snapshot {
                    let part = Place { base: Base::Local(snapshot.local), ..self.captured_place(&part) };
                    self.assign(part, Rvalue::Bits(loan.into()));
                }
            }
        }
        loans
    }

    pub(super) fn closure_body(&mut self, expr: ExprId) {
        self.span = self.expr(expr).span;
        let (closure, ty) = (self.closure(expr), self.ty(expr));
        let TyKind::Fn(params, result, promises) = ty.kind() else { unreachable!("a closure is a function") };
        if promises.nosuspend {
            self.policy = WaitPolicy { waits: Waits::Never(Rule::Promise), drops_now: true };
        }
        self.returning(*result, |this| {
            match closure.kind {
                ClosureKind::Block => this.block_parameters(expr),
                _ => this.unpack_environment(expr),
            }
            for (((_, pattern), &(_, ty)), how) in closure.params.iter().zip(params).zip(Passing::of_function_type(ty))
            {
                this.note_if_kept(pattern);
                if let PatternKind::Bind(variable) = pattern.kind {
                    this.named_parameter(variable, how);
                    this.copy_if_written(variable);
                    continue;
                }
                match (this.passed_parameter(ty, how), how) {
                    (local, Passing::Own) => this.own_pattern(pattern, local),
                    (local, Passing::Mut) => this.view_pattern(pattern, local.into(), LocalKind::Mut),
                    (local, _) => this.view_pattern(pattern, local.into(), LocalKind::Lent),
                }
            }
            this.scoped(RESULT, |this| this.into(RESULT, closure.body));
        });
    }

    /// Records it if the closure keeps the function that it is given as its next parameter.
    fn note_if_kept(&mut self, pattern: &Pattern) {
        let mut variables = Vec::new();
        pattern.bindings(&mut variables);
        for variable in variables {
            if let Some(span) = self.uses.kept_at(variable) {
                let error = self.cannot_keep(variable, span);
                self.body.kept_functions.push(KeptFunction { parameter: self.body.params.len(), error });
            }
        }
    }

    fn block_parameters(&mut self, expr: ExprId) {
        for capture in self.environment(expr) {
            if capture.kind == UseKind::Write && !self.types.moves(self.captured_ty(&capture)) {
                let name = &self.hir().locals[capture.local].name;
                let error = Diagnostic::error(capture.span, format!("this block cannot write `{name}`"))
                    .label("the block has only a copy, so the write would be lost")
                    .help(format!("begin it with `var {name} = {name}`, or share the value in a `Cell`"));
                self.diagnostics.push(error);
            }
            self.named_parameter(capture.local, Passing::Own);
        }
    }

    fn unpack_environment(&mut self, expr: ExprId) {
        let (kind, captures) = (self.closure(expr).kind, self.environment(expr));
        let env = self.parameter(self.environment_ty(expr, &captures).ptr(), LocalKind::Owned);
        for (index, capture) in (0..).zip(&captures) {
            let place = match kind {
                ClosureKind::Stored => Place::from(env).then(Step::Deref).then(Step::Field(index + 1)),
                _ => Place::from(env).then(Step::Deref).then(Step::Field(index)).then(Step::Deref),
            };
            let local = if self.is_handed_in(expr, capture) {
                let option = self.compute(self.place_ty(&place), Rvalue::Bits(place.clone()));
                self.assign(place, Rvalue::Aggregate(0, Vec::new()));
                self.unpack(option, 1)[0]
            } else if kind == ClosureKind::Once && self.uses.lent_function(capture.local) == Some(Mode::Once) {
                let function = self.compute(self.captured_ty(capture), Rvalue::Bits(place));
                self.body.locals[function].role = Role::OnceFunction;
                function
            } else {
                let writes = kind != ClosureKind::Stored && capture.kind >= UseKind::Write;
                let local = self.local(
                    self.captured_ty(capture),
                    if writes { LocalKind::Mut } else { LocalKind::Lent },
                    Role::Capture,
                );
                self.bind(local, place, writes);
                local
            };
            if capture.fields.is_empty() {
                self.name(capture.local, local);
            } else {
                self.body.locals[local].name = self.types.program.sources.snippet(capture.span).into();
                self.moved_parts.push((capture.clone(), local));
            }
            self.body.captures.push(local);
        }
    }

    pub(super) fn closure_drop(&mut self, expr: ExprId) {
        self.span = self.expr(expr).span;
        self.body.is_glue = true;
        let captures = self.environment(expr);
        self.returning(Ty::void(), |this| {
            let env = this.parameter(this.environment_ty(expr, &captures).ptr(), LocalKind::Owned);
            this.schedule(Cleanup::Call { normal: LangFn::BideFree, unwinding: LangFn::BideFree, arg: Some(env) });
            for index in 1..=captures.len() as u32 {
                let place = Place::from(env).then(Step::Deref).then(Step::Field(index));
                let value = this.adopt(place);
                this.schedule_drop(value);
                this.body.captures.push(value);
            }
        });
    }
}
