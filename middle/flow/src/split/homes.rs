//! Decides what a context holds, and where: whatever is live on passing from one fragment to another.
//!
//! Two values share a home if there is no point at which both need it.

use bide_lir::{self as lir, BlockId, Value, Values};
use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Cut;
use super::regions::Regions;
use crate::ir::liveness::{Liveness, step_slots};
use crate::ir::memory::size_of;
use crate::ir::{Body, Cursor, Func, Inst, Kind, Op, Stored};
use bide_mir::idset::IdSet;

/// Bounds the search for a home to share, which would otherwise be quadratic.
const SHARING_CANDIDATES: usize = 48;

/// A place at which a value may need its home: first the cuts, then the starts of shared fragments, then the blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Point(u32);
entity_impl!(Point);

pub(super) struct Homes {
    pub offsets: FxHashMap<Stored, i32>,
    /// For each cut, where the callee's context begins.
    pub callee_offsets: Vec<u32>,
    pub size: u32,
}

impl Homes {
    pub fn assign(func: &Func, cuts: &[Cut], regions: &Regions, liveness: &Liveness) -> Homes {
        let body = &func.body;
        let mut needs: IndexMap<Stored, IdSet<Point>, FxBuildHasher> = IndexMap::default();
        let shared = regions.all[cuts.len() + 1..].iter().flat_map(|region| &region.starts);
        let crossings =
            cuts.iter().map(|cut| across(body, liveness, cut)).chain(shared.map(|&start| live_at(liveness, start)));
        let mut points = 0;
        for live in crossings {
            live.into_iter().for_each(|stored| _ = needs.entry(stored).or_default().insert(Point::new(points)));
            points += 1;
        }
        // A slot is in its home all the time, and so is a variable that is stored early. Either must keep clear of
        // the variables that are passing through in theirs.
        for (id, block) in &body.blocks {
            let mut slots = liveness.slots[id].clone();
            block
                .insts
                .iter()
                .filter(|inst| !matches!(inst.op, Op::Dead(_)))
                .for_each(|inst| step_slots(inst, &mut slots));
            let assigned = block.insts.iter().flat_map(|inst| inst.results.iter().copied());
            let arguments = body.params.iter().copied().filter(|_| id.index() == 0);
            let is_written = regions.stores_early || slots.iter().any(|slot| needs.contains_key(&Stored::Slot(slot)));
            let vars = is_written.then(|| liveness.vars[id].iter().chain(assigned).chain(arguments));
            for stored in slots.iter().map(Stored::Slot).chain(vars.into_iter().flatten().map(Stored::Var)) {
                needs.get_mut(&stored).map(|needed| needed.insert(Point::new(points + id.index())));
            }
        }
        let start = if func.kind == Kind::Root { 0 } else { 8 };
        let mut homes = Homes { offsets: FxHashMap::default(), callee_offsets: vec![start; cuts.len()], size: start };
        needs.sort_by_cached_key(|&stored, _| std::cmp::Reverse(size_of(body, stored).min(8)));
        homes.place(body, needs);
        homes
    }

    /// Copies an instruction into a fragment.
    pub fn emit(&self, cursor: &mut Cursor, inst: &Inst, context: Value, frame: Value) {
        match inst.op {
            Op::Frame => cursor.copy(inst.results[0], frame),
            Op::Dead(_) => {}
            Op::Low(ref op @ (lir::Op::Load(offset) | lir::Op::Store(offset)))
                if let Value::Slot(slot, at) = inst.args[0]
                    && let Some(home) = self.offsets.get(&Stored::Slot(slot)) =>
            {
                let (offset, stored) = (home + at + offset, self.located(cursor, &inst.args[1..], context));
                let op = if let lir::Op::Load(_) = op { lir::Op::Load(offset) } else { lir::Op::Store(offset) };
                cursor.emit(Op::Low(op), [context].into_iter().chain(stored), inst.results.clone());
                cursor.locate(inst.trail);
            }
            _ => {
                let args = self.located(cursor, &inst.args, context);
                cursor.push(Inst { args, ..inst.clone() });
            }
        }
    }

    /// The values, with each slot that lives in the context replaced by its address there.
    pub fn located(&self, cursor: &mut Cursor, values: &[Value], context: Value) -> Values {
        let locate = |&value: &Value| match value {
            Value::Slot(slot, at) if let Some(home) = self.offsets.get(&Stored::Slot(slot)) => {
                cursor.offset(context, home + at)
            }
            other => other,
        };
        values.iter().map(locate).collect()
    }

    fn place(&mut self, body: &Body, needs: IndexMap<Stored, IdSet<Point>, FxBuildHasher>) {
        let mut cells: Vec<(u32, u32, IdSet<Point>)> = Vec::new();
        for (stored, points) in needs {
            let size = size_of(body, stored);
            let recent = cells.len().saturating_sub(SHARING_CANDIDATES);
            let free =
                (recent..cells.len()).find(|&at| cells[at].1 >= size && cells[at].2.intersection(&points).is_empty());
            let at = free.unwrap_or_else(|| {
                cells.push((self.size, size, IdSet::default()));
                self.size += size;
                cells.len() - 1
            });
            cells[at].2.union(&points);
            self.offsets.insert(stored, cells[at].0 as i32);
            let end = (cells[at].0 + size).next_multiple_of(8);
            for point in points.iter() {
                let Some(offset) = self.callee_offsets.get_mut(point.index()) else { break };
                *offset = end.max(*offset);
            }
        }
        self.size = self.size.next_multiple_of(8);
    }
}

fn live_at(liveness: &Liveness, block: BlockId) -> Vec<Stored> {
    liveness.vars[block].iter().map(Stored::Var).chain(liveness.slots[block].iter().map(Stored::Slot)).collect()
}

/// Gives the variables and slots that are live across a cut.
pub(super) fn across(body: &Body, liveness: &Liveness, cut: &Cut) -> Vec<Stored> {
    let results = &body.blocks[cut.block].insts[0].results;
    let mut live = live_at(liveness, cut.resume);
    live.retain(|stored| !matches!(stored, Stored::Var(var) if results.contains(var)));
    live
}
