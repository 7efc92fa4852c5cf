//! Effects, and the fixed point that solves them.

use bide_types::items::GlobalId;
use cranelift_entity::entity_impl;

use crate::*;
use bide_mir::idset::IdSet;

/// `Types::id` of a thrown type. Zero, which is `Error`, stands for any.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ErrorType(u32);
entity_impl!(ErrorType);

#[derive(Clone, Default, PartialEq)]
pub struct Effects {
    /// It can really switch out, and so is compiled as fragments.
    pub waits: bool,
    /// It needs to know its frame. That counts as suspending in the language, but costs nothing.
    pub uses_frame: bool,
    pub starts: bool,
    pub last_global: Option<GlobalId>,
    pub exits: Exits,
}

/// The ways in which something can unwind.
#[derive(Clone, Default, PartialEq)]
pub struct Exits {
    pub cancels: bool,
    pub panics: bool,
    pub errors: IdSet<ErrorType>,
    /// Errors that cleanup throws during a cancellation. They pass every `catch`, and reach the canceller.
    pub riders: IdSet<ErrorType>,
}

impl Exits {
    pub fn any(&self) -> bool {
        self.cancels || self.panics || !self.errors.is_empty()
    }

    /// Says whether anything was added.
    pub fn add(&mut self, other: &Exits) -> bool {
        let flags = raise(&mut self.cancels, other.cancels) | raise(&mut self.panics, other.panics);
        flags | self.errors.union(&other.errors) | self.riders.union(&other.riders)
    }
}

impl Effects {
    pub fn add(&mut self, other: &Effects) -> bool {
        let grew = self.last_global < other.last_global;
        self.last_global = self.last_global.max(other.last_global);
        let flags = raise(&mut self.waits, other.waits) | raise(&mut self.uses_frame, other.uses_frame);
        grew | flags | raise(&mut self.starts, other.starts) | self.exits.add(&other.exits)
    }
}

fn raise(flag: &mut bool, value: bool) -> bool {
    value && !std::mem::replace(flag, true)
}

const ENTRIES: [Entry; 4] = [Entry::Call, Entry::Drop, Entry::Init, Entry::Result];

impl Analysis<'_> {
    pub fn effects(&self, id: InstanceId, entry: Entry) -> &Effects {
        &self.instances[id].effects[entry as usize]
    }

    /// `None` if there is nothing to run.
    pub fn effects_at(&self, site: Site) -> Option<&Effects> {
        match site {
            Site::Instance(id) => Some(self.effects(id, Entry::Call)),
            Site::Value(Origin::Known(body), entry) => {
                self.entry_of(body, entry).map(|(id, entry)| self.effects(id, entry))
            }
            Site::Value(Origin::Among(class), entry) => Some(&self.classes[class].effects[entry as usize]),
        }
    }

    pub fn entries(&self, id: InstanceId) -> &'static [Entry] {
        if self.instances[id].built.body.machine.is_some() { &ENTRIES[..3] } else { &ENTRIES[..1] }
    }

    /// Later instances tend to be callees, so taking them first visits most instances once.
    pub(crate) fn solve(&mut self) {
        while let Some(id) = self.unsolved.pop_last() {
            let mut grew = false;
            for &entry in self.entries(id) {
                let effects = self.reach(id, entry).effects;
                grew |= self.instances[id].effects[entry as usize].add(&effects);
            }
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
    }

    fn publish(&mut self, body: InstanceId) {
        for (index, entry) in ENTRIES.into_iter().enumerate() {
            let Some(effects) = self.effects_at(Site::Value(Origin::Known(body), entry)).cloned() else { continue };
            for class in self.instances[body].classes.clone() {
                if self.classes[class].effects[index].add(&effects) {
                    self.unsolved.extend(&self.classes[class].users);
                }
            }
        }
    }
}
