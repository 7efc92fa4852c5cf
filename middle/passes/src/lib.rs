//! Takes a program from its declarations to the low-level IR. `table.rs` lists the passes, and `runner.rs` runs them.

mod checks;
mod compilation;
mod runner;
mod table;
mod units;

use std::mem::ManuallyDrop;

pub use bide_effects::{Behaviour, Cause, Outcome, Wait};
use bide_flow::Stage;
pub use bide_flow::{Compiled, Options, SourcePaths};
use bide_mir::bodies::Bodies;
pub use bide_mir::interface::{
    Access, Export, ExportKind, HostType, Interface, NamedType, ObjectType, Shape, ThrownType, Variant,
};
use bide_support::Optimisation;
pub use bide_support::Optimisations;
use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::items::FnId;
use rustc_hash::FxHashSet;

use compilation::{Compilation, Lowering};
pub use runner::{Inspection, Timings};
use table::Pass;
pub use table::printable_passes;
pub use units::{BackEnd, Object};

/// A program with no more source than this is compiled as one unit, so that its optimisation meets no boundary. It
/// takes about as long as a few units of a larger program do.
const LARGEST_WHOLE_PROGRAM: usize = 16 << 10;

/// A program with no errors. No later pass refuses one.
pub struct Checked<'p> {
    compilation: Compilation<'p>,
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

#[derive(Default)]
pub struct Lowered {
    pub module: bide_lir::Module,
    /// What became of each function, if `Options::describe` asked for that.
    pub functions: Vec<Compiled>,
}

pub fn check<'p>(
    program: &'p Program,
    goal: Goal,
    optimisations: Optimisations,
    inspection: Inspection,
    timings: &mut Timings,
) -> Result<Checked<'p>, Vec<Diagnostic>> {
    run_checks(Compilation::new(program, goal, optimisations, inspection), timings)
}

/// Finds only the errors in types and ownership. Unlike later ones, these do not depend on which modules share a program.
pub fn check_bodies(program: &Program) -> Result<(), Vec<Diagnostic>> {
    let compilation = Compilation::new(program, Goal::Check, Optimisations::NONE, Inspection::default());
    let count = table::CHECKING.iter().take_while(|pass| pass.name != "effects").count();
    // Freeing the bodies would only delay the caller.
    runner::check(&table::CHECKING[..count], &mut ManuallyDrop::new(compilation), &mut Timings::default())
}

/// Checks a program for an editor. If it has reused the typed bodies of an earlier version, `earlier` is what this
/// function gave for that one.
pub fn check_edited<'p>(program: &'p Program, earlier: Option<&Checked>) -> Result<Checked<'p>, Vec<Diagnostic>> {
    let mut compilation = Compilation::new(program, Goal::Check, Optimisations::NONE, Inspection::default());
    if let Some(earlier) = earlier.filter(|_| program.files().any(|file| program.is_reused(file))) {
        compilation.analysis.bodies = Bodies::inheriting(&earlier.compilation.analysis.bodies, program);
    }
    run_checks(compilation, &mut Timings::default())
}

fn run_checks<'p>(mut compilation: Compilation<'p>, timings: &mut Timings) -> Result<Checked<'p>, Vec<Diagnostic>> {
    runner::check(table::CHECKING, &mut compilation, timings)?;
    Ok(Checked {
        interface: std::mem::take(&mut compilation.interface),
        warnings: compilation.take_diagnostics(),
        compilation,
    })
}

