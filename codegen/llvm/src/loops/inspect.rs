//! Small questions about LLVM's instructions and blocks.

use inkwell::AtomicOrdering;
use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{
    BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionOpcode as Opcode, InstructionValue,
};

use crate::abi::STOPS;

/// Not for the call of an intrinsic that takes metadata.
pub(super) fn operands(inst: InstructionValue) -> impl Iterator<Item = BasicValueEnum> {
    inst.get_operands().flatten().filter_map(|operand| operand.value())
}

pub(super) fn arguments(call: InstructionValue) -> Vec<BasicValueEnum> {
    operands(call).take(call.get_num_operands() as usize - 1).collect()
}

/// Without its `llvm.`.
pub(super) fn intrinsic_name(inst: InstructionValue) -> Option<String> {
    Some(callee(inst)?.get_name().to_str().ok()?.strip_prefix("llvm.")?.into())
}

pub(super) fn callee(inst: InstructionValue) -> Option<FunctionValue> {
    CallSiteValue::try_from(inst).ok()?.get_called_fn_value()
}

/// For a branch, where it goes if its test holds comes first.
pub(super) fn targets(block: BasicBlock) -> Vec<BasicBlock> {
    let operands = block.get_terminator().into_iter().flat_map(|end| end.get_operands()).flatten();
    let mut targets: Vec<_> = operands.filter_map(|operand| operand.block()).collect();
    targets.reverse();
    targets
}

/// Whether the block, perhaps with the one that it jumps to, only calls one of the library's panics, with constants.
pub(super) fn stops(block: BasicBlock) -> bool {
    let blocks = if let [next] = targets(block)[..] { vec![block, next] } else { vec![block] };
    let is_fixed = |value: BasicValueEnum| match value.as_instruction_value() {
        Some(inst) => inst.get_opcode() == Opcode::Phi && operands(inst).all(is_constant),
        None => is_constant(value),
    };
    let insts = blocks.iter().flat_map(|block| block.get_instructions());
    let work: Vec<_> = insts.filter(|inst| !matches!(inst.get_opcode(), Opcode::Phi | Opcode::Br)).collect();
    let &[call, end] = &work[..] else { return false };
    let is_panic = callee(call).is_some_and(|it| it.get_string_attribute(AttributeLoc::Function, STOPS).is_some());
    is_panic && end.get_opcode() == Opcode::Unreachable && arguments(call).into_iter().all(is_fixed)
}

pub(super) fn is_ordinary(access: InstructionValue) -> bool {
    access.get_volatile() == Ok(false) && access.get_atomic_ordering() == Ok(AtomicOrdering::NotAtomic)
}

pub(super) fn is_constant(value: BasicValueEnum) -> bool {
    match value {
        BasicValueEnum::IntValue(int) => int.is_constant_int(),
        BasicValueEnum::FloatValue(float) => float.is_const(),
        BasicValueEnum::PointerValue(pointer) => pointer.is_const(),
        _ => false,
    }
}
