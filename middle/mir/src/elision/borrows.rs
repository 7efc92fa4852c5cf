//! Borrows a value in place of copying it, where its source stays as it is for as long as the copy is used.
//!
//! A borrowed local is neither counted nor dropped. It may be set many times, and from other borrowed locals, as a cursor
//! down a tree is. Its *roots* are the places that keep its value alive; a read-only parameter, a global or a constant
//! needs none. Where it is given away, a real copy is made at that moment.
//!
//! The search is optimistic. It starts from every local that is set only by copies and moves, and strikes out candidates
//! until those that remain obey the rules.

use bide_types::lang::LangFn;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::calls::GetterCall;
use super::destinations::Destinations;
use crate::aliases::Aliases;
use crate::graph::{solve_backward, union_over};
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

/// A candidate that is struck out becomes a root of those that were copied from it, so the search must go round again.
/// A body that needs more rounds than this, or has more assignments to candidates, borrows nothing.
const MOST_BORROW_ROUNDS: usize = 8;
const MOST_BORROWS: usize = 2000;

type Roots = FxHashMap<Local, Vec<Place>>;

/// One assignment to a candidate.
struct Assignment {
    dest: Local,
    source: Source,
}

enum Source {
    Copied(Place),
    Moved(Place),
    /// A value that holds nothing counted, such as `None` or a string literal.
    Uncounted,
    /// A list of constants, which can be read in static memory.
    ConstantList,
    /// The slice that a call returns, which lies inside these arguments.
    Slice(Vec<Place>),
}

/// One move out of a local.
struct MoveOut {
    from: Local,
    /// The local that receives it, if that may be borrowed.
    into: Option<Local>,
}

struct Search<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    postorder: &'a [BlockId],
    aliases: &'a Aliases,
    conventions: &'a Conventions,
    getter_calls: FxHashMap<Local, &'a GetterCall>,
    candidates: IdSet<Local>,
    assignments: Vec<Assignment>,
    moves: Vec<MoveOut>,
    /// The slices of locals. One that is not borrowed is as good as a move, since it can cut the buffer of an owner.
    slicings: Vec<MoveOut>,
}

/// Adds the roots of each borrowed local to `aliases`.
pub(super) fn borrow_copies(
    types: &Types,
    body: &mut Body,
    aliases: &mut Aliases,
    conventions: &Conventions,
    getter_calls: &[GetterCall],
) {
    let postorder = &body.postorder();
    let getter_calls = getter_calls.iter().map(|call| (call.result, call)).collect();
    let (candidates, assignments, moves, slicings) = Default::default();
    let search =
        Search { types, body, postorder, aliases, conventions, getter_calls, candidates, assignments, moves, slicings };
    let Some((borrowed, roots)) = search.run() else { return };
    borrowed.iter().for_each(|local| body.locals[local].kind = LocalKind::Borrowed);
    rewrite(body, postorder, &borrowed, |call| builds_constant_list(types, call));
    for (local, roots) in roots {
        roots.into_iter().for_each(|root| aliases.add(local, root));
    }
}

impl Source {
    fn of(rvalue: &Rvalue) -> Option<Source> {
        match rvalue {
            Rvalue::Copy(place) => Some(Source::Copied(place.clone())),
            Rvalue::Move(place) => Some(Source::Moved(place.clone())),
            &Rvalue::Use(Operand::Move(local)) => Some(Source::Moved(local.into())),
            Rvalue::Use(Operand::Const(Const::Str(_))) => Some(Source::Uncounted),
            Rvalue::Aggregate(_, fields) if fields.is_empty() => Some(Source::Uncounted),
            _ => None,
        }
    }

    fn places(&self) -> &[Place] {
        match self {
            Source::Copied(place) | Source::Moved(place) => std::slice::from_ref(place),
            Source::Slice(args) => args,
            Source::Uncounted | Source::ConstantList => &[],
        }
    }
}

fn builds_constant_list(types: &Types, call: &Call) -> bool {
    matches!(call.args.first(), Some(Operand::Const(Const::Elements(..))))
        && call.target.is_lang(types, LangFn::ListFromRaw)
}

/// Whether a statement only looks at what it reads, and so neither takes it over nor keeps a way to write it.
fn only_looks(types: &Types, body: &Body, statement: &Statement) -> bool {
    match statement {
        Statement::Assign(_, Rvalue::Bits(place)) => !types.needs_drop(body.place_ty(types, place)),
        Statement::Assign(_, rvalue) => matches!(rvalue, Rvalue::Copy(_) | Rvalue::Borrow(_) | Rvalue::Tag(_)),
        _ => true,
    }
}

