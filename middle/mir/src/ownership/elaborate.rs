//! Makes drops exact: removes those of moved values, and puts a flag on those that depend on the path taken.

use bide_syntax::Span;
use bide_types::ty::Ty;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::moves::{Moves, Part};
use crate::ir::*;
use crate::types::Types;

type Flags = IndexMap<Part, Local, FxBuildHasher>;

pub(super) fn drops(types: &Types, body: &mut Body, order: &[BlockId], moves: &Moves) {
    let (mut flags, mut uncertain) = (Flags::default(), Vec::new());
    for &block in order {
        let End::Drop(drop) = &body.blocks[block].end else { continue };
        // Each part that may hold a value, and whether it surely does.
        let (mut held, mut is_whole) = (Vec::new(), true);
        moves.walk(body, block, |touch, state| {
            if touch.access == Access::Drop {
                is_whole = moves.within(touch.place).all(|part| state.surely.contains(part));
                let parts = moves.within(touch.place).filter(|&part| state.maybe.contains(part));
                held = parts.map(|part| (part, state.surely.contains(part))).collect();
            }
        });
        if !is_whole {
            held.retain(|&(part, _)| types.needs_drop(body.place_ty(types, &moves.parts[part])));
            uncertain.push((block, (**drop).clone(), held));
        }
    }
    for &(part, _) in uncertain.iter().flat_map(|drop| &drop.2).filter(|held| !held.1) {
        flags.entry(part).or_insert_with(|| new_flag(body));
    }
    body.drop_flags =
        flags.iter().map(|(&part, &local)| DropFlag { local, place: moves.parts[part].clone() }).collect();
    let replaced: Vec<_> = uncertain.iter().map(|&(block, ..)| block).collect();
    replaced.iter().for_each(|&block| body.blocks[block].end = End::Unreachable);
    if !flags.is_empty() {
        maintain(body, order, moves, &flags);
    }
    for (block, drop, held) in uncertain {
        let span = body.blocks[block].span;
        // Built from the last part to the first. If one part's drop fails, the rest go on the unwinding side.
        let (mut next, mut unwinding) = (drop.next, drop.unwind.block);
        for (index, &(part, surely)) in held.iter().enumerate().rev() {
            let unwind = Edge { block: unwinding, ..drop.unwind };
            let one = Drop { place: moves.parts[part].clone(), next, unwind, ..drop.clone() };
            let flag = flags.get(&part).copied();
            if index > 0 {
                let later =
                    Drop { next: unwinding, unwind: Edge { merges: true, ..unwind }, path: Path::Held, ..one.clone() };
                unwinding = drop_part(body, later, flag, surely, span);
            }
            next = drop_part(body, one, flag, surely, span);
        }
        body.blocks[block].end = End::Goto(next);
    }
}

fn new_flag(body: &mut Body) -> Local {
    let (kind, role, name, parents) = (LocalKind::Owned, Role::Variable, String::new(), Default::default());
    body.locals.push(LocalDecl { ty: Ty::bool(), kind, role, name, span: Span::default(), parents, pinned: false })
}

fn set(flag: Local, value: bool, span: Span) -> (Statement, Span) {
    (Statement::Assign(flag.into(), Rvalue::Use(Operand::bool(value))), span)
}

fn drop_part(body: &mut Body, drop: Drop, flag: Option<Local>, surely: bool, span: Span) -> BlockId {
    let (skip, statements) = (drop.next, flag.map(|flag| set(flag, false, span)).into_iter().collect());
    let dropping = body.blocks.push(Block { statements, end: End::Drop(Box::new(drop)), span });
    match flag.filter(|_| !surely) {
        Some(flag) => {
            body.blocks.push(Block { statements: Vec::new(), end: End::If(Operand::Read(flag), dropping, skip), span })
        }
        None => dropping,
    }
}

/// Keeps each flag equal to whether its part holds a value.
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
