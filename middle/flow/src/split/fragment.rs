//! Writes one function's fragments.
//!
//! A fragment loads only the saved variables that it reads, and stores only those that it may have changed, so a
//! value that merely outlives a suspension costs that fragment nothing.

use bide_lir::{BlockId, End, FuncId, Signature, Type, Value, Var};
use bide_support::activity;
use rustc_hash::FxHashMap;

use super::direct::{self, Directs};
use super::transfer::{self, Registers, Support};
use super::{Plan, WORDS};
use crate::ir::liveness::live_vars;
use crate::ir::rewrite::{Renaming, entry, operands_mut, postorder, retarget};
use crate::ir::{Body, Continuation, Cursor, Func, Kind, Link, Op, Program, Stored, int};
use bide_mir::graph::solve_forward;
use bide_mir::idset::IdSet;

/// Gives a function for each region: first the function itself, which becomes its entry fragment.
pub(super) fn declare(program: &mut Program, id: FuncId, plan: &Plan) -> Vec<FuncId> {
    let name = program.funcs[id].name.clone();
    let fragment = |name| Func::new(name, Kind::Plain, Signature::fragment());
    let named =
        |index| if index <= plan.cuts.len() { format!("{name}#{index}") } else { format!("{name}#shared{index}") };
    [id].into_iter().chain((1..plan.regions.all.len()).map(|at| program.funcs.push(fragment(named(at))))).collect()
}

/// Writes the bodies of the fragments that `declare` gave.
pub(super) fn write_all(program: &mut Program, ids: &[FuncId], plan: &Plan, support: &Support, directs: &Directs) {
    let (id, name) = (ids[0], program.funcs[ids[0]].name.clone());
    let _activity = activity::function(|| name.clone());
    let mut source = std::mem::take(&mut program.funcs[id].body);
    let cut_at: FxHashMap<BlockId, usize> =
        plan.cuts.iter().enumerate().map(|(index, cut)| (cut.block, index)).collect();
    for (index, &fragment) in ids.iter().enumerate() {
        // The fragment borrows the function's tables, and takes its own small ones when it is complete.
        let mut body = Body {
            vars: std::mem::take(&mut source.vars),
            may_be_unset: std::mem::take(&mut source.may_be_unset),
            slots: std::mem::take(&mut source.slots),
            ..Body::default()
        };
        let registers = Registers::new(&mut body);
        let writer = Writer {
            program,
            support,
            plan,
            source: &source,
            kind: program.funcs[id].kind,
            ids,
            cut_at: &cut_at,
            index,
            registers,
        };
        writer.write(&mut body);
        let mut own = Body::default();
        let mut renaming = Renaming::new(&body);
        own.params = body.params.iter().map(|&param| renaming.var(&mut own, param)).collect();
        renaming.append(&mut own, &body);
        (source.vars, source.may_be_unset, source.slots) = (body.vars, body.may_be_unset, body.slots);
        let func = &mut program.funcs[fragment];
        (func.body, func.signature) = (own, Signature::fragment());
        func.names.clear();
        func.repeats = plan.regions.all[index].repeats;
    }
    let kind = program.funcs[id].kind;
    let link = if kind == Kind::Root { Link::Nothing } else { Link::Caller };
    for (index, cut) in plan.cuts.iter().enumerate() {
        let (distance, trail) = (distance_back(plan, &source, kind, index), source.blocks[cut.block].insts[0].trail);
        program.funcs[ids[index + 1]].continuation = Some(Continuation { link, distance, trail });
    }
    if let Some(&direct) = directs.get(&id) {
        program.funcs[direct].body =
            direct::Writer { program, support, directs, plan, source: &source, fragments: ids }.write();
        program.funcs[id].body = direct::entry_fragment(program, direct);
    }
}

/// A continuation is given its callee's context if it has a callee, and otherwise what its frame recorded.
fn distance_back(plan: &Plan, source: &Body, kind: Kind, cut: usize) -> u32 {
    if switches_out(plan, source, cut) { transfer::context_mark(kind) } else { plan.homes.callee_offsets[cut] }
}

