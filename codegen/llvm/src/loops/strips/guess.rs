//! Works out how small a strip's numbers must be for none of its checks to fail.
//!
//! Ranges flow from the *measured* values, whose size the kernel tests, through sums and products to the checks. A
//! measured value may itself come from a sum that has wrapped, but then an earlier one has failed its test.

use cranelift_entity::SecondaryMap;
use inkwell::IntPredicate;
use inkwell::types::BasicTypeEnum;
use inkwell::values::InstructionOpcode as Opcode;
use rustc_hash::FxHashMap;

use super::STRIP;
use crate::loops::read::{Kind, Loop, Node};
use crate::loops::strides::Strides;

/// A guess of fewer bits would too often be wrong.
const NARROWEST_GUESS: u32 = 10;

#[derive(Default)]
pub(super) struct Guess {
    /// Each of these is taken to lie in `-2^bits..2^bits` in every round.
    pub each_round: Vec<Node>,
    pub bits: u32,
    /// The same for the first round of a strip alone, each with its own number of bits.
    pub at_start: Vec<(Node, u32)>,
    /// What follows for each question of overflow, and for the comparisons that exits depend on.
    pub decided: FxHashMap<Node, bool>,
    /// The products whose factors fit in 32 bits, which vectors multiply in one step.
    pub narrow: Vec<Node>,
}

/// The least and the greatest, as signed numbers.
type Range = (i128, i128);

impl Guess {
    /// Under which nothing overflows, and each of `tests` has one answer.
    pub fn widest(found: &Loop, strides: &Strides, tests: &[Node]) -> Option<Guess> {
        (NARROWEST_GUESS..=62).rev().find_map(|bits| {
            let guess = Guess { bits, ..Guess::default() };
            let mut ranges = Ranges { found, strides, guess, known: SecondaryMap::new(), gains: FxHashMap::default() };
            for (node, def) in found.nodes.iter().filter(|(_, def)| matches!(def.kind, Kind::Checked(_))) {
                ranges.of(node)?;
                if matches!(def.kind, Kind::Checked(Opcode::Mul))
                    && def.args.iter().all(|&factor| ranges.of(factor).is_some_and(|range| fits(range, 32)))
                {
                    ranges.guess.narrow.push(node);
                }
            }
            let overflows = found.nodes.keys().filter(|&node| matches!(found.nodes[node].kind, Kind::Overflowed));
            for test in overflows.chain(tests.iter().copied()) {
                let answer = ranges.decide(test)?;
                ranges.guess.decided.insert(test, answer);
            }
            Some(ranges.guess)
        })
    }
}

struct Ranges<'a, 'c> {
    found: &'a Loop<'c>,
    strides: &'a Strides,
    guess: Guess,
    /// A range that is still being worked out counts as having none.
    known: SecondaryMap<Node, Option<Option<Range>>>,
    gains: FxHashMap<(Node, Node), Option<Range>>,
}

impl Ranges<'_, '_> {
    /// Nothing, if it might wrap.
    fn of(&mut self, node: Node) -> Option<Range> {
        if self.known[node].is_none() {
            self.known[node] = Some(None);
            let width = self.width(node)?;
            self.known[node] = Some(self.derive(node, width).filter(|&range| fits(range, width)));
        }
        self.known[node]?
    }

    fn width(&self, node: Node) -> Option<u32> {
        let BasicTypeEnum::IntType(int) = self.found.nodes[node].ty else { return None };
        Some(int.get_bit_width())
    }

