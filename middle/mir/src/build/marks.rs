//! Marks the places at which a debugger can stop or look, if the program asks for that. Only the user's code has them.
//!
//! A line has one stop, before the first thing that runs on it. A scope may be skipped, so a stop in one does not count
//! for the code that follows.

use bide_syntax::Span;
use bide_types::hir::{ExprId, ExprKind};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Builder;
use crate::ir::*;

/// How many variables, the newest, a mark lists.
const MOST_VARIABLES: usize = 64;

#[derive(Default)]
pub(super) struct Marks {
    /// The source of the body, if it gets marks.
    pub within: Option<Span>,
    /// The lines of the stops that are sure to have been passed, the oldest first.
    pub lines: IndexSet<usize, FxBuildHasher>,
    /// The variables in scope, the oldest first.
    pub variables: Vec<Local>,
    /// How many variables are in scope in each `defer` and `finally`.
    pub in_cleanup: FxHashMap<ExprId, usize>,
}

impl Builder<'_> {
    pub(super) fn begin_marks(&mut self) {
        if self.types.program.is_debugged && self.owner.is_some() {
            self.marks.within = Some(self.expr(self.hir().value).span).filter(|&span| !self.types.is_in_std(span));
        }
    }

    /// Adds a stop unless the line on which `span` begins has had one.
    pub(super) fn mark_line(&mut self, span: Span) {
        // A parameter's default is built where it is used, but is written elsewhere.
        if self.marks.within.is_some_and(|within| within.contains(span))
            && self.marks.lines.insert(self.types.program.sources.line(span))
        {
            let outer = std::mem::replace(&mut self.span, span);
            self.mark(true);
            self.span = outer;
        }
    }

    /// A brace does nothing, so a block has only the stops of what is in it.
    pub(super) fn mark_expression(&mut self, expr: ExprId) {
        if !matches!(self.expr(expr).kind, ExprKind::Block(..)) {
            self.mark_line(self.expr(expr).span);
        }
    }

    /// In a chain of calls, a line may begin with the dot after the receiver.
    pub(super) fn mark_method(&mut self, receiver: ExprId) {
        if self.marks.within.is_none() {
            return;
        }
        let span = self.expr(receiver).span;
        let text = self.types.program.sources.text(span.file);
        let mut rest = text[span.end as usize..].trim_start();
        while rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, next)| next).trim_start();
        }
        if rest.starts_with('.') || rest.starts_with("?.") {
            let start = (text.len() - rest.len()) as u32;
            self.mark_line(Span { start, end: start + 1, ..span });
        }
    }

    /// The head of a loop has had its stop for the first round, and runs again after each.
    pub(super) fn mark_next_round(&mut self, repeated: ExprId) {
        let lines = std::mem::take(&mut self.marks.lines);
        self.mark_line(self.expr(repeated).span);
        self.marks.lines = lines;
    }

    /// The variables of a caller can be seen while its callee runs.
    pub(super) fn mark_end(&mut self, end: &End) {
        if self.marks.within.is_some() && matches!(end, End::Call(_) | End::Check { .. } | End::Panic { .. }) {
            self.mark(false);
        }
    }

    /// A cleanup block is built at each exit, but it has the lines and the variables of the place where it is written.
    pub(super) fn as_written(&mut self, block: ExprId, inside: impl FnOnce(&mut Self)) {
        let count = self.marks.in_cleanup[&block].min(self.marks.variables.len());
        let (lines, later) = (std::mem::take(&mut self.marks.lines), self.marks.variables.split_off(count));
        inside(self);
        self.marks.lines = lines;
        self.marks.variables.extend(later);
    }

    fn mark(&mut self, is_stop: bool) {
        let newest = self.marks.variables.iter().rev().take(MOST_VARIABLES);
        self.emit(Statement::Mark { is_stop, variables: newest.copied().collect() });
    }
}
