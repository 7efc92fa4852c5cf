//! Scopes and their cleanup.
//!
//! Pending cleanup is a stack, kept as a tree so that old tops stay valid. Each entry is written out once for each
//! place that exits through it lead to (the next handler, the return, a loop's end), and those exits share the
//! code, so a body's size is linear in its source.

use bide_syntax::{Diagnostic, Span};
use bide_types::hir::ExprId;
use bide_types::lang::LangFn;
use smallvec::SmallVec;

use super::{Builder, WaitPolicy};
use crate::ir::*;

/// Each level of cleanup inside cleanup multiplies the code of the innermost.
const NESTED_CLEANUP_LIMIT: u32 = 6;

#[derive(Default)]
pub(super) struct Cleanups {
    entries: Vec<Pending>,
    top: usize,
    /// The top when the innermost scope began. Entries above it run whatever branch is taken.
    floor: usize,
    declared: Vec<Local>,
    nesting: u32,
    /// Set while cleanup runs after which the frame goes on, whatever arrives.
    holds: bool,
}

struct Pending {
    cleanup: Cleanup,
    below: usize,
    /// Where the nearest handler keeps the exit in flight.
    exit: Local,
    policy: WaitPolicy,
    span: Span,
    unwinding: Option<BlockId>,
    /// The start of this cleanup on the way to each jump's target.
    jumping: SmallVec<[(BlockId, BlockId); 1]>,
}

#[derive(Clone)]
pub(super) enum Cleanup {
    Drop(Place),
    /// A `defer` or `finally`.
    Block(ExprId),
    EndShield,
    /// Calls one library function on normal exits, and another when unwinding.
    Call {
        normal: LangFn,
        unwinding: LangFn,
        arg: Option<Local>,
    },
    /// Unwinding stops here.
    Handler,
}

#[derive(Clone, Copy)]
pub(super) struct Scope {
    top: usize,
    outer_floor: usize,
    declared: usize,
    /// How many lines and variables the marks had when the scope began.
    marked: (usize, usize),
}

/// Where a `break`, `continue` or `return` goes, and the value that it brings.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub block: BlockId,
    pub value: Local,
    top: usize,
}

impl Default for Jump {
    fn default() -> Jump {
        Jump { block: ENTRY, value: VOID, top: 0 }
    }
}

