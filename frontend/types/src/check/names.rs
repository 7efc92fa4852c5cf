//! What a name or a dotted path means in an expression or a pattern.

use bide_syntax::ast::{self, Ident};
use bide_syntax::{Diagnostic, Help, Span};

use super::members::Member;
use super::methods::Lookup;
use super::places::Access;
use super::{Checker, Subject};
use crate::decls::{Def, Head, ModuleId};
use crate::hir::{ExprId, ExprKind};
use crate::items::{AdtId, Callee, Field, GlobalId, TraitId};
use crate::lang::LangType;
use crate::record::Symbol;
use crate::suggest::{MAX_CANDIDATES, did_you_mean};
use crate::ty::{FloatTy, Ty, TyKind};

pub(super) enum Named {
    Module(ModuleId),
    /// With its definition, for as long as type arguments may follow.
    Type(Ty, Option<Def>),
    /// With its type arguments, if they have been written.
    Trait(TraitId, Vec<Ty>),
    Function(Callee),
    Variant(Constructor),
    Global(GlobalId),
    CVariable(usize),
    /// Such as `int.MAX`.
    Constant(ExprKind, Ty),
    Error,
}

/// A struct, or a variant of an enum.
#[derive(Clone, Copy)]
pub(super) struct Constructor {
    pub ty: Ty,
    pub adt: AdtId,
    pub args: &'static [Ty],
    pub variant: u32,
}

impl Constructor {
    pub fn of(ty: Ty, variant: u32) -> Option<Constructor> {
        let TyKind::Adt(adt, args) = ty.kind() else { return None };
        Some(Constructor { ty, adt: *adt, args, variant })
    }
}

impl<'p> Checker<'p> {
    pub(super) fn path_or_place(&mut self, expr: &ast::Expr, want: Option<Ty>) -> ExprId {
        if let Some(named) = self.named(expr) {
            return self.named_value(named, want, expr.span);
        }
        match &expr.kind {
            ast::ExprKind::Name(name) => {
                let local = self.in_scope[name];
                self.program.note(expr.span, || Some(Symbol::Local(self.locals[local].span)));
                self.use_local(local, expr.span)
            }
            ast::ExprKind::Field { base, name } => self.field(base, name, expr.span),
            ast::ExprKind::Index { base, args } => self.index(base, args, expr.span),
            _ => unreachable!("not a path"),
        }
    }

    /// What `expr` names; `None` if it is a local or anything else that is computed.
    pub(super) fn named(&mut self, expr: &ast::Expr) -> Option<Named> {
        match &expr.kind {
            ast::ExprKind::Name(name) if self.in_scope.contains_key(name) => None,
            ast::ExprKind::Name(name) => Some(self.top_level(&Ident { name: name.clone(), span: expr.span }, "name")),
            ast::ExprKind::Type(ty) => Some(Named::Type(self.written(ty), None)),
            ast::ExprKind::Field { base, name } => {
                let base = self.named(base)?;
                self.member(base, name)
            }
            ast::ExprKind::Index { base, args } => match self.named(base)? {
                Named::Global(_) | Named::CVariable(_) | Named::Constant(..) => None,
                Named::Error => Some(Named::Error),
                named => Some(match self.type_arguments(args) {
                    Some(args) => self.apply_arguments(named, &args, expr.span),
                    None => Named::Error,
                }),
            },
            _ => None,
        }
    }

    pub(super) fn named_path(&mut self, path: &ast::Path) -> Named {
        let mut named =
            self.top_level(&path.names[0], if path.names.len() == 1 { "struct or variant" } else { "name" });
        let mut args = Some(&path.args).filter(|args| !args.is_empty());
        for name in &path.names[1..] {
            if let Some(args) = args.take_if(|_| matches!(named, Named::Type(..))) {
                named = self.apply_arguments(named, args, path.span);
            }
            named = self.member(named, name).unwrap_or_else(|| {
                self.refuse_name(Diagnostic::error(
                    name.span,
                    format!("expected a type or a module before `.{}`", name.name),
                ))
            });
        }
        match args {
            Some(args) => self.apply_arguments(named, args, path.span),
            None => named,
        }
    }

