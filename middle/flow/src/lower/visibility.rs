//! Decides which variables a debugger may show at each mark: those that hold their whole value on every path to it.
//!
//! A variable that may not have been set yet is left out, since its name may still mean an outer one. One that has been
//! moved or dropped is listed without a value. So is a view of a place that has since been changed, which ownership
//! allows once the view has had its last use.

use bide_mir::graph::solve_forward;
use bide_mir::idset::IdSet;
use bide_mir::ir::*;
use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::Function;

/// The variables at one mark, each with whether its value can be shown.
pub(super) type Visible = Vec<(Local, bool)>;

#[derive(Clone, Copy, PartialEq, Eq)]
struct FaultId(u32);
entity_impl!(FaultId);

/// A reason not to show a variable.
#[derive(PartialEq)]
enum Fault {
    Unset,
    /// The part at this path holds no value.
    Empty(Vec<Step>),
}

struct Finder<'a, 'f, 'c, 'p> {
    function: &'a Function<'f, 'c, 'p>,
    faults: PrimaryMap<FaultId, Fault>,
    /// Has an entry for each variable that a mark lists. The first fault of each is `Unset`.
    faults_of: FxHashMap<Local, Vec<FaultId>>,
    /// For each local, the views of it and the places that they stand for.
    views: FxHashMap<Local, Vec<(Local, Place)>>,
    /// For each view, the locals that it is a view of.
    lenders: FxHashMap<Local, Vec<Local>>,
    exclusive: EntitySet<Local>,
    used_whole: EntitySet<Local>,
}

/// Gives what is visible at each mark, by its block and its index there. `order` has the live blocks, the entry first.
pub(super) fn at_marks(function: &Function, order: &[BlockId]) -> FxHashMap<(BlockId, usize), Visible> {
    let (faults, faults_of, views, lenders, exclusive, used_whole) = Default::default();
    let mut finder = Finder { function, faults, faults_of, views, lenders, exclusive, used_whole };
    finder.survey(order);
    let (body, mut at_entry) = (function.body, IdSet::default());
    for (_, faults) in finder.faults_of.iter().filter(|(local, _)| !body.params.contains(local)) {
        at_entry.insert(faults[0]);
    }
    let postorder: Vec<BlockId> = order.iter().rev().copied().collect();
    let at_start = solve_forward(&postorder, at_entry, |block, mut state, pass| {
        let Block { statements, end, .. } = &body.blocks[block];
        statements.iter().for_each(|(statement, _)| finder.step(statement, &mut state));
        end.accesses(|place, access| finder.access(place, access, &mut state));
        end.unwind().filter(|_| function.live_edges.contains(block)).into_iter().for_each(|it| pass(it.block, &state));
        end.call().into_iter().for_each(|call| finder.access(&call.dest.into(), Access::Write, &mut state));
        end.normal_successors().into_iter().for_each(|next| pass(next, &state));
    });
    let mut found = FxHashMap::default();
    for &block in order {
        let (Block { statements, end, .. }, mut state) = (&body.blocks[block], at_start[block].clone());
        for (index, (statement, _)) in statements.iter().enumerate() {
            if let Statement::Mark { is_stop, variables } = statement {
                let state = if *is_stop { state.clone() } else { finder.during(end, state.clone()) };
                found.insert((block, index), finder.visible(variables, &state));
            }
            finder.step(statement, &mut state);
        }
    }
    found
}

/// A take leaves an empty value behind, which is not the variable's, so it counts as a move.
fn accesses(function: &Function, statement: &Statement, mut visit: impl FnMut(&Place, Access)) {
    if let Statement::Assign(_, Rvalue::Take { place, unless }) = statement
        && function.may_take(unless)
    {
        visit(place, Access::Move);
    }
    statement.accesses(visit);
}

impl Finder<'_, '_, '_, '_> {
    /// Finds the variables, all the faults that they can have, and the views.
    fn survey(&mut self, order: &[BlockId]) {
        let (function, body) = (self.function, self.function.body);
        let statements = || order.iter().flat_map(|&block| &body.blocks[block].statements).map(|it| &it.0);
        for statement in statements() {
            match statement {
                Statement::Mark { variables, .. } => variables.iter().for_each(|&local| {
                    self.add_fault(local, Fault::Unset);
                    self.add_fault(local, Fault::Empty(Vec::new()));
                }),
                Statement::Bind { local, place, exclusive } => {
                    self.add_view(*local, place.clone());
                    self.exclusive.extend(exclusive.then_some(*local));
                }
                _ => {}
            }
        }
        for (local, decl) in &body.locals {
            for &parent in &decl.parents {
                if !self.lenders.get(&local).is_some_and(|lenders| lenders.contains(&parent)) {
                    self.add_view(local, parent.into());
                }
            }
        }
        let mut note = |place: &Place, access| {
            let Some(local) = place.local().filter(|local| self.faults_of.contains_key(local)) else { return };
            if matches!(access, Access::Move | Access::Drop) {
                self.add_fault(local, Fault::Empty(place.path.to_vec()));
            }
            self.used_whole.extend(place.whole().filter(|_| access != Access::Address));
        };
        statements().for_each(|statement| accesses(function, statement, &mut note));
        order.iter().for_each(|&block| body.blocks[block].end.accesses(&mut note));
    }

