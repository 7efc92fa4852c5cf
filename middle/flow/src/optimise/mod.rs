//! Optimises each function after those that it calls: inlining, then promotion and fusion until nothing changes.
//!
//! These optimisations do what a back end cannot do after the split: they remove suspension points, contexts and
//! machines.

mod copies;
mod fold;
mod fuse;
mod heat;
mod hoist;
mod inline;
mod moves;
mod promote;
mod recursion;
mod simplify;
mod specialise;

use bide_lir::{FuncId, Value};
use bide_support::Optimisation;
use cranelift_entity::SecondaryMap;

use crate::ir::rewrite::{insts, references, size};
use crate::ir::{Func, Kind, Op, Program};
pub(crate) use copies::{copies_for_back_end, is_worth_copying, wanted_copies};
pub(crate) use heat::mark_if_run_once;
pub use hoist::hoist;
use inline::Policy;
pub(crate) use simplify::simplify;

/// A quick build specialises no bigger function. Its loops do enough work to hide the tests of a generator's state.
const LARGEST_QUICKLY_SPECIALISED: usize = 300;

pub fn optimise(program: &mut Program) {
    let mut policy = Policy::default();
    // A function's height in the call graph is above those of all that it refers to, cycles apart. The functions of
    // one height do not depend on each other, so they are optimised in parallel.
    let (mut heights, mut by_height): (SecondaryMap<FuncId, usize>, Vec<Vec<FuncId>>) = Default::default();
    for id in program.reachable() {
        let mut below = 0;
        for reference in references(&program.funcs[id]) {
            if let Value::Func(used) = reference {
                policy.uses[used] += 1;
                below = below.max(heights[used]);
            }
        }
        heights[id] = below + 1;
        by_height.resize_with(by_height.len().max(below + 1), Vec::new);
        by_height[below].extend(Some(id).filter(|&id| !program.funcs[id].body.blocks.is_empty()));
    }
    for level in by_height {
        program.edit_all(&level, |program, id, func| optimise_function(program, id, func, &policy));
        level.into_iter().for_each(|id| policy.sizes[id] = Some(size(&program.funcs[id].body)));
    }
}

fn optimise_function(program: &Program, id: FuncId, func: &mut Func, policy: &Policy) {
    let is_optimised = |generator| policy.sizes[generator].is_some();
    let count_machines = |func: &Func| insts(&func.body).filter(|inst| matches!(inst.op, Op::Size(_))).count();
    let promote = |func: &mut Func| program.does(Optimisation::Promotion) && promote::promote_slots(func);

    step(program, "inlining", func, |func| {
        program.does(Optimisation::Inlining) && inline::inline_calls(program, func, policy)
    });
    let machines_before = count_machines(func);
    while step(program, "promotion", func, promote)
        || step(program, "localisation and fusion", func, |func| fuse::localise(program, func, is_optimised))
    {}
    // Specialisation copies blocks, and each `yield` of a generator must stay in one place.
    let has_fused = count_machines(func) < machines_before;
    let is_affordable = program.thorough || size(&func.body) <= LARGEST_QUICKLY_SPECIALISED;
    if program.does(Optimisation::Specialisation)
        && has_fused
        && is_affordable
        && !matches!(func.kind, Kind::Generator(_))
        && specialise::is_worthwhile(&func.body)
    {
        step(program, "specialisation", func, |func| {
            specialise::specialise(&mut func.body);
            true
        });
    }
    step(program, "shortening copies", func, |func| {
        program.does(Optimisation::CopyChains) && moves::shorten_chains(func)
    });
    step(program, "recursion unrolling", func, |func| {
        program.does(Optimisation::RecursionUnrolling) && recursion::unroll_recursion(id, func)
    });
}

/// Runs `change`, and says whether it changed the function. If so, the function is verified and then simplified.
fn step(program: &Program, name: &str, func: &mut Func, change: impl FnOnce(&mut Func) -> bool) -> bool {
    let changed = change(func);
    if changed {
        program.verify_step(name, func);
        simplify(program, func);
        program.verify_step("folding", func);
    }
    changed
}
