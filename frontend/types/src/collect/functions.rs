//! The signatures of functions and methods.

use std::sync::OnceLock;

use bide_syntax::Diagnostic;
use bide_syntax::ast::{self, Header, Ident, TypeKind};

use super::attributes::{self, Subject};
use super::{Collector, yields};
use crate::decls::{Bounds, FnInfo, Head, Owner, Position};
use crate::items::{FnId, FnKind, Function, Param};
use crate::lang::{Attribute, Intrinsic, LangType};
use crate::ty::{Mode, Ty, TyKind};
use crate::written::generic_names;

impl Collector<'_> {
    /// Adds a function that so far takes and gives nothing.
    pub(super) fn declare_function(&mut self, name: &Ident, header: &Header, owner: Owner, position: Position) -> FnId {
        let module = self.program.module_of(name.span.file);
        let path = match owner {
            Owner::Free => format!("{}{}", module.prefix, name.name),
            Owner::Trait(id) => format!("{}.{}", self.program.traits[id].name, name.name),
            Owner::Impl(id) => {
                let block = &self.program.impls[id];
                match Head::of(block.ty) {
                    Head::Adt(adt) => format!("{}.{}", self.program.adts[adt].name, name.name),
                    Head::Ptr => format!("Ptr.{}", name.name),
                    _ => format!("{}.{}", self.program.show(block.ty, &block.generics), name.name),
                }
            }
        };
        self.program.functions.push(Function {
            name: name.name.to_string(),
            path,
            span: name.span,
            attrs: attributes::names(header),
            kind: FnKind::Defined,
            in_std: module.in_std,
            generics: Vec::new(),
            params: Vec::new(),
            result: Ty::void(),
            nosuspend: false,
            nothrow: false,
            throws: Vec::new(),
            export: false,
            object: None,
            is_variadic: false,
            is_callback: false,
            is_generator: false,
            must_not_suspend: false,
            is_drop_now: false,
        });
        self.program.fn_info.push(FnInfo {
            position,
            owner,
            public: header.public,
            has_self: false,
            bounds: Vec::new(),
            inherited: 0,
            builder: None,
            first_yield: None,
            keeps_arguments: false,
            body: OnceLock::new(),
        })
    }

    pub(super) fn define_method(&mut self, owner: Owner, position: Position, method: &ast::Method) -> FnId {
        let is_inherent = matches!(owner, Owner::Impl(id) if self.program.impls[id].of_trait.is_none());
        self.check_attributes(&method.header, if is_inherent { Subject::InherentMethod } else { Subject::Function });
        let id = self.declare_function(&method.function.name, &method.header, owner, position);
        self.define_function(id, &method.header, &method.function);
        id
    }

    pub(super) fn define_function(&mut self, id: FnId, header: &Header, syntax: &ast::Function) {
        let owner = self.program.fn_info[id].owner;
        let (generics, bounds) = self.generics(owner, &syntax.generics);
        let self_ty = self.program.self_ty(owner);
        let params = self.params(id, syntax, &generics, self_ty);
        let result = self.scope(&generics, self_ty).result(syntax.result.as_ref());
        let throws = self.scope(&generics, self_ty).types(&syntax.throws);
        let kind = self.kind(id, syntax);
        let builder = self.builder(header);
        let body = syntax.body.as_ref().filter(|body| self.program.sources.snippet(body.span).contains("yield"));
        let first_yield = body.and_then(yields::first_in_block);

        let info = &mut self.program.fn_info[id];
        info.has_self = syntax.receiver.is_some();
        info.inherited = generics.len() - syntax.generics.len();
        info.keeps_arguments = first_yield.is_some();
        (info.bounds, info.builder, info.first_yield) = (bounds, builder, first_yield);
        let function = &mut self.program.functions[id];
        (function.kind, function.generics, function.params, function.result) = (kind, generics, params, result);
        function.nosuspend = syntax.modifiers.nosuspend.is_some();
        function.nothrow = syntax.modifiers.nothrow.is_some();
        function.export = syntax.modifiers.export.is_some();
        function.throws = throws;
        function.is_generator = first_yield.is_some();
        function.is_variadic = syntax.ellipsis.is_some();
        function.is_callback = syntax.modifiers.extern_c.is_some() && kind == FnKind::Defined;
        self.check_signature(id);
        self.check_c_signature(id, syntax);
        self.place_export(id);
    }

    fn generics(&mut self, owner: Owner, own: &[ast::Generic]) -> (Vec<String>, Bounds) {
        let (mut names, mut bounds) = match owner {
            Owner::Free => (Vec::new(), Vec::new()),
            Owner::Impl(id) => (self.program.impls[id].generics.clone(), self.program.impls[id].bounds.clone()),
            Owner::Trait(id) => (self.program.traits[id].generics.clone(), self.program.traits[id].bounds.clone()),
        };
        self.distinct(own.iter().map(|generic| &generic.name));
        for Ident { name, span } in own.iter().map(|generic| &generic.name) {
            if names.iter().any(|outer| outer == name) {
                let error = Diagnostic::error(*span, format!("`{name}` is already a type parameter here"));
                self.errors.push(error.help("rename it; or to add a bound, start another `impl` that has the bound"));
            }
        }
        names.extend(generic_names(own));
        bounds.extend(self.scope(&names, self.program.self_ty(owner)).bounds(own));
        (names, bounds)
    }

    fn params(&mut self, id: FnId, syntax: &ast::Function, generics: &[String], self_ty: Option<Ty>) -> Vec<Param> {
        self.distinct(syntax.params.iter().map(|param| &param.name));
        let mut params = Vec::new();
        if let Some(receiver) = syntax.receiver {
            let ty = self_ty.unwrap_or_else(|| {
                self.errors.push(
                    Diagnostic::error(receiver.span, "only a method has `self`")
                        .help("move this function into an `impl`"),
                );
                Ty::error()
            });
            params.push(Param { name: "self".to_owned(), span: receiver.span, mode: receiver.mode, ty });
        }
        for param in &syntax.params {
            let ty = match &param.ty.kind {
                TypeKind::Frame(path) if param.mode == Mode::Read => {
                    self.frame_params.push((id, params.len(), path.clone()));
                    Ty::error()
                }
                _ => self.scope(generics, self_ty).ty(&param.ty),
            };
            params.push(Param { name: param.name.name.to_string(), span: param.name.span, mode: param.mode, ty });
        }
        params
    }

    pub(super) fn resolve_frame_params(&mut self) {
        for (id, index, path) in std::mem::take(&mut self.frame_params) {
            let generics = self.program.functions[id].generics.clone();
            let self_ty = self.program.self_ty(self.program.fn_info[id].owner);
            let mut scope = self.scope(&generics, self_ty);
            let Some(started) = scope.frame_function(&path) else { continue };
            let started = &scope.program.functions[started];
            let wanted = if started.result.has_params() { started.generics.len() } else { path.args.len() };
            let result = started.result.subst(&scope.arguments(&started.path, wanted, &path.args, path.span));
            self.program.functions[id].params[index].ty = self.program.lang_ty(LangType::Frame, vec![result]);
        }
    }

    fn kind(&mut self, id: FnId, syntax: &ast::Function) -> FnKind {
        let (function, owner) = (&self.program.functions[id], self.program.fn_info[id].owner);
        let is_extern = syntax.modifiers.extern_c.is_some();
        let (message, help) = match (&syntax.body, owner) {
            (_, Owner::Impl(_) | Owner::Trait(_)) if is_extern => {
                ("a method cannot be `extern`", "declare it at the top level")
            }
            (Some(_), _) => return FnKind::Defined,
            (None, _) if is_extern => return FnKind::Extern,
            (None, Owner::Trait(_)) => return FnKind::Required,
            (None, _) if function.attrs.has(Attribute::Intrinsic) => match Intrinsic::from_name(&function.name) {
                Some(intrinsic) => return FnKind::Intrinsic(intrinsic),
                None => {
                    ("the compiler has no intrinsic of this name", "give the function a body, and remove `@intrinsic`")
                }
            },
            (None, _) => {
                ("this function has no body", "add one in braces, or declare a C function with `extern \"C\" fn`")
            }
        };
        self.errors.push(Diagnostic::error(function.span, message).help(help));
        FnKind::Required
    }

    fn check_signature(&mut self, id: FnId) {
        let function = &self.program.functions[id];
        let mut refuse = |span, message: String, help| self.errors.push(Diagnostic::error(span, message).help(help));
        if function.nothrow && !function.throws.is_empty() {
            refuse(function.span, "a `nothrow fn` cannot also say `throws`".to_owned(), "remove one of them");
        }
        for param in &function.params {
            if function.is_generator && param.mode == Mode::Mut {
                let message = format!("a generator owns its arguments, so `{}` cannot be `mut`", param.name);
                refuse(param.span, message, "take it as `own`, or share it through a `Cell`");
            } else if param.mode == Mode::Once && !matches!(param.ty.kind(), TyKind::Fn(..) | TyKind::Error) {
                refuse(
                    param.span,
                    "only a parameter of a function type can be `once`".to_owned(),
                    "to take a value, write `own`",
                );
            }
        }
    }
}
