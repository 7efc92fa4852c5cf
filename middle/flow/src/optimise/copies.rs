//! Decides which functions a unit offers to later ones, and which of those a later one lowers again to inline them.
//!
//! A copy costs each unit that lowers it, and ties each unit that names the function to its body. So a function is
//! offered only if some call might inline or fuse it, and lowered only for a call that would.

use bide_lir::{FuncId, Hint, Linkage, Value};
use bide_support::Optimisation;
use cranelift_entity::{EntitySet, SecondaryMap};

use super::fuse::LARGEST_FUSED_GENERATOR;
use super::heat::{Heat, Heats};
use super::inline::Site;
use crate::ir::rewrite::size;
use crate::ir::{Func, Inline, Kind, Program};

/// LLVM is shown the body of a plain function of another unit up to this size, which is about as much as it inlines.
const LARGEST_BACK_END_COPY: usize = 40;
/// For a call in a loop it inlines more, above all when constant arguments fold a part of the callee away.
const LARGEST_BACK_END_COPY_IN_LOOP: usize = 100;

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
        // A copy may be inlined into a loop, and its own calls with it.
        let nested = back_end_limit(program, &program.funcs[callee], heat.within(caller.linkage == Linkage::Elsewhere));
        size_of(callee) <= Some(largest_copy(program, &Site::new(caller, &program.funcs[callee], heat)).max(nested))
    };
    calls(caller, |id| size_of(id).is_some()).into_iter().filter(is_wanted).map(|call| Value::Func(call.0)).collect()
}

fn largest_copy(program: &Program, site: &Site) -> usize {
    site.limit(program).max(back_end_limit(program, site.callee, site.heat))
}

/// The copies that the back end may yet inline.
#[derive(Default)]
pub(crate) struct BackEndCopies {
    /// Those that optimised code still calls, other than on a cold path.
    pub kept: EntitySet<FuncId>,
    in_loops: EntitySet<FuncId>,
    calls: SecondaryMap<FuncId, u32>,
}

impl BackEndCopies {
    /// Whether the unit should take the copy for its own. LLVM inlines nearly any private function that has one call.
    pub fn is_adopted(&self, id: FuncId) -> bool {
        self.in_loops.contains(id) && self.calls[id] == 1
    }
}

pub(crate) fn copies_for_back_end(program: &Program) -> BackEndCopies {
    let own = program.reachable().into_iter().filter(|&id| program.funcs[id].linkage != Linkage::Elsewhere);
    // Each caller comes with whether a loop calls it.
    let mut callers: Vec<(FuncId, bool)> = own.map(|id| (id, false)).collect();
    let mut copies = BackEndCopies::default();
    while let Some((caller, is_in_loop)) = callers.pop() {
        for (callee, heat) in calls(&program.funcs[caller], |id| program.funcs[id].linkage == Linkage::Elsewhere) {
            let (func, heat) = (&program.funcs[callee], heat.within(is_in_loop));
            copies.calls[callee] += 1;
            if !func.body.blocks.is_empty()
                && size(&func.body) < back_end_limit(program, func, heat)
                && (copies.kept.insert(callee) | (heat == Heat::Loop && copies.in_loops.insert(callee)))
            {
                callers.push((callee, heat == Heat::Loop));
            }
        }
    }
    copies
}

/// The size from which the back end is not shown this callee.
fn back_end_limit(program: &Program, callee: &Func, heat: Heat) -> usize {
    match heat {
        _ if !program.thorough || !callee.repeats || callee.kind != Kind::Plain || callee.hint != Hint::None => 0,
        Heat::Loop => LARGEST_BACK_END_COPY_IN_LOOP,
        Heat::Warm if callee.inline != Inline::Never => LARGEST_BACK_END_COPY,
        _ => 0,
    }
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
