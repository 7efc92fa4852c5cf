//! `impl` blocks, and the index by which methods are found.

use bide_syntax::{Diagnostic, ast};
use rustc_hash::FxHashMap;

use super::{Collector, attributes, duplicate};
use crate::decls::{Head, Impl, ImplId, Owner, Position};
use crate::items::{FnId, FnKind, TraitId};
use crate::lang::{LangTrait, LangType, TraitMethod};
use crate::show::listed;
use crate::suggest::{did_you_mean, nearest};
use crate::traits::overlap;
use crate::ty::{TraitRef, Ty, TyKind};
use crate::written::generic_names;

impl Collector<'_> {
    pub(super) fn provide(&mut self, head: Head, method: FnId) {
        let name = self.program.functions[method].name.as_str().into();
        let methods = self.program.index.provided.entry((head, name)).or_default();
        if !methods.contains(&method) {
            methods.push(method);
        }
    }

    pub(super) fn define_impl(&mut self, item: usize, syntax: &ast::Impl) {
        self.distinct(syntax.generics.iter().map(|generic| &generic.name));
        let generics = generic_names(&syntax.generics);
        let mut scope = self.scope(&generics, None);
        let ty = scope.ty(&syntax.ty);
        scope.self_ty = Some(ty);
        let mut bounds = scope.bounds(&syntax.generics);
        let of_trait = syntax.of_trait.as_ref().and_then(|path| scope.trait_path(path));
        // Derived code cannot name the bounds that the type declares.
        if let Head::Adt(adt) = Head::of(ty)
            && self.program.is_derived(syntax.ty.span.file)
        {
            bounds.iter_mut().zip(&self.program.adt_info[adt].bounds).for_each(|(own, declared)| own.extend(declared));
        }
        let heading = Ty::new(TyKind::Tuple([ty].into_iter().chain(of_trait.map(TraitRef::as_dyn)).collect()));
        for (index, generic) in syntax.generics.iter().enumerate() {
            if !heading.has_unknowns() && !heading.contains(Ty::param(index)) {
                let message = format!("the type of this `impl` does not mention `{}`", generic.name.name);
                self.errors
                    .push(Diagnostic::error(generic.name.span, message).help("declare it on the methods that use it"));
            }
        }
        if syntax.of_trait.is_none() && matches!(ty.kind(), TyKind::Param(_)) {
            let error = Diagnostic::error(syntax.ty.span, "methods cannot be added to every type");
            self.errors.push(error.help("put them in a trait, and implement that"));
        }
        let span = syntax.ty.span;
        let id = self.program.impls.push(Impl { span, generics, bounds, ty, of_trait, methods: FxHashMap::default() });
        if of_trait.is_some() {
            self.distinct(syntax.methods.iter().map(|method| &method.function.name));
        }
        for (method, definition) in syntax.methods.iter().enumerate() {
            let function = self.define_method(Owner::Impl(id), Position { item, method }, definition);
            match of_trait {
                Some(of) => self.add_trait_method(id, of.id(), function),
                None => self.add_inherent(ty, function, definition),
            }
        }
        if let Some(of) = of_trait.filter(|_| !ty.is_error()) {
            self.add_trait_impl(id, of);
        }
    }

    fn add_inherent(&mut self, ty: Ty, function: FnId, syntax: &ast::Method) {
        let in_std = self.program.functions[function].in_std;
        if !in_std && !ty.is_error() {
            self.check_operators(&syntax.header, ty, function);
        }
        let (program, name) = (&*self.program, &syntax.function.name);
        // The library may specialise its own methods, and a user's may shadow the library's.
        // A private method is in its own file's way only.
        let is_public = |func: FnId| program.fn_info[func].public;
        let clashes = |&&other: &&FnId| {
            let is_near = program.sees_private(name.span.file, program.functions[other].span);
            let theirs = program.self_ty(program.fn_info[other].owner).unwrap_or(ty);
            program.functions[other].in_std == in_std
                && (is_near || is_public(function) && is_public(other))
                && if in_std { theirs == ty } else { overlap(theirs, ty) }
        };
        if let Some(&first) = program.index.inherent(Head::of(ty), &name.name).iter().find(clashes) {
            self.errors.push(duplicate(name, program.functions[first].span));
        } else if !ty.is_error() {
            self.program.index.inherent.entry((Head::of(ty), name.name.clone())).or_default().push(function);
            for symbol in attributes::operators(&syntax.header) {
                self.add_operator(ty, symbol, function);
            }
        }
    }

    fn add_operator(&mut self, ty: Ty, symbol: &str, function: FnId) {
        let program = &mut *self.program;
        let operands = |func: FnId| {
            let params = program.functions[func].params.iter().take(2);
            Ty::new(TyKind::Tuple(params.map(|param| param.ty).collect()))
        };
        let mut rivals = program.index.operators(Head::of(ty), symbol).iter();
        let (declared, is_checked) = (program.functions[function].span, !program.functions[function].in_std);
        if let Some(&first) = rivals.find(|&&other| is_checked && overlap(operands(other), operands(function))) {
            let error = Diagnostic::error(declared, format!("`{symbol}` is defined twice for these operands"));
            return self.errors.push(error.related(program.functions[first].span, "first defined here"));
        }
        program.index.operators.entry((Head::of(ty), symbol.into())).or_default().push(function);
    }

    fn add_trait_method(&mut self, id: ImplId, of: TraitId, function: FnId) {
        let program = &mut *self.program;
        let (name, span) = (&program.functions[function].name, program.functions[function].span);
        let Some(declared) = program.trait_member(of, name) else {
            let names = program.traits[of].methods.iter().map(|&method| program.functions[method].name.as_str());
            // The method that was meant is not also reported as missing.
            if let [meant] = nearest(name, names.clone())[..]
                && let Some(declared) = program.trait_member(of, meant)
            {
                program.impls[id].methods.entry(declared).or_insert(function);
            }
            let error =
                Diagnostic::error(span, format!("the trait `{}` has no method `{name}`", program.traits[of].name));
            self.errors.push(
                error.or_help(did_you_mean(name, span, names)).or_help(Some("move it to an `impl` of the type itself")),
            );
            return;
        };
        let is_drop_now = program.is_trait_method(declared, TraitMethod::DropNow);
        program.functions[function].is_drop_now = is_drop_now;
        program.functions[function].must_not_suspend = is_drop_now || program.traits[of].structural.is_some();
        program.fn_info[declared].keeps_arguments |= program.functions[function].is_generator;
        program.impls[id].methods.insert(declared, function);
        self.inherit_promises(id, declared, function);
    }

    /// What a trait's method promises binds each method that implements it.
    fn inherit_promises(&mut self, block: ImplId, declared: FnId, given: FnId) {
        let args = self.trait_arguments(&self.program.impls[block], given);
        let (theirs, ours) = (&self.program.functions[declared], &self.program.functions[given]);
        if args.len() != theirs.generics.len() {
            return;
        }
        let allowed: Vec<Ty> = theirs.throws.iter().map(|ty| ty.subst(&args)).collect();
        let allows_any = allowed.iter().any(|&ty| self.program.lang_args(LangType::Error, ty).is_some());
        let is_limited = theirs.nothrow || !allowed.is_empty() && !allows_any;
        if let Some(&extra) = ours.throws.iter().find(|ty| is_limited && !allowed.contains(ty) && !ty.has_unknowns()) {
            let shown = self.program.show(extra, &ours.generics);
            let message = format!("`{}` says that it throws `{shown}`, which its trait does not allow", ours.name);
            self.errors.push(Diagnostic::error(ours.span, message).related(theirs.span, "declared here"));
        }
        let (nosuspend, nothrow) = (theirs.nosuspend, theirs.nothrow);
        let ours = &mut self.program.functions[given];
        (ours.nosuspend, ours.nothrow) = (ours.nosuspend || nosuspend, ours.nothrow || nothrow);
        if ours.throws.is_empty() && !ours.nothrow {
            ours.throws = allowed;
        }
    }

    /// What the type parameters of a trait's method are, in terms of those of the method `given` that implements it.
    fn trait_arguments(&self, block: &Impl, given: FnId) -> Vec<Ty> {
        let own = self.program.fn_info[given].inherited..self.program.functions[given].generics.len();
        block.of_trait.into_iter().flat_map(|of| of.with_self(block.ty)).chain(own.map(Ty::param)).collect()
    }

    fn add_trait_impl(&mut self, id: ImplId, implemented: TraitRef) {
        let Impl { ty, span, .. } = self.program.impls[id];
        let (head, of) = (Head::of(ty), implemented.id());
        let has_same_trait = |other: &Impl| other.of_trait.is_some_and(|it| overlap(it.as_dyn(), implemented.as_dyn()));
        let error = self.forbidden_impl(id, of).or_else(|| {
            let mut others = self.program.index.impls(head, of).iter().map(|&other| &self.program.impls[other]);
            let first = others.find(|other| overlap(other.ty, ty) && has_same_trait(other))?;
            let message = format!("`{}` is already implemented for this type", self.program.traits[of].name);
            Some(Diagnostic::error(span, message).related(first.span, "implemented here"))
        });
        if let Some(error) = error {
            return self.errors.push(error);
        }
        self.program.index.impls.entry((head, of)).or_default().push(id);
        for method in self.program.traits[of].methods.clone() {
            self.provide(head, method);
        }

        let Head::Adt(adt) = head else { return };
        let program = &mut *self.program;
        let given =
            |method: TraitMethod| program.impls[id].methods.get(&program.trait_member(of, method.name())?).copied();
        if program.lang_trait(LangTrait::Drop) == Some(of) {
            (program.adts[adt].drop, program.adts[adt].drop_now) =
                (given(TraitMethod::Drop), given(TraitMethod::DropNow));
        } else if program.lang_trait(LangTrait::Counted) == Some(of) {
            (program.adts[adt].retain, program.adts[adt].release) =
                (given(TraitMethod::Retain), given(TraitMethod::Release));
        }
    }

    /// The traits that the compiler knows may be implemented only where it will look for them.
    fn forbidden_impl(&self, id: ImplId, of: TraitId) -> Option<Diagnostic> {
        let (program, block) = (&*self.program, &self.program.impls[id]);
        let in_std = program.is_library(block.span.file);
        let name = &program.traits[of].name;
        let is = |items: &[LangTrait]| items.iter().any(|&item| program.lang_trait(item) == Some(of));
        let refuse = |message: String| Some(Diagnostic::error(block.span, message));
        let is_cleanup = is(&[LangTrait::Drop, LangTrait::Counted]);
        if !in_std && is(&[LangTrait::Number, LangTrait::Integer, LangTrait::Float]) {
            return refuse(format!("only the built-in numbers implement `{name}`"));
        }
        if !in_std && is(&[LangTrait::Ascii]) {
            return refuse("only `char` and `u8` implement `Ascii`".into());
        }
        if program.dyn_traits(block.ty).any(|above| above.id() == of) {
            return refuse(format!("this `dyn` has the methods of `{name}` already"));
        }
        match block.ty.kind() {
            TyKind::Adt(adt, args) if is_cleanup && program.is_library(program.adts[*adt].span.file) == in_std => {
                let declared = &program.adt_info[*adt].bounds;
                let free = |bound: &TraitRef| in_std || program.is_show(bound.id());
                let exact = args.iter().copied().eq((0..block.generics.len()).map(Ty::param));
                let bounded =
                    |(ours, theirs): (&Vec<_>, &Vec<_>)| ours.iter().all(|it| free(it) || theirs.contains(it));
                if exact && block.bounds.iter().zip(declared).all(bounded) {
                    return None;
                }
                let error = refuse(format!("`{name}` must be implemented for every `{}`", program.adts[*adt].name))?;
                Some(
                    error.help("repeat the type's own parameters, in order, with no bounds but those that it declares"),
                )
            }
            TyKind::Adt(..) if !is_cleanup => None,
            _ if is_cleanup || !in_std && program.traits[of].structural.is_some() => {
                let error = refuse(format!("`{name}` can be implemented only for a struct or enum of your own"))?;
                Some(error.help("wrap the value in a struct"))
            }
            _ => None,
        }
    }

    /// Compares each `impl` with its trait.
    pub(super) fn check_impls(&mut self) {
        let program = &*self.program;
        let mut errors = Vec::new();
        for block in program.impls.values() {
            let Some(implemented) = block.of_trait else { continue };
            let (of, name) = (implemented.id(), &program.traits[implemented.id()].name);
            let mut missing = Vec::new();
            for &declared in &program.traits[of].methods {
                let function = &program.functions[declared];
                // Each of `Show`'s defaults calls the other.
                let needs_show = program.is_show(of) && block.methods.is_empty();
                match block.methods.get(&declared) {
                    Some(&given) => errors.extend(self.signature_mismatch(block, declared, given)),
                    None if function.kind == FnKind::Required
                        || needs_show && program.is_trait_method(declared, TraitMethod::Show) =>
                    {
                        missing.push(declared)
                    }
                    None => {}
                }
            }
            if let Some(&first) = missing.first() {
                let names = listed(missing.iter().map(|&method| program.functions[method].name.as_str()));
                let error = Diagnostic::error(block.span, format!("this `impl` of `{name}` lacks {names}"));
                errors.push(error.help(format!("add `{}`", self.signature(first))));
            }
            let args = implemented.with_self(block.ty);
            let bounded = args.iter().zip(&program.traits[of].bounds);
            let required = bounded.flat_map(|(&ty, bounds)| bounds.iter().map(move |&bound| (ty, bound)));
            // The first bound of `Self` is the trait itself.
            let mut required = required.skip(1).map(|(ty, bound)| (ty, bound.subst(&args)));
            if let Some((ty, bound)) =
                required.find(|&(ty, bound)| program.implements(ty, bound, &block.bounds).is_err())
            {
                let (shown, bound) = (program.show(ty, &block.generics), program.show_trait(bound, &block.generics));
                let error =
                    Diagnostic::error(block.span, format!("`{name}` requires `{bound}`, which `{shown}` lacks"));
                errors.push(error.help(format!("add `impl {bound} for {shown}`")));
            }
        }
        self.errors.extend(errors);
    }

    fn signature_mismatch(&self, block: &Impl, declared_id: FnId, given_id: FnId) -> Option<Diagnostic> {
        let program = &*self.program;
        let (declared, given) = (&program.functions[declared_id], &program.functions[given_id]);
        let (theirs, ours) = (&program.fn_info[declared_id], &program.fn_info[given_id]);
        let args = self.trait_arguments(block, given_id);
        let same = |wanted: Ty, found: Ty| {
            let wanted = wanted.subst(&args);
            wanted == found || wanted.has_unknowns() || found.has_unknowns()
        };
        let mut bounds = ours.bounds[ours.inherited..].iter().zip(&theirs.bounds[theirs.inherited..]);
        let agrees = args.len() == declared.generics.len()
            && theirs.has_self == ours.has_self
            && declared.params.len() == given.params.len()
            && declared.params.iter().zip(&given.params).all(|(a, b)| a.mode == b.mode && same(a.ty, b.ty))
            && same(declared.result, given.result)
            && bounds.all(|(ours, theirs)| ours.iter().all(|&bound| theirs.iter().any(|it| it.subst(&args) == bound)));
        (!agrees).then(|| {
            Diagnostic::error(given.span, format!("the signature of `{}` differs from its trait's", given.name))
                .related(declared.span, "declared here")
                .help(format!("write `{}`", self.signature(declared_id)))
        })
    }

    /// A trait's method as it is declared.
    fn signature(&self, id: FnId) -> String {
        let (program, function) = (&*self.program, &self.program.functions[id]);
        let shown = |ty| program.show(ty, &function.generics);
        let own = function.generics.iter().zip(&program.fn_info[id].bounds).skip(program.fn_info[id].inherited);
        let generics = own.map(|(name, bounds)| {
            let bounds: Vec<_> = bounds.iter().map(|&bound| program.show_trait(bound, &function.generics)).collect();
            if bounds.is_empty() { name.clone() } else { format!("{name}: {}", bounds.join(" + ")) }
        });
        let generics = generics.collect::<Vec<_>>().join(", ");
        let generics = if generics.is_empty() { generics } else { format!("[{generics}]") };
        let params = function.params.iter().map(|param| match param.name.as_str() {
            "self" => format!("{}self", param.mode.prefix()),
            name => format!("{}{name}: {}", param.mode.prefix(), shown(param.ty)),
        });
        let result =
            if function.result == Ty::void() { String::new() } else { format!(" -> {}", shown(function.result)) };
        format!("fn {}{generics}({}){result}", function.name, params.collect::<Vec<_>>().join(", "))
    }
}
