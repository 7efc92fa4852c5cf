//! The programs under test: the part of Bide that decides when values are dropped.

/// An index into `Program::functions`.
pub type FunctionId = usize;
/// Unique within a program.
pub type Variable = usize;

pub struct Program {
    pub functions: Vec<Function>,
    pub scenarios: Vec<FunctionId>,
    /// Code that no `recover` reaches is compiled differently, so only some programs have one.
    pub recovers: bool,
}

/// What happens at the chosen point of a run. `prelude.bide` knows them by these names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Cancel,
    Abandon,
    Throw,
    Panic,
}

impl Program {
    pub fn faults(&self) -> Vec<Fault> {
        [Fault::Cancel, Fault::Abandon, Fault::Throw].into_iter().chain(self.recovers.then_some(Fault::Panic)).collect()
    }
}

/// It owns its parameters. A generator also takes a `depth`, which bounds `Statement::Recurse`.
pub struct Function {
    pub parameters: Vec<(Variable, Type)>,
    pub result: Type,
    pub body: Block,
    pub kind: FunctionKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FunctionKind {
    Plain,
    Generator,
    /// A generator with an `init yield`.
    Eager,
}

/// What a token's `drop` does after it prints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Quiet,
    Waits,
    Throws,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Struct,
    Tuple,
    Enum,
    Option,
    List,
    Map,
    /// A struct with a `drop` of its own.
    Owner,
    Closure,
    Cell,
}

#[derive(Clone, PartialEq)]
pub enum Type {
    Token(Token),
    Holder(Shape, Vec<Type>),
    Gen(Box<Type>),
    Task(Box<Type>),
    Frame(Box<Type>),
}

impl Type {
    pub fn is_copyable(&self) -> bool {
        match self {
            Type::Holder(Shape::Closure | Shape::Cell, _) => true,
            Type::Holder(shape, parts) => *shape != Shape::Owner && parts.iter().all(Type::is_copyable),
            _ => false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    pub variable: Variable,
    pub field: Option<(Shape, usize)>,
}

pub enum Expression {
    New(Token),
    Move(Place),
    Copy(Place),
    Build(Shape, Vec<Expression>),
    Call(FunctionId, Vec<Expression>),
    Async(FunctionId, Vec<Expression>),
    /// Passes a value through a list, which hides where it came from.
    Hide(Box<Expression>),
    Await(Variable),
    Cancel(Variable),
    Next(Variable),
    Select(FunctionId, FunctionId),
}

#[derive(Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// Only the body of a plain function has one.
    pub value: Option<Expression>,
}

pub enum Statement {
    /// A suspension point.
    Pause,
    Let(Variable, Type, Expression),
    Assign(Place, Expression),
    Drop(Type, Expression),
    /// Lends a place and prints the mark.
    Look(Place, usize),
    /// Lends two temporaries to one call.
    Temporaries(Box<[(Type, Expression); 2]>),
    Scope(Block),
    If(Block, Block),
    Repeat(Block),
    /// Consumes a generator. Each turn starts at a point where `Fault::Abandon` breaks out.
    For(Variable, Expression, Block),
    Defer(Block),
    Try {
        body: Block,
        catch: Option<Block>,
        finally: Option<Block>,
    },
    Shield(Block),
    Break,
    Continue,
    Return(Expression),
    Throw(usize),
    Yield(Expression),
    YieldEach(Expression),
    /// A `yield foreach` of the generator itself, one level less deep.
    Recurse(FunctionId, Vec<Expression>),
    YieldReturn,
    InitYield,
}

/// The `depth` that a call gives a generator.
pub const DEPTH: usize = 2;
/// How often `Statement::Repeat` runs its body.
pub const TURNS: usize = 2;
