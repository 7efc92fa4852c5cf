//! The verifier refuses each kind of malformed function, and the printer shows a sound one.

use bide_lir::*;
use cranelift_entity::EntityRef;
use smallvec::smallvec;

fn doubling() -> Module {
    let mut body = Body::default();
    let (x, y) = (body.vars.push(Type::I64), body.vars.push(Type::I64));
    body.params.push(x);
    let args = smallvec![Value::Var(x), Value::Const(Type::I64, 2)];
    let insts = vec![Inst { op: Op::Binary(BinaryOp::Mul), args, results: smallvec![y], trail: None }];
    body.blocks.push(Block { insts, end: End::Return(smallvec![Value::Var(y)]), cold: false });
    let signature = Signature { convention: Convention::C, params: vec![Type::I64.into()], results: vec![Type::I64] };
    let mut module = Module::default();
    let name = "double".to_owned();
    module.functions.push(Function { name, linkage: Linkage::Export, signature, hint: Hint::None, body: Some(body) });
    module
}

fn entry(function: &mut Function) -> &mut Block {
    &mut function.body.as_mut().unwrap().blocks[BlockId::new(0)]
}

/// Moves the assignment to one arm of a branch.
fn skip_the_assignment(function: &mut Function) {
    let (arm, join) = (BlockId::new(1), BlockId::new(2));
    let branch = Block { insts: Vec::new(), end: End::Branch(Value::Const(Type::I8, 1), arm, join), cold: false };
    let Block { insts, end, .. } = std::mem::replace(entry(function), branch);
    let blocks = &mut function.body.as_mut().unwrap().blocks;
    blocks.push(Block { insts, end: End::Jump(join), cold: false });
    blocks.push(Block { insts: Vec::new(), end, cold: false });
}

#[test]
fn a_body_may_declare_that_a_variable_can_be_unset() {
    let mut module = doubling();
    let function = &mut module.functions[FuncId::new(0)];
    skip_the_assignment(function);
    function.body.as_mut().unwrap().may_be_unset.insert(Var::new(1));
    assert_eq!(verify(&module), Ok(()));
}

#[test]
fn a_sound_module_passes_and_prints() {
    let module = doubling();
    assert_eq!(verify(&module), Ok(()));
    let text = r#"
f0 = export fn "double" c(i64) -> (i64) {
    params v0
  b0:
    v1: i64 = mul v0, 2_i64
    return v1
}
"#;
    assert_eq!(module.to_string(), text);
}

#[test]
fn faults_name_the_function_and_the_cause() {
    type Damage = fn(&mut Function);
    let faults: [(Damage, &str); 12] = [
        (|f| entry(f).insts[0].args[1] = Value::Const(Type::I8, 2), "cannot take (i64, i8) and give (i64)"),
        (|f| entry(f).insts[0].args[1] = Value::Const(Type::I8, 256), "no value 256_i8"),
        (|f| entry(f).insts[0].args[0] = Value::Var(Var::new(9)), "no value v9"),
        (|f| entry(f).insts[0].args[0] = Value::Var(Var::new(1)), "b0: v1 is read before it is set"),
        (skip_the_assignment, "b2: v1 is read before it is set"),
        (|f| entry(f).insts[0].op = Op::Call(FuncId::new(0)), "arguments are (i64, i64), not (i64)"),
        (|f| entry(f).end = End::Return(smallvec![]), "results are (), not (i64)"),
        (|f| entry(f).end = End::Jump(BlockId::new(0)), "jumps to the entry"),
        (|f| entry(f).end = End::TailCall(Value::Func(FuncId::new(0)), smallvec![]), "only a fragment"),
        (|f| f.signature.results.push(Type::I8), "breaks its convention"),
        (|f| f.hint = Hint::Allocates, "does not suit its hint"),
        (|f| f.linkage = Linkage::Import, "just imports have no body"),
    ];
    for (damage, cause) in faults {
        let mut module = doubling();
        damage(&mut module.functions[FuncId::new(0)]);
        let message = verify(&module).unwrap_err();
        assert!(message.starts_with("in function `double`: ") && message.contains(cause), "{message}");
    }
}
