//! MIR: control-flow graphs over typed locals, with every drop and every exit written out.
//!
//! A body has concrete types but no effects yet. Each call, drop and check has one unwind edge, and whether the edge
//! is live, or the call waits, is decided later for each instance of the body.

mod convention;
mod def;
mod edit;
mod points;
mod print;
mod visit;

use std::sync::Arc;

use bide_lir as lir;
use bide_syntax::{Diagnostic, Span};
use bide_types::hir::StartKind;
use bide_types::items::{FnId, GlobalId};
use bide_types::lang::{Attribute, LangFn};
use bide_types::ty::Ty;
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use thin_vec::ThinVec;

use crate::idset::IdSet;
use crate::types::Types;
pub use convention::{Convention, Conventions, Returned};
pub use def::{Def, Owner, Root, RootParam, RootTarget};
pub use points::{CopyAt, Point};
pub use print::print;
pub use visit::Access;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Local(u32);
entity_impl!(Local, "_");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

pub const ENTRY: BlockId = BlockId(0);
pub const RESULT: Local = Local(0);
/// The exit with which the body unwinds.
pub const EXIT: Local = Local(1);
/// Receives values of type `void`.
pub(crate) const VOID: Local = Local(2);

pub struct Body {
    pub locals: PrimaryMap<Local, LocalDecl>,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub params: Vec<Local>,
    /// A closure's captures, which it reads from its first parameter.
    pub captures: Vec<Local>,
    /// In a `@track` function, the last parameter: the place of the call.
    pub caller: Option<Local>,
    /// In a generator, what every resumption passes in.
    pub machine: Option<MachineLocals>,
    /// Whether a drop that calls it passes on its hold on cancellation and its style.
    pub is_glue: bool,
    /// Whether its source handles raw pointers, through which it may reach values in ways that no statement shows.
    pub uses_pointers: bool,
    pub drop_flags: Vec<DropFlag>,
    /// Locals that are set on some paths only, and used only after a test that tells those paths apart. The arguments
    /// of a `select` arm with a guard are an example. The verifier cannot follow such a test, so it trusts the uses.
    pub guarded: IdSet<Local>,
    /// In the body of a function value, the parameters of function type that it keeps.
    pub kept_functions: Vec<KeptFunction>,
}

/// A parameter that its type allows to be a lent function, but that must be given a stored one.
pub struct KeptFunction {
    /// Its position in `Body::params`.
    pub parameter: usize,
    /// What to report if some call does give it a lent function.
    pub error: Diagnostic,
}

/// An argument that is a lent function, in a call of a function value.
#[derive(Clone, Copy, Debug)]
pub struct LentFunction {
    /// Its position in `Call::args`.
    pub argument: usize,
    /// Set if the caller is a closure that passes on its own parameter at this position. The argument is then lent
    /// only if that parameter is.
    pub parameter: Option<usize>,
}

