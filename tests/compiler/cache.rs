//! The cache spares work, and never changes what a build gives.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use crate::project::{HELLO, Project, ends, prints};

const IMPORTER: &str = "import word\nfn main() {\n    print(word.text())\n}\n";

fn bide(project: &Project, words: &str) -> Command {
    let mut command = project.bide(words);
    command.env("BIDE_CACHE", "own cache");
    command
}

/// Gives what the program printed, and whether it had to be compiled.
fn run(project: &Project, words: &str) -> (String, bool) {
    let (stdout, timings) = ends(&mut bide(project, &format!("run {words} --timings")), 0);
    (stdout.trim_end().to_owned(), timings.contains("load"))
}

fn entries(project: &Project, kind: &str) -> Vec<PathBuf> {
    let files = WalkDir::new(project.path("own cache")).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == kind)).collect()
}

#[test]
fn a_build_is_skipped_until_a_source_or_a_flag_changes() {
    let project = Project::new();
    let expect = |words, printed: &str, compiled| assert_eq!(run(&project, words), (printed.to_owned(), compiled));
    project.write("main.bide", IMPORTER);
    project.write("word.bide", "pub fn text() -> str { \"one\" }");
    expect("main.bide", "one", true);
    expect("main.bide", "one", false);
    project.refuses(&mut bide(&project, "build main.bide --quick -o word.bide"), 1, &["overwrite a source file"]);

    // The same size and date leave only the contents to tell by.
    let date = fs::metadata(project.path("word.bide")).unwrap().modified().unwrap();
    project.write("word.bide", "pub fn text() -> str { \"two\" }");
    File::open(project.path("word.bide")).unwrap().set_modified(date).unwrap();
    expect("main.bide", "two", true);
    project.write("main.bide", IMPORTER.replace("text()", "text().len()"));
    expect("main.bide", "3", true);
    for words in ["main.bide --release", "main.bide --static", "./main.bide", "main.bide -l m", "main.bide -L ."] {
        expect(words, "3", true);
        expect(words, "3", false);
    }
    fs::remove_file(project.path("word.bide")).unwrap();
    project.refuses(&mut bide(&project, "run main.bide"), 1, &["word.bide"]);
}

/// Writes a program of three files. `leaf` is the body of a function that is too big to inline, and that waits.
fn write_chain(project: &Project, leaf: &str) {
    let padding = "    if n > 100 { print([n, n + 1].map(|it| \"{it}\").join(\"-\")) }\n".repeat(20);
    project.write("leaf.bide", format!("pub fn leaf(n: int) -> int {{\n{padding}    yield_now()\n    {leaf}\n}}\n"));
    project.write("middle.bide", "import leaf\npub fn twice(n: int) -> int {\n    leaf.leaf(leaf.leaf(n))\n}\n");
    project.write("main.bide", "import middle\nfn main() {\n    print(middle.twice(1))\n}\n");
}

#[test]
fn an_edit_compiles_only_the_units_that_it_affects() {
    let modes = ["--quick", "--release --without whole-program"];
    for mode in &modes[..if cfg!(feature = "llvm") { 2 } else { 1 }] {
        let project = Project::new();
        fs::create_dir(project.path("own cache")).unwrap();
        let units_added_by = |leaf: &str, printed: &str| {
            let before = entries(&project, "unit").len();
            write_chain(&project, leaf);
            assert_eq!(run(&project, &format!("main.bide {mode}")), (printed.to_owned(), true));
            entries(&project, "unit").len() - before
        };
        assert_eq!(units_added_by("n + 1", "3"), 4, "the library and the three files");
        assert_eq!(units_added_by("n + 20", "41"), 1);
        assert_eq!(units_added_by("n + 1", "3"), 0);
        let keeps_more = "let (a, b, c) = (n * 3, n * 5, n * 7); yield_now(); a + b + c + n";
        assert_eq!(units_added_by(keeps_more, "256"), 3, "a larger context changes those of all its callers");

        let units = entries(&project, "unit");
        units.iter().step_by(2).for_each(|unit| fs::write(unit, &fs::read(unit).unwrap()[..100]).unwrap());
        units.iter().skip(1).step_by(4).for_each(|unit| fs::remove_file(unit).unwrap());
        units_added_by("n + 20", "41");
    }
}

#[test]
fn a_trace_goes_through_the_contexts_of_other_units() {
    let project = Project::new();
    write_chain(&project, "[n][n]");
    let (_, report) = ends(&mut project.bide("run main.bide"), 101);
    let trace: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("  in ")).collect();
    assert_eq!(trace, ["leaf.leaf at leaf.bide:23", "middle.twice at middle.bide:3", "main at main.bide:3"]);
}

