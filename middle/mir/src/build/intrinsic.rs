//! The functions of `std/core/intrinsics.bide`.

use bide_lir::{AtomicOp, BinaryOp, CheckedOp, Comparison, Conversion, Number, Op, Ordering, UnaryOp};
use bide_types::hir::{self, ExprId, ExprKind};
use bide_types::items::{Callee, FnKind};
use bide_types::lang::{Attribute, Intrinsic, LangFn};
use bide_types::ty::Ty;

use super::Builder;
use super::arithmetic::{bits_conversion, number};
use crate::ir::*;

impl Builder<'_> {
    fn as_intrinsic(&self, callee: &Callee) -> Option<Intrinsic> {
        let FnKind::Intrinsic(intrinsic) = self.types.program.functions[callee.func].kind else { return None };
        Some(intrinsic)
    }

    /// The value of a condition that depends only on types.
    pub(super) fn type_test(&self, expr: ExprId) -> Option<bool> {
        match &self.expr(expr).kind {
            ExprKind::Unary(hir::UnaryOp::Not, inner) => self.type_test(*inner).map(|known| !known),
            ExprKind::Call(call) if call.args.is_empty() => self.ask_about_types(&self.callee(call)?),
            _ => None,
        }
    }

    fn ask_about_types(&self, callee: &Callee) -> Option<bool> {
        Some(match self.as_intrinsic(callee)? {
            Intrinsic::IsMove => self.types.moves(callee.args[0]),
            Intrinsic::NeedsDrop => self.types.needs_drop(callee.args[0]),
            Intrinsic::IsSigned => number(callee.args[0]) != Number::Unsigned,
            Intrinsic::SameType => callee.args[0] == callee.args[1],
            _ => return None,
        })
    }

    /// Builds an intrinsic that needs its argument as written, and says whether this was one.
    pub(super) fn intrinsic_on_source(&mut self, dest: Local, callee: &Callee, args: &[ExprId]) -> bool {
        let Some(intrinsic @ (Intrinsic::AddressOf | Intrinsic::AddressOfMut)) = self.as_intrinsic(callee) else {
            return false;
        };
        let place = self.place(args[0], intrinsic == Intrinsic::AddressOfMut);
        if let Some(local) = place.local().filter(|_| !place.path.contains(&Step::Deref)) {
            self.body.locals[local].pinned = true;
        }
        self.assign(dest, Rvalue::Address(place));
        true
    }

    pub(super) fn intrinsic(&mut self, dest: Local, intrinsic: Intrinsic, callee: &Callee, args: Vec<Operand>) {
        let ty = callee.args.first().copied().unwrap_or(Ty::void());
        if let Some(op) = machine_operation(intrinsic, &callee.args) {
            return match op {
                Op::Atomic(AtomicOp::Store, _) => self.low_into(op, args, &[]),
                Op::Checked { .. } => {
                    let results = [self.temporary(ty), self.temporary(Ty::bool())];
                    self.low_into(op, args, &results);
                    self.assign(dest, Rvalue::Aggregate(0, results.map(Operand::Read).to_vec()));
                }
                _ => self.low_into(op, args, &[dest]),
            };
        }
        let constant = match intrinsic {
            _ if let Some(known) = self.ask_about_types(callee) => return self.store(dest, Operand::bool(known)),
            Intrinsic::TypeId => Const::TypeId(ty),
            Intrinsic::IsTesting => return self.store(dest, Operand::bool(!self.types.tests.is_empty())),
            Intrinsic::SizeOf => Const::SizeOf(ty),
            Intrinsic::IsCopied => Const::IsCounted(ty),
            Intrinsic::HasAlignedItems => Const::Reaches(Attribute::AlignsItems),
            Intrinsic::HasCallbacks => Const::Reaches(Attribute::Callbacks),
            Intrinsic::HasLocals => Const::Reaches(Attribute::Locals),
            Intrinsic::HasThreads => Const::Reaches(Attribute::Threads),
            Intrinsic::IsOptimised => Const::IsOptimised,
            Intrinsic::Caller => Const::Site(self.span),
            Intrinsic::Null => return self.store(dest, Operand::null()),
            Intrinsic::IsNull => {
                return self.low_into(
                    Op::Compare(Comparison::Eq, Number::Unsigned),
                    [args[0].clone(), Operand::null()],
                    &[dest],
                );
            }
            Intrinsic::Zeroed => Const::Zeroed(ty),
            Intrinsic::CVariable if let Operand::Const(Const::Str(name)) = &args[0] => Const::CVariable(name.clone()),
            Intrinsic::GlobalsMemory => {
                let parts = [Const::Globals, Const::GlobalsSize].map(Operand::Const).to_vec();
                return self.assign(dest, Rvalue::Aggregate(0, parts));
            }
            Intrinsic::Drop
            | Intrinsic::Forget
            | Intrinsic::Offset
            | Intrinsic::ElementOf
            | Intrinsic::MoveFrom
            | Intrinsic::MoveTo
            | Intrinsic::MoveElements
            | Intrinsic::DropElements => {
                return self.memory_intrinsic(dest, intrinsic, ty, args);
            }
            _ => return self.control_intrinsic(dest, intrinsic, ty, args),
        };
        self.store(dest, Operand::Const(constant));
    }

    fn memory_intrinsic(&mut self, dest: Local, intrinsic: Intrinsic, ty: Ty, args: Vec<Operand>) {
        let target = |this: &mut Self| Place::from(this.in_local(args[0].clone(), ty.ptr())).then(Step::Deref);
        let bytes = |this: &mut Self, count: &Operand| {
            this.low(Op::Binary(BinaryOp::Mul), [count.clone(), Operand::Const(Const::SizeOf(ty))], Ty::int())
        };
        match intrinsic {
            Intrinsic::Drop | Intrinsic::Forget => {
                let value = self.temporary(ty);
                if let Some(copy) = args[0].local().filter(|&local| self.body.locals[local].name.is_empty()) {
                    self.body.locals[copy].role = Role::Dropped;
                }
                self.store(value, args[0].clone());
                if intrinsic == Intrinsic::Drop {
                    self.drop_place(value.into(), Path::Onward);
                } else {
                    self.emit(Statement::Forget(value));
                }
            }
            Intrinsic::Offset | Intrinsic::ElementOf => {
                let bytes = bytes(self, &args[1]);
                let op = if intrinsic == Intrinsic::Offset { Op::Offset } else { Op::Element(0) };
                self.low_into(op, [args[0].clone(), bytes], &[dest]);
            }
            Intrinsic::MoveFrom => {
                let place = target(self);
                self.assign(dest, Rvalue::Bits(place));
                self.emit(Statement::Adopt(dest));
            }
            Intrinsic::MoveTo => {
                let place = target(self);
                self.store(place, args[1].clone());
            }
            Intrinsic::MoveElements => {
                let bytes = bytes(self, &args[2]);
                self.low_into(Op::MemMove, [args[0].clone(), args[1].clone(), bytes], &[]);
            }
            _ if self.types.needs_drop(ty) => {
                let (place, next, unwind) = (target(self), self.new_block(), self.edge());
                self.drop_with(place, Some(args[1].clone()), Path::Onward, next, unwind);
            }
            _ => {}
        }
    }

    fn control_intrinsic(&mut self, dest: Local, intrinsic: Intrinsic, ty: Ty, mut args: Vec<Operand>) {
        let source = args.first().and_then(Operand::local).unwrap_or(VOID);
        match intrinsic {
            Intrinsic::Unreachable => self.diverge(End::Unreachable),
            Intrinsic::Panic => {
                let unwind = self.edge();
                self.diverge(End::Panic { message: args.remove(0), unwind });
            }
            Intrinsic::CurrentFrame => self.assign(dest, Rvalue::CurrentFrame),
            Intrinsic::SwitchOut => {
                let next = self.new_block();
                self.end(End::SwitchOut(next), next);
            }
            Intrinsic::Leave => self.leave(),
            Intrinsic::ExitFor => {
                let exit = self.error_exit(args.remove(0), ty);
                self.store(dest, Operand::Move(exit));
            }
            Intrinsic::RaiseAs => self.raise(args.remove(0), Source::Error(ty)),
            Intrinsic::RaiseInjected => self.raise(args.remove(0), Source::Injected(ty)),
            Intrinsic::RaiseFrom => self.raise(args.remove(1), Source::Entry(source, Entry::Call)),
            Intrinsic::RaiseFromDrop => self.raise(args.remove(1), Source::Entry(source, Entry::Drop)),
            Intrinsic::AllowThrow => self.emit(Statement::AllowThrow(ty)),
            Intrinsic::MachineDelegates => self.assign(dest, Rvalue::Delegates(source)),
            Intrinsic::MachineStep => self.call_target(dest, Target::Entry(source, Entry::Call), args.split_off(1)),
            Intrinsic::MachineResult => self.call_target(dest, Target::Entry(source, Entry::Result), args.split_off(1)),
            Intrinsic::MachineUnwind => self.enter_machine(source, args.remove(1), Entry::Drop),
            Intrinsic::SetGlobals => self.call_target(VOID, Target::Def(Def::SetGlobals), Vec::new()),
            Intrinsic::CallMain if !self.types.tests.is_empty() => {
                let chosen = self.call_lang(LangFn::BideTestIndex, &[], []);
                for (index, &func) in (0..).zip(&self.types.tests) {
                    let is_chosen = self.test(Comparison::Eq, Operand::Read(chosen), Operand::int(index), Ty::int());
                    self.when(is_chosen, |this| {
                        this.call_function(VOID, &Callee { func, args: Vec::new() }, Vec::new())
                    });
                }
            }
            Intrinsic::CallMain => {
                if let Some(func) = self.types.program.main {
                    self.call_function(VOID, &Callee { func, args: Vec::new() }, Vec::new());
                }
            }
            _ => unreachable!("`{}` is not called in a form that can be built", intrinsic.name()),
        }
    }
}

