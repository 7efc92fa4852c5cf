//! `bide test`: what it finds, what it reports, and that its replays are exact.

use std::collections::HashSet;

use crate::is_full_matrix;
use crate::project::{Project, ends, prints};

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in:\n{text}");
}

/// Runs the `replay:` line of each failure in a report, checks that it fails in the same words, and gives the lines.
fn replayed<'a>(project: &Project, report: &'a str) -> Vec<&'a str> {
    let replay = |failure: &'a str| {
        let (shown, rest) = failure.split_once("replay: bide test ").unwrap();
        let command = rest.lines().next().unwrap();
        assert_has(&ends(project.bide("test").args(shlex::split(command).unwrap()), 1).0, &[shown, command]);
        command
    };
    report.split("\n--- ").skip(1).map(replay).collect()
}

#[test]
fn seeds_find_planted_races_and_replay_them() {
    let project = Project::new();
    project.write("races.bide", include_str!("programs/races.bide"));
    assert_has(&prints(&mut project.bide("test races.bide")), &["3 passed, 0 failed"]);
    let (report, _) = ends(&mut project.bide("test races.bide --seeds 200"), 1);
    assert_has(&report, &["left: 1\n right: 2", "deadlock", "is suspended\n  in sleeper", "0 passed, 3 failed"]);
    assert_eq!(replayed(&project, &report).len(), 3);
}

#[test]
fn seeds_reach_every_interleaving() {
    let project = Project::new();
    project.write("orders.bide", include_str!("programs/orders.bide"));
    assert_has(&prints(&mut project.bide("test orders.bide --seeds 800")), &["tried 800 seeds"]);
    let orders = std::fs::read_to_string(project.path("orders")).unwrap();
    // There are twenty ways to merge two runs of three steps.
    assert_eq!(orders.lines().collect::<HashSet<_>>().len(), 20);
}

#[test]
fn each_kind_of_io_fault_finds_what_was_planted_for_it() {
    let project = Project::new();
    project.write("faults.bide", include_str!("programs/faults.bide"));
    prints(&mut project.bide("test faults.bide --seeds 5"));
    for kind in ["split", "delay", "reset", "full"] {
        let (report, _) = ends(&mut project.bide(&format!("test faults.bide --io-faults={kind}")), 1);
        assert_has(&report, &[&format!("FAIL  faults.bide: {kind}:"), "4 passed, 1 failed"]);
        replayed(&project, &report);
    }
    let report = prints(&mut project.bide("test faults.bide sound --io-faults --cancel-points --seeds 4"));
    assert_has(&report, &["tried 4 seeds for each test, ", " cancellation points, ", " injected errors"]);
    assert!(!report.contains(" 0 cancellation") && !report.contains(" 0 injected"), "{report}");
}

/// The program prints each piece that its tasks read, and when, and then fails.
#[test]
fn a_run_with_faults_repeats_exactly() {
    let project = Project::new();
    project.write("traced.bide", include_str!("programs/traced.bide"));
    let run = |seed| ends(&mut project.bide(&format!("test traced.bide --io-faults --seed {seed}")), 1).0;
    let reports: HashSet<String> = [1, 2, 3, 4].repeat(3).into_iter().map(run).collect();
    assert_eq!(reports.len(), 4, "{reports:#?}");
}

#[test]
fn a_replay_carries_every_option() {
    let project = Project::new();
    project.write("a.bide", "test \"-odd one\" { sleep(ms(1)); assert(false) }\ntest \"-odd one out\" {}");
    let options = "--quick -l m -l z --timeout=9 --without inlining,fusion --io-faults=split --seeds 3 --cancel-points";
    let (report, _) = ends(&mut project.bide(&format!("test a.bide {options}")), 1);
    let flags = "--exact --io-faults=split --timeout 9 --quick -l m -l z --without 'inlining,fusion' --seed 1";
    assert_eq!(replayed(&project, &report), [format!("{flags} -- a.bide '-odd one'")]);
    project.refuses(&mut project.bide("test a.bide even"), 1, &["no test has `even` in its name"]);
}

#[test]
fn spinning_tasks_see_timers_and_are_listed_when_time_runs_out() {
    let project = Project::new();
    let source = r#"
        fn spin(flag: Cell[bool]) { while !flag.get() {} }
        fn whirl(flag: Cell[bool]) { while !flag.get() {} }
        test "ends" { let flag = Cell.new(false); let _task = spawn { sleep(ms(5)); flag.set(true) }; spin(flag) }
        test "never" { let flag = Cell.new(false); let _task = spawn whirl(flag); spin(flag) }
    "#;
    project.write("spin.bide", source);
    prints(&mut project.bide("test spin.bide ends --seeds 5"));
    let (report, _) = ends(&mut project.bide("test spin.bide never --seed 1 --timeout 1"), 1);
    assert_has(&report, &["is running\n  in spin at", "is running\n  in whirl at"]);
}

