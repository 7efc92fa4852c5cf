//! Drop elaboration: makes each drop release exactly what its place still holds.
//!
//! The drop of a value that has surely moved is removed. A value that has moved on some paths only gets a drop flag, and
//! one whose fields have moved is dropped field by field.

use bide_syntax::Span;
use bide_types::ty::Ty;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::moves::{Moves, Part};
use crate::ir::*;
use crate::types::Types;

type Flags = IndexMap<Part, Local, FxBuildHasher>;

/// A drop of a place that may not hold the whole of its value.
struct PartialDrop {
    block: BlockId,
    drop: Drop,
    /// The parts that may hold a value which needs a drop, in order of declaration.
    held: Vec<Held>,
}

#[derive(Clone, Copy)]
struct Held {
    part: Part,
    on_every_path: bool,
}

pub(super) fn drops(types: &Types, body: &mut Body, order: &[BlockId], moves: &Moves) {
    let partial: Vec<PartialDrop> = order.iter().filter_map(|&block| partial_drop(types, body, block, moves)).collect();
    let mut flags = Flags::default();
    for held in partial.iter().flat_map(|drop| &drop.held).filter(|held| !held.on_every_path) {
        flags.entry(held.part).or_insert_with(|| body.new_temporary(Ty::bool(), LocalKind::Owned));
    }
    body.drop_flags.extend(flags.iter().map(|(&part, &local)| DropFlag { local, place: moves.parts[part].clone() }));
    // The drops that replace these clear their own flags, so `maintain` must not see them.
    partial.iter().for_each(|drop| body.blocks[drop.block].end = End::Unreachable);
    if !flags.is_empty() {
        maintain(body, order, moves, &flags);
    }
    for PartialDrop { block, drop, held } in partial {
        let span = body.blocks[block].span;
        // The chain is built from the last part to the first. If one part's drop fails, a second chain drops the rest.
        let (mut next, mut unwinding) = (drop.next, drop.unwind.block);
        for (index, &Held { part, on_every_path }) in held.iter().enumerate().rev() {
            let unwind = Edge { block: unwinding, ..drop.unwind };
            let one = Drop { place: moves.parts[part].clone(), next, unwind, ..drop.clone() };
            let flag = flags.get(&part).copied();
            if index > 0 {
                let later =
                    Drop { next: unwinding, unwind: Edge { merges: true, ..unwind }, path: Path::Held, ..one.clone() };
                unwinding = drop_part(body, later, flag, on_every_path, span);
            }
            next = drop_part(body, one, flag, on_every_path, span);
        }
        body.blocks[block].end = End::Goto(next);
    }
}

fn partial_drop(types: &Types, body: &Body, block: BlockId, moves: &Moves) -> Option<PartialDrop> {
    let End::Drop(drop) = &body.blocks[block].end else { return None };
    moves.within(&drop.place).next()?;
    let mut found = None;
    moves.walk(body, block, |touch, state| {
        if touch.access == Access::Drop && moves.within(touch.place).any(|part| !state.surely.contains(part)) {
            let needs_drop = |&part: &Part| types.needs_drop(body.place_ty(types, &moves.parts[part]));
            let parts = moves.within(touch.place).filter(|&part| state.maybe.contains(part)).filter(needs_drop);
            let held = parts.map(|part| Held { part, on_every_path: state.surely.contains(part) }).collect();
            found = Some(PartialDrop { block, drop: (**drop).clone(), held });
        }
    });
    found
}

fn set(flag: Local, value: bool, span: Span) -> (Statement, Span) {
    (Statement::Assign(flag.into(), Rvalue::Use(Operand::bool(value))), span)
}

/// Returns a block that drops one part, after testing its flag unless the part surely holds a value.
fn drop_part(body: &mut Body, drop: Drop, flag: Option<Local>, is_sure: bool, span: Span) -> BlockId {
    let (skip, statements) = (drop.next, flag.map(|flag| set(flag, false, span)).into_iter().collect());
    let dropping = body.blocks.push(Block { statements, end: End::Drop(Box::new(drop)), span });
    match flag.filter(|_| !is_sure) {
        Some(flag) => {
            body.blocks.push(Block { statements: Vec::new(), end: End::If(Operand::Read(flag), dropping, skip), span })
        }
        None => dropping,
    }
}

/// Inserts the statements that keep each flag equal to whether its part holds a value.
fn maintain(body: &mut Body, order: &[BlockId], moves: &Moves, flags: &Flags) {
    let changes = |place: &Place, access, span, into: &mut Vec<(Statement, Span)>| {
        if matches!(access, Access::Move | Access::Drop | Access::Write) {
            let affected = moves.within(place).filter_map(|part| flags.get(&part));
            into.extend(affected.map(|&flag| set(flag, access == Access::Write, span)));
        }
    };
    let is_parameter = |part: Part| moves.parts[part].local().is_some_and(|local| body.params.contains(&local));
    let initial = |span| flags.iter().map(|(&part, &flag)| set(flag, is_parameter(part), span)).collect::<Vec<_>>();
    let mut prefixes = vec![(ENTRY, initial(Span::default()))];
    let mut rebuilt = Vec::new();
    for &id in order {
        let (block, mut after) = (&body.blocks[id], Vec::new());
        for (index, (statement, span)) in block.statements.iter().enumerate() {
            let mut sets = Vec::new();
            statement.accesses(|place, access| changes(place, access, *span, &mut sets));
            after.extend(sets.into_iter().map(|set| (index + 1, set)));
        }
        let mut sets = Vec::new();
        block.end.accesses(|place, access| changes(place, access, block.span, &mut sets));
        after.extend(sets.into_iter().map(|set| (block.statements.len(), set)));
        rebuilt.push((id, after));
        match &block.end {
            End::Call(call) => {
                let mut sets = Vec::new();
                changes(&call.dest.into(), Access::Write, block.span, &mut sets);
                prefixes.push((call.next, sets));
            }
            // A generator that delegates to itself starts again from here.
            End::Yield(pause) if matches!(pause.pause, Pause::Created { .. }) => {
                prefixes.push((pause.resume, initial(block.span)))
            }
            _ => {}
        }
    }
    for (block, after) in rebuilt {
        after.into_iter().rev().for_each(|(index, set)| body.blocks[block].statements.insert(index, set));
    }
    for (block, prefix) in prefixes {
        body.blocks[block].statements.splice(..0, prefix);
    }
}