impl Search<'_> {
    /// Returns the locals that can be borrowed, if there are any, and their roots.
    fn run(mut self) -> Option<(IdSet<Local>, Roots)> {
        self.collect();
        if self.candidates.is_empty() || self.assignments.len() > MOST_BORROWS {
            return None;
        }
        let destinations = self.slices().next().map(|_| Destinations::of(self.body, self.postorder));
        for _ in 0..MOST_BORROW_ROUNDS {
            self.strike_out_unfit(destinations.as_ref());
            let roots = self.roots();
            let disturbed = self.disturbed(&roots);
            if disturbed.is_empty() {
                return (!self.candidates.is_empty()).then_some((self.candidates, roots));
            }
            disturbed.iter().for_each(|local| self.candidates.remove(local));
        }
        None
    }

    /// Finds the locals that are set only by copies and moves, and are never written in place.
    fn collect(&mut self) {
        let Search { types, body, aliases, conventions, assignments, moves, slicings, .. } = self;
        let mut unfit: IdSet<Local> = body.params.iter().chain(&body.captures).copied().chain([RESULT, EXIT]).collect();
        let may_borrow = |local: Local| {
            let decl = &body.locals[local];
            decl.kind == LocalKind::Owned && types.is_plain_memory(decl.ty) && !aliases.has_hidden_uses(body, local)
        };
        let source_of_call = |call: &Call| {
            let convention = call.target.def().and_then(|def| conventions.get(def));
            if convention.is_some_and(|convention| convention.result == Returned::Slice) {
                return Some(Source::Slice(call.args.iter().filter_map(Operand::local).map(Place::from).collect()));
            }
            builds_constant_list(types, call).then_some(Source::ConstantList)
        };
        for point in self.postorder.iter().flat_map(|&block| body.points(block)) {
            let statement = body.statement_at(point);
            let (dest, source) = match (statement, body.end_at(point)) {
                (Some(Statement::Assign(dest, rvalue)), _) => (dest.whole(), Source::of(rvalue)),
                (Some(&Statement::Adopt(local) | &Statement::Forget(local)), _) => {
                    unfit.insert(local);
                    continue;
                }
                (_, Some(End::Call(call))) if may_borrow(call.dest) => (Some(call.dest), source_of_call(call)),
                _ => (None, None),
            };
            let into = dest.filter(|&dest| source.is_some() && may_borrow(dest));
            assignments.extend(into.zip(source).map(|(dest, source)| Assignment { dest, source }));
            if let Some(sliced) = body.end_at(point).and_then(|end| super::takes::sliced_operand(types, body, end)) {
                slicings.extend(aliases.resolve(body, &sliced.into()).local().map(|from| MoveOut { from, into }));
            }
            let looks = statement.is_none_or(|statement| only_looks(types, body, statement));
            body.accesses(point, |place, access| match (place.local(), access) {
                (Some(from), Access::Move) => moves.push(MoveOut { from, into }),
                (Some(_), Access::Read) if looks => {}
                (Some(local), Access::Write) if into == Some(local) => {}
                (Some(_), Access::Drop) | (None, _) => {}
                (Some(local), _) => _ = unfit.insert(local),
            });
        }
        self.candidates = self.assignments.iter().map(|it| it.dest).filter(|&local| !unfit.contains(local)).collect();
        let from_candidate = |moved: &MoveOut| self.candidates.contains(moved.from);
        self.moves = std::mem::take(&mut self.moves).into_iter().filter(from_candidate).collect();
    }

    fn is_candidate(&self, place: &Place) -> bool {
        place.local().is_some_and(|local| self.candidates.contains(local))
    }

    fn assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().filter(|assignment| self.candidates.contains(assignment.dest))
    }

    /// The candidates that are set to slices.
    fn slices(&self) -> impl Iterator<Item = Local> {
        self.assignments().filter(|it| matches!(it.source, Source::Slice(_))).map(|it| it.dest)
    }

    /// Strikes out the candidates that cannot be borrowed whatever happens to their roots, and those that gain nothing.
    fn strike_out_unfit(&mut self, destinations: Option<&Destinations>) {
        loop {
            let given_away = self.given_away();
            let kept = destinations.map(|it| it.kept(self.slices().collect(), &self.candidates, self.conventions));
            let is_fit = |&Assignment { dest, ref source }: &Assignment| match source {
                Source::Uncounted => true,
                // Whoever it is given to may write it, and would then pay for a copy that is no cheaper.
                Source::ConstantList => !given_away.contains(dest),
                Source::Moved(place) => self.is_candidate(place),
                Source::Copied(place) => self.is_stable(place) && !(given_away.contains(dest) && self.may_take(place)),
                Source::Slice(args) => {
                    args.iter().all(|arg| self.is_stable(arg)) && !kept.as_ref().is_some_and(|kept| kept.contains(dest))
                }
            };
            let mut unfit: Vec<Local> = self.assignments().filter(|it| !is_fit(it)).map(|it| it.dest).collect();
            if unfit.is_empty() {
                unfit = self.pointless();
            }
            if unfit.is_empty() {
                return;
            }
            unfit.into_iter().for_each(|local| self.candidates.remove(local));
        }
    }

    /// Returns the candidates that are moved to something that owns, perhaps by way of other candidates.
    fn given_away(&self) -> IdSet<Local> {
        let (mut found, mut again) = (IdSet::default(), true);
        while std::mem::take(&mut again) {
            let moves = self.moves.iter().rev().chain(&self.slicings);
            for moved in moves.filter(|moved| self.candidates.contains(moved.from)) {
                if moved.into.is_none_or(|into| !self.candidates.contains(into) || found.contains(into)) {
                    again |= found.insert(moved.from);
                }
            }
        }
        found
    }

    /// Returns the candidates whose borrowing would spare no copy: a temporary that goes straight to an owner, and locals
    /// that only pass uncounted values among themselves. Giving the latter away would even add a copy.
    fn pointless(&self) -> Vec<Local> {
        let spares_copy = |it: &&Assignment| !matches!(it.source, Source::Uncounted | Source::Moved(_));
        let (mut useful, mut again) =
            (self.assignments().filter(spares_copy).map(|it| it.dest).collect::<IdSet<_>>(), true);
        let between_candidates = |moved: &MoveOut| moved.into.filter(|&into| self.candidates.contains(into));
        while std::mem::take(&mut again) {
            for moved in self.moves.iter().rev() {
                if let Some(into) = between_candidates(moved)
                    && (useful.contains(moved.from) || useful.contains(into))
                {
                    again |= useful.insert(moved.from) | useful.insert(into);
                }
            }
        }
        for moved in &self.moves {
            if between_candidates(moved).is_none() && self.body.locals[moved.from].name.is_empty() {
                useful.remove(moved.from);
            }
        }
        self.candidates.iter().filter(|&local| !useful.contains(local)).collect()
    }

    /// Whether a copy of this place might take its value instead. That beats borrowing if the copy is given away, since
    /// its new owner can then write it in place.
    fn may_take(&self, place: &Place) -> bool {
        if let Some(call) = place.whole().and_then(|local| self.getter_calls.get(&local)) {
            return call.alike_args.iter().any(|&arg| self.may_take(&arg.into()));
        }
        self.aliases.exclusive_place(self.types, self.body, place).is_some_and(|place| !self.is_candidate(&place))
    }

    /// Whether every change to the place shows in this body as an access to it, or to a place that it is lent from.
    fn is_stable(&self, place: &Place) -> bool {
        let mut is_stable = !place.path.contains(&Step::Deref);
        self.aliases.visit(self.body, place, &mut |lender| {
            let Some((local, decl)) = lender.local().map(|local| (local, &self.body.locals[local])) else { return };
            let is_raw = self.aliases.bindings(local).iter().any(|bound| bound.path.contains(&Step::Deref));
            is_stable &= !decl.pinned && (!is_raw || matches!(decl.role, Role::Element | Role::Capture));
        });
        is_stable
    }

    fn roots(&self) -> Roots {
        let (mut roots, mut again) = (Roots::default(), true);
        let may_change = |local: Local| {
            let decl = &self.body.locals[local];
            matches!(decl.kind, LocalKind::Owned | LocalKind::Mut) && self.types.needs_drop(decl.ty)
        };
        while std::mem::take(&mut again) {
            for Assignment { dest, source } in self.assignments() {
                let mut found = Vec::new();
                for place in source.places() {
                    self.aliases.visit(self.body, place, &mut |lender| match lender.local() {
                        Some(local) if self.candidates.contains(local) => {
                            found.extend(roots.get(&local).into_iter().flatten().cloned())
                        }
                        Some(local) if may_change(local) => found.push(lender.clone()),
                        _ => {}
                    });
                }
                for root in found {
                    let known = roots.entry(*dest).or_default();
                    if !known.contains(&root) {
                        known.push(root);
                        again = true;
                    }
                }
            }
        }
        roots
    }

    /// Returns the candidates that are live while one of their roots may be written, moved or dropped.
    fn disturbed(&self, roots: &Roots) -> IdSet<Local> {
        let mut found = IdSet::default();
        if roots.is_empty() {
            return found;
        }
        let successors = |block: BlockId| self.body.blocks[block].end.successors();
        let live_in =
            solve_backward(self.postorder, successors, |block, live| self.walk(block, live, roots, |_, _| {}));
        for &block in self.postorder {
            self.walk(block, &mut union_over(&live_in, successors(block)), roots, |changed, live| {
                let is_hit = |local: &Local| roots[local].iter().any(|root| root.overlaps(changed));
                live.iter().filter(is_hit).for_each(|local| _ = found.insert(local));
            });
        }
        found
    }

    /// Goes backward through a block, and shows `see` each place that may change, with the candidates that are live then.
    fn walk(&self, block: BlockId, live: &mut IdSet<Local>, roots: &Roots, mut see: impl FnMut(&Place, &IdSet<Local>)) {
        let Search { types, body, .. } = self;
        for point in body.points(block).rev() {
            let mut accesses = SmallVec::<[(Place, Access); 4]>::new();
            body.accesses(point, |place, access| accesses.push((place.clone(), access)));
            for (place, access) in accesses.iter().rev() {
                match (place.whole(), access) {
                    (Some(local), Access::Write) if roots.contains_key(&local) => live.remove(local),
                    (_, Access::Drop) if self.is_candidate(place) => {}
                    _ => self.aliases.visit(body, place, &mut |used| {
                        if let Some(local) = used.local().filter(|local| roots.contains_key(local)) {
                            live.insert(local);
                        }
                    }),
                }
            }
            if live.is_empty() {
                continue;
            }
            let only_reads = |place: &Place| match body.statement_at(point) {
                Some(statement) => only_looks(types, body, statement),
                // An argument that is lent for writing is passed as if it were read.
                None => place.local().is_none_or(|local| body.locals[local].kind != LocalKind::Mut),
            };
            let changes = accesses.iter().filter(|(place, access)| *access != Access::Read || !only_reads(place));
            changes.for_each(|(place, _)| see(place, live));
        }
    }
}

