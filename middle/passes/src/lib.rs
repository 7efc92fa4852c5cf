//! Takes a program from its declarations to the low-level IR. `table.rs` lists the passes, and `runner.rs` runs them.

mod checks;
mod compilation;
mod runner;
mod table;

pub use bide_effects::{Behaviour, Cause, Outcome, Wait};
use bide_flow::Stage;
pub use bide_flow::{Compiled, Options};
pub use bide_mir::interface::{Export, ExportKind, HostType, Interface, NamedType, Shape};
pub use bide_support::Optimisations;
use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::items::FnId;
use rustc_hash::FxHashSet;

use compilation::Compilation;
pub use runner::{Inspection, Timings};
pub use table::printable_passes;
use table::{Ir, Pass};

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
    let mut compilation = Compilation::new(program, goal, optimisations, inspection);
    runner::run(table::checking(), &mut compilation, timings)?;
    Ok(Checked {
        interface: std::mem::take(&mut compilation.interface),
        warnings: compilation.take_diagnostics(),
        compilation,
    })
}

impl Checked<'_> {
    pub fn lower(mut self, options: Options, timings: &mut Timings) -> Lowered {
        self.build(table::building(), options, timings);
        let lowered = std::mem::take(&mut self.compilation.lowered);
        // Freeing the analysis would only delay the back end.
        std::mem::forget(self);
        lowered
    }

    /// The flow IR once it has been optimised, with its yields and suspension points still in it.
    pub fn flow_text(mut self, options: Options, timings: &mut Timings) -> String {
        self.build(table::building().take_while(|pass| pass.leaves != Ir::Flow(Stage::Machines)), options, timings);
        self.compilation.flow.to_string()
    }

    /// The MIR of each of the user's definitions that the program reaches.
    pub fn mir_text(&self) -> String {
        self.compilation.mir_text()
    }

    fn build(&mut self, passes: impl Iterator<Item = &'static Pass>, options: Options, timings: &mut Timings) {
        self.compilation.options = Options { verifies: self.compilation.inspection.verifies, ..options };
        assert!(runner::run(passes, &mut self.compilation, timings).is_ok(), "a checked program was refused");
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
