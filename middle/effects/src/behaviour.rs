//! What was inferred about the user's functions, for `bide explain` and editors.

use std::collections::BTreeSet;

use bide_types::items::{Callee, FnId};
use cranelift_entity::EntitySet;

use super::causes::{Cause, EffectKind};
use crate::*;
use bide_mir::ir::*;

/// What was inferred about one instance of a function, generator or closure.
#[derive(PartialEq, Eq)]
pub struct Behaviour {
    /// The function itself, or the one that the closure is written in.
    pub function: FnId,
    /// The name with its type arguments, as the generated code has it.
    pub name: String,
    pub is_closure: bool,
    /// If it suspends, the chain of calls and drops that makes it do so.
    pub suspends: Option<Vec<Cause>>,
    /// If it throws, the chain of calls and drops that makes it do so.
    pub throws: Option<Vec<Cause>>,
    /// The types that can escape. `Error` stands for any.
    pub errors: Vec<String>,
    pub waits: Vec<Wait>,
}

/// A call or drop that can wait.
#[derive(Clone, PartialEq, Eq)]
pub struct Wait {
    pub cause: Cause,
    pub is_drop: bool,
    /// Whether a cancellation can make the frame leave there.
    pub cancels: bool,
    /// Set for a drop that only an error, a cancellation or a dropped generator leads to.
    pub only_unwinding: bool,
}

/// The effects of one instance of any function. Those of a generator include those of its body.
#[derive(PartialEq, Eq)]
pub struct Outcome {
    pub suspends: bool,
    /// As in `Behaviour`.
    pub errors: Vec<String>,
}

