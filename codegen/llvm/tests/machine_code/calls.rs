//! The three conventions, and the names of symbols.

use bide_lir::Type::*;
use bide_lir::*;

use crate::draft::{Draft, import, int, signature};
use crate::run_on_both_targets;

/// Hides a function's address from the optimiser, so that calls to it really use its convention.
fn opaque(module: &mut Module, f: &mut Draft, function: FuncId) -> Value {
    let hide = import(module, "hide", signature(Convention::C, &[Ptr], &[Ptr]), Hint::None);
    f.op(Op::Call(hide), &[Value::Func(function)], Ptr)
}

const HIDE: &str = "void *hide(void *address) { return address; }";

#[test]
fn plain_functions_take_many_arguments_and_give_five_results() {
    let mut module = Module::default();
    let (params, results) = ([I64, F64, I8, I64].repeat(10), [I64, I64, I8, I64, I64]);
    let wide = signature(Convention::Plain, &params, &results);
    let pick = Draft::new("pick", Linkage::Local, wide.clone());
    let picked = [39, 0, 38, 20, 35].map(|index| pick.params[index]);
    let mut callee = pick.give(&mut module, &picked);

    // The second is in tail position, with arguments on the stack and results in memory.
    let mut forward = Draft::new("forward", Linkage::Local, wide.clone());
    let mut args = forward.params.clone();
    args.swap(39, 35);
    args.insert(0, opaque(&mut module, &mut forward, callee));
    let given = forward.ops(Op::CallIndirect(Box::new(wide.clone())), &args, &results);
    callee = forward.give(&mut module, &given);

    let mut f = Draft::export("run", &[Ptr], &[]);
    let mut args = vec![opaque(&mut module, &mut f, callee)];
    args.extend(params.iter().zip(100..).map(|(&ty, bits)| Value::Const(ty, bits)));
    for (given, offset) in f.ops(Op::CallIndirect(Box::new(wide)), &args, &results).into_iter().zip((0..).step_by(8)) {
        f.set(&[], Op::Store(offset), &[f.params[0], given]);
    }
    f.give(&mut module, &[]);
    let checks = "
        void run(int64_t *);
        int main(void) {
            int64_t got[5] = {0}, expected[] = {135, 100, 138, 120, 139};
            run(got);
            assert(!memcmp(got, expected, sizeof got));
        }";
    run_on_both_targets(&module, &format!("{HIDE}{checks}"));
}

/// A fragment that rotates three words and tail-calls `next` until its count runs out, then stores them.
fn rotating_fragment(module: &mut Module, name: &str, next: FuncId) -> FuncId {
    let mut f = Draft::new(name, Linkage::Local, Signature::fragment());
    let [context, frame, count, a, b, c] = f.params[..] else { unreachable!() };
    let (again, done) = (f.block(), f.block());
    // A slot of several pages makes the fragment probe the stack.
    let slot = Value::Slot(f.body.slots.push(20_000), 0);
    let keep = import(module, "keep", signature(Convention::C, &[Ptr], &[]), Hint::None);
    f.set(&[], Op::Call(keep), &[slot]);
    let ended = f.op(Op::Compare(Comparison::Eq, Number::Signed), &[count, int(0)], I8);
    f.end(End::Branch(ended, done, again), again);
    let (count, next) = (f.op(Op::Binary(BinaryOp::Sub), &[count, int(1)], I64), opaque(module, &mut f, next));
    f.end(End::TailCall(next, [context, frame, count, b, c, a][..].into()), done);
    for (to, offset, word) in [(context, 0, a), (context, 8, b), (frame, 0, c)] {
        f.set(&[], Op::Store(offset), &[to, word]);
    }
    f.give(module, &[])
}