    pub(super) fn top_level(&mut self, name: &Ident, noun: &str) -> Named {
        if let Some(ty) = self.with_types(|scope| scope.parameter(&name.name)) {
            self.program.note_parameter(name, ty);
            return Named::Type(ty, None);
        }
        match self.program.meanings(self.context.file, &name.name).next() {
            Some(def) => {
                self.program.note_def(name.span, def);
                self.program.note_import(name, def);
                self.meaning(def, name)
            }
            None => {
                self.offer_scope(name);
                let locals = self.shadowed.iter().rev().map(|(name, _)| name.as_str());
                let mut error = self.program.unknown_name(name, noun, locals, &|_| true);
                if let Some(help) = self.own_member(name) {
                    error = error.help(help);
                }
                let starts_statement = self.program.text_before(name.span).ends_with(['\n', '{', ';']);
                let is_assigned = starts_statement && self.program.text_after(name.span).starts_with(" = ");
                let declaration = Help::replace("declare it with `let` or `var`", name.span.before(), "let ");
                let error = error.or_help(is_assigned.then_some(declaration));
                if is_assigned {
                    // Its later uses are the same mistake.
                    self.declare(name.name.clone(), name.span, Ty::error(), Access::Writable);
                }
                self.refuse_name(error)
            }
        }
    }

    /// The help for a name that is not in scope, but means the receiver or one of its members.
    fn own_member(&self, name: &Ident) -> Option<Help> {
        let (ty, has_self) = (self.context.self_ty?, self.in_scope.contains_key("self"));
        if name.name == "this" && has_self {
            return Some(Help::replace("the receiver is `self`", name.span, "self"));
        }
        let is_called = self.program.text_after(name.span).starts_with('(');
        let method = self.visible_methods(ty).find(|&func| is_called && self.program.functions[func].name == name.name);
        let needs_self = match method {
            Some(func) => self.program.fn_info[func].has_self,
            None => self.struct_field(ty, &name.name).map(|_| true)?,
        };
        Some(match (needs_self, has_self) {
            (false, _) => Help::write(name.span, format!("Self.{}", name.name)),
            (true, true) => Help::write(name.span, format!("self.{}", name.name)),
            (true, false) => format!("make `self` the first parameter, and write `self.{}`", name.name).into(),
        })
    }

    fn meaning(&mut self, def: Def, name: &Ident) -> Named {
        let mut apply = |def| self.with_types(|scope| scope.apply(def, &name.name, &[], name.span));
        match def {
            Def::Module(id) => Named::Module(id),
            Def::Adt(_) | Def::Alias(_) => Named::Type(apply(def), Some(def)),
            Def::Variant(adt, variant) => {
                Constructor::of(apply(Def::Adt(adt)), variant).map_or(Named::Error, Named::Variant)
            }
            Def::Trait(id) => Named::Trait(id, Vec::new()),
            Def::CVariable(index) => Named::CVariable(index),
            Def::Function(id) => Named::Function(self.instance(id, None)),
            Def::Global(id) => Named::Global(id),
            Def::Error => Named::Error,
        }
    }

    /// `base.name`; `None` if `base` is a value.
    fn member(&mut self, base: Named, name: &Ident) -> Option<Named> {
        Some(match base {
            Named::Module(module) => {
                let def = self.with_types(|scope| scope.member(module, name));
                self.meaning(def, name)
            }
            Named::Type(ty, _) if !ty.is_error() => self.type_member(ty, name),
            Named::Trait(id, args) => match self.program.trait_member(id, &name.name) {
                Some(method) => {
                    self.program.note_def(name.span, Def::Function(method));
                    let mut callee = self.instance(method, None);
                    callee.args[1..=args.len()].copy_from_slice(&args);
                    Named::Function(callee)
                }
                None => {
                    let program = self.program;
                    let choice = |&method| program.choice(&program.functions[method].name, Def::Function(method));
                    program.offer(name, false, || program.traits[id].methods.iter().filter_map(choice).collect());
                    let message = format!("the trait `{}` has no method `{}`", self.program.traits[id].name, name.name);
                    self.refuse_name(Diagnostic::error(name.span, message))
                }
            },
            Named::Type(..) | Named::Error => Named::Error,
            Named::Function(_) | Named::Variant(_) | Named::Global(_) | Named::CVariable(_) | Named::Constant(..) => {
                return None;
            }
        })
    }

