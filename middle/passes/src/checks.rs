//! The passes that find a program's errors and warnings. Each adds what it finds to `Compilation::diagnostics`.

use bide_effects::Analysis;
use bide_mir::bodies::Bodies;
use bide_mir::exports;
use bide_mir::ir::Def;
use bide_mir::types::Types;
use bide_support::{activity, parallel};
use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::items::{Callee, FnId, FnKind};
use bide_types::lang::LangType;
use bide_types::lint::Subject;
use bide_types::ty::{Mode, Promises, Ty, TyKind};
use rustc_hash::FxHashSet;

use crate::Goal;
use crate::compilation::Compilation;

pub(crate) fn types(it: &mut Compilation) {
    let errors = type_errors(it.analysis.types.program, it.goal);
    match if errors.is_empty() { exports::survey(&it.analysis.types) } else { Err(&errors[..]) } {
        Ok(survey) => it.interface = survey.interface.clone(),
        Err(errors) => it.diagnostics.extend_from_slice(errors),
    }
}

pub(crate) fn ownership(it: &mut Compilation) {
    it.diagnostics.extend(ownership_errors(&it.analysis.types, &mut it.analysis.bodies));
}

pub(crate) fn effects(it: &mut Compilation) {
    if it.goal == Goal::Library {
        add_exports(&mut it.analysis);
    }
    it.analysis.require(&it.entry());
    it.analysis.check_promises();
    it.unreached = check_unreached(&mut it.analysis);
    it.diagnostics.append(&mut it.analysis.diagnostics);
}

pub(crate) fn recovery(it: &mut Compilation) {
    it.analysis.check_recovery();
    it.diagnostics.append(&mut it.analysis.diagnostics);
}

pub(crate) fn mistakes(it: &mut Compilation) {
    it.diagnostics.extend(bide_effects::find_mistakes(&it.analysis, &it.unreached, Subject::User));
}

fn add_exports(analysis: &mut Analysis) {
    let types = analysis.types.clone();
    let ty = Ty::function(vec![(Mode::Read, types.lang_type(LangType::HostCall, &[]))], Ty::void());
    exports::bodies(&types).iter().for_each(|body| analysis.add_constant_value(body, ty));
}

fn user_functions(program: &Program) -> impl Iterator<Item = FnId> {
    program.functions.iter().filter(|(_, f)| !f.in_std && f.kind == FnKind::Defined).map(|(id, _)| id)
}

fn type_errors(program: &Program, goal: Goal) -> Vec<Diagnostic> {
    let mut errors = program.diagnostics.clone();
    let globals = program.globals.iter().filter(|(_, global)| !global.in_std).map(|(id, _)| program.global_body(id));
    let infer = |func: FnId| {
        let _activity = activity::function(|| program.functions[func].path.clone());
        program.body(func)
    };
    // The globals come first, since the type of one may depend on those before it.
    let mut bodies: Vec<_> = globals.collect();
    bodies.extend(parallel::map(&user_functions(program).collect::<Vec<_>>(), |&func| infer(func)));
    for body in bodies {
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
        let args = (0..program.functions[func].generics.len()).map(Ty::param);
        Def::Function(Callee { func, args: args.collect() })
    };
    let globals = program.globals.iter().filter(|(_, global)| !global.in_std).map(|(id, _)| Def::Global(id));
    let (mut work, mut errors): (Vec<Def>, _) =
        (user_functions(program).map(generic).chain(globals).collect(), Vec::new());
    while !work.is_empty() {
        let ids = bodies.ids(types, &work);
        errors.extend(ids.iter().flat_map(|&id| &bodies.get(id).diagnostics).cloned());
        work = parallel::map(&ids, |&id| bodies.get(id).body.inner_defs().cloned().collect::<Vec<_>>()).concat();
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
        let is_promised = |ty: Ty| matches!(ty.kind(), TyKind::Dyn(..)) || ty.promises() != Promises::default();
        let is_known = |ty: Ty| is_task(ty) || is_promised(ty);
        function.generics.is_empty() && function.params.iter().all(|it| types.facts(it.ty).carries.is_none_or(is_known))
    };
    let is_exported = |&func: &FnId| reached.contains(&exports::body(func));
    let defs = user_functions(types.program)
        .filter(|func| is_checkable(func) && !is_exported(func))
        .map(|func| Def::Function(Callee { func, args: Vec::new() }));
    let unreached: Vec<Def> = defs.filter(|def| !reached.contains(def)).collect();
    let mut apart = Analysis::new(types.clone(), std::mem::take(&mut analysis.bodies));
    apart.require_all(&unreached);
    apart.check_promises();
    analysis.diagnostics.append(&mut apart.diagnostics);
    analysis.bodies = std::mem::take(&mut apart.bodies);
    apart
}
