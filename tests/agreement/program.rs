//! Writes a whole program from a seed, and holds the state that the writers of its parts share.
//!
//! A program has four parts: functions on random types (`function.rs`), copies of lists, text and handles (`copies.rs`),
//! recursion that waits (`recursion.rs`), and long loops (`long_loops.rs`).
//!
//! Programs end, because loops and recursion are counted and a function otherwise calls only earlier ones. They are
//! deterministic, because only the first part starts tasks: its one side effect is a sum, and it cancels no frame.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::rc::Rc;

use fastrand::Rng;

use crate::copies::{HANDLES, SEQUENCES};
use crate::function::Function;
use crate::long_loops::{LongLoop, WORKS};
use crate::types::Type;

const TYPES: usize = 9;
const FUNCTIONS: usize = 3;

pub struct Program {
    pub source: String,
    /// The arguments that make it run one sweep of a long loop, which may end in a panic. Without arguments it runs
    /// all its other parts, and must reach the end of `main`.
    pub sweeps: Vec<Vec<String>>,
    /// Whether it uses `recover`. On AArch64, where few loops get kernels, it may then have none.
    pub recovers: bool,
}

pub struct Generator {
    pub rng: Rng,
    pub types: Vec<Type>,
    pub functions: Vec<Rc<Function>>,
    pub scope: Scope,
    /// About how many statements a call of the function being written runs.
    pub cost: usize,
    /// A program without `recover` is compiled differently, and must not panic.
    pub recovers: bool,
    names: usize,
}

/// What the code being written may use and do.
#[derive(Clone, Default)]
pub struct Scope {
    pub places: Vec<Place>,
    /// Names, with the types of the argument and the result.
    pub closures: Vec<(String, Type, Type)>,
    pub returns: Option<Type>,
    pub yields: Option<Type>,
    pub in_loop: bool,
    pub waits: bool,
    pub throws: bool,
    /// About how often this code runs in a call of its function.
    pub repeats: usize,
    /// How many more levels may nest.
    pub depth: usize,
}

#[derive(Clone)]
pub struct Place {
    pub path: String,
    pub ty: Type,
    pub writable: bool,
}

pub fn generate(seed: u64) -> Program {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        types: Vec::new(),
        functions: Vec::new(),
        scope: Scope::default(),
        cost: 0,
        recovers: seed.is_multiple_of(2),
        names: 0,
    };
    let guard = if generator.recovers { "recover(work)" } else { "work()" };
    let mut text = format!("fn guarded[T](once work: fn() -> T) -> T {{ {guard} }}\n\n");
    text.extend((0..TYPES).map(|_| generator.declare_type()));
    let mut main = String::new();

    let (sequence, handle) = (generator.pick(&SEQUENCES), generator.pick(&HANDLES));
    let carried = generator.pick(&[sequence, handle]);
    let parts = [generator.copies(sequence), generator.copies(handle), generator.waiting_recursion(carried)];
    for (name, declarations) in parts {
        text += &declarations;
        let call = format!("{name}(round)");
        let call = if generator.recovers && generator.chance(50) { format!("guarded(|| {call})") } else { call };
        main += &format!("for round in 0..6 {{\nprint(\"{name} {{round}}\")\n{call}\n}}\n");
    }
    for _ in 0..FUNCTIONS {
        let (name, declarations) = generator.function();
        text += &declarations;
        main += &format!("for round in 0..24 {{\nattempt(|| run_{name}(round))\nreport(\"{name}\")\n}}\n");
    }
    let (mut arms, mut sweeps) = (String::new(), Vec::new());
    for work in WORKS {
        let LongLoop { sweep, declarations, inputs } = generator.long_loop(work);
        text += &declarations;
        arms += &format!("Some(\"{sweep}\") => {sweep}(argument(1), argument(2))\n");
        sweeps.extend(inputs.iter().map(|(shape, at)| vec![sweep.clone(), shape.to_string(), at.to_string()]));
    }
    text += &format!("\nfn main() {{\nmatch os.args().first() {{\n{arms}_ => {{\n{main}print(\"end\")\n}}\n}}\n}}\n");
    let fixed = [include_str!("prelude.bide"), include_str!("subjects.bide"), include_str!("traits.bide")];
    let source = [fixed.join("\n"), indented(&text)].join("\n");
    Program { source, sweeps, recovers: generator.recovers }
}

impl Generator {
    pub fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(0..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn several<T>(&mut self, count: RangeInclusive<usize>, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| make(self)).collect()
    }

    /// Writes one level down. Whatever `write` does to the scope ends with it.
    pub fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        self.scope.depth = outer.depth.saturating_sub(1);
        let written = write(self);
        self.scope = outer;
        written
    }

    /// Like `nested`, for code that nothing jumps or yields out of: closures, cleanup and the blocks of frames.
    pub fn enclosed<T>(&mut self, by_value: bool, write: impl FnOnce(&mut Self) -> T) -> T {
        self.nested(|g| {
            (g.scope.returns, g.scope.yields, g.scope.in_loop) = (None, None, false);
            g.scope.closures.clear();
            g.scope.places.iter_mut().for_each(|place| place.writable &= !by_value);
            write(g)
        })
    }

    /// Brings a new variable into scope, and gives its name.
    pub fn bind(&mut self, ty: &Type, writable: bool) -> String {
        let name = format!("v{}", self.fresh());
        self.add_place(Place { path: name.clone(), ty: ty.clone(), writable });
        name
    }

    fn add_place(&mut self, place: Place) {
        for (field, ty) in place.ty.fields() {
            self.add_place(Place { path: format!("{}.{field}", place.path), ty, writable: place.writable });
        }
        self.scope.places.push(place);
    }

    pub fn place(&mut self, wanted: impl Fn(&Place) -> bool) -> Option<Place> {
        let places: Vec<_> = self.scope.places.iter().filter(|place| wanted(place)).collect();
        self.rng.choice(places).cloned()
    }
}

pub fn commas(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn indented(text: &str) -> String {
    let (mut depth, mut out) = (0, String::new());
    for line in text.lines() {
        depth -= usize::from(line.starts_with('}'));
        out.extend(["    ".repeat(depth).as_str(), line, "\n"]);
        depth += usize::from(line.ends_with('{'));
    }
    out
}
