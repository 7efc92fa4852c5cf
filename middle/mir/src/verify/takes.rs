//! Checks that nothing can see the empty value that an `Rvalue::Take` leaves behind.
//!
//! From each take, it follows every path but the unwind edges that the take excludes, until the place is overwritten.

use bide_types::ty::Ty;
use rustc_hash::FxHashSet;

use super::lenders::Lenders;
use super::{Checked, Fault, in_block, require};
use crate::ir::*;
use crate::types::Types;

pub(super) fn check(types: &Types, body: &Body, postorder: &[BlockId], lenders: &Lenders) -> Result<(), Fault> {
    for point in postorder.iter().flat_map(|&block| body.points(block)) {
        if let Some(Statement::Assign(_, Rvalue::Take { place, unless })) = body.statement_at(point) {
            let take = Take { types, body, lenders, place, outer: lenders.chain(place).split_off(1) };
            in_block(point.block, take.check_place().and_then(|()| take.check_paths(point, unless)))?;
        }
    }
    Ok(())
}

struct Take<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    lenders: &'a Lenders<'a>,
    place: &'a Place,
    /// The places that it is lent from.
    outer: Vec<Place>,
}

impl Take<'_> {
    fn check_place(&self) -> Checked {
        let Take { types, body, place, .. } = *self;
        let decl = place.local().map(|local| &body.locals[local]);
        let is_ours = decl.is_some_and(|decl| matches!(decl.kind, LocalKind::Owned | LocalKind::Mut) && !decl.pinned);
        let is_shared = |(ty, step): (Ty, &Step)| *step == Step::Deref || types.facts(ty).boxed;
        require(is_ours && !self.containers().zip(&place.path).any(is_shared), || {
            format!("{place} is taken, but others may see it")
        })?;
        let ty = body.place_ty(types, place);
        require(!types.facts(ty).observable, || format!("{place} is taken, but its drop is observable"))?;
        require(types.empty_value(ty).is_some(), || format!("{place} is taken, but its type has no empty value"))
    }

    /// The types of the values that the place lies strictly inside, outermost first.
    fn containers(&self) -> impl Iterator<Item = Ty> {
        let prefix = |length| Place { base: self.place.base, path: self.place.path[..length].into() };
        (0..self.place.path.len()).map(move |length| self.body.place_ty(self.types, &prefix(length)))
    }

    fn check_paths(&self, take: Point, unless: &[BlockId]) -> Checked {
        let Take { body, place, .. } = *self;
        let outlives_body = place.local().is_some_and(|local| body.locals[local].kind == LocalKind::Mut);
        let (mut seen, mut work) = (FxHashSet::default(), vec![Point { index: take.index + 1, ..take }]);
        'paths: while let Some(Point { block, index }) = work.pop() {
            for point in body.points(block).skip(index) {
                let (mut is_seen, mut is_overwritten) = (false, false);
                body.accesses(point, |other, access| {
                    let covers = other.overlaps(place) && other.path.len() <= place.path.len();
                    match access {
                        Access::Write if covers => is_overwritten = true,
                        Access::Drop if covers => is_seen |= self.has_destructor_from(other.path.len()),
                        _ => is_seen |= self.is_reached_by(other),
                    }
                });
                require(!is_seen, || format!("{place} is taken, but {block} may use it afterwards"))?;
                if is_overwritten {
                    continue 'paths;
                }
            }
            let end = &body.blocks[block].end;
            let is_exit = matches!(end, End::Return | End::Unwind | End::Finish);
            require(!(is_exit && outlives_body), || format!("{place} is taken, but {block} leaves it empty"))?;
            let unwinding = end.unwind().filter(|_| !unless.contains(&block)).map(|edge| edge.block);
            let onward = end.normal_successors().into_iter().chain(unwinding);
            work.extend(onward.filter(|&next| seen.insert(next)).map(|block| Point { block, index: 0 }));
        }
        Ok(())
    }

    /// Whether dropping the prefix of this length runs a destructor that is given the place.
    fn has_destructor_from(&self, length: usize) -> bool {
        self.containers().skip(length).any(|ty| !self.types.splits(ty))
    }

    fn is_reached_by(&self, other: &Place) -> bool {
        self.outer.iter().any(|outer| outer.overlaps(other))
            || self.lenders.chain(other).iter().any(|reached| reached.overlaps(self.place))
    }
}
