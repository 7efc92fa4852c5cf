//! Unary and binary operators: built in on numbers, and calls on structs and enums.

use bide_syntax::ast::{self, Literal};
use bide_syntax::{Diagnostic, Help, Span};

use super::Checker;
use super::needs::Need;
use super::table::Class;
use crate::decls::Head;
use crate::hir::{BinaryOp, ClosureKind, ExprId, ExprKind, Stmt, UnaryOp};
use crate::items::{Callee, FnId};
use crate::lang::{LangTrait, LangType};
use crate::ty::{TraitRef, Ty, TyKind};

/// One use of an operator that is not `&&`, `||` or `??`.
#[derive(Clone, Copy)]
struct Operation {
    op: BinaryOp,
    symbol: &'static str,
    op_span: Span,
    left: ExprId,
    right: ExprId,
    span: Span,
}

fn plain(op: ast::BinaryOp) -> BinaryOp {
    use ast::BinaryOp as A;
    match op {
        A::Add => BinaryOp::Add,
        A::Sub => BinaryOp::Sub,
        A::Mul => BinaryOp::Mul,
        A::Div => BinaryOp::Div,
        A::Rem => BinaryOp::Rem,
        A::BitAnd => BinaryOp::BitAnd,
        A::BitOr => BinaryOp::BitOr,
        A::BitXor => BinaryOp::BitXor,
        A::Shl => BinaryOp::Shl,
        A::Shr => BinaryOp::Shr,
        A::Eq => BinaryOp::Eq,
        A::Ne => BinaryOp::Ne,
        A::Lt => BinaryOp::Lt,
        A::Le => BinaryOp::Le,
        A::Gt => BinaryOp::Gt,
        A::Ge => BinaryOp::Ge,
        A::And | A::Or | A::Coalesce => unreachable!("`{}` may skip its right side", op.symbol()),
    }
}

