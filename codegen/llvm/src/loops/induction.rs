//! Finds the induction variables of a loop: the values that change by a constant *stride* in each iteration.
//!
//! ```text
//!   header:  i    = phi(first, next)     a basic induction variable, with stride 1
//!            at   = items + 8 * i        a derived one, with stride 8
//!            end  = len - 1              a loop invariant, which counts as having stride 0
//!            item = load at              no stride
//!   latch:   next = i + 1
//! ```
//!
//! Invariant: a node with stride `s` has the value `first + n * s` in iteration `n`, in wrapping arithmetic, and `first`
//! can be computed before the loop without touching memory.

use cranelift_entity::SecondaryMap;
use inkwell::values::InstructionOpcode as Opcode;

use super::read::{Kind, Loop, Node};

/// With strides up to this, a value wraps at most once in a strip, so comparing its two ends shows whether it did.
const LARGEST_STRIDE: i64 = 1 << 20;

/// The stride of each node that has one. Only 64-bit integers and pointers have a stride other than zero.
pub(super) type Strides = SecondaryMap<Node, Option<i64>>;

pub(super) fn strides(scalar: &Loop) -> Strides {
    let mut strides = Strides::new();
    for (node, def) in &scalar.nodes {
        let stride = |index: usize| strides[def.args[index]];
        let constant = |index: usize| scalar.constant(def.args[index]);
        let induction = || match def.kind {
            Kind::Carried(..) => step(scalar, node),
            Kind::Offset | Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add) => Some(stride(0)? + stride(1)?),
            Kind::Binary(Opcode::Sub) | Kind::Checked(Opcode::Sub) => Some(stride(0)? - stride(1)?),
            Kind::Binary(Opcode::Mul) | Kind::Checked(Opcode::Mul) => stride(0)?.checked_mul(constant(1)?),
            Kind::Binary(Opcode::Shl) => stride(0)?.checked_mul(2i64.checked_pow(constant(1)?.try_into().ok()?)?),
            _ => None,
        };
        let is_word = def.ty.is_pointer_type() || def.ty.is_int_type() && def.ty.into_int_type().get_bit_width() == 64;
        strides[node] = match def.kind {
            Kind::Load | Kind::Store | Kind::Join(_) => None,
            // A kernel proves before each strip that an induction variable does not overflow. Of any other value it can
            // only speculate that.
            Kind::Overflowed => stride(0).map(|_| 0),
            // A variable shift may be poison if it is evaluated before the check that guards it.
            Kind::Binary(Opcode::Shl | Opcode::LShr | Opcode::AShr) if constant(1).is_none() => None,
            _ if def.args.iter().all(|&arg| strides[arg] == Some(0)) && !matches!(def.kind, Kind::Carried(..)) => {
                Some(0)
            }
            _ => induction().filter(|stride| is_word && stride.unsigned_abs() <= LARGEST_STRIDE as u64),
        };
    }
    strides
}

/// Returns the constant that each iteration adds to `carried`, if that is a basic induction variable.
fn step(scalar: &Loop, carried: Node) -> Option<i64> {
    let next = &scalar.nodes[scalar.nodes[carried].args[0]];
    match next.kind {
        _ if next.args.first() != Some(&carried) => None,
        Kind::Offset | Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add) => scalar.constant(next.args[1]),
        Kind::Checked(Opcode::Sub) => scalar.constant(next.args[1])?.checked_neg(),
        _ => None,
    }
}
