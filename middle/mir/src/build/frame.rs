//! Starting frames and tasks, `select`, and the other forms that hand control over.
//!
//! Only the shape is here. What a frame does when it starts, ends or is cancelled is in the library.

use bide_syntax::Diagnostic;
use bide_types::hir::{self, ClosureKind, ExprId, ExprKind, SelectArm, SelectOperation, StartKind};
use bide_types::lang::{Attribute, Hook, LangFn, LangType};
use bide_types::ty::{Ty, TyKind};

use super::call::Argument;
use super::scope::Cleanup;
use super::signature::Passing;
use super::{Builder, WaitPolicy};
use crate::ir::*;
use crate::types::arguments;

/// A call whose arguments are evaluated, and that is about to become a frame.
struct Launch {
    target: RootTarget,
    args: Vec<(Argument, RootParam)>,
    result: Ty,
}

impl Builder<'_> {
    /// The temporaries stay in the scope of the frame's variable, beneath it.
    pub(super) fn let_frame(&mut self, frame: Local, value: ExprId) {
        let before = self.open_scope();
        let pending = self.pending();
        self.into(frame, value);
        self.frame_temporaries.insert(frame, self.scheduled_since(pending));
        self.merge_scope(before);
        self.schedule_drop(frame);
    }

    pub(super) fn drop_frame_temporaries(&mut self, frame: Local, result: Local) {
        let temporaries = self.frame_temporaries.get(&frame).cloned().unwrap_or_default();
        self.scoped(result, |this| temporaries.into_iter().rev().for_each(|local| this.schedule_drop(local)));
    }

    pub(super) fn start(&mut self, dest: Local, expr: ExprId, kind: StartKind, call: &hir::Call) {
        if kind != StartKind::Spawn {
            self.call_lang(LangFn::FrameOutsideUpdate, &[], []);
        }
        let launch = self.evaluate_launch(call, kind, expr, arguments(self.ty(expr))[0]);
        let raw = self.create_frame(dest, launch, kind);
        if matches!(self.owner, Some(Owner::Function(f)) if self.types.program.functions[f.func].attrs.has(Attribute::Unstarted))
        {
            return;
        }
        let below = self.pending();
        self.schedule_drop(dest);
        match kind {
            StartKind::Spawn => self.call_lang_void(LangFn::TaskStart, [raw]),
            StartKind::Frame | StartKind::Async => self.hand_over(raw),
        }
        self.restore(below);
    }

    fn evaluate_launch(&mut self, call: &hir::Call, kind: StartKind, whole: ExprId, result: Ty) -> Launch {
        if let hir::Target::Value(function) = call.target
            && matches!(&self.expr(function).kind, ExprKind::Closure(closure) if closure.kind == ClosureKind::Block)
        {
            let given = |(value, ty)| (Argument::Ready(value), RootParam { ty, kind: LocalKind::Owned, given: true });
            let args = self.captured_values(function).into_iter().map(given).collect();
            return Launch { target: RootTarget::Block(self.closure_def(function)), args, result };
        }
        let callee = self.callee(call);
        let args = self.arguments(call, callee.as_ref(), whole, |this, arg, how, whole| {
            let ty = this.ty(arg);
            let is_lent_function = match &this.expr(arg).kind {
                ExprKind::Local(variable) => this.uses.lent_function(*variable).is_some(),
                ExprKind::Closure(closure) => closure.kind != ClosureKind::Stored,
                _ => false,
            };
            let stays = how == Passing::Mut || is_lent_function || this.types.moves(ty);
            if kind == StartKind::Frame && how != Passing::Own && stays {
                let kind = if how == Passing::Mut { LocalKind::Mut } else { LocalKind::Lent };
                return (this.argument(arg, how, whole), RootParam { ty, kind, given: false });
            }
            (Argument::Ready(this.value(arg)), RootParam { ty, kind: LocalKind::Owned, given: how == Passing::Own })
        });
        Launch { target: callee.map_or(RootTarget::Value, RootTarget::Function), args, result }
    }

    /// Gives the address of the new frame.
    fn create_frame(&mut self, dest: Local, launch: Launch, kind: StartKind) -> Operand {
        if let Some(rule) = self.policy.waits.forbids_starts() {
            let message = format!("{} may not start a frame or task", rule.subject());
            self.diagnostics.push(Diagnostic::error(self.span, message).help("start it outside"));
        }
        let (args, params): (Vec<Operand>, Vec<RootParam>) =
            launch.args.into_iter().map(|(arg, param)| (self.pass(arg), param)).unzip();
        let loans = args.iter().zip(&params).filter(|(_, param)| param.kind != LocalKind::Owned);
        self.body.locals[dest].parents.extend(loans.filter_map(|(arg, _)| arg.local()));
        self.consume(&args);
        let root = Root { target: launch.target, params, result: launch.result, span: self.span };
        self.make(dest, Rvalue::Frame(Def::Root(root.into()).into(), kind, args));
        self.raw_frame(dest.into())
    }

    fn raw_frame(&mut self, mut handle: Place) -> Operand {
        while !matches!(self.place_ty(&handle).kind(), TyKind::Ptr(_)) {
            handle.path.push(Step::Field(0));
        }
        Operand::Read(self.compute(self.types.raw_frame.ptr(), Rvalue::Bits(handle)))
    }

    pub(super) fn hand_over(&mut self, frame: Operand) {
        let (plain, after) = (self.new_block(), self.new_block());
        if self.policy.waits == Waits::Freely && self.body.machine.is_none() {
            self.require(Operand::Const(Const::Suspends), plain);
            let policy = WaitPolicy { waits: Waits::IfSuspending, ..self.policy };
            self.with_policy(policy, |this| this.call_lang_void(LangFn::HandOver, [frame.clone()]));
            self.end(End::Goto(after), plain);
        }
        self.call_lang_void(LangFn::HandOverPlain, [frame]);
        self.goto(after);
    }

    pub(super) fn root(&mut self, root: &Root) {
        self.span = root.span;
        let (returned, unwound) = self.with_exits(root.result, |this| {
            let mut args = Vec::new();
            for param in &root.params {
                let local = this.parameter(param.ty, param.kind);
                if param.kind == LocalKind::Owned {
                    this.schedule_drop(local);
                }
                if param.kind == LocalKind::Lent && matches!(param.ty.kind(), TyKind::Fn(..)) {
                    this.lent_functions.insert(local, None);
                }
                args.push(if param.given { Operand::Move(local) } else { Operand::Read(local) });
            }
            let frame = this.current_frame();
            let wanted = this.call_lang(LangFn::FrameBegin, &[], [frame]);
            let unwanted = this.not(Operand::Read(wanted));
            this.when(unwanted, Self::leave);
            match &root.target {
                RootTarget::Function(callee) => {
                    this.promote_further(callee, &mut args, |_, index| root.params[index].ty);
                    this.call_named(RESULT, callee, args, Target::Outermost)
                }
                RootTarget::Block(def) => this.call_target(RESULT, Target::Outermost(def.clone()), args),
                RootTarget::Value => this.call_value(RESULT, args),
            }
        });
        // Only printing an orphan's error can fail from here on, and nothing is left to unwind to.
        let nowhere = self.new_block();
        let ignored = self.temporary(self.types.exit);
        self.push_handler(nowhere, ignored);
        self.block = nowhere;
        self.call_lang_void(LangFn::ExitFatally, [Operand::Read(ignored)]);
        self.block = returned;
        let frame = self.current_frame();
        self.call_lang(LangFn::FrameReturn, &[root.result], [frame, Operand::Move(RESULT)]);
        self.end(End::Return, unwound);
        let frame = self.current_frame();
        self.call_lang_void(LangFn::FrameLeave, [frame.clone()]);
        self.call_lang_void(LangFn::FrameEnd, [frame, Operand::Move(EXIT)]);
        self.diverge(End::Finish);
    }

    pub(super) fn current_frame(&mut self) -> Operand {
        Operand::Read(self.compute(self.types.raw_frame.ptr(), Rvalue::CurrentFrame))
    }

    pub(super) fn leave(&mut self) {
        let exit = self.call_lang(LangFn::ExitCancelled, &[], []);
        self.raise(Operand::Move(exit), Source::Cancellation);
    }

    pub(super) fn select(&mut self, dest: Local, expr: ExprId, arms: &[SelectArm], otherwise: Option<ExprId>) {
        self.call_lang(LangFn::FrameOutsideUpdate, &[], []);
        let head = self.open_scope();
        let limit = self.call_lang(LangFn::NoTimeLimit, &[], []);
        // All guards and arguments come first, so that no arm is running while another's are evaluated.
        let evaluated: Vec<_> = arms.iter().map(|arm| self.evaluate_arm(expr, arm, limit)).collect();
        let results: Vec<Ty> = evaluated.iter().map(|(_, launch, _)| launch.result).collect();
        let running = self.open_scope();
        let (mut frames, mut addresses, mut awaited) = (Vec::new(), Vec::new(), Vec::new());
        for ((enabled, launch, handle), arm) in evaluated.into_iter().zip(arms) {
            self.span = arm.span;
            let frame = self.temporary(self.types.lang_type(LangType::Frame, &[launch.result]));
            let address = self.compute(self.types.address, Rvalue::Use(Operand::null()));
            if enabled.is_some() {
                self.body.guarded.insert(frame);
            }
            self.if_enabled(enabled, |this| {
                let raw = this.create_frame(frame, launch, StartKind::Frame);
                this.store(address, raw);
            });
            self.schedule_drop(frame);
            frames.push(frame);
            addresses.push(Operand::Read(address));
            awaited.push(handle);
        }
        self.span = self.expr(expr).span;
        let table = Ty::new(TyKind::Tuple(vec![self.types.address; arms.len()]));
        let table = self.compute(table, Rvalue::Aggregate(0, addresses));
        let table = Operand::Read(self.compute(self.types.address, Rvalue::Address(table.into())));
        let winner = self.call_lang(
            LangFn::SelectRun,
            &[],
            [table, Operand::int(arms.len() as i64), Operand::bool(otherwise.is_some()), Operand::Read(limit)],
        );
        let cases: Vec<(u64, BlockId)> = (0..arms.len() as u64).map(|index| (index, self.new_block())).collect();
        let (none, after, pending) = (self.new_block(), self.new_block(), self.pending());
        self.end(End::Switch(Operand::Read(winner), cases.clone(), none), none);
        match otherwise {
            Some(body) => {
                self.drop_losers(running, VOID);
                self.scoped(dest, |this| this.into(dest, body));
                self.end(End::Goto(after), after);
            }
            None => self.end(End::Unreachable, after),
        }
        for (index, arm) in arms.iter().enumerate() {
            self.restore(pending);
            (self.block, self.span) = (cases[index].1, arm.span);
            let mut value = self.take_outcome(frames[index].into(), results[index]);
            if let Some(handle) = &awaited[index] {
                value = self.take_outcome(handle.clone(), arguments(self.place_ty(handle))[0]);
            }
            self.drop_losers(running, value);
            if let Some(frame) = awaited[index].as_ref().and_then(Place::whole) {
                self.drop_frame_temporaries(frame, value);
            }
            self.scoped(dest, |this| {
                this.schedule_drop(value);
                this.own_pattern(&arm.pattern, value);
                this.into(dest, arm.body);
            });
            self.end(End::Goto(after), after);
        }
        self.merge_scope(running);
        self.close_scope(head, dest);
    }

    /// Gives the arm's guard, its call, and the handle that it awaits.
    fn evaluate_arm(
        &mut self,
        whole: ExprId,
        arm: &SelectArm,
        limit: Local,
    ) -> (Option<Operand>, Launch, Option<Place>) {
        self.span = arm.span;
        let enabled = arm.guard.map(|guard| self.condition(guard));
        let (launch, handle) = self.if_enabled(enabled.clone(), |this| match arm.operation {
            SelectOperation::Call(operation) => {
                let ExprKind::Call(call) = &this.expr(operation).kind else { unreachable!("an arm is a call") };
                let launch = this.evaluate_launch(call, StartKind::Frame, whole, this.ty(operation));
                (this.with_time_limit(launch, limit), None)
            }
            SelectOperation::Await(handle) => {
                let (ty, place) = (this.ty(handle), this.place(handle, false));
                let target = RootTarget::Function(this.types.hook(ty, Hook::Watch).expect("a frame or task"));
                let args =
                    vec![(Argument::Awaited(place.clone()), RootParam { ty, kind: LocalKind::Lent, given: false })];
                (Launch { target, args, result: Ty::void() }, Some(place))
            }
        });
        (enabled, launch, handle)
    }

    /// Turns an arm that only sleeps into a time limit, which counts from now and not from when the arm starts.
    /// `soonest` is the variable that holds the `select`'s first limit. Any other arm is returned as it is.
    fn with_time_limit(&mut self, launch: Launch, soonest: Local) -> Launch {
        let RootTarget::Function(callee) = &launch.target else { return launch };
        let sleeps = [(LangFn::Sleep, LangFn::TimeLimitAfter), (LangFn::SleepUntil, LangFn::TimeLimitAt)];
        let Some((_, make_limit)) = sleeps.into_iter().find(|(sleep, _)| *callee == self.types.lang(*sleep, &[]))
        else {
            return launch;
        };
        let time: Vec<Operand> = launch.args.into_iter().map(|(arg, _)| self.pass(arg)).collect();
        let limit = self.call_lang(make_limit, &[], time);
        let sooner = self.call_lang(LangFn::SoonerTimeLimit, &[], [Operand::Read(soonest), Operand::Read(limit)]);
        self.store(soonest, Operand::Read(sooner));
        let param = RootParam { ty: self.body.locals[limit].ty, kind: LocalKind::Owned, given: false };
        Launch {
            target: RootTarget::Function(self.types.lang(LangFn::WaitForTimeLimit, &[])),
            args: vec![(Argument::Ready(Operand::Read(limit)), param)],
            result: launch.result,
        }
    }

    /// The temporaries of `inside` outlive the branch.
    fn if_enabled<T>(&mut self, enabled: Option<Operand>, inside: impl FnOnce(&mut Self) -> T) -> T {
        let Some(enabled) = enabled else { return inside(self) };
        let (after, scope) = (self.new_block(), self.open_scope());
        self.require(enabled, after);
        let outside = self.body.locals.len();
        let result = inside(self);
        self.body.locals.keys().skip(outside).for_each(|local| _ = self.body.guarded.insert(local));
        self.goto(after);
        self.merge_scope(scope);
        result
    }

    /// The result of a frame or task that has ended, with no owner yet.
    fn take_outcome(&mut self, handle: Place, result: Ty) -> Local {
        let ty = self.place_ty(&handle);
        let (taken, value) = (self.temporary(ty), self.temporary(result));
        self.move_into(taken, handle);
        self.call_hook(value, ty, Hook::Take, vec![Operand::Move(taken)]);
        value
    }

    pub(super) fn suspend(&mut self, block: ExprId) {
        self.call_lang_void(LangFn::SuspendBegin, []);
        self.scoped(VOID, |this| {
            this.schedule(Cleanup::Call { normal: LangFn::SuspendEnd, unwinding: LangFn::SuspendAbort, arg: None });
            // A stricter rule stays in force.
            let rule = this.policy.waits.forbids_starts().unwrap_or(Rule::SuspendBlock);
            let policy = WaitPolicy { waits: Waits::Never(rule), ..this.policy };
            let (exit, after) = this.handling(VOID, |this| this.with_policy(policy, |this| this.discard(block)));
            let unwind = this.edge();
            this.end(End::Forward { exit, missed: Vec::new(), may_throw: false, unwind }, after);
        });
    }

    pub(super) fn blocking(&mut self, dest: Local, block: ExprId) {
        self.call_lang_void(LangFn::BlockingBegin, []);
        self.scoped(dest, |this| {
            this.schedule(Cleanup::Call { normal: LangFn::BlockingEnd, unwinding: LangFn::BlockingEnd, arg: None });
            let policy = WaitPolicy { waits: Waits::Never(Rule::Blocking), ..this.policy };
            this.with_policy(policy, |this| this.scoped(dest, |this| this.into(dest, block)));
        });
    }
}
