//! Copy elision: borrows or moves a value where the program, as it is written, copies it.
//!
//! A copy costs only a reference count, but that count is atomic, and it makes the next write copy a whole buffer.
//!
//! The stage is optional. It runs on bodies that ownership has accepted, and touches only values whose drop no program
//! can observe, so it changes neither which programs are accepted nor what they do. All that it decides shows in the
//! MIR, where `verify` checks it without relying on the reasoning here.
//!
//! | step | what becomes of a copy |
//! |---|---|
//! | `calls` | It crosses a call, to the side where a later step may remove it. `callees` decides that for each function. |
//! | `moves` | It is an `Rvalue::Move`, if it is the last use of a variable. |
//! | `borrows` | It is an `Rvalue::Borrow`, if its source stays as it is for as long as it is used. |
//! | `takes` | It is an `Rvalue::Take`, if its source is overwritten or dropped before anything reads it again. |

mod borrows;
mod callees;
mod calls;
mod destinations;
mod moves;
mod results;
mod takes;

use crate::aliases::Aliases;
use crate::ir::{Body, Def, Statement};
pub(crate) use callees::{Callees, Lookup};

/// `body` must be free of errors and of type parameters.
pub(crate) fn elide_copies(lookup: &Lookup, def: &Def, body: &mut Body) {
    let types = lookup.types;
    if !body.locals.values().any(|local| types.is_plain_memory(local.ty)) {
        return;
    }
    // The steps add blocks, but they leave every call and loan in the block where it is now.
    let blocks = body.postorder();
    lookup.summarise_own(def, body, &blocks);
    let conventions = &lookup.conventions(def, body, &blocks);
    if let Some(own) = conventions.get(def) {
        calls::adapt_callee(types, body, own);
    }
    let getter_calls = calls::adapt_calls(body, &blocks, conventions);
    // Glue makes copies only for the sake of their counts.
    if def.owner().is_some() || matches!(def, Def::Adapter(_) | Def::Root(_)) {
        let mut aliases = Aliases::of(types, body, &blocks);
        moves::move_last_uses(types, body, &aliases);
        // A write through a raw pointer could change the source of a borrow without any statement showing it. A
        // debugger could look at a borrow after its last use, when its source may have changed.
        let is_debugged = types.program.is_debugged && has_marks(body);
        if !body.uses_pointers && !is_debugged {
            borrows::borrow_copies(types, body, &mut aliases, conventions, &getter_calls);
        }
        takes::take_dead_values(types, body, &aliases, &getter_calls);
    }
    calls::copy_kept_slices(types, body, &blocks, conventions);
}

fn has_marks(body: &Body) -> bool {
    body.blocks.values().flat_map(|block| &block.statements).any(|it| matches!(it.0, Statement::Mark { .. }))
}
