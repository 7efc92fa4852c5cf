//! Follows an effect back through the calls and drops that cause it.

use std::collections::VecDeque;

use super::*;
use crate::mir::*;

const LONGEST_CHAIN: usize = 12;

/// One call or drop in the user's source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cause {
    pub span: Span,
    pub text: String,
}

/// An effect to explain.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Why {
    Waits,
    Suspends,
    Throws,
    Starts,
}

impl Why {
    pub fn holds(self, effects: &Effects) -> bool {
        match self {
            Why::Waits => effects.waits,
            Why::Suspends => effects.waits || effects.uses_frame,
            Why::Throws => !effects.exits.errors.is_empty(),
            Why::Starts => effects.starts,
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Why::Waits | Why::Suspends => "suspends",
            Why::Throws => "throws",
            Why::Starts => "starts a frame or task",
        }
    }
}

impl Analysis<'_> {
    /// The live blocks through which an instance has an effect.
    pub(super) fn causes(&self, id: InstanceId, entry: Entry, why: Why) -> Vec<BlockId> {
        let (instance, reach) = (&self.instances[id], self.reach(id, entry));
        let is_cause = |&block: &BlockId| {
            let end = &instance.built.body.blocks[block].end;
            let callee = instance.sites[block].and_then(|site| self.effects_at(site));
            match (end, why) {
                (End::Raise { source: Source::Error(_), .. }, Why::Throws) => true,
                (_, Why::Throws) => {
                    callee.is_some_and(|c| !c.exits.errors.intersection(&reach.effects.exits.errors).is_empty())
                }
                (End::Call(call), Why::Waits | Why::Suspends) if call.waits != Waits::Freely => false,
                _ => callee.is_some_and(|callee| why.holds(callee)),
            }
        };
        let mut found: Vec<_> =
            instance.built.order.iter().copied().filter(|&b| reach.blocks.contains(b)).filter(is_cause).collect();
        // What goes straight to the function's own exit is surely not caught.
        found.sort_by_key(|&block| instance.built.body.blocks[block].end.unwind().is_none_or(|edge| edge.exit != EXIT));
        found
    }

    /// The calls and drops, from this block on, through which an instance has an effect.
    pub(super) fn chain(&self, id: InstanceId, block: BlockId, why: Why) -> Vec<Cause> {
        let mut steps: Vec<Cause> = Vec::new();
        let (mut seen, mut queue) = (FxHashSet::default(), VecDeque::from([(id, block)]));
        while let Some((id, block)) = queue.pop_front().filter(|_| steps.len() < LONGEST_CHAIN) {
            let instance = &self.instances[id];
            let Block { span, .. } = &instance.built.body.blocks[block];
            if !self.types.is_in_std(*span) && instance.built.def.owner().is_some() {
                steps.push(Cause { span: *span, text: self.describe_step(id, block, why) });
            }
            let entry =
                if let Some(Site::Value(_, entry @ Entry::Drop)) = instance.sites[block] { entry } else { Entry::Call };
            for callee in instance.sites[block].into_iter().flat_map(|site| self.targets(site)) {
                let entry = if self.entries(callee).contains(&entry) { entry } else { Entry::Call };
                if queue.is_empty() && why.holds(self.effects(callee, entry)) && seen.insert(callee) {
                    let is_new = |&block: &BlockId| {
                        self.instances[callee].sites[block]
                            .is_none_or(|site| self.targets(site).iter().any(|t| !seen.contains(t)))
                    };
                    queue.extend(self.causes(callee, entry, why).into_iter().find(is_new).map(|block| (callee, block)));
                }
            }
        }
        steps
    }

    pub(super) fn describe_step(&self, id: InstanceId, block: BlockId, why: Why) -> String {
        let (body, verb) = (&self.instances[id].built.body, why.verb());
        match (&body.blocks[block].end, self.instances[id].sites[block]) {
            (End::Drop(drop), _) => {
                let ty = self.types.show(body.place_ty(&self.types, &drop.place));
                format!("dropping {}, of type `{ty}`, {verb}", body.describe(&self.types, &drop.place))
            }
            (End::Raise { .. }, _) => "thrown here".into(),
            (_, Some(Site::Instance(callee))) => match &self.instances[callee].built.def {
                Def::Function(callee) if self.types.program.functions[callee.func].name.starts_with("machine_") => {
                    "this `yield` can throw, as another generator throws or the program calls `throw` on one".into()
                }
                Def::Function(callee) => format!("`{}` {verb}", self.types.program.functions[callee.func].path),
                _ => format!("this {verb}"),
            },
            (_, Some(Site::Value(Origin::Among(_), _))) => {
                format!("its origin is unknown, and some value of this type {verb}")
            }
            _ => format!("this call {verb}"),
        }
    }
}
