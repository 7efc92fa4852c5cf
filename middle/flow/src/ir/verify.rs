//! Checks what each pass over the flow IR takes for granted, in the functions that the exports reach.
//!
//! The low-level IR's `Checker` does what the two IRs share: ids, types, terminators, calls against signatures, and
//! definition before use. This file adds the flow IR's own operations, and what each `Stage` promises.

use bide_lir::verify::{Checker, Outcome, require};
use bide_lir::{self as lir, Convention, End, FuncId, Linkage, Signature, Type};

use super::{CREATED, Func, Inst, Kind, MachineEntry, Op, Program};

/// How far a program has come. Each stage has fewer operations than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Generators yield, and their entries have no bodies yet.
    Lowered,
    /// No `yield` remains, and the entries of each machine are ordinary functions.
    Machines,
    /// No suspension point remains, nor anything else that a back end does not know.
    Split,
}

/// The error names the function, and the instruction.
pub fn verify(program: &Program, stage: Stage) -> Result<(), String> {
    program.reachable().into_iter().try_for_each(|id| {
        let func = &program.funcs[id];
        check_function(program, func, stage).map_err(|fault| format!("in function `{}`: {fault}", func.name))
    })
}

impl Program {
    /// Stops the compiler with an internal error if one step of a pass has left a lowered function malformed.
    pub(crate) fn verify_step(&self, step: &str, func: &Func) {
        if self.verifies
            && let Err(fault) = check_function(self, func, Stage::Lowered)
        {
            panic!("malformed flow IR after {step}: in function `{}`: {fault}", func.name);
        }
    }
}

fn check_function(program: &Program, func: &Func, stage: Stage) -> Outcome {
    let has_body = match func.kind {
        _ if func.linkage == Linkage::Import => false,
        _ if func.linkage == Linkage::Elsewhere && func.body.blocks.is_empty() => false,
        Kind::Entry { .. } => {
            require(stage == Stage::Lowered, "an entry of a machine was never made")?;
            false
        }
        Kind::Generator(_) => stage == Stage::Lowered,
        Kind::Waiting | Kind::Root => {
            let is_fragment = func.signature.convention == Convention::Fragment;
            require(is_fragment == (stage == Stage::Split), "the split, and nothing else, makes it a fragment")?;
            true
        }
        Kind::Plain => true,
    };
    if !has_body {
        return require(func.body.blocks.is_empty(), "it should have no body");
    }
    // A generator's signature is that of its step, but its body starts with the arguments that create it.
    let signature = match func.kind {
        Kind::Generator(entries) => {
            let returns = func.body.blocks.values().any(|block| matches!(block.end, End::Return(_)));
            require(!returns, "a generator returns")?;
            &program.funcs[entries[MachineEntry::Create as usize]].signature
        }
        _ => &func.signature,
    };
    let checker = Checker { symbols: program, signature, body: &func.body };
    checker.check_body(|inst| {
        check_inst(program, func, &checker, inst)?;
        check_promise(program, func, &inst.op, stage)
    })
}

/// Checks that an operation may appear in this function at this stage.
fn check_promise(program: &Program, func: &Func, op: &Op, stage: Stage) -> Outcome {
    if program.suspends(op) {
        require(stage < Stage::Split, "a suspension point is left after the split")?;
        require(func.kind != Kind::Plain, "a plain function has a suspension point")?;
    }
    match op {
        Op::Yield(_) => require(matches!(func.kind, Kind::Generator(_)), "only a generator yields"),
        Op::Low(_) | Op::Undefined | Op::Dead(_) => Ok(()),
        _ => require(stage < Stage::Split, "it is left after the split"),
    }
}

fn check_inst(program: &Program, func: &Func, checker: &Checker<Op>, inst: &Inst) -> Outcome {
    let kind_of = |id: FuncId| program.funcs.get(id).map(|func| func.kind).ok_or("the function does not exist");
    let has_slot = |slot| require(func.body.slots.is_valid(slot), "the slot does not exist");
    let takes_and_gives = |params: &[Type], results: &[Type]| checker.check_types(inst, params, results);
    match inst.op {
        Op::Low(ref op) => {
            if let lir::Op::Call(callee) = *op {
                let is_callable = !matches!(kind_of(callee)?, Kind::Root | Kind::Generator(_));
                require(is_callable, "a root or a generator's body is called")?;
            }
            checker.check_op(op, inst)
        }
        Op::Undefined => {
            let is_declared = inst.results.iter().all(|&var| func.body.may_be_unset.contains(var));
            require(inst.args.is_empty() && is_declared, "it only names variables that may be unset")
        }
        Op::Dead(slot) => has_slot(slot).and_then(|()| takes_and_gives(&[], &[])),
        Op::Frame => takes_and_gives(&[], &[Type::Ptr]),
        Op::Size(of) => {
            // Another unit's generator is only a declaration once it can no longer be fused.
            let has_size = matches!(kind_of(of)?, Kind::Root | Kind::Generator(_));
            require(has_size || program.funcs[of].linkage == lir::Linkage::Elsewhere, "it is of no root or generator")?;
            takes_and_gives(&[], &[Type::I64])
        }
        Op::Embed { root, slot, .. } => {
            require(kind_of(root)? == Kind::Root, "it is of no root")?;
            has_slot(slot).and_then(|()| takes_and_gives(&[], &[Type::I8]))
        }
        Op::CallNow(callee) => {
            kind_of(callee)?;
            require(program.funcs[callee].waits(), "the callee does not wait")?;
            checker.check_op(&lir::Op::Call(callee), inst)
        }
        Op::WaitIndirect { .. } => {
            let (args, results) = checker.types_of(inst)?;
            require(args.starts_with(&[Type::Ptr, Type::I64]), "it does not start with a fragment and a size")?;
            require(results.starts_with(&[Type::I64; 2]), "its results do not start with an exit")
        }
        Op::SwitchOut => takes_and_gives(&[], &[]),
        Op::Yield(state) => {
            let Signature { params, results, .. } = &func.signature;
            let resumed_with: Vec<Type> = [Type::I8].into_iter().chain(params.iter().map(|param| param.ty)).collect();
            takes_and_gives(if state == CREATED { &[] } else { results }, &resumed_with)
        }
    }
}

