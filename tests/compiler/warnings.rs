//! How each command shows warnings. `tests/programs/mistakes` tests what draws them.

use serde_json::Value;

use crate::project::{Project, ends};

const WARNING: &str = "warning: the variable `spare` is never used\n --> word.bide:1:28";

fn project() -> Project {
    let project = Project::new();
    project.write("main.bide", "import word\nfn main() { print(word.text()) }\ntest \"runs\" { main() }\n");
    project.write("word.bide", "pub fn text() -> str { let spare = 1; \"one\" }\n");
    project
}

#[test]
fn a_warning_goes_to_standard_error_and_is_shown_again_from_the_cache() {
    let project = project();
    for is_compiled in [true, false] {
        let (stdout, stderr) = ends(project.bide("run main.bide --timings").env("BIDE_CACHE", "own cache"), 0);
        assert_eq!((stdout.as_str(), stderr.contains("load")), ("one\n", is_compiled));
        assert!(stderr.starts_with(WARNING), "{stderr}");
    }
    let (stdout, _) = ends(project.bide("run main.bide --message-format json").env("BIDE_CACHE", "own cache"), 0);
    let warning: Value = serde_json::from_str(stdout.lines().next().unwrap()).unwrap();
    assert_eq!((warning["severity"].as_str(), warning["line"].as_u64()), (Some("warning"), Some(1)));
}

#[test]
fn denied_warnings_are_errors_even_after_a_build_that_allowed_them() {
    let project = project();
    for words in ["check main.bide", "run main.bide", "build main.bide --quick", "test main.bide"] {
        let (_, stderr) = ends(&mut project.bide(words), 0);
        assert!(stderr.starts_with(WARNING), "{stderr}");
        let (_, stderr) = ends(&mut project.bide(&format!("{words} --deny-warnings")), 1);
        assert!(stderr.starts_with("error: the variable `spare` is never used"), "{stderr}");
    }
}

#[test]
fn programs_that_share_a_module_show_its_warnings_once() {
    let project = project();
    project.write("other.bide", "import word\ntest \"reads\" { word.text() == \"one\" }\n");
    let (_, stderr) = ends(&mut project.bide("test"), 0);
    assert_eq!(stderr.matches(WARNING).count(), 1, "{stderr}");
}

#[test]
fn a_new_project_has_none() {
    let project = Project::new();
    ends(&mut project.bide("new fresh"), 0);
    ends(&mut project.bide("check fresh/main.bide --deny-warnings"), 0);
}
