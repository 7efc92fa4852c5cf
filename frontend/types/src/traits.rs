//! Which types implement which traits, and which function a call of a trait's method reaches.

use std::sync::MutexGuard;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Program;
use crate::check::table::{Class, Table};
use crate::decls::{Head, ImplId, Owner};
use crate::items::{Callee, FnKind, Resolved, Structural, TraitId};
use crate::lang::{LangTrait, TraitMethod};
use crate::ty::{MAX_NODES, TraitRef, Ty, TyKind};

/// Ends the search in a type that contains ever larger instances of itself.
const MAX_GOALS: usize = 200_000;

/// The claim that a type implements a trait.
pub(crate) type Goal = (Ty, TraitRef);

impl Program {
    /// What a call reaches. Its type arguments are concrete, and meet the function's bounds. A method of a type with
    /// stand-ins stays the trait's own, since each real type may have its own `impl`.
    pub fn resolve(&self, callee: &Callee) -> Resolved {
        if !callee.args.first().is_some_and(|ty| ty.has_stand_ins()) && self.slot_of(callee).is_some() {
            return Resolved::Dynamic;
        }
        let Some((ty, of)) =
            self.goal_of(callee).filter(|(ty, of)| !ty.has_stand_ins() && !of.as_dyn().has_stand_ins())
        else {
            return Resolved::Function(callee.clone());
        };
        let Some((id, mut args)) = Proof::new(self, &[]).choose_impl((ty, of)) else {
            let function = &self.functions[callee.func];
            return match self.traits[of.id()].structural {
                Some(method)
                    if function.kind == FnKind::Required
                        || self.is_trait_method(callee.func, TraitMethod::ShowInto) =>
                {
                    Resolved::Structural(method, ty)
                }
                _ => Resolved::Function(callee.clone()),
            };
        };
        let Some(&func) = self.impls[id].methods.get(&callee.func) else { return Resolved::Function(callee.clone()) };
        args.extend(&callee.args[1 + of.args().len()..]);
        Resolved::Function(Callee { func, args })
    }

    /// If the callee is declared in a trait, its `Self` and that trait with its arguments.
    pub(crate) fn goal_of(&self, callee: &Callee) -> Option<Goal> {
        let Owner::Trait(id) = self.fn_info[callee.func].owner else { return None };
        Some((callee.args[0], TraitRef::new(id, callee.args[1..self.traits[id].generics.len()].to_vec())))
    }

    /// The trait itself and its supertraits at any distance, for a type `ty` that implements it.
    pub(crate) fn implied(&self, (ty, of): Goal) -> impl Iterator<Item = TraitRef> {
        let args = of.with_self(ty);
        self.traits[of.id()].implied.iter().map(move |above| above.subst(&args))
    }

    /// The trait with whatever arguments it is implemented at.
    pub(crate) fn at_any_arguments(&self, id: TraitId) -> TraitRef {
        TraitRef::new(id, vec![Ty::error(); self.traits[id].generics.len() - 1])
    }

    /// Whether `ty` has the trait, given the `bounds` of the type parameters in scope. If not, gives the part at fault
    /// and what it lacks. A goal that is met again on the way holds, as does any on a type that is not known.
    pub(crate) fn implements(&self, ty: Ty, of: TraitRef, bounds: &[Vec<TraitRef>]) -> Result<(), Goal> {
        let mut proof = Proof::new(self, bounds);
        proof.prove(vec![(ty, of)])?;
        let is_concrete = |ty: Ty| !ty.has_params() && !ty.has_unknowns();
        self.proven().extend(proof.order.into_iter().filter(|&(ty, of)| is_concrete(ty) && is_concrete(of.as_dyn())));
        Ok(())
    }

    fn proven(&self) -> MutexGuard<'_, FxHashSet<Goal>> {
        self.proven.lock().expect("nothing panics while proving")
    }

    /// The `impl`s of a trait that may be for `ty`. One for a particular type comes before one for all.
    pub(crate) fn impls_for(&self, ty: Ty, id: TraitId) -> impl Iterator<Item = ImplId> {
        let particular = if Head::of(ty) == Head::Any { &[] } else { self.index.impls(Head::of(ty), id) };
        particular.iter().chain(self.index.impls(Head::Any, id)).copied()
    }

    /// Each `impl` whose type and trait match, and its type arguments.
    fn matching_impls(&self, (ty, of): Goal) -> impl Iterator<Item = (ImplId, Vec<Ty>)> {
        self.impls_for(ty, of.id()).filter_map(move |id| {
            let (block, mut args) = (&self.impls[id], vec![None; self.impls[id].generics.len()]);
            let found = matches(block.ty, ty, &mut args) && matches(block.of_trait?.as_dyn(), of.as_dyn(), &mut args);
            found.then(|| (id, args.iter().map(|arg| arg.unwrap_or_else(Ty::error)).collect()))
        })
    }

    pub(crate) fn impl_goals(&self, id: ImplId, args: &[Ty]) -> impl Iterator<Item = Goal> {
        let bounded = args.iter().zip(&self.impls[id].bounds);
        bounded.flat_map(move |(&arg, bounds)| bounds.iter().map(move |bound| (arg, bound.subst(args))))
    }
}

struct Proof<'a> {
    program: &'a Program,
    bounds: &'a [Vec<TraitRef>],
    /// The goals that hold if the whole proof does, and the order in which they came.
    seen: FxHashSet<Goal>,
    order: Vec<Goal>,
    steps: usize,
}

impl<'a> Proof<'a> {
    fn new(program: &'a Program, bounds: &'a [Vec<TraitRef>]) -> Self {
        Proof { program, bounds, seen: FxHashSet::default(), order: Vec::new(), steps: 0 }
    }

