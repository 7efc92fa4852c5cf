//! Finds the writes through a `ReadGuard`, which would change only the guard's copy of the value.

use bide_syntax::Diagnostic;
use bide_types::hir::{ExprId, ExprKind};
use bide_types::lang::LangType;

use super::{Report, Source};

pub(super) fn check(source: &Source, report: &mut Report) {
    let base = |&place: &ExprId| match source.expr(place).kind {
        ExprKind::Field(base, _) | ExprKind::Index(base, _) => Some(base),
        _ => None,
    };
    for place in source.exprs.iter().flat_map(|&expr| source.written_places(expr)) {
        if std::iter::successors(base(&place), base).any(|it| source.is_lang(source.expr(it).ty, LangType::ReadGuard)) {
            let error = Diagnostic::error(source.expr(place).span, "a value cannot be written through a read guard");
            report.found.push(error.help("take the lock with `write()`, or keep a copy of the value in a `var`"));
        }
    }
}
