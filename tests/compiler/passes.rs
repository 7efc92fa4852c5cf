//! Looking at the passes one at a time: their switches, their output and their internal errors.

use crate::project::{Project, ends, prints};

const PROGRAM: &str = "
    fn numbers(n: int) -> Gen[int] { for i in 0..n { yield_now(); yield i } }
    fn main() {
        var total = 0
        for n in numbers(5) { total += n }
        print(total)
    }";

fn project() -> Project {
    let project = Project::new();
    project.write("sum.bide", PROGRAM);
    project
}

#[test]
fn a_switch_changes_the_code_but_not_the_result() {
    let project = project();
    let has_machine = |flags: &str| {
        let flow = prints(&mut project.bide(&format!("build sum.bide --emit flow {flags}")));
        flow.lines().any(|line| line.contains("= generator(") && line.contains("numbers"))
    };
    assert!(!has_machine("-L ."));
    assert!(has_machine("--without fusion"));
    for flags in ["", " --without folding,promotion", " --without all"] {
        let (stdout, timings) = ends(&mut project.bide(&format!("run sum.bide --quick --timings{flags}")), 0);
        assert_eq!(stdout, "10\n");
        assert!(flags.is_empty() || timings.contains("lowering"), "the cache served another build for {flags}");
    }
    project.refuses(&mut project.bide("run sum.bide --without magic"), 2, &["magic", "fusion"]);
}

#[test]
fn the_program_can_be_printed_after_a_pass() {
    let project = project();
    let after = |pass: &str| {
        let (stdout, stderr) =
            ends(&mut project.bide(&format!("run sum.bide --without fusion --print-after {pass}")), 0);
        assert_eq!(stdout, "10\n");
        assert!(stderr.starts_with(&format!("// After the pass `{pass}`\n")) && stderr.contains("numbers"), "{stderr}");
        (stderr.contains(" = yield."), stderr.contains("    switch_out"))
    };
    after("ownership");
    assert_eq!(after("lowering"), (true, true));
    assert_eq!(after("machines"), (false, true));
    assert_eq!(after("split"), (false, false));
    project.refuses(&mut project.bide("check sum.bide --print-after magic"), 2, &["magic", "lowering"]);
}

#[test]
fn an_internal_error_names_the_pass_and_the_function() {
    let project = project();
    let passes = ["types", "ownership", "effects", "lowering", "inlining", "machines", "split", "pruning", "cranelift"];
    let builds = passes.map(|pass| (pass, "--quick")).into_iter();
    for (pass, flag) in builds.chain(cfg!(feature = "llvm").then_some(("llvm", "--release"))) {
        let mut build = project.bide(&format!("build sum.bide {flag} --without fusion"));
        // An empty cache makes every pass run. On several threads, units would be in several passes at once.
        build.env("BIDE_CACHE", "own cache").env("RAYON_NUM_THREADS", "1");
        let (_, stderr) = ends(build.env("BIDE_FAIL_IN", pass), 70);
        assert!(stderr.starts_with("internal compiler error: a fault was planted here"), "{stderr}");
        assert!(stderr.contains("note: it happened in the function `"), "{stderr}");
        assert!(stderr.ends_with(&format!("note: it happened in the pass `{pass}`\n")), "{stderr}");
    }
}
