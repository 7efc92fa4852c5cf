//! The passes, in order.

use std::rc::Rc;
use std::time::{Duration, Instant};

pub use bide_support::{Optimisation, Optimisations};
use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::items::{Callee, FnId, FnKind};
use bide_types::lang::{LangFn, LangType};
use bide_types::ty::{Mode, Ty, TyKind};
use rustc_hash::FxHashSet;

use bide_effects::Analysis;
pub use bide_effects::{Behaviour, Cause, Outcome, Wait};
use bide_flow as flow;
pub use bide_flow::{Compiled, Options};
use bide_mir::bodies::Bodies;
use bide_mir::exports;
pub use bide_mir::interface::{Export, ExportKind, HostType, Interface, NamedType, Shape};
use bide_mir::ir::{self as mir, Def};
use bide_mir::types::Types;

/// A program with no errors. No later pass refuses one.
pub struct Checked<'p> {
    analysis: Analysis<'p>,
    /// Of the functions that nothing calls.
    unreached: Analysis<'p>,
    entry: Def,
    pub interface: Interface,
    /// In source order.
    pub warnings: Vec<Diagnostic>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Only to find errors, so neither `main` nor an export is needed.
    Check,
    Executable,
    Library,
    /// An executable that runs one of `Program::tests`, by its index.
    Tests,
}

pub struct Lowered {
    pub module: bide_lir::Module,
    /// Of each function, with `Options::describe`.
    pub functions: Vec<Compiled>,
}

#[derive(Default)]
pub struct Timings {
    pub rows: Vec<(&'static str, Duration)>,
}

impl Timings {
    pub fn time<R>(&mut self, name: &'static str, pass: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = pass();
        self.rows.push((name, start.elapsed()));
        result
    }
}

pub fn check<'p>(
    program: &'p Program,
    goal: Goal,
    optimisations: Optimisations,
    timings: &mut Timings,
) -> Result<Checked<'p>, Vec<Diagnostic>> {
    refuse(timings.time("types", || type_errors(program, goal)))?;
    let (mut types, mut bodies) = (Types::new(program), Bodies::default());
    types.tests.extend(program.tests.iter().filter(|_| goal == Goal::Tests));
    types.elides = optimisations.has(Optimisation::Elision);
    let types = Rc::new(types);
    let interface = exports::interface(&types)?;
    refuse(timings.time("ownership", || ownership_errors(&types, &mut bodies)))?;
    let entry =
        Def::Function(types.lang(if goal == Goal::Library { LangFn::HostLaunch } else { LangFn::Program }, &[]));
    let mut analysis = Analysis::new(types, bodies);
    let unreached = timings.time("effects", || {
        if goal == Goal::Library {
            add_exports(&mut analysis);
        }
        analysis.require(&entry);
        analysis.check_promises();
        check_unreached(&mut analysis)
    });
    refuse(std::mem::take(&mut analysis.diagnostics))?;
    timings.time("recovery", || analysis.check_recovery());
    refuse(std::mem::take(&mut analysis.diagnostics))?;
    let mistakes = timings.time("mistakes", || bide_effects::find_mistakes(&analysis, &unreached));
    let (errors, warnings) = mistakes.into_iter().partition(Diagnostic::is_error);
    refuse(errors)?;
    Ok(Checked { analysis, unreached, entry, interface, warnings: in_order(warnings) })
}

impl Checked<'_> {
    pub fn lower(mut self, options: &Options, timings: &mut Timings) -> Lowered {
        let mut program = timings.time("lowering", || {
            if options.keep_all {
                for instance in self.unreached.instances.values().filter(|it| it.parent.is_none()) {
                    self.analysis.require(&instance.built.def);
                }
                self.analysis.allow_recovery();
            }
            self.analysis.find_uncaught();
            flow::lower(&mut self.analysis, &self.entry, options)
        });
        timings.time("inlining", || flow::optimise(&mut program));
        timings.time("hoisting", || flow::hoist(&mut program));
        timings.time("machines", || flow::make_machines(&mut program));
        let functions = if options.describe { flow::list_functions(&program) } else { Vec::new() };
        let contexts = timings.time("split", || flow::split(&mut program, options.describe));
        let functions = flow::with_contexts(functions, contexts);
        let module = timings.time("pruning", || flow::finish(program));
        // Freeing the analysis would only delay the back end.
        std::mem::forget(self);
        Lowered { module, functions }
    }

    /// What the wanted functions, and the closures in them, were found to do. A generic one that nothing calls has no
    /// instance, and so no behaviour.
    pub fn behaviours(&self, wanted: &dyn Fn(FnId) -> bool) -> Vec<Behaviour> {
        let mut all = self.analysis.behaviours(wanted);
        let reached: FxHashSet<FnId> = all.iter().map(|behaviour| behaviour.function).collect();
        all.extend(self.unreached.behaviours(&|func| wanted(func) && !reached.contains(&func)));
        all
    }

    /// What each instance of a function does; with `name`, only those run by the call that names it there.
    pub fn outcomes(&self, function: FnId, name: Option<Span>) -> Vec<Outcome> {
        let reached = self.analysis.outcomes(function, name);
        if reached.is_empty() { self.unreached.outcomes(function, name) } else { reached }
    }

    /// Every call and drop in the user's files that can wait, in source order.
    pub fn waits(&self) -> Vec<Wait> {
        let mut all = self.analysis.waits();
        let reached: FxHashSet<Span> = all.iter().map(|wait| wait.cause.span).collect();
        all.extend(self.unreached.waits().into_iter().filter(|wait| !reached.contains(&wait.cause.span)));
        all.sort_by_key(|wait| wait.cause.span);
        all
    }

    /// The MIR of each of the user's definitions that the program reaches.
    pub fn mir_text(&self) -> String {
        let (mut text, mut seen, types) = (String::new(), FxHashSet::default(), &self.analysis.types);
        for instance in self.analysis.instances.values().filter(|instance| seen.insert(instance.key.def)) {
            let built = &instance.built;
            if built.def.is_users(types) {
                mir::print(types, &built.def, &built.body, &mut text).expect("a string takes any text");
            }
        }
        text
    }
}