fn machine_operation(intrinsic: Intrinsic, types: &[Ty]) -> Option<Op> {
    let checked = |op| Op::Checked { op, signed: number(types[0]) == Number::Signed };
    let is_relaxed =
        matches!(intrinsic, Intrinsic::AtomicLoadRelaxed | Intrinsic::AtomicStoreRelaxed | Intrinsic::AtomicAddRelaxed);
    let ordering = if is_relaxed { Ordering::Relaxed } else { Ordering::AcquireRelease };
    Some(match intrinsic {
        Intrinsic::AtomicLoad | Intrinsic::AtomicLoadRelaxed => Op::Atomic(AtomicOp::Load, ordering),
        Intrinsic::AtomicStore | Intrinsic::AtomicStoreRelaxed => Op::Atomic(AtomicOp::Store, ordering),
        Intrinsic::AtomicAdd | Intrinsic::AtomicAddRelaxed => Op::Atomic(AtomicOp::Add, ordering),
        Intrinsic::AtomicCompareSwap => Op::Atomic(AtomicOp::CompareSwap, ordering),
        Intrinsic::BitsAs => Op::Convert(bits_conversion(types[0], types[1])),
        Intrinsic::Cast | Intrinsic::Address => Op::Convert(Conversion::Bits),
        Intrinsic::AddWrapping => Op::Binary(BinaryOp::Add),
        Intrinsic::SubWrapping => Op::Binary(BinaryOp::Sub),
        Intrinsic::MulWrapping => Op::Binary(BinaryOp::Mul),
        Intrinsic::MulHigh => Op::Binary(BinaryOp::MulHigh),
        Intrinsic::AddOverflowing => checked(CheckedOp::Add),
        Intrinsic::SubOverflowing => checked(CheckedOp::Sub),
        Intrinsic::MulOverflowing => checked(CheckedOp::Mul),
        Intrinsic::BitsSet => Op::Unary(UnaryOp::CountOnes),
        Intrinsic::BitsLeading => Op::Unary(UnaryOp::LeadingZeros),
        Intrinsic::BitsTrailing => Op::Unary(UnaryOp::TrailingZeros),
        Intrinsic::BytesWithin => Op::BytesWithin,
        Intrinsic::FloatAbs => Op::Unary(UnaryOp::FAbs),
        Intrinsic::FloatSqrt => Op::Unary(UnaryOp::Sqrt),
        Intrinsic::FloatFloor => Op::Unary(UnaryOp::Floor),
        Intrinsic::FloatCeil => Op::Unary(UnaryOp::Ceil),
        Intrinsic::Unlikely => Op::Unlikely,
        Intrinsic::StackPointer => Op::StackPointer,
        Intrinsic::FloatTrunc => Op::Unary(UnaryOp::Trunc),
        _ => return None,
    })
}
