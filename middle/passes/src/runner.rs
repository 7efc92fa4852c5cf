//! The one loop that runs passes: it times each, and then prints and verifies what it has left.

use std::time::{Duration, Instant};

use bide_support::activity;
use bide_syntax::Diagnostic;

use crate::compilation::Compilation;
use crate::table::{Ir, Pass};

/// What to do with the program after each pass.
#[derive(Clone)]
pub struct Inspection {
    pub verifies: bool,
    /// The names of the passes after which the program's text goes to `print`.
    pub print_after: Vec<String>,
    pub print: fn(&str),
}

impl Default for Inspection {
    fn default() -> Self {
        Inspection { verifies: cfg!(debug_assertions), print_after: Vec::new(), print: |_| {} }
    }
}

/// How long each stage of a command took, in the order in which they first ran.
#[derive(Default)]
pub struct Timings {
    pub rows: Vec<(&'static str, Duration)>,
}

impl Timings {
    /// Runs a stage, which an internal error then names, and adds its time to the row of that name.
    pub fn time<R>(&mut self, name: &'static str, stage: impl FnOnce() -> R) -> R {
        let _activity = activity::pass(name);
        self.add(name, stage)
    }

    fn add<R>(&mut self, name: &'static str, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        match self.rows.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.1 += start.elapsed(),
            None => self.rows.push((name, start.elapsed())),
        }
        result
    }
}

/// Runs the passes in order, and stops after one that finds errors in the program.
pub(crate) fn run(
    passes: impl Iterator<Item = &'static Pass>,
    compilation: &mut Compilation,
    timings: &mut Timings,
) -> Result<(), Vec<Diagnostic>> {
    for pass in passes {
        let _activity = activity::pass(pass.name);
        timings.add(pass.name, || (pass.run)(compilation));
        if compilation.diagnostics.iter().any(Diagnostic::is_error) {
            compilation.diagnostics.retain(Diagnostic::is_error);
            return Err(compilation.take_diagnostics());
        }
        let Inspection { verifies, print_after, print } = &compilation.inspection;
        // Printing comes first, so that one can see what the verifier refuses.
        if print_after.iter().any(|name| name == pass.name) {
            print(&format!("// After the pass `{}`\n{}\n", pass.name, text(compilation, pass.leaves)));
        }
        if *verifies && let Err(fault) = timings.add("verify", || verify(compilation, pass.leaves)) {
            panic!("malformed IR {fault}");
        }
    }
    Ok(())
}

fn text(compilation: &Compilation, ir: Ir) -> String {
    match ir {
        Ir::Typed => String::new(),
        Ir::Mir => compilation.mir_text(),
        Ir::Flow(_) => compilation.flow.to_string(),
        Ir::Low => compilation.lowered.module.to_string(),
    }
}

fn verify(compilation: &Compilation, ir: Ir) -> Result<(), String> {
    match ir {
        // A body of MIR is built when a pass first asks for it, and is verified then, after each step that makes it.
        Ir::Typed | Ir::Mir => Ok(()),
        Ir::Flow(stage) => bide_flow::verify(&compilation.flow, stage),
        Ir::Low => bide_lir::verify(&compilation.lowered.module),
    }
}
