//! Finds each `catch` that no error can reach in any instance.

use bide_mir::ir::{Def, End, Filter};
use bide_syntax::{Diagnostic, Span};
use bide_types::hir::{Call, Catch, ExprId, ExprKind, Target};
use bide_types::lang::LangType;
use bide_types::ty::Ty;
use rustc_hash::FxHashSet;

use super::search::Visit;
use super::{Graph, Node, Report, Source};
use crate::effects::ErrorType;
use crate::{Instance, Site};

/// One type that a `catch` takes: the span of its `try`, and its position among all those that the `try` names.
type Clause = (Span, usize);

pub(super) fn check(source: &Source, report: &mut Report) {
    let mut fired = None;
    for &expr in &source.exprs {
        let (ExprKind::Try { body, catches, .. }, span) = (&source.expr(expr).kind, source.expr(expr).span) else {
            continue;
        };
        let mut filters = 0..0;
        for (index, catch) in catches.iter().enumerate() {
            filters = filters.end..filters.end + catch.types.len().max(1);
            let hides = |earlier: &&Catch| {
                earlier.types.is_empty()
                    || !catch.types.is_empty() && catch.types.iter().all(|ty| earlier.types.contains(ty))
            };
            let mut has_fired = |filter| fired.get_or_insert_with(|| fired_clauses(source)).contains(&(span, filter));
            let warning = Diagnostic::warning(head(source, catch), "this `catch` can never fire");
            let warning = match catches[..index].iter().find(hides) {
                Some(earlier) => warning
                    .related(head(source, earlier), "this one takes its errors first")
                    .help("remove it, or move it above the other"),
                None if filters.clone().any(&mut has_fired) => continue,
                None if may_throw_more(source, *body) => continue,
                None => warning.label(reason(source, catch, index)).help("remove it"),
            };
            report.found.push(warning);
            report.dead.push(catch.span);
        }
    }
}

/// The text of a `catch` before its block.
fn head(source: &Source, catch: &Catch) -> Span {
    let text = source.program.sources.snippet(catch.span.until(source.expr(catch.body).span));
    Span { end: catch.span.start + text.trim_end().len() as u32, ..catch.span }
}

fn reason(source: &Source, catch: &Catch, index: usize) -> String {
    let generics = source.function.map_or(&[][..], |function| &function.generics);
    let shown: Vec<_> = catch.types.iter().map(|&ty| format!("`{}`", source.program.show(ty, generics))).collect();
    match &shown[..] {
        [] if index == 0 => "nothing in the `try` block throws".to_owned(),
        [] => "the `try` block throws only what is caught above".to_owned(),
        _ => format!("nothing in the `try` block throws {}", shown.join(" or ")),
    }
}

/// The clauses that take an error in some instance.
fn fired_clauses(source: &Source) -> FxHashSet<Clause> {
    let mut fired = FxHashSet::default();
    let error_type = |ty| ErrorType::from_u32(source.types.id(ty));
    for &Node { graph, id } in &source.instances {
        let built = &graph.analysis.instances[id].built;
        for &entry in graph.analysis.entries(id) {
            let mut reach = None;
            for block in built.order.iter().map(|&block| &built.body.blocks[block]) {
                let End::Forward { exit, missed, .. } = &block.end else { continue };
                let reach = reach.get_or_insert_with(|| graph.analysis.reach(id, entry));
                let Some(mut errors) = reach.in_flight.get(exit).map(|exits| exits.errors.clone()) else { continue };
                for (index, &filter) in missed.iter().enumerate() {
                    let Filter::Type(ty) = filter else { continue };
                    let takes_any = ty == source.types.error && !errors.is_empty();
                    if takes_any || errors.contains(error_type(ty)) || errors.contains(error_type(source.types.error)) {
                        fired.insert((block.span, index));
                    }
                    errors.remove(error_type(ty));
                }
            }
        }
    }
    fired
}

/// Whether another caller could make the `try` block throw what it throws in no instance yet.
fn may_throw_more(source: &Source, block: ExprId) -> bool {
    let is_open = |ty: Ty| ty.has_params() || source.types.holds_code(ty);
    let has_open_parameter = source.function.is_some_and(|it| !it.generics.is_empty())
        || source.body.params.iter().any(|&param| is_open(source.body.locals[param].ty))
        || source.exprs.iter().any(|&expr| match &source.expr(expr).kind {
            ExprKind::Closure(closure) => closure.params.iter().any(|(_, pattern)| is_open(pattern.ty)),
            _ => false,
        });
    // Only a `Gen` cannot be thrown into.
    let may_be_thrown_into = source.function.is_some_and(|it| !source.is_lang(it.result, LangType::Gen));
    let depends_on_caller = |expr: ExprId| match &source.expr(expr).kind {
        ExprKind::Yield(_) | ExprKind::YieldForeach(_) if may_be_thrown_into => true,
        ExprKind::Call(call) if call_has_params(call) => true,
        _ => has_open_parameter && is_open(source.expr(expr).ty),
    };
    source.instances.is_empty()
        || source.body.any(block, depends_on_caller)
        || runs_unseen_code(source, source.expr(block).span)
        || relies_on_throws(source, source.expr(block).span)
}

fn call_has_params(call: &Call) -> bool {
    matches!(&call.target, Target::Function(callee) if callee.args.iter().any(|ty| ty.has_params()))
}

/// Whether the code at `span` runs a value of unknown origin, in an analysis that has not seen all such values.
fn runs_unseen_code(source: &Source, span: Span) -> bool {
    let mut sites = sites_in(source, span).filter(|(graph, _)| !graph.is_complete);
    sites.any(|(graph, site)| graph.unknown_origins.finds(graph.analysis, site, |_| Visit::Descend))
}

/// Whether the code at `span` reaches a function that says `throws`. Its callers prepare for all that it lists.
fn relies_on_throws(source: &Source, span: Span) -> bool {
    let functions = &source.program.functions;
    let visit = |instance: &Instance| match &instance.built.def {
        Def::Function(callee) | Def::Dispatch(callee) if !functions[callee.func].throws.is_empty() => Visit::Found,
        _ => Visit::Descend,
    };
    functions.values().any(|function| !function.throws.is_empty())
        && sites_in(source, span).any(|(graph, site)| graph.promises.finds(graph.analysis, site, visit))
}

fn sites_in<'a>(source: &Source<'a>, span: Span) -> impl Iterator<Item = (&'a Graph<'a>, Site)> {
    source.instances.iter().flat_map(move |&Node { graph, id }| {
        let instance = &graph.analysis.instances[id];
        let inside = instance.built.order.iter().filter(move |&&it| span.contains(instance.built.body.blocks[it].span));
        inside.filter_map(move |&block| Some((graph, instance.sites[block]?)))
    })
}
