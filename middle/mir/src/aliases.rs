//! Finds the places that a use of a local keeps in use, because the local is lent or borrowed from them.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

pub(crate) struct Aliases {
    /// The places that each local is bound to, anywhere in the body.
    bindings: FxHashMap<Local, SmallVec<[Place; 1]>>,
    /// The locals that a `@Frame` may use at any moment, without any statement saying so.
    lent_to_frames: IdSet<Local>,
}

impl Aliases {
    pub fn of(types: &Types, body: &Body, postorder: &[BlockId]) -> Aliases {
        let mut aliases = Aliases { bindings: FxHashMap::default(), lent_to_frames: IdSet::default() };
        for (statement, _) in postorder.iter().flat_map(|&block| &body.blocks[block].statements) {
            if let Statement::Bind { local, place, .. } = statement {
                aliases.add(*local, place.clone());
            }
        }
        for (local, decl) in &body.locals {
            if !decl.parents.is_empty() && types.is_frame(decl.ty) {
                body.with_ancestors(local, &mut |ancestor| _ = aliases.lent_to_frames.insert(ancestor));
            }
        }
        aliases
    }

    /// Records that a use of `local` keeps `place` in use.
    pub fn add(&mut self, local: Local, place: Place) {
        self.bindings.entry(local).or_default().push(place);
    }

    pub fn bindings(&self, local: Local) -> &[Place] {
        self.bindings.get(&local).map_or(&[], |places| places)
    }

    /// Whether the local can be reached in ways that no statement shows: by a frame, or by its raw address.
    pub fn has_hidden_uses(&self, body: &Body, local: Local) -> bool {
        body.locals[local].pinned || self.lent_to_frames.contains(local)
    }

    /// Visits `place`, and each place that a use of it keeps in use.
    pub fn visit(&self, body: &Body, place: &Place, visit: &mut impl FnMut(&Place)) {
        visit(place);
        place.local().into_iter().for_each(|local| self.visit_lenders(body, local, visit));
    }

    /// Visits each place that a use of `local` keeps in use, directly or not.
    pub fn visit_lenders(&self, body: &Body, local: Local, visit: &mut impl FnMut(&Place)) {
        // A `|` pattern binds a local several times, so many paths can lead to one local. Each is followed once.
        let (mut locals, mut followed): (SmallVec<[Local; 8]>, _) = (smallvec![local], 0);
        while let Some(&local) = locals.get(followed) {
            followed += 1;
            let bindings = self.bindings(local);
            let mut reach = |lender: &Place| {
                visit(lender);
                locals.extend(lender.local().filter(|next| !locals.contains(next)));
            };
            bindings.iter().for_each(&mut reach);
            let is_unbound = |parent: &&Local| bindings.iter().all(|bound| bound.local() != Some(**parent));
            body.locals[local].parents.iter().filter(is_unbound).for_each(|&parent| reach(&parent.into()));
        }
    }

    /// Names the same place without going through read-only loans, as far as each surely stands for one place.
    pub fn resolve(&self, body: &Body, place: &Place) -> Place {
        let mut resolved = place.clone();
        while let Some(local) = resolved.local().filter(|&local| body.locals[local].kind == LocalKind::Lent)
            && let [bound] = self.bindings(local)
            && !bound.path.contains(&Step::Deref)
        {
            resolved = Place { base: bound.base, path: bound.path.iter().chain(&resolved.path).copied().collect() };
        }
        resolved
    }

    /// Resolves `place`, and returns it if this body alone holds the value there and so may take it out.
    pub fn exclusive_place(&self, types: &Types, body: &Body, place: &Place) -> Option<Place> {
        let place = self.resolve(body, place);
        let local = place.local()?;
        let is_ours = matches!(body.locals[local].kind, LocalKind::Owned | LocalKind::Mut);
        (is_ours && !self.has_hidden_uses(body, local) && body.is_inline(types, &place)).then_some(place)
    }
}
