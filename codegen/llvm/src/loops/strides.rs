//! Finds the values of a loop that move by the same amount in each round.

use cranelift_entity::SecondaryMap;
use inkwell::values::InstructionOpcode as Opcode;

use super::read::{Kind, Loop, Node};

/// So that nothing moves far enough in one strip to wrap round twice.
const LARGEST_STRIDE: i64 = 1 << 20;

/// What a value gains in each round, for those that can be worked out before it. Only 64-bit ones move.
pub(super) type Strides = SecondaryMap<Node, Option<i64>>;

pub(super) fn strides(found: &Loop) -> Strides {
    let mut strides = Strides::new();
    for (node, def) in &found.nodes {
        let stride = |index: usize| strides[def.args[index]];
        let constant = |index: usize| found.constant(def.args[index]);
        let moving = || match def.kind {
            Kind::Carried(..) => step(found, node),
            Kind::Offset | Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add) => Some(stride(0)? + stride(1)?),
            Kind::Binary(Opcode::Sub) | Kind::Checked(Opcode::Sub) => Some(stride(0)? - stride(1)?),
            Kind::Binary(Opcode::Mul) | Kind::Checked(Opcode::Mul) => stride(0)?.checked_mul(constant(1)?),
            Kind::Binary(Opcode::Shl) => stride(0)?.checked_mul(2i64.checked_pow(constant(1)?.try_into().ok()?)?),
            _ => None,
        };
        let is_word = def.ty.is_pointer_type() || def.ty.is_int_type() && def.ty.into_int_type().get_bit_width() == 64;
        strides[node] = match def.kind {
            Kind::Load | Kind::Store | Kind::Join(_) => None,
            // A kernel proves ahead that a strided value does not overflow, but only guesses it of any other.
            Kind::Overflowed => stride(0).map(|_| 0),
            // It may be too far a shift, in a round that would not have made it.
            Kind::Binary(Opcode::Shl | Opcode::LShr | Opcode::AShr) if constant(1).is_none() => None,
            _ if def.args.iter().all(|&arg| strides[arg] == Some(0)) && !matches!(def.kind, Kind::Carried(..)) => {
                Some(0)
            }
            _ => moving().filter(|stride| is_word && stride.unsigned_abs() <= LARGEST_STRIDE as u64),
        };
    }
    strides
}

/// Of a counter.
fn step(found: &Loop, carried: Node) -> Option<i64> {
    let next = &found.nodes[found.nodes[carried].args[0]];
    match next.kind {
        _ if next.args.first() != Some(&carried) => None,
        Kind::Offset | Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add) => found.constant(next.args[1]),
        Kind::Checked(Opcode::Sub) => found.constant(next.args[1])?.checked_neg(),
        _ => None,
    }
}
