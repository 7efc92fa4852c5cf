//! Finds a program's exports, and the function values through which a host reaches them. `describe.rs` refuses the
//! types that cannot cross, and describes the rest.

mod describe;

use bide_types::items::{AdtId, Callee, FnId, FnKind, Function};
use bide_types::lang::{LangFn, LangType};
use bide_types::ty::{Mode, Ty, TyKind};

pub use describe::{Survey, accepted, survey};

use crate::interface::{Access, ExportKind};
use crate::ir::Def;
use crate::types::{Types, arguments};

/// The library's makers of a host's function, by the number of its parameters.
const FUNCTION_MAKERS: [LangFn; 7] = [
    LangFn::HostFunction0,
    LangFn::HostFunction1,
    LangFn::HostFunction2,
    LangFn::HostFunction3,
    LangFn::HostFunction4,
    LangFn::HostFunction5,
    LangFn::HostFunction6,
];

/// How a type crosses whose values only its own code can make.
pub struct Conversion {
    /// What is encoded in its place.
    pub wire: Ty,
    /// For a host's function or stream, the record of one call of it.
    pub call: Ty,
    pub make: Def,
    /// The way back to the wire, which a host's function or stream does not have.
    pub open: Option<Def>,
    pub release: Def,
}

pub fn functions<'p>(types: &Types<'p>) -> impl Iterator<Item = (FnId, &'p Function)> + use<'p> {
    types.program.functions.iter().filter(|(_, function)| function.export && function.kind == FnKind::Defined)
}

pub fn objects<'p>(types: &Types<'p>) -> impl Iterator<Item = AdtId> + use<'p> {
    types.program.adts.iter().filter(|(_, adt)| adt.export).map(|(id, _)| id)
}

pub fn object_type(id: AdtId) -> Ty {
    Ty::new(TyKind::Adt(id, Vec::new()))
}

pub fn is_object(types: &Types, ty: Ty) -> bool {
    types.adt(ty).is_some_and(|adt| adt.export)
}

/// Every function value that a library's descriptors hold. The program must have passed `survey`.
pub fn bodies(types: &Types) -> Vec<Def> {
    let mut bodies: Vec<Def> = services(types).into_iter().map(|(_, body, _)| body).collect();
    let collections = accepted(types).collections.iter();
    let mut conversions: Vec<_> = collections.filter_map(|&ty| conversion(types, ty, false)).collect();
    for (func, function) in functions(types) {
        bodies.push(body(func));
        bodies.extend(pulls(types, function.result).into_iter().flatten().map(|(body, _)| body));
        conversions.extend(function.params.iter().filter_map(|param| conversion(types, param.ty, function.nosuspend)));
    }
    bodies.extend(conversions.into_iter().flat_map(|it| [Some(it.make), it.open, Some(it.release)]).flatten());
    bodies.extend(objects(types).map(|id| closer(types, object_type(id))));
    bodies
}

pub fn body(func: FnId) -> Def {
    Def::Export(Callee { func, args: Vec::new() })
}

