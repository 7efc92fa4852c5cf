//! The bodies of named functions and of globals.

use bide_syntax::Diagnostic;
use bide_types::hir::LocalId;
use bide_types::items::{Callee, FnKind};
use bide_types::lang::Attribute;
use bide_types::ty::Ty;

use super::signature::{Passing, passing};
use super::{Builder, WaitPolicy};
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn function(&mut self, callee: &Callee) {
        let function = &self.types.program.functions[callee.func];
        self.span = function.span;
        let receiver = function.params.first().and_then(|param| self.types.adt(param.ty));
        let is_release = receiver.is_some_and(|adt| adt.release == Some(callee.func));
        self.body.is_glue = is_release || function.attrs.has(Attribute::Glue);
        // The compiler lends these their arguments, and a generator would take them.
        if function.is_generator && function.must_not_suspend {
            let message = format!("`{}` may not be a generator", function.path);
            self.diagnostics
                .push(Diagnostic::error(self.span, message).help("move its `yield`s into another function"));
        }
        if !function.in_std && !callee.args.is_empty() {
            self.check_literals();
        }
        self.policy = self.policy_of(callee);
        self.returning(self.types.result(callee), |this| {
            let params = this.declared_parameters(callee);
            if function.attrs.has(Attribute::Track) {
                this.body.caller = Some(this.parameter(this.types.address, LocalKind::Owned));
            }
            // Plain memory holds no error, and if it nests by itself, its own glue tests the stack.
            if function.attrs.has(Attribute::Deep) && callee.args.iter().all(|&arg| this.types.facts(arg).observable) {
                this.restart_on_fresh_stack_if_low(Def::Function(callee.clone()));
            }
            this.function_body(callee, params);
        });
    }

    pub(super) fn function_body(&mut self, callee: &Callee, params: Vec<Local>) {
        let result = self.returns.value;
        if self.types.program.functions[callee.func].is_generator {
            self.make_machine(result, callee, params);
        } else if self.types.program.functions[callee.func].kind == FnKind::Required {
            // No program runs this, but a summary of generic code may reach it.
            self.diverge(End::Unreachable);
        } else {
            self.hir().params.iter().for_each(|&variable| self.copy_if_written(variable));
            self.scoped(result, |this| this.into(result, this.hir().value));
        }
    }

    /// An `own` parameter that needs no drop may be the caller's very value, passed by its address.
    pub(super) fn copy_if_written(&mut self, parameter: LocalId) {
        let given = self.variables[&parameter];
        let LocalDecl { ty, kind, .. } = self.body.locals[given];
        let may_be_shared = kind == LocalKind::Owned && !self.types.needs_drop(ty) && super::scalar_type(ty).is_none();
        if may_be_shared && self.uses.is_written(parameter) {
            let copy = self.compute(ty, Rvalue::Bits(given.into()));
            self.body.locals[given].name.clear();
            self.name(parameter, copy);
        }
    }

    /// The checker has done this for the literals whose type is not a parameter.
    fn check_literals(&mut self) {
        for expr in self.hir().exprs.values().filter(|expr| expr.ty.has_params()) {
            self.diagnostics.extend(self.types.program.literal_out_of_range(expr, self.concrete(expr.ty)));
        }
    }

    pub(super) fn policy_of(&self, callee: &Callee) -> WaitPolicy {
        let function = &self.types.program.functions[callee.func];
        let waits = match (function.nosuspend, function.must_not_suspend) {
            _ if function.is_callback => Waits::Never(Rule::Callback),
            (true, _) => Waits::Never(Rule::Promise),
            (false, true) => Waits::Never(Rule::Structural),
            (false, false) => Waits::Freely,
        };
        WaitPolicy { waits, drops_now: function.nosuspend || function.is_drop_now || function.is_callback }
    }

    pub(super) fn declared_parameters(&mut self, callee: &Callee) -> Vec<Local> {
        let share = self.types.shared_receiver(callee).map(|object| self.passed_parameter(object, Passing::Own));
        let each = self.hir().params.iter().zip(passing(self.types, callee)).skip(share.is_some().into());
        share.into_iter().chain(each.map(|(&variable, how)| self.named_parameter(variable, how))).collect()
    }

    pub(super) fn named_parameter(&mut self, variable: LocalId, how: Passing) -> Local {
        let source = &self.hir().locals[variable];
        let outer = std::mem::replace(&mut self.span, source.span);
        let local = self.passed_parameter(self.concrete(source.ty), how);
        self.name(variable, local);
        self.span = outer;
        local
    }

    pub(super) fn passed_parameter(&mut self, ty: Ty, how: Passing) -> Local {
        let local = self.parameter(ty, how.local_kind());
        match how {
            Passing::Own => self.schedule_drop(local),
            Passing::Once => self.body.locals[local].role = Role::OnceFunction,
            _ => {}
        }
        local
    }

    /// Takes the arguments as the function's type passes them, and passes them on as the function itself wants.
    pub(super) fn adapter(&mut self, callee: &Callee) {
        let function = &self.types.program.functions[callee.func];
        self.span = function.span;
        let params: Vec<_> = function.params.iter().map(|param| (param.mode, param.ty.subst(&callee.args))).collect();
        let result = self.types.result(callee);
        let given = Passing::of_function_type(Ty::function(params.clone(), result));
        self.returning(result, |this| {
            this.parameter(this.types.address, LocalKind::Owned);
            let locals: Vec<_> = params.iter().zip(&given).map(|(p, &how)| this.passed_parameter(p.1, how)).collect();
            let mut args = Vec::new();
            for (index, wanted) in passing(this.types, callee).into_iter().enumerate() {
                let (local, param) = (locals[index], &function.params[index]);
                this.body.locals[local].name.clone_from(&param.name);
                if matches!(given[index], Passing::LentFunction | Passing::Once) && wanted != given[index] {
                    let message =
                        format!("`{}` cannot be a value here, as it may keep `{}`", function.path, param.name);
                    let help = "wrap it in a closure whose parameter is `own`";
                    let error = Diagnostic::error(param.span, message).help(help);
                    match given[index] {
                        Passing::Once => this.diagnostics.push(error),
                        // The environment is the first parameter.
                        _ => this.body.kept_functions.push(KeptFunction { parameter: index + 1, error }),
                    }
                }
                args.push(if wanted == Passing::Own { this.take(local.into()) } else { Operand::Read(local) });
            }
            this.call_function(RESULT, callee, args);
        });
    }

    pub(super) fn global(&mut self) {
        let value = self.hir().value;
        self.span = self.expr(value).span;
        self.policy.waits = Waits::Never(Rule::Global);
        self.returning(self.ty(value), |this| this.scoped(RESULT, |this| this.into(RESULT, value)));
    }

    /// Sets the globals that are stored.
    pub(super) fn set_globals(&mut self) {
        self.returning(Ty::void(), |this| {
            for (global, decl) in this.types.program.globals.iter().filter(|(_, decl)| decl.is_stored) {
                this.span = decl.span;
                let value = this.temporary(this.types.global(global));
                this.call_target(value, Target::Def(Def::Global(global)), Vec::new());
                this.store(Place { base: Base::Global(global), path: [].as_slice().into() }, Operand::Move(value));
            }
        });
    }
}
