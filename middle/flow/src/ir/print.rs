//! The text form of the flow IR, which is that of the low-level IR with a few more operations. Nothing parses it.

use std::fmt::{Display, Formatter, Result};

use bide_lir::print::{list, write_body};
use bide_lir::{FuncId, Hint, Linkage, Operation};

use super::{Func, Kind, Op, Program};

/// Shows the data, and the functions that the exports reach.
impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (id, data) in &self.data {
            writeln!(f, "{id} = {data}")?;
        }
        for id in self.reachable().into_iter().rev() {
            write!(f, "\n{id} = ")?;
            write_function(f, self, &self.funcs[id])?;
        }
        Ok(())
    }
}

fn write_function(f: &mut Formatter, program: &Program, func: &Func) -> Result {
    match func.kind {
        _ if func.linkage == Linkage::Import => write!(f, "import")?,
        Kind::Plain => write!(f, "plain")?,
        Kind::Waiting => write!(f, "waiting")?,
        Kind::Root => write!(f, "root")?,
        Kind::Generator(entries) => write!(f, "generator({})", list(entries))?,
        Kind::Entry { generator, waits, .. } => write!(f, "{}entry({generator})", if waits { "waiting " } else { "" })?,
    }
    write!(f, " fn {:?} {}", func.name, func.signature)?;
    if func.hint != Hint::None {
        write!(f, " {}", func.hint)?;
    }
    if func.size > 0 {
        write!(f, " size({})", func.size)?;
    }
    if func.body.blocks.is_empty() { writeln!(f) } else { write_body(f, &func.body, program) }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Op::Low(op) => op.fmt(f),
            Op::Undefined => write!(f, "undefined"),
            Op::Dead(slot) => write!(f, "dead {slot}"),
            Op::Frame => write!(f, "frame"),
            Op::Size(of) => write!(f, "size {of}"),
            Op::Embed { root, slot, header } => write!(f, "embed {root} in {slot}+{header}"),
            Op::CallNow(callee) => write!(f, "call_now {callee}"),
            Op::WaitIndirect { now: false } => write!(f, "wait_indirect"),
            Op::WaitIndirect { now: true } => write!(f, "wait_indirect_now"),
            Op::SwitchOut => write!(f, "switch_out"),
            Op::Yield(state) => write!(f, "yield.{state}"),
        }
    }
}

impl Operation for Op {
    fn function(&self) -> Option<FuncId> {
        match *self {
            Op::Low(ref op) => op.function(),
            Op::CallNow(func) | Op::Size(func) | Op::Embed { root: func, .. } => Some(func),
            _ => None,
        }
    }
}