impl Analysis<'_> {
    /// Describes the instances of the wanted functions, leaving out those that repeat an earlier description.
    pub fn behaviours(&self, wanted: &dyn Fn(FnId) -> bool) -> Vec<Behaviour> {
        let mut all: Vec<Behaviour> = Vec::new();
        for (id, owner) in self.written_instances() {
            let function = match owner {
                Owner::Function(Callee { func, .. }) if wanted(func) => func,
                _ => continue,
            };
            let def = &self.instances[id].built.def;
            let behaviour = Behaviour {
                function,
                name: def.name(&self.types),
                is_closure: matches!(def, Def::Closure(..)),
                suspends: self.reason(id, EffectKind::Suspends),
                throws: self.reason(id, EffectKind::Throws(None)),
                errors: self.errors(&[id]),
                waits: merged(self.waits_in(id)),
            };
            if !all.iter().rev().take(RECENT).any(|earlier| *earlier == behaviour) {
                all.push(behaviour);
            }
        }
        all
    }

    /// Returns the calls and drops in the user's code that wait in any instance.
    pub fn waits(&self) -> Vec<Wait> {
        merged(self.written_instances().flat_map(|(id, _)| self.waits_in(id)).collect())
    }

    /// Returns the instances of `function` that one call runs, given the span of the name in that call. Without a span
    /// it returns all instances of the function.
    fn instances_of(&self, function: FnId, name: Option<Span>) -> Vec<InstanceId> {
        let is_wanted = |&id: &InstanceId| matches!(&self.instances[id].built.def, Def::Function(callee) if callee.func == function);
        let Some(name) = name else { return self.instances.keys().filter(is_wanted).collect() };
        let mut calls = Vec::new();
        for instance in self.instances.values() {
            for (block, site) in instance.sites.iter() {
                if let Some(Site::Instance(callee)) = *site
                    && is_wanted(&callee)
                {
                    calls.push((instance.built.body.blocks[block].span, callee));
                }
            }
        }
        calls.retain(|(span, _)| span.contains(name));
        let innermost = calls.iter().map(|call| call.0).min_by_key(|span| span.end - span.start);
        calls.into_iter().filter(|call| Some(call.0) == innermost).map(|call| call.1).collect()
    }

    /// Returns the effects of each instance that `instances_of` finds.
    pub fn outcomes(&self, function: FnId, name: Option<Span>) -> Vec<Outcome> {
        let outcome = |id: InstanceId| {
            let is_machine = |&&made: &&InstanceId| matches!(self.instances[made].built.def, Def::Generator(_));
            let bodies: Vec<_> = self.instances[id].made.values().filter(is_machine).copied().chain([id]).collect();
            let suspends =
                |&id| self.entries(id).iter().any(|&entry| EffectKind::Suspends.holds(self.effects(id, entry)));
            Outcome { suspends: bodies.iter().any(suspends), errors: self.errors(&bodies) }
        };
        self.instances_of(function, name).into_iter().map(outcome).collect()
    }

    fn errors(&self, bodies: &[InstanceId]) -> Vec<String> {
        let effects = bodies.iter().flat_map(|&id| self.entries(id).iter().map(move |&entry| self.effects(id, entry)));
        let errors = effects.flat_map(|effects| effects.exits.errors.iter());
        let names: BTreeSet<_> = errors.map(|error| self.types.show(self.types.with_id(error.as_u32()))).collect();
        names.into_iter().collect()
    }

    /// The instances of bodies that the user wrote. A generator is its machine, not the function that makes one.
    pub fn written_instances(&self) -> impl Iterator<Item = (InstanceId, Owner)> {
        let program = self.types.program;
        self.instances.iter().filter_map(move |(id, instance)| {
            let owner = instance.built.def.owner()?;
            let is_written = match &instance.built.def {
                Def::Function(callee) | Def::Export(callee) => !program.functions[callee.func].is_generator,
                Def::Generator(_) | Def::Closure(..) => true,
                _ => false,
            };
            let in_std = match &owner {
                Owner::Function(callee) => program.functions[callee.func].in_std,
                Owner::Global(global) => program.globals[*global].in_std,
            };
            (is_written && !in_std).then_some((id, owner))
        })
    }

    fn reason(&self, id: InstanceId, kind: EffectKind) -> Option<Vec<Cause>> {
        let &entry = self.entries(id).iter().find(|&&entry| kind.holds(self.effects(id, entry)))?;
        Some(self.causes(id, entry, kind).first().map_or_else(Vec::new, |&block| self.chain(id, block, kind).steps))
    }

    fn waits_in(&self, id: InstanceId) -> Vec<Wait> {
        let (instance, mut waits) = (&self.instances[id], Vec::new());
        for &entry in self.entries(id).iter().filter(|&&entry| self.effects(id, entry).waits) {
            let held = held_blocks(&instance.built.body, &instance.built.order);
            for block in self.causes(id, entry, EffectKind::Waits) {
                let end = &instance.built.body.blocks[block].end;
                // The `select` stands for the drops of its arms.
                if matches!(end, End::Drop(drop) if self.is_select_arm(id, &drop.place)) {
                    continue;
                }
                let is_drop = matches!(end, End::Drop(_));
                let effects = instance.sites[block].and_then(|site| self.effects_at(site));
                let cancels = !is_drop && held[block] == 0 && effects.is_some_and(|effects| effects.exits.cancels);
                waits.push(Wait {
                    cause: self.cause(id, block, EffectKind::Waits),
                    is_drop,
                    cancels: cancels && !self.is_destructor(id),
                    only_unwinding: matches!(end, End::Drop(drop) if drop.unwind.merges),
                });
            }
        }
        waits
    }

    fn is_destructor(&self, id: InstanceId) -> bool {
        let Def::Function(callee) = &self.instances[id].built.def else { return false };
        let receiver = self.types.program.functions[callee.func].params.first();
        receiver.and_then(|param| self.types.adt(param.ty)).is_some_and(|adt| adt.drop == Some(callee.func))
    }
}

/// How many behaviours a new one is compared with. Instances that differ only in origins are mostly found together.
const RECENT: usize = 256;

/// Counts the shields and pieces of cleanup that are in progress at the end of each block.
fn held_blocks(body: &Body, order: &[BlockId]) -> SecondaryMap<BlockId, usize> {
    let (mut held, mut done): (SecondaryMap<BlockId, usize>, EntitySet<BlockId>) = Default::default();
    for &id in order {
        done.insert(id);
        let block = &body.blocks[id];
        held[id] += block.statements.iter().filter(|statement| matches!(statement.0, Statement::Hold)).count();
        let after = held[id].saturating_sub(matches!(block.end, End::Release { .. }).into());
        for next in block.end.successors().into_iter().filter(|&next| !done.contains(next)) {
            held[next] = after;
        }
    }
    held
}

/// Sorts waits into source order, and keeps one for each call and one for each value that is dropped at a place.
fn merged(mut waits: Vec<Wait>) -> Vec<Wait> {
    waits.sort_by_cached_key(|wait| (wait.cause.span, wait.is_drop.then(|| wait.cause.text.clone())));
    waits.dedup_by(|next, kept| {
        let same_kind = next.is_drop == kept.is_drop && (!kept.is_drop || next.cause.text == kept.cause.text);
        let same = same_kind && next.cause.span == kept.cause.span;
        kept.cancels |= same && next.cancels;
        kept.only_unwinding &= !same || next.only_unwinding;
        same
    });
    waits
}
