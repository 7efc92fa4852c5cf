//! Calls a function on a fresh native stack.
//!
//! The runtime runs a thunk there, which finds the arguments in a slot and leaves the results in the same slot. That
//! work is kept out of line, so that a recursive function stays small, and its frame has no slot for the rare case.

use bide_lir::{Convention, End, FuncId, Hint, Signature, Type, Value, Values};

use super::Lowerer;
use crate::ir::{Cursor, Func, Kind, Op, signature};

/// Each argument or result has this many bytes of the slot.
const WORD_BYTES: i32 = 8;

impl Lowerer<'_, '_> {
    /// Returns a function that has the signature of `callee`, and calls it on a fresh stack.
    pub(super) fn on_fresh_stack(&mut self, callee: FuncId) -> FuncId {
        if let Some(&stand_in) = self.fresh_stack_calls.get(&callee) {
            return stand_in;
        }
        let Func { name, signature, .. } = &self.program.funcs[callee];
        let (name, signature) = (name.clone(), signature.clone());
        let thunk = self.program.funcs.push(thunk(&name, callee, &signature));
        let run = self.program.runtime("bide_on_fresh_stack", &[Type::Ptr; 2], &[]);

        let mut func = Func::new(format!("{name}.on_fresh_stack"), Kind::Plain, signature.clone());
        func.hint = Hint::Cold;
        let mut cursor = Cursor::new(&mut func.body);
        let words = signature.params.len().max(signature.results.len()) as u32;
        let slot = Value::Slot(cursor.body.slots.push(words * WORD_BYTES as u32), 0);
        for (at, param) in (0..).zip(&signature.params) {
            let arg = cursor.var(param.ty);
            cursor.body.params.push(arg);
            cursor.store(slot, WORD_BYTES * at, Value::Var(arg));
        }
        cursor.emit(Op::call(run), [Value::Func(thunk), slot], []);
        let results = (0..).zip(signature.results).map(|(at, ty)| cursor.load(slot, WORD_BYTES * at, ty)).collect();
        cursor.finish(End::Return(results));
        let stand_in = self.program.funcs.push(func);
        self.fresh_stack_calls.insert(callee, stand_in);
        stand_in
    }
}

fn thunk(name: &str, callee: FuncId, of_callee: &Signature) -> Func {
    let mut thunk = Func::new(format!("{name}.afar"), Kind::Plain, signature(Convention::C, &[Type::Ptr], &[]));
    let mut cursor = Cursor::new(&mut thunk.body);
    let slot = cursor.var(Type::Ptr);
    cursor.body.params.push(slot);
    let slot = Value::Var(slot);
    let args: Vec<Value> =
        (0..).zip(&of_callee.params).map(|(at, param)| cursor.load(slot, WORD_BYTES * at, param.ty)).collect();
    let results = cursor.vars(&of_callee.results);
    cursor.emit(Op::call(callee), args, results.clone());
    (0..).zip(results).for_each(|(at, result)| cursor.store(slot, WORD_BYTES * at, Value::Var(result)));
    cursor.finish(End::Return(Values::new()));
    thunk
}
