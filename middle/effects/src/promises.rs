//! The errors that need instances: waiting or throwing where it is forbidden, and a move type in copying code.

use bide_support::parallel;
use bide_types::items::GlobalId;

use super::causes::{Cause, Chain, EffectKind};
use crate::*;
use bide_mir::ir::*;

/// Whether the analysis has yet followed the paths by which panics reach a `recover`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BeforeRecovery,
    AfterRecovery,
}

impl Analysis<'_> {
    /// Reports the errors of every instance, as far as they show without following panics.
    pub fn check_promises(&mut self) {
        let mut errors = self.check_instances(Stage::BeforeRecovery);
        self.check_kept_functions(&mut errors);
        self.diagnostics.extend(errors);
    }

    /// Lets panics unwind, and checks the cleanup that only they reach. If such cleanup waits or throws where it may
    /// not, that is detected at run time. Nothing would detect a frame that it starts or a global that it reads too
    /// early, so those are reported here.
    pub fn check_recovery(&mut self) {
        self.allow_recovery();
        if self.instances.values().any(|instance| instance.recovers) {
            self.diagnostics.extend(self.check_instances(Stage::AfterRecovery));
        }
    }

    fn check_instances(&self, stage: Stage) -> Vec<Diagnostic> {
        let ids: Vec<InstanceId> = self.instances.keys().collect();
        parallel::map(&ids, |&id| self.check_instance(id, stage)).into_iter().flatten().collect()
    }

    fn check_instance(&self, id: InstanceId, stage: Stage) -> Vec<Diagnostic> {
        let _activity = self.working_on(id);
        let built = &self.instances[id].built;
        let own = built.diagnostics.iter().filter(|_| stage == Stage::BeforeRecovery);
        let mut errors: Vec<Diagnostic> = own.map(|error| self.blame_instantiation(id, error.clone())).collect();
        let restricted = |&block: &BlockId| match &built.body.blocks[block].end {
            End::Call(call) => matches!(call.waits, Waits::Never(_) | Waits::NowUnder(_)),
            End::Drop(drop) => matches!(drop.waits, Waits::Never(_) | Waits::NowUnder(_)),
            End::Forward { may_throw, .. } => !may_throw,
            _ => false,
        };
        if built.order.iter().any(restricted) {
            self.entries(id).iter().for_each(|&entry| self.check_restricted_blocks(id, entry, stage, &mut errors));
        }
        if stage == Stage::BeforeRecovery || matches!(built.def, Def::Global(_)) {
            errors.extend(self.check_declaration(id));
        }
        errors
    }

    /// Moves an ownership error that only an instance of generic code has to the call that chose the type arguments.
    fn blame_instantiation(&self, id: InstanceId, error: Diagnostic) -> Diagnostic {
        let is_generic = |instance: &Instance| instance.built.def.owner().is_none_or(|owner| !owner.args().is_empty());
        let instance = &self.instances[id];
        let choice =
            self.ancestors(instance.parent).find(|(caller, span)| !is_generic(caller) && !self.types.is_in_std(*span));
        let Some((_, span)) = choice.filter(|_| is_generic(instance)) else { return error };
        let refuse = |culprit: &Instance, call: Span| {
            let name = self.written_name(culprit, call);
            Diagnostic::error(span, format!("`{name}` cannot be used with this type"))
                .label(format!("it would copy {}", self.uncopyable(culprit)))
        };
        if !self.types.is_in_std(error.span) {
            let args = instance.built.def.owner().map(|owner| owner.args().to_vec()).unwrap_or_default();
            if !args.iter().any(|&ty| self.types.moves(ty)) {
                return error.related(span, "it is used here");
            }
            let blamed = refuse(instance, span).related(error.span, error.message);
            return blamed.help("make the generic code lend the value, or take it as `own` and use it only once");
        }
        // The user knows the library by the function that the program calls, and not by what that calls in turn.
        let outward = || self.ancestors(instance.parent);
        let mut calls = [instance].into_iter().chain(outward().map(|(caller, _)| caller)).zip(outward());
        let Some((entry, (_, call))) = calls.find(|(_, (_, at))| !self.types.is_in_std(*at)) else { return error };
        let blamed = refuse(entry, call).help(instead_of_copying(&entry.built.def.name(&self.types)));
        if call == span { blamed } else { blamed.related(call, "the generic code calls it here") }
    }

    /// Names an instance as its author knows it: by the function that it is a part of. If the program reaches a function
    /// of the library without naming it, as `list[a..b]` does, this quotes the `call` instead.
    fn written_name(&self, instance: &Instance, call: Span) -> String {
        let program = self.types.program;
        let is_named = |func| {
            let function = &program.functions[func];
            !function.in_std || !program.is_internal(func) && program.sources.snippet(call).contains(&function.name)
        };
        match instance.built.def.owner() {
            Some(Owner::Function(callee)) if is_named(callee.func) => Def::Function(callee).name(&self.types),
            _ => program.snippet(call).to_owned(),
        }
    }

    fn uncopyable(&self, instance: &Instance) -> String {
        let moving = instance.built.def.owner().and_then(|owner| {
            let mut moving = owner.args().iter().filter(|&&ty| self.types.moves(ty));
            moving.next().filter(|_| moving.next().is_none()).copied()
        });
        match moving {
            Some(ty) => format!("`{}`, which is a move type", self.types.show(ty)),
            None => "a value of a move type".to_owned(),
        }
    }

    /// Checks the calls and drops that are under a `Rule`, such as those in a `nosuspend fn`.
    fn check_restricted_blocks(&self, id: InstanceId, entry: Entry, stage: Stage, errors: &mut Vec<Diagnostic>) {
        let (instance, reach) = (&self.instances[id], self.reach(id, entry));
        for &block in instance.built.order.iter().filter(|&&block| reach.blocks.contains(block)) {
            let Block { end, span, .. } = &instance.built.body.blocks[block];
            let waits = match end {
                End::Call(call) => call.waits,
                End::Drop(drop) => drop.waits,
                End::Forward { exit, may_throw: false, .. }
                    if stage == Stage::BeforeRecovery
                        && reach.in_flight.get(exit).is_some_and(|e| !e.errors.is_empty()) =>
                {
                    errors.push(
                        Diagnostic::error(*span, "a `suspend` block may not throw").help("catch the error inside it"),
                    );
                    continue;
                }
                _ => continue,
            };
            let (Waits::Never(rule) | Waits::NowUnder(rule)) = waits else { continue };
            let Some(effects) = instance.sites[block].and_then(|site| self.effects_at(site)) else { continue };
            let forbidden: &[EffectKind] = match rule {
                _ if waits == Waits::NowUnder(rule) => &[EffectKind::Starts],
                Rule::SuspendBlock => &[EffectKind::Waits],
                Rule::Blocking => &[EffectKind::Waits, EffectKind::Starts],
                Rule::Global => &[EffectKind::Suspends, EffectKind::Starts],
                Rule::Promise | Rule::Structural | Rule::CellUpdate | Rule::Callback => &[EffectKind::Suspends],
            };
            let counts = |kind| stage == Stage::BeforeRecovery || kind == EffectKind::Starts;
            let Some(&kind) = forbidden.iter().find(|&&kind| counts(kind) && kind.holds(effects)) else { continue };
            let what = if kind == EffectKind::Starts { "start a frame or task" } else { "suspend" };
            let help = match (end, rule) {
                (End::Drop(_), Rule::Promise) => {
                    "pass the value on, or give the type a `drop_now`, which reaches fields and elements but not what a closure, `dyn` or generator holds"
                }
                _ if kind == EffectKind::Starts => "start it outside",
                _ => "move the wait outside, or write `nosuspend` before a call that will never really wait",
            };
            let error = self.explain(format!("{} may not {what}", rule.subject()), id, block, kind);
            errors.push(if error.help.is_some() { error } else { error.help(help) });
        }
    }

    /// Returns the last global that an initialiser can read. This counts the code that shows and drops an error that
    /// leaves the initialiser, since that runs while the later globals are still unset.
    fn last_global_with_report(&self, id: InstanceId) -> Option<GlobalId> {
        let own = self.effects(id, Entry::Call);
        // Cleanup may add errors of any type to the one that escapes.
        let reported = self.error_functions.values().filter(|_| !own.exits.errors.is_empty());
        let reports = reported.flatten().map(|&it| self.effects(it, Entry::Call));
        reports.chain([own]).filter_map(|effects| effects.last_global).max()
    }

    /// Checks that a global reads only earlier ones, and that a function throws only what it may.
    fn check_declaration(&self, id: InstanceId) -> Option<Diagnostic> {
        let program = self.types.program;
        match &self.instances[id].built.def {
            Def::Global(global) if !program.globals[*global].in_std => {
                let later = &program.globals[self.last_global_with_report(id).filter(|last| last >= global)?];
                let this = &program.globals[*global];
                let error =
                    Diagnostic::error(this.span, format!("`{}` can read `{}` before it is set", this.name, later.name));
                Some(
                    error
                        .related(later.span, "globals are set in source order")
                        .help("declare it after the globals that it uses"),
                )
            }
            _ => self.check_contract(id),
        }
    }

    /// Makes an error that shows the chain of calls and drops through which a block has an effect. It points at the
    /// user's end of that chain.
    pub(crate) fn explain(&self, message: String, id: InstanceId, block: BlockId, kind: EffectKind) -> Diagnostic {
        let instance = &self.instances[id];
        let mut outward =
            [self.cause(id, block, kind).span].into_iter().chain(self.ancestors(instance.parent).map(|a| a.1));
        let span = outward.find(|&span| !self.types.is_in_std(span)).unwrap_or_default();
        let mut error = Diagnostic::error(span, message);
        let Chain { steps, far_function } = self.chain(id, block, kind);
        if let Some(far) = far_function.filter(|&far| kind != EffectKind::Starts && !self.types.is_in_std(far)) {
            let word = if matches!(kind, EffectKind::Throws(_)) { "nothrow" } else { "nosuspend" };
            error = error.related(far, "this function has the type of the one that is called").help(format!(
                "if it is never the one, declare what is called with the type `{word} fn(…)`, which keeps such functions out"
            ));
        }
        for Cause { span: at, text } in steps {
            error = if at == span && error.label.is_empty() { error.label(text) } else { error.related(at, text) };
        }
        error
    }
}

/// Suggests what to use in place of the library's function `name`, such as `Cell.get[File]`, when its values cannot be
/// copied.
fn instead_of_copying(name: &str) -> &'static str {
    let path = name.split('[').next().unwrap_or(name);
    match path.split_once('.').unwrap_or(("", path)) {
        ("Cell", _) => "use the value in place with `update(|mut value| …)`, or take it out with `replace(other)`",
        ("List", "filled" | "fill" | "resize" | "repeat") => "make each item in a loop, and `push` it",
        ("List", _) => {
            "use the items in place, by `list[i]` or `for`, or take them out with `pop`, `remove` or `drain`"
        }
        ("Deque", _) => {
            "use the items in place, by `deque[i]` or `for`, or take them out with `pop_front` or `pop_back`"
        }
        ("Map", _) => "use the values in place, by `map[key]`, `update` or `for`, or take one out with `remove`",
        ("Set", _) => "use the items in place, by `for`",
        ("Heap", _) => "take the item out with `pop`, and `push` it again if it should stay",
        ("Peekable", _) => "test the next value with `next_if`",
        _ => "put the value in a `Cell` or `Mutex`, whose copies all name that one value",
    }
}
