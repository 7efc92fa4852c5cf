//! Shortens chains of memory copies: after `b ← a`, the copy `c ← b` reads `a`, and `b` goes if nothing else reads it.
//!
//! Each move of a big value is a copy to another slot, and inlining strings many together. LLVM removes only those on
//! the native stack, since it cannot tell that a part of a context is never read again. Cranelift removes none.

use bide_lir::{self as lir, Slot, Value};
use cranelift_entity::EntitySet;

use crate::ir::rewrite::insts;
use crate::ir::{Body, Func, Inst, Op};

/// How many copies are remembered at once. It keeps the pass linear in the length of a block.
const MOST_COPIES: usize = 8;

/// Says whether any copy was changed or removed.
pub(super) fn shorten_chains(func: &mut Func) -> bool {
    let body = &mut func.body;
    if !insts(body).any(|inst| slot_copy(inst).is_some()) {
        return false;
    }
    let escaping = escaping_slots(body);
    let mut changed = false;
    for block in body.blocks.values_mut().filter(|block| block.insts.iter().any(|inst| slot_copy(inst).is_some())) {
        let mut run = Run { escaping: &escaping, copies: Vec::new(), held_back: Vec::new(), out: Vec::new() };
        std::mem::take(&mut block.insts).into_iter().for_each(|inst| changed |= run.add(inst));
        run.end();
        block.insts = run.out;
    }
    changed | remove_unread(body, escaping)
}

/// A copy into a slot.
#[derive(Clone, Copy)]
struct SlotCopy {
    slot: Slot,
    start: i32,
    length: i32,
    source: Value,
}

fn slot_copy(inst: &Inst) -> Option<SlotCopy> {
    match (&inst.op, &inst.args[..]) {
        (Op::Low(lir::Op::MemMove), &[Value::Slot(slot, start), source, Value::Const(_, length)]) => {
            Some(SlotCopy { slot, start, length: length as i32, source })
        }
        _ => None,
    }
}

/// A run of instructions that write only to slots that do not escape, and so to no source of a copy but by its name.
struct Run<'a> {
    escaping: &'a EntitySet<Slot>,
    /// The copies whose destinations still equal their sources.
    copies: Vec<SlotCopy>,
    /// The `Dead` markers of the run. They go after it, since a source may now be read later than it was.
    held_back: Vec<Inst>,
    out: Vec<Inst>,
}

impl Run<'_> {
    /// Takes the next instruction of the block, and says whether it now reads from elsewhere.
    fn add(&mut self, mut inst: Inst) -> bool {
        let is_held_back = |slot| self.held_back.iter().any(|marker| marker.op == Op::Dead(slot));
        if self.held_back.len() >= MOST_COPIES || inst.args.iter().copied().filter_map(Value::slot).any(is_held_back) {
            self.end();
        }
        if matches!(inst.op, Op::Dead(_)) {
            self.held_back.push(inst);
            return false;
        }
        let original = self.original_source(&inst);
        original.into_iter().for_each(|source| inst.args[1] = source);

        let written = written_slot(&inst).filter(|&slot| !self.escaping.contains(slot));
        let is_changed = |value| match value {
            Value::Var(var) => inst.results.contains(&var),
            _ => written.is_some() && value.slot() == written,
        };
        self.copies.retain(|copy| Some(copy.slot) != written && !is_changed(copy.source));
        if written.is_some() || inst.op.is_pure() {
            let is_new = |copy: &SlotCopy| copy.source.slot() != written && self.copies.len() < MOST_COPIES;
            self.copies.extend(slot_copy(&inst).filter(is_new));
            self.out.push(inst);
        } else if original.is_some() {
            self.out.push(inst);
            self.end();
        } else {
            self.end();
            self.out.push(inst);
        }
        original.is_some()
    }

    /// If the instruction copies bytes that are themselves a copy, gives the address that those came from.
    fn original_source(&self, inst: &Inst) -> Option<Value> {
        let (Op::Low(lir::Op::MemMove), &[_, Value::Slot(slot, start), Value::Const(_, length)]) =
            (&inst.op, &inst.args[..])
        else {
            return None;
        };
        let copy = self.copies.iter().find(|copy| copy.slot == slot)?;
        let inside = start - copy.start;
        match copy.source {
            _ if inside < 0 || i64::from(inside) + length as i64 > copy.length.into() => None,
            Value::Slot(source, at) => Some(Value::Slot(source, at + inside)),
            source => (inside == 0).then_some(source),
        }
    }

    fn end(&mut self) {
        self.copies.clear();
        self.out.append(&mut self.held_back);
    }
}

fn written_slot(inst: &Inst) -> Option<Slot> {
    matches!(inst.op, Op::Low(lir::Op::Store(_) | lir::Op::MemMove)).then(|| inst.args[0].slot())?
}

/// The slots whose addresses are used for more than a load, a store or a copy.
fn escaping_slots(body: &Body) -> EntitySet<Slot> {
    let addresses = |inst: &Inst| match inst.op {
        Op::Low(lir::Op::Load(_) | lir::Op::Store(_)) => 1,
        Op::Low(lir::Op::MemMove) => 2,
        _ => 0,
    };
    let arguments = insts(body).flat_map(|inst| &inst.args[addresses(inst)..]).copied();
    let mut escaping = EntitySet::new();
    escaping
        .extend(arguments.chain(body.blocks.values().flat_map(|block| block.end.operands())).filter_map(Value::slot));
    escaping
}

/// Removes the writes to the slots that nothing reads, and says whether there were any. `read` starts as the escaping.
fn remove_unread(body: &mut Body, mut read: EntitySet<Slot>) -> bool {
    let reads = insts(body).flat_map(|inst| &inst.args[usize::from(written_slot(inst).is_some())..]);
    read.extend(reads.copied().filter_map(Value::slot));
    let mut removed = false;
    for block in body.blocks.values_mut() {
        let before = block.insts.len();
        block.insts.retain(|inst| written_slot(inst).is_none_or(|slot| read.contains(slot)));
        removed |= block.insts.len() < before;
    }
    removed
}
