//! Finds a program's exports, refuses the types that cannot reach a host, and describes the rest.

use bide_syntax::{Diagnostic, Span};
use bide_types::items::{Adt, Callee, FnId, FnKind, Function};
use bide_types::lang::{LangFn, LangType};
use bide_types::ty::{FloatTy, Mode, Ty, TyKind};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::interface::{Export, ExportKind, HostType, Interface, NamedType, Shape};
use crate::ir::Def;
use crate::types::{Types, arguments};

const CROSSING_TYPES: &str =
    "a host exchanges integers, floats, `bool`, `str`, `Bytes`, and options, lists, tuples, structs and enums of those";

pub fn functions<'p>(types: &Types<'p>) -> impl Iterator<Item = (FnId, &'p Function)> + use<'p> {
    types.program.functions.iter().filter(|(_, function)| function.export && function.kind == FnKind::Defined)
}

/// Every function value that a library's descriptors hold.
pub fn bodies(types: &Types) -> Vec<Def> {
    let mut bodies = vec![set_globals(types)];
    for (func, function) in functions(types) {
        bodies.push(body(func));
        bodies.extend(stream_item(types, function).into_iter().flat_map(|item| stream_bodies(types, item)));
    }
    bodies
}

pub fn body(func: FnId) -> Def {
    Def::Export(Callee { func, args: Vec::new() })
}

pub fn set_globals(types: &Types) -> Def {
    Def::Adapter(types.lang(LangFn::HostSetGlobals, &[]))
}

/// Next, and close.
pub fn stream_bodies(types: &Types, item: Ty) -> [Def; 2] {
    [LangFn::HostNext, LangFn::HostClose].map(|step| Def::Adapter(types.lang(step, &[item])))
}

pub fn stream_item(types: &Types, function: &Function) -> Option<Ty> {
    is_lang(types, function.result, LangType::Gen).then(|| arguments(function.result)[0])
}

pub fn kind(types: &Types, function: &Function) -> ExportKind {
    match stream_item(types, function) {
        Some(_) => ExportKind::Stream,
        None if function.nosuspend => ExportKind::Plain,
        None => ExportKind::Async,
    }
}

/// What a call's arguments and result lie in.
pub fn record_type(types: &Types, function: &Function) -> Ty {
    let params = Ty::new(TyKind::Tuple(function.params.iter().map(|param| param.ty).collect()));
    types.lang_type(LangType::HostRecord, &[params, function.result])
}

pub fn is_lang(types: &Types, ty: Ty, item: LangType) -> bool {
    matches!(ty.kind(), TyKind::Adt(id, _) if *id == types.program.lang_adt(item))
}

pub fn interface(types: &Types) -> Result<Interface, Vec<Diagnostic>> {
    let mut describer = Describer { types, named: IndexSet::default(), described: Vec::new(), errors: Vec::new() };
    let (mut exports, mut places) = (Vec::new(), FxHashMap::default());
    for (_, function) in functions(types) {
        if let Some(earlier) = places.insert(&function.name, function.span) {
            let error = Diagnostic::error(function.span, format!("two exports are named `{}`", function.name));
            let help = "a host knows an export by its name alone, so rename one";
            describer.errors.push(error.related(earlier, "the other is here").help(help));
        }
        exports.push(describer.export(function));
    }
    if !describer.errors.is_empty() {
        return Err(describer.errors);
    }
    let (mut named, mut taken) = (describer.described, FxHashSet::default());
    for NamedType { name, .. } in &mut named {
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        *name = [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    Ok(Interface { exports, types: named })
}

struct Describer<'a, 'p> {
    types: &'a Types<'p>,
    named: IndexSet<Ty, FxBuildHasher>,
    /// Of the first of `named`; the others wait their turn.
    described: Vec<NamedType>,
    errors: Vec<Diagnostic>,
}

/// A type that cannot cross, and why.
type Refusal = (Ty, &'static str);

impl Describer<'_, '_> {
    fn export(&mut self, function: &Function) -> Export {
        let mut params = Vec::new();
        for param in &function.params {
            if param.mode == Mode::Mut {
                let error = Diagnostic::error(param.span, "an export cannot have a `mut` parameter");
                self.errors.push(error.label("the host passes a copy").help("return the new value instead"));
            }
            params.push((param.name.clone(), self.whole(param.ty, param.span, "take")));
        }
        let result = match stream_item(self.types, function) {
            Some(item) => self.whole(item, function.span, "yield"),
            None if function.result == Ty::never() => HostType::Tuple(Vec::new()),
            None => self.whole(function.result, function.span, "give"),
        };
        let (name, kind) = (function.name.clone(), kind(self.types, function));
        Export { name, doc: self.doc(function.span), params, result, kind }
    }

    /// Describes a type, and each struct and enum that it is the first to reach.
    fn whole(&mut self, ty: Ty, span: Span, verb: &str) -> HostType {
        let known = self.described.len();
        let found = self.describe(ty).and_then(|found| {
            while let Some(&next) = self.named.get_index(self.described.len()) {
                let definition = self.define(next)?;
                self.described.push(definition);
            }
            Ok(found)
        });
        found.unwrap_or_else(|(part, why)| {
            self.named.truncate(known);
            self.described.truncate(known);
            let subject = if part == ty { "it".into() } else { format!("it holds `{}`, which", self.types.show(part)) };
            let error = Diagnostic::error(span, format!("an export cannot {verb} `{}`", self.types.show(ty)));
            self.errors.push(error.label(format!("{subject} {why}")).help(CROSSING_TYPES));
            HostType::Tuple(Vec::new())
        })
    }

    fn describe(&mut self, ty: Ty) -> Result<HostType, Refusal> {
        let types = self.types;
        Ok(match ty.kind() {
            TyKind::Int(int) => HostType::Int { bits: int.bits, signed: int.signed },
            TyKind::Float(float) => HostType::Float { bits: if *float == FloatTy::F32 { 32 } else { 64 } },
            TyKind::Bool => HostType::Bool,
            TyKind::Tuple(parts) => HostType::Tuple(self.describe_all(parts)?),
            TyKind::Char => return Err((ty, "has no counterpart in every host; use `str` or `u32`")),
            TyKind::Fn(..) => return Err((ty, "is a function, and only Bide can call one")),
            TyKind::Dyn(..) => return Err((ty, "is a `dyn`, and only Bide can call its methods")),
            TyKind::Ptr(_) => return Err((ty, "is a raw pointer, and a value crosses as a copy")),
            TyKind::Never | TyKind::Param(_) | TyKind::StandIn { .. } | TyKind::Infer(_) | TyKind::Error => {
                return Err((ty, "has no values"));
            }
            TyKind::Adt(..) if ty == types.str => HostType::Str,
            TyKind::Adt(_, args) if is_lang(types, ty, LangType::List) => match args[0] {
                item if item == Ty::u8() => HostType::Bytes,
                item => HostType::List(self.describe(item)?.into()),
            },
            TyKind::Adt(_, args) if is_lang(types, ty, LangType::Option) => {
                HostType::Option(self.describe(args[0])?.into())
            }
            TyKind::Adt(id, _) => match self.objection(ty, &types.program.adts[*id]) {
                Some(why) => return Err((ty, why)),
                None => HostType::Named(self.named.insert_full(ty).0),
            },
        })
    }

    fn describe_all(&mut self, parts: &[Ty]) -> Result<Vec<HostType>, Refusal> {
        parts.iter().map(|&part| self.describe(part)).collect()
    }

    fn objection(&self, ty: Ty, adt: &Adt) -> Option<&'static str> {
        let (types, in_std) = (self.types, self.types.is_in_std(adt.span));
        Some(match () {
            () if types.facts(ty).endless => "contains ever bigger types",
            () if is_lang(types, ty, LangType::Gen) => {
                "is a generator, and one crosses only as an export's whole result"
            }
            () if is_lang(types, ty, LangType::Map) => "is a map; use a list of pairs",
            () if is_lang(types, ty, LangType::Set) => "is a set; use a list",
            () if adt.drop.is_some() => "is a move type, and a value crosses as a copy",
            () if in_std && !adt.is_enum && adt.variants[0].fields.iter().any(|field| !field.public) => {
                "keeps its fields private to the library"
            }
            () => return None,
        })
    }

    fn define(&mut self, ty: Ty) -> Result<NamedType, Refusal> {
        let adt = self.types.adt(ty).expect("only structs and enums are named");
        let mut variants = Vec::new();
        for (index, variant) in (0..).zip(&adt.variants) {
            variants.push((variant.name.clone(), self.describe_all(&self.types.fields(ty, index))?));
        }
        let shape = if adt.is_enum {
            Shape::Enum(variants)
        } else {
            Shape::Struct(adt.variants[0].fields.iter().map(|f| f.name.clone()).zip(variants.remove(0).1).collect())
        };
        let own = adt.name.rsplit('.').next().unwrap_or_default().to_owned();
        let shown = arguments(ty).iter().map(|&arg| self.types.show(arg).replace('?', " opt ")).collect::<Vec<_>>();
        let words = shown.iter().flat_map(|arg| arg.split(|c| "[](),. ".contains(c))).filter(|word| !word.is_empty());
        Ok(NamedType { name: words.fold(own, |name, word| name + "_" + word), doc: self.doc(adt.span), shape })
    }

    /// The `///` lines above the declaration whose name is at `span`.
    fn doc(&self, span: Span) -> String {
        let before = &self.types.program.sources.text(span.file)[..span.start as usize];
        let above = before.rsplit('\n').skip(1).map(|line| line.trim_start_matches('\u{feff}').trim());
        let mut lines: Vec<&str> = above.map_while(|line| line.strip_prefix("///")).collect();
        lines.reverse();
        lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }
}
