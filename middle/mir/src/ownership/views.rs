//! Spares a copy its count and its drop, where what it was copied from stays as it is for as long as the copy is used.
//!
//! Such a local is a *view*. It may be set many times, and from other views, as a cursor down a tree is. Its *roots*
//! are the counted places that keep its value alive; a read-only parameter, a global or a constant needs none. A view
//! is counted only at the moment that it is given away. Code that relies on a copy must therefore mention it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::origins::{Origins, lent_to_frames};
use super::slices::{Callees, Flows, copied_slice};
use crate::graph::{solve_backward, union_over};
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

/// Each round that refuses a view gives new roots to those that were copied from it. Past either limit there are none.
const VIEW_ROUNDS: usize = 8;
const MOST_VIEWS: usize = 2000;

type Roots = FxHashMap<Local, Vec<Place>>;

/// Where a value that may go into a view comes from.
enum Source {
    Copied(Place),
    Moved(Place),
    /// Holds nothing that is counted.
    Empty,
    ConstantList,
    /// Lies inside another list, and so cannot be counted at all.
    Sliced(Place),
}

struct Finder<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    order: &'a [BlockId],
    origins: &'a Origins,
    views: IdSet<Local>,
    sources: Vec<(Local, Source)>,
    /// Each move out of a local, and the local that it goes into whole, if any.
    moves: Vec<(Local, Option<Local>)>,
}

/// The body must be a user's, as the library also reaches values through raw pointers, and its drops must be exact.
pub(super) fn make_views(types: &Types, body: &mut Body, origins: &Origins, mut callees: Callees) {
    let order = body.postorder();
    let (views, sources, moves) = Default::default();
    let mut finder = Finder { types, body, order: &order, origins, views, sources, moves };
    finder.collect();
    let flows = Flows::of(body, if finder.slices().next().is_some() { &order } else { &[] });
    for _ in 0..VIEW_ROUNDS {
        if finder.sources.is_empty() || finder.sources.len() > MOST_VIEWS {
            return;
        }
        finder.refuse_unfit(&flows, &mut callees);
        let roots = finder.roots();
        let disturbed = finder.disturbed(&roots);
        if disturbed.is_empty() {
            let views = finder.views;
            return rewrite(types, body, &order, &views, roots);
        }
        disturbed.iter().for_each(|local| finder.views.remove(local));
    }
}

fn source_of(rvalue: &Rvalue) -> Option<Source> {
    match rvalue {
        Rvalue::Copy(place) => Some(Source::Copied(place.clone())),
        Rvalue::Move(place) => Some(Source::Moved(place.clone())),
        &Rvalue::Use(Operand::Move(local)) => Some(Source::Moved(local.into())),
        Rvalue::Use(Operand::Const(Const::Str(_))) => Some(Source::Empty),
        Rvalue::Aggregate(_, fields) if fields.is_empty() => Some(Source::Empty),
        _ => None,
    }
}

/// Whether this call builds a constant list, from its first argument.
fn builds_list(call: &Call) -> bool {
    matches!(call.args.first(), Some(Operand::Const(Const::Elements(..))))
}

/// Whether a statement only looks at what it reads, and so neither takes it over nor keeps a way to write it.
fn only_looks(types: &Types, body: &Body, statement: &Statement) -> bool {
    match statement {
        Statement::Assign(_, Rvalue::Bits(place)) => !types.needs_drop(body.place_ty(types, place)),
        Statement::Assign(_, rvalue) => matches!(rvalue, Rvalue::Copy(_) | Rvalue::Tag(_)),
        _ => true,
    }
}

