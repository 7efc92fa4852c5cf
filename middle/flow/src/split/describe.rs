//! A function's context and fragments as text.

use std::fmt::{self, Write};

use bide_lir::FuncId;

use super::Plan;
use super::homes::across;
use crate::ir::memory::size_of;
use crate::ir::{Func, Kind, Op, Program, Stored};

pub(super) fn describe(
    program: &Program,
    func: &Func,
    plan: &Plan,
    fragments: &[FuncId],
    out: &mut String,
) -> fmt::Result {
    let name = |stored: &Stored| func.names.get(stored).map_or("temporary", |name| name);
    writeln!(out, "context of {} bytes", func.size)?;
    if func.kind != Kind::Root {
        writeln!(out, "  {:>6}  the caller's continuation (8)", 0)?;
    }
    let mut homes: Vec<_> =
        plan.homes.offsets.iter().map(|(stored, &at)| (at, name(stored), size_of(&func.body, *stored))).collect();
    homes.sort_unstable();
    for shared in homes.chunk_by(|a, b| a.0 == b.0) {
        let users: Vec<String> = shared.iter().map(|(_, name, size)| format!("{name} ({size})")).collect();
        writeln!(out, "  {:>6}  {}", shared[0].0, users.join(" | "))?;
    }
    writeln!(out, "  fragment {}: entry", func.name)?;
    for (index, &fragment) in fragments.iter().enumerate().skip(1) {
        write!(out, "  fragment {}: ", program.funcs[fragment].name)?;
        let Some(cut) = plan.cuts.get(index - 1) else {
            writeln!(out, "code that several fragments share")?;
            continue;
        };
        let (op, at) = (&func.body.blocks[cut.block].insts[0].op, plan.homes.callee_offsets[index - 1]);
        match op.callee().map(|callee| &program.funcs[callee].name) {
            Some(callee) if cut.is_inside => write!(out, "after {callee}, whose context is at {at}")?,
            Some(callee) => write!(out, "after {callee}, whose context is at {at} or in a slab")?,
            None if *op == Op::SwitchOut => write!(out, "after switching out")?,
            None => write!(out, "after an indirect call, whose context is at {at} or in a slab")?,
        }
        let mut kept: Vec<&str> = across(&func.body, &plan.liveness, cut).iter().map(name).collect();
        kept.sort_unstable();
        kept.dedup();
        writeln!(out, "; keeps {}", if kept.is_empty() { "nothing".into() } else { kept.join(", ") })?;
    }
    Ok(())
}
