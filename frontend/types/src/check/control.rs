//! Blocks, statements, branches, `try` and `return`.

use bide_syntax::ast::{self, Condition, StmtKind};
use bide_syntax::{Diagnostic, Help, Span};

use super::exprs::unparenthesised;
use super::needs::Need;
use super::places::Access;
use super::{Checker, Subject};
use crate::hir::{Arm, Catch, ClosureKind, ExprId, ExprKind, LocalId, Match, Pattern, PatternKind, Stmt};
use crate::lang::LangType;
use crate::ty::Ty;
use crate::written::TypeScope;

/// Something around the current expression that a jump, a `yield` or a write to a capture must respect.
pub(super) enum Region {
    /// `value` is absent for `while` and `for`.
    Loop {
        id: ExprId,
        label: Option<ast::Ident>,
        value: Option<Ty>,
        is_left: bool,
    },
    Closure {
        kind: ClosureKind,
        result: Ty,
    },
    Cleanup,
    Suspend,
    /// A block with this keyword, which may be left but may not `yield`.
    Marked(&'static str),
}

impl Region {
    pub fn describe(&self) -> String {
        match self {
            Region::Loop { .. } => "a loop".to_owned(),
            Region::Closure { kind: ClosureKind::Block, .. } => "an `async` or `spawn` block".to_owned(),
            Region::Closure { .. } => "a closure".to_owned(),
            Region::Cleanup => "cleanup (`defer` or `finally`)".to_owned(),
            Region::Suspend => "a `suspend` block".to_owned(),
            Region::Marked(keyword) => format!("a `{keyword}` block"),
        }
    }
}

/// The type on which the branches of one expression agree.
pub(super) struct Branches {
    pub ty: Ty,
    all_diverge: bool,
    /// Whether the value is used as it is, so that a `void` branch does not make the others discard theirs.
    is_used: bool,
}

impl Branches {
    pub fn result(&self) -> Ty {
        if self.all_diverge { Ty::never() } else { self.ty }
    }
}

/// Whether `expr` discards its own value when `void` is wanted of it.
fn discards_inside(expr: &ast::Expr) -> bool {
    use ast::ExprKind as E;
    match &expr.kind {
        E::Paren(inner) => discards_inside(inner),
        E::Block(_) | E::If { .. } | E::Match { .. } | E::Try(_) | E::Select { .. } => true,
        E::Shield(_) | E::Blocking(_) | E::Unsafe(_) | E::NoSuspend(_) => true,
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn check_block(&mut self, block: &ast::Block, want: Ty) -> ExprId {
        let value = self.block(block, Some(want));
        self.coerce(value, want, ClosureKind::Stored)
    }

    pub(super) fn block(&mut self, block: &ast::Block, want: Option<Ty>) -> ExprId {
        self.scoped(|it| {
            let mut stmts: Vec<_> = block.stmts.iter().map(|stmt| it.statement(stmt)).collect();
            let mut diverges =
                stmts.iter().any(|stmt| matches!(stmt, Stmt::Let(_, value) | Stmt::Expr(value) if it.diverges(*value)));
            let want = want.map(|ty| it.table.shallow(ty));
            let (value, is_kept) = match (block.tail.as_deref(), want) {
                (None, _) => {
                    return it.alloc(
                        ExprKind::Block(stmts, None),
                        if diverges { Ty::never() } else { Ty::void() },
                        block.span,
                    );
                }
                (Some(tail), Some(want)) if want == Ty::void() => (it.discarded(tail), false),
                // Code that is never reached may still say what type the block has, but need not.
                (Some(tail), _) if diverges => {
                    let any = it.fresh();
                    let value = it.infer(tail, Some(any));
                    let ty = it.ty(value);
                    (value, ty != Ty::void() && want.is_none_or(|want| it.table.unify(ty, want)))
                }
                (Some(tail), Some(want)) => (it.check(tail, want), true),
                (Some(tail), None) => (it.infer(tail, None), true),
            };
            if is_kept {
                return it.alloc(ExprKind::Block(stmts, Some(value)), it.exprs[value].ty, block.span);
            }
            diverges |= it.diverges(value);
            stmts.push(Stmt::Expr(value));
            it.alloc(ExprKind::Block(stmts, None), if diverges { Ty::never() } else { Ty::void() }, block.span)
        })
    }

    fn statement(&mut self, stmt: &ast::Stmt) -> Stmt {
        match &stmt.kind {
            StmtKind::Expr(expr) => Stmt::Expr(self.discarded(expr)),
            StmtKind::Defer(block) => Stmt::Defer(self.cleanup(block)),
            StmtKind::Let { mutable, pattern, ty, value } => {
                let starts_frame = !mutable && matches!(pattern.kind, ast::PatternKind::Name(_));
                let frame = starts_frame.then(|| self.frame_binding(ty.as_deref(), value)).flatten();
                let syntax = value;
                let (value, ty) = match (frame, ty) {
                    (Some(frame), _) => (frame, self.ty(frame)),
                    (None, Some(ty)) => {
                        let ty = self.written(ty);
                        (self.check(value, ty), ty)
                    }
                    (None, None) => self.subject(value),
                };
                if matches!(pattern.kind, ast::PatternKind::Wild) {
                    self.require_discardable(syntax, ty, self.exprs[value].span);
                }
                // Otherwise a distant use could turn `let half = 7 / 2` into a division of floats.
                self.table.settle_integers(ty);
                let keyword = Span { end: stmt.span.start + "let".len() as u32, ..stmt.span };
                let access = if *mutable { Access::Writable } else { Access::Let(keyword) };
                Stmt::Let(self.bind_pattern(pattern, ty, access, false), value)
            }
        }
    }

    /// A value that patterns will take apart, and the type that they see.
    pub(super) fn subject(&mut self, expr: &ast::Expr) -> (ExprId, Ty) {
        let value = self.infer(expr, None);
        (value, if self.diverges(value) { self.fresh() } else { self.ty(value) })
    }

    fn discarded(&mut self, expr: &ast::Expr) -> ExprId {
        let value = self.infer(expr, discards_inside(expr).then(Ty::void));
        self.require_discardable(expr, self.exprs[value].ty, self.exprs[value].span);
        value
    }

    /// The option that `?.` puts around a task or guard is no reason to let that be discarded.
    fn require_discardable(&mut self, expr: &ast::Expr, ty: Ty, span: Span) {
        let is_chain = matches!(unparenthesised(expr).kind, ast::ExprKind::OptionalChain { .. });
        let inner = self.program.lang_args(LangType::Option, ty).filter(|_| is_chain);
        self.require(inner.map_or(ty, |args| args[0]), Need::Discardable, span);
    }

    /// The body of an arm or a closure, whose value is discarded if `void` is wanted.
    pub(super) fn value_for(&mut self, expr: &ast::Expr, want: Ty) -> ExprId {
        if self.table.shallow(want) != Ty::void() {
            return self.check(expr, want);
        }
        let value = self.discarded(expr);
        if self.ty(value) == Ty::void() || self.diverges(value) {
            return value;
        }
        self.alloc(ExprKind::Block(vec![Stmt::Expr(value)], None), Ty::void(), expr.span)
    }

    pub(super) fn within<R>(&mut self, region: Region, inside: impl FnOnce(&mut Self) -> R) -> R {
        self.regions.push(region);
        let result = inside(self);
        self.regions.pop();
        result
    }

    /// `shield { }` and its kin, which have the value of what is inside.
    pub(super) fn marked(
        &mut self,
        region: Region,
        wrap: fn(ExprId) -> ExprKind,
        span: Span,
        inside: impl FnOnce(&mut Self) -> ExprId,
    ) -> ExprId {
        let value = self.within(region, inside);
        self.alloc(wrap(value), self.exprs[value].ty, span)
    }

    fn cleanup(&mut self, block: &ast::Block) -> ExprId {
        self.within(Region::Cleanup, |it| it.check_block(block, Ty::void()))
    }

    pub(super) fn branches(&mut self, want: Option<Ty>) -> Branches {
        Branches { ty: want.unwrap_or_else(|| self.fresh()), all_diverge: true, is_used: want.is_none() }
    }

    pub(super) fn branch(&mut self, branches: &mut Branches, expr: &ast::Expr) -> ExprId {
        let value = match self.branch_want(branches) {
            Some(want) => self.value_for(expr, want),
            None => self.infer(expr, None),
        };
        self.join(branches, value)
    }

    fn branch_block(&mut self, branches: &mut Branches, block: &ast::Block) -> ExprId {
        let want = self.branch_want(branches);
        let value = self.block(block, want);
        self.join(branches, value)
    }

    fn branch_want(&mut self, branches: &Branches) -> Option<Ty> {
        Some(self.table.shallow(branches.ty)).filter(|&ty| !branches.is_used || ty != Ty::void())
    }

    fn join(&mut self, branches: &mut Branches, value: ExprId) -> ExprId {
        branches.all_diverge &= self.diverges(value);
        self.coerce(value, branches.ty, ClosureKind::Stored)
    }

    pub(super) fn if_expr(
        &mut self,
        condition: &Condition,
        then: &ast::Block,
        otherwise: Option<&ast::Expr>,
        want: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let mut branches = self.branches(want);
        let discards = otherwise.is_none() && want.is_some_and(|want| self.table.unify(want, Ty::void()));
        let kind = match condition {
            Condition::Expr(condition) => {
                let (condition, then) = (self.check(condition, Ty::bool()), self.branch_block(&mut branches, then));
                ExprKind::If(condition, then, otherwise.map(|otherwise| self.branch(&mut branches, otherwise)))
            }
            Condition::Let { pattern, mutable, value } => {
                let mut matched = self.matches(pattern, *mutable, value, |it| it.branch_block(&mut branches, then));
                let body = match otherwise {
                    Some(otherwise) => self.branch(&mut branches, otherwise),
                    None => self.void(span),
                };
                add_fallback(&mut matched, body);
                ExprKind::Match(matched)
            }
        };
        if otherwise.is_some() {
            return self.alloc(kind, branches.result(), span);
        }
        if !discards && !self.table.unify(branches.ty, Ty::void()) {
            let message = format!("this `if` has no `else`, so it cannot give `{}`", self.show(branches.ty));
            let help = "add an `else` with the value for when the condition fails";
            return self.fail(Diagnostic::error(span, message).help(help));
        }
        self.alloc(kind, Ty::void(), span)
    }

    /// The `Match` of `if let` or `while let`, so far with only its first arm.
    pub(super) fn matches(
        &mut self,
        pattern: &ast::Pattern,
        mutable: bool,
        value: &ast::Expr,
        body: impl FnOnce(&mut Self) -> ExprId,
    ) -> Match {
        let (subject, ty, access) = self.match_subject(mutable, value);
        let arm =
            self.scoped(|it| Arm { pattern: it.bind_pattern(pattern, ty, access, true), guard: None, body: body(it) });
        Match { subject, mutable, keeps_temporaries: false, arms: vec![arm] }
    }

    fn match_subject(&mut self, mutable: bool, subject: &ast::Expr) -> (ExprId, Ty, Access) {
        let (subject, ty) = self.subject(subject);
        if mutable {
            self.require_writable(subject, "write the parts of");
        }
        (self.typed_as(subject, ty), ty, if mutable { Access::InPlace } else { Access::Matched })
    }

    pub(super) fn match_expr(
        &mut self,
        mutable: bool,
        subject: &ast::Expr,
        arms: &[ast::Arm],
        want: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let (subject, ty, access) = self.match_subject(mutable, subject);
        let mut branches = self.branches(want);
        let arm = |arm: &ast::Arm| {
            self.scoped(|it| {
                let first = it.bindings.len();
                let pattern = it.bind_pattern(&arm.pattern, ty, access, true);
                let count = it.bindings.len() - first;
                let grant = |it: &mut Self, access| {
                    (first..first + count)
                        .for_each(|local| it.bindings[LocalId::from_u32(local as u32)].access = access)
                };
                grant(it, Access::InGuard);
                let guard = arm.guard.as_ref().map(|guard| it.check(guard, Ty::bool()));
                grant(it, access);
                Arm { pattern, guard, body: it.branch(&mut branches, &arm.body) }
            })
        };
        let arms = arms.iter().map(arm).collect();
        self.alloc(ExprKind::Match(Match { subject, mutable, keeps_temporaries: false, arms }), branches.result(), span)
    }

    pub(super) fn try_expr(&mut self, syntax: &ast::Try, want: Option<Ty>, span: Span) -> ExprId {
        let mut branches = self.branches(want);
        let body = self.branch_block(&mut branches, &syntax.body);
        let any = self.program.lang_ty(LangType::Error, Vec::new());
        let catch = |catch: &ast::Catch| {
            // Nothing later can say what a `catch` takes, so its type is written in full.
            let written = |scope: &mut TypeScope, ty| {
                scope.hole = None;
                scope.ty(ty)
            };
            let mut types: Vec<Ty> = catch.types.iter().map(|ty| self.with_types(|scope| written(scope, ty))).collect();
            let ty = if let [only] = types[..] { only } else { any };
            if types.contains(&any) {
                types.clear();
            }
            self.scoped(|it| Catch {
                types,
                binding: catch
                    .binding
                    .as_ref()
                    .map(|name| it.declare(name.name.clone(), name.span, ty, Access::Received)),
                body: it.branch_block(&mut branches, &catch.body),
                span: catch.span,
            })
        };
        let catches = syntax.catches.iter().map(catch).collect();
        let finally = syntax.finally.as_ref().map(|block| self.cleanup(block));
        self.alloc(ExprKind::Try { body, catches, finally }, branches.result(), span)
    }

    pub(super) fn return_expr(&mut self, value: Option<&ast::Expr>, span: Span) -> ExprId {
        let result = self.return_target(span).unwrap_or_else(|error| {
            self.errors.push(*error);
            Ty::error()
        });
        let value = value.map(|value| self.returned(value, result));
        if value.is_none() && !self.table.unify(result, Ty::void()) {
            let message = format!("this `return` needs a value of type `{}`", self.show(result));
            self.errors.push(Diagnostic::error(span, message));
        }
        self.alloc(ExprKind::Return(value), Ty::never(), span)
    }

    fn returned(&mut self, value: &ast::Expr, result: Ty) -> ExprId {
        let value = self.infer(value, Some(result));
        let (found, earlier) = (self.ty(value), self.errors.len());
        let value = self.coerce(value, result, ClosureKind::Stored);
        let is_in_closure = self.regions.iter().any(|region| matches!(region, Region::Closure { .. }));
        if let Subject::Function(id) = self.context.subject
            && self.errors.len() > earlier
            && !is_in_closure
            && self.program.main != Some(id)
            && self.program.function_syntax(id).is_some_and(|function| function.result.is_none())
        {
            let help = format!("declare the function's result: `-> {}`", self.show(found));
            self.errors[earlier].help.get_or_insert(help);
        }
        value
    }

    /// The result type of what a `return` here would leave.
    fn return_target(&self, span: Span) -> Result<Ty, Box<Diagnostic>> {
        for region in self.regions.iter().rev() {
            match region {
                Region::Closure { result, .. } => return Ok(*result),
                Region::Cleanup | Region::Suspend => return Err(cannot_leave("return", region, span).into()),
                Region::Loop { .. } | Region::Marked(_) => {}
            }
        }
        match self.context.subject {
            Subject::Function(id) if !self.program.functions[id].is_generator => Ok(self.program.functions[id].result),
            Subject::Function(_) => {
                let help = match self.snippet(span) {
                    "return" => Help::replace("to end it, write `yield return`", span.before(), "yield "),
                    _ => "`yield` gives a value; to end it, write `yield return`".into(),
                };
                Err(Diagnostic::error(span, "a generator cannot use a plain `return`").help(help).into())
            }
            Subject::Global(_) | Subject::Default => {
                Err(Diagnostic::error(span, "`return` is outside any function").into())
            }
        }
    }
}

pub(super) fn cannot_leave(keyword: &str, region: &Region, span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("`{keyword}` cannot jump out of {}", region.describe()))
        .help("record the outcome in a variable, and act on it outside")
}

/// Adds the arm `_ => body`.
pub(super) fn add_fallback(matched: &mut Match, body: ExprId) {
    let Pattern { ty, span, .. } = matched.arms[0].pattern;
    matched.arms.push(Arm { pattern: Pattern { kind: PatternKind::Wild, ty, span }, guard: None, body });
}
