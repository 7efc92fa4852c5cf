//! Checks what back ends take for granted:
//!
//! - every id exists, and every constant fits its type;
//! - names hold no NUL, and no two local or two exported definitions share one;
//! - just the imports lack a body, and a signature suits its convention and its hint;
//! - each instruction, call, branch and return has the right number and types of values;
//! - every path to a read of a variable sets it first, unless the body lists it in `may_be_unset`;
//! - nothing jumps to the entry, and a switch's cases are distinct;
//! - tail calls go from fragment to fragment, and name no slot;
//! - the addresses in a datum lie inside it, apart from each other.

use std::collections::HashSet;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::print::{instruction, list};
use crate::{
    AtomicOp, BinaryOp, Body, Convention, Conversion, Data, End, Function, Hint, Inst, Linkage, Module, Number, Op,
    Operation, ParamKind, Signature, Symbols, Type, UnaryOp, UnsetRead, Value,
};

/// The error describes the fault.
pub type Outcome<T = ()> = Result<T, String>;
pub type Types = SmallVec<[Type; 16]>;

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

fn is_global(symbols: &dyn Symbols, value: Value) -> bool {
    match value {
        Value::Data(data, _) => symbols.has_data(data),
        Value::Func(function) => symbols.function(function).is_some(),
        Value::Var(_) | Value::Const(..) | Value::Slot(..) => false,
    }
}

fn check_function(module: &Module, function: &Function) -> Outcome {
    let signature = &function.signature;
    check_signature(signature)?;
    let first = signature.params.first().map(|param| param.ty);
    let suits_hint = match function.hint {
        Hint::Piece { .. } => function.linkage == Linkage::Local,
        Hint::Allocates => first == Some(Type::I64) && signature.results == [Type::Ptr],
        Hint::Frees => first == Some(Type::Ptr),
        Hint::None | Hint::Once | Hint::Apart | Hint::Cold | Hint::Panics | Hint::Reports | Hint::Stops => true,
    };
    require(suits_hint, "its signature does not suit its hint")?;
    let has_right_body =
        function.linkage == Linkage::Elsewhere || function.body.is_some() == function.linkage.is_defined();
    require(has_right_body, "just imports have no body")?;
    let Some(body) = &function.body else { return Ok(()) };
    let checker = Checker { symbols: module, signature, body };
    checker.check_body(|inst| checker.check_op(&inst.op, inst))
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
        Convention::C | Convention::Variadic { .. } => signature.results.len() <= 1,
        Convention::Plain => signature.results.len() <= MAX_PLAIN_RESULTS,
        Convention::Fragment => *signature == Signature::fragment(),
    };
    if suits { Ok(()) } else { Err(format!("the signature {signature} breaks its convention")) }
}

/// Checks one body, whatever its operations are.
pub struct Checker<'a, O> {
    pub symbols: &'a dyn Symbols,
    pub signature: &'a Signature,
    pub body: &'a Body<O>,
}

impl<O: Operation> Checker<'_, O> {
    /// Checks the parameters, the terminators and definition before use, and each instruction with `check_inst`.
    pub fn check_body(&self, check_inst: impl Fn(&Inst<O>) -> Outcome) -> Outcome {
        require(!self.body.blocks.is_empty(), "it has no entry block")?;
        let params = self.types(self.body.params.iter().copied().map(Value::Var))?;
        same("parameters", &params, &param_types(self.signature))?;
        for (id, block) in &self.body.blocks {
            for inst in &block.insts {
                check_inst(inst).map_err(|fault| format!("{id}: `{}`: {fault}", instruction(inst, self.body)))?;
            }
            self.check_end(&block.end).map_err(|fault| format!("{id}: `{}`: {fault}", block.end))?;
        }
        match self.body.unset_reads().first() {
            Some(UnsetRead { var, block }) => Err(format!("{block}: {var} is read before it is set, on some path")),
            None => Ok(()),
        }
    }

    /// Checks that an instruction's arguments and results suit `op`.
    pub fn check_op(&self, op: &Op, inst: &Inst<O>) -> Outcome {
        let (args, results) = self.types_of(inst)?;
        let (signature, args) = match op {
            Op::Call(callee) => (self.symbols.function(*callee).ok_or("the callee does not exist")?.1, &args[..]),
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

    /// Checks that an instruction's arguments and results have just these types.
    pub fn check_types(&self, inst: &Inst<O>, params: &[Type], results: &[Type]) -> Outcome {
        let found = self.types_of(inst)?;
        same("arguments", &found.0, params)?;
        same("results", &found.1, results)
    }

    /// The types of an instruction's arguments, and of its results.
    pub fn types_of(&self, inst: &Inst<O>) -> Outcome<(Types, Types)> {
        Ok((self.types(inst.args.iter().copied())?, self.types(inst.results.iter().copied().map(Value::Var))?))
    }

    fn check_callee(&self, callee: Value, convention: Convention) -> Outcome {
        require(callee.ty(&self.body.vars) == Type::Ptr, "the callee is not a pointer")?;
        let Value::Func(id) = callee else { return Ok(()) };
        let agrees = self.symbols.function(id).is_some_and(|(_, signature)| signature.convention == convention);
        require(agrees, "the callee has another convention")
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

    fn types(&self, values: impl Iterator<Item = Value>) -> Outcome<Types> {
        let type_of = |value| {
            let valid = match value {
                Value::Var(var) => self.body.vars.is_valid(var),
                Value::Const(ty, bits) => fits(ty, bits),
                Value::Slot(slot, _) => self.body.slots.is_valid(slot),
                Value::Data(..) | Value::Func(_) => is_global(self.symbols, value),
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
        (Op::Unlikely, &[I8], &[I8]) => true,
        (Op::BytesWithin, &[I64, I64, I8, I8], &[Type::I16]) => true,
        (Op::Select, &[I8, a, b], &[r]) => a == b && a == r,
        (Op::Offset | Op::Element(_), [Ptr, I64], [Ptr])
        | (Op::Load(_), [Ptr], [_])
        | (Op::Store(_), [Ptr, _], [])
        | (Op::MemMove, [Ptr, Ptr, I64], [])
        | (Op::StackPointer, [], [Ptr]) => true,
        (Op::Describe(scene), args, []) => {
            args.len() == scene.variables.iter().filter(|it| it.1).map(|it| it.0.argument_count()).sum()
        }
        (Op::Atomic(AtomicOp::Load, _), [Ptr], &[ty]) | (Op::Atomic(AtomicOp::Store, _), &[Ptr, ty], []) => {
            !ty.is_float()
        }
        (Op::Atomic(AtomicOp::Add, _), &[Ptr, a], &[r]) => a == r && !a.is_float(),
        (Op::Atomic(AtomicOp::CompareSwap, _), &[Ptr, a, b], &[r]) => a == b && a == r && !a.is_float(),
        _ => false,
    }
}

fn fits(ty: Type, bits: u64) -> bool {
    bits.unbounded_shr(ty.size() * 8) == 0
}

fn param_types(signature: &Signature) -> Types {
    signature.params.iter().map(|param| param.ty).collect()
}

fn same(what: &str, found: &[Type], wanted: &[Type]) -> Outcome {
    if found == wanted { Ok(()) } else { Err(format!("the {what} are ({}), not ({})", list(found), list(wanted))) }
}

pub fn require(holds: bool, fault: &str) -> Outcome {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}
