//! Finds the instances that a program reaches, and what each can do: wait, throw, or start frames.
//!
//! An instance is a definition with the origins of its closure, generator and task arguments. Instances are found
//! first, with no regard to effects; effects are then solved upward from "none" over the resulting graph.

mod behaviour;
mod causes;
mod effects;
mod instances;
mod mistakes;
mod kept_functions;
mod origins;
mod promises;
mod reach;
mod uncaught;

use std::collections::BTreeSet;
use std::rc::Rc;

use bide_syntax::{Diagnostic, Span};
use bide_types::lang::Attribute;
use bide_types::ty::Ty;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use behaviour::{Behaviour, Outcome, Wait};
use bide_mir::bodies::{Bodies, Built, DefId};
use bide_mir::idset::IdSet;
use bide_mir::ir::{BlockId, Def, DropStyle, Entry, Local};
use bide_mir::types::Types;
pub use causes::Cause;
pub use effects::Effects;
pub use mistakes::find_mistakes;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstanceId(u32);
entity_impl!(InstanceId, "instance");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClassId(u32);
entity_impl!(ClassId, "class");

pub struct Analysis<'p> {
    pub types: Rc<Types<'p>>,
    pub bodies: Bodies,
    pub instances: PrimaryMap<InstanceId, Instance>,
    pub classes: PrimaryMap<ClassId, Class>,
    /// For each thrown type, the function values that show and release it.
    pub error_functions: FxHashMap<Ty, [InstanceId; 2]>,
    pub has_threads: bool,
    pub diagnostics: Vec<Diagnostic>,
    by_key: FxHashMap<Key, InstanceId>,
    class_ids: FxHashMap<ClassKey, ClassId>,
    instance_counts: SecondaryMap<DefId, u32>,
    origin_sources: FxHashMap<DefId, Rc<origins::OriginSources>>,
    /// The types of machine that the program throws into.
    thrown_into: FxHashSet<Ty>,
    /// Instances from this one on have not had their calls resolved.
    discovered: usize,
    unsolved: BTreeSet<InstanceId>,
    /// The types of error that may be reported.
    uncaught: IdSet<effects::ErrorType>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub def: DefId,
    /// By position; what is left out is unknown.
    pub params: Origins,
    pub captures: Origins,
    /// Set when this runs as part of a drop.
    pub style: Option<DropStyle>,
    pub outermost: bool,
}

pub type Origins = SmallVec<[(u32, Origin); 1]>;

/// Where a function value, machine or task comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The instance that is its body.
    Known(InstanceId),
    /// Any of these.
    Among(ClassId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ClassKey {
    Type(Ty),
    Def(DefId),
}

#[derive(Default)]
pub struct Class {
    pub members: Vec<InstanceId>,
    /// By entry.
    effects: [Effects; 4],
    users: Vec<InstanceId>,
}

pub struct Instance {
    pub key: Key,
    pub built: Rc<Built>,
    /// Who first needed it, and where.
    pub parent: Option<(InstanceId, Span)>,
    depth: u32,
    /// How deeply the origins of its arguments nest.
    origin_depth: u32,
    /// What the call, drop, raise or delegation that ends each block involves.
    pub sites: SecondaryMap<BlockId, Option<Site>>,
    /// The body of the function value, machine or frame that is made in each of these locals.
    pub made: FxHashMap<Local, InstanceId>,
    origins: FxHashMap<Local, Option<Origin>>,
    /// If it is the body of a value: the instances for its other entries, and the classes that it is in.
    pub drop: Option<InstanceId>,
    pub result: Option<InstanceId>,
    classes: SmallVec<[ClassId; 2]>,
    /// By entry. Only a generator has any but the first.
    effects: [Effects; 3],
    users: Vec<InstanceId>,
    /// Whether a `recover` can reach it, so that its panics unwind.
    pub recovers: bool,
}

#[derive(Clone, Copy)]
pub enum Site {
    Instance(InstanceId),
    Value(Origin, Entry),
}

impl<'p> Analysis<'p> {
    pub fn new(types: Rc<Types<'p>>, bodies: Bodies) -> Self {
        Analysis {
            types,
            bodies,
            instances: PrimaryMap::new(),
            classes: PrimaryMap::new(),
            error_functions: FxHashMap::default(),
            has_threads: false,
            diagnostics: Vec::new(),
            by_key: FxHashMap::default(),
            class_ids: FxHashMap::default(),
            instance_counts: SecondaryMap::new(),
            origin_sources: FxHashMap::default(),
            thrown_into: FxHashSet::default(),
            discovered: 0,
            unsolved: BTreeSet::new(),
            uncaught: IdSet::default(),
        }
    }

    /// Adds a root, with all that it reaches, and solves the effects.
    pub fn require(&mut self, def: &Def) -> InstanceId {
        let key = self.key(def);
        let instance = self.instance(key, None);
        self.discover();
        self.solve();
        instance
    }

    /// Has the next `require` take in a function value of type `ty` that only constant data holds.
    pub fn add_constant_value(&mut self, def: &Def, ty: Ty) {
        let key = self.key(def);
        self.value_body(key, ty, None);
    }

    /// Makes panics unwind in all that a `recover` reaches. This comes after the promises have been checked.
    pub fn allow_recovery(&mut self) {
        let mut work: Vec<InstanceId> =
            self.instances.keys().filter(|&id| self.has_attribute(id, Attribute::Recovers)).collect();
        while let Some(id) = work.pop() {
            if std::mem::replace(&mut self.instances[id].recovers, true) {
                continue;
            }
            self.unsolved.insert(id);
            let instance = &self.instances[id];
            let started =
                instance.made.values().filter(|&&made| matches!(self.instances[made].built.def, Def::Root(_)));
            work.extend(started.copied().chain(instance.sites.values().flatten().flat_map(|&site| self.targets(site))));
        }
        self.solve();
    }

    /// Every instance that a site may run.
    fn targets(&self, site: Site) -> Vec<InstanceId> {
        match site {
            Site::Instance(id) => vec![id],
            Site::Value(origin, entry) => self
                .members(&origin)
                .iter()
                .filter_map(|&body| self.entry_of(body, entry))
                .map(|found| found.0)
                .collect(),
        }
    }

    pub fn members<'a>(&'a self, origin: &'a Origin) -> &'a [InstanceId] {
        match origin {
            Origin::Known(id) => std::slice::from_ref(id),
            Origin::Among(class) => &self.classes[*class].members,
        }
    }

    /// The instance, and the entry of it, that serves an entry of the value whose body is `body`.
    pub fn entry_of(&self, body: InstanceId, entry: Entry) -> Option<(InstanceId, Entry)> {
        let instance = &self.instances[body];
        match entry {
            Entry::Result => Some((instance.result?, Entry::Call)),
            Entry::Drop | Entry::Init if instance.built.body.machine.is_none() => Some((instance.drop?, Entry::Call)),
            _ => Some((body, entry)),
        }
    }

    /// Whether a machine of this origin may hand over to another.
    pub fn delegates(&self, origin: Origin) -> bool {
        self.members(&origin).iter().any(|&member| self.origin_sources[&self.instances[member].key.def].delegates)
    }

    pub fn has_attribute(&self, id: InstanceId, attribute: Attribute) -> bool {
        matches!(&self.instances[id].built.def, Def::Function(callee) if self.types.program.functions[callee.func].attrs.has(attribute))
    }
}
