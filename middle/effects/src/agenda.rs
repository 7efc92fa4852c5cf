//! Lists what discovery must do for a body, with the definition that each direct call and drop runs. All instances of
//! the body share that *agenda*.
//!
//! Discovery runs on one thread, so all that depends on the body alone is done here, for many bodies at once and on
//! all threads. This is also where new bodies are first asked for.

use bide_mir::bodies::Templated;
use bide_mir::ir::{End, Operand, Rvalue, Statement, Target};
use bide_support::parallel;

use crate::origin_sources::{Draft, carrier_in};
use crate::*;

pub(crate) struct Agenda {
    pub tasks: Vec<Task>,
    /// For each block that ends in a direct call or a drop, the position of that task.
    positions: SecondaryMap<BlockId, u32>,
}

pub(crate) enum Task {
    /// The statement at this position of the block may need an instance.
    Statement(BlockId, usize),
    /// The block may end by running a function value, a machine or a task.
    Value(BlockId),
    Direct(BlockId, Direct),
}

/// A direct call or a drop.
pub(crate) struct Direct {
    pub kind: DirectKind,
    pub span: Span,
    /// The arguments whose origins can be followed, each with its position.
    pub carriers: SmallVec<[(u32, Local); 2]>,
    def: DefId,
    /// What runs instead in a drop that prefers `drop_now`.
    def_now: DefId,
    /// If either is a template, the types that its stand-ins replace.
    replaced: Option<Ty>,
}

#[derive(Clone, Copy)]
pub(crate) enum DirectKind {
    Call { is_outermost: bool },
    Drop { prefers_now: bool, is_observable: bool },
}

impl Agenda {
    pub fn direct(&self, block: BlockId) -> &Direct {
        match &self.tasks[self.positions[block] as usize] {
            Task::Direct(found, direct) if *found == block => direct,
            _ => unreachable!("the block ends in a direct call or a drop"),
        }
    }
}

/// An agenda whose definitions have no ids yet.
struct Needs {
    agenda: Agenda,
    /// What each direct task runs, in order. A destructor may come twice, the second time for `drop_now`.
    called: Vec<(BlockId, Templated)>,
    /// The bodies of the function values, machines and frames that it makes.
    made: Vec<Def>,
}

impl Analysis<'_> {
    /// If the call or drop at the end of a block runs a shared instance, returns the types that its stand-ins replace.
    pub fn replaced_at(&self, id: InstanceId, block: BlockId) -> Option<Ty> {
        let Some(Site::Instance(callee)) = self.instances[id].sites[block] else { return None };
        let direct = self.agendas[self.instances[id].key.def].as_ref()?.direct(block);
        direct.replaced.filter(|_| self.instances[callee].is_shared())
    }

    /// Returns the key of what a direct call or a drop runs, as yet without origins. With `now` it prefers `drop_now`.
    pub(crate) fn direct_key(&self, id: InstanceId, direct: &Direct, now: bool) -> Key {
        let def = if now { direct.def_now } else { direct.def };
        let replaced = direct.replaced.filter(|_| self.bodies.get(def).sharing == Sharing::Body);
        Key { replaced: replaced.map(|types| self.instances[id].fill(types)), ..Key::plain(def) }
    }

    pub(crate) fn agenda(&mut self, id: InstanceId) -> Arc<Agenda> {
        let def = self.instances[id].key.def;
        if self.agendas[def].is_none() {
            self.write_agendas(vec![def]);
        }
        self.agendas[def].clone().expect("it has just been written")
    }

    pub(crate) fn write_agendas(&mut self, mut defs: Vec<DefId>) {
        let mut seen = FxHashSet::default();
        defs.retain(|&def| self.agendas[def].is_none() && seen.insert(def));
        let (types, bodies) = (&*self.types, &mut self.bodies);
        let found = parallel::map(&defs, |&def| {
            let draft = self.origin_sources[def].is_none().then(|| Draft::of(types, bodies.get(def)));
            (needs_of(types, bodies, def), draft)
        });
        let called = found.iter().flat_map(|found| &found.0.called).map(|(_, callee)| &callee.def);
        let mut ids = bodies.ids(types, called.chain(found.iter().flat_map(|found| &found.0.made))).into_iter();
        for (def, (Needs { mut agenda, called, .. }, draft)) in defs.into_iter().zip(found) {
            let mut previous = None;
            for ((block, Templated { replaced, .. }), id) in called.into_iter().zip(&mut ids) {
                let Task::Direct(_, direct) = &mut agenda.tasks[agenda.positions[block] as usize] else { continue };
                if previous.replace(block) != Some(block) {
                    direct.def = id;
                }
                (direct.def_now, direct.replaced) = (id, direct.replaced.or(replaced));
            }
            self.agendas[def] = Some(Arc::new(agenda));
            self.origin_drafts.extend(draft.map(|draft| (def, draft)));
        }
    }
}

fn needs_of(types: &Types, bodies: &Bodies, own: DefId) -> Needs {
    let Built { body, order, has_carriers, .. } = &**bodies.get(own);
    let (mut tasks, mut positions, mut called, mut made) = (Vec::new(), SecondaryMap::new(), Vec::new(), Vec::new());
    for &id in order {
        let block = &body.blocks[id];
        for (index, (statement, _)) in block.statements.iter().enumerate() {
            match statement {
                Statement::Assign(
                    _,
                    Rvalue::Function { def, .. } | Rvalue::Machine(def, _) | Rvalue::Frame(def, ..),
                ) => made.push(Def::clone(def)),
                Statement::AllowThrow(_) | Statement::Assign(_, Rvalue::Delegates(_) | Rvalue::ErrorRecord(..)) => {}
                _ => continue,
            }
            tasks.push(Task::Statement(id, index));
        }
        let mut calls = |def: &Def| {
            called.push((id, bodies.templated(types, summary::past_trait(types, def).as_ref().unwrap_or(def))))
        };
        let (kind, carriers) = match &block.end {
            End::Call(call) if !matches!(call.target, Target::Extern(_) | Target::Entry(..)) => {
                if let Target::Destructor(ty) = call.target {
                    [false, true].into_iter().filter_map(|now| types.destructor(ty, now)).for_each(|def| calls(&def));
                }
                call.target.def().into_iter().for_each(calls);
                let carries = |&local: &Local| *has_carriers && types.facts(body.locals[local].ty).carries.is_some();
                let carrier = |(position, arg): (u32, &Operand)| Some((position, arg.local().filter(carries)?));
                let is_outermost = matches!(call.target, Target::Outermost(_));
                (DirectKind::Call { is_outermost }, (0..).zip(&call.args).filter_map(carrier).collect())
            }
            End::Drop(drop) => {
                calls(&drop.glue(types, body));
                let is_observable = types.facts(body.place_ty(types, &drop.place)).observable;
                let carrier = has_carriers.then(|| carrier_in(types, body, &drop.place)).flatten();
                let kind = DirectKind::Drop { prefers_now: drop.style.now, is_observable };
                (kind, carrier.map(|local| (0, local)).into_iter().collect())
            }
            End::Call(_) | End::Raise { .. } | End::Yield(_) => {
                tasks.push(Task::Value(id));
                continue;
            }
            _ => continue,
        };
        positions[id] = tasks.len() as u32;
        let direct = Direct { kind, span: block.span, carriers, def: own, def_now: own, replaced: None };
        tasks.push(Task::Direct(id, direct));
    }
    tasks.shrink_to_fit();
    Needs { agenda: Agenda { tasks, positions }, called, made }
}
