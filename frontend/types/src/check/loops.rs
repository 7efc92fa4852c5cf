//! `loop`, `while`, `for`, and the jumps out of them.

use bide_syntax::ast::{self, Condition, Ident, Literal};
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::control::{Region, add_fallback, cannot_leave};
use super::exprs::unparenthesised;
use super::methods::Lookup;
use super::needs::Need;
use super::places::Access;
use crate::hir::{Call, ClosureKind, ExprId, ExprKind, For, ForSource, Pattern, PatternKind, Target};
use crate::items::Callee;
use crate::lang::{Hook, LangType};
use crate::ty::{IntTy, Mode, Ty, TyKind};

impl Checker<'_> {
    pub(super) fn endless_loop(
        &mut self,
        label: Option<&Ident>,
        body: &ast::Block,
        want: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let value = want.unwrap_or_else(|| self.fresh());
        self.looping(label, Some(value), span, |it, _| ExprKind::Loop(it.check_block(body, Ty::void())))
    }

    pub(super) fn while_loop(
        &mut self,
        label: Option<&Ident>,
        condition: &Condition,
        body: &ast::Block,
        span: Span,
    ) -> ExprId {
        match condition {
            Condition::Expr(ast::Expr { kind: ast::ExprKind::Literal(Literal::Bool(true)), .. }) => {
                self.endless_loop(label, body, Some(Ty::void()), span)
            }
            Condition::Expr(condition) => self.looping(label, None, span, |it, _| {
                ExprKind::While(it.check(condition, Ty::bool()), it.check_block(body, Ty::void()))
            }),
            Condition::Let { pattern, mutable, value } => self.looping(label, None, span, |it, id| {
                let mut matched = it.matches(pattern, *mutable, value, |it| it.check_block(body, Ty::void()));
                add_fallback(&mut matched, it.alloc(ExprKind::Break(id, None), Ty::never(), span));
                ExprKind::Loop(it.alloc(ExprKind::Match(matched), Ty::void(), span))
            }),
        }
    }

    /// A loop has its id before its body is checked, so that jumps can name it.
    fn looping(
        &mut self,
        label: Option<&Ident>,
        value: Option<Ty>,
        span: Span,
        inside: impl FnOnce(&mut Self, ExprId) -> ExprKind,
    ) -> ExprId {
        let id = self.alloc(ExprKind::Error, value.unwrap_or_else(Ty::void), span);
        label.into_iter().for_each(|label| self.program.note_label(label, label));
        self.regions.push(Region::Loop { id, label: label.cloned(), value, is_left: false });
        self.exprs[id].kind = inside(self, id);
        if let Some(Region::Loop { value: Some(_), is_left: false, .. }) = self.regions.pop() {
            self.exprs[id].ty = Ty::never();
        }
        id
    }

    pub(super) fn for_loop(&mut self, syntax: &ast::For, span: Span) -> ExprId {
        let (source, item) = self.for_source(syntax);
        let is_map = match source {
            Some(ForSource::Collection { subject, .. }) => {
                self.is_lang(subject, LangType::Map) || self.is_lang(subject, LangType::SortedMap)
            }
            _ => false,
        };
        self.looping(syntax.label.as_ref(), None, span, |it, _| {
            it.scoped(|it| {
                let is_collection = matches!(source, Some(ForSource::Collection { .. }));
                let collection = is_collection.then_some(syntax.source.span);
                let access = if syntax.mutable { Access::InPlace } else { Access::LoopItem { collection } };
                let pattern = it.bind_pattern(&syntax.pattern, item, access, false);
                if is_map && syntax.mutable {
                    it.protect_key(&pattern, true);
                }
                let body = it.check_block(&syntax.body, Ty::void());
                source.map_or(ExprKind::Error, |source| ExprKind::For(For { pattern: Box::new(pattern), source, body }))
            })
        })
    }

    fn is_lang(&mut self, expr: ExprId, item: LangType) -> bool {
        self.program.lang_args(item, self.ty(expr)).is_some()
    }

    /// Makes read-only whatever a pattern binds of a map's entry, apart from its value.
    fn protect_key(&mut self, pattern: &Pattern, is_entry: bool) {
        match &pattern.kind {
            PatternKind::Bind(local) => self.bindings[*local].access = Access::MapKey,
            PatternKind::Parts { fields, .. } => {
                fields
                    .iter()
                    .filter(|(index, _)| !is_entry || *index == 0)
                    .for_each(|(_, part)| self.protect_key(part, false));
            }
            PatternKind::List(list) => list.parts().for_each(|part| self.protect_key(part, false)),
            PatternKind::Or(alternatives) => alternatives.iter().for_each(|it| self.protect_key(it, is_entry)),
            PatternKind::Wild | PatternKind::Literal(_) | PatternKind::Range(..) => {}
        }
    }

    /// What a `for` goes over, unless that is unknown or in error, and the type of its items.
    fn for_source(&mut self, syntax: &ast::For) -> (Option<ForSource>, Ty) {
        let span = syntax.source.span;
        let program = self.program;
        let cannot_write = |what: &str| {
            Diagnostic::error(span, format!("the items of {what} cannot be bound for writing"))
                .help(program.remove_before("remove `mut`", "mut", span))
        };
        if let ast::ExprKind::Range { start, end, inclusive } = &unparenthesised(&syntax.source).kind {
            self.errors.extend(syntax.mutable.then(|| cannot_write("a range")));
            return self.range_source(start.as_deref(), end.as_deref(), *inclusive, span);
        }
        let subject = self.infer(&syntax.source, None);
        if !syntax.mutable {
            self.take_in_turn(subject);
        }
        let Some(ty) = self.known(subject, None) else {
            let item = self.skipped(subject, span);
            return (None, self.ty(item));
        };
        if let Some(cursor) = self.hook(ty, Hook::CursorRef, span) {
            if syntax.mutable && self.is_lang(subject, LangType::Set) {
                self.errors.push(cannot_write("a `Set`"));
            } else if syntax.mutable {
                self.require_writable(subject, "write the items of");
            }
            let item = self.result_of(&cursor).kind().parts().next().unwrap_or_else(Ty::error);
            return (Some(ForSource::Collection { subject, mutable: syntax.mutable }), item);
        }
        let Some((next, item)) = self.next_method(ty, span) else {
            let help = match () {
                _ if ty == self.str_ty() => "loop over its `chars()`, `bytes()` or `lines()`",
                _ if ty == Ty::int() || self.table.open(ty).is_some() => "to count, write a range: `0..n`",
                _ if self.is_lang(subject, LangType::Option) => "for an optional value, write `if let Some(x) = …`",
                _ => "`for` takes a range, a collection, or a value with a method `next(mut self) -> Item?`",
            };
            let error = Diagnostic::error(span, format!("`for` cannot loop over `{}`", self.show(ty)));
            self.errors.push(error.help(help));
            return (None, Ty::error());
        };
        self.errors.extend(syntax.mutable.then(|| cannot_write("a sequence")));
        let item = self.hook(ty, Hook::ItemAt, span).map_or(item, |item_at| self.result_of(&item_at));
        (Some(ForSource::Sequence { subject, next }), item)
    }

    /// Spares a loop the list that a library method would make, if `NAME_in_turn` gives the same items.
    fn take_in_turn(&mut self, subject: ExprId) {
        let ExprKind::Call(Call { target: Target::Function(listing), args }) = &self.exprs[subject].kind else {
            return;
        };
        let function = &self.program.functions[listing.func];
        let (Some(&receiver), true) = (args.first(), function.in_std) else { return };
        let (args, receiver) = (listing.args.clone(), self.ty(receiver));
        let twins = self.fitting(receiver, &format!("{}_in_turn", function.name));
        let Some(&func) = twins.iter().find(|&&func| self.program.functions[func].in_std) else { return };
        let twin = Callee { func, args };
        self.exprs[subject].ty = self.result_of(&twin);
        if let ExprKind::Call(call) = &mut self.exprs[subject].kind {
            call.target = Target::Function(twin);
        }
    }

    fn next_method(&mut self, ty: Ty, span: Span) -> Option<(Callee, Ty)> {
        let next = self.hook(ty, Hook::Next, span).or_else(|| {
            match self.lookup(ty, &Ident { name: Hook::Next.name().into(), span }, span) {
                Lookup::Found(next) => {
                    self.require_callee_bounds(&next, span);
                    Some(next)
                }
                _ => None,
            }
        })?;
        let is_method = self.program.fn_info[next.func].has_self
            && matches!(self.params_of(&next)[..], [(Mode::Read | Mode::Mut, _)]);
        let item = self.program.lang_args(LangType::Option, self.result_of(&next)).filter(|_| is_method)?[0];
        Some((next, item))
    }

    fn range_source(
        &mut self,
        start: Option<&ast::Expr>,
        end: Option<&ast::Expr>,
        inclusive: bool,
        span: Span,
    ) -> (Option<ForSource>, Ty) {
        let Some(start) = start else {
            self.errors.push(Diagnostic::error(span, "a range in a `for` needs a start").help("write `0..n`"));
            return (None, Ty::error());
        };
        let ty = self.fresh();
        let start = self.check(start, ty);
        let (end, inclusive) = match end {
            Some(end) => (self.check(end, ty), inclusive),
            None => {
                let int = if let TyKind::Int(int) = self.hinted(start).kind() { *int } else { IntTy::INT };
                let last = Ty::new(TyKind::Int(int));
                self.coerce(start, last, ClosureKind::Stored);
                (self.alloc(ExprKind::Int(int.max()), last, span), true)
            }
        };
        self.require(ty, Need::Steps, span);
        (Some(ForSource::Range { start, end, inclusive }), ty)
    }

    pub(super) fn break_expr(&mut self, label: Option<&Ident>, value: Option<&ast::Expr>, span: Span) -> ExprId {
        let target = self.jump_target("break", label, span).map(|index| &mut self.regions[index]);
        let Some(Region::Loop { id, value: wanted, is_left, .. }) = target else {
            return self.alloc(ExprKind::Error, Ty::never(), span);
        };
        *is_left = true;
        let (id, wanted) = (*id, *wanted);
        let value = match (value, wanted) {
            (Some(value), Some(wanted)) => Some(self.check(value, wanted)),
            (Some(value), None) => {
                let help = matches!(value.kind, ast::ExprKind::Name(_))
                    .then_some("if this is a label, no loop around it has that label");
                Some(self.fail(Diagnostic::error(value.span, "only `loop` can be left with a value").or_help(help)))
            }
            (None, Some(wanted)) if !self.table.unify(wanted, Ty::void()) => {
                let error =
                    Diagnostic::error(span, format!("this `break` needs a value of type `{}`", self.show(wanted)));
                Some(self.fail(error))
            }
            (None, _) => None,
        };
        self.alloc(ExprKind::Break(id, value), Ty::never(), span)
    }

    pub(super) fn continue_expr(&mut self, label: Option<&Ident>, span: Span) -> ExprId {
        let kind = match self.jump_target("continue", label, span).map(|index| &self.regions[index]) {
            Some(Region::Loop { id, .. }) => ExprKind::Continue(*id),
            _ => ExprKind::Error,
        };
        self.alloc(kind, Ty::never(), span)
    }

    /// The position among the regions of the loop that a jump names.
    fn jump_target(&mut self, keyword: &str, wanted: Option<&Ident>, span: Span) -> Option<usize> {
        let is_target = |region: &Region| match region {
            Region::Loop { label, .. } => wanted.is_none_or(|wanted| {
                let found = label.as_ref().filter(|label| label.name == wanted.name);
                found.inspect(|label| self.program.note_label(wanted, label)).is_some()
            }),
            _ => false,
        };
        let Some(index) = self.regions.iter().rposition(is_target) else {
            self.errors.push(match wanted {
                Some(label) => {
                    Diagnostic::error(label.span, format!("no loop around this has the label `{}`", label.name))
                }
                None => Diagnostic::error(span, format!("`{keyword}` is outside any loop")),
            });
            return None;
        };
        let barrier =
            self.regions[index..].iter().rfind(|region| !matches!(region, Region::Loop { .. } | Region::Marked(_)));
        self.errors.extend(barrier.map(|region| cannot_leave(keyword, region, span)));
        Some(index)
    }
}
