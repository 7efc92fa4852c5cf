//! Turns a slot into variables when it is only loaded and stored, at fixed places that do not overlap.
//!
//! This must happen before the split: a value in a slot would stay in the context for good, where a variable is
//! saved only when the function really suspends.

use bide_lir::{self as lir, Slot, Type, Value, Var};
use cranelift_entity::SecondaryMap;

use crate::ir::rewrite::insts;
use crate::ir::{Cursor, Func, Inst, Op, Stored, integer_of_size};

/// A slot with more scalars than this stays in memory, as each would be a variable to keep in a register or to save.
const MOST_CELLS: usize = 64;

/// Says whether any slot was promoted.
pub(super) fn promote_slots(func: &mut Func) -> bool {
    let body = &mut func.body;
    let mut cells: SecondaryMap<Slot, Vec<(i32, Type)>> = SecondaryMap::new();
    let mut escapes: SecondaryMap<Slot, bool> = SecondaryMap::new();
    for inst in insts(body) {
        let accessed = access(inst);
        if let Some((slot, offset)) = accessed {
            let ty = inst.results.first().map_or_else(|| inst.args[1].ty(&body.vars), |&result| body.vars[result]);
            cells[slot].push((offset, ty));
        }
        for arg in &inst.args[usize::from(accessed.is_some())..] {
            if let Value::Slot(slot, _) = arg {
                escapes[*slot] = true;
            }
        }
    }
    for value in body.blocks.values().flat_map(|block| block.end.operands()) {
        if let Value::Slot(slot, _) = value {
            escapes[slot] = true;
        }
    }
    let mut vars: SecondaryMap<Slot, Vec<(i32, Var)>> = SecondaryMap::new();
    for (slot, cells) in cells.iter_mut().filter(|(slot, _)| !escapes[*slot]) {
        if merge(cells) {
            vars[slot] = cells.iter().map(|&(offset, ty)| (offset, body.vars.push(ty))).collect();
            // Memory may be copied before all of it has been written.
            body.may_be_unset.extend(vars[slot].iter().map(|cell| cell.1));
            if let Some(name) = func.names.remove(&Stored::Slot(slot)) {
                func.names.extend(vars[slot].iter().map(|&(_, var)| (Stored::Var(var), name.clone())));
            }
        }
    }
    if vars.values().all(Vec::is_empty) {
        return false;
    }
    for block in body.blocks.keys() {
        let old = std::mem::take(&mut body.blocks[block].insts);
        let mut cursor = Cursor { body, block };
        for inst in old {
            let cell = access(&inst).and_then(|(slot, offset)| vars[slot].iter().find(|cell| cell.0 == offset));
            match (cell, &inst.op) {
                (Some(&(_, var)), Op::Low(lir::Op::Load(_))) => cursor.copy(inst.results[0], Value::Var(var)),
                (Some(&(_, var)), _) => cursor.copy(var, inst.args[1]),
                (None, &Op::Dead(slot)) if !vars[slot].is_empty() => {
                    cursor.unset(vars[slot].iter().map(|cell| cell.1).collect())
                }
                (None, _) => cursor.push(inst),
            }
        }
    }
    true
}

/// The slot and the offset in it that a load or a store uses.
fn access(inst: &Inst) -> Option<(Slot, i32)> {
    match (&inst.op, inst.args.first()?) {
        (Op::Low(lir::Op::Load(offset) | lir::Op::Store(offset)), Value::Slot(slot, at)) => Some((*slot, at + offset)),
        _ => None,
    }
}

/// Leaves one cell for each offset, and says whether they can be variables: they must be few, and not overlap.
fn merge(cells: &mut Vec<(i32, Type)>) -> bool {
    cells.sort_by_key(|cell| cell.0);
    cells.dedup_by(|next, kept| {
        let same = next.0 == kept.0 && next.1.size() == kept.1.size();
        if same && next.1 != kept.1 {
            kept.1 = integer_of_size(kept.1.size());
        }
        same
    });
    cells.len() <= MOST_CELLS && cells.windows(2).all(|pair| pair[0].0 + pair[0].1.size() as i32 <= pair[1].0)
}
