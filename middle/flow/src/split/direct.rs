//! A second form of each recursive function, which recurses by ordinary calls until something has to wait.
//!
//! Returns by tail call miss the processor's return predictor, which triples the cost of irregular recursion. So the
//! entry fragment calls this form instead. It has a context like any other, but keeps its variables in registers. At a
//! suspension point, or at the edge of a slab once the native stack is deep, it *defers*: it saves them, writes down
//! the tail call that a fragment would make, and returns a tag on which each direct caller saves its own and returns
//! too. The entry fragment then makes that call, and the rest happens in fragments.

use bide_lir::{Comparison, Convention, End, FuncId, Signature, Type, Value, Values};
use bide_support::Optimisation;
use rustc_hash::FxHashMap;

use super::homes::across;
use super::transfer::{self, Call, Registers, Support};
use super::{Plan, WORDS};
use crate::ir::rewrite::{operands_mut, size};
use crate::ir::{Body, Cursor, Func, Kind, Op, Program, Stored, int};

/// The tag with which a direct form says that it has deferred. No exit has it.
const DEFERRED: i64 = 8;
/// The size of the record of a deferred tail call: the fragment to call, and its arguments.
const PENDING_BYTES: u32 = 8 * (3 + WORDS as u32);
/// A bigger function gets no direct form, which would double its code to save a small part of its time.
const LARGEST: usize = 400;

/// The direct form of each function that has one.
pub(super) type Directs = FxHashMap<FuncId, FuncId>;

pub(super) fn declare(program: &mut Program, id: FuncId, plan: &Plan) -> Option<FuncId> {
    let func = &program.funcs[id];
    let recurses = plan.cuts.iter().any(|cut| cut.is_recursive);
    if !program.does(Optimisation::DirectForms) || func.kind != Kind::Waiting || !recurses || size(&func.body) > LARGEST
    {
        return None;
    }
    let params = [Type::Ptr; 3].into_iter().chain(func.body.params.iter().map(|&param| func.body.vars[param]));
    let signature = Signature {
        convention: Convention::Plain,
        params: params.map(Into::into).collect(),
        results: func.signature.results.clone(),
    };
    Some(program.funcs.push(Func::new(format!("{}#direct", func.name), Kind::Plain, signature)))
}

/// The entry fragment of a function whose direct form is `direct`.
pub(super) fn entry_fragment(program: &Program, direct: FuncId) -> Body {
    let (mut body, signature) = (Body::default(), &program.funcs[direct].signature);
    let registers = Registers::new(&mut body);
    let mut cursor = Cursor::new(&mut body);
    registers.find_context(&mut cursor, 0);
    registers.record_context(&mut cursor, program, Kind::Waiting);
    let params: Vec<_> = signature.params[3..].iter().map(|param| cursor.var(param.ty)).collect();
    transfer::receive_arguments(&mut cursor, &registers, Kind::Waiting, &params);
    let (pending, results) = (Value::Slot(cursor.body.slots.push(PENDING_BYTES), 0), cursor.vars(&signature.results));
    let args = [registers.context, registers.frame, pending].into_iter().chain(params.into_iter().map(Value::Var));
    cursor.emit(Op::call(direct), args, results.clone());
    let is_deferred = cursor.compare(Comparison::Eq, Value::Var(results[0]), int(DEFERRED));
    cursor.unlikely(is_deferred, |cursor, _| {
        let types = [Type::Ptr].into_iter().chain(Signature::fragment().params.into_iter().map(|param| param.ty));
        let mut call: Values = (0..).zip(types).map(|(at, ty)| cursor.load(pending, 8 * at, ty)).collect();
        cursor.finish(End::TailCall(call.remove(0), call));
    });
    transfer::give_outcome(&mut cursor, &registers, &results.into_iter().map(Value::Var).collect::<Vec<_>>());
    body
}

pub(super) struct Writer<'a> {
    pub program: &'a Program,
    pub support: &'a Support,
    pub directs: &'a Directs,
    pub plan: &'a Plan,
    pub source: &'a Body,
    /// The entry, then the fragment after each cut.
    pub fragments: &'a [FuncId],
}

