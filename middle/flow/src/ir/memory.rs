//! Moves variables and slots into an area of memory, such as a machine.

use bide_lir::{self as lir, Value, Var};
use rustc_hash::FxHashMap;

use super::rewrite::operands_mut;
use super::{Body, Cursor, Op, Stored};

/// A layout in which each value has a place of its own.
pub(crate) struct Area {
    pub offsets: FxHashMap<Stored, i32>,
    pub size: u32,
}

impl Area {
    /// Lays the values out from the offset `start`, the largest first so that all are aligned.
    pub fn of(body: &Body, values: impl Iterator<Item = Stored>, start: u32) -> Area {
        let mut values: Vec<Stored> = values.collect();
        values.sort_by_key(|&stored| std::cmp::Reverse(size_of(body, stored)));
        let (mut offsets, mut end) = (FxHashMap::default(), start);
        for stored in values {
            offsets.insert(stored, end as i32);
            end += size_of(body, stored);
        }
        Area { offsets, size: end.next_multiple_of(8) }
    }

    /// Stores those of the variables that have a place in the area at `base`.
    pub fn store(&self, cursor: &mut Cursor, base: Value, vars: &[Var]) {
        for &var in vars {
            if let Some(&offset) = self.offsets.get(&Stored::Var(var)) {
                cursor.store(base, offset, Value::Var(var));
            }
        }
    }

    /// Rewrites the cursor's block for the area at `base`. Each of its variables is then loaded where it is read, and
    /// stored where it is set, and each of its slots is a part of it.
    pub fn apply(&self, mut cursor: Cursor, base: Value) {
        for mut inst in std::mem::take(&mut cursor.body.blocks[cursor.block].insts) {
            if let Op::Low(lir::Op::Load(offset) | lir::Op::Store(offset)) = &mut inst.op
                && let Value::Slot(slot, at) = inst.args[0]
                && let Some(home) = self.offsets.get(&Stored::Slot(slot))
            {
                (inst.args[0], *offset) = (base, home + at + *offset);
            }
            inst.args.iter_mut().for_each(|arg| *arg = self.read(&mut cursor, base, *arg));
            let assigned = if inst.op == Op::Undefined { Default::default() } else { inst.results.clone() };
            cursor.push(inst);
            self.store(&mut cursor, base, &assigned);
        }
        let mut end = std::mem::replace(&mut cursor.body.blocks[cursor.block].end, lir::End::Unreachable);
        operands_mut(&mut end).for_each(|value| *value = self.read(&mut cursor, base, *value));
        cursor.finish(end);
    }

    fn read(&self, cursor: &mut Cursor, base: Value, value: Value) -> Value {
        match value {
            Value::Var(var) if let Some(&home) = self.offsets.get(&Stored::Var(var)) => {
                cursor.load(base, home, cursor.ty(value))
            }
            Value::Slot(slot, at) if let Some(&home) = self.offsets.get(&Stored::Slot(slot)) => {
                cursor.offset(base, home + at)
            }
            other => other,
        }
    }
}

pub(crate) fn size_of(body: &Body, stored: Stored) -> u32 {
    match stored {
        Stored::Var(var) => body.vars[var].size(),
        Stored::Slot(slot) => body.slots[slot].next_multiple_of(8),
    }
}