impl Checker<'_> {
    pub(super) fn unary(&mut self, op: ast::UnaryOp, operand: &ast::Expr, want: Option<Ty>, span: Span) -> ExprId {
        match (op, &operand.kind) {
            (ast::UnaryOp::Neg, ast::ExprKind::Literal(Literal::Int(value))) => {
                return self.number(ExprKind::Int(-i128::from(*value)), want, span);
            }
            (ast::UnaryOp::Neg, ast::ExprKind::Literal(Literal::Float(value))) => {
                return self.number(ExprKind::Float(-value), want, span);
            }
            _ => {}
        }
        let operand = self.infer(operand, None);
        let (op, need, guess) = match op {
            ast::UnaryOp::Deref => return self.deref(operand, span),
            _ if self.diverges(operand) => return operand,
            ast::UnaryOp::Neg => (UnaryOp::Neg, Need::Signed, self.table.fresh(Class::Number)),
            ast::UnaryOp::Not => (UnaryOp::Not, Need::Bits("`!`"), Ty::bool()),
        };
        let Some(ty) = self.known(operand, Some(guess)) else { return self.skipped(operand, span) };
        let mut declared = self.program.index.operators(Head::of(ty), "-").iter();
        if let Some(&func) = declared
            .find(|&&func| op == UnaryOp::Neg && self.program.functions[func].params.len() == 1 && self.fits(func, ty))
        {
            let callee = self.instance(func, Some(ty));
            self.require_callee_bounds(&callee, span);
            return self.call_with(callee, vec![operand], span);
        }
        if let Some(help) = self.operator_help(ty, "-").filter(|_| op == UnaryOp::Neg) {
            let error = Diagnostic::error(span, format!("`{}` cannot be negated", self.show(ty)));
            return self.fail(error.help(help));
        }
        if self.require(ty, need, span) { self.alloc(ExprKind::Unary(op, operand), ty, span) } else { self.error(span) }
    }

    /// Says how `ty` could get an operator, if it is one of the program's own.
    pub(super) fn operator_help(&self, ty: Ty, symbol: &str) -> Option<String> {
        let is_own =
            matches!(ty.kind(), TyKind::Adt(id, _) if !self.program.is_library(self.program.adts[*id].span.file));
        is_own.then(|| format!("give the type a method with `@operator(\"{symbol}\")`"))
    }

    pub(super) fn binary(
        &mut self,
        op: ast::BinaryOp,
        op_span: Span,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> ExprId {
        if op == ast::BinaryOp::Coalesce {
            return self.coalesce(left, right, span);
        }
        if matches!(op, ast::BinaryOp::And | ast::BinaryOp::Or) {
            let (left, right) = (self.check(left, Ty::bool()), self.check(right, Ty::bool()));
            let kind = if op == ast::BinaryOp::And { ExprKind::And(left, right) } else { ExprKind::Or(left, right) };
            return self.alloc(kind, Ty::bool(), span);
        }
        let it = self.operands(op, op_span, left, right, span);
        if self.diverges(it.left) {
            return it.left;
        }
        match it.op {
            BinaryOp::Eq | BinaryOp::Ne => self.compare(it, LangTrait::Eq),
            BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => self.compare(it, LangTrait::Ord),
            _ => match self.is_built_in(it) {
                None => self.skipped(it.left, span),
                Some(false) => self.declared_operator(it),
                Some(true) if !self.built_in_operands(it) => self.error(span),
                Some(true) => self.alloc(ExprKind::Binary(it.op, it.left, it.right), self.exprs[it.left].ty, span),
            },
        }
    }

    pub(super) fn assign_op(
        &mut self,
        op: ast::BinaryOp,
        op_span: Span,
        place: &ast::Expr,
        value: &ast::Expr,
        span: Span,
    ) -> ExprId {
        let it = self.operands(op, op_span, place, value, span);
        match self.as_element(it.left) {
            Some(parts) => {
                self.update_element(it.left, parts, |this, left| this.update_place(Operation { left, ..it }), span)
            }
            None => self.update_place(it),
        }
    }

    fn update_place(&mut self, it: Operation) -> ExprId {
        let span = it.span;
        self.require_assignable(it.left);
        match self.is_place(it.left).then(|| self.is_built_in(it)).flatten() {
            None => return self.alloc(ExprKind::Error, Ty::void(), span),
            Some(true) => {
                self.built_in_operands(it);
                return self.alloc(ExprKind::AssignOp(it.op, it.left, it.right), Ty::void(), span);
            }
            Some(false) => {}
        }
        let ty = self.ty(it.left);
        let in_place = self.program.index.operators(Head::of(ty), &format!("{}=", it.symbol));
        match self.choose_operator(in_place, ty, it.right, it.op_span) {
            Choice::Found(callee, right) => return self.call_with(callee, vec![it.left, right], span),
            Choice::Unknown => return self.alloc(ExprKind::Error, Ty::void(), span),
            Choice::None => {}
        }
        let mut stmts = Vec::new();
        let old = self.duplicate_place(it.left, &mut stmts);
        let new = self.declared_operator(Operation { left: old, ..it });
        let earlier = self.errors.len();
        let new = self.coerce(new, ty, ClosureKind::Stored);
        self.drop_edits(earlier, span);
        stmts.push(Stmt::Expr(self.alloc(ExprKind::Assign(it.left, new), Ty::void(), span)));
        self.alloc(ExprKind::Block(stmts, None), Ty::void(), span)
    }

    fn operands(
        &mut self,
        op: ast::BinaryOp,
        op_span: Span,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> Operation {
        let left = self.infer(left, None);
        let is_shift = matches!(op, ast::BinaryOp::Shl | ast::BinaryOp::Shr);
        let want = (matches!(right.kind, ast::ExprKind::Literal(_)) && !is_shift).then(|| self.exprs[left].ty);
        Operation { op: plain(op), symbol: op.symbol(), op_span, left, right: self.infer(right, want), span }
    }

    fn compare(&mut self, it: Operation, by: LangTrait) -> ExprId {
        let ty = self.ty(it.left);
        if self.same_operands(it)
            && self.table.class(ty) == Class::Any
            && let Some(id) = self.program.lang_trait(by)
        {
            self.require(ty, Need::Trait { of: TraitRef::new(id, Vec::new()), by: None }, it.op_span);
        }
        self.alloc(ExprKind::Binary(it.op, it.left, it.right), Ty::bool(), it.span)
    }

    /// Whether the operator is the compiler's own; `None` if the left operand's type is not known.
    fn is_built_in(&mut self, it: Operation) -> Option<bool> {
        let (left, right) = (self.hinted(it.left), self.ty(it.right));
        match it.op {
            BinaryOp::Shl | BinaryOp::Shr => self.table.narrow(left, Class::Integer),
            // A number may scale something else, but is only ever added to a number.
            BinaryOp::Mul | BinaryOp::Div => {}
            _ if self.table.open(left) == Some(Class::Any) && self.table.class(right) != Class::Any => {
                _ = self.table.unify(left, right)
            }
            _ => {}
        }
        let guess = if self.table.open(right) == Some(Class::Any) { self.table.fresh(Class::Number) } else { right };
        let left = self.known(it.left, Some(guess))?;
        Some(!matches!(left.kind(), TyKind::Adt(..) | TyKind::Ptr(_)) && !matches!(right.kind(), TyKind::Adt(..)))
    }

    fn built_in_operands(&mut self, it: Operation) -> bool {
        let ty = self.ty(it.left);
        match it.op {
            BinaryOp::Shl | BinaryOp::Shr => {
                let amount = self.ty(it.right);
                self.require(ty, Need::Integer("a shift"), it.op_span)
                    && self.require(amount, Need::Integer("a shift"), self.exprs[it.right].span)
            }
            BinaryOp::BitAnd | BinaryOp::BitOr | BinaryOp::BitXor => {
                self.same_operands(it) && self.require(ty, Need::Bits("a bit operator"), it.op_span)
            }
            _ => self.same_operands(it) && self.require(ty, Need::Number(it.symbol), it.op_span),
        }
    }

    fn same_operands(&mut self, it: Operation) -> bool {
        let (left, right) = (self.ty(it.left), self.ty(it.right));
        let same = right == Ty::never() || self.table.unify(left, right);
        if !same {
            self.refuse_operands(it);
        }
        same
    }

    fn refuse_operands(&mut self, it: Operation) -> ExprId {
        let (left, right) = (self.ty(it.left), self.ty(it.right));
        let (left_span, right_span) = (self.exprs[it.left].span, self.exprs[it.right].span);
        let is_optional = self.program.lang_args(LangType::Option, left).is_some();
        let is_equality = matches!(it.op, BinaryOp::Eq | BinaryOp::Ne);
        let is_order = matches!(it.op, BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge);
        let is_number = self.table.class(left) != Class::Any;
        // A conversion helps only if the operator applies to the type that it gives.
        let applies = |this: &Self, ty| {
            is_equality || is_order || ty != Ty::bool() && (ty != this.str_ty() || it.op == BinaryOp::Add)
        };
        let help: Option<Help> = if self.table.can_unify(left, right) {
            let is_definable = matches!(it.symbol, "+" | "-" | "*" | "/" | "%");
            self.operator_help(left, it.symbol).filter(|_| is_definable).map(Help::from)
        } else if it.op == BinaryOp::Mul && is_number && self.has_operator(right, "*") {
            Some("write the number second".into())
        } else if it.op == BinaryOp::Mul && self.has_method(left, "repeat") {
            Some("to repeat it, write `.repeat(n)`".into())
        } else if it.op == BinaryOp::Lt && self.program.text_after(it.op_span).starts_with('-') {
            self.has_method(left, "send").then(|| "to send a value, write `channel.send(value)`".into())
        } else if is_optional && !is_equality
            || self.program.lang_args(LangType::Task, left).is_some()
            || is_number && self.table.class(right) == Class::Float
            || right == self.str_ty() && left != Ty::char()
        {
            // The left side of `+=` is a place, which cannot be converted.
            let is_assigned = self.snippet(it.op_span) != it.symbol && !is_optional;
            let (value, want) = if is_assigned { (it.right, left) } else { (it.left, right) };
            applies(self, want).then(|| self.conversion_help(value, want)).flatten()
        } else {
            applies(self, left).then(|| self.conversion_help(it.right, left)).flatten()
        };
        let (left, right) = (self.show(left), self.show(right));
        let error = Diagnostic::error(
            it.op_span,
            format!("mismatched types: `{}` does not apply to `{left}` and `{right}`", it.symbol),
        );
        self.fail(
            error
                .related(left_span, format!("this is `{left}`"))
                .related(right_span, format!("this is `{right}`"))
                .or_help(help),
        )
    }

    fn declared_operator(&mut self, it: Operation) -> ExprId {
        let left = self.ty(it.left);
        let head = Head::of(self.table.open(left).map_or(left, Class::default_ty));
        match self.choose_operator(self.program.index.operators(head, it.symbol), left, it.right, it.op_span) {
            Choice::Found(callee, right) => self.call_with(callee, vec![it.left, right], it.span),
            Choice::Unknown => self.skipped(it.right, it.span),
            Choice::None => self.refuse_operands(it),
        }
    }

    /// Chooses among the binary operators of `ty` by the type of the right operand. A literal prefers its default type.
    pub(super) fn choose_operator(&mut self, candidates: &[FnId], ty: Ty, right: ExprId, span: Span) -> Choice {
        let given = self.hinted(right);
        let mut operators = Vec::new();
        for &func in candidates {
            if self.program.functions[func].params.len() > 1 && self.fits(func, ty) {
                let callee = self.instance(func, None);
                let params = self.params_of(&callee);
                operators.push((callee, params[0].1, params[1].1));
            }
        }
        let mut fitting = operators.clone();
        fitting.retain(|&(_, receiver, operand)| {
            let pair = |a, b| Ty::new(TyKind::Tuple(vec![a, b]));
            self.table.can_unify(pair(ty, if given == Ty::never() { operand } else { given }), pair(receiver, operand))
        });
        let class = self.table.open(given);
        if fitting.len() > 1 && class == Some(Class::Any) {
            self.get_stuck(given, self.exprs[right].span, Some(fitting[0].2));
            return Choice::Unknown;
        }
        let preferred = fitting.iter().find(|it| class.is_some_and(|class| it.2 == class.default_ty()));
        let by_conversion = operators.iter().find(|it| TraitRef::of_dyn(it.2).is_some());
        let Some((callee, receiver, operand)) = preferred.or(fitting.first()).or(by_conversion).cloned() else {
            return if given.is_error() { Choice::Unknown } else { Choice::None };
        };
        self.table.unify(ty, receiver);
        let right = self.coerce(right, operand, ClosureKind::Stored);
        self.use_function(&callee, span);
        Choice::Found(callee, right)
    }
}

pub(super) enum Choice {
    /// With the right operand as the operator takes it.
    Found(Callee, ExprId),
    None,
    /// The operand's type is not known yet, or is in error.
    Unknown,
}