/// The plain calls that the runtime makes for itself: each one's symbol, body and argument.
pub fn services(types: &Types) -> [(&'static str, Def, Ty); 3] {
    [
        ("bide_host_globals", adapter(types, LangFn::HostSetGlobals, &[]), Ty::void()),
        ("bide_host_receiver", adapter(types, LangFn::HostReceiveReply, &[]), Ty::int()),
        ("bide_host_lender", adapter(types, LangFn::HostEndLoans, &[]), Ty::int()),
    ]
}

pub fn closer(types: &Types, object: Ty) -> Def {
    adapter(types, LangFn::HostCloseObject, &[object])
}

/// The bodies of `next` and `close` with their results, if an export's result is a stream or a task.
pub fn pulls(types: &Types, result: Ty) -> Option<[(Def, Ty); 2]> {
    let next = if let Some(item) = item_of(types, result, LangType::Gen) {
        (adapter(types, LangFn::HostNext, &[item]), types.lang_type(LangType::Option, &[item]))
    } else {
        let value = item_of(types, result, LangType::Task)?;
        (adapter(types, LangFn::HostJoin, &[value]), value)
    };
    Some([next, (adapter(types, LangFn::HostDrop, &[result]), Ty::void())])
}

/// `is_plain` says that the type is a parameter's of a `nosuspend` export.
pub fn conversion(types: &Types, ty: Ty, is_plain: bool) -> Option<Conversion> {
    let release = || adapter(types, LangFn::HostDrop, &[ty]);
    let collection = |item, [make, open]: [LangFn; 2]| Conversion {
        wire: types.lang_type(LangType::List, &[item]),
        call: Ty::void(),
        make: adapter(types, make, arguments(ty)),
        open: Some(adapter(types, open, arguments(ty))),
        release: release(),
    };
    let peer = |params, result, make| Conversion {
        wire: tuple(vec![Ty::int(); 4]),
        call: record(types, params, result),
        make,
        open: None,
        release: release(),
    };
    if let TyKind::Fn(params, result, promises) = ty.kind() {
        let manner = match (promises.nosuspend, is_plain) {
            (true, _) => LangType::HostPromises,
            (false, true) => LangType::HostBlocks,
            (false, false) => LangType::HostWaits,
        };
        let params: Vec<Ty> = params.iter().map(|param| param.1).collect();
        let args: Vec<Ty> = params.iter().copied().chain([*result, types.lang_type(manner, &[])]).collect();
        let make = adapter(types, FUNCTION_MAKERS[params.len()], &args);
        Some(peer(tuple(params), *result, make))
    } else if let Some(item) = item_of(types, ty, LangType::Gen) {
        let make = adapter(types, LangFn::HostGenerator, &[item]);
        Some(peer(Ty::bool(), types.lang_type(LangType::Option, &[item]), make))
    } else if is_lang(types, ty, LangType::Map) {
        Some(collection(tuple(arguments(ty).to_vec()), [LangFn::HostMakeMap, LangFn::HostOpenMap]))
    } else {
        item_of(types, ty, LangType::Set).map(|item| collection(item, [LangFn::HostMakeSet, LangFn::HostOpenSet]))
    }
}

/// What a call does with the object that is its parameter `index`, if that is one. A generator owns its arguments, so
/// it takes an object that it cannot copy.
pub fn access(types: &Types, function: &Function, index: usize) -> Option<Access> {
    let param = &function.params[index];
    is_object(types, param.ty).then(|| match param.mode {
        Mode::Mut => Access::Exclusive,
        Mode::Read if !function.is_generator || !types.facts(param.ty).moves => Access::Shared,
        _ => Access::Consumed,
    })
}

pub fn kind(types: &Types, function: &Function) -> ExportKind {
    match item_of(types, function.result, LangType::Gen) {
        Some(_) => ExportKind::Stream,
        None if function.nosuspend => ExportKind::Plain,
        None => ExportKind::Async,
    }
}

/// The arguments as they lie in a call's record, where an object is its address.
pub fn arguments_type(types: &Types, function: &Function) -> Ty {
    let stored = |ty: Ty| if is_object(types, ty) { ty.ptr() } else { ty };
    tuple(function.params.iter().map(|param| stored(param.ty)).collect())
}

/// What a call's arguments and result lie in.
pub fn record(types: &Types, arguments: Ty, result: Ty) -> Ty {
    types.lang_type(LangType::HostRecord, &[arguments, result])
}

pub fn is_lang(types: &Types, ty: Ty, item: LangType) -> bool {
    matches!(ty.kind(), TyKind::Adt(id, _) if *id == types.program.lang_adt(item))
}

/// The first type argument of `ty`, if that is this type of the library.
pub fn item_of(types: &Types, ty: Ty, container: LangType) -> Option<Ty> {
    is_lang(types, ty, container).then(|| arguments(ty)[0])
}

fn adapter(types: &Types, function: LangFn, args: &[Ty]) -> Def {
    Def::Adapter(types.lang(function, args))
}

fn tuple(parts: Vec<Ty>) -> Ty {
    Ty::new(TyKind::Tuple(parts))
}
