//! Decides whether a loop can have a kernel, and what that must test before each strip.
//!
//! A kernel reads memory before it knows whether its guess was right. So no address, and no reason to skip a load,
//! may depend on the guess.

use cranelift_entity::EntitySet;
use inkwell::types::BasicTypeEnum::{FloatType, IntType};
use inkwell::values::InstructionOpcode as Opcode;

use super::guess::Guess;
use crate::loops::read::{Kind, Loop, Node};
use crate::loops::strides::Strides;

/// Of a store and a load that are tested for overlap.
const MOST_PAIRS: usize = 24;

pub(super) struct Plan<'a, 'c> {
    pub found: &'a Loop<'c>,
    pub strides: &'a Strides,
    /// The comparisons of strided values that exits depend on. Each must be the same all through a strip.
    pub orders: Vec<Node>,
    /// Stores and loads that must not overlap within a strip.
    pub apart: Vec<(Node, Node)>,
    pub writes: bool,
    /// Whether a round overwrites what it has read. If not, the loop will mend whatever a wrong guess has written.
    pub updates: bool,
    pub guess: Guess,
}

impl<'a, 'c> Plan<'a, 'c> {
    pub fn of(found: &'a Loop<'c>, strides: &'a Strides) -> Option<Self> {
        let (mut orders, mut guessed) = (Vec::new(), Vec::new());
        for exit in &found.exits {
            let (before, mut seen) = (guessed.len(), EntitySet::new());
            sort_tests(found, strides, exit.test, &mut seen, &mut (&mut orders, &mut guessed))?;
            // A kernel may read and write on past such an exit.
            if guessed.len() > before && !exit.stops {
                return None;
            }
        }
        let has_checks = !guessed.is_empty() || found.nodes.values().any(|def| matches!(def.kind, Kind::Checked(_)));
        let is_carried_simply = |(node, ..): (Node, _, _)| strides[node].is_some() || is_reduction(found, node);
        if !has_checks || found.has_locals || !found.carried().all(is_carried_simply) {
            return None;
        }
        let (loads, stores) = accesses(found, strides)?;
        let apart = possible_overlaps(found, strides, &loads, &stores)?;
        let guess = Guess::widest(found, strides, &guessed)?;
        let (writes, updates) = (!stores.is_empty(), apart.len() < loads.len() * stores.len());
        let plan = Plan { found, strides, orders, apart, writes, updates, guess };
        let has_limit = plan.limits().next().is_some();
        has_limit.then_some(plan)
    }

    /// The comparisons whose sides will meet, each with how fast the first gains on the second.
    pub fn limits(&self) -> impl Iterator<Item = (Node, i64)> {
        self.orders.iter().filter_map(|&order| {
            let [left, right] = [0, 1].map(|side| self.strides[self.found.nodes[order].args[side]]);
            Some((order, left? - right?)).filter(|limit| limit.1 != 0)
        })
    }
}

/// Finds the parts of an exit's test: the comparisons of strided values, and what a guess must decide.
fn sort_tests(
    found: &Loop,
    strides: &Strides,
    test: Node,
    seen: &mut EntitySet<Node>,
    into: &mut (&mut Vec<Node>, &mut Vec<Node>),
) -> Option<()> {
    let def = &found.nodes[test];
    match def.kind {
        _ if strides[test].is_some() || !seen.insert(test) => {}
        Kind::Compare(_) if def.args.iter().all(|&arg| strides[arg].is_some()) => into.0.push(test),
        Kind::Compare(_) | Kind::Overflowed => into.1.push(test),
        Kind::Select | Kind::Binary(Opcode::And | Opcode::Or | Opcode::Xor) => {
            def.args.iter().try_for_each(|&arg| sort_tests(found, strides, arg, seen, into))?;
        }
        _ => return None,
    }
    Some(())
}

/// Whether LLVM might vectorise what a round does with this value. Asking it would take far longer.
fn is_reduction(found: &Loop, carried: Node) -> bool {
    let (mut dependent, mut is_simple) = (EntitySet::new(), true);
    dependent.insert(carried);
    for (node, def) in found.nodes.iter().filter(|(_, def)| !matches!(def.kind, Kind::Carried(..))) {
        if def.args.iter().any(|&arg| dependent.contains(arg)) {
            dependent.insert(node);
            is_simple &= match def.kind {
                Kind::Binary(op) | Kind::Checked(op) => {
                    matches!(op, Opcode::Add | Opcode::Sub | Opcode::And | Opcode::Or | Opcode::Xor)
                }
                Kind::Select | Kind::Join(_) | Kind::Compare(_) | Kind::Overflowed | Kind::Intrinsic(_) => true,
                _ => false,
            };
        }
    }
    is_simple || !dependent.contains(found.nodes[carried].args[0])
}

/// The loads and the stores, if a kernel may make them all.
fn accesses(found: &Loop, strides: &Strides) -> Option<(Vec<Node>, Vec<Node>)> {
    let (mut loads, mut stores, mut may_be_wrong) = (Vec::new(), Vec::new(), EntitySet::new());
    // A block runs in every round unless an earlier one leads past it.
    let (mut furthest, mut may_be_astray) = (0, false);
    for (index, block) in found.blocks.iter().enumerate() {
        let always_runs = furthest <= index;
        for &node in &block.nodes {
            let def = &found.nodes[node];
            let is_wrong = match def.kind {
                _ if strides[node].is_some() => false,
                // Vectors gain nothing on values that lie far apart.
                Kind::Load | Kind::Store if strides[def.args[0]]?.unsigned_abs() > 2 * size(found, node) => {
                    return None;
                }
                Kind::Load if always_runs || !may_be_astray => {
                    loads.push(node);
                    false
                }
                // Some processors are very slow to store part of a vector.
                Kind::Store if always_runs => {
                    stores.push(node);
                    false
                }
                Kind::Load | Kind::Store => return None,
                Kind::Carried(..) => !matches!(found.nodes[def.args[0]].kind, Kind::Load),
                Kind::Checked(_) => true,
                _ => def.args.iter().any(|&arg| may_be_wrong.contains(arg)),
            };
            if is_wrong {
                may_be_wrong.insert(node);
            }
        }
        may_be_astray |= block.test.is_some_and(|test| may_be_wrong.contains(test));
        furthest = block.onward.iter().copied().fold(furthest, usize::max);
    }
    Some((loads, stores))
}

/// No load of a strip may see one of its stores, which might come of a wrong guess.
fn possible_overlaps(found: &Loop, strides: &Strides, loads: &[Node], stores: &[Node]) -> Option<Vec<(Node, Node)>> {
    let mut pairs = Vec::new();
    for (&store, &load) in stores.iter().flat_map(|store| loads.iter().map(move |load| (store, load))) {
        let address = found.nodes[store].args[0];
        let is_update = found.nodes[load].args[0] == address
            && load < store
            && strides[address]?.unsigned_abs() >= size(found, load).max(size(found, store));
        pairs.extend((!is_update).then_some((store, load)));
    }
    (pairs.len() <= MOST_PAIRS).then_some(pairs)
}

/// Of what a load or store touches, in bytes.
pub(super) fn size(found: &Loop, access: Node) -> u64 {
    match found.nodes[access].ty {
        IntType(int) => int.get_bit_width().div_ceil(8).into(),
        FloatType(float) => (float.get_bit_width() / 8).into(),
        _ => bide_lir::Type::Ptr.size().into(),
    }
}
