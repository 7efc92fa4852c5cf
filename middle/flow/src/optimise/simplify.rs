//! Cleans a body up: propagates constants and copies, follows branches whose outcome is known, and drops the rest.
//!
//! Variables are not in SSA form, so a copy is forwarded only along a path with no joins, where a stamp on each
//! variable shows that its source has not been assigned since.

use bide_lir::{self as lir, BlockId, End, Type, Value, Var};
use bide_support::Optimisation;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::fold::{Known, destination, fold, is_foldable, known_values};
use crate::ir::rewrite::{compact, entry, insts, operands_mut, retarget, spread_cold, successors, values, values_mut};
use crate::ir::{Body, Func, Inst, Op, Program, Stored};

/// Jump threading copies a block of at most this many instructions into a predecessor that decides its branch.
const THREADING_SIZE: usize = 12;
/// How many blocks one jump may be threaded through. It must end even in a loop whose every test is decided.
const THREADING_STEPS: u32 = 24;
/// Deciding a branch can expose more constants, so a release build iterates, up to this many times.
const THOROUGH_ITERATIONS: u32 = 4;

pub(crate) fn simplify(program: &Program, func: &mut Func) {
    if !program.does(Optimisation::Folding) {
        decide_constant_branches(&mut func.body);
        compact(func, entry());
        return spread_cold(&mut func.body);
    }
    for _ in 0..if program.thorough { THOROUGH_ITERATIONS } else { 1 } {
        name_sources(func);
        let body = &mut func.body;
        substitute_known(body);
        let decided_branch = Forwarding::run(body);
        compact(func, entry());
        remove_unused(&mut func.body);
        if !decided_branch {
            break;
        }
    }
    spread_cold(&mut func.body);
}

/// Even a build without folding needs this much: behind `is_testing()`, the library calls functions that only the
/// runtime of tests has.
fn decide_constant_branches(body: &mut Body) {
    let known = known_values(body, &FxHashMap::default());
    for block in body.blocks.values_mut() {
        let condition = match block.end {
            End::Branch(Value::Var(var), ..) if let Known::Always(value) = known[var] => value,
            End::Branch(value, ..) => value,
            _ => continue,
        };
        if let Some(target) = destination(&block.end, condition) {
            block.end = End::Jump(target);
        }
    }
}

/// A variable may be replaced by the temporary that it was copied from, which then needs its name.
fn name_sources(func: &mut Func) {
    for block in func.body.blocks.values().rev().filter(|_| !func.names.is_empty()).collect::<Vec<_>>() {
        for inst in block.insts.iter().rev().filter(|inst| inst.op == Op::COPY) {
            if let (Value::Var(source), Some(name)) =
                (inst.args[0], func.names.get(&Stored::Var(inst.results[0])).cloned())
            {
                func.names.entry(Stored::Var(source)).or_insert(name);
            }
        }
    }
}

/// Replaces each variable that has the same value throughout the body by that value.
fn substitute_known(body: &mut Body) {
    let known = known_values(body, &FxHashMap::default());
    for block in body.blocks.values_mut() {
        for value in values_mut(block) {
            if let Value::Var(var) = *value
                && let Known::Always(always) = known[var]
            {
                *value = always;
            }
        }
        for inst in block.insts.iter_mut().filter(|inst| inst.op == Op::COPY) {
            if matches!(inst.args[0], Value::Var(var) if known[var] == Known::Nothing) {
                (inst.op, inst.args) = (Op::Undefined, lir::Values::new());
                body.may_be_unset.insert(inst.results[0]);
            }
        }
    }
}

/// Removes the pure instructions whose results nothing needs.
fn remove_unused(body: &mut Body) {
    let mut needed = EntitySet::with_capacity(body.vars.len());
    let need = |needed: &mut EntitySet<Var>, value: Value| matches!(value, Value::Var(var) if needed.insert(var));
    let is_needed =
        |needed: &EntitySet<Var>, inst: &Inst| !inst.op.is_pure() || inst.results.iter().any(|&r| needed.contains(r));
    body.blocks.values().flat_map(|block| block.end.operands()).for_each(|value| _ = need(&mut needed, value));
    let mut again = true;
    while std::mem::take(&mut again) {
        for inst in body.blocks.values().rev().flat_map(|block| block.insts.iter().rev()) {
            if is_needed(&needed, inst) {
                inst.args.iter().for_each(|&arg| again |= need(&mut needed, arg));
            }
        }
    }
    body.blocks.values_mut().for_each(|block| block.insts.retain(|inst| is_needed(&needed, inst)));
    if insts(body).any(|inst| matches!(inst.op, Op::Dead(_))) {
        let mut used = EntitySet::new();
        used.extend(body.blocks.values().flat_map(values).filter_map(Value::slot));
        let matters = |inst: &Inst| !matches!(inst.op, Op::Dead(slot) if !used.contains(slot));
        body.blocks.values_mut().for_each(|block| block.insts.retain(matters));
    }
}

