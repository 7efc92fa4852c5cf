//! Calls of C, and the bodies through which C calls back.

use bide_lir::{Conversion, Op};
use bide_types::items::{Callee, FnId};
use bide_types::lang::LangFn;
use bide_types::ty::{FloatTy, IntTy, Ty, TyKind};

use super::Builder;
use super::arithmetic::bits_conversion;
use crate::ir::*;

const C_INT: IntTy = IntTy { bits: 32, signed: true };

impl Builder<'_> {
    /// If the callee is variadic, gives C's promotions to the arguments for its `...`.
    pub(super) fn promote_further(&mut self, callee: &Callee, args: &mut [Operand], ty: impl Fn(&Self, usize) -> Ty) {
        let function = &self.types.program.functions[callee.func];
        for index in if function.is_variadic { function.params.len()..args.len() } else { 0..0 } {
            args[index] = self.promote(args[index].clone(), ty(self, index));
        }
    }

    /// The result is in a local.
    fn promote(&mut self, value: Operand, ty: Ty) -> Operand {
        let int = Ty::new(TyKind::Int(C_INT));
        match ty.kind() {
            TyKind::Float(FloatTy::F32) => self.low(Op::Convert(Conversion::Float), [value], Ty::float()),
            TyKind::Bool | TyKind::Int(IntTy { bits: ..32, .. }) => {
                self.low(Op::Convert(bits_conversion(ty, int)), [value], int)
            }
            _ => Operand::Read(self.in_local(value, ty)),
        }
    }

    /// Nothing can unwind through C, so a panic that reaches this body stops the program.
    pub(super) fn callback(&mut self, func: FnId) {
        let function = &self.types.program.functions[func];
        self.span = function.span;
        self.policy.waits = Waits::Never(Rule::Callback);
        let (returned, unwound) = self.with_exits(function.result, |this| {
            let args = function.params.iter().map(|it| Operand::Read(this.parameter(it.ty, LocalKind::Lent))).collect();
            let is_guest = this.call_lang(LangFn::CallbackEnter, &[], []);
            this.call_function(RESULT, &Callee { func, args: Vec::new() }, args);
            this.call_lang_void(LangFn::CallbackLeave, [Operand::Read(is_guest)]);
        });
        self.body.blocks[returned].end = End::Return;
        let (nowhere, ignored) = (self.new_block(), self.temporary(self.types.exit));
        self.push_handler(nowhere, ignored);
        (self.block, self.policy.waits) = (unwound, Waits::Now);
        self.call_lang(LangFn::ExitFatally, &[], [Operand::Read(EXIT)]);
    }
}