impl Writer<'_> {
    pub fn write(&self) -> Body {
        let mut body = self.source.clone();
        let hidden = [(); 3].map(|()| body.vars.push(Type::Ptr));
        body.params.splice(..0, hidden);
        let [context, frame, pending] = hidden.map(Value::Var);
        for (block, original) in &self.source.blocks {
            body.blocks[block].insts.clear();
            let mut cursor = Cursor { body: &mut body, block };
            if let Some(index) = self.plan.cuts.iter().position(|cut| cut.block == block) {
                self.cut(&mut cursor, index, [context, frame, pending]);
                continue;
            }
            original.insts.iter().for_each(|inst| self.plan.homes.emit(&mut cursor, inst, context, frame));
            let mut end = original.end.clone();
            operands_mut(&mut end)
                .for_each(|value| *value = self.plan.homes.located(&mut cursor, &[*value], context)[0]);
            cursor.finish(end);
        }
        body
    }

    fn cut(&self, cursor: &mut Cursor, index: usize, [context, frame, pending]: [Value; 3]) {
        let (cut, homes, continuation) =
            (&self.plan.cuts[index], &self.plan.homes, Value::Func(self.fragments[index + 1]));
        let inst = &self.source.blocks[cut.block].insts[0];
        let args = homes.located(cursor, &inst.args, context);
        let inner = cursor.offset(context, homes.callee_offsets[index] as i32);
        let (deferring, deferred) = (cursor.cold_block(), cursor.cold_block());
        match inst.op.callee().and_then(|callee| Some((callee, *self.directs.get(&callee)?))) {
            Some((callee, direct)) => {
                let call = |cursor: &mut Cursor, callee_context: Value| {
                    let results = cursor.vars(&self.program.funcs[direct].signature.results);
                    let args = [callee_context, frame, pending].into_iter().chain(args.iter().copied());
                    cursor.emit(Op::call(direct), args, results.clone());
                    cursor.locate(inst.trail);
                    let is_deferred = cursor.compare(Comparison::Eq, Value::Var(results[0]), int(DEFERRED));
                    cursor.unlikely(is_deferred, |cursor, _| {
                        cursor.store(inner, 0, continuation);
                        cursor.finish(End::Jump(deferred));
                    });
                    inst.results
                        .iter()
                        .zip(results)
                        .for_each(|(&result, value)| cursor.copy(result, Value::Var(value)));
                };
                if !cut.is_inside {
                    let size = int(self.program.funcs[callee].size);
                    let overflows = transfer::overflows(cursor, self.program, (inner, frame), size);
                    cursor.unlikely(overflows, |cursor, _| {
                        let (may_nest, nesting) =
                            (cursor.value(Op::call(self.support.may_nest), [], Type::I8), cursor.new_block());
                        cursor.end(End::Branch(may_nest, nesting, deferring), nesting);
                        let slab = self.support.enter_slab(cursor, (inner, frame), size);
                        call(cursor, slab);
                        cursor.value(Op::call(self.support.slab_leave), [frame, slab], Type::Ptr);
                        cursor.finish(End::Jump(cut.resume));
                    });
                }
                call(cursor, inner);
                cursor.end(End::Jump(cut.resume), deferring);
            }
            None => cursor.goto(deferring),
        }
        let (code, args) = if inst.op == Op::SwitchOut {
            cursor.store(frame, self.program.frame.resume, continuation);
            cursor.store(frame, self.program.frame.context, context);
            (Value::Func(self.support.stop), Values::new())
        } else {
            Call::of(self.program, &inst.op, &args, cut.is_inside).prepare(
                cursor,
                self.program,
                self.support,
                (inner, frame),
                continuation,
            )
        };
        (0..).zip([code].into_iter().chain(args)).for_each(|(at, value)| cursor.store(pending, 8 * at, value));
        cursor.goto(deferred);
        for stored in across(self.source, &self.plan.liveness, cut) {
            if let Stored::Var(var) = stored {
                cursor.store(context, homes.offsets[&stored], Value::Var(var));
            }
        }
        let types = &self.program.funcs[self.directs[&self.fragments[0]]].signature.results;
        let outcome = [int(DEFERRED)].into_iter().chain(types[1..].iter().map(|&ty| cursor.undefined(ty))).collect();
        cursor.finish(End::Return(outcome));
    }
}
