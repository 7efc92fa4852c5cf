//! Closures, and the functions and variants that are used as values.

use bide_syntax::{Diagnostic, Span, ast};

use super::Checker;
use super::control::Region;
use super::names::Constructor;
use super::places::Access;
use crate::decls::Head;
use crate::hir::{Call, Closure, ClosureKind, ExprId, ExprKind, Pattern, PatternKind, Stmt, Target};
use crate::items::{Callee, FnKind};
use crate::show::count;
use crate::ty::{Mode, Promises, Ty, TyKind};

impl Checker<'_> {
    pub(super) fn closure(&mut self, syntax: &ast::Closure, want: Option<Ty>, kind: ClosureKind, span: Span) -> ExprId {
        let arity = syntax.params.len();
        let want = want.map(|ty| self.table.shallow(ty));
        let (expected, expected_result, is_wrong) = match want.map(Ty::kind) {
            Some(TyKind::Fn(params, result, _)) if params.len() == arity => (params.clone(), *result, false),
            Some(wanted @ (TyKind::Fn(..) | TyKind::Error)) => {
                if let TyKind::Fn(params, ..) = wanted {
                    self.wrong_arity(params, arity, span);
                }
                (vec![(Mode::Read, Ty::error()); arity], Ty::error(), true)
            }
            _ => ((0..arity).map(|_| (Mode::Read, self.fresh())).collect(), self.fresh(), false),
        };
        let result = self.annotated(syntax.result.as_ref(), expected_result);
        let (params, body) = self.within(Region::Closure { kind, result }, |it| {
            it.scoped(|it| {
                let params: Vec<_> = syntax
                    .params
                    .iter()
                    .zip(expected)
                    .map(|(param, expected)| it.closure_param(param, expected))
                    .collect();
                (params, it.value_for(&syntax.body, result))
            })
        });
        if is_wrong {
            return self.error(span);
        }
        let closure = self.make_closure(Closure { kind, params, body }, result, span);
        self.promising(closure, want.map(Ty::promises).unwrap_or_default())
    }

    /// Gives a closure a type with these promises. They are checked once effects are known.
    fn promising(&mut self, closure: ExprId, promises: Promises) -> ExprId {
        if let TyKind::Fn(params, result, _) = self.exprs[closure].ty.kind()
            && promises != Promises::default()
        {
            self.exprs[closure].ty = Ty::new(TyKind::Fn(params.clone(), *result, promises));
        }
        closure
    }

    fn wrong_arity(&mut self, params: &[(Mode, Ty)], written: usize, span: Span) {
        let is_pair = params.len() == 1 && Head::of(self.table.shallow(params[0].1)) == Head::Tuple(written);
        let message = format!("this closure takes {}, but will be given {}", count(written, "parameter"), params.len());
        let help = if is_pair {
            Some("it is given one tuple: write `|(a, b)|`")
        } else {
            (written < params.len()).then_some("ignore one with `_`")
        };
        self.errors.push(Diagnostic::error(span, message).or_help(help));
    }

    /// The written type if there is one. Where it disagrees, the closure's whole type is reported later.
    fn annotated(&mut self, written: Option<&ast::Type>, expected: Ty) -> Ty {
        let Some(written) = written else { return expected };
        let ty = self.written(written);
        self.table.unify(ty, expected);
        ty
    }

    fn closure_param(&mut self, param: &ast::ClosureParam, (expected_mode, expected): (Mode, Ty)) -> (Mode, Pattern) {
        let ty = self.annotated(param.ty.as_ref(), expected);
        let (mode, access) = match (param.mode, expected_mode) {
            (Mode::Read | Mode::Mut, Mode::Own) => (Mode::Own, Access::Writable),
            (Mode::Read, expected) => (expected, Access::ClosureParameter),
            (written, _) => (written, Access::Writable),
        };
        (mode, self.bind_pattern(&param.pattern, ty, access, false))
    }

    pub(super) fn make_closure(&mut self, closure: Closure, result: Ty, span: Span) -> ExprId {
        let params = closure.params.iter().map(|(mode, pattern)| (*mode, pattern.ty)).collect();
        self.alloc(ExprKind::Closure(closure), Ty::function(params, result), span)
    }

    pub(super) fn function_value(&mut self, callee: Callee, want: Option<Ty>, span: Span) -> ExprId {
        if let Some(value) = self.c_function_value(&callee, want, span) {
            return value;
        }
        self.use_function(&callee, span);
        let (params, result) = (self.params_of(&callee), self.result_of(&callee));
        if matches!(self.program.functions[callee.func].kind, FnKind::Intrinsic(_) | FnKind::Extern) {
            return self
                .forwarding(&params, result, ClosureKind::Stored, span, |it, args| it.call_with(callee, args, span));
        }
        self.alloc(ExprKind::Function(callee), Ty::function(params, result), span)
    }

    pub(super) fn variant_value(&mut self, variant: Constructor, span: Span) -> ExprId {
        self.expect_constructed(variant, None, span);
        let params: Vec<_> =
            self.fields_of(variant).iter().map(|field| (Mode::Own, field.ty.subst(variant.args))).collect();
        self.forwarding(&params, variant.ty, ClosureKind::Stored, span, |it, args| {
            it.alloc(ExprKind::Adt { variant: variant.variant, fields: (0..).zip(args).collect() }, variant.ty, span)
        })
    }

    /// Wraps a function in a closure of type `want`, if they differ only in which parameters are `own`, in their
    /// promises, or in that the function never returns. Only a function that is named here can gain a promise.
    pub(super) fn adapt_function(&mut self, value: ExprId, want: Ty, kind: ClosureKind) -> Option<ExprId> {
        let (found, want, span) = (self.ty(value), self.table.shallow(want), self.exprs[value].span);
        let (TyKind::Fn(ours, result, kept), TyKind::Fn(theirs, wanted_result, asked)) = (found.kind(), want.kind())
        else {
            return None;
        };
        let gains_promise = asked.nosuspend && !kept.nosuspend || asked.nothrow && !kept.nothrow;
        if gains_promise && !matches!(self.exprs[value].kind, ExprKind::Function(_) | ExprKind::Closure(_)) {
            return None;
        }
        let modes_fit = ours.iter().zip(theirs).all(|(a, b)| (a.0 == Mode::Mut) == (b.0 == Mode::Mut));
        let params = ours.iter().zip(theirs).map(|(ours, theirs)| (theirs.0, ours.1)).collect();
        let gives = if self.table.shallow(*result) == Ty::never() { *wanted_result } else { *result };
        if ours.len() != theirs.len()
            || !modes_fit
            || !self.table.unify(Ty::new(TyKind::Fn(params, gives, *asked)), want)
        {
            return None;
        }
        let forward = |checker: &mut Self, target, kind| {
            let closure = checker.forwarding(theirs, gives, kind, span, |it, args| {
                it.alloc(ExprKind::Call(Call { target, args }), *result, span)
            });
            checker.promising(closure, *asked)
        };
        Some(match &self.exprs[value].kind {
            ExprKind::Local(_) | ExprKind::Global(_) => forward(self, Target::Value(value), kind),
            ExprKind::Function(callee) => {
                let target = Target::Function(callee.clone());
                forward(self, target, kind)
            }
            ExprKind::Closure(closure) if closure.kind != ClosureKind::Stored => return None,
            _ => {
                let (bind, function) = self.temporary(value);
                let closure = forward(self, Target::Value(function), ClosureKind::Stored);
                self.alloc(ExprKind::Block(vec![bind], Some(closure)), want, span)
            }
        })
    }

    /// A closure whose `body` is given its parameters.
    fn forwarding(
        &mut self,
        params: &[(Mode, Ty)],
        result: Ty,
        kind: ClosureKind,
        span: Span,
        body: impl FnOnce(&mut Self, Vec<ExprId>) -> ExprId,
    ) -> ExprId {
        let param = |&(mode, ty): &(Mode, Ty)| {
            let (pattern, arg) = self.unnamed(ty, span);
            ((mode, pattern), arg)
        };
        let (params, args) = params.iter().map(param).unzip();
        let body = body(self, args);
        self.make_closure(Closure { kind, params, body }, result, span)
    }

    /// A pattern that binds a new local, and a use of that local.
    pub(super) fn unnamed(&mut self, ty: Ty, span: Span) -> (Pattern, ExprId) {
        let local = self.generated_local("value", span, ty);
        (Pattern { kind: PatternKind::Bind(local), ty, span }, self.use_local(local, span))
    }

    /// A `let` of `value`, and a use of what it binds.
    pub(super) fn temporary(&mut self, value: ExprId) -> (Stmt, ExprId) {
        let (pattern, used) = self.unnamed(self.exprs[value].ty, self.exprs[value].span);
        (Stmt::Let(pattern, value), used)
    }
}