/// A `bool` local that says whether `place` holds a value, where that depends on the path taken.
pub struct DropFlag {
    pub local: Local,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub struct MachineLocals {
    pub header: Local,
    pub signal: Local,
}

pub struct LocalDecl {
    pub ty: Ty,
    pub kind: LocalKind,
    pub role: Role,
    /// Empty for a temporary.
    pub name: String,
    pub span: Span,
    /// Locals whose loans last as long as this one is in use.
    pub parents: ThinVec<Local>,
    /// Whether the library took its raw address.
    pub pinned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LocalKind {
    Owned,
    /// Stands for a place that it may read. A small value is held as a copy of its bits.
    Lent,
    /// Stands for a place that it may write.
    Mut,
    /// Holds the bits of a value that something else owns, with no count of its own. It is only read, and never after
    /// its source has changed. Only copy elision makes these, and `verify/borrows.rs` has their rules.
    Borrowed,
}

/// Where a local comes from, for messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Variable,
    Parameter,
    Capture,
    Element,
    Argument,
    OnceFunction,
    /// An argument that is there to be dropped.
    Dropped,
}

pub struct Block {
    pub statements: Vec<(Statement, Span)>,
    pub end: End,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub base: Base,
    pub path: ThinVec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Local(Local),
    Global(GlobalId),
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Step {
    /// A field of a struct or tuple.
    Field(u32),
    Payload {
        variant: u32,
        field: u32,
    },
    Deref,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Const(Const),
    /// The local keeps its value: a plain copy, or a loan for the length of a call.
    Read(Local),
    Move(Local),
}

/// No variant holds more than a word and a half, as a large program has millions of operands.
#[derive(Clone, Debug)]
pub enum Const {
    Scalar(lir::Type, u64),
    Zeroed(Ty),
    Str(Arc<String>),
    /// The address of a buffer that is never freed, with these values of this type.
    Elements(Arc<(Ty, Vec<Datum>)>),
    /// `FILE:LINE:COL` as a C string, or in a `@track` function, its caller's.
    Site(Span),
    SizeOf(Ty),
    /// A number that differs for every type.
    TypeId(Ty),
    CVariable(Arc<String>),
    Globals,
    GlobalsSize,
    /// Whether the program reaches a function with this attribute.
    Reaches(Attribute),
    IsOptimised,
    /// Whether this instance is compiled as fragments.
    Suspends,
    /// Whether this instance may recurse without bound on the native stack.
    RecursesNatively,
    /// Whether the program ever copies a value of this type, so that its count matters.
    IsCounted(Ty),
    /// The descriptor of the generator that this body is.
    OwnDescriptor,
}

/// A value that lies ready in the executable. Its type follows from that of the list that holds it.
#[derive(Debug)]
pub enum Datum {
    /// A number or a string.
    Literal(Const),
    /// A struct, a tuple or this variant, with its fields in order of declaration.
    Aggregate(u32, Vec<Datum>),
    List(Vec<Datum>),
}

#[derive(Debug)]
pub enum Statement {
    Assign(Place, Rvalue),
    /// Makes a `Lent` or `Mut` local stand for a place, which is on loan while the local is in use.
    Bind {
        local: Local,
        place: Place,
        exclusive: bool,
    },
    /// One machine operation on scalars. Lowering gives an `Element` its kind, from the type of the result.
    Low {
        op: lir::Op,
        args: Box<[Operand]>,
        results: SmallVec<[Local; 2]>,
    },
    /// Holds cancellation off until the matching `End::Release`.
    Hold,
    /// The scope of these locals has ended.
    Dead(Vec<Local>),
    /// The local gives up its value without dropping it, and keeps only the bits. This produces no code.
    Forget(Local),
    /// The local becomes the owner of the value whose bits it holds. This produces no code.
    Adopt(Local),
    /// From now on a `yield` of this type of machine can throw.
    AllowThrow(Ty),
    /// Lists the variables in scope for a debugger, the newest first. A stop is where a line begins. Any other mark is
    /// for the call that ends its block.
    Mark {
        is_stop: bool,
        variables: Box<[Local]>,
    },
}

#[derive(Debug)]
pub enum Rvalue {
    Use(Operand),
    /// An independent value.
    Copy(Place),
    Move(Place),
    /// The value, uncounted, for a `Borrowed` local.
    Borrow(Place),
    /// Moves the value out and leaves an empty one, which nothing will see. In an instance where the unwind edge of any
    /// block in `unless` is live, something could, and this is a copy instead.
    Take {
        place: Place,
        unless: Vec<BlockId>,
    },
    /// The same bits, with no change of ownership.
    Bits(Place),
    Address(Place),
    /// The index of an enum's variant, as an `int`.
    Tag(Place),
    /// The address of a boxed enum's count.
    BoxOf(Place),
    Aggregate(u32, Vec<Operand>),
    /// A function value, a `dyn` or a pointer for C to call. `captures` only tell the origins of what `env` holds.
    Function {
        def: Box<Def>,
        env: Operand,
        captures: Box<[Place]>,
    },
    Machine(Box<Def>, Vec<Operand>),
    /// A frame or task that has not started.
    Frame(Box<Def>, StartKind, Vec<Operand>),
    /// The static record of a thrown type and of where it is thrown.
    ErrorRecord(Ty, Span),
    /// Whether the machine in this local may use `yield foreach`.
    Delegates(Local),
    CurrentFrame,
}

/// An unwind edge.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Edge {
    pub block: BlockId,
    pub exit: Local,
    /// Set in cleanup that runs while `exit` is already in flight: the new exit joins it.
    pub merges: bool,
}

#[derive(Debug)]
pub enum End {
    Goto(BlockId),
    If(Operand, BlockId, BlockId),
    Switch(Operand, Vec<(u64, BlockId)>, BlockId),
    Return,
    /// Leaves the body with `EXIT`.
    Unwind,
    /// Ends a frame. What `EXIT` may hold is what the frame throws.
    Finish,
    Unreachable,
    Call(Box<Call>),
    Drop(Box<Drop>),
    /// Panics if `failed`.
    Check {
        failed: Operand,
        message: &'static str,
        next: BlockId,
        unwind: Edge,
    },
    Panic {
        message: Operand,
        unwind: Edge,
    },
    Raise {
        exit: Operand,
        source: Source,
        unwind: Edge,
    },
    /// `test` says whether `exit` passes `filter`.
    Catch {
        exit: Local,
        filter: Filter,
        test: Operand,
        hit: BlockId,
        miss: BlockId,
    },
    /// Passes on an exit that none of `missed` caught.
    Forward {
        exit: Local,
        missed: Vec<Filter>,
        may_throw: bool,
        unwind: Edge,
    },
    /// Ends a `Statement::Hold`.
    Release {
        path: Path,
        next: BlockId,
        unwind: Edge,
    },
    SwitchOut(BlockId),
    Yield(Box<Yield>),
    /// A generator's `yield foreach` of itself: the same machine runs the body anew, then goes on at `next`.
    Recurse {
        args: Vec<Operand>,
        next: BlockId,
        unwind: Edge,
    },
}

#[derive(Debug)]
pub struct Call {
    pub target: Target,
    pub args: Vec<Operand>,
    pub lent_functions: ThinVec<LentFunction>,
    pub dest: Local,
    pub waits: Waits,
    pub next: BlockId,
    pub unwind: Edge,
}

#[derive(Clone, Debug)]
pub enum Target {
    Def(Def),
    /// The outermost function of a frame, which keeps its result when cancelled in its last cleanup.
    Outermost(Def),
    Extern(FnId),
    /// The `drop` of this type, or its `drop_now` if that is how this instance drops.
    Destructor(Ty),
    /// An entry of the function value, `dyn` or machine in this local. The first argument is its environment or header.
    Entry(Local, Entry),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// Calls a function value, or steps a machine.
    Call,
    Drop,
    /// Runs a generator up to its `init yield`.
    Init,
    /// What a machine hands out at its end.
    Result,
    /// The method in this slot of a `dyn`.
    Method(u32),
}

#[derive(Clone, Debug)]
pub struct Drop {
    pub place: Place,
    /// If set, this many values lie at the place.
    pub count: Option<Operand>,
    pub style: DropStyle,
    pub waits: Waits,
    pub path: Path,
    pub next: BlockId,
    pub unwind: Edge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DropStyle {
    /// Prefers `drop_now`.
    pub now: bool,
}

/// What becomes of a call that suspends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waits {
    Freely,
    /// It runs only where the caller suspends anyway, and is no reason for it to.
    IfSuspending,
    /// Under `nosuspend`: it runs on the native stack.
    Now,
    /// The same, inside code whose rule still forbids starting a frame.
    NowUnder(Rule),
    /// It does not suspend, and runs on a fresh native stack, as this one is nearly full.
    Afar,
    /// It is an error. A call that suspends only to clean up after a panic runs as under `nosuspend`.
    Never(Rule),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    Promise,
    Structural,
    Global,
    Blocking,
    SuspendBlock,
    CellUpdate,
    Callback,
}

/// The way on which cleanup runs, which says what a cancellation that arrives during it does afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Path {
    /// The frame leaves.
    Onward,
    /// The frame leaves, unless this is its outermost function.
    Returning,
    /// The cancellation is held until the next wait.
    Held,
}

