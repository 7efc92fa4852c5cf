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
//! `dispatch` stands apart: it works on any loop around a big `switch`.

mod dispatch;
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

use crate::body::{Built, weigh};
use crate::pipeline::run_passes;
pub(crate) use inspect::successors;
use inspect::{Predecessors, callee, predecessors};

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
    let found = innermost_loops(function);
    for (_, blocks) in found.iter().filter(|(_, blocks)| calls(blocks, function)) {
        expect_few_iterations(blocks)?;
    }
    for scalar in Vec::from_iter(found.iter().filter_map(|(preheader, blocks)| read::read(*preheader, blocks))) {
        let strides = induction::strides(&scalar);
        let has_kernel = optimisations.has(Optimisation::Kernels)
            && kernels::add_kernel(module, machine, &scalar, &strides, avx2_flag)?;
        if !has_kernel && optimisations.has(Optimisation::LoopUnrolling) {
            unrolls |= unroll::ask_if_worthwhile(&scalar, &strides)?;
        }
    }
    // `irce` splits a loop's range so that its middle needs no bounds checks. The loops of a recursive function are
    // mostly too short to pay for that.
    let splits_ranges =
        optimisations.has(Optimisation::RangeSplitting) && !calls(&function.get_basic_blocks(), function);
    let passes = [(splits_ranges, "irce"), (unrolls, unroll::PASSES), (true, "simplifycfg")];
    let passes: Vec<&str> = passes.into_iter().filter_map(|(wanted, passes)| wanted.then_some(passes)).collect();
    run_passes(function, &passes.join(","), machine)?;
    if optimisations.has(Optimisation::Threading) { dispatch::thread(function, machine) } else { Ok(()) }
}

fn calls(blocks: &[BasicBlock], function: FunctionValue) -> bool {
    blocks.iter().flat_map(|block| block.get_instructions()).any(|it| callee(it) == Some(function))
}

/// Says that a loop is as likely to end as to go on. LLVM supposes 32 iterations, but a loop that recurses averages about
/// one over all its levels. The padding that would align it would then run about as often as its body.
fn expect_few_iterations(blocks: &[BasicBlock]) -> Built {
    let is_exiting = |&block: &BasicBlock| successors(block).iter().any(|next| !blocks.contains(next));
    blocks.iter().copied().filter(is_exiting).try_for_each(weigh_evenly)
}

/// Makes the successors of a block that branches equally likely, unless they have weights already.
fn weigh_evenly(block: BasicBlock) -> Built {
    let end = block.get_terminator().expect("a block has an end");
    let has_weights = end.get_metadata(block.get_context().get_kind_id("prof")).is_some();
    if has_weights { Ok(()) } else { weigh(end, successors(block).iter().map(|_| 1)) }
}

/// Finds the preheader and the blocks of each innermost loop. The function must be in simplified form.
fn innermost_loops(function: FunctionValue) -> Vec<(BasicBlock, Vec<BasicBlock>)> {
    let predecessors = predecessors(function);
    let find = |header| {
        let &[one, other] = &predecessors.get(&header)?[..] else { return None };
        [(one, other), (other, one)].into_iter().find_map(|(preheader, latch)| {
            let mut blocks = vec![header];
            (successors(preheader) == [header]).then(|| gather(latch, &predecessors, &mut blocks, 0))??;
            (!blocks.contains(&preheader)).then_some((preheader, blocks))
        })
    };
    function.get_basic_block_iter().filter_map(find).collect()
}

/// Adds `block` to `blocks` in topological order, after all its predecessors. It fails on an inner cycle, and on a path
/// from the entry that avoids `blocks`, which means that the header does not dominate `block`.
fn gather<'c>(
    block: BasicBlock<'c>,
    predecessors: &Predecessors<'c>,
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
