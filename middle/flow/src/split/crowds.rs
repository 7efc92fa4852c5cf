//! Keeps a function's values in one block of memory if very many of them are live across a suspension point.
//!
//! Homes are otherwise chosen value by value and point by point, and fragments load and store them one by one. With a
//! thousand values live across each of a thousand points, that is a million steps. Here those values become parts of one
//! slot, so the rest of the split has only that slot to place.

use bide_lir::{BlockId, Value};

use crate::ir::liveness::Liveness;
use crate::ir::memory::Area;
use crate::ir::rewrite::{components, entry, mentioned_vars, successors};
use crate::ir::{Block, Cursor, Func, Program, Stored};
use bide_mir::graph::Successors;
use bide_mir::idset::IdSet;

/// A suspension point is crowded if more values than this are live across it. They are far too many for registers, so
/// little is lost by keeping them in memory.
const CROWD: usize = 100;

/// Says whether it changed the function. Each suspension point must have a block of its own, which it may lose.
pub(super) fn gather(program: &Program, func: &mut Func, liveness: &Liveness) -> bool {
    let is_cut = |block: &Block| block.insts.first().is_some_and(|inst| program.suspends(&inst.op));
    let (body, mut vars, mut slots) = (&mut func.body, IdSet::default(), IdSet::default());
    for cut in body.blocks.values().filter(|block| is_cut(block)) {
        let resume = cut.end.targets().next().expect("a suspension point leads on");
        if liveness.vars[resume].len() + liveness.slots[resume].len() > CROWD {
            let mut across = liveness.vars[resume].clone();
            cut.insts[0].results.iter().for_each(|&result| across.remove(result));
            vars.union(&across);
            slots.union(&liveness.slots[resume]);
        }
    }
    if vars.is_empty() && slots.is_empty() {
        return false;
    }
    // A loop that does not wait may be where the time goes, so its variables stay as they are.
    let onward = |block: BlockId| if is_cut(&body.blocks[block]) { Successors::new() } else { successors(body, block) };
    for component in components(body, onward).iter().filter(|component| component.is_loop) {
        let blocks = component.blocks.iter().map(|&block| &body.blocks[block]);
        blocks.flat_map(mentioned_vars).for_each(|var| vars.remove(var));
    }
    let area = Area::of(body, vars.iter().map(Stored::Var).chain(slots.iter().map(Stored::Slot)), 0);
    let slot = body.slots.push(area.size);
    for block in body.blocks.keys() {
        area.apply(Cursor { body, block }, Value::Slot(slot, 0));
    }
    let (params, rest) = (body.params.clone(), std::mem::take(&mut body.blocks[entry()].insts));
    let mut cursor = Cursor { body, block: entry() };
    area.store(&mut cursor, Value::Slot(slot, 0), &params);
    rest.into_iter().for_each(|inst| cursor.push(inst));
    func.names.insert(Stored::Slot(slot), format!("{} values", area.offsets.len()).into());
    true
}
