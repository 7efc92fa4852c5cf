//! Finds a generator that is stepped in a `select` arm or a `timeout`, and used again after losing there.
//!
//! Losing cancels the step, which cleans the generator up. The check follows the body forward from each loss. A program
//! may note the loss in a variable and then steer round the generator, so the check stops at any branch on such a
//! variable that it cannot decide. The panic remains for what it misses.

use bide_mir::ir::Entry;
use bide_syntax::{Diagnostic, Span};
use bide_types::hir::{
    Call, ExprId, ExprKind, ForSource, LocalId, Match, Pattern, PatternKind, SelectOperation, Stmt, Target,
};
use bide_types::items::{FnKind, Function};
use bide_types::lang::{Attribute, LangFn, LangType};
use bide_types::ty::{Mode, Ty};
use rustc_hash::FxHashSet;

use super::{Called, Report, Source};
use crate::{Analysis, Effects, InstanceId, Origin, Site};

pub(super) fn check(source: &Source, report: &mut Report) {
    for step in source.exprs.iter().flat_map(|&expr| steps_in_race(source, expr)) {
        if !source.called_at(step.span).iter().any(|&called| can_be_cancelled(called)) {
            continue;
        }
        let mut losses = Losses { source, step: &step, state: State::default(), is_unsure: false };
        losses.follow(source.body.value, false);
        let Some(again) = losses.state.used_again else { continue };
        let name = source.program.snippet(source.expr(step.receiver).span);
        let error =
            Diagnostic::error(step.span, format!("`{name}` is used again after this step may have been cancelled"))
                .label("the generator can wait, and losing here cleans it up")
                .help(format!(
                    "run it in a frame of its own with `let feed = {name}.feed(1)`, and call `feed.recv()` here"
                ));
        let is_next_iteration = again == source.expr(step.receiver).span;
        report.found.push(if is_next_iteration { error } else { error.related(again, "it is used again here") });
    }
}

/// A call that steps a generator, where it may lose a race.
struct Step {
    /// The `select`, or the call of `timeout`.
    race: ExprId,
    span: Span,
    receiver: ExprId,
    generator: Path,
}

/// A variable, or a field of one at any depth.
#[derive(PartialEq)]
struct Path {
    local: LocalId,
    fields: Vec<u32>,
}

fn path(source: &Source, place: ExprId) -> Option<Path> {
    source.body.field_path(place).map(|(local, fields)| Path { local, fields })
}

fn steps_in_race(source: &Source, race: ExprId) -> Vec<Step> {
    let mut calls = Vec::new();
    match &source.expr(race).kind {
        ExprKind::Select { arms, otherwise } if arms.len() > 1 || otherwise.is_some() => {
            for arm in arms {
                if let SelectOperation::Call(call) = arm.operation {
                    calls.push((call, arm.span));
                }
            }
        }
        ExprKind::Call(Call { target: Target::Function(callee), args })
            if callee.func == source.program.lang_fn(LangFn::Timeout) =>
        {
            if let ExprKind::Closure(closure) = &source.expr(args[1]).kind {
                cancellable_calls(source, closure.body, &mut calls);
            }
        }
        _ => {}
    }
    let step = |(expr, span)| {
        let ExprKind::Call(call) = &source.expr(expr).kind else { return None };
        let &(mode, receiver) = source.arguments(call).first()?;
        let carried = source.types.facts(source.expr(receiver).ty).carries?;
        let generator = path(source, receiver)?;
        let is_step = mode == Mode::Mut && source.callee(call)?.in_std && source.is_lang(carried, LangType::Machine);
        let outlives_race = !source.expr(race).span.contains(source.body.locals[generator.local].span);
        (is_step && outlives_race).then_some(Step { race, span, receiver, generator })
    };
    calls.into_iter().filter_map(step).collect()
}