#[cfg(test)]
mod tests {
    use bide_lir::{Value, Values};

    use super::*;
    use crate::ir::{Cursor, int, signature};

    /// A program that exports a function of one integer, whose instructions `write` gives, and that can call `waiter`.
    fn program(kind: Kind, write: Write) -> Program {
        let mut program = Program::default();
        let mut waiter = Func::new("waiter".into(), Kind::Waiting, signature(Convention::Plain, &[], &[]));
        Cursor::new(&mut waiter.body).finish(End::Return(Values::new()));
        let waiter = program.funcs.push(waiter);
        let mut func = Func::new("subject".into(), kind, signature(Convention::Plain, &[Type::I8], &[]));
        let mut cursor = Cursor::new(&mut func.body);
        let param = cursor.var(Type::I8);
        cursor.body.params.push(param);
        write(&mut cursor, waiter);
        cursor.finish(End::Return(Values::new()));
        let id = program.funcs.push(func);
        program.exports.push(id);
        program
    }

    type Write = fn(&mut Cursor, FuncId);

    fn set_on_one_path(cursor: &mut Cursor) -> lir::Var {
        let var = cursor.var(Type::I64);
        cursor.unlikely(Value::Var(cursor.body.params[0]), |cursor, next| {
            cursor.copy(var, int(1));
            cursor.goto(next);
        });
        cursor.binary(lir::BinaryOp::Add, Value::Var(var), int(1));
        var
    }

    #[test]
    fn a_sound_program_passes_and_prints() {
        let program = program(Kind::Waiting, |cursor, waiter| {
            let var = set_on_one_path(cursor);
            cursor.body.may_be_unset.insert(var);
            cursor.emit(Op::call(waiter), [], []);
            cursor.emit(Op::SwitchOut, [], []);
        });
        assert_eq!(verify(&program, Stage::Lowered), Ok(()));
        let text = r#"
f1 = waiting fn "subject" plain(i8) {
    params v0
    may be unset v1
  b0:
    branch v0, b1, b2
  b1: cold
    v1: i64 = copy 1_i64
    jump b2
  b2:
    v2: i64 = add v1, 1_i64
    call f0  ; waiter
    switch_out
    return
}
"#;
        assert!(program.to_string().starts_with(text), "{program}");
    }

    #[test]
    fn faults_name_the_function_and_the_cause() {
        use {Kind::*, Stage::*};
        let faults: [(Kind, Stage, Write, &str); 11] = [
            (Plain, Lowered, |c, _| _ = set_on_one_path(c), "b2: v1 is read before it is set"),
            (Plain, Lowered, |c, _| _ = c.value(Op::Frame, [], Type::I64), "results are (i64), not (ptr)"),
            (Plain, Lowered, |c, _| _ = c.value(Op::Undefined, [], Type::I64), "only names variables that may be"),
            (Plain, Lowered, |c, _| c.emit(Op::Dead(lir::Slot::from_u32(0)), [], []), "slot does not exist"),
            (Plain, Lowered, |c, waiter| c.emit(Op::call(waiter), [], []), "a plain function has a suspension"),
            (Plain, Lowered, |c, waiter| c.emit(Op::CallNow(waiter), [int(1)], []), "arguments are (i64), not ()"),
            (Plain, Lowered, |c, waiter| _ = c.value(Op::Size(waiter), [], Type::I64), "of no root or generator"),
            (Waiting, Machines, |c, _| yield_at_creation(c), "only a generator yields"),
            (Waiting, Split, |_, _| {}, "the split, and nothing else, makes it a fragment"),
            (Plain, Split, |c, _| c.emit(Op::SwitchOut, [], []), "a suspension point is left after the split"),
            (Plain, Split, |c, _| _ = c.value(Op::Frame, [], Type::Ptr), "it is left after the split"),
        ];
        for (kind, stage, write, cause) in faults {
            let message = verify(&program(kind, write), stage).unwrap_err();
            assert!(message.starts_with("in function `subject`: ") && message.contains(cause), "{message}");
        }
    }

    fn yield_at_creation(cursor: &mut Cursor) {
        let results = cursor.vars(&[Type::I8; 2]);
        cursor.emit(Op::Yield(CREATED), [], results);
    }
}
