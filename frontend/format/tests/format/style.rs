//! Text before and after. `LONG` stands for a name of 50 characters, so that two fit on a line and three do not.

use bide_syntax::FileId;

use crate::checked_format;

#[track_caller]
fn becomes(before: &str, after: &str) {
    let long = "l".repeat(50);
    let formatted = checked_format(&before.replace("LONG", &long)).expect("the case parses");
    assert_eq!(formatted.replace(&long, "LONG"), after);
}

#[track_caller]
fn body_becomes(before: &str, after: &str) {
    let indented: String = after.lines().map(|line| format!("{}\n", format!("    {line}").trim_end())).collect();
    becomes(&format!("fn f() {{\n{before}\n}}"), &format!("fn f() {{\n{indented}}}\n"));
}

#[track_caller]
fn body_stays(body: &str) {
    body_becomes(body, body);
}

#[test]
fn spacing() {
    becomes("pub  import a .{ B,C as D }enum K:u8{A=1}", "pub import a.{B, C as D}\nenum K: u8 { A = 1 }\n");
    becomes(
        "extern \"C\" fn f(a:dyn  C[int] ?,...)\nfn g(f:nothrow  fn())throws A,b.B{}",
        "extern \"C\" fn f(a: dyn C[int]?, ...)\nfn g(f: nothrow fn()) throws A, b.B {}\n",
    );
    body_becomes("f([1:2,3:4],[ : ],S{a:u ?. b,.. c})", "f([1: 2, 3: 4], [:], S { a: u?.b, ..c })");
    body_becomes("try{match l{[a,.. r]=>1}}catch e:A|B{}", "try { match l { [a, ..r] => 1 } } catch e: A | B {}");
    becomes(
        "import  std . os as o;type A [T]=fn (mut T,(T,))->T ? ?",
        "import std.os as o\ntype A[T] = fn(mut T, (T,)) -> T??\n",
    );
    becomes(
        "impl [T:A+B]P [T]{@ inline pub fn f (mut self,)->int{1}}",
        "impl[T: A + B] P[T] { @inline pub fn f(mut self) -> int { 1 } }\n",
    );
    becomes(
        "@builder (B)\nenum E{A (int),B{x:int},}struct S{ }",
        "@builder(B)\nenum E { A(int), B { x: int } }\nstruct S {}\n",
    );
    body_becomes(
        "x [0]+=- a*! b-f (mut c,| a,mut b:int, |a,| |1)",
        "x[0] += -a * !b - f(mut c, |a, mut b: int| a, || 1)",
    );
    body_becomes(
        "a:for i in 0 ..= n{yield foreach[0];yield foreach [0];}",
        "a: for i in 0..=n { yield foreach[0]; yield foreach [0] }",
    );
    body_becomes(
        "match x{|-1|2 .. 4=>\"{a+b}\",P{a,..}if a=>(1,)}",
        "match x { | -1 | 2..4 => \"{a+b}\", P { a, .. } if a => (1,) }",
    );
}

#[test]
fn lines() {
    becomes("", "");
    becomes(
        "\u{feff}\r\n\r\n/// a\r\nlet a = 1\r\n\r\n\r\n\tlet b = 2 // b  \r\n\r\n",
        "/// a\nlet a = 1\n\nlet b = 2 // b\n",
    );
    becomes("struct S\n{\n\n  a: int, b: int,\n\n}", "struct S {\n    a: int\n    b: int\n}\n");
    body_becomes("a(); b();\n\n\nloop { c()\n}", "a()\nb()\n\nloop {\n    c()\n}");
    body_becomes("f(a,\nb)\nf(\na)\nP {\nx: 1\ny: 2 }", "f(a, b)\nf(\n    a,\n)\nP {\n    x: 1,\n    y: 2,\n}");
    body_stays("let rows = [\n    1, 0,\n    0, 1,\n]");
}

#[test]
fn branches() {
    body_stays("if a { 1 }\nelse if b { 2 }\nelse { 3 }");
    body_becomes("try {\na\n}\ncatch e { b }", "try {\n    a\n} catch e {\n    b\n}");
    body_becomes("if LONG { LONG } else { LONG }", "if LONG {\n    LONG\n} else {\n    LONG\n}");
}

#[test]
fn long_lines() {
    becomes(
        "fn f(LONG: int, LONG: int) -> List[int] { 1 }",
        "fn f(\n    LONG: int,\n    LONG: int,\n) -> List[int] { 1 }\n",
    );
    body_becomes("f(LONG, LONG, LONG)", "f(\n    LONG,\n    LONG,\n    LONG,\n)");
    body_becomes("g(f(LONG, || { LONG + LONG }))", "g(f(LONG, || {\n    LONG + LONG\n}))");
    body_becomes("self.a.LONG().LONG(1).LONG()", "self.a\n    .LONG()\n    .LONG(1)\n    .LONG()");
    body_becomes("while LONG && LONG && LONG { a }", "while LONG && LONG &&\n    LONG { a }");
    body_becomes("let a = [\"LONG\", \"LONG\", \"LONG\"]", "let a = [\n    \"LONG\", \"LONG\",\n    \"LONG\",\n]");
    body_becomes("(a\n+ b)", "(a +\n    b)");
    body_stays("a\n    .map(|x| {\n        x\n    })\n    .sum()");
}

#[test]
fn comments() {
    becomes("// only", "// only\n");
    body_stays("// a\n\nloop { // b\n    // c\n}\nf(\n    a, // d\n    // e\n)\na + // f\n    b\n\n// g");
    body_becomes("f(a // a\n, b)", "f(\n    a, // a\n    b,\n)");
    body_stays("if a {\n    b\n} // c\nelse {\n    d\n}");
    body_becomes("f(LONG, LONG, LONG)   // a", "f(\n    LONG,\n    LONG,\n    LONG,\n) // a");
    body_stays("a(); f(LONG, LONG, LONG) //! error here");
    becomes("//> a  \r\n", "//> a  \n");
}

#[test]
fn what_changes_meaning_stays() {
    body_stays("let a = 1..;\nb\nsuspend;\n{ c }");
    body_stays("1. .abs()\n1. ..2.\n1 .0\nt.0.1");
    body_stays("return\n-a\n(b)\n[c]\nP\n{ d }");
    becomes("let a = \"x\r\n  y\r\r\n{1}\r\"\r\nlet b = r\"\r\n\"", "let a = \"x\n  y\r\r\n{1}\r\"\nlet b = r\"\n\"\n");
}

#[test]
fn syntax_errors_are_given() {
    let errors = bide_format::format(FileId(3), "fn f( {").unwrap_err();
    assert_eq!(errors, bide_syntax::parse(FileId(3), "fn f( {").diagnostics);
}

#[test]
fn the_limits_of_the_parser() {
    let nested = [("f(", ")"), ("[", "]"), ("{ ", " }"), ("a.b().c(", ").d()"), ("P { a: ", " }"), ("if a { ", " }")];
    let nested = nested.map(|(open, close)| format!("{}1{}", open.repeat(250), close.repeat(250)));
    let chains = [("a", " + a"), ("a", " ?? a"), ("a", ".b"), ("a", "(1)"), ("if a { 1 }", " else if a { 1 }")];
    let chains = chains.map(|(start, link)| format!("{start}{}", link.repeat(2040)));
    let check = move || {
        for value in nested.iter().chain(&chains) {
            checked_format(&format!("let a = {value}")).expect("it is within the limits");
        }
    };
    std::thread::Builder::new().stack_size(1 << 30).spawn(check).unwrap().join().unwrap();
}
