//! Traits: their type parameters, their supertraits and their methods.

use bide_syntax::{Diagnostic, ast};
use rustc_hash::FxHashMap;

use super::Collector;
use crate::decls::{CORE, Head, Owner, Position, Trait};
use crate::items::{Structural, TraitId};
use crate::lang::LangTrait;
use crate::ty::{TraitRef, Ty};
use crate::written::generic_names;

/// How many traits one may require, at any distance. With arguments, their number can double at each step.
const MAX_IMPLIED: usize = 1_000;

impl Collector<'_> {
    pub(super) fn declare_trait(&mut self, syntax: &ast::Trait, public: bool) -> TraitId {
        self.distinct(syntax.generics.iter().map(|generic| &generic.name));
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
            generics: ["Self".to_owned()].into_iter().chain(generic_names(&syntax.generics)).collect(),
            bounds: Vec::new(),
            implied: Vec::new(),
            methods: Vec::new(),
            structural,
        })
    }

    pub(super) fn supertraits(&mut self, traits: &[(TraitId, &ast::Trait)]) {
        let mut direct = FxHashMap::<_, Vec<_>>::default();
        for &(id, syntax) in traits {
            let generics = self.program.traits[id].generics.clone();
            let mut scope = self.scope(&generics, None);
            direct.insert(id, syntax.supertraits.iter().filter_map(|path| scope.trait_path(path)).collect());
        }
        for &(id, syntax) in traits {
            let own = TraitRef::new(id, (1..=syntax.generics.len()).map(Ty::param).collect());
            let (mut implied, mut next) = (vec![own], 0);
            let mut refuse = |fault: String| {
                self.errors
                    .push(Diagnostic::error(syntax.name.span, format!("the trait `{}` {fault}", syntax.name.name)))
            };
            while let Some(&current) = implied.get(next) {
                for above in direct[&current.id()].iter().map(|above| above.subst(&current.with_self(Ty::param(0)))) {
                    if above.id() == id {
                        refuse("requires itself".to_owned());
                    } else if implied.len() > MAX_IMPLIED {
                        refuse(format!("requires more than {MAX_IMPLIED} traits"));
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
        let Trait { generics, implied, .. } = &self.program.traits[id];
        let (generics, mut bounds) = (generics.clone(), vec![implied.clone()]);
        bounds.extend(self.scope(&generics, None).bounds(&syntax.generics));
        self.program.traits[id].bounds = bounds;
        self.distinct(syntax.methods.iter().map(|method| &method.function.name));
        for (method, definition) in syntax.methods.iter().enumerate() {
            let function = self.define_method(Owner::Trait(id), Position { item, method }, definition);
            self.program.traits[id].methods.push(function);
            if self.program.traits[id].structural.is_some() {
                self.provide(Head::Any, function);
            }
        }
    }
}
