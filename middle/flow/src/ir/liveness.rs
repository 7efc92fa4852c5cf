//! Which variables and slots hold something that may still be needed.
//!
//! A variable is live backward from its uses. A slot's address may have been passed anywhere, so it is live forward
//! from any mention until its scope ends.

use bide_lir::{BlockId, Slot, Value, Var};
use cranelift_entity::SecondaryMap;

use super::rewrite::{insts, postorder, successors};
use super::{Block, Body, Inst, Op};
use bide_mir::graph::{solve_backward, solve_forward, union_over};
use bide_mir::idset::IdSet;

/// What is live at the start of each block.
pub(crate) struct Liveness {
    pub vars: SecondaryMap<BlockId, IdSet<Var>>,
    pub slots: SecondaryMap<BlockId, IdSet<Slot>>,
}

impl Liveness {
    pub fn of(body: &Body) -> Liveness {
        let order = postorder(body);
        let slots = solve_forward(&order, IdSet::default(), |block, mut live, pass| {
            body.blocks[block].insts.iter().for_each(|inst| step_slots(inst, &mut live));
            body.blocks[block].end.targets().for_each(|next| pass(next, &live));
        });
        let mut assigned = vec![false; body.vars.len()];
        let assignments = insts(body).filter(|inst| inst.op != Op::Undefined).flat_map(|inst| &inst.results);
        assignments.chain(&body.params).for_each(|var| assigned[var.as_u32() as usize] = true);
        Liveness { vars: live_vars(body, &order, |var| assigned[var.as_u32() as usize]), slots }
    }

    /// Removes the pure instructions whose results are dead where they stand.
    pub(crate) fn prune(&self, body: &mut Body) {
        for id in body.blocks.keys() {
            let mut live = union_over(&self.vars, successors(body, id));
            let block = &mut body.blocks[id];
            block.end.operands().for_each(|value| add(&mut live, value, &|_| true));
            block.insts.reverse();
            block.insts.retain(|inst| step_back(inst, &mut live, &|_| true));
            block.insts.reverse();
        }
    }
}

/// The variables that are live at the start of each block, of those for which `counts` holds.
pub(crate) fn live_vars(
    body: &Body,
    order: &[BlockId],
    counts: impl Fn(Var) -> bool,
) -> SecondaryMap<BlockId, IdSet<Var>> {
    let transfer = |block: BlockId, live: &mut IdSet<Var>| {
        let Block { insts, end, .. } = &body.blocks[block];
        end.operands().for_each(|value| add(live, value, &counts));
        insts.iter().rev().for_each(|inst| _ = step_back(inst, live, &counts));
    };
    solve_backward(order, |block| successors(body, block), transfer)
}

fn add(live: &mut IdSet<Var>, value: Value, counts: &impl Fn(Var) -> bool) {
    if let Value::Var(var) = value
        && counts(var)
    {
        live.insert(var);
    }
}

/// Turns the variables that are live after an instruction into those live before it, and says whether it is needed.
pub(crate) fn step_back(inst: &Inst, live: &mut IdSet<Var>, counts: &impl Fn(Var) -> bool) -> bool {
    let needed = !inst.op.is_pure() || inst.results.iter().any(|&result| live.contains(result) || !counts(result));
    if needed {
        inst.results.iter().for_each(|&result| live.remove(result));
        inst.args.iter().for_each(|&arg| add(live, arg, counts));
    }
    needed
}

/// Turns the slots that are live before an instruction into those live after it.
pub(crate) fn step_slots(inst: &Inst, live: &mut IdSet<Slot>) {
    if let Op::Dead(slot) = inst.op {
        live.remove(slot);
    }
    for arg in &inst.args {
        if let Value::Slot(slot, _) = arg {
            live.insert(*slot);
        }
    }
}