#[derive(Clone, Copy, Default)]
struct Fact {
    /// When the variable was last assigned.
    stamp: u32,
    /// What the variable equals, with that value's stamp at the time.
    equals: Option<(Value, u32)>,
}

/// Propagates copies and constants through extended basic blocks: trees of blocks that have one predecessor each.
struct Forwarding<'b> {
    body: &'b mut Body,
    predecessors: SecondaryMap<BlockId, u32>,
    facts: SecondaryMap<Var, Fact>,
    /// The earlier facts, to be put back when the walk leaves a subtree.
    undo: Vec<(Var, Fact)>,
    clock: u32,
    decided_branch: bool,
}

impl Forwarding<'_> {
    /// Says whether any branch was decided.
    fn run(body: &mut Body) -> bool {
        skip_empty_blocks(body);
        let mut predecessors: SecondaryMap<BlockId, u32> = SecondaryMap::new();
        for block in crate::ir::rewrite::postorder(body) {
            body.blocks[block].end.targets().for_each(|target| predecessors[target] += 1);
        }
        let facts = SecondaryMap::with_capacity(body.vars.len());
        let mut this = Forwarding { body, predecessors, facts, undo: Vec::new(), clock: 0, decided_branch: false };
        let (mut seen, mut heads) = (EntitySet::new(), vec![entry()]);
        while let Some(head) = heads.pop() {
            let mut tree = vec![(head, 0, None)];
            while let Some((block, mark, learnt)) = tree.pop() {
                this.forget_after(mark);
                if !seen.insert(block) {
                    continue;
                }
                learnt.into_iter().for_each(|(var, value)| this.record(var, Some(value), false));
                this.block(block, &mut seen);
                for next in successors(this.body, block) {
                    match (this.predecessors[next], &this.body.blocks[block].end) {
                        (1, &End::Branch(Value::Var(test), yes, _)) => {
                            tree.push((
                                next,
                                this.undo.len(),
                                Some((test, Value::Const(Type::I8, (next == yes).into()))),
                            ));
                        }
                        (1, _) => tree.push((next, this.undo.len(), None)),
                        _ => heads.push(next),
                    }
                }
            }
        }
        this.decided_branch
    }

    fn forget_after(&mut self, mark: usize) {
        self.undo.drain(mark..).rev().for_each(|(var, fact)| self.facts[var] = fact);
    }

    fn stamp(&self, value: Value) -> u32 {
        if let Value::Var(var) = value { self.facts[var].stamp } else { 0 }
    }

    fn record(&mut self, var: Var, equals: Option<Value>, is_assignment: bool) {
        self.undo.push((var, self.facts[var]));
        self.clock += 1;
        let equals = equals.map(|value| (value, self.stamp(value)));
        self.facts[var] = Fact { stamp: if is_assignment { self.clock } else { self.facts[var].stamp }, equals };
    }

    fn current(&self, value: Value) -> Value {
        let Value::Var(var) = value else { return value };
        self.facts[var].equals.filter(|&(value, stamp)| self.stamp(value) == stamp).map_or(value, |equal| equal.0)
    }

    fn inst(&mut self, mut inst: Inst, out: &mut Vec<Inst>) {
        inst.args.iter_mut().for_each(|arg| *arg = self.current(*arg));
        if inst.op == Op::COPY {
            if inst.args[0] != Value::Var(inst.results[0]) {
                self.record(inst.results[0], Some(inst.args[0]), true);
                out.push(inst);
            }
            return;
        }
        let vars = &self.body.vars;
        let folded: Option<lir::Values> = (is_foldable(&inst.op)
            && (inst.args.len() == 1 || inst.args.iter().any(|arg| !matches!(arg, Value::Var(_)))))
        .then(|| {
            (0..inst.results.len()).map(|at| fold(&inst.op, &inst.args, at, vars[inst.results[at]], vars)).collect()
        })
        .flatten();
        let Some(folded) = folded else {
            inst.results.iter().for_each(|&result| self.record(result, None, true));
            return out.push(inst);
        };
        for (result, value) in
            inst.results.into_iter().zip(folded).filter(|&(result, value)| value != Value::Var(result))
        {
            self.record(result, Some(value), true);
            out.push(Inst {
                op: Op::COPY,
                args: [value].into_iter().collect(),
                results: [result].into_iter().collect(),
                trail: inst.trail,
            });
        }
    }

    /// Rewrites a block, and grows it along its jumps for as long as that decides something.
    fn block(&mut self, id: BlockId, seen: &mut EntitySet<BlockId>) {
        let (mut out, mut source, mut steps) = (Vec::new(), id, 0);
        let end = loop {
            let block = &mut self.body.blocks[source];
            let (insts, mut end) =
                (std::mem::take(&mut block.insts), std::mem::replace(&mut block.end, End::Unreachable));
            out.reserve(insts.len());
            insts.into_iter().for_each(|inst| self.inst(inst, &mut out));
            operands_mut(&mut end).for_each(|value| *value = self.current(*value));
            skip_negation(&out, &mut end);
            let decided = end.operands().next().and_then(|tested| destination(&end, tested));
            if let Some(target) = decided {
                end.targets().for_each(|lost| self.predecessors[lost] -= 1);
                self.predecessors[target] += 1;
                (end, self.decided_branch) = (End::Jump(target), true);
            }
            let End::Jump(mut next) = end else { break end };
            while self.predecessors[next] > 1
                && steps < THREADING_STEPS
                && let Some(beyond) = self.thread(next, &mut out)
            {
                self.predecessors[next] -= 1;
                self.predecessors[beyond] += 1;
                (next, steps, self.decided_branch) = (beyond, steps + 1, true);
            }
            if self.predecessors[next] != 1 || !seen.insert(next) {
                break End::Jump(next);
            }
            self.body.blocks[id].cold |= self.body.blocks[next].cold && id != entry();
            source = next;
        };
        (self.body.blocks[id].insts, self.body.blocks[id].end) = (out, end);
    }

    /// If the facts decide where a small block goes, copies its instructions to `out`, and gives its target.
    fn thread(&mut self, id: BlockId, out: &mut Vec<Inst>) -> Option<BlockId> {
        use lir::Op::*;
        let block = &self.body.blocks[id];
        let is_cheap = |inst: &Inst| {
            matches!(
                inst.op,
                Op::Undefined
                    | Op::Dead(_)
                    | Op::Low(Copy | Convert(lir::Conversion::Bits) | Compare(..) | Binary(lir::BinaryOp::Xor))
            )
        };
        let counted = block.insts.iter().filter(|inst| !matches!(inst.op, Op::Undefined | Op::Dead(_)));
        let branches = matches!(block.end, End::Branch(..) | End::Switch(..));
        if !branches
            || block.insts.len() > 4 * THREADING_SIZE
            || counted.count() > THREADING_SIZE
            || !block.insts.iter().all(is_cheap)
        {
            return None;
        }
        let (mark, length) = (self.undo.len(), out.len());
        block.insts.clone().into_iter().for_each(|inst| self.inst(inst, out));
        let end = &self.body.blocks[id].end;
        let found = end.operands().next().and_then(|tested| destination(end, self.current(tested)));
        if found.is_none() {
            self.forget_after(mark);
            out.truncate(length);
        }
        found
    }
}

