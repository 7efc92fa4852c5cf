//! Copies blocks for the values that state variables have on reaching them, so that the tests of those fold away.
//!
//! A fused generator leaves a loop that switches on its state, on where to return, and on the tag of each step. Every
//! one of these is set only to constants, so after this pass none is left, and none has to be saved across a wait.

use bide_lir::{self as lir, BinaryOp, BlockId, End, Value, Var};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::fold::{destination, fold};
use crate::ir::rewrite::{components, entry, insts, postorder, retarget, successors};
use crate::ir::{Block, Body, Inst, Op};
use crate::loops::Loops;
use bide_mir::graph::{Successors, solve_backward};
use bide_mir::idset::IdSet;

/// How often one block may be copied. The states of nested generators multiply, so this needs a bound. Past it, the
/// block is entered with nothing known.
const COPIES_OF_A_BLOCK: u32 = 12;
/// How many instructions may be copied in one function, which is as many as inlining one call may add.
const COPIED_INSTRUCTIONS: usize = 600;
/// With this many calls in its loops, a function would gain a few percent at most from copies of those loops.
const MANY_CALLS: usize = 4;

/// The constant that each of some variables holds, sorted by variable.
type Known = Vec<(Var, Value)>;

/// Whether the tests of a state can matter. They do not if every iteration makes a call, and the loops make many.
pub(super) fn is_worthwhile(body: &Body) -> bool {
    let calls = |block: BlockId| {
        let Block { insts, cold, .. } = &body.blocks[block];
        insts.iter().filter(|inst| !cold && inst.op.callee().is_some()).count()
    };
    let loops = Loops::of(body);
    let without_calls = |block| match calls(block) {
        0 if !body.blocks[block].cold => successors(body, block),
        _ => Successors::new(),
    };
    body.blocks.keys().filter(|&block| loops.contains(block)).map(calls).sum::<usize>() < MANY_CALLS
        || components(body, without_calls).iter().any(|component| component.is_loop)
}

pub(super) fn specialise(body: &mut Body) {
    let states = state_variables(body);
    let live = solve_backward(
        &postorder(body),
        |block| successors(body, block),
        |block, live| tested(body, block, &states, live),
    );
    let mut budget = COPIED_INSTRUCTIONS;
    let old = std::mem::take(&mut body.blocks);
    let (mut copies, mut counts) = (FxHashMap::default(), SecondaryMap::<BlockId, u32>::new());
    let empty = |block: &Block| Block { insts: Vec::new(), end: End::Unreachable, cold: block.cold };
    let mut work = vec![(entry(), Known::new(), body.blocks.push(empty(&old[entry()])))];
    while let Some((original, mut known, copy)) = work.pop() {
        let mut block = old[original].clone();
        block.insts.iter().for_each(|inst| step(body, inst, &states, &mut known));
        let decided = block.end.operands().next().and_then(|value| destination(&block.end, value_of(&known, value)));
        block.end = decided.map_or(block.end, End::Jump);
        retarget(&mut block.end, |target| {
            let mut key =
                (target, known.iter().copied().filter(|fact| live[target].contains(fact.0)).collect::<Known>());
            if !copies.contains_key(&key) && (budget == 0 || counts[target] >= COPIES_OF_A_BLOCK) {
                key.1.clear();
            }
            *copies.entry(key).or_insert_with_key(|(_, known)| {
                let cost = old[target]
                    .insts
                    .iter()
                    .filter(|inst| !is_followed(&inst.op) && !matches!(inst.op, Op::Undefined | Op::Dead(_)));
                budget = budget.saturating_sub(if counts[target] > 0 {
                    cost.count() + usize::from(counts[target] > 2)
                } else {
                    0
                });
                counts[target] += 1;
                let copy = body.blocks.push(empty(&old[target]));
                work.push((target, known.clone(), copy));
                copy
            })
        });
        body.blocks[copy] = block;
    }
}

/// Whether this pass evaluates an operation. It leaves arithmetic alone.
fn is_followed(op: &Op) -> bool {
    use lir::Op::*;
    matches!(op, Op::Low(Copy | Convert(_) | Compare(..) | Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)))
}

/// The variables that never hold the result of arithmetic. Following an induction variable would only unroll its loop.
fn state_variables(body: &Body) -> EntitySet<Var> {
    let mut is_data: EntitySet<Var> = EntitySet::new();
    let computes = |inst: &&Inst| {
        matches!(inst.op, Op::Low(lir::Op::Binary(_) | lir::Op::Checked { .. })) && !is_followed(&inst.op)
    };
    is_data.extend(insts(body).filter(computes).flat_map(|inst| inst.results.iter().copied()));
    let mut again = true;
    while std::mem::take(&mut again) {
        for inst in insts(body).filter(|inst| inst.op == Op::COPY) {
            if matches!(inst.args[0], Value::Var(source) if is_data.contains(source)) {
                again |= is_data.insert(inst.results[0]);
            }
        }
    }
    let mut states = EntitySet::new();
    states.extend(body.vars.keys().filter(|&var| !is_data.contains(var)));
    states
}

/// The transfer function of a liveness analysis that counts only the uses that can decide a branch.
fn tested(body: &Body, block: BlockId, states: &EntitySet<Var>, live: &mut IdSet<Var>) {
    let add = |live: &mut IdSet<Var>, value: Value| match value {
        Value::Var(var) if states.contains(var) => _ = live.insert(var),
        _ => {}
    };
    if let End::Branch(value, ..) | End::Switch(value, ..) = body.blocks[block].end {
        add(live, value);
    }
    for inst in body.blocks[block].insts.iter().rev() {
        let is_data = |arg: &Value| matches!(*arg, Value::Var(var) if !states.contains(var));
        let matters = is_followed(&inst.op) && live.contains(inst.results[0]) && !inst.args.iter().any(is_data);
        inst.results.iter().for_each(|&result| live.remove(result));
        inst.args.iter().filter(|_| matters).for_each(|&arg| add(live, arg));
    }
}

fn value_of(known: &Known, value: Value) -> Value {
    let Value::Var(var) = value else { return value };
    known.binary_search_by_key(&var, |fact| fact.0).map_or(value, |at| known[at].1)
}

/// Updates what is known for one instruction.
fn step(body: &Body, inst: &Inst, states: &EntitySet<Var>, known: &mut Known) {
    let args: lir::Values = inst.args.iter().map(|&arg| value_of(known, arg)).collect();
    for &result in &inst.results {
        let folded = (is_followed(&inst.op) && states.contains(result))
            .then(|| fold(&inst.op, &args, 0, body.vars[result], &body.vars));
        match (known.binary_search_by_key(&result, |fact| fact.0), folded.flatten()) {
            (Ok(at), Some(value @ Value::Const(..))) => known[at].1 = value,
            (Err(at), Some(value @ Value::Const(..))) => known.insert(at, (result, value)),
            (Ok(at), _) => _ = known.remove(at),
            (Err(_), _) => {}
        }
    }
}
