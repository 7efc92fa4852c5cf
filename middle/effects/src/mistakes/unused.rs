//! Finds the variables that nothing reads, and the calls and comparisons whose only product is thrown away.

use bide_syntax::{Diagnostic, Help, Span};
use bide_types::hir::{BinaryOp, ExprId, ExprKind, ForSource, LocalId, Pattern, PatternKind, Stmt};
use bide_types::ty::Ty;
use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Report, Source};

pub(super) fn check(source: &Source, report: &mut Report) {
    report.found.extend(unused_variables(source));
    for expr in source.discarded() {
        report.found.extend(discarded_result(source, expr).or_else(|| discarded_comparison(source, expr)));
    }
}

/// A variable that the body declares. Parameters are not among them, since a signature is seldom the body's choice.
struct Variable {
    local: LocalId,
    /// Whether a write to it is a write to another place, as under `match mut`.
    is_alias: bool,
    /// Whether it holds its value until the end of its scope, and so may be there only to delay a drop.
    is_owner: bool,
    /// Whether it is named after the field that it binds, as in `Point { x }`.
    is_field: bool,
    /// Whether its name is written once in its pattern, and not in each alternative of a `|`.
    is_bound_once: bool,
}

fn unused_variables(source: &Source) -> Vec<Diagnostic> {
    let (mut variables, mut assigned_places) = (Vec::new(), EntitySet::<ExprId>::new());
    let mut is_read = SecondaryMap::<LocalId, bool>::new();
    let mut assignments = SecondaryMap::<LocalId, Vec<Span>>::new();
    for &expr in &source.exprs {
        declared_by(source, expr, &mut variables);
        match source.expr(expr).kind {
            ExprKind::Assign(place, _) | ExprKind::AssignOp(_, place, _) => {
                assigned_places.insert(source.body.root(place));
            }
            ExprKind::Local(local) if assigned_places.contains(expr) => assignments[local].push(source.expr(expr).span),
            ExprKind::Local(local) => is_read[local] = true,
            _ => {}
        }
    }
    let warn = |Variable { local: id, is_alias, is_owner, is_field, is_bound_once }| {
        let (local, is_assigned) = (&source.body.locals[id], !assignments[id].is_empty());
        if is_read[id] || is_alias && is_assigned || local.is_generated || local.name.starts_with('_') {
            return None;
        }
        let facts = source.types.facts(local.ty);
        let is_idle = || !is_assigned && source.initial_values.get(&id).is_some_and(|&it| source.drop_is_idle(it));
        if facts.moves || is_owner && facts.observable && !is_idle() {
            return None;
        }
        let fault = if is_assigned { "is assigned, but never read" } else { "is never used" };
        let warning = Diagnostic::warning(local.span, format!("the variable `{}` {fault}", local.name));
        let (name, span) = (&local.name, local.span);
        let before = source.program.sources.text(span.file)[..span.start as usize].trim_end();
        let after = source.program.sources.text(span.file)[span.end as usize..].trim_start();
        let (text, edit) = if is_field && !before.ends_with(':') {
            (format!("write `{name}: _`"), (!is_assigned).then(|| format!("{name}: _")))
        } else if before.ends_with("catch") && after.starts_with('{') && name.starts_with(char::is_uppercase) {
            (format!("this names any error; to catch only that type, write `catch _: {name}`"), None)
        } else {
            ("start its name with `_`, or remove it".to_owned(), Some(format!("_{name}")))
        };
        let mut places = [&[span], &assignments[id][..]].concat();
        places.dedup();
        let is_plain = is_bound_once && places.iter().all(|&place| source.program.sources.snippet(place) == name);
        let help = match edit.filter(|_| is_plain) {
            Some(edit) => places.into_iter().fold(Help::from(text), |help, place| help.edit(place, &edit)),
            None => text.into(),
        };
        Some(warning.help(help))
    };
    variables.into_iter().filter_map(warn).collect()
}

fn declared_by(source: &Source, expr: ExprId, variables: &mut Vec<Variable>) {
    let mut add = |pattern: &Pattern, is_alias| {
        let mut locals = Vec::new();
        pattern.bindings(&mut locals);
        variables.extend(locals.into_iter().map(|local| Variable {
            local,
            is_alias,
            is_owner: true,
            is_field: binds_field(source, pattern, local),
            is_bound_once: !source.program.sources.snippet(pattern.span).contains('|'),
        }));
    };
    match &source.expr(expr).kind {
        ExprKind::Block(statements, _) => {
            for statement in statements {
                if let Stmt::Let(pattern, _) = statement {
                    add(pattern, false);
                }
            }
        }
        ExprKind::Match(choice) => choice.arms.iter().for_each(|arm| add(&arm.pattern, choice.mutable)),
        ExprKind::For(each) => add(&each.pattern, matches!(each.source, ForSource::Collection { mutable: true, .. })),
        ExprKind::Select { arms, .. } => arms.iter().for_each(|arm| add(&arm.pattern, false)),
        // An error lasts to the end of its `catch` whether or not it has a name.
        ExprKind::Try { catches, .. } => {
            let bindings = catches.iter().filter_map(|catch| catch.binding);
            variables.extend(bindings.map(|local| Variable {
                local,
                is_alias: false,
                is_owner: false,
                is_field: false,
                is_bound_once: true,
            }));
        }
        _ => {}
    }
}

fn binds_field(source: &Source, pattern: &Pattern, local: LocalId) -> bool {
    let PatternKind::Parts { variant, fields } = &pattern.kind else { return false };
    let declared = source.types.adt(pattern.ty).map(|adt| &adt.variants[variant.unwrap_or(0) as usize].fields);
    fields.iter().any(|(index, part)| match part.kind {
        PatternKind::Bind(bound) => {
            bound == local && declared.is_some_and(|it| it[*index as usize].name == source.body.locals[local].name)
        }
        _ => binds_field(source, part, local),
    })
}

fn discarded_result(source: &Source, expr: ExprId) -> Option<Diagnostic> {
    let value = source.expr(expr);
    let ExprKind::Call(call) = &value.kind else { return None };
    let has_result = value.ty != Ty::void() && value.ty != Ty::never();
    if !has_result || !source.written_places(expr).is_empty() || !source.drop_is_idle(expr) {
        return None;
    }
    // An operator or a slice is a call of a function that the program has not named.
    let text = source.program.sources.snippet(value.span);
    let name = match source.callee(call) {
        Some(function) if text.contains(&function.name) => format!("`{}`", function.path),
        Some(_) => format!("`{}`", source.program.snippet(value.span)),
        None => "this call".to_owned(),
    };
    source.is_pure(expr, call).then(|| {
        Diagnostic::warning(value.span, format!("the result of {name} is discarded, and the call has no effect"))
            .label("this gives a new value, and changes nothing")
            .help("use the result, remove the call, or write `let _ = …`")
    })
}

/// Arithmetic draws no such warning, since it may be there to check for overflow.
fn discarded_comparison(source: &Source, expr: ExprId) -> Option<Diagnostic> {
    use BinaryOp::*;
    let value = source.expr(expr);
    let help = match value.kind {
        ExprKind::Binary(Eq, ..) => "to assign, write `=`; to check that it holds, write `assert(…)`",
        ExprKind::Binary(Ne | Lt | Le | Gt | Ge, ..) => "to check that it holds, write `assert(…)`",
        _ => return None,
    };
    Some(Diagnostic::warning(value.span, "the result of this comparison is discarded").help(help))
}
