//! Decides which functions a unit offers to later ones, to be lowered again there and inlined.
//!
//! A copy costs each unit that names the function, and ties that unit to the function's body, so only those that
//! inlining or fusion is likely to want are offered.

use bide_lir::{Hint, Linkage};
use bide_support::Optimisation;

use crate::ir::rewrite::size;
use crate::ir::{Func, Inline, Kind, Program};

pub(crate) fn is_worth_copying(program: &Program, func: &Func, size: usize) -> bool {
    match func.kind {
        Kind::Generator(_) => program.does(Optimisation::Fusion) && size <= 1200,
        Kind::Plain | Kind::Waiting if func.hint == Hint::None => {
            size <= match func.inline {
                Inline::Always if !program.thorough => 12,
                _ if !program.thorough => 3,
                Inline::IfSmall => 50,
                _ => 600,
            }
        }
        _ => false,
    }
}

pub(crate) fn is_worth_copying_for_back_end(program: &Program, func: &Func) -> bool {
    let is_copy = func.linkage == Linkage::Elsewhere && !func.body.blocks.is_empty();
    is_copy && program.thorough && func.kind == Kind::Plain && size(&func.body) <= 50
}
