//! Orders a function's blocks, and finds the few variables that need SSA construction.
//!
//! Being set once is not enough to be an SSA value: a variable may be read on a path that never set it.

use bide_lir::{BlockId, Body, Value, Var};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

pub(crate) struct Flow {
    /// The reachable blocks in reverse postorder, so each comes after those that dominate it.
    pub order: Vec<BlockId>,
    /// How many edges enter each block.
    pub entries: SecondaryMap<BlockId, u32>,
    /// Any other variable holds, wherever it is read, the last value that `order` gave it.
    pub merged: Vec<Var>,
    pub has_loop: bool,
}

/// Where a variable is set. Blocks go by their places in the order.
#[derive(Clone, Copy, Default, PartialEq)]
enum Set {
    #[default]
    Nowhere,
    Only(u32),
    Lastly(u32),
}

impl Flow {
    pub fn new(body: &Body) -> Flow {
        let order = reverse_postorder(body);
        let mut places = SecondaryMap::with_capacity(body.blocks.len());
        for (place, &block) in (0..).zip(&order) {
            places[block] = place;
        }
        let mut entries = SecondaryMap::with_capacity(body.blocks.len());
        let mut edges = Vec::with_capacity(2 * order.len());
        for (from, &block) in (0..).zip(&order) {
            for target in body.blocks[block].end.targets() {
                entries[target] += 1;
                edges.push((places[target], from));
            }
        }
        let has_loop = edges.iter().any(|(to, from)| to <= from);
        let merged = merged(body, &order, &Dominators::new(order.len(), edges));
        Flow { order, entries, merged, has_loop }
    }
}

fn reverse_postorder(body: &Body) -> Vec<BlockId> {
    let visit = |block: BlockId| (block, body.blocks[block].end.targets());
    let mut order = Vec::with_capacity(body.blocks.len());
    let mut seen = EntitySet::with_capacity(body.blocks.len());
    let mut stack = vec![visit(BlockId::new(0))];
    while let Some((block, targets)) = stack.last_mut() {
        if let Some(next) = targets.find(|&target| seen.insert(target)) {
            stack.push(visit(next));
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}

fn merged(body: &Body, order: &[BlockId], dominators: &Dominators) -> Vec<Var> {
    let mut sets = vec![Set::Nowhere; body.vars.len()];
    for param in &body.params {
        sets[param.index()] = Set::Only(0);
    }
    let mut early_reads = Vec::new();
    for (place, &block) in (0..).zip(order) {
        let mut read = |sets: &[Set], value| match value {
            Value::Var(var) if ![Set::Only(place), Set::Lastly(place)].contains(&sets[var.index()]) => {
                early_reads.push((var, place));
            }
            _ => {}
        };
        for inst in &body.blocks[block].insts {
            inst.args.iter().for_each(|&arg| read(&sets, arg));
            for var in &inst.results {
                let set = &mut sets[var.index()];
                *set =
                    if [Set::Nowhere, Set::Only(place)].contains(set) { Set::Only(place) } else { Set::Lastly(place) };
            }
        }
        body.blocks[block].end.operands().for_each(|operand| read(&sets, operand));
    }
    early_reads.retain(|&(var, place)| !matches!(sets[var.index()], Set::Only(set) if dominators.above(set, place)));
    let mut seen = EntitySet::with_capacity(body.vars.len());
    early_reads.into_iter().map(|read| read.0).filter(|&var| seen.insert(var)).collect()
}

/// The dominator tree in preorder: a block's descendants are numbered straight after it.
struct Dominators {
    numbers: Vec<u32>,
    sizes: Vec<u32>,
}

impl Dominators {
    /// An edge is `(to, from)`.
    fn new(count: usize, edges: Vec<(u32, u32)>) -> Dominators {
        let parents = immediate_dominators(count, edges);
        let mut sizes = vec![1; count];
        for block in (1..count).rev() {
            sizes[parents[block] as usize] += sizes[block];
        }
        let (mut numbers, mut used) = (vec![0; count], vec![1; count]);
        for block in 1..count {
            let parent = parents[block] as usize;
            numbers[block] = numbers[parent] + used[parent];
            used[parent] += sizes[block];
        }
        Dominators { numbers, sizes }
    }

    /// Whether `upper` dominates `lower`, and is not it.
    fn above(&self, upper: u32, lower: u32) -> bool {
        let first = self.numbers[upper as usize];
        (first + 1..first + self.sizes[upper as usize]).contains(&self.numbers[lower as usize])
    }
}

/// Cooper, Harvey and Kennedy's iteration.
fn immediate_dominators(count: usize, mut edges: Vec<(u32, u32)>) -> Vec<u32> {
    const UNKNOWN: u32 = u32::MAX;
    // Meeting the latest source first climbs a chain of blocks that share an exit once, not once for each.
    edges.sort_unstable_by_key(|&(to, from)| (to, std::cmp::Reverse(from)));
    let mut parents = vec![UNKNOWN; count];
    parents[0] = 0;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for entering in edges.chunk_by(|a, b| a.0 == b.0) {
            let sources = entering.iter().map(|edge| edge.1).filter(|&from| parents[from as usize] != UNKNOWN);
            let meet = |mut a: u32, mut b: u32| {
                while a != b {
                    (a, b) = (a.min(b), parents[a.max(b) as usize]);
                }
                a
            };
            let parent = sources.reduce(meet).expect("a block comes after one of its sources");
            changed |= std::mem::replace(&mut parents[entering[0].0 as usize], parent) != parent;
        }
    }
    parents
}
