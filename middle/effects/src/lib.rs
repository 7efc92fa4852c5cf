//! Finds the instances that a program reaches, and what each can do: wait, throw, or start frames.
//!
//! The *origin* of a function value, `dyn`, machine or task is the body that it runs. An *instance* is a definition together
//! with the origins of such arguments, so `map` is analysed once for each closure that it is given. A value whose origin
//! is unknown may be any member of a *class*, such as all the values of its type.
//!
//! The call graph is built first, with no regard to effects (`instances.rs`, `agenda.rs`, `origins.rs`). Effects are
//! then solved over it as a least fixed point (`effects.rs`, `reach.rs`). The other files check or report the result.

mod agenda;
mod behaviour;
mod causes;
mod contracts;
mod effects;
mod instances;
mod isolation;
mod kept_functions;
mod mistakes;
mod objects;
mod origin_sources;
mod origins;
mod promises;
mod reach;
mod summary;
mod uncaught;

use std::sync::Arc;

use bide_syntax::{Diagnostic, Span};
use bide_types::lang::Attribute;
use bide_types::ty::Ty;
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub use behaviour::{Behaviour, Outcome, Wait};
use bide_mir::bodies::{Bodies, Built, DefId, Sharing};
use bide_mir::idset::IdSet;
use bide_mir::ir::{BlockId, Def, DropStyle, Entry, Local};
use bide_mir::types::Types;
pub use causes::Cause;
pub use effects::Effects;
pub use mistakes::find_mistakes;
pub use summary::{Summary, summarise};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InstanceId(u32);
entity_impl!(InstanceId, "instance");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClassId(u32);
entity_impl!(ClassId, "class");

/// The instances of a program, the calls between them, and their effects.
pub struct Analysis<'p> {
    pub types: Arc<Types<'p>>,
    pub bodies: Bodies,
    pub instances: PrimaryMap<InstanceId, Instance>,
    pub(crate) classes: PrimaryMap<ClassId, Class>,
    /// For each thrown type, the bodies of the two function values that show it and release it, in that order.
    pub error_functions: FxHashMap<Ty, [InstanceId; 2]>,
    /// Each attribute that the library may ask about, and whether the program reaches a function that has it.
    pub reached: [(Attribute, bool); 4],
    pub diagnostics: Vec<Diagnostic>,
    by_key: FxHashMap<Key, InstanceId>,
    class_ids: FxHashMap<ClassKey, ClassId>,
    /// How many instances each definition has. A template is counted apart for each `Key::replaced`.
    instance_counts: FxHashMap<(DefId, Option<Ty>), u32>,
    origin_sources: SecondaryMap<DefId, Option<Arc<origin_sources::OriginSources>>>,
    origin_drafts: FxHashMap<DefId, origin_sources::Draft>,
    agendas: SecondaryMap<DefId, Option<Arc<agenda::Agenda>>>,
    /// The types of machine that the program throws an error into, so that their `yield`s can throw.
    thrown_into: FxHashSet<Ty>,
    /// How many instances have had their calls resolved. The rest are the work list of `discover`.
    discovered: usize,
    /// The work list of `solve`: the instances whose effects may still grow.
    unsolved: FxHashSet<InstanceId>,
    /// The types of error that may be reported.
    uncaught: IdSet<effects::ErrorType>,
}

/// What tells one instance from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub def: DefId,
    /// The types that a template's stand-ins replace, if those share its body but not its instances.
    pub replaced: Option<Ty>,
    /// The origins of the arguments.
    pub params: Origins,
    /// The origins of a closure's captures.
    pub captures: Origins,
    /// How values are dropped, if this instance runs as part of a drop.
    pub style: Option<DropStyle>,
    /// Whether this is the first function of a frame, which keeps its result if it is cancelled in its last cleanup.
    pub outermost: bool,
}

