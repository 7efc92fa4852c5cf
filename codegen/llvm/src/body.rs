//! Translates a function's variables, blocks and calls.
//!
//! A variable that some block reads before setting lives in an `alloca`, which LLVM turns into SSA; the others are
//! SSA values from the start. One that was never set reads as `undef`, which unlike poison spoils no other bits.

use bide_lir::{BlockId, Body, End, FuncId, Function, Signature, Slot, Trail, Type, Value, Var};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::values::{
    BasicMetadataValueEnum, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionValue, IntValue,
    LLVMTailCallKind, PointerValue,
};
use rustc_hash::FxHashMap;

use crate::abi;
use crate::debug::DebugInfo;
use crate::scenes::Scenes;
use crate::symbols::Symbols;

pub(crate) type Built<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// How many times likelier an ordinary block is than a cold one.
const HOT_WEIGHT: u64 = 2000;

pub(crate) fn translate(symbols: &Symbols, debug: &mut DebugInfo, id: FuncId) -> Built {
    let (Some(body), Some(function)) = (&symbols.lir.functions[id].body, symbols.definitions[id]) else {
        return Ok(());
    };
    if symbols.lir.folder.is_some() {
        // gdb takes code without a line to continue the line before it, unless a section ends there.
        function.set_section(Some(&format!(".text.{}", id.as_u32())));
    }
    debug.begin_function(function, &symbols.lir.functions[id].name, body);
    let mut translator = Translator::new(symbols, debug, body, id, function)?;
    for (id, block) in &body.blocks {
        translator.enter(id);
        translator.locate(None);
        for inst in &block.insts {
            if inst.trail.is_some() || inst.op.is_call() {
                translator.locate(inst.trail);
            }
            if inst.op.is_call() {
                translator.locate_in_scene(inst.trail);
            }
            let results = translator.instruction(inst)?;
            translator.set_all(&inst.results, results)?;
        }
        translator.end(&block.end)?;
    }
    Ok(())
}

pub(crate) struct Translator<'a, 'c> {
    pub symbols: &'a Symbols<'a, 'c>,
    pub context: &'c Context,
    pub builder: Builder<'c>,
    pub body: &'a Body,
    pub id: FuncId,
    pub debug: &'a mut DebugInfo,
    pub scenes: Scenes<'c>,
    blocks: PrimaryMap<BlockId, BasicBlock<'c>>,
    /// For each loop, the one block by which it goes round. Given several ways back, LLVM makes nested loops of it.
    latches: FxHashMap<BlockId, BasicBlock<'c>>,
    slots: PrimaryMap<Slot, PointerValue<'c>>,
    homes: SecondaryMap<Var, Option<PointerValue<'c>>>,
    /// Each variable's latest value, which holds only in the block that set or loaded it.
    latest: SecondaryMap<Var, Option<(BlockId, BasicValueEnum<'c>)>>,
    current: BlockId,
}

impl<'a, 'c> Translator<'a, 'c> {
    fn new(
        symbols: &'a Symbols<'a, 'c>,
        debug: &'a mut DebugInfo,
        body: &'a Body,
        id: FuncId,
        function: FunctionValue<'c>,
    ) -> Built<Self> {
        let context = symbols.context;
        let blocks = body.blocks.keys().map(|_| context.append_basic_block(function, "")).collect();
        let (latches, slots, homes, latest) = Default::default();
        let (builder, current) = (context.create_builder(), BlockId::from_u32(0));
        let mut this = Translator {
            symbols,
            context,
            builder,
            body,
            id,
            debug,
            scenes: Scenes::new(symbols.lir, body),
            blocks,
            latches,
            slots,
            homes,
            latest,
            current,
        };
        this.enter(current);
        for &size in body.slots.values() {
            let slot = this.builder.build_alloca(context.i8_type().array_type(size), "")?;
            slot.as_instruction().expect("an alloca is an instruction").set_alignment(abi::ALIGNMENT)?;
            this.slots.push(slot);
        }
        for var in read_before_set(body) {
            if this.homes[var].is_none() {
                this.homes[var] = Some(this.builder.build_alloca(abi::value_type(context, body.vars[var]), "")?);
            }
        }
        this.set_all(&body.params, function.get_params())?;
        Ok(this)
    }

    fn enter(&mut self, block: BlockId) {
        self.current = block;
        self.scenes.enter(block);
        self.builder.position_at_end(self.blocks[block]);
    }

    pub fn locate(&mut self, trail: Option<&'static Trail>) {
        self.debug.locate(&self.builder, trail);
    }

