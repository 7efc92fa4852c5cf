//! Says whether the value in a place may still be read: the liveness of a chosen set of places.
//!
//! A drop does not count as a read, unless a destructor could look at the place. So a place is dead after its last use,
//! and also wherever it is sure to be assigned before it is read again.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::aliases::Aliases;
use crate::graph::{solve_backward, union_over};
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

/// How many instructions `reading_edges` looks at before it gives up, which keeps a long body from costing its square.
const LONGEST_SEARCH: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
struct PlaceId(u32);
entity_impl!(PlaceId);

struct Tracked {
    place: Place,
    /// The length of the shortest prefix of the place whose drop runs no destructor that could read the place.
    shortest_blind_drop: usize,
}

/// Whether a value counts as being read for as long as a raw pointer that may point into it is in use.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RawPointers {
    KeepAlive,
    Ignore,
}

pub(crate) struct Liveness<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    aliases: &'a Aliases,
    places: PrimaryMap<PlaceId, Tracked>,
    by_local: FxHashMap<Local, SmallVec<[PlaceId; 1]>>,
    /// For each local, the tracked places that are reached through a `Mut` loan of a part of it, and that part.
    by_lender: FxHashMap<Local, Vec<(Place, PlaceId)>>,
    /// The places that outlive the body, and so may be read once it has ended.
    outliving: Vec<PlaceId>,
    /// The places that a raw pointer may point into.
    exposed: Vec<PlaceId>,
    at_start: SecondaryMap<BlockId, IdSet<PlaceId>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Read,
    Overwrite,
}

