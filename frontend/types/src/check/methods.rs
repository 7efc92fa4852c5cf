//! Finds the method that a name means on a type.

use bide_syntax::ast::Ident;
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::table::Class;
use crate::decls::{Head, Owner};
use crate::items::{Callee, FnId};
use crate::lang::Hook;
use crate::traits::are_the_parameters;
use crate::ty::{Ty, TyKind};

pub(super) enum Lookup {
    Found(Callee),
    Missing,
    /// The choice depends on a part of the type that is not known yet.
    Stuck,
    /// There has been an error.
    Refused,
}

impl Checker<'_> {
    /// `func` with fresh type arguments, as a method of `ty` if that is given.
    pub(super) fn instance(&mut self, func: FnId, ty: Option<Ty>) -> Callee {
        let (owner, count) = (self.program.fn_info[func].owner, self.program.functions[func].generics.len());
        let pattern = self.program.self_ty(owner).zip(ty);
        // Most methods are for every instance of their type, and can take its arguments as they are.
        let mut args = match pattern.map(|(pattern, ty)| (pattern.kind(), ty.kind())) {
            Some((TyKind::Adt(_, params), TyKind::Adt(_, args))) if are_the_parameters(params) => args.clone(),
            _ => Vec::new(),
        };
        let is_settled = !args.is_empty();
        args.resize_with(count, || self.fresh());
        if let Some((pattern, ty)) = pattern.filter(|_| !is_settled) {
            self.table.unify(pattern.subst(&args), ty);
        }
        Callee { func, args }
    }

    /// `ty` is known at least in its outermost part, and `at` is the place whose type it is.
    pub(super) fn lookup(&mut self, ty: Ty, name: &Ident, at: Span) -> Lookup {
        let Some(class) = self.table.open(ty) else { return self.lookup_known(ty, ty, name, at) };
        // A trait's method leaves a literal's type open; an inherent one settles it.
        let found = self.lookup_known(ty, class.default_ty(), name, at);
        if !matches!(found, Lookup::Missing) {
            return found;
        }
        if class == Class::Number
            && let Lookup::Found(callee) = self.lookup_known(ty, Ty::float(), name, at)
        {
            self.table.narrow(ty, Class::Float);
            return Lookup::Found(callee);
        }
        self.get_stuck(ty, at, Some(class.default_ty()));
        Lookup::Stuck
    }

    fn lookup_known(&mut self, ty: Ty, probe: Ty, name: &Ident, at: Span) -> Lookup {
        let program = self.program;
        let in_std = program.is_library(self.context.file);
        let mut inherent = self.fitting(probe, &name.name);
        inherent.retain(|&func| !in_std || program.functions[func].in_std);
        let by_trait = program.index.provided(Head::of(probe), &name.name).iter();
        let by_trait = by_trait.chain(program.index.provided(Head::Any, &name.name));
        let private = inherent.iter().chain(by_trait.filter(|&&func| !program.functions[func].in_std)).next().copied();
        inherent.retain(|&func| self.sees_method(func));
        let provided = self.provided(probe, &name.name);
        // An inherent method wins over a trait's.
        self.keep_nearest(&mut inherent);
        let rivals = if inherent.is_empty() { &provided } else { &inherent };
        if rivals.len() > 1 && !self.table.unknowns(probe).is_empty() {
            let guess = self.defaulted(probe, rivals[0]);
            self.get_stuck(probe, at, Some(guess));
            return Lookup::Stuck;
        }
        if let Some(&func) = inherent.iter().min_by_key(|&&func| program.fn_info[func].inherited) {
            self.table.unify(ty, probe);
            return Lookup::Found(self.instance(func, Some(probe)));
        }
        let error = match (provided.as_slice(), private) {
            (&[func], _) => return Lookup::Found(self.instance(func, Some(ty))),
            (&[first, second, ..], _) => {
                let (first, second) = (&program.functions[first].path, &program.functions[second].path);
                Diagnostic::error(name.span, format!("`{}` could be `{first}` or `{second}`", name.name))
                    .help(format!("call it through its trait: `{first}(value)`"))
            }
            ([], Some(func)) if !program.functions[func].in_std => {
                let help = match program.fn_info[func].owner {
                    Owner::Trait(of) => program.make_public("declare its trait with `pub`", program.traits[of].span),
                    _ => program.make_public("declare it with `pub`", program.functions[func].span),
                };
                Diagnostic::error(name.span, format!("`{}` is private to its file", program.functions[func].path))
                    .related(program.functions[func].span, "declared here")
                    .help(help)
            }
            ([], _) => return Lookup::Missing,
        };
        self.errors.push(error);
        Lookup::Refused
    }

    /// Among visible methods of one name, a file's private ones hide the public ones, and the user's the library's.
    fn keep_nearest(&self, methods: &mut Vec<FnId>) {
        let program = self.program;
        let distance =
            |func: FnId| (program.functions[func].in_std, program.functions[func].in_std || program.is_public(func));
        let nearest = methods.iter().map(|&func| distance(func)).min();
        methods.retain(|&func| Some(distance(func)) == nearest);
    }

    /// `ty` with its literals' defaults; or if it has other unknowns, the type whose method `func` is.
    fn defaulted(&mut self, ty: Ty, func: FnId) -> Ty {
        if self.table.unknowns(ty).iter().all(|&unknown| self.table.class(unknown) != Class::Any) {
            return self.table.resolve(ty, Class::default_ty, &mut Default::default());
        }
        let args = self.instance(func, None).args;
        self.program.self_ty(self.program.fn_info[func].owner).map_or(ty, |owner| owner.subst(&args))
    }

    /// The inherent methods of that name whose `impl` can be for `ty`, visible or not.
    pub(super) fn fitting(&mut self, ty: Ty, name: &str) -> Vec<FnId> {
        let candidates = self.program.index.inherent(Head::of(ty), name);
        candidates.iter().copied().filter(|&func| self.fits(func, ty)).collect()
    }

    pub(super) fn fits(&mut self, func: FnId, ty: Ty) -> bool {
        let Owner::Impl(id) = self.program.fn_info[func].owner else { return true };
        let block = &self.program.impls[id];
        if matches!(block.ty.kind(), TyKind::Adt(_, params) if are_the_parameters(params)) {
            return true;
        }
        let args: Vec<_> = block.generics.iter().map(|_| self.fresh()).collect();
        self.table.can_unify(block.ty.subst(&args), ty)
    }

    /// The methods of that name in the traits that `ty` may implement.
    fn provided(&mut self, ty: Ty, name: &str) -> Vec<FnId> {
        let program = self.program;
        let mut found: Vec<_> =
            self.known_traits(ty).iter().filter_map(|of| program.trait_member(of.id(), name)).collect();
        found.retain(|&func| !matches!(ty.kind(), TyKind::Dyn(..)) || self.sees_method(func));
        found.sort_unstable();
        found.dedup();
        if found.is_empty() {
            for &func in
                program.index.provided(Head::of(ty), name).iter().chain(program.index.provided(Head::Any, name))
            {
                if !found.contains(&func) && self.sees_method(func) {
                    found.push(func);
                }
            }
        }
        if found.len() > 1 {
            let known = self.table.template(ty);
            let holds = |func: FnId| match program.fn_info[func].owner {
                Owner::Trait(of) => {
                    program.dyn_traits(ty).any(|it| it.id() == of)
                        || program.implements(known, program.at_any_arguments(of), self.context.bounds).is_ok()
                }
                _ => false,
            };
            let mut holding: Vec<_> = found.iter().copied().filter(|&func| holds(func)).collect();
            self.keep_nearest(&mut holding);
            found = if holding.is_empty() { vec![found[0]] } else { holding };
        }
        found
    }

    pub(super) fn sees_method(&self, func: FnId) -> bool {
        self.program.sees_method(self.context.file, func)
    }

    /// An inherent method that the compiler calls by name, and so need not be visible.
    pub(super) fn any_inherent(&mut self, ty: Ty, name: &str) -> Option<Callee> {
        // The type's own file comes first, so that no other can change what the compiler calls.
        let home = if let Head::Adt(id) = Head::of(ty) { Some(self.program.adts[id].span.file) } else { None };
        let fitting = self.fitting(ty, name);
        let distance = |&func: &FnId| {
            let function = &self.program.functions[func];
            (!function.in_std && Some(function.span.file) != home, !function.in_std && !self.sees_method(func))
        };
        let func = fitting.into_iter().min_by_key(distance)?;
        Some(self.instance(func, Some(ty)))
    }

    /// One of the methods that `std/README.md` says the compiler asks of a library type.
    pub(super) fn hook(&mut self, ty: Ty, hook: Hook, span: Span) -> Option<Callee> {
        let callee = self.any_inherent(ty, hook.name()).filter(|callee| self.program.functions[callee.func].in_std)?;
        self.require_callee_bounds(&callee, span);
        Some(callee)
    }

    /// Whether some `impl` for a type like `ty` has the method, and this file sees it.
    pub(super) fn has_method(&self, ty: Ty, name: &str) -> bool {
        let index = &self.program.index;
        index
            .inherent(Head::of(ty), name)
            .iter()
            .chain(index.provided(Head::of(ty), name))
            .any(|&func| self.sees_method(func))
    }

    pub(super) fn has_member(&self, ty: Ty, name: &str) -> bool {
        self.struct_field(ty, name).is_some() || self.has_method(ty, name)
    }

    pub(super) fn visible_methods(&self, ty: Ty) -> impl Iterator<Item = FnId> {
        let (program, head) = (self.program, Head::of(ty));
        let indexed = program.index.inherent.iter().chain(&program.index.provided);
        let indexed = indexed.filter(move |((of, _), _)| *of == head).flat_map(|(_, methods)| methods);
        let bounded = self.known_traits(ty).into_iter().flat_map(|of| &program.traits[of.id()].methods);
        indexed.chain(bounded).copied().filter(|&func| self.sees_method(func))
    }
}
