//! Calls and their arguments.

use bide_syntax::Diagnostic;
use bide_types::hir::{self, ClosureKind, ExprId, ExprKind, LocalId};
use bide_types::items::{Callee, FnKind, Resolved};
use bide_types::lang::{Attribute, Hook, Intrinsic, LangFn};
use bide_types::ty::{Mode, Ty};

use super::Builder;
use super::closure::Snapshot;
use super::place::Prepared;
use super::signature::{Passing, passing, resolved};
use crate::ir::*;

/// An argument that has been evaluated, but whose place has not been located.
pub(super) enum Argument {
    Ready(Operand),
    Place(Prepared, LocalKind),
    /// A lent or `once` closure, written in the call.
    Closure(ExprId, Vec<Snapshot>),
    /// A parameter that is a lent or `once` function.
    LentFunction(LocalId, ExprId),
    /// A `@Frame` that the callee ends.
    Frame(Local, ExprId),
    /// The handle of an `await` arm, which nothing else may use while the `select` runs.
    Awaited(Place),
}

impl Builder<'_> {
    pub(super) fn call(&mut self, dest: Local, expr: ExprId, call: &hir::Call) {
        let callee = self.callee(call);
        if let Some(callee) = &callee
            && (self.intrinsic_on_source(dest, callee, &call.args)
                || self.call_with_share(dest, expr, callee, &call.args))
        {
            return;
        }
        let evaluated =
            self.arguments(call, callee.as_ref(), expr, |this, arg, how, whole| this.argument(arg, how, whole));
        let mut ended = Vec::new();
        for arg in &evaluated {
            if let Argument::Frame(frame, expr) = *arg {
                ended.push(frame);
                if !callee.as_ref().is_some_and(|callee| self.ends_frames(callee)) {
                    self.refuse_moving_frame(self.expr(expr).span);
                }
            }
        }
        let mut args: Vec<Operand> = evaluated.into_iter().map(|arg| self.pass(arg)).collect();
        match callee {
            Some(callee) => {
                self.promote_further(&callee, &mut args, |this, index| this.ty(call.args[index]));
                self.call_function(dest, &callee, args)
            }
            None => self.call_value(dest, args),
        }
        ended.into_iter().for_each(|frame| self.drop_frame_temporaries(frame, dest));
    }

    /// Only these may be given a `@Frame`: its own methods, and `drop`.
    fn ends_frames(&self, callee: &Callee) -> bool {
        let function = &self.types.program.functions[callee.func];
        let is_method = function.params.first().is_some_and(|receiver| self.types.is_frame(receiver.ty));
        (function.in_std && is_method) || function.kind == FnKind::Intrinsic(Intrinsic::Drop)
    }

    pub(super) fn callee(&self, call: &hir::Call) -> Option<Callee> {
        match &call.target {
            hir::Target::Function(callee) => Some(resolved(self.types, callee, self.type_arguments())),
            hir::Target::Value(_) => None,
        }
    }

    /// Evaluates each argument with `each`. A function value that is called counts as the first.
    pub(super) fn arguments<T>(
        &mut self,
        call: &hir::Call,
        callee: Option<&Callee>,
        whole: ExprId,
        mut each: impl FnMut(&mut Self, ExprId, Passing, ExprId) -> T,
    ) -> Vec<T> {
        let (mut evaluated, how) = match (&call.target, callee) {
            (hir::Target::Value(function), _) => {
                (vec![each(self, *function, Passing::Once, whole)], Passing::of_function_type(self.ty(*function)))
            }
            (_, callee) => (Vec::new(), passing(self.types, callee.expect("a named callee"))),
        };
        // A variadic C function has more arguments than parameters.
        let how = how.into_iter().chain(std::iter::repeat(Passing::Lent));
        for (index, (&arg, how)) in call.args.iter().zip(how).enumerate() {
            evaluated.push(each(self, arg, how, whole));
            if index == 0 {
                self.mark_method(arg);
            }
        }
        evaluated
    }

    pub(super) fn argument(&mut self, expr: ExprId, how: Passing, whole: ExprId) -> Argument {
        match (&self.expr(expr).kind, how) {
            (&ExprKind::Local(variable), _) if let Some(mode) = self.uses.lent_function(variable) => {
                if how == Passing::Once || (how == Passing::LentFunction && mode == Mode::Read) {
                    return Argument::LentFunction(variable, expr);
                }
                Argument::Ready(self.value(expr))
            }
            (ExprKind::Closure(closure), _) if matches!(closure.kind, ClosureKind::Lent | ClosureKind::Once) => {
                Argument::Closure(expr, self.snapshots(expr, whole))
            }
            (ExprKind::Local(variable), Passing::Own) if self.types.is_frame(self.ty(expr)) => {
                Argument::Frame(self.variables[variable], expr)
            }
            (_, Passing::Own) => Argument::Ready(self.value(expr)),
            (_, Passing::Mut) => Argument::Place(self.prepare(expr, whole), LocalKind::Mut),
            _ => self.lent_argument(expr, whole),
        }
    }

    /// A copyable place is lent only if nothing in `whole` could show that it was not copied.
    pub(super) fn lent_argument(&mut self, expr: ExprId, whole: ExprId) -> Argument {
        let ty = self.ty(expr);
        let is_scalar = super::scalar_type(ty).is_some();
        if self.is_place(expr) && !is_scalar && (self.types.moves(ty) || !self.uses.disturbs(self.hir(), whole, expr)) {
            return Argument::Place(self.prepare(expr, whole), LocalKind::Lent);
        }
        Argument::Ready(self.value(expr).lent())
    }

    pub(super) fn pass(&mut self, argument: Argument) -> Operand {
        let outer = self.span;
        let operand = match argument {
            Argument::Ready(operand) => operand,
            Argument::Place(prepared, kind) => {
                self.span = prepared.span;
                let place = self.locate(prepared, kind == LocalKind::Mut);
                Operand::Read(self.lend(place, kind))
            }
            Argument::Closure(expr, snapshots) => {
                self.span = self.expr(expr).span;
                Operand::Read(self.lent_closure(expr, &snapshots))
            }
            Argument::LentFunction(variable, expr) => {
                self.span = self.expr(expr).span;
                Operand::Read(self.lend_function(variable))
            }
            Argument::Frame(frame, expr) => {
                self.span = self.expr(expr).span;
                let handle = self.temporary(self.ty(expr));
                self.move_into(handle, frame.into());
                Operand::Move(handle)
            }
            Argument::Awaited(handle) => {
                let loan = self.local(self.place_ty(&handle), LocalKind::Lent, Role::Argument);
                self.bind(loan, handle, true);
                Operand::Read(loan)
            }
        };
        self.span = outer;
        operand
    }

    /// A lent function goes to one user at a time, and a `once` function to one user ever.
    pub(super) fn lend_function(&mut self, variable: LocalId) -> Local {
        let source = self.variables[&variable];
        let ty = self.body.locals[source].ty;
        if self.uses.lent_function(variable) == Some(Mode::Read) {
            let local = self.local(ty, LocalKind::Lent, Role::Argument);
            self.bind(local, source.into(), true);
            let parameter = self.body.params.iter().position(|&param| param == source);
            self.lent_functions.insert(local, parameter.filter(|_| self.uses.is_in_closure(variable)));
            return local;
        }
        if self.body.locals[source].kind != LocalKind::Owned {
            let message =
                format!("`{}` may be called only once, but this closure may run again", self.body.locals[source].name);
            self.diagnostics.push(Diagnostic::error(self.span, message).help("pass the closure to a `once` parameter"));
        }
        self.compute(ty, Rvalue::Move(source.into()))
    }

    pub(super) fn call_function(&mut self, dest: Local, callee: &Callee, args: Vec<Operand>) {
        self.call_named(dest, callee, args, Target::Def);
    }

    pub(super) fn call_named(
        &mut self,
        dest: Local,
        callee: &Callee,
        mut args: Vec<Operand>,
        target: fn(Def) -> Target,
    ) {
        let callee = if callee.args.is_empty() || callee.args.iter().any(|arg| arg.has_params()) {
            callee.clone()
        } else {
            match self.types.program.resolve(callee) {
                Resolved::Function(function) => function,
                Resolved::Dynamic => return self.call_target(dest, target(Def::Dispatch(callee.clone())), args),
                Resolved::Structural(method, ty) => {
                    return self.call_target(dest, Target::Def(Def::Structural(method, ty)), args);
                }
            }
        };
        let function = &self.types.program.functions[callee.func];
        match function.kind {
            FnKind::Intrinsic(intrinsic) => self.intrinsic(dest, intrinsic, &callee, args),
            FnKind::Extern => self.call_target(dest, Target::Extern(callee.func), args),
            FnKind::Defined | FnKind::Required => {
                let callee = if function.attrs.has(Attribute::Untyped) {
                    Callee { args: vec![Ty::u8()], ..callee }
                } else {
                    callee
                };
                args.extend(function.attrs.has(Attribute::Track).then_some(Operand::Const(Const::Site(self.span))));
                self.call_target(dest, target(Def::Function(callee)), args);
            }
        }
    }

    /// Calls `args[0]` with the rest.
    pub(super) fn call_value(&mut self, dest: Local, mut args: Vec<Operand>) {
        let function = args[0].local().expect("no function value is a constant");
        let env = self.compute(self.types.address, Rvalue::Bits(Place::from(function).then(Step::Field(0))));
        args[0] = Operand::Read(env);
        let mut policy = self.policy;
        if let Some(Owner::Function(callee)) = self.owner
            && self.types.program.functions[callee.func].attrs.has(Attribute::PlainClosure)
        {
            policy.waits = Waits::Never(Rule::CellUpdate);
        }
        self.consume(&args);
        let unwind = self.edge();
        self.with_policy(policy, |this| this.call_with(dest, Target::Entry(function, Entry::Call), args, unwind));
    }

    pub(super) fn call_target(&mut self, dest: Local, target: Target, args: Vec<Operand>) {
        self.consume(&args);
        let unwind = self.edge();
        self.call_with(dest, target, args, unwind);
    }

    fn call_with(&mut self, dest: Local, target: Target, args: Vec<Operand>, unwind: Edge) {
        let next = self.new_block();
        let lent = |(argument, arg): (usize, &Operand)| {
            Some(LentFunction { argument, parameter: *self.lent_functions.get(&arg.local()?)? })
        };
        let lent_functions = match target {
            Target::Entry(..) => args.iter().enumerate().filter_map(lent).collect(),
            _ => Default::default(),
        };
        self.end(
            End::Call(Box::new(Call { target, args, lent_functions, dest, waits: self.policy.waits, next, unwind })),
            next,
        );
    }

    pub(super) fn call_hook(&mut self, dest: Local, ty: Ty, hook: Hook, args: Vec<Operand>) {
        let callee =
            self.types.hook(ty, hook).unwrap_or_else(|| panic!("the library lacks the method `{}`", hook.name()));
        self.call_function(dest, &callee, args);
    }

    /// Calls a library function, and gives a result that nothing will drop.
    pub(super) fn call_lang(
        &mut self,
        item: LangFn,
        type_args: &[Ty],
        args: impl IntoIterator<Item = Operand>,
    ) -> Local {
        let callee = self.types.lang(item, type_args);
        let result = self.temporary(self.types.result(&callee));
        self.call_function(result, &callee, args.into_iter().collect());
        result
    }

    pub(super) fn call_lang_void(&mut self, item: LangFn, args: impl IntoIterator<Item = Operand>) {
        self.call_function(VOID, &self.types.lang(item, &[]), args.into_iter().collect());
    }
}
