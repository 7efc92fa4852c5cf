//! Generators: the function that makes a machine, and the body that the machine runs.
//!
//! Each pause has two ways on. Resuming passes a `Signal`; dropping takes the unwind edge as a cancellation would.

use bide_syntax::Diagnostic;
use bide_types::hir::{self, ExprId, ExprKind};
use bide_types::items::Callee;
use bide_types::lang::{LangFn, LangType};
use bide_types::ty::Ty;

use super::Builder;
use super::scope::Cleanup;
use super::signature::resolved;
use crate::ir::*;

/// The variants of the library's `Step`.
const ENDED: u32 = 0;
const YIELDED: u32 = 1;
const DELEGATED: u32 = 2;

impl<'a> Builder<'a> {
    fn adapters(&self) -> &'a hir::Generator {
        self.hir().generator.as_ref().expect("a generator")
    }

    fn machine_arguments(&self) -> [Ty; 2] {
        [self.concrete(self.adapters().input), self.concrete(self.adapters().output)]
    }

    fn has_init(&self) -> bool {
        self.hir().exprs.values().any(|expr| matches!(expr.kind, ExprKind::InitYield))
    }

    fn header_of(&mut self, machine: Local) -> Local {
        self.compute(self.types.address, Rvalue::Bits(Place::from(machine).then(Step::Field(0))))
    }

    pub(super) fn make_machine(&mut self, dest: Local, callee: &Callee, params: Vec<Local>) {
        let args: Vec<Operand> = params.into_iter().map(Operand::Move).collect();
        self.consume(&args);
        let ty = self.types.lang_type(LangType::Machine, &self.machine_arguments());
        let machine = self.compute(ty, Rvalue::Machine(Def::Generator(callee.clone()).into(), args));
        if self.has_init() {
            // If the body fails it has cleaned up after itself, and only its memory is left.
            let (header, below) = (self.header_of(machine), self.pending());
            self.schedule(Cleanup::Call { normal: LangFn::BideFree, unwinding: LangFn::BideFree, arg: Some(header) });
            self.emit(Statement::Forget(machine));
            self.enter_machine(machine, Operand::Read(header), Entry::Init);
            self.emit(Statement::Adopt(machine));
            self.restore(below);
        }
        let build = resolved(self.types, &self.adapters().build, self.type_arguments());
        self.call_function(dest, &build, vec![Operand::Move(machine)]);
    }

    /// Runs an entry that takes no signal and hands nothing out.
    pub(super) fn enter_machine(&mut self, machine: Local, header: Operand, entry: Entry) {
        let [input, output] = *crate::types::arguments(self.body.locals[machine].ty) else { unreachable!("a machine") };
        let signal = self.compute(self.types.lang_type(LangType::Signal, &[input]), Rvalue::Aggregate(0, Vec::new()));
        let step = self.temporary(self.types.lang_type(LangType::Step, &[output]));
        self.call_target(step, Target::Entry(machine, entry), vec![header, Operand::Move(signal)]);
        self.emit(Statement::Forget(step));
    }

    pub(super) fn generator(&mut self, callee: &Callee) {
        self.span = self.types.program.functions[callee.func].span;
        self.policy = self.policy_of(callee);
        let [input, output] = self.machine_arguments();
        let header = self.temporary(self.types.address);
        let signal = self.temporary(self.types.lang_type(LangType::Signal, &[input]));
        self.body.machine = Some(MachineLocals { header, signal });
        let (returned, unwound) = self.with_exits(self.types.lang_type(LangType::Step, &[output]), |this| {
            this.call_lang_void(LangFn::MachineBegin, [Operand::Read(header), Operand::Const(Const::OwnDescriptor)]);
            this.declared_parameters(callee);
            this.pause(Pause::Created { has_init: this.has_init() });
            if this.types.shared_receiver(callee).is_some() {
                this.lend_shared_receiver();
            }
            this.scoped(VOID, |this| this.discard(this.hir().value));
        });
        self.block = returned;
        self.assign(RESULT, Rvalue::Aggregate(ENDED, Vec::new()));
        self.end(End::Return, unwound);
        self.diverge(End::Unwind);
    }

    pub(super) fn generator_result(&mut self) {
        let on_return = resolved(self.types, &self.adapters().on_return, self.type_arguments());
        self.returning(self.machine_arguments()[1], |this| {
            this.parameter(this.types.address, LocalKind::Owned);
            this.call_function(RESULT, &on_return, Vec::new());
        });
    }

    pub(super) fn pause(&mut self, pause: Pause) {
        let (resume, dropped) = (self.new_block(), self.edge());
        self.end(End::Yield(Box::new(Yield { pause, resume, dropped })), resume);
    }

    fn signal(&self) -> Local {
        self.body.machine.expect("a generator").signal
    }

    pub(super) fn yield_value(&mut self, dest: Local, value: ExprId) {
        let value = self.value(value);
        self.consume(std::slice::from_ref(&value));
        self.assign(RESULT, Rvalue::Aggregate(YIELDED, vec![value]));
        self.pause(Pause::Value);
        self.emit(Statement::Adopt(self.signal()));
        self.call_function(
            dest,
            &self.types.lang(LangFn::MachineReceive, &self.machine_arguments()),
            vec![Operand::Move(self.signal())],
        );
    }

    pub(super) fn yield_foreach(&mut self, machine: ExprId) {
        if let Some(args) = self.own_call(machine) {
            let args: Vec<Operand> = args.iter().map(|&arg| self.value(arg)).collect();
            self.consume(&args);
            let (next, unwind) = (self.new_block(), self.edge());
            return self.end(End::Recurse { args, next, unwind }, next);
        }
        if self.ty(machine) != self.types.lang_type(LangType::Machine, &self.machine_arguments()) {
            let error = Diagnostic::error(self.span, "`into_machine` gives another type of machine than `build` takes");
            return self.diagnostics.push(error);
        }
        let value = self.value(machine);
        let child = self.in_local(value, self.ty(machine));
        let type_args = self.machine_arguments();
        self.call_lang(LangFn::MachineCheckDelegate, &type_args, [Operand::Read(child)]);
        // From here the chain of machines owns the child; the local only says where it came from.
        let origin = self.temporary(self.ty(machine));
        self.store(origin, Operand::Move(child));
        self.emit(Statement::Forget(origin));
        let header = self.header_of(origin);
        self.assign(RESULT, Rvalue::Aggregate(DELEGATED, vec![Operand::Read(header)]));
        self.pause(Pause::Delegate(origin));
        self.call_lang(LangFn::MachineDelegated, &type_args, [Operand::Read(origin), Operand::Read(self.signal())]);
    }

    /// The arguments, if `machine` is this very generator called again with nothing that could tell a machine was
    /// not made for it.
    fn own_call(&self, machine: ExprId) -> Option<&'a [ExprId]> {
        let Some(Owner::Function(own)) = self.owner else { return None };
        let functions = &self.types.program.functions;
        let ExprKind::Call(unwrap) = &self.expr(machine).kind else { return None };
        let ExprKind::Call(call) = &self.expr(*unwrap.args.first()?).kind else { return None };
        let same = self.callee(call)? == *own && functions[self.adapters().build.func].in_std && !self.has_init();
        (same && call.args.iter().all(|&arg| self.types.facts(self.ty(arg)).carries.is_none())).then_some(&call.args)
    }
}
