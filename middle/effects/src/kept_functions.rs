//! Refuses a program in which a lent function can reach a closure that keeps it.
//!
//! A closure's type does not say whether it keeps a function that it is given: in `steps.map(|f| (f, 1))` the type is
//! `fn(T) -> U`, and `T` happens to be a function. Keeping a stored function is safe, so the closure is accepted
//! unless some call that may reach it passes a lent one, which points into its caller's stack.

use std::collections::hash_map::Entry::Vacant;

use bide_mir::ir::End;

use crate::*;

/// A parameter of an instance, by its position.
type Parameter = (InstanceId, usize);

impl Analysis<'_> {
    pub(crate) fn check_kept_functions(&self, errors: &mut Vec<Diagnostic>) {
        if self.instances.values().all(|instance| instance.built.body.kept_functions.is_empty()) {
            return;
        }
        let lent = self.lent_parameters();
        for (id, instance) in &self.instances {
            for kept in &instance.built.body.kept_functions {
                let Some(&call) = lent.get(&(id, kept.parameter)) else { continue };
                errors.push(match self.types.is_in_std(kept.error.span) {
                    true => Diagnostic::error(call, "this call passes a lent function to one that may keep it")
                        .help("bind the closure by a `let` first, so that it is stored"),
                    false => kept.error.clone().related(call, "this call may give it a lent function"),
                });
            }
        }
    }

    /// Finds the parameters of function values that may be given a lent function, each with one call that lends it.
    fn lent_parameters(&self) -> FxHashMap<Parameter, Span> {
        let mut work: Vec<(Parameter, Span)> = Vec::new();
        let mut passed_on: FxHashMap<Parameter, Vec<Parameter>> = FxHashMap::default();
        for (id, instance) in &self.instances {
            for &block in &instance.built.order {
                let source = &instance.built.body.blocks[block];
                let (End::Call(call), Some(site)) = (&source.end, instance.sites[block]) else { continue };
                for lent in &call.lent_functions {
                    let receivers = self.targets(site).into_iter().map(|target| (target, lent.argument));
                    match lent.parameter {
                        Some(parameter) => passed_on.entry((id, parameter)).or_default().extend(receivers),
                        None => work.extend(receivers.map(|receiver| (receiver, source.span))),
                    }
                }
            }
        }
        let mut lent = FxHashMap::default();
        while let Some((parameter, call)) = work.pop() {
            if let Vacant(entry) = lent.entry(parameter) {
                entry.insert(call);
                work.extend(passed_on.remove(&parameter).into_iter().flatten().map(|receiver| (receiver, call)));
            }
        }
        lent
    }
}
