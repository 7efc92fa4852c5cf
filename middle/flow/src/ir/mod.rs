//! The flow IR: the low-level IR with waits and yields still in it.
//!
//! Types, drops and unwinding are gone by now. A function that can unwind returns an exit's two words before its
//! results, and its caller branches on the first.

mod cursor;
pub(crate) mod liveness;
pub(crate) mod memory;
mod print;
pub(crate) mod rewrite;
mod verify;

use std::sync::Arc;

use bide_lir::{self as lir, Convention, DataId, FuncId, Hint, Linkage, Signature, Slot, Symbols, Type, Value, Var};
use bide_support::{Optimisation, Optimisations, activity};
use cranelift_entity::PrimaryMap;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::units::Boundary;
pub(crate) use cursor::{Cursor, int};
use rewrite::references;
pub use verify::{Stage, verify};

pub(crate) type Body = lir::Body<Op>;
pub(crate) type Block = lir::Block<Op>;
pub(crate) type Inst = lir::Inst<Op>;

/// Where the library's `MachineHeader` keeps its state.
pub(crate) const STATE_OFFSET: i32 = 8;

// The states that the library knows. Each `yield` of the source has one of the states after these.
pub(crate) const CREATED: u64 = 0;
pub(crate) const AT_INIT: u64 = 1;
pub(crate) const ENDED: u64 = 2;
pub(crate) const CANCELLED: u64 = 3;

/// Starting threads would cost a program with fewer functions than this more than it saves.
const PARALLEL_FUNCTIONS: usize = 600;
/// So would sharing out fewer functions than this at once.
const PARALLEL_BATCH: usize = 8;

#[derive(Default)]
pub struct Program {
    pub(crate) funcs: PrimaryMap<FuncId, Func>,
    pub(crate) data: PrimaryMap<DataId, lir::Data>,
    pub(crate) exports: Vec<FuncId>,
    pub(crate) optimisations: Optimisations,
    /// Whether to spend time on better code.
    pub(crate) thorough: bool,
    /// Where the paths of its sources start, if it is for a debugger. Every instruction then keeps its trail.
    pub(crate) folder: Option<String>,
    /// Whether each function is verified between the steps of a pass.
    pub(crate) verifies: bool,
    pub(crate) frame: FrameOffsets,
    pub(crate) machine_header_size: u32,
    /// Set if this is one unit of several.
    pub(crate) boundary: Option<Boundary>,
    imports: FxHashMap<(String, Signature), FuncId>,
}

/// The offsets of the fields of the library's `RawFrame`.
#[derive(Clone, Copy, Default)]
pub(crate) struct FrameOffsets {
    pub resume: i32,
    pub context: i32,
    pub limit: i32,
    pub value: i32,
}

#[derive(Clone)]
pub(crate) struct Func {
    pub name: String,
    pub kind: Kind,
    pub linkage: Linkage,
    pub signature: Signature,
    pub hint: Hint,
    pub inline: Inline,
    /// Whether a loop or a recursion may reach it. If not, only the speed of its own loops matters.
    pub repeats: bool,
    /// It has no blocks if it is imported, or is an entry of a machine that has not been made yet.
    pub body: Body,
    /// The size in bytes of its context or machine, once that is laid out.
    pub size: u32,
    /// The source's names for its variables and slots, kept only for describing contexts.
    pub names: FxHashMap<Stored, Arc<str>>,
    /// The names of the generators that have been fused into it.
    pub fused: Vec<String>,
    /// It has this if it is a fragment whose address a frame or a context may hold.
    pub continuation: Option<Continuation>,
}

/// What a trace needs to know in order to get from a continuation to the next.
#[derive(Clone, Copy)]
pub(crate) struct Continuation {
    pub link: Link,
    /// How many bytes its own context lies before the context that it is given.
    pub distance: u32,
    /// The place in the source of the suspension point that it follows.
    pub trail: Option<&'static lir::Trail>,
}

/// What lies beyond a continuation. runtime-c/trace.c mirrors this.
#[derive(Clone, Copy)]
pub(crate) enum Link {
    Caller,
    Nothing,
    EarlierSlab,
    NativeStack,
}

