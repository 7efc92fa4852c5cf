//! What the low-level IR promises reaches LLVM, and has its effect.

use bide_lir::Type::*;
use bide_lir::*;
use bide_llvm::Output;

use crate::draft::{Draft, import, int, signature};
use crate::{ARCHITECTURES, text};

fn assert_ir(module: &Module, present: &[&str], absent: &[&str]) {
    for architecture in ARCHITECTURES {
        let ir = text(module, architecture, None, Output::Ir);
        assert!(present.iter().all(|part| ir.contains(part)), "one of {present:?} is missing from\n{ir}");
        assert!(!absent.iter().any(|part| ir.contains(part)), "one of {absent:?} is in\n{ir}");
    }
}

#[test]
fn an_allocation_that_does_not_escape_is_removed() {
    let mut module = Module::default();
    let alloc = import(&mut module, "take", signature(Convention::C, &[I64], &[Ptr]), Hint::Allocates);
    let free = import(&mut module, "give_back", signature(Convention::C, &[Ptr], &[]), Hint::Frees);
    let mut f = Draft::export("boxed", &[], &[I64]);
    let boxes = [1, 2].map(|value| {
        let memory = f.op(Op::Call(alloc), &[int(16)], Ptr);
        f.set(&[], Op::Store(8), &[memory, int(value)]);
        memory
    });
    let value = f.op(Op::Load(8), &boxes[..1], I64);
    for memory in boxes {
        f.set(&[], Op::Call(free), &[memory]);
    }
    f.give(&mut module, &[value]);
    assert_ir(&module, &["ret i64 1"], &["@take", "@give_back"]);
}

#[test]
fn other_stores_do_not_touch_an_exclusive_parameter() {
    let mut module = Module::default();
    let mut f = Draft::export("both", &[Ptr, Ptr], &[I64]);
    f.function.signature.params[0].kind = ParamKind::Exclusive(8);
    f.set(&[], Op::Store(0), &[f.params[0], int(1)]);
    f.set(&[], Op::Store(0), &[f.params[1], int(2)]);
    let value = f.op(Op::Load(0), &[f.params[0]], I64);
    f.give(&mut module, &[value]);
    assert_ir(&module, &["ret i64 1", "nounwind", "uwtable", r#""probe-stack"="inline-asm""#], &["load"]);
}

#[test]
fn a_cold_block_is_unlikely_and_nothing_follows_a_stop() {
    let mut module = Module::default();
    let stop = import(&mut module, "stop", signature(Convention::C, &[], &[]), Hint::Stops);
    let mut f = Draft::export("guard", &[I8], &[I64]);
    let (rare, usual) = (f.block(), f.block());
    f.body.blocks[rare].cold = true;
    f.end(End::Branch(f.params[0], rare, usual), rare);
    f.set(&[], Op::Call(stop), &[]);
    f.end(End::Return([int(999)][..].into()), usual);
    f.give(&mut module, &[int(1)]);
    assert_ir(&module, &["branch_weights", "unreachable"], &["999"]);
}

#[test]
fn the_cpu_decides_the_instructions() {
    let mut module = Module::default();
    let mut f = Draft::export("count", &[Ptr], &[I64]);
    let old = f.op(Op::Atomic(AtomicOp::Add, Ordering::Relaxed), &[f.params[0], int(1)], I64);
    let zeros = f.op(Op::Unary(UnaryOp::LeadingZeros), &[old], I64);
    f.give(&mut module, &[zeros]);
    for (architecture, cpu, instruction) in [("x86_64", "znver3", "\tlzcnt"), ("aarch64", "neoverse-n1", "\tldadd")] {
        assert!(text(&module, architecture, Some(cpu), Output::Assembly).contains(instruction));
        let baseline = text(&module, architecture, None, Output::Assembly);
        assert!(!baseline.contains(instruction) && baseline.ends_with('\n'), "{baseline}");
    }
}
