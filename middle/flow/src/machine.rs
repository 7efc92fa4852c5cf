//! Turns each generator that was not fused away into a machine, and its entries into ordinary functions.
//!
//! ```text
//! machine:  | header | slots and variables that live across a yield |
//! ```
//!
//! `Create` runs the body up to its first pause, which stores the arguments. The others switch on the state to
//! where it last paused, and go on by the edge for resuming or for dropping. An entry that waits is then split like
//! any other function, so its waits use the context of whoever stepped it.

use bide_lir::{BlockId, End, FuncId, Linkage, ParamKind, Type, Value};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use crate::ir::liveness::Liveness;
use crate::ir::memory::Area;
use crate::ir::rewrite::{compact, entry, insts, split_after};
use crate::ir::{AT_INIT, Body, CANCELLED, CREATED, Cursor, ENDED, Func, Inst, Kind, MachineEntry, Op, Program};
use crate::ir::{STATE_OFFSET, Stored};
use crate::optimise::simplify;
use bide_mir::idset::IdSet;

/// A `Yield` that has been cut out from between two blocks.
pub(crate) struct Pause {
    pub state: u64,
    pub inst: Inst,
    pub before: BlockId,
    after: BlockId,
}

pub fn make_machines(program: &mut Program) {
    let reachable = program.reachable();
    let is_used: FxHashSet<FuncId> = reachable.iter().copied().collect();
    for id in reachable {
        let Func { kind: Kind::Generator(entries), linkage: Linkage::Local | Linkage::Shared, .. } = program.funcs[id]
        else {
            continue;
        };
        let machine = program.edit(id, |program, func| lay_out(&mut func.body, program.machine_header_size));
        let body = std::mem::take(&mut program.funcs[id].body);
        program.funcs[id].size = machine.size;
        for entry in entries.into_iter().filter(|entry| is_used.contains(entry)) {
            program.edit(entry, |program, func| extract(program, func, body.clone(), &machine));
        }
    }
}

/// Which argument of an entry is the machine: the first, unless the result goes through memory.
pub(crate) fn header_position(entry: &Func) -> usize {
    usize::from(matches!(entry.signature.params[0].kind, ParamKind::Exclusive(_)))
}

/// Cuts out the pauses of the blocks from `first` on.
pub(crate) fn take_pauses(body: &mut Body, first: usize) -> Vec<Pause> {
    let mut pauses = Vec::new();
    for block in (first..body.blocks.len()).map(BlockId::new) {
        for index in (0..body.blocks[block].insts.len()).rev() {
            if let Op::Yield(state) = body.blocks[block].insts[index].op {
                let (inst, after) = split_after(body, block, index);
                let before = Cursor::new(body).block;
                body.blocks[block].end = End::Jump(before);
                pauses.push(Pause { state, inst, before, after });
            }
        }
    }
    pauses
}

/// Ends the blocks from `first` on at their suspension points. A generator has one body for entries that wait and
/// entries that do not, and the effects say that the latter never get so far.
pub(crate) fn cut_waits(program: &Program, body: &mut Body, first: usize) {
    for block in body.blocks.values_mut().skip(first) {
        if let Some(index) = block.insts.iter().position(|inst| program.suspends(&inst.op)) {
            block.insts.truncate(index);
            block.end = End::Unreachable;
        }
    }
}

/// Ends the cursor's block with a switch on the machine's state, which goes on from where it paused.
pub(crate) fn dispatch(cursor: &mut Cursor, pauses: &[Pause], entry: MachineEntry, header: Value, args: &[Value]) {
    let (state, start) = (cursor.load(header, STATE_OFFSET, Type::I64), cursor.block);
    let has_init = pauses.iter().any(|pause| pause.state == AT_INIT);
    let can_be = |pause: &&Pause| match entry {
        MachineEntry::Init => pause.state == CREATED,
        MachineEntry::Step if has_init && pause.state == CREATED => false,
        // Both ways of ending go on alike, so one serves as the default.
        _ => pause.state != CANCELLED || pauses.iter().all(|pause| pause.state != ENDED),
    };
    let (mut cases, mut default) = (Vec::new(), None);
    for pause in pauses.iter().filter(can_be) {
        cursor.block = cursor.new_block();
        let given = std::iter::once(Value::Const(Type::I8, entry as u64)).chain(args.iter().copied());
        pause.inst.results.iter().zip(given).for_each(|(&result, value)| cursor.copy(result, value));
        cursor.finish(End::Jump(pause.after));
        match pause.state {
            ENDED | CANCELLED => default = Some(cursor.block),
            state => cases.push((state, cursor.block)),
        }
    }
    cursor.block = start;
    let default = default.or_else(|| cases.pop().map(|case| case.1));
    cursor.finish(default.map_or(End::Unreachable, |default| End::Switch(state, cases, default)));
}

/// Gives each variable and slot that lives across a pause its offset in the machine.
fn lay_out(body: &mut Body, header_size: u32) -> Area {
    let pauses = take_pauses(body, 0);
    for pause in &pauses {
        let mut cursor = Cursor { body, block: pause.before };
        cursor.push(pause.inst.clone());
        cursor.finish(End::Jump(pause.after));
    }
    let liveness = Liveness::of(body);
    liveness.prune(body);
    // No `@Frame` is alive at a pause, though its slot may seem so.
    let frames: FxHashSet<_> =
        insts(body).filter_map(|inst| if let Op::Embed { slot, .. } = inst.op { Some(slot) } else { None }).collect();
    let (mut vars, mut slots) = (IdSet::default(), IdSet::default());
    for pause in pauses.iter().filter(|pause| !matches!(pause.state, ENDED | CANCELLED)) {
        let mut live = liveness.vars[pause.after].clone();
        pause.inst.results.iter().for_each(|&result| live.remove(result));
        vars.union(&live);
        slots.union(&liveness.slots[pause.after]);
    }
    let slots = slots.iter().filter(|slot| !frames.contains(slot)).map(Stored::Slot);
    Area::of(body, vars.iter().map(Stored::Var).chain(slots), header_size)
}

/// Makes one entry of a machine from a copy of its generator's body.
fn extract(program: &Program, func: &mut Func, mut body: Body, machine: &Area) {
    let Kind::Entry { entry: which, waits, .. } = func.kind else { unreachable!("not an entry") };
    let pauses = take_pauses(&mut body, 0);
    let mut cursor = Cursor::new(&mut body);
    let start = cursor.block;
    let params: Vec<_> = func.signature.params.iter().map(|param| cursor.var(param.ty)).collect();
    let args: Vec<Value> = params.iter().map(|&param| Value::Var(param)).collect();
    let header = args[header_position(func)];
    let own_params = std::mem::replace(&mut cursor.body.params, params);
    if which == MachineEntry::Create {
        own_params.into_iter().zip(&args).for_each(|(param, &arg)| cursor.copy(param, arg));
        cursor.finish(End::Jump(entry()));
    } else {
        dispatch(&mut cursor, &pauses, which, header, &args);
    }
    for pause in pauses {
        let returns = pause.inst.args.len() == func.signature.results.len();
        body.blocks[pause.before].end = if returns { End::Return(pause.inst.args) } else { End::Unreachable };
    }
    if !waits {
        cut_waits(program, &mut body, 0);
    }
    for block in body.blocks.keys() {
        machine.apply(Cursor { body: &mut body, block }, header);
    }
    (func.body, func.kind) = (body, if waits { Kind::Waiting } else { Kind::Plain });
    compact(func, start);
    simplify(program, func);
}
