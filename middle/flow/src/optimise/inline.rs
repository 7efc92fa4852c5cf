//! Decides which calls to inline, and inlines them.
//!
//! A call is inlined according to what that may gain, which depends on the kind of callee and on the heat of the call.
//! Each limit is the size of the largest callee that is inlined in some case, as `rewrite::size` estimates it.

use bide_lir::{BlockId, End, FuncId, Hint, Linkage, Value};
use bide_support::Optimisation;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::heat::{Heat, Heats};
use crate::ir::rewrite::{Renaming, insts, size, split_after};
use crate::ir::{Cursor, Func, Inline, Inst, Kind, Op, Program};
use crate::loops::Loops;

/// A callee this small is no bigger than a call of it, so inlining it never costs anything.
const TRIVIAL_CALLEE: usize = 3;
/// An ordinary plain callee. LLVM can inline bigger ones itself, but only inlining here lets slots be promoted before
/// the split. The same limit holds for an `@inline` callee on a cold path.
const SMALL_CALLEE: usize = 20;
/// A callee that waits. No back end can inline it after the split, and a call costs a context and two tail calls.
const WAITING_CALLEE: usize = 50;
/// A callee that waits, called by the root of a frame. Its context is then no part of each frame of that root.
const WAITING_CALLEE_OF_ROOT: usize = 150;
/// The most that a quick build inlines for speed alone. It covers the operations of lists, maps and channels.
const QUICK_CALLEE: usize = 200;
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
    fn wants(&self, program: &Program, id: FuncId, heat: Heat, caller: &Func, caller_size: usize) -> Option<usize> {
        let (callee, size) = (&program.funcs[id], self.sizes[id]?);
        if !matches!(callee.kind, Kind::Plain | Kind::Waiting) || callee.hint != Hint::None {
            return None;
        }
        let is_only_call = self.uses[id] == 1 && callee.linkage != Linkage::Elsewhere;
        let site = Site { is_only_call, ..Site::new(caller, callee, heat) };
        (size <= if caller_size > CALLER_LIMIT { TRIVIAL_CALLEE } else { site.limit(program) }).then_some(size)
    }
}

/// What is known of one call.
pub(super) struct Site<'a> {
    pub callee: &'a Func,
    pub heat: Heat,
    caller_repeats: bool,
    caller_is_root: bool,
    /// Whether the callee belongs to this unit, and nothing else in the unit names it.
    is_only_call: bool,
}

impl<'a> Site<'a> {
    pub fn new(caller: &Func, callee: &'a Func, heat: Heat) -> Self {
        let (caller_repeats, caller_is_root) = (caller.repeats, caller.kind == Kind::Root);
        Site { callee, heat, caller_repeats, caller_is_root, is_only_call: false }
    }

    /// The call from another unit that would have the highest limit. No loop calls a function that does not repeat.
    pub fn best_for(callee: &'a Func) -> Self {
        let heat = if callee.repeats { Heat::Loop } else { Heat::Once };
        Site { callee, heat, caller_repeats: callee.repeats, caller_is_root: true, is_only_call: false }
    }

    /// The size of the largest callee that would be inlined here.
    pub fn limit(&self, program: &Program) -> usize {
        match self.callee.inline {
            // A single call that is left, however cold, would keep the machine from being fused.
            Inline::Fusible if program.does(Optimisation::Fusion) => PROFITABLE_CALLEE,
            Inline::Never => 0,
            _ if program.thorough => self.thorough_limit(),
            _ => self.quick_limit(),
        }
    }

    fn thorough_limit(&self) -> usize {
        match (self.callee.inline, self.heat) {
            (Inline::IfSmall, Heat::Cold | Heat::ColdInLoop) => TRIVIAL_CALLEE,
            (_, Heat::Cold) if !self.caller_repeats => TRIVIAL_CALLEE,
            (_, Heat::Cold | Heat::ColdInLoop) => SMALL_CALLEE,
            // The call runs once, but the callee's loop uses the captures many times.
            (Inline::Capturing, Heat::Once) if self.callee_may_loop() => PROFITABLE_CALLEE,
            (_, Heat::Once) => TRIVIAL_CALLEE,
            (Inline::IfSmall, _) if self.callee.waits() && self.is_only_call => PROFITABLE_CALLEE,
            (Inline::IfSmall, _) if self.callee.waits() && self.caller_is_root => WAITING_CALLEE_OF_ROOT,
            (Inline::IfSmall, _) => self.ordinary_limit(),
            _ => PROFITABLE_CALLEE,
        }
    }

    fn quick_limit(&self) -> usize {
        match (self.callee.inline, self.heat) {
            (Inline::Always, Heat::ColdInLoop) => SMALL_CALLEE,
            (_, Heat::Cold | Heat::ColdInLoop | Heat::Once) => TRIVIAL_CALLEE,
            _ if self.callee.waits() && self.is_only_call => QUICK_CALLEE,
            (Inline::Always, Heat::Loop) => QUICK_CALLEE,
            (Inline::Always, Heat::Warm) | (_, Heat::Loop) => self.ordinary_limit(),
            (_, Heat::Warm) => TRIVIAL_CALLEE,
        }
    }

    /// A function of another unit has no body until a copy of it is wanted.
    fn callee_may_loop(&self) -> bool {
        self.callee.body.blocks.is_empty() || !Loops::of(&self.callee.body).are_absent()
    }

    fn ordinary_limit(&self) -> usize {
        if self.callee.waits() { WAITING_CALLEE } else { SMALL_CALLEE }
    }
}

/// Inlines the calls that the policy wants, and says whether there were any.
pub(super) fn inline_calls(program: &Program, func: &mut Func, policy: &Policy) -> bool {
    let (original, mut caller_size, mut any) = (func.body.blocks.len(), size(&func.body), false);
    let heats = Heats::of(func);
    for block in (0..original).map(BlockId::new) {
        // Going backward means that each instruction moves to a new block at most once.
        for index in (0..func.body.blocks[block].insts.len()).rev() {
            let Some(callee) = func.body.blocks[block].insts[index].op.callee() else { continue };
            let heat = heats.of_call(func, block, index);
            if let Some(size) = policy.wants(program, callee, heat, func, caller_size) {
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
