//! Estimates how often each call of a function runs, from the function alone.

use bide_lir::{BlockId, Hint, Slot, Value};
use cranelift_entity::EntitySet;

use crate::ir::Func;
use crate::ir::rewrite::values;
use crate::loops::Loops;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Heat {
    /// The call is on a path that is rarely taken, such as that of an error.
    Cold,
    /// The call is on such a path, but the path goes back to a loop, as a `catch` in one does.
    ColdInLoop,
    /// The call runs once, and has no bearing on a loop.
    Once,
    /// The call is in no loop of its own function. But that function may run repeatedly, or the call comes before one
    /// of its loops, or is given a slot that one of them uses.
    Warm,
    /// The call is in a loop.
    Loop,
}

impl Heat {
    /// The heat that the call has once its function has been inlined, into a loop or elsewhere.
    pub fn within(self, is_loop: bool) -> Heat {
        if is_loop && self == Heat::Warm { Heat::Loop } else { self }
    }
}

pub(super) struct Heats {
    loops: Loops<BlockId>,
    slots_of_loops: EntitySet<Slot>,
}

impl Heats {
    pub fn of(func: &Func) -> Heats {
        let (loops, mut slots_of_loops) = (Loops::of(&func.body), EntitySet::new());
        let in_loops = func.body.blocks.iter().filter(|found| !func.repeats && loops.contains(found.0));
        slots_of_loops.extend(in_loops.flat_map(|found| values(found.1)).filter_map(Value::slot));
        Heats { loops, slots_of_loops }
    }

    /// Gives the heat of the instruction at `index` in a block that the function had from the start.
    pub fn of_call(&self, func: &Func, block: BlockId, index: usize) -> Heat {
        let mut slots = func.body.blocks[block].insts[index].args.iter().copied().filter_map(Value::slot);
        if func.body.blocks[block].cold {
            if self.loops.contains(block) { Heat::ColdInLoop } else { Heat::Cold }
        } else if self.loops.contains(block) {
            Heat::Loop
        } else if func.hint.is_cold() && !self.loops.lie_ahead_of(block) {
            Heat::Cold
        } else if func.repeats || self.loops.lie_ahead_of(block) || slots.any(|it| self.slots_of_loops.contains(it)) {
            Heat::Warm
        } else {
            Heat::Once
        }
    }
}

/// Tells the back end if a finished function is not worth optimising.
pub(crate) fn mark_if_run_once(func: &mut Func) {
    let is_ordinary = func.hint == Hint::None && !func.body.blocks.is_empty();
    if is_ordinary && !func.repeats && Loops::of(&func.body).are_absent() {
        func.hint = Hint::Once;
    }
}
