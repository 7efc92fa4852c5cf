//! Checks that each value that needs a drop is set before it is used, is not used after a move, and is moved or
//! dropped exactly once on every exit, unwinding included.
//!
//! It is a forward data-flow analysis. Each owned local is split into *parts*, as far as the body treats its fields
//! separately. For each part, the analysis keeps every combination of `Content` and drop flag that some path can
//! give it, so a branch on a flag selects the right contents, and a flag that is out of step shows as a fault.
//!
//! Values behind a pointer or a `Mut` loan are not followed, and `borrows` checks the locals that are borrowed.

use std::collections::BTreeMap;
use std::ops::Range;

use bide_types::lang::{Hook, LangFn};
use bide_types::ty::Ty;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checked, Fault, in_block, is_surely_counted, require};
use crate::ir::*;
use crate::types::Types;

/// Generated code calls these while a value has no owner. They only inspect words, store them or stop the program, so
/// they never unwind.
const NEVER_UNWINDING: [LangFn; 6] = [
    LangFn::ExitFatally,
    LangFn::ExitHolds,
    LangFn::ExitIsAny,
    LangFn::ExitIsError,
    LangFn::ExitIsPanic,
    LangFn::MachineBegin,
];

#[derive(Clone, Copy, PartialEq)]
enum Content {
    /// The part has not been set, or has been moved or dropped.
    Empty,
    /// The value must be moved or dropped.
    Owned,
    /// The bits are those of a value that something else owns. They may be read, but not given away or dropped.
    Borrowed,
    /// The value holds nothing to release, such as a string literal. It may be dropped, or just left.
    Constant,
}

/// A set of `Content`s, with one bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
struct Contents(u8);

/// What a part may hold, where its drop flag is clear and where it is set. A part with no flag counts as clear.
#[derive(Clone, Copy, PartialEq)]
struct Possible {
    clear: Contents,
    set: Contents,
}

const UNSET: Possible = Possible { clear: Contents::of(Content::Empty), set: Contents(0) };

/// What each part may hold, by its index. Parts that are `UNSET` are left out, which keeps long bodies cheap.
#[derive(Clone, Default)]
struct State(BTreeMap<usize, Possible>);

struct Checker<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    parts: Vec<Place>,
    parts_of: SecondaryMap<Local, Range<usize>>,
    flags: FxHashMap<Local, &'a Place>,
    /// The types that the body does arithmetic on. A type parameter among them stands for a number, and needs no drop.
    numbers: FxHashSet<Ty>,
    /// Whether the body hands `RESULT` to its caller. The root of a frame has stored it before it returns.
    returns_result: bool,
}

pub(super) fn check(types: &Types, def: &Def, body: &Body, postorder: &[BlockId]) -> Result<(), Fault> {
    let checker = Checker::new(types, def, body, postorder);
    let mut at_start: SecondaryMap<BlockId, Option<State>> = SecondaryMap::new();
    let mut is_settled: SecondaryMap<BlockId, bool> = SecondaryMap::new();
    at_start[ENTRY] = Some(checker.at_entry());
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in postorder.iter().rev() {
            let Some(state) = at_start[block].as_ref().filter(|_| !is_settled[block]).cloned() else { continue };
            is_settled[block] = true;
            for (next, state) in in_block(block, checker.block(&body.blocks[block], state))? {
                let has_grown = match &mut at_start[next] {
                    Some(known) => known.join(&state),
                    unknown => unknown.replace(state).is_none(),
                };
                again |= has_grown && std::mem::take(&mut is_settled[next]);
            }
        }
    }
    Ok(())
}

fn number_types(body: &Body) -> FxHashSet<Ty> {
    let mut found = FxHashSet::default();
    for (statement, _) in body.blocks.values().flat_map(|block| &block.statements) {
        if let Statement::Low { .. } = statement {
            statement.accesses(|place, _| found.extend(place.local().map(|local| body.locals[local].ty)));
        }
    }
    found
}

impl<'a> Checker<'a> {
    fn new(types: &'a Types<'a>, def: &Def, body: &'a Body, postorder: &[BlockId]) -> Self {
        let returns_result = !matches!(def, Def::Root(_));
        let flags = body.drop_flags.iter().map(|flag| (flag.local, &flag.place)).collect();
        let (parts, parts_of, numbers) = (Vec::new(), SecondaryMap::new(), number_types(body));
        let mut checker = Checker { types, body, parts, parts_of, flags, numbers, returns_result };
        let mut separate: FxHashMap<Local, Vec<Place>> = FxHashMap::default();
        let mut note = |place: &Place, access| {
            if let (Some(local), Access::Move | Access::Drop | Access::Write) = (place.local(), access)
                && !place.path.is_empty()
                && place.path.iter().all(|step| matches!(step, Step::Field(_)))
                && types.needs_drop(body.place_ty(types, place))
            {
                separate.entry(local).or_default().push(place.clone());
            }
        };
        for block in postorder.iter().map(|&block| &body.blocks[block]) {
            block.statements.iter().for_each(|(statement, _)| statement.accesses(&mut note));
            block.end.accesses(&mut note);
        }
        for (local, _) in body.locals.iter().filter(|(_, decl)| decl.kind == LocalKind::Owned) {
            let start = checker.parts.len();
            checker.split(local.into(), separate.get(&local).map_or(&[], |places| places));
            checker.parts_of[local] = start..checker.parts.len();
        }
        checker
    }

