//! Decides which blocks go in which fragment.
//!
//! Each fragment would like its own copy of all that it can reach, so that a loop with a rare wait stays a loop in
//! registers. When copies would more than triple a sizeable function, blocks that several fragments reach become shared
//! fragments instead: first the cold ones, then all. A loop that does not wait is never divided.
//!
//! A block is *idle* if it is in no loop, and is cold or runs once. Copies of it gain nothing, so few are allowed.

use bide_lir::BlockId;
use bide_support::Optimisation;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Cut;
use crate::ir::rewrite::{entry, successors};
use crate::ir::{Body, Func, Program};
use crate::loops::Loops;
use bide_mir::graph::Successors;

/// In a release build, a function's fragments may together be this many times its size…
const THOROUGH_GROWTH: usize = 3;
/// …and this many instructions more, so that a small function is never made to share.
const ALLOWANCE: usize = 600;
/// A quick build allows only a quarter more than the function, since its back end pays for each copy. Unless a loop
/// waits, its allowance is only this.
const QUICK_ALLOWANCE: usize = 24;
/// Copies of idle blocks may add only a quarter to those blocks, and this, which is about the cost of a few fragments.
const IDLE_ALLOWANCE: usize = 100;
/// A last block this small is copied even where others are shared, as a tail call to it would be no smaller.
const TINY_BLOCK: usize = 4;

pub(super) struct Regions {
    /// The entry's region, then one for each cut, then the shared ones.
    pub all: Vec<Region>,
    /// For a block at which a shared fragment can be entered: its region, and which of that region's starts it is.
    pub shared: SecondaryMap<BlockId, Option<(usize, usize)>>,
    /// Whether a variable is stored where it is set, rather than at every way out of the fragment, except in loops.
    pub stores_early: bool,
    pub in_loop: EntitySet<BlockId>,
}

/// The blocks of one fragment, and those at which it can be entered.
pub(super) struct Region {
    pub starts: Vec<BlockId>,
    pub blocks: Vec<BlockId>,
    /// Whether it may run repeatedly, because its function does or because it has a part of a loop.
    pub repeats: bool,
}

/// Which of the blocks that several regions reach become shared fragments.
#[derive(Clone, Copy, PartialEq)]
enum Sharing {
    Nothing,
    /// The blocks that are cold or idle.
    Cold,
    Everything,
}

/// How much weight the regions may have together.
#[derive(Clone, Copy)]
struct Budget {
    all: usize,
    idle: usize,
}

/// Which regions reach a block.
#[derive(Clone, Copy, Default, PartialEq)]
enum Owner {
    #[default]
    Unreached,
    One(usize),
    Several,
}

struct Finder<'a> {
    body: &'a Body,
    cuts: &'a [Cut],
    is_cut: EntitySet<BlockId>,
    /// Whether the function may run repeatedly.
    repeats: bool,
    /// All its loops, including those that wait.
    loops: Loops<BlockId>,
    /// Whether a loop has a suspension point that is not cold.
    loops_wait: bool,
    /// Whether a loop that several regions reach is shared from its header. That costs a tail call on each way in, which
    /// is nothing if the function runs once and the loop is resumed only on cold paths.
    shares_loops: bool,
    /// The strongly connected components of the graph without its cuts, in topological order. Each is a loop that does
    /// not wait, or a single block.
    components: Vec<Vec<BlockId>>,
}

impl Regions {
    pub fn find(program: &Program, func: &Func, cuts: &[Cut]) -> Regions {
        let (body, repeats, loops) = (&func.body, func.repeats, Loops::of(&func.body));
        let loops_wait = cuts.iter().any(|cut| loops.contains(cut.block) && !body.blocks[cut.block].cold);
        let shares_loops = program.thorough && !repeats && !loops_wait;
        let (is_cut, components) = Default::default();
        let mut finder = Finder { body, cuts, is_cut, repeats, loops, loops_wait, shares_loops, components };
        finder.is_cut.extend(cuts.iter().map(|cut| cut.block));
        let budget = finder.budget(program);
        finder.attempt(Sharing::Nothing, budget).unwrap_or_else(|| {
            finder.find_components();
            let cold = finder.attempt(Sharing::Cold, Budget { idle: usize::MAX, ..budget });
            let unlimited = Budget { all: usize::MAX, idle: usize::MAX };
            cold.or_else(|| finder.attempt(Sharing::Everything, unlimited)).expect("no limit")
        })
    }
}

