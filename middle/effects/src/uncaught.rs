//! Finds the errors that may be reported or asked for their trace, which are the only ones whose way up is worth recording.

use bide_types::lang::{Hook, LangFn, LangType, PanicField};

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
                self.uncaught.union(&instance.effects[Entry::Call.index()].exits.errors);
            }
        }
        let is_trace = |instance: &Instance| instance.built.def.is_hook(&self.types, Hook::Trace);
        if self.instances.values().any(is_trace) {
            self.instances.keys().for_each(|id| _ = self.uncaught.union(&self.caught_as_errors(id)));
        }
        if self.instances.values().any(|it| it.recovers) && self.instances.values().any(|it| self.reads_panic_trace(it))
        {
            self.uncaught.insert(ErrorType::from_u32(self.types.id(self.types.lang_type(LangType::Panic, &[]))));
        }
    }

    /// The types of error that a `catch` of this instance may bind as an `Error`.
    fn caught_as_errors(&self, id: InstanceId) -> IdSet<ErrorType> {
        let (instance, mut found) = (&self.instances[id], IdSet::default());
        let takes_error = |&block: &BlockId| {
            let call = instance.built.body.blocks[block].end.call()?;
            call.target.is_lang(&self.types, LangFn::ExitTakeError).then(|| call.args[0].local())?
        };
        let exits: Vec<Local> = instance.built.order.iter().filter_map(takes_error).collect();
        for &entry in self.entries(id).iter().filter(|_| !exits.is_empty()) {
            let in_flight = self.reach(id, entry).in_flight;
            exits.iter().filter_map(|exit| in_flight.get(exit)).for_each(|exits| _ = found.union(&exits.errors));
        }
        found
    }

    fn reads_panic_trace(&self, instance: &Instance) -> bool {
        let (types, built, mut reads) = (&self.types, &instance.built, false);
        let panic = types.lang_type(LangType::Panic, &[]);
        let trace = Step::Field(types.program.lang_field(LangType::Panic, PanicField::Trace.name()));
        for statement in built.statements().filter(|_| built.def.is_users(types)) {
            statement.accesses(|place, _| {
                let Some((&last, path)) = place.path.split_last() else { return };
                reads |= last == trace && built.body.place_ty(types, &Place { path: path.into(), ..*place }) == panic;
            });
        }
        reads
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
            End::Raise { source: Source::Caught { .. }, .. } => true,
            End::Check { .. } | End::Panic { .. } => panic_counts(),
            End::Call(_) | End::Drop(_) => {
                let effects = instance.sites[block].and_then(|site| self.effects_at(site));
                effects.is_some_and(|it| it.exits.errors.iter().any(counts) || (it.exits.panics && panic_counts()))
            }
            _ => false,
        }
    }
}
