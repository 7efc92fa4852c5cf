//! The pauses of a generator, its end, and the stack of one that delegates to itself.
//!
//! A generator's body never returns. After its end it pauses in a loop, handing out `Ended` each time.

use bide_lir::{self as lir, Comparison, Type, Value, Var, Vars};
use bide_types::lang::LangFn;
use rustc_hash::FxHashSet;

use super::abi::Pass;
use super::function::Function;
use crate::ir::liveness::Liveness;
use crate::ir::{AT_INIT, CANCELLED, CREATED, ENDED, Inst, MachineEntry, Op, STATE_OFFSET, int};
use bide_mir::ir::*;

#[derive(Default)]
pub(super) struct Machine {
    /// The parameters of its entries, which each resumption sets anew.
    resumed_with: Vars,
    header: Option<Var>,
    yields: u64,
    /// Where the body starts, once it has its arguments.
    start: Option<BlockId>,
    /// The blocks, still open, that have come to its end with `RESULT` and with `EXIT`.
    ends: Vec<(lir::BlockId, bool)>,
    idle: Option<lir::BlockId>,
    recursions: Vec<Recursion>,
    /// The base, top and limit of the stack of callers.
    stack: Option<[Var; 3]>,
}

/// A `yield foreach` of itself, whose caller's variables are yet to be saved.
struct Recursion {
    before: lir::BlockId,
    /// Sets the parameters, and starts again.
    descend: lir::BlockId,
    /// Goes on with the outcome in `exit`.
    after: lir::BlockId,
    exit: Vars,
}

