//! `bide test`: what it finds, what it reports, and that its replays are exact.

use crate::project::{Project, ends, prints};

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} are in:\n{text}");
}

#[test]
fn seeds_find_planted_races_and_replay_them() {
    let project = Project::new();
    project.write("races.bide", include_str!("programs/races.bide"));
    assert_has(&prints(&mut project.bide("test races.bide")), &["3 passed, 0 failed"]);
    let (report, _) = ends(&mut project.bide("test races.bide --seeds 200"), 1);
    assert_has(&report, &["left: 1\n right: 2", "deadlock", "is suspended\n  in sleeper", "0 passed, 3 failed"]);
    let failures: Vec<&str> = report.split("\n--- ").skip(1).collect();
    assert_eq!(failures.len(), 3);
    for failure in failures {
        let (shown, command) = failure.split_once("replay: bide test ").unwrap();
        let words = shlex::split(command.lines().next().unwrap()).unwrap();
        assert_has(&ends(project.bide("test").args(words), 1).0, &[shown, "2 filtered out"]);
    }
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

fn passes_library_tests(folder: &str, runs: [&str; 2]) {
    let (project, folder) = (Project::new(), format!("{}/tests/library/{folder}", env!("CARGO_MANIFEST_DIR")));
    for flags in runs {
        assert!(prints(project.bide(flags).arg(&folder)).matches("ok ").count() > 10);
    }
}

#[test]
fn the_core_passes_its_own_tests() {
    passes_library_tests("core", ["test --seeds 200", "test --seeds 2 --cancel-points"]);
}

/// These make system calls, so each run takes far longer than one of the core's.
#[test]
fn the_modules_pass_their_own_tests() {
    passes_library_tests("modules", ["test --seeds 3", "test --cancel-points"]);
}
