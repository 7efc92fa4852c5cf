//! Starting, awaiting, resuming and racing frames and tasks.

use bide_syntax::ast::{self, TypeKind};
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::calls::Caller;
use super::control::{Branches, Region};
use super::needs::Need;
use super::places::Access;
use crate::hir::{
    Call, Closure, ClosureKind, ExprId, ExprKind, Pattern, PatternKind, SelectArm, SelectOperation, StartKind, Target,
};
use crate::items::Callee;
use crate::lang::{Hook, LangType};
use crate::ty::Ty;

impl Checker<'_> {
    /// The value of `let name: annotation = value`, if that makes a `@Frame`.
    pub(super) fn frame_binding(&mut self, annotation: Option<&ast::Type>, value: &ast::Expr) -> Option<ExprId> {
        let named = match annotation.map(|ty| &ty.kind) {
            None => None,
            Some(TypeKind::Frame(path)) => Some(path),
            Some(_) => return None,
        };
        let ast::ExprKind::Async(operand) = &value.kind else {
            let error = Diagnostic::error(value.span, "a `@Frame` cannot move, so its `let` must start it");
            let help = format!("write `async {}(…)` here", self.snippet(named?.span));
            return Some(self.fail(error.help(help)));
        };
        let frame = self.start(StartKind::Frame, operand, None, value.span);
        if let Some(path) = named
            && let Some(wanted) = self.with_types(|scope| scope.frame_function(path))
            && let ExprKind::Start(_, call) = &self.exprs[frame].kind
            && !matches!(&call.target, Target::Function(callee) if callee.func == wanted)
        {
            let message = format!("this does not start `{}`, whose frame the `let` declares", self.snippet(path.span));
            self.errors.push(
                Diagnostic::error(value.span, message)
                    .related(path.span, "declared here")
                    .help("remove the annotation"),
            );
        }
        Some(frame)
    }

    pub(super) fn start(&mut self, kind: StartKind, operand: &ast::Expr, want: Option<Ty>, span: Span) -> ExprId {
        let (caller, handle) = if kind == StartKind::Frame {
            (Caller::Here, LangType::Frame)
        } else {
            (Caller::Task(span), LangType::Task)
        };
        let want =
            want.and_then(|ty| self.program.lang_args(LangType::Task, ty)).map(|args| self.table.shallow(args[0]));
        let started = match &operand.kind {
            ast::ExprKind::Call { callee, args } => self.call(callee, args, want, caller, operand.span),
            ast::ExprKind::Block(block) => self.call_block(block, want),
            _ => return self.error(span),
        };
        // A call that is in error starts nothing, so there is no handle to be reported as discarded.
        if matches!(self.exprs[started].kind, ExprKind::Error) && self.ty(started).is_error() {
            return started;
        }
        let result = want.filter(|&want| want == Ty::void() && self.diverges(started)).unwrap_or(self.ty(started));
        let ty = self.program.lang_ty(handle, vec![result]);
        // The call becomes the start, so that it is not also an expression of its own.
        self.exprs[started].kind = match std::mem::replace(&mut self.exprs[started].kind, ExprKind::Error) {
            ExprKind::Call(call) => ExprKind::Start(kind, call),
            ExprKind::Error => ExprKind::Error,
            _ => return self.fail(not_a_call(operand.span)),
        };
        (self.exprs[started].ty, self.exprs[started].span) = (ty, span);
        started
    }

    fn call_block(&mut self, block: &ast::Block, want: Option<Ty>) -> ExprId {
        let (kind, result) = (ClosureKind::Block, want.unwrap_or_else(|| self.fresh()));
        let body = self.within(Region::Closure { kind, result }, |it| it.check_block(block, result));
        let closure = self.make_closure(Closure { kind, params: Vec::new(), body }, result, block.span);
        self.alloc(ExprKind::Call(Call { target: Target::Value(closure), args: Vec::new() }), result, block.span)
    }

    pub(super) fn await_expr(&mut self, operand: &ast::Expr, span: Span) -> ExprId {
        let (handle, join) = self.awaited(operand);
        match join {
            Some(join) => self.call_with(join, vec![handle], span),
            None => self.skipped(handle, span),
        }
    }

    /// The operand of an `await`, and its `join`.
    fn awaited(&mut self, operand: &ast::Expr) -> (ExprId, Option<Callee>) {
        let (handle, guess) = (self.infer(operand, None), self.program.lang_ty(LangType::Task, vec![self.fresh()]));
        let Some(ty) = self.known(handle, Some(guess)) else { return (handle, None) };
        if [LangType::Task, LangType::Frame].into_iter().any(|handle| self.program.lang_args(handle, ty).is_some()) {
            return (handle, self.hook(ty, Hook::Join, operand.span));
        }
        let error = Diagnostic::error(
            operand.span,
            format!("`await` needs a frame or a task, but this is `{}`", self.show(ty)),
        );
        let help = match &operand.kind {
            ast::ExprKind::Call { callee, .. } => {
                let help = format!("a call waits by itself: remove `await` before `{}`", self.snippet(callee.span));
                self.program.remove_before(help, "await", operand.span)
            }
            _ => "start one with `async f()` or `spawn f()`".into(),
        };
        (self.fail(error.help(help)), None)
    }

    pub(super) fn resume(&mut self, operand: &ast::Expr, span: Span) -> ExprId {
        let (handle, guess) = (self.infer(operand, None), self.program.lang_ty(LangType::AnyFrame, Vec::new()));
        let Some(ty) = self.known(handle, Some(guess)) else { return self.alloc(ExprKind::Error, Ty::void(), span) };
        let Some(target) = self.hook(ty, Hook::ResumeTarget, span) else {
            let message = format!("`resume` needs a frame, a task or an `AnyFrame`, but this is `{}`", self.show(ty));
            return self.fail(Diagnostic::error(operand.span, message));
        };
        let target = self.call_with(target, vec![handle], span);
        self.alloc(ExprKind::Resume(target), Ty::void(), span)
    }

    pub(super) fn select(
        &mut self,
        arms: &[ast::SelectArm],
        otherwise: Option<&ast::Expr>,
        want: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let mut branches = self.branches(want);
        let arms = arms.iter().map(|arm| self.select_arm(arm, &mut branches)).collect();
        let otherwise = otherwise.map(|body| self.branch(&mut branches, body));
        self.alloc(ExprKind::Select { arms, otherwise }, branches.result(), span)
    }

    fn select_arm(&mut self, arm: &ast::SelectArm, branches: &mut Branches) -> SelectArm {
        let span = arm.operation.span;
        let (operation, ty) = if let ast::ExprKind::Await(operand) = &arm.operation.kind {
            let (handle, join) = self.awaited(operand);
            let ty = match join {
                Some(join) => self.result_of(&join),
                None if self.ty(handle).is_error() => Ty::error(),
                None => self.fresh(),
            };
            (SelectOperation::Await(handle), ty)
        } else {
            let call = self.infer(&arm.operation, None);
            if !matches!(self.exprs[call].kind, ExprKind::Call(_) | ExprKind::Error) {
                self.errors.push(not_a_call(span));
            }
            (SelectOperation::Call(call), self.ty(call))
        };
        let guard = arm.guard.as_ref().map(|guard| self.check(guard, Ty::bool()));
        self.scoped(|it| {
            let pattern = match &arm.pattern {
                Some(pattern) => it.bind_pattern(pattern, ty, Access::Received, false),
                None => Pattern { kind: PatternKind::Wild, ty, span },
            };
            if matches!(pattern.kind, PatternKind::Wild) {
                it.require(ty, Need::Discardable, span);
            }
            SelectArm { pattern, operation, span, guard, body: it.branch(branches, &arm.body) }
        })
    }
}

fn not_a_call(span: Span) -> Diagnostic {
    Diagnostic::error(span, "expected a call of a function")
        .note("a variant or a conversion only makes a value, and cannot run as a frame")
}
