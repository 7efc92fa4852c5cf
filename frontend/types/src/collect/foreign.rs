//! What is shared with C and other hosts: functions, callbacks, variables and objects.

use bide_syntax::{Diagnostic, ast};

use super::Collector;
use crate::Program;
use crate::decls::Owner;
use crate::items::{AdtId, FnId, FnKind};
use crate::lang::LangType;
use crate::ty::{Mode, Ty, TyKind};

pub(crate) const C_TYPES: &str = "a C function takes and gives numbers, `bool`, `Ptr[T]` and `extern \"C\" fn`";

/// The C library's variadic functions. A call through a fixed declaration would not pass floats as they expect.
const VARIADIC: &str = "asprintf dprintf err errx error execl execle execlp fcntl fcntl64 fprintf fscanf fwprintf fwscanf \
    ioctl mq_open mremap open open64 openat openat64 prctl printf ptrace scanf sem_open semctl snprintf sprintf sscanf \
    strfmon swprintf swscanf syscall syslog warn warnx wprintf wscanf";

impl Program {
    pub fn crosses_to_c(&self, ty: Ty) -> bool {
        matches!(ty.kind(), TyKind::Int(_) | TyKind::Float(_) | TyKind::Bool | TyKind::Ptr(_) | TyKind::Error)
            || self.lang_args(LangType::CFunction, ty).is_some()
    }

    pub(crate) fn is_c_result(&self, ty: Ty) -> bool {
        self.crosses_to_c(ty) || ty == Ty::void() || ty == Ty::never()
    }
}

impl Collector<'_> {
    pub(super) fn define_c_variable(&mut self, index: usize, syntax: &ast::CVariable) {
        let ty = self.scope(&[], None).ty(&syntax.ty);
        self.program.c_variables[index].ty = ty;
        if matches!(syntax.name.name.as_str(), "errno" | "h_errno") {
            let name = &syntax.name.name;
            let help = format!("declare `extern \"C\" fn __{name}_location() -> Ptr[i32]`, and read what it points to");
            self.errors
                .push(Diagnostic::error(syntax.name.span, format!("each thread has its own `{name}`")).help(help));
        }
        if !self.program.crosses_to_c(ty) {
            let message = format!("a C variable cannot be `{}`", self.program.show(ty, &[]));
            self.errors.push(Diagnostic::error(syntax.ty.span, message).help("use a number, `bool` or `Ptr[T]`"));
        }
    }

    pub(super) fn mark_if_exported(&mut self, id: AdtId, syntax: &ast::Struct) {
        self.program.adts[id].export = syntax.export.is_some();
        if syntax.export.is_some() && !syntax.generics.is_empty() {
            let error = Diagnostic::error(syntax.name.span, "an `export struct` cannot have type parameters");
            self.errors.push(error.help("export a struct that holds it, with the type arguments given"));
        }
    }

    /// Finds the object of an export that is in an `impl`. With any other `self`, a host could forge private fields.
    pub(super) fn place_export(&mut self, id: FnId) {
        let (owner, program) = (self.program.fn_info[id].owner, &mut *self.program);
        if !program.functions[id].export || matches!(owner, Owner::Free) {
            return;
        }
        let is_inherent = matches!(owner, Owner::Impl(block) if program.impls[block].of_trait.is_none());
        let help = match program.self_ty(owner).map(Ty::kind) {
            Some(TyKind::Adt(adt, _)) if is_inherent && program.adts[*adt].export => {
                program.functions[id].object = Some(*adt);
                return;
            }
            Some(TyKind::Adt(adt, _)) if is_inherent && !program.adts[*adt].is_enum => {
                format!("write `export struct {}`, or export a function outside the `impl`", program.adts[*adt].name)
            }
            _ => "export a function outside it, which calls this one".to_owned(),
        };
        let message = "only the `impl` of an `export struct` can have an `export fn`";
        self.errors.push(Diagnostic::error(program.functions[id].span, message).help(help));
    }

    pub(super) fn check_c_signature(&mut self, id: FnId, syntax: &ast::Function) {
        let (program, function) = (&*self.program, &self.program.functions[id]);
        let is_declared = function.kind == FnKind::Extern;
        let mut refuse = |span, message: String, help| self.errors.push(Diagnostic::error(span, message).help(help));
        if (is_declared || function.is_callback || function.export) && !function.generics.is_empty() {
            let message = "a function that is shared with C cannot have type parameters".to_owned();
            refuse(function.span, message, "declare one function for each type");
        }
        match syntax.ellipsis {
            Some(span) if !is_declared || function.params.is_empty() => {
                let message = "only the declaration of a C function may end in `...`, after a parameter".to_owned();
                refuse(span, message, "take a `List` of the values");
            }
            None if is_declared && VARIADIC.split_whitespace().any(|name| name == function.name) => {
                let help = "declare its fixed parameters, and then `...`";
                refuse(function.span, format!("the C function `{}` is variadic", function.name), help);
            }
            _ => {}
        }
        if !is_declared && !function.is_callback {
            return;
        }
        if function.is_callback && function.export {
            let help = "`export fn` is for a host, and `extern \"C\" fn` for a callback: remove one";
            refuse(function.span, "a function cannot be both `export` and `extern`".to_owned(), help);
        }
        let shown = |ty| program.show(ty, &function.generics);
        if !program.is_c_result(function.result) {
            refuse(function.span, format!("a C function cannot give `{}`", shown(function.result)), C_TYPES);
        }
        for param in &function.params {
            if !program.crosses_to_c(param.ty) {
                refuse(param.span, format!("a C function cannot take `{}`", shown(param.ty)), C_TYPES);
            } else if param.mode == Mode::Mut {
                refuse(param.span, "a C function cannot have a `mut` parameter".to_owned(), "pass a `Ptr[T]`");
            }
        }
    }
}