    /// Adds the parts of `place`, so that each place of `separate` is made up of whole parts.
    fn split(&mut self, place: Place, separate: &[Place]) {
        let ty = self.ty(&place);
        if separate.iter().any(|inner| inner.path.len() > place.path.len() && inner.overlaps(&place)) {
            let fields = 0..self.types.fields(ty, 0).len() as u32;
            fields.for_each(|field| self.split(place.then(Step::Field(field)), separate));
        } else if self.needs_drop(&place) {
            self.parts.push(place);
        }
    }

    fn overlapping(&self, place: &Place) -> impl Iterator<Item = usize> {
        let parts = place.local().map_or(0..0, |local| self.parts_of[local].clone());
        parts.filter(|&part| self.parts[part].overlaps(place))
    }

    fn within(&self, place: &Place) -> impl Iterator<Item = usize> {
        self.overlapping(place).filter(|&part| self.parts[part].path.len() >= place.path.len())
    }

    fn at_entry(&self) -> State {
        let mut state = State::default();
        for &param in &self.body.params {
            let is_lent = self.body.locals[param].role == Role::OnceFunction;
            self.fill(
                &mut state,
                &param.into(),
                Contents::of(if is_lent { Content::Borrowed } else { Content::Owned }),
            );
        }
        state
    }

    /// Checks a block, and returns the state in which it reaches each successor.
    fn block(&self, block: &Block, mut state: State) -> Result<Vec<(BlockId, State)>, String> {
        block.statements.iter().try_for_each(|(statement, _)| self.statement(&mut state, statement))?;
        let end = &block.end;
        if let End::If(Operand::Read(flag), set, clear) = end
            && let Some(place) = self.flags.get(flag)
        {
            let sides = [(*set, true), (*clear, false)].into_iter();
            return Ok(sides.filter_map(|(next, is_set)| Some((next, self.assume(&state, place, is_set)?))).collect());
        }
        let mut accesses = Vec::new();
        end.accesses(|place, access| accesses.push((place.clone(), access)));
        self.use_all(&mut state, &accesses)?;
        match end {
            End::Return => self.leave(&mut state, true)?,
            End::Unwind => self.give_away(&mut state, &EXIT.into()).and_then(|()| self.leave(&mut state, false))?,
            End::Finish => self.leave(&mut state, false)?,
            End::Catch { exit, .. } => self.read(&state, &(*exit).into())?,
            End::Forward { exit, .. } => self.give_away(&mut state, &(*exit).into())?,
            End::Yield(pause) if matches!(pause.pause, Pause::Value | Pause::Delegate(_)) => {
                self.give_away(&mut state, &RESULT.into())?;
            }
            _ => {}
        }
        let mut successors = Vec::new();
        if let Some(edge) = end.unwind().filter(|_| self.can_unwind(end)) {
            let (mut state, exit) = (state.clone(), Place::from(edge.exit));
            if edge.merges {
                self.give_away(&mut state, &exit)?;
            }
            self.write(&mut state, &exit, Contents::of(Content::Owned))?;
            successors.push((edge.block, state));
        }
        if let End::Call(call) = end {
            self.write(&mut state, &call.dest.into(), Contents::of(Content::Owned))?;
        }
        if let (End::Yield(_), Some(machine)) = (end, self.body.machine) {
            self.write(&mut state, &machine.signal.into(), Contents::of(Content::Borrowed))?;
        }
        successors.extend(end.normal_successors().into_iter().map(|next| (next, state.clone())));
        Ok(successors)
    }

    /// C never unwinds, and neither does a drop that runs no destructor.
    fn can_unwind(&self, end: &End) -> bool {
        match end {
            End::Call(call) => match &call.target {
                Target::Extern(_) => false,
                Target::Def(Def::Function(callee)) => {
                    let program = self.types.program;
                    !program.functions[callee.func].is_hook(Hook::PushReserved)
                        && NEVER_UNWINDING.iter().all(|&item| program.lang_fn(item) != callee.func)
                }
                _ => true,
            },
            End::Drop(drop) => self.types.facts(self.ty(&drop.place)).observable,
            _ => true,
        }
    }

