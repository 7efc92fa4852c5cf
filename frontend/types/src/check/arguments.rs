//! Checks the arguments of a call against its parameters.

use bide_syntax::ast::{self, Arg};
use bide_syntax::{Diagnostic, Help};

use super::Checker;
use super::calls::{Caller, Site};
use super::exprs::unparenthesised;
use super::table::Class;
use crate::hir::{ClosureKind, ExprId};
use crate::items::Function;
use crate::show::count;
use crate::ty::{Mode, Ty, TyKind};

/// A parameter, as one call sees it.
pub(super) struct Slot {
    mode: Mode,
    ty: Ty,
    /// What a closure that is written as its argument becomes.
    closure: ClosureKind,
}

impl Slot {
    pub fn new(mode: Mode, declared: Ty, ty: Ty, keeps: bool) -> Slot {
        let closure = match (mode, declared.kind()) {
            (Mode::Read, TyKind::Fn(..)) if !keeps => ClosureKind::Lent,
            (Mode::Once, TyKind::Fn(..)) if !keeps => ClosureKind::Once,
            _ => ClosureKind::Stored,
        };
        Slot { mode, ty, closure }
    }

    /// A field of a variant.
    pub fn field(ty: Ty) -> Slot {
        Slot { mode: Mode::Own, ty, closure: ClosureKind::Stored }
    }
}

fn is_closure(arg: &Arg) -> bool {
    matches!(unparenthesised(&arg.value).kind, ast::ExprKind::Closure(_))
}

impl Checker<'_> {
    /// Closures go last, so that the other arguments can say what their parameters are.
    pub(super) fn arguments(
        &mut self,
        name: &str,
        function: Option<&Function>,
        slots: &[Slot],
        site: Site,
    ) -> Vec<ExprId> {
        if slots.len() != site.args.len() {
            let error = self.wrong_count(name, function, slots, site);
            self.errors.push(error);
            return vec![self.abandon_call(site)];
        }
        let pairs = site.args.iter().zip(slots);
        let early: Vec<_> = pairs
            .clone()
            .map(|(arg, slot)| (!is_closure(arg)).then(|| self.argument(arg, slot, site.caller)))
            .collect();
        if early.contains(&None) {
            self.solve_obligations();
        }
        pairs
            .zip(early)
            .map(|((arg, slot), early)| early.unwrap_or_else(|| self.argument(arg, slot, site.caller)))
            .collect()
    }

    fn wrong_count(&mut self, name: &str, function: Option<&Function>, slots: &[Slot], site: Site) -> Diagnostic {
        let message = format!("`{name}` takes {}, but is given {}", count(slots.len(), "argument"), site.args.len());
        let mut error = Diagnostic::error(site.name_span, message);
        if let Some(params) = self.show_params(function, slots) {
            error = error.label(format!("takes `({})`", params.join(", ")));
        }
        match function.filter(|function| !function.in_std) {
            Some(function) => error.related(function.span, "declared here"),
            None => error,
        }
    }

    /// A type that this call has not decided is shown as it is declared. With no declaration, that gives `None`.
    fn show_params(&mut self, function: Option<&Function>, slots: &[Slot]) -> Option<Vec<String>> {
        let show = |(index, slot): (usize, &Slot)| {
            let unknowns = self.table.unknowns(slot.ty);
            let is_decided = unknowns.into_iter().all(|ty| self.table.open(ty) != Some(Class::Any));
            let (mode, decided) = (slot.mode.prefix(), is_decided.then(|| self.show(slot.ty)));
            let Some(function) = function else { return Some(format!("{mode}{}", decided?)) };
            // The receiver of a method has no slot.
            let param = &function.params[function.params.len() - slots.len() + index];
            let ty = decided.unwrap_or_else(|| self.program.show(param.ty, &function.generics));
            Some(format!("{mode}{}: {ty}", param.name))
        };
        slots.iter().enumerate().map(show).collect()
    }

    fn argument_value(&mut self, value: &ast::Expr, want: Ty, kind: ClosureKind) -> ExprId {
        match &unparenthesised(value).kind {
            ast::ExprKind::Closure(closure) => self.closure(closure, Some(want), kind, value.span),
            _ => self.infer(value, Some(want)),
        }
    }

    fn argument(&mut self, arg: &Arg, slot: &Slot, caller: Caller) -> ExprId {
        let value = self.argument_value(&arg.value, slot.ty, slot.closure);
        match (arg.mutable, slot.mode == Mode::Mut) {
            (true, true) => {
                if !self.is_place(value) && !self.ty(value).is_error() {
                    let error = Diagnostic::error(arg.value.span, "cannot pass `mut` a value that is in no variable");
                    self.errors.push(error.help("what the call writes would be lost: put the value in a `var` first"));
                }
                self.pass_mut(value, caller, "pass `mut`");
                // An adapted function would be a temporary, and the write to it lost.
                let found = self.ty(value);
                if !self.table.unify(found, slot.ty) {
                    let error = self.mismatch(value, slot.ty);
                    return self.fail(error);
                }
            }
            (false, true) => {
                let help = match self.is_place(value) {
                    true => Help::replace(format!("write `mut {}`", self.snippet(arg.span)), arg.span.before(), "mut "),
                    false => "put the value in a `var`, and write `mut` before that".into(),
                };
                let message = "this argument is written in place, so it must be marked `mut`";
                self.errors.push(Diagnostic::error(arg.span, message).help(help));
            }
            (true, false) => self.errors.push(
                Diagnostic::error(arg.span, "this argument is marked `mut`, but its parameter is not")
                    .help("remove `mut` here, or add it to the parameter")
                    .edit(arg.span.until(arg.value.span), ""),
            ),
            (false, false) => {}
        }
        self.coerce(value, slot.ty, slot.closure)
    }

    pub(super) fn pass_mut(&mut self, place: ExprId, caller: Caller, action: &str) {
        if caller == Caller::Here {
            return self.require_writable(place, action);
        }
        self.errors.push(
            Diagnostic::error(self.exprs[place].span, "a `Task` owns its arguments, so none can be `mut`").help(
                "share the value through a `Cell` or `Mutex`; or write `let f = async …`, whose frame may take `mut`",
            ),
        );
    }

    /// Stands in for a call on `operand`, whose type is unknown or in error.
    pub(super) fn skip_call(&mut self, operand: ExprId, site: Site) -> ExprId {
        if self.ty(operand).is_error() {
            return self.abandon_call(site);
        }
        for arg in
            site.args.iter().filter(|arg| !is_closure(arg) && !matches!(arg.value.kind, ast::ExprKind::Range { .. }))
        {
            self.infer(&arg.value, None);
        }
        self.skipped(operand, site.span)
    }

    /// After an error in a call, looks for others in its arguments.
    pub(super) fn abandon_call(&mut self, site: Site) -> ExprId {
        for arg in site.args.iter().filter(|arg| !matches!(arg.value.kind, ast::ExprKind::Range { .. })) {
            self.argument_value(&arg.value, Ty::error(), ClosureKind::Once);
        }
        self.error(site.span)
    }
}
