//! Converting values to `dyn` types, and calling methods through those.

use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::needs::Need;
use crate::hir::{ExprId, ExprKind};
use crate::items::Callee;
use crate::ty::{TraitRef, Ty};

impl Checker<'_> {
    /// Puts `value` into a `want`, if that is a `dyn`.
    pub(super) fn make_dyn(&mut self, value: ExprId, want: Ty) -> Option<ExprId> {
        let (found, want, span) = (self.ty(value), self.table.shallow(want), self.exprs[value].span);
        let of = TraitRef::of_dyn(want)?;
        // A `dyn` that cannot meet a bound, for a method that it lacks, can still fill the slots of another.
        if !self.program.dyn_traits(found).any(|above| self.table.unify(above.as_dyn(), want)) {
            self.require(found, Need::Trait { of, by: Some(self.program.traits[of.id()].span) }, span);
        }
        Some(self.alloc(ExprKind::Convert(value), want, span))
    }

    /// Says whether the callee is a method that a `dyn` has by its own trait. If so, checks that it can be called.
    pub(super) fn use_dyn_method(&mut self, callee: &Callee, span: Span) -> bool {
        let program = self.program;
        let Some((ty, of)) = program.goal_of(callee) else { return false };
        let ty = self.table.shallow(ty);
        if program.is_show(of.id()) || !program.dyn_traits(ty).any(|above| above.id() == of.id()) {
            return false;
        }
        match program.why_undispatchable(of.id(), callee.func) {
            None => {
                self.oblige((ty, of));
                self.require(ty, Need::Slot(of), span);
            }
            Some(reason) => {
                let function = &program.functions[callee.func];
                let message = format!("`{}` cannot be called through `{}`", function.path, self.show(ty));
                let help = "call it where the type is known, or in a function with a type parameter";
                self.errors.push(Diagnostic::error(span, message).label(reason).help(help));
            }
        }
        true
    }
}
