//! How arguments and results travel between Bide functions.
//!
//! A small value goes as its scalars, whether it is lent or given. A big one goes by address and is never copied
//! for the call; a big result is written through a first parameter. Only a frame or machine, which outlives its
//! caller's temporaries, takes a big value word by word.

use bide_lir::{Convention, Param, ParamKind, Signature, Type};
use bide_types::ty::Ty;

use super::Lowerer;
use super::roots::Concrete;
use bide_effects::InstanceId;
use bide_mir::ir::{Def, Entry, LocalKind, RESULT};

const RESULT_SCALARS: usize = 3;

pub(super) struct Abi {
    pub params: Vec<Pass>,
    pub result: Pass,
    /// Whether an exit's two words come before the results.
    pub unwinds: bool,
}

#[derive(Clone)]
pub(super) enum Pass {
    Scalars(Vec<Type>),
    Address(ParamKind),
    Words(u32),
}

impl Pass {
    pub fn types(&self) -> Vec<Type> {
        match self {
            Pass::Scalars(types) => types.clone(),
            Pass::Address(_) => vec![Type::Ptr],
            Pass::Words(count) => vec![Type::I64; *count as usize],
        }
    }
}

impl Abi {
    pub fn signature(&self, is_plain: bool) -> Signature {
        let result_address = matches!(self.result, Pass::Address(_)).then_some(&self.result);
        let params = result_address.into_iter().chain(&self.params).enumerate().flat_map(|(index, pass)| {
            let kind = match *pass {
                Pass::Address(kind) if is_plain || (index == 0 && result_address.is_some()) => kind,
                _ => ParamKind::Normal,
            };
            pass.types().into_iter().map(move |ty| Param { ty, kind })
        });
        Signature { convention: Convention::Plain, params: params.collect(), results: self.results() }
    }

    pub fn results(&self) -> Vec<Type> {
        let mut results = vec![Type::I64; if self.unwinds { 2 } else { 0 }];
        if let Pass::Scalars(types) = &self.result {
            results.extend(types);
        }
        results
    }
}

impl Lowerer<'_, '_> {
    /// For a generator, that of its entries.
    pub(super) fn abi(&self, concrete: Concrete) -> Abi {
        let (id, concrete) = (concrete.instance, concrete.with_own_types(self.analysis));
        let built = &self.analysis.instances[id].built;
        let (locals, effects) = (&built.body.locals, self.analysis.effects(id, Entry::Call));
        if let Def::Root(_) = built.def {
            return Abi { params: self.held_params(id), result: Pass::Scalars(Vec::new()), unwinds: false };
        }
        let params =
            built.body.machine.map_or(built.body.params.clone(), |machine| vec![machine.header, machine.signal]);
        // Whatever a descriptor points to must look the same whatever its effects.
        let is_entry = matches!(
            built.def,
            Def::Closure(..)
                | Def::ClosureDrop(..)
                | Def::Adapter(_)
                | Def::Object(_)
                | Def::Method(..)
                | Def::Export(_)
                | Def::Generator(_)
                | Def::GeneratorResult(_)
        );
        Abi {
            params: params
                .iter()
                .map(|&param| self.pass(concrete.fill(locals[param].ty), locals[param].kind))
                .collect(),
            result: self.pass_result(concrete.fill(locals[RESULT].ty)),
            unwinds: is_entry || effects.waits || effects.exits.any(),
        }
    }

    /// The arguments of a frame's root or of a generator. Neither is ever a template.
    pub(super) fn held_params(&self, id: InstanceId) -> Vec<Pass> {
        let body = &self.analysis.instances[id].built.body;
        let held = |&param: &bide_mir::ir::Local| match (
            self.pass(body.locals[param].ty, body.locals[param].kind),
            &body.locals[param],
        ) {
            (Pass::Address(_), decl) if decl.kind == LocalKind::Owned => {
                Pass::Words(self.layout(decl.ty).size.div_ceil(8))
            }
            (pass, _) => pass,
        };
        body.params.iter().map(held).collect()
    }

    pub(super) fn creation_types(&self, generator: InstanceId) -> Vec<Type> {
        [Type::Ptr].into_iter().chain(self.held_params(generator).iter().flat_map(Pass::types)).collect()
    }

    pub(super) fn pass(&self, ty: Ty, kind: LocalKind) -> Pass {
        match (&self.layout(ty).scalars, kind) {
            (_, LocalKind::Mut) => Pass::Address(ParamKind::Exclusive(self.layout(ty).size)),
            (Some(scalars), _) => Pass::Scalars(scalars.iter().map(|scalar| scalar.1).collect()),
            (None, _) => Pass::Address(ParamKind::Normal),
        }
    }

    pub(super) fn pass_result(&self, ty: Ty) -> Pass {
        match self.pass(ty, LocalKind::Owned) {
            Pass::Scalars(types) if types.len() <= RESULT_SCALARS => Pass::Scalars(types),
            _ => Pass::Address(ParamKind::Exclusive(self.layout(ty).size)),
        }
    }
}
