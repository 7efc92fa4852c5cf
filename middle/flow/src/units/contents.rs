//! Gives each instance a name that is the same in every build, and a digest of all that its lowering reads.
//!
//! Whatever lowering asks of the analysis must be covered here, or an edit could leave stale code in a program.

use bide_effects::{Analysis, ClassKey, Effects, InstanceId, Origin, Site};
use bide_mir::bodies::DefId;
use bide_mir::digests::Digests;
use bide_mir::ir::{End, Rvalue, Statement};
use bide_support::{Digest, Digester, digest, parallel};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::lower::{Concrete, GlobalOffsets, Layouts, Roots, inline_policy};

pub(super) struct Contents<'a> {
    analysis: &'a Analysis<'a>,
    roots: &'a Roots,
    pub digests: Digests<'a>,
    pub names: SecondaryMap<InstanceId, Digest>,
    bodies: SecondaryMap<DefId, Digest>,
    /// For each template that a real body names, the contents of all the templates that it reaches.
    templates: FxHashMap<InstanceId, Digest>,
}

impl<'a> Contents<'a> {
    pub fn new(analysis: &'a Analysis<'a>, roots: &'a Roots) -> Self {
        let digests = Digests::new(&analysis.types);
        let offsets = GlobalOffsets::new(&analysis.types, &Layouts::new(roots));
        let mut defs: Vec<DefId> = analysis.instances.values().map(|instance| instance.key.def).collect();
        defs.sort_unstable_by_key(|def| def.as_u32());
        defs.dedup();
        let found = parallel::map(&defs, |&def| {
            let built = analysis.bodies.get(def);
            (digests.def(&built.def), digests.body(built, &|global| offsets.of(global)))
        });
        let (mut identities, mut bodies) = (SecondaryMap::new(), SecondaryMap::new());
        defs.into_iter().zip(found).for_each(|(def, found)| (identities[def], bodies[def]) = found);
        let names = name_instances(analysis, &identities);
        let mut contents = Contents { analysis, roots, digests, names, bodies, templates: FxHashMap::default() };
        let template = |reached: &Vec<Concrete>| {
            let templates = reached.iter().filter(|it| it.replaced.is_some()).map(|it| it.instance);
            digest(templates.map(|id| contents.own(id).digest()).collect::<Vec<_>>())
        };
        contents.templates = roots.templates.iter().map(|(&id, reached)| (id, template(reached))).collect();
        contents
    }

    /// Returns the contents of an instance together with the templates that it reaches, and the other instances that
    /// any of those names.
    pub fn of(&self, id: InstanceId) -> (Digest, Vec<InstanceId>) {
        if self.analysis.instances[id].is_shared() {
            return (0, Vec::new());
        }
        let (mut digester, mut others) = (self.own(id), Vec::new());
        for &named in &self.roots.named[id] {
            if named.replaced.is_none() {
                others.push(named.instance);
                continue;
            }
            digester.add(self.templates[&named.instance]);
            for &reached in &self.roots.templates[&named.instance] {
                if reached.replaced.is_none() {
                    others.push(reached.instance);
                } else if reached.is_placeholder(self.analysis) {
                    others.push(self.roots.resolve(self.analysis, named.fill_in(reached)).instance);
                }
            }
        }
        others.sort_unstable();
        others.dedup();
        (digester.digest(), others)
    }

    /// Returns the contents of the instance by itself.
    fn own(&self, id: InstanceId) -> Digester {
        let (analysis, instance, mut digester) = (self.analysis, &self.analysis.instances[id], Digester::default());
        digester.add((self.names[id], self.bodies[instance.key.def], instance.recovers, inline_policy(analysis, id)));
        digester.add(self.roots.repeats(id));
        analysis.entries(id).iter().for_each(|&entry| digester.add(outline(analysis.effects(id, entry))));
        digester.add(instance.key.replaced.map(|types| self.digests.ty(types)));
        for Concrete { instance, replaced } in &self.roots.named[id] {
            digester.add((self.names[*instance], replaced.map(|types| self.digests.ty(types))));
        }
        for &block in &instance.built.order {
            digester.add((instance.live.blocks.contains(block), instance.live.edges.contains(block)));
            let source = &instance.built.body.blocks[block];
            for (statement, _) in &source.statements {
                if let Statement::Assign(_, Rvalue::Delegates(local)) = statement {
                    digester.add(analysis.local_delegates(id, *local));
                }
            }
            digester.add(instance.live.edges.contains(block) && analysis.may_go_uncaught(id, block));
            let Some(site) = instance.sites[block] else { continue };
            digester.add(analysis.effects_at(site).map(outline));
            if let (End::Call(_), Site::Value(origin, _)) = (&source.end, site) {
                digester.add((matches!(origin, Origin::Known(_)), analysis.delegates(origin)));
            }
        }
        digester
    }
}

/// What generated code depends on, of a set of effects. It never depends on which errors can be thrown.
fn outline(effects: &Effects) -> [bool; 4] {
    [effects.waits, effects.exits.cancels, effects.exits.panics, effects.exits.errors.is_empty()]
}

fn name_instances(analysis: &Analysis, defs: &SecondaryMap<DefId, Digest>) -> SecondaryMap<InstanceId, Digest> {
    let mut names: SecondaryMap<InstanceId, Digest> = SecondaryMap::with_capacity(analysis.instances.len());
    // An origin is always older than the instance that it is given to.
    for (id, instance) in &analysis.instances {
        let origin = |&(position, origin): &(u32, Origin)| match origin {
            Origin::Known(body) => (position, true, names[body], None),
            Origin::Among(class) => match analysis.class_key(class) {
                ClassKey::Type(ty) => (position, false, analysis.types.identity(ty), None),
                ClassKey::Def(def) => (position, false, defs[def], None),
                ClassKey::Results(object, slot) => (position, false, analysis.types.identity(object), Some(slot)),
            },
        };
        let (key, mut digester) = (&instance.key, Digester::default());
        digester.add((defs[key.def], key.style, key.outermost, key.params.len()));
        digester.add(key.replaced.map(|types| analysis.types.identity(types)));
        key.params.iter().chain(&key.captures).for_each(|given| digester.add(origin(given)));
        names[id] = digester.digest();
    }
    names
}
