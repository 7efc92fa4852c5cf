//! Turns the last copy out of a variable or its field into a move, unless a drop could tell and `drop(x)` has not asked
//! for it.

use cranelift_entity::{EntityRef, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::origins::{Origins, lent_to_frames};
use crate::graph::{solve_backward, union_over};
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Source(u32);
entity_impl!(Source);

/// The places that are copied and could be moved, by their local.
type Sources = FxHashMap<Local, SmallVec<[(Place, Source); 1]>>;

pub(super) fn turn_into_moves(types: &Types, body: &mut Body, order: &[BlockId], origins: &Origins) {
    let sources = sources(types, body, order);
    if sources.is_empty() {
        return;
    }
    let successors = |block: BlockId| body.blocks[block].end.successors();
    let live_in =
        solve_backward(order, successors, |block, live| walk(body, origins, &sources, block, live, |_, _| {}));
    let mut last = Vec::new();
    for &block in order {
        let mut live = union_over(&live_in, successors(block));
        walk(body, origins, &sources, block, &mut live, |index, live| {
            if let Some(place) = movable_source(types, body, &body.blocks[block].statements[index].0)
                && overlapping(&sources, place).any(|(other, source)| other == place && !live.contains(*source))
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

fn sources(types: &Types, body: &Body, order: &[BlockId]) -> Sources {
    let (mut found, mut count, lent) = (Sources::default(), 0, lent_to_frames(types, body));
    for (statement, _) in order.iter().flat_map(|&block| &body.blocks[block].statements) {
        if let Some(place) = movable_source(types, body, statement)
            && let Some(local) = place.local().filter(|&local| !lent.contains(local))
            && overlapping(&found, place).all(|(other, _)| other != place)
        {
            found.entry(local).or_default().push((place.clone(), Source::new(count)));
            count += 1;
        }
    }
    found
}

fn overlapping<'s>(sources: &'s Sources, place: &Place) -> impl Iterator<Item = &'s (Place, Source)> {
    let of_local = place.local().and_then(|local| sources.get(&local));
    of_local.into_iter().flatten().filter(move |(other, _)| other.overlaps(place))
}

fn movable_source<'b>(types: &Types, body: &Body, statement: &'b Statement) -> Option<&'b Place> {
    let Statement::Assign(dest, Rvalue::Copy(place)) = statement else { return None };
    let decl = &body.locals[place.local()?];
    let part = |ty, &step: &Step| (matches!(step, Step::Field(_)) && types.splits(ty)).then(|| step.apply(types, ty));
    let ty = place.path.iter().try_fold(decl.ty, part)?;
    let (facts, is_dropped) =
        (types.facts(ty), dest.whole().is_some_and(|dest| body.locals[dest].role == Role::Dropped));
    (decl.kind == LocalKind::Owned && !decl.pinned && facts.needs_drop && (!facts.observable || is_dropped))
        .then_some(place)
}

/// Goes backward through a block, showing `after` what is live after each statement.
fn walk(
    body: &Body,
    origins: &Origins,
    sources: &Sources,
    block: BlockId,
    live: &mut IdSet<Source>,
    mut after: impl FnMut(usize, &IdSet<Source>),
) {
    let apply = |live: &mut IdSet<Source>, place: &Place, access: Access| {
        let owner = place.whole().filter(|&local| body.locals[local].kind == LocalKind::Owned);
        match (owner, access) {
            (Some(_), Access::Write) => overlapping(sources, place).for_each(|found| live.remove(found.1)),
            (Some(local), Access::Drop) if sources.contains_key(&local) => {}
            _ => origins.visit(body, place, &mut |used| {
                overlapping(sources, used).for_each(|found| _ = live.insert(found.1));
            }),
        }
    };
    let block = &body.blocks[block];
    if let End::Call(call) = &block.end {
        overlapping(sources, &call.dest.into()).for_each(|found| live.remove(found.1));
    }
    block.end.accesses(|place, access| apply(live, place, access));
    for (index, (statement, _)) in block.statements.iter().enumerate().rev() {
        after(index, live);
        let mut accesses = SmallVec::<[(Place, Access); 4]>::new();
        statement.accesses(|place, access| accesses.push((place.clone(), access)));
        accesses.iter().rev().for_each(|(place, access)| apply(live, place, *access));
    }
}
