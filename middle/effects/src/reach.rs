//! One pass of the effect analysis: what can run in one entry of one instance, given what its callees can do.
//!
//! Cleanup counts only on live edges, so a plain function stays plain even if it owns something whose drop waits,
//! provided that it always gives it away.

use std::sync::LazyLock;

use bide_types::lang::Attribute;
use cranelift_entity::EntitySet;

use super::effects::{ErrorType, Exits};
use crate::*;
use bide_mir::ir::*;

/// The parts of a body that can run, and the effects that they have.
#[derive(Default)]
pub struct Reach {
    pub effects: Effects,
    /// The blocks that can run.
    pub blocks: EntitySet<BlockId>,
    /// The blocks whose unwind edge is live.
    pub edges: EntitySet<BlockId>,
    /// For each local that holds the exit of a handler, the exits that can arrive there.
    pub(crate) in_flight: FxHashMap<Local, Exits>,
}

impl Analysis<'_> {
    /// Iterates over the blocks of an instance until no more of them, and no more exits, turn out to be reachable.
    /// Each block comes before those that it leads to, so one iteration is nearly always enough.
    pub fn reach(&self, id: InstanceId, entry: Entry) -> Reach {
        let instance = &self.instances[id];
        let blocks = || EntitySet::with_capacity(instance.built.body.blocks.len());
        let reach = Reach { blocks: blocks(), ..Reach::default() };
        let mut walk = Walk { analysis: self, id, instance, entry, reach, seen: Seen::new(blocks()) };
        walk.reach.effects.last_global = instance.built.last_global;
        if instance.built.body.machine.is_none() {
            walk.enter(ENTRY);
        }
        loop {
            for &block in &instance.built.order {
                if instance.built.body.machine.is_some() {
                    walk.resume(block);
                }
                if walk.reach.blocks.contains(block) {
                    walk.block(block);
                } else {
                    walk.seen.skipped.insert(block);
                }
            }
            if !walk.seen.is_outdated {
                return walk.reach;
            }
            walk.seen = Seen::new(blocks());
        }
    }

    /// Whether a cancellation that arrives during cleanup on this path makes the frame leave after it.
    pub fn leaves_after(&self, id: InstanceId, path: Path) -> bool {
        path == Path::Onward || (path == Path::Returning && !self.instances[id].key.outermost)
    }
}

struct Walk<'a> {
    analysis: &'a Analysis<'a>,
    id: InstanceId,
    instance: &'a Instance,
    entry: Entry,
    reach: Reach,
    seen: Seen,
}

/// What the current iteration has relied on. If any of it grows afterwards, there must be another.
struct Seen {
    /// The blocks that could not run when their turn came.
    skipped: EntitySet<BlockId>,
    /// The handlers' locals whose exits have been looked at.
    exits: IdSet<Local>,
    /// Whether a block has taken it that the instance does not wait.
    no_wait: bool,
    is_outdated: bool,
}

impl Seen {
    fn new(skipped: EntitySet<BlockId>) -> Seen {
        Seen { skipped, exits: IdSet::default(), no_wait: false, is_outdated: false }
    }
}

static NO_EFFECTS: LazyLock<Effects> = LazyLock::new(Effects::default);

impl<'a> Walk<'a> {
    fn enter(&mut self, block: BlockId) {
        self.seen.is_outdated |= self.reach.blocks.insert(block) && self.seen.skipped.contains(block);
    }

