//! Checks that each loan is bound, and each value that needs no drop is set, before it is read.
//!
//! A local that is live at the entry, and is no parameter, is read before it is set on some path. `ownership` makes
//! the same check for the values that need a drop, since it can tell the paths apart by their drop flags.

use bide_types::ty::Ty;
use smallvec::SmallVec;

use super::{Fault, in_block, require};
use crate::graph::solve_backward;
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

pub(super) fn check(types: &Types, body: &Body, postorder: &[BlockId]) -> Result<(), Fault> {
    let is_checked = |local: Local| {
        let decl = &body.locals[local];
        let is_plain = !types.needs_drop(decl.ty) && ![Ty::void(), Ty::never()].contains(&decl.ty);
        let is_given = body.params.contains(&local) || body.machine.is_some_and(|it| it.contains(local));
        (decl.kind != LocalKind::Owned || is_plain) && !is_given && !body.guarded.contains(local)
    };
    let checked: IdSet<Local> = body.locals.keys().filter(|&local| is_checked(local)).collect();
    let successors = |block: BlockId| body.blocks[block].end.successors();
    let live = solve_backward(postorder, successors, |block, live| walk(body, &body.blocks[block], &checked, live));
    let message = |local| format!("{local} may be read before it is set");
    live[ENTRY].iter().try_for_each(|local| in_block(ENTRY, require(false, || message(local))))
}

/// Turns the locals that are live at the end of a block into those that are live at its start.
fn walk(body: &Body, block: &Block, checked: &IdSet<Local>, live: &mut IdSet<Local>) {
    let apply = |live: &mut IdSet<Local>, place: &Place, access| {
        let Some(local) = place.local().filter(|&local| checked.contains(local)) else { return };
        match (body.locals[local].kind, access) {
            // Taking the address is how the library has a local filled in.
            (LocalKind::Owned | LocalKind::Borrowed, Access::Write | Access::Address) => live.remove(local),
            _ => _ = live.insert(local),
        }
    };
    match &block.end {
        End::Call(call) => apply(live, &call.dest.into(), Access::Write),
        End::Return => apply(live, &RESULT.into(), Access::Read),
        _ => {}
    }
    block.end.accesses(|place, access| apply(live, place, access));
    for (statement, _) in block.statements.iter().rev() {
        if let Statement::Bind { local, .. } = statement {
            live.remove(*local);
        }
        let mut accesses = SmallVec::<[(Place, Access); 4]>::new();
        statement.accesses(|place, access| accesses.push((place.clone(), access)));
        accesses.iter().rev().for_each(|(place, access)| apply(live, place, *access));
    }
}
