//! Answers the middle end's questions about a type: whether it moves, whether dropping it does anything, and so on.
//!
//! When a generic body is checked with its own parameters as arguments, a type parameter counts as a copyable value that needs a drop.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, OnceLock};

use bide_support::{Digest, digest};
use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::items::{Adt, AdtId, Callee, FnId, GlobalId};
use bide_types::lang::{Attribute, Hook, LangFn, LangType};
use bide_types::ty::{Ty, TyKind};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use thread_local::ThreadLocal;

use crate::digests::TypeDigests;
use crate::exports::Survey;
use crate::ir::Def;
use crate::stand_ins::Class;

/// A type that reaches more types than this, or a bigger one, is taken to grow without end.
pub(crate) const TYPE_LIMIT: u32 = 10_000;

/// How many numbers and pointers one value may be made of, not counting what it keeps on the heap.
pub const VALUE_LIMIT: u32 = 100_000;

pub struct Types<'p> {
    pub program: &'p Program,
    /// Whether each body is verified after each stage that changes it.
    pub verifies: bool,
    /// The test functions that run in place of `main`.
    pub tests: Vec<FnId>,
    /// Whether copies are elided. This changes neither which programs are accepted nor what they do.
    pub elides: bool,
    pub str: Ty,
    pub exit: Ty,
    pub error: Ty,
    pub raw_frame: Ty,
    /// The type of a plain address, `Ptr[u8]`.
    pub address: Ty,
    pub frame: AdtId,
    pub task: AdtId,
    pub machine: AdtId,
    /// What `exports::survey` has found.
    pub(crate) survey: OnceLock<Result<Survey, Vec<Diagnostic>>>,
    /// These are asked for so often that each thread keeps its own.
    facts: ThreadLocal<RefCell<FxHashMap<Ty, Facts>>>,
    identities: TypeDigests,
    ids: Mutex<IndexSet<Ty, FxBuildHasher>>,
}

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Whether it is a move type, and so is never copied.
    pub moves: bool,
    /// Whether dropping a value does anything. A copy of such a value must also add to a reference count.
    pub needs_drop: bool,
    /// Whether a program could tell when a value is dropped.
    pub observable: bool,
    /// Whether it is an enum that contains itself, and so keeps its fields in a counted box.
    pub boxed: bool,
    /// Whether a value can own another of its type.
    pub recursive: bool,
    /// Whether the types inside it go on without end, or beyond `TYPE_LIMIT`.
    pub endless: bool,
    /// Whether bits that are all zero are a value that owns nothing. It is set only for a type that needs a drop.
    pub zero_is_empty: bool,
    /// Whether it is a raw pointer, or a value with no drop that holds one.
    pub raw: bool,
    /// How many numbers and pointers a value is made of. It saturates, and is zero unless this is a tuple, struct or enum.
    pub scalars: u32,
    /// The type itself if it is a function, `dyn`, `Machine` or `Task`. For a struct with exactly one field that carries such a
    /// type, it is that type. The analysis of effects follows the origins of these values.
    pub carries: Option<Ty>,
}

/// A value that owns nothing, and so can be left in a place whose value has been taken.
#[derive(Clone, Copy)]
pub enum EmptyValue {
    Zeroed,
    /// This variant, which has no fields.
    Variant(u32),
}

/// How far a walk over the parts of a type goes.
#[derive(Clone, Copy, PartialEq)]
enum Through {
    /// Into fields, but not into the heap storage of a library type.
    Fields,
    /// Also into the elements of collections.
    Collections,
    /// Also into what a `Cell` or another shared object holds.
    SharedObjects,
}

impl<'p> Types<'p> {
    pub fn new(program: &'p Program) -> Self {
        let plain = |item| Ty::new(TyKind::Adt(program.lang_adt(item), Vec::new()));
        Types {
            program,
            verifies: cfg!(debug_assertions),
            tests: Vec::new(),
            elides: true,
            str: plain(LangType::Str),
            exit: plain(LangType::Exit),
            error: plain(LangType::Error),
            raw_frame: plain(LangType::RawFrame),
            address: Ty::u8().ptr(),
            frame: program.lang_adt(LangType::Frame),
            task: program.lang_adt(LangType::Task),
            machine: program.lang_adt(LangType::Machine),
            survey: OnceLock::new(),
            facts: ThreadLocal::new(),
            identities: TypeDigests::default(),
            ids: Mutex::new([plain(LangType::Error)].into_iter().collect()),
        }
    }