    /// Returns the effects of what a block calls. If that is a value, `entry` picks another of its entries.
    fn callee_effects(&self, block: BlockId, entry: Option<Entry>) -> &'a Effects {
        let site = match (self.instance.sites[block], entry) {
            (Some(Site::Value(origin, _)), Some(entry)) => Some(Site::Value(origin, entry)),
            (site, _) => site,
        };
        site.and_then(|site| self.analysis.effects_at(site)).unwrap_or(&NO_EFFECTS)
    }

    /// If the block ends in a pause of a generator, follows the edges by which this entry continues from there.
    fn resume(&mut self, block: BlockId) {
        let cancelled = Exits { cancels: true, ..Exits::default() };
        match (&self.instance.built.body.blocks[block].end, self.entry) {
            (End::Yield(pause), Entry::Drop) => {
                let child = self.callee_effects(block, Some(Entry::Drop));
                self.absorb(child, Waits::Freely);
                self.unwind(block, pause.dropped, child.exits.clone());
                self.unwind(block, pause.dropped, cancelled);
            }
            (End::Recurse { unwind, .. }, Entry::Drop) => self.unwind(block, *unwind, cancelled),
            (End::Yield(pause), entry)
                if (pause.pause == Pause::Created { has_init: true }) == (entry == Entry::Init) =>
            {
                self.absorb(self.callee_effects(block, None), Waits::Freely);
                self.enter(pause.resume);
            }
            _ => {}
        }
    }

    /// Adds a callee's effects, apart from its exits, to those of this instance.
    fn absorb(&mut self, callee: &Effects, waits: Waits) {
        let own = &mut self.reach.effects;
        own.waits |= callee.waits && waits == Waits::Freely;
        own.uses_frame |= callee.uses_frame && waits == Waits::Freely;
        own.starts |= callee.starts;
        own.last_global = own.last_global.max(callee.last_global);
        self.seen.is_outdated |= own.waits && self.seen.no_wait;
    }

    /// Sends `exits` down a block's unwind edge, which is live if there are any.
    fn unwind(&mut self, block: BlockId, edge: Edge, mut exits: Exits) {
        exits.panics &= self.instance.recovers;
        if !exits.any() {
            return;
        }
        self.reach.edges.insert(block);
        self.enter(edge.block);
        let in_flight = self.reach.in_flight.entry(edge.exit).or_default();
        let grew = if edge.merges {
            // The first error wins, so a later one shows only if there was none.
            let cleanup_errors = if in_flight.cancels { exits.errors } else { Default::default() };
            in_flight.add(&Exits { panics: exits.panics, cleanup_errors, ..Exits::default() })
        } else {
            in_flight.add(&exits)
        };
        self.seen.is_outdated |= grew && self.seen.exits.contains(edge.exit);
        if edge.merges && !in_flight.cancels {
            self.seen.exits.insert(edge.exit);
        }
    }

    fn in_flight(&mut self, exit: Local) -> Exits {
        self.seen.exits.insert(exit);
        self.reach.in_flight.get(&exit).cloned().unwrap_or_default()
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.instance.built.body.blocks[id];
        for (statement, _) in &block.statements {
            match statement {
                Statement::Assign(_, Rvalue::CurrentFrame) => self.reach.effects.uses_frame = true,
                // C may run a callback as soon as it has it.
                Statement::Assign(dest, Rvalue::Function { def, .. }) if matches!(**def, Def::Callback(_)) => {
                    let callback = self.instance.made[&dest.whole().expect("made in a local")];
                    let last_global = self.analysis.effects(callback, Entry::Call).last_global;
                    self.absorb(&Effects { last_global, ..Effects::default() }, Waits::Freely);
                }
                Statement::Assign(_, Rvalue::Frame(..)) => {
                    self.reach.effects.starts |= !self.analysis.has_attribute(self.id, Attribute::Disposes)
                }
                _ => {}
            }
        }
        match &block.end {
            End::Yield(_) => return,
            End::Catch { exit, filter, hit, miss, .. } => {
                let exits = self.in_flight(*exit);
                if self.may_catch(*filter, &exits) {
                    self.enter(*hit);
                }
                return self.enter(*miss);
            }
            End::Unwind | End::Finish => {
                let exits = self.in_flight(EXIT);
                self.reach.effects.exits.add(&exits);
            }
            End::SwitchOut(_) => self.absorb(&Effects { waits: true, ..Effects::default() }, Waits::Freely),
            end => {
                if let Some(edge) = end.unwind() {
                    let exits = self.exits(id, end);
                    self.unwind(id, edge, exits);
                }
            }
        }
        block.end.normal_successors().into_iter().for_each(|next| self.enter(next));
    }

    fn may_catch(&self, filter: Filter, exits: &Exits) -> bool {
        match filter {
            Filter::Everything | Filter::Panic => true,
            Filter::Type(ty) if ty == self.analysis.types.error => !exits.errors.is_empty(),
            Filter::Type(ty) => exits.errors.contains(ErrorType::ANY) || exits.errors.contains(self.error_type(ty)),
        }
    }

    fn error_type(&self, ty: Ty) -> ErrorType {
        ErrorType::from_u32(self.analysis.types.id(self.instance.fill(ty)))
    }

    /// Returns the exits that go down a block's unwind edge, and absorbs the other effects of what it calls.
    fn exits(&mut self, block: BlockId, end: &End) -> Exits {
        let none = Exits::default();
        match end {
            End::Check { .. } | End::Panic { .. } => Exits { panics: true, ..none },
            End::Call(call) => {
                let callee = self.callee_effects(block, None);
                self.absorb(callee, call.waits);
                let exits = if call.waits == Waits::Freely { callee.exits.clone() } else { uncancelled(&callee.exits) };
                // `recover` throws before panics are solved, and the loop that steps a chain of machines sees the
                // exits that pass between them.
                if let Some(Site::Value(..)) = self.instance.sites[block]
                    && (self.analysis.has_attribute(self.id, Attribute::Recovers)
                        || self.analysis.has_attribute(self.id, Attribute::Chain))
                {
                    self.reach.edges.insert(block);
                    self.enter(call.unwind.block);
                }
                exits
            }
            End::Drop(drop) => {
                let glue = self.callee_effects(block, None);
                self.absorb(glue, drop.waits);
                let holds = glue.waits && drop.waits == Waits::Freely && self.instance.key.style.is_none();
                Exits { cancels: holds && self.analysis.leaves_after(self.id, drop.path), ..uncancelled(&glue.exits) }
            }
            End::Release { path, .. } => {
                self.seen.no_wait |= !self.reach.effects.waits;
                Exits { cancels: self.reach.effects.waits && self.analysis.leaves_after(self.id, *path), ..none }
            }
            End::Recurse { .. } => self.analysis.effects(self.id, Entry::Call).exits.clone(),
            &End::Raise { source: Source::Caught { exit, missed, wanted }, .. } => self.caught(exit, missed, wanted),
            End::Raise { source, .. } => self.raised(block, *source),
            End::Forward { exit, missed, .. } => {
                let mut exits = self.in_flight(*exit);
                for &filter in missed {
                    match filter {
                        Filter::Everything => exits = Exits::default(),
                        Filter::Panic => exits.panics = false,
                        Filter::Type(ty) if ty == self.analysis.types.error => exits.errors = Default::default(),
                        Filter::Type(ty) => exits.errors.remove(self.error_type(ty)),
                    }
                }
                exits
            }
            _ => none,
        }
    }

    /// Returns the errors that a `catch` may have taken, when it throws its `Error` again.
    fn caught(&mut self, exit: Local, missed: Ty, wanted: Ty) -> Exits {
        let mut errors = self.in_flight(exit).errors;
        // A generator's drop runs cleanup inside a `catch` that an earlier step has entered.
        if self.entry == Entry::Drop {
            errors.insert(ErrorType::ANY);
        }
        missed.kind().parts().for_each(|ty| errors.remove(self.error_type(ty)));
        if wanted != Ty::void() {
            let may_arrive = |&error: &ErrorType| errors.contains(error) || errors.contains(ErrorType::ANY);
            errors = wanted.kind().parts().map(|ty| self.error_type(ty)).filter(may_arrive).collect();
        }
        Exits { errors, ..Exits::default() }
    }

    fn raised(&self, block: BlockId, source: Source) -> Exits {
        let (none, types) = (Exits::default(), &self.analysis.types);
        match source {
            Source::Error(ty) => Exits { errors: [self.error_type(ty)].into_iter().collect(), ..none },
            Source::Caught { .. } => self.raised(block, Source::Error(types.error)),
            Source::Cancellation => Exits { cancels: true, ..none },
            Source::Injected(ty) if self.analysis.thrown_into.contains(&self.instance.fill(ty)) => {
                self.raised(block, Source::Error(types.error))
            }
            Source::Injected(_) => none,
            Source::Entry(local, entry) => {
                let mut exits = self.callee_effects(block, None).exits.clone();
                let carried = types.facts(self.instance.built.body.locals[local].ty).carries;
                let is_machine = carried
                    .is_some_and(|ty| matches!(ty.kind(), bide_types::ty::TyKind::Adt(id, _) if *id == types.machine));
                if is_machine && entry == Entry::Call {
                    return exits;
                }
                // Whoever ends a task or drops a machine is its canceller.
                let cleanup_errors = std::mem::take(&mut exits.cleanup_errors);
                exits.errors.union(&cleanup_errors);
                uncancelled(&exits)
            }
        }
    }
}

/// Returns the exits that remain possible while cancellation is held off.
fn uncancelled(exits: &Exits) -> Exits {
    Exits { panics: exits.panics, errors: exits.errors.clone(), ..Exits::default() }
}
