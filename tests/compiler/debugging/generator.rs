//! Makes random programs that wait, in which nearly every line begins by printing all the variables in scope.
//!
//! A report is `@LINE|name=value|…`. It leaves out a variable that may have been moved. Only one task reports at a
//! time, so the text after a stop belongs to that stop.

use fastrand::Rng;

pub const REPORT: &str = "eprint(\"@";

const FUNCTIONS: usize = 3;
const DEEPEST: usize = 2;
/// Few, so that they often shadow each other.
const NAMES: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "k"];

const PRELUDE: &str = "\
struct Record { count: int, name: str, ratio: float }
struct Wide { first: Record, items: List[int], last: str? }
struct Token { label: str }
enum Shape { Dot, Circle(float), Named { name: str, size: int } }
enum Tree { Leaf, Node(Tree, int, Tree) }
impl Drop for Token { fn drop(mut self) { sleep(ms(1)) } }
fn consume(own token: Token) { sleep(ms(1)) }
fn slowly[T](own value: T) -> T { sleep(ms(1)); value }
fn feed(channel: Channel[str], text: str) { channel.send(text); channel.send(text + text); channel.close() }
fn fed(text: str) -> Gen[str] {
    let channel = Channel[str].new(1)
    let task = spawn feed(channel, text)
    for item in channel { yield item }
    await task
}
fn twice(action: fn(int)) { action(1); action(2) }
";

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Int,
    Float,
    Text,
    Record,
    Wide,
    List,
    Map,
    Option,
    Shape,
    Tree,
    Pair,
    /// The one type that moves.
    Token,
}

const TYPES: [(Type, &str); 12] = [
    (Type::Int, "int"),
    (Type::Float, "float"),
    (Type::Text, "str"),
    (Type::Record, "Record"),
    (Type::Wide, "Wide"),
    (Type::List, "List[int]"),
    (Type::Map, "Map[str, int]"),
    (Type::Option, "str?"),
    (Type::Shape, "Shape"),
    (Type::Tree, "Tree"),
    (Type::Pair, "(int, str)"),
    (Type::Token, "Token"),
];

#[derive(Clone, Copy)]
struct Variable {
    name: &'static str,
    ty: Type,
    is_mutable: bool,
    is_moved: bool,
}