fn cancellable_calls(source: &Source, expr: ExprId, calls: &mut Vec<(ExprId, Span)>) {
    let kind = &source.expr(expr).kind;
    match kind {
        ExprKind::Shield(_) | ExprKind::NoSuspend(_) | ExprKind::Closure(_) => return,
        ExprKind::Call(_) => calls.push((expr, source.expr(expr).span)),
        _ => {}
    }
    kind.for_each_child(|child| cancellable_calls(source, child, calls));
}

/// Whether the step waits where a cancellation can reach it, whichever generator it is given.
fn can_be_cancelled(Called { graph, site }: Called) -> bool {
    let Some(Site::Instance(step)) = site else { return false };
    leaves_at_wait(graph.analysis.effects(step, Entry::Call))
        && every_candidate_waits(graph.analysis, step, &mut FxHashSet::default())
}

fn leaves_at_wait(effects: &Effects) -> bool {
    effects.waits && effects.exits.cancels
}

/// A generator of unknown origin is taken to wait if any of its type does, which is too little to refuse a program.
fn every_candidate_waits(analysis: &Analysis, id: InstanceId, seen: &mut FxHashSet<InstanceId>) -> bool {
    let waits = |&member: &InstanceId| leaves_at_wait(analysis.effects(member, Entry::Call));
    let mut sites = analysis.instances[id].sites.values().flatten();
    !seen.insert(id)
        || sites.all(|&site| match site {
            _ if !analysis.effects_at(site).is_some_and(leaves_at_wait) => true,
            Site::Instance(callee) | Site::Value(Origin::Known(callee), _) => {
                every_candidate_waits(analysis, callee, seen)
            }
            Site::Value(origin, _) => analysis.members(&origin).iter().all(waits),
        })
}

#[derive(Default)]
struct State {
    used_again: Option<Span>,
    /// The variables that hold the result of the `timeout`, which is `None` after a loss.
    results: FxHashSet<LocalId>,
    /// The variables whose values may tell that there has been a loss.
    witnesses: FxHashSet<LocalId>,
    /// The loops that are left, and those that go on to another iteration, after a loss.
    left_loops: FxHashSet<ExprId>,
    repeated_loops: FxHashSet<ExprId>,
}

/// Follows the paths on which the step has lost.
struct Losses<'s, 'a> {
    source: &'s Source<'a>,
    step: &'s Step,
    state: State,
    /// Set inside a branch that a loss may or may not take.
    is_unsure: bool,
}

impl Losses<'_, '_> {
    /// `lost` says whether a path with a loss reaches `expr`. The result says whether one leaves it.
    fn follow(&mut self, expr: ExprId, mut lost: bool) -> bool {
        let source = self.source;
        let here = source.expr(expr);
        if !lost && !here.span.contains(self.step.span) {
            return false;
        }
        let lost = match &here.kind {
            ExprKind::Block(statements, tail) => {
                lost = statements.iter().fold(lost, |lost, statement| self.statement(statement, lost));
                tail.map_or(lost, |tail| self.follow(tail, lost))
            }
            ExprKind::If(test, then, otherwise) => {
                lost = self.follow(*test, lost);
                self.branches(self.is_witness(*test), &[Some(*then), *otherwise], lost)
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                lost = self.follow(*left, lost);
                self.branches(self.is_witness(*left), &[Some(*right), None], lost)
            }
            ExprKind::Match(choice) => self.choice(choice, lost),
            ExprKind::Loop(_) | ExprKind::While(..) | ExprKind::For(_) => self.repeat(expr, lost),
            ExprKind::Break(target, _) | ExprKind::Continue(target) => {
                here.kind.for_each_child(|value| lost = self.follow(value, lost));
                let State { left_loops, repeated_loops, .. } = &mut self.state;
                let loops = if matches!(here.kind, ExprKind::Break(..)) { left_loops } else { repeated_loops };
                loops.extend((lost && !self.is_unsure).then_some(*target));
                false
            }
            // A closure may run once, later or never, so a loss inside it is followed only there.
            ExprKind::Closure(closure) => {
                self.follow(closure.body, lost);
                lost
            }
            ExprKind::Try { body, catches, finally } => {
                let mut caught = false;
                for catch in catches {
                    caught |= self.follow(catch.body, false);
                }
                lost = self.follow(*body, lost) || caught;
                finally.map_or(lost, |finally| self.follow(finally, lost))
            }
            ExprKind::Select { arms, otherwise } => {
                let mut bodies = Vec::new();
                for arm in arms {
                    let (SelectOperation::Call(operation) | SelectOperation::Await(operation)) = arm.operation;
                    self.follow(operation, lost && !arm.guard.is_some_and(|guard| self.is_witness(guard)));
                    bodies.push((arm.body, arm.span != self.step.span));
                }
                bodies.extend(otherwise.map(|body| (body, true)));
                let is_race = expr == self.step.race;
                let mut is_lost_after = false;
                for (body, is_rival) in bodies {
                    is_lost_after |= self.follow(body, if is_race { is_rival } else { lost });
                }
                is_lost_after
            }
            kind => {
                kind.for_each_child(|child| lost = self.follow(child, lost));
                lost && self.operation(expr) || expr == self.step.race
            }
        };
        lost && here.ty != Ty::never()
    }