impl Key {
    /// The definition as it would be without stand-ins, as far as the key tells.
    fn source(&self) -> (DefId, Option<Ty>) {
        (self.def, self.replaced)
    }

    /// Returns the key of the instance of `def` about whose arguments nothing is known.
    fn plain(def: DefId) -> Key {
        Key { def, replaced: None, params: Origins::new(), captures: Origins::new(), style: None, outermost: false }
    }
}

/// The origins of a list of values, each with its position. A value that is left out has an unknown origin.
pub type Origins = SmallVec<[(u32, Origin); 1]>;

/// Where a function value, machine or task comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The value is known to have this instance as its body.
    Known(InstanceId),
    /// The value's body may be any member of this class.
    Among(ClassId),
}

/// What the members of a class have in common: the type of their values, their definition, or where they come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ClassKey {
    Type(Ty),
    Def(DefId),
    /// The values that the methods in this slot of this `dyn` type return.
    Results(Ty, u32),
}

/// A set of bodies that a call of a value of unknown origin may reach.
pub(crate) struct Class {
    key: ClassKey,
    pub members: Vec<InstanceId>,
    /// The union of the members' effects, by `Entry::index`. It ends after the last entry that any of them has.
    effects: Vec<Effects>,
    /// For a class of `dyn` values, the slots that the program calls.
    slots: Vec<u32>,
    /// The classes that have every member of this one.
    supersets: Vec<ClassId>,
    users: Vec<InstanceId>,
}

/// One definition, specialised by the origins of its arguments and captures.
pub struct Instance {
    pub key: Key,
    pub built: Arc<Built>,
    /// The instance that first needed this one, and the place where it did.
    pub parent: Option<(InstanceId, Span)>,
    /// The length of the chain of parents.
    depth: u32,
    /// How deeply the origins of its arguments nest.
    origin_depth: u32,
    /// For each block, what is run by the call, drop, raise or delegation that ends it.
    pub sites: SecondaryMap<BlockId, Option<Site>>,
    /// The body of the function value, machine or frame that is made in each of these locals.
    pub made: FxHashMap<Local, InstanceId>,
    /// The origins of locals that have been looked up so far. `None` means unknown.
    origins: FxHashMap<Local, Option<Origin>>,
    /// The origin of each machine of which it asks whether that may delegate.
    tested_machines: FxHashMap<Local, Origin>,
    /// If this is the body of a stored closure, the instance that drops its captures.
    pub drop: Option<InstanceId>,
    /// If this is the body of a generator, the instance that computes what it gives at its end.
    pub result: Option<InstanceId>,
    /// If this is the body of a `dyn`, the instance for each of its slots that may be called, in order.
    pub methods: Vec<(u32, InstanceId)>,
    /// If this is the body of a value, the classes that it belongs to.
    classes: SmallVec<[ClassId; 2]>,
    /// The effects, indexed by `Entry`. Only a generator has entries other than `Entry::Call`.
    effects: [Effects; 3],
    users: Vec<InstanceId>,
    /// Whether a `recover` can reach it, so that its panics unwind.
    pub recovers: bool,
    pub live: Live,
}

impl Instance {
    /// Whether it stands for every type that its stand-ins can replace.
    pub fn is_shared(&self) -> bool {
        self.built.sharing == Sharing::Instances
    }

    /// Puts the real types into a type of the body, unless the instance is shared.
    pub fn fill(&self, ty: Ty) -> Ty {
        self.key.replaced.map_or(ty, |replaced| ty.fill(replaced))
    }
}

/// The parts of an instance that can run, in any of its entries.
#[derive(Default)]
pub struct Live {
    pub blocks: EntitySet<BlockId>,
    /// The blocks whose unwind edge can be taken.
    pub edges: EntitySet<BlockId>,
}

/// The target of a call: an instance, or an entry of a function value, machine or task.
#[derive(Clone, Copy)]
pub enum Site {
    Instance(InstanceId),
    Value(Origin, Entry),
}

