//! The functions through which C calls Bide, and the signatures of C's own.

use bide_effects::InstanceId;
use bide_lir::{Convention, End, FuncId, Linkage, Param, ParamKind, Signature, Type, Value};
use bide_mir::ir::RESULT;
use bide_types::ty::{IntTy, Ty, TyKind};

use super::Lowerer;
use crate::ir::{Cursor, Func, Kind, Op};

impl Lowerer<'_, '_> {
    /// Each type is one scalar, or for the result, none.
    pub(super) fn c_signature(&self, params: &[Ty], result: Ty) -> Signature {
        let scalar = |ty: Ty| self.layout(ty).scalars.as_ref()?.first().map(|scalar| scalar.1);
        let param = |&ty: &Ty| {
            let is_signed = matches!(ty.kind(), TyKind::Int(IntTy { signed: true, bits: ..32 }));
            Some(Param { ty: scalar(ty)?, kind: if is_signed { ParamKind::Signed } else { ParamKind::Normal } })
        };
        let params = params.iter().filter_map(param).collect();
        Signature { convention: Convention::C, params, results: scalar(result).into_iter().collect() }
    }

    /// Returns the C function that runs a callback.
    pub(super) fn callback(&mut self, body: InstanceId) -> FuncId {
        if let Some(&known) = self.callbacks.get(&body) {
            return known;
        }
        let (inner, result) = (self.func(body.into()), self.analysis.instances[body].built.body.locals[RESULT].ty);
        let has_result = !self.c_signature(&[], result).results.is_empty();
        let wrapper = self.c_wrapper(format!("{}.c", self.program.funcs[inner].name), inner, has_result);
        *self.callbacks.entry(body).or_insert(self.program.funcs.push(wrapper))
    }

    /// Adds the C function through which the runtime calls `main`, whose result is one scalar.
    pub(super) fn export_entry(&mut self, name: &str, main: FuncId) {
        let id = self.program.funcs.push(Func { linkage: Linkage::Export, ..self.c_wrapper(name.into(), main, true) });
        self.program.exports.push(id);
    }

    /// Makes a function of C's convention that calls `inner`, and ignores any exit.
    fn c_wrapper(&self, name: String, inner: FuncId, has_result: bool) -> Func {
        let (callee, count) = (&self.program.funcs[inner], usize::from(has_result));
        let params: Vec<Type> = callee.signature.params.iter().map(|param| param.ty).collect();
        let kept = callee.signature.results.len() - count..;
        let signature = crate::ir::signature(Convention::C, &params, &callee.signature.results[kept.clone()]);
        let mut func = Func::new(name, Kind::Plain, signature);
        func.body.params = params.iter().map(|&ty| func.body.vars.push(ty)).collect();
        let args: Vec<Value> = func.body.params.iter().map(|&param| Value::Var(param)).collect();
        let mut cursor = Cursor::new(&mut func.body);
        let results = cursor.vars(&callee.signature.results);
        cursor.emit(if callee.waits() { Op::CallNow(inner) } else { Op::call(inner) }, args, results.clone());
        cursor.finish(End::Return(results[kept].iter().map(|&result| Value::Var(result)).collect()));
        func
    }
}
