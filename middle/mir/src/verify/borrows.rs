//! Checks the rules of `LocalKind::Borrowed`:
//!
//! 1. A borrowed local is only read. It is never dropped, moved, written in part, or stored in something that owns.
//! 2. It is never used after a place that it was borrowed from has been written, moved or dropped.
//! 3. A slice in place is never copied, and is lent only to parameters that obey the same rule.
//! 4. A borrowed result is borrowed only from what outlives the call.
//!
//! Copy elision reasons backward, from where each local is live. This is a forward analysis of what each local may hold.

use bide_types::lang::Hook;
use cranelift_entity::{EntityRef, entity_impl};
use rustc_hash::FxHashMap;

use super::lenders::Lenders;
use super::{Checked, Fault, in_block, require};
use crate::graph::solve_forward;
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

/// Something that may be true of the value in a borrowed local.
#[derive(Clone, PartialEq)]
enum Fact {
    BorrowedFrom(Place),
    /// A place that it was borrowed from has changed.
    Stale,
    Slice,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct FactId(u32);
entity_impl!(FactId);

type State = IdSet<FactId>;

struct Checker<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    lenders: &'a Lenders<'a>,
    conventions: &'a Conventions,
    own: &'a Convention,
    /// Each fact that has come up, with the local that it is about.
    facts: Vec<(Local, Fact)>,
    by_holder: FxHashMap<Local, Vec<FactId>>,
    by_source: FxHashMap<Local, Vec<FactId>>,
}

pub(super) fn check(
    types: &Types,
    def: &Def,
    body: &Body,
    postorder: &[BlockId],
    lenders: &Lenders,
    conventions: &Conventions,
) -> Result<(), Fault> {
    let (declared, (facts, by_holder, by_source)) = (Convention::default(), Default::default());
    let own = conventions.get(def).unwrap_or(&declared);
    let mut checker = Checker { types, body, lenders, conventions, own, facts, by_holder, by_source };
    in_block(ENTRY, checker.check_receiver(RESULT, own.result))?;
    let at_entry = own.accepts_slices.iter().map(|&position| checker.id(body.params[position], Fact::Slice)).collect();
    let mut outcome = Ok(());
    solve_forward(postorder, at_entry, |block, mut state, pass_on| {
        let checked = body.points(block).try_for_each(|point| checker.instruction(point, &mut state));
        if outcome.is_ok() {
            outcome = in_block(block, checked);
        }
        let end = &body.blocks[block].end;
        end.unwind().into_iter().for_each(|edge| pass_on(edge.block, &state));
        end.call().into_iter().for_each(|call| checker.receive_result(call, &mut state));
        end.normal_successors().into_iter().for_each(|next| pass_on(next, &state));
    });
    outcome
}

