//! Turns into moves those last uses of copyable values that must not be copies, whether or not copies are elided.
//!
//! The language promises that `drop(x)` drops `x` itself when `x` is not used again. And an exit has one owner on its
//! way through the library, which hands it from function to function and must not count it at each step.

use crate::aliases::Aliases;
use crate::ir::*;
use crate::liveness::{Liveness, RawPointers};
use crate::types::Types;

pub(super) fn move_last_uses(types: &Types, body: &mut Body, postorder: &[BlockId]) {
    // The library calls `forget(x)` precisely in order to go on using a raw pointer into `x`.
    move_if_last(types, body, postorder, RawPointers::Ignore, |body, copy| {
        body.locals[copy.dest].role == Role::Dropped
    });
    move_if_last(types, body, postorder, RawPointers::KeepAlive, |body, copy| {
        copy.source.local().is_some_and(|local| body.locals[local].ty == types.exit)
    });
}

fn move_if_last(
    types: &Types,
    body: &mut Body,
    postorder: &[BlockId],
    pointers: RawPointers,
    is_wanted: impl Fn(&Body, &CopyAt) -> bool,
) {
    let copies = body.copies(postorder).filter(|copy| is_wanted(body, copy) && body.can_move_from(types, copy.source));
    let mut uses: Vec<(Point, Place)> = copies.map(|copy| (copy.point, copy.source.clone())).collect();
    if uses.is_empty() {
        return;
    }
    let aliases = Aliases::of(types, body, postorder);
    uses.retain(|(_, place)| aliases.exclusive_place(types, body, place).is_some());
    let liveness = Liveness::new(types, body, postorder, &aliases, uses.iter().map(|it| &it.1), pointers);
    for (point, place) in liveness.last_uses(&uses) {
        body.replace_rvalue(point, Rvalue::Move(place));
    }
}
