//! Chooses bounds on the numbers of a strip under which none of its checks can fail. This is a range analysis.
//!
//! Ranges flow from the *measured* values, whose magnitude the kernel tests, through sums and products to the checks.
//! For `total += a[i] * b[i]`, items within 2²⁵ give products within 2⁵⁰, and a strip of 2¹⁰ of those cannot overflow a
//! total that starts within 2⁶².
//!
//! Invariant: if every measured value is within its bound, no checked operation of the strip overflows. A measured value
//! may itself come from a sum that has wrapped, but then an earlier measured value was out of bounds.

use cranelift_entity::SecondaryMap;
use inkwell::IntPredicate;
use inkwell::types::BasicTypeEnum;
use inkwell::values::InstructionOpcode as Opcode;
use rustc_hash::FxHashMap;

use super::LONGEST_STRIP;
use crate::loops::induction::Strides;
use crate::loops::read::{Kind, Loop, Node};

/// A loop gets no kernel if its numbers must be smaller than this many bits, as real data would too often exceed that.
const FEWEST_BITS: u32 = 10;

#[derive(Default)]
pub(super) struct Speculation {
    /// These values are speculated to lie in `-2^bits..2^bits` in every iteration.
    pub every_iteration: Vec<Node>,
    pub bits: u32,
    /// These values are tested only at the start of a strip, each against its own number of bits.
    pub first_iteration: Vec<(Node, u32)>,
    /// The outcome, under the speculation, of each overflow flag and of each comparison that an exit depends on.
    pub decided: FxHashMap<Node, bool>,
    /// The products whose factors fit in 32 bits, which a vector unit multiplies in one instruction.
    pub narrow: Vec<Node>,
}

/// The values that a node may have, read as signed numbers. Both ends are included.
#[derive(Clone, Copy)]
struct Range {
    least: i128,
    greatest: i128,
}

/// What the analysis has found for a node.
#[derive(Clone, Copy, Default)]
enum Finding {
    #[default]
    Unvisited,
    /// The node might wrap, or its range is still being derived.
    Unbounded,
    Within(Range),
}

impl Speculation {
    /// Returns the speculation with the most bits under which nothing overflows and each of `tests` has one outcome.
    pub fn widest(scalar: &Loop, strides: &Strides, tests: &[Node]) -> Option<Speculation> {
        (FEWEST_BITS..=62).rev().find_map(|bits| {
            let speculation = Speculation { bits, ..Speculation::default() };
            let mut ranges =
                Ranges { scalar, strides, speculation, known: SecondaryMap::new(), increments: FxHashMap::default() };
            for (node, def) in scalar.nodes.iter().filter(|(_, def)| matches!(def.kind, Kind::Checked(_))) {
                ranges.of(node)?;
                if matches!(def.kind, Kind::Checked(Opcode::Mul))
                    && def.args.iter().all(|&factor| ranges.of(factor).is_some_and(|range| fits(range, 32)))
                {
                    ranges.speculation.narrow.push(node);
                }
            }
            let overflows = scalar.nodes.keys().filter(|&node| matches!(scalar.nodes[node].kind, Kind::Overflowed));
            for test in overflows.chain(tests.iter().copied()) {
                let answer = ranges.decide(test)?;
                ranges.speculation.decided.insert(test, answer);
            }
            Some(ranges.speculation)
        })
    }
}

struct Ranges<'a, 'c> {
    scalar: &'a Loop<'c>,
    strides: &'a Strides,
    speculation: Speculation,
    known: SecondaryMap<Node, Finding>,
    /// The results of `increment`, by its arguments.
    increments: FxHashMap<(Node, Node), Option<Range>>,
}

impl Ranges<'_, '_> {
    /// Returns the range of a node, or `None` if it might wrap.
    fn of(&mut self, node: Node) -> Option<Range> {
        match self.known[node] {
            Finding::Within(range) => Some(range),
            Finding::Unbounded => None,
            Finding::Unvisited => {
                self.known[node] = Finding::Unbounded;
                let width = self.width(node)?;
                let range = self.derive(node, width).filter(|&range| fits(range, width))?;
                self.known[node] = Finding::Within(range);
                Some(range)
            }
        }
    }

    fn width(&self, node: Node) -> Option<u32> {
        let BasicTypeEnum::IntType(int) = self.scalar.nodes[node].ty else { return None };
        Some(int.get_bit_width())
    }

