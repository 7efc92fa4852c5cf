//! Translates one instruction. Cranelift's atomics are all sequentially consistent, which serves every ordering, so
//! the only care that they need is to avoid a costly fence where none is asked for.

use bide_lir::{
    AtomicOp, BinaryOp, CheckedOp, Comparison, Convention, Conversion, Inst, Number, Op, Ordering, Signature, Type,
    UnaryOp, Value,
};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use smallvec::{SmallVec, smallvec};

use crate::abi::{self, POINTER, Symbol};
use crate::body::{Operands, Translator};

const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();
const ALIGNED: MemFlagsData = MemFlagsData::trusted();

/// A longer move calls the C library.
const MAX_INLINE_MOVE: u64 = 64;

impl Translator<'_> {
    /// Gives the values of the instruction's results.
    pub fn instruction(&mut self, inst: &Inst) -> Operands {
        let args = self.values(&inst.args);
        let vars = &self.body.vars;
        let result_type = || abi::value_type(vars[inst.results[0]]);
        let result = match inst.op {
            Op::Describe(_) => {
                self.stop();
                return Operands::new();
            }
            Op::Copy | Op::Unlikely => args[0],
            Op::Unary(op) => self.unary(op, args[0]),
            Op::Binary(op) => self.binary(op, args[0], args[1]),
            Op::Compare(comparison, number) => self.compare(comparison, number, args[0], args[1]),
            Op::Convert(conversion) => self.convert(conversion, args[0], result_type()),
            Op::Select => self.builder.ins().select(args[0], args[1], args[2]),
            Op::BytesWithin => self.bytes_within(&args),
            Op::Offset | Op::Element(_) => self.builder.ins().iadd(args[0], args[1]),
            Op::Load(offset) => self.builder.ins().load(result_type(), UNALIGNED, args[0], offset),
            Op::StackPointer => self.builder.ins().get_stack_pointer(POINTER),
            Op::Atomic(AtomicOp::Load, _) => self.builder.ins().atomic_load(result_type(), ALIGNED, args[0]),
            Op::Atomic(AtomicOp::Add, _) => {
                self.builder.ins().atomic_rmw(result_type(), ALIGNED, AtomicRmwOp::Add, args[0], args[1])
            }
            Op::Atomic(AtomicOp::CompareSwap, _) => self.builder.ins().atomic_cas(ALIGNED, args[0], args[1], args[2]),
            Op::Atomic(AtomicOp::Store, ordering) if ordering == Ordering::Relaxed || self.stores_release => {
                // Without its optimiser, Cranelift neither moves nor removes a store.
                self.builder.ins().store(ALIGNED, args[1], args[0], 0);
                return Operands::new();
            }
            Op::Atomic(AtomicOp::Store, _) => {
                self.builder.ins().atomic_store(ALIGNED, args[1], args[0]);
                return Operands::new();
            }
            Op::Store(offset) => {
                self.builder.ins().store(UNALIGNED, args[1], args[0], offset);
                return Operands::new();
            }
            Op::MemMove => {
                match inst.args[2] {
                    Value::Const(_, size @ ..=MAX_INLINE_MOVE) => self.short_move(args[0], args[1], size as u32),
                    _ => self.long_move(&args),
                }
                return Operands::new();
            }
            Op::Checked { op, signed } => return self.checked(op, signed, args[0], args[1]),
            Op::Call(id) => return self.call(Symbol::Func(id), &self.lir.functions[id].signature, &args),
            Op::CallIndirect(ref signature) => return self.call_indirect(args[0], signature, &args[1..]),
        };
        smallvec![result]
    }

    fn bytes_within(&mut self, args: &[ir::Value]) -> ir::Value {
        let words = self.builder.ins().splat(types::I64X2, args[0]);
        let words = self.builder.ins().insertlane(words, args[1], 1);
        let in_memory_order = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        let bytes = self.builder.ins().bitcast(types::I8X16, in_memory_order, words);
        let span = self.builder.ins().isub(args[3], args[2]);
        let [firsts, spans] = [args[2], span].map(|byte| self.builder.ins().splat(types::I8X16, byte));
        let distances = self.builder.ins().isub(bytes, firsts);
        let are_within = self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, distances, spans);
        self.builder.ins().vhigh_bits(types::I16, are_within)
    }

    fn unary(&mut self, op: UnaryOp, value: ir::Value) -> ir::Value {
        let ins = self.builder.ins();
        match op {
            UnaryOp::CountOnes => ins.popcnt(value),
            UnaryOp::LeadingZeros => ins.clz(value),
            UnaryOp::TrailingZeros => ins.ctz(value),
            UnaryOp::FNeg => ins.fneg(value),
            UnaryOp::FAbs => ins.fabs(value),
            UnaryOp::Sqrt => ins.sqrt(value),
            UnaryOp::Floor => ins.floor(value),
            UnaryOp::Ceil => ins.ceil(value),
            UnaryOp::Trunc => ins.trunc(value),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: ir::Value, right: ir::Value) -> ir::Value {
        let ins = self.builder.ins();
        match op {
            BinaryOp::Add => ins.iadd(left, right),
            BinaryOp::Sub => ins.isub(left, right),
            BinaryOp::Mul => ins.imul(left, right),
            BinaryOp::MulHigh => ins.umulhi(left, right),
            BinaryOp::SDiv => ins.sdiv(left, right),
            BinaryOp::UDiv => ins.udiv(left, right),
            BinaryOp::SRem => ins.srem(left, right),
            BinaryOp::URem => ins.urem(left, right),
            BinaryOp::And => ins.band(left, right),
            BinaryOp::Or => ins.bor(left, right),
            BinaryOp::Xor => ins.bxor(left, right),
            BinaryOp::Shl => ins.ishl(left, right),
            BinaryOp::SShr => ins.sshr(left, right),
            BinaryOp::UShr => ins.ushr(left, right),
            BinaryOp::FAdd => ins.fadd(left, right),
            BinaryOp::FSub => ins.fsub(left, right),
            BinaryOp::FMul => ins.fmul(left, right),
            BinaryOp::FDiv => ins.fdiv(left, right),
        }
    }

    fn checked(&mut self, op: CheckedOp, signed: bool, left: ir::Value, right: ir::Value) -> Operands {
        let ins = self.builder.ins();
        let (result, overflowed) = match (op, signed) {
            (CheckedOp::Add, true) => ins.sadd_overflow(left, right),
            (CheckedOp::Add, false) => ins.uadd_overflow(left, right),
            (CheckedOp::Sub, true) => ins.ssub_overflow(left, right),
            (CheckedOp::Sub, false) => ins.usub_overflow(left, right),
            (CheckedOp::Mul, true) => ins.smul_overflow(left, right),
            (CheckedOp::Mul, false) => ins.umul_overflow(left, right),
        };
        smallvec![result, overflowed]
    }

    fn compare(&mut self, test: Comparison, number: Number, left: ir::Value, right: ir::Value) -> ir::Value {
        let (signed, float) = match test {
            Comparison::Eq => (IntCC::Equal, FloatCC::Equal),
            Comparison::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
            Comparison::Lt => (IntCC::SignedLessThan, FloatCC::LessThan),
            Comparison::Le => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Comparison::Gt => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
            Comparison::Ge => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        };
        match number {
            Number::Signed => self.builder.ins().icmp(signed, left, right),
            Number::Unsigned => self.builder.ins().icmp(signed.unsigned(), left, right),
            Number::Float => self.builder.ins().fcmp(float, left, right),
        }
    }

    /// Floats meet only 64-bit integers, which both targets convert directly.
    fn convert(&mut self, conversion: Conversion, value: ir::Value, to: ir::Type) -> ir::Value {
        let from = self.type_of(value);
        match conversion {
            _ if from == to => value,
            Conversion::Bits => {
                let bits = self.reinterpret(value, from.as_int());
                let bits = self.resize(bits, to.as_int(), false);
                self.reinterpret(bits, to)
            }
            Conversion::SignExtend => self.resize(value, to, true),
            Conversion::IntToFloat { signed: false } if from == types::I64 => {
                self.builder.ins().fcvt_from_uint(to, value)
            }
            Conversion::IntToFloat { signed } => {
                let wide = self.resize(value, types::I64, signed);
                self.builder.ins().fcvt_from_sint(to, wide)
            }
            Conversion::FloatToInt { signed: false } if to == types::I64 => {
                self.builder.ins().fcvt_to_uint_sat(to, value)
            }
            Conversion::FloatToInt { signed } => {
                let wide = self.builder.ins().fcvt_to_sint_sat(types::I64, value);
                self.resize(wide, to, signed)
            }
            Conversion::Float if to == types::F64 => self.builder.ins().fpromote(to, value),
            Conversion::Float => self.builder.ins().fdemote(to, value),
        }
    }

    fn reinterpret(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        if self.type_of(value) == to { value } else { self.builder.ins().bitcast(to, MemFlagsData::new(), value) }
    }

    pub fn resize(&mut self, value: ir::Value, to: ir::Type, signed: bool) -> ir::Value {
        match self.type_of(value) {
            from if from == to => value,
            from if from.bits() > to.bits() => self.builder.ins().ireduce(to, value),
            _ if signed => self.builder.ins().sextend(to, value),
            _ => self.builder.ins().uextend(to, value),
        }
    }

    fn type_of(&self, value: ir::Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    /// Reads everything before it writes, as the two places may overlap.
    fn short_move(&mut self, to: ir::Value, from: ir::Value, size: u32) {
        let mut pieces = SmallVec::<[_; 10]>::new();
        let mut at = 0;
        for ty in [types::I64, types::I32, types::I16, types::I8] {
            while at + ty.bytes() <= size {
                pieces.push((self.builder.ins().load(ty, UNALIGNED, from, at as i32), at as i32));
                at += ty.bytes();
            }
        }
        for (piece, at) in pieces {
            self.builder.ins().store(UNALIGNED, piece, to, at);
        }
    }

    fn long_move(&mut self, args: &[ir::Value]) {
        let params = [Type::Ptr, Type::Ptr, Type::I64].map(Into::into).to_vec();
        self.call(Symbol::MemMove, &Signature { convention: Convention::C, params, results: Vec::new() }, args);
    }
}
