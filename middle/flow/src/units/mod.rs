//! Divides a program into units that are compiled apart, so that the machine code of each can be kept for the next build.
//!
//! There is a unit for the library, one for each of the user's files, and a last one that starts the program. Effects
//! are solved for the whole program first, and each instance goes to the first unit that has all that it depends on.
//! So `timeout` with a closure of `b.bide` is part of `b.bide`'s unit, and a unit names only earlier ones.
//!
//! A unit *exports* the instances that later units name. Its `Summary` tells them what they must know of each, such as
//! the size of its context. They lower a small export again, as a *copy* that serves only to be inlined. A template
//! belongs to no unit: each lowers those that it needs for itself.
//!
//! The key of a unit covers all that its code depends on: the contents of its instances, the summaries of what they
//! name, and the contents of what it may copy. An edit that leaves a summary as it was therefore spreads no further.

mod boundary;
mod contents;
mod plan;

use bide_effects::InstanceId;
use bide_support::{Digest, Digester};
use borsh::{BorshDeserialize, BorshSerialize};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use boundary::Boundary;
pub use boundary::{seal, summarise};
pub use plan::plan;

pub struct Plan {
    /// Each comes after those that it depends on, and the last starts the program.
    pub units: Vec<Unit>,
    instances: SecondaryMap<InstanceId, Member>,
    by_name: FxHashMap<Digest, InstanceId>,
    /// The identities of the types in `Roots::counted`.
    counted: FxHashSet<Digest>,
}

pub struct Unit {
    /// The positions of the units that it names.
    pub dependencies: Vec<usize>,
    /// The identity of its file.
    pub(crate) name: Digest,
    /// The digest of its instances and its exports.
    contents: Digest,
    /// These two are in the order of their names.
    pub(crate) exports: Vec<InstanceId>,
    imports: Vec<InstanceId>,
}

/// An instance's place in the plan.
#[derive(Clone, Copy, Default)]
struct Member {
    unit: usize,
    /// Its identity, which is the same in every build.
    name: Digest,
    contents: Digest,
}

/// What compiling a unit has shown, beside its machine code.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Summary {
    /// In the order of their names.
    exports: Vec<Export>,
    /// Each type of which lowering asked whether it is counted, with the answer. That depends on the whole program.
    counted: Vec<(Digest, bool)>,
}

#[derive(BorshSerialize, BorshDeserialize)]
pub(crate) struct Export {
    name: Digest,
    /// The digest of all that a caller's code depends on, unless it is copied.
    interface: Digest,
    /// The size of its context or machine, and then for a generator, of the context of each entry.
    pub sizes: Vec<u32>,
    /// If later units may copy it, the instances that a copy names. Those are exported too.
    pub copy_names: Option<Vec<Digest>>,
    /// If later units may copy it, its size after inlining, by which they decide whether to.
    pub copy_size: Option<usize>,
}

/// One unit, with what it needs to know of the earlier ones.
pub struct Job<'a> {
    /// The digest of all in the program that the unit's code depends on, apart from which types are counted.
    pub key: Digest,
    plan: &'a Plan,
    index: usize,
    imports: FxHashMap<InstanceId, &'a Export>,
}

impl Plan {
    /// `summary_of` is asked only about units that this one depends on, directly or not.
    pub fn job<'a>(&'a self, index: usize, summary_of: impl Fn(usize) -> &'a Summary) -> Job<'a> {
        let (unit, mut key, mut imports) = (&self.units[index], Digester::default(), FxHashMap::default());
        key.add((unit.name, unit.contents));
        let mut work = unit.imports.clone();
        while let Some(id) = work.pop() {
            let member = self.instances[id];
            let exports = &summary_of(member.unit).exports;
            let export = &exports[exports.binary_search_by_key(&member.name, |it| it.name).expect("it is exported")];
            if imports.insert(id, export).is_none() {
                key.add((member.name, export.interface, export.copy_names.is_some().then_some(member.contents)));
                work.extend(export.copy_names.iter().flatten().map(|name| self.by_name[name]));
            }
        }
        Job { key: key.digest(), plan: self, index, imports }
    }

    /// Whether a summary that was kept under a unit's key still holds, and with it the unit's machine code.
    pub fn accepts(&self, summary: &Summary) -> bool {
        summary.counted.iter().all(|(ty, was_counted)| self.counted.contains(ty) == *was_counted)
    }
}

impl<'a> Job<'a> {
    /// Whether this is the unit that starts the program. Its key does not cover it, as it is too small to keep.
    pub fn is_last(&self) -> bool {
        self.index == self.plan.units.len() - 1
    }

    pub(crate) fn unit(&self) -> &'a Unit {
        &self.plan.units[self.index]
    }

    pub(crate) fn all_units(&self) -> &'a [Unit] {
        &self.plan.units
    }

    pub(crate) fn owns(&self, id: InstanceId) -> bool {
        self.plan.instances[id].unit == self.index
    }

    pub(crate) fn name_of(&self, id: InstanceId) -> Digest {
        self.plan.instances[id].name
    }

    /// Returns `None` for an instance that only code which folds away names.
    pub(crate) fn import(&self, id: InstanceId) -> Option<&'a Export> {
        self.imports.get(&id).copied()
    }
}

/// The symbol by which units know a function or a datum, given its name for people and its identity.
pub(crate) fn symbol(name: &str, identity: Digest) -> String {
    format!("{name}~{:016x}", identity as u64)
}
