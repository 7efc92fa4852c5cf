//! Answers small questions about LLVM's instructions and blocks.

use inkwell::AtomicOrdering;
use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{
    BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionOpcode as Opcode, InstructionValue,
};
use rustc_hash::FxHashMap;

use crate::abi::{PANICS, STOPS};

/// Returns the operands that are values. `inst` must not call an intrinsic that takes metadata.
pub(super) fn operands(inst: InstructionValue) -> impl Iterator<Item = BasicValueEnum> {
    inst.get_operands().flatten().filter_map(|operand| operand.value())
}

pub(super) fn arguments(call: InstructionValue) -> Vec<BasicValueEnum> {
    operands(call).take(call.get_num_operands() as usize - 1).collect()
}

/// Returns the name of the LLVM intrinsic that `inst` calls, without the prefix `llvm.`.
pub(super) fn intrinsic_name(inst: InstructionValue) -> Option<String> {
    Some(callee(inst)?.get_name().to_str().ok()?.strip_prefix("llvm.")?.into())
}

pub(super) fn callee(inst: InstructionValue) -> Option<FunctionValue> {
    CallSiteValue::try_from(inst).ok()?.get_called_fn_value()
}

/// Returns the successors of a block. For a conditional branch, the one taken when the condition holds is first.
pub(crate) fn successors(block: BasicBlock) -> Vec<BasicBlock> {
    let operands = block.get_terminator().into_iter().flat_map(|end| end.get_operands()).flatten();
    let mut successors: Vec<_> = operands.filter_map(|operand| operand.block()).collect();
    successors.reverse();
    successors
}

/// The blocks that branch to each block, once for each branch.
pub(super) type Predecessors<'c> = FxHashMap<BasicBlock<'c>, Vec<BasicBlock<'c>>>;

pub(super) fn predecessors(function: FunctionValue) -> Predecessors {
    let mut predecessors = Predecessors::default();
    for block in function.get_basic_block_iter() {
        successors(block).into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    predecessors
}

/// Where a branch out of a loop leads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    /// A panic that ends the process, and cannot observe what the loop has computed or stored.
    FatalPanic,
    /// A panic after which cleanup and a `recover` may observe both.
    RecoverablePanic,
    Other,
}

/// Classifies the block that an exit enters, together with its successor if it has only one.
pub(super) fn destination(block: BasicBlock) -> Destination {
    let blocks = if let [next] = successors(block)[..] { vec![block, next] } else { vec![block] };
    let insts = blocks.iter().flat_map(|block| block.get_instructions());
    let work: Vec<_> = insts.filter(|inst| !matches!(inst.get_opcode(), Opcode::Phi | Opcode::Br)).collect();
    if is_fatal(&work) {
        Destination::FatalPanic
    } else if work.iter().any(|&inst| calls_one_marked(inst, PANICS)) {
        Destination::RecoverablePanic
    } else {
        Destination::Other
    }
}

/// Whether the instructions do nothing but call a panic that ends the process, with constant arguments.
fn is_fatal(work: &[InstructionValue]) -> bool {
    let is_fixed = |value: BasicValueEnum| match value.as_instruction_value() {
        Some(inst) => inst.get_opcode() == Opcode::Phi && operands(inst).all(is_constant),
        None => is_constant(value),
    };
    let &[call, end] = work else { return false };
    calls_one_marked(call, STOPS)
        && end.get_opcode() == Opcode::Unreachable
        && arguments(call).into_iter().all(is_fixed)
}

fn calls_one_marked(inst: InstructionValue, attribute: &str) -> bool {
    callee(inst).is_some_and(|it| it.get_string_attribute(AttributeLoc::Function, attribute).is_some())
}

/// Whether a load or store is neither volatile nor atomic.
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
