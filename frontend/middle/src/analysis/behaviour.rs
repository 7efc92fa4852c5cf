//! What was inferred about the user's functions, for `bide explain` and editors.

use bide_types::items::{Callee, FnId};
use cranelift_entity::EntitySet;

use super::causes::{Cause, Why};
use super::*;
use crate::mir::*;

/// Of one instance of a function, generator or closure.
#[derive(PartialEq, Eq)]
pub struct Behaviour {
    /// The function itself, or the one that the closure is written in.
    pub function: FnId,
    /// With its type arguments, and as the generated code names it.
    pub name: String,
    pub is_closure: bool,
    /// Each is the chain of calls and drops that makes it so.
    pub suspends: Option<Vec<Cause>>,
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
}

impl Analysis<'_> {
    pub fn behaviours(&self, wanted: &dyn Fn(FnId) -> bool) -> Vec<Behaviour> {
        let mut all: Vec<Behaviour> = Vec::new();
        for (id, function) in self.written_instances().filter(|found| wanted(found.1)) {
            let def = &self.instances[id].built.def;
            let errors = self.entries(id).iter().flat_map(|&entry| self.effects(id, entry).exits.errors.iter());
            let mut errors: Vec<String> =
                errors.map(|error| self.types.show(self.types.with_id(error.as_u32()))).collect();
            errors.sort();
            errors.dedup();
            let behaviour = Behaviour {
                function,
                name: def.name(&self.types),
                is_closure: matches!(def, Def::Closure(..)),
                suspends: self.reason(id, Why::Suspends),
                throws: self.reason(id, Why::Throws),
                errors,
                waits: merged(self.waits_in(id)),
            };
            if !all.iter().rev().take(RECENT).any(|earlier| *earlier == behaviour) {
                all.push(behaviour);
            }
        }
        all
    }

    /// Those that wait in any instance.
    pub fn waits(&self) -> Vec<Wait> {
        merged(self.written_instances().flat_map(|(id, _)| self.waits_in(id)).collect())
    }

    /// The instances of bodies that the user wrote. A generator is its machine, not the function that makes one.
    pub fn written_instances(&self) -> impl Iterator<Item = (InstanceId, FnId)> {
        self.instances.iter().filter_map(|(id, instance)| {
            let Owner::Function(Callee { func, .. }) = instance.built.def.owner()? else { return None };
            let function = &self.types.program.functions[func];
            let is_written = match instance.built.def {
                Def::Function(_) | Def::Export(_) => !function.is_generator,
                Def::Generator(_) | Def::Closure(..) => true,
                _ => false,
            };
            (is_written && !function.in_std).then_some((id, func))
        })
    }

    fn reason(&self, id: InstanceId, why: Why) -> Option<Vec<Cause>> {
        let &entry = self.entries(id).iter().find(|&&entry| why.holds(self.effects(id, entry)))?;
        Some(self.causes(id, entry, why).first().map_or_else(Vec::new, |&block| self.chain(id, block, why)))
    }

    fn waits_in(&self, id: InstanceId) -> Vec<Wait> {
        let (instance, mut waits) = (&self.instances[id], Vec::new());
        for &entry in self.entries(id).iter().filter(|&&entry| self.effects(id, entry).waits) {
            let held = held_blocks(&instance.built.body, &instance.built.order);
            for block in self.causes(id, entry, Why::Waits) {
                let Block { end, span, .. } = &instance.built.body.blocks[block];
                let is_drop = matches!(end, End::Drop(_));
                let effects = instance.sites[block].and_then(|site| self.effects_at(site));
                let cancels = !is_drop && held[block] == 0 && effects.is_some_and(|effects| effects.exits.cancels);
                let cause = Cause { span: *span, text: self.describe_step(id, block, Why::Waits) };
                waits.push(Wait { cause, is_drop, cancels: cancels && !self.is_destructor(id) });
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

/// How many shields and pieces of cleanup are in progress at the end of each block.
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

/// In source order, with one for each call and one for each value that is dropped at a place.
fn merged(mut waits: Vec<Wait>) -> Vec<Wait> {
    waits.sort_by_cached_key(|wait| (wait.cause.span, wait.is_drop.then(|| wait.cause.text.clone())));
    waits.dedup_by(|next, kept| {
        let same_kind = next.is_drop == kept.is_drop && (!kept.is_drop || next.cause.text == kept.cause.text);
        let same = same_kind && next.cause.span == kept.cause.span;
        kept.cancels |= same && next.cancels;
        same
    });
    waits
}
