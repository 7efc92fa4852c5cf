//! Translates a function's variables, blocks and calls.

use bide_lir::{BlockId, Body, End, FuncId, Module, Op, ParamKind, Signature, Slot, Type, Value, Var};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self, ExtFuncData, ExternalName, FuncRef, GlobalValueData, InstBuilder, SourceLoc, StackSlot, StackSlotData,
    StackSlotKind, TrapCode, UserFuncName,
};
use cranelift_codegen::isa::TargetIsa;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch, Variable};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target_lexicon::Architecture;

use crate::abi::{self, POINTER, Symbol};
use crate::dwarf::Origin;
use crate::flow::Flow;

pub(crate) type Operands = SmallVec<[ir::Value; 6]>;

/// SSA construction takes time and memory for each pair of variable and block. Past this many, the stack serves.
const MAX_SSA_PAIRS: usize = 1 << 18;

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

/// Gives the origins that its source locations number.
pub(crate) fn translate(
    lir: &Module,
    id: FuncId,
    body: &Body,
    mut flow: Flow,
    isa: &dyn TargetIsa,
    function: &mut ir::Function,
    context: &mut FunctionBuilderContext,
) -> Vec<Origin> {
    function.name = UserFuncName::User(Symbol::Func(id).name());
    function.signature = abi::signature(&lir.functions[id].signature);
    let mut translator = Translator::new(lir, body, &flow, isa, FunctionBuilder::new(function, context));
    let mut origins = Vec::new();
    for &id in &flow.order {
        let block = &body.blocks[id];
        translator.enter(id);
        translator.builder.set_srcloc(SourceLoc::default());
        for inst in &block.insts {
            if inst.trail.is_some() || inst.op.is_call() {
                translator.builder.set_srcloc(SourceLoc::new(origins.len() as u32));
                origins.push(Origin {
                    trail: inst.trail,
                    is_stop: matches!(inst.op, Op::Describe(scene) if scene.is_stop),
                });
            }
            let results = translator.instruction(inst);
            translator.set_all(&inst.results, &results);
        }
        translator.end(&block.end);
        for target in block.end.targets() {
            flow.entries[target] -= 1;
            if flow.entries[target] == 0 {
                translator.builder.seal_block(translator.blocks[target]);
            }
        }
    }
    translator.builder.finalize(isa.frontend_config());
    origins
}

/// Where a variable's value is found.
#[derive(Clone, Copy)]
enum Home {
    Unset,
    Value(ir::Value),
    Merged(Variable),
    Stack(StackSlot),
}

pub(crate) struct Translator<'a> {
    pub lir: &'a Module,
    pub body: &'a Body,
    pub builder: FunctionBuilder<'a>,
    /// Whether the processor makes every store a releasing one.
    pub stores_release: bool,
    blocks: PrimaryMap<BlockId, ir::Block>,
    slots: PrimaryMap<Slot, StackSlot>,
    homes: SecondaryMap<Var, Home>,
    callees: FxHashMap<Symbol, FuncRef>,
    /// What each stop writes to.
    stops: Option<StackSlot>,
}

impl<'a> Translator<'a> {
    fn new(
        lir: &'a Module,
        body: &'a Body,
        flow: &Flow,
        isa: &dyn TargetIsa,
        mut builder: FunctionBuilder<'a>,
    ) -> Self {
        let blocks = body.blocks.keys().map(|_| builder.create_block()).collect();
        let slots = body.slots.values().map(|&size| stack_slot(&mut builder, size)).collect();
        let mut homes = SecondaryMap::with_default(Home::Unset);
        homes.resize(body.vars.len());
        let in_registers = flow.merged.len() * flow.order.len() <= MAX_SSA_PAIRS;
        for &var in &flow.merged {
            homes[var] = if in_registers {
                Home::Merged(builder.declare_var(abi::value_type(body.vars[var])))
            } else {
                Home::Stack(stack_slot(&mut builder, body.vars[var].size()))
            };
        }
        let stores_release = isa.triple().architecture == Architecture::X86_64;
        Translator {
            lir,
            body,
            builder,
            stores_release,
            blocks,
            slots,
            homes,
            callees: FxHashMap::default(),
            stops: None,
        }
    }

    /// A breakpoint needs an instruction of its own, and Cranelift emits none for a `nop`.
    pub fn stop(&mut self) {
        let slot = *self.stops.get_or_insert_with(|| stack_slot(&mut self.builder, 8));
        let zero = self.builder.ins().iconst(abi::POINTER, 0);
        self.builder.ins().stack_store(abi::POINTER, zero, slot, 0);
    }

    fn enter(&mut self, id: BlockId) {
        let block = self.blocks[id];
        self.builder.switch_to_block(block);
        if id.as_u32() == 0 {
            self.builder.append_block_params_for_function_params(block);
            self.builder.seal_block(block);
            self.set_all(&self.body.params, &Operands::from_slice(self.builder.block_params(block)));
        } else if self.body.blocks[id].cold {
            self.builder.set_cold_block(block);
        }
    }

    fn set_all(&mut self, vars: &[Var], values: &[ir::Value]) {
        for (&var, &value) in vars.iter().zip(values) {
            match self.homes[var] {
                Home::Unset | Home::Value(_) => self.homes[var] = Home::Value(value),
                Home::Merged(variable) => self.builder.def_var(variable, value),
                Home::Stack(slot) => _ = self.builder.ins().stack_store(POINTER, value, slot, 0),
            }
        }
    }