    fn type_member(&mut self, ty: Ty, name: &Ident) -> Named {
        self.offer_type_members(ty, name);
        if let TyKind::Adt(id, _) = ty.kind()
            && let Some(&variant) = self.program.adt_info[*id].variants.get(&name.name)
        {
            self.program.note_def(name.span, Def::Variant(*id, variant));
            return Constructor::of(ty, variant).map_or(Named::Error, Named::Variant);
        }
        if let Some(value) = constant(ty, &name.name) {
            return Named::Constant(value, ty);
        }
        let ty = self.apply_hint(ty, name.span);
        match self.lookup(ty, name, name.span) {
            Lookup::Found(callee) => {
                self.program.note_def(name.span, Def::Function(callee.func));
                Named::Function(callee)
            }
            Lookup::Stuck | Lookup::Refused => Named::Error,
            Lookup::Missing => {
                let is_enum = matches!(ty.kind(), TyKind::Adt(id, _) if self.program.adts[*id].is_enum);
                let error = self.no_member(ty, name, if is_enum { Member::Variant } else { Member::Function });
                self.refuse_name(error)
            }
        }
    }

    pub(super) fn type_arguments(&mut self, args: &[ast::Expr]) -> Option<Vec<ast::Type>> {
        let read = |arg: &ast::Expr| {
            arg.to_type().or_else(|| {
                let error = Diagnostic::error(arg.span, "expected a type");
                self.errors.push(error.note("after a function or a type, square brackets hold type arguments"));
                None
            })
        };
        args.iter().map(read).collect()
    }

    fn apply_arguments(&mut self, named: Named, args: &[ast::Type], span: Span) -> Named {
        match &named {
            Named::Type(_, Some(def)) => {
                let name = self.program.sources.snippet(span).split('[').next().unwrap_or_default();
                return Named::Type(self.with_types(|scope| scope.apply(*def, name, args, span)), None);
            }
            Named::Trait(id, given) if given.is_empty() => {
                let (name, wanted) = (&self.program.traits[*id].name, self.program.traits[*id].generics.len() - 1);
                return Named::Trait(*id, self.with_types(|scope| scope.arguments(name, wanted, args, span)));
            }
            Named::Function(callee) => self.give_type_arguments(callee, args, span),
            Named::Variant(it) => self.fill_in(&self.program.adts[it.adt].name, it.args, args, span),
            Named::Error => {}
            _ => return self.refuse_name(Diagnostic::error(span, "this takes no type arguments")),
        }
        named
    }

    pub(super) fn give_type_arguments(&mut self, callee: &Callee, args: &[ast::Type], span: Span) {
        let own = &callee.args[self.program.fn_info[callee.func].inherited..];
        self.fill_in(&self.program.functions[callee.func].path, own, args, span);
    }

    fn fill_in(&mut self, name: &str, holes: &[Ty], args: &[ast::Type], span: Span) {
        for (&hole, ty) in holes.iter().zip(self.with_types(|scope| scope.arguments(name, holes.len(), args, span))) {
            if !self.table.unify(hole, ty) {
                self.errors.push(Diagnostic::error(span, format!("`{name}` already has its type arguments")));
            }
        }
    }

    fn refuse_name(&mut self, error: Diagnostic) -> Named {
        self.errors.push(error);
        Named::Error
    }