    fn statement(&mut self, statement: &Stmt, lost: bool) -> bool {
        if let Stmt::Defer(block) = *statement {
            self.follow(block, false);
            return lost;
        }
        let lost = self.follow(statement.expr(), lost);
        if let (Stmt::Let(pattern, value), true) = (statement, lost) {
            if let (PatternKind::Bind(local), true) = (&pattern.kind, self.is_result(*value)) {
                self.state.results.insert(*local);
            }
            self.bind(pattern, *value);
        }
        lost
    }

    fn bind(&mut self, pattern: &Pattern, value: ExprId) {
        if self.is_witness(value) {
            let mut locals = Vec::new();
            pattern.bindings(&mut locals);
            self.state.witnesses.extend(locals);
        }
    }

    /// Takes an assignment or a call that runs after a loss, and says whether the loss still matters after it.
    fn operation(&mut self, expr: ExprId) -> bool {
        let source = self.source;
        match &source.expr(expr).kind {
            ExprKind::Assign(place, value) => {
                let is_flag =
                    matches!(source.expr(*value).kind, ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::Adt { .. });
                if let Some(local) = source.variable(*place).filter(|_| is_flag || self.is_witness(*value)) {
                    self.state.results.remove(&local);
                    self.state.witnesses.insert(local);
                }
            }
            ExprKind::Call(call) => {
                let callee = source.callee(call);
                // A function that is given the result may throw or panic when it is `None`.
                let may_stop = callee.is_none_or(|it| !it.in_std || it.attrs.has(Attribute::Asserts));
                if may_stop && call.args.iter().any(|&arg| self.is_witness(arg)) {
                    return false;
                }
                let is_method = |it: &&Function| it.params.first().is_some_and(|it| it.name == "self");
                if callee.filter(is_method).is_some_and(|it| it.in_std && it.kind == FnKind::Defined)
                    && let Some(&(Mode::Mut | Mode::Own, receiver)) = source.arguments(call).first()
                    && self.note_use(receiver)
                {
                    return true;
                }
            }
            _ => {}
        }
        let generator = &self.step.generator;
        let holds_generator = |it: Path| it.local == generator.local && generator.fields.starts_with(&it.fields);
        !source.written_places(expr).into_iter().filter_map(|place| path(source, place)).any(holds_generator)
    }

    /// Records that `place` is stepped after a loss, and says whether it is the generator.
    fn note_use(&mut self, place: ExprId) -> bool {
        let is_generator = path(self.source, place).as_ref() == Some(&self.step.generator);
        if is_generator && !self.is_unsure {
            self.state.used_again.get_or_insert(self.source.expr(place).span);
        }
        is_generator
    }

