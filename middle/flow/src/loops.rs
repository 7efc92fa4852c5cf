//! Finds the blocks that lie in loops, in MIR and in the flow IR alike.

use bide_lir::BlockId;
use bide_mir::graph::Successors;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::ir::Body;
use crate::ir::rewrite::{postorder, successors};

/// Where the loops of one body are. Any cycle counts as a loop, even one with several ways in.
pub(crate) struct Loops<B: EntityRef> {
    inside: EntitySet<B>,
    /// The blocks that are in a loop, or from which one can be reached.
    leading: EntitySet<B>,
}

impl Loops<BlockId> {
    pub fn of(body: &Body) -> Self {
        let mut order = postorder(body);
        order.reverse();
        Loops::find(&order, |block| successors(body, block))
    }
}

impl<B: EntityRef> Loops<B> {
    /// `order` holds the reachable blocks in reverse postorder. This is the second half of Kosaraju's algorithm.
    pub fn find(order: &[B], successors: impl Fn(B) -> Successors<B>) -> Self {
        let mut loops = Loops { inside: EntitySet::new(), leading: EntitySet::new() };
        let mut seen = EntitySet::new();
        if order.iter().all(|&block| seen.insert(block) && successors(block).iter().all(|&next| !seen.contains(next))) {
            return loops;
        }
        let mut predecessors: SecondaryMap<B, Successors<B>> = SecondaryMap::new();
        for &block in order {
            successors(block).into_iter().for_each(|next| predecessors[next].push(block));
        }
        // Going backward from a block, through those that come no earlier, finds the cycles that it heads.
        let (mut earlier, mut work) = (EntitySet::new(), Vec::new());
        for &head in order {
            work.extend(Some(head).filter(|&head| !loops.inside.contains(head)));
            while let Some(block) = work.pop() {
                work.extend(
                    predecessors[block].iter().filter(|&&from| !earlier.contains(from) && loops.inside.insert(from)),
                );
            }
            earlier.insert(head);
        }
        for &block in order.iter().rev() {
            if loops.contains(block) || successors(block).iter().any(|&next| loops.lie_ahead_of(next)) {
                loops.leading.insert(block);
            }
        }
        loops
    }

    pub fn are_absent(&self) -> bool {
        self.inside.is_empty()
    }

    pub fn contains(&self, block: B) -> bool {
        self.inside.contains(block)
    }

    /// Whether the block is in a loop, or comes before one.
    pub fn lie_ahead_of(&self, block: B) -> bool {
        self.leading.contains(block)
    }
}
