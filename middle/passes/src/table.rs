//! The passes, in order. Their names are those of `--timings`, `--print-after` and internal errors.

use bide_flow::{self as flow, Stage};

use crate::checks;
use crate::compilation::Compilation;

pub(crate) struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Compilation),
    /// The form that the program is in afterwards, which decides how it is printed and verified.
    pub leaves: Ir,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ir {
    Typed,
    Mir,
    Flow(Stage),
    Low,
}

const LOWERED: Ir = Ir::Flow(Stage::Lowered);

/// The first pass that `bide check` does not run. Neither it nor any later one refuses a program.
const FIRST_OF_A_BUILD: &str = "roots";

#[rustfmt::skip]
static PASSES: &[Pass] = &[
    Pass { name: "types",     leaves: Ir::Typed,                 run: checks::types },
    Pass { name: "ownership", leaves: Ir::Mir,                   run: checks::ownership },
    Pass { name: "effects",   leaves: Ir::Mir,                   run: checks::effects },
    Pass { name: "recovery",  leaves: Ir::Mir,                   run: checks::recovery },
    Pass { name: "mistakes",  leaves: Ir::Mir,                   run: checks::mistakes },
    Pass { name: "roots",     leaves: Ir::Mir,                   run: find_roots },
    Pass { name: "lowering",  leaves: LOWERED,                   run: lower },
    Pass { name: "inlining",  leaves: LOWERED,                   run: |it| flow::optimise(&mut it.flow) },
    Pass { name: "hoisting",  leaves: LOWERED,                   run: |it| flow::hoist(&mut it.flow) },
    Pass { name: "machines",  leaves: Ir::Flow(Stage::Machines), run: |it| flow::make_machines(&mut it.flow) },
    Pass { name: "split",     leaves: Ir::Flow(Stage::Split),    run: split },
    Pass { name: "pruning",   leaves: Ir::Low,                   run: prune },
];

/// The passes that find a program's errors.
pub(crate) fn checking() -> impl Iterator<Item = &'static Pass> {
    PASSES.iter().take_while(|pass| pass.name != FIRST_OF_A_BUILD)
}

/// The passes that take a checked program to the low-level IR.
pub(crate) fn building() -> impl Iterator<Item = &'static Pass> {
    PASSES.iter().skip(checking().count())
}

/// The names of the passes after which there is an IR to print.
pub fn printable_passes() -> impl Iterator<Item = &'static str> {
    PASSES.iter().filter(|pass| pass.leaves != Ir::Typed).map(|pass| pass.name)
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

fn lower(it: &mut Compilation) {
    it.flow = flow::lower(&it.analysis, it.roots.as_ref().expect("the roots have been found"), &it.options);
}

fn split(it: &mut Compilation) {
    it.lowered.functions = flow::split(&mut it.flow, it.options.describe);
}

fn prune(it: &mut Compilation) {
    it.lowered.module = flow::finish(std::mem::take(&mut it.flow));
}