/// Something that a context or a machine may have to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stored {
    Var(Var),
    Slot(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A function with no suspension points.
    Plain,
    /// A function that may suspend. It always returns an exit.
    Waiting,
    /// The bottom of a frame. Its arguments are in its context, and it returns to the run loop.
    Root,
    /// A generator's body, which is never called. It runs through these entries, in the order of `MachineEntry`.
    Generator([FuncId; 4]),
    /// One way into a generator. It has no body until the machine is made.
    Entry { generator: FuncId, entry: MachineEntry, waits: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MachineEntry {
    Step,
    Drop,
    Init,
    /// This entry only stores the generator's arguments in the machine.
    Create,
}

/// How much there is to gain from inlining a function.
#[derive(Clone, Copy, PartialEq, Hash)]
pub(crate) enum Inline {
    IfSmall,
    /// It is a closure, or makes one, or was instantiated for one, which inlining may do away with.
    Specialised,
    /// It was instantiated for a closure with captures, which inlining lets it keep in registers.
    Capturing,
    /// It makes a machine or is given one, which can be fused only if it is inlined.
    Fusible,
    /// The library marks it `@inline`.
    Always,
    /// The library marks it `@outline`.
    Never,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    /// A `Call` of a waiting function is a suspension point.
    Low(lir::Op),
    /// Leaves its results unset, which ends their live ranges. The body must list them in `may_be_unset`.
    Undefined,
    /// Nothing reads this slot again before writing it.
    Dead(Slot),
    /// Gives the address of the running frame.
    Frame,
    /// Gives the size of a root's context, or of a generator's machine.
    Size(FuncId),
    /// Gives whether a frame of this root, with a header of `header` bytes, can lie in the slot. If it can, the split
    /// gives the slot that size.
    Embed { root: FuncId, slot: Slot, header: u32 },
    /// A call of a waiting function on the native stack.
    CallNow(FuncId),
    /// A call of an unknown waiting function: `(entry fragment, context size, arguments…)`. With `now` it runs on the
    /// native stack.
    WaitIndirect { now: bool },
    /// Suspends the frame, and returns to the run loop.
    SwitchOut,
    /// Returns its arguments from the machine's step. Its results are the `MachineEntry` that resumes it, then that
    /// entry's parameters.
    Yield(u64),
}

impl Func {
    pub fn new(name: String, kind: Kind, signature: Signature) -> Func {
        let (linkage, hint, inline) = (Linkage::Local, Hint::None, Inline::IfSmall);
        Func {
            name,
            kind,
            linkage,
            signature,
            hint,
            inline,
            repeats: true,
            body: Body::default(),
            size: 0,
            names: FxHashMap::default(),
            fused: Vec::new(),
            continuation: None,
        }
    }

    /// Its own id, which is `id`, and then those of its entries if it is a generator.
    pub fn with_entries(&self, id: FuncId) -> impl Iterator<Item = FuncId> + use<> {
        let entries = if let Kind::Generator(entries) = self.kind { Some(entries) } else { None };
        [id].into_iter().chain(entries.into_iter().flatten())
    }

    pub fn waits(&self) -> bool {
        matches!(self.kind, Kind::Waiting | Kind::Entry { waits: true, .. })
    }
}

impl Program {
    pub(crate) fn does(&self, optimisation: Optimisation) -> bool {
        self.optimisations.has(optimisation)
    }

    /// Whether it is the whole program or its last unit, and so has all that the runtime names.
    pub(crate) fn starts(&self) -> bool {
        self.boundary.as_ref().is_none_or(|boundary| boundary.others.is_some())
    }

    pub(crate) fn import(&mut self, name: &str, signature: Signature, hint: Hint) -> FuncId {
        *self.imports.entry((name.into(), signature.clone())).or_insert_with(|| {
            let hint = match name {
                "bide_alloc" => Hint::Allocates,
                "bide_free" => Hint::Frees,
                _ => hint,
            };
            self.funcs.push(Func { linkage: Linkage::Import, hint, ..Func::new(name.into(), Kind::Plain, signature) })
        })
    }

    pub(crate) fn runtime(&mut self, name: &str, params: &[Type], results: &[Type]) -> FuncId {
        self.import(name, signature(Convention::C, params, results), Hint::None)
    }

    /// Whether an instruction is a suspension point.
    pub(crate) fn suspends(&self, op: &Op) -> bool {
        match op {
            Op::Low(lir::Op::Call(callee)) => self.funcs[*callee].waits(),
            Op::WaitIndirect { now } => !now,
            Op::SwitchOut => true,
            _ => false,
        }
    }

    pub(crate) fn exported_data(&self) -> impl Iterator<Item = Value> {
        self.data.iter().filter(|(_, data)| data.linkage.is_visible()).map(|(id, _)| Value::Data(id, 0))
    }

    /// The functions that the exports reach, in postorder: each comes after what it refers to, cycles apart.
    pub(crate) fn reachable(&self) -> Vec<FuncId> {
        // One node past the functions stands for the exports, and those after it for the data.
        let root = self.funcs.len() as u32;
        let node = |value: Value| match value {
            Value::Func(func) => Some(func),
            Value::Data(data, _) => Some(FuncId::from_u32(root + 1 + data.as_u32())),
            _ => None,
        };
        let mut order = bide_mir::graph::postorder(FuncId::from_u32(root), |id| match id.as_u32().checked_sub(root) {
            None => references(&self.funcs[id]).into_iter().filter_map(node).collect(),
            Some(0) => self.exports.iter().copied().chain(self.exported_data().filter_map(node)).collect(),
            Some(data) => self.data[DataId::from_u32(data - 1)].addresses.iter().filter_map(|a| node(a.1)).collect(),
        });
        order.retain(|id| id.as_u32() < root);
        order
    }

    /// Runs `change` on a function, beside the rest of the program.
    pub(crate) fn edit<R>(&mut self, id: FuncId, change: impl FnOnce(&Program, &mut Func) -> R) -> R {
        let mut func = self.take(id);
        let result = self.working_on(&mut func, change);
        self.funcs[id] = func;
        result
    }

    /// Runs `change` on many functions, in parallel if that pays. None of them sees the body of another.
    pub(crate) fn edit_all(&mut self, ids: &[FuncId], change: impl Fn(&Program, FuncId, &mut Func) + Sync) {
        let mut taken: Vec<(FuncId, Func)> = ids.iter().map(|&id| (id, self.take(id))).collect();
        let change =
            |(id, func): &mut (FuncId, Func)| self.working_on(func, |program, func| change(program, *id, func));
        if self.funcs.len() < PARALLEL_FUNCTIONS || taken.len() < PARALLEL_BATCH {
            taken.iter_mut().for_each(change);
        } else {
            taken.par_iter_mut().for_each(change);
        }
        taken.into_iter().for_each(|(id, func)| self.funcs[id] = func);
    }

    fn working_on<R>(&self, func: &mut Func, change: impl FnOnce(&Program, &mut Func) -> R) -> R {
        let name = func.name.clone();
        let _activity = activity::function(|| name.clone());
        change(self, func)
    }

    /// Takes a function out to be changed. What its callers need to know of it stays in place.
    fn take(&mut self, id: FuncId) -> Func {
        let func = &mut self.funcs[id];
        let (body, names, name) =
            (std::mem::take(&mut func.body), std::mem::take(&mut func.names), std::mem::take(&mut func.name));
        Func { body, names, name, ..func.clone() }
    }
}

impl Symbols for Program {
    fn function(&self, id: FuncId) -> Option<(&str, &Signature)> {
        self.funcs.get(id).map(|func| (func.name.as_str(), &func.signature))
    }

    fn has_data(&self, id: DataId) -> bool {
        self.data.is_valid(id)
    }
}

pub(crate) fn integer_of_size(bytes: u32) -> Type {
    match bytes {
        1 => Type::I8,
        2 => Type::I16,
        4 => Type::I32,
        _ => Type::I64,
    }
}

pub(crate) fn signature(convention: Convention, params: &[Type], results: &[Type]) -> Signature {
    Signature { convention, params: params.iter().map(|&ty| ty.into()).collect(), results: results.to_vec() }
}

impl Op {
    pub const COPY: Op = Op::Low(lir::Op::Copy);

    pub fn call(callee: FuncId) -> Op {
        Op::Low(lir::Op::Call(callee))
    }

    pub fn callee(&self) -> Option<FuncId> {
        if let Op::Low(lir::Op::Call(callee)) = self { Some(*callee) } else { None }
    }

    /// Whether it is likely to cost a machine instruction.
    pub fn makes_code(&self) -> bool {
        !matches!(*self, Op::Undefined | Op::Dead(_) | Op::Frame | Op::COPY)
    }

    /// Whether it can be dropped if nothing needs its results.
    pub fn is_pure(&self) -> bool {
        use lir::Op::*;
        match self {
            Op::Low(op) => !matches!(op, Store(_) | MemMove | Atomic(..) | Call(_) | CallIndirect(_) | Describe(_)),
            Op::Undefined | Op::Frame | Op::Size(_) | Op::Embed { .. } => true,
            _ => false,
        }
    }
}
