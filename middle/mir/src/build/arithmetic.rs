//! Operators and conversions on numbers, with their checks, and comparisons on every type.

use bide_lir::{self as lir, BinaryOp as Low, CheckedOp, Comparison, Conversion, Number, Op};
use bide_types::hir::{BinaryOp, ExprId, ExprKind, UnaryOp};
use bide_types::items::Callee;
use bide_types::lang::{LangFn, TraitMethod};
use bide_types::ty::{FloatTy, IntTy, Ty, TyKind};

use super::Builder;
use crate::ir::*;

const CHAR: IntTy = IntTy { bits: 32, signed: false };
const OUT_OF_RANGE: &str = "the value does not fit the type that it is converted to";

/// The machine type of a number, `bool`, `char` or pointer.
pub fn scalar_type(ty: Ty) -> Option<lir::Type> {
    Some(match ty.kind() {
        TyKind::Int(IntTy { bits: 8, .. }) | TyKind::Bool => lir::Type::I8,
        TyKind::Int(IntTy { bits: 16, .. }) => lir::Type::I16,
        TyKind::Int(IntTy { bits: 32, .. }) | TyKind::Char => lir::Type::I32,
        TyKind::Int(_) => lir::Type::I64,
        TyKind::Float(FloatTy::F32) => lir::Type::F32,
        TyKind::Float(FloatTy::F64) => lir::Type::F64,
        TyKind::Ptr(_) => lir::Type::Ptr,
        _ => return None,
    })
}

pub(super) fn number(ty: Ty) -> Number {
    match ty.kind() {
        TyKind::Int(IntTy { signed: true, .. }) => Number::Signed,
        TyKind::Float(_) => Number::Float,
        _ => Number::Unsigned,
    }
}

/// The integer type that holds `ty`. A type parameter, in a body that is only being checked, counts as `int`.
fn integer(ty: Ty) -> IntTy {
    match ty.kind() {
        TyKind::Int(int) => *int,
        TyKind::Char => CHAR,
        TyKind::Bool => IntTy { bits: 8, signed: false },
        _ => IntTy::INT,
    }
}

pub(super) fn integer_constant(ty: Ty, value: i128) -> Const {
    if number(ty) == Number::Float {
        return float_constant(ty, value as f64);
    }
    Const::Scalar(scalar_type(ty).unwrap_or(lir::Type::I64), value as u64 & (u64::MAX >> (64 - integer(ty).bits)))
}

pub(super) fn float_constant(ty: Ty, value: f64) -> Const {
    match ty.kind() {
        TyKind::Float(FloatTy::F32) => Const::Scalar(lir::Type::F32, (value as f32).to_bits().into()),
        _ => Const::Scalar(lir::Type::F64, value.to_bits()),
    }
}

pub(super) fn literal(ty: Ty, value: i128) -> Operand {
    Operand::Const(integer_constant(ty, value))
}

