//! What only name resolution and inference need to know about declarations, and the scopes that hold their names.

use std::sync::{Arc, OnceLock};

use bide_syntax::ast::{self, Name};
use bide_syntax::{FileId, Span};
use cranelift_entity::entity_impl;
use rustc_hash::FxHashMap;

use crate::Program;
use crate::hir::Body;
use crate::items::{AdtId, FnId, GlobalId, Structural, TraitId};
use crate::ty::{FloatTy, IntTy, TraitRef, Ty, TyKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ModuleId(u32);
entity_impl!(ModuleId, "module");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct AliasId(u32);
entity_impl!(AliasId, "alias");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ImplId(u32);
entity_impl!(ImplId, "impl");

/// The one scope that the files of `std/core` share.
pub(crate) const CORE: ModuleId = ModuleId(0);

/// For each type parameter, its bounds and all their supertraits.
pub(crate) type Bounds = Vec<Vec<TraitRef>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Def {
    Module(ModuleId),
    Adt(AdtId),
    /// The built-in types are aliases too.
    Alias(AliasId),
    Trait(TraitId),
    Function(FnId),
    Global(GlobalId),
    /// An index into `Program::c_variables`.
    CVariable(usize),
    /// `Some` or `None`.
    Variant(AdtId, u32),
    /// An import that failed.
    Error,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub def: Def,
    pub public: bool,
    pub span: Span,
}

pub(crate) struct Module {
    /// What messages put before its names: `shapes.`, or nothing for the root and the core.
    pub prefix: String,
    pub in_std: bool,
    pub names: FxHashMap<Name, Entry>,
}

#[derive(Default)]
pub(crate) struct AdtInfo {
    pub bounds: Bounds,
    pub builder: Option<AdtId>,
    pub variants: FxHashMap<Name, u32>,
    /// For each variant.
    pub fields: Vec<FxHashMap<Name, u32>>,
    /// By variant and field, the function that gives the field's default. It has the type's own parameters.
    pub defaults: FxHashMap<(u32, u32), FnId>,
}

pub(crate) struct CVariable {
    pub name: ast::Ident,
    pub ty: Ty,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Free,
    Impl(ImplId),
    Trait(TraitId),
}

/// Where in its file's syntax a function is. For a field's default, `method` counts the item's named fields.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub item: usize,
    pub method: usize,
}

pub(crate) struct FnInfo {
    pub position: Position,
    pub owner: Owner,
    pub public: bool,
    pub has_self: bool,
    pub bounds: Bounds,
    /// How many of its type parameters are its owner's.
    pub inherited: usize,
    pub builder: Option<AdtId>,
    pub first_yield: Option<Span>,
    /// Whether a call may reach a generator: this function, or an `impl` of it.
    pub keeps_arguments: bool,
    pub body: OnceLock<Arc<Body>>,
}

pub(crate) struct GlobalInfo {
    pub item: usize,
    pub annotation: Option<Ty>,
    pub body: OnceLock<Body>,
}

pub(crate) struct Alias {
    pub generics: Vec<String>,
    /// Absent for a built-in type, as is `syntax`.
    pub span: Option<Span>,
    pub syntax: Option<ast::Type>,
    pub ty: OnceLock<Ty>,
}

pub(crate) struct Trait {
    pub name: String,
    pub span: Span,
    pub public: bool,
    /// `Self`, and then those that are written.
    pub generics: Vec<String>,
    pub bounds: Bounds,
    /// Itself and its supertraits at any distance, in terms of `generics`.
    pub implied: Vec<TraitRef>,
    pub methods: Vec<FnId>,
    /// Set for the four traits that the compiler derives.
    pub structural: Option<Structural>,
}

pub(crate) struct Impl {
    pub span: Span,
    pub generics: Vec<String>,
    pub bounds: Bounds,
    pub ty: Ty,
    pub of_trait: Option<TraitRef>,
    /// From each method of the trait that it gives, to its own.
    pub methods: FxHashMap<FnId, FnId>,
}

/// The outermost part of a type, by which methods and `impl`s are found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    Adt(AdtId),
    Dyn(TraitId),
    Int(IntTy),
    Float(FloatTy),
    Bool,
    Char,
    Never,
    Tuple(usize),
    Fn,
    Ptr,
    /// As in `impl[T] Named for T`.
    Any,
}

