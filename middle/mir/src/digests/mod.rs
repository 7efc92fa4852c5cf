//! Digests of types, definitions and bodies that stay the same from one build to the next.
//!
//! Ids are numbered across the whole program, so an edit anywhere shifts them. These digests use names in their place.
//! An *identity* says only which thing is meant. The digest of *contents* also changes whenever the thing does.

mod body;

use std::cell::RefCell;

use bide_support::{Digest, Digester, digest};
use bide_syntax::{FileId, Span};
use bide_types::Program;
use bide_types::items::{AdtId, Callee, FnId, GlobalId};
use bide_types::ty::{Ty, TyKind};
use cranelift_entity::SecondaryMap;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use thread_local::ThreadLocal;

use crate::ir::{Def, Owner, Root, RootParam, RootTarget};
use crate::types::Types;

pub struct Digests<'a> {
    types: &'a Types<'a>,
    /// By `FileId`.
    files: Vec<File>,
    functions: SecondaryMap<FnId, Digest>,
    /// The contents of each struct and enum, and of all those that it mentions.
    adts: SecondaryMap<AdtId, Digest>,
    contents: TypeDigests,
}

struct File {
    identity: Digest,
    is_ascii: bool,
}

/// The digests of types that each thread has worked out.
#[derive(Default)]
pub(crate) struct TypeDigests(ThreadLocal<RefCell<FxHashMap<Ty, Digest>>>);

impl TypeDigests {
    /// Returns the digest of a type, given that of each struct and enum.
    pub fn of(&self, program: &Program, ty: Ty, of_adt: &impl Fn(AdtId) -> Digest) -> Digest {
        let known = self.0.get_or_default();
        if let Some(&found) = known.borrow().get(&ty) {
            return found;
        }
        let mut digester = Digester::default();
        digester.add(std::mem::discriminant(ty.kind()));
        match ty.kind() {
            TyKind::Adt(id, _) => digester.add(of_adt(*id)),
            TyKind::Dyn(id, _) => digester.add(program.trait_identity(*id)),
            TyKind::Fn(params, _, promises) => {
                digester.add(promises);
                params.iter().for_each(|param| digester.add(param.0));
            }
            TyKind::Tuple(_) | TyKind::Ptr(_) => {}
            without_parts => digester.add(without_parts),
        }
        ty.kind().parts().for_each(|part| digester.add(self.of(program, part, of_adt)));
        *known.borrow_mut().entry(ty).or_insert(digester.digest())
    }
}

impl<'a> Digests<'a> {
    pub fn new(types: &'a Types<'a>) -> Self {
        let program = types.program;
        let file = |file| File {
            identity: digest((program.is_library(file), program.sources.name(file))),
            is_ascii: program.sources.text(file).is_ascii(),
        };
        let files: Vec<File> = program.files().map(file).collect();
        // Several `impl`s in one file may each have a method of one path.
        let mut namesakes: FxHashMap<(FileId, &str), u32> = FxHashMap::default();
        let mut functions = SecondaryMap::with_capacity(program.functions.len());
        for (id, function) in &program.functions {
            let count = namesakes.entry((function.span.file, &function.path)).or_default();
            *count += 1;
            functions[id] = digest((files[function.span.file.0 as usize].identity, &function.path, *count));
        }
        Digests { types, files, functions, adts: adt_contents(types), contents: TypeDigests::default() }
    }

    /// Returns the digest of a type's contents, which covers its layout.
    pub fn ty(&self, ty: Ty) -> Digest {
        self.contents.of(self.types.program, ty, &|adt| self.adts[adt])
    }

    /// Returns the identity of a definition.
    pub fn def(&self, def: &Def) -> Digest {
        let mut digester = Digester::default();
        self.add_def(def, &mut digester);
        digester.digest()
    }

    pub fn file(&self, file: FileId) -> Digest {
        self.files[file.0 as usize].identity
    }