    pub(super) fn named_value(&mut self, named: Named, want: Option<Ty>, span: Span) -> ExprId {
        let text = self.snippet(span);
        let not_a_value = |noun| Diagnostic::error(span, format!("expected a value, but `{text}` is {noun}"));
        match named {
            Named::Global(id) => self.global_value(id, span),
            Named::Constant(kind, ty) => self.alloc(kind, ty, span),
            Named::CVariable(index) => self.c_variable(index, span),
            Named::Function(callee) => self.function_value(callee, want, span),
            Named::Variant(it) if self.fields_of(it).is_empty() => {
                self.expect_constructed(it, want, span);
                self.alloc(ExprKind::Adt { variant: it.variant, fields: Vec::new() }, it.ty, span)
            }
            Named::Variant(it) => self.variant_value(it, span),
            Named::Type(ty, _) if !ty.is_error() => {
                self.fail(not_a_value("a type").or_help(self.how_to_make(ty, text)))
            }
            Named::Module(_) => self.fail(not_a_value("a module")),
            Named::Trait(..) => self.fail(not_a_value("a trait")),
            Named::Type(..) | Named::Error => self.error(span),
        }
    }

    pub(super) fn how_to_make(&self, ty: Ty, name: &str) -> Option<String> {
        let TyKind::Adt(id, _) = ty.kind() else { return (ty == Ty::void()).then(|| "its value is `()`".to_owned()) };
        let adt = &self.program.adts[*id];
        Some(if adt.is_enum {
            format!("name a variant, such as `{name}.{}`", adt.variants.first()?.name)
        } else if ty == self.str_ty() {
            "for a value's text, write `\"{value}\"`".to_owned()
        } else if !self.program.index.inherent(Head::Adt(*id), "new").is_empty() {
            format!("write `{name}.new(…)`")
        } else {
            let fields = &adt.variants[0].fields;
            if !fields.iter().all(|field| self.sees_field(*id, field)) {
                return None;
            }
            let first =
                fields.first().map(|it| format!(" {}: …{} ", it.name, if fields.len() > 1 { ", …" } else { "" }));
            format!("write `{name} {{{}}}`", first.unwrap_or_default())
        })
    }

    /// Refusing a later global here also means that no global's type can depend on itself.
    pub(super) fn may_use_global(&mut self, id: GlobalId, span: Span) -> bool {
        let Subject::Global(current) = self.context.subject else { return true };
        if id >= current {
            let global = &self.program.globals[id];
            let error = Diagnostic::error(span, format!("the global `{}` is used before it is set", global.name));
            self.errors.push(
                error
                    .related(global.span, "it is set here")
                    .help("globals are set in source order: use only earlier ones"),
            );
        }
        id < current
    }

    fn global_value(&mut self, id: GlobalId, span: Span) -> ExprId {
        if self.may_use_global(id, span) {
            self.alloc(ExprKind::Global(id), self.program.global_ty(id), span)
        } else {
            self.error(span)
        }
    }

    /// The struct or variant that `path` names.
    pub(super) fn constructor(&mut self, path: &ast::Path) -> Option<Constructor> {
        let text = self.snippet(path.span);
        let help = match self.named_path(path) {
            Named::Variant(it) => return Some(it),
            Named::Error => return None,
            Named::Type(ty, _) if ty.is_error() => return None,
            Named::Type(ty, _) => match Constructor::of(ty, 0) {
                Some(it) if !self.program.adts[it.adt].is_enum => return Some(it),
                _ => self.how_to_make(ty, text),
            },
            _ => None,
        };
        self.errors.push(Diagnostic::error(path.span, format!("`{text}` is not a struct or a variant")).or_help(help));
        None
    }