impl Builder<'_> {
    pub(super) fn open_scope(&mut self) -> Scope {
        let cleanups = &mut self.cleanups;
        let outer_floor = std::mem::replace(&mut cleanups.floor, cleanups.top);
        let marked = (self.marks.lines.len(), self.marks.variables.len());
        Scope { top: cleanups.top, outer_floor, declared: cleanups.declared.len(), marked }
    }

    /// Runs the scope's cleanup. If that fails, `result` is dropped too.
    pub(super) fn close_scope(&mut self, scope: Scope, result: Local) {
        self.run_cleanups(scope, result);
        let dead = self.cleanups.declared.split_off(scope.declared);
        if !dead.is_empty() {
            self.emit(Statement::Dead(dead));
        }
        self.marks.lines.truncate(scope.marked.0);
        self.marks.variables.truncate(scope.marked.1);
        self.cleanups.floor = scope.outer_floor;
    }

    /// Ends a scope by handing its cleanup to the one around it.
    pub(super) fn merge_scope(&mut self, scope: Scope) {
        self.cleanups.floor = scope.outer_floor;
    }

    /// Runs the scope's cleanup on one branch; `restore` then prepares for the next.
    pub(super) fn run_cleanups(&mut self, scope: Scope, result: Local) {
        while self.cleanups.top != scope.top {
            self.run(self.cleanups.top, result);
        }
    }

    /// Drops the arms of a `select`, whose winner goes on whatever arrives meanwhile.
    pub(super) fn drop_losers(&mut self, arms: Scope, result: Local) {
        self.edge();
        self.cleanups.holds = true;
        self.run_cleanups(arms, result);
        self.cleanups.holds = false;
    }

    pub(super) fn pending(&self) -> usize {
        self.cleanups.top
    }

    pub(super) fn restore(&mut self, pending: usize) {
        self.cleanups.top = pending;
    }

    pub(super) fn scoped(&mut self, result: Local, inside: impl FnOnce(&mut Self)) {
        let scope = self.open_scope();
        inside(self);
        self.close_scope(scope, result);
    }

    pub(super) fn declare(&mut self, local: Local) {
        self.cleanups.declared.push(local);
    }

    pub(super) fn schedule(&mut self, cleanup: Cleanup) {
        if let Cleanup::Block(block) = cleanup {
            self.marks.in_cleanup.insert(block, self.marks.variables.len());
        }
        let Cleanups { entries, top, .. } = &mut self.cleanups;
        let exit = entries.get(*top).map_or(EXIT, |below| below.exit);
        let (policy, span) = (self.policy, self.span);
        entries.push(Pending { cleanup, below: *top, exit, policy, span, unwinding: None, jumping: SmallVec::new() });
        *top = entries.len() - 1;
    }

    pub(super) fn schedule_drop(&mut self, place: impl Into<Place>) {
        let place = place.into();
        if self.types.needs_drop(self.place_ty(&place)) {
            self.schedule(Cleanup::Drop(place));
        }
    }

    /// Makes the innermost scope the owner of a temporary that now has its value.
    pub(super) fn owned(&mut self, local: Local) -> Operand {
        self.schedule_drop(local);
        Operand::Move(local)
    }

    pub(super) fn push_handler(&mut self, block: BlockId, exit: Local) {
        self.schedule(Cleanup::Handler);
        let handler = &mut self.cleanups.entries[self.cleanups.top];
        (handler.unwinding, handler.exit) = (Some(block), exit);
    }

    /// The locals that will be dropped, last first, among what has been scheduled since `pending`.
    pub(super) fn scheduled_since(&self, pending: usize) -> Vec<Local> {
        let entries = &self.cleanups.entries;
        let above = std::iter::successors(Some(self.cleanups.top), |&at| Some(entries[at].below));
        let local = |at: usize| if let Cleanup::Drop(place) = &entries[at].cleanup { place.whole() } else { None };
        above.take_while(|&at| at != pending).filter_map(local).collect()
    }

    /// Forgets the drops of operands that are about to move, where that is cheap. It saves drop flags and blocks;
    /// the ownership pass would get the same behaviour without it.
    pub(super) fn consume(&mut self, operands: &[Operand]) {
        for operand in operands.iter().rev() {
            if let Operand::Move(local) = *operand {
                self.unschedule(local);
            }
        }
    }

    pub(super) fn unschedule(&mut self, local: Local) {
        let (mut at, mut above) = (self.cleanups.top, SmallVec::<[usize; 4]>::new());
        while at != self.cleanups.floor && above.len() < above.inline_size() {
            let entry = &self.cleanups.entries[at];
            let Cleanup::Drop(place) = &entry.cleanup else { return };
            if place.whole() == Some(local) {
                self.cleanups.top = entry.below;
                return above.iter().rev().for_each(|&kept| self.schedule(self.cleanups.entries[kept].cleanup.clone()));
            }
            above.push(at);
            at = entry.below;
        }
    }

    pub(super) fn jump_target(&mut self, value: Local) -> Jump {
        Jump { block: self.new_block(), value, top: self.cleanups.top }
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        let top = self.cleanups.top;
        let mut target = jump.block;
        while self.cleanups.top != jump.top {
            let at = self.cleanups.top;
            if let Some(&(_, shared)) = self.cleanups.entries[at].jumping.iter().find(|way| way.0 == jump.block) {
                target = shared;
                break;
            }
            let start = self.new_block();
            self.cleanups.entries[at].jumping.push((jump.block, start));
            self.goto(start);
            self.run(at, jump.value);
        }
        self.diverge(End::Goto(target));
        self.cleanups.top = top;
    }

    /// The unwind edge for what is built next.
    pub(super) fn edge(&mut self) -> Edge {
        let (top, block) = (self.cleanups.top, self.block);
        let mut missing = Vec::new();
        let mut at = top;
        while self.cleanups.entries[at].unwinding.is_none() {
            missing.push(at);
            at = self.cleanups.entries[at].below;
        }
        for at in missing.into_iter().rev() {
            self.block = self.new_block();
            self.cleanups.entries[at].unwinding = Some(self.block);
            self.run_unwinding(at);
        }
        (self.cleanups.top, self.block) = (top, block);
        let entry = &self.cleanups.entries[top];
        Edge { block: entry.unwinding.expect("just built"), exit: entry.exit, merges: false }
    }

    /// Pops one entry on a normal exit that carries `result`.
    fn run(&mut self, at: usize, result: Local) {
        let Pending { ref cleanup, below, policy, span, .. } = self.cleanups.entries[at];
        let (cleanup, outer_span) = (cleanup.clone(), std::mem::replace(&mut self.span, span));
        let path = match result {
            _ if self.cleanups.holds => Path::Held,
            RESULT => Path::Returning,
            _ => Path::Onward,
        };
        self.cleanups.top = below;
        self.with_policy(policy, |this| {
            // A generator's `RESULT` holds only what it last yielded.
            if this.body.machine.is_none() || result != RESULT {
                this.schedule_drop(result);
            }
            match cleanup {
                Cleanup::Drop(place) => this.drop_place(place, path),
                Cleanup::Block(block) => this.cleanup_block(block, path),
                Cleanup::EndShield => this.release(Path::Held),
                Cleanup::Call { normal, arg, .. } => this.call_lang_void(normal, arg.map(Operand::Read)),
                Cleanup::Handler => {}
            }
        });
        (self.cleanups.top, self.span) = (below, outer_span);
    }

    /// Writes one entry's cleanup for the exit in flight, given that of the entry below.
    fn run_unwinding(&mut self, at: usize) {
        let Pending { ref cleanup, below, exit, policy, span, .. } = self.cleanups.entries[at];
        let (cleanup, outer_span) = (cleanup.clone(), std::mem::replace(&mut self.span, span));
        let next = self.cleanups.entries[below].unwinding.expect("built from the bottom up");
        let joined = Edge { block: next, exit, merges: true };
        self.cleanups.top = below;
        self.with_policy(policy, |this| match cleanup {
            Cleanup::Drop(place) => this.drop_with(place, None, Path::Held, next, joined),
            other => {
                let (failed, later) = (this.new_block(), this.temporary(this.types.exit));
                this.push_handler(failed, later);
                match other {
                    Cleanup::Block(block) => this.cleanup_block(block, Path::Held),
                    Cleanup::Call { unwinding, arg, .. } => this.call_lang_void(unwinding, arg.map(Operand::Read)),
                    _ => this.release(Path::Held),
                }
                this.end(End::Goto(next), failed);
                this.end(End::Forward { exit: later, missed: Vec::new(), may_throw: true, unwind: joined }, next);
            }
        });
        self.span = outer_span;
    }

    fn cleanup_block(&mut self, block: ExprId, path: Path) {
        if self.cleanups.nesting == NESTED_CLEANUP_LIMIT {
            let message = format!("`defer` and `finally` blocks nest more than {NESTED_CLEANUP_LIMIT} deep");
            let error =
                Diagnostic::error(self.expr(block).span, message).help("move the inner cleanup into a function");
            return self.diagnostics.push(error);
        }
        self.cleanups.nesting += 1;
        let below = self.cleanups.top;
        self.emit(Statement::Hold);
        self.schedule(Cleanup::EndShield);
        self.as_written(block, |this| this.scoped(VOID, |this| this.discard(block)));
        self.cleanups.top = below;
        self.release(path);
        self.cleanups.nesting -= 1;
    }

    fn release(&mut self, path: Path) {
        let (next, unwind) = (self.new_block(), self.edge());
        let path = if self.policy.waits == Waits::Freely { path } else { Path::Held };
        self.end(End::Release { path, next, unwind }, next);
    }

    pub(super) fn drop_place(&mut self, place: Place, path: Path) {
        if self.types.needs_drop(self.place_ty(&place)) {
            let (next, unwind) = (self.new_block(), self.edge());
            self.drop_with(place, None, path, next, unwind);
        }
    }

    pub(super) fn drop_with(&mut self, place: Place, count: Option<Operand>, path: Path, next: BlockId, unwind: Edge) {
        let WaitPolicy { waits, drops_now } = self.policy;
        let style = DropStyle { now: drops_now };
        self.end(End::Drop(Box::new(Drop { place, count, style, waits, path, next, unwind })), next);
    }
}
