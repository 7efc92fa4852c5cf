//! Statements, and the values that they make.

use bide_lir::{self as lir, Type, Value};
use bide_types::hir::StartKind;
use bide_types::lang::LangFn;
use bide_types::ty::Ty;

use super::function::{Function, Storage};
use super::layout::{BOX_TAG_SHIFT, Tag};
use super::places::Location;
use crate::ir::{Kind, MachineEntry, Op, int};
use bide_effects::InstanceId;
use bide_mir::ir::*;
use bide_mir::types::EmptyValue;

impl Function<'_, '_, '_> {
    pub fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Assign(dest, value) => self.assign(dest, value),
            Statement::Bind { local, place, .. } => match self.storage(*local) {
                Storage::Pointer(pointer) => {
                    let (from, _) = self.locate(place);
                    let address = self.address(&from);
                    self.cursor.copy(pointer, address);
                }
                _ => {
                    let ((from, ty), to) = (self.locate_for_reading(place), self.local(*local));
                    self.transfer(&to, &from, ty);
                }
            },
            Statement::Low { op, args, results } => {
                let args: lir::Values = args.iter().map(|arg| self.scalar(arg)).collect();
                let types: Vec<Type> =
                    results.iter().filter_map(|&r| bide_mir::build::scalar_type(self.ty(r))).collect();
                let own = |(&result, ty)| match self.storage(result) {
                    Storage::Vars(vars) => vars[0],
                    _ => self.cursor.var(ty),
                };
                let vars: lir::Vars = results.iter().zip(types).map(own).collect();
                let op = match op {
                    lir::Op::Element(_) => lir::Op::Element(self.cx.type_id(self.ty(results[0])) as u32),
                    other => other.clone(),
                };
                self.cursor.emit(Op::Low(op), args, vars.clone());
                for (&result, var) in results.iter().zip(vars) {
                    if let to @ Location::Memory(..) = self.local(result) {
                        self.write_scalar(&to, 0, Value::Var(var));
                    }
                }
            }
            Statement::Hold if self.waits => self.hold(),
            Statement::Hold
            | Statement::Forget(_)
            | Statement::Adopt(_)
            | Statement::AllowThrow(_)
            | Statement::Mark { .. } => {}
            Statement::Dead(locals) => {
                for &local in locals {
                    let own = if let Some(Storage::Slot(slot)) = self.storage[local] { Some(slot) } else { None };
                    for slot in own.into_iter().chain(self.frame_slots.get(&local).copied()) {
                        self.cursor.emit(Op::Dead(slot), [], []);
                    }
                }
            }
        }
    }

    fn assign(&mut self, dest: &Place, value: &Rvalue) {
        let scalars: lir::Values = match value {
            Rvalue::Use(operand) => {
                let (to, ty) = self.locate(dest);
                let from = self.operand(operand, ty);
                return self.transfer(&to, &from, ty);
            }
            Rvalue::Take { place, unless } if !self.may_take(unless) => {
                return self.assign(dest, &Rvalue::Copy(place.clone()));
            }
            Rvalue::Take { place, .. } => return self.take(dest, place),
            Rvalue::Copy(from) | Rvalue::Move(from) | Rvalue::Borrow(from) | Rvalue::Bits(from) => {
                let ((from, _), (to, ty)) = (self.locate_for_reading(from), self.locate(dest));
                self.transfer(&to, &from, ty);
                if matches!(value, Rvalue::Copy(_)) && self.cx.types.needs_drop(ty) {
                    self.retain(dest, &to, ty);
                }
                return;
            }
            Rvalue::Aggregate(variant, fields) => {
                let (to, ty) = self.locate(dest);
                return self.build(to, ty, *variant, fields);
            }
            Rvalue::Function { def, .. } if matches!(**def, Def::Callback(_)) => {
                [Value::Func(self.cx.callback(self.made(dest)))].into_iter().collect()
            }
            Rvalue::Function { env, .. } => [self.scalar(env), self.cx.descriptor(self.made(dest))].into(),
            other => [self.one_word(dest, other)].into_iter().collect(),
        };
        let (to, ty) = self.locate(dest);
        self.write(&to, ty, &scalars);
    }

    /// Moves a value, and leaves an empty one in its place.
    fn take(&mut self, dest: &Place, source: &Place) {
        let ((from, ty), (to, _)) = (self.locate(source), self.locate(dest));
        self.transfer(&to, &from, ty);
        match self.cx.types.empty_value(ty).expect("a type that is taken has an empty value") {
            EmptyValue::Zeroed => self.assign(source, &Rvalue::Use(Operand::Const(Const::Zeroed(ty)))),
            EmptyValue::Variant(variant) => self.build(from, ty, variant, &[]),
        }
    }

    fn one_word(&mut self, dest: &Place, value: &Rvalue) -> Value {
        match value {
            Rvalue::Address(place) => {
                let (location, _) = self.locate(place);
                self.address(&location)
            }
            Rvalue::Tag(place) => {
                let (location, ty) = self.locate(place);
                match self.cx.layout(ty).tag {
                    Tag::Inline(tag) => self.read_scalar(&location, 0, tag),
                    Tag::Boxed(plain) => {
                        let word = self.read_scalar(&location, 0, Type::I64);
                        let tag = self.cursor.binary(lir::BinaryOp::UShr, word, int(BOX_TAG_SHIFT as i64));
                        self.cursor.binary(lir::BinaryOp::Xor, tag, int(plain))
                    }
                    Tag::None => unreachable!("only an enum has a tag"),
                }
            }
            Rvalue::BoxOf(place) => {
                let (location, ty) = self.locate(place);
                let word = self.read(&location, ty)[0];
                self.untagged(word)
            }
            Rvalue::Machine(_, args) => self.new_machine(self.made(dest), args),
            Rvalue::Frame(_, kind, args) => self.new_frame(dest, *kind, args),
            Rvalue::ErrorRecord(ty, span) => self.cx.error_record(self.concrete.fill(*ty), *span),
            Rvalue::Delegates(local) => {
                Value::Const(Type::I8, self.cx.analysis.local_delegates(self.concrete.instance, *local).into())
            }
            Rvalue::CurrentFrame => self.cursor.value(Op::Frame, [], Type::Ptr),
            _ => unreachable!("not one word"),
        }
    }

    fn made(&self, dest: &Place) -> InstanceId {
        self.cx.analysis.instances[self.concrete.instance].made[&dest.whole().expect("made in a local")]
    }

    fn retain(&mut self, dest: &Place, value: &Location, ty: Ty) {
        let glue = self.resolve(self.cx.roots.retain(self.body.place_ty(self.cx.types, dest)));
        let args = self.lend(value, ty);
        self.call_instance(glue, args, Waits::Now);
    }

    /// A value that lies somewhere, as an argument that is lent or given.
    pub fn lend(&mut self, value: &Location, ty: Ty) -> lir::Values {
        if self.cx.layout(ty).scalars.is_some() {
            self.read(value, ty)
        } else {
            [self.address(value)].into_iter().collect()
        }
    }

    pub fn allocate(&mut self, size: Value) -> Value {
        let allocate = self.cx.program.runtime("bide_alloc", &[Type::I64], &[Type::Ptr]);
        self.cursor.value(Op::call(allocate), [size], Type::Ptr)
    }

    fn held_arguments(&mut self, body: InstanceId, args: &[Operand]) -> Vec<Value> {
        let passes = self.cx.held_params(body);
        args.iter().zip(&passes).flat_map(|(arg, pass)| self.give(arg, pass)).collect()
    }

    fn new_machine(&mut self, body: InstanceId, args: &[Operand]) -> Value {
        let generator = self.cx.func(body.into());
        let Kind::Generator(entries) = self.cx.program.funcs[generator].kind else { unreachable!("not a generator") };
        let size = self.cursor.value(Op::Size(generator), [], Type::I64);
        let (header, args) = (self.allocate(size), self.held_arguments(body, args));
        self.cursor.emit(Op::call(entries[MachineEntry::Create as usize]), [header].into_iter().chain(args), []);
        header
    }

    /// A frame is its header, its result, and its root's context, which begins with the arguments.
    fn new_frame(&mut self, dest: &Place, kind: StartKind, args: &[Operand]) -> Value {
        let (body, offsets) = (self.made(dest), self.cx.program.frame);
        let (root, result) = (self.cx.func(body.into()), self.cx.analysis.instances[body].built.body.locals[RESULT].ty);
        let header = offsets.value as u32 + self.cx.layout(result).size.next_multiple_of(8).max(8);
        let (frame, ready) = (self.cursor.var(Type::Ptr), self.cursor.new_block());
        if kind == StartKind::Frame {
            let (slot, inside, apart) =
                (self.cursor.body.slots.push(0), self.cursor.new_block(), self.cursor.new_block());
            self.frame_slots.insert(dest.whole().expect("made in a local"), slot);
            let fits = self.cursor.value(Op::Embed { root, slot, header }, [], Type::I8);
            self.cursor.end(lir::End::Branch(fits, inside, apart), inside);
            self.call_support(LangFn::FrameInit, [Value::Slot(slot, 0)]);
            self.cursor.copy(frame, Value::Slot(slot, 0));
            self.cursor.end(lir::End::Jump(ready), apart);
        }
        let size = self.cursor.value(Op::Size(root), [], Type::I64);
        let size = self.cursor.binary(lir::BinaryOp::Add, size, int(header));
        let memory =
            self.call_support(if kind == StartKind::Spawn { LangFn::TaskNew } else { LangFn::FrameNew }, [size])[0];
        self.cursor.copy(frame, memory);
        self.cursor.goto(ready);
        let (frame, args) = (Value::Var(frame), self.held_arguments(body, args));
        let context = self.cursor.offset(frame, header as i32);
        self.cursor.store(frame, offsets.resume, Value::Func(root));
        self.cursor.store(frame, offsets.context, context);
        (0..).zip(args).for_each(|(index, arg)| self.cursor.store(context, 8 * index, arg));
        frame
    }

    /// Whether a take is really made. If this instance has one of the unwind edges that forbid it, it is a copy.
    pub(super) fn may_take(&self, unless: &[BlockId]) -> bool {
        !unless.iter().any(|&block| self.live_edges.contains(block))
    }
}