#[test]
fn fragments_use_no_stack_and_leave_their_callers_whole() {
    let mut module = Module::default();
    // Each fragment comes after its two imports.
    let (ping, pong) = (FuncId::from_u32(2), FuncId::from_u32(5));
    assert_eq!(
        [rotating_fragment(&mut module, "ping", pong), rotating_fragment(&mut module, "pong", ping)],
        [ping, pong]
    );

    let mut plain = Draft::new("enter", Linkage::Local, signature(Convention::Plain, &[Ptr, Ptr, I64], &[I64]));
    let [context, frame, count] = plain.params[..] else { unreachable!() };
    plain.set(&[], Op::Call(ping), &[context, frame, count, int(1), int(2), int(3)]);
    let plain = plain.give(&mut module, &[count]);

    let mut f = Draft::export("run", &[Ptr, Ptr, I64], &[I64]);
    let [context, frame, count] = f.params[..] else { unreachable!() };
    let (first, second) = (opaque(&mut module, &mut f, pong), opaque(&mut module, &mut f, plain));
    let args = [first, context, frame, count, int(4), int(5), int(6)];
    f.set(&[], Op::CallIndirect(Box::new(Signature::fragment())), &args);
    let enter = Box::new(module.functions[plain].signature.clone());
    let count = f.op(Op::CallIndirect(enter), &[second, context, frame, count], I64);
    f.give(&mut module, &[count]);
    let checks = "
        int64_t run(int64_t *, int64_t *, int64_t);
        void keep(char *slot) { slot[0] = slot[19999] = 1; }
        int main(int one, char **) {
            int64_t context[2], frame, a = one * 3, b = one * 5, c = one * 7, d = one * 11;
            double x = one * 0.5;
            for (int i = 0; i < one + 1; i++) {
                int64_t n = run(context, &frame, 300001);
                a += n, b += a, c += b, d += c, x += n;
            }
            assert(context[0] == 2 && context[1] == 3 && frame == 1);
            assert(a == 600005 && b == 900014 && c == 1200030 && d == 1500057 && x == 600002.5);
        }";
    run_on_both_targets(&module, &format!("{HIDE}{checks}"));
}

#[test]
fn local_names_are_not_those_of_the_c_library() {
    let mut module = Module::default();
    let mut f = Draft::export("run", &[Ptr, Ptr, I64], &[I64]);
    let mut sum = int(0);
    for name in ["strlen", "memmove", "main", "llvm.trap", "run", "size[@Frame(é \"g\")]"] {
        let mut local = Draft::new(name, Linkage::Local, signature(Convention::C, &[Ptr], &[I64]));
        local.function.hint = Hint::Cold;
        let first = local.op(Op::Load(0), &[local.params[0]], I64);
        let given = f.op(Op::Call(local.give(&mut module, &[first])), &[f.params[1]], I64);
        sum = f.op(Op::Binary(BinaryOp::Add), &[sum, given], I64);
    }
    f.set(&[], Op::MemMove, &f.params.clone());
    f.give(&mut module, &[sum]);
    let checks = "
        int64_t run(int64_t *, int64_t *, int64_t);
        int main(void) {
            int64_t to = 0, from = 7;
            assert(run(&to, &from, 8) == 42 && to == 7);
        }";
    run_on_both_targets(&module, checks);
}

#[test]
fn imports_may_share_a_name_and_widen_their_arguments() {
    let mut module = Module::default();
    let mut f = Draft::export("run", &[I64], &[I64]);
    let byte = f.op(Op::Convert(Conversion::Bits), &[f.params[0]], I8);
    let mut signed = signature(Convention::C, &[I8], &[I64]);
    signed.params[0].kind = ParamKind::Signed;
    let mut sum = int(0);
    let calls = [(signed, byte), (signature(Convention::C, &[I8], &[I64]), byte)];
    for (signature, arg) in calls.into_iter().chain([(signature(Convention::C, &[I32], &[I64]), Value::Const(I32, 9))])
    {
        let given = f.op(Op::Call(import(&mut module, "widen", signature, Hint::None)), &[arg], I64);
        sum = f.op(Op::Binary(BinaryOp::Add), &[sum, given], I64);
    }
    f.give(&mut module, &[sum]);
    let checks = "
        int64_t run(int64_t);
        int64_t widen(int32_t x) { return x; }
        int main(void) { assert(run(0x1234fe) == -2 + 254 + 9); }";
    run_on_both_targets(&module, checks);
}
