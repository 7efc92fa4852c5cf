//! Decides whether a call has an effect: whether a program could tell that it ran, other than by its result.
//!
//! Waiting, throwing, starting a frame, using shared state and calling C are effects. So is a panic that the user asks
//! for, since a call may be made only to check its argument; the panics of overflow and indexing are not. The library
//! marks the C functions that only compute `@pure`, and the functions that check `@asserts`.

use bide_mir::ir::{self as mir, Def, End};
use bide_types::hir::{Body, Call, ExprId, ExprKind, LocalId, Target};
use bide_types::lang::Attribute;
use bide_types::ty::{Mode, Ty, TyKind};

use super::search::Visit;
use super::{Called, Node, Source};
use crate::{Analysis, Instance, Site};

pub(super) fn has_effect(node: Node) -> bool {
    call_has_effect(Called { graph: node.graph, site: Some(Site::Instance(node.id)) })
}

fn call_has_effect(Called { graph, site }: Called) -> bool {
    let (analysis, Some(site)) = (graph.analysis, site) else { return true };
    let is_evident = analysis
        .effects_at(site)
        .is_some_and(|it| it.waits || it.uses_frame || it.starts || !it.exits.errors.is_empty());
    is_evident || asserts(analysis, site) || graph.effects.finds(analysis, site, |it| visit(analysis, it))
}

/// Looks for an effect in the instance's own body.
fn visit(analysis: &Analysis, instance: &Instance) -> Visit {
    let (types, built) = (&analysis.types, &instance.built);
    if matches!(built.def, Def::Drop(ty) if ty == types.exit || ty == types.error) {
        return Visit::Skip;
    }
    if let Def::Function(callee) = &built.def
        && let function = &types.program.functions[callee.func]
        && function.in_std
    {
        let only_panics = function.result == Ty::never() && function.attrs.has(Attribute::Track);
        // Passing an error along is no effect. It counts only if it comes out of the call.
        let handles_exit = function.result == types.exit || function.params.iter().any(|it| it.ty == types.exit);
        if only_panics || handles_exit || function.attrs.has(Attribute::Pure) || function.attrs.has(Attribute::Reports)
        {
            return Visit::Skip;
        }
        let receiver = function.params.first().and_then(|param| types.adt(param.ty));
        if receiver.is_some_and(|adt| adt.attrs.has(Attribute::Shared)) && !types.program.is_internal(callee.func) {
            return Visit::Found;
        }
    }
    let users = built.def.owner().filter(|_| built.def.is_users(types)).map(|owner| owner.body(types.program));
    let uses_pointers = users.is_some_and(|body| body.exprs.values().any(|it| matches!(it.ty.kind(), TyKind::Ptr(_))));
    let is_effect = |&block: &mir::BlockId| match &built.body.blocks[block].end {
        End::Call(call) if let mir::Target::Extern(func) = call.target => {
            !types.program.functions[func].attrs.has(Attribute::Pure)
        }
        End::Call(_) => users.is_some() && instance.sites[block].is_some_and(|site| asserts(analysis, site)),
        End::Panic { .. } => users.is_some(),
        _ => false,
    };
    if uses_pointers || built.order.iter().any(is_effect) { Visit::Found } else { Visit::Descend }
}

fn asserts(analysis: &Analysis, site: Site) -> bool {
    matches!(site, Site::Instance(id) if analysis.has_attribute(id, Attribute::Asserts))
}

impl Source<'_> {
    /// Whether the call `expr` certainly does nothing but give its result and write its `mut` arguments.
    pub(super) fn is_pure(&self, expr: ExprId, call: &Call) -> bool {
        let is_passed_quietly = |(mode, arg): (Mode, ExprId)| match mode {
            Mode::Own if self.types.moves(self.expr(arg).ty) => self.drop_is_idle(arg),
            _ => self.writes_no_capture(arg),
        };
        let is_called_quietly = match call.target {
            Target::Function(_) => true,
            Target::Value(function) => self.writes_no_capture(function),
        };
        if !is_called_quietly || !self.arguments(call).into_iter().all(is_passed_quietly) {
            return false;
        }
        match self.called_at(self.expr(expr).span) {
            // With no instance to ask, only the library's plain methods that write and give nothing are known.
            [] => {
                let is_plain = |&arg: &ExprId| !matches!(self.expr(arg).ty.kind(), TyKind::Fn(..) | TyKind::Ptr(_));
                let is_update = self.callee(call).is_some_and(|it| it.in_std && it.result == Ty::void());
                self.instances.is_empty() && is_update && call.args.iter().all(is_plain)
            }
            called => !called.iter().any(|&it| call_has_effect(it)),
        }
    }

    /// Whether calling `value`, if it is a function, certainly leaves its captures as they were.
    fn writes_no_capture(&self, value: ExprId) -> bool {
        let closure = self.expr(value);
        let is_capture = |local: LocalId| !closure.span.contains(self.body.locals[local].span);
        // A parameter may be a closure that writes the variables of a caller. One that a `let` holds cannot.
        let may_write = |local: LocalId| {
            matches!(self.body.locals[local].ty.kind(), TyKind::Fn(..)) && !self.initial_values.contains_key(&local)
        };
        let disturbs = |inner: ExprId| match self.expr(inner).kind {
            ExprKind::Local(local) => is_capture(local) && (may_write(local) || self.types.moves(self.expr(inner).ty)),
            _ => self.written_places(inner).into_iter().any(|place| self.variable(place).is_some_and(is_capture)),
        };
        match closure.kind {
            ExprKind::Closure(_) => !self.body.any(value, disturbs),
            ExprKind::Local(local) => !may_write(local),
            ExprKind::Function(_) => true,
            _ => !matches!(closure.ty.kind(), TyKind::Ptr(_)),
        }
    }

    /// Whether dropping the value of `expr`, before anything has used it, certainly does nothing but free memory.
    pub(super) fn drop_is_idle(&self, expr: ExprId) -> bool {
        let value = self.expr(expr);
        match &value.kind {
            _ if !self.types.facts(value.ty).observable => true,
            ExprKind::Function(_) => true,
            ExprKind::Closure(_) => !self.body.any(expr, |inner| match self.expr(inner).kind {
                ExprKind::Local(local) => {
                    let local = &self.body.locals[local];
                    !value.span.contains(local.span) && self.types.facts(local.ty).observable
                }
                _ => false,
            }),
            // A generator that has not started holds only its arguments.
            ExprKind::Call(Call { target: Target::Function(callee), args }) => {
                let has_init =
                    |body: &Body| body.any(body.value, |inner| matches!(body.exprs[inner].kind, ExprKind::InitYield));
                self.program.functions[callee.func].is_generator
                    && !has_init(self.program.body(callee.func))
                    && args.iter().all(|&arg| self.drop_is_idle(arg))
            }
            _ => false,
        }
    }
}
