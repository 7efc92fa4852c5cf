//! Each operation gives what C gives.

use bide_lir::Type::*;
use bide_lir::*;

use crate::draft::{Draft, int};
use crate::run_on_both_targets;

/// Collects a function for each operation, and the C that calls it.
#[derive(Default)]
struct Table {
    module: Module,
    checks: String,
}

impl Table {
    /// `args` and `expected` are C.
    fn check(&mut self, op: Op, params: &[Type], results: &[Type], args: &str, expected: &str) {
        let name = format!("op{}", self.module.functions.len());
        let last = &results[results.len() - 1..];
        let mut f = Draft::export(&name, params, last);
        let given = f.ops(op, &f.params.clone(), results);
        f.give(&mut self.module, &given[given.len() - 1..]);
        let c_types = |types: &[Type]| types.iter().map(|&ty| c_type(ty)).collect::<Vec<_>>().join(", ");
        self.checks += &format!("{} {name}({});\n", c_types(last), c_types(params));
        self.checks += &format!("assert({name}({args}) == ({expected}));\n");
    }

    fn run(self, variables: &str) {
        run_on_both_targets(&self.module, &format!("int main(void) {{ {variables}\n{} }}", self.checks));
    }
}

fn c_type(ty: Type) -> &'static str {
    match ty {
        I8 => "int8_t",
        I16 => "int16_t",
        I32 => "int32_t",
        I64 => "int64_t",
        F32 => "float",
        F64 => "double",
        Ptr => "void *",
    }
}

#[test]
fn integer_arithmetic() {
    use BinaryOp::*;
    let mut table = Table::default();
    let signed = [(Add, "+"), (Sub, "-"), (Mul, "*"), (SDiv, "/"), (SRem, "%"), (And, "&"), (Or, "|"), (Xor, "^")];
    for ty in [I8, I16, I32, I64] {
        let (c, bits) = (c_type(ty), ty.size() * 8);
        let mut binary = |op, expected: String| table.check(Op::Binary(op), &[ty, ty], &[ty], "-101, 3", &expected);
        for (op, sign) in signed.into_iter().chain([(SShr, ">>")]) {
            binary(op, format!("({c})(-101 {sign} 3)"));
        }
        for (op, sign) in [(UDiv, "/"), (URem, "%"), (UShr, ">>"), (Shl, "<<")] {
            binary(op, format!("({c})((u{c})-101 {sign} 3)"));
        }
        binary(MulHigh, format!("(unsigned __int128)(u{c})-101 * 3 >> {bits}"));
        for (op, of_six) in [(UnaryOp::LeadingZeros, bits - 3), (UnaryOp::TrailingZeros, 1)] {
            table.check(Op::Unary(op), &[ty], &[ty], "0", &bits.to_string());
            table.check(Op::Unary(op), &[ty], &[ty], "6", &of_six.to_string());
        }
        table.check(Op::Unary(UnaryOp::CountOnes), &[ty], &[ty], "-2", &format!("{bits} - 1"));
        for (op, name) in [(CheckedOp::Add, "add"), (CheckedOp::Sub, "sub"), (CheckedOp::Mul, "mul")] {
            for (signed, c) in [(true, c.to_owned()), (false, format!("u{c}"))] {
                for (a, b) in [(format!("INT{bits}_MAX"), 2), (format!("INT{bits}_MIN"), 2), ("1".into(), -1)] {
                    let expected = format!("__builtin_{name}_overflow(({c}){a}, ({c}){b}, &({c}){{0}})");
                    table.check(Op::Checked { op, signed }, &[ty, ty], &[ty, I8], &format!("{a}, {b}"), &expected);
                }
            }
        }
    }
    table.run("");
}

#[test]
fn bytes_within_a_range() {
    let mut table = Table::default();
    for (range, mask) in [("0, 0", "0x0001"), ("2, 8", "0x01FC"), ("-128, -1", "0xC000"), ("0, -1", "0xFFFF")] {
        let args = format!("0x0706050403020100, 0xFF807F0C0B0A0908, {range}");
        table.check(Op::BytesWithin, &[I64, I64, I8, I8], &[I16], &args, &format!("(int16_t){mask}"));
    }
    table.run("");
}

