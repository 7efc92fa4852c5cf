//! Describes a library's exports for the generators of bindings, and refuses the types that cannot reach a host.

use bide_syntax::{Diagnostic, Span};
use bide_types::items::{Adt, AdtId, Function};
use bide_types::lang::LangType;
use bide_types::ty::{FloatTy, Mode, Ty, TyKind};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{FUNCTION_MAKERS, access, functions, is_lang, item_of, kind, objects};
use crate::interface::{Export, HostType, Interface, NamedType, ObjectType, Shape, ThrownType, Variant};
use crate::types::{Types, arguments};

const CROSSING_TYPES: &str = "a host exchanges numbers, `bool`, `str`, `Bytes` and `Duration`, and options, lists, \
    maps, sets, tuples, structs and enums of those";

pub struct Survey {
    /// Its symbols are still empty.
    pub interface: Interface,
    /// For each of `Interface::thrown`, its type, and that of the value which crosses: the same, or else `void`.
    pub thrown: Vec<(Ty, Ty)>,
    /// The maps and sets that cross.
    pub collections: Vec<Ty>,
}

/// The work is done once, when this is first called. The program must have no errors of types.
pub fn survey<'t>(types: &'t Types) -> Result<&'t Survey, &'t [Diagnostic]> {
    types.survey.get_or_init(|| describe(types)).as_ref().map_err(Vec::as_slice)
}

/// The survey of a program whose exports have been accepted.
pub fn accepted<'t>(types: &'t Types) -> &'t Survey {
    survey(types).expect("the pass `types` refuses any other program")
}

fn describe(types: &Types) -> Result<Survey, Vec<Diagnostic>> {
    let (named, described, collections, errors) = Default::default();
    let mut describer = Describer { types, objects: objects(types).collect(), named, described, collections, errors };
    let (mut exports, mut places) = (Vec::new(), FxHashMap::default());
    for (_, function) in functions(types) {
        if let Some(earlier) = places.insert((function.object, &function.name), function.span) {
            let error = Diagnostic::error(function.span, format!("two exports are named `{}`", function.name));
            let help = "a host knows an export by its name alone, so rename one";
            describer.errors.push(error.related(earlier, "the other is here").help(help));
        }
        exports.push(describer.export(function));
    }
    if !describer.errors.is_empty() {
        return Err(describer.errors);
    }
    let declared: IndexSet<Ty> = functions(types).flat_map(|(_, function)| function.throws.iter().copied()).collect();
    let (thrown, mut errors): (_, Vec<_>) = declared.into_iter().map(|ty| describer.thrown(ty)).unzip();
    let mut objects: Vec<_> = describer.objects.iter().map(|&id| describer.object(id)).collect();
    let mut named = describer.described;
    number_twins(objects.iter_mut().map(|it| &mut it.name).chain(named.iter_mut().map(|it| &mut it.name)));
    number_twins(errors.iter_mut().map(|it| &mut it.name));
    let interface = Interface { exports, objects, types: named, thrown: errors };
    Ok(Survey { interface, thrown, collections: describer.collections.into_iter().collect() })
}