#[test]
fn a_build_is_skipped_until_the_search_for_a_library_would_find_something_else() {
    let project = Project::new();
    project.write("main.bide", "extern \"C\" fn answer() -> i32\nfn main() { print(unsafe { answer() }) }");
    let install = |folder: &str, answer: u32| {
        project.write(format!("{folder}/answer.c"), format!("int answer(void) {{ return {answer}; }}"));
        let mut shell = Command::new("sh");
        prints(
            shell.args(["-c", "clang-22 -c answer.c && ar rcs libanswer.a answer.o"]).current_dir(project.path(folder)),
        );
    };
    let words = "main.bide -L early -L late -l answer";
    let builds_once = |printed: &str| {
        assert_eq!(run(&project, words), (printed.to_owned(), true));
        assert_eq!(run(&project, words), (printed.to_owned(), false));
    };
    install("late", 1);
    builds_once("1");
    install("late", 2);
    builds_once("2");
    install("early", 3);
    builds_once("3");
    install("late", 4);
    project.write("a.out", "");
    assert_eq!(run(&project, words), ("3".to_owned(), false));
    fs::remove_dir_all(project.path("early")).unwrap();
    builds_once("4");
    fs::remove_dir_all(project.path("late")).unwrap();
    project.refuses(&mut bide(&project, &format!("run {words}")), 1, &["cannot link", "answer"]);
}

#[test]
fn another_compiler_builds_afresh() {
    let project = Project::new();
    let usual = project.bide("run hello.bide --timings");
    project.write("hello.bide", format!("{HELLO}// {:?}", project.0.path()));
    // Another process copies it: a file that this one held open could leak into a child, and then not be run.
    prints(Command::new("cp").arg(usual.get_program()).arg(project.path("copy")));
    let mut copy = Command::new(project.path("copy"));
    copy.current_dir(project.path(".")).envs(crate::support::ENVIRONMENT).args(usual.get_args());
    for mut compiler in [usual, copy] {
        assert!(ends(&mut compiler, 0).1.contains("load"));
        assert!(!ends(&mut compiler, 0).1.contains("load"));
    }
}

#[test]
fn a_cache_that_cannot_be_written_still_builds() {
    let project = Project::new();
    assert_eq!(prints(project.bide("run hello.bide").env("BIDE_CACHE", "hello.bide/cache")), "hello\n");
    assert_eq!(project.names().len(), 1);
}

#[test]
fn compilers_that_start_together_share_a_new_cache() {
    let project = Project::new();
    let start = |_| bide(&project, "run hello.bide").stdout(Stdio::piped()).spawn();
    for child in [(); 4].map(start) {
        assert_eq!(child.unwrap().wait_with_output().unwrap().stdout, b"hello\n");
    }
    assert_eq!(["runtime", "program"].map(|kind| entries(&project, kind).len()), [1, 1]);
    assert_eq!(run(&project, "hello.bide"), ("hello".to_owned(), false));
}

#[test]
fn killed_compilers_and_damaged_entries_do_no_harm() {
    let project = Project::new();
    run(&project, "hello.bide");
    for delay in 0..40 {
        project.write("hello.bide", format!("fn main() {{ print({delay}) }}"));
        let mut child = bide(&project, "run hello.bide").stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_millis(delay));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(run(&project, "hello.bide").0, delay.to_string());
    }
    for (kind, kept_share) in [("program", 2), ("link", usize::MAX), ("runtime", 3)] {
        for path in entries(&project, kind) {
            let bytes = fs::read(&path).unwrap();
            fs::write(path, &bytes[..bytes.len() / kept_share]).unwrap();
        }
    }
    assert_eq!(run(&project, "hello.bide"), ("39".to_owned(), true));
}

#[test]
fn an_entry_under_another_name_is_not_used() {
    let project = Project::new();
    let build = |word: &str| {
        project.write("hello.bide", format!("fn main() {{ print(\"{word}\") }}"));
        run(&project, "hello.bide").0
    };
    build("old");
    let old = fs::read(&entries(&project, "program")[0]).unwrap();
    build("new");
    for path in [entries(&project, "program"), entries(&project, "unit")].concat() {
        fs::write(path, &old).unwrap();
    }
    assert_eq!(build("new"), "new");
}

#[test]
fn a_full_shelf_loses_its_oldest_entries_and_nothing_else() {
    let project = Project::new();
    run(&project, "hello.bide");
    let [entry] = &entries(&project, "program")[..] else { panic!("one build makes one entry") };
    let plant = |name: String, days: u64| {
        let path = entry.with_file_name(name);
        let file = File::create(&path).unwrap();
        file.set_len(20 << 20).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        path
    };
    let named = |digit: &str| digit.repeat(32) + ".program";
    let planted = [(named("a"), 1), (named("b"), 2), (".bide-partial-x".into(), 3), ("notes.txt".into(), 4)];
    let planted = planted.map(|(name, days)| plant(name, days));
    fs::remove_file(entry).unwrap();
    run(&project, "hello.bide");
    assert_eq!(planted.map(|path| path.exists()), [true, false, false, true]);
    assert!(entry.exists());
}
