//! Finds the errors that may be reported, which are the only ones whose way up is worth recording.

use bide_types::lang::{LangFn, LangType};

use super::effects::ErrorType;
use crate::*;
use bide_mir::ir::*;

impl Analysis<'_> {
    /// Collects the types of error that can leave `main` or, if the program detaches tasks, any frame.
    pub fn find_uncaught(&mut self) {
        let (main, detach) =
            (self.types.lang(LangFn::RunMain, &[]).func, self.types.lang(LangFn::DetachFrame, &[]).func);
        let is =
            |instance: &Instance, func| matches!(&instance.built.def, Def::Function(callee) if callee.func == func);
        let detaches = self.instances.values().any(|instance| {
            // Dropping a task detaches it only if it is the running one.
            let is_by_user = |(_, span): (&Instance, Span)| !self.types.is_in_std(span);
            is(instance, detach)
                && instance
                    .users
                    .iter()
                    .any(|&user| self.ancestors(self.instances[user].parent).take(1).any(is_by_user))
        });
        for instance in self.instances.values() {
            if is(instance, main) || (detaches && matches!(instance.built.def, Def::Root(_))) {
                self.uncaught.union(&instance.effects[Entry::Call as usize].exits.errors);
            }
        }
    }

    /// Whether the unwind edge of a block may carry an error that ends up being reported.
    pub fn may_go_uncaught(&self, id: InstanceId, block: BlockId) -> bool {
        if self.uncaught.is_empty() {
            return false;
        }
        let any = ErrorType::ANY;
        let counts = |error| error == any || self.uncaught.contains(any) || self.uncaught.contains(error);
        let of = |ty| ErrorType::from_u32(self.types.id(ty));
        let instance = &self.instances[id];
        let panic_counts = || instance.recovers && counts(of(self.types.lang_type(LangType::Panic, &[])));
        match instance.built.body.blocks[block].end {
            End::Raise { source: Source::Error(ty), .. } => counts(of(ty)),
            End::Check { .. } | End::Panic { .. } => panic_counts(),
            End::Call(_) | End::Drop(_) => {
                let effects = instance.sites[block].and_then(|site| self.effects_at(site));
                effects.is_some_and(|it| it.exits.errors.iter().any(counts) || (it.exits.panics && panic_counts()))
            }
            _ => false,
        }
    }
}
