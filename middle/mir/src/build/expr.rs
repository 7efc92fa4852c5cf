//! Expressions and statements.
//!
//! `into` leaves its destination with no owner, so whoever runs cleanup while it is set names it as the result.

use bide_lir as lir;
use bide_types::hir::{ExprId, ExprKind, LocalId, Pattern, PatternKind, StartKind, Stmt};
use bide_types::lang::{Hook, LangFn};
use bide_types::ty::{Ty, TyKind};

use super::arithmetic::{float_constant, integer_constant};
use super::data::byte_data;
use super::scope::Cleanup;
use super::signature::resolved;
use super::{Builder, WaitPolicy};
use crate::ir::*;

impl Builder<'_> {
    /// The value of `expr`, owned by the innermost scope until it is consumed.
    pub(super) fn value(&mut self, expr: ExprId) -> Operand {
        if let Some(constant) = self.constant(expr) {
            return constant;
        }
        let ty = self.ty(expr);
        if let ExprKind::Local(variable) = self.expr(expr).kind
            && !self.uses.is_written(variable)
            && !self.types.needs_drop(ty)
        {
            return Operand::Read(self.variables[&variable]);
        }
        let result = if ty == Ty::void() { VOID } else { self.temporary(ty) };
        self.into(result, expr);
        let outer = self.point_at(expr);
        let operand = self.owned(result);
        self.span = outer;
        operand
    }

    pub(super) fn constant(&self, expr: ExprId) -> Option<Operand> {
        literal(&self.expr(expr).kind, self.ty(expr)).map(Operand::Const)
    }

    /// A `bool` whose temporaries are gone.
    pub(super) fn condition(&mut self, expr: ExprId) -> Operand {
        let result = self.temporary(Ty::bool());
        self.scoped(VOID, |this| this.into(result, expr));
        Operand::Read(result)
    }

    pub(super) fn discard(&mut self, expr: ExprId) {
        if self.is_place(expr) {
            self.place(expr, false);
        } else {
            self.value(expr);
        }
    }

    pub(super) fn into(&mut self, dest: Local, expr: ExprId) {
        self.mark_expression(expr);
        let outer = self.point_at(expr);
        if self.ty(expr) == Ty::never() {
            let nothing = self.temporary(Ty::never());
            self.evaluate(nothing, expr);
            self.diverge(End::Unreachable);
        } else {
            self.evaluate(dest, expr);
        }
        self.span = outer;
    }

    fn evaluate(&mut self, dest: Local, expr: ExprId) {
        use ExprKind::*;
        if let Some(constant) = self.constant(expr) {
            return self.store(dest, constant);
        }
        match &self.expr(expr).kind {
            Int(_) | Float(_) | Bool(_) | Char(_) | Str(_) | Error => unreachable!("a constant, or already refused"),
            Bytes(bytes) => self.constant_list(dest, Ty::u8(), byte_data(bytes)),
            Local(_) | Global(_) | Field(..) | Deref(_) | Index(..) => self.read_into(dest, expr),
            Function(callee) => {
                let def = match self.ty(expr).kind() {
                    TyKind::Fn(..) => Def::Adapter(resolved(self.types, callee, self.type_arguments())),
                    _ => Def::Callback(callee.func),
                };
                self.make(dest, Rvalue::Function { def: def.into(), env: Operand::null(), captures: [].into() });
            }
            Closure(_) => self.stored_closure(dest, expr),
            Tuple(parts) => self.aggregate(dest, 0, (0..).zip(parts.iter().copied())),
            Adt { variant, fields } => self.aggregate(dest, *variant, fields.iter().copied()),
            List(items) => self.list(dest, expr, items),
            Format { out, steps } => self.format(dest, *out, steps),
            Unary(op, operand) => self.unary(dest, *op, *operand),
            Binary(op, left, right) => self.binary(dest, expr, *op, *left, *right),
            And(left, right) => self.short_circuit(dest, *left, *right, false),
            Or(left, right) => self.short_circuit(dest, *left, *right, true),
            Convert(operand) => self.convert(dest, *operand, self.ty(expr)),
            Call(call) => self.call(dest, expr, call),
            Assign(place, value) => self.assignment(expr, *place, *value),
            AssignOp(op, place, value) => self.compound_assignment(expr, *op, *place, *value),
            Block(statements, tail) => self.scoped(dest, |this| {
                statements.iter().for_each(|statement| this.statement(statement));
                tail.iter().for_each(|&tail| this.into(dest, tail));
            }),
            If(test, then, otherwise) => self.if_else(dest, *test, *then, *otherwise),
            Match(choice) => self.match_expr(dest, expr, choice),
            Loop(body) => self.repeat(dest, expr, |this, _| this.discard(*body)),
            While(test, body) => self.repeat(VOID, expr, |this, end| {
                let test = this.condition(*test);
                this.require(test, end);
                this.discard(*body);
            }),
            For(each) => self.scoped(VOID, |this| this.for_loop(expr, each)),
            Break(target, value) => self.leave_with(self.loops[target].0, *value),
            Continue(target) => self.jump(self.loops[target].1),
            Return(value) => self.leave_with(self.returns, *value),
            Throw(value) => self.throw(*value),
            Try { body, catches, finally } => self.scoped(dest, |this| {
                finally.iter().for_each(|&block| this.schedule(Cleanup::Block(block)));
                this.try_catch(dest, *body, catches);
            }),
            Yield(value) => self.yield_value(dest, *value),
            InitYield => self.pause(Pause::Init),
            YieldForeach(machine) => self.yield_foreach(*machine),
            Start(kind, call) => self.start(dest, expr, *kind, call),
            Resume(target) => {
                let frame = self.value(*target);
                self.hand_over(frame);
            }
            Select { arms, otherwise } => self.select(dest, expr, arms, *otherwise),
            Suspend(block) => self.suspend(*block),
            Shield(block) => self.scoped(dest, |this| {
                this.emit(Statement::Hold);
                this.schedule(Cleanup::EndShield);
                this.into(dest, *block);
            }),
            NoSuspend(inner) => {
                let waits = self.policy.waits.forbids_starts().map_or(Waits::Now, Waits::NowUnder);
                self.with_policy(WaitPolicy { waits, drops_now: true }, |this| {
                    this.scoped(dest, |this| this.into(dest, *inner))
                });
            }
            Blocking(block) => self.blocking(dest, *block),
        }
    }

    /// Assigns a new function value, machine or frame by way of a local of its own, which names it in the analysis.
    pub(super) fn make(&mut self, dest: Local, value: Rvalue) {
        let made = self.compute(self.body.locals[dest].ty, value);
        self.assign(dest, Rvalue::Use(Operand::Move(made)));
    }

    /// A string that comes first is taken rather than appended, so that `s = "{s}…"` extends it in place.
    fn format(&mut self, dest: Local, out: LocalId, mut steps: &[ExprId]) {
        let text = self.variable(out, LocalKind::Owned, Role::Variable);
        match steps.first().map(|&step| &self.expr(step).kind) {
            Some(ExprKind::Call(call)) if call.args.len() == 2 && self.ty(call.args[1]) == self.types.str => {
                self.into(text, call.args[1]);
                steps = &steps[1..];
            }
            _ => self.store(text, Operand::Const(Const::Str(Default::default()))),
        }
        let text = self.owned(text);
        steps.iter().for_each(|&step| self.discard(step));
        self.store(dest, text);
    }

    fn aggregate(&mut self, dest: Local, variant: u32, fields: impl Iterator<Item = (u32, ExprId)>) {
        let (indices, values): (Vec<u32>, Vec<Operand>) = fields.map(|(at, field)| (at, self.value(field))).unzip();
        self.consume(&values);
        let mut ordered: Vec<_> = indices.into_iter().zip(values).collect();
        ordered.sort_by_key(|field| field.0);
        self.assign(dest, Rvalue::Aggregate(variant, ordered.into_iter().map(|field| field.1).collect()));
    }

    fn constant_list(&mut self, dest: Local, item_ty: Ty, data: Vec<Datum>) {
        let len = Operand::int(data.len() as i64);
        let args = vec![Operand::Const(Const::Elements((item_ty, data).into())), len];
        self.call_function(dest, &self.types.lang(LangFn::ListFromRaw, &[item_ty]), args);
    }

    fn list(&mut self, dest: Local, expr: ExprId, items: &[ExprId]) {
        let ty = self.ty(expr);
        if let Some(data) = self.constant_items(items) {
            return self.constant_list(dest, self.ty(items[0]), data);
        }
        // The finished parts of an abandoned literal go last first, which only an observable drop can tell.
        let early = if self.types.facts(ty).observable { items.len() } else { 0 };
        let values: Vec<Operand> = items[..early].iter().map(|&item| self.value(item)).collect();
        let list = self.temporary(ty);
        self.call_hook(list, ty, Hook::WithCapacity, vec![Operand::int(items.len() as i64)]);
        let push = |this: &mut Self, item: Operand| {
            let target = this.lend(list.into(), LocalKind::Mut);
            this.call_hook(VOID, ty, Hook::PushReserved, vec![Operand::Read(target), item]);
        };
        self.consume(&values);
        let result = self.owned(list);
        values.into_iter().for_each(|item| push(self, item));
        for &item in &items[early..] {
            let item = self.value(item);
            push(self, item);
        }
        self.store(dest, result);
    }

    pub(super) fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Let(pattern, value) => {
                self.mark_line(pattern.span);
                self.let_statement(pattern, *value);
            }
            Stmt::Expr(expr) => {
                self.mark_expression(*expr);
                self.scoped(VOID, |this| this.discard(*expr));
            }
            Stmt::Defer(block) => {
                let outer = self.point_at(*block);
                self.schedule(Cleanup::Block(*block));
                self.span = outer;
            }
        }
    }

    fn let_statement(&mut self, pattern: &Pattern, value: ExprId) {
        let outer = std::mem::replace(&mut self.span, pattern.span);
        if let PatternKind::Bind(variable) = pattern.kind {
            let earlier = self.marks.variables.len();
            let local = self.variable(variable, LocalKind::Owned, Role::Variable);
            // Its scope begins only after its value.
            let declared = self.marks.variables.split_off(earlier);
            self.caught.extend(self.source_of(value).map(|source| (variable, source)));
            if matches!(self.expr(value).kind, ExprKind::Start(StartKind::Frame, _)) {
                self.let_frame(local, value);
            } else {
                self.scoped(local, |this| this.into(local, value));
                self.schedule_drop(local);
            }
            self.marks.variables.extend(declared);
        } else {
            self.declare_bindings(pattern, |_| LocalKind::Owned)
                .into_iter()
                .for_each(|local| self.schedule_drop(local));
            self.scoped(VOID, |this| {
                let place = this.place(value, false);
                this.assume_pattern(pattern, &place);
                this.bind_owned(pattern, place, !this.is_place(value));
            });
        }
        self.span = outer;
    }
}

pub fn literal(kind: &ExprKind, ty: Ty) -> Option<Const> {
    Some(match kind {
        ExprKind::Int(value) => integer_constant(ty, *value),
        ExprKind::Float(value) => float_constant(ty, *value),
        ExprKind::Bool(value) => Const::Scalar(lir::Type::I8, (*value).into()),
        ExprKind::Char(value) => Const::Scalar(lir::Type::I32, (*value).into()),
        ExprKind::Str(text) => Const::Str(text.clone().into()),
        _ => return None,
    })
}
