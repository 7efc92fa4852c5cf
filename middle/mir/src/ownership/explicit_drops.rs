//! Makes `drop(x)` drop `x` itself, and not a copy of it, when `x` is copyable and is not used again.
//!
//! The language promises this, so it is done whether or not copies are elided.

use crate::aliases::Aliases;
use crate::ir::*;
use crate::liveness::{Liveness, RawPointers};
use crate::types::Types;

pub(super) fn move_last_uses(types: &Types, body: &mut Body, postorder: &[BlockId]) {
    let is_dropped = |dest: Local| body.locals[dest].role == Role::Dropped;
    let copies = body.copies(postorder).filter(|copy| is_dropped(copy.dest) && body.can_move_from(types, copy.source));
    let mut uses: Vec<(Point, Place)> = copies.map(|copy| (copy.point, copy.source.clone())).collect();
    if uses.is_empty() {
        return;
    }
    let aliases = Aliases::of(types, body, postorder);
    uses.retain(|(_, place)| aliases.exclusive_place(types, body, place).is_some());
    // The library calls `forget(x)` precisely in order to go on using a raw pointer into `x`.
    let liveness = Liveness::new(types, body, postorder, &aliases, uses.iter().map(|it| &it.1), RawPointers::Ignore);
    for (point, place) in liveness.last_uses(&uses) {
        body.replace_rvalue(point, Rvalue::Move(place));
    }
}