#[test]
fn floats_and_comparisons() {
    use Comparison::*;
    let mut table = Table::default();
    for ty in [F32, F64] {
        for (op, sign) in [(BinaryOp::FAdd, "+"), (BinaryOp::FSub, "-"), (BinaryOp::FMul, "*"), (BinaryOp::FDiv, "/")] {
            table.check(Op::Binary(op), &[ty, ty], &[ty], "1.5, 4", &format!("1.5 {sign} 4"));
        }
        for (op, c) in [
            (UnaryOp::FNeg, "-"),
            (UnaryOp::FAbs, "fabs"),
            (UnaryOp::Floor, "floor"),
            (UnaryOp::Ceil, "ceil"),
            (UnaryOp::Trunc, "trunc"),
        ] {
            for x in ["-2.5", "2.5"] {
                table.check(Op::Unary(op), &[ty], &[ty], x, &format!("{c}({x})"));
            }
        }
        table.check(Op::Unary(UnaryOp::Sqrt), &[ty], &[ty], "6.25", "2.5");
    }
    for (test, sign) in [(Eq, "=="), (Ne, "!="), (Lt, "<"), (Le, "<="), (Gt, ">"), (Ge, ">=")] {
        for (number, ty, a, b) in [
            (Number::Signed, I64, "-1", "1"),
            (Number::Signed, I8, "1", "1"),
            (Number::Unsigned, I32, "-1u", "1u"),
            (Number::Unsigned, Ptr, "text", "text + 1"),
            (Number::Float, F64, "1.0", "2.0"),
            (Number::Float, F32, "NAN", "NAN"),
        ] {
            table.check(Op::Compare(test, number), &[ty, ty], &[I8], &format!("{a}, {b}"), &format!("{a} {sign} {b}"));
        }
    }
    table.run("char text[2];");
}

