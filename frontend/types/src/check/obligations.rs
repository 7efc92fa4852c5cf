//! Infers the arguments of traits from the `impl`s that exist.
//!
//! An *obligation* is a bound such as `C: Codec[T]` whose types are not all known yet. It waits until only one `impl`
//! or bound could meet it, and then takes its types from that. This only guides inference: `needs.rs` checks each bound
//! in the end.

use super::Checker;
use super::table::Class;
use crate::traits::Goal;
use crate::ty::{TraitRef, Ty, TyKind};

/// How many `impl`s deep an obligation is followed. One `impl` may lead to itself without end.
const MAX_DEPTH: u32 = 16;

pub(super) struct Obligation {
    goal: Goal,
    depth: u32,
}

/// One way in which a goal could be met.
struct Candidate {
    goal: Goal,
    /// The bounds of its `impl`.
    needs: Vec<Goal>,
}

fn pair((ty, of): Goal) -> Ty {
    Ty::new(TyKind::Tuple(vec![ty, of.as_dyn()]))
}

impl Checker<'_> {
    pub(super) fn oblige(&mut self, goal: Goal) {
        self.attempt(Obligation { goal, depth: 0 });
    }

    /// Tries the waiting obligations again, until none of them can go on.
    pub(super) fn solve_obligations(&mut self) {
        while std::mem::take(&mut self.obligations).into_iter().fold(false, |any, it| self.attempt(it) | any) {}
    }

    /// Gives each literal whose type holds an obligation up its default type.
    pub(super) fn force_obligations(&mut self) {
        self.solve_obligations();
        for ty in self.obligations.iter().map(|it| it.goal.0).collect::<Vec<_>>() {
            if let Some(class) = self.table.open(ty).filter(|&class| class != Class::Any) {
                self.table.unify(ty, class.default_ty());
            }
        }
        self.solve_obligations();
    }

    /// Says whether it has chosen a candidate. If there are several, the obligation waits.
    fn attempt(&mut self, obligation: Obligation) -> bool {
        let Obligation { goal: (ty, of), depth } = obligation;
        if of.args().is_empty() || depth > MAX_DEPTH || self.table.unknowns(pair((ty, of))).is_empty() {
            return false;
        }
        let ty = self.table.shallow(ty);
        let candidates = if self.table.open(ty).is_some() { Vec::new() } else { self.candidates(ty, of) };
        let Ok([only]) = <[Candidate; 1]>::try_from(candidates) else {
            self.obligations.push(obligation);
            return false;
        };
        self.table.unify(pair(only.goal), pair((ty, of)));
        only.needs.into_iter().for_each(|goal| _ = self.attempt(Obligation { goal, depth: depth + 1 }));
        true
    }

    /// What is known of a type parameter or a `dyn` comes before any `impl`.
    fn candidates(&mut self, ty: Ty, of: TraitRef) -> Vec<Candidate> {
        let program = self.program;
        let mut known = self.known_traits(ty);
        known.retain(|bound| self.table.can_unify(bound.as_dyn(), of.as_dyn()));
        if !known.is_empty() {
            return known.into_iter().map(|bound| Candidate { goal: (ty, bound), needs: Vec::new() }).collect();
        }
        let mut found = Vec::new();
        for id in program.impls_for(ty, of.id()) {
            let block = &program.impls[id];
            let mut args: Vec<Ty> = block.generics.iter().map(|_| self.fresh()).collect();
            if let TyKind::Param(index) = block.ty.kind() {
                args[*index as usize] = ty;
            }
            let goal = (block.ty.subst(&args), block.of_trait.unwrap_or(of).subst(&args));
            let needs: Vec<Goal> = program.impl_goals(id, &args).collect();
            if self.table.can_unify(pair(goal), pair((ty, of))) && needs.iter().all(|&need| self.may_hold(need)) {
                found.push(Candidate { goal, needs });
            }
        }
        found
    }

    fn may_hold(&mut self, (ty, of): Goal) -> bool {
        let of = of.map(|ty| self.table.template(ty));
        self.program.implements(self.table.template(ty), of, self.context.bounds).is_ok()
    }

    /// The traits that a type has without any `impl`: the bounds of a type parameter, or those of a `dyn`.
    pub(super) fn known_traits(&self, ty: Ty) -> Vec<TraitRef> {
        match ty.kind() {
            TyKind::Param(index) => self.context.bounds[*index as usize].clone(),
            _ => self.program.dyn_traits(ty).collect(),
        }
    }
}
