//! Calls of functions, methods, values, variants and conversions. `arguments.rs` checks what they are given.

use bide_syntax::ast::{self, Arg, Ident};
use bide_syntax::{Diagnostic, Help, Span};

use super::Checker;
use super::arguments::Slot;
use super::members::Member;
use super::methods::Lookup;
use super::names::{Constructor, Named};
use super::needs::Need;
use super::table::Class;
use crate::decls::{Head, Owner};
use crate::habits::{call_habit, comparator_habit};
use crate::hir::{Call, ExprId, ExprKind, Target};
use crate::items::{Callee, FnKind, Param};
use crate::lang::{Attribute, LangFn, LangTrait, LangType};
use crate::ty::{IntTy, Mode, Ty, TyKind};

/// Who makes a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// This frame, or a `@Frame` inside it.
    Here,
    /// A `Task`, which owns its arguments. The span is that of the whole `spawn` or `async` expression.
    Task(Span),
}

/// A call as it is written.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub args: &'a [Arg],
    pub want: Option<Ty>,
    pub caller: Caller,
    pub span: Span,
    /// The name of what is called.
    pub name_span: Span,
}

impl Checker<'_> {
    pub(super) fn call(
        &mut self,
        callee: &ast::Expr,
        args: &[Arg],
        want: Option<Ty>,
        caller: Caller,
        span: Span,
    ) -> ExprId {
        let site = Site { args, want, caller, span, name_span: callee.span };
        let value = match (self.named(callee), &callee.kind) {
            (Some(Named::Function(function)), _) if let Some(call) = self.assert_with_message(&function, site) => {
                return call;
            }
            (Some(Named::Function(function)), _) => return self.call_function(function, None, site),
            (Some(Named::Variant(variant)), _) => return self.call_variant(variant, site),
            (Some(Named::Type(ty, _)), _) if !ty.is_error() => return self.convert(ty, site),
            (Some(named), _) => self.named_value(named, None, callee.span),
            (None, ast::ExprKind::Field { base, name }) => return self.call_method(base, name, None, site),
            (None, ast::ExprKind::Index { base, args }) if let ast::ExprKind::Field { base, name } = &base.kind => {
                return self.call_method(base, name, Some((args, callee.span)), site);
            }
            (None, _) => self.infer(callee, None),
        };
        self.call_value(value, site)
    }

    /// Turns `assert(condition, message)` into an `if`, so that the message is evaluated only on failure.
    fn assert_with_message(&mut self, callee: &Callee, site: Site) -> Option<ExprId> {
        let [Arg { mutable: false, value: condition, .. }, Arg { mutable: false, value: message, .. }] = site.args
        else {
            return None;
        };
        (callee.func == self.program.lang_fn(LangFn::Assert)).then(|| {
            let (condition, message) = (self.check(condition, Ty::bool()), self.check(message, self.str_ty()));
            let passed = self.void(site.span);
            let failed = self.lang_call(LangFn::AssertionFailed, Vec::new(), vec![message], site.span);
            self.alloc(ExprKind::If(condition, passed, Some(failed)), Ty::void(), site.span)
        })
    }

    /// `base.name(…)`, or `base.name[…](…)`, whose brackets hold a method's type arguments or index a field.
    fn call_method(
        &mut self,
        base: &ast::Expr,
        name: &Ident,
        brackets: Option<(&[ast::Expr], Span)>,
        site: Site,
    ) -> ExprId {
        let site = Site { name_span: name.span, ..site };
        let receiver = self.infer(base, None);
        let Some(ty) = self.known(receiver, None) else { return self.skip_call(receiver, site) };
        self.offer_value_members(ty, name);
        let field = self.struct_field(ty, &name.name).filter(|&(adt, _, field)| self.sees_field(adt, field));
        let field = field.map(|(_, _, field)| field.ty.kind());
        let program = self.program;
        let is_generic = |method: &Callee| method.args.len() > program.fn_info[method.func].inherited;
        let found = match brackets {
            Some((args, _)) if field.is_some() && !self.are_types(args) => Lookup::Missing,
            // Every type has methods such as `cmp` without asking, so they must not hide its own field.
            None if matches!(field, Some(TyKind::Fn(..))) && !self.has_method(ty, &name.name) => Lookup::Missing,
            _ => match self.lookup(ty, name, self.exprs[receiver].span) {
                Lookup::Found(callee) if brackets.is_some() && field.is_some() && !is_generic(&callee) => {
                    Lookup::Missing
                }
                found => found,
            },
        };
        if let Lookup::Found(callee) = &found {
            self.program.note_declared(name.span, self.program.functions[callee.func].span);
        }
        let error = match found {
            Lookup::Found(callee) if self.program.fn_info[callee.func].has_self => {
                if let Some((args, span)) = brackets {
                    let args = self.type_arguments(args).unwrap_or_default();
                    self.give_type_arguments(&callee, &args, span);
                }
                return self.call_function(callee, Some(receiver), site);
            }
            Lookup::Found(callee) => {
                Diagnostic::error(name.span, format!("`{}` takes no `self`, so it is not a method", name.name))
                    .help(format!("call it on the type: `{}(…)`", self.program.functions[callee.func].path))
            }
            Lookup::Missing
                if field.is_some_and(|ty| brackets.is_some() || matches!(ty, TyKind::Fn(..) | TyKind::Param(_))) =>
            {
                let mut value = self.field_of(receiver, name, base.span.to(name.span));
                if let Some((args, span)) = brackets {
                    value = self.index_of(value, args, span);
                }
                return self.call_value(value, site);
            }
            Lookup::Missing => {
                let error = self.no_member(ty, name, Member::Method);
                match self.meant_for_task(base, ty, name, site.caller) {
                    Some(help) => error.help(help),
                    None => error,
                }
            }
            Lookup::Stuck => return self.skip_call(receiver, site),
            Lookup::Refused => return self.abandon_call(site),
        };
        self.errors.push(error);
        self.abandon_call(site)
    }

    /// The help for `spawn work().detach()`, which starts the last call and not the first. `ty` is the type of `base`.
    fn meant_for_task(&self, base: &ast::Expr, ty: Ty, method: &Ident, caller: Caller) -> Option<Help> {
        let (Caller::Task(whole), ast::ExprKind::Call { .. }) = (caller, &base.kind) else { return None };
        self.has_method(self.program.lang_ty(LangType::Task, vec![ty]), &method.name).then(|| {
            let (start, call) = (whole.to(base.span), self.snippet(method.span.to(whole)));
            let help = format!("to call the task's method, write `({}).{call}`", self.snippet(start));
            Help::replace(help, start.before(), "(").edit(start.after(), ")")
        })
    }

    fn are_types(&self, args: &[ast::Expr]) -> bool {
        let is_local =
            |arg: &ast::Expr| arg.to_path().is_some_and(|path| self.in_scope.contains_key(&path.names[0].name));
        args.iter().all(|arg| arg.to_type().is_some() && !is_local(arg))
    }

    fn call_function(&mut self, callee: Callee, receiver: Option<ExprId>, site: Site) -> ExprId {
        let function = &self.program.functions[callee.func];
        self.use_function(&callee, site.name_span);
        let keeps = site.caller != Caller::Here || self.program.fn_info[callee.func].keeps_arguments;
        let params = &function.params[usize::from(receiver.is_some())..];
        let slots: Vec<_> =
            params.iter().map(|it| Slot::new(it.mode, it.ty, it.ty.subst(&callee.args), keeps)).collect();
        let result = self.result_of(&callee);
        if function.result.has_params() && !self.converts_later(&callee, site.want) {
            self.expect_result(result, site.want);
        }
        if let Some(receiver) = receiver.filter(|_| function.params[0].mode == Mode::Mut) {
            let action = format!("call `{}`, which takes `mut self`, on", function.name);
            // A call on a slice that gives something, as `pop` does, may be made for that alone.
            if function.result == Ty::void() || !self.lies_in_slice(receiver) {
                self.pass_mut(receiver, site.caller, &action);
            }
        }
        let mut args: Vec<_> = receiver.into_iter().collect();
        if function.attrs.has(Attribute::Range)
            && let [Arg { value: ast::Expr { kind: ast::ExprKind::Range { start, end, inclusive }, span }, .. }] =
                site.args
        {
            args.extend(self.range_arguments(start.as_deref(), end.as_deref(), *inclusive, *span));
        } else if function.is_variadic && site.args.len() >= slots.len() {
            let (fixed, further) = site.args.split_at(slots.len());
            args.extend(self.arguments(&function.path, Some(function), &slots, Site { args: fixed, ..site }));
            args.extend(further.iter().map(|arg| self.variadic_argument(arg)));
        } else {
            let earlier = self.errors.len();
            args.extend(self.arguments(&function.path, Some(function), &slots, site));
            let (span, habit) = match site.args {
                args if args.len() != slots.len() => (site.name_span, call_habit(&function.path, args.len())),
                [Arg { value: ast::Expr { kind: ast::ExprKind::Closure(it), span }, .. }] if it.params.len() == 2 => {
                    (*span, comparator_habit(&function.path))
                }
                _ => (site.span, None),
            };
            let misfit = self.errors[earlier..].iter_mut().find(|error| error.span == span && error.help.is_none());
            if let Some(error) = misfit.filter(|_| function.in_std) {
                error.help = habit.map(str::to_owned);
            }
        }
        self.alloc(ExprKind::Call(Call { target: Target::Function(callee), args }), result, site.span)
    }

    /// Whether a `dyn` is wanted of a call whose own arguments say what it gives. That is then converted.
    fn converts_later(&self, callee: &Callee, want: Option<Ty>) -> bool {
        let function = &self.program.functions[callee.func];
        let decides = |param: &Param| match param.ty.kind() {
            TyKind::Fn(params, ..) => params.iter().any(|it| it.1.contains(function.result)),
            _ => param.ty.contains(function.result),
        };
        want.is_some_and(|want| matches!(want.kind(), TyKind::Dyn(..)))
            && matches!(function.result.kind(), TyKind::Param(index)
                if function.params.iter().any(decides) || self.program.is_trait_member(callee.func)
                    || self.program.fn_info[callee.func].bounds.iter().flatten().any(|it| it.as_dyn().contains(function.result))
                    || !self.program.fn_info[callee.func].bounds[*index as usize].is_empty())
    }

    /// Lets the wanted type guide a call's arguments. A function is left out, because it may need adapting instead.
    /// So is an unknown, which a call that turns out never to return must not decide.
    fn expect_result(&mut self, result: Ty, want: Option<Ty>) {
        let want = want.filter(|&want| self.table.open(want) != Some(Class::Any));
        if let Some(want) = want.filter(|want| !matches!(want.kind(), TyKind::Fn(..))) {
            self.table.unify(result, want);
        }
    }

    /// Checks that this code may use the function, with those type arguments.
    pub(super) fn use_function(&mut self, callee: &Callee, span: Span) {
        let (program, function) = (self.program, &self.program.functions[callee.func]);
        match program.fn_info[callee.func].owner {
            _ if function.attrs.has(Attribute::Safe) => {}
            Owner::Free if function.kind == FnKind::Extern => self.require_unsafe("calling a C function", span),
            Owner::Impl(id) if Head::of(program.impls[id].ty) == Head::Ptr => {
                self.require_unsafe("using a `Ptr`", span)
            }
            Owner::Trait(of) if program.lang_trait(LangTrait::Drop) == Some(of) => self.errors.push(
                Diagnostic::error(
                    span,
                    format!("`{}` cannot be called by hand, because it would then run twice", function.path),
                )
                .help("to drop a value now, write `drop(value)`"),
            ),
            _ if program.is_internal(callee.func) => self.use_private(&function.path, function.span, span),
            _ => {}
        }
        self.require_callee_bounds(callee, span);
    }

    /// The private functions and fields of the unsafe core trust whoever uses them. A user's code cannot name them.
    pub(super) fn use_private(&mut self, name: &str, declaration: Span, span: Span) {
        if self.program.unsafe_core.contains(&declaration.file) && self.program.is_library(self.context.file) {
            self.require_unsafe(&format!("using `{name}`, which is private to the unsafe core,"), span);
        }
    }

    pub(super) fn require_unsafe(&mut self, action: &str, span: Span) {
        if !self.is_unsafe {
            let error = Diagnostic::error(span, format!("{action} needs `unsafe`"));
            self.errors.push(error.help("put it in an `unsafe { }` block"));
        }
    }

    fn call_value(&mut self, value: ExprId, site: Site) -> ExprId {
        let hinted = self.hinted(value);
        let guess = (self.table.open(hinted) == Some(Class::Any)).then(|| {
            let params =
                site.args.iter().map(|arg| (if arg.mutable { Mode::Mut } else { Mode::Read }, self.fresh())).collect();
            Ty::function(params, self.fresh())
        });
        let Some(ty) = self.known(value, guess) else { return self.skip_call(value, site) };
        let name = self.snippet(self.exprs[value].span);
        if self.program.lang_args(LangType::CFunction, ty).is_some() {
            self.errors.push(
                Diagnostic::error(site.name_span, "a value of type `extern \"C\" fn` can only be handed to C")
                    .help("call the function by its name"),
            );
            return self.abandon_call(site);
        }
        let TyKind::Fn(params, result, _) = ty.kind() else {
            let hidden =
                self.program.meanings(self.context.file, name).next().filter(|_| self.in_scope.contains_key(name));
            let error =
                Diagnostic::error(site.name_span, format!("`{name}` is not a function: it is `{}`", self.show(ty)));
            self.errors.push(
                error.or_help(
                    hidden.map(|def| format!("this variable hides {} of the same name: rename it", def.noun())),
                ),
            );
            return self.abandon_call(site);
        };
        let keeps = site.caller != Caller::Here;
        let slots: Vec<_> =
            params.iter().map(|&(mode, ty)| Slot::new(mode, self.table.shallow(ty), ty, keeps)).collect();
        let args = self.arguments(name, None, &slots, site);
        self.alloc(ExprKind::Call(Call { target: Target::Value(value), args }), *result, site.span)
    }

    fn call_variant(&mut self, it: Constructor, site: Site) -> ExprId {
        self.expect_constructed(it, site.want, site.name_span);
        let slots: Vec<_> = self.fields_of(it).iter().map(|field| Slot::field(field.ty.subst(it.args))).collect();
        let name = if slots.len() == site.args.len() { String::new() } else { self.constructor_name(it) };
        let fields = (0..).zip(self.arguments(&name, None, &slots, site)).collect();
        self.alloc(ExprKind::Adt { variant: it.variant, fields }, it.ty, site.span)
    }

    /// `int(x)` and its kin.
    fn convert(&mut self, target: Ty, site: Site) -> ExprId {
        let name = self.snippet(site.name_span);
        if self.table.class(target) == Class::Any && target != Ty::char() {
            let error = Diagnostic::error(site.name_span, format!("`{name}` is a type, and cannot be called"));
            self.errors
                .push(error.note("only numbers and `char` convert by a call").or_help(self.how_to_make(target, name)));
            return self.abandon_call(site);
        }
        let source = match site.args {
            [Arg { value: ast::Expr { kind: ast::ExprKind::Literal(ast::Literal::Int(value)), .. }, .. }]
                if i64::try_from(*value).is_err() =>
            {
                Ty::new(TyKind::Int(IntTy { bits: 64, signed: false }))
            }
            _ => self.fresh(),
        };
        let args = self.arguments(name, None, &[Slot::new(Mode::Read, source, source, true)], site);
        let &[value] = args.as_slice() else { return self.error(site.span) };
        if !self.diverges(value) {
            self.require(source, Need::ConvertsTo(target), self.exprs[value].span);
        }
        self.alloc(ExprKind::Convert(value), target, site.span)
    }

    pub(super) fn result_of(&self, callee: &Callee) -> Ty {
        self.program.functions[callee.func].result.subst(&callee.args)
    }

    pub(super) fn params_of(&self, callee: &Callee) -> Vec<(Mode, Ty)> {
        self.program.functions[callee.func]
            .params
            .iter()
            .map(|param| (param.mode, param.ty.subst(&callee.args)))
            .collect()
    }

    /// A call whose arguments are known to fit.
    pub(super) fn call_with(&mut self, callee: Callee, args: Vec<ExprId>, span: Span) -> ExprId {
        let result = self.result_of(&callee);
        self.alloc(ExprKind::Call(Call { target: Target::Function(callee), args }), result, span)
    }

    pub(super) fn lang_call(&mut self, item: LangFn, type_args: Vec<Ty>, args: Vec<ExprId>, span: Span) -> ExprId {
        self.call_with(Callee { func: self.program.lang_fn(item), args: type_args }, args, span)
    }
}