    /// Derives a range from the ranges of the arguments. Where it cannot, it adds the node to the measured values.
    fn derive(&mut self, node: Node, width: u32) -> Option<Range> {
        let (scalar, bits) = (self.scalar, self.speculation.bits);
        let (kind, args) = (&scalar.nodes[node].kind, &scalar.nodes[node].args[..]);
        let constant = args.get(1).and_then(|&arg| scalar.constant(arg)).map(i128::from);
        let is_small = |limit: i128| (0..=1 << bits).contains(&limit);
        Some(match (kind, constant) {
            _ if let Some(value) = scalar.constant(node) => between(value.into(), value.into()),
            (Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add), _) => sum(self.of(args[0])?, self.of(args[1])?),
            (Kind::Binary(Opcode::Sub) | Kind::Checked(Opcode::Sub), _) => {
                sum(self.of(args[0])?, negated(self.of(args[1])?))
            }
            (Kind::Binary(Opcode::Mul) | Kind::Checked(Opcode::Mul), _) => {
                product(self.of(args[0])?, self.of(args[1])?)
            }
            (Kind::Binary(Opcode::Shl), Some(by @ 0..64)) => product(self.of(args[0])?, between(1 << by, 1 << by)),
            (Kind::Binary(Opcode::And | Opcode::URem), Some(limit)) if is_small(limit) => between(0, limit),
            (Kind::Binary(Opcode::SRem), Some(limit)) if is_small(limit) => between(-limit, limit),
            (Kind::Cast(Opcode::SExt), _) => self.of(args[0])?,
            (Kind::Cast(Opcode::ZExt), _) if self.width(args[0])? <= bits => {
                between(0, (1 << self.width(args[0])?) - 1)
            }
            (Kind::Select | Kind::Join(_), _) => arms(kind, args).iter().map(|&arm| self.of(arm)).reduce(union)??,
            (Kind::Carried(..), _) if let Some(increment) = self.increment(args[0], node) => {
                // An accumulator may start anywhere in half of its type's range, which leaves the other half for the strip.
                let bits = if self.strides[node].is_some() { bits.min(width - 2) } else { width.checked_sub(2)? };
                self.speculation.first_iteration.push((node, bits));
                sum(within(bits), product(increment, between(0, LONGEST_STRIP.into())))
            }
            _ if width <= bits + 1 => within(width - 1),
            _ if self.strides[node] == Some(0) => {
                self.speculation.first_iteration.push((node, bits));
                within(bits)
            }
            _ => {
                self.speculation.every_iteration.push(node);
                within(bits)
            }
        })
    }

    /// Returns the range of `node - total`, if `node` is made by adding to the accumulator `total`.
    fn increment(&mut self, node: Node, total: Node) -> Option<Range> {
        if node == total {
            return Some(between(0, 0));
        }
        if let Some(&known) = self.increments.get(&(node, total)) {
            return known;
        }
        let (kind, args) = (&self.scalar.nodes[node].kind, &self.scalar.nodes[node].args[..]);
        let mut plus = |base: Node, term: Node, sign: fn(Range) -> Range| {
            Some(sum(self.increment(base, total)?, sign(self.of(term)?)))
        };
        let increment = match kind {
            Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add) => {
                plus(args[0], args[1], |it| it).or_else(|| plus(args[1], args[0], |it| it))
            }
            Kind::Binary(Opcode::Sub) | Kind::Checked(Opcode::Sub) => plus(args[0], args[1], negated),
            Kind::Select | Kind::Join(_) => {
                arms(kind, args).iter().map(|&arm| self.increment(arm, total)).reduce(union)?
            }
            _ => None,
        };
        self.increments.insert((node, total), increment);
        increment
    }

    /// Returns the outcome of a test, if the ranges allow only one.
    fn decide(&mut self, node: Node) -> Option<bool> {
        use IntPredicate::*;
        let def = &self.scalar.nodes[node];
        let test = match def.kind {
            Kind::Overflowed => return self.of(def.args[0]).map(|_| false),
            Kind::Compare(test) => test,
            _ => return None,
        };
        let [left, right] =
            [self.of(def.args[0])?, self.of(def.args[1])?].map(|range| match (test, range.least, range.greatest) {
                (UGT | UGE | ULT | ULE, _, ..0) => sum(range, between(1 << 64, 1 << 64)),
                (UGT | UGE | ULT | ULE, ..0, _) => between(0, 1 << 64),
                _ => range,
            });
        let is_less =
            (left.greatest < right.least || left.least > right.greatest).then_some(left.greatest < right.least)?;
        Some(match test {
            EQ | NE => test == NE,
            SLT | SLE | ULT | ULE => is_less,
            SGT | SGE | UGT | UGE => !is_less,
        })
    }
}

/// Returns the values among which a `Select` or a `Join` chooses.
fn arms<'a>(choice: &Kind, args: &'a [Node]) -> &'a [Node] {
    &args[usize::from(matches!(choice, Kind::Select))..]
}

fn between(least: i128, greatest: i128) -> Range {
    Range { least, greatest }
}

fn within(bits: u32) -> Range {
    between(-(1 << bits), (1 << bits) - 1)
}

fn fits(range: Range, width: u32) -> bool {
    let whole = within(width - 1);
    whole.least <= range.least && range.greatest <= whole.greatest
}

fn sum(a: Range, b: Range) -> Range {
    between(a.least + b.least, a.greatest + b.greatest)
}

fn negated(range: Range) -> Range {
    between(-range.greatest, -range.least)
}

fn product(a: Range, b: Range) -> Range {
    let mut corners = [a.least * b.least, a.least * b.greatest, a.greatest * b.least, a.greatest * b.greatest];
    corners.sort_unstable();
    between(corners[0], corners[3])
}

fn union(a: Option<Range>, b: Option<Range>) -> Option<Range> {
    Some(between(a?.least.min(b?.least), a?.greatest.max(b?.greatest)))
}
