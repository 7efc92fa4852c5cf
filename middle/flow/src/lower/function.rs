//! One instance: where its locals live, and its blocks.

use bide_types::lang::LangFn;
use bide_types::ty::Ty;
use std::rc::Rc;
use std::sync::Arc;

use bide_lir::{self as lir, Comparison, FuncId, Slot, Type, Value, Var, Vars};
use bide_support::{Optimisation, activity};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::abi::{Abi, Pass};
use super::generator::Machine;
use super::layout::Layout;
use super::roots::Concrete;
use super::source::Marks;
use crate::ir::{Cursor, Op, Stored, int};
use bide_mir::ir::*;

pub(super) struct Function<'f, 'a, 'p> {
    pub cx: &'f mut Lowerer<'a, 'p>,
    pub concrete: Concrete,
    /// The real type of each local. That in the body may hold stand-ins.
    local_types: Vec<Ty>,
    pub body: &'f Body,
    pub abi: Abi,
    pub cursor: Cursor<'f>,
    pub storage: SecondaryMap<Local, Option<Storage>>,
    /// The locals whose address is needed.
    in_memory: EntitySet<Local>,
    /// The slot of each `@Frame`, by the local that it is made in.
    pub frame_slots: FxHashMap<Local, Slot>,
    pub blocks: SecondaryMap<BlockId, Option<lir::BlockId>>,
    pub live_edges: &'a EntitySet<BlockId>,
    /// Whether any entry of it waits.
    pub waits: bool,
    pub machine: Machine,
    pub marks: Marks,
}

#[derive(Clone)]
pub(super) enum Storage {
    /// One for each scalar of the layout.
    Vars(Vars),
    Slot(Slot),
    /// Holds the value's address.
    Pointer(Var),
}

pub(super) fn lower(cx: &mut Lowerer, concrete: Concrete, id: FuncId) {
    let (analysis, mut body) = (cx.analysis, crate::ir::Body::default());
    let (instance, concrete) = (&analysis.instances[concrete.instance], concrete.with_own_types(analysis));
    let (built, mut live) = (&*instance.built, instance.live.blocks.clone());
    let _activity = activity::function(|| concrete.def(analysis).name(&analysis.types));
    let waits =
        analysis.entries(concrete.instance).iter().any(|&entry| analysis.effects(concrete.instance, entry).waits);
    if built.body.machine.is_some() {
        // Up to its first pause, a generator runs in no entry that has effects.
        let before_pause = |&block: &BlockId| !matches!(built.body.blocks[block].end, End::Yield(_));
        live.extend(std::iter::successors(Some(ENTRY), |block| {
            before_pause(block).then(|| built.body.blocks[*block].end.normal_successors()[0])
        }));
    }
    let order: Vec<BlockId> = built.order.iter().copied().filter(|&block| live.contains(block)).collect();
    let mut this = Function {
        abi: cx.abi(concrete),
        marks: cx.marks(concrete.instance),
        cx,
        concrete,
        local_types: built.body.locals.values().map(|local| concrete.fill(local.ty)).collect(),
        body: &built.body,
        cursor: Cursor::new(&mut body),
        storage: SecondaryMap::new(),
        in_memory: EntitySet::new(),
        frame_slots: FxHashMap::default(),
        blocks: SecondaryMap::new(),
        live_edges: &instance.live.edges,
        waits,
        machine: Machine::default(),
    };
    this.find_addressed(&order);
    this.receive_parameters(&built.def);
    if this.cx.program.does(Optimisation::Forwarding) {
        this.forward_parameters(&order);
    }
    order.iter().for_each(|&block| this.blocks[block] = Some(this.cursor.new_block()));
    this.jump(ENTRY);
    this.find_visible(&order);
    for &block in &order {
        this.cursor.block = this.target(block);
        let Block { statements, span: last, .. } = &built.body.blocks[block];
        for (index, (statement, span)) in statements.iter().enumerate() {
            this.located(*span, |this| match statement {
                Statement::Mark { is_stop, .. } => this.mark((block, index), *is_stop),
                _ => this.statement(statement),
            });
        }
        this.located(*last, |this| this.end(block, &built.def));
    }
    this.finish_machine();
    if this.cx.program.verifies {
        this.declare_unset_locals();
    }
    let names = this.names();
    let func = &mut cx.program.funcs[id];
    (func.body, func.names) = (body, names);
}