    pub fn facts(&self, ty: Ty) -> Facts {
        match ty.kind() {
            TyKind::Tuple(parts) if parts.is_empty() => return Facts::default(),
            TyKind::Tuple(_) | TyKind::Adt(..) => {}
            TyKind::Fn(..) | TyKind::Dyn(..) => {
                let moves = self.program.is_moving_dyn(ty);
                return Facts { moves, needs_drop: true, observable: true, carries: Some(ty), ..Facts::default() };
            }
            TyKind::Param(_) => return Facts { needs_drop: true, observable: true, ..Facts::default() },
            TyKind::StandIn { class, .. } => return Class::facts(*class),
            TyKind::Ptr(_) => return Facts { raw: true, ..Facts::default() },
            _ => return Facts::default(),
        }
        let known = self.facts.get_or_default();
        if let Some(&facts) = known.borrow().get(&ty) {
            return facts;
        }
        let facts = self.find_facts(ty);
        known.borrow_mut().insert(ty, facts);
        facts
    }

    fn find_facts(&self, ty: Ty) -> Facts {
        let Some(owned) = self.reachable(ty, Through::SharedObjects) else {
            return Facts { endless: true, needs_drop: true, ..Facts::default() };
        };
        let has_drop = |ty: &Ty| self.adt(*ty).is_some_and(|adt| adt.drop.is_some()) || self.program.is_moving_dyn(*ty);
        let parts = |through| self.reachable(ty, through).unwrap_or_default();
        let recursive = owned.contains(&ty);
        let boxed = recursive && self.adt(ty).is_some_and(|adt| adt.is_enum) && parts(Through::Fields).contains(&ty);
        let has_hook = self.adt(ty).is_some_and(|adt| adt.drop.is_some() || adt.release.is_some());
        let observable = owned.iter().chain([&ty]).any(|&part| self.may_act_when_dropped(part));
        let fields = self.parts(ty, Through::Fields);
        let needs_drop = boxed || has_hook || fields.iter().any(|&field| self.needs_drop(field));
        Facts {
            moves: has_drop(&ty) || (observable && parts(Through::Collections).iter().any(has_drop)),
            needs_drop,
            observable,
            boxed,
            recursive,
            endless: false,
            zero_is_empty: needs_drop && !boxed && self.is_zero_empty(ty),
            raw: !needs_drop && fields.iter().any(|&field| self.facts(field).raw),
            scalars: if boxed { 1 } else { self.count_scalars(ty) },
            carries: self.find_carried(ty),
        }
    }

    /// Whether dropping a value may do more than free memory and drop its parts. The answer is yes unless the compiler
    /// knows the whole of the drop, or the library vouches for its `release` with `@memory`.
    fn may_act_when_dropped(&self, ty: Ty) -> bool {
        let program = self.program;
        match self.adt(ty) {
            // A weak copy can tell when the last owner of its cell has gone.
            _ if program.lang_args(LangType::Cell, ty).is_some() && program.has_lang_type(LangType::Weak) => true,
            Some(adt) => adt.drop.is_some() || (adt.release.is_some() && !adt.attrs.has(Attribute::Memory)),
            None => matches!(ty.kind(), TyKind::Fn(..) | TyKind::Dyn(..) | TyKind::Param(_)),
        }
    }

    fn is_zero_empty(&self, ty: Ty) -> bool {
        match self.adt(ty) {
            Some(adt) if adt.drop.is_some() || adt.variants.is_empty() => false,
            Some(adt) if adt.release.is_some() => adt.attrs.has(Attribute::Memory) && !adt.attrs.has(Attribute::Shared),
            _ => self
                .fields(ty, 0)
                .into_iter()
                .map(|field| self.facts(field))
                .all(|it| !it.needs_drop || it.zero_is_empty),
        }
    }

    fn count_scalars(&self, ty: Ty) -> u32 {
        let of_field = |field| self.facts(field).scalars.max(1);
        let of_variant = |variant| self.fields(ty, variant).into_iter().map(of_field).fold(0, u32::saturating_add);
        (0..self.variant_count(ty)).map(of_variant).max().unwrap_or(0)
    }

