//! `bide explain`, `fmt`, `new` and `completions`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::project::{HELLO, Project, ends, prints};

const UNTIDY: &str = "fn main( ){\r\n\tprint( \"hello\" )\r\n}";

#[test]
fn explain_gives_causes_errors_cancellation_points_contexts_and_fusion() {
    let project = Project::new();
    let source = "struct Refusal {}
struct Session {}
impl Drop for Session { fn drop(mut self) { sleep(ms(1)) } }
fn numbers() -> Gen[int] { yield 1 }
fn check(n: int) { if n > 1 { throw Refusal {} } }
fn serve(limit: int) -> int {
    let session = Session {}
    shield { yield_now() }
    sleep(ms(limit))
    check(limit)
    numbers().sum()
}
";
    project.write("a.bide", source);
    let text = prints(&mut project.bide("explain a.bide serve"));
    let section = |title| text.split_once(title).unwrap().1.lines().skip(1).take_while(|it| it.starts_with("    "));
    let lines = |title| section(title).filter_map(|it| it.split(':').nth(1)).collect::<Vec<_>>();
    assert_eq!(lines("throws Refusal"), ["10", "5"], "{text}");
    assert_eq!(lines("cancellation points"), ["9"], "{text}");
    assert!(lines("hold cancellation off").contains(&"8") && text.contains("dropping `session`"), "{text}");
    assert!(text.contains("  context of ") && !text.contains("limit (8)") && !text.contains("fragment"), "{text}");
    let inside = prints(&mut project.bide("explain a.bide serve --offsets"));
    assert!(["  context of ", "limit (8)", "fragment serve#1"].iter().all(|part| inside.contains(part)), "{inside}");
    assert!(text.contains("fused generators: numbers") && !text.contains("fn check"), "{text}");
    assert!(prints(&mut project.bide("explain a.bide")).contains("fn check (a.bide:5:4)\n  does not suspend"));
    project.refuses(&mut project.bide("explain a.bide absent"), 1, &["no function `absent`", "serve"]);
}

#[test]
fn fmt_rewrites_what_parses_and_leaves_the_rest() {
    let project = Project::new();
    let (read, broken) = (|name| fs::read_to_string(project.path(name)).unwrap(), "fn main( {");
    project.write("é f/real.txt", UNTIDY);
    symlink("real.txt", project.path("é f/link.bide")).unwrap();
    fs::set_permissions(project.path("é f/real.txt"), Permissions::from_mode(0o640)).unwrap();
    assert_eq!(ends(&mut project.bide("fmt --check"), 1).0, "é f/link.bide\n");
    assert_eq!(read("é f/real.txt"), UNTIDY);
    project.write("broken.bide", broken);
    assert!(ends(&mut project.bide("fmt ."), 1).1.contains("broken.bide:1:"));
    assert_eq!((&*read("é f/real.txt"), &*read("broken.bide")), (HELLO, broken));
    assert_eq!(fs::metadata(project.path("é f/real.txt")).unwrap().permissions().mode() & 0o777, 0o640);
    prints(project.bide("fmt --check hello.bide").arg("é f"));
}

#[test]
fn fmt_filters_standard_input() {
    let project = Project::new();
    let input = |text| {
        project.write("input", text);
        File::open(project.path("input")).unwrap()
    };
    assert_eq!(prints(project.bide("fmt --stdin").stdin(input(UNTIDY))), HELLO);
    assert_eq!(ends(project.bide("fmt --stdin").stdin(input("fn (")), 1).0, "");
    assert_eq!(ends(project.bide("fmt --stdin --check").stdin(input(UNTIDY)), 1).0, "");
}

#[test]
fn a_new_project_runs_passes_its_test_and_is_formatted() {
    let project = Project::new();
    prints(&mut project.bide("new app"));
    assert_eq!(prints(&mut project.bide("run app/main.bide")), "Hello, world!\n");
    assert!(prints(&mut project.bide("test app")).contains("1 passed"));
    prints(&mut project.bide("fmt --check app"));
    project.refuses(&mut project.bide("new app"), 1, &["`app` exists already"]);
}

#[test]
fn bash_completes_commands_and_options() {
    let project = Project::new();
    project.write("completions", prints(&mut project.bide("completions bash")));
    let script =
        ". ./completions; COMP_WORDS=(bide test --canc); COMP_CWORD=2; _bide bide --canc test; echo $COMPREPLY";
    let mut bash = std::process::Command::new("bash");
    assert_eq!(prints(bash.current_dir(project.path(".")).args(["-c", script])), "--cancel-points\n");
}
