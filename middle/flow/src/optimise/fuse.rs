//! Moves allocations that never leave a function into its slots, and fuses the generators among them.
//!
//! Fusing copies a generator's body into the function once. Each call of one of its entries becomes a jump to where
//! it last paused, and each `yield` a jump back, so its variables are simply the function's own.

use bide_lir::{self as lir, AtomicOp, BlockId, End, FuncId, Hint, Slot, Type, Value, Var, Vars};
use bide_support::Optimisation;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::fold::{Known, known_values};
use crate::ir::liveness::{live_vars, step_back};
use crate::ir::rewrite::{Renaming, insts, postorder, size, split_after, successors};
use crate::ir::{AT_INIT, Body, CANCELLED, CREATED, Cursor, Func, Inst, Kind, MachineEntry, Op, Program, int};
use crate::machine::{Pause, cut_waits, dispatch, header_position, take_pauses};
use bide_mir::graph::union_over;

/// In bytes. A slot may end up in a context, where a big one would cost every frame its size.
const LARGEST_LOCAL_ALLOCATION: u64 = 256;
/// The step of a bigger generator does enough work to hide the cost of calling it.
pub(super) const LARGEST_FUSED_GENERATOR: usize = 1200;
/// Fusion makes no function bigger than this, since later passes take more than linear time in its size.
const LARGEST_HOST: usize = 3000;

/// Says whether any allocation moved. A generator can be fused only if it `is_ready`, having been optimised itself.
///
/// This is an escape analysis. It assumes that each candidate is a slot, follows that address through the body, and
/// gives up on a candidate whose address has any use but an access, a comparison or its freeing.
pub(super) fn localise(program: &Program, func: &mut Func, is_ready: impl Fn(FuncId) -> bool) -> bool {
    if !program.does(Optimisation::Localisation) && !program.does(Optimisation::Fusion) {
        return false;
    }
    let (assumed, mut generators) = candidates(program, &mut func.body, is_ready);
    if assumed.is_empty() {
        return false;
    }
    let known = known_values(&func.body, &assumed);
    let slot_of = |value: Value| match value {
        Value::Var(var) if let Known::Always(Value::Slot(slot, _)) = known[var] => Some(slot),
        _ => None,
    };
    let mut is_local: SecondaryMap<Slot, bool> = SecondaryMap::new();
    assumed.keys().filter_map(|&var| slot_of(Value::Var(var))).for_each(|slot| is_local[slot] = true);
    for block in func.body.blocks.values() {
        block.end.operands().filter_map(slot_of).for_each(|slot| is_local[slot] = false);
        for inst in &block.insts {
            for (position, slot) in inst.args.iter().enumerate().filter_map(|(at, &arg)| Some((at, slot_of(arg)?))) {
                let forwards = || slot_of(Value::Var(inst.results[0])) == Some(slot);
                is_local[slot] &= match &inst.op {
                    Op::Low(lir::Op::Load(_) | lir::Op::Store(_)) => position == 0,
                    Op::Low(lir::Op::Atomic(op, _)) => position == 0 && matches!(op, AtomicOp::Load | AtomicOp::Add),
                    Op::Low(lir::Op::Copy | lir::Op::Offset | lir::Op::Element(_) | lir::Op::Convert(_)) => forwards(),
                    Op::Low(lir::Op::Compare(..)) => true,
                    Op::Low(lir::Op::Call(callee)) => match program.funcs[*callee].kind {
                        Kind::Entry { generator, .. } => {
                            generators.get(&slot) == Some(&generator)
                                && position == header_position(&program.funcs[*callee])
                        }
                        _ => program.funcs[*callee].hint == Hint::Frees,
                    },
                    _ => false,
                };
            }
        }
    }
    if !is_local.values().any(|&local| local) {
        return false;
    }
    overlapping(program, &func.body, slot_of).into_iter().for_each(|slot| is_local[slot] = false);
    if !is_local.values().any(|&local| local) {
        return false;
    }
    generators.retain(|&slot, _| is_local[slot]);
    let local_slot = |value| slot_of(value).filter(|&slot| is_local[slot]);
    let mut sites = rewrite_uses(program, &mut func.body, local_slot);
    sites.sort_by_key(|site| site.slot);
    for sites in sites.chunk_by(|a, b| a.slot == b.slot) {
        fuse(program, func, &program.funcs[generators[&sites[0].slot]], sites);
    }
    if program.verifies && !sites.is_empty() {
        // In the graph, any step may now resume at any pause and return to any site. Only the state rules that out.
        let unset = func.body.unset_reads();
        func.body.may_be_unset.extend(unset.into_iter().map(|read| read.var));
    }
    true
}

