//! Writes loops of thousands of iterations over lists, for the vectorised kernels and for hoisting.
//!
//! Each loop has a *sweep*, which runs it on ever larger numbers and prints what it leaves. A sweep that is not under
//! `recover` goes on until the first overflow ends the process, so each needs a run of its own.

use crate::program::Generator;
use crate::types::{Integer, Type};

/// How many ways the prelude's `numbers` has of placing the large numbers.
const SHAPES: u8 = 5;
/// Indices stay this far from both ends of a list, which leaves room to look at neighbours.
const MARGIN: usize = 40;
/// The iterations of a kernel's longest strip.
const STRIP: usize = 1024;

pub struct LongLoop {
    /// A function from a shape of data and an index, which are as `numbers` takes them.
    pub sweep: String,
    pub declarations: String,
    /// The shapes and indices to sweep with.
    pub inputs: Vec<(u8, usize)>,
}

/// What the body of a loop works on, besides the lists `a` and `b`, which it only reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// It only accumulates into variables.
    Reduces,
    /// It writes the list `out`, and does not read it.
    Fills,
    /// It reads and writes the same item of `out`.
    Updates,
    /// It writes `out`, and reads items that other iterations write.
    Overlaps,
    /// It reads and writes the lists in `rows`, which may be one list, or share their storage.
    Nests,
    /// It adds up terms that do not cancel, so that its total overflows long before any term does.
    Sums,
}

pub const WORKS: [Work; 6] = [Work::Reduces, Work::Fills, Work::Updates, Work::Overlaps, Work::Nests, Work::Sums];

impl Generator {
    pub fn long_loop(&mut self, work: Work) -> LongLoop {
        // Most complications cost a loop its kernel, so most loops that could have one are kept plain.
        let is_plain =
            work == Work::Sums || matches!(work, Work::Reduces | Work::Fills | Work::Updates) && self.chance(65);
        let bits = if !is_plain && self.chance(30) { 32 } else { 64 };
        let (ty, id) = (Type::Integer(Integer { bits, signed: true }), self.fresh());
        let count = self.rng.usize(STRIP + 3 * MARGIN..3 * STRIP);
        let (start, body) = (self.pick(&["0", "0", "7", "k"]), self.loop_over_lists(work, is_plain));
        let function = format!(
            "fn loop{id}(a: List[{ty}], b: List[{ty}], mut out: List[{ty}], mut rows: List[List[{ty}]], k: {ty}, \
             gap: int, end: int) -> ({ty}, {ty}) {{\n\
             let (r, s) = (gap & 1, gap >> 1 & 1)\nvar total: {ty} = {start}\nvar best: {ty} = 0\n\
             {body}(total, best)\n}}\n"
        );

        let conversions =
            format!("fn from_int{id}(x: int) -> {ty} {{ {ty}(x) }}\nfn to_int{id}(x: {ty}) -> int {{ int(x) }}\n");
        let list = |shape: &str, at: &str| format!("numbers({count}, {shape}, {at}, size, from_int{id})");
        let other_shape = self.pick(&["shape", "-1"]);
        let (a, b, out) = (list("shape", "at"), list(other_shape, "at"), list(self.pick(&["shape", "-1"]), "at + 9"));
        // The last step runs past the end of the lists, if nothing has overflowed by then.
        let (step, last) = (self.rng.u32(2..=4), bits - 2);
        let end = format!("if bits > {last} {{ {count} + 9 }} else {{ {} - bits }}", count - MARGIN);
        let k = self.pick(&["3", "-2", "a[at]"]);
        let call = format!("loop{id}(a, b, mut out, mut rows, {k}, opaque(bits * 7 % 71 - 35), {end})");
        let is_recovered = self.recovers && self.chance(70);
        let call = if is_recovered { format!("attempt(|| {call})") } else { call };
        let sums = ["out", "rows[0]", "rows[1]", "a", "b"].map(|list| format!("checksum({list}, to_int{id})"));
        let sweep = format!(
            "fn sweep{id}(shape: int, at: int) {{\nvar bits = at % {step}\nwhile bits <= {last} + {step} {{\n\
             let size = (1 << bits.min({last})) - at % 2\nlet a = {a}\nlet b = {b}\nvar out = {out}\n\
             var rows = [a, {}]\nlet result = {call}\nprint((bits, result, {}))\nbits += {step}\n}}\n}}\n",
            self.pick(&["a", "b", "out"]),
            sums.join(", ")
        );
        // One sweep has a few large numbers, which a kernel must notice, and one has many, which test its bounds.
        // A total overflows within one strip only on some data, so a sum is swept with every shape.
        let shapes = match work {
            Work::Sums => (0..SHAPES).collect(),
            _ => vec![self.rng.u8(0..2), self.rng.u8(2..SHAPES)],
        };
        let inputs = shapes.into_iter().map(|shape| (shape, self.late_index(count))).collect();
        LongLoop { sweep: format!("sweep{id}"), declarations: format!("\n{function}\n{conversions}\n{sweep}"), inputs }
    }