impl<'p> Analysis<'p> {
    pub fn new(types: Arc<Types<'p>>, bodies: Bodies) -> Self {
        Analysis {
            types,
            bodies,
            instances: PrimaryMap::new(),
            classes: PrimaryMap::new(),
            error_functions: FxHashMap::default(),
            reached: [Attribute::AlignsItems, Attribute::Callbacks, Attribute::Locals, Attribute::Threads]
                .map(|attribute| (attribute, false)),
            diagnostics: Vec::new(),
            by_key: FxHashMap::default(),
            class_ids: FxHashMap::default(),
            instance_counts: FxHashMap::default(),
            origin_sources: SecondaryMap::new(),
            origin_drafts: FxHashMap::default(),
            agendas: SecondaryMap::new(),
            thrown_into: FxHashSet::default(),
            discovered: 0,
            unsolved: FxHashSet::default(),
            uncaught: IdSet::default(),
        }
    }

    /// Adds a root, with all that it reaches, and solves the effects.
    pub fn require(&mut self, def: &Def) -> InstanceId {
        self.require_all(std::slice::from_ref(def))[0]
    }

    /// Like `require` for each definition, but shares the work among all threads.
    pub fn require_all(&mut self, defs: &[Def]) -> Vec<InstanceId> {
        let ids = self.bodies.ids(&self.types, defs);
        let instances = ids.into_iter().map(|def| self.instance(Key::plain(def), None)).collect();
        self.discover();
        self.solve();
        instances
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
        // C may call back inside a `recover`, and the callback may share instances with code that unwinds.
        if !work.is_empty() {
            work.extend(self.callbacks());
        }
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

    /// The instances through which C calls back.
    pub fn callbacks(&self) -> impl Iterator<Item = InstanceId> {
        self.instances.keys().filter(|&id| matches!(self.instances[id].built.def, Def::Callback(_)))
    }

    /// Has an internal error name this instance, until the guard is dropped.
    fn working_on(&self, id: InstanceId) -> impl Sized + use<'p> {
        let (types, built) = (self.types.clone(), self.instances[id].built.clone());
        bide_support::activity::function(move || built.def.name(&types))
    }

    /// Returns every instance that a site may run.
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

    pub fn class_key(&self, class: ClassId) -> ClassKey {
        self.classes[class].key
    }

    /// Returns the bodies that a value of this origin may have.
    pub fn members<'a>(&'a self, origin: &'a Origin) -> &'a [InstanceId] {
        match origin {
            Origin::Known(id) => std::slice::from_ref(id),
            Origin::Among(class) => &self.classes[*class].members,
        }
    }

    /// Returns the instance, and the entry of that instance, that runs for an entry of the value whose body is `body`.
    /// Returns `None` if there is nothing to run, as for the drop of a closure without captures.
    pub fn entry_of(&self, body: InstanceId, entry: Entry) -> Option<(InstanceId, Entry)> {
        let instance = &self.instances[body];
        match entry {
            Entry::Method(slot) => instance.methods.iter().find(|it| it.0 == slot).map(|it| (it.1, Entry::Call)),
            Entry::Result => Some((instance.result?, Entry::Call)),
            Entry::Drop | Entry::Init if instance.built.body.machine.is_none() => Some((instance.drop?, Entry::Call)),
            _ => Some((body, entry)),
        }
    }

    /// Whether a machine of this origin may hand over to another, by `yield foreach`.
    pub fn delegates(&self, origin: Origin) -> bool {
        let sources = |&member: &InstanceId| self.origin_sources[self.instances[member].key.def].as_ref();
        self.members(&origin).iter().filter_map(sources).any(|sources| sources.delegates)
    }

    pub fn has_attribute(&self, id: InstanceId, attribute: Attribute) -> bool {
        matches!(&self.instances[id].built.def, Def::Function(callee) if self.types.program.functions[callee.func].attrs.has(attribute))
    }
}
