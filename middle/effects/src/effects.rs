//! Effects, and the fixed point that solves them.

use bide_support::parallel;
use bide_types::items::GlobalId;
use cranelift_entity::entity_impl;

use crate::*;
use bide_mir::graph::postorder;
use bide_mir::idset::IdSet;

/// The `Types::id` of a thrown type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ErrorType(u32);
entity_impl!(ErrorType);

impl ErrorType {
    /// The type `Error`, which stands for any thrown type.
    pub(crate) const ANY: ErrorType = ErrorType(0);
}

/// What running something can do. Solving starts from no effects and only ever adds to them.
#[derive(Clone, Default, PartialEq)]
pub struct Effects {
    /// Whether it can really switch out, and so is compiled as fragments.
    pub waits: bool,
    /// Whether it needs to know its frame. That counts as suspending in the language, but costs nothing.
    pub(crate) uses_frame: bool,
    /// Whether it can start a frame or task.
    pub starts: bool,
    /// The last global, in order of initialisation, that it can read.
    pub last_global: Option<GlobalId>,
    pub exits: Exits,
}

/// The ways in which something can unwind.
#[derive(Clone, Default, PartialEq)]
pub struct Exits {
    pub cancels: bool,
    pub panics: bool,
    pub errors: IdSet<ErrorType>,
    /// Errors that cleanup throws during a cancellation. They pass every `catch`, and reach whoever cancelled.
    pub(crate) cleanup_errors: IdSet<ErrorType>,
}

impl Exits {
    pub fn any(&self) -> bool {
        self.cancels || self.panics || !self.errors.is_empty()
    }

    /// Adds the exits of `other`, and returns whether any was new.
    pub fn add(&mut self, other: &Exits) -> bool {
        let flags = set_flag(&mut self.cancels, other.cancels) | set_flag(&mut self.panics, other.panics);
        flags | self.errors.union(&other.errors) | self.cleanup_errors.union(&other.cleanup_errors)
    }
}

impl Effects {
    /// Adds the effects of `other`, and returns whether any was new.
    pub fn add(&mut self, other: &Effects) -> bool {
        let grew = self.last_global < other.last_global;
        self.last_global = self.last_global.max(other.last_global);
        let flags = set_flag(&mut self.waits, other.waits) | set_flag(&mut self.uses_frame, other.uses_frame);
        grew | flags | set_flag(&mut self.starts, other.starts) | self.exits.add(&other.exits)
    }
}

/// Sets `flag` if `value` is true, and returns whether that changed it.
fn set_flag(flag: &mut bool, value: bool) -> bool {
    value && !std::mem::replace(flag, true)
}

const ENTRIES: [Entry; 4] = [Entry::Call, Entry::Drop, Entry::Init, Entry::Result];

impl Analysis<'_> {
    pub fn effects(&self, id: InstanceId, entry: Entry) -> &Effects {
        &self.instances[id].effects[entry.index()]
    }

    /// Returns the effects of whatever a site may run, or `None` if it runs nothing.
    pub fn effects_at(&self, site: Site) -> Option<&Effects> {
        match site {
            Site::Instance(id) => Some(self.effects(id, Entry::Call)),
            Site::Value(Origin::Known(body), entry) => {
                self.entry_of(body, entry).map(|(id, entry)| self.effects(id, entry))
            }
            Site::Value(Origin::Among(class), entry) => self.classes[class].effects.get(entry.index()),
        }
    }

    pub fn entries(&self, id: InstanceId) -> &'static [Entry] {
        if self.instances[id].built.body.machine.is_some() { &ENTRIES[..3] } else { &ENTRIES[..1] }
    }

    /// Propagates effects from callees to their users until nothing changes. Each round takes callees before their
    /// users, so an instance is visited again only if it is in a cycle, or if it calls a value of unknown origin.
    pub(crate) fn solve(&mut self) {
        self.solve_among(|_| true);
    }

    /// Like `solve`, but leaves the effects of the instances that are not wanted as they are.
    pub(crate) fn solve_among(&mut self, is_wanted: impl Fn(&InstanceId) -> bool) {
        while !self.unsolved.is_empty() {
            self.unsolved.retain(&is_wanted);
            for level in self.unsolved_by_height() {
                level.iter().for_each(|id| _ = self.unsolved.remove(id));
                let found = parallel::map(&level, |&id| self.walk_entries(id));
                level.into_iter().zip(found).for_each(|(id, (effects, live))| self.update(id, &effects, live));
            }
        }
    }

    /// Groups the instances of the work list so that each comes in a later group than those that it uses, cycles
    /// apart. The members of one group can then be solved in parallel.
    fn unsolved_by_height(&self) -> Vec<Vec<InstanceId>> {
        let users =
            |id: InstanceId| self.instances[id].users.iter().copied().filter(|user| self.unsolved.contains(user));
        let mut all: Vec<InstanceId> = self.unsolved.iter().copied().collect();
        all.sort_unstable();
        // One node past the instances leads to all that are unsolved.
        let root = self.instances.next_key();
        let order = postorder(root, |id| if id == root { all[..].into() } else { users(id).collect() });
        let (mut heights, mut levels) = (FxHashMap::<InstanceId, usize>::default(), Vec::new());
        for id in order.into_iter().rev().skip(1) {
            let height = heights.get(&id).copied().unwrap_or(0);
            levels.resize_with(levels.len().max(height + 1), Vec::new);
            levels[height].push(id);
            for user in users(id) {
                let above = heights.entry(user).or_default();
                *above = (height + 1).max(*above);
            }
        }
        levels
    }

    /// Gives the effects of each entry of an instance, and what is live in any of them.
    fn walk_entries(&self, id: InstanceId) -> (SmallVec<[Effects; 1]>, Live) {
        let _activity = self.working_on(id);
        let (mut effects, mut live) = (SmallVec::new(), Live::default());
        for &entry in self.entries(id) {
            let reach = self.reach(id, entry);
            effects.push(reach.effects);
            if entry == Entry::Call {
                live = Live { blocks: reach.blocks, edges: reach.edges };
            } else {
                live.blocks.extend(reach.blocks.iter());
                live.edges.extend(reach.edges.iter());
            }
        }
        (effects, live)
    }

    fn update(&mut self, id: InstanceId, effects: &[Effects], live: Live) {
        let grew =
            self.instances[id].effects.iter_mut().zip(effects).fold(false, |grew, (old, new)| old.add(new) | grew);
        self.instances[id].live = live;
        let instance = &self.instances[id];
        let is_value = !instance.classes.is_empty();
        if grew {
            self.unsolved.extend(&instance.users);
            let recurses = instance.built.body.machine.is_some();
            self.unsolved.extend(recurses.then_some(id));
        }
        if is_value {
            self.publish(id);
        }
    }

    /// Adds the effects of a value's body to those of its classes.
    fn publish(&mut self, body: InstanceId) {
        let methods: Vec<Entry> = self.instances[body].methods.iter().map(|it| Entry::Method(it.0)).collect();
        for entry in ENTRIES.into_iter().chain(methods) {
            let Some(effects) = self.effects_at(Site::Value(Origin::Known(body), entry)).cloned() else { continue };
            for class in self.instances[body].classes.clone() {
                let known = &mut self.classes[class].effects;
                known.resize(known.len().max(entry.index() + 1), Effects::default());
                if known[entry.index()].add(&effects) {
                    self.unsolved.extend(&self.classes[class].users);
                }
            }
        }
    }
}
