//! Turns the last copy out of a variable into a move, unless a drop could tell and `drop(x)` has not asked for it.

use smallvec::SmallVec;

use super::with_ancestors;
use crate::graph::{solve_backward, union_over};
use crate::idset::IdSet;
use crate::mir::*;
use crate::types::Types;

pub(super) fn turn_into_moves(types: &Types, body: &mut Body, order: &[BlockId]) {
    let candidates = candidates(types, body, order);
    if candidates.is_empty() {
        return;
    }
    let successors = |block: BlockId| body.blocks[block].end.successors();
    let live_in = solve_backward(order, successors, |block, live| walk(body, &candidates, block, live, |_, _| {}));
    let mut last = Vec::new();
    for &block in order {
        let mut live = union_over(&live_in, successors(block));
        walk(body, &candidates, block, &mut live, |index, live| {
            if let Some(local) = movable_source(types, body, &body.blocks[block].statements[index].0)
                && candidates.contains(local)
                && !live.contains(local)
            {
                last.push((block, index));
            }
        });
    }
    for (block, index) in last {
        if let Statement::Assign(_, rvalue) = &mut body.blocks[block].statements[index].0
            && let Rvalue::Copy(place) = rvalue
        {
            *rvalue = Rvalue::Move(place.clone());
        }
    }
}

fn candidates(types: &Types, body: &Body, order: &[BlockId]) -> IdSet<Local> {
    let statements = order.iter().flat_map(|&block| &body.blocks[block].statements);
    let mut found: IdSet<Local> =
        statements.filter_map(|(statement, _)| movable_source(types, body, statement)).collect();
    // A frame uses what it was lent without any statement saying so.
    for (local, decl) in &body.locals {
        if !decl.parents.is_empty() && types.is_frame(decl.ty) {
            with_ancestors(body, local, &mut |lent| found.remove(lent));
        }
    }
    found
}

fn movable_source(types: &Types, body: &Body, statement: &Statement) -> Option<Local> {
    let Statement::Assign(dest, Rvalue::Copy(place)) = statement else { return None };
    let decl = &body.locals[place.local()?];
    let part = |ty, &step: &Step| (matches!(step, Step::Field(_)) && types.splits(ty)).then(|| step.apply(types, ty));
    let ty = place.path.iter().try_fold(decl.ty, part)?;
    let (facts, is_dropped) =
        (types.facts(ty), dest.whole().is_some_and(|dest| body.locals[dest].role == Role::Dropped));
    place.local().filter(|_| {
        decl.kind == LocalKind::Owned && !decl.pinned && facts.needs_drop && (!facts.observable || is_dropped)
    })
}

/// Goes backward through a block, showing `after` what is live after each statement.
fn walk(
    body: &Body,
    candidates: &IdSet<Local>,
    block: BlockId,
    live: &mut IdSet<Local>,
    mut after: impl FnMut(usize, &IdSet<Local>),
) {
    let apply = |live: &mut IdSet<Local>, place: &Place, access: Access| match (place.whole(), access) {
        (Some(local), Access::Write) if body.locals[local].kind == LocalKind::Owned => live.remove(local),
        (Some(local), Access::Drop) if candidates.contains(local) => {}
        _ => place.local().into_iter().for_each(|local| {
            with_ancestors(body, local, &mut |used| _ = candidates.contains(used) && live.insert(used));
        }),
    };
    let block = &body.blocks[block];
    if let End::Call(call) = &block.end {
        live.remove(call.dest);
    }
    block.end.accesses(|place, access| apply(live, place, access));
    for (index, (statement, _)) in block.statements.iter().enumerate().rev() {
        after(index, live);
        let mut accesses = SmallVec::<[(Place, Access); 4]>::new();
        statement.accesses(|place, access| accesses.push((place.clone(), access)));
        accesses.iter().rev().for_each(|(place, access)| apply(live, place, *access));
    }
}
