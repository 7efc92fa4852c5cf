//! Threads the dispatch of an interpreter: gives each arm of a big `switch` in a loop its own copy of the way back.
//!
//! ```text
//!      ┌───► fetch, switch                 fetch, switch
//!      │      │    │    │                   │    │    │
//!      │     arm  arm  arm       into      arm  arm  arm      Each copy may go to any arm.
//!      │      │    │    │                   │    │    │
//!      └───────── join                     copy copy copy
//! ```
//!
//! An instruction then costs one taken jump and not two. The result is a loop with many entries, which LLVM's optimiser
//! cannot work on, so this comes last. LLVM's code generator does the same only if no bounds check lies on the way.

use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::core::{
    LLVMGetNumOperands, LLVMGetNumSuccessors, LLVMGetOperand, LLVMGetSuccessor, LLVMSetOperand, LLVMSetSuccessor,
};
use inkwell::targets::TargetMachine;
use inkwell::values::{AsValueRef, FunctionValue, InstructionOpcode as Opcode};
use rustc_hash::{FxHashMap, FxHashSet};

use super::inspect::{Predecessors, predecessors, successors};
use super::weigh_evenly;
use crate::FEWEST_JUMP_TABLE_CASES;
use crate::body::Built;
use crate::pipeline::run_passes;

/// In instructions. A longer way back would add much code to save a small part of its work.
const LONGEST_DISPATCH: usize = 24;
/// Each copy has a jump table of its own. This bounds the entries of them all.
const MOST_THREADED_CASES: usize = 8192;

struct Dispatch<'c> {
    /// The blocks from the join to the switch.
    path: Vec<BasicBlock<'c>>,
    /// The blocks of the loop that enter the join.
    arms: Vec<BasicBlock<'c>>,
}

pub(super) fn thread(function: FunctionValue, machine: &TargetMachine) -> Built {
    let length = |dispatch: &Dispatch| {
        let insts = dispatch.path.iter().flat_map(|block| block.get_instructions());
        insts.filter(|inst| inst.get_opcode() != Opcode::Phi).count()
    };
    let switches: Vec<_> = function
        .get_basic_block_iter()
        .filter(|&block| has_jump_table(block))
        .filter(|&block| find(block, &predecessors(function)).is_some_and(|it| length(&it) <= LONGEST_DISPATCH))
        .collect();
    if switches.is_empty() {
        return Ok(());
    }
    // Once no value passes between blocks except through memory, a block can be copied by itself.
    run_passes(function, "reg2mem", machine)?;
    for switch in switches {
        // Each arm is about to become a loop, whose own case LLVM would take for the likeliest, and test first.
        weigh_evenly(switch)?;
        if let Some(Dispatch { path, arms }) = find(switch, &predecessors(function)) {
            arms[1..].iter().for_each(|&arm| copy_for(arm, &path));
        }
    }
    run_passes(function, "mem2reg", machine)
}

fn has_jump_table(block: BasicBlock) -> bool {
    block.get_terminator().is_some_and(|end| end.get_opcode() == Opcode::Switch)
        && FxHashSet::from_iter(successors(block)).len() >= FEWEST_JUMP_TABLE_CASES
}

/// Goes back from `switch`, through the blocks that it can reach, to where its arms join.
fn find<'c>(switch: BasicBlock<'c>, predecessors: &Predecessors<'c>) -> Option<Dispatch<'c>> {
    let (mut reached, mut work) = (FxHashSet::default(), successors(switch));
    while let Some(block) = work.pop() {
        if reached.insert(block) {
            work.extend(successors(block));
        }
    }
    let mut path = vec![switch];
    loop {
        let mut seen = FxHashSet::default();
        let earlier = predecessors.get(&path[0])?.iter().copied();
        let mut arms: Vec<_> = earlier.filter(|from| reached.contains(from) && seen.insert(*from)).collect();
        match arms[..] {
            [] => return None,
            [only] if path.contains(&only) => return None,
            [only] => path.insert(0, only),
            _ => {
                arms.retain(|arm| !path.contains(arm));
                let is_small = arms.len() * successors(switch).len() <= MOST_THREADED_CASES;
                return (arms.len() > 1 && is_small).then_some(Dispatch { path, arms });
            }
        }
    }
}

/// Makes `arm` go on in a new copy of `path`. No block may have a phi, or a value that another block uses.
fn copy_for<'c>(arm: BasicBlock<'c>, path: &[BasicBlock<'c>]) {
    let builder = arm.get_context().create_builder();
    let mut from = arm;
    for &block in path {
        let (copy, mut copies) = (arm.get_context().insert_basic_block_after(from, ""), FxHashMap::default());
        builder.position_at_end(copy);
        for inst in block.get_instructions() {
            let clone = inst.explicit_clone();
            builder.insert_instruction(&clone, None);
            // SAFETY: the indices are in range, and a copy has the type of its original.
            unsafe {
                for index in 0..LLVMGetNumOperands(clone.as_value_ref()) as u32 {
                    if let Some(&operand) = copies.get(&LLVMGetOperand(clone.as_value_ref(), index)) {
                        LLVMSetOperand(clone.as_value_ref(), index, operand);
                    }
                }
            }
            copies.insert(inst.as_value_ref(), clone.as_value_ref());
        }
        redirect(from, block, copy);
        from = copy;
    }
}

fn redirect<'c>(from: BasicBlock<'c>, old: BasicBlock<'c>, new: BasicBlock<'c>) {
    let end = from.get_terminator().expect("a block has an end").as_value_ref();
    // SAFETY: `end` is a terminator, and the indices are in range.
    unsafe {
        for index in (0..LLVMGetNumSuccessors(end)).filter(|&index| LLVMGetSuccessor(end, index) == old.as_mut_ptr()) {
            LLVMSetSuccessor(end, index, new.as_mut_ptr());
        }
    }
}
