//! The calling convention of fragments, and the few that every program needs.

use bide_lir::{
    self as lir, BlockId, Comparison, Convention, End, FuncId, Linkage, Signature, Type, Value, Values, Var,
};

use super::WORDS;
use crate::finish::trace::{ROOT_MARK, entering_fragments};
use crate::ir::rewrite::{insts, split_after};
use crate::ir::{Body, Continuation, Cursor, Func, Inst, Kind, Link, Op, Program, int, signature};

/// The room that an indirect call keeps for its callee's context, so that a small one needs no slab.
pub(super) const SPARE_BYTES: u32 = 48;
/// What the runtime's `bide_now_begin` saves. A trace finds it below the outcome, which is below the context.
const SAVED_BYTES: i32 = 32;
const OUTCOME_BYTES: i32 = 8 * WORDS as i32;

/// A fragment's parameters.
pub(super) struct Registers {
    given_context: Value,
    pub context: Value,
    pub frame: Value,
    pub words: [Value; WORDS],
}

pub(super) struct Support {
    slab_enter: FuncId,
    pub slab_leave: FuncId,
    pub may_nest: FuncId,
    /// The continuation at the start of a slab.
    slab_shim: FuncId,
    now_begin: FuncId,
    now_end: FuncId,
    /// The continuation of a call on the native stack: it leaves the outcome just below the context.
    now_done: FuncId,
    running_frame: FuncId,
    /// Only returns to the run loop.
    pub stop: FuncId,
}

impl Registers {
    pub fn new(body: &mut Body) -> Registers {
        body.params = Signature::fragment().params.iter().map(|param| body.vars.push(param.ty)).collect();
        let param = |index: usize| Value::Var(body.params[index]);
        let (given_context, frame, words) = (param(0), param(1), std::array::from_fn(|index| param(2 + index)));
        Registers { given_context, context: Value::Var(body.vars.push(Type::Ptr)), frame, words }
    }

    pub fn find_context(&self, cursor: &mut Cursor, distance_back: u32) {
        let (Value::Var(context), found) = (self.context, cursor.offset(self.given_context, -(distance_back as i32)))
        else {
            return;
        };
        cursor.copy(context, found);
    }

    /// Notes the context in the frame, for a trace to start from, and to come back to after switching out.
    pub fn record_context(&self, cursor: &mut Cursor, program: &Program, kind: Kind) {
        let context = cursor.offset(self.context, context_mark(kind) as i32);
        cursor.store(self.frame, program.frame.context, context);
    }

    fn passing(&self, context: Value, words: impl IntoIterator<Item = Value>) -> Values {
        [context, self.frame].into_iter().chain(words).collect()
    }
}

/// What `record_context` adds to a context.
pub(super) fn context_mark(kind: Kind) -> u32 {
    if kind == Kind::Root { ROOT_MARK } else { 0 }
}

impl Support {
    /// Gives a context of this size in a fresh slab, in place of one that would not fit.
    pub fn enter_slab(&self, cursor: &mut Cursor, (wanted, frame): (Value, Value), size: Value) -> Value {
        let context = cursor.value(Op::call(self.slab_enter), [frame, wanted, size], Type::Ptr);
        cursor.store(context, 0, Value::Func(self.slab_shim));
        context
    }

    pub fn new(program: &mut Program) -> Support {
        use Type::{I64, Ptr};
        let slab_leave = program.runtime("bide_slab_leave", &[Ptr, Ptr], &[Ptr]);
        let slab_shim = fragment(program, "leave_slab", |cursor, given| {
            let context = cursor.value(Op::call(slab_leave), [given.frame, given.given_context], Ptr);
            let continuation = cursor.load(context, 0, Ptr);
            cursor.finish(End::TailCall(continuation, given.passing(context, given.words)));
        });
        let now_done = fragment(program, "finish_nosuspend", |cursor, given| {
            (0..)
                .zip(given.words)
                .for_each(|(at, word)| cursor.store(given.given_context, 8 * at - OUTCOME_BYTES, word));
            cursor.finish(End::Return(Values::new()));
        });
        for (id, link) in [(slab_shim, Link::EarlierSlab), (now_done, Link::NativeStack)] {
            program.funcs[id].continuation = Some(Continuation { link, distance: 0, trail: None });
        }
        if program.starts() {
            export_trampoline(program, "bide_enter", None);
            let next_frame = program.runtime("bide_next_frame", &[], &[Ptr]);
            export_trampoline(program, "bide_enter_each", Some(next_frame));
        }
        Support {
            slab_enter: program.runtime("bide_slab_enter", &[Ptr, Ptr, I64], &[Ptr]),
            slab_leave,
            may_nest: program.runtime("bide_may_nest", &[], &[Type::I8]),
            slab_shim,
            now_begin: program.runtime("bide_now_begin", &[Ptr], &[Ptr]),
            now_end: program.runtime("bide_now_end", &[Ptr], &[]),
            now_done,
            stop: fragment(program, "switched_out", |cursor, _| cursor.finish(End::Return(Values::new()))),
            running_frame: program.runtime("bide_running_frame", &[], &[Ptr]),
        }
    }
}

