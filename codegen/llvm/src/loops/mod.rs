//! Improves loops that contain checks, which LLVM's own pipeline leaves as they are. It runs on that pipeline's output.
//!
//! It looks only at innermost loops in LLVM's simplified form, which have one preheader and one latch:
//!
//! ```text
//!   preheader
//!       │
//!       ▼
//!    header ◄───┐
//!       │       │    The blocks from the header to the latch form no other cycle.
//!      ...      │    Any of them may branch to an exit: the end of the loop, or a panic.
//!       │       │
//!     latch ────┘
//! ```
//!
//! `read` copies such a loop into plain data, `induction` finds its induction variables, and `kernels` vectorises it.

mod induction;
mod inspect;
mod kernels;
mod read;
mod unroll;

use bide_support::{Optimisation, Optimisations};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashMap;

use crate::body::Built;
use crate::pipeline::run_passes;
use inspect::callee;
pub(crate) use inspect::successors;
use read::Loop;

/// A loop with more blocks is ignored. It would not vectorise, and the bound keeps the search for loops linear.
const MOST_LOOP_BLOCKS: usize = 48;

/// Improves the loops of a function, unless it is cold. `avx2_flag` names the variable that says whether the processor
/// has AVX2, if that is not known until the program runs.
pub(crate) fn improve<'c>(
    module: &Module<'c>,
    function: FunctionValue<'c>,
    machine: &TargetMachine,
    optimisations: Optimisations,
    avx2_flag: Option<&str>,
) -> Built {
    // This back end gives `noinline` to cold functions and to no others.
    if function.get_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id("noinline")).is_some() {
        return Ok(());
    }
    run_passes(function, "loop-simplify", machine)?;
    let mut unrolls = false;
    for scalar in innermost_loops(function) {
        let strides = induction::strides(&scalar);
        let has_kernel = optimisations.has(Optimisation::Kernels)
            && kernels::add_kernel(module, machine, &scalar, &strides, avx2_flag)?;
        if !has_kernel && optimisations.has(Optimisation::LoopUnrolling) {
            unrolls |= unroll::ask_if_worthwhile(&scalar, &strides)?;
        }
    }
    // `irce` splits a loop's range so that its middle needs no bounds checks. The loops of a recursive function are
    // mostly too short to pay for that.
    let splits_ranges = optimisations.has(Optimisation::RangeSplitting) && !calls_itself(function);
    let passes = [(splits_ranges, "irce"), (unrolls, unroll::PASSES), (true, "simplifycfg")];
    let passes: Vec<&str> = passes.into_iter().filter_map(|(wanted, passes)| wanted.then_some(passes)).collect();
    run_passes(function, &passes.join(","), machine)
}

fn calls_itself(function: FunctionValue) -> bool {
    function.get_basic_block_iter().flat_map(|block| block.get_instructions()).any(|it| callee(it) == Some(function))
}

/// Finds the innermost loops that `read` accepts. The function must be in simplified form.
fn innermost_loops(function: FunctionValue) -> Vec<Loop> {
    let mut predecessors: FxHashMap<BasicBlock, Vec<BasicBlock>> = FxHashMap::default();
    for block in function.get_basic_block_iter() {
        successors(block).into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    let find = |header| {
        let &[one, other] = &predecessors.get(&header)?[..] else { return None };
        [(one, other), (other, one)].into_iter().find_map(|(preheader, latch)| {
            let mut blocks = vec![header];
            (successors(preheader) == [header]).then(|| gather(latch, &predecessors, &mut blocks, 0))??;
            (!blocks.contains(&preheader)).then(|| read::read(preheader, &blocks))?
        })
    };
    function.get_basic_block_iter().filter_map(find).collect()
}

/// Adds `block` to `blocks` in topological order, after all its predecessors. It fails on an inner cycle, and on a path
/// from the entry that avoids `blocks`, which means that the header does not dominate `block`.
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