/// What a raised exit may be.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Error(Ty),
    /// The `Error` that a `catch` has taken from this exit. Both types are tuples: those that earlier clauses take, and
    /// those that this one does, unless it takes any.
    Caught {
        exit: Local,
        missed: Ty,
        wanted: Ty,
    },
    Cancellation,
    /// Whatever is thrown into this type of machine.
    Injected(Ty),
    /// What this entry of the task or machine in the local unwinds with.
    Entry(Local, Entry),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    /// `Error` takes any error.
    Type(Ty),
    Panic,
    Everything,
}

/// Hands `RESULT` to whoever stepped the machine.
#[derive(Debug)]
pub struct Yield {
    pub pause: Pause,
    pub resume: BlockId,
    pub dropped: Edge,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Pause {
    /// The machine holds only its arguments.
    Created {
        has_init: bool,
    },
    Init,
    Value,
    /// The machine in this local runs next.
    Delegate(Local),
}

impl MachineLocals {
    pub fn contains(self, local: Local) -> bool {
        local == self.header || local == self.signal
    }
}

impl Drop {
    /// The definition that does the drop.
    pub fn glue(&self, types: &Types, body: &Body) -> Def {
        let ty = body.place_ty(types, &self.place);
        if self.count.is_some() { Def::DropElements(ty) } else { Def::Drop(ty) }
    }
}

impl Target {
    /// The body that is called, if the call names one.
    pub fn def(&self) -> Option<&Def> {
        if let Target::Def(def) | Target::Outermost(def) = self { Some(def) } else { None }
    }