fn fragment(program: &mut Program, name: &str, write: impl FnOnce(&mut Cursor, &Registers)) -> FuncId {
    let mut func = Func::new(name.into(), Kind::Plain, Signature::fragment());
    let registers = Registers::new(&mut func.body);
    write(&mut Cursor::new(&mut func.body), &registers);
    program.funcs.push(func)
}

/// A function through which C runs a frame, as it cannot call a fragment itself. With `next_frame` it also runs each
/// frame that that gives, and so saves C's registers once for them all.
fn export_trampoline(program: &mut Program, name: &str, next_frame: Option<FuncId>) {
    let mut func = Func::new(name.into(), Kind::Plain, signature(Convention::C, &[Type::Ptr], &[]));
    let mut cursor = Cursor::new(&mut func.body);
    let frame = cursor.var(Type::Ptr);
    cursor.body.params.push(frame);
    let again = cursor.new_block();
    cursor.goto(again);
    let [code, context] =
        [program.frame.resume, program.frame.context].map(|at| cursor.load(Value::Var(frame), at, Type::Ptr));
    let words: Vec<Value> = (0..WORDS).map(|_| cursor.undefined(Type::I64)).collect();
    cursor.emit(call_fragment(), [code, context, Value::Var(frame)].into_iter().chain(words), []);
    cursor.locate(entering_fragments(None));
    if let Some(next_frame) = next_frame {
        cursor.emit(Op::call(next_frame), [], [frame]);
        let is_more = cursor.compare(Comparison::Ne, Value::Var(frame), Value::Const(Type::Ptr, 0));
        let done = cursor.cold_block();
        cursor.end(End::Branch(is_more, again, done), done);
    }
    cursor.finish(End::Return(Values::new()));
    let id = program.funcs.push(Func { linkage: Linkage::Export, ..func });
    program.exports.push(id);
}

fn call_fragment() -> Op {
    Op::Low(lir::Op::CallIndirect(Box::new(Signature::fragment())))
}

/// Where in the context an argument is passed, if not in a register.
pub(super) fn argument_offset(kind: Kind, index: usize) -> Option<i32> {
    if kind == Kind::Root { Some(8 * index as i32) } else { index.checked_sub(WORDS).map(|extra| 8 + 8 * extra as i32) }
}

pub(super) fn receive_arguments(cursor: &mut Cursor, registers: &Registers, kind: Kind, params: &[Var]) {
    for (index, &param) in params.iter().enumerate() {
        match argument_offset(kind, index) {
            Some(offset) => cursor.load_into(param, registers.context, offset),
            None => cursor.copy(param, registers.words[index]),
        }
    }
}

/// `results` are an exit's tag and payload, then the values; the payload and the first value share a word.
pub(super) fn receive_outcome(cursor: &mut Cursor, words: &[Value; WORDS], results: &[Var]) {
    for (index, &result) in results.iter().enumerate() {
        cursor.copy(result, words[if index < 2 { index } else { index - 1 }]);
    }
}

pub(super) fn give_outcome(cursor: &mut Cursor, registers: &Registers, values: &[Value]) {
    let mut words: Vec<Value> = values.iter().map(|&value| cursor.bits(value, Type::I64)).collect();
    if words.len() > 2 {
        let (unwinds, payload) = (cursor.compare(Comparison::Ne, words[0], int(0)), words.remove(1));
        words[1] = cursor.value(Op::Low(lir::Op::Select), [unwinds, payload, words[1]], Type::I64);
    }
    words.resize_with(WORDS, || cursor.undefined(Type::I64));
    let continuation = cursor.load(registers.context, 0, Type::Ptr);
    cursor.finish(End::TailCall(continuation, registers.passing(registers.context, words)));
}

