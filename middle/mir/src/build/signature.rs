//! How each argument reaches a function, which is not always as its parameter is declared.

use bide_types::hir::{Body, ExprId, ExprKind, LocalId, Pattern, PatternKind, Stmt};
use bide_types::items::{Callee, FnKind, Resolved};
use bide_types::ty::{Mode, Ty, TyKind};

use crate::ir::LocalKind;
use crate::types::Types;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Lent,
    /// Lent to a parameter that is declared as a function, and so promises not to keep it.
    LentFunction,
    Once,
    Mut,
    Own,
}

impl Passing {
    fn new(mode: Mode, declared: Ty) -> Passing {
        match mode {
            Mode::Read if matches!(declared.kind(), TyKind::Fn(..)) => Passing::LentFunction,
            Mode::Read => Passing::Lent,
            Mode::Once => Passing::Once,
            Mode::Mut => Passing::Mut,
            Mode::Own => Passing::Own,
        }
    }

    pub fn of_function_type(ty: Ty) -> Vec<Passing> {
        let TyKind::Fn(params, _) = ty.kind() else { return Vec::new() };
        params.iter().map(|&(mode, ty)| Passing::new(mode, ty)).collect()
    }

    pub fn local_kind(self) -> LocalKind {
        match self {
            Passing::Lent | Passing::LentFunction => LocalKind::Lent,
            Passing::Mut => LocalKind::Mut,
            Passing::Own | Passing::Once => LocalKind::Owned,
        }
    }
}

/// The callee with concrete type arguments, and past any trait if it can be.
pub(super) fn resolved(types: &Types, callee: &Callee, args: &[Ty]) -> Callee {
    let callee = Callee { func: callee.func, args: callee.args.iter().map(|arg| arg.subst(args)).collect() };
    if callee.args.is_empty() || callee.args.iter().any(|arg| arg.has_params()) {
        return callee;
    }
    match types.program.resolve(&callee) {
        Resolved::Function(function) => function,
        Resolved::Structural(..) => callee,
    }
}

pub(super) fn passing(types: &Types, callee: &Callee) -> Vec<Passing> {
    let function = &types.program.functions[callee.func];
    let each = |(index, param): (usize, &bide_types::items::Param)| match Passing::new(param.mode, param.ty) {
        _ if function.is_generator => Passing::Own,
        Passing::Lent if is_worth_taking(types, callee, index) => Passing::Own,
        declared => declared,
    };
    function.params.iter().enumerate().map(each).collect()
}

/// Whether the function gives back a value like this read-only parameter, or begins by copying it to a variable.
///
/// Taking it instead lets `list = step(list)` hand over the only reference, so that writing copies nothing.
fn is_worth_taking(types: &Types, callee: &Callee, index: usize) -> bool {
    let function = &types.program.functions[callee.func];
    if function.kind != FnKind::Defined || function.in_std || function.must_not_suspend {
        return false;
    }
    let facts = types.facts(function.params[index].ty.subst(&callee.args));
    if !facts.needs_drop || facts.observable {
        return false;
    }
    let (ty, result) = (function.params[index].ty, function.result);
    if result == ty || (matches!(result.kind(), TyKind::Tuple(_)) && result.kind().parts().any(|part| part == ty)) {
        return true;
    }
    let body = types.program.body(callee.func);
    let ExprKind::Block(statements, _) = &body.exprs[body.value].kind else { return false };
    statements.iter().take(8).any(|statement| {
        matches!(statement, Stmt::Let(Pattern { kind: PatternKind::Bind(variable), .. }, value)
            if names(body, *value, body.params[index]) && !(facts.recursive && is_cursor(body, *variable)))
    })
}

fn names(body: &Body, expr: ExprId, variable: LocalId) -> bool {
    matches!(body.exprs[expr].kind, ExprKind::Local(local) if local == variable)
}

/// Whether the variable is only ever matched and assigned, and so is better off as a view.
fn is_cursor(body: &Body, variable: LocalId) -> bool {
    let steps = body.exprs.values().filter(|expr| match &expr.kind {
        ExprKind::Match(choice) => !choice.mutable && names(body, choice.subject, variable),
        ExprKind::Assign(target, _) => names(body, *target, variable),
        _ => false,
    });
    steps.count() == body.exprs.keys().filter(|&expr| names(body, expr, variable)).count()
}
