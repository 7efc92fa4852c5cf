//! Works out what is constant: for one instruction, and for variables over a whole body.

use bide_lir::{self as lir, BinaryOp, BlockId, CheckedOp, Comparison, Conversion, End, Number, Type, Value, Var};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::ir::rewrite::insts;
use crate::ir::{Body, Inst, Op};

/// What a variable holds wherever it has a value at all.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Known {
    /// No assignment gives it a value.
    #[default]
    Nothing,
    /// A constant, a fixed address, or a parameter that is never assigned.
    Always(Value),
    Varies,
}

/// Propagates constants without regard to control flow. `assumed` gives values to the results of some instructions.
pub(super) fn known_values(body: &Body, assumed: &FxHashMap<Var, Value>) -> SecondaryMap<Var, Known> {
    let mut known = SecondaryMap::with_capacity(body.vars.len());
    body.params.iter().for_each(|&param| known[param] = Known::Always(Value::Var(param)));
    for &result in insts(body).flat_map(|inst| &inst.results) {
        if known[result] != Known::Nothing {
            known[result] = Known::Varies;
        }
    }
    let mut again = true;
    while std::mem::take(&mut again) {
        for inst in insts(body).filter(|inst| inst.op != Op::Undefined) {
            for (position, &result) in inst.results.iter().enumerate() {
                if known[result] == Known::Varies {
                    continue;
                }
                let found = match assumed.get(&result) {
                    Some(&value) => Known::Always(value),
                    None => evaluate(inst, position, &known, &body.vars),
                };
                if found != Known::Nothing && found != known[result] {
                    known[result] = if known[result] == Known::Nothing { found } else { Known::Varies };
                    again = true;
                }
            }
        }
    }
    known
}

fn evaluate(inst: &Inst, position: usize, known: &SecondaryMap<Var, Known>, vars: &PrimaryMap<Var, Type>) -> Known {
    if !is_foldable(&inst.op) {
        return Known::Varies;
    }
    let mut args = lir::Values::new();
    for &arg in &inst.args {
        args.push(match arg {
            Value::Var(var) => match known[var] {
                Known::Always(value) => value,
                // Choosing between a value and nothing is not nothing.
                Known::Nothing if inst.op == Op::Low(lir::Op::Select) => return Known::Varies,
                other => return other,
            },
            other => other,
        });
    }
    fold(&inst.op, &args, position, vars[inst.results[position]], vars).map_or(Known::Varies, Known::Always)
}

pub(super) fn is_foldable(op: &Op) -> bool {
    use lir::Op::*;
    matches!(op, Op::Low(Copy | Offset | Element(_) | Binary(_) | Checked { .. } | Compare(..) | Convert(_) | Select))
}

/// The value of one result, of type `ty`, if it is simply a constant or an argument.
pub(super) fn fold(op: &Op, args: &[Value], position: usize, ty: Type, vars: &PrimaryMap<Var, Type>) -> Option<Value> {
    use Value::{Const, Data, Func, Slot};
    let Op::Low(op) = op else { return None };
    let constant = |bits: u64| Some(Const(ty, truncate(bits, ty)));
    match (op, args) {
        (lir::Op::Copy, &[value]) | (lir::Op::Offset, &[value, Const(_, 0)]) => Some(value),
        (lir::Op::Offset | lir::Op::Element(_), &[Slot(slot, at), Const(_, by)]) => {
            Some(Slot(slot, at.checked_add((by as i64).try_into().ok()?)?))
        }
        (lir::Op::Offset | lir::Op::Element(_), &[Data(data, at), Const(_, by)]) => {
            Some(Data(data, at.checked_add((by as i64).try_into().ok()?)?))
        }
        (lir::Op::Select, &[Const(_, test), yes, no]) => Some(if test != 0 { yes } else { no }),
        (lir::Op::Convert(Conversion::Bits), &[value]) if value.ty(vars) == ty => Some(value),
        (lir::Op::Convert(Conversion::Bits), &[Const(_, bits)]) => constant(bits),
        (lir::Op::Convert(Conversion::SignExtend), &[Const(from, bits)]) => constant(signed(bits, from) as u64),
        (
            lir::Op::Compare(how @ (Comparison::Eq | Comparison::Ne), _),
            [Slot(..) | Data(..) | Func(_), Const(_, 0)],
        ) => constant((*how == Comparison::Ne).into()),
        (&lir::Op::Compare(how, number), &[Const(of, a), Const(_, b)]) if number != Number::Float => {
            let order = if number == Number::Signed { signed(a, of).cmp(&signed(b, of)) } else { a.cmp(&b) };
            constant(u64::from(match how {
                Comparison::Eq => order.is_eq(),
                Comparison::Ne => order.is_ne(),
                Comparison::Lt => order.is_lt(),
                Comparison::Le => order.is_le(),
                Comparison::Gt => order.is_gt(),
                Comparison::Ge => order.is_ge(),
            }))
        }
        (&lir::Op::Checked { op, signed: is_signed }, &[Const(of, a), Const(_, b)]) => {
            let wide = |bits| if is_signed { i128::from(signed(bits, of)) } else { i128::from(bits) };
            let exact = match op {
                CheckedOp::Add => wide(a) + wide(b),
                CheckedOp::Sub => wide(a) - wide(b),
                CheckedOp::Mul => wide(a).checked_mul(wide(b))?,
            };
            constant(if position == 0 { exact as u64 } else { (wide(truncate(exact as u64, of)) != exact).into() })
        }
        (lir::Op::Binary(BinaryOp::And | BinaryOp::Mul), [_, Const(_, 0)] | [Const(_, 0), _]) => constant(0),
        (lir::Op::Binary(BinaryOp::Mul), &[value, Const(_, 1)]) => Some(value),
        (lir::Op::Binary(op), &[Const(_, a), Const(_, b)]) => constant(match op {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Shl => a.checked_shl(b.try_into().ok()?)?,
            BinaryOp::UShr => a.checked_shr(b.try_into().ok()?)?,
            _ => return None,
        }),
        _ => None,
    }
}

/// Where a block goes, if what it tests is `value`.
pub(super) fn destination(end: &End, value: Value) -> Option<BlockId> {
    match (end, value) {
        (&End::Branch(_, yes, no), Value::Const(_, test)) => Some(if test != 0 { yes } else { no }),
        (&End::Branch(_, yes, no), _) if yes == no => Some(yes),
        (End::Switch(_, cases, default), Value::Const(_, bits)) => {
            Some(cases.iter().find(|case| case.0 == bits).map_or(*default, |case| case.1))
        }
        (End::Switch(_, cases, default), _) if cases.iter().all(|case| case.1 == *default) => Some(*default),
        _ => None,
    }
}

fn truncate(bits: u64, ty: Type) -> u64 {
    bits & (u64::MAX >> (64 - 8 * ty.size()))
}

fn signed(bits: u64, ty: Type) -> i64 {
    let unused = 64 - 8 * ty.size();
    ((bits << unused) as i64) >> unused
}