    fn add_def(&self, def: &Def, digester: &mut Digester) {
        digester.add(std::mem::discriminant(def));
        match def {
            Def::Function(callee)
            | Def::Generator(callee)
            | Def::GeneratorResult(callee)
            | Def::Adapter(callee)
            | Def::Dispatch(callee)
            | Def::Export(callee) => self.add_callee(callee, digester),
            Def::Callback(func) => digester.add(self.functions[*func]),
            Def::Object(types) => digester.add(types.map(|ty| self.types.identity(ty))),
            Def::Method(types, slot) => digester.add((types.map(|ty| self.types.identity(ty)), slot)),
            Def::Closure(owner, expr) | Def::ClosureDrop(owner, expr) => {
                digester.add(expr);
                match owner {
                    Owner::Function(callee) => self.add_callee(callee, digester),
                    Owner::Global(global) => digester.add(self.global(*global)),
                }
            }
            Def::Global(global) => digester.add(self.global(*global)),
            Def::SetGlobals => {}
            Def::Root(root) => self.add_root(root, digester),
            Def::Drop(ty) | Def::DropElements(ty) | Def::Retain(ty) | Def::Unshare(ty) => {
                digester.add(self.types.identity(*ty))
            }
            Def::Structural(method, ty) => digester.add((method, self.types.identity(*ty))),
        }
    }

    fn add_callee(&self, Callee { func, args }: &Callee, digester: &mut Digester) {
        digester.add(self.functions[*func]);
        args.iter().for_each(|&arg| digester.add(self.types.identity(arg)));
    }

    fn add_root(&self, Root { target, params, result, span }: &Root, digester: &mut Digester) {
        digester.add((std::mem::discriminant(target), params.len(), self.types.identity(*result)));
        match target {
            RootTarget::Function(callee) => self.add_callee(callee, digester),
            RootTarget::Value => {}
            RootTarget::Block(def) => self.add_def(def, digester),
        }
        params.iter().for_each(|RootParam { ty, kind, given }| digester.add((self.types.identity(*ty), kind, given)));
        self.add_span(*span, digester);
    }

    fn global(&self, global: GlobalId) -> Digest {
        let global = &self.types.program.globals[global];
        digest((self.file(global.span.file), &global.name))
    }

    /// Generated code names places by line and column, so an edit on another line leaves this digest as it was.
    fn add_span(&self, span: Span, digester: &mut Digester) {
        let (file, sources) = (&self.files[span.file.0 as usize], &self.types.program.sources);
        digester.add((file.identity as u64, span.end - span.start));
        if self.types.is_in_std(span) {
            digester.add(span.start);
        } else if file.is_ascii {
            digester.add(sources.line_and_byte(span));
        } else {
            digester.add(sources.line_and_column(span));
        }
    }
}

fn adt_contents(types: &Types) -> SecondaryMap<AdtId, Digest> {
    let adts = &types.program.adts;
    let fields = |id: AdtId| adts[id].variants.iter().flat_map(|variant| &variant.fields);
    let mut mentions = DiGraphMap::<AdtId, (), FxBuildHasher>::default();
    for id in adts.keys() {
        mentions.add_node(id);
        fields(id).for_each(|field| field.ty.for_each_adt(&mut |other| _ = mentions.add_edge(id, other, ())));
    }
    let declaration = |id: AdtId| {
        let (adt, mut digester) = (&adts[id], Digester::default());
        digester.add((types.adt_identity(id), adt.is_enum, adt.drop.is_some()));
        adt.variants.iter().for_each(|variant| digester.add((&variant.name, variant.fields.len())));
        fields(id).for_each(|field| digester.add((&field.name, types.identity(field.ty))));
        digester.digest()
    };
    // Types that mention each other share their contents. Those that they mention come first, and the rest are zero.
    let mut contents: SecondaryMap<AdtId, Digest> = SecondaryMap::with_capacity(adts.len());
    for cycle in petgraph::algo::kosaraju_scc(&mentions) {
        let mentioned = cycle.iter().flat_map(|&id| mentions.neighbors(id)).map(|other| contents[other]);
        let mut parts: Vec<Digest> = cycle.iter().map(|&id| declaration(id)).chain(mentioned).collect();
        parts.sort_unstable();
        let shared = digest(parts);
        cycle.iter().for_each(|&id| contents[id] = digest((types.adt_identity(id), shared)));
    }
    contents
}
