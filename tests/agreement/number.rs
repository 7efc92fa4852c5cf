//! Writes arithmetic, conversions and the literals at the edges of each kind of number.

use crate::program::Generator;
use crate::types::{INT, Integer, Type};

const FLOATS: &str = "0.0 -0.0 1.0 -1.0 0.5 -0.9 0.1 2.5 127.5 -128.5 255.9 256.0 65535.5 16777217.0 2147483648.0 \
    -2147483649.0 4294967296.0 9223372036854775808.0 -9223372036854775808.0 18446744073709551616.0 3.4e38 1.0e-45";
const DOUBLES: &str = "1.7976931348623157e308 5.0e-324 9007199254740993.0 4294967295.5 -1.0e300";

impl Generator {
    pub fn integer_value(&mut self, integer: Integer) -> i128 {
        let (min, max) = (integer.min(), integer.max());
        let near = match self.rng.u8(0..8) {
            0 => min,
            1 => max,
            2 => self.pick(&[1, -1]) << self.rng.u32(..integer.bits),
            3 | 4 => self.rng.i128(min..=max),
            5 => 0,
            _ => self.rng.i128(-9..40),
        };
        (near + self.pick(&[-1, 0, 0, 1])).clamp(min, max)
    }

    pub fn float_value(&mut self, bits: u32) -> String {
        let edges = if bits == 64 && self.chance(20) { DOUBLES } else { FLOATS };
        if self.chance(50) {
            self.pick(&edges.split(' ').collect::<Vec<_>>()).to_owned()
        } else {
            format!("{:.3}", self.rng.f64() * 200.0 - 100.0)
        }
    }

    pub fn integer_operation(&mut self, integer: Integer) -> String {
        let ty = &Type::Integer(integer);
        let (name, operator) = self.pick(&[("add", "+"), ("sub", "-"), ("mul", "*"), ("div", "/"), ("rem", "%")]);
        let kind = self.rng.u8(0..if self.recovers { 16 } else { 12 });
        match kind {
            0 | 1 => return self.conversion_that_fits(integer),
            12.. => return self.checked(ty, operator),
            _ => {}
        }
        let left = self.expression(ty);
        match kind {
            2 => format!("({left} {} {})", self.pick(&["&", "|", "^"]), self.expression(ty)),
            3 => format!("({left} {} ({} & {}))", self.pick(&["<<", ">>"]), self.expression(ty), integer.bits - 1),
            4 => format!("({left} {} (({} & {}) | 1))", self.pick(&["/", "%"]), self.expression(ty), integer.max()),
            5 => {
                let constant = Some(self.integer_value(integer)).filter(|value| !matches!(value, -1 | 0));
                format!("({left} {} {})", self.pick(&["/", "%"]), constant.unwrap_or(7))
            }
            6 => format!("({left}.checked_{name}({}) ?? {})", self.expression(ty), self.expression(ty)),
            7 => format!("{ty}({left}.{}())", self.pick(&["count_ones", "leading_zeros", "trailing_zeros"])),
            8 => format!("{left}.{}({})", self.pick(&["rotate_left", "wrapping_shr"]), self.expression(&INT)),
            9 => format!("(!{left})"),
            _ => {
                let family = self.pick(&["wrapping", "wrapping", "saturating"]);
                format!("{left}.{family}_{}({})", self.pick(&["add", "sub", "mul"]), self.expression(ty))
            }
        }
    }

    pub fn float_operation(&mut self, ty: &Type) -> String {
        match self.rng.u8(0..8) {
            0 | 1 => {
                let from = self.number();
                format!("{ty}({})", self.expression(&from))
            }
            2 => format!("{}.{}()", self.expression(ty), self.pick(&["abs", "sqrt", "floor", "ceil", "trunc"])),
            3 => format!("(-{})", self.expression(ty)),
            _ => format!("({} {} {})", self.expression(ty), self.pick(&["+", "-", "*", "/", "%"]), self.expression(ty)),
        }
    }

    fn conversion_that_fits(&mut self, to: Integer) -> String {
        let (ty, from) = (Type::Integer(to), self.scalar());
        let value = self.expression(&from);
        match from {
            Type::Integer(from) if from.min() >= to.min() && from.max() <= to.max() => format!("{ty}({value})"),
            Type::Integer(from) => format!("{ty}({value} & {})", from.max().min(to.max())),
            // `max` turns a NaN into the bound.
            Type::Float(_) => format!("{ty}({value}.max({}.0).min({}.0))", to.min(), to.max() / 4 * 3),
            Type::Char => format!("{ty}(u32({value}) & 127)"),
            Type::Str => format!("{ty}({value}.len() & 127)"),
            _ => format!("{ty}({value})"),
        }
    }

    /// An operation that may panic. Most are recovered on the spot, so that the code after them runs.
    fn checked(&mut self, ty: &Type, operator: &str) -> String {
        let operation = self.enclosed(false, |g| match g.rng.u8(0..8) {
            0..3 => {
                let from = g.number();
                format!("{ty}({})", g.expression(&from))
            }
            3 => format!("({} {} {})", g.expression(ty), g.pick(&["<<", ">>"]), g.expression(ty)),
            4 if matches!(ty, Type::Integer(Integer { signed: true, .. })) => format!("(-{})", g.expression(ty)),
            _ => format!("({} {operator} {})", g.expression(ty), g.expression(ty)),
        });
        if self.chance(8) { operation } else { format!("(attempt(|| {operation}) ?? {})", self.expression(ty)) }
    }

    fn number(&mut self) -> Type {
        if self.chance(60) { self.integer() } else { Type::Float(self.pick(&[32, 64])) }
    }
}
