//! Walking, renumbering and copying bodies.

use std::sync::Arc;

use bide_lir::{self as lir, BlockId, End, Operation, Slot, Trail, Value, Var};
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{Block, Body, Func, Inst, Kind, Op, Stored};
use bide_mir::graph::{self, Successors};

/// How many variables a `Renaming` keeps in an array. It is enough for nearly every body, and quick to clear.
const DENSE_VARS: usize = 1024;

pub(crate) fn entry() -> BlockId {
    BlockId::new(0)
}

pub(crate) fn successors(body: &Body, block: BlockId) -> Successors<BlockId> {
    match body.blocks[block].end {
        End::Jump(next) => smallvec![next],
        End::Branch(_, yes, no) => smallvec![yes, no],
        ref other => other.targets().collect(),
    }
}

pub(crate) fn postorder(body: &Body) -> Vec<BlockId> {
    graph::postorder(entry(), |block| successors(body, block))
}

/// A strongly connected component: a loop with all the loops inside it, or a single block that is in none.
pub(crate) struct Component {
    pub blocks: Vec<BlockId>,
    pub is_loop: bool,
}

/// The components of the reachable blocks, where only the edges that `onward` gives count. They are in reverse postorder
/// of their first blocks, which is a topological order if all edges count.
pub(crate) fn components(body: &Body, onward: impl Fn(BlockId) -> Successors<BlockId>) -> Vec<Component> {
    let (mut order, mut graph, mut nodes) = (postorder(body), DiGraph::<(), ()>::new(), SecondaryMap::new());
    order.reverse();
    order.iter().for_each(|&block| nodes[block] = graph.add_node(()));
    for &block in &order {
        onward(block).into_iter().for_each(|next| _ = graph.add_edge(nodes[block], nodes[next], ()));
    }
    let mut found = petgraph::algo::kosaraju_scc(&graph);
    found.iter_mut().for_each(|nodes| nodes.sort_unstable());
    found.sort_unstable_by_key(|nodes| nodes[0]);
    let component = |nodes: Vec<NodeIndex>| Component {
        is_loop: nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]),
        blocks: nodes.into_iter().map(|node| order[node.index()]).collect(),
    };
    found.into_iter().map(component).collect()
}

/// The variables that a block reads or sets, once for each time it does.
pub(crate) fn mentioned_vars(block: &Block) -> impl Iterator<Item = Var> {
    let read = values(block).filter_map(|value| if let Value::Var(var) = value { Some(var) } else { None });
    read.chain(block.insts.iter().flat_map(|inst| inst.results.iter().copied()))
}

pub(crate) fn insts(body: &Body) -> impl Iterator<Item = &Inst> {
    body.blocks.values().flat_map(|block| &block.insts)
}

/// Estimates the size of a body in machine instructions. About half of all blocks need a jump.
pub(crate) fn size(body: &Body) -> usize {
    insts(body).filter(|inst| inst.op.makes_code()).count() + body.blocks.len() / 2
}

pub(crate) fn operands_mut(end: &mut End) -> impl Iterator<Item = &mut Value> {
    let (first, rest): (_, &mut [Value]) = match end {
        End::Branch(value, ..) | End::Switch(value, ..) => (Some(value), &mut []),
        End::Return(values) => (None, values),
        End::TailCall(callee, args) => (Some(callee), args),
        End::Jump(_) | End::Unreachable => (None, &mut []),
    };
    first.into_iter().chain(rest)
}

pub(crate) fn retarget(end: &mut End, mut map: impl FnMut(BlockId) -> BlockId) {
    match end {
        End::Jump(target) => *target = map(*target),
        End::Branch(_, first, second) => (*first, *second) = (map(*first), map(*second)),
        End::Switch(_, cases, default) => {
            cases.iter_mut().for_each(|case| case.1 = map(case.1));
            *default = map(*default);
        }
        End::Return(_) | End::TailCall(..) | End::Unreachable => {}
    }
}

pub(crate) fn values_mut(block: &mut Block) -> impl Iterator<Item = &mut Value> {
    block.insts.iter_mut().flat_map(|inst| &mut inst.args).chain(operands_mut(&mut block.end))
}

pub(crate) fn values(block: &Block) -> impl Iterator<Item = Value> {
    block.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(block.end.operands())
}

/// The functions and data that a function names, once for each time it does.
pub(crate) fn references(func: &Func) -> Vec<Value> {
    let (mut found, is_symbol) = (Vec::new(), |value: &Value| matches!(value, Value::Func(_) | Value::Data(..)));
    for block in func.body.blocks.values() {
        for inst in &block.insts {
            found.extend(inst.args.iter().copied().filter(is_symbol));
            found.extend(inst.op.function().map(Value::Func));
        }
        found.extend(block.end.operands().filter(is_symbol));
    }
    if let Kind::Entry { generator, .. } = func.kind {
        found.push(Value::Func(generator));
    }
    found
}

/// Gives the variables and slots of one body new numbers in another, as they are met.
pub(crate) struct Renaming<'a> {
    from_vars: &'a PrimaryMap<Var, lir::Type>,
    from_unset: &'a EntitySet<Var>,
    from_slots: &'a PrimaryMap<Slot, u32>,
    /// The first variables by number, and the rest in a map, so that a small part of a huge body costs little.
    first_vars: Vec<Option<Value>>,
    later_vars: FxHashMap<Var, Option<Value>>,
    pub slots: FxHashMap<Slot, Slot>,
}

impl<'a> Renaming<'a> {
    pub fn new(from: &'a Body) -> Self {
        Renaming {
            from_vars: &from.vars,
            from_unset: &from.may_be_unset,
            from_slots: &from.slots,
            first_vars: vec![None; from.vars.len().min(DENSE_VARS)],
            later_vars: FxHashMap::default(),
            slots: FxHashMap::default(),
        }
    }

