//! Vectorises checked loops by strip-mining and speculation.
//!
//! A *kernel* is a function that runs the first iterations of a loop without their checks, a *strip* of them at a time.
//! It speculates that the numbers in a strip are too small to overflow, and commits the strip only if they were.
//!
//! ```text
//!   preheader ──── few iterations, or no AVX2 ────┐
//!       │                                         │
//!       ▼                                         ▼
//!   call the kernel ──── the carried values ──► header of the scalar loop, which is unchanged
//! ```
//!
//! Invariant: the kernel returns the carried values of an iteration that the scalar loop would have reached. The scalar
//! loop goes on from there, so it is always the one that exits or panics.
//!
//! `plan` decides whether a loop can have a kernel, `speculation` chooses the bounds on its numbers, and `write` and
//! `iterations` emit it.

mod iterations;
mod plan;
mod speculation;
mod write;

use inkwell::IntPredicate;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, FunctionValue, InstructionOpcode, InstructionValue};

use super::induction::Strides;
use super::inspect::{intrinsic_name, operands};
use super::read::Loop;
use super::run_passes;
use crate::body::{Built, mark_cold};
use iterations::Writer;
use plan::Plan;

/// The most iterations in a strip. A longer strip needs tighter bounds on its numbers, and wastes more work when they
/// do not hold.
const LONGEST_STRIP: u64 = 1024;
/// The length of every strip is a multiple of this, so that its vector loop leaves no scalar remainder.
const STRIP_MULTIPLE: u64 = 16;
/// A loop with fewer iterations skips its kernel, because the call would cost more than it saves.
const FEWEST_ITERATIONS: u64 = 32;

const KERNEL_PASSES: &str = "sroa,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),loop(loop-deletion),\
    loop-vectorize,instcombine<no-verify-fixpoint>,early-cse,simplifycfg";

/// Gives the loop a kernel if it can have one, and returns whether it did. With `avx2_flag` the kernel uses AVX2, and
/// is called only if that variable is set.
pub(super) fn add_kernel<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    scalar: &Loop<'c>,
    strides: &Strides,
    avx2_flag: Option<&str>,
) -> Built<bool> {
    let Some(plan) = Plan::of(scalar, strides) else { return Ok(false) };
    let kernel = write::kernel(module, &plan, avx2_flag.is_some())?;
    run_passes(kernel, KERNEL_PASSES, machine)?;
    if !is_vectorised(kernel, &plan) {
        // SAFETY: nothing calls it, and this is its last mention.
        unsafe { kernel.delete() };
        return Ok(false);
    }
    call_before_loop(module, kernel, &plan, avx2_flag)?;
    Ok(true)
}

/// Whether LLVM has vectorised both the kernel's stores and its reductions. A kernel that stays scalar gains nothing.
fn is_vectorised(kernel: FunctionValue, plan: &Plan) -> bool {
    let insts = || kernel.get_basic_block_iter().flat_map(|block| block.get_instructions());
    let takes_vector = |inst: InstructionValue| operands(inst).next().is_some_and(|it| it.is_vector_value());
    let writes = insts().any(|inst| inst.get_opcode() == InstructionOpcode::Store && takes_vector(inst));
    let reduces = insts().any(|inst| intrinsic_name(inst).is_some_and(|name| name.starts_with("vector.reduce")));
    (writes || !plan.writes) && (reduces || (plan.writes && plan.speculation.every_iteration.is_empty()))
}

/// Calls the kernel from the preheader, and makes its results the initial values of the scalar loop.
fn call_before_loop<'c>(
    module: &Module<'c>,
    kernel: FunctionValue<'c>,
    plan: &Plan<'_, 'c>,
    flag: Option<&str>,
) -> Built {
    let (context, scalar) = (module.get_context(), &plan.scalar);
    let (builder, calling) = (context.create_builder(), context.insert_basic_block_after(scalar.preheader, ""));
    scalar.preheader.get_terminator().expect("a block has an end").erase_from_basic_block();
    builder.position_at_end(scalar.preheader);
    let writer = Writer { module, builder: &builder, plan };
    let inputs: Vec<BasicValueEnum> = scalar.inputs().map(|(_, value)| writer.freeze(value)).collect();
    let own_limit = plan.limits().last().expect("a plan has a limit");
    let iterations = writer.iterations_until(own_limit, &mut writer.given(&inputs))?;
    let fewest = iterations.get_type().const_int(FEWEST_ITERATIONS, false);
    let is_long = builder.build_int_compare(IntPredicate::SGE, iterations, fewest, "")?;
    // The call is marked cold so that a short loop does not pay for saving registers around it.
    mark_cold(builder.build_conditional_branch(is_long, calling, scalar.header)?, &[true, false])?;

    builder.position_at_end(calling);
    if let Some(name) = flag {
        let global = module.get_global(name).unwrap_or_else(|| module.add_global(context.i8_type(), None, name));
        let is_set = builder.build_load(context.i8_type(), global.as_pointer_value(), "")?.into_int_value();
        let is_set = builder.build_int_compare(IntPredicate::NE, is_set, is_set.get_type().const_zero(), "")?;
        let able = context.insert_basic_block_after(calling, "");
        builder.build_conditional_branch(is_set, able, scalar.header)?;
        scalar.carried().for_each(|(_, phi, first)| phi.add_incoming(&[(&first, calling)]));
        builder.position_at_end(able);
    }
    let call = builder.build_call(kernel, &Vec::from_iter(inputs.into_iter().map(BasicMetadataValueEnum::from)), "")?;
    call.set_call_convention(kernel.get_call_conventions());
    let (reached, from) = (call.try_as_basic_value().unwrap_basic().into_struct_value(), writer.block());
    for (index, (_, phi, _)) in (0..).zip(scalar.carried()) {
        phi.add_incoming(&[(&builder.build_extract_value(reached, index, "")?, from)]);
    }
    builder.build_unconditional_branch(scalar.header)?;
    Ok(())
}
