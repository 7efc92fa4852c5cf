//! Finds the mistakes that would otherwise be silent: code that is well typed, but cannot do what its author meant.
//!
//! Each check reads a typed body, where the source is still plain to see, and asks the body's instances what its calls
//! do. A check that is in doubt says nothing.

mod catches;
mod cells;
mod generators;
mod guards;
mod hashes;
mod purity;
mod search;
mod temporaries;
mod unused;

use std::cell::OnceCell;

use bide_mir::ir::{self as mir, Def, End, Owner};
use bide_mir::types::Types;
use bide_support::parallel;
use bide_syntax::{Diagnostic, Span};
use bide_types::Program;
use bide_types::hir::{Body, Call, Expr, ExprId, ExprKind, For, ForSource, LocalId, PatternKind, Stmt, Target};
use bide_types::items::{FnId, FnKind, Function, GlobalId};
use bide_types::lang::LangType;
use bide_types::lint::{self, Subject};
use bide_types::ty::{Mode, Ty, TyKind};
use rustc_hash::FxHashMap;

use crate::{Analysis, InstanceId, Site};
use search::Search;

/// Gives the errors and warnings of a program that has passed every other check. `reached` holds the instances that
/// the program runs, and `unreached` those of the functions that nothing calls.
pub fn find_mistakes(reached: &Analysis, unreached: &Analysis, subject: Subject) -> Vec<Diagnostic> {
    let (types, program) = (&*reached.types, reached.types.program);
    let graphs = [Graph::new(reached, true), Graph::new(unreached, false)];
    let mut instances: FxHashMap<Item, Vec<Node>> = FxHashMap::default();
    let mut initialisers = FxHashMap::default();
    for graph in &graphs {
        for (id, owner) in graph.analysis.written_instances() {
            let item = match owner {
                Owner::Function(callee) => Item::Function(callee.func),
                Owner::Global(global) => Item::Global(global),
            };
            instances.entry(item).or_default().push(Node { graph, id });
        }
        for (id, instance) in graph.analysis.instances.iter() {
            if let Def::Global(global) = instance.built.def {
                instances.entry(Item::Global(global)).or_default().push(Node { graph, id });
                initialisers.entry(global).or_insert(Node { graph, id });
            }
        }
    }

    let functions =
        program.functions.iter().filter(|(_, it)| subject.includes(it.in_std) && it.kind == FnKind::Defined);
    let globals = program.globals.iter().filter(|(_, global)| subject.includes(global.in_std));
    let items: Vec<_> =
        functions.map(|(id, _)| Item::Function(id)).chain(globals.map(|(id, _)| Item::Global(id))).collect();
    let reports = parallel::map(&items, |item| {
        let (source, mut report) =
            (Source::new(types, *item, instances.get(item).cloned().unwrap_or_default()), Report::default());
        temporaries::check(&source, &mut report);
        guards::check(&source, &mut report);
        generators::check(&source, &mut report);
        lint::unreachable_code(program, source.body, &mut report.found, &mut report.dead);
        catches::check(&source, &mut report);
        unused::check(&source, &mut report);
        report.outside_dead_code()
    });
    let mut found: Vec<Diagnostic> = reports.into_iter().flatten().collect();
    for graph in &graphs {
        cells::check(graph.analysis, &mut found);
        hashes::check(graph.analysis, &mut found);
    }
    let has_effect = &mut |global| initialisers.get(&global).is_none_or(|&node| purity::has_effect(node));
    found.extend(lint::unused_items(program, subject, has_effect));
    found.retain(|it| it.is_error() || !program.is_derived(it.span.file));
    found
}

#[derive(Default)]
struct Report {
    /// The diagnostics of the body that is being checked.
    found: Vec<Diagnostic>,
    /// The parts of that body that can never run.
    dead: Vec<Span>,
}

impl Report {
    /// Code that can never run has one warning, at its start, and none for what is inside it.
    fn outside_dead_code(self) -> Vec<Diagnostic> {
        let is_inside = |span: Span| self.dead.iter().any(|dead| dead.contains(span) && dead.start < span.start);
        self.found.into_iter().filter(|it| it.is_error() || !is_inside(it.span)).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Function(FnId),
    Global(GlobalId),
}

/// One analysis, with what has been learnt by searching its call graph.
struct Graph<'a> {
    analysis: &'a Analysis<'a>,
    /// Whether it has seen every function value, generator and task that the program makes.
    is_complete: bool,
    effects: Search,
    unknown_origins: Search,
    promises: Search,
}

impl<'a> Graph<'a> {
    fn new(analysis: &'a Analysis<'a>, is_complete: bool) -> Self {
        let (effects, unknown_origins, promises) = Default::default();
        Graph { analysis, is_complete, effects, unknown_origins, promises }
    }
}

/// An instance in one of the graphs.
#[derive(Clone, Copy)]
struct Node<'a> {
    graph: &'a Graph<'a>,
    id: InstanceId,
}

/// What one instance runs for a call in the source.
#[derive(Clone, Copy)]
struct Called<'a> {
    graph: &'a Graph<'a>,
    /// `None` for a C function.
    site: Option<Site>,
}

