//! `throw` and `catch`.

use bide_syntax::Diagnostic;
use bide_types::hir::{self, Catch, ExprId, ExprKind};
use bide_types::lang::{Hook, LangFn, LangType};
use bide_types::ty::{Ty, TyKind};

use super::Builder;
use crate::ir::*;

impl Builder<'_> {
    pub(super) fn throw(&mut self, value: ExprId) {
        let (source, ty, value) = (self.source_of(value), self.ty(value), self.value(value));
        let exit = self.error_exit(value, ty);
        self.raise(Operand::Move(exit), source.unwrap_or(Source::Error(ty)));
    }

    /// The `catch` whose error `expr` is, with or without more context, if that is plain to see.
    pub(super) fn source_of(&self, expr: ExprId) -> Option<Source> {
        match &self.expr(expr).kind {
            &ExprKind::Local(variable) if !self.uses.is_written(variable) => self.caught.get(&variable).copied(),
            ExprKind::Call(hir::Call { target: hir::Target::Function(callee), args })
                if self.types.program.functions[callee.func].is_hook(Hook::Context)
                    && self.ty(expr) == self.types.error =>
            {
                self.source_of(args[0])
            }
            _ => None,
        }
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
            let wanted: Vec<Ty> = catch.types.iter().map(|&ty| self.concrete(ty)).collect();
            let bound = if let [only] = wanted[..] { only } else { self.types.error };
            if let Some(variable) = catch.binding.filter(|_| bound == self.types.error) {
                let earlier = missed.iter().filter_map(|it| if let &Filter::Type(ty) = it { Some(ty) } else { None });
                let is_any = wanted.contains(&self.types.error);
                let lists = [earlier.collect(), if is_any { Vec::new() } else { wanted.clone() }];
                let [missed, wanted] = lists.map(|types| Ty::new(TyKind::Tuple(types)));
                self.caught.insert(variable, Source::Caught { exit, missed, wanted });
            }
            let hit = self.new_block();
            for ty in if wanted.is_empty() { vec![bound] } else { wanted } {
                let (filter, test, _, type_args) = self.filter_for(ty);
                let (test, miss) =
                    (Operand::Read(self.call_lang(test, &type_args, [Operand::Read(exit)])), self.new_block());
                self.end(End::Catch { exit, filter, test, hit, miss }, miss);
                missed.push(filter);
            }
            let (miss, (_, _, take, type_args)) = (std::mem::replace(&mut self.block, hit), self.filter_for(bound));
            self.scoped(dest, |this| {
                let error = this.call_lang(take, &type_args, [Operand::Move(exit)]);
                this.schedule_drop(error);
                catch.binding.into_iter().for_each(|variable| this.name(variable, error));
                this.into(dest, catch.body);
            });
            self.end(End::Goto(after), miss);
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
