//! How each argument reaches a function. This follows from the declaration alone, never from the body.

use bide_types::items::{Callee, FnId, Param, Resolved, Structural};
use bide_types::lang::{Attribute, LangType};
use bide_types::ty::{Mode, Ty, TyKind};

use crate::ir::{Def, LocalKind};
use crate::types::Types;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Lent,
    /// Lent to a parameter that is declared as a function, and so promises not to keep it.
    LentFunction,
    Once,
    Mut,
    Own,
}

impl Passing {
    fn new(mode: Mode, declared: Ty) -> Passing {
        match mode {
            Mode::Read if matches!(declared.kind(), TyKind::Fn(..)) => Passing::LentFunction,
            Mode::Read => Passing::Lent,
            Mode::Once => Passing::Once,
            Mode::Mut => Passing::Mut,
            Mode::Own => Passing::Own,
        }
    }

    pub fn of_function_type(ty: Ty) -> Vec<Passing> {
        let TyKind::Fn(params, ..) = ty.kind() else { return Vec::new() };
        params.iter().map(|&(mode, ty)| Passing::new(mode, ty)).collect()
    }

    pub fn local_kind(self) -> LocalKind {
        match self {
            Passing::Lent | Passing::LentFunction => LocalKind::Lent,
            Passing::Mut => LocalKind::Mut,
            Passing::Own | Passing::Once => LocalKind::Owned,
        }
    }
}

/// What a caller must pass to a body, and what it gets back.
pub struct Signature {
    pub params: Vec<(Ty, Passing)>,
    pub result: Ty,
    /// Whether one instance serves all type arguments.
    pub is_untyped: bool,
}

impl Signature {
    /// Returns `None` for a body that is entered only through a descriptor or as a frame.
    pub fn of(types: &Types, def: &Def) -> Option<Signature> {
        Some(match *def {
            Def::Function(ref callee) | Def::Dispatch(ref callee) => Signature::of_function(types, callee),
            Def::Global(global) => Signature::returning(types.global(global), Vec::new()),
            Def::SetGlobals => Signature::procedure(Vec::new()),
            Def::Drop(ty) => Signature::procedure(vec![(ty, Passing::Own)]),
            Def::DropElements(ty) => Signature::procedure(vec![(ty.ptr(), Passing::Own), (Ty::int(), Passing::Own)]),
            Def::Retain(ty) => Signature::procedure(vec![(ty, Passing::Lent)]),
            Def::Unshare(ty) => Signature::procedure(vec![(ty, Passing::Mut)]),
            Def::Structural(method, ty) => {
                let (value, hasher) = ((ty, Passing::Lent), types.lang_type(LangType::Hasher, &[]));
                match method {
                    Structural::Eq => Signature::returning(Ty::bool(), vec![value, value]),
                    Structural::Cmp => Signature::returning(Ty::int(), vec![value, value]),
                    Structural::Hash => Signature::procedure(vec![value, (hasher, Passing::Mut)]),
                    Structural::Show => {
                        Signature::procedure(vec![value, (types.str, Passing::Mut), (Ty::bool(), Passing::Lent)])
                    }
                }
            }
            _ => return None,
        })
    }

    /// The further arguments of a variadic function may have any type.
    pub fn of_extern(types: &Types, func: FnId, arguments: usize) -> Signature {
        let mut signature = Signature::of_function(types, &Callee { func, args: Vec::new() });
        if types.program.functions[func].is_variadic {
            signature.params.resize(arguments, (Ty::never(), Passing::Lent));
        }
        signature
    }

    /// The signature of a slot of a `dyn`, whose first argument is its box.
    pub fn of_slot(types: &Types, object: Ty, slot: u32) -> Signature {
        let callee = types.program.slots(object).nth(slot as usize).expect("the `dyn` has this slot");
        let mut signature = Signature::of_function(types, &callee);
        signature.params[0] = (types.address, Passing::Own);
        signature
    }

    /// The signature of a function value, whose first argument is its environment.
    pub fn of_value(types: &Types, ty: Ty) -> Option<Signature> {
        let TyKind::Fn(params, result, _) = ty.kind() else { return None };
        let params = params.iter().map(|param| param.1).zip(Passing::of_function_type(ty));
        Some(Signature::returning(*result, std::iter::once((types.address, Passing::Own)).chain(params).collect()))
    }

    pub fn procedure(params: Vec<(Ty, Passing)>) -> Signature {
        Signature::returning(Ty::void(), params)
    }

    fn returning(result: Ty, params: Vec<(Ty, Passing)>) -> Signature {
        Signature { params, result, is_untyped: false }
    }

    pub(super) fn of_function(types: &Types, callee: &Callee) -> Signature {
        let (function, how) = (&types.program.functions[callee.func], passing(types, callee));
        let mut params: Vec<_> = types.parameters(callee).zip(how).collect();
        let is_tracked = function.attrs.has(Attribute::Track) && types.program.slot_of(callee).is_none();
        params.extend(is_tracked.then_some((types.address, Passing::Own)));
        let is_untyped = function.attrs.has(Attribute::Untyped);
        Signature { params, result: types.result(callee), is_untyped }
    }
}

/// The callee with concrete type arguments, and past any trait if it can be.
pub(super) fn resolved(types: &Types, callee: &Callee, args: &[Ty]) -> Callee {
    let concrete = |&arg: &Ty| if args.is_empty() { arg } else { arg.subst(args) };
    let callee = Callee { func: callee.func, args: callee.args.iter().map(concrete).collect() };
    if callee.args.is_empty() || callee.args.iter().any(|arg| arg.has_params()) {
        return callee;
    }
    match types.program.resolve(&callee) {
        Resolved::Function(function) => function,
        Resolved::Structural(..) | Resolved::Dynamic => callee,
    }
}

pub(super) fn passing(types: &Types, callee: &Callee) -> Vec<Passing> {
    let function = &types.program.functions[callee.func];
    // A generator outlives its call, so it owns all its arguments. A call through a `dyn` may reach one.
    let is_dispatched = types.program.keeps_arguments(callee.func) && types.program.slot_of(callee).is_some();
    let keeps = function.is_generator || is_dispatched;
    let each = |param: &Param| if keeps { Passing::Own } else { Passing::new(param.mode, param.ty) };
    let mut all: Vec<Passing> = function.params.iter().map(each).collect();
    if is_dispatched && !types.moves(callee.args[0]) {
        all[0] = Passing::Lent;
    }
    all
}