    /// Gives memory that lasts as long as the function's frame.
    pub fn allocate(&self, size: u32) -> Built<PointerValue<'c>> {
        let (entry, builder) = (self.blocks[BlockId::from_u32(0)], self.context.create_builder());
        entry
            .get_first_instruction()
            .map_or_else(|| builder.position_at_end(entry), |first| builder.position_before(&first));
        let memory = builder.build_alloca(self.context.i8_type().array_type(size), "")?;
        memory.as_instruction().expect("an alloca is an instruction").set_alignment(abi::ALIGNMENT)?;
        Ok(memory)
    }

    fn set_all(&mut self, vars: &[Var], values: Vec<BasicValueEnum<'c>>) -> Built {
        for (&var, value) in vars.iter().zip(values) {
            self.latest[var] = Some((self.current, value));
            if let Some(home) = self.homes[var] {
                self.builder.build_store(home, value)?;
            }
        }
        Ok(())
    }

    pub fn values(&mut self, values: impl IntoIterator<Item = Value>) -> Built<Vec<BasicValueEnum<'c>>> {
        values.into_iter().map(|value| self.value(value)).collect()
    }

    fn value(&mut self, value: Value) -> Built<BasicValueEnum<'c>> {
        Ok(match value {
            Value::Var(var) => self.read(var)?,
            Value::Const(ty, bits) => self.bits_as(abi::bits_type(self.context, ty).const_int(bits, false), ty)?,
            Value::Slot(slot, offset) => self.displace(self.slots[slot], offset)?.into(),
            Value::Data(data, offset) => self.symbols.data_address(data, offset).into(),
            Value::Func(function) => self.symbols.function_address(function).into(),
        })
    }

    fn read(&mut self, var: Var) -> Built<BasicValueEnum<'c>> {
        if let Some((block, value)) = self.latest[var]
            && block == self.current
        {
            return Ok(value);
        }
        let home = self.homes[var].expect("a variable that is read before it is set has a home");
        let value = self.builder.build_load(abi::value_type(self.context, self.body.vars[var]), home, "")?;
        self.latest[var] = Some((self.current, value));
        Ok(value)
    }

    fn end(&mut self, end: &End) -> Built {
        let operands = self.values(end.operands())?;
        if let End::TailCall(..) = end {
            // The callee's context tells a trace of this call, even if LLVM inlines it.
            self.locate(None);
        }
        let targets = end.targets().map(|target| self.way_to(target)).collect::<Built<Vec<_>>>()?;
        let builder = &self.builder;
        let instruction = match end {
            End::Jump(_) => builder.build_unconditional_branch(targets[0])?,
            End::Branch(..) => builder.build_conditional_branch(self.is_true(operands[0])?, targets[0], targets[1])?,
            End::Switch(_, cases, _) => {
                let subject = operands[0].into_int_value();
                let case = |(&(bits, _), &target)| (subject.get_type().const_int(bits, false), target);
                builder.build_switch(subject, targets[0], &Vec::from_iter(cases.iter().zip(&targets[1..]).map(case)))?
            }
            End::Return(_) => match &operands[..] {
                [] => builder.build_return(None)?,
                [result] => builder.build_return(Some(result))?,
                results => builder.build_aggregate_return(results)?,
            },
            End::TailCall(..) => {
                let call = self.call(operands[0].into_pointer_value(), &Signature::fragment(), None, &operands[1..])?;
                call.set_tail_call_kind(LLVMTailCallKind::LLVMTailCallKindMustTail);
                builder.build_return(None)?
            }
            End::Unreachable => builder.build_unreachable()?,
        };
        mark_cold(instruction, &Vec::from_iter(end.targets().map(|target| self.body.blocks[target].cold)))
    }

    fn way_to(&mut self, target: BlockId) -> Built<BasicBlock<'c>> {
        if target > self.current || self.body.blocks[self.current].cold {
            return Ok(self.blocks[target]);
        }
        if !self.latches.contains_key(&target) {
            let (latch, builder) =
                (self.context.insert_basic_block_after(self.blocks[self.current], ""), self.context.create_builder());
            builder.position_at_end(latch);
            builder.build_unconditional_branch(self.blocks[target])?;
            self.latches.insert(target, latch);
        }
        Ok(self.latches[&target])
    }

    pub fn call(
        &self,
        address: PointerValue<'c>,
        signature: &Signature,
        callee: Option<&Function>,
        args: &[BasicValueEnum<'c>],
    ) -> Built<CallSiteValue<'c>> {
        let args: Vec<_> = args.iter().map(|&arg| arg.into()).collect();
        let call = self.builder.build_indirect_call(abi::function_type(self.context, signature), address, &args, "")?;
        call.set_call_convention(abi::convention(signature));
        for (place, attribute) in abi::call_attributes(self.context, signature, callee) {
            call.add_attribute(place, attribute);
        }
        Ok(call)
    }

    /// What a call gives, with a struct of several results taken apart.
    pub fn results(&self, call: CallSiteValue<'c>) -> Built<Vec<BasicValueEnum<'c>>> {
        let Some(BasicValueEnum::StructValue(all)) = call.try_as_basic_value().basic() else {
            return Ok(call.try_as_basic_value().basic().into_iter().collect());
        };
        (0..all.get_type().count_fields()).map(|index| Ok(self.builder.build_extract_value(all, index, "")?)).collect()
    }

    pub fn is_true(&self, truth: BasicValueEnum<'c>) -> Built<IntValue<'c>> {
        let zero = self.context.i8_type().const_zero();
        Ok(self.builder.build_int_compare(IntPredicate::NE, truth.into_int_value(), zero, "")?)
    }

    /// Not `inbounds`: the low-level IR lets a pointer leave its allocation.
    pub fn offset(&self, pointer: PointerValue<'c>, bytes: IntValue<'c>) -> Built<PointerValue<'c>> {
        // SAFETY: one index is what a step over bytes takes.
        Ok(unsafe { self.builder.build_gep(self.context.i8_type(), pointer, &[bytes], "") }?)
    }

    pub fn displace(&self, pointer: PointerValue<'c>, bytes: i32) -> Built<PointerValue<'c>> {
        if bytes == 0 {
            Ok(pointer)
        } else {
            self.offset(pointer, self.context.i64_type().const_int(bytes as u64, true))
        }
    }

    pub fn bits_of(&self, value: BasicValueEnum<'c>, ty: Type) -> Built<IntValue<'c>> {
        let bits = abi::bits_type(self.context, ty);
        Ok(match ty {
            Type::Ptr => self.builder.build_ptr_to_int(value.into_pointer_value(), bits, "")?,
            _ => self.builder.build_bit_cast(value, bits, "")?.into_int_value(),
        })
    }

    /// Keeps the low bits, and fills with zeros.
    pub fn bits_as(&self, bits: IntValue<'c>, ty: Type) -> Built<BasicValueEnum<'c>> {
        let bits = self.builder.build_int_cast_sign_flag(bits, abi::bits_type(self.context, ty), false, "")?;
        let to = abi::value_type(self.context, ty);
        Ok(match ty {
            Type::Ptr => self.builder.build_int_to_ptr(bits, to.into_pointer_type(), "")?.as_basic_value_enum(),
            _ => self.builder.build_bit_cast(bits, to, "")?,
        })
    }
}

/// Tells LLVM which of a branch's targets are cold.
pub(crate) fn mark_cold(branch: InstructionValue, cold: &[bool]) -> Built {
    if !cold.contains(&true) || !cold.contains(&false) {
        return Ok(());
    }
    weigh(branch, cold.iter().map(|&cold| if cold { 1 } else { HOT_WEIGHT }))
}

/// Says how often a branch goes to each of its successors, relative to the others.
pub(crate) fn weigh(branch: InstructionValue, weights: impl Iterator<Item = u64>) -> Built {
    let context = branch.get_parent().expect("a branch is in a block").get_context();
    let mut node: Vec<BasicMetadataValueEnum> = vec![context.metadata_string("branch_weights").into()];
    node.extend(weights.map(|weight| BasicMetadataValueEnum::from(context.i32_type().const_int(weight, false))));
    Ok(branch.set_metadata(context.metadata_node(&node), context.get_kind_id("prof"))?)
}

/// The variables whose values may come from another block, or from nowhere. One may be listed more than once.
fn read_before_set(body: &Body) -> Vec<Var> {
    let mut set_in: SecondaryMap<Var, Option<BlockId>> = SecondaryMap::new();
    for &param in &body.params {
        set_in[param] = body.blocks.keys().next();
    }
    let mut found = Vec::new();
    for (id, block) in &body.blocks {
        let unset = |set_in: &SecondaryMap<Var, _>, value| match value {
            Value::Var(var) if set_in[var] != Some(id) => Some(var),
            _ => None,
        };
        for inst in &block.insts {
            found.extend(inst.args.iter().filter_map(|&arg| unset(&set_in, arg)));
            inst.results.iter().for_each(|&var| set_in[var] = Some(id));
        }
        found.extend(block.end.operands().filter_map(|operand| unset(&set_in, operand)));
    }
    found
}
