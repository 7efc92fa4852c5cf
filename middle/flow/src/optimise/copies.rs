//! Decides which functions a unit offers to later ones, and which of those a later one lowers again to inline them.
//!
//! A copy costs each unit that lowers it, and ties each unit that names the function to its body. So a function is
//! offered only if some call might inline or fuse it, and lowered only for a call that would.

use bide_lir::{FuncId, Hint, Linkage, Value};
use bide_support::Optimisation;

use super::fuse::LARGEST_FUSED_GENERATOR;
use super::heat::{Heat, Heats};
use super::inline::Site;
use crate::ir::rewrite::size;
use crate::ir::{Func, Kind, Program};

/// LLVM is shown the body of a plain function of another unit up to this size, which is about as much as it inlines.
const LARGEST_BACK_END_COPY: usize = 50;

pub(crate) fn is_worth_copying(program: &Program, func: &Func, size: usize) -> bool {
    match func.kind {
        Kind::Generator(_) => program.does(Optimisation::Fusion) && size <= LARGEST_FUSED_GENERATOR,
        Kind::Plain | Kind::Waiting if func.hint == Hint::None => size <= largest_copy(program, &Site::best_for(func)),
        _ => false,
    }
}

/// The functions of other units that `caller` has a use for a copy of. `size_of` gives the size of each that is offered.
pub(crate) fn wanted_copies(program: &Program, caller: &Func, size_of: impl Fn(FuncId) -> Option<usize>) -> Vec<Value> {
    let (mut heats, mut wanted) = (None, Vec::new());
    for (id, block) in &caller.body.blocks {
        for (index, inst) in block.insts.iter().enumerate() {
            let Some((callee, size)) = inst.op.callee().and_then(|callee| Some((callee, size_of(callee)?))) else {
                continue;
            };
            let heat = heats.get_or_insert_with(|| Heats::of(caller)).of_call(caller, id, index);
            if size <= largest_copy(program, &Site::new(caller, &program.funcs[callee], heat)) {
                wanted.push(Value::Func(callee));
            }
        }
    }
    wanted
}

fn largest_copy(program: &Program, site: &Site) -> usize {
    let is_timed = site.callee.repeats && matches!(site.heat, Heat::Warm | Heat::Loop);
    site.limit(program).max(if is_timed && suits_back_end(program, site.callee) { LARGEST_BACK_END_COPY } else { 0 })
}

pub(crate) fn is_worth_copying_for_back_end(program: &Program, func: &Func) -> bool {
    let is_copy = func.linkage == Linkage::Elsewhere && !func.body.blocks.is_empty();
    is_copy && func.repeats && suits_back_end(program, func) && size(&func.body) <= LARGEST_BACK_END_COPY
}

fn suits_back_end(program: &Program, func: &Func) -> bool {
    program.thorough && func.kind == Kind::Plain && func.hint == Hint::None
}