impl<'a> Liveness<'a> {
    /// Each of `places` must lie in an `Owned` or `Mut` local that has no hidden uses.
    pub fn new<'p>(
        types: &'a Types<'a>,
        body: &'a Body,
        postorder: &[BlockId],
        aliases: &'a Aliases,
        places: impl Iterator<Item = &'p Place>,
        raw_pointers: RawPointers,
    ) -> Self {
        let mut this = Liveness {
            types,
            body,
            aliases,
            places: PrimaryMap::new(),
            by_local: FxHashMap::default(),
            by_lender: FxHashMap::default(),
            outliving: Vec::new(),
            exposed: Vec::new(),
            at_start: SecondaryMap::new(),
        };
        places.for_each(|place| this.track(place));
        if body.uses_pointers && raw_pointers == RawPointers::KeepAlive {
            let locals = this.exposed_locals(postorder);
            this.exposed = locals.iter().filter_map(|local| this.by_local.get(&local)).flatten().copied().collect();
        }
        let successors = |block: BlockId| body.blocks[block].end.successors();
        this.at_start = solve_backward(postorder, successors, |block, live| this.walk(block, live, |_, _| {}));
        this
    }

    /// Returns those of `uses` after which nothing reads the place, on any path. Uses in one block must be adjacent.
    pub fn last_uses(&self, uses: &[(Point, Place)]) -> Vec<(Point, Place)> {
        let mut last = Vec::new();
        for in_block in uses.chunk_by(|a, b| a.0.block == b.0.block) {
            let block = in_block[0].0.block;
            let by_index: FxHashMap<usize, &Place> = in_block.iter().map(|(at, place)| (at.index, place)).collect();
            let mut live = union_over(&self.at_start, self.body.blocks[block].end.successors());
            self.walk(block, &mut live, |point, live| {
                let dead = by_index.get(&point.index).filter(|place| !live.contains(self.id(place)));
                last.extend(dead.map(|&place| (point, place.clone())));
            });
        }
        last
    }

    /// Returns the blocks whose unwind edges lead to a read of `place` after `point`, provided that no other path does.
    pub fn reading_edges(&self, point: Point, place: &Place) -> Option<Vec<BlockId>> {
        let (id, mut budget) = (self.id(place), LONGEST_SEARCH);
        let (mut edges, mut seen) = (Vec::new(), FxHashSet::default());
        let mut work = vec![Point { index: point.index + 1, ..point }];
        'paths: while let Some(Point { block, index }) = work.pop() {
            for point in self.body.points(block).skip(index) {
                budget = budget.checked_sub(1)?;
                match self.effects(point, Some(id)).first() {
                    Some((_, Effect::Read)) => return None,
                    Some((_, Effect::Overwrite)) => continue 'paths,
                    None => {}
                }
            }
            let end = &self.body.blocks[block].end;
            if end.unwind().is_some_and(|edge| self.at_start[edge.block].contains(id)) {
                edges.push(block);
            }
            let onward = end.normal_successors().into_iter().filter(|&next| self.at_start[next].contains(id));
            work.extend(onward.filter(|&next| seen.insert(next)).map(|block| Point { block, index: 0 }));
        }
        Some(edges)
    }

    fn find(&self, place: &Place) -> Option<PlaceId> {
        self.by_local.get(&place.local()?)?.iter().copied().find(|&id| self.places[id].place == *place)
    }

    fn id(&self, place: &Place) -> PlaceId {
        self.find(place).expect("the place is tracked")
    }

    fn track(&mut self, place: &Place) {
        let Some(local) = place.local().filter(|_| self.find(place).is_none()) else { return };
        let (mut ty, mut shortest_blind_drop) = (self.body.locals[local].ty, 0);
        for (index, step) in place.path.iter().enumerate() {
            if !self.types.splits(ty) {
                shortest_blind_drop = index + 1;
            }
            ty = step.apply(self.types, ty);
        }
        let id = self.places.push(Tracked { place: place.clone(), shortest_blind_drop });
        self.by_local.entry(local).or_default().push(id);
        if self.body.locals[local].kind == LocalKind::Mut {
            self.outliving.push(id);
            self.aliases.visit_lenders(self.body, local, &mut |lender| {
                let holders = lender.local().map(|holder| self.by_lender.entry(holder).or_default());
                holders.into_iter().for_each(|holders| holders.push((lender.clone(), id)));
            });
        }
    }

    /// Returns the locals that the body gets a raw pointer out of, and those that stand for memory behind one.
    fn exposed_locals(&self, postorder: &[BlockId]) -> IdSet<Local> {
        let (body, mut exposed) = (self.body, IdSet::default());
        let mut expose = |place: &Place| {
            self.aliases
                .visit(body, place, &mut |lender| lender.local().into_iter().for_each(|it| _ = exposed.insert(it)));
        };
        for block in postorder.iter().map(|&block| &body.blocks[block]) {
            for (statement, _) in &block.statements {
                match statement {
                    Statement::Bind { local, place, .. } if place.path.contains(&Step::Deref) => {
                        expose(&(*local).into())
                    }
                    _ => statement.accesses(|place, access| {
                        if access == Access::Address || self.is_raw(place) {
                            expose(place);
                        }
                    }),
                }
            }
            if let End::Call(call) = &block.end
                && self.is_raw(&call.dest.into())
            {
                call.args.iter().filter_map(Operand::local).for_each(|arg| expose(&arg.into()));
            }
        }
        exposed
    }

    fn is_raw(&self, place: &Place) -> bool {
        self.types.facts(self.body.place_ty(self.types, place)).raw
    }

    /// Goes backward through a block, and shows `after` what is live after each instruction.
    fn walk(&self, block: BlockId, live: &mut IdSet<PlaceId>, mut after: impl FnMut(Point, &IdSet<PlaceId>)) {
        for point in self.body.points(block).rev() {
            after(point, live);
            for (id, effect) in self.effects(point, None).into_iter().rev() {
                match effect {
                    Effect::Read => _ = live.insert(id),
                    Effect::Overwrite => live.remove(id),
                }
            }
        }
    }

    /// Returns what one instruction does to the tracked places, or to `only` one, in the order in which it happens.
    fn effects(&self, point: Point, only: Option<PlaceId>) -> SmallVec<[(PlaceId, Effect); 4]> {
        let mut effects = SmallVec::new();
        let mut affect = |id, effect| effects.extend(only.is_none_or(|only| only == id).then_some((id, effect)));
        self.body.accesses(point, |place, access| self.access(place, access, only.as_slice(), &mut affect));
        if let Some(End::Return | End::Unwind | End::Finish) = self.body.end_at(point) {
            self.outliving.iter().for_each(|&id| affect(id, Effect::Read));
        }
        effects
    }

    /// If `only` is not empty, no other place is of interest.
    fn access(&self, place: &Place, access: Access, only: &[PlaceId], affect: &mut impl FnMut(PlaceId, Effect)) {
        let Some(local) = place.local() else { return };
        let overlapping = |place: &Place| {
            let in_local = || place.local().and_then(|local| self.by_local.get(&local)).map_or(&[][..], |ids| ids);
            let ids = if only.is_empty() { in_local() } else { only }.iter().copied();
            ids.filter(|&id| self.places[id].place.overlaps(place)).collect::<SmallVec<[PlaceId; 2]>>()
        };
        for id in overlapping(place) {
            let tracked = &self.places[id];
            let covers = place.path.len() <= tracked.place.path.len();
            match access {
                Access::Write if covers => affect(id, Effect::Overwrite),
                Access::Drop if covers && place.path.len() >= tracked.shortest_blind_drop => {}
                _ => affect(id, Effect::Read),
            }
        }
        for (lender, id) in self.by_lender.get(&local).into_iter().flatten() {
            if lender.overlaps(place) {
                affect(*id, Effect::Read);
            }
        }
        if access != Access::Write || self.body.locals[local].kind == LocalKind::Mut {
            self.aliases.visit_lenders(self.body, local, &mut |lender| {
                overlapping(lender).into_iter().for_each(|id| affect(id, Effect::Read));
            });
        }
        if !self.exposed.is_empty() && access != Access::Write && self.is_raw(place) {
            self.exposed.iter().for_each(|&id| affect(id, Effect::Read));
        }
    }
}
