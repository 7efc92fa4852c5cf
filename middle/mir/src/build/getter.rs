//! Getters: small functions whose result is always a part of a read-only parameter.
//!
//! One returns that part uncounted, and its caller makes the copy. So the caller may find that it needs none. The
//! library's `@slice` functions do the same with a run of a list's items.

use bide_types::hir::{self, ExprId, ExprKind, Stmt};
use bide_types::items::{Callee, FnKind};
use bide_types::lang::{Attribute, Hook};
use bide_types::ty::{Mode, Ty};

use super::Builder;
use super::call::lent;
use super::signature::Passing;
use crate::ir::*;
use crate::types::Types;

/// In expressions.
const LARGEST_GETTER: usize = 64;

pub(super) fn is_getter(types: &Types, callee: &Callee) -> bool {
    let function = &types.program.functions[callee.func];
    if function.kind != FnKind::Defined
        || function.is_generator
        || function.in_std != function.attrs.has(Attribute::Getter)
    {
        return false;
    }
    if !types.needs_drop(types.result(callee)) {
        return false;
    }
    // With no drop that could wait or throw, nothing can happen to the result on its way out.
    let is_quiet = |ty: Ty| !types.facts(ty.subst(&callee.args)).observable;
    let has_one_exit = |expr: &hir::Expr| match &expr.kind {
        ExprKind::Block(statements, _) => !statements.iter().any(|statement| matches!(statement, Stmt::Defer(_))),
        other => !matches!(other, ExprKind::Return(_) | ExprKind::Try { .. }),
    };
    let body = types.program.body(callee.func);
    body.diagnostics.is_empty()
        && body.exprs.len() <= LARGEST_GETTER
        && function.params.iter().all(|param| param.mode == Mode::Read && is_quiet(param.ty))
        && Shape { types, callee, body }.gives_part(body.value)
        && body.exprs.values().all(|expr| has_one_exit(expr) && is_quiet(expr.ty))
}

struct Shape<'a> {
    types: &'a Types<'a>,
    callee: &'a Callee,
    body: &'a hir::Body,
}

impl Shape<'_> {
    fn gives_part(&self, id: ExprId) -> bool {
        let expr = &self.body.exprs[id];
        match &expr.kind {
            &ExprKind::Block(_, Some(tail)) => self.gives_part(tail),
            &ExprKind::If(_, then, Some(otherwise)) => self.gives_part(then) && self.gives_part(otherwise),
            ExprKind::Adt { fields, .. } if fields.len() < 2 => {
                let ty = expr.ty.subst(&self.callee.args);
                let is_plain = self.types.adt(ty).is_some_and(|adt| adt.is_enum) && !self.types.facts(ty).boxed;
                is_plain && fields.iter().all(|field| self.gives_part(field.1))
            }
            ExprKind::Str(_) => true,
            _ => self.is_part(id),
        }
    }

    fn is_part(&self, id: ExprId) -> bool {
        match self.body.exprs[id].kind {
            ExprKind::Local(local) => self.body.params.contains(&local),
            ExprKind::Field(base, _) | ExprKind::Index(base, _) => self.is_part(base),
            ExprKind::Deref(_) => self.types.program.functions[self.callee.func].in_std,
            _ => false,
        }
    }
}

impl Builder<'_> {
    pub(super) fn lent_parameters(&mut self) -> Vec<Local> {
        self.hir().params.iter().map(|&variable| self.named_parameter(variable, Passing::Lent)).collect()
    }

    /// Builds what `Shape::gives_part` accepts.
    pub(super) fn part_into(&mut self, dest: Local, expr: ExprId) {
        let outer = self.point_at(expr);
        self.scoped(VOID, |this| match &this.expr(expr).kind {
            ExprKind::Block(statements, Some(tail)) => {
                statements.iter().for_each(|statement| this.statement(statement));
                this.part_into(dest, *tail);
            }
            &ExprKind::If(test, then, otherwise) => {
                this.branch_on(test, then, otherwise, |this, taken| this.part_into(dest, taken))
            }
            ExprKind::Adt { variant, fields } => {
                let part = |&(_, field): &(u32, ExprId)| {
                    let part = this.temporary(this.ty(field));
                    this.part_into(part, field);
                    Operand::Read(part)
                };
                let parts = fields.iter().map(part).collect();
                this.assign(dest, Rvalue::Aggregate(*variant, parts));
            }
            ExprKind::Str(_) => this.into(dest, expr),
            _ => {
                let place = this.place(expr, false);
                this.assign(dest, Rvalue::Bits(place));
            }
        });
        self.span = outer;
    }

    /// The result stays a part of the arguments until it has been copied. One that the getter would have taken is then
    /// dropped at once, so that `list = checked(list)` still leaves a buffer with one owner.
    pub(super) fn call_getter(&mut self, dest: Local, target: Target, args: Vec<Operand>) {
        let part = self.call_for_part(self.body.locals[dest].ty, target, &args);
        self.assign(dest, Rvalue::Copy(part.into()));
        for arg in args {
            if let Operand::Move(taken) = arg
                && self.types.needs_drop(self.body.locals[taken].ty)
            {
                self.body.locals[taken].role = Role::Dropped;
                self.drop_place(taken.into(), Path::Held);
            }
        }
    }

    pub(super) fn call_slicer(&mut self, dest: Local, target: Target, args: Vec<Operand>) {
        let ty = self.body.locals[dest].ty;
        let slice = self.call_for_part(ty, target, &args);
        self.call_hook(dest, ty, Hook::CopySlice, vec![Operand::Read(slice)]);
    }

    /// Gives a loan of the result, which keeps the arguments in use.
    fn call_for_part(&mut self, ty: Ty, target: Target, args: &[Operand]) -> Local {
        let uncounted = self.local(ty, LocalKind::Owned, Role::Uncounted);
        self.call_target(uncounted, target, args.iter().cloned().map(lent).collect());
        let part = self.lend(uncounted.into(), LocalKind::Lent);
        self.body.locals[part].parents.extend(args.iter().filter_map(Operand::local));
        part
    }
}
