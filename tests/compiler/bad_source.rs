//! Source that is past a limit is refused by name, in bounded memory. Source that is near one compiles.

use std::process::Command;

use crate::project::{Project, ends, prints};
use crate::support::{BIDE, ENVIRONMENT};

fn in_main(body: &str) -> String {
    format!("fn main() {{\n{body}\n}}\n")
}

fn lines(count: usize, line: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| line(index, index + 1) + "\n").collect()
}

#[track_caller]
fn assert_refused(project: &Project, reason: &str) {
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -v 1048576 && exec timeout 60 \"$0\" check bad.bide", BIDE]);
    let (_, stderr) = ends(capped.current_dir(project.path(".")).envs(ENVIRONMENT), 1);
    assert!(stderr.contains(reason) && stderr.len() < 4000, "no {reason:?} in:\n{stderr:.4000}");
    let errors = stderr.lines().filter(|line| line.starts_with("error"));
    assert_eq!(errors.count(), 1, "{stderr}");
}

#[test]
fn what_is_too_deep_or_too_long_is_refused() {
    let (project, many) = (Project::new(), |text: &str| text.repeat(200_000));
    for (body, reason) in [
        (format!("let x = {}1{}", many("("), many(")")), "nested more than 256"),
        (many("{") + &many("}"), "nested more than 256"),
        (format!("let x: {}int{} = 1", many("List["), many("]")), "nested more than 256"),
        (format!("print({}1{})", many("\"{"), many("}\"")), "nested more than 256"),
        (format!("let x = 1{}", many(" + 1")), "more than 2048 links"),
        (format!("let x = {}", many("9")), "does not fit"),
        (format!("let x = 1.0e{}", many("9")), "does not fit"),
        (format!("let x = [{}]", many("1,")), "more than 100000 elements"),
        (many("let x = 1\n"), "more than 10000 statements"),
    ] {
        project.write("bad.bide", in_main(&body));
        assert_refused(&project, reason);
    }
}

#[test]
fn types_and_instances_that_multiply_are_refused() {
    let project = Project::new();
    let pairs = lines(60, |a, b| format!("let a{b} = (a{a}, a{a})"));
    let structs = lines(60, |a, b| format!("struct S{b} {{ a: S{a}, b: S{a} }}"));
    let fan_out = lines(40, |a, b| format!("fn f{b}[T](x: T) {{ f{a}((x, 1)); f{a}([x]) }}"));
    for (source, reason) in [
        (in_main(&format!("let a0 = 1\n{pairs}")), "too large"),
        (format!("struct S0 {{ a: int }}\n{structs}fn f(s: S60) {{}}"), "`S60` is too large"),
        (format!("fn f[T](x: T) {{ f((x, x)) }}\n{}", in_main("f(1)")), "generic code here asks"),
        (format!("fn f[T](x: T) {{ f([x]); f(Some(x)); f((x, 1)) }}\n{}", in_main("f(1)")), "generic code here asks"),
        (format!("fn f0[T](x: T) {{}}\n{fan_out}{}", in_main("f40(1)")), "too many different types"),
    ] {
        project.write("bad.bide", source);
        assert_refused(&project, reason);
    }
}

#[test]
fn import_cycles_and_invalid_text_are_refused() {
    let project = Project::new();
    project.write("bad.bide", "import a\n");
    project.write("a.bide", "import b\n");
    project.write("b.bide", "import a\n");
    assert_refused(&project, "a.bide imports b.bide imports a.bide");
    project.write("b.bide", b"fn f() {}\n// caf\xE9\n");
    assert_refused(&project, "invalid UTF-8 at b.bide:2:7");
}

#[test]
fn source_near_the_limits_compiles() {
    let project = Project::new();
    let nested = format!("{}a{}", "(".repeat(250), " + a + a)".repeat(250));
    let body =
        format!("let a = 1\nprint({nested})\nprint(a{})\nprint([{}].len())", " + a".repeat(2000), "a,".repeat(5000));
    project.write("near.bide", in_main(&body));
    assert_eq!(prints(&mut project.bide("run near.bide")), "501\n2001\n5000\n");
}

#[test]
fn a_file_gives_the_same_places_however_it_is_saved() {
    let project = Project::new();
    let clean = "// é\nfn naïve(n: int) -> int {\n 1 / n\n}\n\nfn main() {\n print(naïve(0))\n}\n";
    let saved = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n").replace("\n ", "\n\t"));
    for (text, status, place) in
        [("1 / n", 101, "é f.bide:3:2\n  in naïve at é f.bide:3"), ("1 / m", 1, "é f.bide:3:6")]
    {
        for source in [clean, &saved] {
            project.write("é f.bide", source.replace("1 / n", text));
            let (_, stderr) = ends(project.bide("run").arg("é f.bide"), status);
            assert!(stderr.contains(place), "{stderr}");
        }
    }
}
