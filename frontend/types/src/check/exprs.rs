//! The walk over expressions, their coercions, and the literals of numbers and strings.

use bide_syntax::ast::{self, Align, FormatPart, Literal};
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::calls::Caller;
use super::control::Region;
use super::needs::Need;
use super::table::Class;
use crate::hir::{ClosureKind, ExprId, ExprKind, StartKind};
use crate::lang::{FormatField, LangFn, LangType};
use crate::ty::{Ty, TyKind};

pub(super) fn unparenthesised(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::ExprKind::Paren(inner) = &expr.kind {
        expr = inner;
    }
    expr
}

impl Checker<'_> {
    pub(super) fn check(&mut self, expr: &ast::Expr, want: Ty) -> ExprId {
        let value = self.infer(expr, Some(want));
        self.coerce(value, want, ClosureKind::Stored)
    }

    /// `want` is the type that the caller will go on to demand, if it knows one.
    pub(super) fn infer(&mut self, expr: &ast::Expr, want: Option<Ty>) -> ExprId {
        use ast::ExprKind as E;
        let (span, want) = (expr.span, want.map(|ty| self.table.shallow(ty)));
        match &expr.kind {
            E::Literal(literal) => self.literal(literal, want, span),
            E::Format(parts) => self.format(parts, span),
            E::Name(_) | E::Field { .. } | E::Index { .. } => self.path_or_place(expr, want),
            E::TupleField { base, index, index_span } => self.tuple_field(base, *index, *index_span, span),
            E::Paren(inner) => self.infer(inner, want),
            E::Tuple(parts) => self.tuple(parts, want, span),
            E::List(items) => self.list(items, want, span),
            E::Map(entries) => self.map(entries, want, span),
            E::Struct { path, fields, base } => self.struct_literal(path, (fields, base.as_deref()), want, span),
            E::OptionalChain { option, chain } => self.optional_chain(option, chain, span),
            E::Present => self.present.take().unwrap_or_else(|| self.error(span)),
            E::Closure(closure) => self.closure(closure, want, ClosureKind::Stored, span),
            E::Call { callee, args } => self.call(callee, args, want, Caller::Here, span),
            E::Unary(op, operand) => self.unary(*op, operand, want, span),
            E::Binary { op, op_span, left, right } => self.binary(*op, *op_span, left, right, span),
            E::Assign { op: None, place, value, .. } => self.assign(place, value, span),
            E::Assign { op: Some(op), op_span, place, value } => self.assign_op(*op, *op_span, place, value, span),
            E::Block(block) => self.block(block, want),
            E::If { condition, then, otherwise } => self.if_expr(condition, then, otherwise.as_deref(), want, span),
            E::Match { mutable, subject, arms } => self.match_expr(*mutable, subject, arms, want, span),
            E::Loop { label, body } => self.endless_loop(label.as_ref(), body, want, span),
            E::While { label, condition, body } => self.while_loop(label.as_ref(), condition, body, span),
            E::For(it) => self.for_loop(it, span),
            E::Break { label, value } => self.break_expr(label.as_ref(), value.as_deref(), span),
            E::Continue { label } => self.continue_expr(label.as_ref(), span),
            E::Return(value) => self.return_expr(value.as_deref(), span),
            E::Throw(value) => {
                let value = self.infer(value, None);
                self.alloc(ExprKind::Throw(value), Ty::never(), span)
            }
            E::Try(it) => self.try_expr(it, want, span),
            E::Yield(value) => self.yield_value(value.as_deref(), span),
            E::YieldReturn => self.yield_return(span),
            E::YieldForeach(source) => self.yield_foreach(source, span),
            E::InitYield => self.init_yield(span),
            E::Async(operand) => self.start(StartKind::Async, operand, want, span),
            E::Spawn(operand) => self.start(StartKind::Spawn, operand, want, span),
            E::Await(operand) => self.await_expr(operand, span),
            E::Resume(operand) => self.resume(operand, span),
            E::Select { arms, otherwise } => self.select(arms, otherwise.as_deref(), want, span),
            E::Suspend(block) => {
                self.marked(Region::Suspend, ExprKind::Suspend, span, |it| it.check_block(block, Ty::void()))
            }
            E::Shield(block) => {
                self.marked(Region::Marked("shield"), ExprKind::Shield, span, |it| it.block(block, want))
            }
            E::Blocking(block) => {
                self.marked(Region::Marked("blocking"), ExprKind::Blocking, span, |it| it.block(block, want))
            }
            E::NoSuspend(inner) => {
                self.marked(Region::Marked("nosuspend"), ExprKind::NoSuspend, span, |it| match want {
                    Some(want) => it.value_for(inner, want),
                    None => it.infer(inner, None),
                })
            }
            E::Unsafe(block) => {
                let outside = std::mem::replace(&mut self.is_unsafe, true);
                let value = self.block(block, want);
                self.is_unsafe = outside;
                value
            }
            E::CurrentFrame => self.lang_call(LangFn::FrameHandle, Vec::new(), Vec::new(), span),
            E::Range { .. } => self.fail(
                Diagnostic::error(span, "a range is not a value")
                    .note("a range may be looped over by `for`, slice a list or string, or be given to `drain`"),
            ),
            E::Type(_) => self.fail(Diagnostic::error(span, "expected a value, found a type")),
            E::Error => self.error(span),
        }
    }

    pub(super) fn coerce(&mut self, value: ExprId, want: Ty, kind: ClosureKind) -> ExprId {
        let found = self.ty(value);
        if found == Ty::never() || self.table.unify(found, want) {
            return value;
        }
        self.adapt_function(value, want, kind).or_else(|| self.make_dyn(value, want)).unwrap_or_else(|| {
            let error = self.mismatch(value, want);
            self.fail(error)
        })
    }

    pub(super) fn mismatch(&mut self, value: ExprId, want: Ty) -> Diagnostic {
        let (found, want, span) = (self.ty(value), self.table.shallow(want), self.exprs[value].span);
        if self.table.open(want) == Some(Class::Any) || self.table.open(found) == Some(Class::Any) {
            return Diagnostic::error(span, "the type of this value would have to contain itself")
                .help("only a struct or an enum may be recursive");
        }
        let (wanted, shown) = (self.show(want), self.show(found));
        let mut error = Diagnostic::error(span, format!("mismatched types: expected `{wanted}`, found `{shown}`"));
        if wanted == shown {
            error = error.note("these are two different types with one name");
            if let (TyKind::Adt(wanted, _), TyKind::Adt(given, _)) = (want.kind(), self.table.shallow(found).kind())
                && wanted != given
            {
                let adts = &self.program.adts;
                error = error.related(adts[*wanted].span, "expected").related(adts[*given].span, "found");
            }
        }
        let help = match self.exprs[value].kind {
            ExprKind::Block(_, None) => {
                Some("a block's value is its last expression, and this one has none".to_owned())
            }
            ExprKind::For(_) | ExprKind::While(..) => {
                Some("a loop that can end has no value: add one after it".to_owned())
            }
            ExprKind::Assign(..) if want == Ty::bool() => Some("to compare, write `==`".to_owned()),
            _ => self.conversion_help(found, want, span),
        };
        error.label(format!("this is `{shown}`")).or_help(help)
    }

    /// How to get a `want` from the `found` at `span`.
    pub(super) fn conversion_help(&mut self, found: Ty, want: Ty, span: Span) -> Option<String> {
        let (text, wanted) = (self.snippet(span), self.show(want));
        let mut holds = |outer: LangType, a: Ty, b: Ty| {
            self.program.lang_args(outer, a).is_some_and(|args| self.table.can_unify(args[0], b))
        };
        Some(if holds(LangType::Option, want, found) {
            format!("write `Some({text})`")
        } else if holds(LangType::Option, found, want) {
            format!("it may be `None`: write `{text} ?? fallback`, or use `if let` or `unwrap()`")
        } else if holds(LangType::Task, found, want) || holds(LangType::Frame, found, want) {
            format!("for its result, write `await {text}`")
        } else if matches!(found.kind(), TyKind::Fn(..)) && found.promises() != want.promises() {
            "only a named function, or a closure that is written here, can be checked for the promise".to_owned()
        } else if matches!(found.kind(), TyKind::Fn(_, result, _) if self.table.can_unify(*result, want)) {
            format!("call it: `{text}(…)`")
        } else if self.table.class(found) != Class::Any && self.table.class(want) != Class::Any {
            format!("nothing converts implicitly: write `{wanted}({text})`")
        } else if want == self.str_ty() && found != Ty::void() {
            format!("for its text, write `\"{{{text}}}\"`")
        } else if want == Ty::bool() && self.table.class(found) != Class::Any {
            format!("compare it: `{text} != 0`")
        } else if let (Some(given), Some(asked)) =
            (self.program.lang_args(LangType::Gen, found), self.program.lang_args(LangType::List, want))
        {
            self.table.can_unify(given[0], asked[0]).then(|| format!("write `{text}.collect()`"))?
        } else {
            return None;
        })
    }

    pub(super) fn str_ty(&self) -> Ty {
        self.program.lang_ty(LangType::Str, Vec::new())
    }

    pub(super) fn void(&mut self, span: Span) -> ExprId {
        self.alloc(ExprKind::Tuple(Vec::new()), Ty::void(), span)
    }

    pub(super) fn int(&mut self, value: i128, span: Span) -> ExprId {
        self.alloc(ExprKind::Int(value), Ty::int(), span)
    }

    /// `Some(value)`, or `None`, as an `inner?`.
    pub(super) fn optional(&mut self, value: Option<ExprId>, inner: Ty, span: Span) -> ExprId {
        let kind = ExprKind::Adt {
            variant: value.is_some().into(),
            fields: value.map(|value| (0, value)).into_iter().collect(),
        };
        self.alloc(kind, self.program.lang_ty(LangType::Option, vec![inner]), span)
    }

    fn literal(&mut self, literal: &Literal, want: Option<Ty>, span: Span) -> ExprId {
        let (kind, ty) = match literal {
            Literal::Int(value) => return self.number(ExprKind::Int((*value).into()), want, span),
            Literal::Float(value) => return self.number(ExprKind::Float(*value), want, span),
            Literal::Bool(value) => (ExprKind::Bool(*value), Ty::bool()),
            Literal::Char(value) => (ExprKind::Char(*value), Ty::char()),
            Literal::Byte(value) => (ExprKind::Int((*value).into()), Ty::u8()),
            Literal::Str(text) => (ExprKind::Str(text.clone()), self.str_ty()),
            Literal::Bytes(bytes) => {
                (ExprKind::Bytes(bytes.clone()), self.program.lang_ty(LangType::List, vec![Ty::u8()]))
            }
        };
        self.alloc(kind, ty, span)
    }

    pub(super) fn number(&mut self, literal: ExprKind, want: Option<Ty>, span: Span) -> ExprId {
        let ty = match (&literal, want.map(|ty| (ty, ty.kind()))) {
            (ExprKind::Int(_), Some((ty, TyKind::Int(_)))) | (_, Some((ty, TyKind::Float(_)))) => ty,
            (ExprKind::Int(_), _) => self.table.fresh(Class::Number),
            _ => self.table.fresh(Class::Float),
        };
        self.alloc(literal, ty, span)
    }

    fn format(&mut self, parts: &[FormatPart], span: Span) -> ExprId {
        let str_ty = self.str_ty();
        let out = self.generated_local("text", span, str_ty);
        let steps = parts.iter().map(|part| {
            let target = self.use_local(out, span);
            let (value, spec) = match part {
                FormatPart::Value { value, spec } => (self.infer(value, None), spec),
                FormatPart::Text(text) => {
                    let text = self.alloc(ExprKind::Str(text.clone()), str_ty, span);
                    return self.lang_call(LangFn::FormatText, Vec::new(), vec![target, text], span);
                }
            };
            let (ty, span) = (self.ty(value), self.exprs[value].span);
            let Some(spec) = spec else {
                return self.lang_call(LangFn::FormatValue, vec![ty], vec![target, value], span);
            };
            if matches!(spec.style, Some('x' | 'X' | 'b' | 'o')) {
                self.require(ty, Need::Integer("a format in another base"), span);
            }
            let spec = self.format_spec(spec);
            self.lang_call(LangFn::FormatWith, vec![ty], vec![value, target, spec], span)
        });
        let steps = steps.collect();
        self.alloc(ExprKind::Format { out, steps }, str_ty, span)
    }

    fn format_spec(&mut self, spec: &ast::FormatSpec) -> ExprId {
        let align = match spec.align {
            None => ' ',
            Some(Align::Left) => '<',
            Some(Align::Center) => '^',
            Some(Align::Right) => '>',
        };
        let values = [
            (FormatField::Fill, ExprKind::Char(spec.fill)),
            (FormatField::Align, ExprKind::Char(align)),
            (FormatField::Plus, ExprKind::Bool(spec.plus)),
            (FormatField::Alternate, ExprKind::Bool(spec.alternate)),
            (FormatField::Zero, ExprKind::Bool(spec.zero)),
            (FormatField::Width, ExprKind::Int(spec.width.map_or(0, i128::from))),
            (FormatField::Precision, ExprKind::Int(spec.precision.map_or(-1, i128::from))),
            (FormatField::Kind, ExprKind::Char(spec.style.unwrap_or(' '))),
        ];
        let (program, adt) = (self.program, self.program.lang_adt(LangType::FormatSpec));
        let fields = values.map(|(field, value)| {
            let index = program.lang_field(LangType::FormatSpec, field.name());
            (index, self.alloc(value, program.adts[adt].variants[0].fields[index as usize].ty, spec.span))
        });
        self.alloc(
            ExprKind::Adt { variant: 0, fields: fields.into() },
            Ty::new(TyKind::Adt(adt, Vec::new())),
            spec.span,
        )
    }
}
