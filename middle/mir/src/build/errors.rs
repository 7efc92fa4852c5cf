//! `throw` and `catch`.

use bide_syntax::Diagnostic;
use bide_types::hir::{Catch, ExprId};
use bide_types::lang::{LangFn, LangType};
use bide_types::ty::Ty;

use super::Builder;
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn throw(&mut self, value: ExprId) {
        let (ty, value) = (self.ty(value), self.value(value));
        let exit = self.error_exit(value, ty);
        self.raise(Operand::Move(exit), Source::Error(ty));
    }

    /// The exit that throws this value from here.
    pub(super) fn error_exit(&mut self, value: Operand, ty: Ty) -> Local {
        if ty == self.types.error {
            return self.call_lang(LangFn::ExitOfError, &[], [value]);
        }
        if self.types.moves(ty) {
            let error = Diagnostic::error(self.span, format!("`{}` cannot be thrown", self.types.show(ty)))
                .label("an error must be copyable, and this is a move type")
                .help("throw a description of it, or put it in a `Cell`");
            self.diagnostics.push(error);
            return EXIT;
        }
        let record = self.compute(self.types.address, Rvalue::ErrorRecord(ty, self.span));
        self.call_lang(LangFn::ExitOfValue, &[ty], [value, Operand::Read(record)])
    }

    pub(super) fn raise(&mut self, exit: Operand, source: Source) {
        self.consume(std::slice::from_ref(&exit));
        let unwind = self.edge();
        self.diverge(End::Raise { exit, source, unwind });
    }

    pub(super) fn try_catch(&mut self, dest: Local, body: ExprId, catches: &[Catch]) {
        if catches.is_empty() {
            return self.scoped(dest, |this| this.into(dest, body));
        }
        let (exit, after) = self.handling(dest, |this| this.into(dest, body));
        let mut missed = Vec::new();
        for catch in catches {
            let ty = catch.ty.map_or(self.types.error, |ty| self.concrete(ty));
            let (filter, test, take, type_args) = self.filter_for(ty);
            let test = Operand::Read(self.call_lang(test, &type_args, [Operand::Read(exit)]));
            let (hit, miss) = (self.new_block(), self.new_block());
            self.end(End::Catch { exit, filter, test, hit, miss }, hit);
            self.scoped(dest, |this| {
                let error = this.call_lang(take, &type_args, [Operand::Move(exit)]);
                this.schedule_drop(error);
                catch.binding.into_iter().for_each(|variable| this.name(variable, error));
                this.into(dest, catch.body);
            });
            self.end(End::Goto(after), miss);
            missed.push(filter);
        }
        let unwind = self.edge();
        self.end(End::Forward { exit, missed, may_throw: true, unwind }, after);
    }

    /// Builds `inside` under a handler, and goes on in that handler. Gives its exit, and the block after `inside`.
    pub(super) fn handling(&mut self, dest: Local, inside: impl FnOnce(&mut Self)) -> (Local, BlockId) {
        let (handler, after, exit) = (self.new_block(), self.new_block(), self.temporary(self.types.exit));
        let outside = self.pending();
        self.push_handler(handler, exit);
        self.scoped(dest, inside);
        self.restore(outside);
        self.end(End::Goto(after), handler);
        (exit, after)
    }

    /// With the library functions that test an exit and take its value, and their type arguments.
    fn filter_for(&self, ty: Ty) -> (Filter, LangFn, LangFn, Vec<Ty>) {
        if ty == self.types.exit {
            (Filter::Everything, LangFn::ExitIsAny, LangFn::ExitTakeAny, Vec::new())
        } else if ty == self.types.lang_type(LangType::Panicked, &[]) {
            (Filter::Panic, LangFn::ExitIsPanic, LangFn::ExitTakePanic, Vec::new())
        } else if ty == self.types.error {
            (Filter::Type(ty), LangFn::ExitIsError, LangFn::ExitTakeError, Vec::new())
        } else {
            (Filter::Type(ty), LangFn::ExitHolds, LangFn::ExitTake, vec![ty])
        }
    }
}
