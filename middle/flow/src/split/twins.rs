//! Makes one function serve for all the instances of a definition whose code has come out the same.
//!
//! A definition has an instance for each origin of its arguments, such as each `async` that a handle may come from.
//! Often the origins decide only its effects, and those agree. This comes after inlining, so that a callee with one
//! caller is still seen as such there.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use bide_lir::{self as lir, End, FuncId, Linkage, Position, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHasher};

use crate::ir::rewrite::{insts, values, values_mut};
use crate::ir::{Block, Body, Func, Inst, Kind, Op, Program};

/// Has all code name the first of each set of twins. Data goes on naming the others, which then stay.
pub(super) fn merge(program: &mut Program) {
    let order = program.reachable();
    let mut namesakes: FxHashMap<&str, u32> = FxHashMap::default();
    order.iter().for_each(|&id| *namesakes.entry(&program.funcs[id].name).or_default() += 1);
    let has_namesake: Vec<bool> = order.iter().map(|&id| namesakes[&*program.funcs[id].name] > 1).collect();
    let (mut first_with, mut replacements) = (FxHashMap::default(), SecondaryMap::new());
    // Callees come first, so functions that differ only in calling twins are twins too.
    for (id, has_namesake) in order.into_iter().zip(has_namesake) {
        redirect(&mut program.funcs[id].body, &replacements);
        let func = &program.funcs[id];
        if has_namesake && func.linkage == Linkage::Local && matches!(func.kind, Kind::Plain | Kind::Waiting) {
            let first = *first_with.entry(fingerprint(func)).or_insert(id);
            replacements[id] = Some(first).filter(|&first| first != id && are_twins(&program.funcs[first], func));
        }
    }
}

fn redirect(body: &mut Body, replacements: &SecondaryMap<FuncId, Option<FuncId>>) {
    let replace = |id: &mut FuncId| *id = replacements[*id].unwrap_or(*id);
    for block in body.blocks.values_mut() {
        for value in values_mut(block) {
            if let Value::Func(id) = value {
                replace(id);
            }
        }
        for inst in &mut block.insts {
            if let Op::Low(lir::Op::Call(id)) | Op::CallNow(id) = &mut inst.op {
                replace(id);
            }
        }
    }
}

/// Twins have the same fingerprint, and other functions seldom do.
fn fingerprint(func: &Func) -> u64 {
    let mut hasher = FxHasher::default();
    (&func.name, &func.signature, func.repeats).hash(&mut hasher);
    func.body.blocks.values().flat_map(values).for_each(|value| value.hash(&mut hasher));
    for inst in insts(&func.body) {
        (lir::Operation::function(&inst.op), inst.args.len()).hash(&mut hasher);
        positions(inst).iter().for_each(|position| (position.line, position.column).hash(&mut hasher));
    }
    hasher.finish()
}

fn are_twins(one: &Func, other: &Func) -> bool {
    // Every field is named, so that whoever adds one must decide whether twins may differ in it.
    let Func {
        name,
        kind,
        signature,
        hint,
        repeats,
        body: a,
        linkage: _,
        inline: _,
        size: _,
        names: _,
        fused: _,
        continuation: _,
    } = one;
    let b = &other.body;
    (name, kind, signature, hint, repeats) == (&other.name, &other.kind, &other.signature, &other.hint, &other.repeats)
        && (&a.params, &a.vars, &a.slots) == (&b.params, &b.vars, &b.slots)
        && a.may_be_unset.iter().eq(b.may_be_unset.iter())
        && all_match(a.blocks.as_values_slice(), b.blocks.as_values_slice(), is_same_block)
}

fn is_same_block(one: &Block, other: &Block) -> bool {
    let (a, b) = (&one.end, &other.end);
    let is_same_end = match (a, b) {
        (End::Switch(_, these, _), End::Switch(_, those, _)) => these == those,
        _ => discriminant(a) == discriminant(b),
    };
    (is_same_end && a.operands().eq(b.operands()) && a.targets().eq(b.targets()))
        && one.cold == other.cold
        && all_match(&one.insts, &other.insts, is_same_inst)
}

/// The trails must agree too, since traces show them.
fn is_same_inst(one: &Inst, other: &Inst) -> bool {
    let is_same_position = |a: &Position, b: &Position| (a.routine, a.line, a.column) == (b.routine, b.line, b.column);
    (&one.op, &one.args, &one.results) == (&other.op, &other.args, &other.results)
        && all_match(&positions(one), &positions(other), is_same_position)
}

fn positions(inst: &Inst) -> Vec<Position> {
    inst.trail.map_or_else(Vec::new, lir::Trail::positions)
}

fn all_match<T>(these: &[T], those: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    these.len() == those.len() && these.iter().zip(those).all(|(this, that)| is_same(this, that))
}
