//! The passes, in order.

use std::rc::Rc;
use std::time::{Duration, Instant};

use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::items::{Callee, FnId, FnKind};
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashSet;

use crate::analysis::Analysis;
use crate::bodies::Bodies;
use crate::mir::{self, Def};
use crate::types::Types;
use crate::{flow, lower};

/// A program with no errors. No later pass refuses one.
pub struct Checked<'p> {
    analysis: Analysis<'p>,
}

pub struct Options {
    pub optimise: bool,
    /// Whether to fill in `Lowered::fragments`.
    pub describe: bool,
}

pub struct Lowered {
    pub module: bide_lir::Module,
    /// The fragments and context of each suspending function, as text.
    pub fragments: String,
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
    needs_main: bool,
    timings: &mut Timings,
) -> Result<Checked<'p>, Vec<Diagnostic>> {
    refuse(timings.time("types", || type_errors(program, needs_main)))?;
    let (types, mut bodies) = (Rc::new(Types::new(program)), Bodies::default());
    refuse(timings.time("ownership", || ownership_errors(&types, &mut bodies)))?;
    let mut analysis = Analysis::new(types, bodies);
    timings.time("effects", || {
        analysis.require(&entry_point(&analysis.types));
        analysis.check_promises();
        check_unreached(&mut analysis);
    });
    refuse(std::mem::take(&mut analysis.diagnostics))?;
    Ok(Checked { analysis })
}

impl Checked<'_> {
    pub fn lower(mut self, options: &Options, timings: &mut Timings) -> Lowered {
        let mut program = timings.time("lowering", || {
            self.analysis.allow_recovery();
            let entry = entry_point(&self.analysis.types);
            lower::lower(&mut self.analysis, &entry, options)
        });
        timings.time("inlining", || flow::optimise(&mut program));
        timings.time("machines", || flow::make_machines(&mut program));
        let fragments = timings.time("split", || flow::split(&mut program, options.describe));
        let module = timings.time("pruning", || flow::finish(program));
        // Freeing the analysis would only delay the back end.
        std::mem::forget(self);
        Lowered { module, fragments }
    }

    /// The MIR of each of the user's definitions that the program reaches.
    pub fn mir_text(&self) -> String {
        let (mut text, mut seen, types) = (String::new(), FxHashSet::default(), &self.analysis.types);
        for instance in self.analysis.instances.values().filter(|instance| seen.insert(instance.key.def)) {
            let built = &instance.built;
            if built.def.owner().is_some_and(|owner| {
                !types.is_in_std(owner.body(types.program).exprs[owner.body(types.program).value].span)
            }) {
                mir::print(types, &built.def, &built.body, &mut text).expect("a string takes any text");
            }
        }
        text
    }
}

fn entry_point(types: &Types) -> Def {
    Def::Function(types.lang("program", &[]))
}

/// Fails with each error once, in source order.
fn refuse(mut errors: Vec<Diagnostic>) -> Result<(), Vec<Diagnostic>> {
    errors.sort_by_key(|error| error.span);
    let mut seen = FxHashSet::default();
    errors.retain(|error| seen.insert((error.span, error.message.clone())));
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn user_functions(program: &Program) -> impl Iterator<Item = FnId> {
    program.functions.iter().filter(|(_, f)| !f.in_std && f.kind == FnKind::Defined).map(|(id, _)| id)
}

fn type_errors(program: &Program, needs_main: bool) -> Vec<Diagnostic> {
    let mut errors = program.diagnostics.clone();
    let globals = program.globals.iter().filter(|(_, global)| !global.in_std).map(|(id, _)| program.global_body(id));
    for body in user_functions(program).map(|func| program.body(func)).chain(globals) {
        errors.extend_from_slice(&body.diagnostics);
    }
    if needs_main && program.main.is_none() && errors.is_empty() {
        let start = Span { file: program.root, start: 0, end: 0 };
        errors.push(Diagnostic::error(start, "this program has no `main`").help("add `fn main() { … }`"));
    }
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

/// Promises and copies are checked even in a function that nothing calls. These instances go in an analysis of their own, since the
/// values that they make must not count as values of the program.
fn check_unreached(analysis: &mut Analysis) {
    let types = analysis.types.clone();
    let reached: FxHashSet<&Def> = analysis.instances.values().map(|instance| &instance.built.def).collect();
    let is_checkable = |&func: &FnId| {
        let function = &types.program.functions[func];
        function.generics.is_empty() && function.params.iter().all(|param| types.facts(param.ty).carries.is_none())
    };
    let defs =
        user_functions(types.program).filter(is_checkable).map(|func| Def::Function(Callee { func, args: Vec::new() }));
    let unreached: Vec<Def> = defs.filter(|def| !reached.contains(def)).collect();
    if unreached.is_empty() {
        return;
    }
    let mut apart = Analysis::new(types.clone(), std::mem::take(&mut analysis.bodies));
    unreached.iter().for_each(|def| _ = apart.require(def));
    apart.check_promises();
    analysis.diagnostics.append(&mut apart.diagnostics);
    analysis.bodies = apart.bodies;
}