    fn find_carried(&self, ty: Ty) -> Option<Ty> {
        let TyKind::Adt(id, _) = ty.kind() else { return None };
        if *id == self.machine || *id == self.task {
            return Some(ty);
        }
        if self.program.adts[*id].is_enum {
            return None;
        }
        let structs = self.fields(ty, 0).into_iter().filter(|&field| !self.adt(field).is_some_and(|adt| adt.is_enum));
        let mut carried = structs.filter_map(|field| self.facts(field).carries);
        carried.next().filter(|_| carried.next().is_none())
    }

    /// Returns the types strictly inside `ty`, or `None` if there is no end to them.
    fn reachable(&self, ty: Ty, through: Through) -> Option<FxHashSet<Ty>> {
        let (mut seen, mut work) = (FxHashSet::default(), vec![ty]);
        while let Some(next) = work.pop() {
            if next.nodes() > TYPE_LIMIT || seen.len() > TYPE_LIMIT as usize {
                return None;
            }
            work.extend(self.parts(next, through).into_iter().filter(|&part| seen.insert(part)));
        }
        Some(seen)
    }

    fn parts(&self, ty: Ty, through: Through) -> Vec<Ty> {
        match ty.kind() {
            TyKind::Tuple(parts) => parts.clone(),
            TyKind::Adt(id, args) => {
                let adt = &self.program.adts[*id];
                let fields = adt.variants.iter().flat_map(|variant| &variant.fields).map(|field| field.ty.subst(args));
                match through {
                    _ if adt.release.is_none() => fields.collect(),
                    Through::Fields => fields.collect(),
                    Through::Collections if adt.attrs.has(Attribute::Shared) => Vec::new(),
                    Through::Collections => args.clone(),
                    Through::SharedObjects => {
                        let target = |field: Ty| if let TyKind::Ptr(target) = field.kind() { *target } else { field };
                        fields.map(target).chain(args.iter().copied()).collect()
                    }
                }
            }
            _ => Vec::new(),
        }
    }

    /// Whether a value of this type may hold a function value, a generator or a task, at any depth.
    pub fn holds_code(&self, ty: Ty) -> bool {
        let is_code = |&part: &Ty| self.facts(part).carries.is_some();
        is_code(&ty)
            || self.reachable(ty, Through::Collections).is_none_or(|parts| parts.iter().any(is_code))
            || arguments(ty).iter().any(|&argument| self.holds_code(argument))
    }

    pub fn needs_drop(&self, ty: Ty) -> bool {
        self.facts(ty).needs_drop
    }

    /// Whether a value needs a drop that only frees memory. Only the copies of such values are elided.
    pub fn is_plain_memory(&self, ty: Ty) -> bool {
        let facts = self.facts(ty);
        facts.needs_drop && !facts.observable && !facts.endless
    }

    /// The empty value of a type that is plain memory, if it has one.
    pub fn empty_value(&self, ty: Ty) -> Option<EmptyValue> {
        if !self.is_plain_memory(ty) {
            return None;
        }
        if self.facts(ty).zero_is_empty {
            return Some(EmptyValue::Zeroed);
        }
        if let TyKind::StandIn { class, .. } = *ty.kind() {
            // Only lowering needs to know which variant it is, and that asks about the real type.
            return (class == Class::HasEmptyVariant as u8).then_some(EmptyValue::Variant(0));
        }
        let variants = &self.adt(ty).filter(|adt| adt.is_enum)?.variants;
        variants.iter().position(|variant| variant.fields.is_empty()).map(|index| EmptyValue::Variant(index as u32))
    }

    pub fn moves(&self, ty: Ty) -> bool {
        self.facts(ty).moves
    }

