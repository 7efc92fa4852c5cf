//! Loops that are vectorised in spite of their checks still fail where they would have.

use std::process::Command;

use crate::project::{Project, ends, prints};

/// Puts `VALUE` and its negation at `AT` among small numbers, and runs the loop `NAME` on `EXTRA` more than there are.
const LOOPS: &str = "import std.os
fn main() {
    let numbers = os.args()[1..].map(|text| text.parse_int().unwrap())
    let (at, value, extra) = (numbers[0], numbers[1], numbers[2])
    var a = List.filled(3000, 1)
    a[at] = value
    a[at + 1] = -value
    var total = 0
    match os.args()[0] {
        \"sum\" => { for i in 0..a.len() + extra { total += a[i] } }
        \"squares\" => { for x in a { total += x * x } }
        \"scale\" => { total = a.map(|x| x * 3)[at] }
        _ => { for i in 0..a.len() { a[i] += 1 }; total = a[at] }
    }
    print(total)
}";

#[test]
fn a_loop_with_a_kernel_fails_in_its_own_iteration() {
    let project = Project::new();
    project.write("loops.bide", LOOPS);
    let ir = prints(&mut project.bide("build loops.bide --emit llvm-ir"));
    assert!(count_kernels(&ir) >= 4, "{ir}");
    prints(&mut project.bide("build loops.bide --release -o loops"));
    let run = |words: String, status| ends(Command::new(project.path("loops")).args(words.split(' ')), status);
    let fails = |words: String, message: &str, line: u32| {
        let (_, stderr) = run(words, 101);
        assert!(stderr.contains(message) && stderr.contains(&format!("loops.bide:{line}:")), "{stderr}");
    };
    for at in [1, 500, 1023, 1024, 2990] {
        // The pair cancels out, so only the sum between them is too big.
        fails(format!("sum {at} {} 0", i64::MAX), "overflow in addition", 10);
        assert_eq!(run(format!("sum {at} {} 0", i64::MAX - at), 0).0, "2998\n");
        fails(format!("sum {at} 1 40"), "the length is 3000 but the index is 3000", 10);
        // The square wraps to zero.
        fails(format!("squares {at} {} 0", 1i64 << 32), "overflow in multiplication", 11);
        assert_eq!(run(format!("squares {at} {} 0", 1 << 30), 0).0, format!("{}\n", (1i64 << 61) + 2998));
        fails(format!("scale {at} {} 0", i64::MAX / 3 + 1), "overflow in multiplication", 12);
        assert_eq!(run(format!("scale {at} {} 0", i64::MAX / 3), 0).0, format!("{}\n", i64::MAX - 1));
        fails(format!("update {at} {} 0", i64::MAX), "overflow in addition", 13);
        assert_eq!(run(format!("update {at} {} 0", i64::MAX - 1), 0).0, format!("{}\n", i64::MAX));
    }
}

/// Puts `VALUE` at `AT` among small numbers, and prints what each loop has done by the time that it panics.
const RECOVERED_LOOPS: &str = "import std.os
fn attempt(work: fn()) { try { recover(|| work()) } catch _: Panic { print(\"panic\") } }
fn fill(a: List[int], mut out: List[int]) { for i in 0..a.len() { out[i] = a[i] * 3 } }
fn update(a: List[int], mut out: List[int]) { for i in 0..a.len() { out[i] += a[i] } }
fn add_up(a: List[int], mut result: int) {
    var total = 0
    defer { result = total }
    for x in a { total += x }
}
fn main() {
    let numbers = os.args().map(|text| text.parse_int().unwrap())
    var a = List.filled(3000, 1)
    a[numbers[0]] = numbers[1]
    var (filled, updated, total) = (List.filled(3000, 0), List.filled(3000, 1), 0)
    attempt(|| fill(a, mut filled))
    attempt(|| update(a, mut updated))
    attempt(|| add_up(a, mut total))
    print((filled.filter(|x| x != 0).len(), updated.filter(|x| x != 1).len(), total))
}";

#[test]
fn a_recovered_loop_has_a_kernel_and_leaves_only_its_earlier_iterations() {
    let project = Project::new();
    project.write("loops.bide", RECOVERED_LOOPS);
    let ir = prints(&mut project.bide("build loops.bide --emit llvm-ir"));
    assert!(count_kernels(&ir) >= 3, "{ir}");
    prints(&mut project.bide("build loops.bide --release -o loops"));
    let run =
        |at: i64, value: i64| prints(Command::new(project.path("loops")).args([at, value].map(|n| n.to_string())));
    for at in [1, 500, 1023, 1024, 2990] {
        assert_eq!(run(at, i64::MAX), format!("panic\npanic\npanic\n({at}, {at}, {at})\n"));
        assert_eq!(run(at, 1 << 61), format!("(3000, 3000, {})\n", (1i64 << 61) + 2999));
    }
}

fn count_kernels(ir: &str) -> usize {
    ir.lines().filter(|line| line.starts_with("define") && line.contains(".kernel")).count()
}
