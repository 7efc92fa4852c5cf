//! `a[i]` on a program's own types, where reading and writing are calls.

use bide_syntax::{Diagnostic, Span, ast};

use super::Checker;
use super::operators::Choice;
use crate::decls::Head;
use crate::hir::{Call, ClosureKind, ExprId, ExprKind, Stmt, Target};
use crate::items::Callee;
use crate::ty::Ty;

impl Checker<'_> {
    pub(super) fn has_operator(&self, ty: Ty, symbol: &str) -> bool {
        !self.program.index.operators(Head::of(ty), symbol).is_empty()
    }

    /// `base[index]`, by the type's `"[]"`.
    pub(super) fn get_element(&mut self, base: ExprId, index: &ast::Expr, span: Span) -> ExprId {
        let index = self.index_value(base, "[]", index);
        match self.index_operator(base, "[]", index, span) {
            Some((get, index)) => self.call_with(get, vec![base, index], span),
            None => self.skipped(index, span),
        }
    }

    /// If the type has one operator, that guides the index, as it would an argument.
    pub(super) fn index_value(&mut self, base: ExprId, symbol: &str, index: &ast::Expr) -> ExprId {
        let ty = self.ty(base);
        let want = match *self.program.index.operators(Head::of(ty), symbol) {
            [only] => {
                let callee = self.instance(only, Some(ty));
                self.params_of(&callee).get(1).map(|param| param.1)
            }
            _ => None,
        };
        self.infer(index, want)
    }

    /// `base[index] = value`, by the type's `"[]="`. `value` is given the type that the operator takes.
    pub(super) fn set_element(
        &mut self,
        (base, index): (ExprId, ExprId),
        value: impl FnOnce(&mut Self, Ty) -> ExprId,
        span: Span,
    ) -> ExprId {
        let Some((set, index)) = self.index_operator(base, "[]=", index, span) else {
            return self.alloc(ExprKind::Error, Ty::void(), span);
        };
        let want = self.params_of(&set).get(2).map_or_else(Ty::error, |param| param.1);
        let value = value(self, want);
        let value = self.coerce(value, want, ClosureKind::Stored);
        self.require_writable(base, "assign to an element of");
        self.call_with(set, vec![base, index, value], span)
    }

    /// The operator that takes this index, and the index as it takes it.
    fn index_operator(&mut self, base: ExprId, symbol: &str, index: ExprId, span: Span) -> Option<(Callee, ExprId)> {
        let ty = self.ty(base);
        let candidates = self.program.index.operators(Head::of(ty), symbol);
        let error = match self.choose_operator(candidates, ty, index, span) {
            Choice::Found(callee, index) => return Some((callee, index)),
            Choice::Unknown => return None,
            Choice::None if candidates.is_empty() => {
                Diagnostic::error(span, format!("an element of `{}` cannot be assigned to", self.show(ty)))
                    .help("give the type a method `@operator(\"[]=\") fn set(mut self, index: I, own value: T)`")
            }
            Choice::None => {
                let (at, given) = (self.exprs[index].span, self.exprs[index].ty);
                let (shown, given) = (self.show(ty), self.show(given));
                Diagnostic::error(at, format!("mismatched types: `{shown}` cannot be indexed by `{given}`"))
            }
        };
        self.errors.push(error);
        None
    }

    /// The base and the index, if `expr` reads an element by a program's own operator.
    pub(super) fn as_element(&mut self, expr: ExprId) -> Option<(ExprId, ExprId)> {
        let ExprKind::Call(Call { target: Target::Function(callee), args }) = &self.exprs[expr].kind else {
            return None;
        };
        let is_element = self.program.is_index_operator(callee.func) && self.snippet_ends_index(expr);
        is_element.then(|| (args[0], args[1]))
    }

    fn snippet_ends_index(&self, expr: ExprId) -> bool {
        self.program.sources.snippet(self.exprs[expr].span).ends_with(']')
    }

    /// Turns `a[i] op= x` into `{ let j = i; var t = a[j]; t op= x; a[j] = t }`. `update` makes the third statement.
    pub(super) fn update_element(
        &mut self,
        element: ExprId,
        (base, index): (ExprId, ExprId),
        update: impl FnOnce(&mut Self, ExprId) -> ExprId,
        span: Span,
    ) -> ExprId {
        let mut stmts = Vec::new();
        let (base, base_again) = self.base_twice(base, &mut stmts);
        let (index, index_again) = self.value_twice(index, &mut stmts);
        if let ExprKind::Call(call) = &mut self.exprs[element].kind {
            call.args = vec![base, index];
        }
        let (value, value_again) = self.value_twice(element, &mut stmts);
        // Unlike the others, this variable is no temporary: what is written to it is stored.
        if let ExprKind::Local(local) = self.exprs[value].kind {
            self.locals[local].is_generated = false;
        }
        stmts.push(Stmt::Expr(update(self, value)));
        stmts.push(Stmt::Expr(self.set_element((base_again, index_again), |_, _| value_again, span)));
        self.alloc(ExprKind::Block(stmts, None), Ty::void(), span)
    }
}
