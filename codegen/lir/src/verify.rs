//! Checks what back ends take for granted:
//!
//! - every id exists, and every constant fits its type;
//! - names hold no NUL, and no two local or two exported definitions share one;
//! - just the imports lack a body, and a signature suits its convention and its hint;
//! - each instruction, call, branch and return has the right number and types of values;
//! - nothing jumps to the entry, and a switch's cases are distinct;
//! - tail calls go from fragment to fragment, and name no slot;
//! - the addresses in a datum lie inside it, apart from each other.

use std::collections::HashSet;

use cranelift_entity::EntityRef;

use crate::print::{instruction, list};
use crate::{
    AtomicOp, BinaryOp, Body, Convention, Conversion, Data, End, Function, Hint, Inst, Linkage, Module, Number, Op,
    ParamKind, Signature, Type, UnaryOp, Value,
};

type Outcome<T = ()> = Result<T, String>;

const MAX_PLAIN_RESULTS: usize = 5;

/// The error names the function or datum, and the instruction.
pub fn verify(module: &Module) -> Result<(), String> {
    let mut defined = HashSet::new();
    let mut check_name = |name: &String, linkage| {
        require(!name.contains('\0'), "its name holds a NUL")?;
        let fresh = linkage == Linkage::Import || defined.insert((name.clone(), linkage == Linkage::Local));
        require(fresh, "its name is defined twice")
    };
    for data in module.data.values() {
        check_name(&data.name, data.linkage)
            .and_then(|()| check_data(module, data))
            .map_err(|fault| format!("in data `{}`: {fault}", data.name))?;
    }
    for function in module.functions.values() {
        check_name(&function.name, function.linkage)
            .and_then(|()| check_function(module, function))
            .map_err(|fault| format!("in function `{}`: {fault}", function.name))?;
    }
    Ok(())
}

fn check_data(module: &Module, data: &Data) -> Outcome {
    let mut addresses = data.addresses.clone();
    addresses.sort_by_key(|address| address.0);
    let mut end = 0;
    for (offset, value) in addresses {
        require(is_global(module, value), "an address is not that of a function or datum")?;
        require(offset as usize >= end, "two addresses overlap")?;
        end = offset as usize + Type::Ptr.size() as usize;
    }
    require(end <= data.bytes.len(), "an address lies past its end")
}

fn is_global(module: &Module, value: Value) -> bool {
    match value {
        Value::Data(data, _) => module.data.is_valid(data),
        Value::Func(function) => module.functions.is_valid(function),
        Value::Var(_) | Value::Const(..) | Value::Slot(..) => false,
    }
}

fn check_function(module: &Module, function: &Function) -> Outcome {
    let signature = &function.signature;
    check_signature(signature)?;
    let first = signature.params.first().map(|param| param.ty);
    let suits_hint = match function.hint {
        Hint::Allocates => first == Some(Type::I64) && signature.results == [Type::Ptr],
        Hint::Frees => first == Some(Type::Ptr),
        Hint::None | Hint::Cold | Hint::Reports | Hint::Stops => true,
    };
    require(suits_hint, "its signature does not suit its hint")?;
    require(function.body.is_none() == (function.linkage == Linkage::Import), "just imports have no body")?;
    function.body.as_ref().map_or(Ok(()), |body| Checker { module, signature, body }.check_body())
}

fn check_signature(signature: &Signature) -> Outcome {
    for param in &signature.params {
        match param.kind {
            ParamKind::Normal => {}
            ParamKind::Signed => require(param.ty.is_integer(), "a signed parameter is not an integer")?,
            ParamKind::Exclusive(_) => require(param.ty == Type::Ptr, "an exclusive parameter is not a pointer")?,
        }
    }
    let suits = match signature.convention {
        Convention::C => signature.results.len() <= 1,
        Convention::Plain => signature.results.len() <= MAX_PLAIN_RESULTS,
        Convention::Fragment => *signature == Signature::fragment(),
    };
    if suits { Ok(()) } else { Err(format!("the signature {signature} breaks its convention")) }
}

struct Checker<'a> {
    module: &'a Module,
    signature: &'a Signature,
    body: &'a Body,
}

