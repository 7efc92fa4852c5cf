//! Unary and binary operators: built in on numbers, and calls on the library's types.

use bide_syntax::ast::{self, Literal};
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::exprs::unparenthesised;
use super::needs::Need;
use super::table::Class;
use crate::decls::Head;
use crate::hir::{Arm, BinaryOp, ClosureKind, ExprId, ExprKind, Match, Pattern, PatternKind, Stmt, UnaryOp};
use crate::lang::{LangTrait, LangType};
use crate::suggest::OrHelp;
use crate::ty::{Ty, TyKind};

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
        if let Some(&func) =
            declared.find(|&&func| op == UnaryOp::Neg && self.program.functions[func].params.len() == 1)
        {
            let callee = self.instance(func, Some(ty));
            return self.call_with(callee, vec![operand], span);
        }
        if self.require(ty, need, span) { self.alloc(ExprKind::Unary(op, operand), ty, span) } else { self.error(span) }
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
                Some(false) => self.library_operator(it, it.symbol),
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
        self.require_assignable(it.left);
        match self.is_place(it.left).then(|| self.is_built_in(it)).flatten() {
            None => return self.alloc(ExprKind::Error, Ty::void(), span),
            Some(true) => {
                self.built_in_operands(it);
                return self.alloc(ExprKind::AssignOp(it.op, it.left, it.right), Ty::void(), span);
            }
            Some(false) => {}
        }
        let (ty, in_place) = (self.ty(it.left), format!("{}=", it.symbol));
        if !self.program.index.operators(Head::of(ty), &in_place).is_empty() {
            return self.library_operator(it, &in_place);
        }
        let mut stmts = Vec::new();
        let old = self.duplicate_place(it.left, &mut stmts);
        let new = self.library_operator(Operation { left: old, ..it }, it.symbol);
        let new = self.coerce(new, ty, ClosureKind::Stored);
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
            && let Some(of) = self.program.lang_trait(by)
        {
            self.require(ty, Need::Trait { of, by: None }, it.op_span);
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
        let is_comparison = matches!(it.op, BinaryOp::Eq | BinaryOp::Ne);
        let help = if self.table.can_unify(left, right) {
            let is_own =
                matches!(left.kind(), TyKind::Adt(id, _) if !self.program.in_std(self.program.adts[*id].span.file));
            is_own.then(|| "operators cannot be overloaded: write a method".to_owned())
        } else if !self.program.index.operators(Head::of(right), it.symbol).is_empty() && it.op == BinaryOp::Mul {
            Some("write the number second".to_owned())
        } else if is_optional && !is_comparison
            || self.table.class(right) == Class::Float
            || right == self.str_ty() && left != Ty::char()
        {
            self.conversion_help(left, right, left_span)
        } else {
            self.conversion_help(right, left, right_span)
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

    fn library_operator(&mut self, it: Operation, symbol: &str) -> ExprId {
        let (left, right) = (self.ty(it.left), self.hinted(it.right));
        let head = Head::of(self.table.open(left).map_or(left, Class::default_ty));
        let mut fitting = Vec::new();
        for &func in self.program.index.operators(head, symbol) {
            let callee = self.instance(func, None);
            let &[(_, receiver), (_, operand)] = self.params_of(&callee).as_slice() else { continue };
            let pair = |a, b| Ty::new(TyKind::Tuple(vec![a, b]));
            let (given, taken) =
                (pair(left, if right == Ty::never() { operand } else { right }), pair(receiver, operand));
            if self.table.can_unify(given, taken) {
                fitting.push((callee, given, taken, operand));
            }
        }
        if fitting.len() > 1 && self.table.open(right) == Some(Class::Any) {
            self.get_stuck(right, self.exprs[it.right].span, Some(fitting[0].3));
            return self.skipped(it.right, it.span);
        }
        let Some((callee, given, taken, _)) = fitting.into_iter().next() else {
            return if right.is_error() { self.error(it.span) } else { self.refuse_operands(it) };
        };
        self.table.unify(given, taken);
        self.use_function(&callee, it.op_span);
        self.call_with(callee, vec![it.left, it.right], it.span)
    }

    /// `left ?? right`. If `right` is optional too, so is the result.
    fn coalesce(&mut self, left: &ast::Expr, right: &ast::Expr, span: Span) -> ExprId {
        let subject = self.infer(left, None);
        let (found, inner) = (self.ty(subject), self.fresh());
        let optional = self.program.lang_ty(LangType::Option, vec![inner]);
        if found.is_error() || !self.table.unify(found, optional) {
            if !found.is_error() {
                let error = Diagnostic::error(
                    left.span,
                    format!("the left side of `??` must be optional, but this is `{}`", self.show(found)),
                );
                self.errors.push(error.help("it always has a value: remove the `??`"));
            }
            self.check(right, Ty::error());
            return self.error(span);
        }
        let is_guided =
            self.table.shallow(inner) == Ty::void() || matches!(unparenthesised(right).kind, ast::ExprKind::Closure(_));
        let mut fallback = self.infer(right, is_guided.then_some(inner));
        let given = self.ty(fallback);
        let (binding, mut present) = self.unnamed(inner, left.span);
        // Where nothing is known of the left side yet, an optional right side decides.
        let decides =
            self.table.open(inner) == Some(Class::Any) && self.program.lang_args(LangType::Option, given).is_some();
        if (decides || !self.table.can_unify(given, inner)) && self.table.unify(given, optional) {
            present = self.optional(Some(present), inner, left.span);
        } else {
            fallback = self.coerce(fallback, inner, ClosureKind::Stored);
        }
        let pattern = |kind| Pattern { kind, ty: optional, span: left.span };
        let some = pattern(PatternKind::Parts { variant: Some(1), fields: vec![(0, binding)] });
        let none = pattern(PatternKind::Parts { variant: Some(0), fields: Vec::new() });
        let arms =
            vec![Arm { pattern: some, guard: None, body: present }, Arm { pattern: none, guard: None, body: fallback }];
        let subject = self.typed_as(subject, optional);
        self.alloc(
            ExprKind::Match(Match { subject, mutable: false, keeps_temporaries: true, arms }),
            self.exprs[present].ty,
            span,
        )
    }
}
