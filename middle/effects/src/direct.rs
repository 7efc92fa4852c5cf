//! Finds the definition that each direct call and drop of a body runs. All instances of the body share the answer.
//!
//! This is where new bodies are first asked for, so it works on many at once, and they are built on all threads.

use bide_mir::bodies::Templated;
use bide_mir::ir::{End, Rvalue, Statement, Target};
use bide_support::parallel;

use crate::*;

/// What the call or drop at the end of a block runs.
#[derive(Clone, Copy)]
pub(crate) struct Direct {
    def: DefId,
    /// What runs instead in a drop that prefers `drop_now`.
    def_now: DefId,
    /// If either is a template, the types that its stand-ins replace.
    replaced: Option<Ty>,
}

pub(crate) type Directs = SecondaryMap<BlockId, Option<Direct>>;

/// The definitions that one body needs.
#[derive(Default)]
struct Needs {
    /// Those that are called, each with its block. A destructor comes twice, the second time for `drop_now`.
    called: Vec<(BlockId, Templated)>,
    /// Those of the function values, machines and frames that it makes.
    made: Vec<Def>,
}

impl Analysis<'_> {
    /// If the call or drop at the end of a block runs a shared instance, returns the types that its stand-ins replace.
    pub fn replaced_at(&self, id: InstanceId, block: BlockId) -> Option<Ty> {
        let Some(Site::Instance(callee)) = self.instances[id].sites[block] else { return None };
        let direct = self.directs[self.instances[id].key.def].as_ref()?[block]?;
        direct.replaced.filter(|_| self.instances[callee].is_shared())
    }

    /// Returns the key of what a direct call or a drop runs, as yet without origins. With `now` it prefers `drop_now`.
    pub(crate) fn direct_key(&mut self, id: InstanceId, block: BlockId, now: bool) -> Key {
        let direct = self.direct(id, block);
        let def = if now { direct.def_now } else { direct.def };
        let replaced = direct.replaced.filter(|_| self.bodies.get(def).sharing == Sharing::Body);
        Key { replaced: replaced.map(|types| self.instances[id].fill(types)), ..Key::plain(def) }
    }

    fn direct(&mut self, id: InstanceId, block: BlockId) -> Direct {
        let def = self.instances[id].key.def;
        if self.directs[def].is_none() {
            self.find_directs(vec![def]);
        }
        self.directs[def].as_ref().and_then(|directs| directs[block]).expect("the block has a direct call or a drop")
    }

    pub(crate) fn find_directs(&mut self, mut defs: Vec<DefId>) {
        defs.retain(|&def| self.directs[def].is_none() && self.directs[def].replace(Directs::new()).is_none());
        let (types, bodies) = (&*self.types, &mut self.bodies);
        let needs = parallel::map(&defs, |&def| needs_of(types, bodies, bodies.get(def)));
        let called = needs.iter().flat_map(|needs| &needs.called).map(|(_, callee)| &callee.def);
        let mut ids = bodies.ids(types, called.chain(needs.iter().flat_map(|needs| &needs.made))).into_iter();
        for (def, needs) in defs.into_iter().zip(needs) {
            let mut directs = Directs::with_capacity(bodies.get(def).body.blocks.len());
            for ((block, Templated { replaced, .. }), id) in needs.called.into_iter().zip(&mut ids) {
                let direct = directs[block].get_or_insert(Direct { def: id, def_now: id, replaced });
                (direct.def_now, direct.replaced) = (id, direct.replaced.or(replaced));
            }
            self.directs[def] = Some(directs);
        }
    }
}

fn needs_of(types: &Types, bodies: &Bodies, built: &Built) -> Needs {
    let mut needs = Needs::default();
    for &block in &built.order {
        let mut calls = |def: &Def| needs.called.push((block, bodies.templated(types, def)));
        match &built.body.blocks[block].end {
            End::Call(call) if let Target::Destructor(ty) = call.target => {
                [false, true].into_iter().filter_map(|now| types.destructor(ty, now)).for_each(|def| calls(&def));
            }
            End::Call(call) => call.target.def().into_iter().for_each(calls),
            End::Drop(drop) => calls(&drop.glue(types, &built.body)),
            _ => {}
        }
    }
    needs.made.extend(built.statements().filter_map(|statement| match statement {
        Statement::Assign(_, Rvalue::Function { def, .. } | Rvalue::Machine(def, _) | Rvalue::Frame(def, ..)) => {
            Some(Def::clone(def))
        }
        _ => None,
    }));
    needs
}