    fn add_fault(&mut self, local: Local, fault: Fault) {
        let known = self.faults_of.entry(local).or_default();
        if known.iter().all(|&id| self.faults[id] != fault) {
            known.push(self.faults.push(fault));
        }
    }

    fn add_view(&mut self, view: Local, place: Place) {
        let Some(lender) = place.local() else { return };
        self.lenders.entry(view).or_default().push(lender);
        self.views.entry(lender).or_default().push((view, place));
    }

    fn step(&self, statement: &Statement, state: &mut IdSet<FaultId>) {
        accesses(self.function, statement, |place, access| self.access(place, access, state));
        match statement {
            Statement::Bind { local, .. } | Statement::Adopt(local) => self.fill(*local, &[], state),
            Statement::Forget(local) => self.end(*local, state),
            Statement::Dead(locals) => locals.iter().for_each(|&local| self.end(local, state)),
            _ => {}
        }
    }

    fn end(&self, local: Local, state: &mut IdSet<FaultId>) {
        self.empty(local, &[], state);
        self.disturb(&local.into(), state);
    }

    fn access(&self, place: &Place, access: Access, state: &mut IdSet<FaultId>) {
        let (Some(local), types) = (place.local(), self.function.cx.types) else { return };
        match access {
            Access::Read | Access::Address => return,
            Access::Write => self.fill(local, &place.path, state),
            Access::Exclusive => {}
            Access::Move | Access::Drop => {
                let ty = self.function.concrete.fill(self.function.body.place_ty(types, place));
                if !types.needs_drop(ty) && !types.moves(ty) {
                    return;
                }
                self.empty(local, &place.path, state);
            }
        }
        self.disturb(place, state);
    }

    fn faults_of(&self, local: Local) -> impl Iterator<Item = FaultId> {
        self.faults_of.get(&local).into_iter().flatten().copied()
    }

    fn fill(&self, local: Local, path: &[Step], state: &mut IdSet<FaultId>) {
        let is_mended = |&id: &FaultId| match &self.faults[id] {
            Fault::Unset => path.is_empty(),
            Fault::Empty(part) => part.starts_with(path),
        };
        self.faults_of(local).filter(is_mended).for_each(|id| state.remove(id));
    }

    fn empty(&self, local: Local, path: &[Step], state: &mut IdSet<FaultId>) {
        let is_caused = |&id: &FaultId| matches!(&self.faults[id], Fault::Empty(part) if part == path);
        self.faults_of(local).filter(is_caused).for_each(|id| _ = state.insert(id));
    }

    /// Ends the views of a place that changes, and the views of those.
    fn disturb(&self, place: &Place, state: &mut IdSet<FaultId>) {
        let (mut work, mut seen) = (vec![place.clone()], FxHashSet::default());
        while let Some(changed) = work.pop() {
            for (view, viewed) in changed.local().and_then(|local| self.views.get(&local)).into_iter().flatten() {
                if viewed.overlaps(&changed) && seen.insert(*view) && !self.is_self_contained(*view) {
                    self.empty(*view, &[], state);
                    work.push((*view).into());
                }
            }
        }
    }

    /// Whether a view is a copy of a small value that points to nothing.
    fn is_self_contained(&self, view: Local) -> bool {
        let (cx, ty) = (&self.function.cx, self.function.ty(view));
        let is_copy = self.function.body.locals[view].kind == LocalKind::Lent && cx.layout(ty).scalars.is_some();
        is_copy && self.faults_of.contains_key(&view) && !cx.types.needs_drop(ty)
    }

    /// While a callee runs, it has what was moved to it, and may be halfway through changing what it can write.
    fn during(&self, end: &End, mut state: IdSet<FaultId>) -> IdSet<FaultId> {
        let (mut work, mut seen) = (Vec::new(), FxHashSet::default());
        end.accesses(|place, access| {
            self.access(place, access, &mut state);
            work.extend(place.local().map(|local| (local, false)));
        });
        while let Some((local, is_written)) = work.pop() {
            if seen.insert((local, is_written)) {
                if is_written {
                    self.empty(local, &[], &mut state);
                }
                let writes = is_written || self.exclusive.contains(local);
                work.extend(self.lenders.get(&local).into_iter().flatten().map(|&lender| (lender, writes)));
            }
        }
        state
    }

    fn visible(&self, variables: &[Local], state: &IdSet<FaultId>) -> Visible {
        let (body, mut names) = (self.function.body, FxHashSet::default());
        let is_set = |local: &Local| !state.contains(self.faults_of[local][0]);
        let innermost =
            variables.iter().copied().filter(is_set).filter(|&local| names.insert(&body.locals[local].name));
        let has_value = |local| self.can_be_shown(local) && self.faults_of(local).all(|id| !state.contains(id));
        let mut visible: Visible = innermost.map(|local| (local, has_value(local))).collect();
        visible.reverse();
        visible
    }

    fn can_be_shown(&self, local: Local) -> bool {
        let (types, decl) = (self.function.cx.types, &self.function.body.locals[local]);
        // A closure that names only some fields of a variable has no claim on the others, which may be gone.
        let is_whole = decl.role != Role::Capture || self.used_whole.contains(local);
        // The bits of a closure, a generator or a task would tell a reader nothing.
        is_whole && types.facts(self.function.ty(local)).carries.is_none()
    }
}
