//! Inlines a small function into itself once, if it calls itself more than once.
//!
//! Half the calls of a tree walk are of its leaves, which do little but save and restore registers.

use bide_lir::{FuncId, Hint};

use super::inline::inline;
use crate::ir::Func;
use crate::ir::rewrite::{insts, size, split_after};

/// The most that a function's size, times the number of its recursive calls, may be. Beyond it calls are a small part
/// of the cost.
const UNROLLING_LIMIT: usize = 200;

/// Says whether it changed anything.
pub(super) fn unroll_recursion(id: FuncId, func: &mut Func) -> bool {
    let calls = insts(&func.body).filter(|inst| inst.op.callee() == Some(id)).count();
    if calls < 2 || calls * size(&func.body) > UNROLLING_LIMIT || func.hint != Hint::None {
        return false;
    }
    let original = func.clone();
    for block in original.body.blocks.keys() {
        for index in (0..func.body.blocks[block].insts.len()).rev() {
            if func.body.blocks[block].insts[index].op.callee() == Some(id) {
                let (call, after) = split_after(&mut func.body, block, index);
                inline(func, &original, &call, block, after);
            }
        }
    }
    true
}