    fn prove(&mut self, mut goals: Vec<Goal>) -> Result<(), Goal> {
        let start = self.order.len();
        while let Some(goal) = goals.pop() {
            if self.program.proven().contains(&goal) || !self.seen.insert(goal) {
                continue;
            }
            self.order.push(goal);
            self.steps += 1;
            let size = goal.0.nodes().max(goal.1.as_dyn().nodes());
            if self.steps > MAX_GOALS || size > MAX_NODES || !self.reduce(goal, &mut goals) {
                self.order.drain(start..).for_each(|assumed| _ = self.seen.remove(&assumed));
                return Err(goal);
            }
        }
        Ok(())
    }

    /// Generic code may have been checked against a more general `impl`, or a derived one. So where there is such a
    /// fallback, an `impl` is chosen only if its bounds hold. Otherwise the bounds are the caller's to prove.
    fn choose_impl(&mut self, goal: Goal) -> Option<(ImplId, Vec<Ty>)> {
        let program = self.program;
        let mut candidates = program.matching_impls(goal).peekable();
        while let Some((id, args)) = candidates.next() {
            let is_general =
                matches!(program.impls[id].ty.kind(), TyKind::Adt(_, params) if are_the_parameters(params));
            let structural = program.traits[goal.1.id()].structural;
            let may_be_derived = structural.is_some_and(|it| it == Structural::Show || !is_general);
            let has_fallback = may_be_derived || candidates.peek().is_some();
            if !has_fallback || self.prove(program.impl_goals(id, &args).collect()).is_ok() {
                return Some((id, args));
            }
        }
        None
    }

    /// Replaces a goal by those on which it depends, or says that it fails.
    fn reduce(&mut self, (ty, of): Goal, goals: &mut Vec<Goal>) -> bool {
        let program = self.program;
        let structural = program.traits[of.id()].structural;
        let is_wanted = |bound: TraitRef| may_be_equal(bound.as_dyn(), of.as_dyn());
        match ty.kind() {
            _ if structural == Some(Structural::Show) => return true,
            TyKind::Infer(_) | TyKind::Error => return true,
            TyKind::Param(index) => {
                let bounds = self.bounds.get(*index as usize).map_or(&[][..], Vec::as_slice);
                let is_number = |bound: &TraitRef| program.lang_trait(LangTrait::Number) == Some(bound.id());
                if bounds.iter().copied().any(is_wanted) || structural.is_some() && bounds.iter().any(is_number) {
                    return true;
                }
            }
            TyKind::Dyn(..) if program.dyn_traits(ty).any(is_wanted) => {
                return program.first_undispatchable(of.id()).is_none();
            }
            _ => {}
        }
        if let Some((id, args)) = self.choose_impl((ty, of)) {
            goals.extend(program.impl_goals(id, &args));
            return true;
        }
        match ty.kind() {
            _ if structural.is_none() => return false,
            TyKind::Fn(..) | TyKind::Dyn(..) | TyKind::Param(_) => return false,
            TyKind::Tuple(parts) => goals.extend(parts.iter().map(|&part| (part, of))),
            TyKind::Adt(id, args) => {
                let adt = &program.adts[*id];
                if program.is_library(adt.span.file) && (adt.drop.is_some() || adt.release.is_some()) {
                    return false;
                }
                let fields = adt.variants.iter().flat_map(|variant| &variant.fields);
                goals.extend(fields.map(|field| (field.ty.subst(args), of)));
            }
            _ => {}
        }
        true
    }
}

/// Whether `args` are the type parameters, each in its own position.
pub(crate) fn are_the_parameters(args: &[Ty]) -> bool {
    (0..).zip(args).all(|(index, arg)| *arg.kind() == TyKind::Param(index))
}

/// Whether some `args` for the parameters of `pattern` make it `ty`.
fn matches(pattern: Ty, ty: Ty, args: &mut [Option<Ty>]) -> bool {
    match (pattern.kind(), ty.kind()) {
        (_, TyKind::Infer(_) | TyKind::Error) => true,
        (TyKind::Param(index), _) => may_be_equal(*args[*index as usize].get_or_insert(ty), ty),
        (ours, theirs) => ours.same_shape(theirs) && ours.parts().zip(theirs.parts()).all(|(a, b)| matches(a, b, args)),
    }
}

/// Whether the two differ at most in parts that are not known.
fn may_be_equal(a: Ty, b: Ty) -> bool {
    match (a.kind(), b.kind()) {
        _ if !a.has_unknowns() && !b.has_unknowns() => a == b,
        (TyKind::Infer(_) | TyKind::Error, _) | (_, TyKind::Infer(_) | TyKind::Error) => true,
        (a, b) => a.same_shape(b) && a.parts().zip(b.parts()).all(|(a, b)| may_be_equal(a, b)),
    }
}

/// Whether one type could match both. The parameters of each are its own.
pub(crate) fn overlap(a: Ty, b: Ty) -> bool {
    fn opened(ty: Ty, table: &mut Table, unknowns: &mut FxHashMap<Ty, Ty>) -> Ty {
        match ty.kind() {
            TyKind::Param(_) => *unknowns.entry(ty).or_insert_with(|| table.fresh(Class::Any)),
            _ if ty.has_params() => ty.map_parts(|part| opened(part, table, unknowns)),
            _ => ty,
        }
    }
    if !a.has_params() && !b.has_params() {
        return a == b && !a.is_error();
    }
    let mut table = Table::new(Vec::new());
    let [a, b] = [a, b].map(|ty| opened(ty, &mut table, &mut FxHashMap::default()));
    !a.is_error() && !b.is_error() && table.unify(a, b)
}
