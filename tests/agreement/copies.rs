//! Writes functions that copy, slice, change and drop values of one type, for copy elision and shared storage.
//!
//! A wrong elision shows when a copy is read after its source has changed, or when a handle is dropped at another
//! time. Reading a variable keeps it alive, so only some are read: the others have a last use that can become a move.

use crate::program::Generator;

/// Each implements the trait `Subject` of `subjects.bide`. Those that are sequences can also be sliced and joined.
pub const SEQUENCES: [&str; 5] = ["str", "List[int]", "List[int]", "List[str]", "List[List[int]]"];
pub const HANDLES: [&str; 8] = [
    "Cell[Noisy]",
    "Cell[Slow]",
    "Mutex[Noisy]",
    "Channel[Noisy]",
    "Action",
    "Error",
    "List[Cell[Noisy]]",
    "List[Cell[Noisy]]",
];

/// How many functions are written for a type. Each may call the one before it.
const FUNCTIONS: usize = 2;
/// Two sequences are joined only while they are shorter than this together, or loops would double them without end.
const LONGEST_JOIN: usize = 1000;

/// How a variable holds values of the subject type.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Plain,
    Pair,
    /// A tuple that also holds a handle, so that its own drop can be observed.
    Tuple,
    /// It always has at least two items.
    List,
    /// It has the keys 0 and 1 between statements.
    Map,
    Option,
    Slot,
    Chain,
    Cell,
    Closure,
}

#[derive(Clone)]
struct Variable {
    name: String,
    shape: Shape,
    writable: bool,
}

struct Writer<'a> {
    g: &'a mut Generator,
    ty: &'a str,
    variables: Vec<Variable>,
    /// The function that this one may call.
    earlier: Option<String>,
    /// How many more blocks may nest.
    depth: usize,
    /// Whether an error has a `catch` in this function.
    may_throw: bool,
}

impl Generator {
    /// Gives the name of a function that takes a round's number, and the declarations of it and all that it calls.
    pub fn copies(&mut self, ty: &str) -> (String, String) {
        let mut writer = Writer { g: self, ty, variables: Vec::new(), earlier: None, depth: 2, may_throw: false };
        let (mut text, mut calls) = (String::new(), String::new());
        for _ in 0..FUNCTIONS {
            let name = format!("copies{}", writer.g.fresh());
            text += &writer.function(&name);
            writer.earlier = Some(name);
            writer.variables.clear();
            let [first, second] = [(); 2].map(|()| writer.made());
            calls += &format!("{{\nvar {} = {first}\n", writer.bind(Shape::Plain, true));
            calls += &format!("var {} = {second}\n", writer.bind(Shape::Plain, true));
            calls += &format!("{}{}}}\n", writer.call().expect("there is a function"), writer.last_looks());
        }
        let name = format!("copies{}", self.fresh());
        text += &format!("\nfn {name}(round: int) {{\n{calls}}}\n");
        (name, text)
    }
}

