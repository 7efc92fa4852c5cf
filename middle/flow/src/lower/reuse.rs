//! Finds copies whose source is dropped before anything could see it again, as in `self.list = step(self.list)`.
//!
//! The copy can then take the source's count, so the callee writes in place. The ownership pass cannot do this, as it
//! must assume that the call may throw and leave the old value in use; here the dead edges are known.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

use bide_mir::ir::*;
use bide_mir::types::Types;

/// How far from a copy its source's drop is looked for.
const BLOCKS_AHEAD: usize = 24;

#[derive(Default)]
pub(super) struct Reuse {
    /// By block and position.
    pub copies: FxHashSet<(BlockId, usize)>,
    pub drops: EntitySet<BlockId>,
}

pub(super) fn find(types: &Types, body: &Body, order: &[BlockId], live_edges: &EntitySet<BlockId>) -> Reuse {
    let mut reuse = Reuse::default();
    let mut predecessors = None;
    for &block in order {
        for (index, (statement, _)) in body.blocks[block].statements.iter().enumerate() {
            let Statement::Assign(_, Rvalue::Copy(place)) = statement else { continue };
            let is_ours = place
                .local()
                .is_some_and(|local| body.locals[local].kind != LocalKind::Lent && !body.locals[local].pinned);
            if !is_ours || !place.path.iter().all(|step| matches!(step, Step::Field(_))) {
                continue;
            }
            let predecessors: &Vec<u32> = predecessors.get_or_insert_with(|| count_predecessors(body, order));
            let is_alone = |block: BlockId| predecessors[block.as_u32() as usize] == 1;
            if let Some(drop) = drop_ahead(body, place, (block, index + 1), live_edges, is_alone)
                && !types.facts(body.place_ty(types, place)).observable
            {
                reuse.copies.insert((block, index));
                reuse.drops.insert(drop);
            }
        }
    }
    reuse
}

fn count_predecessors(body: &Body, order: &[BlockId]) -> Vec<u32> {
    let mut counts = vec![0; body.blocks.len()];
    order
        .iter()
        .flat_map(|&block| body.blocks[block].end.successors())
        .for_each(|next| counts[next.as_u32() as usize] += 1);
    counts
}

/// The block that drops `place` in order to assign it, if a straight path that never touches it leads there.
fn drop_ahead(
    body: &Body,
    place: &Place,
    (mut block, mut from): (BlockId, usize),
    live_edges: &EntitySet<BlockId>,
    is_alone: impl Fn(BlockId) -> bool,
) -> Option<BlockId> {
    // What was lent earlier and is still in use keeps its parents in use.
    fn reaches(body: &Body, local: Local, place: &Place) -> bool {
        body.locals[local].parents.iter().any(|&parent| Some(parent) == place.local() || reaches(body, parent, place))
    }
    let mut bound_since = FxHashSet::default();
    for _ in 0..BLOCKS_AHEAD {
        let Block { statements, end, .. } = &body.blocks[block];
        bound_since.extend(
            statements[from..]
                .iter()
                .filter_map(|s| if let Statement::Bind { local, .. } = s.0 { Some(local) } else { None }),
        );
        let mut is_touched = false;
        let mut see = |other: &Place, _| {
            let is_alias =
                other.local().is_some_and(|local| !bound_since.contains(&local) && reaches(body, local, place));
            is_touched |= other.overlaps(place) || is_alias;
        };
        statements[from..].iter().for_each(|(statement, _)| statement.accesses(&mut see));
        if let End::Drop(drop) = end
            && drop.place == *place
        {
            let assigns = matches!(body.blocks[drop.next].statements.first(), Some((Statement::Assign(dest, _), _)) if dest == place);
            return (!is_touched && assigns).then_some(block);
        }
        end.accesses(&mut see);
        let [next] = end.normal_successors()[..] else { return None };
        if is_touched || live_edges.contains(block) || !is_alone(next) {
            return None;
        }
        (block, from) = (next, 0);
    }
    None
}
