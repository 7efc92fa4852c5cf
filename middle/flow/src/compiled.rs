//! What became of each function, for `bide explain` and `--emit fragments`.

use bide_lir::FuncId;
use indexmap::{IndexMap, IndexSet};

use crate::ir::rewrite::insts;
use crate::ir::{Kind, Op, Program};

#[derive(PartialEq)]
pub struct Compiled {
    pub name: String,
    /// The generators that are now part of its loops, and those that it still makes machines for.
    pub fused: Vec<String>,
    pub unfused: Vec<String>,
    /// The size of its machine, if it is a generator.
    pub machine_bytes: Option<u32>,
    /// If it waits, a text that gives the size of its context, what that holds, and its fragments.
    pub context: Option<String>,
}

/// Lists the functions, as yet without their contexts. The split hides which machines each makes, so this comes first.
pub(crate) fn list_functions(program: &Program) -> IndexMap<FuncId, Compiled> {
    let written = |name: &str| name.trim_end_matches(".machine").to_owned();
    let compiled = |id: FuncId| {
        let func = &program.funcs[id];
        let made = insts(&func.body).filter_map(|inst| match inst.op {
            Op::Size(of) if matches!(program.funcs[of].kind, Kind::Generator(_)) => {
                Some(written(&program.funcs[of].name))
            }
            _ => None,
        });
        let machine_bytes = matches!(func.kind, Kind::Generator(_)).then_some(func.size);
        let fused = func.fused.iter().map(|name| written(name)).collect();
        (id, Compiled { name: func.name.clone(), fused, unfused: made.collect(), machine_bytes, context: None })
    };
    let generators = program.funcs.iter().filter(|(_, func)| matches!(func.kind, Kind::Generator(_)) && func.size > 0);
    let listed: IndexSet<FuncId> = program.reachable().into_iter().chain(generators.map(|found| found.0)).collect();
    listed.into_iter().map(compiled).collect()
}
