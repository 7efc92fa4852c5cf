//! Emits the nodes of a loop again: single values as they are in a chosen iteration, and whole strips.
//!
//! A strip has the blocks of the scalar loop, with a counter in place of all its exits:
//!
//! ```text
//!   header ◄───┐
//!     ...      │  n < count
//!   latch ─────┘
//!     ▼
//!   after
//! ```
//!
//! Invariant: all arithmetic emitted here wraps, so a failed speculation gives wrong numbers but no undefined behaviour.

use cranelift_entity::SecondaryMap;
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::llvm_sys::core::LLVMBuildFreeze;
use inkwell::module::Module;
use inkwell::types::IntType;
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, InstructionOpcode as Opcode, IntValue, PointerValue};

use super::plan::{Limit, Plan};
use crate::body::Built;
use crate::loops::read::{Kind, Node};

/// The value of each node in one iteration, as far as it has been emitted.
pub(super) type Values<'c> = SecondaryMap<Node, Option<BasicValueEnum<'c>>>;

/// What one traversal of a strip does besides computing the carried values.
pub(super) struct Traversal<'a, 'c> {
    /// The nodes to measure, each with the variable into which its bits are ORed.
    pub measured: &'a [(Node, PointerValue<'c>)],
    pub writes: bool,
}

pub(super) struct Writer<'a, 'c> {
    pub module: &'a Module<'c>,
    pub builder: &'a Builder<'c>,
    pub plan: &'a Plan<'a, 'c>,
}

