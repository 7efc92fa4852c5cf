//! `??` and `?.`, which both become a `match` on an option.

use bide_syntax::{Diagnostic, Help, Span, ast};

use super::Checker;
use super::exprs::unparenthesised;
use super::places::Access;
use super::table::Class;
use crate::hir::{Arm, Call, ClosureKind, ExprId, ExprKind, Match, Pattern, PatternKind, Target};
use crate::lang::LangType;
use crate::ty::{Ty, TyKind};

impl Checker<'_> {
    /// `left ?? right`. If `right` is optional too, so is the result.
    pub(super) fn coalesce(&mut self, left: &ast::Expr, right: &ast::Expr, span: Span) -> ExprId {
        let removal = || Help::replace("it always has a value: remove the `??`", left.span.after().to(span), "");
        let Some((subject, inner)) = self.option(left, "??", removal) else {
            self.check(right, Ty::error());
            return self.error(span);
        };
        let is_guided =
            self.table.shallow(inner) == Ty::void() || matches!(unparenthesised(right).kind, ast::ExprKind::Closure(_));
        let mut fallback = self.infer(right, is_guided.then_some(inner));
        let (given, optional) = (self.ty(fallback), self.exprs[subject].ty);
        let (binding, mut present) = self.unnamed(inner, left.span);
        // Where nothing is known of the left side yet, an optional right side decides.
        let decides =
            self.table.open(inner) == Some(Class::Any) && self.program.lang_args(LangType::Option, given).is_some();
        if (decides || !self.table.can_unify(given, inner)) && self.table.unify(given, optional) {
            present = self.optional(Some(present), inner, left.span);
        } else {
            fallback = self.coerce(fallback, inner, ClosureKind::Stored);
        }
        self.match_option(subject, binding, [present, fallback], span)
    }

    /// `option?.a.b()`.
    pub(super) fn optional_chain(&mut self, option: &ast::Expr, chain: &ast::Expr, span: Span) -> ExprId {
        let after = self.program.text_after(option.span);
        let mark = || {
            let start = option.span.end + after.find('?').unwrap_or(0) as u32;
            Help::replace("it always has a value: write `.`", Span { start, end: start + 1, ..span }, "")
        };
        let Some((subject, inner)) = self.option(option, "?.", mark) else { return self.error(span) };
        let (binding, value) = self.unnamed(inner, option.span);
        let PatternKind::Bind(local) = binding.kind else { unreachable!("it binds a new local") };
        self.bindings[local].access = Access::InOption { option: subject, is_written: false };
        self.present = Some(value);
        let mut present = self.infer(chain, None);
        let mut ty = self.ty(present);
        if matches!(self.exprs[present].kind, ExprKind::Error) {
            return self.skipped(present, span);
        }
        match self.program.lang_args(LangType::Option, ty).filter(|_| self.is_declared_optional(present)) {
            Some(args) => ty = args[0],
            None => present = self.optional(Some(present), ty, span),
        }
        let absent = self.optional(None, ty, span);
        let choice = self.match_option(subject, binding, [present, absent], span);
        if let ExprKind::Match(choice) = &mut self.exprs[choice].kind {
            choice.mutable = matches!(self.bindings[local].access, Access::InOption { is_written: true, .. });
        }
        choice
    }

    /// Whether the option that `expr` gives is written as one in its declaration, and is not a `T` that happens to be.
    fn is_declared_optional(&mut self, expr: ExprId) -> bool {
        let declared = match &self.exprs[expr].kind {
            ExprKind::Call(Call { target: Target::Function(callee), .. }) => self.program.functions[callee.func].result,
            &ExprKind::Field(base, index) => match self.ty(base).kind() {
                TyKind::Adt(id, _) => self.program.adts[*id].variants[0].fields[index as usize].ty,
                _ => return true,
            },
            kind => return !matches!(kind, ExprKind::Index(..)),
        };
        self.program.lang_args(LangType::Option, declared).is_some()
    }

    /// The left side of `symbol`, and the type of what it may hold.
    fn option(&mut self, left: &ast::Expr, symbol: &str, help: impl FnOnce() -> Help) -> Option<(ExprId, Ty)> {
        let subject = self.infer(left, None);
        let (found, inner) = (self.ty(subject), self.fresh());
        let optional = self.program.lang_ty(LangType::Option, vec![inner]);
        if found.is_error() {
            return None;
        }
        if self.table.unify(found, optional) {
            return Some((subject, inner));
        }
        let message = format!("the left side of `{symbol}` must be optional, but this is `{}`", self.show(found));
        self.errors.push(Diagnostic::error(left.span, message).help(help()));
        None
    }

    fn match_option(
        &mut self,
        subject: ExprId,
        binding: Pattern,
        [present, absent]: [ExprId; 2],
        span: Span,
    ) -> ExprId {
        let (ty, at) = (self.exprs[subject].ty, binding.span);
        let arm = |variant, fields, body| {
            let pattern = Pattern { kind: PatternKind::Parts { variant: Some(variant), fields }, ty, span: at };
            Arm { pattern, guard: None, body }
        };
        let arms = vec![arm(1, vec![(0, binding)], present), arm(0, Vec::new(), absent)];
        let choice = Match { subject, mutable: false, keeps_temporaries: true, arms };
        self.alloc(ExprKind::Match(choice), self.exprs[present].ty, span)
    }
}