/// Branches on a value itself if the block has just negated it.
fn skip_negation(insts: &[Inst], end: &mut End) {
    if let End::Branch(Value::Var(test), yes, no) = *end
        && let Some(last) = insts.iter().rfind(|inst| inst.op != Op::COPY || inst.results[0] == test)
        && let (Op::Low(lir::Op::Binary(lir::BinaryOp::Xor)), &[value @ Value::Var(source), Value::Const(_, 1)]) =
            (&last.op, &last.args[..])
        && last.results[0] == test
        && insts.iter().rev().take_while(|inst| inst.op == Op::COPY).chain([last]).all(|inst| inst.results[0] != source)
    {
        *end = End::Branch(value, no, yes);
    }
}

fn skip_empty_blocks(body: &mut Body) {
    let mut onward: SecondaryMap<BlockId, Option<BlockId>> = SecondaryMap::new();
    for (id, block) in body.blocks.iter().rev() {
        // A cold block's mark is all that says that its edge is rare.
        if let End::Jump(next) = block.end
            && block.insts.is_empty()
            && (!block.cold || body.blocks[next].cold)
        {
            onward[id] = Some(onward[next].unwrap_or(next));
        }
    }
    body.blocks.values_mut().for_each(|block| retarget(&mut block.end, |target| onward[target].unwrap_or(target)));
}