    pub fn adt(&self, ty: Ty) -> Option<&'p Adt> {
        if let TyKind::Adt(id, _) = ty.kind() { Some(&self.program.adts[*id]) } else { None }
    }

    pub(crate) fn is_users_adt(&self, ty: Ty) -> bool {
        self.adt(ty).is_some_and(|adt| !self.is_in_std(adt.span))
    }

    pub(crate) fn is_frame(&self, ty: Ty) -> bool {
        matches!(ty.kind(), TyKind::Adt(id, _) if *id == self.frame)
    }

    /// Whether a field can leave a value of this type on its own.
    pub(crate) fn splits(&self, ty: Ty) -> bool {
        self.adt(ty).is_none_or(|adt| adt.drop.is_none() && adt.release.is_none())
    }

    /// The fields of a tuple, a struct or one variant. Those of a function value or a `dyn` are its environment and descriptor.
    pub fn fields(&self, ty: Ty, variant: u32) -> Vec<Ty> {
        match ty.kind() {
            TyKind::Tuple(parts) => parts.clone(),
            TyKind::Adt(id, args) => {
                self.program.adts[*id].variants[variant as usize].fields.iter().map(|f| f.ty.subst(args)).collect()
            }
            TyKind::Fn(..) | TyKind::Dyn(..) => vec![self.address; 2],
            _ => Vec::new(),
        }
    }

    pub fn field(&self, ty: Ty, variant: u32, index: u32) -> Ty {
        match ty.kind() {
            TyKind::Tuple(parts) => parts[index as usize],
            TyKind::Adt(id, args) => {
                self.program.adts[*id].variants[variant as usize].fields[index as usize].ty.subst(args)
            }
            _ => self.address,
        }
    }

    pub fn variant_count(&self, ty: Ty) -> u32 {
        self.adt(ty).map_or(1, |adt| adt.variants.len() as u32)
    }

    /// Returns a number that differs for every type, and is the same in every build.
    pub fn identity(&self, ty: Ty) -> Digest {
        self.identities.of(self.program, ty, &|adt| self.adt_identity(adt))
    }

    pub(crate) fn adt_identity(&self, id: AdtId) -> Digest {
        let adt = &self.program.adts[id];
        digest((self.is_in_std(adt.span), self.program.sources.name(adt.span.file), &adt.name))
    }

    /// Returns a small number that differs for every type of this build. That of `Error` is 0.
    pub fn id(&self, ty: Ty) -> u32 {
        self.ids().insert_full(ty).0 as u32
    }

    pub fn with_id(&self, id: u32) -> Ty {
        self.ids()[id as usize]
    }

    fn ids(&self) -> MutexGuard<'_, IndexSet<Ty, FxBuildHasher>> {
        self.ids.lock().expect("no holder of the lock panics")
    }

    /// Returns the `drop` of a type, or with `now`, its `drop_now` if it has one.
    pub fn destructor(&self, ty: Ty, now: bool) -> Option<Def> {
        let adt = self.adt(ty)?;
        let func = adt.drop_now.filter(|_| now).or(adt.drop)?;
        Some(Def::Function(Callee { func, args: arguments(ty).to_vec() }))
    }

    pub fn lang(&self, item: LangFn, args: &[Ty]) -> Callee {
        Callee { func: self.program.lang_fn(item), args: args.to_vec() }
    }

    pub fn lang_type(&self, item: LangType, args: &[Ty]) -> Ty {
        Ty::new(TyKind::Adt(self.program.lang_adt(item), args.to_vec()))
    }

    /// Returns one of the methods that the compiler asks of a library type, if this type has it.
    pub fn hook(&self, ty: Ty, hook: Hook) -> Option<Callee> {
        let TyKind::Adt(id, args) = ty.kind() else { return None };
        Some(Callee { func: self.program.library_method(*id, hook)?, args: args.clone() })
    }

    /// The `dyn` type of which a generator holds a share in place of its receiver, if it does.
    pub(crate) fn shared_receiver(&self, callee: &Callee) -> Option<Ty> {
        callee.args.get(self.program.functions[callee.func].generics.len()).copied()
    }

    pub(crate) fn parameters(&self, callee: &Callee) -> impl Iterator<Item = Ty> {
        let shared = self.shared_receiver(callee);
        let declared = self.program.functions[callee.func].params.iter().skip(shared.is_some().into());
        shared.into_iter().chain(declared.map(|param| param.ty.subst(&callee.args)))
    }

    pub fn result(&self, callee: &Callee) -> Ty {
        self.program.functions[callee.func].result.subst(&callee.args)
    }

    pub fn is_in_std(&self, span: Span) -> bool {
        self.program.is_library(span.file)
    }

    pub fn global(&self, global: GlobalId) -> Ty {
        self.program.global_ty(global)
    }

    pub fn show(&self, ty: Ty) -> String {
        self.program.show(ty, &[])
    }
}

/// The type arguments of a struct or enum.
pub fn arguments(ty: Ty) -> &'static [Ty] {
    if let TyKind::Adt(_, args) = ty.kind() { args } else { &[] }
}

pub(crate) fn pointee(ty: Ty) -> Ty {
    if let TyKind::Ptr(target) = ty.kind() { *target } else { ty }
}
