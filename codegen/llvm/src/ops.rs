//! Translates one instruction. Nothing gets a no-wrap or fast-math flag, and only atomic accesses claim alignment.

use bide_lir::{
    AtomicOp, BinaryOp, CheckedOp, Comparison, Conversion, Hint, Inst, Number, Op, Ordering, Type, UnaryOp, Value,
};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::intrinsics::Intrinsic;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, CallSiteValue, InstructionOpcode, InstructionValue, IntValue,
    LLVMTailCallKind, PointerValue,
};
use inkwell::{AtomicOrdering, AtomicRMWBinOp, FloatPredicate, IntPredicate};
use target_lexicon::Architecture;

use crate::abi;
use crate::body::{Built, Translator};

type Operand<'c> = BasicValueEnum<'c>;

impl<'c> Translator<'_, 'c> {
    /// Gives the values of the instruction's results.
    pub fn instruction(&mut self, inst: &Inst) -> Built<Vec<Operand<'c>>> {
        let args = self.values(inst.args.iter().copied())?;
        let arg_type = |index: usize| inst.args[index].ty(&self.body.vars);
        let result_type = || self.body.vars[inst.results[0]];
        let pointer = |index: usize| args[index].into_pointer_value();
        let result = match &inst.op {
            Op::Copy => args[0],
            Op::Unlikely => return self.unlikely(args[0]),
            Op::Unary(op) => self.unary(*op, args[0])?,
            Op::Binary(op) => self.binary(*op, args[0], args[1])?,
            Op::Compare(comparison, number) => self.compare(*comparison, *number, args[0], args[1])?,
            Op::Convert(conversion) => self.convert(*conversion, args[0], arg_type(0), result_type())?,
            Op::Select => self.builder.build_select(self.is_true(args[0])?, args[1], args[2], "")?,
            Op::BytesWithin => self.bytes_within(&args)?,
            Op::Offset | Op::Element(_) => self.offset(pointer(0), args[1].into_int_value())?.into(),
            Op::Load(offset) => self.load(self.displace(pointer(0), *offset)?, result_type(), 1)?.0,
            Op::StackPointer => self.stack_pointer()?,
            Op::Checked { op: CheckedOp::Mul, signed: true } if let Some((value, factor)) = cheap_factor(inst) => {
                return self.checked_scale(args[value].into_int_value(), factor);
            }
            Op::Checked { op, signed } => return self.checked(*op, *signed, args[0], args[1]),
            Op::Store(offset) => {
                self.builder.build_store(self.displace(pointer(0), *offset)?, args[1])?.set_alignment(1)?;
                return Ok(Vec::new());
            }
            Op::MemMove => {
                self.builder.build_memmove(pointer(0), 1, pointer(1), 1, args[2].into_int_value())?;
                return Ok(Vec::new());
            }
            Op::Atomic(op, ordering) => {
                let ty = if *op == AtomicOp::Load { result_type() } else { arg_type(1) };
                return Ok(self.atomic(*op, *ordering, ty, pointer(0), &args[1..])?.into_iter().collect());
            }
            Op::Call(id) => {
                let (address, callee) = (self.symbols.function_address(*id), &self.symbols.lir.functions[*id]);
                return self.traced(self.call(address, &callee.signature, Some(callee), &args)?, inst);
            }
            Op::CallIndirect(signature) => {
                return self.traced(self.call(pointer(0), signature, None, &args[1..])?, inst);
            }
            Op::Describe(scene) => {
                self.describe(scene, inst.trail.expect("a scene has a place"), &args)?;
                return Ok(Vec::new());
            }
        };
        Ok(vec![result])
    }

    /// Keeps a call of the source in traces, by giving it a return address of its own. Recursion may still be a loop.
    fn traced(&self, call: CallSiteValue<'c>, inst: &Inst) -> Built<Vec<Operand<'c>>> {
        let is_memory = matches!(inst.op, Op::Call(id) if matches!(self.symbols.lir.functions[id].hint, Hint::Allocates | Hint::Frees));
        if inst.trail.is_some() && inst.op != Op::Call(self.id) && !is_memory {
            call.set_tail_call_kind(LLVMTailCallKind::LLVMTailCallKindNoTail);
            let apart = self.context.create_enum_attribute(Attribute::get_named_enum_kind_id("nomerge"), 0);
            call.add_attribute(AttributeLoc::Function, apart);
        }
        self.results(call)
    }

    fn unary(&self, op: UnaryOp, value: Operand<'c>) -> Built<Operand<'c>> {
        let args = [value.into(), self.context.bool_type().const_zero().into()];
        // The second argument says that zero is allowed.
        let (name, count) = match op {
            UnaryOp::FNeg => return Ok(self.builder.build_float_neg(value.into_float_value(), "")?.into()),
            UnaryOp::LeadingZeros => ("llvm.ctlz", 2),
            UnaryOp::TrailingZeros => ("llvm.cttz", 2),
            UnaryOp::CountOnes => ("llvm.ctpop", 1),
            UnaryOp::FAbs => ("llvm.fabs", 1),
            UnaryOp::Sqrt => ("llvm.sqrt", 1),
            UnaryOp::Floor => ("llvm.floor", 1),
            UnaryOp::Ceil => ("llvm.ceil", 1),
            UnaryOp::Trunc => ("llvm.trunc", 1),
        };
        Ok(self.intrinsic(name, value.get_type(), &args[..count])?[0])
    }

    fn binary(&self, op: BinaryOp, left: Operand<'c>, right: Operand<'c>) -> Built<Operand<'c>> {
        let opcode = match op {
            BinaryOp::MulHigh => return Ok(self.mul_high(left.into_int_value(), right.into_int_value())?.into()),
            BinaryOp::Add => InstructionOpcode::Add,
            BinaryOp::Sub => InstructionOpcode::Sub,
            BinaryOp::Mul => InstructionOpcode::Mul,
            BinaryOp::SDiv => InstructionOpcode::SDiv,
            BinaryOp::UDiv => InstructionOpcode::UDiv,
            BinaryOp::SRem => InstructionOpcode::SRem,
            BinaryOp::URem => InstructionOpcode::URem,
            BinaryOp::And => InstructionOpcode::And,
            BinaryOp::Or => InstructionOpcode::Or,
            BinaryOp::Xor => InstructionOpcode::Xor,
            BinaryOp::Shl => InstructionOpcode::Shl,
            BinaryOp::SShr => InstructionOpcode::AShr,
            BinaryOp::UShr => InstructionOpcode::LShr,
            BinaryOp::FAdd => InstructionOpcode::FAdd,
            BinaryOp::FSub => InstructionOpcode::FSub,
            BinaryOp::FMul => InstructionOpcode::FMul,
            BinaryOp::FDiv => InstructionOpcode::FDiv,
        };
        Ok(self.builder.build_binop(opcode, left, right, "")?)
    }

    fn bytes_within(&self, args: &[Operand<'c>]) -> Built<Operand<'c>> {
        let (builder, context) = (&self.builder, self.context);
        let (bytes_type, lane) = (context.i8_type().vec_type(16), |at| context.i32_type().const_int(at, false));
        let in_every_lane = |byte: IntValue<'c>| {
            let (empty, zeros) = (bytes_type.get_poison(), context.i32_type().vec_type(16).const_zero());
            builder.build_shuffle_vector(builder.build_insert_element(empty, byte, lane(0), "")?, empty, zeros, "")
        };
        let words = builder.build_insert_element(context.i64_type().vec_type(2).get_poison(), args[0], lane(0), "")?;
        let words = builder.build_insert_element(words, args[1], lane(1), "")?;
        let bytes = builder.build_bit_cast(words, bytes_type, "")?.into_vector_value();
        let (first, last) = (args[2].into_int_value(), args[3].into_int_value());
        let distances = builder.build_int_sub(bytes, in_every_lane(first)?, "")?;
        let spans = in_every_lane(builder.build_int_sub(last, first, "")?)?;
        let are_within = builder.build_int_compare(IntPredicate::ULE, distances, spans, "")?;
        Ok(builder.build_bit_cast(are_within, context.i16_type(), "")?)
    }

    fn mul_high(&self, left: IntValue<'c>, right: IntValue<'c>) -> Built<IntValue<'c>> {
        let (builder, narrow, wide) = (&self.builder, left.get_type(), self.context.i128_type());
        let (left, right) = (builder.build_int_z_extend(left, wide, "")?, builder.build_int_z_extend(right, wide, "")?);
        let width = wide.const_int(narrow.get_bit_width().into(), false);
        let high = builder.build_right_shift(builder.build_int_mul(left, right, "")?, width, false, "")?;
        Ok(builder.build_int_truncate(high, narrow, "")?)
    }

    /// Tests the operand's range, so that the product takes a shift and an add, and need not wait for a multiplier.
    fn checked_scale(&self, value: IntValue<'c>, factor: i64) -> Built<Vec<Operand<'c>>> {
        let constant = |number: i64| value.get_type().const_int(number as u64, true);
        let is_low = self.builder.build_int_compare(IntPredicate::SLT, value, constant(i64::MIN / factor), "")?;
        let is_high = self.builder.build_int_compare(IntPredicate::SGT, value, constant(i64::MAX / factor), "")?;
        let overflows = self.bits_as(self.builder.build_or(is_low, is_high, "")?, Type::I8)?;
        Ok(vec![self.builder.build_int_mul(value, constant(factor), "")?.into(), overflows])
    }

    fn checked(&self, op: CheckedOp, signed: bool, left: Operand<'c>, right: Operand<'c>) -> Built<Vec<Operand<'c>>> {
        let op = match op {
            CheckedOp::Add => "add",
            CheckedOp::Sub => "sub",
            CheckedOp::Mul => "mul",
        };
        let name = format!("llvm.{}{op}.with.overflow", if signed { 's' } else { 'u' });
        let mut results = self.intrinsic(&name, left.get_type(), &[left.into(), right.into()])?;
        results[1] = self.bits_as(results[1].into_int_value(), Type::I8)?;
        Ok(results)
    }

    fn compare(&self, test: Comparison, number: Number, left: Operand<'c>, right: Operand<'c>) -> Built<Operand<'c>> {
        let (signed, unsigned, float) = match test {
            Comparison::Eq => (IntPredicate::EQ, IntPredicate::EQ, FloatPredicate::OEQ),
            Comparison::Ne => (IntPredicate::NE, IntPredicate::NE, FloatPredicate::UNE),
            Comparison::Lt => (IntPredicate::SLT, IntPredicate::ULT, FloatPredicate::OLT),
            Comparison::Le => (IntPredicate::SLE, IntPredicate::ULE, FloatPredicate::OLE),
            Comparison::Gt => (IntPredicate::SGT, IntPredicate::UGT, FloatPredicate::OGT),
            Comparison::Ge => (IntPredicate::SGE, IntPredicate::UGE, FloatPredicate::OGE),
        };
        let integer = if number == Number::Signed { signed } else { unsigned };
        let holds = match left {
            Operand::FloatValue(left) => self.builder.build_float_compare(float, left, right.into_float_value(), ""),
            Operand::PointerValue(left) => {
                self.builder.build_int_compare(integer, left, right.into_pointer_value(), "")
            }
            _ => self.builder.build_int_compare(integer, left.into_int_value(), right.into_int_value(), ""),
        };
        self.bits_as(holds?, Type::I8)
    }

    fn convert(&self, conversion: Conversion, value: Operand<'c>, from: Type, to: Type) -> Built<Operand<'c>> {
        let opcode = match conversion {
            _ if from == to => return Ok(value),
            Conversion::Bits => return self.bits_as(self.bits_of(value, from)?, to),
            Conversion::SignExtend => InstructionOpcode::SExt,
            Conversion::IntToFloat { signed: true } => InstructionOpcode::SIToFP,
            Conversion::IntToFloat { signed: false } => InstructionOpcode::UIToFP,
            Conversion::FloatToInt { signed: true } => InstructionOpcode::FPToSI,
            Conversion::FloatToInt { signed: false } => InstructionOpcode::FPToUI,
            Conversion::Float if to == Type::F64 => InstructionOpcode::FPExt,
            Conversion::Float => InstructionOpcode::FPTrunc,
        };
        Ok(self.builder.build_cast(opcode, value, abi::value_type(self.context, to), "")?)
    }

    fn load(&self, at: PointerValue<'c>, ty: Type, alignment: u32) -> Built<(Operand<'c>, InstructionValue<'c>)> {
        let value = self.builder.build_load(abi::value_type(self.context, ty), at, "")?;
        let instruction = value.as_instruction_value().expect("a load is an instruction");
        instruction.set_alignment(alignment)?;
        Ok((value, instruction))
    }

    fn atomic(
        &self,
        op: AtomicOp,
        ordering: Ordering,
        ty: Type,
        at: PointerValue<'c>,
        args: &[Operand<'c>],
    ) -> Built<Option<Operand<'c>>> {
        let [read, write, both] = match ordering {
            Ordering::Relaxed => [AtomicOrdering::Monotonic; 3],
            Ordering::AcquireRelease => {
                [AtomicOrdering::Acquire, AtomicOrdering::Release, AtomicOrdering::AcquireRelease]
            }
        };
        let update = |op| self.bits_as(self.builder.build_atomicrmw(op, at, self.bits_of(args[0], ty)?, both)?, ty);
        Ok(Some(match op {
            AtomicOp::Load => {
                let (value, instruction) = self.load(at, ty, ty.size())?;
                instruction.set_atomic_ordering(read)?;
                value
            }
            AtomicOp::Store => {
                self.builder.build_store(at, args[0])?.set_atomic_ordering(write)?;
                return Ok(None);
            }
            AtomicOp::Add => update(AtomicRMWBinOp::Add)?,
            AtomicOp::CompareSwap => {
                let outcome = self.builder.build_cmpxchg(at, args[0], args[1], both, read)?;
                self.builder.build_extract_value(outcome, 0, "")?
            }
        }))
    }

    /// Reading the register needs no frame pointer and, unlike `llvm.stacksave`, does not count as a write.
    fn stack_pointer(&self) -> Built<Operand<'c>> {
        let name = if self.symbols.architecture == Architecture::X86_64 { "rsp" } else { "sp" };
        let register = self.context.metadata_node(&[self.context.metadata_string(name).into()]);
        let bits = self.intrinsic("llvm.read_register", self.context.i64_type().into(), &[register.into()])?[0];
        self.bits_as(bits.into_int_value(), Type::Ptr)
    }

    /// The odds are enough to move the other path aside, but not to have it treated as cold.
    fn unlikely(&self, condition: Operand<'c>) -> Built<Vec<Operand<'c>>> {
        let (ty, probability) = (condition.get_type(), self.context.f64_type().const_float(0.9));
        let args = [condition.into(), ty.const_zero().into(), probability.into()];
        self.intrinsic("llvm.expect.with.probability", ty, &args)
    }

    fn intrinsic(
        &self,
        name: &str,
        ty: BasicTypeEnum<'c>,
        args: &[BasicMetadataValueEnum<'c>],
    ) -> Built<Vec<Operand<'c>>> {
        let function = Intrinsic::find(name).and_then(|found| found.get_declaration(self.symbols.module, &[ty]));
        let function = function.ok_or_else(|| format!("LLVM lacks `{name}`"))?;
        self.results(self.builder.build_call(function, args, "")?)
    }
}

/// Of a multiplication by a constant at or next to a power of two: which argument is the other, and that constant.
fn cheap_factor(inst: &Inst) -> Option<(usize, i64)> {
    (0..2).find_map(|other| match inst.args[1 - other] {
        Value::Const(Type::I64, factor @ 3..=1025) if (factor - 1..=factor + 1).any(u64::is_power_of_two) => {
            Some((other, factor as i64))
        }
        _ => None,
    })
}
