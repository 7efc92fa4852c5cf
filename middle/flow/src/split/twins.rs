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

/// For each function that may have a twin, the first of those that it has not been told apart from.
type Leaders = SecondaryMap<FuncId, Option<FuncId>>;

/// Has all code name the first of each set of twins. Data goes on naming the others, which then stay.
pub(super) fn merge(program: &mut Program) {
    let order = program.reachable();
    let mut leaders = group_by_shape(program, &order);
    let grouped = order.iter().copied().filter(|&id| leaders[id].is_some());
    let named: Vec<_> = grouped.map(|id| (id, named_functions(&program.funcs[id].body))).collect();
    while refine(&mut leaders, &named) {}
    order.into_iter().for_each(|id| redirect(&mut program.funcs[id].body, &leaders));
}

/// Groups the functions that differ at most in which functions they name.
fn group_by_shape(program: &Program, order: &[FuncId]) -> Leaders {
    let mut namesakes: FxHashMap<&str, u32> = FxHashMap::default();
    order.iter().for_each(|&id| *namesakes.entry(&program.funcs[id].name).or_default() += 1);
    let (mut first_with, mut leaders) = (FxHashMap::default(), Leaders::new());
    for &id in order {
        let func = &program.funcs[id];
        let may_merge = func.linkage == Linkage::Local && matches!(func.kind, Kind::Plain | Kind::Waiting);
        if may_merge && namesakes[&*func.name] > 1 {
            let first = *first_with.entry(fingerprint(func)).or_insert(id);
            leaders[id] = Some(first).filter(|&first| first == id || have_same_shape(&program.funcs[first], func));
        }
    }
    leaders
}

/// Splits each group whose members name functions of different groups, and says whether it split any. This is partition
/// refinement, as in minimising an automaton, so recursive functions can be twins too. Callees come first in `named`,
/// which lets one round carry a difference up a whole chain of calls.
fn refine(leaders: &mut Leaders, named: &[(FuncId, Vec<FuncId>)]) -> bool {
    let (mut first_with, mut has_split) = (FxHashMap::default(), false);
    for (id, callees) in named {
        let groups: Vec<FuncId> = callees.iter().map(|&callee| leaders[callee].unwrap_or(callee)).collect();
        let leader = Some(*first_with.entry((leaders[*id], groups)).or_insert(*id));
        has_split |= std::mem::replace(&mut leaders[*id], leader) != leader;
    }
    has_split
}

/// The functions that a body calls or takes the address of, in order.
fn named_functions(body: &Body) -> Vec<FuncId> {
    let addressed = body.blocks.values().flat_map(values);
    let addressed = addressed.filter_map(|value| if let Value::Func(id) = value { Some(id) } else { None });
    addressed.chain(insts(body).filter_map(|inst| called(&inst.op))).collect()
}

fn called(op: &Op) -> Option<FuncId> {
    if let Op::Low(lir::Op::Call(id)) | Op::CallNow(id) = op { Some(*id) } else { None }
}

/// The value, with the addresses of all functions taken to be the same.
fn shape(value: Value) -> Option<Value> {
    Some(value).filter(|value| !matches!(value, Value::Func(_)))
}

fn redirect(body: &mut Body, leaders: &Leaders) {
    let replace = |id: &mut FuncId| *id = leaders[*id].unwrap_or(*id);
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

/// Functions of the same shape have the same fingerprint, and others seldom do.
fn fingerprint(func: &Func) -> u64 {
    let mut hasher = FxHasher::default();
    (&func.name, &func.signature, func.repeats).hash(&mut hasher);
    func.body.blocks.values().flat_map(values).for_each(|value| shape(value).hash(&mut hasher));
    for inst in insts(&func.body) {
        (discriminant(&inst.op), inst.args.len()).hash(&mut hasher);
        if let Op::Low(op) = &inst.op {
            discriminant(op).hash(&mut hasher);
        }
        positions(inst).iter().for_each(|position| position.line.hash(&mut hasher));
    }
    hasher.finish()
}

fn have_same_shape(one: &Func, other: &Func) -> bool {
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
    (is_same_end && a.operands().map(shape).eq(b.operands().map(shape)) && a.targets().eq(b.targets()))
        && one.cold == other.cold
        && all_match(&one.insts, &other.insts, is_same_inst)
}

/// The trails must agree too, since traces show them.
fn is_same_inst(one: &Inst, other: &Inst) -> bool {
    let is_same_position = |a: &Position, b: &Position| (a.routine, a.line) == (b.routine, b.line);
    let is_same_op = match (called(&one.op), called(&other.op)) {
        (Some(_), Some(_)) => discriminant(&one.op) == discriminant(&other.op),
        _ => one.op == other.op,
    };
    (is_same_op && one.results == other.results)
        && all_match(&one.args, &other.args, |&a, &b| shape(a) == shape(b))
        && all_match(&positions(one), &positions(other), is_same_position)
}

fn positions(inst: &Inst) -> Vec<Position> {
    inst.trail.map_or_else(Vec::new, lir::Trail::positions)
}

fn all_match<T>(these: &[T], those: &[T], is_same: impl Fn(&T, &T) -> bool) -> bool {
    these.len() == those.len() && these.iter().zip(those).all(|(this, that)| is_same(this, that))
}