/// A variable that a block's head declares: its name, its type, and whether it can be written.
type Bound = (&'static str, Type, bool);

struct Generator {
    random: Rng,
    lines: Vec<String>,
    /// The oldest first, including those that are shadowed.
    scope: Vec<Variable>,
    /// The variables before this index may not be moved, since the code may run again or later.
    first_movable: usize,
    /// The type of each finished function's first parameter. The second is a `mut List[int]`.
    functions: Vec<Type>,
    can_yield: bool,
}

pub fn generate(seed: u64) -> String {
    let lines = PRELUDE.lines().map(str::to_owned).collect();
    let (random, scope, functions) = (Rng::with_seed(seed), Vec::new(), Vec::new());
    let mut this = Generator { random, lines, scope, first_movable: 0, functions, can_yield: true };
    this.lines.push("fn produce(a: str) -> Gen[str] {".into());
    this.block(&[("a", Type::Text, false)], 1, "yield \"last\"");
    this.can_yield = false;
    for index in 0..FUNCTIONS {
        let (ty, spelt) = TYPES[this.random.usize(..TYPES.len() - 1)];
        this.lines.push(format!("fn work{index}(a: {spelt}, mut b: List[int]) {{"));
        this.block(&[("a", ty, false), ("b", Type::List, true)], 0, "");
        this.functions.push(ty);
    }
    this.lines.push("fn main() {\n    var list = [1]\n    for _ in produce(\"first\") {}".into());
    for index in 0..FUNCTIONS {
        let argument = this.value(this.functions[index]);
        this.lines.push(format!("    work{index}({argument}, mut list)"));
    }
    this.lines.push("}".into());
    this.lines.join("\n") + "\n"
}

/// Reduces a value to what gdb's way of writing it has in common with the program's.
pub fn words(value: &str) -> Vec<&str> {
    let words = value.split(|letter: char| !letter.is_alphanumeric() && !".-".contains(letter));
    words.filter(|word| !["", "Record", "Wide", "Token"].contains(word)).collect()
}

impl Generator {
    fn visible(&self) -> impl Iterator<Item = (usize, Variable)> {
        let is_shadowed = |at: usize| self.scope[at + 1..].iter().any(|later| later.name == self.scope[at].name);
        self.scope.iter().copied().enumerate().filter(move |(at, it)| !is_shadowed(*at) && !it.is_moved)
    }

    fn pick(&mut self, wanted: impl Fn(usize, Variable) -> bool) -> Option<(usize, Variable)> {
        let found: Vec<_> = self.visible().filter(|&(at, variable)| wanted(at, variable)).collect();
        self.random.choice(found)
    }

    fn line(&mut self, code: &str) {
        let values: String = self.visible().map(|(_, it)| format!("|{0}={{{0}}}", it.name)).collect();
        self.lines.push(format!("    {REPORT}{}{values}\"); {code}", self.lines.len() + 1));
    }

    fn declare(&mut self, name: &'static str, ty: Type, is_mutable: bool) {
        self.scope.push(Variable { name, ty, is_mutable, is_moved: false });
    }

    /// Writes the rest of a block whose head has been written, and whose own variables are `bound`.
    fn block(&mut self, bound: &[Bound], depth: usize, last: &str) {
        let outer = self.scope.len();
        bound.iter().for_each(|&(name, ty, is_mutable)| self.declare(name, ty, is_mutable));
        for _ in 0..if depth == 0 { 10 } else { self.random.usize(1..4) } {
            self.statement(depth);
        }
        self.line(last);
        self.lines.push("}".into());
        self.scope.truncate(outer);
    }

    /// Writes blocks of which one runs, each after its head. What one moves is still there in the others.
    fn branches(&mut self, branches: &[(String, &[Bound])], depth: usize) {
        let (before, mut after) = (self.scope.clone(), self.scope.clone());
        for (head, bound) in branches {
            self.scope.clone_from(&before);
            self.lines.extend(Some(head.clone()).filter(|head| !head.is_empty()));
            self.block(bound, depth, "");
            after.iter_mut().zip(&self.scope).for_each(|(joined, own)| joined.is_moved |= own.is_moved);
        }
        self.scope = after;
    }

    /// Writes a block that may run more than once.
    fn repeated(&mut self, head: String, bound: &[Bound], depth: usize) {
        self.lines.push(head);
        let outer = std::mem::replace(&mut self.first_movable, self.scope.len());
        self.block(bound, depth + 1, "");
        self.first_movable = outer;
    }

    fn statement(&mut self, depth: usize) {
        let name = NAMES[self.random.usize(..NAMES.len())];
        match self.random.usize(..if depth < DEEPEST { 21 } else { 12 }) {
            0..=4 => {
                let (ty, spelt) = TYPES[self.random.usize(..TYPES.len())];
                let value = self.value(ty);
                self.line(&format!("var {name}: {spelt} = {value}"));
                self.declare(name, ty, true);
            }
            5..=7 => self.change(),
            8 => self.line("sleep(ms(1))"),
            9 => {
                let first = self.first_movable;
                let Some((at, token)) = self.pick(|at, it| it.ty == Type::Token && at >= first) else { return };
                let test = self.test();
                self.line(&format!("if {test} {{ consume({}) }}", token.name));
                self.scope[at].is_moved = true;
            }
            10 if self.can_yield => {
                let value = self.value(Type::Text);
                self.line(&format!("yield {value}"));
            }
            10 | 11 => {
                let list = self.pick(|_, it| it.ty == Type::List && it.is_mutable).filter(|_| depth == 0);
                let (Some((_, list)), Some(index)) = (list, self.random.choice(0..self.functions.len())) else {
                    return;
                };
                let value = self.value(self.functions[index]);
                self.line(&format!("work{index}(slowly({value}), mut {})", list.name));
            }
            12 => {
                let test = self.test();
                self.line(&format!("if {test} {{"));
                self.branches(&[(String::new(), &[]), ("else {".into(), &[])], depth + 1);
            }
            13 => self.repeated(format!("for {name} in 0..2 {{"), &[(name, Type::Int, false)], depth),
            14 => {
                let (first, second) = (self.value(Type::Record), self.value(Type::Record));
                self.repeated(format!("for {name} in [{first}, {second}] {{"), &[(name, Type::Record, false)], depth);
            }
            15 => {
                let source = if self.can_yield || self.random.bool() { "fed" } else { "produce" };
                let head = format!("for {name} in {source}({}) {{", self.value(Type::Text));
                self.repeated(head, &[(name, Type::Text, false)], depth);
            }
            16 => {
                let subject = self.value(Type::Shape);
                self.line(&format!("match ({subject}) {{"));
                let arms = [
                    (format!("Shape.Circle({name}) => {{"), &[(name, Type::Float, false)][..]),
                    (format!("Shape.Named {{ name: {name}, .. }} => {{"), &[(name, Type::Text, false)]),
                    ("_ => {".into(), &[]),
                ];
                self.branches(&arms, DEEPEST);
                self.lines.push("}".into());
            }
            17 => {
                let subject = self.value(Type::Option);
                self.line(&format!("if let Some({name}) = ({subject}) {{"));
                self.block(&[(name, Type::Text, false)], depth + 1, "");
            }
            18 => {
                let (test, error) = (self.test(), self.value(Type::Text));
                self.line(&format!("try {{ if {test} {{ throw {error} }}"));
                self.block(&[], depth + 1, "throw \"late\"");
                self.lines.push(format!("catch {name}: str {{"));
                self.block(&[(name, Type::Text, false)], depth + 1, "");
            }
            19 => {
                // What the block prints must still be there when it runs.
                self.first_movable = self.scope.len();
                self.lines.push("defer {".into());
                self.line("sleep(ms(1))");
                self.line("}");
            }
            _ => {
                let could_yield = std::mem::take(&mut self.can_yield);
                self.repeated(format!("twice(|{name}| {{"), &[(name, Type::Int, false)], depth);
                self.lines.push(")".into());
                self.can_yield = could_yield;
            }
        }
        self.first_movable = self.first_movable.min(self.scope.len());
    }

    fn change(&mut self) {
        let Some((_, Variable { name, ty, .. })) = self.pick(|_, it| it.is_mutable) else { return };
        let (number, text) = (self.value(Type::Int), self.value(Type::Text));
        let code = match (ty, self.random.usize(..3)) {
            (Type::List, 0 | 1) => format!("{name}.push({number})"),
            (Type::Map, 0) => format!("{name}[\"key{}\"] = {number}", self.random.usize(..4)),
            (Type::Map, 1) => format!("{name}.remove(\"key{}\")", self.random.usize(..4)),
            (Type::Text, 0 | 1) => format!("{name} += \"more\""),
            (Type::Record, 0) => format!("{name}.count = {number}"),
            (Type::Record, 1) => format!("{name}.name = {text}"),
            (Type::Wide, 0) => format!("{name}.items.push({number})"),
            (Type::Wide, 1) => format!("{name}.first.name = {text}"),
            _ => format!("{name} = {}", self.value(ty)),
        };
        self.line(&code);
    }

    fn test(&mut self) -> String {
        format!("{} % 2 == 0", self.value(Type::Int))
    }

    fn value(&mut self, ty: Type) -> String {
        let value = match self.pick(|_, it| it.ty == ty && ty != Type::Token) {
            Some((_, variable)) if self.random.bool() => variable.name.into(),
            _ => self.fresh(ty),
        };
        match self.random.usize(..12) {
            0 => format!("slowly({value})"),
            1 => format!("(await spawn slowly({value}))"),
            _ => value,
        }
    }

    fn fresh(&mut self, ty: Type) -> String {
        let (number, choice) = (self.random.i64(-99..1000), self.random.usize(..3));
        let mut part = |ty| self.value(ty);
        match (ty, choice) {
            (Type::Int, _) => format!("({number})"),
            (Type::Float, _) => format!("({number}.25)"),
            (Type::Text, 0) => format!("\"s{number}\""),
            (Type::Text, 1) => format!("\"a literal that is long {number}\""),
            (Type::Text, _) => format!("\"é{number} \".repeat(5)"),
            (Type::Record, _) => {
                format!(
                    "(Record {{ count: {}, name: {}, ratio: {} }})",
                    part(Type::Int),
                    part(Type::Text),
                    part(Type::Float)
                )
            }
            (Type::Wide, _) => {
                format!(
                    "(Wide {{ first: {}, items: {}, last: {} }})",
                    part(Type::Record),
                    part(Type::List),
                    part(Type::Option)
                )
            }
            (Type::List, 0) => "List[int].new()".into(),
            (Type::List, _) => format!("[{}, {number}]", part(Type::Int)),
            (Type::Map, _) => {
                format!("Map.from([(\"key0\", {number}), (\"key1\", {}), (\"key2\", 2)])", part(Type::Int))
            }
            (Type::Option, 0) => "List[str].new().first()".into(),
            (Type::Option, _) => format!("Some({})", part(Type::Text)),
            (Type::Shape, 0) => "Shape.Dot".into(),
            (Type::Shape, 1) => format!("Shape.Circle({})", part(Type::Float)),
            (Type::Shape, _) => format!("(Shape.Named {{ name: {}, size: {number} }})", part(Type::Text)),
            (Type::Tree, 0) => "Tree.Leaf".into(),
            (Type::Tree, _) => format!("Tree.Node({}, {number}, Tree.Leaf)", part(Type::Tree)),
            (Type::Pair, _) => format!("({number}, {})", part(Type::Text)),
            (Type::Token, _) => format!("(Token {{ label: {} }})", part(Type::Text)),
        }
    }
}