#[derive(Default)]
pub(crate) struct Index {
    pub inherent: FxHashMap<(Head, Name), Vec<FnId>>,
    /// The methods of the traits that are implemented for a head.
    pub provided: FxHashMap<(Head, Name), Vec<FnId>>,
    pub operators: FxHashMap<(Head, Name), Vec<FnId>>,
    pub impls: FxHashMap<(Head, TraitId), Vec<ImplId>>,
}

impl Head {
    pub fn of(ty: Ty) -> Head {
        match ty.kind() {
            TyKind::Adt(id, _) => Head::Adt(*id),
            TyKind::Dyn(id, _) => Head::Dyn(*id),
            TyKind::Int(int) => Head::Int(*int),
            TyKind::Float(float) => Head::Float(*float),
            TyKind::Bool => Head::Bool,
            TyKind::Char => Head::Char,
            TyKind::Never => Head::Never,
            TyKind::Tuple(parts) => Head::Tuple(parts.len()),
            TyKind::Fn(..) => Head::Fn,
            TyKind::Ptr(_) => Head::Ptr,
            TyKind::Param(_) | TyKind::StandIn { .. } | TyKind::Infer(_) | TyKind::Error => Head::Any,
        }
    }
}

impl Index {
    pub fn inherent(&self, head: Head, name: &str) -> &[FnId] {
        self.inherent.get(&(head, name.into())).map_or(&[], Vec::as_slice)
    }

    pub fn provided(&self, head: Head, name: &str) -> &[FnId] {
        self.provided.get(&(head, name.into())).map_or(&[], Vec::as_slice)
    }

    pub fn operators(&self, head: Head, symbol: &str) -> &[FnId] {
        self.operators.get(&(head, symbol.into())).map_or(&[], Vec::as_slice)
    }

    pub fn impls(&self, head: Head, of: TraitId) -> &[ImplId] {
        self.impls.get(&(head, of)).map_or(&[], Vec::as_slice)
    }
}

impl Def {
    pub fn noun(self) -> &'static str {
        match self {
            Def::Module(_) | Def::Error => "a module",
            Def::Adt(_) | Def::Alias(_) => "a type",
            Def::Trait(_) => "a trait",
            Def::Function(_) => "a function",
            Def::Global(_) => "a global",
            Def::CVariable(_) => "a C variable",
            Def::Variant(..) => "a variant",
        }
    }
}

impl Program {
    pub(crate) fn module_of(&self, file: FileId) -> &Module {
        &self.modules[self.file_modules[file.0 as usize]]
    }

    /// Whether code in `from` sees what is private to the file of `declaration`.
    pub(crate) fn sees_private(&self, from: FileId, declaration: Span) -> bool {
        from == declaration.file
            || self.is_library(from) && self.is_library(declaration.file)
            || self.origins.get(&from) == Some(&declaration.file)
    }

    pub(crate) fn sees_method(&self, from: FileId, method: FnId) -> bool {
        let function = &self.functions[method];
        if self.is_library(from) { function.in_std } else { self.is_public(method) || from == function.span.file }
    }

    /// Whether the function is what reads `a[i]` for one of the program's own types.
    pub fn is_index_operator(&self, function: FnId) -> bool {
        let owner = self.self_ty(self.fn_info[function].owner).filter(|_| !self.functions[function].in_std);
        owner.is_some_and(|ty| self.index.operators(Head::of(ty), "[]").contains(&function))
    }

    pub(crate) fn core_def(&self, name: &str) -> Option<Def> {
        self.modules[CORE].names.get(name).map(|entry| entry.def)
    }

    /// What `name` can mean at the top level of `file`: the file's own meaning, then the core's.
    pub(crate) fn meanings(&self, file: FileId, name: &str) -> impl Iterator<Item = Def> {
        let module = self.module_of(file);
        let core = self.modules[CORE].names.get(name).filter(|entry| entry.public || module.in_std);
        module.names.get(name).into_iter().chain(core).map(|entry| entry.def)
    }

    pub(crate) fn names_in_scope(&self, file: FileId) -> impl Iterator<Item = (&str, Def)> {
        let core = self.modules[CORE].names.iter().filter(|(_, entry)| entry.public);
        self.module_of(file).names.iter().chain(core).map(|(name, entry)| (name.as_str(), entry.def))
    }

    /// What `Self` means in a function.
    pub(crate) fn self_ty(&self, owner: Owner) -> Option<Ty> {
        match owner {
            Owner::Free => None,
            Owner::Impl(id) => Some(self.impls[id].ty),
            Owner::Trait(_) => Some(Ty::param(0)),
        }
    }
}