    /// An index that is often at the edge of a strip, or among the iterations that are left over after the last.
    fn late_index(&mut self, count: usize) -> usize {
        match self.rng.u8(0..4) {
            0 => MARGIN + STRIP - self.rng.usize(0..3),
            1 => count - MARGIN - self.rng.usize(1..80),
            _ => self.rng.usize(MARGIN..count - 3 * MARGIN),
        }
    }

    fn loop_over_lists(&mut self, work: Work, is_plain: bool) -> String {
        let mut body = match work {
            Work::Sums => {
                let (sign, operator) = (self.pick(&["+=", "-="]), self.pick(&["+", "*"]));
                format!("total {sign} a[i] {operator} {}\n", self.pick(&["b[i]", "a[i - 1]", "k"]))
            }
            Work::Reduces => self.accumulation(work),
            Work::Fills | Work::Overlaps => format!("out[i] = {}\n", self.formula(work)),
            Work::Updates => format!("out[i] {} {}\n", self.pick(&["+=", "-="]), self.formula(work)),
            Work::Nests => format!("rows[r][i] {} {}\n", self.pick(&["=", "+="]), self.formula(work)),
        };
        match self.rng.u8(0..10) {
            _ if is_plain => {}
            0..3 => body += &self.accumulation(work),
            3 => body += &format!("if {} > 1000 {{\n{}\n}}\n", self.term(work), self.pick(&["break", "continue"])),
            4..8 if work == Work::Nests => {
                let changes =
                    ["rows[s] = rows[r]", "rows[r] = b", "out = rows[r]", "rows.swap(0, 1)", "rows[r].push(1)"];
                body += &format!("if i == 500 + gap {{\n{}\n}}\n", self.pick(&changes));
            }
            _ => {}
        }
        match self.rng.u8(if is_plain { 2..8 } else { 0..5 }) {
            0 => format!("var i = end\nwhile i > {MARGIN} {{\ni -= 1\n{body}}}\n"),
            1 => format!("for half in {}..end / 2 {{\nlet i = 2 * half\n{body}}}\n", MARGIN / 2),
            2 => format!("for i in {MARGIN}..=end {{\n{body}}}\n"),
            _ => format!("for i in {MARGIN}..end {{\n{body}}}\n"),
        }
    }

    fn accumulation(&mut self, work: Work) -> String {
        let value = self.formula(work);
        match self.rng.u8(0..8) {
            0 => format!("best = best.max({value})\n"),
            1 => format!("if {} > 0 {{\ntotal += {value}\n}}\n", self.term(work)),
            2 => format!("total -= {value}\n"),
            _ => format!("total += {value}\n"),
        }
    }

    /// Arithmetic with at most one product, since a kernel needs room for its numbers to grow.
    fn formula(&mut self, work: Work) -> String {
        let first = match work {
            Work::Overlaps => self.pick(&["out[i - 1]", "out[i + 1]", "out[i + gap]", "out[i + gap]", "out[600]"]),
            Work::Nests => self.pick(&["rows[s][i]", "rows[s][i - 1]", "rows[s][600]", "rows[r][600]"]),
            _ => self.pick(&["a[i]", "a[i]", "a[i - 1]"]),
        };
        let (second, third) = (self.term(work), self.term(work));
        // A product of what earlier iterations wrote would overflow at once.
        let recurs = matches!(work, Work::Overlaps | Work::Nests);
        match self.rng.u8(0..8) {
            0 | 1 if !recurs => format!("{first} * {second}"),
            2 if !recurs => format!("({first} - {second}) * {third}"),
            0..3 => format!("{first} % 1000 + {second} * {third}"),
            3 => format!("({first} & 255) + {second}.abs()"),
            4 => format!("{first} / 3 - {second}"),
            5 => format!("{first}.min({second}) + {third}"),
            _ if recurs => format!("{first} / 2 + {second}"),
            _ => format!("{first} + {second}"),
        }
    }

    fn term(&mut self, work: Work) -> &'static str {
        if work == Work::Nests && self.chance(20) {
            return "(if rows[s].len() % 2 == 0 { k } else { 1 })";
        }
        self.pick(&[
            "a[i]",
            "a[i + 1]",
            "a[i - 1]",
            "b[i]",
            "b[i]",
            "b[i + gap]",
            "b[end - i]",
            "k",
            "k",
            "a[gap + 50]",
        ])
    }
}
