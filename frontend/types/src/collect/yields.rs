//! Finds the `yield` that makes a function a generator, without checking its body.

use bide_syntax::Span;
use bide_syntax::ast::{Block, Condition, Expr, ExprKind, FormatPart, StmtKind};

pub(super) fn first_in_block(block: &Block) -> Option<Span> {
    let in_statements = block.stmts.iter().find_map(|stmt| match &stmt.kind {
        StmtKind::Let { value, .. } | StmtKind::Expr(value) => first(value),
        StmtKind::Defer(block) => first_in_block(block),
    });
    in_statements.or_else(|| among(block.tail.as_deref()))
}

fn among<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Option<Span> {
    exprs.into_iter().find_map(first)
}

fn in_condition(condition: &Condition) -> Option<Span> {
    let (Condition::Expr(value) | Condition::Let { value, .. }) = condition;
    first(value)
}

fn first(expr: &Expr) -> Option<Span> {
    use ExprKind as E;
    match &expr.kind {
        E::Yield(_) | E::YieldReturn | E::YieldForeach(_) | E::InitYield => Some(expr.span),
        E::Literal(_) | E::Name(_) | E::Type(_) | E::Continue { .. } | E::CurrentFrame | E::Error => None,
        E::Present => None,
        E::OptionalChain { option, chain } => among([&**option, &**chain]),
        E::Map(entries) => among(entries.iter().flat_map(|(key, value)| [key, value])),
        E::Format(parts) => parts.iter().find_map(|part| match part {
            FormatPart::Value { value, .. } => first(value),
            FormatPart::Text(_) => None,
        }),
        E::Paren(inner) | E::Unary(_, inner) | E::Throw(inner) | E::Async(inner) | E::Spawn(inner) => first(inner),
        E::Await(inner) | E::Resume(inner) | E::NoSuspend(inner) => first(inner),
        E::Field { base, .. } | E::TupleField { base, .. } => first(base),
        E::Tuple(items) | E::List(items) => among(items),
        E::Struct { fields, base, .. } => among(fields.iter().map(|(_, value)| value).chain(base.as_deref())),
        E::Closure(closure) => first(&closure.body),
        E::Index { base, args } => first(base).or_else(|| among(args)),
        E::Call { callee, args } => first(callee).or_else(|| among(args.iter().map(|arg| &arg.value))),
        E::Binary { left, right, .. } | E::Assign { place: left, value: right, .. } => among([&**left, &**right]),
        E::Range { start, end, .. } => among(start.as_deref().into_iter().chain(end.as_deref())),
        E::Break { value, .. } | E::Return(value) => among(value.as_deref()),
        E::Block(body)
        | E::Loop { body, .. }
        | E::Suspend(body)
        | E::Shield(body)
        | E::Blocking(body)
        | E::Unsafe(body) => first_in_block(body),
        E::If { condition, then, otherwise } => {
            in_condition(condition).or_else(|| first_in_block(then)).or_else(|| among(otherwise.as_deref()))
        }
        E::While { condition, body, .. } => in_condition(condition).or_else(|| first_in_block(body)),
        E::For(it) => first(&it.source).or_else(|| first_in_block(&it.body)),
        E::Match { subject, arms, .. } => {
            first(subject).or_else(|| among(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body]))))
        }
        E::Try(it) => {
            let catches = it.catches.iter().map(|catch| &catch.body);
            std::iter::once(&it.body).chain(catches).chain(&it.finally).find_map(first_in_block)
        }
        E::Select { arms, otherwise } => {
            let arms = arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.operation, &arm.body]));
            among(arms.chain(otherwise.as_deref()))
        }
    }
}