impl<'c> Writer<'_, 'c> {
    /// Returns the values of the first iteration, given those of `Loop::inputs`.
    pub fn given(&self, inputs: &[BasicValueEnum<'c>]) -> Values<'c> {
        let mut values = Values::new();
        self.plan.scalar.inputs().zip(inputs).for_each(|((node, _), &value)| values[node] = Some(value));
        values
    }

    /// Emits the invariants and basic induction variables as they are `iterations` after `start`.
    pub fn later(&self, start: &Values<'c>, iterations: IntValue<'c>) -> Built<Values<'c>> {
        let mut values = Values::new();
        for (node, _) in self.plan.scalar.inputs() {
            let value = start[node].expect("an input has a value");
            values[node] = match self.plan.strides[node] {
                Some(0) => Some(value),
                Some(stride) => Some(self.add(value, self.builder.build_int_mul(iterations, self.word(stride), "")?)?),
                None => None,
            };
        }
        Ok(values)
    }

    /// Returns the value of a node, and first emits it and its arguments if need be. Any load or phi that it depends on
    /// must be in `values` already.
    pub fn value(&self, node: Node, values: &mut Values<'c>) -> Built<BasicValueEnum<'c>> {
        if let Some(value) = values[node] {
            return Ok(value);
        }
        let (builder, def, speculation) = (self.builder, &self.plan.scalar.nodes[node], &self.plan.speculation);
        if let Some(&answer) = speculation.decided.get(&node) {
            return Ok(def.ty.into_int_type().const_int(answer.into(), false).into());
        }
        let mut args = def.args.iter().map(|&arg| self.value(arg, values)).collect::<Built<Vec<_>>>()?;
        for factor in
            args.iter_mut().filter(|_| speculation.narrow.contains(&node) && def.ty == self.word_type().into())
        {
            let low = builder.build_cast(Opcode::Trunc, *factor, self.module.get_context().i32_type(), "")?;
            *factor = builder.build_cast(Opcode::SExt, low, def.ty, "")?;
        }
        let value = match def.kind {
            Kind::Invariant(constant) => constant,
            Kind::Binary(op) | Kind::Checked(op) => builder.build_binop(op, args[0], args[1], "")?,
            Kind::Compare(test) => self.compare(test, self.bits(args[0])?, self.bits(args[1])?)?.into(),
            Kind::CompareFloats(test) => {
                builder.build_float_compare(test, args[0].into_float_value(), args[1].into_float_value(), "")?.into()
            }
            Kind::Cast(op) => builder.build_cast(op, args[0], def.ty, "")?,
            Kind::Select => builder.build_select(args[0].into_int_value(), args[1], args[2], "")?,
            Kind::Offset => self.add(args[0], args[1].into_int_value())?,
            Kind::Intrinsic(function) => {
                let args: Vec<_> = args.into_iter().map(Into::into).collect();
                builder.build_call(function, &args, "")?.try_as_basic_value().unwrap_basic()
            }
            Kind::Load | Kind::Store | Kind::Carried(..) | Kind::Join(_) | Kind::Overflowed => {
                return Err("a load or phi is needed outside its iteration".into());
            }
        };
        values[node] = Some(value);
        Ok(value)
    }

    /// Emits how many iterations it takes for the sides of a limit to meet. The result is negative if they are moving
    /// apart.
    pub fn iterations_until(&self, limit: Limit, values: &mut Values<'c>) -> Built<IntValue<'c>> {
        let [left, right] = self.sides(limit.comparison, values)?;
        let (low, high) = if limit.relative_stride > 0 { (left, right) } else { (right, left) };
        Ok(self.builder.build_int_signed_div(
            self.builder.build_int_sub(high, low, "")?,
            self.word(limit.relative_stride.abs()),
            "",
        )?)
    }

    pub fn sides(&self, comparison: Node, values: &mut Values<'c>) -> Built<[IntValue<'c>; 2]> {
        let args = &self.plan.scalar.nodes[comparison].args;
        Ok([self.bits(self.value(args[0], values)?)?, self.bits(self.value(args[1], values)?)?])
    }

    /// Emits a loop of `count` iterations, which must be one or more, and returns the carried values after it.
    pub fn iterations(
        &self,
        start: &Values<'c>,
        count: IntValue<'c>,
        traversal: Traversal<'_, 'c>,
    ) -> Built<Vec<BasicValueEnum<'c>>> {
        let (builder, scalar, preheader) = (self.builder, &self.plan.scalar, self.block());
        let (blocks, after): (Vec<_>, _) = (scalar.blocks.iter().map(|_| self.new_block()).collect(), self.new_block());
        builder.build_unconditional_branch(blocks[0])?;
        builder.position_at_end(blocks[0]);
        let (iteration, mut phis) = (builder.build_phi(self.word_type(), "")?, Vec::new());
        for (node, ..) in scalar.carried() {
            phis.push((node, builder.build_phi(scalar.nodes[node].ty, "")?));
        }
        let mut values = Values::new();
        scalar.inputs().for_each(|(node, _)| values[node] = start[node]);
        phis.iter().for_each(|(node, phi)| values[*node] = Some(phi.as_basic_value()));
        for (index, block) in scalar.blocks.iter().enumerate() {
            builder.position_at_end(blocks[index]);
            block.nodes.iter().try_for_each(|&node| self.in_iteration(node, &blocks, &mut values, &traversal))?;
            for &(node, gathered) in traversal.measured.iter().filter(|it| block.nodes.contains(&it.0)) {
                self.gather(gathered, self.value(node, &mut values)?.into_int_value())?;
            }
            match (block.test, &block.successors[..]) {
                (Some(test), &[yes, no]) => {
                    let test = self.value(test, &mut values)?.into_int_value();
                    builder.build_conditional_branch(test, blocks[yes], blocks[no])?;
                }
                (_, &[next]) if next > index => _ = builder.build_unconditional_branch(blocks[next])?,
                _ => {}
            }
        }
        let (last, mut left) = (self.block(), Vec::new());
        for (node, phi) in phis {
            let next = self.value(scalar.nodes[node].args[0], &mut values)?;
            phi.add_incoming(&[(&start[node].expect("an input has a value"), preheader), (&next, last)]);
            left.push(next);
        }
        let done = builder.build_int_nuw_add(iteration.as_basic_value().into_int_value(), self.word(1), "")?;
        iteration.add_incoming(&[(&self.word(0), preheader), (&done, last)]);
        builder.build_conditional_branch(self.compare(IntPredicate::EQ, done, count)?, after, blocks[0])?;
        builder.position_at_end(after);
        Ok(left)
    }

    fn in_iteration(
        &self,
        node: Node,
        blocks: &[BasicBlock<'c>],
        values: &mut Values<'c>,
        traversal: &Traversal,
    ) -> Built {
        let (builder, def) = (self.builder, &self.plan.scalar.nodes[node]);
        match &def.kind {
            Kind::Join(sources) => {
                let phi = builder.build_phi(def.ty, "")?;
                for (&arg, &source) in def.args.iter().zip(sources) {
                    phi.add_incoming(&[(&self.value(arg, values)?, blocks[source])]);
                }
                values[node] = Some(phi.as_basic_value());
            }
            Kind::Load => {
                let value = builder.build_load(def.ty, self.value(def.args[0], values)?.into_pointer_value(), "")?;
                value.as_instruction_value().expect("a load").set_alignment(1)?;
                values[node] = Some(value);
            }
            Kind::Store if traversal.writes => {
                let at = self.value(def.args[0], values)?.into_pointer_value();
                builder.build_store(at, self.value(def.args[1], values)?)?.set_alignment(1)?;
            }
            Kind::Store => {}
            _ => _ = self.value(node, values)?,
        }
        Ok(())
    }

    /// ORs the biased form of `value` into the variable `gathered`.
    fn gather(&self, gathered: PointerValue<'c>, value: IntValue<'c>) -> Built {
        let so_far = self.builder.build_load(value.get_type(), gathered, "")?.into_int_value();
        let biased = self.biased(self.freeze(value.into()).into_int_value(), self.plan.speculation.bits)?;
        self.builder.build_store(gathered, self.builder.build_or(so_far, biased, "")?)?;
        Ok(())
    }

    /// Emits `value + 2^bits`, which has no bit set above bit `bits` exactly if `value` lies in `-2^bits..2^bits`.
    pub fn biased(&self, value: IntValue<'c>, bits: u32) -> Built<IntValue<'c>> {
        Ok(self.builder.build_int_add(value, value.get_type().const_int(1 << bits, false), "")?)
    }

    /// Emits a `freeze`. A value that the scalar loop uses only on some paths may be poison on the others.
    pub fn freeze(&self, value: BasicValueEnum<'c>) -> BasicValueEnum<'c> {
        // SAFETY: the builder is in a block, and the result has the type of `value`.
        unsafe { BasicValueEnum::new(LLVMBuildFreeze(self.builder.as_mut_ptr(), value.as_value_ref(), c"".as_ptr())) }
    }

    pub fn compare(&self, test: IntPredicate, left: IntValue<'c>, right: IntValue<'c>) -> Built<IntValue<'c>> {
        Ok(self.builder.build_int_compare(test, left, right, "")?)
    }

    /// Returns an integer as it is, and a pointer as an integer.
    pub fn bits(&self, value: BasicValueEnum<'c>) -> Built<IntValue<'c>> {
        match value {
            BasicValueEnum::PointerValue(pointer) => {
                Ok(self.builder.build_ptr_to_int(pointer, self.word_type(), "")?)
            }
            int => Ok(int.into_int_value()),
        }
    }

    fn add(&self, value: BasicValueEnum<'c>, amount: IntValue<'c>) -> Built<BasicValueEnum<'c>> {
        let BasicValueEnum::PointerValue(pointer) = value else {
            return Ok(self.builder.build_int_add(value.into_int_value(), amount, "")?.into());
        };
        // SAFETY: one index is what a step over bytes takes.
        Ok(unsafe { self.builder.build_gep(self.module.get_context().i8_type(), pointer, &[amount], "") }?.into())
    }

    pub fn word(&self, value: i64) -> IntValue<'c> {
        self.word_type().const_int(value as u64, true)
    }

    fn word_type(&self) -> IntType<'c> {
        self.module.get_context().i64_type()
    }

    pub fn block(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("the builder is in a block")
    }

    pub fn new_block(&self) -> BasicBlock<'c> {
        self.module.get_context().append_basic_block(self.block().get_parent().expect("a block has a function"), "")
    }
}