    fn statement(&self, state: &mut State, statement: &Statement) -> Checked {
        match statement {
            Statement::Assign(dest, value) if let Some(place) = dest.whole().and_then(|it| self.flags.get(&it)) => {
                let Rvalue::Use(Operand::Const(Const::Scalar(_, bits))) = value else {
                    return Err(format!("the drop flag {dest} is set to what is no constant"));
                };
                self.within(place).for_each(|part| state.put(part, state.get(part).with_flag(*bits != 0)));
                Ok(())
            }
            Statement::Assign(dest, Rvalue::Move(source)) => self.transfer(state, dest, source),
            Statement::Assign(dest, Rvalue::Use(Operand::Move(source))) => {
                self.transfer(state, dest, &(*source).into())
            }
            Statement::Assign(dest, value) => {
                let mut accesses = Vec::new();
                statement.accesses(|place, access| accesses.push((place.clone(), access)));
                self.use_all(state, &accesses)?;
                self.write(state, dest, Contents::of(self.content_of(dest, value)))
            }
            Statement::Bind { place, .. } => self.read(state, place),
            Statement::Forget(local) => {
                self.read(state, &(*local).into())?;
                self.fill(state, &(*local).into(), Contents::of(Content::Borrowed));
                Ok(())
            }
            Statement::Adopt(local) => {
                self.read(state, &(*local).into())?;
                self.write(state, &(*local).into(), Contents::of(Content::Owned))
            }
            Statement::Dead(locals) => locals.iter().try_for_each(|&local| {
                self.vacate(state, &local.into(), "at the end of its scope")?;
                self.fill(state, &local.into(), Contents::of(Content::Empty));
                Ok(())
            }),
            Statement::Low { .. } | Statement::Hold | Statement::AllowThrow(_) | Statement::Mark { .. } => Ok(()),
        }
    }

    /// What an assignment other than a move leaves in its destination.
    fn content_of(&self, dest: &Place, value: &Rvalue) -> Content {
        let is_counted = |place: &Place| is_surely_counted(self.types, self.ty(place));
        let is_read = |operand: &Operand| matches!(*operand, Operand::Read(local) if is_counted(&local.into()));
        match value {
            Rvalue::Use(Operand::Const(_)) => Content::Constant,
            Rvalue::Use(_) | Rvalue::Bits(_) if is_counted(dest) => Content::Borrowed,
            Rvalue::Use(_) | Rvalue::Bits(_) => Content::Constant,
            Rvalue::Aggregate(_, fields) => match fields.first() {
                None if self.types.splits(self.ty(dest)) => Content::Constant,
                Some(Operand::Const(Const::Elements(..))) => Content::Constant,
                _ if fields.iter().any(is_read) => Content::Borrowed,
                _ => Content::Owned,
            },
            // The environment of a lent closure lies on the stack.
            Rvalue::Function { .. } if dest.whole().is_some_and(|it| self.body.locals[it].role == Role::Argument) => {
                Content::Borrowed
            }
            _ => Content::Owned,
        }
    }

    fn ty(&self, place: &Place) -> Ty {
        self.body.place_ty(self.types, place)
    }

    fn needs_drop(&self, place: &Place) -> bool {
        self.types.needs_drop(self.ty(place)) && !self.numbers.contains(&self.ty(place))
    }

    /// Applies the accesses of one instruction, other than its writes. What it only reads must outlast what it moves.
    fn use_all(&self, state: &mut State, accesses: &[(Place, Access)]) -> Checked {
        for (place, access) in accesses {
            match access {
                Access::Move => self.movable(place).and_then(|()| self.give_away(state, place))?,
                Access::Drop => self.give_away(state, place)?,
                _ => {}
            }
        }
        let mut reads = accesses.iter().filter(|(_, access)| matches!(access, Access::Read | Access::Exclusive));
        reads.try_for_each(|(place, _)| self.read(state, place))
    }

    fn read(&self, state: &State, place: &Place) -> Checked {
        let is_guarded = place.local().is_some_and(|local| self.body.guarded.contains(local));
        self.overlapping(place).try_for_each(|part| {
            let contents = state.get(part).contents();
            let is_empty = contents == Contents::of(Content::Empty);
            let is_valid = if is_guarded { !is_empty } else { !contents.has(Content::Empty) };
            require(is_valid, || format!("{} is used where it may be unset, moved or dropped", self.parts[part]))
        })
    }

    fn movable(&self, place: &Place) -> Checked {
        let is_followed = self.within(place).next().is_some();
        require(is_followed || !self.needs_drop(place), || format!("{place} is moved, but is not this body's to move"))
    }

