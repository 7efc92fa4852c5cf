//! Traits and `impl` blocks, and the index by which methods are found.

use bide_syntax::{Diagnostic, ast};
use rustc_hash::FxHashMap;

use super::{Collector, attributes, duplicate};
use crate::decls::{CORE, Head, Impl, ImplId, Owner, Position, Trait, TraitId};
use crate::items::{FnId, FnKind, Structural};
use crate::lang::{LangTrait, TraitMethod};
use crate::show::mode_prefix;
use crate::suggest::{OrHelp, did_you_mean, listed};
use crate::traits::overlap;
use crate::ty::{Ty, TyKind};
use crate::written::generic_names;

impl Collector<'_> {
    pub(super) fn declare_trait(&mut self, syntax: &ast::Trait, public: bool) -> TraitId {
        if let Some(generic) = syntax.generics.first() {
            let error = Diagnostic::error(generic.name.span, "a trait cannot have type parameters");
            self.errors.push(error.help("put them on its methods, or use `Self`"));
        }
        let ast::Ident { name, span } = &syntax.name;
        let structural = match LangTrait::from_name(name) {
            _ if self.program.file_modules[span.file.0 as usize] != CORE => None,
            Some(LangTrait::Eq) => Some(Structural::Eq),
            Some(LangTrait::Ord) => Some(Structural::Cmp),
            Some(LangTrait::Hash) => Some(Structural::Hash),
            Some(LangTrait::Show) => Some(Structural::Show),
            _ => None,
        };
        self.program.traits.push(Trait {
            name: name.to_string(),
            span: *span,
            public,
            implied: Vec::new(),
            methods: Vec::new(),
            structural,
        })
    }

    pub(super) fn supertraits(&mut self, traits: &[(TraitId, &ast::Trait)]) {
        let mut direct = FxHashMap::<_, Vec<_>>::default();
        for &(id, syntax) in traits {
            direct.insert(
                id,
                syntax.supertraits.iter().filter_map(|path| self.scope(&[], None).trait_path(path)).collect(),
            );
        }
        for &(id, syntax) in traits {
            let (mut implied, mut next) = (vec![id], 0);
            while let Some(current) = implied.get(next) {
                for &above in &direct[current] {
                    if above == id {
                        let message = format!("the trait `{}` requires itself", syntax.name.name);
                        self.errors.push(Diagnostic::error(syntax.name.span, message));
                    } else if !implied.contains(&above) {
                        implied.push(above);
                    }
                }
                next += 1;
            }
            self.program.traits[id].implied = implied;
        }
    }

    pub(super) fn define_trait(&mut self, id: TraitId, item: usize, syntax: &ast::Trait) {
        self.distinct(syntax.methods.iter().map(|method| &method.function.name));
        for (method, definition) in syntax.methods.iter().enumerate() {
            let function = self.define_method(Owner::Trait(id), Position { item, method }, definition);
            self.program.traits[id].methods.push(function);
            if self.program.traits[id].structural.is_some() {
                self.provide(Head::Any, function);
            }
        }
    }

    fn provide(&mut self, head: Head, method: FnId) {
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
        let (bounds, ty) = (scope.bounds(&syntax.generics), scope.ty(&syntax.ty));
        let of_trait = syntax.of_trait.as_ref().and_then(|path| scope.trait_path(path));
        for (index, generic) in syntax.generics.iter().enumerate() {
            if !ty.has_unknowns() && !ty.contains(Ty::param(index)) {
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
                Some(of) => self.add_trait_method(id, of, function),
                None => self.add_inherent(ty, function, definition),
            }
        }
        if let Some(of) = of_trait.filter(|_| !ty.is_error()) {
            self.add_trait_impl(id, of);
        }
    }

    fn add_inherent(&mut self, ty: Ty, function: FnId, syntax: &ast::Method) {
        let (program, name) = (&*self.program, &syntax.function.name);
        let in_std = program.functions[function].in_std;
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
            let index = &mut self.program.index;
            index.inherent.entry((Head::of(ty), name.name.clone())).or_default().push(function);
            for symbol in attributes::operators(&syntax.header) {
                index.operators.entry((Head::of(ty), symbol.into())).or_default().push(function);
            }
        }
    }

    fn add_trait_method(&mut self, id: ImplId, of: TraitId, function: FnId) {
        let program = &mut *self.program;
        let (name, span) = (&program.functions[function].name, program.functions[function].span);
        let Some(declared) = program.trait_member(of, name) else {
            let names = program.traits[of].methods.iter().map(|&method| program.functions[method].name.as_str());
            let error =
                Diagnostic::error(span, format!("the trait `{}` has no method `{name}`", program.traits[of].name));
            self.errors.push(
                error.or_help(did_you_mean(name, names)).or_help(Some("move it to an `impl` of the type itself")),
            );
            return;
        };
        let is_drop_now = program.is_trait_method(declared, TraitMethod::DropNow);
        program.functions[function].is_drop_now = is_drop_now;
        program.functions[function].must_not_suspend = is_drop_now || program.traits[of].structural.is_some();
        program.fn_info[declared].keeps_arguments |= program.functions[function].is_generator;
        program.impls[id].methods.insert(declared, function);
    }

    fn add_trait_impl(&mut self, id: ImplId, of: TraitId) {
        let Impl { ty, span, .. } = self.program.impls[id];
        let head = Head::of(ty);
        let error = self.forbidden_impl(id, of).or_else(|| {
            let mut others = self.program.index.impls(head, of).iter().map(|&other| &self.program.impls[other]);
            let first = others.find(|other| overlap(other.ty, ty))?;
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
        let in_std = program.in_std(block.span.file);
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
        match block.ty.kind() {
            TyKind::Adt(adt, args) if is_cleanup && program.in_std(program.adts[*adt].span.file) == in_std => {
                let declared = &program.adt_info[*adt].bounds;
                let free = |bound: &TraitId| in_std || program.traits[*bound].structural == Some(Structural::Show);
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
            let Some(of) = block.of_trait else { continue };
            let (name, shown) = (&program.traits[of].name, || program.show(block.ty, &block.generics));
            let mut missing = Vec::new();
            for &declared in &program.traits[of].methods {
                let function = &program.functions[declared];
                // Each of `Show`'s defaults calls the other.
                let needs_show = program.traits[of].structural == Some(Structural::Show) && block.methods.is_empty();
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
            let mut required = program.traits[of].implied[1..].iter();
            if let Some(&above) = required.find(|&&above| program.implements(block.ty, above, &block.bounds).is_err()) {
                let above = &program.traits[above].name;
                let error =
                    Diagnostic::error(block.span, format!("`{name}` requires `{above}`, which `{}` lacks", shown()));
                errors.push(error.help(format!("add `impl {above} for {}`", shown())));
            }
        }
        self.errors.extend(errors);
    }

    fn signature_mismatch(&self, block: &Impl, declared_id: FnId, given_id: FnId) -> Option<Diagnostic> {
        let program = &*self.program;
        let (declared, given) = (&program.functions[declared_id], &program.functions[given_id]);
        let (theirs, ours) = (&program.fn_info[declared_id], &program.fn_info[given_id]);
        let args: Vec<_> =
            std::iter::once(block.ty).chain((ours.inherited..given.generics.len()).map(Ty::param)).collect();
        let same = |wanted: Ty, found: Ty| {
            let wanted = wanted.subst(&args);
            wanted == found || wanted.has_unknowns() || found.has_unknowns()
        };
        let mut bounds = ours.bounds[ours.inherited..].iter().zip(&theirs.bounds[1..]);
        let agrees = args.len() == declared.generics.len()
            && theirs.has_self == ours.has_self
            && declared.params.len() == given.params.len()
            && declared.params.iter().zip(&given.params).all(|(a, b)| a.mode == b.mode && same(a.ty, b.ty))
            && same(declared.result, given.result)
            && bounds.all(|(ours, theirs)| ours.iter().all(|bound| theirs.contains(bound)));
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
        let generics = function.generics.iter().zip(&program.fn_info[id].bounds).skip(1).map(|(name, bounds)| {
            let bounds: Vec<_> = bounds.iter().map(|&bound| program.traits[bound].name.as_str()).collect();
            if bounds.is_empty() { name.clone() } else { format!("{name}: {}", bounds.join(" + ")) }
        });
        let generics = generics.collect::<Vec<_>>().join(", ");
        let generics = if generics.is_empty() { generics } else { format!("[{generics}]") };
        let params = function.params.iter().map(|param| match param.name.as_str() {
            "self" => format!("{}self", mode_prefix(param.mode)),
            name => format!("{}{name}: {}", mode_prefix(param.mode), shown(param.ty)),
        });
        let result =
            if function.result == Ty::void() { String::new() } else { format!(" -> {}", shown(function.result)) };
        format!("fn {}{generics}({}){result}", function.name, params.collect::<Vec<_>>().join(", "))
    }
}
