//! Which types implement which traits, and which function a call of a trait's method reaches.

use rustc_hash::FxHashSet;

use crate::Program;
use crate::decls::{Head, ImplId, Owner, TraitId};
use crate::items::{Callee, FnKind, Resolved, Structural};
use crate::ty::{MAX_NODES, Ty, TyKind};

/// Ends the search in a type that contains ever larger instances of itself.
const MAX_GOALS: usize = 200_000;

impl Program {
    /// What a call reaches. Its type arguments are concrete, and meet the function's bounds.
    pub fn resolve(&self, callee: &Callee) -> Resolved {
        let Owner::Trait(of) = self.fn_info[callee.func].owner else { return Resolved::Function(callee.clone()) };
        let ty = callee.args[0];
        let structural = self.traits[of].structural;
        let applies = |(id, args): &(ImplId, Vec<Ty>)| {
            // Only `Show` is usable without its `impl`'s bounds having been checked.
            structural != Some(Structural::Show)
                || self.impl_goals(*id, args).all(|(arg, bound)| self.implements(arg, bound, &[]).is_ok())
        };
        let Some((id, mut args)) = self.find_impl(ty, of).filter(applies) else {
            let function = &self.functions[callee.func];
            return match structural {
                Some(method) if function.kind == FnKind::Required || function.name == "show_into" => {
                    Resolved::Structural(method, ty)
                }
                _ => Resolved::Function(callee.clone()),
            };
        };
        let Some(&func) = self.impls[id].methods.get(&callee.func) else { return Resolved::Function(callee.clone()) };
        args.extend(&callee.args[1..]);
        Resolved::Function(Callee { func, args })
    }

    /// Whether `ty` has the trait, given the `bounds` of the type parameters in scope. If not, gives the part at fault
    /// and what it lacks. A goal that is met again on the way holds, as does any on a type that is not known.
    pub(crate) fn implements(&self, ty: Ty, of: TraitId, bounds: &[Vec<TraitId>]) -> Result<(), (Ty, TraitId)> {
        let mut proven = self.proven.lock().expect("nothing panics while proving");
        let mut seen = FxHashSet::default();
        let mut goals = vec![(ty, of)];
        while let Some(goal) = goals.pop() {
            if proven.contains(&goal) || !seen.insert(goal) {
                continue;
            }
            if seen.len() > MAX_GOALS || goal.0.nodes() > MAX_NODES || !self.reduce(goal, bounds, &mut goals) {
                return Err(goal);
            }
        }
        proven.extend(seen.into_iter().filter(|(ty, _)| !ty.has_params() && !ty.has_unknowns()));
        Ok(())
    }

    /// Replaces a goal by those on which it depends, or says that it fails.
    fn reduce(&self, (ty, of): (Ty, TraitId), bounds: &[Vec<TraitId>], goals: &mut Vec<(Ty, TraitId)>) -> bool {
        let structural = self.traits[of].structural;
        match ty.kind() {
            _ if structural == Some(Structural::Show) => return true,
            TyKind::Infer(_) | TyKind::Error => return true,
            TyKind::Param(index) => {
                let bounds = &bounds[*index as usize];
                let is_number = self.lang_trait("Number").is_some_and(|number| bounds.contains(&number));
                if bounds.contains(&of) || structural.is_some() && is_number {
                    return true;
                }
            }
            _ => {}
        }
        if let Some((id, args)) = self.find_impl(ty, of) {
            goals.extend(self.impl_goals(id, &args));
            return true;
        }
        match ty.kind() {
            _ if structural.is_none() => return false,
            TyKind::Fn(..) | TyKind::Param(_) => return false,
            TyKind::Tuple(parts) => goals.extend(parts.iter().map(|&part| (part, of))),
            TyKind::Adt(id, args) => {
                let adt = &self.adts[*id];
                if self.in_std(adt.span.file) && (adt.drop.is_some() || adt.release.is_some()) {
                    return false;
                }
                let fields = adt.variants.iter().flat_map(|variant| &variant.fields);
                goals.extend(fields.map(|field| (field.ty.subst(args), of)));
            }
            _ => {}
        }
        true
    }

    /// The `impl` whose type matches, and its type arguments. One for a particular type wins over one for all.
    fn find_impl(&self, ty: Ty, of: TraitId) -> Option<(ImplId, Vec<Ty>)> {
        let mut candidates = self.index.impls(Head::of(ty), of).iter().chain(self.index.impls(Head::Any, of));
        candidates.find_map(|&id| {
            let mut args = vec![None; self.impls[id].generics.len()];
            let found = matches(self.impls[id].ty, ty, &mut args);
            found.then(|| (id, args.iter().map(|arg| arg.unwrap_or_else(Ty::error)).collect()))
        })
    }

    fn impl_goals(&self, id: ImplId, args: &[Ty]) -> impl Iterator<Item = (Ty, TraitId)> {
        let bounded = args.iter().zip(&self.impls[id].bounds);
        bounded.flat_map(|(&arg, bounds)| bounds.iter().map(move |&bound| (arg, bound)))
    }
}

/// Whether some `args` for the parameters of `pattern` make it `ty`.
fn matches(pattern: Ty, ty: Ty, args: &mut [Option<Ty>]) -> bool {
    match (pattern.kind(), ty.kind()) {
        (_, TyKind::Infer(_) | TyKind::Error) => true,
        (TyKind::Param(index), _) => *args[*index as usize].get_or_insert(ty) == ty,
        (ours, theirs) => ours.same_shape(theirs) && ours.parts().zip(theirs.parts()).all(|(a, b)| matches(a, b, args)),
    }
}

/// Whether one type could match both. Each mention of a parameter counts as a different one.
pub(crate) fn overlap(a: Ty, b: Ty) -> bool {
    match (a.kind(), b.kind()) {
        (TyKind::Param(_), _) | (_, TyKind::Param(_)) => true,
        (a, b) => a.same_shape(b) && a.parts().zip(b.parts()).all(|(a, b)| overlap(a, b)),
    }
}
