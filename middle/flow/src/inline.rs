//! Optimises each function after those that it calls: inlining, then promotion and fusion until nothing changes.
//!
//! Inlining here is for what a back end cannot do after the split: removing suspension points, contexts and machines.

use bide_lir::{BlockId, End, FuncId, Hint, Value};
use bide_support::Optimisation;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::fuse::localise;
use super::promote::promote_slots;
use super::recursion::thin_recursion;
use super::rewrite::{Renaming, insts, size, split_after};
use super::specialise::specialise;
use super::{Cursor, Func, Inline, Inst, Kind, Op, Program, references, simplify};

/// A caller this big takes in only what must be inlined.
const CALLER_LIMIT: usize = 2500;

pub fn optimise(program: &mut Program) {
    let mut policy = Policy { uses: SecondaryMap::new(), sizes: SecondaryMap::new() };
    // A function's height is above those of all that it refers to, cycles apart.
    let (mut heights, mut by_height): (SecondaryMap<FuncId, usize>, Vec<Vec<FuncId>>) = Default::default();
    for id in program.reachable() {
        let mut below = 0;
        for reference in references(&program.funcs[id]) {
            if let Value::Func(used) = reference {
                policy.uses[used] += 1;
                below = below.max(heights[used]);
            }
        }
        heights[id] = below + 1;
        by_height.resize_with(by_height.len().max(below + 1), Vec::new);
        by_height[below].extend(Some(id).filter(|&id| !program.funcs[id].body.blocks.is_empty()));
    }
    for level in by_height {
        program.edit_all(&level, |program, id, func| improve(program, id, func, &policy));
        level.into_iter().for_each(|id| policy.sizes[id] = Some(size(&program.funcs[id].body)));
    }
}

fn improve(program: &Program, id: FuncId, func: &mut Func, policy: &Policy) {
    if program.does(Optimisation::Inlining) && inline_calls(program, func, policy) {
        simplify(program, func);
    }
    let is_ready = |generator| policy.sizes[generator].is_some();
    let machines = |func: &Func| insts(&func.body).filter(|inst| matches!(inst.op, Op::Size(_))).count();
    let before = machines(func);
    while (program.does(Optimisation::Promotion) && promote_slots(func)) || localise(program, func, is_ready) {
        simplify(program, func);
    }
    // Each `yield` must stay in one place.
    if program.does(Optimisation::Specialisation) && machines(func) < before && !matches!(func.kind, Kind::Generator(_))
    {
        specialise(&mut func.body);
        simplify(program, func);
    }
    if thin_recursion(program, id, func) {
        simplify(program, func);
    }
}

struct Policy {
    uses: SecondaryMap<FuncId, u32>,
    /// Of the functions that are finished.
    sizes: SecondaryMap<FuncId, Option<usize>>,
}

impl Policy {
    /// The callee's size, if a call of it should be inlined.
    fn wants(&self, program: &Program, id: FuncId, is_cold: bool, caller: &Func, caller_size: usize) -> Option<usize> {
        let (callee, size) = (&program.funcs[id], self.sizes[id]?);
        if !matches!(callee.kind, Kind::Plain | Kind::Waiting) || callee.hint != Hint::None {
            return None;
        }
        let limit = match callee.inline {
            _ if caller_size > CALLER_LIMIT => 3,
            Inline::Always if !program.thorough => {
                if is_cold {
                    3
                } else {
                    12
                }
            }
            _ if !program.thorough => 3,
            Inline::Specialised => 600,
            Inline::Always if is_cold => 20,
            Inline::Always => 600,
            Inline::IfSmall if is_cold => 3,
            Inline::IfSmall if callee.waits() && self.uses[id] == 1 => 600,
            Inline::IfSmall if callee.waits() => {
                if caller.kind == Kind::Root {
                    150
                } else {
                    50
                }
            }
            Inline::IfSmall => 20,
        };
        (size <= limit).then_some(size)
    }
}

fn inline_calls(program: &Program, func: &mut Func, policy: &Policy) -> bool {
    let (original, mut caller_size, mut any) = (func.body.blocks.len(), size(&func.body), false);
    for block in (0..original).map(BlockId::new) {
        // From the end, so that each split moves only the instructions up to the next one.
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