    fn choice(&mut self, choice: &Match, lost: bool) -> bool {
        let lost = self.follow(choice.subject, lost);
        let mut arms: Vec<_> = choice.arms.iter().collect();
        let is_decided = lost && self.is_result(choice.subject);
        if is_decided {
            arms.retain(|arm| matches_none(&arm.pattern));
            arms.truncate(arms.iter().position(|arm| arm.guard.is_none()).map_or(arms.len(), |last| last + 1));
        }
        arms.iter().for_each(|arm| self.bind(&arm.pattern, choice.subject));
        let mut tests = arms.iter().filter_map(|arm| arm.guard).chain((!is_decided).then_some(choice.subject));
        let is_steered = tests.any(|test| self.is_witness(test));
        self.branches(is_steered, &arms.iter().map(|arm| Some(arm.body)).collect::<Vec<_>>(), lost)
    }

    /// If the loss steers the choice among `branches`, it goes on only if it does so through all of them.
    fn branches(&mut self, is_steered: bool, branches: &[Option<ExprId>], lost: bool) -> bool {
        let (is_steered, was_unsure) = (is_steered && lost, self.is_unsure);
        self.is_unsure |= is_steered;
        let after: Vec<bool> = branches.iter().map(|branch| branch.map_or(lost, |it| self.follow(it, lost))).collect();
        self.is_unsure = was_unsure;
        if is_steered { !after.contains(&false) } else { after.contains(&true) }
    }

    fn repeat(&mut self, id: ExprId, mut lost: bool) -> bool {
        let source = self.source;
        let (test, body, can_end) = match &source.expr(id).kind {
            ExprKind::While(test, body) => (Some(*test), *body, true),
            ExprKind::For(each) => {
                lost = each.source.operands().fold(lost, |lost, operand| self.follow(operand, lost));
                if let (ForSource::Sequence { subject, .. }, true) = (&each.source, lost) {
                    self.note_use(*subject);
                }
                (None, each.body, true)
            }
            ExprKind::Loop(body) => (None, *body, false),
            _ => unreachable!("only a loop repeats"),
        };
        // Each iteration has a generator of its own if the loop declares it.
        let is_shared = !source.expr(id).span.contains(source.body.locals[self.step.generator.local].span);
        let mut ends_lost = false;
        loop {
            let tested = test.map_or(lost, |test| self.follow(test, lost));
            let is_steered = test.is_some_and(|test| self.is_witness(test));
            ends_lost |= tested && can_end && !is_steered;
            let repeats = self.follow(body, tested && !is_steered) | self.state.repeated_loops.remove(&id);
            if lost || !repeats || !is_shared {
                return (self.state.left_loops.remove(&id) || ends_lost) && is_shared;
            }
            lost = true;
        }
    }

    /// Whether `expr` is the result of the `timeout`.
    fn is_result(&self, expr: ExprId) -> bool {
        match self.source.expr(expr).kind {
            ExprKind::Local(local) => self.state.results.contains(&local),
            ExprKind::Call(_) => expr == self.step.race,
            _ => false,
        }
    }

    /// Whether the value of `expr` may tell that there has been a loss.
    fn is_witness(&self, expr: ExprId) -> bool {
        self.source.body.any(expr, |inner| match self.source.expr(inner).kind {
            ExprKind::Local(local) => self.state.witnesses.contains(&local),
            _ => inner == self.step.race,
        })
    }
}

/// Whether a pattern for an option matches `None`, which is its first variant.
fn matches_none(pattern: &Pattern) -> bool {
    match &pattern.kind {
        PatternKind::Parts { variant, .. } => *variant == Some(0),
        PatternKind::Or(alternatives) => alternatives.iter().any(matches_none),
        _ => true,
    }
}