    /// Moves or drops a value, which must be owned.
    fn give_away(&self, state: &mut State, place: &Place) -> Checked {
        let contents = self.take(state, place)?;
        require(!contents.has(Content::Borrowed), || format!("{place} is moved or dropped, but may be only borrowed"))
    }

    /// Empties a place, and returns what it may have held.
    fn take(&self, state: &mut State, place: &Place) -> Result<Contents, String> {
        self.read(state, place)?;
        let held = self.within(place).fold(Contents::default(), |all, part| all.or(state.get(part).contents()));
        self.fill(state, place, Contents::of(Content::Empty));
        Ok(held.without(Content::Empty))
    }

    /// A move between two followed places changes nothing about who owns the value.
    fn transfer(&self, state: &mut State, dest: &Place, source: &Place) -> Checked {
        self.movable(source)?;
        let contents = self.take(state, source)?;
        self.write(state, dest, if contents == Contents::default() { Contents::of(Content::Owned) } else { contents })
    }

    fn write(&self, state: &mut State, dest: &Place, contents: Contents) -> Checked {
        if self.within(dest).next().is_none() {
            let is_lost = contents.has(Content::Borrowed)
                && self.needs_drop(dest)
                && dest.local().is_some_and(|local| self.body.locals[local].kind != LocalKind::Borrowed);
            require(!is_lost, || format!("{dest} takes over a value that may be only borrowed"))?;
            return self.read(state, dest);
        }
        self.vacate(state, dest, "where it is overwritten")?;
        self.fill(state, dest, contents);
        Ok(())
    }

    fn vacate(&self, state: &State, place: &Place, when: &str) -> Checked {
        self.within(place).try_for_each(|part| {
            let leaks = state.get(part).contents().has(Content::Owned);
            require(!leaks, || format!("{} may still own a value {when}", self.parts[part]))
        })
    }

    fn fill(&self, state: &mut State, place: &Place, contents: Contents) {
        self.within(place).for_each(|part| state.put(part, state.get(part).with_contents(contents)));
    }

    fn leave(&self, state: &mut State, returns: bool) -> Checked {
        if returns && self.returns_result {
            self.give_away(state, &RESULT.into())?;
        }
        state.0.keys().try_for_each(|&part| self.vacate(state, &self.parts[part], "when the body ends"))
    }

    /// Returns the state on one side of a branch on the drop flag of `place`, unless no path takes that side.
    fn assume(&self, state: &State, place: &Place, is_set: bool) -> Option<State> {
        let mut state = state.clone();
        for part in self.within(place) {
            let mut possible = state.get(part);
            *(if is_set { &mut possible.clear } else { &mut possible.set }) = Contents::default();
            if possible.contents() == Contents::default() {
                return None;
            }
            state.put(part, possible);
        }
        Some(state)
    }
}

impl Contents {
    const fn of(content: Content) -> Contents {
        Contents(1 << content as u8)
    }

    fn has(self, content: Content) -> bool {
        self.0 & Contents::of(content).0 != 0
    }

    fn or(self, other: Contents) -> Contents {
        Contents(self.0 | other.0)
    }

    fn without(self, content: Content) -> Contents {
        Contents(self.0 & !Contents::of(content).0)
    }
}

impl Possible {
    fn contents(self) -> Contents {
        self.clear.or(self.set)
    }

    fn with_flag(self, is_set: bool) -> Possible {
        let (all, none) = (self.contents(), Contents::default());
        if is_set { Possible { clear: none, set: all } } else { Possible { clear: all, set: none } }
    }

    fn with_contents(self, contents: Contents) -> Possible {
        let replace = |old: Contents| if old == Contents::default() { old } else { contents };
        Possible { clear: replace(self.clear), set: replace(self.set) }
    }
}

impl State {
    fn get(&self, part: usize) -> Possible {
        self.0.get(&part).copied().unwrap_or(UNSET)
    }

    fn put(&mut self, part: usize, possible: Possible) {
        if possible == UNSET {
            self.0.remove(&part);
        } else {
            self.0.insert(part, possible);
        }
    }

    /// Adds the possibilities of another path, and returns whether any was new.
    fn join(&mut self, other: &State) -> bool {
        if self.0 == other.0 {
            return false;
        }
        let parts: Vec<usize> = self.0.keys().chain(other.0.keys()).copied().collect();
        let mut has_grown = false;
        for part in parts {
            let (ours, theirs) = (self.get(part), other.get(part));
            let both = Possible { clear: ours.clear.or(theirs.clear), set: ours.set.or(theirs.set) };
            has_grown |= both != ours;
            self.put(part, both);
        }
        has_grown
    }
}
