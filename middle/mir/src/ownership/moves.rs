//! Finds which parts of which variables hold a value at each point, and refuses a use after a move.
//!
//! A variable is one part unless fields move out of it; then it is split as far as those moves need.

use std::ops::Range;

use bide_syntax::{Diagnostic, Span};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::loans::{Loans, Touch};
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Part(u32);
entity_impl!(Part);

pub(super) struct Moves {
    pub parts: PrimaryMap<Part, Place>,
    of_local: SecondaryMap<Local, Range<u32>>,
    /// The places in each variable that are moved from, and where in the source that happens.
    sites: FxHashMap<Local, Vec<(Place, Span)>>,
    at_start: SecondaryMap<BlockId, Option<State>>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    /// The parts that hold a value on some path to this point.
    pub maybe: IdSet<Part>,
    /// The parts that hold a value on every path to this point.
    pub surely: IdSet<Part>,
}

impl Moves {
    /// Solves the forward data-flow problem, for only the locals that are `wanted`.
    pub fn analyse(types: &Types, body: &Body, order: &[BlockId], wanted: impl Fn(Local) -> bool) -> Moves {
        let (parts, of_local, at_start) = (PrimaryMap::new(), SecondaryMap::new(), SecondaryMap::new());
        let mut moves = Moves { parts, of_local, sites: FxHashMap::default(), at_start };
        moves.find_parts(types, body, order, wanted);
        let mut entry = State::default();
        body.params.iter().for_each(|&param| moves.apply(&mut entry, &param.into(), Access::Write));
        moves.at_start[ENTRY] = Some(entry);
        let mut settled: SecondaryMap<BlockId, bool> = SecondaryMap::new();
        let mut again = !moves.parts.is_empty();
        while std::mem::take(&mut again) {
            for &block in order.iter().rev() {
                if std::mem::replace(&mut settled[block], true) {
                    continue;
                }
                let mut state = moves.walk(body, block, |_, _| {});
                let end = &body.blocks[block].end;
                let mut pass = |moves: &mut Moves, next: BlockId, state: &State| {
                    if State::join(&mut moves.at_start[next], state) {
                        again |= std::mem::take(&mut settled[next]);
                    }
                };
                end.unwind().into_iter().for_each(|edge| pass(&mut moves, edge.block, &state));
                if let End::Call(call) = end {
                    moves.apply(&mut state, &call.dest.into(), Access::Write);
                }
                end.normal_successors().into_iter().for_each(|next| pass(&mut moves, next, &state));
            }
        }
        moves
    }

    fn find_parts(&mut self, types: &Types, body: &Body, order: &[BlockId], wanted: impl Fn(Local) -> bool) {
        let mut dropped = IdSet::default();
        for block in order.iter().rev().map(|&block| &body.blocks[block]) {
            let mut note = |place: &Place, access, span| match (place.local().filter(|&local| wanted(local)), access) {
                (Some(local), Access::Drop) if place.path.is_empty() => _ = dropped.insert(local),
                (Some(local), Access::Move) if !place.path.is_empty() || !body.locals[local].name.is_empty() => {
                    self.sites.entry(local).or_default().push((place.clone(), span));
                }
                _ => {}
            };
            block.statements.iter().for_each(|(statement, span)| statement.accesses(|p, a| note(p, a, *span)));
            block.end.accesses(|place, access| note(place, access, block.span));
        }
        for (local, decl) in &body.locals {
            if decl.kind == LocalKind::Owned && (dropped.contains(local) || self.sites.contains_key(&local)) {
                let start = self.parts.len() as u32;
                self.split(types, body, local.into());
                self.of_local[local] = start..self.parts.len() as u32;
            }
        }
    }

    fn split(&mut self, types: &Types, body: &Body, place: Place) {
        let mut sites = place.local().and_then(|local| self.sites.get(&local)).into_iter().flatten();
        if !sites.any(|(moved, _)| moved.path.len() > place.path.len() && moved.overlaps(&place)) {
            self.parts.push(place);
            return;
        }
        for index in 0..types.fields(body.place_ty(types, &place), 0).len() as u32 {
            self.split(types, body, place.then(Step::Field(index)));
        }
    }

    fn overlapping(&self, place: &Place) -> impl Iterator<Item = Part> {
        let range = place.local().map_or(0..0, |local| self.of_local[local].clone());
        range.map(Part).filter(|&part| self.parts[part].overlaps(place))
    }

    /// Returns the parts that lie wholly in `place`, in order of declaration.
    pub fn within(&self, place: &Place) -> impl Iterator<Item = Part> {
        self.overlapping(place).filter(|&part| self.parts[part].path.len() >= place.path.len())
    }

    fn apply(&self, state: &mut State, place: &Place, access: Access) {
        for part in self.within(place) {
            match access {
                Access::Move | Access::Drop => {
                    state.maybe.remove(part);
                    state.surely.remove(part);
                }
                Access::Write => {
                    state.maybe.insert(part);
                    state.surely.insert(part);
                }
                _ => {}
            }
        }
    }

