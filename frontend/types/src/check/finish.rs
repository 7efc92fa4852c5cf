//! Ends inference: gives every unknown its default, and makes the checks that need final types.

use bide_syntax::{Diagnostic, Help, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::coverage::{Coverage, coverage, domain};
use super::needs::{Need, Requirement};
use super::table::{Class, Table};
use super::{Checker, Stuck};
use crate::Program;
use crate::hir::{Body, Expr, ExprId, ExprKind, For, ForSource, LocalId, Pattern, PatternKind, Stmt, Target};
use crate::items::{Callee, Variant};
use crate::lang::LangType;
use crate::show::listed;
use crate::ty::{FloatTy, TraitRef, Ty, TyKind};

impl Checker<'_> {
    pub(super) fn finish(mut self, params: Vec<LocalId>, value: ExprId) -> Body {
        self.report_stuck();
        let mut memo = FxHashMap::default();
        if self.stuck.is_empty() {
            self.check_requirements(&mut memo);
        }
        let mut generator = self.generator.take().and_then(|state| state.built).map(|built| built.generator);
        let mut resolver = Resolver { table: &mut self.table, memo };
        let mut overflow = None;
        for expr in self.exprs.values_mut() {
            resolver.expr(expr);
            round_once(expr, self.program);
            overflow = overflow.or(resolver.table.overflowed.then_some(expr.span));
        }
        self.locals.values_mut().for_each(|local| resolver.ty(&mut local.ty));
        if let Some(generator) = &mut generator {
            resolver.ty(&mut generator.input);
            resolver.ty(&mut generator.output);
            resolver.callee(&mut generator.build);
            resolver.callee(&mut generator.on_return);
        }
        self.report_overflow(overflow.unwrap_or(self.exprs[value].span));

        let mut diagnostics = std::mem::take(&mut self.errors);
        if self.stuck.is_empty() {
            let sound = Soundness::new(&diagnostics);
            for expr in self.exprs.values() {
                diagnostics.extend(self.program.literal_out_of_range(expr, expr.ty));
                self.check_patterns(expr, &sound, &mut diagnostics);
            }
        }
        // What the parser made of a broken file is a guess, and errors in a guess would mislead.
        diagnostics.retain(|_| !self.program.has_syntax_errors);
        diagnostics.sort_by_key(|error| error.span);
        diagnostics.dedup();
        self.exprs.shrink_to_fit();
        Body { exprs: self.exprs, locals: self.locals, params, value, generator, diagnostics }
    }

    /// An unknown type is most often the result of another error, so it is reported only alone.
    fn report_stuck(&mut self) {
        let first = self.stuck.iter().find(|stuck| !self.table.template(stuck.ty).contains(Ty::error()));
        if let Some(&Stuck { ty, span, .. }) = first.filter(|_| self.errors.is_empty()) {
            let error = self.unwanted_closure().unwrap_or_else(|| self.cannot_infer(ty, span));
            self.errors.push(error);
        }
    }

    /// Nothing says what a closure's parameters are, if it is given where no function will do.
    fn unwanted_closure(&mut self) -> Option<Diagnostic> {
        (0..self.requirements.len()).find_map(|index| {
            let Requirement { ty, need, span } = self.requirements[index];
            let resolved = self.table.resolve(ty, Class::default_ty, &mut FxHashMap::default());
            let (Need::Trait { of, .. }, TyKind::Fn(..)) = (need, resolved.kind()) else { return None };
            let message = format!("`{}` does not implement `{}`", self.show(ty), self.show_trait(of));
            Some(Diagnostic { message, ..self.unmet(resolved, need, span)? })
        })
    }

    fn cannot_infer(&mut self, ty: Ty, span: Span) -> Diagnostic {
        let unknowns = self.table.unknowns(ty);
        let error = Diagnostic::error(span, "cannot infer the type of this").label("its type must be known here");
        let origin =
            self.locals.values().find(|local| self.table.unknowns(local.ty).iter().any(|it| unknowns.contains(it)));
        let Some((name, ty, declared)) = origin.map(|local| (local.name.clone(), local.ty, local.span)) else {
            return error.help("write its type arguments, as in `List[int].new()`, or bind it by a `let` with a type");
        };
        let shown = Some(self.show(ty))
            .filter(|shown| shown != "_")
            .map_or_else(|| "…".to_owned(), |shown| shown.replace('_', "…"));
        error.related(declared, "nothing decides the type of this").help(format!("write it: `{name}: {shown}`"))
    }

    fn check_requirements(&mut self, memo: &mut FxHashMap<Ty, Ty>) {
        let had_errors = !self.errors.is_empty();
        for Requirement { ty, need, span } in std::mem::take(&mut self.requirements) {
            let resolved = self.table.resolve(ty, Class::default_ty, memo);
            let Some(error) = self.unmet(resolved, need, span) else {
                if self.errors.is_empty() && self.would_make_unknown(ty, need) {
                    let error = self.cannot_infer(ty, span);
                    self.errors.push(error);
                }
                continue;
            };
            let mut is_open = |ty| self.table.unknowns(ty).iter().any(|&it| self.table.open(it) == Some(Class::Any));
            if let Need::Trait { of, .. } | Need::Slot(of) = need
                && !is_open(ty)
                && is_open(of.as_dyn())
                && self
                    .program
                    .implements(resolved, self.program.at_any_arguments(of.id()), self.context.bounds)
                    .is_ok()
            {
                let error = self.ambiguous_trait(resolved, of, span);
                self.errors.extend((!had_errors).then_some(error));
                continue;
            }
            let is_unknown = self.table.unknowns(ty).iter().any(|&it| self.table.open(it) == Some(Class::Any));
            if !is_unknown || matches!(need, Need::Discardable) {
                self.errors.push(error);
            } else if !had_errors && self.errors.is_empty() {
                let error = self.cannot_infer(ty, span);
                self.errors.push(error);
            }
        }
    }

    /// A type that nothing decides is `void`, which is harmless while it has no values. But a trait's function without
    /// `self`, such as `decode`, can make some.
    fn would_make_unknown(&mut self, ty: Ty, need: Need) -> bool {
        let (program, Need::Trait { of, .. }) = (self.program, need) else { return false };
        program.traits[of.id()].methods.iter().any(|&method| !program.fn_info[method].has_self)
            && self.table.unknowns(ty).iter().any(|&it| self.table.open(it) == Some(Class::Any))
    }

    fn ambiguous_trait(&mut self, ty: Ty, of: TraitRef, span: Span) -> Diagnostic {
        let (shown, name) = (self.show(ty), &self.program.traits[of.id()].name);
        Diagnostic::error(span, format!("cannot infer the type arguments of `{name}` here"))
            .label(format!("`{shown}` implements it for more than one"))
            .help(format!("give the result a type, or name them, as in `{name}[…].method(value)`"))
    }

    fn check_patterns(&self, expr: &Expr, sound: &Soundness, errors: &mut Vec<Diagnostic>) {
        let mut irrefutable = |pattern: &Pattern, place: &str| {
            if let Some(example) = self.uncovered(&[pattern], pattern.ty, pattern.span, sound, errors) {
                let error = Diagnostic::error(
                    pattern.span,
                    format!("the pattern of {place} must match every value, but this misses `{example}`"),
                );
                errors.push(error.help("bind a name here, and take it apart with `if let`, `match` or `??`"));
            }
        };
        match &expr.kind {
            ExprKind::Block(stmts, _) => stmts.iter().for_each(|stmt| {
                if let Stmt::Let(pattern, _) = stmt {
                    irrefutable(pattern, "a `let`");
                }
            }),
            ExprKind::For(it) => irrefutable(&it.pattern, "a `for`"),
            ExprKind::Closure(closure) => {
                closure.params.iter().for_each(|(_, pattern)| irrefutable(pattern, "a parameter"))
            }
            ExprKind::Select { arms, .. } => arms.iter().for_each(|arm| irrefutable(&arm.pattern, "a `select` arm")),
            ExprKind::Match(it) => {
                let patterns: Vec<_> =
                    it.arms.iter().filter(|arm| arm.guard.is_none()).map(|arm| &arm.pattern).collect();
                let subject = &self.exprs[it.subject];
                let head = Span { end: subject.span.end.max(expr.span.start), ..expr.span };
                if let Some(example) = self.uncovered(&patterns, subject.ty, head, sound, errors) {
                    let mut error =
                        Diagnostic::error(head, format!("this `match` is not exhaustive: it misses `{example}`"));
                    if patterns.len() < it.arms.len() {
                        error = error.note("an arm with an `if` does not count, since its guard may be false");
                    }
                    errors.push(error.help(self.missing_arms(&patterns, subject.ty, expr.span)));
                }
            }
            _ => {}
        }
    }

    /// The help for the `match` at `span`, whose `patterns` miss some value.
    fn missing_arms(&self, patterns: &[&Pattern], ty: Ty, span: Span) -> Help {
        const HELP: &str = "add an arm for it, or a last arm `_ => …`";
        if !self.program.may_suggest() || !self.program.sources.snippet(span).ends_with('}') {
            return HELP.into();
        }
        match self.absent_variants(patterns, ty) {
            Some(arms) => {
                self.program.add_arms(format!("add an arm for {}", listed(arms.iter().map(|it| &**it))), span, &arms)
            }
            None => self.program.add_arms(HELP, span, &["_".to_owned()]),
        }
    }

    /// Patterns for the variants that no arm names, if those are all that is missing.
    fn absent_variants(&self, patterns: &[&Pattern], ty: Ty) -> Option<Vec<String>> {
        let (program, TyKind::Adt(id, _)) = (self.program, ty.kind()) else { return None };
        let owner = match program.lang_args(LangType::Option, ty) {
            Some(_) => String::new(),
            None => program.name_in(self.context.file, *id).filter(|_| program.adts[*id].is_enum)? + ".",
        };
        let alternatives = patterns.iter().flat_map(|&pattern| match &pattern.kind {
            PatternKind::Or(alternatives) => alternatives,
            _ => std::slice::from_ref(pattern),
        });
        let variant_of = |it: &Pattern| if let PatternKind::Parts { variant, .. } = it.kind { variant } else { None };
        let named: FxHashSet<u32> = alternatives.filter_map(variant_of).collect();
        let absent: Vec<_> = (0..).zip(&program.adts[*id].variants).filter(|it| !named.contains(&it.0)).collect();
        let any = |variant| PatternKind::Parts { variant: Some(variant), fields: Vec::new() };
        let added: Vec<_> = absent.iter().map(|it| Pattern { kind: any(it.0), ty, span: Span::default() }).collect();
        let all: Vec<_> = patterns.iter().copied().chain(&added).collect();
        let write = |&(_, variant): &(u32, &Variant)| match &variant.fields[..] {
            [] => format!("{owner}{}", variant.name),
            fields if fields[0].name == "0" => {
                format!("{owner}{}({})", variant.name, vec!["_"; fields.len()].join(", "))
            }
            _ => format!("{owner}{} {{ .. }}", variant.name),
        };
        matches!(coverage(program, &self.exprs, &all, ty), Coverage::Complete)
            .then(|| absent.iter().map(write).collect())
    }

    fn uncovered(
        &self,
        patterns: &[&Pattern],
        ty: Ty,
        span: Span,
        sound: &Soundness,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<String> {
        if ty.has_unknowns() || !patterns.iter().all(|pattern| sound.holds(pattern)) {
            return None;
        }
        match coverage(self.program, &self.exprs, patterns, ty) {
            Coverage::Complete => {}
            Coverage::Misses(example) => return Some(example),
            Coverage::TooComplex => errors.push(
                Diagnostic::error(span, "these patterns are too complex to check for exhaustiveness")
                    .help("add a last arm `_ => …`"),
            ),
        }
        None
    }
}

impl Program {
    /// The error, if `expr` is a literal that `ty` cannot hold.
    pub fn literal_out_of_range(&self, expr: &Expr, ty: Ty) -> Option<Diagnostic> {
        let note = match (&expr.kind, ty.kind()) {
            (ExprKind::Int(value), TyKind::Int(int)) if !(int.min()..=int.max()).contains(value) => {
                format!("its values are {}..={}", int.min(), int.max())
            }
            (ExprKind::Float(value), TyKind::Float(FloatTy::F32))
                if value.is_finite() && (*value as f32).is_infinite() =>
            {
                format!("its largest value is {:e}", f32::MAX)
            }
            _ => return None,
        };
        let message = format!("the literal `{}` does not fit in `{}`", self.snippet(expr.span), self.show(ty, &[]));
        Some(Diagnostic::error(expr.span, message).note(note))
    }

    /// The source at `span`, if it is short enough to quote.
    pub fn snippet(&self, span: Span) -> &str {
        let text = self.sources.snippet(span);
        if text.len() > 40 || text.contains('\n') { "…" } else { text }
    }
}

/// An `f32` literal is read from its text again, since rounding by way of `f64` can miss the nearest value.
fn round_once(expr: &mut Expr, program: &Program) {
    if let (ExprKind::Float(value), TyKind::Float(FloatTy::F32)) = (&mut expr.kind, expr.ty.kind())
        && let Ok(nearest) = program.sources.snippet(expr.span).replace('_', "").parse::<f32>()
        && nearest.is_normal()
        && nearest.to_bits().abs_diff((*value as f32).to_bits()) == 1
    {
        *value = nearest.into();
    }
}

/// Tells which patterns have no error in them, and so have the shape of their type.
struct Soundness {
    /// Where each error starts, in order.
    errors: Vec<u32>,
}

impl Soundness {
    fn new(errors: &[Diagnostic]) -> Soundness {
        let mut errors: Vec<_> = errors.iter().map(|error| error.span.start).collect();
        errors.sort_unstable();
        Soundness { errors }
    }

    fn holds(&self, pattern: &Pattern) -> bool {
        let next = self.errors.get(self.errors.partition_point(|&start| start < pattern.span.start));
        let parts_hold = match &pattern.kind {
            PatternKind::Parts { fields, .. } => fields.iter().all(|(_, part)| self.holds(part)),
            PatternKind::List(list) => list.parts().all(|part| self.holds(part)),
            PatternKind::Or(alternatives) => alternatives.iter().all(|it| self.holds(it)),
            _ => true,
        };
        parts_hold && !pattern.ty.has_unknowns() && next.is_none_or(|&start| start >= pattern.span.end)
    }
}

/// Writes the final types into the tree.
struct Resolver<'a> {
    table: &'a mut Table,
    memo: FxHashMap<Ty, Ty>,
}

