//! Finds the places that a loan stands for, for the checks of borrows and takes.
//!
//! Copy elision has a table like this one. The verifier keeps its own, so that one mistake cannot deceive both.

use rustc_hash::FxHashMap;

use crate::ir::*;

pub(super) struct Lenders<'a> {
    body: &'a Body,
    bindings: FxHashMap<Local, Vec<&'a Place>>,
}

impl<'a> Lenders<'a> {
    pub fn new(body: &'a Body, postorder: &[BlockId]) -> Self {
        let mut bindings: FxHashMap<Local, Vec<&Place>> = FxHashMap::default();
        for (statement, _) in postorder.iter().flat_map(|&block| &body.blocks[block].statements) {
            if let Statement::Bind { local, place, .. } = statement {
                bindings.entry(*local).or_default().push(place);
            }
        }
        Lenders { body, bindings }
    }

    pub fn bindings(&self, local: Local) -> &[&'a Place] {
        self.bindings.get(&local).map_or(&[], |places| places)
    }

    /// Returns `place`, followed by each place that it is reached through. A borrowed local ends the chain, because what
    /// it is borrowed from depends on the path taken.
    pub fn chain(&self, place: &Place) -> Vec<Place> {
        let (mut chain, mut next) = (vec![place.clone()], 0);
        while let Some(local) = chain.get(next).map(Place::local) {
            next += 1;
            let Some(local) = local.filter(|&local| self.body.locals[local].kind != LocalKind::Borrowed) else {
                continue;
            };
            let bound = self.bindings(local);
            let parents = self.body.locals[local].parents.iter();
            let unbound = parents.filter(|&&parent| bound.iter().all(|place| place.local() != Some(parent)));
            for lender in bound.iter().map(|&place| place.clone()).chain(unbound.map(|&parent| parent.into())) {
                if !chain.contains(&lender) {
                    chain.push(lender);
                }
            }
        }
        chain
    }

    /// Returns the locals whose whole value `place` may be.
    pub fn wholes(&self, place: &Place) -> Vec<Local> {
        let (mut wholes, mut next) = (Vec::from_iter(place.whole()), 0);
        while let Some(&local) = wholes.get(next) {
            next += 1;
            for lender in self.bindings(local).iter().filter_map(|bound| bound.whole()) {
                if !wholes.contains(&lender) {
                    wholes.push(lender);
                }
            }
        }
        wholes
    }
}