    pub(super) fn fields_of(&self, it: Constructor) -> &'p [Field] {
        &self.program.adts[it.adt].variants[it.variant as usize].fields
    }

    pub(super) fn constructor_name(&self, it: Constructor) -> String {
        let adt = &self.program.adts[it.adt];
        let variant = &adt.variants[it.variant as usize].name;
        let stands_alone = !adt.is_enum || self.program.lang_args(LangType::Option, it.ty).is_some();
        if stands_alone { variant.clone() } else { format!("{}.{variant}", adt.name) }
    }

    /// Prepares to make a value: the type that is wanted guides its fields, and its bounds must hold.
    pub(super) fn expect_constructed(&mut self, it: Constructor, want: Option<Ty>, span: Span) {
        if let Some(want) = want {
            self.table.unify(it.ty, want);
        }
        self.require_bounds(it.args, &self.program.adt_info[it.adt].bounds, self.program.adts[it.adt].span, span);
    }

    pub(super) fn sees_field(&self, adt: AdtId, field: &Field) -> bool {
        field.public || self.program.sees_private(self.context.file, self.program.adts[adt].span)
    }

    /// The number and type of each field named in a literal or pattern, and the numbers of those left out.
    pub(super) fn named_fields<'a>(
        &mut self,
        it: Constructor,
        names: impl Iterator<Item = &'a Ident> + Clone,
    ) -> (Vec<(u32, Ty)>, Vec<u32>) {
        let fields = self.fields_of(it);
        let mut given = vec![false; fields.len()];
        let mut misspelt = false;
        let written = names.clone();
        let found = names.map(|name| {
            let Some(&index) = self.program.adt_info[it.adt].fields[it.variant as usize].get(&name.name) else {
                self.program.offer(name, false, || self.field_choices(it));
                let others = fields.iter().take(MAX_CANDIDATES).map(|field| field.name.as_str());
                let others = others.filter(|other| written.clone().take(MAX_CANDIDATES).all(|it| it.name != *other));
                let similar = self.program.may_suggest().then(|| did_you_mean(&name.name, name.span, others)).flatten();
                misspelt |= similar.is_some();
                let message = format!("`{}` has no field `{}`", self.constructor_name(it), name.name);
                self.errors.push(Diagnostic::error(name.span, message).or_help(similar));
                return (0, Ty::error());
            };
            if std::mem::replace(&mut given[index as usize], true) {
                self.errors.push(Diagnostic::error(name.span, format!("the field `{}` is written twice", name.name)));
            }
            (index, self.field_ty(it.adt, &fields[index as usize], it.args, name.span))
        });
        let found = found.collect();
        (found, (0..).zip(given).filter(|(_, given)| !given && !misspelt).map(|(field, _)| field).collect())
    }

    /// The type of a field that is used at `span`, where it must be visible.
    pub(super) fn field_ty(&mut self, id: AdtId, field: &Field, args: &[Ty], span: Span) -> Ty {
        self.program.note_field(span, field.span);
        if !field.public {
            self.use_private(&field.name, field.span, span);
        }
        if !self.sees_field(id, field) {
            let adt = &self.program.adts[id];
            let error =
                Diagnostic::error(span, format!("the field `{}` of `{}` is private to its file", field.name, adt.name));
            self.errors.push(
                error.or_help(
                    (!self.program.is_library(adt.span.file))
                        .then(|| self.program.make_public(format!("declare it as `pub {}`", field.name), field.span)),
                ),
            );
        }
        field.ty.subst(args)
    }
}

pub(super) fn constant(ty: Ty, name: &str) -> Option<ExprKind> {
    let (max, epsilon) = match (ty.kind(), name) {
        (TyKind::Int(int), "MAX") => return Some(ExprKind::Int(int.max())),
        (TyKind::Int(int), "MIN") => return Some(ExprKind::Int(int.min())),
        (TyKind::Float(FloatTy::F64), _) => (f64::MAX, f64::EPSILON),
        (TyKind::Float(FloatTy::F32), _) => (f32::MAX.into(), f32::EPSILON.into()),
        _ => return None,
    };
    Some(ExprKind::Float(match name {
        "MAX" => max,
        "MIN" => -max,
        "EPSILON" => epsilon,
        "INFINITY" => f64::INFINITY,
        "NEG_INFINITY" => f64::NEG_INFINITY,
        "NAN" => f64::NAN,
        _ => return None,
    }))
}
