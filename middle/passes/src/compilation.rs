//! All that the passes hand on to one another: first for the whole program, and then for each unit of it.

use std::sync::Arc;

use bide_effects::Analysis;
use bide_flow::units::{Job, Summary};
use bide_flow::{self as flow, Options};
use bide_mir::bodies::Bodies;
use bide_mir::ir::{self as mir, Def};
use bide_mir::types::Types;
use bide_support::{Optimisation, Optimisations};
use bide_syntax::Diagnostic;
use bide_types::Program;
use bide_types::lang::LangFn;
use rustc_hash::FxHashSet;

use crate::{Goal, Inspection, Interface, Lowered, Timings, runner, table};

/// The fields are in the order in which passes fill them in. Each is empty until then.
pub(crate) struct Compilation<'p> {
    pub goal: Goal,
    pub inspection: Inspection,
    pub options: Options,
    pub diagnostics: Vec<Diagnostic>,
    pub interface: Interface,
    pub analysis: Analysis<'p>,
    /// The instances of the functions that nothing calls.
    pub unreached: Analysis<'p>,
    pub roots: Option<flow::Roots>,
}

/// A program whose analysis is finished. Nothing changes it again, so all threads can read it.
pub(crate) struct Prepared<'a> {
    pub analysis: &'a Analysis<'a>,
    pub roots: &'a flow::Roots,
    pub options: &'a Options,
    pub inspection: &'a Inspection,
}

/// One unit, or the whole program, on its way to the low-level IR.
pub(crate) struct Lowering<'a> {
    pub prepared: &'a Prepared<'a>,
    pub job: Option<&'a Job<'a>>,
    pub flow: flow::Program,
    pub summary: Summary,
    pub lowered: Lowered,
}

impl<'a> Prepared<'a> {
    pub fn start(&'a self, job: Option<&'a Job<'a>>) -> Lowering<'a> {
        let (flow, summary, lowered) = Default::default();
        Lowering { prepared: self, job, flow, summary, lowered }
    }

    pub fn lower_unit(&self, job: &Job, timings: &mut Timings) -> (bide_lir::Module, Summary) {
        let mut lowering = self.start(Some(job));
        runner::lower(table::LOWERING, &mut lowering, timings);
        (lowering.lowered.module, lowering.summary)
    }
}

impl<'p> Compilation<'p> {
    pub fn new(program: &'p Program, goal: Goal, optimisations: Optimisations, inspection: Inspection) -> Self {
        let mut types = Types::new(program);
        types.tests.extend(program.tests.iter().filter(|_| goal == Goal::Tests));
        types.elides = optimisations.has(Optimisation::Elision);
        types.verifies = inspection.verifies;
        let types = Arc::new(types);
        Compilation {
            goal,
            inspection,
            options: Options::default(),
            diagnostics: Vec::new(),
            interface: Interface::default(),
            analysis: Analysis::new(types.clone(), Bodies::default()),
            unreached: Analysis::new(types, Bodies::default()),
            roots: None,
        }
    }

    /// The function through which the runtime starts the program.
    pub fn entry(&self) -> Def {
        let item = if self.goal == Goal::Library { LangFn::HostLaunch } else { LangFn::Program };
        Def::Function(self.analysis.types.lang(item, &[]))
    }

    pub fn prepared(&self) -> Prepared<'_> {
        let roots = self.roots.as_ref().expect("the roots have been found");
        Prepared { analysis: &self.analysis, roots, options: &self.options, inspection: &self.inspection }
    }

    /// Gives each diagnostic once, in source order.
    pub fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        let (mut diagnostics, mut seen) = (std::mem::take(&mut self.diagnostics), FxHashSet::default());
        diagnostics.sort_by_key(|it| it.span);
        diagnostics.retain(|it| seen.insert((it.span, it.message.clone())));
        diagnostics
    }

    /// The MIR of each of the user's definitions that the program reaches, or before that is known, of all of them.
    pub fn mir_text(&self) -> String {
        let Analysis { types, instances, bodies, .. } = &self.analysis;
        let reached: FxHashSet<&Def> = instances.values().map(|instance| &instance.built.def).collect();
        let mut text = String::new();
        for built in bodies.all().filter(|built| reached.is_empty() || reached.contains(&built.def)) {
            if built.def.is_users(types) {
                mir::print(types, &built.def, &built.body, &mut text).expect("a string takes any text");
            }
        }
        text
    }
}
