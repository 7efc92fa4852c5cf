//! Checks that a body is well formed, so that a fault of the compiler stops it instead of miscompiling a program.
//!
//! The checks share no analysis with the stages whose work they check.

mod borrows;
mod holds;
mod initialised;
mod lenders;
mod ownership;
mod structure;
mod takes;
mod typing;

use std::fmt;

use bide_types::ty::{Ty, TyKind};

use crate::ir::{BlockId, Body, Conventions, Def, print};
use crate::types::Types;

/// The first thing that was found wrong with a body.
#[derive(Debug)]
pub struct Fault {
    pub block: BlockId,
    pub message: String,
}

/// The outcome of a check within one block. The error is the message of a `Fault`.
type Checked = Result<(), String>;

/// Stops the compiler with an internal error if the body that `stage` has produced is not well formed.
pub fn assert_valid(types: &Types, def: &Def, body: &Body, conventions: &Conventions, stage: &str) {
    if let Err(fault) = verify(types, def, body, conventions) {
        let mut text = String::new();
        print(types, def, body, &mut text).expect("a string takes any text");
        panic!("the MIR of `{}` is invalid after {stage}: {fault}\n{text}", def.name(types));
    }
}

/// Checks a body whose drops have been elaborated and for which no error was reported.
pub fn verify(types: &Types, def: &Def, body: &Body, conventions: &Conventions) -> Result<(), Fault> {
    structure::check(types, body)?;
    let postorder = body.postorder();
    typing::check(types, def, body, &postorder, conventions)?;
    holds::check(body, &postorder)?;
    initialised::check(types, body, &postorder)?;
    ownership::check(types, def, body, &postorder)?;
    let lenders = lenders::Lenders::new(body, &postorder);
    borrows::check(types, def, body, &postorder, &lenders, conventions)?;
    takes::check(types, body, &postorder, &lenders)
}

/// Whether the type needs a drop whatever the type arguments are. A bare type parameter may be bound to numbers, whose
/// bits a generic body uses freely, so the rules for such values are checked only in each instance.
fn is_surely_counted(types: &Types, ty: Ty) -> bool {
    types.needs_drop(ty) && !matches!(ty.kind(), TyKind::Param(_))
}

fn in_block<T>(block: BlockId, checked: Result<T, String>) -> Result<T, Fault> {
    checked.map_err(|message| Fault { block, message })
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(message()) }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "in {}, {}", self.block, self.message)
    }
}