    pub fn is_lang(&self, types: &Types, item: LangFn) -> bool {
        matches!(self.def(), Some(Def::Function(callee)) if callee.func == types.program.lang_fn(item))
    }
}

impl Entry {
    /// A small number that differs for each entry. Those of a generator come first.
    pub fn index(self) -> usize {
        match self {
            Entry::Call => 0,
            Entry::Drop => 1,
            Entry::Init => 2,
            Entry::Result => 3,
            Entry::Method(slot) => 4 + slot as usize,
        }
    }
}

impl Waits {
    pub(crate) fn forbids_starts(self) -> Option<Rule> {
        match self {
            Waits::Never(rule @ (Rule::Blocking | Rule::Global)) | Waits::NowUnder(rule) => Some(rule),
            _ => None,
        }
    }
}

impl Rule {
    pub fn subject(self) -> &'static str {
        match self {
            Rule::Promise => "a `nosuspend fn`",
            Rule::Structural => "`drop_now`, and the methods of `Eq`, `Ord`, `Hash` and `Show`,",
            Rule::Global => "a global's initialiser",
            Rule::Blocking => "a `blocking` block",
            Rule::SuspendBlock => "a `suspend` block",
            Rule::Callback => "a callback for C",
            Rule::CellUpdate => "the closure of `Cell.update`",
        }
    }
}

impl From<Local> for Place {
    fn from(local: Local) -> Place {
        Place { base: Base::Local(local), path: ThinVec::new() }
    }
}

impl Place {
    pub fn then(&self, step: Step) -> Place {
        let mut place = self.clone();
        place.path.push(step);
        place
    }

    pub fn local(&self) -> Option<Local> {
        if let Base::Local(local) = self.base { Some(local) } else { None }
    }

    /// The local that this place is the whole of.
    pub fn whole(&self) -> Option<Local> {
        self.local().filter(|_| self.path.is_empty())
    }

    pub fn overlaps(&self, other: &Place) -> bool {
        self.base == other.base && self.path.iter().zip(&other.path).all(|(a, b)| a == b)
    }
}

impl Operand {
    pub fn int(value: i64) -> Operand {
        Operand::Const(Const::Scalar(lir::Type::I64, value as u64))
    }

    pub fn bool(value: bool) -> Operand {
        Operand::Const(Const::Scalar(lir::Type::I8, value.into()))
    }

    pub fn null() -> Operand {
        Operand::Const(Const::Scalar(lir::Type::Ptr, 0))
    }

    /// The same value, left with its owner.
    pub fn lent(&self) -> Operand {
        self.local().map_or_else(|| self.clone(), Operand::Read)
    }

    pub fn local(&self) -> Option<Local> {
        match self {
            Operand::Const(_) => None,
            Operand::Read(local) | Operand::Move(local) => Some(*local),
        }
    }
}
