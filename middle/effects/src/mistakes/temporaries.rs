//! Finds the writes to a temporary that nothing reads afterwards, such as `cell.get().n += 1`.

use bide_syntax::Diagnostic;
use bide_types::hir::{Call, ExprId, ExprKind, LocalId, Pattern, Stmt, Target};
use bide_types::lang::{Attribute, LangType};
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashSet;

use super::{Report, Source};

pub(super) fn check(source: &Source, report: &mut Report) {
    let discarded: FxHashSet<ExprId> =
        source.discarded().filter(|&expr| matches!(source.expr(expr).kind, ExprKind::Call(_))).collect();
    let finder = Finder { source, discarded };
    for &expr in &source.exprs {
        let places = source.written_places(expr);
        let Some(temporaries) = places.iter().map(|&place| finder.temporary(place)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        if let Some(&temporary) = temporaries.first().filter(|&&temporary| finder.is_lost(expr, temporary)) {
            report.found.push(finder.refuse(expr, temporary));
        }
    }
}

struct Finder<'s, 'a> {
    source: &'s Source<'a>,
    discarded: FxHashSet<ExprId>,
}

/// The library's container that a temporary was copied out of, and the call that made the copy.
struct CopiedFrom<'a> {
    container: LangType,
    call: &'a Call,
}

/// What a body has done so far with the variables that a `mut` pattern binds.
#[derive(Default)]
struct Accesses {
    reads: usize,
    has_written: bool,
    has_read_a_write: bool,
}

