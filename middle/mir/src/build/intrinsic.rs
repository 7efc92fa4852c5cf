//! The functions of `std/core/intrinsics.bide`.

use bide_lir::{AtomicOp, BinaryOp, CheckedOp, Comparison, Conversion, Number, Op, Ordering, UnaryOp};
use bide_types::hir::{self, ExprId, ExprKind};
use bide_types::items::{Callee, FnKind};
use bide_types::ty::Ty;

use super::Builder;
use super::arithmetic::{bits_conversion, number};
use crate::ir::*;

impl<'a> Builder<'a> {
    fn intrinsic_name(&self, callee: &Callee) -> Option<&'a str> {
        let function = &self.types.program.functions[callee.func];
        (function.kind == FnKind::Intrinsic).then_some(&function.name)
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
        Some(match self.intrinsic_name(callee)? {
            "is_move" => self.types.moves(callee.args[0]),
            "needs_drop" => self.types.needs_drop(callee.args[0]),
            "is_signed" => number(callee.args[0]) != Number::Unsigned,
            "same_type" => callee.args[0] == callee.args[1],
            _ => return None,
        })
    }

    /// Builds an intrinsic that needs its argument as written, and says whether this was one.
    pub(super) fn intrinsic_on_source(&mut self, dest: Local, callee: &Callee, args: &[ExprId]) -> bool {
        let Some(name @ ("address_of" | "address_of_mut")) = self.intrinsic_name(callee) else { return false };
        let place = self.place(args[0], name == "address_of_mut");
        if let Some(local) = place.local().filter(|_| !place.path.contains(&Step::Deref)) {
            self.body.locals[local].pinned = true;
        }
        self.assign(dest, Rvalue::Address(place));
        true
    }

    pub(super) fn intrinsic(&mut self, dest: Local, callee: &Callee, args: Vec<Operand>) {
        let name = self.intrinsic_name(callee).expect("an intrinsic");
        let ty = callee.args.first().copied().unwrap_or(Ty::void());
        if let Some(op) = machine_operation(name, &callee.args) {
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
        let constant = match name {
            _ if let Some(known) = self.ask_about_types(callee) => return self.store(dest, Operand::bool(known)),
            "type_id" => return self.store(dest, Operand::int(self.types.id(ty).into())),
            "is_testing" => return self.store(dest, Operand::bool(!self.types.tests.is_empty())),
            "size_of" => Const::SizeOf(ty),
            "is_copied" => Const::IsCounted(ty),
            "has_threads" => Const::HasThreads,
            "is_optimised" => Const::IsOptimised,
            "caller" => Const::Site(self.span),
            "null" => return self.store(dest, Operand::null()),
            "is_null" => {
                return self.low_into(
                    Op::Compare(Comparison::Eq, Number::Unsigned),
                    [args[0].clone(), Operand::null()],
                    &[dest],
                );
            }
            "zeroed" => Const::Zeroed(ty),
            "c_variable" if let Operand::Const(Const::Str(name)) = &args[0] => Const::CVariable(name.clone()),
            "globals_memory" => {
                let parts = [Const::Globals, Const::GlobalsSize].map(Operand::Const).to_vec();
                return self.assign(dest, Rvalue::Aggregate(0, parts));
            }
            "drop" | "forget" | "offset" | "element_of" | "move_from" | "move_to" | "move_elements"
            | "drop_elements" => {
                return self.memory_intrinsic(dest, name, ty, args);
            }
            _ => return self.control_intrinsic(dest, name, ty, args),
        };
        self.store(dest, Operand::Const(constant));
    }

    fn memory_intrinsic(&mut self, dest: Local, name: &str, ty: Ty, args: Vec<Operand>) {
        let target = |this: &mut Self| Place::from(this.in_local(args[0].clone(), ty.ptr())).then(Step::Deref);
        let bytes = |this: &mut Self, count: &Operand| {
            this.low(Op::Binary(BinaryOp::Mul), [count.clone(), Operand::Const(Const::SizeOf(ty))], Ty::int())
        };
        match name {
            "drop" | "forget" => {
                let value = self.temporary(ty);
                if let Some(copy) = args[0].local().filter(|&local| self.body.locals[local].name.is_empty()) {
                    self.body.locals[copy].role = Role::Dropped;
                }
                self.store(value, args[0].clone());
                if name == "drop" {
                    self.drop_place(value.into(), Path::Onward);
                }
            }
            "offset" | "element_of" => {
                let bytes = bytes(self, &args[1]);
                let op = if name == "offset" { Op::Offset } else { Op::Element(self.types.id(ty)) };
                self.low_into(op, [args[0].clone(), bytes], &[dest]);
            }
            "move_from" => {
                let place = target(self);
                self.assign(dest, Rvalue::Bits(place));
            }
            "move_to" => {
                let place = target(self);
                self.store(place, args[1].clone());
            }
            "move_elements" => {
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

    fn control_intrinsic(&mut self, dest: Local, name: &str, ty: Ty, mut args: Vec<Operand>) {
        let source = args.first().and_then(Operand::local).unwrap_or(VOID);
        match name {
            "unreachable" => self.diverge(End::Unreachable),
            "panic" => {
                let unwind = self.edge();
                self.diverge(End::Panic { message: args.remove(0), unwind });
            }
            "current_frame" => self.assign(dest, Rvalue::CurrentFrame),
            "switch_out" => {
                let next = self.new_block();
                self.end(End::SwitchOut(next), next);
            }
            "leave" => self.leave(),
            "exit_for" => {
                let exit = self.error_exit(args.remove(0), ty);
                self.assign(dest, Rvalue::Bits(exit.into()));
            }
            "raise_as" => self.raise(args.remove(0), Source::Error(ty)),
            "raise_injected" => self.raise(args.remove(0), Source::Injected(ty)),
            "raise_from" => self.raise(args.remove(1), Source::Entry(source, Entry::Call)),
            "raise_from_drop" => self.raise(args.remove(1), Source::Entry(source, Entry::Drop)),
            "allow_throw" => self.emit(Statement::AllowThrow(ty)),
            "machine_delegates" => self.assign(dest, Rvalue::Delegates(source)),
            "machine_step" => self.call_target(dest, Target::Entry(source, Entry::Call), args.split_off(1)),
            "machine_result" => self.call_target(dest, Target::Entry(source, Entry::Result), args.split_off(1)),
            "machine_unwind" => self.enter_machine(source, args.remove(1), Entry::Drop),
            "set_globals" => self.call_target(VOID, Target::Def(Def::SetGlobals), Vec::new()),
            "call_main" if !self.types.tests.is_empty() => {
                let chosen = self.call_lang("bide_test_index", &[], []);
                for (index, &func) in (0..).zip(&self.types.tests) {
                    let is_chosen = self.test(Comparison::Eq, Operand::Read(chosen), Operand::int(index), Ty::int());
                    self.when(is_chosen, |this| {
                        this.call_function(VOID, &Callee { func, args: Vec::new() }, Vec::new())
                    });
                }
            }
            "call_main" => {
                if let Some(func) = self.types.program.main {
                    self.call_function(VOID, &Callee { func, args: Vec::new() }, Vec::new());
                }
            }
            _ => panic!("no intrinsic is called `{name}`"),
        }
    }
}

fn machine_operation(name: &str, types: &[Ty]) -> Option<Op> {
    let checked = |op| Op::Checked { op, signed: number(types[0]) == Number::Signed };
    let (name, ordering) = match name.strip_suffix("_relaxed") {
        Some(name) => (name, Ordering::Relaxed),
        None => (name, Ordering::AcquireRelease),
    };
    Some(match name {
        "atomic_load" => Op::Atomic(AtomicOp::Load, ordering),
        "atomic_store" => Op::Atomic(AtomicOp::Store, ordering),
        "atomic_swap" => Op::Atomic(AtomicOp::Swap, ordering),
        "atomic_add" => Op::Atomic(AtomicOp::Add, ordering),
        "atomic_compare_swap" => Op::Atomic(AtomicOp::CompareSwap, ordering),
        "bits_as" => Op::Convert(bits_conversion(types[0], types[1])),
        "cast" | "address" => Op::Convert(Conversion::Bits),
        "add_wrapping" => Op::Binary(BinaryOp::Add),
        "sub_wrapping" => Op::Binary(BinaryOp::Sub),
        "mul_wrapping" => Op::Binary(BinaryOp::Mul),
        "mul_high" => Op::Binary(BinaryOp::MulHigh),
        "add_overflowing" => checked(CheckedOp::Add),
        "sub_overflowing" => checked(CheckedOp::Sub),
        "mul_overflowing" => checked(CheckedOp::Mul),
        "bits_set" => Op::Unary(UnaryOp::CountOnes),
        "bits_leading" => Op::Unary(UnaryOp::LeadingZeros),
        "bits_trailing" => Op::Unary(UnaryOp::TrailingZeros),
        "float_abs" => Op::Unary(UnaryOp::FAbs),
        "float_sqrt" => Op::Unary(UnaryOp::Sqrt),
        "float_floor" => Op::Unary(UnaryOp::Floor),
        "float_ceil" => Op::Unary(UnaryOp::Ceil),
        "stack_pointer" => Op::StackPointer,
        "float_trunc" => Op::Unary(UnaryOp::Trunc),
        _ => return None,
    })
}
