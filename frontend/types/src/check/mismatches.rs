//! The error for a value of the wrong type, and the guess at how to get one of the right type from it.

use bide_syntax::{Diagnostic, Help};

use super::Checker;
use super::table::Class;
use crate::hir::{ExprId, ExprKind};
use crate::lang::LangType;
use crate::ty::{Ty, TyKind};

impl Checker<'_> {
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
        let is_empty = self.snippet(span) == "{}";
        let is = |collection| self.program.lang_args(collection, want).is_some();
        let help = match self.exprs[value].kind {
            ExprKind::Block(..) if is_empty && !self.is_body(value) && (is(LangType::Map) || is(LangType::List)) => {
                let (noun, text) = if is(LangType::Map) { ("map", "[:]") } else { ("list", "[]") };
                Some(Help::replace(format!("the empty {noun} is `{text}`"), span, text))
            }
            ExprKind::Block(_, None) => Some("a block's value is its last expression, and this one has none".into()),
            ExprKind::For(_) | ExprKind::While(..) => Some("a loop that can end has no value: add one after it".into()),
            ExprKind::Assign(..) if want == Ty::bool() => Some("to compare, write `==`".into()),
            _ => self.conversion_help(value, want),
        };
        error.label(format!("this is `{shown}`")).or_help(help)
    }

    /// Whether a block is that of a function or a branch, and so cannot give way to another kind of expression.
    fn is_body(&self, block: ExprId) -> bool {
        !self.program.text_before(self.exprs[block].span).ends_with(['=', '(', ',', ':'])
    }

    /// How to get a `want` from `value`.
    pub(super) fn conversion_help(&mut self, value: ExprId, want: Ty) -> Option<Help> {
        let (program, found, span) = (self.program, self.ty(value), self.exprs[value].span);
        let (text, wanted) = (self.snippet(span), self.show(want));
        let kind = &self.exprs[value].kind;
        let is_literal = matches!(kind, ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Char(_) | ExprKind::Bool(_));
        let is_place = self.is_place(value) && !text.contains(['"', '{', '…', '*']);
        let is_operand = is_place || matches!(kind, ExprKind::Call(_)) && text.ends_with(')') && !text.contains(' ');
        let is_block = program.sources.snippet(span).starts_with('{');
        // `fits` says whether the text can stand between these two and keep its meaning.
        let wrap = |advice: &str, before: &str, after: &str, fits: bool| {
            let help = Help::from(format!("{advice}`{before}{text}{after}`"));
            if fits && !is_block { help.edit(span.before(), before).edit(span.after(), after) } else { help }
        };
        let mut holds = |outer: LangType, a: Ty, b: Ty| {
            program.lang_args(outer, a).is_some_and(|args| self.table.can_unify(args[0], b))
        };
        let is = |item, ty| program.lang_args(item, ty).is_some();
        Some(if found == Ty::void() {
            return None;
        } else if holds(LangType::Option, want, found) {
            wrap("write ", "Some(", ")", true)
        } else if holds(LangType::Option, found, want) {
            format!("it may be `None`: write `{text} ?? fallback`, or use `if let` or `unwrap()`").into()
        } else if holds(LangType::Task, found, want) || holds(LangType::Frame, found, want) {
            wrap("for its result, write ", "await ", "", is_operand)
        } else if let TyKind::Fn(params, result, promises) = found.kind() {
            if matches!(want.kind(), TyKind::Fn(..)) && *promises != want.promises() {
                "only a named function, or a closure that is written here, can be checked for the promise".into()
            } else if self.table.can_unify(*result, want) && !text.starts_with(['|', '…']) {
                wrap("call it: ", "", if params.is_empty() { "()" } else { "(…)" }, params.is_empty())
            } else {
                return None;
            }
        } else if self.table.class(found) != Class::Any && self.table.class(want) != Class::Any {
            wrap("nothing converts implicitly: write ", &format!("{wanted}("), ")", !is_literal)
        } else if self.table.class(found) != Class::Any && is(LangType::Duration, want) {
            "a `Duration` is written `secs(n)`, `ms(n)` or `us(n)`".into()
        } else if want == self.str_ty() && found == Ty::char() && is_literal {
            "a string has double quotes".into()
        } else if want == self.str_ty() && (self.table.class(found) != Class::Any || found == Ty::char()) {
            let (before, after) = if is_literal { ("\"", "\"") } else { ("\"{", "}\"") };
            wrap("for its text, write ", before, after, is_place)
        } else if want == Ty::bool() && self.table.class(found) != Class::Any {
            wrap("compare it: ", "", " != 0", is_operand)
        } else if want == Ty::bool() && is(LangType::Option, found) {
            "to test for a value, write `if let Some(x) = …` or `is_some()`".into()
        } else if want == Ty::bool() && self.has_method(found, "is_empty") {
            wrap("to test for items, write ", "!", ".is_empty()", is_operand)
        } else if let (Some(given), Some(asked)) =
            (program.lang_args(LangType::Gen, found), program.lang_args(LangType::List, want))
        {
            self.table.can_unify(given[0], asked[0]).then(|| wrap("write ", "", ".collect()", is_operand))?
        } else {
            return None;
        })
    }
}