fn switches_out(plan: &Plan, source: &Body, cut: usize) -> bool {
    source.blocks[plan.cuts[cut].block].insts[0].op == Op::SwitchOut
}

struct Writer<'a> {
    program: &'a Program,
    support: &'a Support,
    plan: &'a Plan,
    source: &'a Body,
    kind: Kind,
    ids: &'a [FuncId],
    cut_at: &'a FxHashMap<BlockId, usize>,
    /// The number of the region being written.
    index: usize,
    registers: Registers,
}

/// A block of the fragment that leaves for another.
enum Exit {
    Cut(usize),
    Shared(BlockId),
}

impl Writer<'_> {
    fn home(&self, var: Var) -> Option<i32> {
        self.plan.homes.offsets.get(&Stored::Var(var)).copied()
    }

    fn write(&self, body: &mut Body) {
        let region = &self.plan.regions.all[self.index];
        let mut cursor = Cursor::new(body);
        let prologue = cursor.new_block();
        let numbers: FxHashMap<BlockId, BlockId> =
            region.blocks.iter().map(|&block| (block, cursor.new_block())).collect();
        let (mut exits, mut late) = (Vec::new(), FxHashMap::default());
        self.find_context(&mut cursor);
        cursor.goto(prologue);
        late.insert(prologue, self.receive(&mut cursor));
        let mut starts: Vec<_> =
            (0..).zip(&region.starts).map(|(position, start)| (position, numbers[start])).collect();
        let last = starts.pop().expect("a start").1;
        cursor.finish(End::Switch(self.registers.words[0], starts, last));
        for &original in &region.blocks {
            cursor.block = numbers[&original];
            cursor.body.blocks[cursor.block].cold = self.source.blocks[original].cold;
            if let Some(&cut) = self.cut_at.get(&original) {
                exits.push((cursor.block, Exit::Cut(cut)));
                continue;
            }
            late.insert(cursor.block, self.copy_block(&mut cursor, original));
            let mut end = std::mem::replace(&mut cursor.body.blocks[cursor.block].end, End::Unreachable);
            retarget(&mut end, |target| {
                numbers.get(&target).copied().unwrap_or_else(|| {
                    let stub = if self.source.blocks[target].cold { cursor.cold_block() } else { cursor.new_block() };
                    exits.push((stub, Exit::Shared(target)));
                    stub
                })
            });
            cursor.finish(end);
        }
        let unsaved = solve_forward(&postorder(body), IdSet::default(), |block, mut unsaved, pass| {
            late.get(&block).into_iter().for_each(|set| _ = unsaved.union(set));
            body.blocks[block].end.targets().for_each(|next| pass(next, &unsaved));
        });
        for (block, exit) in exits {
            self.leave(&mut Cursor { body, block }, exit, &unsaved[block]);
        }
        let needed = live_vars(body, &postorder(body), |_| true);
        let mut cursor = Cursor { body, block: entry() };
        for var in needed[prologue].iter().filter(|_| self.index > 0) {
            if let Some(home) = self.home(var) {
                cursor.load_into(var, self.registers.context, home);
                self.plan.masks.restate(&mut cursor, var);
            }
        }
    }

    fn find_context(&self, cursor: &mut Cursor) {
        let cut = self.index.checked_sub(1).filter(|&cut| cut < self.plan.cuts.len());
        self.registers.find_context(cursor, cut.map_or(0, |cut| distance_back(self.plan, self.source, self.kind, cut)));
        // Any other fragment follows one of the same function.
        if self.index == 0 || cut.is_some_and(|cut| !switches_out(self.plan, self.source, cut)) {
            self.registers.record_context(cursor, self.program, self.kind);
        }
    }

    /// Takes the arguments or results that the fragment is given. Gives those that still need saving.
    fn receive(&self, cursor: &mut Cursor) -> IdSet<Var> {
        let received: &[Var] = match self.index.checked_sub(1).map(|index| self.plan.cuts.get(index)) {
            None => {
                transfer::receive_arguments(cursor, &self.registers, self.kind, &self.source.params);
                &self.source.params
            }
            Some(Some(cut)) => {
                let results = &self.source.blocks[cut.block].insts[0].results;
                transfer::receive_outcome(cursor, &self.registers.words, results);
                results
            }
            Some(None) => &[],
        };
        let mut late = IdSet::default();
        self.note_assigned(cursor, received, self.plan.regions.stores_early, &mut late);
        late
    }

    fn note_assigned(&self, cursor: &mut Cursor, vars: &[Var], store_now: bool, late: &mut IdSet<Var>) {
        for &var in vars {
            match self.home(var) {
                Some(home) if store_now => cursor.store(self.registers.context, home, Value::Var(var)),
                Some(_) => _ = late.insert(var),
                None => {}
            }
        }
    }

    /// Gives the saved variables that the block sets and does not store.
    fn copy_block(&self, cursor: &mut Cursor, original: BlockId) -> IdSet<Var> {
        let store_now = self.plan.regions.stores_early && !self.plan.regions.in_loop.contains(original);
        let (block, mut late) = (&self.source.blocks[original], IdSet::default());
        for inst in &block.insts {
            self.plan.homes.emit(cursor, inst, self.registers.context, self.registers.frame);
            if inst.op != Op::Undefined {
                self.note_assigned(cursor, &inst.results, store_now, &mut late);
            }
        }
        let mut end = block.end.clone();
        operands_mut(&mut end)
            .for_each(|value| *value = self.plan.homes.located(cursor, &[*value], self.registers.context)[0]);
        match end {
            End::Return(values) if self.kind != Kind::Root => transfer::give_outcome(cursor, &self.registers, &values),
            other => cursor.finish(other),
        }
        late
    }

    fn leave(&self, cursor: &mut Cursor, exit: Exit, unsaved: &IdSet<Var>) {
        let (next, results) = match exit {
            Exit::Cut(index) => {
                (self.plan.cuts[index].resume, &self.source.blocks[self.plan.cuts[index].block].insts[0].results[..])
            }
            Exit::Shared(start) => (start, &[][..]),
        };
        for var in unsaved.intersection(&self.plan.liveness.vars[next]).iter().filter(|var| !results.contains(var)) {
            cursor.store(self.registers.context, self.home(var).expect("live across"), Value::Var(var));
        }
        match exit {
            Exit::Cut(index) => {
                let (cut, continuation) = (&self.plan.cuts[index], Value::Func(self.ids[index + 1]));
                let inst = &self.source.blocks[cut.block].insts[0];
                if inst.op == Op::SwitchOut {
                    // The frame has the context already, and also this continuation if it has just been run from there.
                    if self.index != index + 1 {
                        cursor.store(self.registers.frame, self.program.frame.resume, continuation);
                    }
                    return cursor.finish(End::Return(Default::default()));
                }
                let args = self.plan.homes.located(cursor, &inst.args, self.registers.context);
                let context = cursor.offset(self.registers.context, self.plan.homes.callee_offsets[index] as i32);
                let call = transfer::Call::of(self.program, &inst.op, &args, cut.is_inside);
                let (code, args) =
                    call.prepare(cursor, self.program, self.support, (context, self.registers.frame), continuation);
                cursor.finish(End::TailCall(code, args));
            }
            Exit::Shared(start) => {
                let (region, position) = self.plan.regions.shared[start].expect("a shared start");
                let mut args = vec![self.registers.context, self.registers.frame, int(position as i64)];
                args.extend((1..WORDS).map(|_| cursor.undefined(Type::I64)));
                cursor.finish(End::TailCall(Value::Func(self.ids[region]), args.into()));
            }
        }
    }
}