impl Function<'_, '_, '_> {
    pub fn ty(&self, local: Local) -> Ty {
        self.local_types[local.index()]
    }

    /// The layout of a type that the body names, and that may hold stand-ins.
    pub fn layout(&self, ty: Ty) -> Rc<Layout> {
        self.cx.layout(self.concrete.fill(ty))
    }

    fn find_addressed(&mut self, order: &[BlockId]) {
        for (statement, _) in order.iter().flat_map(|&block| &self.body.blocks[block].statements) {
            let place = match statement {
                Statement::Assign(_, Rvalue::Address(place)) => place,
                Statement::Bind { local, place, .. } if self.body.locals[*local].kind == LocalKind::Mut => place,
                _ => continue,
            };
            if let Some(local) = place.local().filter(|_| !place.path.contains(&Step::Deref)) {
                self.in_memory.insert(local);
            }
        }
    }

    pub fn storage(&mut self, local: Local) -> Storage {
        if let Some(storage) = &self.storage[local] {
            return storage.clone();
        }
        let (decl, layout) = (&self.body.locals[local], self.cx.layout(self.ty(local)));
        let storage = match (&layout.scalars, decl.kind) {
            (_, LocalKind::Mut) | (None, LocalKind::Lent) => Storage::Pointer(self.cursor.var(Type::Ptr)),
            (Some(scalars), _) if !self.in_memory.contains(local) => {
                Storage::Vars(scalars.iter().map(|s| self.cursor.var(s.1)).collect())
            }
            _ => Storage::Slot(self.cursor.body.slots.push(layout.size.next_multiple_of(8).max(8))),
        };
        self.storage[local].insert(storage).clone()
    }

    fn receive_parameters(&mut self, def: &Def) {
        let mut params = Vec::new();
        let passes = match self.body.machine {
            Some(locals) => {
                params.push(self.start_machine(locals));
                self.cx.held_params(self.concrete.instance)
            }
            None => {
                if matches!(self.abi.result, Pass::Address(_)) && !matches!(def, Def::Root(_)) {
                    params.extend(self.receive(RESULT, &self.abi.result.clone()));
                }
                self.abi.params.clone()
            }
        };
        for (&local, pass) in self.body.params.iter().zip(&passes) {
            params.extend(self.receive(local, pass));
        }
        self.cursor.body.params = params;
    }

    /// Gives the variables in which a local arrives.
    pub fn receive(&mut self, local: Local, pass: &Pass) -> Vars {
        let vars = self.cursor.vars(&pass.types());
        match pass {
            Pass::Address(_) => self.storage[local] = Some(Storage::Pointer(vars[0])),
            Pass::Scalars(_) if !self.in_memory.contains(local) => {
                self.storage[local] = Some(Storage::Vars(vars.clone()))
            }
            _ => self.accept(local, pass, &vars.iter().map(|&var| Value::Var(var)).collect::<Vec<_>>()),
        }
        vars
    }

    /// Lets a temporary that only takes over a big parameter share its memory, so that wrappers copy nothing.
    fn forward_parameters(&mut self, order: &[BlockId]) {
        let statements =
            || order.iter().flat_map(|&block| &self.body.blocks[block].statements).map(|statement| &statement.0);
        let source = |statement: &Statement| match statement {
            Statement::Assign(dest, Rvalue::Move(from) | Rvalue::Bits(from)) => Some((dest.whole()?, from.whole()?)),
            _ => None,
        };
        let is_big = |&(_, from): &(Local, Local)| {
            self.body.params.contains(&from) && self.cx.layout(self.ty(from)).scalars.is_none()
        };
        let candidates: Vec<_> = statements().filter_map(source).filter(is_big).collect();
        if candidates.is_empty() {
            return;
        }
        let (mut writes, mut uses): (SecondaryMap<Local, u32>, SecondaryMap<Local, u32>) = Default::default();
        let mut count = |place: &Place, access| {
            if let Some(local) = place.local() {
                writes[local] += u32::from(matches!(access, Access::Write | Access::Exclusive));
                uses[local] += u32::from(access != Access::Drop);
            }
        };
        statements().for_each(|statement| statement.accesses(&mut count));
        order.iter().for_each(|&block| self.body.blocks[block].end.accesses(&mut count));
        // The callee may change what it owns, so the parameter must have no other use, nor be read again by a loop.
        let is_straight = order.iter().enumerate().all(|(at, &block)| {
            self.body.blocks[block].end.successors().iter().all(|next| !order[..=at].contains(next))
        });
        for (dest, from) in candidates {
            let is_last = self.cx.types.moves(self.ty(from)) || (uses[from] == 1 && is_straight);
            if dest != RESULT
                && writes[dest] == 1
                && writes[from] == 0
                && is_last
                && self.body.locals[from].kind == LocalKind::Owned
                && let Some(Storage::Pointer(pointer)) = self.storage[from]
            {
                self.storage[dest] = Some(Storage::Pointer(pointer));
            }
        }
    }

    pub fn target(&mut self, block: BlockId) -> lir::BlockId {
        self.blocks[block].unwrap_or_else(|| self.cursor.new_block())
    }

    pub fn jump(&mut self, block: BlockId) {
        let target = self.target(block);
        self.cursor.finish(lir::End::Jump(target));
    }

    fn end(&mut self, id: BlockId, def: &Def) {
        let Block { end, span, .. } = &self.body.blocks[id];
        match end {
            End::Goto(next) => self.jump(*next),
            End::Catch { hit, miss, .. } if self.blocks[*hit].is_none() => self.jump(*miss),
            End::If(test, yes, no) | End::Catch { test, hit: yes, miss: no, .. } => {
                let end = lir::End::Branch(self.deciding(test), self.target(*yes), self.target(*no));
                self.cursor.finish(end);
            }
            End::Switch(value, cases, default) => {
                let cases = cases.iter().map(|&(case, block)| (case, self.target(block))).collect();
                let end = lir::End::Switch(self.deciding(value), cases, self.target(*default));
                self.cursor.finish(end);
            }
            End::Return | End::Finish if matches!(def, Def::Root(_)) => {
                self.cursor.finish(lir::End::Return(Default::default()))
            }
            End::Return | End::Unwind if self.body.machine.is_some() => self.end_machine(matches!(end, End::Unwind)),
            End::Unwind if !self.abi.unwinds => {}
            End::Return | End::Unwind => {
                let values = self.outcome(matches!(end, End::Unwind));
                self.cursor.finish(lir::End::Return(values));
            }
            End::Finish | End::Unreachable => {}
            End::Call(call) => self.call(id, call),
            End::Drop(drop) => self.drop(id, drop),
            End::Check { failed, message, next, unwind } => {
                let (cold, end) = (self.cursor.cold_block(), self.target(*next));
                let failed = self.scalar(failed);
                self.cursor.end(lir::End::Branch(failed, cold, end), cold);
                let message = self.cx.bytes(message.as_bytes());
                self.panic(id, (LangFn::CheckStop, LangFn::CheckExit), vec![message], *span, *unwind);
            }
            End::Panic { message, unwind } => {
                let message = self.scalars(message).to_vec();
                self.panic(id, (LangFn::PanicStop, LangFn::PanicExit), message, *span, *unwind);
            }
            End::Raise { exit, unwind, .. } => {
                let exit = self.scalars(exit);
                self.unwind(id, *unwind, &exit);
            }
            End::Forward { exit, unwind, .. } => {
                let exit = self.scalars(&Operand::Read(*exit));
                self.unwind(id, *unwind, &exit);
            }
            End::Release { next, unwind, .. } => {
                if self.waits {
                    self.release(self.live_edges.contains(id).then_some((id, *unwind)));
                }
                self.jump(*next);
            }
            End::SwitchOut(next) => {
                self.cursor.emit(Op::SwitchOut, [], []);
                self.jump(*next);
            }
            End::Yield(pause) => self.pause(id, pause),
            End::Recurse { args, next, unwind } => self.recurse(id, args, *next, *unwind),
        }
    }

    /// What the function returns: its result, or with `unwinds`, its exit.
    pub fn outcome(&mut self, unwinds: bool) -> lir::Values {
        let types = self.abi.results();
        let mut values = match (unwinds, self.abi.unwinds) {
            (true, _) => self.scalars(&Operand::Read(EXIT)),
            (false, true) => [int(0), self.cursor.undefined(Type::I64)].into(),
            (false, false) => lir::Values::new(),
        };
        if !unwinds && values.len() < types.len() {
            values.extend(self.scalars(&Operand::Read(RESULT)));
        }
        types[values.len()..].iter().for_each(|&ty| values.push(self.cursor.undefined(ty)));
        values
    }

    /// Ends the current block by taking a block's unwind edge, or by nothing if that edge is dead.
    pub fn unwind(&mut self, from: BlockId, edge: Edge, exit: &[Value]) {
        if !self.live_edges.contains(from) {
            return self.cursor.finish(lir::End::Unreachable);
        }
        let mut exit = exit.to_vec();
        exit[0] = self.passing(from, exit[0]);
        if edge.merges {
            let first = self.scalars(&Operand::Read(edge.exit));
            exit = self.call_support(LangFn::ExitMerge, first.into_iter().chain(exit));
        }
        self.accept(edge.exit, &Pass::Scalars(Vec::new()), &exit);
        self.jump(edge.block);
    }

    /// Unwinds if the exit is not empty, and otherwise goes on.
    pub fn unwind_if(&mut self, from: BlockId, edge: Edge, exit: &[Value], before: impl FnOnce(&mut Self)) {
        let (cold, next) = (self.cursor.cold_block(), self.cursor.new_block());
        let unwinds = self.cursor.compare(Comparison::Ne, exit[0], int(0));
        self.cursor.end(lir::End::Branch(unwinds, cold, next), cold);
        before(self);
        self.unwind(from, edge, exit);
        self.cursor.block = next;
    }

    /// Lists the locals that only a flag or a tag shows to be set. Checking the reads of locals is left to the verifier
    /// of MIR, which knows of those guards; the variables that lowering itself makes get no such allowance.
    fn declare_unset_locals(&mut self) {
        let mut of_locals = EntitySet::new();
        for storage in self.storage.values().flatten() {
            match storage {
                Storage::Vars(vars) => of_locals.extend(vars.iter().copied()),
                Storage::Pointer(var) => _ = of_locals.insert(*var),
                Storage::Slot(_) => {}
            }
        }
        let unset = self.cursor.body.unset_reads().into_iter().map(|read| read.var);
        self.cursor.body.may_be_unset.extend(unset.filter(|&var| of_locals.contains(var)));
    }

    fn names(&self) -> FxHashMap<Stored, Arc<str>> {
        let mut names = FxHashMap::default();
        for (local, decl) in self.body.locals.iter().filter(|(_, decl)| self.cx.keeps_names && !decl.name.is_empty()) {
            let name: Arc<str> = decl.name.as_str().into();
            match &self.storage[local] {
                Some(Storage::Vars(vars)) => names.extend(vars.iter().map(|&var| (Stored::Var(var), name.clone()))),
                Some(Storage::Pointer(var)) => _ = names.insert(Stored::Var(*var), format!("address of {name}").into()),
                Some(Storage::Slot(slot)) => _ = names.insert(Stored::Slot(*slot), name),
                None => {}
            }
        }
        let frames = self.frame_slots.values().filter(|_| self.cx.keeps_names);
        names.extend(frames.map(|&slot| (Stored::Slot(slot), "a frame".into())));
        names
    }
}
