//! Runs passes: it times each, and then prints and verifies what it has left.

use std::time::{Duration, Instant};

use bide_support::activity;
use bide_syntax::Diagnostic;

use crate::compilation::{Compilation, Lowering};
use crate::table::{Check, Pass};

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

/// How long each stage of a command took, in the order in which they first ran. The time of a pass over units is the
/// sum for all of them, though they run at the same time.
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
        self.record(name, start.elapsed());
        result
    }

    pub(crate) fn include(&mut self, other: Timings) {
        other.rows.into_iter().for_each(|(name, time)| self.record(name, time));
    }

    fn record(&mut self, name: &'static str, time: Duration) {
        match self.rows.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.1 += time,
            None => self.rows.push((name, time)),
        }
    }
}

impl Inspection {
    fn show(&self, pass: &str, text: impl FnOnce() -> String) {
        if self.print_after.iter().any(|name| name == pass) {
            (self.print)(&format!("// After the pass `{pass}`\n{}\n", text()));
        }
    }
}

/// Runs the passes in order, and stops after one that finds errors in the program.
///
/// A body of MIR is built when a pass first asks for it, and is verified then, after each step that makes it.
pub(crate) fn check(passes: &[Check], it: &mut Compilation, timings: &mut Timings) -> Result<(), Vec<Diagnostic>> {
    for pass in passes {
        timings.time(pass.name, || (pass.run)(it));
        if it.diagnostics.iter().any(Diagnostic::is_error) {
            it.diagnostics.retain(Diagnostic::is_error);
            return Err(it.take_diagnostics());
        }
        it.inspection.show(pass.name, || it.mir_text());
    }
    Ok(())
}

pub(crate) fn lower(passes: &[Pass], it: &mut Lowering, timings: &mut Timings) {
    let inspection = it.prepared.inspection;
    for pass in passes {
        let _activity = activity::pass(pass.name);
        timings.add(pass.name, || (pass.run)(it));
        // Printing comes first, so that one can see what the verifier refuses.
        inspection
            .show(pass.name, || pass.leaves.map_or_else(|| it.lowered.module.to_string(), |_| it.flow.to_string()));
        let verify = || match pass.leaves {
            Some(stage) => bide_flow::verify(&it.flow, stage),
            None => bide_lir::verify(&it.lowered.module),
        };
        if inspection.verifies
            && let Err(fault) = timings.add("verify", verify)
        {
            panic!("malformed IR {fault}");
        }
    }
}