impl Finder<'_> {
    fn budget(&self, program: &Program) -> Budget {
        let blocks = || self.body.blocks.keys();
        let weight: usize = blocks().map(|block| self.weight(block)).sum();
        let idle: usize = blocks().filter(|&block| self.is_idle(block)).map(|block| self.weight(block)).sum();
        let all = if !program.does(Optimisation::Duplication) {
            0
        } else if program.thorough {
            THOROUGH_GROWTH * weight + ALLOWANCE
        } else {
            weight + weight / 4 + if self.loops_wait { ALLOWANCE } else { QUICK_ALLOWANCE }
        };
        Budget { all, idle: idle + idle / 4 + IDLE_ALLOWANCE }
    }

    fn weight(&self, block: BlockId) -> usize {
        self.body.blocks[block].insts.len() + 1
    }

    fn is_idle(&self, block: BlockId) -> bool {
        !self.loops.contains(block) && (self.body.blocks[block].cold || !self.repeats)
    }

    fn next(&self, block: BlockId) -> Successors<BlockId> {
        if self.is_cut.contains(block) { Successors::new() } else { successors(self.body, block) }
    }

    fn find_components(&mut self) {
        let mut graph = DiGraph::<(), ()>::new();
        self.body.blocks.keys().for_each(|_| _ = graph.add_node(()));
        for block in self.body.blocks.keys() {
            self.next(block)
                .into_iter()
                .for_each(|next| _ = graph.add_edge(NodeIndex::new(block.index()), NodeIndex::new(next.index()), ()));
        }
        let blocks = |nodes: Vec<NodeIndex>| nodes.into_iter().map(|node| BlockId::new(node.index())).collect();
        self.components = petgraph::algo::kosaraju_scc(&graph).into_iter().rev().map(blocks).collect();
    }

    /// Gives the regions, unless their total weight exceeds the budget.
    fn attempt(&self, sharing: Sharing, mut budget: Budget) -> Option<Regions> {
        let starts = std::iter::once(entry()).chain(self.cuts.iter().map(|cut| cut.resume));
        let all =
            starts.map(|start| Region { starts: vec![start], blocks: Vec::new(), repeats: self.repeats }).collect();
        let mut regions = Regions {
            all,
            shared: SecondaryMap::new(),
            stores_early: sharing == Sharing::Everything,
            in_loop: EntitySet::new(),
        };
        self.choose_shared(sharing, &mut regions);
        let mut seen_by: SecondaryMap<BlockId, Option<usize>> = SecondaryMap::new();
        for (index, region) in regions.all.iter_mut().enumerate() {
            // Such a region only handles something rare, and finishes that iteration before it rejoins a shared loop.
            let start = index.checked_sub(1).and_then(|cut| self.cuts.get(cut)).map_or(region.starts[0], |it| it.block);
            let is_aside = self.shares_loops && self.body.blocks[start].cold;
            let mut work = region.starts.clone();
            while let Some(block) = work.pop() {
                if seen_by[block].replace(index) != Some(index) {
                    budget.all = budget.all.checked_sub(self.weight(block))?;
                    budget.idle = budget.idle.checked_sub(if self.is_idle(block) { self.weight(block) } else { 0 })?;
                    region.blocks.push(block);
                    region.repeats |= self.loops.contains(block) && !is_aside;
                    work.extend(
                        self.next(block)
                            .into_iter()
                            .filter(|&next| regions.shared[next].is_none_or(|to| to.0 == index)),
                    );
                }
            }
        }
        Some(regions)
    }

    fn choose_shared(&self, sharing: Sharing, regions: &mut Regions) {
        // Which regions enter each block from outside its component.
        let mut entered_by: SecondaryMap<BlockId, Owner> = SecondaryMap::new();
        regions.all.iter().enumerate().for_each(|(index, region)| entered_by[region.starts[0]] = Owner::One(index));
        for component in &self.components {
            let starts: Vec<BlockId> =
                component.iter().copied().filter(|&block| entered_by[block] != Owner::Unreached).collect();
            let mut owner = starts.iter().map(|&block| entered_by[block]).fold(Owner::Unreached, Owner::join);
            let is_cold = component.iter().all(|&block| self.body.blocks[block].cold || self.is_idle(block));
            let is_tiny_end = matches!(component[..], [block] if self.next(block).is_empty() && self.weight(block) <= TINY_BLOCK && !self.is_cut.contains(block));
            let is_loop = component.len() > 1 || self.next(component[0]).contains(&component[0]);
            if sharing == Sharing::Cold && is_loop && owner == Owner::Several && self.shares_loops {
                // A region that comes in elsewhere copies the rest of an iteration, so the loop keeps a single entry.
                let header = *component.iter().min().expect("a block");
                regions.shared[header] = Some((regions.all.len(), 0));
                regions.all.push(Region { starts: vec![header], blocks: Vec::new(), repeats: true });
            } else if owner == Owner::Several && !is_tiny_end && (sharing == Sharing::Everything || is_cold) {
                let index = regions.all.len();
                starts
                    .iter()
                    .enumerate()
                    .for_each(|(position, &start)| regions.shared[start] = Some((index, position)));
                regions.all.push(Region { starts, blocks: Vec::new(), repeats: self.repeats });
                owner = Owner::One(index);
            }
            for &block in component {
                if is_loop {
                    regions.in_loop.insert(block);
                }
                self.next(block).into_iter().for_each(|next| entered_by[next] = entered_by[next].join(owner));
            }
        }
    }
}

impl Owner {
    fn join(self, other: Owner) -> Owner {
        match (self, other) {
            (Owner::Unreached, one) | (one, Owner::Unreached) => one,
            _ if self == other => self,
            _ => Owner::Several,
        }
    }
}
