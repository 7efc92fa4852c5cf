//! A short way to write functions of low-level IR.

use bide_lir::*;

pub struct Draft {
    pub function: Function,
    pub params: Vec<Value>,
    pub body: Body,
    pub current: BlockId,
}

pub fn signature(convention: Convention, params: &[Type], results: &[Type]) -> Signature {
    Signature { convention, params: params.iter().map(|&ty| ty.into()).collect(), results: results.to_vec() }
}

pub fn import(module: &mut Module, name: &str, signature: Signature, hint: Hint) -> FuncId {
    module.functions.push(Function { name: name.into(), linkage: Linkage::Import, signature, hint, body: None })
}

pub fn int(value: i64) -> Value {
    Value::Const(Type::I64, value as u64)
}

impl Draft {
    pub fn export(name: &str, params: &[Type], results: &[Type]) -> Draft {
        Draft::new(name, Linkage::Export, signature(Convention::C, params, results))
    }

    pub fn new(name: &str, linkage: Linkage, signature: Signature) -> Draft {
        let mut body = Body::default();
        body.params = signature.params.iter().map(|param| body.vars.push(param.ty)).collect();
        let params = body.params.iter().copied().map(Value::Var).collect();
        let function = Function { name: name.into(), linkage, signature, hint: Hint::None, body: None };
        let mut draft = Draft { function, params, body, current: BlockId::from_u32(0) };
        draft.block();
        draft
    }

    pub fn block(&mut self) -> BlockId {
        self.body.blocks.push(Block { insts: Vec::new(), end: End::Unreachable, cold: false })
    }

    pub fn set(&mut self, results: &[Var], op: Op, args: &[Value]) {
        self.body.blocks[self.current].insts.push(Inst { op, args: args.into(), results: results.into(), trail: None });
    }

    pub fn ops(&mut self, op: Op, args: &[Value], results: &[Type]) -> Vec<Value> {
        let vars: Vec<_> = results.iter().map(|&ty| self.body.vars.push(ty)).collect();
        self.set(&vars, op, args);
        vars.into_iter().map(Value::Var).collect()
    }

    pub fn op(&mut self, op: Op, args: &[Value], result: Type) -> Value {
        self.ops(op, args, &[result])[0]
    }

    /// Ends the current block, and goes on writing in `next`.
    pub fn end(&mut self, end: End, next: BlockId) {
        self.body.blocks[self.current].end = end;
        self.current = next;
    }

    pub fn finish(mut self, module: &mut Module, end: End) -> FuncId {
        self.end(end, self.current);
        module.functions.push(Function { body: Some(self.body), ..self.function })
    }

    pub fn give(self, module: &mut Module, results: &[Value]) -> FuncId {
        self.finish(module, End::Return(results.into()))
    }
}
