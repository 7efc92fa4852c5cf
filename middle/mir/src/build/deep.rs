//! Lets recursion over a value go as deep as the value does.
//!
//! Drop glue, derived methods and `@deep` functions recurse on the native stack until that is nearly full, and then
//! continue on a fresh one. So their depth is bounded by memory, and the order of their work never changes.

use bide_types::lang::LangFn;
use bide_types::ty::Ty;

use super::{Builder, WaitPolicy};
use crate::ir::*;

impl Builder<'_> {
    /// Builds the start of `def`, whose parameters have been declared: if the stack is nearly full, it calls itself
    /// on a fresh one and returns the result. The first parameter is the value that it recurses over.
    pub(super) fn restart_on_fresh_stack_if_low(&mut self, def: Def) {
        let pass = |&param: &Local| match self.body.locals[param].kind {
            LocalKind::Owned => Operand::Move(param),
            _ => Operand::Read(param),
        };
        let args = self.body.params.iter().map(pass).collect();
        let ty = self.body.locals[self.body.params[0]].ty;
        self.finish_on_fresh_stack_if_low(ty, |this| this.call_target(RESULT, Target::Def(def), args));
    }

    /// Builds a test of the stack, in a body that recurses over a `ty`. If the stack is nearly full, the call or drop
    /// that `rest` builds runs on a fresh one, and then the body returns. An error or a panic unwinds as usual.
    pub(super) fn finish_on_fresh_stack_if_low(&mut self, ty: Ty, rest: impl FnOnce(&mut Self)) {
        self.when(Operand::Const(Const::RecursesNatively), |this| {
            let is_low = this.call_lang(LangFn::StackIsLow, &[ty], []);
            this.when(Operand::Read(is_low), |this| {
                this.with_policy(WaitPolicy { waits: Waits::Afar, ..this.policy }, rest);
                this.jump(this.returns);
            });
        });
    }
}