/// Whether a context of this size would pass the end of the frame's slab.
pub(super) fn overflows(
    cursor: &mut Cursor,
    program: &Program,
    (context, frame): (Value, Value),
    size: Value,
) -> Value {
    let end = cursor.value(Op::Low(lir::Op::Offset), [context, size], Type::Ptr);
    let limit = cursor.load(frame, program.frame.limit, Type::Ptr);
    cursor.compare(Comparison::Gt, end, limit)
}

/// A call of a waiting function.
pub(super) struct Call<'a> {
    code: Value,
    /// The size of its context, unless the caller has made room for that already.
    size: Option<Value>,
    args: &'a [Value],
}

impl<'a> Call<'a> {
    pub fn of(program: &Program, op: &Op, args: &'a [Value], has_room: bool) -> Call<'a> {
        match *op {
            Op::Low(lir::Op::Call(callee)) | Op::CallNow(callee) => {
                Call { code: Value::Func(callee), size: (!has_room).then(|| int(program.funcs[callee].size)), args }
            }
            _ => Call { code: args[0], size: Some(args[1]), args: &args[2..] },
        }
    }

    /// Sets up the callee's context, and gives the fragment to call and its arguments.
    pub fn prepare(
        &self,
        cursor: &mut Cursor,
        program: &Program,
        support: &Support,
        (wanted, frame): (Value, Value),
        continuation: Value,
    ) -> (Value, Values) {
        cursor.store(wanted, 0, continuation);
        let context = cursor.var(Type::Ptr);
        cursor.copy(context, wanted);
        if let Some(size) = self.size {
            let mut overflows = overflows(cursor, program, (wanted, frame), size);
            if let Value::Var(_) = size {
                let is_large = cursor.compare(Comparison::Gt, size, int(SPARE_BYTES));
                overflows = cursor.binary(lir::BinaryOp::And, overflows, is_large);
            }
            cursor.unlikely(overflows, |cursor, next| {
                let slab = support.enter_slab(cursor, (wanted, frame), size);
                cursor.copy(context, slab);
                cursor.goto(next);
            });
        }
        let mut args: Values = [Value::Var(context), frame].into_iter().collect();
        for (index, &arg) in self.args.iter().enumerate() {
            match argument_offset(Kind::Waiting, index) {
                Some(offset) => cursor.store(Value::Var(context), offset, arg),
                None => args.push(cursor.bits(arg, Type::I64)),
            }
        }
        args.resize_with(2 + WORDS, || cursor.undefined(Type::I64));
        (self.code, args)
    }
}

/// Lowers what is left in a function that has no suspension points: calls under `nosuspend`, sizes, and the frame.
pub(super) fn finish_plain(program: &Program, func: &mut Func, support: &Support) {
    if insts(&func.body).all(|inst| matches!(inst.op, Op::Low(_) | Op::Dead(_) | Op::Undefined)) {
        return;
    }
    let body = &mut func.body;
    for block in body.blocks.keys() {
        for index in (0..body.blocks[block].insts.len()).rev() {
            let inst = &mut body.blocks[block].insts[index];
            match inst.op {
                Op::Frame => inst.op = Op::call(support.running_frame),
                Op::Size(of) => (inst.op, inst.args) = (Op::COPY, [int(program.funcs[of].size)].into_iter().collect()),
                Op::CallNow(_) | Op::WaitIndirect { .. } => {
                    let (inst, after) = split_after(body, block, index);
                    call_now(&mut Cursor { body, block }, program, support, &inst, after);
                }
                _ => {}
            }
        }
    }
}

fn call_now(cursor: &mut Cursor, program: &Program, support: &Support, inst: &Inst, after: BlockId) {
    let size = if let Op::CallNow(callee) = inst.op { program.funcs[callee].size } else { SPARE_BYTES };
    let slot = cursor.body.slots.push((SAVED_BYTES + OUTCOME_BYTES) as u32 + size);
    let (saved, context) = (Value::Slot(slot, 0), Value::Slot(slot, SAVED_BYTES + OUTCOME_BYTES));
    let frame = cursor.value(Op::call(support.now_begin), [saved], Type::Ptr);
    let call = Call::of(program, &inst.op, &inst.args, true);
    let (code, args) = call.prepare(cursor, program, support, (context, frame), Value::Func(support.now_done));
    cursor.emit(call_fragment(), [code].into_iter().chain(args), []);
    cursor.locate(entering_fragments(inst.trail));
    cursor.emit(Op::call(support.now_end), [saved], []);
    let words = std::array::from_fn(|at| cursor.load(context, 8 * at as i32 - OUTCOME_BYTES, Type::I64));
    receive_outcome(cursor, &words, &inst.results);
    cursor.finish(End::Jump(after));
}