fn number_twins<'a>(names: impl Iterator<Item = &'a mut String>) {
    let mut taken = FxHashSet::default();
    for name in names {
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        *name = [name.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
}

struct Describer<'a, 'p> {
    types: &'a Types<'p>,
    objects: Vec<AdtId>,
    named: IndexSet<Ty, FxBuildHasher>,
    /// Of the first of `named`; the others wait their turn.
    described: Vec<NamedType>,
    collections: IndexSet<Ty, FxBuildHasher>,
    errors: Vec<Diagnostic>,
}

/// A type that cannot cross, and why.
type Refusal = (Ty, &'static str);

type Described = Result<HostType, Refusal>;

impl Describer<'_, '_> {
    fn export(&mut self, function: &Function) -> Export {
        let mut params = Vec::new();
        for (index, param) in function.params.iter().enumerate() {
            let object = self.object_index(param.ty).zip(access(self.types, function, index));
            if param.mode == Mode::Mut && object.is_none() {
                let error = Diagnostic::error(param.span, "an export cannot have a `mut` parameter");
                self.errors.push(error.label("the host passes a copy").help("return the new value instead"));
            }
            let found = match object {
                Some((object, access)) => HostType::Object(object, access),
                None => self.or_refuse(param.ty, param.span, "take", Self::parameter),
            };
            params.push((param.name.clone(), found));
        }
        let result = match item_of(self.types, function.result, LangType::Gen) {
            Some(item) => self.or_refuse(item, function.span, "yield", Self::given),
            None if function.result == Ty::never() => HostType::Tuple(Vec::new()),
            None => self.or_refuse(function.result, function.span, "give", Self::result),
        };
        Export {
            name: function.name.clone(),
            symbol: String::new(),
            doc: self.types.program.doc(function.span).to_owned(),
            object: self.objects.iter().position(|&id| Some(id) == function.object),
            params,
            result,
            kind: kind(self.types, function),
        }
    }

    fn object(&self, id: AdtId) -> ObjectType {
        let (name, span) = (self.name_of(super::object_type(id)), self.types.program.adts[id].span);
        ObjectType { name, symbol: String::new(), doc: self.types.program.doc(span).to_owned() }
    }

    fn object_index(&self, ty: Ty) -> Option<usize> {
        self.objects.iter().position(|id| matches!(ty.kind(), TyKind::Adt(other, _) if other == id))
    }

    /// An error that cannot cross still has a class, with no value.
    fn thrown(&mut self, ty: Ty) -> ((Ty, Ty), ThrownType) {
        let (crossing, value) = match self.whole(ty, Self::describe) {
            Ok(value) => (ty, value),
            Err(_) => (Ty::void(), HostType::Tuple(Vec::new())),
        };
        ((ty, crossing), ThrownType { name: self.name_of(ty), value })
    }

    fn or_refuse(&mut self, ty: Ty, span: Span, verb: &str, describe: fn(&mut Self, Ty) -> Described) -> HostType {
        self.whole(ty, describe).unwrap_or_else(|(part, why)| {
            let subject = if part == ty { "it".into() } else { format!("it holds `{}`, which", self.types.show(part)) };
            let error = Diagnostic::error(span, format!("an export cannot {verb} `{}`", self.types.show(ty)));
            self.errors.push(error.label(format!("{subject} {why}")).help(CROSSING_TYPES));
            HostType::Tuple(Vec::new())
        })
    }

    /// Describes a type, and each struct and enum that it is the first to reach.
    fn whole(&mut self, ty: Ty, describe: fn(&mut Self, Ty) -> Described) -> Described {
        let (known, collections) = (self.described.len(), self.collections.len());
        let found = describe(self, ty).and_then(|found| {
            while let Some(&next) = self.named.get_index(self.described.len()) {
                let definition = self.define(next)?;
                self.described.push(definition);
            }
            Ok(found)
        });
        if found.is_err() {
            self.named.truncate(known);
            self.described.truncate(known);
            self.collections.truncate(collections);
        }
        found
    }

    fn parameter(&mut self, ty: Ty) -> Described {
        if let Some(item) = item_of(self.types, ty, LangType::Gen) {
            return Ok(HostType::Stream(self.describe(item)?.into()));
        }
        let TyKind::Fn(params, result, promises) = ty.kind() else { return self.describe(ty) };
        if promises.nothrow {
            return Err((ty, "may not throw, but a host's function can always fail"));
        }
        if params.len() >= FUNCTION_MAKERS.len() {
            return Err((ty, "has over six parameters; put some in a struct"));
        }
        if params.iter().any(|param| param.0 != Mode::Read) {
            return Err((ty, "has a `mut` or `own` parameter, but a host's function is given copies"));
        }
        let params = params.iter().map(|param| self.describe(param.1)).collect::<Result<_, _>>()?;
        Ok(HostType::Function(params, self.describe(*result)?.into()))
    }

    fn result(&mut self, ty: Ty) -> Described {
        match item_of(self.types, ty, LangType::Task) {
            Some(value) => Ok(HostType::Task(self.given(value)?.into())),
            None => self.given(ty),
        }
    }

    /// A value that the host is given for good, and that may therefore be an object.
    fn given(&mut self, ty: Ty) -> Described {
        let optional = item_of(self.types, ty, LangType::Option);
        match self.object_index(optional.unwrap_or(ty)).map(HostType::given_object) {
            Some(object) if optional.is_some() => Ok(HostType::Option(object.into())),
            Some(object) => Ok(object),
            None => self.describe(ty),
        }
    }

    fn describe(&mut self, ty: Ty) -> Described {
        let types = self.types;
        Ok(match ty.kind() {
            TyKind::Int(int) => HostType::Int { bits: int.bits, signed: int.signed },
            TyKind::Float(float) => HostType::Float { bits: if *float == FloatTy::F32 { 32 } else { 64 } },
            TyKind::Bool => HostType::Bool,
            TyKind::Tuple(parts) => HostType::Tuple(self.describe_all(parts)?),
            TyKind::Char => return Err((ty, "has no counterpart in every host; use `str` or `u32`")),
            TyKind::Fn(..) => return Err((ty, "is a function, and one crosses only as a whole parameter")),
            TyKind::Dyn(..) => return Err((ty, "is a `dyn`, and only Bide can call its methods")),
            TyKind::Ptr(_) => return Err((ty, "is a raw pointer, and a value crosses as a copy")),
            TyKind::Never | TyKind::Param(_) | TyKind::StandIn { .. } | TyKind::Infer(_) | TyKind::Error => {
                return Err((ty, "has no values"));
            }
            TyKind::Adt(..) if ty == types.str => HostType::Str,
            TyKind::Adt(..) if is_lang(types, ty, LangType::Duration) => HostType::Duration,
            TyKind::Adt(_, args) if is_lang(types, ty, LangType::List) => match args[0] {
                item if item == Ty::u8() => HostType::Bytes,
                item => HostType::List(self.describe(item)?.into()),
            },
            TyKind::Adt(_, args) if is_lang(types, ty, LangType::Option) => {
                HostType::Option(self.describe(args[0])?.into())
            }
            TyKind::Adt(_, args) if is_lang(types, ty, LangType::Map) => {
                self.collections.insert(ty);
                HostType::Map(self.key(args[0])?.into(), self.describe(args[1])?.into())
            }
            TyKind::Adt(_, args) if is_lang(types, ty, LangType::Set) => {
                self.collections.insert(ty);
                HostType::Set(self.key(args[0])?.into())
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

    /// Every host must be able to hash a key, and must find equal just those that Bide does.
    fn key(&mut self, ty: Ty) -> Described {
        fn is_key(found: &HostType) -> bool {
            match found {
                HostType::Tuple(parts) => parts.iter().all(is_key),
                other => matches!(other, HostType::Int { .. } | HostType::Bool | HostType::Str),
            }
        }
        let why = "is a key, and a key crosses only as an integer, `bool`, `str` or tuple of those; use a list";
        Some(self.describe(ty)?).filter(is_key).ok_or((ty, why))
    }

    fn objection(&self, ty: Ty, adt: &Adt) -> Option<&'static str> {
        let (types, in_std) = (self.types, self.types.is_in_std(adt.span));
        Some(match () {
            () if types.facts(ty).endless => "contains ever bigger types",
            () if adt.export => "is an object, and one crosses only as an export's whole parameter, result or item",
            () if is_lang(types, ty, LangType::Gen) => {
                "is a generator, and one crosses only as an export's whole parameter or result"
            }
            () if is_lang(types, ty, LangType::Task) => "is a task, and one crosses only as an export's whole result",
            () if adt.drop.is_some() && !in_std && !adt.is_enum => {
                "is a move type, and a value crosses as a copy; with `export struct` it would cross as an object"
            }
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
            let names = variant.fields.iter().map(|field| field.name.clone());
            let fields = names.zip(self.describe_all(&self.types.fields(ty, index))?).collect();
            variants.push(Variant { name: variant.name.clone(), fields });
        }
        let shape = if adt.is_enum { Shape::Enum(variants) } else { Shape::Struct(variants.remove(0).fields) };
        Ok(NamedType { name: self.name_of(ty), doc: self.types.program.doc(adt.span).to_owned(), shape })
    }

    /// A struct's or enum's own name, and then each word of its type arguments.
    fn name_of(&self, ty: Ty) -> String {
        let shown = |&ty: &Ty| self.types.show(ty).replace('?', " opt ");
        let parts: Vec<String> = match self.types.adt(ty) {
            Some(adt) => {
                let own = adt.name.rsplit('.').next().unwrap_or_default().to_owned();
                [own].into_iter().chain(arguments(ty).iter().map(shown)).collect()
            }
            None => vec![shown(&ty)],
        };
        let words = parts.iter().flat_map(|part| part.split(|c| "[](),.-> ".contains(c)));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
    }
}
