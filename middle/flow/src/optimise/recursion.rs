//! Saves most of the calls of a function that calls itself more than once.
//!
//! Half the calls of a tree walk are of its leaves, which do little but save and restore registers. So a small function
//! is inlined into itself once, and each call that remains first tests for the callee's base cases.

use bide_lir::{BlockId, End, FuncId, Hint, Value, Vars};
use bide_support::Optimisation;
use cranelift_entity::EntitySet;

use super::inline::inline;
use crate::ir::rewrite::{compact, entry, insts, retarget, size, split_after};
use crate::ir::{Cursor, Func, Op, Program};

/// The most that a function's size, times the number of its recursive calls, may be. Beyond it calls are a small part
/// of the cost.
const UNROLLING_LIMIT: usize = 200;
/// The most instructions that are copied before a call. It is about what a call and its return cost.
const BASE_CASE_LIMIT: usize = 12;

/// Says whether it changed anything.
pub(super) fn inline_recursive_calls(program: &Program, id: FuncId, func: &mut Func) -> bool {
    let [unrolls, tests_base_cases] =
        [Optimisation::RecursionUnrolling, Optimisation::BaseCases].map(|it| program.does(it));
    if !unrolls && !tests_base_cases {
        return false;
    }
    let calls = insts(&func.body).filter(|inst| inst.op.callee() == Some(id)).count();
    if calls < 2 || calls * size(&func.body) > UNROLLING_LIMIT || func.hint != Hint::None {
        return false;
    }
    let original = func.clone();
    if unrolls {
        replace_calls(id, func, &original);
    }
    if tests_base_cases && let Some(base_cases) = base_cases(id, original) {
        replace_calls(id, func, &base_cases);
    }
    true
}

fn replace_calls(id: FuncId, func: &mut Func, by: &Func) {
    for block in func.body.blocks.keys() {
        for index in (0..func.body.blocks[block].insts.len()).rev() {
            if func.body.blocks[block].insts[index].op.callee() == Some(id) {
                let (call, after) = split_after(&mut func.body, block, index);
                inline(func, by, &call, block, after);
            }
        }
    }
}

/// Gives a version of the function that keeps only its short paths to a return, which have no effects and no loops.
/// Every other path calls the whole function, which starts again.
fn base_cases(id: FuncId, mut func: Func) -> Option<Func> {
    let body = &mut func.body;
    let (mut kept, mut work, mut budget) = (EntitySet::<BlockId>::new(), vec![entry()], BASE_CASE_LIMIT);
    while let Some(id) = work.pop() {
        let block = &body.blocks[id];
        let is_pure = block.insts.iter().all(|inst| inst.op.is_pure() || matches!(inst.op, Op::Dead(_)));
        let cost = 1 + block.insts.iter().filter(|inst| inst.op.makes_code()).count();
        if is_pure && !block.cold && cost <= budget && kept.insert(id) {
            budget -= cost;
            work.extend(block.end.targets());
        }
    }
    // Only the blocks that lead to a return are worth copying.
    let mut returns = EntitySet::<BlockId>::new();
    for (id, block) in body.blocks.iter().rev().filter(|(id, _)| kept.contains(*id)) {
        if matches!(block.end, End::Return(_)) || block.end.targets().any(|next| returns.contains(next)) {
            returns.insert(id);
        }
    }
    if !returns.contains(entry()) {
        return None;
    }
    // The kept blocks may assign to the parameters, so the call takes its own copies.
    let mut cursor = Cursor::new(body);
    let (start, params) = (cursor.block, cursor.body.params.clone());
    let args: Vec<Value> =
        params.iter().map(|&param| cursor.value(Op::COPY, [Value::Var(param)], cursor.body.vars[param])).collect();
    let (whole, results): (_, Vars) = (cursor.new_block(), cursor.vars(&func.signature.results));
    cursor.end(End::Jump(entry()), whole);
    cursor.emit(Op::call(id), args, results.clone());
    cursor.finish(End::Return(results.into_iter().map(Value::Var).collect()));
    for block in returns.iter() {
        let stays = |next: BlockId| next > block && returns.contains(next);
        retarget(&mut body.blocks[block].end, |next| if stays(next) { next } else { whole });
    }
    compact(&mut func, start);
    Some(func)
}
