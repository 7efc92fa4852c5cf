//! Writes a loop's values again: single ones as they are in a given round, and whole rounds with no exits.

use cranelift_entity::SecondaryMap;
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::llvm_sys::core::LLVMBuildFreeze;
use inkwell::module::Module;
use inkwell::types::IntType;
use inkwell::values::{AsValueRef, BasicValue, BasicValueEnum, InstructionOpcode as Opcode, IntValue, PointerValue};

use super::plan::Plan;
use crate::body::Built;
use crate::loops::read::{Kind, Node};

/// Those of one round.
pub(super) type Values<'c> = SecondaryMap<Node, Option<BasicValueEnum<'c>>>;

/// What a pass over a strip does besides computing the carried values.
pub(super) struct Pass<'a, 'c> {
    /// Each with the variable in which its bits are gathered.
    pub measured: &'a [(Node, PointerValue<'c>)],
    pub writes: bool,
}

pub(super) struct Writer<'a, 'c> {
    pub module: &'a Module<'c>,
    pub builder: &'a Builder<'c>,
    pub plan: &'a Plan<'a, 'c>,
}

impl<'c> Writer<'_, 'c> {
    /// The first round, from the values of `Loop::inputs`.
    pub fn given(&self, inputs: &[BasicValueEnum<'c>]) -> Values<'c> {
        let mut values = Values::new();
        self.plan.found.inputs().zip(inputs).for_each(|((node, _), &value)| values[node] = Some(value));
        values
    }

    /// A later round, as far as it can be known without running those between.
    pub fn later(&self, start: &Values<'c>, rounds: IntValue<'c>) -> Built<Values<'c>> {
        let mut values = Values::new();
        for (node, _) in self.plan.found.inputs() {
            let value = start[node].expect("an input has a value");
            values[node] = match self.plan.strides[node] {
                Some(0) => Some(value),
                Some(stride) => Some(self.add(value, self.builder.build_int_mul(rounds, self.word(stride), "")?)?),
                None => None,
            };
        }
        Ok(values)
    }

    /// Writes what has not been written yet, which must need no memory.
    pub fn value(&self, node: Node, values: &mut Values<'c>) -> Built<BasicValueEnum<'c>> {
        if let Some(value) = values[node] {
            return Ok(value);
        }
        let (builder, def, guess) = (self.builder, &self.plan.found.nodes[node], &self.plan.guess);
        if let Some(&answer) = guess.decided.get(&node) {
            return Ok(def.ty.into_int_type().const_int(answer.into(), false).into());
        }
        let mut args = def.args.iter().map(|&arg| self.value(arg, values)).collect::<Built<Vec<_>>>()?;
        for factor in args.iter_mut().filter(|_| guess.narrow.contains(&node) && def.ty == self.word_type().into()) {
            let low = builder.build_cast(Opcode::Trunc, *factor, self.module.get_context().i32_type(), "")?;
            *factor = builder.build_cast(Opcode::SExt, low, def.ty, "")?;
        }
        let value = match def.kind {
            Kind::Outside(constant) => constant,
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
                return Err("a value out of its round".into());
            }
        };
        values[node] = Some(value);
        Ok(value)
    }

    /// How many rounds it takes the sides of a comparison to meet. Negative if they are moving apart.
    pub fn rounds_until(&self, (order, gain): (Node, i64), values: &mut Values<'c>) -> Built<IntValue<'c>> {
        let [left, right] = self.sides(order, values)?;
        let (low, high) = if gain > 0 { (left, right) } else { (right, left) };
        Ok(self.builder.build_int_signed_div(self.builder.build_int_sub(high, low, "")?, self.word(gain.abs()), "")?)
    }

    pub fn sides(&self, order: Node, values: &mut Values<'c>) -> Built<[IntValue<'c>; 2]> {
        let args = &self.plan.found.nodes[order].args;
        Ok([self.bits(self.value(args[0], values)?)?, self.bits(self.value(args[1], values)?)?])
    }

    /// Writes a loop of `count` rounds, one or more, and gives the carried values that it leaves.
    pub fn rounds(
        &self,
        start: &Values<'c>,
        count: IntValue<'c>,
        pass: Pass<'_, 'c>,
    ) -> Built<Vec<BasicValueEnum<'c>>> {
        let (builder, found, before) = (self.builder, &self.plan.found, self.block());
        let (blocks, after): (Vec<_>, _) = (found.blocks.iter().map(|_| self.new_block()).collect(), self.new_block());
        builder.build_unconditional_branch(blocks[0])?;
        builder.position_at_end(blocks[0]);
        let (round, mut phis) = (builder.build_phi(self.word_type(), "")?, Vec::new());
        for (node, ..) in found.carried() {
            phis.push((node, builder.build_phi(found.nodes[node].ty, "")?));
        }
        let mut values = Values::new();
        found.inputs().for_each(|(node, _)| values[node] = start[node]);
        phis.iter().for_each(|(node, phi)| values[*node] = Some(phi.as_basic_value()));
        for (index, block) in found.blocks.iter().enumerate() {
            builder.position_at_end(blocks[index]);
            block.nodes.iter().try_for_each(|&node| self.in_round(node, &blocks, &mut values, &pass))?;
            for &(node, gathered) in pass.measured.iter().filter(|it| block.nodes.contains(&it.0)) {
                self.gather(gathered, self.value(node, &mut values)?.into_int_value())?;
            }
            match (block.test, &block.onward[..]) {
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
            let next = self.value(found.nodes[node].args[0], &mut values)?;
            phi.add_incoming(&[(&start[node].expect("an input has a value"), before), (&next, last)]);
            left.push(next);
        }
        let done = builder.build_int_nuw_add(round.as_basic_value().into_int_value(), self.word(1), "")?;
        round.add_incoming(&[(&self.word(0), before), (&done, last)]);
        builder.build_conditional_branch(self.compare(IntPredicate::EQ, done, count)?, after, blocks[0])?;
        builder.position_at_end(after);
        Ok(left)
    }

    fn in_round(&self, node: Node, blocks: &[BasicBlock<'c>], values: &mut Values<'c>, pass: &Pass) -> Built {
        let (builder, def) = (self.builder, &self.plan.found.nodes[node]);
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
            Kind::Store if pass.writes => {
                let at = self.value(def.args[0], values)?.into_pointer_value();
                builder.build_store(at, self.value(def.args[1], values)?)?.set_alignment(1)?;
            }
            Kind::Store => {}
            _ => _ = self.value(node, values)?,
        }
        Ok(())
    }

    fn gather(&self, gathered: PointerValue<'c>, value: IntValue<'c>) -> Built {
        let so_far = self.builder.build_load(value.get_type(), gathered, "")?.into_int_value();
        let biased = self.biased(self.freeze(value.into()).into_int_value(), self.plan.guess.bits)?;
        self.builder.build_store(gathered, self.builder.build_or(so_far, biased, "")?)?;
        Ok(())
    }

    /// Has no bit above bit `bits` exactly if `value` lies in `-2^bits..2^bits`.
    pub fn biased(&self, value: IntValue<'c>, bits: u32) -> Built<IntValue<'c>> {
        Ok(self.builder.build_int_add(value, value.get_type().const_int(1 << bits, false), "")?)
    }

    /// A value that the loop uses only on some paths may be poison on others.
    pub fn freeze(&self, value: BasicValueEnum<'c>) -> BasicValueEnum<'c> {
        // SAFETY: the builder is in a block, and the result has the type of `value`.
        unsafe { BasicValueEnum::new(LLVMBuildFreeze(self.builder.as_mut_ptr(), value.as_value_ref(), c"".as_ptr())) }
    }

    pub fn compare(&self, test: IntPredicate, left: IntValue<'c>, right: IntValue<'c>) -> Built<IntValue<'c>> {
        Ok(self.builder.build_int_compare(test, left, right, "")?)
    }

    /// Of an integer or a pointer.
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