impl Checker<'_> {
    fn instruction(&mut self, point: Point, state: &mut State) -> Checked {
        let mut accesses = Vec::new();
        self.body.accesses(point, |place, access| accesses.push((place.clone(), access)));
        match (self.body.statement_at(point), self.body.end_at(point)) {
            (Some(statement), _) => self.statement(statement, &accesses, state),
            (_, Some(end)) => self.end(end, &accesses, state),
            _ => unreachable!("a point is a statement or an end"),
        }
    }

    fn statement(&mut self, statement: &Statement, accesses: &[(Place, Access)], state: &mut State) -> Checked {
        let borrower = match statement {
            Statement::Assign(dest, value) if self.is_borrowed(dest) => Some((dest, value)),
            Statement::Assign(dest, Rvalue::Borrow(_)) => {
                return Err(format!("{dest} borrows, but is no borrowed local"));
            }
            _ => None,
        };
        let is_loan = matches!(statement, Statement::Bind { .. });
        let only_looks = is_loan || matches!(statement, Statement::Assign(_, Rvalue::Copy(_) | Rvalue::Tag(_)));
        let sources = &accesses[..accesses.len() - usize::from(borrower.is_some())];
        for (place, access) in sources {
            self.check_use(place, *access, state)?;
            let is_kept = self.is_borrowed(place) && !only_looks && borrower.is_none() && self.needs_drop(place);
            require(!is_kept, || format!("{place} is only borrowed, but its bits are kept"))?;
            let may_be_slice = borrower.is_some() || (is_loan && *access == Access::Read);
            require(may_be_slice || !self.is_slice(place, state), || format!("the slice {place} is copied or kept"))?;
        }
        for (place, _) in sources.iter().filter(|(_, access)| *access != Access::Read) {
            self.change(place, state);
        }
        borrower.map_or(Ok(()), |(dest, value)| self.borrow(dest, value, sources, state))
    }

    fn borrow(&mut self, dest: &Place, value: &Rvalue, sources: &[(Place, Access)], state: &mut State) -> Checked {
        let local = dest.whole().ok_or_else(|| format!("{dest} is only borrowed, but is written in part"))?;
        let facts = self.types.facts(self.body.locals[local].ty);
        require(!facts.observable, || format!("{dest} is borrowed, but its drop is observable"))?;
        let is_uncounted = match value {
            Rvalue::Borrow(source) => {
                require(self.is_in_sight(source), || format!("{source} is borrowed, but a raw pointer may change it"))?;
                true
            }
            Rvalue::Use(Operand::Const(_)) => true,
            Rvalue::Aggregate(_, fields) => {
                let owns = |(place, _): &(Place, Access)| self.needs_drop(place) && !self.is_borrowed(place);
                !sources.iter().any(owns) && (fields.is_empty() || !facts.boxed)
            }
            _ => false,
        };
        require(is_uncounted, || format!("{dest} is only borrowed, but is given a value that needs an owner"))?;
        let mut inherited = self.inherited(sources.iter().map(|source| source.0.clone()), state);
        if sources.iter().any(|(place, _)| self.is_slice(place, state)) {
            require(matches!(value, Rvalue::Borrow(_)), || format!("a slice is stored inside {dest}"))?;
            inherited.push(Fact::Slice);
        }
        self.set(local, inherited, state);
        Ok(())
    }

    /// Whether each change to a place must show as an access in this body. The library vouches for what its getters read.
    fn is_in_sight(&self, place: &Place) -> bool {
        if self.body.uses_pointers {
            return self.own.result == Returned::Borrowed;
        }
        !place.path.contains(&Step::Deref)
    }

    fn end(&mut self, end: &End, accesses: &[(Place, Access)], state: &mut State) -> Checked {
        // The last access of a call writes its result, which `receive_result` deals with.
        let accesses = &accesses[..accesses.len() - usize::from(end.call().is_some())];
        // A callee may write a `mut` argument before it reads a borrowed one, so the changes come first.
        for (place, access) in accesses {
            let is_mut = place.local().is_some_and(|local| self.body.locals[local].kind == LocalKind::Mut);
            if *access != Access::Read || is_mut {
                self.change(place, state);
            }
        }
        accesses.iter().try_for_each(|(place, access)| self.check_use(place, *access, state))?;
        match end {
            End::Call(call) => self.call(call, state),
            End::Return if self.is_borrowed(&RESULT.into()) => self.check_result(state),
            _ => accesses.iter().try_for_each(|(place, _)| {
                require(!self.is_slice(place, state), || format!("the slice {place} is kept"))
            }),
        }
    }

    fn call(&self, call: &Call, state: &State) -> Checked {
        let convention = call.target.def().and_then(|def| self.conventions.get(def));
        let copies_items = call.target.def().is_some_and(|def| def.is_hook(self.types, Hook::CopySlice));
        for (position, arg) in call.args.iter().enumerate() {
            let is_slice = arg.local().is_some_and(|local| self.is_slice(&local.into(), state));
            let is_accepted = copies_items || convention.is_some_and(|it| it.accepts_slices.contains(&position));
            require(!is_slice || is_accepted, || format!("the slice {arg} goes to a parameter that may copy it"))?;
        }
        self.check_receiver(call.dest, convention.map_or(Returned::Owned, |it| it.result))
    }

    fn check_receiver(&self, local: Local, result: Returned) -> Checked {
        let agrees = self.is_borrowed(&local.into()) == (result != Returned::Owned);
        require(agrees, || format!("{local} and the function that returns it disagree on who owns it"))
    }

    fn receive_result(&mut self, call: &Call, state: &mut State) {
        if !self.is_borrowed(&call.dest.into()) {
            return self.change(&call.dest.into(), state);
        }
        let mut facts = self.inherited(call.args.iter().filter_map(Operand::local).map(Place::from), state);
        let convention = call.target.def().and_then(|def| self.conventions.get(def));
        facts.extend(convention.is_some_and(|it| it.result == Returned::Slice).then_some(Fact::Slice));
        self.set(call.dest, facts, state);
    }

    fn check_result(&self, state: &State) -> Checked {
        self.facts_of(RESULT, state).try_for_each(|fact| match fact {
            Fact::Slice => require(self.own.result == Returned::Slice, || "a slice is returned".into()),
            Fact::BorrowedFrom(place) => Err(format!("the result is borrowed from {place}, which does not outlive it")),
            Fact::Stale => Err("the result is borrowed from a place that has changed".into()),
        })
    }

    fn check_use(&self, place: &Place, access: Access, state: &State) -> Checked {
        let is_read = access == Access::Read || !self.is_borrowed(place);
        require(is_read, || format!("{place} is only borrowed, so it allows no access of the kind {access:?}"))?;
        self.lenders.chain(place).iter().filter_map(Place::local).try_for_each(|local| {
            let is_stale = self.facts_of(local, state).any(|fact| *fact == Fact::Stale);
            require(!is_stale, || format!("{local} is used after a place that it is borrowed from has changed"))
        })
    }

    /// Makes stale each value that is borrowed from `place`.
    fn change(&mut self, place: &Place, state: &mut State) {
        let held = place.local().and_then(|local| self.by_source.get(&local)).into_iter().flatten();
        let is_hit = |id: &FactId| {
            state.contains(*id) && matches!(&self.facts[id.index()].1, Fact::BorrowedFrom(from) if from.overlaps(place))
        };
        for id in held.copied().filter(is_hit).collect::<Vec<_>>() {
            state.insert(self.id(self.facts[id.index()].0, Fact::Stale));
        }
    }

    /// Returns what a value that is borrowed from these places is borrowed from in the end.
    fn inherited(&self, sources: impl Iterator<Item = Place>, state: &State) -> Vec<Fact> {
        let mut facts = Vec::new();
        for place in sources.flat_map(|source| self.lenders.chain(&source)) {
            let Some((local, decl)) = place.local().map(|local| (local, &self.body.locals[local])) else { continue };
            match decl.kind {
                LocalKind::Borrowed => {
                    facts.extend(self.facts_of(local, state).filter(|it| **it != Fact::Slice).cloned())
                }
                LocalKind::Owned | LocalKind::Mut if self.types.needs_drop(decl.ty) => {
                    facts.push(Fact::BorrowedFrom(place));
                }
                _ => {}
            }
        }
        facts
    }

    fn set(&mut self, local: Local, facts: Vec<Fact>, state: &mut State) {
        self.by_holder.get(&local).into_iter().flatten().for_each(|&id| state.remove(id));
        facts.into_iter().for_each(|fact| _ = state.insert(self.id(local, fact)));
    }

    fn id(&mut self, holder: Local, fact: Fact) -> FactId {
        let known = self.by_holder.entry(holder).or_default();
        if let Some(&id) = known.iter().find(|id| self.facts[id.index()].1 == fact) {
            return id;
        }
        let id = FactId::new(self.facts.len());
        known.push(id);
        if let Fact::BorrowedFrom(Place { base: Base::Local(source), .. }) = fact {
            self.by_source.entry(source).or_default().push(id);
        }
        self.facts.push((holder, fact));
        id
    }

    fn facts_of(&self, local: Local, state: &State) -> impl Iterator<Item = &Fact> {
        let ids = self.by_holder.get(&local).into_iter().flatten();
        ids.filter(|&&id| state.contains(id)).map(|id| &self.facts[id.index()].1)
    }

    fn is_slice(&self, place: &Place, state: &State) -> bool {
        self.lenders.wholes(place).into_iter().any(|local| self.facts_of(local, state).any(|it| *it == Fact::Slice))
    }

    fn is_borrowed(&self, place: &Place) -> bool {
        place.local().is_some_and(|local| self.body.locals[local].kind == LocalKind::Borrowed)
    }

    fn needs_drop(&self, place: &Place) -> bool {
        self.types.needs_drop(self.body.place_ty(self.types, place))
    }
}
