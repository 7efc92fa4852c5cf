//! How types, conventions and symbols are said in Cranelift.

use bide_lir::{DataId, FuncId, Signature, Type};
use cranelift_codegen::ir::{self, AbiParam, UserExternalName, types};
use cranelift_codegen::isa::CallConv;

/// Of slots and data.
pub(crate) const ALIGNMENT: u64 = 8;

pub(crate) const POINTER: ir::Type = types::I64;

/// What code may refer to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Func(FuncId),
    Data(DataId),
    MemMove,
}

impl Symbol {
    pub fn name(self) -> UserExternalName {
        match self {
            Symbol::Func(id) => UserExternalName::new(0, id.as_u32()),
            Symbol::Data(id) => UserExternalName::new(1, id.as_u32()),
            Symbol::MemMove => UserExternalName::new(2, 0),
        }
    }

    pub fn named(name: &UserExternalName) -> Symbol {
        match name.namespace {
            0 => Symbol::Func(FuncId::from_u32(name.index)),
            1 => Symbol::Data(DataId::from_u32(name.index)),
            _ => Symbol::MemMove,
        }
    }
}

pub(crate) fn value_type(ty: Type) -> ir::Type {
    match ty {
        Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 | Type::Ptr => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
    }
}

/// Of a function's definition.
pub(crate) fn signature(signature: &Signature) -> ir::Signature {
    ir::Signature {
        params: signature.params.iter().map(|param| AbiParam::new(value_type(param.ty))).collect(),
        returns: signature.results.iter().map(|&ty| AbiParam::new(value_type(ty))).collect(),
        // The `tail` convention also has the most registers for results.
        call_conv: if signature.convention.is_c() { CallConv::SystemV } else { CallConv::Tail },
    }
}

/// A caller widens C's narrow arguments itself, since Cranelift would not on AArch64.
pub(crate) fn call_signature(callee: &Signature) -> ir::Signature {
    let mut signature = signature(callee);
    for param in signature.params.iter_mut().filter(|_| callee.convention.is_c()) {
        if matches!(param.value_type, types::I8 | types::I16) {
            param.value_type = types::I32;
        }
    }
    signature
}
