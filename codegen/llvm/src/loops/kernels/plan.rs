//! Decides whether a loop can have a kernel, and what the kernel must test before each strip.
//!
//! Invariant: a kernel touches only addresses that the scalar loop would touch, were it not for a panic. It loads
//! before it knows whether its speculation holds, so neither an address nor a branch around a load may depend on that.

use cranelift_entity::EntitySet;
use inkwell::types::BasicTypeEnum::{FloatType, IntType};
use inkwell::values::InstructionOpcode as Opcode;

use super::speculation::Speculation;
use crate::loops::induction::Strides;
use crate::loops::inspect::Destination;
use crate::loops::read::{Kind, Loop, Node};

/// The most pairs of a store and a load that a kernel tests for overlap. Each costs a test before every strip.
const MOST_PAIRS: usize = 24;

pub(super) struct Plan<'a, 'c> {
    pub scalar: &'a Loop<'c>,
    pub strides: &'a Strides,
    /// The comparisons of induction variables that exits depend on. Each must have one outcome throughout a strip.
    pub comparisons: Vec<Node>,
    /// The pairs of a store and a load that must not overlap within a strip.
    pub disjoint: Vec<(Node, Node)>,
    /// Whether the loop stores to memory.
    pub writes: bool,
    /// Whether a strip may store only once its speculation is known to hold. That is so if an iteration overwrites what
    /// it has loaded, or if a `recover` could see the stores of iterations after a panic. Otherwise the scalar loop
    /// stores again over whatever a failed strip has left.
    pub defers_stores: bool,
    pub speculation: Speculation,
}

/// A comparison of two induction variables with different strides, which bounds the trip count.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub comparison: Node,
    /// The stride of the left side less that of the right. It is never zero.
    pub relative_stride: i64,
}

/// The conditions that the exits of a loop depend on.
#[derive(Default)]
struct ExitTests {
    /// These compare induction variables, so a kernel can test them before a strip.
    inductive: Vec<Node>,
    /// These depend on the data, so the speculation must decide them.
    speculated: Vec<Node>,
}

#[derive(Default)]
struct Accesses {
    loads: Vec<Node>,
    stores: Vec<Node>,
}

impl<'a, 'c> Plan<'a, 'c> {
    pub fn of(scalar: &'a Loop<'c>, strides: &'a Strides) -> Option<Self> {
        let (mut tests, mut may_recover) = (ExitTests::default(), false);
        for exit in &scalar.exits {
            let speculated_so_far = tests.speculated.len();
            classify(scalar, strides, exit.test, &mut EntitySet::new(), &mut tests)?;
            match exit.destination {
                _ if tests.speculated.len() == speculated_so_far => {}
                Destination::FatalPanic => {}
                Destination::RecoverablePanic => may_recover = true,
                // A strip loads on past such an exit, which may be all that marks the end of the data.
                Destination::Other => return None,
            }
        }
        let ExitTests { inductive: comparisons, speculated } = tests;
        let has_checks =
            !speculated.is_empty() || scalar.nodes.values().any(|def| matches!(def.kind, Kind::Checked(_)));
        let is_carried_simply = |(node, ..): (Node, _, _)| strides[node].is_some() || is_reduction(scalar, node);
        if !has_checks || scalar.has_locals || !scalar.carried().all(is_carried_simply) {
            return None;
        }
        let Accesses { loads, stores } = accesses(scalar, strides)?;
        let disjoint = possible_overlaps(scalar, strides, &loads, &stores)?;
        let speculation = Speculation::widest(scalar, strides, &speculated)?;
        let (writes, updates) = (!stores.is_empty(), disjoint.len() < loads.len() * stores.len());
        let defers_stores = updates || (writes && may_recover);
        let plan = Plan { scalar, strides, comparisons, disjoint, writes, defers_stores, speculation };
        let has_limit = plan.limits().next().is_some();
        has_limit.then_some(plan)
    }

    /// Returns the comparisons that bound the trip count.
    pub fn limits(&self) -> impl Iterator<Item = Limit> {
        self.comparisons.iter().filter_map(|&comparison| {
            let [left, right] = [0, 1].map(|side| self.strides[self.scalar.nodes[comparison].args[side]]);
            Some(Limit { comparison, relative_stride: left? - right? }).filter(|limit| limit.relative_stride != 0)
        })
    }
}

