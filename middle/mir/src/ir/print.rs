//! MIR as text, for `--emit mir`.

use std::fmt::{self, Write};

use super::*;
use crate::types::Types;

pub fn print(types: &Types, def: &Def, body: &Body, out: &mut String) -> fmt::Result {
    let params: Vec<String> = body.params.iter().map(Local::to_string).collect();
    writeln!(out, "fn {}({}) {{", def.name(types), params.join(", "))?;
    for (local, decl) in &body.locals {
        writeln!(out, "    {local}: {:?} {} {}", decl.kind, types.show(decl.ty), decl.name)?;
    }
    for block in body.postorder().into_iter().rev() {
        writeln!(out, "  {block}:")?;
        for (statement, _) in &body.blocks[block].statements {
            writeln!(out, "    {}", self::statement(types, statement))?;
        }
        let end = &body.blocks[block].end;
        let targets: Vec<String> = end.normal_successors().iter().map(BlockId::to_string).collect();
        write!(out, "    {} -> [{}]", self::end(types, end), targets.join(", "))?;
        match end.unwind() {
            Some(edge) => writeln!(out, " unwind {} with {}", edge.block, edge.exit)?,
            None => writeln!(out)?,
        }
    }
    writeln!(out, "}}\n")
}

fn statement(types: &Types, statement: &Statement) -> String {
    match statement {
        Statement::Assign(dest, value) => format!("{dest} = {}", rvalue(types, value)),
        Statement::Bind { local, place, exclusive } => {
            format!("{local} = {} {place}", ["lend", "mut"][*exclusive as usize])
        }
        Statement::Low { op, args, results } => format!("{results:?} = {op:?}({})", list(args)),
        Statement::AllowThrow(ty) => format!("allow throw into {}", types.show(*ty)),
        Statement::Hold | Statement::Dead(_) => format!("{statement:?}"),
    }
}

fn rvalue(types: &Types, rvalue: &Rvalue) -> String {
    match rvalue {
        Rvalue::Use(value) => value.to_string(),
        Rvalue::Copy(place) => format!("copy {place}"),
        Rvalue::Move(place) => format!("move {place}"),
        Rvalue::Bits(place) => place.to_string(),
        Rvalue::Address(place) => format!("address of {place}"),
        Rvalue::Tag(place) => format!("tag of {place}"),
        Rvalue::BoxOf(place) => format!("box of {place}"),
        Rvalue::Aggregate(variant, args) => format!("variant {variant} ({})", list(args)),
        Rvalue::Function { def, env, .. } => format!("function {} with {env}", def.name(types)),
        Rvalue::Machine(def, args) | Rvalue::Frame(def, _, args) => format!("new {}({})", def.name(types), list(args)),
        Rvalue::ErrorRecord(ty, _) => format!("error record of {}", types.show(*ty)),
        Rvalue::Delegates(_) | Rvalue::CurrentFrame => format!("{rvalue:?}"),
    }
}

fn end(types: &Types, end: &End) -> String {
    match end {
        End::Goto(_) => "goto".into(),
        End::If(test, ..) => format!("if {test}"),
        End::Switch(value, cases, _) => format!("switch {value} {:?}", cases.iter().map(|c| c.0).collect::<Vec<_>>()),
        End::Call(call) => {
            let target = match &call.target {
                Target::Def(def) | Target::Outermost(def) => def.name(types),
                Target::Extern(func) => types.program.functions[*func].name.clone(),
                Target::Destructor(ty) => format!("{}.drop", types.show(*ty)),
                Target::Entry(local, entry) => format!("{local}.{entry:?}"),
            };
            format!("{} = {target}({})", call.dest, list(&call.args))
        }
        End::Drop(drop) => format!("drop {} {}", drop.place, list(drop.count.as_slice())),
        End::Check { failed, message, .. } => format!("panic {message:?} if {failed}"),
        End::Panic { message, .. } => format!("panic {message}"),
        End::Raise { exit, .. } => format!("raise {exit}"),
        End::Catch { exit, test, .. } => format!("catch {exit} if {test}"),
        End::Forward { exit, .. } => format!("forward {exit}"),
        End::Release { path, .. } => format!("release {path:?}"),
        End::Yield(pause) => format!("yield {:?}", pause.pause),
        End::Recurse { args, .. } => format!("recurse({})", list(args)),
        End::SwitchOut(_) => "switch out".into(),
        End::Return | End::Unwind | End::Finish | End::Unreachable => format!("{end:?}").to_lowercase(),
    }
}

fn list(operands: &[Operand]) -> String {
    operands.iter().map(Operand::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Operand::Const(Const::Scalar(_, bits)) => write!(out, "{bits}"),
            Operand::Const(Const::Site(_)) => write!(out, "site"),
            Operand::Const(Const::Zeroed(_)) => write!(out, "zeroed"),
            Operand::Const(Const::IsCounted(_)) => write!(out, "is counted"),
            Operand::Const(Const::SizeOf(_)) => write!(out, "size"),
            Operand::Const(Const::Elements(_, parts)) => write!(out, "{parts:?}"),
            Operand::Const(other) => write!(out, "{other:?}"),
            Operand::Read(local) => write!(out, "{local}"),
            Operand::Move(local) => write!(out, "move {local}"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.base {
            Base::Local(local) => write!(out, "{local}")?,
            Base::Global(global) => write!(out, "{global}")?,
        }
        self.path.iter().try_for_each(|step| match step {
            Step::Field(index) => write!(out, ".{index}"),
            Step::Payload { variant, field } => write!(out, ".{variant}:{field}"),
            Step::Deref => write!(out, ".*"),
        })
    }
}