impl Checker<'_> {
    fn check_body(&self) -> Outcome {
        require(!self.body.blocks.is_empty(), "it has no entry block")?;
        let params = self.types(self.body.params.iter().copied().map(Value::Var))?;
        same("parameters", &params, &param_types(self.signature))?;
        for (id, block) in &self.body.blocks {
            for inst in &block.insts {
                self.check_inst(inst).map_err(|fault| format!("{id}: `{}`: {fault}", instruction(inst, self.body)))?;
            }
            self.check_end(&block.end).map_err(|fault| format!("{id}: `{}`: {fault}", block.end))?;
        }
        Ok(())
    }

    fn check_inst(&self, inst: &Inst) -> Outcome {
        let args = self.types(inst.args.iter().copied())?;
        let results = self.types(inst.results.iter().copied().map(Value::Var))?;
        let (signature, args) = match &inst.op {
            Op::Call(callee) => {
                (&self.module.functions.get(*callee).ok_or("the callee does not exist")?.signature, &args[..])
            }
            Op::CallIndirect(signature) => {
                check_signature(signature)?;
                self.check_callee(*inst.args.first().ok_or("there is no callee")?, signature.convention)?;
                (&**signature, &args[1..])
            }
            op if accepts(op, &args, &results) => return Ok(()),
            _ => return Err(format!("it cannot take ({}) and give ({})", list(args), list(results))),
        };
        same("arguments", args, &param_types(signature))?;
        same("results", &results, &signature.results)
    }

    fn check_callee(&self, callee: Value, convention: Convention) -> Outcome {
        require(callee.ty(&self.body.vars) == Type::Ptr, "the callee is not a pointer")?;
        let Value::Func(id) = callee else { return Ok(()) };
        require(self.module.functions[id].signature.convention == convention, "the callee has another convention")
    }

    fn check_end(&self, end: &End) -> Outcome {
        for target in end.targets() {
            require(self.body.blocks.is_valid(target), "a target does not exist")?;
            require(target.index() != 0, "it jumps to the entry")?;
        }
        let types = self.types(end.operands())?;
        match end {
            End::Jump(_) | End::Unreachable => Ok(()),
            End::Branch(..) => same("conditions", &types, &[Type::I8]),
            End::Switch(_, cases, _) => {
                require(types[0].is_integer(), "its subject is not an integer")?;
                let mut seen = HashSet::new();
                require(cases.iter().all(|case| fits(types[0], case.0)), "a case does not fit the subject's type")?;
                require(cases.iter().all(|case| seen.insert(case.0)), "a case is repeated")
            }
            End::Return(_) => same("results", &types, &self.signature.results),
            End::TailCall(callee, args) => {
                require(self.signature.convention == Convention::Fragment, "only a fragment makes tail calls")?;
                require(!args.iter().any(|arg| matches!(arg, Value::Slot(..))), "an argument points into a slot")?;
                self.check_callee(*callee, Convention::Fragment)?;
                same("arguments", &types[1..], &param_types(self.signature))
            }
        }
    }

    fn types(&self, values: impl Iterator<Item = Value>) -> Outcome<Vec<Type>> {
        let type_of = |value| {
            let valid = match value {
                Value::Var(var) => self.body.vars.is_valid(var),
                Value::Const(ty, bits) => fits(ty, bits),
                Value::Slot(slot, _) => self.body.slots.is_valid(slot),
                Value::Data(..) | Value::Func(_) => is_global(self.module, value),
            };
            if valid { Ok(value.ty(&self.body.vars)) } else { Err(format!("there is no value {value}")) }
        };
        values.map(type_of).collect()
    }
}

/// Whether an operation other than a call takes and gives these types.
fn accepts(op: &Op, args: &[Type], results: &[Type]) -> bool {
    use Type::{I8, I64, Ptr};
    match (op, args, results) {
        (Op::Copy, &[a], &[r]) => a == r,
        (Op::Unary(op), &[a], &[r]) => {
            let counts = matches!(op, UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros);
            a == r && if counts { a.is_integer() } else { a.is_float() }
        }
        (Op::Binary(op), &[a, b], &[r]) => {
            let floats = matches!(op, BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv);
            a == b && a == r && if floats { a.is_float() } else { a.is_integer() }
        }
        (Op::Checked { .. }, &[a, b], &[r, I8]) => a == b && a == r && a.is_integer(),
        (Op::Compare(_, number), &[a, b], [I8]) => a == b && a.is_float() == (*number == Number::Float),
        (Op::Convert(conversion), &[a], &[r]) => match conversion {
            Conversion::Bits => true,
            Conversion::SignExtend => a.is_integer() && r.is_integer() && a.size() < r.size(),
            Conversion::IntToFloat { .. } => a.is_integer() && r.is_float(),
            Conversion::FloatToInt { .. } => a.is_float() && r.is_integer(),
            Conversion::Float => a.is_float() && r.is_float(),
        },
        (Op::Select, &[I8, a, b], &[r]) => a == b && a == r,
        (Op::Offset | Op::Element(_), [Ptr, I64], [Ptr])
        | (Op::Load(_), [Ptr], [_])
        | (Op::Store(_), [Ptr, _], [])
        | (Op::MemMove, [Ptr, Ptr, I64], [])
        | (Op::StackPointer, [], [Ptr]) => true,
        (Op::Describe(variable), args, []) => args.len() == variable.offsets.as_ref().map_or(1, Vec::len),
        (Op::Atomic(AtomicOp::Load, _), [Ptr], &[ty]) | (Op::Atomic(AtomicOp::Store, _), &[Ptr, ty], []) => {
            !ty.is_float()
        }
        (Op::Atomic(AtomicOp::Swap | AtomicOp::Add, _), &[Ptr, a], &[r]) => a == r && !a.is_float(),
        (Op::Atomic(AtomicOp::CompareSwap, _), &[Ptr, a, b], &[r]) => a == b && a == r && !a.is_float(),
        _ => false,
    }
}

fn fits(ty: Type, bits: u64) -> bool {
    bits.unbounded_shr(ty.size() * 8) == 0
}

fn param_types(signature: &Signature) -> Vec<Type> {
    signature.params.iter().map(|param| param.ty).collect()
}

fn same(what: &str, found: &[Type], wanted: &[Type]) -> Outcome {
    if found == wanted { Ok(()) } else { Err(format!("the {what} are ({}), not ({})", list(found), list(wanted))) }
}

fn require(holds: bool, fault: &str) -> Outcome {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}
