//! Finds the bits that a variable never has, so that a fragment can say so again after loading it.
//!
//! A back end sees one fragment at a time. Without this, a value that has been through the context could be anything,
//! and arithmetic on it would need the overflow checks that the same loop without a wait does not.

use bide_lir::{self as lir, BinaryOp, Type, Value, Var};
use cranelift_entity::SecondaryMap;

use crate::ir::rewrite::insts;
use crate::ir::{Body, Cursor, Inst, Op};

/// The bits that each variable may have.
pub(super) struct Masks(SecondaryMap<Var, u64>);

/// A mask that is still growing after this many iterations comes from a long chain, and is given up.
const ITERATIONS: usize = 8;

impl Masks {
    pub fn unknown() -> Masks {
        Masks(SecondaryMap::with_default(u64::MAX))
    }

    pub fn of(body: &Body) -> Masks {
        let mut masks = Masks(SecondaryMap::new());
        body.params.iter().for_each(|&param| masks.0[param] = u64::MAX);
        for _ in 0..ITERATIONS {
            let mut grew = false;
            for inst in insts(body) {
                let mask = masks.of_result(inst);
                for &result in &inst.results {
                    grew |= mask & !masks.0[result] != 0;
                    masks.0[result] |= mask;
                }
            }
            if !grew {
                return masks;
            }
        }
        Masks::unknown()
    }

    /// Masks `var`, which has just been loaded, if that can remove an overflow check. A variable that fits a byte is a
    /// flag or a state, on which no check depends.
    pub fn restate(&self, cursor: &mut Cursor, var: Var) {
        if cursor.body.vars[var] == Type::I64 && (256..u64::MAX >> 2).contains(&self.0[var]) {
            let args = [Value::Var(var), Value::Const(Type::I64, self.0[var])];
            cursor.emit(Op::Low(lir::Op::Binary(BinaryOp::And)), args, [var]);
        }
    }

    fn of_value(&self, value: Value) -> u64 {
        match value {
            Value::Var(var) => self.0[var],
            Value::Const(_, bits) => bits,
            Value::Slot(..) | Value::Data(..) | Value::Func(_) => u64::MAX,
        }
    }

    fn of_result(&self, inst: &Inst) -> u64 {
        let arg = |index: usize| self.of_value(inst.args[index]);
        match (&inst.op, inst.args.get(1)) {
            (Op::Undefined, _) => 0,
            (Op::Low(lir::Op::Copy), _) => arg(0),
            (Op::Low(lir::Op::Binary(BinaryOp::And)), _) => arg(0) & arg(1),
            (Op::Low(lir::Op::Binary(BinaryOp::Or | BinaryOp::Xor)), _) => arg(0) | arg(1),
            (Op::Low(lir::Op::Binary(BinaryOp::UShr)), Some(&Value::Const(_, by @ ..64))) => arg(0) >> by,
            _ => u64::MAX,
        }
    }
}