#[test]
fn a_failed_test_leaves_no_temporary_folder() {
    let project = Project::new();
    project
        .write("a.bide", "import std.fs\ntest \"a\" { let folder = fs.TempDir.new(); panic(\"<{folder.path()}>\") }");
    let (report, _) = ends(&mut project.bide("test a.bide"), 1);
    let folder = report.split(['<', '>']).nth(1).unwrap();
    assert!(folder.starts_with('/') && !std::path::Path::new(folder).exists(), "{report}");
}

#[test]
fn scopes_locals_and_parallel_maps_survive_every_order_and_cancellation() {
    let project = Project::new();
    project.write("structured.bide", include_str!("programs/structured.bide"));
    assert_has(&prints(&mut project.bide("test structured.bide --seeds 3 --cancel-points")), &["5 passed, 0 failed"]);
}

#[test]
fn each_way_of_failing_is_named_and_stops_no_other_test() {
    let project = Project::new();
    let source = r#"
        import std.os
        struct Node { next: Cell[Node?] }
        fn fail() { throw "lost" }
        test "quiet" { print("unseen") }
        test "unequal" { print("seen"); assert_eq([1], [2]) }
        test "throws" { throw "thrown" }
        test "leaks" { let cell = Cell[Node?].new(None); cell.set(Some(Node { next: cell })) }
        test "exits" { os.exit(0) }
        test "detaches" { (spawn fail()).detach(); sleep(secs(1)) }
        test "spins" { loop { yield_now() } }
    "#;
    project.write("all.bide", source);
    let (report, _) = ends(&mut project.bide("test all.bide --timeout 2"), 1);
    assert_has(
        &report,
        &[
            "ok    all.bide: quiet",
            "unequal: it panicked\nseen\n",
            "left: [1]\n right: [2]",
            "throws: an error was not caught\nerror: thrown",
            "leaks: it leaked",
            "exits: it exited early, with status 0",
            "detaches: an error was not caught",
            "spins: still running after 2 s",
            "1 passed, 6 failed",
        ],
    );
    assert!(!report.contains("unseen"), "{report}");
}

#[test]
fn cancel_points_find_cleanup_that_hangs_throws_or_leaks() {
    let project = Project::new();
    let source = r#"
        struct Node { next: Cell[Node?] }
        test "hangs" {
            let done = Channel[int].new(1)
            defer { done.recv() }
            yield_now()
            done.send(1)
        }
        test "throws" {
            var finished = false
            defer { if !finished { throw "unfinished" } }
            sleep(secs(1))
            finished = true
        }
        test "leaks" {
            yield_now()
            let cell = Cell[Node?].new(None)
            cell.set(Some(Node { next: cell }))
            sleep(secs(1))
            cell.set(None)
        }
    "#;
    project.write("cleanup.bide", source);
    prints(&mut project.bide("test cleanup.bide"));
    let (report, _) = ends(&mut project.bide("test cleanup.bide --cancel-points"), 1);
    assert_has(
        &report,
        &["deadlock", "error: unfinished", "it leaked, when cancelled at wait 2", "leaks --cancel-at 2"],
    );
    assert_has(&ends(&mut project.bide("test cleanup.bide leaks --cancel-at 2"), 1).0, &["it leaked"]);
}

#[test]
fn time_is_virtual_unless_real_time_is_asked_for() {
    let project = Project::new();
    project.write("time.bide", "test \"exact\" {\nlet start = now()\nsleep(ms(1))\nassert_eq(now() - start, ms(1))\n}");
    prints(&mut project.bide("test time.bide"));
    ends(&mut project.bide("test time.bide --real-time"), 1);
}

#[test]
fn a_folder_runs_each_test_once_and_reports_a_program_that_does_not_build() {
    let project = Project::new();
    project.write("app.bide", "import parts.a\ntest \"root\" { assert_eq(a.one(), 1) }");
    project
        .write("parts/a.bide", "import parts.b\npub fn one() -> int { b.ONE }\ntest \"module\" { assert(one() > 0) }");
    project.write("parts/b.bide", "pub let ONE = 1");
    assert_has(&prints(&mut project.bide("test")), &["parts/a.bide: module", "2 passed, 0 failed\n"]);
    project.write("wrong.bide", "test \"wrong\" { missing() }");
    let (report, errors) = ends(&mut project.bide("test"), 1);
    assert_has(&(report + &errors), &["wrong.bide:1:16", "2 passed, 0 failed, 1 of the programs did not build"]);
    project.refuses(&mut project.bide("test absent"), 1, &["cannot read `absent`"]);
}

fn passes_library_tests(folder: &str, runs: &[&str]) {
    let (project, folder) = (Project::new(), format!("{}/tests/library/{folder}", env!("CARGO_MANIFEST_DIR")));
    for flags in runs {
        assert!(prints(project.bide(flags).arg(&folder)).matches("ok ").count() > 10);
    }
}

#[test]
fn the_core_passes_its_own_tests() {
    passes_library_tests("core", &["test --seeds 200", "test --seeds 2 --cancel-points"]);
}

/// These make system calls, so each run takes far longer than one of the core's.
#[test]
fn the_modules_pass_their_own_tests() {
    let all = ["test --io-faults --seeds 20", "test --cancel-points"];
    passes_library_tests("modules", if is_full_matrix() { &all } else { &["test --io-faults --seeds 2"] });
}
