//! The text form of a module, for `--emit lir` and for the verifier's messages. Nothing parses it.

use std::fmt::{Display, Formatter, Result, from_fn};

use crate::{Body, Data, End, Function, Hint, Inst, Linkage, Module, Op, Param, ParamKind, Signature, Type, Value};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for (id, data) in &self.data {
            writeln!(f, "{id} = {data}")?;
        }
        for (id, function) in &self.functions {
            write!(f, "\n{id} = ")?;
            write_function(f, function, Some(self))?;
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write_function(f, self, None)
    }
}

fn write_function(f: &mut Formatter, function: &Function, module: Option<&Module>) -> Result {
    write!(f, "{} fn {:?} {}", lower(function.linkage), function.name, function.signature)?;
    if function.hint != Hint::None {
        write!(f, " {}", lower(function.hint))?;
    }
    let Some(body) = &function.body else { return writeln!(f) };
    writeln!(f, " {{\n    params {}", list(&body.params))?;
    for (slot, size) in &body.slots {
        writeln!(f, "    {slot} = slot {size}")?;
    }
    for (id, block) in &body.blocks {
        writeln!(f, "  {id}:{}", if block.cold { " cold" } else { "" })?;
        for inst in &block.insts {
            write!(f, "    {}", instruction(inst, body))?;
            let callee = if let Op::Call(callee) = inst.op { Some(Value::Func(callee)) } else { None };
            end_line(f, callee.into_iter().chain(inst.args.iter().copied()), module)?;
        }
        write!(f, "    {}", block.end)?;
        end_line(f, block.end.operands(), module)?;
    }
    writeln!(f, "}}")
}

/// Ends a line with the names of the functions that it mentions.
fn end_line(f: &mut Formatter, values: impl Iterator<Item = Value>, module: Option<&Module>) -> Result {
    for value in values {
        if let Value::Func(id) = value
            && let Some(function) = module.and_then(|module| module.functions.get(id))
        {
            write!(f, "  ; {}", function.name)?;
        }
    }
    writeln!(f)
}

pub(crate) fn instruction(inst: &Inst, body: &Body) -> impl Display {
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
            Linkage::Import => {}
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
            Op::Copy | Op::Select | Op::Offset | Op::MemMove | Op::StackPointer => f.write_str(&lower(self)),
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
            Op::Describe(variable) => write!(f, "describe {}", variable.name),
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

pub(crate) fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn displacement(offset: i32) -> impl Display {
    from_fn(move |f| if offset == 0 { Ok(()) } else { write!(f, "{offset:+}") })
}

fn lower(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}
