//! The uses of C's variables, of functions as C's function pointers, and of variadic functions.

use bide_syntax::ast::Arg;
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::needs::Need;
use super::table::Class;
use crate::collect::C_TYPES;
use crate::hir::{ExprId, ExprKind};
use crate::items::{Callee, FnKind};
use crate::lang::{LangFn, LangType};
use crate::ty::{Mode, Ty, TyKind};

impl Checker<'_> {
    pub(super) fn c_variable(&mut self, index: usize, span: Span) -> ExprId {
        let variable = &self.program.c_variables[index];
        self.require_unsafe("using a C variable", span);
        let name = self.alloc(ExprKind::Str(variable.name.name.to_string()), self.str_ty(), span);
        let address = self.lang_call(LangFn::CVariable, vec![variable.ty], vec![name], span);
        self.alloc(ExprKind::Deref(address), variable.ty, span)
    }

    /// The function as a pointer that C can call: a callback unless a Bide function is wanted, and a declared function
    /// if such a pointer is.
    pub(super) fn c_function_value(&mut self, callee: &Callee, want: Option<Ty>, span: Span) -> Option<ExprId> {
        let function = &self.program.functions[callee.func];
        let wants_pointer = want.is_some_and(|ty| self.program.lang_args(LangType::CFunction, ty).is_some());
        let wants_function = want.is_some_and(|ty| matches!(ty.kind(), TyKind::Fn(..)));
        let refuse = |message: &str| Diagnostic::error(span, format!("`{}` {message}", function.name));
        if function.is_variadic {
            return Some(self.fail(refuse("is variadic, so it can only be called").help("call it in a closure")));
        }
        if wants_pointer && !function.is_callback && function.kind != FnKind::Extern {
            return Some(self.fail(refuse("cannot be called by C").help("declare it as `extern \"C\" fn`")));
        }
        (wants_pointer || function.is_callback && !wants_function).then(|| {
            let params = function.params.iter().map(|param| (Mode::Read, param.ty)).collect();
            let ty = self.program.lang_ty(LangType::CFunction, vec![Ty::function(params, function.result)]);
            self.alloc(ExprKind::Function(callee.clone()), ty, span)
        })
    }

    pub(super) fn variadic_argument(&mut self, arg: &Arg) -> ExprId {
        let value = self.infer(&arg.value, None);
        if arg.mutable {
            self.errors.push(Diagnostic::error(arg.span, "a C function takes nothing `mut`").help("pass a `Ptr[T]`"));
        }
        self.require(self.exprs[value].ty, Need::Variadic, arg.span);
        value
    }

    pub(super) fn bad_variadic_argument(&mut self, ty: Ty, span: Span) -> Option<Diagnostic> {
        (!self.program.crosses_to_c(ty) && self.table.class(ty) == Class::Any)
            .then(|| Diagnostic::error(span, format!("a C function cannot take `{}`", self.show(ty))).help(C_TYPES))
    }
}
