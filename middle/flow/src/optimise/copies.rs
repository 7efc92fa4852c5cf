//! Decides which functions a unit offers to later ones, and which of those a later one lowers again to inline them.
//!
//! A copy costs each unit that lowers it, and ties each unit that names the function to its body. So a function is
//! offered only if some call might inline or fuse it, and lowered only for a call that would.

use bide_lir::{FuncId, Hint, Linkage, Value};
use bide_support::Optimisation;
use cranelift_entity::EntitySet;

use super::fuse::LARGEST_FUSED_GENERATOR;
use super::heat::{Heat, Heats};
use super::inline::Site;
use crate::ir::rewrite::size;
use crate::ir::{Func, Inline, Kind, Program};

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
    let is_wanted = |&(callee, heat): &(FuncId, Heat)| {
        size_of(callee) <= Some(largest_copy(program, &Site::new(caller, &program.funcs[callee], heat)))
    };
    calls(caller, |id| size_of(id).is_some()).into_iter().filter(is_wanted).map(|call| Value::Func(call.0)).collect()
}

fn largest_copy(program: &Program, site: &Site) -> usize {
    site.limit(program).max(if suits_back_end(program, site.callee, site.heat) { LARGEST_BACK_END_COPY } else { 0 })
}

/// The copies that the back end may yet inline: those that optimised code still calls, other than on a cold path.
pub(crate) fn copies_for_back_end(program: &Program) -> EntitySet<FuncId> {
    let (mut kept, mut callers) = (EntitySet::new(), program.reachable());
    callers.retain(|&id| program.funcs[id].linkage != Linkage::Elsewhere);
    while let Some(caller) = callers.pop() {
        for (callee, heat) in calls(&program.funcs[caller], |id| program.funcs[id].linkage == Linkage::Elsewhere) {
            let func = &program.funcs[callee];
            let is_small = !func.body.blocks.is_empty() && size(&func.body) <= LARGEST_BACK_END_COPY;
            if is_small && suits_back_end(program, func, heat) && kept.insert(callee) {
                callers.push(callee);
            }
        }
    }
    kept
}

fn suits_back_end(program: &Program, callee: &Func, heat: Heat) -> bool {
    let is_timed = callee.repeats && matches!(heat, Heat::Warm | Heat::Loop);
    program.thorough
        && is_timed
        && callee.kind == Kind::Plain
        && callee.hint == Hint::None
        && callee.inline != Inline::Never
}

/// Gives the callee and the heat of each call whose callee is `wanted`.
fn calls(caller: &Func, wanted: impl Fn(FuncId) -> bool) -> Vec<(FuncId, Heat)> {
    let (mut heats, mut found) = (None, Vec::new());
    for (id, block) in &caller.body.blocks {
        for (index, inst) in block.insts.iter().enumerate() {
            if let Some(callee) = inst.op.callee().filter(|&callee| wanted(callee)) {
                found.push((callee, heats.get_or_insert_with(|| Heats::of(caller)).of_call(caller, id, index)));
            }
        }
    }
    found
}
