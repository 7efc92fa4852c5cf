//! Appends instructions to a body.

use bide_lir::{self as lir, BlockId, Comparison, Conversion, End, Number, Trail, Type, Value, Var, Vars};

use super::{Block, Body, Inst, Op};

pub(crate) struct Cursor<'b> {
    pub body: &'b mut Body,
    pub block: BlockId,
}

pub(crate) fn int(value: impl Into<i64>) -> Value {
    Value::Const(Type::I64, value.into() as u64)
}

impl<'b> Cursor<'b> {
    /// Adds a block to the body, and gives a cursor in it.
    pub fn new(body: &'b mut Body) -> Self {
        let block = body.blocks.push(Block { insts: Vec::new(), end: End::Unreachable, cold: false });
        Cursor { body, block }
    }

    pub fn new_block(&mut self) -> BlockId {
        Cursor::new(self.body).block
    }

    pub fn cold_block(&mut self) -> BlockId {
        let block = self.new_block();
        self.body.blocks[block].cold = true;
        block
    }

    pub fn var(&mut self, ty: Type) -> Var {
        self.body.vars.push(ty)
    }

    pub fn vars(&mut self, types: &[Type]) -> Vars {
        types.iter().map(|&ty| self.var(ty)).collect()
    }

    pub fn ty(&self, value: Value) -> Type {
        value.ty(&self.body.vars)
    }

    pub fn emit(&mut self, op: Op, args: impl IntoIterator<Item = Value>, results: impl IntoIterator<Item = Var>) {
        self.push(Inst { op, args: args.into_iter().collect(), results: results.into_iter().collect(), trail: None });
    }

    pub fn push(&mut self, inst: Inst) {
        self.body.blocks[self.block].insts.push(inst);
    }

    /// Says where the newest instruction comes from.
    pub fn locate(&mut self, trail: Option<&'static Trail>) {
        self.body.blocks[self.block].insts.last_mut().expect("an instruction").trail = trail;
    }

    pub fn value(&mut self, op: Op, args: impl IntoIterator<Item = Value>, ty: Type) -> Value {
        let result = self.var(ty);
        self.emit(op, args, [result]);
        Value::Var(result)
    }

    pub fn binary(&mut self, op: lir::BinaryOp, left: Value, right: Value) -> Value {
        self.value(Op::Low(lir::Op::Binary(op)), [left, right], self.ty(left))
    }

    pub fn compare(&mut self, how: Comparison, left: Value, right: Value) -> Value {
        self.value(Op::Low(lir::Op::Compare(how, Number::Unsigned)), [left, right], Type::I8)
    }

    /// Sets `to` to the low bits of `value`.
    pub fn copy(&mut self, to: Var, value: Value) {
        if value == Value::Var(to) {
            return;
        }
        let same = self.ty(value) == self.body.vars[to];
        self.emit(if same { Op::COPY } else { Op::Low(lir::Op::Convert(Conversion::Bits)) }, [value], [to]);
    }

    pub fn bits(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty { value } else { self.value(Op::Low(lir::Op::Convert(Conversion::Bits)), [value], ty) }
    }

    /// A value that does not matter, such as the result of a function that unwinds.
    pub fn undefined(&mut self, ty: Type) -> Value {
        let var = self.var(ty);
        self.body.may_be_unset.insert(var);
        Value::Var(var)
    }

    /// Says that these variables hold nothing from here on, until they are set again.
    pub fn unset(&mut self, vars: Vars) {
        self.body.may_be_unset.extend(vars.iter().copied());
        self.emit(Op::Undefined, [], vars);
    }

    pub fn offset(&mut self, pointer: Value, bytes: i32) -> Value {
        match pointer {
            _ if bytes == 0 => pointer,
            Value::Slot(slot, at) => Value::Slot(slot, at + bytes),
            Value::Data(data, at) => Value::Data(data, at + bytes),
            _ => self.value(Op::Low(lir::Op::Offset), [pointer, int(bytes)], Type::Ptr),
        }
    }

    pub fn load(&mut self, pointer: Value, offset: i32, ty: Type) -> Value {
        self.value(Op::Low(lir::Op::Load(offset)), [pointer], ty)
    }

    pub fn load_into(&mut self, to: Var, pointer: Value, offset: i32) {
        self.emit(Op::Low(lir::Op::Load(offset)), [pointer], [to]);
    }

    pub fn store(&mut self, pointer: Value, offset: i32, value: Value) {
        self.emit(Op::Low(lir::Op::Store(offset)), [pointer, value], []);
    }

    pub fn move_bytes(&mut self, to: Value, from: Value, size: u32) {
        self.emit(Op::Low(lir::Op::MemMove), [to, from, int(size)], []);
    }

    /// Ends the current block, and goes on in `next`.
    pub fn end(&mut self, end: End, next: BlockId) {
        self.body.blocks[self.block].end = end;
        self.block = next;
    }

    pub fn finish(&mut self, end: End) {
        self.end(end, self.block);
    }

    pub fn goto(&mut self, next: BlockId) {
        self.end(End::Jump(next), next);
    }

    /// Runs `rarely` in a cold block if `test` holds. It must end that block, and is given the one that follows.
    pub fn unlikely(&mut self, test: Value, rarely: impl FnOnce(&mut Self, BlockId)) {
        let (cold, next) = (self.cold_block(), self.new_block());
        self.end(End::Branch(test, cold, next), cold);
        rarely(self, next);
        self.block = next;
    }
}
