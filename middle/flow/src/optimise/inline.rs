//! Decides which calls to inline, and inlines them.
//!
//! Each limit is the size of the largest callee that is inlined in some case, as `rewrite::size` estimates it.

use bide_lir::{BlockId, End, FuncId, Hint, Value};
use cranelift_entity::{EntityRef, SecondaryMap};

use crate::ir::rewrite::{Renaming, insts, size, split_after};
use crate::ir::{Cursor, Func, Inline, Inst, Kind, Op, Program};

/// A callee this small is no bigger than a call of it, so inlining it never costs anything.
const TRIVIAL_CALLEE: usize = 3;
/// An `@inline` callee in a quick build. This covers indexing and counting, and adds little for Cranelift to compile.
const QUICK_CALLEE: usize = 12;
/// An ordinary plain callee. LLVM can inline bigger ones itself, but only inlining here lets slots be promoted before
/// the split. The same limit holds for an `@inline` callee on a cold path.
const SMALL_CALLEE: usize = 20;
/// A callee that waits. No back end can inline it after the split, and a call costs a context and two tail calls.
const WAITING_CALLEE: usize = 50;
/// A callee that waits, called by the root of a frame. Its context is then no part of each frame of that root.
const WAITING_CALLEE_OF_ROOT: usize = 150;
/// A callee whose inlining is nearly always a gain: it is marked `@inline`, or it waits and has one caller, or a
/// closure or a machine may vanish with it. This only bounds the growth of the caller.
const PROFITABLE_CALLEE: usize = 600;
/// A caller this big takes in only trivial callees, since later passes take more than linear time in its size.
const CALLER_LIMIT: usize = 2500;

#[derive(Default)]
pub(super) struct Policy {
    /// How often the program names each function.
    pub uses: SecondaryMap<FuncId, u32>,
    /// The size of each function that has been optimised. No other can be inlined.
    pub sizes: SecondaryMap<FuncId, Option<usize>>,
}

impl Policy {
    /// Gives the callee's size, if a call of it should be inlined.
    fn wants(&self, program: &Program, id: FuncId, is_cold: bool, caller: &Func, caller_size: usize) -> Option<usize> {
        let (callee, size) = (&program.funcs[id], self.sizes[id]?);
        if !matches!(callee.kind, Kind::Plain | Kind::Waiting) || callee.hint != Hint::None {
            return None;
        }
        let limit = match callee.inline {
            _ if caller_size > CALLER_LIMIT => TRIVIAL_CALLEE,
            Inline::Always if !program.thorough && !is_cold => QUICK_CALLEE,
            _ if !program.thorough => TRIVIAL_CALLEE,
            Inline::Always if is_cold => SMALL_CALLEE,
            Inline::Always | Inline::Specialised => PROFITABLE_CALLEE,
            Inline::IfSmall if is_cold => TRIVIAL_CALLEE,
            Inline::IfSmall if !callee.waits() => SMALL_CALLEE,
            Inline::IfSmall if self.uses[id] == 1 => PROFITABLE_CALLEE,
            Inline::IfSmall if caller.kind == Kind::Root => WAITING_CALLEE_OF_ROOT,
            Inline::IfSmall => WAITING_CALLEE,
        };
        (size <= limit).then_some(size)
    }
}

/// Inlines the calls that the policy wants, and says whether there were any.
pub(super) fn inline_calls(program: &Program, func: &mut Func, policy: &Policy) -> bool {
    let (original, mut caller_size, mut any) = (func.body.blocks.len(), size(&func.body), false);
    for block in (0..original).map(BlockId::new) {
        // Going backward means that each instruction moves to a new block at most once.
        for index in (0..func.body.blocks[block].insts.len()).rev() {
            let Some(callee) = func.body.blocks[block].insts[index].op.callee() else { continue };
            if let Some(size) = policy.wants(program, callee, func.body.blocks[block].cold, func, caller_size) {
                let (call, after) = split_after(&mut func.body, block, index);
                inline(func, &program.funcs[callee], &call, block, after);
                (caller_size, any) = (caller_size + size, true);
            }
        }
    }
    any
}

/// Puts a copy of the callee between `block` and `after`, from which `call` has been cut out.
pub(super) fn inline(func: &mut Func, callee: &Func, call: &Inst, block: BlockId, after: BlockId) {
    let mut renaming = Renaming::new(&callee.body);
    let mut cursor = Cursor { body: &mut func.body, block };
    let mut assigned = vec![false; callee.body.vars.len()];
    insts(&callee.body).flat_map(|inst| &inst.results).for_each(|var| assigned[var.index()] = true);
    for (&param, &arg) in callee.body.params.iter().zip(&call.args) {
        if assigned[param.index()] {
            let param = renaming.var(cursor.body, param);
            cursor.copy(param, arg);
        } else {
            *renaming.replacement(param) = Some(arg);
        }
    }
    let first = renaming.inline(cursor.body, &callee.body, call);
    cursor.finish(End::Jump(BlockId::new(first)));
    let mut slots: Vec<_> = renaming.slots.values().copied().collect();
    slots.sort();
    for block in (first..cursor.body.blocks.len()).map(BlockId::new) {
        let End::Return(values) = cursor.body.blocks[block].end.clone() else { continue };
        cursor.block = block;
        // A returned value may be an argument that is also a result, so all are read before any is set.
        let read: Vec<Value> = values.iter().map(|&value| cursor.value(Op::COPY, [value], cursor.ty(value))).collect();
        call.results.iter().zip(read).for_each(|(&result, value)| cursor.copy(result, value));
        slots.iter().for_each(|&slot| cursor.emit(Op::Dead(slot), [], []));
        cursor.finish(End::Jump(after));
    }
    renaming.names(&callee.names, &mut func.names);
    func.fused.extend(callee.fused.iter().cloned());
}