impl Writer<'_> {
    fn function(&mut self, name: &str) -> String {
        self.variables.clear();
        let [lent, taken, written] = [false, true, true].map(|writable| self.bind(Shape::Plain, writable));
        let mut body: String = (0..self.g.rng.u8(4..8)).map(|_| self.statement()).collect();
        body += &(self.copy_outliving_a_write() + &self.last_looks());
        let (ty, result) = (self.ty, self.value(1));
        format!(
            "\nfn {name}({lent}: {ty}, own {taken}: {ty}, mut {written}: {ty}, round: int) -> {ty} {{\n{body}{result}\n}}\n"
        )
    }

    fn bind(&mut self, shape: Shape, writable: bool) -> String {
        let name = format!("v{}", self.g.fresh());
        self.variables.push(Variable { name: name.clone(), shape, writable });
        name
    }

    fn variable(&mut self, wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let choices: Vec<_> = self.variables.iter().filter(|variable| wanted(variable)).collect();
        self.g.rng.choice(choices).cloned()
    }

    fn is_sequence(&self) -> bool {
        self.ty == "str" || self.ty.starts_with("List")
    }

    /// A number that differs from site to site and from round to round.
    fn number(&mut self) -> String {
        format!("{} + round", self.g.fresh())
    }

    fn condition(&mut self) -> String {
        format!("({}) % {} == 0", self.number(), self.g.rng.u8(2..=3))
    }

    fn made(&mut self) -> String {
        let number = self.number();
        format!("make[{}]({number})", self.ty)
    }

    /// A place of the subject type. Every function has a writable one among its parameters.
    fn place(&mut self, writable: bool) -> String {
        let has_places = |shape| matches!(shape, Shape::Plain | Shape::Pair | Shape::Tuple | Shape::List | Shape::Map);
        let variable = self.variable(|it| has_places(it.shape) && it.writable >= writable);
        self.read(&variable.expect("a parameter is writable"))
    }

    /// An expression for a value that the variable holds. It is a place, if the variable's shape has places.
    fn read(&mut self, Variable { name, shape, .. }: &Variable) -> String {
        match shape {
            Shape::Plain => name.clone(),
            Shape::Pair => format!("{name}.{}", self.g.pick(&["left", "right"])),
            Shape::Tuple => format!("{name}.0"),
            Shape::List | Shape::Map => format!("{name}[{}]", self.g.pick(&["0", "1", "round % 2"])),
            Shape::Option => format!("({name} ?? {})", self.made()),
            Shape::Slot => format!("(match {name} {{ Slot.Full(it) => it, _ => {} }})", self.made()),
            Shape::Chain => format!("(match {name} {{ Chain.Link(it, _) => it, _ => {} }})", self.made()),
            Shape::Cell => format!("{name}.get()"),
            Shape::Closure => format!("{name}()"),
        }
    }

    fn slice(&mut self, place: &str) -> String {
        match self.g.rng.u8(0..5) {
            0 => format!("{place}[..{place}.len() * 2 / 3]"),
            1 => format!("{place}[{place}.len() / 4..{place}.len() - {place}.len() / 4]"),
            2 => format!("{place}[{place}.len() / 2..]"),
            _ => format!("{place}[{place}.len().min({})..]", self.g.rng.u8(0..3)),
        }
    }

    /// An expression of the subject type, with up to `depth` levels of others in it.
    fn value(&mut self, depth: usize) -> String {
        let variable = self.variable(|_| true).expect("there are parameters");
        let name = &variable.name;
        match (self.g.rng.u8(0..if depth == 0 { 12 } else { 20 }), variable.shape) {
            (0, _) => self.made(),
            (1..4, _) if self.is_sequence() => {
                let place = self.place(false);
                self.slice(&place)
            }
            (4 | 5, Shape::Pair) => format!("{name}.first()"),
            (6 | 7, Shape::Pair) => format!("{name}.side({})", self.condition()),
            (4..7, Shape::List) => format!("item({name}, round % 2)"),
            (4..8, Shape::Map | Shape::List) => format!("({name}.get(round % 3) ?? {})", self.made()),
            (4, _) => format!("either({}, {}, {})", self.place(false), self.place(false), self.condition()),
            (12, _) => format!("either({}, {}, {})", self.value(depth - 1), self.value(depth - 1), self.condition()),
            (13, _) => format!("(offered({}, {}) ?? {})", self.value(depth - 1), self.condition(), self.value(0)),
            (14, _) => format!("(if {} {{ {} }} else {{ {} }})", self.condition(), self.value(0), self.value(0)),
            // A later argument changes what an earlier one may have read.
            (15, _) => format!("either({}, {{\n{}{}\n}}, true)", self.value(0), self.write(), self.value(0)),
            (16..18, _) => {
                let value = self.value(depth - 1);
                self.derived(&value)
            }
            _ => self.read(&variable),
        }
    }

    /// A value that is made from `value`, in its storage if nothing else holds that.
    fn derived(&mut self, value: &str) -> String {
        let function = match self.g.rng.u8(0..10) {
            0..4 if self.is_sequence() => return format!("({value} + {})", self.made()),
            4 => "changed_copy",
            5 => "changed_later",
            6..9 if self.may_throw => "changed_or_refused",
            _ => "changed",
        };
        format!("{function}({value}, {})", self.number())
    }

    fn look(&mut self, value: &str) -> String {
        format!("look({}, {value})\n", self.g.fresh())
    }

    fn last_looks(&mut self) -> String {
        let mut text = String::new();
        for variable in self.variables.clone() {
            if self.g.chance(45) {
                let value = self.read(&variable);
                text += &self.look(&value);
            }
        }
        text
    }

    /// Writes one level down. The variables that `write` declares or hides are as before afterwards.
    fn nested(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = (self.variables.clone(), self.depth, self.may_throw);
        self.depth = self.depth.saturating_sub(1);
        let text = write(self);
        (self.variables, self.depth, self.may_throw) = outer;
        text
    }

    fn statements(&mut self) -> String {
        self.nested(|this| (0..this.g.rng.u8(1..=2)).map(|_| this.statement()).collect())
    }

    fn statement(&mut self) -> String {
        let special = match self.g.rng.u8(0..if self.depth == 0 { 17 } else { 25 }) {
            0..4 => Some(self.declaration()),
            4..7 => Some(self.write()),
            7..10 => Some(self.copy_outliving_a_write()),
            10..14 => Some(self.container_change()),
            14 if self.depth == 2 => self.call(),
            15 => Some(self.loan_during_a_write()),
            17 => {
                Some(format!("if {} {{\n{}}} else {{\n{}}}\n", self.condition(), self.statements(), self.statements()))
            }
            18 | 19 => Some(format!("for _ in 0..3 {{\n{}}}\n", self.statements())),
            20 | 21 => {
                let body = self.nested(|this| {
                    this.may_throw = true;
                    let place = this.place(true);
                    format!("{}{place} = changed_or_refused({place}, {})\n", this.statement(), this.number())
                });
                Some(format!("try {{\n{body}}} catch error: str {{\nprint(error)\n{}}}\n", self.last_looks()))
            }
            23 | 24 => Some(self.interrupted_write()),
            22 => {
                let place = self.place(false);
                Some(format!("defer {{\n{}}}\n", self.look(&place)))
            }
            _ => None,
        };
        special.unwrap_or_else(|| {
            let value = self.value(2);
            self.look(&value)
        })
    }

    fn declaration(&mut self) -> String {
        use Shape::*;
        if self.g.chance(20) {
            let Variable { name, shape, .. } = self.variable(|_| true).expect("there are parameters");
            return format!("var {} = {name}\n", self.bind(shape, true));
        }
        let shape = self.g.pick(&[Plain, Plain, Pair, Tuple, List, Map, Option, Slot, Chain, Cell, Closure]);
        self.declare(shape)
    }

    fn declare(&mut self, shape: Shape) -> String {
        let value = self.holding(shape);
        format!("var {} = {value}\n", self.bind(shape, true))
    }

    fn holding(&mut self, shape: Shape) -> String {
        let (first, second) = (self.value(1), self.value(0));
        match shape {
            Shape::Plain => first,
            Shape::Pair => format!("Pair {{ left: {first}, right: {second} }}"),
            Shape::Tuple => format!("({first}, make[Cell[Noisy]]({}))", self.number()),
            Shape::List => format!("[{first}, {second}]"),
            Shape::Map => format!("Map.from([(0, {first}), (1, {second})])"),
            Shape::Option => format!("Some({first})"),
            Shape::Slot => format!("Slot.Full({first})"),
            Shape::Chain => format!("Chain.Link({first}, Chain.Link({second}, Chain.End))"),
            Shape::Cell => format!("Cell.new({first})"),
            Shape::Closure => format!("|| {}", self.place(false)),
        }
    }

    fn write(&mut self) -> String {
        let place = self.place(true);
        self.write_to(&place)
    }

    fn write_to(&mut self, place: &str) -> String {
        match self.g.rng.u8(0..12) {
            0..3 if self.is_sequence() => format!("{place} = {}\n", self.slice(place)),
            3 if self.is_sequence() => format!("{place} += {}\n", self.made()),
            4 if self.is_sequence() => {
                let other = self.place(false);
                let added = if self.g.chance(50) { self.slice(&other) } else { other.clone() };
                let join = self.g.pick(&[format!("+= {added}"), format!("= {added} + {place}")]);
                format!("if {place}.len() + {other}.len() < {LONGEST_JOIN} {{\n{place} {join}\n}}\n")
            }
            0 | 5 | 6 => format!("{place} = {}\n", self.derived(place)),
            1 | 7 | 8 => format!("{place} = {}\n", self.value(0)),
            9 => {
                let old = format!("replace(mut {place}, {})", self.value(0));
                self.look(&old)
            }
            _ => format!("{place}.change({})\n", self.number()),
        }
    }

    /// Copies a place, mostly writes the place or the copy or both, and then reads the copy.
    fn copy_outliving_a_write(&mut self) -> String {
        let place = self.place(true);
        let value = match self.g.rng.u8(0..6) {
            0 | 1 if self.is_sequence() => self.slice(&place),
            2 => format!("either({place}, {}, {})", self.place(false), self.condition()),
            3 => self.derived(&place),
            _ => place.clone(),
        };
        let is_written = self.g.chance(30);
        let copy = self.bind(Shape::Plain, is_written);
        let mut text = format!("{} {copy} = {value}\n", if is_written { "var" } else { "let" });
        text += &match self.g.rng.u8(0..8) {
            0 => self.statements(),
            1 => format!("drop({place})\n"),
            2 => format!("if {} {{\n{}}}\n", self.condition(), self.write_to(&place)),
            // The copy can be a borrow if these leave its source alone.
            3 => self.write(),
            4 => self.look(&place),
            _ => self.write_to(&place),
        };
        if is_written {
            text += &(self.write_to(&copy) + &self.look(&place));
        }
        text + &self.look(&copy)
    }

    /// Starts to replace a place by a value made from it, and is stopped by a panic or a cancellation before the store.
    fn interrupted_write(&mut self) -> String {
        let (place, number) = (self.place(true), self.number());
        let write = if self.g.recovers && self.g.chance(50) {
            format!("attempt(|| {place} = changed_or_panicked({place}, {number}))\n")
        } else {
            format!("{{\nlet frame = async change_later(mut {place}, {number})\nframe.cancel()\n}}\n")
        };
        write + &self.look(&place)
    }

    /// Lends a value to something that reads it only after a place has been written.
    fn loan_during_a_write(&mut self) -> String {
        let (place, number) = (self.place(true), self.number());
        let lent = match self.g.rng.u8(0..4) {
            0 | 1 if self.is_sequence() => self.slice(&place),
            2 => self.value(0),
            _ => place.clone(),
        };
        let (change, id) = (format!("{place}.change({number})"), self.g.fresh());
        match self.g.rng.u8(0..6) {
            0 => format!("print(weigh_after_change({lent}, mut {place}, {number}))\n"),
            1 => format!("print(weigh_after_call({lent}, || {change}))\n"),
            2 => format!("let t{id} = async weigh_later({lent})\n{change}\nprint(await t{id})\n"),
            3 if self.ty.starts_with("List") => format!("for it in {lent} {{\nlook({id}, it)\n{change}\n}}\n"),
            4 if self.ty.starts_with("List") => {
                let runs = self.g.pick(&["chunks(25)", "windows(58)"]);
                format!("for it in {lent}.{runs} {{\n{change}\nlook({id}, it)\n}}\n")
            }
            _ => format!("for it in twice({lent}) {{\n{change}\nlook({id}, it)\n}}\n"),
        }
    }

    /// Takes values out of a container, and mostly puts them back changed. It declares the container if need be.
    fn container_change(&mut self) -> String {
        use Shape::*;
        let shape = self.g.pick(&[Pair, Tuple, List, Map, Map, Option, Slot, Slot, Chain, Chain, Cell]);
        let is_wanted = |variable: &Variable| variable.shape == shape && variable.writable;
        let declaration = if self.variable(is_wanted).is_none() { self.declare(shape) } else { String::new() };
        let container = self.variable(is_wanted).expect("it has been declared");
        let change = self.nested(|this| this.take_and_put_back(&container));
        let value = self.read(&container);
        declaration + &change + &self.look(&value)
    }

    fn take_and_put_back(&mut self, container: &Variable) -> String {
        let (Variable { name, shape, .. }, id) = (container, self.g.fresh());
        let (made, number, old) = (self.made(), self.number(), self.read(container));
        let replacement = format!("{name} = {}\n", self.holding(*shape));
        let part = self.bind(Shape::Plain, false);
        let new = self.derived(&part);
        // What runs while `part` is out may read or replace its container.
        let meanwhile = match self.g.rng.u8(0..6) {
            0 => replacement,
            1 if self.depth > 0 => self.statements(),
            2 => self.look(&old),
            _ => String::new(),
        };
        let after = if self.g.chance(30) { self.look(&part) } else { String::new() };
        let put_back =
            |taken: &str, store: String| format!("{{\nlet {part} = {taken}\n{meanwhile}{store}\n{after}}}\n");
        let matched = |pattern: String, store: String| {
            format!("if let {pattern} = {name} {{\n{meanwhile}{name} = {store}\n{after}}}\n")
        };
        match (shape, self.g.rng.u8(0..4)) {
            (Shape::Pair, 0) => format!("{name} = Pair {{ left: {name}.right, right: {name}.left }}\n"),
            (Shape::Pair, 1) => put_back(&format!("{name}.first()"), format!("{name}.left = {new}")),
            (Shape::List, 0) => format!("for {part} in {name} {{\n{meanwhile}{name}[1] = {new}\n{after}}}\n"),
            (Shape::List, 1) => format!("for it in mut {name} {{\nit.change({number})\n}}\n"),
            (Shape::Map, 0) => format!("{name}.update(0, {made}, |mut it| it.change({number}))\n"),
            (Shape::Map, 1) => format!("{name}[1] = changed({name}.remove(1) ?? {made}, {number})\n"),
            (Shape::Map, 2) => put_back(&format!("{name}.get(0) ?? {made}"), format!("{name}.insert(0, {new})")),
            (Shape::Option, 0 | 1) => put_back(&format!("{name}.take() ?? {made}"), format!("{name} = Some({new})")),
            (Shape::Option, _) => matched(format!("Some({part})"), format!("Some({new})")),
            (Shape::Slot, 0) => format!("match mut {name} {{\nSlot.Full(it) => it.change({number})\n_ => {{}}\n}}\n"),
            (Shape::Slot, _) => matched(format!("Slot.Full({part})"), format!("Slot.Full({new})")),
            (Shape::Chain, 0) => put_back(&old, format!("{name} = Chain.Link({new}, {name})")),
            (Shape::Chain, 1) => {
                matched(format!("Chain.Link({part}, rest{id})"), format!("Chain.Link({new}, rest{id})"))
            }
            (Shape::Chain, _) => format!(
                "var cursor{id} = {name}\nfor _ in 0..4 {{\nif let Chain.Link({part}, rest{id}) = cursor{id} {{\n\
                 {meanwhile}cursor{id} = rest{id}\nlook({id}, {part})\n}}\n}}\n"
            ),
            (Shape::Cell, _) => put_back(&old, format!("{name}.set({new})")),
            _ => put_back(&old, format!("{old} = {new}")),
        }
    }

    /// Calls the function written before, with arguments that may overlap.
    fn call(&mut self) -> Option<String> {
        let name = self.earlier.clone()?;
        let call = format!("{name}({}, {}, mut {}, round)", self.value(0), self.value(0), self.place(true));
        Some(if self.g.chance(50) { self.look(&call) } else { format!("{} = {call}\n", self.place(true)) })
    }
}