/// Adds the conditions that make up an exit's test to `into`. It fails on a part that is not a comparison, an overflow
/// flag, or logic over those.
fn classify(
    scalar: &Loop,
    strides: &Strides,
    test: Node,
    seen: &mut EntitySet<Node>,
    into: &mut ExitTests,
) -> Option<()> {
    let def = &scalar.nodes[test];
    match def.kind {
        _ if strides[test].is_some() || !seen.insert(test) => {}
        Kind::Compare(_) if def.args.iter().all(|&arg| strides[arg].is_some()) => into.inductive.push(test),
        Kind::Compare(_) | Kind::Overflowed => into.speculated.push(test),
        Kind::Select | Kind::Binary(Opcode::And | Opcode::Or | Opcode::Xor) => {
            def.args.iter().try_for_each(|&arg| classify(scalar, strides, arg, seen, into))?;
        }
        _ => return None,
    }
    Some(())
}

/// Whether a carried value is a reduction that LLVM might vectorise, or does not depend on its own earlier values. This
/// is a cheap filter: emitting a kernel to let LLVM decide takes far longer.
fn is_reduction(scalar: &Loop, carried: Node) -> bool {
    let (mut dependent, mut is_simple) = (EntitySet::new(), true);
    dependent.insert(carried);
    for (node, def) in scalar.nodes.iter().filter(|(_, def)| !matches!(def.kind, Kind::Carried(..))) {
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
    is_simple || !dependent.contains(scalar.nodes[carried].args[0])
}

/// Returns the loads and stores of the loop, unless one of them is unsafe to speculate or too slow as a vector.
fn accesses(scalar: &Loop, strides: &Strides) -> Option<Accesses> {
    let mut accesses = Accesses::default();
    // These values may differ from those of the scalar loop when the speculation fails.
    let mut speculative = EntitySet::new();
    // In topological order, a block dominates the latch unless an earlier block branches past it.
    let (mut furthest, mut path_is_speculative) = (0, false);
    for (index, block) in scalar.blocks.iter().enumerate() {
        let dominates_latch = furthest <= index;
        for &node in &block.nodes {
            let def = &scalar.nodes[node];
            let is_speculative = match def.kind {
                _ if strides[node].is_some() => false,
                // Vectors gain nothing on values that lie far apart.
                Kind::Load | Kind::Store if strides[def.args[0]]?.unsigned_abs() > 2 * size(scalar, node) => {
                    return None;
                }
                Kind::Load if dominates_latch || !path_is_speculative => {
                    accesses.loads.push(node);
                    false
                }
                // Some processors are very slow to store part of a vector.
                Kind::Store if dominates_latch => {
                    accesses.stores.push(node);
                    false
                }
                Kind::Load | Kind::Store => return None,
                Kind::Carried(..) => !matches!(scalar.nodes[def.args[0]].kind, Kind::Load),
                Kind::Checked(_) => true,
                _ => def.args.iter().any(|&arg| speculative.contains(arg)),
            };
            if is_speculative {
                speculative.insert(node);
            }
        }
        path_is_speculative |= block.test.is_some_and(|test| speculative.contains(test));
        furthest = block.successors.iter().copied().fold(furthest, usize::max);
    }
    Some(accesses)
}

/// Returns the pairs of a store and a load to test for overlap. No load may see a store of its own strip, which might
/// come from a failed speculation. An update, which loads an address and then stores to it, needs no test.
fn possible_overlaps(scalar: &Loop, strides: &Strides, loads: &[Node], stores: &[Node]) -> Option<Vec<(Node, Node)>> {
    let mut pairs = Vec::new();
    for (&store, &load) in stores.iter().flat_map(|store| loads.iter().map(move |load| (store, load))) {
        let address = scalar.nodes[store].args[0];
        let is_update = scalar.nodes[load].args[0] == address
            && load < store
            && strides[address]?.unsigned_abs() >= size(scalar, load).max(size(scalar, store));
        pairs.extend((!is_update).then_some((store, load)));
    }
    (pairs.len() <= MOST_PAIRS).then_some(pairs)
}

/// Returns how many bytes a load or store touches.
pub(super) fn size(scalar: &Loop, access: Node) -> u64 {
    match scalar.nodes[access].ty {
        IntType(int) => int.get_bit_width().div_ceil(8).into(),
        FloatType(float) => (float.get_bit_width() / 8).into(),
        _ => bide_lir::Type::Ptr.size().into(),
    }
}
