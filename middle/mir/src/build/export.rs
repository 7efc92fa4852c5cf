//! The body of an export: the function's own, with its arguments and its result in the host's record.

use bide_types::hir::LocalId;
use bide_types::items::Callee;
use bide_types::lang::LangType;
use bide_types::ty::Ty;

use super::Builder;
use crate::exports::{access, arguments_type, record};
use crate::interface::Access;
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
            let layout = record(this.types, arguments_type(this.types, function), function.result);
            let record = Place::from(this.compute(layout.ptr(), address)).then(Step::Deref);
            let (result, pending) = (this.temporary(function.result), this.pending());
            let done = this.jump_target(result);
            let returns = std::mem::replace(&mut this.returns, done);
            let mut params = Vec::new();
            for (index, &variable) in (0..).zip(&this.hir().params) {
                let argument = record.then(Step::Field(0)).then(Step::Field(index));
                let access = access(this.types, function, index as usize);
                params.push(this.exported_parameter(variable, argument, access, function.is_generator));
            }
            this.function_body(callee, params);
            this.jump(done);
            this.restore(pending);
            (this.block, this.returns) = (done.block, returns);
            this.store(record.then(Step::Field(1)), Operand::Move(result));
        });
    }

    /// `argument` holds the value, or if the call has an `access` to it, the address of an object.
    fn exported_parameter(&mut self, variable: LocalId, argument: Place, access: Option<Access>, keeps: bool) -> Local {
        let place = if access.is_some() {
            let address = self.compute(self.hir().locals[variable].ty.ptr(), Rvalue::Bits(argument));
            Place::from(address).then(Step::Deref)
        } else {
            argument
        };
        let kind = match access {
            Some(Access::Shared) if !keeps => LocalKind::Lent,
            Some(Access::Exclusive) => LocalKind::Mut,
            _ => LocalKind::Owned,
        };
        let local = self.variable(variable, kind, Role::Parameter);
        if kind != LocalKind::Owned {
            self.bind(local, place, kind == LocalKind::Mut);
            return local;
        }
        if access == Some(Access::Shared) {
            self.assign(local, Rvalue::Copy(place));
        } else {
            self.assign(local, Rvalue::Bits(place));
            self.emit(Statement::Adopt(local));
        }
        self.schedule_drop(local);
        local
    }
}
