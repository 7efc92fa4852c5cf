//! What LLVM's own pipeline leaves undone in loops that have checks. It runs on that pipeline's output.

mod inspect;
mod read;
mod strides;
mod strips;
mod unroll;

use bide_support::{Optimisation, Optimisations};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

use crate::body::Built;
use crate::pass_options;
use inspect::{callee, targets};
use read::Loop;

const MOST_LOOP_BLOCKS: usize = 48;

/// Says whether it added a kernel. `avx2_flag` names the variable that allows AVX2, if a run is to decide that.
pub(crate) fn improve(
    module: &Module,
    machine: &TargetMachine,
    optimisations: Optimisations,
    avx2_flag: Option<&str>,
) -> Built<bool> {
    // Only a cold function has this.
    let cold = Attribute::get_named_enum_kind_id("noinline");
    let is_hot = |function: &FunctionValue| {
        function.count_basic_blocks() > 0 && function.get_enum_attribute(AttributeLoc::Function, cold).is_none()
    };
    let mut has_kernels = false;
    for function in module.get_functions().filter(is_hot).collect::<Vec<_>>() {
        run_passes(function, "loop-simplify", machine)?;
        let mut unrolls = false;
        for found in innermost_loops(function) {
            let strides = strides::strides(&found);
            if optimisations.has(Optimisation::Kernels)
                && strips::add_kernel(module, machine, (&found, &strides), avx2_flag)?
            {
                has_kernels = true;
            } else if optimisations.has(Optimisation::LoopUnrolling) {
                unrolls |= unroll::ask_if_worthwhile(&found, &strides)?;
            }
        }
        // `irce` splits a loop's range so that its middle needs no bounds checks. The loops of a recursive function are
        // mostly too short to pay for that.
        let splits_ranges = optimisations.has(Optimisation::RangeSplitting) && !calls_itself(function);
        let passes = [(splits_ranges, "irce"), (unrolls, unroll::PASSES), (true, "simplifycfg")];
        let passes: Vec<&str> = passes.into_iter().filter_map(|(wanted, pass)| wanted.then_some(pass)).collect();
        run_passes(function, &passes.join(","), machine)?;
    }
    Ok(has_kernels)
}

fn run_passes(function: FunctionValue, passes: &str, machine: &TargetMachine) -> Built {
    Ok(function.run_passes(passes, machine, pass_options()).map_err(|fault| fault.to_string())?)
}

fn calls_itself(function: FunctionValue) -> bool {
    function.get_basic_block_iter().flat_map(|block| block.get_instructions()).any(|it| callee(it) == Some(function))
}

/// Those that can be read. They must be in LLVM's simplified form, with one way in and one way back.
fn innermost_loops(function: FunctionValue) -> Vec<Loop> {
    let mut predecessors: FxHashMap<BasicBlock, Vec<BasicBlock>> = FxHashMap::default();
    for block in function.get_basic_block_iter() {
        targets(block).into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    let find = |header| {
        let &[one, other] = &predecessors.get(&header)?[..] else { return None };
        [(one, other), (other, one)].into_iter().find_map(|(before, last)| {
            let mut blocks = vec![header];
            (targets(before) == [header]).then(|| gather(last, &predecessors, &mut blocks, 0))??;
            (!blocks.contains(&before)).then(|| read::read(before, &blocks))?
        })
    };
    function.get_basic_block_iter().filter_map(find).collect()
}

/// Adds `block` after all that lead to it. Fails on a way in that avoids those already there, or on a cycle.
fn gather<'c>(
    block: BasicBlock<'c>,
    predecessors: &FxHashMap<BasicBlock<'c>, Vec<BasicBlock<'c>>>,
    blocks: &mut Vec<BasicBlock<'c>>,
    depth: usize,
) -> Option<()> {
    if !blocks.contains(&block) {
        let earlier = predecessors.get(&block).filter(|_| depth + blocks.len() < MOST_LOOP_BLOCKS)?;
        earlier.iter().try_for_each(|&from| gather(from, predecessors, blocks, depth + 1))?;
        blocks.push(block);
    }
    Some(())
}
