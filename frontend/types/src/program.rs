//! A loaded program, and the questions that later passes ask of it.
//!
//! Declarations are resolved when the program is loaded; a body is checked when it is first asked for.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use bide_syntax::ast::{self, ItemKind};
use bide_syntax::{Diagnostic, FileId, Sources, Span};
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check;
use crate::decls::{
    AdtInfo, Alias, AliasId, CVariable, Def, FnInfo, GlobalInfo, Impl, ImplId, Index, Module, ModuleId, Owner, Trait,
};
use crate::hir::Body;
use crate::items::{Adt, AdtId, FnId, Function, Global, GlobalId, TraitId};
use crate::record::Record;
use crate::traits::Goal;
use crate::ty::{TraitRef, Ty};

#[derive(Default)]
pub struct Program {
    pub sources: Sources,
    pub adts: PrimaryMap<AdtId, Adt>,
    pub functions: PrimaryMap<FnId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub root: FileId,
    /// Every file, each after those that it imports.
    pub file_order: Vec<FileId>,
    pub main: Option<FnId>,
    /// The `test` blocks, each a function with the test's name.
    pub tests: Vec<FnId>,
    /// Whether it is built for a debugger. Loading leaves this unset.
    pub is_debugged: bool,
    /// Errors in syntax and declarations. If there are any, any type or body may hold an `Error`.
    pub diagnostics: Vec<Diagnostic>,

    /// By `FileId`, as is `file_modules`.
    pub(crate) syntax: Vec<Arc<ast::File>>,
    pub(crate) file_modules: Vec<ModuleId>,
    /// The library's files that begin with `unsafe core`.
    pub(crate) unsafe_core: FxHashSet<FileId>,
    /// For each file that the compiler has written, the one from which it is derived.
    pub(crate) origins: FxHashMap<FileId, FileId>,
    pub(crate) c_variables: Vec<CVariable>,
    /// The names and texts of all the library's files, loaded or not.
    pub(crate) library: Vec<(&'static str, &'static str)>,
    /// What each `import` item names.
    pub(crate) imports: FxHashMap<Span, Def>,
    /// The names that imports select, each with its file.
    pub(crate) selected: FxHashSet<(FileId, ast::Name)>,
    pub(crate) has_syntax_errors: bool,
    pub(crate) modules: PrimaryMap<ModuleId, Module>,
    pub(crate) adt_info: PrimaryMap<AdtId, AdtInfo>,
    pub(crate) fn_info: PrimaryMap<FnId, FnInfo>,
    pub(crate) global_info: PrimaryMap<GlobalId, GlobalInfo>,
    pub(crate) aliases: PrimaryMap<AliasId, Alias>,
    pub(crate) traits: PrimaryMap<TraitId, Trait>,
    pub(crate) impls: PrimaryMap<ImplId, Impl>,
    pub(crate) index: Index,
    /// Concrete types that are known to implement a trait.
    pub(crate) proven: Mutex<FxHashSet<Goal>>,
    /// Each file, with the name of each import that something in it mentions.
    pub(crate) named_imports: Mutex<FxHashSet<(FileId, ast::Name)>>,
    pub(crate) suggestions: AtomicU32,
    /// The files whose bodies `reuse_bodies` has taken over.
    pub(crate) reused: FxHashSet<FileId>,
    pub(crate) record: Option<Mutex<Record>>,
}

impl Program {
    pub fn is_library(&self, file: FileId) -> bool {
        self.module_of(file).in_std
    }

    /// The length of the user's own files together.
    pub fn user_bytes(&self) -> usize {
        self.files().filter(|&file| !self.is_library(file)).map(|file| self.sources.text(file).len()).sum()
    }

    /// Whether only the library and the compiler can name the function.
    pub fn is_internal(&self, function: FnId) -> bool {
        self.functions[function].in_std && !self.is_public(function)
    }

    /// Whether only the library and the compiler can name the type.
    pub fn is_internal_type(&self, id: AdtId) -> bool {
        let (adt, module) = (&self.adts[id], self.module_of(self.adts[id].span.file));
        module.in_std && module.names.get(adt.name.as_str()).is_some_and(|entry| !entry.public)
    }

    /// Whether the function is declared in a trait, so that a call of it may reach an `impl` instead.
    pub fn is_trait_member(&self, function: FnId) -> bool {
        matches!(self.fn_info[function].owner, Owner::Trait(_))
    }

    /// The doc comment of the item or method whose name is declared at `name`.
    pub fn doc(&self, name: Span) -> &str {
        let items = &self.syntax(name.file).items;
        let Some(item) = items.get(items.partition_point(|item| item.span.end <= name.start)) else { return "" };
        let methods = match &item.kind {
            ItemKind::Impl(ast::Impl { methods, .. }) | ItemKind::Trait(ast::Trait { methods, .. }) => &methods[..],
            _ => &[],
        };
        &methods.iter().find(|method| method.function.name.span == name).map_or(&item.header, |it| &it.header).doc
    }

    /// Whether the function is `pub`, or belongs to a trait that is.
    pub(crate) fn is_public(&self, function: FnId) -> bool {
        let info = &self.fn_info[function];
        let of_trait = match info.owner {
            Owner::Free => None,
            Owner::Impl(id) => self.impls[id].of_trait.map(TraitRef::id),
            Owner::Trait(id) => Some(id),
        };
        of_trait.map_or(info.public, |id| self.traits[id].public)
    }

    /// A function that is not `FnKind::Defined` has its parameters, and `ExprKind::Error` as its value.
    pub fn body(&self, function: FnId) -> &Body {
        self.fn_info[function].body.get_or_init(|| Arc::new(check::function(self, function)))
    }

    pub fn global_body(&self, global: GlobalId) -> &Body {
        let checked = |id| self.global_info[id].body.get_or_init(|| check::global(self, id));
        if self.global_info[global].body.get().is_none() {
            // Going in order keeps a long chain of globals from becoming a deep recursion.
            let waits = |&id: &GlobalId| !self.globals[id].in_std && self.global_info[id].body.get().is_none();
            let earlier: Vec<_> = (0..global.index()).rev().map(GlobalId::new).take_while(waits).collect();
            for &id in earlier.iter().rev() {
                checked(id);
            }
        }
        checked(global)
    }

    pub fn global_ty(&self, global: GlobalId) -> Ty {
        self.global_info[global].annotation.unwrap_or_else(|| {
            let body = self.global_body(global);
            body.exprs[body.value].ty
        })
    }

    pub(crate) fn trait_member(&self, id: TraitId, name: &str) -> Option<FnId> {
        self.traits[id].methods.iter().copied().find(|&method| self.functions[method].name == name)
    }
}