impl Function<'_, '_, '_> {
    /// Gives the variable in which the header arrives.
    pub fn start_machine(&mut self, locals: MachineLocals) -> Var {
        if let Pass::Address(_) = self.abi.result {
            self.machine.resumed_with = self.receive(RESULT, &self.abi.result.clone());
        }
        for (local, pass) in [locals.header, locals.signal].into_iter().zip(self.abi.params.clone()) {
            let vars = self.receive(local, &pass);
            self.machine.header.get_or_insert(vars[0]);
            self.machine.resumed_with.extend(vars);
        }
        if self.body.blocks.values().any(|block| matches!(block.end, End::Recurse { .. })) {
            self.machine.stack = Some([(); 3].map(|()| self.fresh_copy(Value::Const(Type::Ptr, 0))));
        }
        self.machine.header.expect("just set")
    }

    fn set_state(&mut self, state: Value) {
        self.cursor.store(Value::Var(self.machine.header.expect("a generator")), STATE_OFFSET, state);
    }

    /// Gives the `MachineEntry` that resumes it.
    fn hand_out(&mut self, state: u64, values: lir::Values) -> Value {
        let entry = self.cursor.var(Type::I8);
        self.cursor.emit(Op::Yield(state), values, [entry].into_iter().chain(self.machine.resumed_with.clone()));
        Value::Var(entry)
    }

    pub fn pause(&mut self, block: BlockId, pause: &Yield) {
        let (state, values) = match pause.pause {
            Pause::Created { .. } => {
                self.machine.start = Some(pause.resume);
                (CREATED, lir::Values::new())
            }
            Pause::Init => (AT_INIT, self.ended()),
            Pause::Value | Pause::Delegate(_) => {
                self.machine.yields += 1;
                (CANCELLED + self.machine.yields, self.outcome(false))
            }
        };
        self.set_state(int(state as i64));
        let entry = self.hand_out(state, values);
        let is_drop = self.cursor.compare(Comparison::Eq, entry, Value::Const(Type::I8, MachineEntry::Drop as u64));
        let (dropped, resume) = (self.cursor.new_block(), self.target(pause.resume));
        self.cursor.end(lir::End::Branch(is_drop, dropped, resume), dropped);
        let exit = self.call_support(LangFn::ExitCancelled, []);
        self.unwind(block, pause.dropped, &exit);
    }

    fn ended(&mut self) -> lir::Values {
        let result = self.local(RESULT);
        self.build(result, self.ty(RESULT), 0, &[]);
        self.outcome(false)
    }

    pub fn end_machine(&mut self, unwinds: bool) {
        self.machine.ends.push((self.cursor.block, unwinds));
    }

    pub fn recurse(&mut self, block: BlockId, args: &[Operand], next: BlockId, unwind: Edge) {
        let (before, descend, after) = (self.cursor.block, self.cursor.new_block(), self.cursor.new_block());
        self.cursor.block = descend;
        let passes = self.cx.held_params(self.concrete.instance);
        let read =
            |(arg, pass)| self.give(arg, pass).into_iter().map(|value| Value::Var(self.fresh_copy(value))).collect();
        let values: Vec<Vec<Value>> = args.iter().zip(&passes).map(read).collect();
        self.body
            .params
            .iter()
            .zip(&passes)
            .zip(values)
            .for_each(|((&param, pass), values)| self.accept(param, pass, &values));
        self.jump(self.machine.start.expect("the first pause comes first"));
        if self.only_ends(next) && self.only_ends(unwind.block) {
            self.cursor.body.blocks[before].end = lir::End::Jump(descend);
            return;
        }
        let exit = self.cursor.vars(&[Type::I64; 2]);
        self.cursor.block = after;
        if self.live_edges.contains(block) {
            self.unwind_if(block, unwind, &[Value::Var(exit[0]), Value::Var(exit[1])], |_| {});
        }
        self.jump(next);
        // For now the call seems to return at once, which shows what is live across it.
        self.cursor.block = before;
        self.cursor.unset(exit.clone());
        self.cursor.finish(lir::End::Jump(after));
        self.machine.recursions.push(Recursion { before, descend, after, exit });
    }

    /// Whether nothing happens between this block and the generator's end.
    fn only_ends(&self, block: BlockId) -> bool {
        let onward = |&block: &BlockId| match &self.body.blocks[block] {
            Block { statements, end: End::Goto(next), .. }
                if statements.iter().all(|s| matches!(s.0, Statement::Dead(_))) =>
            {
                Some(*next)
            }
            _ => None,
        };
        let last = std::iter::successors(Some(block), onward).take(self.body.blocks.len()).last();
        last.is_some_and(|last| matches!(self.body.blocks[last].end, End::Return | End::Unwind))
    }

    pub fn finish_machine(&mut self) {
        if self.body.machine.is_none() {
            return;
        }
        let returns = self.save_callers();
        for (block, unwinds) in std::mem::take(&mut self.machine.ends) {
            self.cursor.block = block;
            let exit = if unwinds { self.scalars(&Operand::Read(EXIT)) } else { [int(0), int(0)].into() };
            self.return_to_caller(&returns, &exit);
            if unwinds {
                // A cancellation's flag is the lowest bit, and its state is the one after `ENDED`.
                let cancelled = self.cursor.binary(lir::BinaryOp::And, exit[0], int(1));
                let state = self.cursor.binary(lir::BinaryOp::Or, cancelled, int(ENDED as i64));
                self.set_state(state);
                let values = self.outcome(true);
                self.hand_out(CANCELLED, values);
            } else {
                self.set_state(int(ENDED as i64));
            }
            let idle = *self.machine.idle.get_or_insert_with(|| self.cursor.new_block());
            self.cursor.finish(lir::End::Jump(idle));
        }
        if let Some(idle) = self.machine.idle {
            self.cursor.block = idle;
            let values = self.ended();
            self.hand_out(ENDED, values);
            self.cursor.finish(lir::End::Jump(idle));
        }
    }

    /// Makes each recursion push what it needs afterwards, then its number. Gives the blocks that pop them again.
    fn save_callers(&mut self) -> Vec<(lir::BlockId, Vars)> {
        let Some(stack @ [base, top, limit]) = self.machine.stack else { return Vec::new() };
        self.assume_descents();
        let (liveness, mut returns, mut pinned) = (Liveness::of(self.cursor.body), Vec::new(), FxHashSet::default());
        for (number, Recursion { before, descend, after, exit }) in
            (0i64..).zip(std::mem::take(&mut self.machine.recursions))
        {
            let is_kept =
                |var: &Var| !exit.contains(var) && !self.machine.resumed_with.contains(var) && !stack.contains(var);
            let vars: Vec<Var> = liveness.vars[after].iter().filter(is_kept).collect();
            let slots =
                liveness.slots[after].iter().filter(|slot| !self.frame_slots.values().any(|frame| frame == slot));
            let mut size = 8 * vars.len() as i32;
            let slots: Vec<_> = slots
                .inspect(|&slot| _ = pinned.insert(slot))
                .map(|slot| (Value::Slot(slot, 0), self.cursor.body.slots[slot]))
                .map(|(slot, bytes)| (slot, bytes, (size, size += bytes as i32).0))
                .collect();
            size += 8;
            self.cursor.block = before;
            let end = self.cursor.offset(Value::Var(top), size);
            let (is_full, grow, push) = (
                self.cursor.compare(Comparison::Gt, end, Value::Var(limit)),
                self.cursor.cold_block(),
                self.cursor.new_block(),
            );
            self.cursor.end(lir::End::Branch(is_full, grow, push), grow);
            let grown = self.call_support(LangFn::MachineGrow, [Value::Var(base), Value::Var(top), int(size)]);
            stack.into_iter().zip(grown).for_each(|(var, value)| self.cursor.copy(var, value));
            self.cursor.goto(push);
            (0..).zip(&vars).for_each(|(at, &var)| self.cursor.store(Value::Var(top), 8 * at, Value::Var(var)));
            for &(slot, bytes, at) in &slots {
                let saved = self.cursor.offset(Value::Var(top), at);
                self.cursor.move_bytes(saved, slot, bytes);
            }
            self.cursor.store(Value::Var(top), size - 8, int(number));
            self.step_stack(size);
            let pop = self.cursor.new_block();
            self.cursor.end(lir::End::Jump(descend), pop);
            self.step_stack(-size);
            (0..).zip(&vars).for_each(|(at, &var)| self.cursor.load_into(var, Value::Var(top), 8 * at));
            for &(slot, bytes, at) in &slots {
                let saved = self.cursor.offset(Value::Var(top), at);
                self.cursor.move_bytes(slot, saved, bytes);
            }
            self.cursor.finish(lir::End::Jump(after));
            returns.push((pop, exit));
        }
        // A caller may have saved a pointer into such a slot, so it must stay in place when a callee is done with it.
        let unpins = |inst: &Inst| matches!(inst.op, Op::Dead(slot) if pinned.contains(&slot));
        self.cursor.body.blocks.values_mut().for_each(|block| block.insts.retain(|inst| !unpins(inst)));
        returns
    }

    /// Lets liveness see that each recursion goes both down and on.
    fn assume_descents(&mut self) {
        for index in 0..self.machine.recursions.len() {
            let Recursion { before, descend, after, .. } = self.machine.recursions[index];
            let either = self.cursor.undefined(Type::I8);
            self.cursor.body.blocks[before].end = lir::End::Branch(either, descend, after);
        }
    }

    fn step_stack(&mut self, bytes: i32) {
        let [_, top, _] = self.machine.stack.expect("a stack");
        let moved = self.cursor.offset(Value::Var(top), bytes);
        self.cursor.copy(top, moved);
    }

    /// Hands the outcome to the caller on the stack if there is one, and otherwise frees the stack and goes on.
    fn return_to_caller(&mut self, returns: &[(lir::BlockId, Vars)], outcome: &[Value]) {
        let Some([base, top, _]) = self.machine.stack.filter(|_| !returns.is_empty()) else { return };
        let (nested, outermost) = (self.cursor.new_block(), self.cursor.new_block());
        let is_nested = self.cursor.compare(Comparison::Ne, Value::Var(top), Value::Var(base));
        self.cursor.end(lir::End::Branch(is_nested, nested, outermost), nested);
        for (_, exit) in returns {
            exit.iter().zip(outcome).for_each(|(&var, &value)| self.cursor.copy(var, value));
        }
        let mut cases: Vec<_> = (0..).zip(returns).map(|(number, way)| (number, way.0)).collect();
        let (last, number) = (cases.pop().expect("a recursion").1, self.cursor.load(Value::Var(top), -8, Type::I64));
        self.cursor.end(lir::End::Switch(number, cases, last), outermost);
        let free = self.cx.program.runtime("bide_free", &[Type::Ptr], &[]);
        self.cursor.emit(Op::call(free), [Value::Var(base)], []);
    }
}
