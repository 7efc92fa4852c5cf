//! All that the passes hand on to one another.

use std::rc::Rc;

use bide_effects::Analysis;
use bide_flow::{self as flow, Options};
use bide_mir::bodies::Bodies;
use bide_mir::ir::{self as mir, Def};
use bide_mir::types::Types;
use bide_support::{Optimisation, Optimisations};
use bide_syntax::Diagnostic;
use bide_types::Program;
use bide_types::lang::LangFn;
use rustc_hash::FxHashSet;

use crate::{Goal, Inspection, Interface, Lowered};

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
    pub flow: flow::Program,
    pub lowered: Lowered,
}

impl<'p> Compilation<'p> {
    pub fn new(program: &'p Program, goal: Goal, optimisations: Optimisations, inspection: Inspection) -> Self {
        let mut types = Types::new(program);
        types.tests.extend(program.tests.iter().filter(|_| goal == Goal::Tests));
        types.elides = optimisations.has(Optimisation::Elision);
        types.verifies = inspection.verifies;
        let types = Rc::new(types);
        Compilation {
            goal,
            inspection,
            options: Options::default(),
            diagnostics: Vec::new(),
            interface: Interface::default(),
            analysis: Analysis::new(types.clone(), Bodies::default()),
            unreached: Analysis::new(types, Bodies::default()),
            roots: None,
            flow: flow::Program::default(),
            lowered: Lowered::default(),
        }
    }

    /// The function through which the runtime starts the program.
    pub fn entry(&self) -> Def {
        let item = if self.goal == Goal::Library { LangFn::HostLaunch } else { LangFn::Program };
        Def::Function(self.analysis.types.lang(item, &[]))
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
