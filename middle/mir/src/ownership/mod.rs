//! Checks moves and loans, and leaves each owned value moved or dropped exactly once on every exit.
//!
//! Every unwind edge counts as live here, so what is accepted does not depend on effects.

mod elaborate;
mod last_use;
mod loans;
mod moves;
mod origins;
mod slices;
mod views;

use bide_syntax::Diagnostic;

use crate::ir::{Body, Local};
use crate::types::Types;
pub(crate) use slices::{Borrowers, Callees};

pub(crate) fn check(
    types: &Types,
    body: &mut Body,
    is_users: bool,
    callees: Callees,
    diagnostics: &mut Vec<Diagnostic>,
    verify: impl Fn(&Body, &str),
) {
    let order = body.postorder();
    let origins = origins::Origins::of(body, &order);
    last_use::turn_into_moves(types, body, &order, &origins);
    let loans = loans::Loans::collect(body, &order);
    loans.check(types, body, &order, diagnostics);
    let moves = moves::Moves::analyse(types, body, &order);
    moves.check(types, body, &order, &loans, diagnostics);
    elaborate::drops(types, body, &order, &moves);
    if !diagnostics.is_empty() {
        return;
    }
    verify(body, "ownership");
    if types.elides && is_users {
        views::make_views(types, body, &origins, callees);
        verify(body, "copy elision");
    }
}

/// Visits `local`, and each local that a use of it keeps in use.
fn with_ancestors(body: &Body, local: Local, visit: &mut impl FnMut(Local)) {
    visit(local);
    for &parent in &body.locals[local].parents {
        with_ancestors(body, parent, visit);
    }
}
