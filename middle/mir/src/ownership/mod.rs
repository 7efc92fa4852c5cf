//! Checks moves and loans, and leaves each owned value moved or dropped exactly once on every exit.
//!
//! Every unwind edge counts as live here, so what is accepted does not depend on effects.

mod elaborate;
mod last_uses;
mod loans;
mod moves;

use bide_syntax::Diagnostic;

use crate::idset::IdSet;
use crate::ir::{BlockId, Body, Local};
use crate::types::Types;

pub(crate) fn check(types: &Types, body: &mut Body, diagnostics: &mut Vec<Diagnostic>) {
    let order = body.postorder();
    last_uses::move_last_uses(types, body, &order);
    let loans = loans::Loans::collect(body, &order);
    loans.check(types, body, &order, diagnostics);
    let moves = moves::Moves::analyse(types, body, &order, |_| true);
    moves.check(types, body, &order, &loans, diagnostics);
    elaborate::drops(types, body, &order, &moves);
}

/// Makes the drops of `locals` exact again, after a later stage has added moves out of them. None may have a drop flag.
pub(crate) fn elaborate_again(types: &Types, body: &mut Body, postorder: &[BlockId], locals: &IdSet<Local>) {
    if !locals.is_empty() {
        let moves = moves::Moves::analyse(types, body, postorder, |local| locals.contains(local));
        elaborate::drops(types, body, postorder, &moves);
    }
}
