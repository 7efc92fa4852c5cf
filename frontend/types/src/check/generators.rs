//! Generators: their builders, and where each kind of `yield` may stand.

use bide_syntax::ast::{self, StmtKind};
use bide_syntax::{Diagnostic, Span};

use super::control::Region;
use super::{Checker, Subject};
use crate::hir::{ExprId, ExprKind, Generator};
use crate::items::{Callee, FnId};
use crate::lang::{BuilderFn, LangType};
use crate::ty::{Mode, Ty, TyKind};

pub(super) struct GeneratorState {
    /// Absent after an error.
    pub built: Option<Built>,
    /// The first `init yield` that is at the top level of the body.
    init: Option<Span>,
    first_yield: Option<Span>,
}

pub(super) struct Built {
    pub generator: Generator,
    builder: Ty,
    machine: Ty,
    /// The function's result type.
    result: Ty,
}

type Refusal = Box<Diagnostic>;

impl Checker<'_> {
    pub(super) fn generator_body(&mut self, id: FnId, block: &ast::Block) -> ExprId {
        let result = self.program.functions[id].result;
        let built =
            (!result.has_unknowns()).then(|| self.build(id).map_err(|error| self.errors.push(*error)).ok()).flatten();
        let statements = block.stmts.iter().filter_map(|stmt| match &stmt.kind {
            StmtKind::Expr(expr) => Some(expr),
            _ => None,
        });
        let init = statements.chain(block.tail.as_deref()).find(|expr| matches!(expr.kind, ast::ExprKind::InitYield));
        self.generator = Some(GeneratorState { built, init: init.map(|expr| expr.span), first_yield: None });
        self.check_block(block, Ty::void())
    }

    fn build(&mut self, id: FnId) -> Result<Built, Refusal> {
        let (span, result) = (self.program.functions[id].span, self.program.functions[id].result);
        let builder = self.builder_of(id)?;
        let (input, output) = (self.fresh(), self.fresh());
        let machine = self.program.lang_ty(LangType::Machine, vec![input, output]);
        let build = self.builder_function(builder, BuilderFn::Build, Some(machine), result, span)?;
        let on_return = self.builder_function(builder, BuilderFn::OnReturn, None, output, span)?;
        Ok(Built { generator: Generator { input, output, build, on_return }, builder, machine, result })
    }

    fn builder_of(&mut self, id: FnId) -> Result<Ty, Refusal> {
        let (program, function, info) = (self.program, &self.program.functions[id], &self.program.fn_info[id]);
        let (of_type, args) = match function.result.kind() {
            TyKind::Adt(adt, args) => (program.adt_info[*adt].builder, args.as_slice()),
            _ => (None, &[][..]),
        };
        let Some(builder) = info.builder.or(of_type) else {
            let message = format!(
                "`yield` makes `{}` a generator, but it returns `{}`",
                function.name,
                self.show(function.result)
            );
            let error = Diagnostic::error(info.first_yield.unwrap_or(function.span), message)
                .related(function.span, "declared here");
            return Err(error
                .help("declare that it returns `Gen[T]`, `Coroutine[Out, In]` or a type with a `@builder`")
                .into());
        };
        let adt = &program.adts[builder];
        if !adt.generics.is_empty() && adt.generics.len() != args.len() {
            let message = format!(
                "the builder `{}` cannot take the type arguments of `{}`",
                adt.name,
                self.show(function.result)
            );
            return Err(Diagnostic::error(function.span, message)
                .help("give it as many type parameters as that type has, or none")
                .into());
        }
        Ok(Ty::new(TyKind::Adt(builder, args[..adt.generics.len()].to_vec())))
    }

    /// The builder's function `which`, which must take `param`, if any, and give `result`.
    fn builder_function(
        &mut self,
        builder: Ty,
        which: BuilderFn,
        param: Option<Ty>,
        result: Ty,
        span: Span,
    ) -> Result<Callee, Refusal> {
        let name = which.name();
        let callee = self.any_inherent(builder, name);
        if let Some(callee) = &callee {
            // `on_yield` alone may read its argument instead of taking it.
            let lends = |mode| if mode == Mode::Read && which == BuilderFn::OnYield { Mode::Own } else { mode };
            let params = self.params_of(callee).into_iter().map(|(mode, ty)| (lends(mode), ty)).collect();
            let wanted = Ty::function(param.map(|ty| (Mode::Own, ty)).into_iter().collect(), result);
            if self.table.unify(Ty::function(params, self.result_of(callee)), wanted) {
                self.require_callee_bounds(callee, span);
                return Ok(callee.clone());
            }
        }
        let (builder, param) =
            (self.show(builder), param.map_or_else(String::new, |ty| format!("own value: {}", self.show(ty))));
        let error = match callee.map(|callee| self.program.functions[callee.func].span) {
            Some(declared) => Diagnostic::error(span, format!("`{builder}.{name}` does not fit this generator"))
                .related(declared, "declared here"),
            None => Diagnostic::error(span, format!("the builder `{builder}` has no function `{name}`")),
        };
        Err(error.help(format!("it needs `fn {name}({param}) -> {}`", self.show(result))).into())
    }

    /// Checks that a `yield` may stand here, and gives the generator's builder if it has a sound one.
    fn place_yield(&mut self, span: Span) -> Option<&Built> {
        let region = self.regions.iter().rfind(|region| !matches!(region, Region::Loop { .. }));
        if let Some(region) = region {
            let error = Diagnostic::error(span, format!("`yield` may not appear in {}", region.describe()));
            self.errors.push(error.help("move it into the generator's own body"));
            return None;
        }
        if let Subject::Global(_) | Subject::Default = self.context.subject {
            self.errors.push(Diagnostic::error(span, "`yield` is outside any function"));
        }
        let state = self.generator.as_mut()?;
        state.first_yield.get_or_insert(span);
        state.built.as_ref()
    }

    /// The call of a builder's function on `operand`, which is `()` if it is absent.
    fn adapt(
        &mut self,
        target: Option<(Ty, Ty, Ty)>,
        which: BuilderFn,
        operand: Option<&ast::Expr>,
        span: Span,
    ) -> Option<ExprId> {
        let adapter = target.and_then(|(builder, param, result)| {
            let found = self.builder_function(builder, which, Some(param), result, span);
            found.map_err(|error| self.errors.push(*error)).ok().map(|callee| (callee, param))
        });
        let param = adapter.as_ref().map_or_else(Ty::error, |(_, param)| *param);
        let value = match operand {
            Some(operand) => self.check(operand, param),
            None if self.table.unify(param, Ty::void()) => self.void(span),
            None => {
                let error =
                    Diagnostic::error(span, format!("this `yield` needs a value of type `{}`", self.show(param)));
                self.fail(error.help("to end the generator, write `yield return`"))
            }
        };
        Some(self.call_with(adapter?.0, vec![value], span))
    }

    pub(super) fn yield_value(&mut self, value: Option<&ast::Expr>, span: Span) -> ExprId {
        let param = self.fresh();
        let built = self.place_yield(span);
        let input = built.map_or_else(Ty::error, |built| built.generator.input);
        let target = built.map(|built| (built.builder, param, built.generator.output));
        let kind = self.adapt(target, BuilderFn::OnYield, value, span).map_or(ExprKind::Error, ExprKind::Yield);
        self.alloc(kind, input, span)
    }

    pub(super) fn yield_foreach(&mut self, source: &ast::Expr, span: Span) -> ExprId {
        let target = self.place_yield(span).map(|built| (built.builder, built.result, built.machine));
        let kind = self
            .adapt(target, BuilderFn::IntoMachine, Some(source), span)
            .map_or(ExprKind::Error, ExprKind::YieldForeach);
        self.alloc(kind, Ty::void(), span)
    }

    pub(super) fn yield_return(&mut self, span: Span) -> ExprId {
        // It hands nothing out, so it may come before `init yield`.
        let first = self.generator.as_ref().and_then(|state| state.first_yield);
        self.place_yield(span);
        self.generator.iter_mut().for_each(|state| state.first_yield = first);
        self.alloc(ExprKind::Return(None), Ty::never(), span)
    }

    pub(super) fn init_yield(&mut self, span: Span) -> ExprId {
        let errors = self.errors.len();
        self.place_yield(span);
        if let Some(state) = self.generator.as_ref().filter(|_| self.errors.len() == errors) {
            if let Some(first) = state.first_yield.filter(|&first| first != span) {
                let error = Diagnostic::error(span, "`init yield` must come once, before any other `yield`");
                self.errors.push(error.related(first, "this one comes first"));
            } else if state.init != Some(span) {
                let error = Diagnostic::error(
                    span,
                    "`init yield` must be a statement at the top level of the generator's body",
                );
                self.errors.push(error.help("move it out of the blocks around it"));
            }
        }
        self.alloc(ExprKind::InitYield, Ty::void(), span)
    }
}
