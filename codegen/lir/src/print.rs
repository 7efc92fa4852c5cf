//! The text form of a module, for `--emit lir` and for the verifier's messages. Nothing parses it.

use std::fmt::{Display, Formatter, Result, from_fn};

use crate::{
    Body, Data, End, Function, Hint, Inst, Linkage, Module, Op, Operation, Param, ParamKind, Signature, Symbols, Type,
    Value,
};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (id, data) in &self.data {
            writeln!(f, "{id} = {data}")?;
        }
        for (id, function) in &self.functions {
            write!(f, "\n{id} = ")?;
            write_function(f, function, self)?;
        }
        Ok(())
    }
}

fn write_function(f: &mut Formatter, function: &Function, module: &Module) -> Result {
    write!(f, "{} fn {:?} {}", lower(function.linkage), function.name, function.signature)?;
    if function.hint != Hint::None {
        write!(f, " {}", function.hint)?;
    }
    match &function.body {
        Some(body) => write_body(f, body, module),
        None => writeln!(f),
    }
}

/// Writes a body in braces, to follow its function's heading.
pub fn write_body(f: &mut Formatter, body: &Body<impl Operation>, symbols: &dyn Symbols) -> Result {
    writeln!(f, " {{\n    params {}", list(&body.params))?;
    if !body.may_be_unset.is_empty() {
        writeln!(f, "    may be unset {}", list(body.may_be_unset.iter()))?;
    }
    for (slot, size) in &body.slots {
        writeln!(f, "    {slot} = slot {size}")?;
    }
    for (id, block) in &body.blocks {
        writeln!(f, "  {id}:{}", if block.cold { " cold" } else { "" })?;
        for inst in &block.insts {
            write!(f, "    {}", instruction(inst, body))?;
            end_line(f, inst.op.function().map(Value::Func).into_iter().chain(inst.args.iter().copied()), symbols)?;
        }
        write!(f, "    {}", block.end)?;
        end_line(f, block.end.operands(), symbols)?;
    }
    writeln!(f, "}}")
}

/// Ends a line with the names of the functions that it mentions.
fn end_line(f: &mut Formatter, values: impl Iterator<Item = Value>, symbols: &dyn Symbols) -> Result {
    for value in values {
        if let Value::Func(id) = value
            && let Some((name, _)) = symbols.function(id)
        {
            write!(f, "  ; {name}")?;
        }
    }
    writeln!(f)
}

pub(crate) fn instruction<O: Operation>(inst: &Inst<O>, body: &Body<O>) -> impl Display {
    from_fn(move |f| {
        if !inst.results.is_empty() {
            let typed = inst.results.iter().map(|&var| match body.vars.get(var) {
                Some(ty) => format!("{var}: {ty}"),
                None => var.to_string(),
            });
            write!(f, "{} = ", list(typed))?;
        }
        write!(f, "{}{}{}", inst.op, if inst.args.is_empty() { "" } else { " " }, list(&inst.args))
    })
}

impl Display for Data {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{} {} {:?}", lower(self.linkage), if self.writable { "data" } else { "const" }, self.name)?;
        match self.linkage {
            Linkage::Import | Linkage::Elsewhere => {}
            _ if self.bytes.iter().all(|&byte| byte == 0) => write!(f, " zeros({})", self.bytes.len())?,
            _ => write!(f, " \"{}\"", self.bytes.escape_ascii())?,
        }
        self.addresses.iter().try_for_each(|(offset, value)| write!(f, ", {value} at {offset}"))
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}({})", lower(self.convention), list(&self.params))?;
        if self.results.is_empty() { Ok(()) } else { write!(f, " -> ({})", list(&self.results)) }
    }
}

impl Display for Param {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.kind {
            ParamKind::Normal => write!(f, "{}", self.ty),
            kind => write!(f, "{} {}", lower(kind), self.ty),
        }
    }
}

impl Display for Hint {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&lower(self))
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&lower(self))
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match *self {
            Value::Var(var) => write!(f, "{var}"),
            Value::Const(Type::F32, bits) => write!(f, "{:?}_f32", f32::from_bits(bits as u32)),
            Value::Const(Type::F64, bits) => write!(f, "{:?}_f64", f64::from_bits(bits)),
            Value::Const(ty, bits) => write!(f, "{}_{ty}", bits as i64),
            Value::Slot(slot, offset) => write!(f, "{slot}{}", displacement(offset)),
            Value::Data(data, offset) => write!(f, "{data}{}", displacement(offset)),
            Value::Func(function) => write!(f, "{function}"),
        }
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Op::Copy | Op::Unlikely | Op::Select | Op::BytesWithin | Op::Offset | Op::MemMove | Op::StackPointer => {
                f.write_str(&lower(self))
            }
            Op::Unary(op) => f.write_str(&lower(op)),
            Op::Binary(op) => f.write_str(&lower(op)),
            Op::Checked { op, signed } => write!(f, "checked.{}{}", if *signed { 's' } else { 'u' }, lower(op)),
            Op::Compare(comparison, number) => write!(f, "{}.{}", lower(comparison), lower(number)),
            Op::Convert(conversion) => f.write_str(&lower(conversion)),
            Op::Element(kind) => write!(f, "element.{kind}"),
            Op::Load(offset) => write!(f, "load{}", displacement(*offset)),
            Op::Store(offset) => write!(f, "store{}", displacement(*offset)),
            Op::Atomic(op, ordering) => write!(f, "atomic.{}.{}", lower(op), lower(ordering)),
            Op::Call(callee) => write!(f, "call {callee}"),
            Op::Describe(scene) => {
                f.write_str(if scene.is_stop { "stop" } else { "describe" })?;
                scene.variables.iter().filter(|it| it.1).try_for_each(|it| write!(f, " {}", it.0.name))
            }
            Op::CallIndirect(signature) => write!(f, "call_indirect {signature}"),
        }
    }
}

impl Display for End {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            End::Jump(target) => write!(f, "jump {target}"),
            End::Branch(condition, then, otherwise) => write!(f, "branch {condition}, {then}, {otherwise}"),
            End::Switch(value, cases, default) => {
                let cases = cases.iter().map(|(case, target)| format!("{case}: {target}"));
                write!(f, "switch {value} [{}] else {default}", list(cases))
            }
            End::Return(values) if values.is_empty() => write!(f, "return"),
            End::Return(values) => write!(f, "return {}", list(values)),
            End::TailCall(callee, args) => write!(f, "tailcall {callee}({})", list(args)),
            End::Unreachable => write!(f, "unreachable"),
        }
    }
}

/// Joins the items with commas.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn displacement(offset: i32) -> impl Display {
    from_fn(move |f| if offset == 0 { Ok(()) } else { write!(f, "{offset:+}") })
}

fn lower(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