impl Builder<'_> {
    fn check(&mut self, failed: Operand, message: &'static str) {
        let (next, unwind) = (self.new_block(), self.edge());
        self.end(End::Check { failed, message, next, unwind }, next);
    }

    pub(super) fn test(&mut self, how: Comparison, left: Operand, right: Operand, ty: Ty) -> Operand {
        self.low(Op::Compare(how, number(ty)), [left, right], Ty::bool())
    }

    fn check_that(&mut self, value: &Operand, failing: Comparison, limit: i128, ty: Ty, message: &'static str) {
        let failed = self.test(failing, value.clone(), literal(ty, limit), ty);
        self.check(failed, message);
    }

    pub(super) fn not(&mut self, value: Operand) -> Operand {
        self.low(Op::Binary(Low::Xor), [value, Operand::bool(true)], Ty::bool())
    }

    pub(super) fn increment(&mut self, local: Local) {
        let one = literal(self.body.locals[local].ty, 1);
        self.low_into(Op::Binary(Low::Add), [Operand::Read(local), one], &[local]);
    }

    pub(super) fn unary(&mut self, dest: Local, op: UnaryOp, operand: ExprId) {
        let (value, ty) = (self.value(operand), self.ty(operand));
        let result = match op {
            UnaryOp::Neg if number(ty) == Number::Float => self.low(Op::Unary(lir::UnaryOp::FNeg), [value], ty),
            UnaryOp::Neg => self.checked(CheckedOp::Sub, literal(ty, 0), value, ty, "overflow in negation"),
            UnaryOp::Not if ty == Ty::bool() => self.not(value),
            UnaryOp::Not => self.low(Op::Binary(Low::Xor), [value, literal(ty, -1)], ty),
        };
        self.store(dest, result);
    }

    pub(super) fn binary(&mut self, dest: Local, whole: ExprId, op: BinaryOp, left: ExprId, right: ExprId) {
        let how = match op {
            BinaryOp::Eq => Comparison::Eq,
            BinaryOp::Ne => Comparison::Ne,
            BinaryOp::Lt => Comparison::Lt,
            BinaryOp::Le => Comparison::Le,
            BinaryOp::Gt => Comparison::Gt,
            BinaryOp::Ge => Comparison::Ge,
            _ => {
                let (left, right) = ((self.value(left), self.ty(left)), (self.value(right), self.ty(right)));
                let result = self.arithmetic(op, left, right);
                return self.store(dest, result);
            }
        };
        if let Some(result) = self.divisibility(how, left, right) {
            return self.store(dest, result);
        }
        let (first, second) = (self.lent_argument(left, whole), self.lent_argument(right, whole));
        let (first, second) = (self.pass(first), self.pass(second));
        let result = self.compare(how, first, second, self.ty(left));
        self.store(dest, result);
    }

    /// `x % 5 == 0` and its like. Multiplying by an odd number's inverse takes its multiples to their quotients, and so
    /// all else out of that range. LLVM knows this too, but not once it has reduced a loop's arithmetic.
    fn divisibility(&mut self, how: Comparison, left: ExprId, right: ExprId) -> Option<Operand> {
        let (&ExprKind::Binary(BinaryOp::Rem, dividend, divisor), ExprKind::Int(0)) =
            (&self.expr(left).kind, &self.expr(right).kind)
        else {
            return None;
        };
        let (&ExprKind::Int(divisor @ 3..), int) = (&self.expr(divisor).kind, Ty::int()) else { return None };
        if self.ty(left) != int || divisor % 2 == 0 || !matches!(how, Comparison::Eq | Comparison::Ne) {
            return None;
        }
        // Each round of Newton's method doubles the bits that are right, from three.
        let (odd, most) = (divisor as u64, i128::from(i64::MAX) / divisor);
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        let dividend = self.value(dividend);
        let quotient = self.low(Op::Binary(Low::Mul), [dividend, literal(int, inverse.into())], int);
        let shifted = self.low(Op::Binary(Low::Add), [quotient, literal(int, most)], int);
        let how = if how == Comparison::Eq { Comparison::Le } else { Comparison::Gt };
        Some(self.low(Op::Compare(how, Number::Unsigned), [shifted, literal(int, 2 * most)], Ty::bool()))
    }

    /// Compares two lent values.
    pub(super) fn compare(&mut self, how: Comparison, left: Operand, right: Operand, ty: Ty) -> Operand {
        if scalar_type(ty).is_some() {
            return self.test(how, left, right, ty);
        }
        // Unordered values compare as greater both ways round, so only "less" can be trusted.
        let (how, left, right) = match how {
            Comparison::Gt => (Comparison::Lt, right, left),
            Comparison::Ge => (Comparison::Le, right, left),
            _ => (how, left, right),
        };
        if let Comparison::Eq | Comparison::Ne = how {
            let equal = self.call_trait(TraitMethod::Eq, ty, vec![left, right]);
            return if how == Comparison::Eq { equal } else { self.not(equal) };
        }
        let order = self.call_trait(TraitMethod::Cmp, ty, vec![left, right]);
        self.test(how, order, Operand::int(0), Ty::int())
    }

    pub(super) fn call_trait(&mut self, method: TraitMethod, ty: Ty, args: Vec<Operand>) -> Operand {
        let callee = Callee { func: self.types.program.trait_method(method), args: vec![ty] };
        let result = self.temporary(self.types.result(&callee));
        self.call_function(result, &callee, args);
        Operand::Read(result)
    }

    pub(super) fn arithmetic(&mut self, op: BinaryOp, (left, ty): (Operand, Ty), right: (Operand, Ty)) -> Operand {
        let (right, right_ty) = right;
        let low = match (op, number(ty)) {
            (BinaryOp::Add, Number::Float) => Low::FAdd,
            (BinaryOp::Sub, Number::Float) => Low::FSub,
            (BinaryOp::Mul, Number::Float) => Low::FMul,
            (BinaryOp::Div, Number::Float) => Low::FDiv,
            (BinaryOp::Rem, Number::Float) => {
                return Operand::Read(self.call_lang(LangFn::FloatRemainder, &[ty], [left, right]));
            }
            (BinaryOp::Add, _) => return self.checked(CheckedOp::Add, left, right, ty, "overflow in addition"),
            (BinaryOp::Sub, _) => return self.checked(CheckedOp::Sub, left, right, ty, "overflow in subtraction"),
            (BinaryOp::Mul, _) => return self.checked(CheckedOp::Mul, left, right, ty, "overflow in multiplication"),
            (BinaryOp::Div | BinaryOp::Rem, _) => self.division(op, &left, &right, ty),
            (BinaryOp::BitAnd, _) => Low::And,
            (BinaryOp::BitOr, _) => Low::Or,
            (BinaryOp::BitXor, _) => Low::Xor,
            (_, kind) => {
                let width = literal(right_ty, integer(ty).bits.into());
                let too_far =
                    self.low(Op::Compare(Comparison::Ge, Number::Unsigned), [right.clone(), width], Ty::bool());
                self.check(too_far, "overflow in shift");
                let amount = self.low(Op::Convert(Conversion::Bits), [right], ty);
                let shift = if op == BinaryOp::Shl {
                    Low::Shl
                } else if kind == Number::Signed {
                    Low::SShr
                } else {
                    Low::UShr
                };
                return self.low(Op::Binary(shift), [left, amount], ty);
            }
        };
        self.low(Op::Binary(low), [left, right], ty)
    }

    fn checked(&mut self, op: CheckedOp, left: Operand, right: Operand, ty: Ty, message: &'static str) -> Operand {
        let results = [self.temporary(ty), self.temporary(Ty::bool())];
        self.low_into(Op::Checked { op, signed: integer(ty).signed }, [left, right], &results);
        self.check(Operand::Read(results[1]), message);
        Operand::Read(results[0])
    }

    /// Checks the operands, and gives the operation.
    fn division(&mut self, op: BinaryOp, left: &Operand, right: &Operand, ty: Ty) -> Low {
        let int = integer(ty);
        let is_safe =
            matches!(right, Operand::Const(Const::Scalar(_, bits)) if (1..=int.max()).contains(&(*bits).into()));
        if !is_safe {
            self.check_that(right, Comparison::Eq, 0, ty, "division by zero");
        }
        if !is_safe && int.signed {
            let least = self.test(Comparison::Eq, left.clone(), literal(ty, int.min()), ty);
            let negating = self.test(Comparison::Eq, right.clone(), literal(ty, -1), ty);
            let both = self.low(Op::Binary(Low::And), [least, negating], Ty::bool());
            self.check(both, "overflow in division");
        }
        match (op, int.signed) {
            (BinaryOp::Div, true) => Low::SDiv,
            (BinaryOp::Div, false) => Low::UDiv,
            (_, true) => Low::SRem,
            (_, false) => Low::URem,
        }
    }

    pub(super) fn convert(&mut self, dest: Local, operand: ExprId, to: Ty) {
        let (mut value, mut from) = (self.value(operand), self.ty(operand));
        if matches!(to.kind(), TyKind::Dyn(..)) && from != to {
            return self.make_object(dest, value, [to, from]);
        }
        if let Some((ty, numbers)) = self.types.adt(from).and_then(|adt| adt.numbers.as_ref()) {
            let (variant, number) = (self.in_local(value, from), self.temporary(*ty));
            self.each_variant(&variant.into(), |this, variant| {
                this.store(number, literal(*ty, numbers[variant.unwrap_or(0) as usize]));
            });
            (value, from) = (Operand::Read(number), *ty);
        }
        let conversion = match (number(from), number(to)) {
            _ if from == to => return self.store(dest, value),
            (Number::Float, Number::Float) => Conversion::Float,
            (kind, Number::Float) => Conversion::IntToFloat { signed: kind == Number::Signed },
            (Number::Float, kind) => {
                self.check_float_fits(&value, from, integer(to));
                let conversion = Conversion::FloatToInt { signed: kind == Number::Signed };
                (value, from) = (self.low(Op::Convert(conversion), [value], to), to);
                Conversion::Bits
            }
            _ => {
                let (source, target) = (integer(from), integer(to));
                if source.min() < target.min() {
                    self.check_that(&value, Comparison::Lt, target.min(), from, OUT_OF_RANGE);
                }
                if source.max() > target.max() {
                    self.check_that(&value, Comparison::Gt, target.max(), from, OUT_OF_RANGE);
                }
                Conversion::Bits
            }
        };
        let conversion = if conversion == Conversion::Bits { bits_conversion(from, to) } else { conversion };
        let result = self.low(Op::Convert(conversion), [value], to);
        if *to.kind() == TyKind::Char {
            // Folds the surrogates onto the top of the range, so that one comparison finds all that is no character.
            let folded = self.low(Op::Binary(Low::Xor), [result.clone(), literal(to, 0xD800)], to);
            let shifted = self.low(Op::Binary(Low::Sub), [folded, literal(to, 0x800)], to);
            self.check_that(&shifted, Comparison::Ge, 0x11_0000 - 0x800, to, "the value is not a Unicode character");
        }
        self.store(dest, result);
    }

    /// Both limits are zero or powers of two, so the float type holds them exactly. NaN fails both tests.
    fn check_float_fits(&mut self, value: &Operand, from: Ty, target: IntTy) {
        let whole = self.low(Op::Unary(lir::UnaryOp::Trunc), [value.clone()], from);
        let above = self.test(Comparison::Ge, whole.clone(), literal(from, target.min()), from);
        let below = self.test(Comparison::Lt, whole, literal(from, target.max() + 1), from);
        let fits = self.low(Op::Binary(Low::And), [above, below], Ty::bool());
        let failed = self.not(fits);
        self.check(failed, OUT_OF_RANGE);
    }
}

/// The conversion that keeps the low bits, and extends a signed integer by its sign.
pub(super) fn bits_conversion(from: Ty, to: Ty) -> Conversion {
    let widens = matches!(to.kind(), TyKind::Int(_) | TyKind::Char) && integer(to).bits > integer(from).bits;
    if widens && number(from) == Number::Signed { Conversion::SignExtend } else { Conversion::Bits }
}