/// Gives each small allocation and each machine a slot that it might become.
fn candidates(
    program: &Program,
    body: &mut Body,
    is_ready: impl Fn(FuncId) -> bool,
) -> (FxHashMap<Var, Value>, FxHashMap<Slot, FuncId>) {
    let (mut assumed, mut generators, mut machine_sizes) =
        (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    let (mut found, mut room) = (Vec::new(), LARGEST_HOST.saturating_sub(size(body)));
    for inst in insts(body) {
        if let Op::Size(generator) = inst.op {
            machine_sizes.insert(Value::Var(inst.results[0]), generator);
        }
        if allocates(program, inst) {
            match (inst.args[0], machine_sizes.get(&inst.args[0])) {
                (Value::Const(_, bytes), _)
                    if program.does(Optimisation::Localisation) && bytes <= LARGEST_LOCAL_ALLOCATION =>
                {
                    found.push((inst.results[0], bytes as u32, None))
                }
                (_, Some(&generator)) if program.does(Optimisation::Fusion) && is_ready(generator) => {
                    let cost = size(&program.funcs[generator].body);
                    if cost <= room.min(LARGEST_FUSED_GENERATOR) {
                        room -= cost;
                        found.push((inst.results[0], program.machine_header_size, Some(generator)));
                    }
                }
                _ => {}
            }
        }
    }
    for (var, bytes, generator) in found {
        let slot = body.slots.push(bytes);
        assumed.insert(var, Value::Slot(slot, 0));
        generators.extend(generator.map(|generator| (slot, generator)));
    }
    (assumed, generators)
}

/// Gives the slots that would have to hold two allocations at once, because their instruction can run again while
/// its last result is still live.
fn overlapping(program: &Program, body: &Body, slot_of: impl Fn(Value) -> Option<Slot>) -> Vec<Slot> {
    let points = |var| slot_of(Value::Var(var)).is_some();
    let (live_in, mut found) = (live_vars(body, &postorder(body), points), Vec::new());
    for (id, block) in &body.blocks {
        let mut live = union_over(&live_in, successors(body, id));
        for inst in block.insts.iter().rev() {
            step_back(inst, &mut live, &points);
            if allocates(program, inst) {
                let slot = slot_of(Value::Var(inst.results[0]));
                found.extend(slot.filter(|_| live.iter().any(|var| slot_of(Value::Var(var)) == slot)));
            }
        }
    }
    found
}

fn allocates(program: &Program, inst: &Inst) -> bool {
    inst.op.callee().is_some_and(|callee| program.funcs[callee].hint == Hint::Allocates)
}

/// A call of an entry of a machine that is being fused; it has been cut out from between two blocks.
struct Site {
    slot: Slot,
    entry: MachineEntry,
    call: Inst,
    before: BlockId,
    after: BlockId,
}

/// Makes the chosen allocations use their slots, and cuts out the calls that enter machines among them.
fn rewrite_uses(program: &Program, body: &mut Body, local_slot: impl Fn(Value) -> Option<Slot>) -> Vec<Site> {
    let mut sites = Vec::new();
    for block in body.blocks.keys() {
        let old = std::mem::take(&mut body.blocks[block].insts);
        let mut cursor = Cursor { body, block };
        for inst in old {
            let first = inst.args.first().and_then(|&arg| local_slot(arg));
            match (&inst.op, inst.op.callee().map(|callee| program.funcs[callee].hint), first) {
                (_, Some(Hint::Allocates), _) if let Some(slot) = local_slot(Value::Var(inst.results[0])) => {
                    cursor.copy(inst.results[0], Value::Slot(slot, 0));
                }
                (_, Some(Hint::Frees), Some(slot)) => cursor.emit(Op::Dead(slot), [], []),
                (Op::Low(lir::Op::Atomic(op, _)), _, Some(_)) => {
                    cursor.load_into(inst.results[0], inst.args[0], 0);
                    if *op == AtomicOp::Add {
                        let sum = cursor.binary(lir::BinaryOp::Add, Value::Var(inst.results[0]), inst.args[1]);
                        cursor.store(inst.args[0], 0, sum);
                    }
                }
                _ => cursor.push(inst),
            }
        }
    }
    for block in body.blocks.keys() {
        for index in (0..body.blocks[block].insts.len()).rev() {
            let inst = &body.blocks[block].insts[index];
            if let Some(callee) = inst.op.callee().map(|callee| &program.funcs[callee])
                && let Kind::Entry { entry, .. } = callee.kind
                && let Some(slot) = local_slot(inst.args[header_position(callee)])
            {
                // Each site gets a block of its own, since an earlier one may yet split this block again.
                let (call, after) = split_after(body, block, index);
                let before = Cursor::new(body).block;
                body.blocks[block].end = End::Jump(before);
                sites.push(Site { slot, entry, call, before, after });
            }
        }
    }
    sites
}

/// Copies a generator's body into the function, and joins its pauses to the sites that enter it.
fn fuse(program: &Program, func: &mut Func, generator: &Func, sites: &[Site]) {
    let body = &mut func.body;
    let mut renaming = Renaming::new(&generator.body);
    let params: Vec<Var> = generator.body.params.iter().map(|&param| renaming.var(body, param)).collect();
    // The one copy has one caller in a trace: the step if there is just one, and otherwise the creation.
    let of_kind = |entry| sites.iter().filter(move |site| site.entry == entry);
    let caller = if of_kind(MachineEntry::Step).count() == 1 { MachineEntry::Step } else { MachineEntry::Create };
    let first = renaming.inline(body, &generator.body, &of_kind(caller).next().unwrap_or(&sites[0]).call);
    renaming.names(&generator.names, &mut func.names);
    func.fused.extend([generator.name.clone()].into_iter().chain(generator.fused.iter().cloned()));
    let pauses = take_pauses(body, first);
    if !sites.iter().any(|site| program.suspends(&site.call.op)) {
        cut_waits(program, body, first);
    }
    let return_site = body.vars.push(Type::I64);
    let step_results =
        sites.iter().find(|site| site.entry != MachineEntry::Create).map_or(&[][..], |site| &site.call.results);
    let results: Vars = step_results.iter().map(|&result| body.vars.push(body.vars[result])).collect();
    let mut returns = Vec::new();
    for (number, site) in (0u32..).zip(sites) {
        let mut cursor = Cursor { body, block: site.before };
        cursor.copy(return_site, int(number));
        if site.entry == MachineEntry::Create {
            params.iter().zip(&site.call.args).for_each(|(&param, &arg)| cursor.copy(param, arg));
            cursor.finish(End::Jump(BlockId::new(first)));
        } else {
            dispatch(&mut cursor, &pauses, site.entry, Value::Slot(site.slot, 0), &site.call.args);
        }
        let mut back = Cursor::new(body);
        site.call.results.iter().zip(&results).for_each(|(&result, &value)| back.copy(result, Value::Var(value)));
        back.finish(End::Jump(site.after));
        returns.push((u64::from(number), back.block));
    }
    for pause in &pauses {
        let mut cursor = Cursor { body, block: pause.before };
        results.iter().zip(&pause.inst.args).for_each(|(&result, &value)| cursor.copy(result, value));
        let mut ways: Vec<_> =
            returns.iter().zip(sites).filter(|(_, site)| may_return(pause, site.entry)).map(|way| *way.0).collect();
        let last = ways.pop();
        cursor.finish(last.map_or(End::Unreachable, |last| End::Switch(Value::Var(return_site), ways, last.1)));
    }
}

/// Whether a machine that was entered this way can stop at this pause.
fn may_return(pause: &Pause, entry: MachineEntry) -> bool {
    match pause.state {
        CREATED => entry == MachineEntry::Create,
        AT_INIT => entry == MachineEntry::Init,
        state if state <= CANCELLED => entry != MachineEntry::Create,
        _ => entry == MachineEntry::Step,
    }
}