impl Finder<'_> {
    /// Starts from every local that is set only by copies and moves, and is never written in place.
    fn collect(&mut self) {
        let Finder { types, body, sources, moves, .. } = self;
        let mut unfit = lent_to_frames(types, body);
        body.params.iter().chain(&body.captures).chain(&[RESULT, EXIT]).for_each(|&local| _ = unfit.insert(local));
        let may_be_view = |local: Local| {
            let (decl, facts) = (&body.locals[local], types.facts(body.locals[local].ty));
            decl.kind == LocalKind::Owned && !decl.pinned && facts.needs_drop && !facts.observable
        };
        for block in self.order.iter().map(|&block| &body.blocks[block]) {
            let mut see = |place: &Place, access, looks: bool, into: Option<Local>| match (place.local(), access) {
                (Some(local), Access::Move) => moves.push((local, into)),
                (Some(_), Access::Read) if looks => {}
                (Some(local), Access::Write) if into == Some(local) => {}
                (Some(_), Access::Drop) | (None, _) => {}
                (Some(local), _) => _ = unfit.insert(local),
            };
            for (statement, _) in &block.statements {
                let mut into = None;
                if let Statement::Assign(dest, rvalue) = statement
                    && let Some(local) = dest.whole().filter(|&local| may_be_view(local))
                    && let Some(source) = source_of(rvalue)
                {
                    sources.push((local, source));
                    into = Some(local);
                }
                let looks = only_looks(types, body, statement);
                statement.accesses(|place, access| see(place, access, looks, into));
            }
            block.end.accesses(|place, access| see(place, access, true, None));
            match &block.end {
                End::Call(call) if builds_list(call) && may_be_view(call.dest) => {
                    sources.push((call.dest, Source::ConstantList))
                }
                End::Call(call)
                    if let Some(slice) = copied_slice(types, call)
                        && may_be_view(call.dest) =>
                {
                    sources.push((call.dest, Source::Sliced(slice.into())))
                }
                End::Call(call) => _ = unfit.insert(call.dest),
                _ => {}
            }
        }
        self.views = self.sources.iter().map(|source| source.0).filter(|&local| !unfit.contains(local)).collect();
    }

    fn is_view(&self, place: &Place) -> bool {
        place.local().is_some_and(|local| self.views.contains(local))
    }

    /// The views that are set to slices.
    fn slices(&self) -> impl Iterator<Item = Local> {
        let sliced = self.sources.iter().filter(|source| matches!(source.1, Source::Sliced(_)));
        sliced.map(|source| source.0).filter(|&local| self.views.contains(local))
    }

    fn refuse_unfit(&mut self, flows: &Flows, callees: &mut Callees) {
        loop {
            let given_away = self.given_away();
            let kept = callees.kept(flows, self.slices().collect(), &self.views);
            // What is given away may be written in place afterwards, if it has a new buffer or can take a variable's.
            let can_give = |place: &Place| {
                self.is_ours(place) && !self.is_view(place) && place.path.iter().all(|it| matches!(it, Step::Field(_)))
            };
            let is_fit = |local: Local, source: &Source| match source {
                Source::Empty => true,
                Source::ConstantList => !given_away.contains(local),
                Source::Moved(place) => self.is_view(place),
                Source::Copied(place) => self.is_stable(place) && !(given_away.contains(local) && can_give(place)),
                Source::Sliced(place) => self.is_stable(place) && !kept.contains(local),
            };
            let fails = |(local, source): &&(Local, Source)| self.views.contains(*local) && !is_fit(*local, source);
            let unfit: Vec<Local> = self.sources.iter().filter(fails).map(|source| source.0).collect();
            if unfit.is_empty() {
                return;
            }
            unfit.into_iter().for_each(|local| self.views.remove(local));
        }
    }

    /// The views that are moved to what is no view, perhaps by way of others, or dropped to leave another sole owner.
    fn given_away(&self) -> IdSet<Local> {
        let mut found: IdSet<Local> =
            self.views.iter().filter(|&view| self.body.locals[view].role == Role::Dropped).collect();
        let mut again = true;
        while std::mem::take(&mut again) {
            for &(local, into) in self.moves.iter().rev().filter(|moved| self.views.contains(moved.0)) {
                if into.is_none_or(|into| !self.views.contains(into) || found.contains(into)) {
                    again |= found.insert(local);
                }
            }
        }
        found
    }

    fn is_ours(&self, place: &Place) -> bool {
        place.local().map(|local| &self.body.locals[local]).is_some_and(|decl| decl.kind != LocalKind::Lent)
    }

    /// Whether every change to the place shows in this body as an access to one of its origins.
    fn is_stable(&self, place: &Place) -> bool {
        let mut is_stable = !place.path.contains(&Step::Deref);
        self.origins.visit(self.body, place, &mut |origin| {
            let Some((local, decl)) = origin.local().map(|local| (local, &self.body.locals[local])) else { return };
            let is_raw = self.origins.bindings(local).iter().any(|bound| bound.path.contains(&Step::Deref));
            is_stable &= !decl.pinned && (!is_raw || matches!(decl.role, Role::Element | Role::Capture));
        });
        is_stable
    }

    fn roots(&self) -> Roots {
        let (mut roots, mut again) = (Roots::default(), true);
        while std::mem::take(&mut again) {
            for (view, source) in self.sources.iter().filter(|source| self.views.contains(source.0)) {
                let (Source::Copied(place) | Source::Moved(place) | Source::Sliced(place)) = source else { continue };
                let mut found = Vec::new();
                self.origins.visit(self.body, place, &mut |origin| match origin.local() {
                    Some(local) if self.views.contains(local) => {
                        found.extend(roots.get(&local).into_iter().flatten().cloned())
                    }
                    Some(local) if self.body.locals[local].role == Role::Uncounted => {}
                    Some(local) if self.is_ours(origin) && self.types.needs_drop(self.body.locals[local].ty) => {
                        found.push(origin.clone());
                    }
                    _ => {}
                });
                for root in found {
                    let known = roots.entry(*view).or_default();
                    if !known.contains(&root) {
                        known.push(root);
                        again = true;
                    }
                }
            }
        }
        roots
    }

    /// The views that are in use while one of their roots may be changed, moved or dropped.
    fn disturbed(&self, roots: &Roots) -> IdSet<Local> {
        let mut found = IdSet::default();
        if roots.is_empty() {
            return found;
        }
        let successors = |block: BlockId| self.body.blocks[block].end.successors();
        let live_in = solve_backward(self.order, successors, |block, live| self.walk(block, live, roots, |_, _| {}));
        for &block in self.order {
            self.walk(block, &mut union_over(&live_in, successors(block)), roots, |changed, live| {
                let is_hit = |view: &Local| roots[view].iter().any(|root| root.overlaps(changed));
                live.iter().filter(is_hit).for_each(|view| _ = found.insert(view));
            });
        }
        found
    }

    /// Goes backward through a block, showing each place that may change with the views that are in use meanwhile.
    fn walk(&self, block: BlockId, live: &mut IdSet<Local>, roots: &Roots, mut see: impl FnMut(&Place, &IdSet<Local>)) {
        let Finder { types, body, .. } = self;
        // An argument that is lent for writing is passed as if it were read.
        let is_mut = |place: &Place| place.local().is_some_and(|local| body.locals[local].kind == LocalKind::Mut);
        let mut step = |accesses: &[(Place, Access)], looks: &dyn Fn(&Place) -> bool| {
            for (place, access) in accesses.iter().rev() {
                match (place.whole(), access) {
                    (Some(local), Access::Write) if roots.contains_key(&local) => live.remove(local),
                    (_, Access::Drop) if self.is_view(place) => {}
                    _ => self.origins.visit(body, place, &mut |used| {
                        used.local().filter(|local| roots.contains_key(local)).map(|local| live.insert(local));
                    }),
                }
            }
            let changes = |(place, access): &&(Place, Access)| *access != Access::Read || !looks(place);
            accesses.iter().filter(changes).for_each(|(place, _)| see(place, live));
        };
        let (block, mut accesses) = (&body.blocks[block], SmallVec::<[(Place, Access); 4]>::new());
        block.end.accesses(|place, access| accesses.push((place.clone(), access)));
        if let End::Call(call) = &block.end {
            accesses.push((call.dest.into(), Access::Write));
        }
        step(&accesses, &|place| !is_mut(place));
        for (statement, _) in block.statements.iter().rev() {
            accesses.clear();
            statement.accesses(|place, access| accesses.push((place.clone(), access)));
            let looks = only_looks(types, body, statement);
            step(&accesses, &|_| looks);
        }
    }
}

