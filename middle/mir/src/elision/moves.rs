//! Turns the last copy out of a variable, or out of one of its fields, into a move.

use crate::aliases::Aliases;
use crate::idset::IdSet;
use crate::ir::*;
use crate::liveness::{Liveness, RawPointers};
use crate::ownership;
use crate::types::Types;

pub(super) fn move_last_uses(types: &Types, body: &mut Body, aliases: &Aliases) {
    let postorder = body.postorder();
    // The drops of each variable that is moved from are elaborated again, which would give these a second flag.
    let flagged: IdSet<Local> = body.drop_flags.iter().filter_map(|flag| flag.place.local()).collect();
    let movable = |copy: CopyAt| {
        let place = aliases.exclusive_place(types, body, copy.source)?;
        let local = place.local().filter(|&local| !flagged.contains(local))?;
        // Moving a field splits the drop of the whole variable, so all of it must be unobservable.
        (types.is_plain_memory(body.locals[local].ty) && body.can_move_from(types, &place))
            .then_some((copy.point, place))
    };
    let uses: Vec<(Point, Place)> = body.copies(&postorder).filter_map(movable).collect();
    if uses.is_empty() {
        return;
    }
    let liveness = Liveness::new(types, body, &postorder, aliases, uses.iter().map(|it| &it.1), RawPointers::KeepAlive);
    let last_uses = liveness.last_uses(&uses);
    let moved: IdSet<Local> = last_uses.iter().filter_map(|(_, place)| place.local()).collect();
    for (point, place) in last_uses {
        body.replace_rvalue(point, Rvalue::Move(place));
    }
    ownership::elaborate_again(types, body, &postorder, &moved);
}