impl<'a> Finder<'_, 'a> {
    /// The value that a place lies in, if that is copyable and in no variable.
    fn temporary(&self, place: ExprId) -> Option<ExprId> {
        let source = self.source;
        let root = source.body.root(place);
        match source.expr(root).kind {
            // `f().x += y` keeps `f()` in a variable of the compiler's, so that it is evaluated once.
            ExprKind::Local(local) if source.body.locals[local].is_generated => {
                self.temporary(*source.initial_values.get(&local)?)
            }
            ExprKind::Local(_) | ExprKind::Global(_) | ExprKind::Deref(_) => None,
            _ => self.is_copyable(source.expr(root).ty).then_some(root),
        }
    }

    /// A type with parameters must be copyable in every instance, and have at least one.
    fn is_copyable(&self, ty: Ty) -> bool {
        let source = self.source;
        if !ty.has_params() {
            return ty != Ty::never() && !source.types.moves(ty);
        }
        let mut owners = source.instances.iter().filter_map(|it| it.graph.analysis.instances[it.id].built.def.owner());
        !source.instances.is_empty() && owners.all(|owner| !source.types.moves(ty.subst(owner.args())))
    }

    fn is_lost(&self, write: ExprId, temporary: ExprId) -> bool {
        match &self.source.expr(write).kind {
            ExprKind::Assign(..) | ExprKind::AssignOp(..) => true,
            // A call such as `Parser.new(text).run()` may be made for its effects, and read what it writes itself.
            ExprKind::Call(call) => {
                let is_stored = |from: CopiedFrom| from.container != LangType::List;
                self.ignores_result(write)
                    && (self.copied_from(temporary).is_some_and(is_stored)
                        || self.is_element(temporary)
                        || self.source.is_pure(write, call))
            }
            ExprKind::Match(choice) => {
                let arms = choice.arms.iter().map(|arm| self.accesses(&arm.pattern, arm.guard, arm.body));
                are_lost(&arms.collect::<Vec<_>>())
            }
            ExprKind::For(each) => are_lost(&[self.accesses(&each.pattern, None, each.body)]),
            _ => false,
        }
    }

    /// Whether a temporary is what a program's own `"[]"` has given.
    fn is_element(&self, temporary: ExprId) -> bool {
        let ExprKind::Call(call) = &self.source.expr(temporary).kind else { return false };
        matches!(&call.target, Target::Function(callee) if self.source.program.is_index_operator(callee.func))
    }

    fn ignores_result(&self, call: ExprId) -> bool {
        let source = self.source;
        let is_arm = |&expr: &ExprId| match &source.expr(expr).kind {
            ExprKind::Select { arms, .. } => arms.iter().any(|arm| arm.span.contains(source.expr(call).span)),
            _ => false,
        };
        self.discarded.contains(&call) || source.expr(call).ty == Ty::void() && !source.exprs.iter().any(is_arm)
    }

    fn accesses(&self, pattern: &Pattern, guard: Option<ExprId>, body: ExprId) -> Accesses {
        let (mut bound, mut accesses) = (Vec::new(), Accesses::default());
        pattern.bindings(&mut bound);
        guard.into_iter().chain([body]).for_each(|expr| self.follow(expr, &bound, &mut accesses));
        accesses
    }

    /// Notes, in the order of evaluation, how `expr` reads and writes the `bound` variables.
    fn follow(&self, expr: ExprId, bound: &[LocalId], accesses: &mut Accesses) {
        let source = self.source;
        let kind = &source.expr(expr).kind;
        let mut written = source.written_places(expr);
        written.retain(|&place| source.variable(place).is_some_and(|local| bound.contains(&local)));
        let reads_before = accesses.reads;
        kind.for_each_child(|child| {
            if !written.contains(&child) {
                self.follow(child, bound, accesses);
            }
        });
        accesses.has_written |= !written.is_empty();
        let reads_now = match kind {
            ExprKind::Local(local) => bound.contains(local),
            // The next iteration, or the deferred block, may read what was written after it in the text.
            ExprKind::Loop(_) | ExprKind::While(..) | ExprKind::For(_) if accesses.reads > reads_before => true,
            ExprKind::Block(statements, _) => {
                accesses.reads > reads_before && statements.iter().any(|it| matches!(it, Stmt::Defer(_)))
            }
            _ => !written.is_empty() && !self.is_lost(expr, written[0]),
        };
        accesses.reads += usize::from(reads_now);
        accesses.has_read_a_write |= reads_now && accesses.has_written;
    }

    /// Looks through the library's calls, as in `m.get(k).unwrap()`, for the container that they start from.
    fn copied_from(&self, temporary: ExprId) -> Option<CopiedFrom<'a>> {
        let source = self.source;
        let call = match &source.expr(source.body.root(temporary)).kind {
            ExprKind::Match(choice) => return self.copied_from(choice.subject),
            ExprKind::Call(call) if source.callee(call).is_some_and(|function| function.in_std) => call,
            _ => return None,
        };
        // A call that is given a function, such as `map`, makes a value of its own.
        if call.args.iter().any(|&arg| matches!(source.expr(arg).ty.kind(), TyKind::Fn(..))) {
            return None;
        }
        let receiver = *call.args.first()?;
        let is_receiver = |&container: &LangType| source.is_lang(source.expr(receiver).ty, container);
        let container =
            [LangType::Cell, LangType::Map, LangType::SortedMap, LangType::List].into_iter().find(is_receiver);
        // What a call takes out of a container, as `Map.remove` and `Cell.replace` do, is no longer in it.
        let is_copy = match container {
            Some(LangType::Cell) => source.callee(call)?.attrs.has(Attribute::Pure),
            _ => source.written_places(source.body.root(temporary)).is_empty(),
        };
        self.copied_from(receiver).or(container.filter(|_| is_copy).map(|container| CopiedFrom { container, call }))
    }

    fn refuse(&self, write: ExprId, temporary: ExprId) -> Diagnostic {
        let source = self.source;
        let quote = |expr: ExprId| source.program.snippet(source.expr(expr).span);
        let is_loop = matches!(source.expr(write).kind, ExprKind::For(_));
        let help = match self.copied_from(temporary).map(|from| (from.container, &from.call.args[..])) {
            Some((LangType::Cell, &[cell, ..])) => {
                format!("change the value in its cell: `{}.update(|mut value| …)`", quote(cell))
            }
            Some((LangType::Map | LangType::SortedMap, &[map, key, ..])) => {
                format!("an entry is written in place as `m[k]`: write to `{}[{}]`", quote(map), quote(key))
            }
            Some((LangType::Map | LangType::SortedMap, &[map])) => {
                format!("write the entries in place, by `for (key, value) in mut {}` or as `m[k]`", quote(map))
            }
            Some((LangType::List, &[list, ..])) if is_loop => {
                format!("loop over the list itself, `for item in mut {}`, or keep the copy in a `var`", quote(list))
            }
            Some((LangType::List, &[list, ..])) => {
                format!("write an item in place as `{}[i]`, or keep the copy in a `var`", quote(list))
            }
            _ if self.is_element(temporary) => {
                format!("change a copy in a `var`, and then store it: `{} = …`", quote(temporary))
            }
            _ => "keep the value in a `var` and write to that, or write to the place that it came from".to_owned(),
        };
        Diagnostic::error(source.expr(temporary).span, "this writes to a temporary that nothing reads afterwards")
            .label("this is a value of its own, so the write would be lost")
            .help(help)
    }
}

/// Whether the bodies of a `match mut` or `for … in mut` read nothing that they write. Those that only read are fine.
fn are_lost(bodies: &[Accesses]) -> bool {
    let only_read = bodies.iter().all(|it| !it.has_written) && bodies.iter().any(|it| it.reads > 0);
    !only_read && !bodies.iter().any(|it| it.has_read_a_write)
}