    /// Goes through a block and shows `see` each access with the state before it. Returns the state at the end.
    pub fn walk(&self, body: &Body, block: BlockId, mut see: impl FnMut(Touch, &State)) -> State {
        let mut state = self.at_start[block].clone().unwrap_or_default();
        let mut step = |place: &Place, access, span| {
            see(Touch { place, access, span }, &state);
            self.apply(&mut state, place, access);
        };
        let block = &body.blocks[block];
        block.statements.iter().for_each(|(statement, span)| statement.accesses(|p, a| step(p, a, *span)));
        block.end.accesses(|place, access| step(place, access, block.span));
        state
    }

    /// Reports uses after a move, uses that clash with the loans of a living `@Frame`, and frames alive at a `yield`.
    pub fn check(
        &self,
        types: &Types,
        body: &Body,
        order: &[BlockId],
        loans: &Loans,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        let local = |part: Part| self.parts[part].local().expect("a part of a local");
        let frames: IdSet<Part> =
            self.parts.keys().filter(|&part| types.is_frame(body.locals[local(part)].ty)).collect();
        if self.sites.is_empty() && frames.is_empty() {
            return;
        }
        // For each local, the frames that hold a loan on it.
        let mut borrowers: FxHashMap<Local, IdSet<Part>> = FxHashMap::default();
        for frame in frames.iter() {
            body.with_ancestors(local(frame), &mut |holder| {
                loans.lent_to(holder).for_each(|lent| _ = borrowers.entry(lent).or_default().insert(frame));
            });
        }
        let mut reported = IdSet::default();
        for &block in order.iter().rev() {
            let state = self.walk(body, block, |touch, state| {
                if let Some(error) = self.use_after_move(types, body, touch, state)
                    && touch.place.local().is_some_and(|local| reported.insert(local))
                {
                    diagnostics.push(error);
                }
                let Some(borrowers) = touch.place.local().and_then(|local| borrowers.get(&local)) else { return };
                for frame in state.maybe.intersection(borrowers).iter().map(local) {
                    body.with_ancestors(frame, &mut |holder| {
                        diagnostics.extend(loans.clash(types, body, touch, holder, Some(frame)));
                    });
                }
            });
            if let End::Yield(_) | End::Recurse { .. } = body.blocks[block].end {
                for frame in state.maybe.intersection(&frames).iter().map(|part| &body.locals[local(part)]) {
                    let error = Diagnostic::error(body.blocks[block].span, "a `@Frame` may not be alive at a `yield`")
                        .related(frame.span, format!("`{}` starts here", frame.name))
                        .help(format!("await it first, or write `let {}: Task[…] = async …`", frame.name));
                    diagnostics.push(error);
                }
            }
        }
    }

    fn use_after_move(&self, types: &Types, body: &Body, touch: Touch, state: &State) -> Option<Diagnostic> {
        let local = touch.place.local().filter(|&local| !body.locals[local].name.is_empty())?;
        let needs_value = |part: &Part| match touch.access {
            Access::Address => false,
            Access::Write | Access::Drop => self.parts[*part].path.len() < touch.place.path.len(),
            _ => true,
        };
        let part = self.overlapping(touch.place).filter(needs_value).find(|&part| !state.surely.contains(part))?;
        let sites = || self.sites.get(&local).into_iter().flatten().filter(|site| site.0.overlaps(&self.parts[part]));
        let (moved, span) = sites().rfind(|site| site.1.start < touch.span.start).or(sites().next())?;
        let (name, decl) = (body.describe(types, moved), &body.locals[local]);
        let when = if *span == touch.span { ", in an earlier round of the loop" } else { "" };
        if decl.role == Role::OnceFunction {
            let error = Diagnostic::error(touch.span, format!("{name} may be called or passed on only once"));
            return Some(error.related(*span, format!("used here already{when}")).help("declare it without `once`"));
        }
        let surely = if state.maybe.contains(part) { "may have" } else { "has" };
        let error = Diagnostic::error(touch.span, format!("{name} is used after it {surely} moved"))
            .label("used here")
            .note(format!("`{}` is a move type, so it is never copied", types.show(body.place_ty(types, moved))))
            .help("lend it to a parameter that is not `own`, or assign it again before this use");
        Some(if when.is_empty() {
            error.related(*span, "moved here")
        } else {
            error.label(format!("moved here{when}"))
        })
    }
}

impl State {
    /// Merges the state of another path into `into`, and returns whether that changed.
    fn join(into: &mut Option<State>, other: &State) -> bool {
        let Some(state) = into else { return into.replace(other.clone()).is_none() };
        let surely = state.surely.intersection(&other.surely);
        let shrank = surely != state.surely;
        state.surely = surely;
        state.maybe.union(&other.maybe) || shrank
    }
}