fn rewrite(types: &Types, body: &mut Body, order: &[BlockId], views: &IdSet<Local>, roots: Roots) {
    let is_view = |place: &Place| place.local().is_some_and(|local| views.contains(local));
    for &id in order {
        let Block { statements, end, span } = &mut body.blocks[id];
        let count = |place: &Place, access, span, into: &mut Vec<_>| {
            if access == Access::Move && is_view(place) {
                into.push((Statement::Assign(place.clone(), Rvalue::Copy(place.clone())), span));
            }
        };
        for (mut statement, span) in std::mem::take(statements) {
            match &mut statement {
                Statement::Assign(dest, rvalue) if is_view(dest) => {
                    if let Some(Source::Copied(place) | Source::Moved(place)) = source_of(rvalue) {
                        *rvalue = Rvalue::Bits(place);
                    }
                }
                Statement::Assign(_, rvalue @ Rvalue::Move(_)) => {
                    if let Rvalue::Move(place) = rvalue
                        && is_view(place)
                    {
                        *rvalue = Rvalue::Copy(place.clone());
                    }
                }
                other => other.accesses(|place, access| count(place, access, span, statements)),
            }
            statements.push((statement, span));
        }
        end.accesses(|place, access| count(place, access, *span, statements));
        match end {
            End::Drop(drop) if is_view(&drop.place) => *end = End::Goto(drop.next),
            End::Call(call) if views.contains(call.dest) => {
                let value = match copied_slice(types, call) {
                    Some(slice) => Rvalue::Bits(slice.into()),
                    None => Rvalue::Aggregate(0, call.args.clone()),
                };
                statements.push((Statement::Assign(call.dest.into(), value), *span));
                *end = End::Goto(call.next);
            }
            _ => {}
        }
    }
    // So that the lowering does not hand a root's count to a callee while a view of it is in use.
    for (view, roots) in roots {
        body.locals[view].parents.extend(roots.iter().filter_map(Place::local));
    }
}