/// One function or global of the user's.
struct Source<'a> {
    types: &'a Types<'a>,
    program: &'a Program,
    body: &'a Body,
    function: Option<&'a Function>,
    /// Every expression of the body, each before its parts.
    exprs: Vec<ExprId>,
    /// The value that each `let name = value` starts with.
    initial_values: FxHashMap<LocalId, ExprId>,
    /// The instances of the body and of its closures. A generic function that nothing calls has none.
    instances: Vec<Node<'a>>,
    calls: OnceCell<FxHashMap<Span, Vec<Called<'a>>>>,
}

impl<'a> Source<'a> {
    fn new(types: &'a Types<'a>, item: Item, instances: Vec<Node<'a>>) -> Self {
        let program = types.program;
        let (body, function) = match item {
            Item::Function(id) => (program.body(id), Some(&program.functions[id])),
            Item::Global(id) => (program.global_body(id), None),
        };
        let (mut exprs, mut initial_values) = (Vec::new(), FxHashMap::default());
        body.walk(body.value, &mut |expr| {
            exprs.push(expr);
            let ExprKind::Block(statements, _) = &body.exprs[expr].kind else { return };
            for statement in statements {
                if let Stmt::Let(pattern, value) = statement
                    && let PatternKind::Bind(local) = pattern.kind
                {
                    initial_values.insert(local, *value);
                }
            }
        });
        Source { types, program, body, function, exprs, initial_values, instances, calls: OnceCell::new() }
    }

    fn expr(&self, expr: ExprId) -> &'a Expr {
        &self.body.exprs[expr]
    }

    fn is_lang(&self, ty: Ty, item: LangType) -> bool {
        self.program.lang_args(item, ty).is_some()
    }

    /// The variable that a place lies in.
    fn variable(&self, place: ExprId) -> Option<LocalId> {
        if let ExprKind::Local(local) = self.expr(self.body.root(place)).kind { Some(local) } else { None }
    }

    /// The function that a call names.
    fn callee(&self, call: &Call) -> Option<&'a Function> {
        if let Target::Function(callee) = &call.target { Some(&self.program.functions[callee.func]) } else { None }
    }

    /// Each argument of a call, with how it is passed.
    fn arguments(&self, call: &Call) -> Vec<(Mode, ExprId)> {
        let modes: Vec<Mode> = match &call.target {
            Target::Function(callee) => self.program.functions[callee.func].params.iter().map(|it| it.mode).collect(),
            Target::Value(value) => match self.expr(*value).ty.kind() {
                TyKind::Fn(params, ..) => params.iter().map(|&(mode, _)| mode).collect(),
                _ => Vec::new(),
            },
        };
        modes.into_iter().zip(call.args.iter().copied()).collect()
    }

    /// The places that an expression itself writes, not counting what its parts do.
    fn written_places(&self, expr: ExprId) -> Vec<ExprId> {
        match &self.expr(expr).kind {
            ExprKind::Assign(place, _) | ExprKind::AssignOp(_, place, _) => vec![*place],
            ExprKind::Call(call) | ExprKind::Start(_, call) => {
                self.arguments(call).into_iter().filter(|&(mode, _)| mode == Mode::Mut).map(|(_, arg)| arg).collect()
            }
            ExprKind::Match(choice) if choice.mutable => vec![choice.subject],
            ExprKind::For(For { source: ForSource::Collection { subject, mutable: true }, .. }) => vec![*subject],
            _ => Vec::new(),
        }
    }

    /// The expressions that stand as statements, so that their results are discarded.
    fn discarded(&self) -> impl Iterator<Item = ExprId> {
        let statements = self.exprs.iter().flat_map(|&expr| match &self.expr(expr).kind {
            ExprKind::Block(statements, _) => &statements[..],
            _ => &[],
        });
        statements.filter_map(|statement| if let Stmt::Expr(expr) = *statement { Some(expr) } else { None })
    }

    /// What each instance runs for the call, or the `select` arm, at `span`.
    fn called_at(&self, span: Span) -> &[Called<'a>] {
        self.calls.get_or_init(|| self.index_calls()).get(&span).map_or(&[], Vec::as_slice)
    }

    fn index_calls(&self) -> FxHashMap<Span, Vec<Called<'a>>> {
        let mut calls: FxHashMap<Span, Vec<Called>> = FxHashMap::default();
        for &Node { graph, id } in &self.instances {
            let instances = &graph.analysis.instances;
            let frames = instances[id].made.values().filter(|&&made| matches!(instances[made].built.def, Def::Root(_)));
            for &caller in frames.chain([&id]) {
                let instance = &instances[caller];
                for &block in &instance.built.order {
                    let mir::Block { end: End::Call(call), span, .. } = &instance.built.body.blocks[block] else {
                        continue;
                    };
                    if caller == id || matches!(call.target, mir::Target::Outermost(_)) {
                        calls.entry(*span).or_default().push(Called { graph, site: instance.sites[block] });
                    }
                }
            }
        }
        calls
    }
}
