//! Removes loop-invariant loads and tests from innermost loops that write to lists, by peeling.
//!
//! To a back end, `rows[i][j] = x` may change any row's length, and the cold path that copies a shared row may change
//! anything. So a loop runs as written until one iteration has kept off its cold paths. It then goes on in a copy that
//! leaves out the invariant instructions: variables are not in SSA form, so they still hold the results.

use bide_lir::{self as lir, AtomicOp, BlockId, End, ParamKind, Slot, Type, Value, Var};
use bide_support::Optimisation;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::rewrite::{insts, retarget, successors};
use crate::ir::{Block, Body, Cursor, Func, Inst, Kind, Op, Program};
use crate::optimise::simplify;

/// In blocks. It bounds the code that the copy adds, and the search for the loop.
const LARGEST_HOISTED_LOOP: usize = 120;

pub fn hoist(program: &mut Program) {
    if !program.does(Optimisation::Hoisting) {
        return;
    }
    program.edit_all(&program.reachable(), |program, _, func| {
        if !insts(&func.body).any(|inst| matches!(inst.op, Op::Low(lir::Op::Element(_)))) {
            return;
        }
        let regions = regions(func);
        let plans: Vec<_> = innermost_loops(program, &func.body)
            .into_iter()
            .filter_map(|found| Some((find_invariants(&func.body, &found.hot, &regions)?, found)))
            .collect();
        plans.iter().for_each(|(invariants, found)| add_lean_copy(&mut func.body, found, invariants));
        if !plans.is_empty() {
            simplify(program, func);
        }
    });
}

/// Where a pointer leads. Two regions that differ have no memory in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Region {
    #[default]
    Unset,
    Elements(u32),
    Slot(Slot),
    Exclusive(Var),
    Unknown,
}

struct Regions(SecondaryMap<Var, Region>);

impl Regions {
    fn of(&self, value: Value) -> Region {
        match value {
            Value::Var(var) => self.0[var],
            Value::Slot(slot, _) => Region::Slot(slot),
            _ => Region::Unknown,
        }
    }
}

fn regions(func: &Func) -> Regions {
    let mut regions = Regions(SecondaryMap::new());
    for (index, &var) in func.body.params.iter().enumerate() {
        let is_exclusive = matches!(func.kind, Kind::Plain | Kind::Waiting)
            && matches!(func.signature.params[index].kind, ParamKind::Exclusive(_));
        regions.0[var] = if is_exclusive { Region::Exclusive(var) } else { Region::Unknown };
    }
    let mut again = true;
    while std::mem::take(&mut again) {
        for inst in insts(&func.body).filter(|inst| inst.op != Op::Undefined) {
            let found = match inst.op {
                Op::Low(lir::Op::Element(kind)) => Region::Elements(kind),
                Op::Low(lir::Op::Copy | lir::Op::Offset) => regions.of(inst.args[0]),
                _ => Region::Unknown,
            };
            for &result in &inst.results {
                let known = regions.0[result];
                if found != Region::Unset && found != known && known != Region::Unknown {
                    regions.0[result] = if known == Region::Unset { found } else { Region::Unknown };
                    again = true;
                }
            }
        }
    }
    regions
}

struct Loop {
    /// The blocks that the header reaches without passing a cold one, in reverse postorder, so with the header first.
    hot: Vec<BlockId>,
    cold: Vec<BlockId>,
}

/// The body must be in reverse postorder.
fn innermost_loops(program: &Program, body: &Body) -> Vec<Loop> {
    let mut predecessors: SecondaryMap<BlockId, Vec<BlockId>> = SecondaryMap::new();
    for block in body.blocks.keys() {
        successors(body, block).into_iter().for_each(|next| predecessors[next].push(block));
    }
    let latches = |header: BlockId| predecessors[header].iter().copied().filter(move |&from| from >= header);
    let is_rare = |block: &Block| {
        block.cold || block.insts.iter().filter_map(|inst| inst.op.callee()).any(|id| program.funcs[id].hint.is_cold())
    };
    let find = |header: BlockId| {
        let (mut members, mut work) = (FxHashSet::from_iter([header]), Vec::from_iter(latches(header)));
        while let Some(block) = work.pop() {
            if members.insert(block) {
                // The header does not dominate an earlier block, and a block with a latch heads an inner loop.
                if block < header || latches(block).next().is_some() || members.len() > LARGEST_HOISTED_LOOP {
                    return None;
                }
                work.extend(&predecessors[block]);
            }
        }
        let (mut blocks, mut found) = (Vec::from_iter(members), Loop { hot: Vec::new(), cold: Vec::new() });
        blocks.sort();
        for id in blocks {
            let is_reached = id == header || predecessors[id].iter().any(|from| found.hot.binary_search(from).is_ok());
            if is_reached && !is_rare(&body.blocks[id]) { found.hot.push(id) } else { found.cold.push(id) }
        }
        Some(found)
    };
    body.blocks.keys().filter(|&id| latches(id).next().is_some()).filter_map(find).collect()
}