#[test]
fn conversions_memory_and_atomics() {
    use Conversion::*;
    let mut table = Table::default();
    for (conversion, from, to, arg, expected) in [
        (Bits, I8, I64, "-1", "255"),
        (Bits, I64, I8, "0x1234", "0x34"),
        (Bits, F32, I64, "-1", "0xbf800000"),
        (Bits, I64, F64, "0x3ff0000000000000", "1"),
        (Bits, I32, Ptr, "-1", "(void *)0xffffffff"),
        (Bits, Ptr, I16, "(void *)0x12345", "0x2345"),
        (SignExtend, I8, I64, "-2", "-2"),
        (IntToFloat { signed: true }, I8, F32, "-2", "-2"),
        (IntToFloat { signed: false }, I64, F64, "INT64_MIN", "0x1p63"),
        (FloatToInt { signed: true }, F64, I16, "-2.9", "-2"),
        (FloatToInt { signed: false }, F64, I64, "0x1p63", "INT64_MIN"),
        (Float, F64, F32, "0.1", "0.1f"),
        (Float, F32, F64, "0.1f", "0.1f"),
    ] {
        table.check(Op::Convert(conversion), &[from], &[to], arg, expected);
    }
    table.check(Op::Select, &[I8, F64, F64], &[F64], "0, 1, 2", "2");
    table.check(Op::Offset, &[Ptr, I64], &[Ptr], "text + 5, -2", "text + 3");
    table.check(Op::Load(-3), &[Ptr], &[I32], "text + 4", "0x65646362");
    for ordering in [Ordering::Relaxed, Ordering::AcquireRelease] {
        let atomic = |op| Op::Atomic(op, ordering);
        table.check(atomic(AtomicOp::Add), &[Ptr, I32], &[I32], "&count, 2", "5");
        table.check(atomic(AtomicOp::CompareSwap), &[Ptr, I32, I32], &[I32], "&count, 6, 1", "7");
        table.check(atomic(AtomicOp::CompareSwap), &[Ptr, I32, I32], &[I32], "&count, 7, 5", "7");
        table.check(atomic(AtomicOp::CompareSwap), &[Ptr, Ptr, Ptr], &[Ptr], "&link, 0, text", "0");
        table.check(atomic(AtomicOp::Load), &[Ptr], &[Ptr], "&link", "text");
        table.check(atomic(AtomicOp::CompareSwap), &[Ptr, Ptr, Ptr], &[Ptr], "&link, text, 0", "text");
    }
    table.run(r#"char text[] = "abcdefgh"; int32_t count = 5; void *link = 0;"#);
}

#[test]
fn data_slots_and_stores() {
    let mut module = Module::default();
    let mut datum = |name: &str, linkage, bytes: &[u8], addresses| {
        module.data.push(Data { name: name.into(), linkage, writable: true, bytes: bytes.into(), addresses })
    };
    let text = datum("environ", Linkage::Local, b"abcdefgh\0", vec![]);
    let flag = datum("flag", Linkage::Import, b"", vec![]);
    let addresses = vec![(16, Value::Func(FuncId::from_u32(0))), (0, Value::Data(text, 1))];
    datum("table", Linkage::Export, &[7; 24], addresses);

    let mut f = Draft::export("edit", &[], &[Ptr]);
    let slot = f.body.slots.push(16);
    f.set(&[], Op::Store(3), &[Value::Slot(slot, 0), Value::Const(I16, 0x5958)]);
    f.set(&[], Op::MemMove, &[Value::Data(text, 0), Value::Slot(slot, 3), int(2)]);
    f.set(&[], Op::MemMove, &[Value::Data(text, 1), Value::Data(text, 0), int(6)]);
    let store = Op::Atomic(AtomicOp::Store, Ordering::AcquireRelease);
    f.set(&[], store, &[Value::Data(flag, 0), Value::Const(I32, 9)]);
    let top = f.op(Op::StackPointer, &[], Ptr);
    f.give(&mut module, &[top]);
    let checks = r#"
        extern struct { char *text; int64_t between; char *(*edit)(void); } table;
        int32_t flag;
        int main(void) {
            uintptr_t depth = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)table.edit();
            assert(depth < 256 && flag == 9 && table.between == 0x0707070707070707);
            assert(!strcmp(table.text, "XYcdefh"));
        }"#;
    run_on_both_targets(&module, checks);
}

#[test]
fn variables_change_in_loops_and_may_be_unset() {
    let mut module = Module::default();
    let mut f = Draft::export("total", &[I64, Ptr], &[I64]);
    let (n, out, sum, unset) = (f.body.params[0], f.params[1], f.body.vars.push(I64), f.body.vars.push(I64));
    let (head, add, step, done) = (f.block(), f.block(), f.block(), f.block());
    f.body.blocks[step].cold = true;
    f.body.may_be_unset.insert(unset);
    f.set(&[sum], Op::Copy, &[int(0)]);
    f.end(End::Jump(head), head);
    f.end(End::Switch(Value::Var(n), vec![(0, done), (3, step), (u64::MAX, done)], add), add);
    f.set(&[sum], Op::Binary(BinaryOp::Add), &[Value::Var(sum), Value::Var(n)]);
    f.end(End::Jump(step), step);
    f.set(&[n], Op::Binary(BinaryOp::Sub), &[Value::Var(n), int(1)]);
    f.end(End::Jump(head), done);
    // Arbitrary bits beside a value must leave the value whole.
    let high = f.op(Op::Binary(BinaryOp::Shl), &[Value::Var(unset), int(32)], I64);
    let packed = f.op(Op::Binary(BinaryOp::Or), &[high, Value::Var(sum)], I64);
    f.set(&[], Op::Store(0), &[out, packed]);
    f.set(&[], Op::Store(8), &[out, Value::Var(unset)]);
    f.give(&mut module, &[Value::Var(sum)]);
    let checks = "
        int64_t total(int64_t, int64_t *);
        int main(void) {
            int64_t out[2];
            assert(total(-1, out) == 0 && total(10, out) == 52 && (int32_t)out[0] == 52);
        }";
    run_on_both_targets(&module, checks);
}
