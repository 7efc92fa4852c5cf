//! Walks of control-flow graphs, for MIR and flow IR alike.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::idset::IdSet;

pub type Successors<B> = SmallVec<[B; 4]>;

/// The nodes reachable from `root`, each after those that it leads to, back edges apart.
pub fn postorder<B: EntityRef>(root: B, successors: impl Fn(B) -> Successors<B>) -> Vec<B> {
    let (mut order, mut seen) = (Vec::with_capacity(16), EntitySet::with_capacity(64));
    seen.insert(root);
    let mut stack = Vec::with_capacity(16);
    stack.push((root, successors(root)));
    while let Some((node, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order
}

/// Solves a backward problem such as liveness, and gives the set at the start of each block.
///
/// `transfer` turns the set at a block's end into the set at its start.
pub fn solve_backward<B: EntityRef, T: EntityRef>(
    postorder: &[B],
    successors: impl Fn(B) -> Successors<B>,
    mut transfer: impl FnMut(B, &mut IdSet<T>),
) -> SecondaryMap<B, IdSet<T>> {
    let mut at_start: SecondaryMap<B, IdSet<T>> = SecondaryMap::new();
    // The step at which each block last grew and was last visited, so that later rounds skip what has settled.
    let mut grew: SecondaryMap<B, u32> = SecondaryMap::new();
    let mut visited: SecondaryMap<B, u32> = SecondaryMap::new();
    let mut step = 0;
    loop {
        let before = step;
        for &block in postorder {
            let next = successors(block);
            if visited[block] != 0 && next.iter().all(|&next| grew[next] < visited[block]) {
                continue;
            }
            step += 1;
            visited[block] = step;
            let mut set = union_over(&at_start, next);
            transfer(block, &mut set);
            if at_start[block].union(&set) {
                grew[block] = step;
            }
        }
        if step == before {
            return at_start;
        }
    }
}

pub fn union_over<B: EntityRef, T: EntityRef>(sets: &SecondaryMap<B, IdSet<T>>, blocks: Successors<B>) -> IdSet<T> {
    let mut set = IdSet::default();
    for block in blocks {
        set.union(&sets[block]);
    }
    set
}

/// Solves a forward problem, and gives the set at the start of each block.
///
/// `transfer` takes the set at a block's start, and hands a set to each successor through its last argument.
pub fn solve_forward<B: EntityRef, T: EntityRef>(
    postorder: &[B],
    at_entry: IdSet<T>,
    mut transfer: impl FnMut(B, IdSet<T>, &mut dyn FnMut(B, &IdSet<T>)),
) -> SecondaryMap<B, IdSet<T>> {
    let mut at_start: SecondaryMap<B, IdSet<T>> = SecondaryMap::new();
    let mut settled: SecondaryMap<B, bool> = SecondaryMap::new();
    if let Some(&entry) = postorder.last() {
        at_start[entry] = at_entry;
    }
    let mut again = true;
    while std::mem::take(&mut again) {
        for &block in postorder.iter().rev() {
            if !std::mem::replace(&mut settled[block], true) {
                transfer(block, at_start[block].clone(), &mut |next, set| {
                    if at_start[next].union(set) {
                        again |= std::mem::take(&mut settled[next]);
                    }
                });
            }
        }
    }
    at_start
}
