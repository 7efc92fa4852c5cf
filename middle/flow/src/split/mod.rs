//! The coroutine split: each waiting function becomes an entry fragment, and one fragment after each suspension.
//!
//! ```text
//! context:  | continuation | homes of what is live across this call | the callee's context …
//! ```
//!
//! A call stores the caller's continuation at the start of the callee's context and tail-calls the callee, which
//! returns by tail-calling that continuation with its own context. The continuation knows the distance back to the
//! caller's, so no parent pointer is stored. A function's size includes those of its direct callees; a recursive,
//! indirect or cold call checks the frame's limit instead, and past it goes on in a new slab under a shim that frees it.
//!
//! A fragment takes `(context, frame, four words)`. An entry's words are its first arguments, and the rest follow the
//! continuation in its context. A continuation's are an exit's tag, then its payload or the results.

mod crowds;
mod describe;
mod direct;
mod fragment;
mod homes;
mod masks;
mod pieces;
mod regions;
mod transfer;
mod twins;

use bide_lir::{BlockId, Convention, End, FuncId, Hint, Linkage, Signature, Type, Value};
use bide_support::Optimisation;
use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxBuildHasher;

use crate::compiled::{Compiled, list_functions};
use crate::ir::liveness::Liveness;
use crate::ir::rewrite::{compact, entry, insts, split_after, spread_cold};
use crate::ir::{Body, Cursor, Func, Inst, Kind, Op, Program};
use crate::optimise::{mark_if_run_once, simplify};
use homes::Homes;
use masks::Masks;
use regions::Regions;

/// A `@Frame` bigger than this goes on the heap, so that nested frames cannot grow exponentially.
const LARGEST_EMBEDDED_FRAME: u32 = 1 << 20;
/// A cold function with a bigger context than this runs in a slab, so that a frame which is not in it stays small.
const LARGEST_COLD_CONTEXT: u32 = 128;
/// How many words of arguments or results a fragment takes in registers.
const WORDS: usize = 4;

/// All that is decided about one function before any fragment is written.
struct Plan {
    cuts: Vec<Cut>,
    regions: Regions,
    homes: Homes,
    liveness: Liveness,
    masks: Masks,
}

/// A suspension point: the only instruction of `block`, which jumps to `resume`.
struct Cut {
    block: BlockId,
    resume: BlockId,
    /// Whether the callee's context is part of this function's.
    is_inside: bool,
    /// Whether the callee is known, and may call this function in turn.
    is_recursive: bool,
}

/// With `describe`, it gives what became of each function.
pub fn split(program: &mut Program, describe: bool) -> Vec<Compiled> {
    if program.does(Optimisation::Merging) {
        twins::merge(program);
    }
    let mut described = if describe { list_functions(program) } else { IndexMap::new() };
    let reachable = program.reachable();
    let mut graph = DiGraphMap::<FuncId, (), FxBuildHasher>::default();
    let (mut is_sized, mut plans) = (SecondaryMap::new(), Vec::new());
    for &id in &reachable {
        let func = &mut program.funcs[id];
        if !matches!(func.kind, Kind::Waiting | Kind::Root) {
            continue;
        } else if func.linkage == Linkage::Elsewhere {
            (func.signature, is_sized[id]) = (Signature::fragment(), true);
            continue;
        }
        graph.add_node(id);
        insts(&program.funcs[id].body)
            .filter_map(|inst| contained(program, inst))
            .filter(|&to| program.funcs[to].linkage != Linkage::Elsewhere)
            .for_each(|to| _ = graph.add_edge(id, to, ()));
    }
    // Sizes come first, callees before callers, since fragments need those of functions in their own cycle.
    for cycle in petgraph::algo::kosaraju_scc(&graph) {
        plans.extend(cycle.iter().map(|&id| (id, program.edit(id, |program, func| plan(program, func, &is_sized)))));
        cycle.iter().for_each(|&id| is_sized[id] = true);
    }
    let (support, mut all) = (transfer::Support::new(program), reachable);
    let directs: direct::Directs =
        plans.iter().filter_map(|(id, plan)| Some((*id, direct::declare(program, *id, plan)?))).collect();
    for (id, plan) in plans {
        all.extend(directs.get(&id));
        let fragments = fragment::declare(program, id, &plan);
        if let Some(compiled) = described.get_mut(&id) {
            describe::describe(program, &program.funcs[id], &plan, &fragments, compiled.context.insert(String::new()))
                .expect("a string takes any text");
        }
        fragment::write_all(program, &fragments, &plan, &support, &directs);
        all.extend(&fragments[1..]);
    }
    all.retain(|&id| !program.funcs[id].body.blocks.is_empty());
    program.edit_all(&all, |program, _, func| {
        if embed_frames(program, func, &is_sized) || func.signature.convention == Convention::Fragment {
            simplify(program, func);
        }
        transfer::finish_plain(program, func, &support);
        mark_if_run_once(func);
    });
    all.into_iter().for_each(|id| pieces::divide(program, id));
    described.into_values().collect()
}

