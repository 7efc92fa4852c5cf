//! The body of an export: the function's own, with its arguments and its result in the host's record.

use bide_types::items::Callee;
use bide_types::lang::LangType;
use bide_types::ty::Ty;

use super::Builder;
use crate::exports::record_type;
use crate::ir::*;

impl Builder<'_> {
    /// A function value of type `fn(HostCall)`. It owns the arguments from its first step, and writes the result
    /// only once nothing can unwind.
    pub(super) fn export(&mut self, callee: &Callee) {
        let function = &self.types.program.functions[callee.func];
        self.span = function.span;
        self.policy = self.policy_of(callee);
        self.returning(Ty::void(), |this| {
            this.parameter(this.types.address, LocalKind::Owned);
            let call = this.parameter(this.types.lang_type(LangType::HostCall, &[]), LocalKind::Owned);
            let address = Rvalue::Bits(Place::from(call).then(Step::Field(0)));
            let record = Place::from(this.compute(record_type(this.types, function).ptr(), address)).then(Step::Deref);
            let (result, pending) = (this.temporary(function.result), this.pending());
            let done = this.jump_target(result);
            let returns = std::mem::replace(&mut this.returns, done);
            let mut params = Vec::new();
            for (index, &variable) in (0..).zip(&this.hir().params) {
                let local = this.variable(variable, LocalKind::Owned, Role::Parameter);
                this.assign(local, Rvalue::Bits(record.then(Step::Field(0)).then(Step::Field(index))));
                this.emit(Statement::Adopt(local));
                this.schedule_drop(local);
                params.push(local);
            }
            this.function_body(callee, params);
            this.jump(done);
            this.restore(pending);
            (this.block, this.returns) = (done.block, returns);
            this.store(record.then(Step::Field(1)), Operand::Move(result));
        });
    }
}