impl Checked<'_> {
    /// Compiles the program into objects to link together.
    pub fn build(mut self, options: Options, back_end: &dyn BackEnd, timings: &mut Timings) -> Vec<Object> {
        let program = self.compilation.analysis.types.program;
        let is_small = program.user_bytes() <= LARGEST_WHOLE_PROGRAM;
        let is_printed = !self.compilation.inspection.print_after.is_empty();
        if is_printed || (is_small && options.optimisations.has(Optimisation::WholeProgram)) {
            let lowered = ManuallyDrop::new(self.lower(options, timings));
            return timings.time(back_end.name(), || back_end.generate(&lowered.module));
        }
        self.find_roots(options, timings);
        // Freeing these would only delay the linker.
        let this = ManuallyDrop::new(self);
        let prepared = this.compilation.prepared();
        let plan =
            ManuallyDrop::new(timings.time("units", || bide_flow::units::plan(prepared.analysis, prepared.roots)));
        units::build(&prepared, &plan, back_end, timings)
    }

    /// Lowers the whole program as one unit.
    pub fn lower(self, options: Options, timings: &mut Timings) -> Lowered {
        self.run_whole(table::LOWERING, options, timings, |it| it.lowered)
    }

    /// The flow IR once it has been optimised, with its yields and suspension points still in it.
    pub fn flow_text(self, options: Options, timings: &mut Timings) -> String {
        let count = table::LOWERING.iter().take_while(|pass| pass.leaves == Some(Stage::Lowered)).count();
        self.run_whole(&table::LOWERING[..count], options, timings, |it| it.flow.to_string())
    }

    /// Names the files of the library that declare a C function which the program calls.
    pub fn files_of_called_c_functions(&self) -> Vec<&str> {
        let analysis = &self.compilation.analysis;
        let program = analysis.types.program;
        let functions = analysis.called_c_functions().map(|function| &program.functions[function]);
        let files: FxHashSet<_> = functions.filter(|function| function.in_std).map(|it| it.span.file).collect();
        files.into_iter().map(|file| program.sources.name(file)).collect()
    }

    /// The MIR of each of the user's definitions that the program reaches.
    pub fn mir_text(&self) -> String {
        self.compilation.mir_text()
    }

    fn find_roots(&mut self, options: Options, timings: &mut Timings) {
        self.compilation.options = Options { verifies: self.compilation.inspection.verifies, ..options };
        let outcome = runner::check(std::slice::from_ref(&table::ROOTS), &mut self.compilation, timings);
        assert!(outcome.is_ok(), "a checked program was refused");
    }

    fn run_whole<R>(
        mut self,
        passes: &[Pass],
        options: Options,
        timings: &mut Timings,
        result: fn(Lowering) -> R,
    ) -> R {
        self.find_roots(options, timings);
        // Freeing the analysis would only delay the back end.
        let this = ManuallyDrop::new(self);
        let prepared = this.compilation.prepared();
        let mut lowering = prepared.start(None);
        runner::lower(passes, &mut lowering, timings);
        result(lowering)
    }

    /// What the wanted functions, and the closures in them, were found to do. A generic one that nothing calls has no
    /// instance, and so no behaviour.
    pub fn behaviours(&self, wanted: &dyn Fn(FnId) -> bool) -> Vec<Behaviour> {
        let mut all = self.compilation.analysis.behaviours(wanted);
        let reached: FxHashSet<FnId> = all.iter().map(|behaviour| behaviour.function).collect();
        all.extend(self.compilation.unreached.behaviours(&|func| wanted(func) && !reached.contains(&func)));
        all
    }

    /// What each instance of a function does; with `name`, only those run by the call that names it there.
    pub fn outcomes(&self, function: FnId, name: Option<Span>) -> Vec<Outcome> {
        let reached = self.compilation.analysis.outcomes(function, name);
        if reached.is_empty() { self.compilation.unreached.outcomes(function, name) } else { reached }
    }

    /// Every call and drop in the user's files that can wait, in source order.
    pub fn waits(&self) -> Vec<Wait> {
        let mut all = self.compilation.analysis.waits();
        let reached: FxHashSet<Span> = all.iter().map(|wait| wait.cause.span).collect();
        all.extend(self.compilation.unreached.waits().into_iter().filter(|wait| !reached.contains(&wait.cause.span)));
        all.sort_by_key(|wait| wait.cause.span);
        all
    }
}
