//! Which places a use of a local keeps in use: those that it was lent from, as precisely as its bindings say.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::with_ancestors;
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

pub(super) struct Origins(FxHashMap<Local, SmallVec<[Place; 1]>>);

impl Origins {
    pub fn of(body: &Body, order: &[BlockId]) -> Origins {
        let mut bound: FxHashMap<Local, SmallVec<[Place; 1]>> = FxHashMap::default();
        for (statement, _) in order.iter().flat_map(|&block| &body.blocks[block].statements) {
            if let Statement::Bind { local, place, .. } = statement {
                bound.entry(*local).or_default().push(place.clone());
            }
        }
        Origins(bound)
    }

    pub fn bindings(&self, local: Local) -> &[Place] {
        self.0.get(&local).map_or(&[], |places| places)
    }

    /// Visits `place`, and each place that a use of it keeps in use.
    pub fn visit(&self, body: &Body, place: &Place, visit: &mut impl FnMut(&Place)) {
        // A `|` pattern binds a local several times, so many paths can lead to one local. Each is followed once.
        let mut locals: SmallVec<[Local; 8]> = place.local().into_iter().collect();
        let mut followed = 0;
        visit(place);
        while let Some(&local) = locals.get(followed) {
            followed += 1;
            let bindings = self.bindings(local);
            let unbound = |parent: &&Local| bindings.iter().all(|bound| bound.local() != Some(**parent));
            let parents = body.locals[local].parents.iter().filter(unbound).map(|&parent| Place::from(parent));
            for source in bindings.iter().cloned().chain(parents) {
                visit(&source);
                locals.extend(source.local().filter(|next| !locals.contains(next)));
            }
        }
    }
}

/// A frame uses these without any statement saying so.
pub(super) fn lent_to_frames(types: &Types, body: &Body) -> IdSet<Local> {
    let mut lent = IdSet::default();
    for (local, decl) in &body.locals {
        if !decl.parents.is_empty() && types.is_frame(decl.ty) {
            with_ancestors(body, local, &mut |ancestor| _ = lent.insert(ancestor));
        }
    }
    lent
}