/// Rewrites the assignments, moves and drops of `borrowed`, which have just become borrowed locals. A call for which
/// `wraps_arguments` holds makes a list of the items at an address, and becomes a list that points at those items.
pub(super) fn rewrite(
    body: &mut Body,
    postorder: &[BlockId],
    borrowed: &IdSet<Local>,
    wraps_arguments: impl Fn(&Call) -> bool,
) {
    let is_borrowed = |place: &Place| place.local().is_some_and(|local| borrowed.contains(local));
    for &block in postorder {
        for (mut statement, span) in std::mem::take(&mut body.blocks[block].statements) {
            let mut copies = Vec::new();
            if let Statement::Assign(dest, rvalue) = &mut statement {
                match (is_borrowed(dest), Source::of(rvalue)) {
                    (true, Some(Source::Copied(place) | Source::Moved(place))) => *rvalue = Rvalue::Borrow(place),
                    (true, _) => rvalue.operands_mut().iter_mut().for_each(|operand| *operand = operand.lent()),
                    (false, Some(Source::Moved(place))) if is_borrowed(&place) && dest.path.is_empty() => {
                        *rvalue = Rvalue::Copy(place);
                    }
                    (false, _) => copies = copy_given_away(body, rvalue.operands_mut(), borrowed),
                }
            }
            let dead = (!copies.is_empty()).then(|| Statement::Dead(copies.iter().map(|copy| copy.dest).collect()));
            let statements = copies.iter().map(LateCopy::statement).chain([statement]).chain(dead);
            body.blocks[block].statements.extend(statements.map(|statement| (statement, span)));
        }
        let mut end = std::mem::replace(&mut body.blocks[block].end, End::Unreachable);
        for copy in copy_given_away(body, end.operands_mut(), borrowed) {
            body.append(block, copy.statement());
            end.normal_successors().into_iter().for_each(|next| body.end_scope_at(next, copy.dest));
        }
        body.blocks[block].end = match end {
            End::Drop(drop) if is_borrowed(&drop.place) => End::Goto(drop.next),
            End::Call(call) if borrowed.contains(call.dest) && wraps_arguments(&call) => {
                body.append(block, Statement::Assign(call.dest.into(), Rvalue::Aggregate(0, call.args)));
                End::Goto(call.next)
            }
            other => other,
        };
    }
}

/// The copy of a borrowed local that is made where it is given away.
struct LateCopy {
    dest: Local,
    source: Local,
}

impl LateCopy {
    fn statement(&self) -> Statement {
        Statement::Assign(self.dest.into(), Rvalue::Copy(self.source.into()))
    }
}

/// Makes each operand that moves one of `borrowed` move a copy instead, and returns the copies that must be made.
fn copy_given_away(body: &mut Body, operands: &mut [Operand], borrowed: &IdSet<Local>) -> Vec<LateCopy> {
    let mut copies = Vec::new();
    for operand in operands {
        if let Operand::Move(source) = *operand
            && borrowed.contains(source)
        {
            let dest = body.new_temporary(body.locals[source].ty, LocalKind::Owned);
            copies.push(LateCopy { dest, source });
            *operand = Operand::Move(dest);
        }
    }
    copies
}
