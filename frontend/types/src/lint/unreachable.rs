//! Finds the statements that follow a jump, and the arms that earlier arms hide.

use bide_syntax::{Diagnostic, Span};

use super::arms::hidden_arms;
use crate::Program;
use crate::hir::{Body, ExprId, ExprKind, Match, Stmt};
use crate::ty::Ty;

/// Adds a warning for each run of code in `body` that can never run, and adds its whole extent to `dead`.
pub fn unreachable_code(program: &Program, body: &Body, warnings: &mut Vec<Diagnostic>, dead: &mut Vec<Span>) {
    let mut finder = Finder { program, body, warnings, dead };
    body.walk(body.value, &mut |expr| match &body.exprs[expr].kind {
        ExprKind::Block(statements, tail) => finder.block(statements, *tail),
        ExprKind::Match(choice) => finder.arms(choice),
        _ => {}
    });
}

struct Finder<'a> {
    program: &'a Program,
    body: &'a Body,
    warnings: &'a mut Vec<Diagnostic>,
    dead: &'a mut Vec<Span>,
}

impl Finder<'_> {
    fn block(&mut self, statements: &[Stmt], tail: Option<ExprId>) {
        let exprs = &self.body.exprs;
        let diverges = |stmt: &Stmt| !matches!(stmt, Stmt::Defer(_)) && exprs[stmt.expr()].ty == Ty::never();
        let Some(index) = statements.iter().position(diverges) else { return };
        let jump = exprs[statements[index].expr()].span;
        let span_of = |stmt: &Stmt| match stmt {
            Stmt::Let(pattern, value) => Span { start: pattern.span.start, ..exprs[*value].span },
            _ => exprs[stmt.expr()].span,
        };
        let rest = statements[index + 1..].iter().map(span_of).chain(tail.map(|tail| exprs[tail].span));
        // An assignment such as `(a, b) = …` is a block whose statements all share its text.
        let rest: Vec<Span> = rest.filter(|span| span.start >= jump.end).collect();
        let (Some(&first), Some(last)) = (rest.first(), rest.last()) else { return };
        let extent = first.to(*last);
        self.dead.push(extent);
        if !self.makes_it_a_generator(extent) {
            let warning = Diagnostic::warning(first, "this code can never run");
            self.warnings.push(warning.related(jump, "control never gets past this").help("remove it"));
        }
    }

    /// Whether `extent` holds every `yield`. A generator that only throws has no other way to be one.
    fn makes_it_a_generator(&self, extent: Span) -> bool {
        let is_yield_outside = |expr: ExprId| {
            let expr = &self.body.exprs[expr];
            matches!(expr.kind, ExprKind::Yield(_) | ExprKind::YieldForeach(_) | ExprKind::InitYield)
                && !extent.contains(expr.span)
        };
        self.body.generator.is_some() && !self.body.any(self.body.value, is_yield_outside)
    }

    fn arms(&mut self, choice: &Match) {
        for index in hidden_arms(self.program, self.body, &choice.arms) {
            let (pattern, value) = (choice.arms[index].pattern.span, self.body.exprs[choice.arms[index].body].span);
            // The last arm of an `if let` or `while let` has no pattern of its own, and may have no text at all.
            let warning = if pattern != choice.arms[0].pattern.span {
                Diagnostic::warning(pattern, "this arm can never be reached")
                    .label("the arms above it match all that it does")
                    .help("remove it, or move it above them")
            } else if value.start >= pattern.end {
                Diagnostic::warning(value, "this code can never run")
                    .related(pattern, "this pattern matches every value")
                    .help("remove the `else`")
            } else {
                continue;
            };
            self.dead.push(warning.span.to(value));
            self.warnings.push(warning);
        }
    }
}
