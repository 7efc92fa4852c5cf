//! Vectorises the loops that LLVM has left alone because of their checks.
//!
//! A *kernel* runs such a loop's first rounds, a *strip* at a time and with no checks. It guesses that the numbers of a
//! strip are too small to overflow, and keeps the strip's work only if they were. The loop itself stays as it is and
//! goes on from where the kernel stopped, so it is always the one that ends or panics.

mod guess;
mod kernel;
mod plan;
mod rounds;

use inkwell::IntPredicate;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, FunctionValue, InstructionOpcode, InstructionValue};

use super::inspect::{intrinsic_name, operands};
use super::read::Loop;
use super::run_passes;
use super::strides::Strides;
use crate::body::{Built, mark_cold};
use plan::Plan;
use rounds::Writer;

/// In rounds. A longer strip leaves fewer bits for the guess, and wastes more when that is wrong.
const STRIP: u64 = 1024;
/// Every strip is a multiple of this, so that no rounds are left over from its vectors.
const GRAIN: u64 = 16;
/// For fewer rounds, a call of the kernel does not pay.
const FEWEST_ROUNDS: u64 = 32;

const KERNEL_PASSES: &str = "sroa,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),loop(loop-deletion),\
    loop-vectorize,instcombine<no-verify-fixpoint>,early-cse,simplifycfg";

/// Says whether the loop got one. With `avx2_flag` it uses AVX2, and runs only if that variable is set.
pub(super) fn add_kernel<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    (found, strides): (&Loop<'c>, &Strides),
    avx2_flag: Option<&str>,
) -> Built<bool> {
    let Some(plan) = Plan::of(found, strides) else { return Ok(false) };
    let kernel = kernel::write(module, &plan, avx2_flag.is_some())?;
    run_passes(kernel, KERNEL_PASSES, machine)?;
    if !is_vectorised(kernel, &plan) {
        // SAFETY: nothing calls it, and this is its last mention.
        unsafe { kernel.delete() };
        return Ok(false);
    }
    call_before_loop(module, kernel, &plan, avx2_flag)?;
    Ok(true)
}

/// Whether LLVM found it worthwhile, both for the writing and for the measuring.
fn is_vectorised(kernel: FunctionValue, plan: &Plan) -> bool {
    let insts = || kernel.get_basic_block_iter().flat_map(|block| block.get_instructions());
    let takes_vector = |inst: InstructionValue| operands(inst).next().is_some_and(|it| it.is_vector_value());
    let writes = insts().any(|inst| inst.get_opcode() == InstructionOpcode::Store && takes_vector(inst));
    let reduces = insts().any(|inst| intrinsic_name(inst).is_some_and(|name| name.starts_with("vector.reduce")));
    (writes || !plan.writes) && (reduces || (plan.writes && plan.guess.each_round.is_empty()))
}

fn call_before_loop<'c>(
    module: &Module<'c>,
    kernel: FunctionValue<'c>,
    plan: &Plan<'_, 'c>,
    flag: Option<&str>,
) -> Built {
    let (context, found) = (module.get_context(), &plan.found);
    let (builder, calling) = (context.create_builder(), context.insert_basic_block_after(found.before, ""));
    found.before.get_terminator().expect("a block has an end").erase_from_basic_block();
    builder.position_at_end(found.before);
    let writer = Writer { module, builder: &builder, plan };
    let inputs: Vec<BasicValueEnum> = found.inputs().map(|(_, value)| writer.freeze(value)).collect();
    let own_limit = plan.limits().last().expect("a plan has a limit");
    let rounds = writer.rounds_until(own_limit, &mut writer.given(&inputs))?;
    let fewest = rounds.get_type().const_int(FEWEST_ROUNDS, false);
    let is_long = builder.build_int_compare(IntPredicate::SGE, rounds, fewest, "")?;
    // So that the call costs a short loop no registers.
    mark_cold(builder.build_conditional_branch(is_long, calling, found.header)?, &[true, false])?;

    builder.position_at_end(calling);
    if let Some(name) = flag {
        let global = module.get_global(name).unwrap_or_else(|| module.add_global(context.i8_type(), None, name));
        let is_set = builder.build_load(context.i8_type(), global.as_pointer_value(), "")?.into_int_value();
        let is_set = builder.build_int_compare(IntPredicate::NE, is_set, is_set.get_type().const_zero(), "")?;
        let able = context.insert_basic_block_after(calling, "");
        builder.build_conditional_branch(is_set, able, found.header)?;
        found.carried().for_each(|(_, phi, first)| phi.add_incoming(&[(&first, calling)]));
        builder.position_at_end(able);
    }
    let call = builder.build_call(kernel, &Vec::from_iter(inputs.into_iter().map(BasicMetadataValueEnum::from)), "")?;
    call.set_call_convention(kernel.get_call_conventions());
    let (reached, from) = (call.try_as_basic_value().unwrap_basic().into_struct_value(), writer.block());
    for (index, (_, phi, _)) in (0..).zip(found.carried()) {
        phi.add_incoming(&[(&builder.build_extract_value(reached, index, "")?, from)]);
    }
    builder.build_unconditional_branch(found.header)?;
    Ok(())
}