impl Resolver<'_> {
    fn ty(&mut self, ty: &mut Ty) {
        *ty = self.table.resolve(*ty, Class::default_ty, &mut self.memo);
    }

    fn callee(&mut self, callee: &mut Callee) {
        callee.args.iter_mut().for_each(|arg| self.ty(arg));
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.ty(&mut expr.ty);
        match &mut expr.kind {
            ExprKind::Int(value) => match expr.ty.kind() {
                TyKind::Float(FloatTy::F32) => expr.kind = ExprKind::Float((*value as f32).into()),
                TyKind::Float(FloatTy::F64) => expr.kind = ExprKind::Float(*value as f64),
                _ => {}
            },
            ExprKind::Function(callee) => self.callee(callee),
            ExprKind::Call(call) | ExprKind::Start(_, call) => {
                if let Target::Function(callee) = &mut call.target {
                    self.callee(callee);
                }
            }
            ExprKind::Closure(closure) => closure.params.iter_mut().for_each(|(_, pattern)| self.pattern(pattern)),
            ExprKind::Block(stmts, _) => stmts.iter_mut().for_each(|stmt| {
                if let Stmt::Let(pattern, _) = stmt {
                    self.pattern(pattern);
                }
            }),
            ExprKind::Match(it) => it.arms.iter_mut().for_each(|arm| self.pattern(&mut arm.pattern)),
            ExprKind::Select { arms, .. } => arms.iter_mut().for_each(|arm| self.pattern(&mut arm.pattern)),
            ExprKind::For(For { pattern, source, .. }) => {
                self.pattern(pattern);
                if let ForSource::Sequence { next, .. } = source {
                    self.callee(next);
                }
            }
            _ => {}
        }
    }

    fn pattern(&mut self, pattern: &mut Pattern) {
        self.ty(&mut pattern.ty);
        match &mut pattern.kind {
            PatternKind::Parts { fields, .. } => fields.iter_mut().for_each(|(_, part)| self.pattern(part)),
            PatternKind::List(list) => list.parts_mut().for_each(|part| self.pattern(part)),
            PatternKind::Or(alternatives) => alternatives.iter_mut().for_each(|it| self.pattern(it)),
            PatternKind::Range(low, high) => {
                let domain = domain(pattern.ty);
                if let Some(((min, _), (_, max))) = domain.first().zip(domain.last()) {
                    (*low, *high) = (*min.max(low), *max.min(high));
                }
            }
            PatternKind::Wild | PatternKind::Bind(_) | PatternKind::Literal(_) => {}
        }
    }
}