    pub fn values(&mut self, values: &[Value]) -> Operands {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub fn value(&mut self, value: Value) -> ir::Value {
        match value {
            Value::Var(var) => match self.homes[var] {
                Home::Unset => unreachable!("a variable that may be read before it is set is merged"),
                Home::Value(value) => value,
                Home::Merged(variable) => self.builder.use_var(variable),
                Home::Stack(slot) => {
                    self.builder.ins().stack_load(POINTER, abi::value_type(self.body.vars[var]), slot, 0)
                }
            },
            Value::Const(Type::F32, bits) => self.builder.ins().f32const(Ieee32::with_bits(bits as u32)),
            Value::Const(Type::F64, bits) => self.builder.ins().f64const(Ieee64::with_bits(bits)),
            Value::Const(ty, bits) => self.builder.ins().iconst(abi::value_type(ty), bits as i64),
            Value::Slot(slot, offset @ 0..) => self.builder.ins().stack_addr(POINTER, self.slots[slot], offset),
            Value::Slot(slot, offset) => {
                let (start, offset) =
                    (self.value(Value::Slot(slot, 0)), self.value(Value::Const(Type::I64, offset as u64)));
                self.builder.ins().iadd(start, offset)
            }
            Value::Data(data, offset) => self.address(Symbol::Data(data), offset),
            Value::Func(function) => self.address(Symbol::Func(function), 0),
        }
    }

    fn address(&mut self, symbol: Symbol, offset: i32) -> ir::Value {
        let (name, offset) = (self.name(symbol), i64::from(offset).into());
        let global =
            self.builder.create_global_value(GlobalValueData::Symbol { name, offset, colocated: true, tls: false });
        self.builder.ins().symbol_value(POINTER, global)
    }

    fn name(&mut self, symbol: Symbol) -> ExternalName {
        ExternalName::User(self.builder.func.declare_imported_user_function(symbol.name()))
    }

    fn end(&mut self, end: &End) {
        match *end {
            End::Jump(target) => _ = self.builder.ins().jump(self.blocks[target], &[]),
            End::Branch(condition, then, otherwise) => {
                let condition = self.value(condition);
                self.builder.ins().brif(condition, self.blocks[then], &[], self.blocks[otherwise], &[]);
            }
            End::Switch(subject, ref cases, default) => {
                let (subject, mut switch) = (self.value(subject), Switch::new());
                for &(bits, target) in cases {
                    switch.set_entry(bits.into(), self.blocks[target]);
                }
                switch.emit(&mut self.builder, subject, self.blocks[default]);
            }
            End::Return(ref results) => {
                let results = self.values(results);
                self.builder.ins().return_(&results);
            }
            End::TailCall(Value::Func(id), ref args) => {
                let (callee, args) =
                    (self.callee(Symbol::Func(id), &self.lir.functions[id].signature), self.values(args));
                self.builder.ins().return_call(callee, &args);
            }
            End::TailCall(callee, ref args) => {
                let (callee, args) = (self.value(callee), self.values(args));
                let signature = self.builder.import_signature(abi::call_signature(&Signature::fragment()));
                self.builder.ins().return_call_indirect(signature, callee, &args);
            }
            End::Unreachable => _ = self.builder.ins().trap(UNREACHABLE),
        }
    }

    pub fn call(&mut self, symbol: Symbol, signature: &Signature, args: &[ir::Value]) -> Operands {
        let callee = self.callee(symbol, signature);
        let args = self.widen(args, signature, self.builder.func.dfg.ext_funcs[callee].signature);
        let call = self.builder.ins().call(callee, &args);
        self.builder.inst_results(call).into()
    }

    pub fn call_indirect(&mut self, callee: ir::Value, signature: &Signature, args: &[ir::Value]) -> Operands {
        let imported = self.builder.import_signature(abi::call_signature(signature));
        let args = self.widen(args, signature, imported);
        let call = self.builder.ins().call_indirect(imported, callee, &args);
        self.builder.inst_results(call).into()
    }

    fn widen(&mut self, args: &[ir::Value], signature: &Signature, imported: ir::SigRef) -> Operands {
        let widen = |(index, &arg): (usize, _)| {
            let to = self.builder.func.dfg.signatures[imported].params[index].value_type;
            self.resize(arg, to, signature.params[index].kind == ParamKind::Signed)
        };
        args.iter().enumerate().map(widen).collect()
    }

    fn callee(&mut self, symbol: Symbol, signature: &Signature) -> FuncRef {
        if let Some(&known) = self.callees.get(&symbol) {
            return known;
        }
        let (name, signature) = (self.name(symbol), self.builder.import_signature(abi::call_signature(signature)));
        // Even an import is near: the linker puts a stub in reach.
        let callee = self.builder.import_function(ExtFuncData { name, signature, colocated: true, patchable: false });
        self.callees.insert(symbol, callee);
        callee
    }
}

fn stack_slot(builder: &mut FunctionBuilder, size: u32) -> StackSlot {
    builder.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, size, abi::ALIGNMENT.ilog2() as u8))
}
