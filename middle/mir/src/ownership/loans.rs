//! Refuses any use of a place that clashes with a loan on it.
//!
//! A loan lasts while the local that holds it is in use. That one rule covers overlapping arguments, lent closures,
//! and the bindings of `match` and `for`. A `@Frame` holds its loans for as long as it exists, which `moves` knows.

use bide_syntax::{Diagnostic, Span};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::{solve_backward, union_over};
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

pub(super) struct Loans {
    /// The loans of each `Lent` or `Mut` local. It has several if it is bound in several places.
    by_holder: FxHashMap<Local, SmallVec<[Loan; 1]>>,
}

struct Loan {
    place: Place,
    exclusive: bool,
    span: Span,
}

/// One access to a place, with the source that it is blamed on.
#[derive(Clone, Copy)]
pub(super) struct Touch<'a> {
    pub place: &'a Place,
    pub access: Access,
    pub span: Span,
}

impl Loans {
    pub fn collect(body: &Body, order: &[BlockId]) -> Loans {
        let mut by_holder: FxHashMap<Local, SmallVec<[Loan; 1]>> = FxHashMap::default();
        for (statement, span) in order.iter().flat_map(|&block| &body.blocks[block].statements) {
            if let Statement::Bind { local, place, exclusive } = statement
                && place.local().is_some()
                && !place.path.contains(&Step::Deref)
            {
                by_holder.entry(*local).or_default().push(Loan {
                    place: place.clone(),
                    exclusive: *exclusive,
                    span: *span,
                });
            }
        }
        Loans { by_holder }
    }

    /// The locals that are wholly or partly on loan to `holder`.
    pub fn lent_to(&self, holder: Local) -> impl Iterator<Item = Local> {
        self.by_holder.get(&holder).into_iter().flatten().filter_map(|loan| loan.place.local())
    }

    pub fn check(&self, types: &Types, body: &Body, order: &[BlockId], diagnostics: &mut Vec<Diagnostic>) {
        if self.by_holder.is_empty() {
            return;
        }
        let successors = |block: BlockId| body.blocks[block].end.successors();
        let live_in = solve_backward(order, successors, |block, live| self.walk(body, block, live, |_, _| {}));
        for &block in order.iter().rev() {
            self.walk(body, block, &mut union_over(&live_in, successors(block)), |touch, live| {
                diagnostics.extend(live.iter().find_map(|holder| self.clash(types, body, touch, holder, None)));
            });
        }
    }

    /// Goes backward through a block, and shows `see` each access with the holders of loans that are live after it.
    fn walk(&self, body: &Body, block: BlockId, live: &mut IdSet<Local>, mut see: impl FnMut(Touch, &IdSet<Local>)) {
        let keep = |live: &mut IdSet<Local>, place: &Place| {
            let Some(local) = place.local().filter(|&local| body.locals[local].role != Role::Parameter) else { return };
            if body.locals[local].kind != LocalKind::Owned || body.locals[local].role == Role::Argument {
                body.with_ancestors(local, &mut |used| _ = self.by_holder.contains_key(&used) && live.insert(used));
            }
        };
        let block = &body.blocks[block];
        block.end.accesses(|place, access| see(Touch { place, access, span: block.span }, live));
        block.end.accesses(|place, _| keep(live, place));
        for (statement, span) in block.statements.iter().rev() {
            if let Statement::Bind { local, .. } = statement {
                live.remove(*local);
            }
            statement.accesses(|place, access| see(Touch { place, access, span: *span }, live));
            statement.accesses(|place, _| keep(live, place));
        }
    }

    /// Returns an error if `touch` breaks a loan that `holder` has. `frame` is the `@Frame` that it holds the loan for, if any.
    pub fn clash(
        &self,
        types: &Types,
        body: &Body,
        touch: Touch,
        holder: Local,
        frame: Option<Local>,
    ) -> Option<Diagnostic> {
        let verb = match touch.access {
            Access::Address => return None,
            Access::Read => "used",
            Access::Exclusive => "lent for writing",
            Access::Move => "moved",
            Access::Drop | Access::Write => "assigned",
        };
        let breaks =
            |loan: &&Loan| (loan.exclusive || touch.access != Access::Read) && loan.place.overlaps(touch.place);
        let loan = self.by_holder.get(&holder)?.iter().find(breaks)?;
        let (name, lent) = (body.describe(types, touch.place), body.describe(types, &loan.place));
        let how = if loan.exclusive { "lent for writing" } else { "lent" };
        let help = match (frame.map(|frame| &body.locals[frame].name), body.locals[holder].role) {
            (Some(frame), _) if frame.is_empty() => "all arms of a `select` count as one call".into(),
            (Some(frame), _) => format!("the loan lasts until the frame `{frame}` is awaited, cancelled or dropped"),
            (None, Role::Argument) => {
                "the arguments of a call, and the variables that its closures use, may not overlap if one is written; \
                 any two elements of a collection overlap"
                    .into()
            }
            (None, _) => "finish with the bindings of the `match` or `for` first".into(),
        };
        let error = Diagnostic::error(touch.span, format!("{name} cannot be {verb} while it is {how}"));
        Some(error.label(format!("{verb} here")).related(loan.span, format!("{lent} is {how} here")).help(help))
    }
}