fn add_exports(analysis: &mut Analysis) {
    let types = analysis.types.clone();
    let ty = Ty::new(TyKind::Fn(vec![(Mode::Read, types.lang_type(LangType::HostCall, &[]))], Ty::void()));
    exports::bodies(&types).iter().for_each(|body| analysis.add_constant_value(body, ty));
}

fn refuse(errors: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    if errors.is_empty() { Ok(()) } else { Err(in_order(errors)) }
}

/// Gives each diagnostic once, in source order.
fn in_order(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics.sort_by_key(|it| it.span);
    let mut seen = FxHashSet::default();
    diagnostics.retain(|it| seen.insert((it.span, it.message.clone())));
    diagnostics
}

fn user_functions(program: &Program) -> impl Iterator<Item = FnId> {
    program.functions.iter().filter(|(_, f)| !f.in_std && f.kind == FnKind::Defined).map(|(id, _)| id)
}

fn type_errors(program: &Program, goal: Goal) -> Vec<Diagnostic> {
    let mut errors = program.diagnostics.clone();
    let globals = program.globals.iter().filter(|(_, global)| !global.in_std).map(|(id, _)| program.global_body(id));
    for body in user_functions(program).map(|func| program.body(func)).chain(globals) {
        errors.extend_from_slice(&body.diagnostics);
    }
    let has_exports = program.functions.values().any(|function| function.export);
    let (message, help) = match goal {
        _ if !errors.is_empty() => return errors,
        Goal::Executable if program.main.is_none() => (
            "this program has no `main`",
            if has_exports { "to build a library, add `--lib`" } else { "add `fn main() { … }`" },
        ),
        Goal::Library if !has_exports => ("this library exports nothing", "write `export fn` for a host to call"),
        _ => return errors,
    };
    errors.push(Diagnostic::error(Span { file: program.root, start: 0, end: 0 }, message).help(help));
    errors
}

/// Checks each of the user's bodies once, a generic one with its own parameters as arguments.
fn ownership_errors(types: &Types, bodies: &mut Bodies) -> Vec<Diagnostic> {
    let program = types.program;
    let generic = |func: FnId| {
        let args = (0..program.functions[func].generics.len() as u32).map(|index| Ty::new(TyKind::Param(index)));
        Def::Function(Callee { func, args: args.collect() })
    };
    let globals = program.globals.iter().filter(|(_, global)| !global.in_std).map(|(id, _)| Def::Global(id));
    let (mut work, mut errors): (Vec<Def>, _) =
        (user_functions(program).map(generic).chain(globals).collect(), Vec::new());
    while let Some(def) = work.pop() {
        let id = bodies.id(types, &def);
        errors.extend_from_slice(&bodies.get(id).diagnostics);
        work.extend(bodies.get(id).inner_defs().cloned());
    }
    errors
}

/// Promises and copies are checked even in a function that nothing calls. These instances go in an analysis of their
/// own, since the values that they make must not count as values of the program.
fn check_unreached<'p>(analysis: &mut Analysis<'p>) -> Analysis<'p> {
    let types = analysis.types.clone();
    let reached: FxHashSet<&Def> = analysis.instances.values().map(|instance| &instance.built.def).collect();
    let is_checkable = |&func: &FnId| {
        let function = &types.program.functions[func];
        // Only what a task throws depends on its origin.
        let is_task = |ty: Ty| matches!(ty.kind(), TyKind::Adt(id, _) if *id == types.task) && !function.nothrow;
        function.generics.is_empty() && function.params.iter().all(|it| types.facts(it.ty).carries.is_none_or(is_task))
    };
    let is_exported = |&func: &FnId| reached.contains(&exports::body(func));
    let defs = user_functions(types.program)
        .filter(|func| is_checkable(func) && !is_exported(func))
        .map(|func| Def::Function(Callee { func, args: Vec::new() }));
    let unreached: Vec<Def> = defs.filter(|def| !reached.contains(def)).collect();
    let mut apart = Analysis::new(types.clone(), std::mem::take(&mut analysis.bodies));
    unreached.iter().for_each(|def| _ = apart.require(def));
    apart.check_promises();
    analysis.diagnostics.append(&mut apart.diagnostics);
    analysis.bodies = std::mem::take(&mut apart.bodies);
    apart
}