    /// What a variable becomes. A caller may set this to any value, if the variable is never assigned.
    pub fn replacement(&mut self, var: Var) -> &mut Option<Value> {
        self.first_vars.get_mut(var.index()).unwrap_or_else(|| self.later_vars.entry(var).or_default())
    }

    pub fn var(&mut self, into: &mut Body, var: Var) -> Var {
        let Value::Var(var) = self.value(into, Value::Var(var)) else {
            unreachable!("a replaced variable is never set")
        };
        var
    }

    fn slot(&mut self, into: &mut Body, slot: Slot) -> Slot {
        *self.slots.entry(slot).or_insert_with(|| into.slots.push(self.from_slots[slot]))
    }

    pub fn value(&mut self, into: &mut Body, value: Value) -> Value {
        match value {
            Value::Var(var) => {
                let (from_vars, from_unset) = (self.from_vars, self.from_unset);
                *self.replacement(var).get_or_insert_with(|| {
                    let renamed = into.vars.push(from_vars[var]);
                    if from_unset.contains(var) {
                        into.may_be_unset.insert(renamed);
                    }
                    Value::Var(renamed)
                })
            }
            Value::Slot(slot, offset) => Value::Slot(self.slot(into, slot), offset),
            other => other,
        }
    }

    /// Renames the variables and slots of a block, but not its targets.
    pub fn block(&mut self, into: &mut Body, block: &mut Block) {
        values_mut(block).for_each(|value| *value = self.value(into, *value));
        for inst in &mut block.insts {
            inst.results.iter_mut().for_each(|result| *result = self.var(into, *result));
            if let Op::Dead(slot) | Op::Embed { slot, .. } = &mut inst.op {
                *slot = self.slot(into, *slot);
            }
        }
    }

    /// Appends a copy of all the blocks of `from`, and gives the number of the first.
    pub fn append(&mut self, into: &mut Body, from: &Body) -> usize {
        let first = into.blocks.len();
        for block in from.blocks.values() {
            let mut block = block.clone();
            self.block(into, &mut block);
            retarget(&mut block.end, |target| BlockId::new(first + target.index()));
            into.blocks.push(block);
        }
        first
    }

    /// Like `append`, for a body that takes the place of a call. Each instruction's trail gains that call.
    pub fn inline(&mut self, into: &mut Body, from: &Body, call: &Inst) -> usize {
        let (first, mut trails) = (self.append(into, from), FxHashMap::default());
        for block in (first..into.blocks.len()).map(BlockId::new) {
            for inst in &mut into.blocks[block].insts {
                let Some(inner) = inst.trail.filter(|inner| !inner.outermost().is_library) else {
                    inst.trail = call.trail;
                    continue;
                };
                inst.trail =
                    *trails.entry(std::ptr::from_ref(inner)).or_insert_with(|| Trail::inlined(inst.trail, call.trail));
            }
        }
        first
    }

    /// Carries the source's names over to the renamed variables and slots.
    pub fn names(&mut self, from: &FxHashMap<Stored, Arc<str>>, into: &mut FxHashMap<Stored, Arc<str>>) {
        for (stored, name) in from {
            let renamed = match stored {
                Stored::Var(var) => {
                    self.replacement(*var).and_then(|v| if let Value::Var(v) = v { Some(Stored::Var(v)) } else { None })
                }
                Stored::Slot(slot) => self.slots.get(slot).copied().map(Stored::Slot),
            };
            renamed.into_iter().for_each(|stored| _ = into.entry(stored).or_insert_with(|| name.clone()));
        }
    }
}

/// Keeps only the blocks that `start` reaches, and numbers them from zero in reverse postorder.
pub(crate) fn compact(func: &mut Func, start: BlockId) {
    let mut old = std::mem::take(&mut func.body);
    let mut order = graph::postorder(start, |block| successors(&old, block));
    order.reverse();
    let mut numbers = vec![entry(); old.blocks.len()];
    order.iter().enumerate().for_each(|(number, block)| numbers[block.index()] = BlockId::new(number));
    let mut blocks = std::mem::take(&mut old.blocks);
    let (mut renaming, body) = (Renaming::new(&old), &mut func.body);
    body.vars.reserve(old.vars.len());
    body.blocks.reserve(order.len());
    body.params = old.params.iter().map(|&param| renaming.var(body, param)).collect();
    for id in order {
        let mut block =
            std::mem::replace(&mut blocks[id], Block { insts: Vec::new(), end: End::Unreachable, cold: false });
        renaming.block(body, &mut block);
        retarget(&mut block.end, |target| numbers[target.index()]);
        body.blocks.push(block);
    }
    renaming.names(&std::mem::take(&mut func.names), &mut func.names);
}

/// Moves what follows the instruction at `index` to a new block, and gives that instruction and the block.
pub(crate) fn split_after(body: &mut Body, block: BlockId, index: usize) -> (Inst, BlockId) {
    let old = &mut body.blocks[block];
    let rest = Block {
        insts: old.insts.split_off(index + 1),
        end: std::mem::replace(&mut old.end, End::Unreachable),
        cold: old.cold,
    };
    (old.insts.pop().expect("an instruction"), body.blocks.push(rest))
}

/// Marks each block that only cold blocks lead to. The blocks must be in reverse postorder.
pub(crate) fn spread_cold(body: &mut Body) {
    let mut hot = vec![false; body.blocks.len()];
    hot[0] = true;
    for (id, block) in &mut body.blocks {
        block.cold |= !hot[id.index()];
        if !block.cold {
            block.end.targets().for_each(|target| hot[target.index()] = true);
        }
    }
}
