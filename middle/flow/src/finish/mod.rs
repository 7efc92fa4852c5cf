//! Copies what the exports reach into the module that a back end reads.

pub(crate) mod trace;

use bide_lir::{self as lir, DataId, FuncId, Linkage, Module, Value};
use rustc_hash::FxHashMap;

use crate::ir::rewrite::{compact, entry, spread_cold, values_mut};
use crate::ir::{Func, Kind, Op, Program};

pub fn finish(mut program: Program) -> Module {
    let mut order = program.reachable();
    order.reverse();
    trace::add_table(&mut program, &order);
    let funcs = (0..).zip(&order).map(|(number, &id)| (id, FuncId::from_u32(number))).collect();
    let mut copier =
        Copier { module: Module::default(), funcs, data: FxHashMap::default(), names: FxHashMap::default() };
    program.edit_all(&order, |_, _, func| {
        if !func.body.blocks.is_empty() {
            compact(func, entry());
            spread_cold(&mut func.body);
        }
    });
    for id in order {
        let function = program.edit(id, |program, func| copier.function(program, func));
        copier.module.functions.push(function);
    }
    program.exported_data().for_each(|data| _ = copier.value(&program, data));
    copier.module.folder = program.folder.take();
    match &program.boundary {
        Some(boundary) => copier.module.name = format!("{:016x}", boundary.name as u64),
        // Freeing the whole program would only delay the back end.
        None => std::mem::forget(program),
    }
    copier.module
}

struct Copier {
    module: Module,
    funcs: FxHashMap<FuncId, FuncId>,
    data: FxHashMap<DataId, DataId>,
    /// How often each name has been given out.
    names: FxHashMap<String, u32>,
}

impl Copier {
    fn function(&mut self, program: &Program, func: &mut Func) -> lir::Function {
        let body = (!func.body.blocks.is_empty()).then(|| {
            let lir::Body { params, vars, may_be_unset, slots, blocks } = std::mem::take(&mut func.body);
            let blocks = blocks.into_iter().map(|(_, block)| self.block(program, block)).collect();
            lir::Body { params, vars, may_be_unset, slots, blocks }
        });
        let name = self.unique(&func.name, func.linkage);
        lir::Function { name, linkage: func.linkage, signature: func.signature.clone(), hint: func.hint, body }
    }

    fn block(&mut self, program: &Program, mut block: crate::ir::Block) -> lir::Block {
        values_mut(&mut block).for_each(|value| *value = self.value(program, *value));
        // A signal may stop a frame anywhere, and the first trail of a block serves until the next.
        let mut is_first = true;
        let low = |inst: crate::ir::Inst| {
            let op = match inst.op {
                Op::Low(lir::Op::Call(callee)) => lir::Op::Call(self.funcs[&callee]),
                Op::Low(op) => op,
                Op::Undefined | Op::Dead(_) => return None,
                other => unreachable!("{other:?} is left after the split"),
            };
            let trail =
                inst.trail.filter(|_| std::mem::take(&mut is_first) || program.folder.is_some() || op.is_call());
            Some(lir::Inst { op, args: inst.args, results: inst.results, trail })
        };
        lir::Block { insts: block.insts.into_iter().filter_map(low).collect(), end: block.end, cold: block.cold }
    }

    fn value(&mut self, program: &Program, value: Value) -> Value {
        match value {
            Value::Func(func) => Value::Func(self.funcs[&func]),
            Value::Data(data, offset) => Value::Data(self.data(program, data), offset),
            other => other,
        }
    }

    fn data(&mut self, program: &Program, id: DataId) -> DataId {
        if let Some(&copied) = self.data.get(&id) {
            return copied;
        }
        let mut data = program.data[id].clone();
        for (offset, address) in &mut data.addresses {
            // The address of a waiting function is followed by the size of its context.
            if let Value::Func(func) = *address
                && program.funcs[func].kind == Kind::Waiting
            {
                data.bytes[*offset as usize + 8..][..4].copy_from_slice(&program.funcs[func].size.to_le_bytes());
            }
            *address = self.value(program, *address);
        }
        data.name = self.unique(&data.name, data.linkage);
        let copied = self.module.data.push(data);
        self.data.insert(id, copied);
        copied
    }

    fn unique(&mut self, name: &str, linkage: Linkage) -> String {
        let uses = self.names.entry(name.into()).or_default();
        *uses += u32::from(linkage == Linkage::Local);
        if linkage == Linkage::Local && *uses > 1 { format!("{name}~{uses}") } else { name.into() }
    }
}