/// What is the same in every iteration that keeps to the hot blocks.
#[derive(Default)]
struct Invariants {
    /// The loop-invariant variables. One instruction of the loop sets each.
    vars: FxHashSet<Var>,
    /// For each block whose branch is invariant, the block that it goes to.
    jumps: FxHashMap<BlockId, BlockId>,
}

/// Gives what is invariant in a loop. It gives nothing unless that includes a load from a list: LLVM hoists all else by
/// itself, but cannot tell that a write to another list leaves such a load alone.
fn find_invariants(body: &Body, hot: &[BlockId], regions: &Regions) -> Option<Invariants> {
    let (mut written, mut assignments) = (FxHashSet::default(), FxHashMap::<Var, u32>::default());
    for inst in hot.iter().flat_map(|&block| &body.blocks[block].insts) {
        match inst.op {
            Op::Undefined | Op::Dead(_) => continue,
            Op::Low(lir::Op::Store(_) | lir::Op::MemMove) => _ = written.insert(regions.of(inst.args[0])),
            // This reads a buffer's count, which stays at one for as long as its owner makes no copy.
            Op::Low(lir::Op::Atomic(AtomicOp::Load, _)) if matches!(regions.of(inst.args[0]), Region::Elements(_)) => {}
            ref op if op.is_pure() => {}
            _ => return None,
        }
        inst.results.iter().for_each(|&result| *assignments.entry(result).or_default() += 1);
    }
    if written.is_empty() || written.contains(&Region::Unknown) {
        return None;
    }
    let (mut invariants, mut is_worthwhile) = (Invariants::default(), false);
    let is_invariant = |invariants: &Invariants, value: Value| match value {
        Value::Var(var) => !assignments.contains_key(&var) || invariants.vars.contains(&var),
        _ => true,
    };
    // A block dominates the latch, and so runs in every iteration, unless an earlier one leads past it.
    let mut furthest = hot[0];
    for &id in hot {
        let block = &body.blocks[id];
        let onward: Vec<BlockId> = block.end.targets().filter(|next| hot.binary_search(next).is_ok()).collect();
        let always_runs = furthest <= id;
        let place = |next: BlockId| if next == hot[0] { BlockId::new(body.blocks.len()) } else { next };
        furthest = onward.iter().copied().map(place).fold(furthest, BlockId::max);
        if !always_runs {
            continue;
        }
        for inst in block.insts.iter().filter(|inst| matches!(inst.op, Op::Low(_)) && !inst.results.is_empty()) {
            let read = loaded_address(inst).map(|address| regions.of(address));
            if read.is_none_or(|region| region != Region::Unknown && !written.contains(&region))
                && inst.args.iter().all(|&arg| is_invariant(&invariants, arg))
                && inst.results.iter().all(|result| assignments[result] == 1)
            {
                invariants.vars.extend(&inst.results);
                is_worthwhile |= matches!(read, Some(Region::Elements(_)));
            }
        }
        if let [next] = onward[..]
            && block.end.operands().all(|value| is_invariant(&invariants, value))
        {
            invariants.jumps.insert(id, next);
        }
    }
    is_worthwhile.then_some(invariants)
}

fn loaded_address(inst: &Inst) -> Option<Value> {
    matches!(inst.op, Op::Low(lir::Op::Load(_) | lir::Op::Atomic(..))).then(|| inst.args[0])
}

/// Adds the copy of the loop without its invariants, which takes over after an iteration that was not cold.
fn add_lean_copy(body: &mut Body, Loop { hot, cold }: &Loop, invariants: &Invariants) {
    let (header, was_cold) = (hot[0], body.vars.push(Type::I8));
    // Only `was_cold` shows that the first iteration has set these.
    body.may_be_unset.extend(invariants.vars.iter().copied());
    let mut copies = FxHashMap::default();
    for &id in hot {
        let Block { insts, end, .. } = &mut body.blocks[id];
        for inst in insts.iter_mut().filter(|inst| inst.op == Op::Undefined) {
            inst.results.retain(|var| !invariants.vars.contains(var));
        }
        let is_new = |inst: &&Inst| !inst.results.iter().any(|var| invariants.vars.contains(var));
        let end = invariants.jumps.get(&id).map_or_else(|| end.clone(), |&next| End::Jump(next));
        let copy = Block { insts: insts.iter().filter(is_new).cloned().collect(), end, cold: false };
        copies.insert(id, body.blocks.push(copy));
    }
    for &copy in copies.values() {
        retarget(&mut body.blocks[copy].end, |next| *copies.get(&next).unwrap_or(&next));
    }
    let mut cursor = Cursor::new(body);
    let (latch, again) = (cursor.block, cursor.cold_block());
    cursor.end(End::Branch(Value::Var(was_cold), again, copies[&header]), again);
    cursor.finish(End::Jump(header));
    for &id in hot.iter().chain(cold) {
        retarget(&mut body.blocks[id].end, |next| if next == header { latch } else { next });
    }
    for &block in cold.iter().chain([&header]) {
        Cursor { body, block }.copy(was_cold, Value::Const(Type::I8, (block != header).into()));
    }
}