    fn derive(&mut self, node: Node, width: u32) -> Option<Range> {
        let (found, bits) = (self.found, self.guess.bits);
        let (kind, args) = (&found.nodes[node].kind, &found.nodes[node].args[..]);
        let constant = args.get(1).and_then(|&arg| found.constant(arg)).map(i128::from);
        let is_small = |limit: i128| (0..=1 << bits).contains(&limit);
        Some(match (kind, constant) {
            _ if let Some(value) = found.constant(node) => (value.into(), value.into()),
            (Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add), _) => sum(self.of(args[0])?, self.of(args[1])?),
            (Kind::Binary(Opcode::Sub) | Kind::Checked(Opcode::Sub), _) => {
                sum(self.of(args[0])?, negated(self.of(args[1])?))
            }
            (Kind::Binary(Opcode::Mul) | Kind::Checked(Opcode::Mul), _) => {
                product(self.of(args[0])?, self.of(args[1])?)
            }
            (Kind::Binary(Opcode::Shl), Some(by @ 0..64)) => product(self.of(args[0])?, (1 << by, 1 << by)),
            (Kind::Binary(Opcode::And | Opcode::URem), Some(limit)) if is_small(limit) => (0, limit),
            (Kind::Binary(Opcode::SRem), Some(limit)) if is_small(limit) => (-limit, limit),
            (Kind::Cast(Opcode::SExt), _) => self.of(args[0])?,
            (Kind::Cast(Opcode::ZExt), _) if self.width(args[0])? <= bits => (0, (1 << self.width(args[0])?) - 1),
            (Kind::Select | Kind::Join(_), _) => arms(kind, args).iter().map(|&arm| self.of(arm)).reduce(union)??,
            (Kind::Carried(..), _) if let Some(gain) = self.gain(args[0], node) => {
                // A total may use half its type, and leaves the other half to the strip.
                let bits = if self.strides[node].is_some() { bits.min(width - 2) } else { width.checked_sub(2)? };
                self.guess.at_start.push((node, bits));
                sum(within(bits), product(gain, (0, STRIP.into())))
            }
            _ if width <= bits + 1 => within(width - 1),
            _ if self.strides[node] == Some(0) => {
                self.guess.at_start.push((node, bits));
                within(bits)
            }
            _ => {
                self.guess.each_round.push(node);
                within(bits)
            }
        })
    }

    /// By how much `node` exceeds `total`, if it is made by adding to that.
    fn gain(&mut self, node: Node, total: Node) -> Option<Range> {
        if node == total {
            return Some((0, 0));
        }
        if let Some(&known) = self.gains.get(&(node, total)) {
            return known;
        }
        let (kind, args) = (&self.found.nodes[node].kind, &self.found.nodes[node].args[..]);
        let mut plus =
            |base: Node, term: Node, sign: fn(Range) -> Range| Some(sum(self.gain(base, total)?, sign(self.of(term)?)));
        let gain = match kind {
            Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add) => {
                plus(args[0], args[1], |it| it).or_else(|| plus(args[1], args[0], |it| it))
            }
            Kind::Binary(Opcode::Sub) | Kind::Checked(Opcode::Sub) => plus(args[0], args[1], negated),
            Kind::Select | Kind::Join(_) => arms(kind, args).iter().map(|&arm| self.gain(arm, total)).reduce(union)?,
            _ => None,
        };
        self.gains.insert((node, total), gain);
        gain
    }

    fn decide(&mut self, node: Node) -> Option<bool> {
        use IntPredicate::*;
        let def = &self.found.nodes[node];
        let test = match def.kind {
            Kind::Overflowed => return self.of(def.args[0]).map(|_| false),
            Kind::Compare(test) => test,
            _ => return None,
        };
        let [left, right] = [self.of(def.args[0])?, self.of(def.args[1])?].map(|range| match (test, range) {
            (UGT | UGE | ULT | ULE, (_, ..0)) => sum(range, (1 << 64, 1 << 64)),
            (UGT | UGE | ULT | ULE, (..0, _)) => (0, 1 << 64),
            _ => range,
        });
        let is_less = (left.1 < right.0 || left.0 > right.1).then_some(left.1 < right.0)?;
        Some(match test {
            EQ | NE => test == NE,
            SLT | SLE | ULT | ULE => is_less,
            SGT | SGE | UGT | UGE => !is_less,
        })
    }
}

/// The values that a choice may give.
fn arms<'a>(choice: &Kind, args: &'a [Node]) -> &'a [Node] {
    &args[usize::from(matches!(choice, Kind::Select))..]
}

fn within(bits: u32) -> Range {
    (-(1 << bits), (1 << bits) - 1)
}

fn fits(range: Range, width: u32) -> bool {
    let (least, greatest) = within(width - 1);
    least <= range.0 && range.1 <= greatest
}

fn sum(a: Range, b: Range) -> Range {
    (a.0 + b.0, a.1 + b.1)
}

fn negated(range: Range) -> Range {
    (-range.1, -range.0)
}

fn product(a: Range, b: Range) -> Range {
    let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
    corners.into_iter().fold((i128::MAX, i128::MIN), |range, it| (range.0.min(it), range.1.max(it)))
}

fn union(a: Option<Range>, b: Option<Range>) -> Option<Range> {
    Some((a?.0.min(b?.0), a?.1.max(b?.1)))
}
