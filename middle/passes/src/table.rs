//! The passes, in order. Their names are those of `--timings`, `--print-after` and internal errors.

use bide_flow::{self as flow, Stage, units};

use crate::checks;
use crate::compilation::{Compilation, Lowering};

/// A pass over the whole program.
pub(crate) struct Check {
    pub name: &'static str,
    pub run: fn(&mut Compilation),
    pub leaves_mir: bool,
}

/// A pass over one unit.
pub(crate) struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Lowering),
    /// How far the flow IR has come afterwards. `None` stands for the low-level IR.
    pub leaves: Option<Stage>,
}

/// The passes that find a program's errors.
#[rustfmt::skip]
pub(crate) static CHECKING: &[Check] = &[
    Check { name: "types",     leaves_mir: false, run: checks::types },
    Check { name: "ownership", leaves_mir: true,  run: checks::ownership },
    Check { name: "effects",   leaves_mir: true,  run: checks::effects },
    Check { name: "recovery",  leaves_mir: true,  run: checks::recovery },
    Check { name: "mistakes",  leaves_mir: true,  run: checks::mistakes },
];

/// The first pass that `bide check` does not run. Neither it nor any later one refuses a program.
pub(crate) static ROOTS: Check = Check { name: "roots", leaves_mir: true, run: find_roots };

const LOWERED: Option<Stage> = Some(Stage::Lowered);

/// The passes that take a unit to the low-level IR.
#[rustfmt::skip]
pub(crate) static LOWERING: &[Pass] = &[
    Pass { name: "lowering", leaves: LOWERED,               run: lower },
    Pass { name: "inlining", leaves: LOWERED,               run: |it| flow::optimise(&mut it.flow) },
    Pass { name: "sealing",  leaves: LOWERED,               run: |it| units::seal(&mut it.flow) },
    Pass { name: "hoisting", leaves: LOWERED,               run: |it| flow::hoist(&mut it.flow) },
    Pass { name: "machines", leaves: Some(Stage::Machines), run: |it| flow::make_machines(&mut it.flow) },
    Pass { name: "split",    leaves: Some(Stage::Split),    run: split },
    Pass { name: "pruning",  leaves: None,                  run: prune },
];

/// The names of the passes after which there is an IR to print.
pub fn printable_passes() -> impl Iterator<Item = &'static str> {
    let checks = CHECKING.iter().chain([&ROOTS]).filter(|check| check.leaves_mir);
    checks.map(|check| check.name).chain(LOWERING.iter().map(|pass| pass.name))
}

/// Finishes the analysis: no later pass changes it.
fn find_roots(it: &mut Compilation) {
    if it.options.keep_all {
        for instance in it.unreached.instances.values().filter(|instance| instance.parent.is_none()) {
            it.analysis.require(&instance.built.def);
        }
        it.analysis.allow_recovery();
    }
    let entry = it.entry();
    it.roots = Some(flow::find_roots(&mut it.analysis, &entry, &it.options));
    it.analysis.find_uncaught();
}

fn lower(it: &mut Lowering) {
    it.flow = flow::lower(it.prepared.analysis, it.prepared.roots, it.prepared.options, it.job);
}

fn split(it: &mut Lowering) {
    it.lowered.functions = flow::split(&mut it.flow, it.prepared.options.describe);
    it.summary = units::summarise(&mut it.flow);
}

fn prune(it: &mut Lowering) {
    it.lowered.module = flow::finish(std::mem::take(&mut it.flow));
}