/// The function whose context this instruction would like to place inside its own.
fn contained(program: &Program, inst: &Inst) -> Option<FuncId> {
    match inst.op {
        Op::Embed { root, .. } => Some(root),
        _ => inst.op.callee().filter(|&callee| program.funcs[callee].waits()),
    }
}

/// Decides which of the function's `@Frame`s lie in its slots, and says whether it starts any.
fn embed_frames(program: &Program, func: &mut Func, is_sized: &SecondaryMap<FuncId, bool>) -> bool {
    let (Body { blocks, slots, .. }, mut any) = (&mut func.body, false);
    for inst in blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Embed { root, slot, header } = inst.op {
            let fits = is_sized[root] && program.funcs[root].size <= LARGEST_EMBEDDED_FRAME;
            slots[slot] = if fits { header + program.funcs[root].size } else { 0 };
            (inst.op, any) = (Op::COPY, true);
            inst.args.push(Value::Const(Type::I8, fits.into()));
        }
    }
    any
}

fn plan(program: &Program, func: &mut Func, is_sized: &SecondaryMap<FuncId, bool>) -> Plan {
    if embed_frames(program, func, is_sized) {
        simplify(program, func);
    }
    let mut liveness = prepare(program, func);
    if crowds::gather(program, func, &liveness) {
        liveness = prepare(program, func);
    }
    let cut = |(block, contents): (BlockId, &crate::ir::Block)| {
        let inst = contents.insts.first().filter(|inst| program.suspends(&inst.op))?;
        let is_inside = inst.op.callee().is_some_and(|id| is_sized[id] && !is_set_apart(&program.funcs[id]));
        let is_recursive = inst.op.callee().is_some_and(|id| !is_sized[id]);
        Some(Cut { block, resume: contents.end.targets().next()?, is_inside, is_recursive })
    };
    let cuts: Vec<Cut> = func.body.blocks.iter().filter_map(cut).collect();
    let regions = Regions::find(program, func, &cuts);
    let homes = Homes::assign(func, &cuts, &regions, &liveness);
    let needs = |(cut, &offset): (&Cut, &u32)| match &func.body.blocks[cut.block].insts[0].op {
        Op::SwitchOut => 0,
        Op::WaitIndirect { .. } => offset + transfer::SPARE_BYTES,
        op => offset + op.callee().filter(|_| cut.is_inside).map_or(8, |callee| program.funcs[callee].size),
    };
    let arguments = transfer::argument_offset(func.kind, func.body.params.len()).unwrap_or(8);
    func.size = cuts.iter().zip(&homes.callee_offsets).map(needs).fold(homes.size.max(arguments as u32), u32::max);
    let masks = if program.does(Optimisation::KnownBits) { Masks::of(&func.body) } else { Masks::unknown() };
    Plan { cuts, regions, homes, liveness, masks }
}

fn is_set_apart(callee: &Func) -> bool {
    callee.hint == Hint::Apart || (callee.hint.is_cold() && callee.size > LARGEST_COLD_CONTEXT)
}

/// Brings the function into the form that a plan refers to, and gives what is live in it.
fn prepare(program: &Program, func: &mut Func) -> Liveness {
    isolate_cuts(program, &mut func.body);
    compact(func, entry());
    spread_cold(&mut func.body);
    let liveness = Liveness::of(&func.body);
    liveness.prune(&mut func.body);
    liveness
}

/// Gives each suspension point a block of its own.
fn isolate_cuts(program: &Program, body: &mut Body) {
    for block in body.blocks.keys() {
        for index in (0..body.blocks[block].insts.len()).rev() {
            if program.suspends(&body.blocks[block].insts[index].op) {
                let (inst, after) = split_after(body, block, index);
                let mut cursor = Cursor::new(body);
                cursor.push(inst);
                cursor.finish(End::Jump(after));
                let cut = cursor.block;
                body.blocks[block].end = End::Jump(cut);
            }
        }
    }
}
