//! Makes random edits to a program of many modules. Each rebuild must give the bytes and the warnings that a build
//! with an empty cache gives, and the program must print what `application.rs` works out.
//!
//! By default there are few rebuilds, with several edits before each. With `BIDE_SEEDS=100..104`, each seed makes every
//! kind of edit, and rebuilds after each one. A failing program is kept, with its cache.

mod application;
mod edits;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use self::application::Application;
use self::edits::{EDITS, Editor};
use crate::project::{Project, ends, prints};
use crate::support::{self, ENVIRONMENT};

/// More edits at once would leave little in the cache that a rebuild could wrongly reuse.
const DEFAULT_EDITS_PER_REBUILD: usize = 3;

#[test]
fn quick_rebuilds_equal_clean_builds() {
    check_seeds("--quick", EDITS.len());
}

#[cfg(feature = "llvm")]
#[test]
fn release_rebuilds_equal_clean_builds() {
    check_seeds("--release", DEFAULT_EDITS_PER_REBUILD);
}

/// Each edit is to `main.bide` alone, and yet changes the code of the module that makes and calls the `dyn`.
#[test]
fn a_far_edit_changes_the_slots_and_effects_of_a_dyn() {
    let project = Project::new();
    let module = r#"
        pub trait Sink { fn put(self) -> int; fn name(self) -> str { "plain" } }
        impl Sink for int { fn put(self) -> int { self } }
        pub fn sinks() -> List[dyn Sink] { [1, 2] }
        pub fn total(sinks: List[dyn Sink]) -> int { await async sinks.map(|sink| sink.put()).sum() }
    "#;
    project.write("source/sinks.bide", module);
    let head = r#"
        import sinks
        pub let BONUS = Local.new(0)
        pub struct Slow {}
        impl sinks.Sink for Slow { fn put(self) -> int { yield_now(); 10 + BONUS.get() } }
    "#;
    let with_slow = "var all = sinks.sinks(); all.push(Slow {})";
    empty_cache(&project.path("warm"));
    for (body, printed) in [
        ("print(sinks.total(sinks.sinks()))".to_owned(), "3\n"),
        ("print(sinks.sinks()[0].name())".to_owned(), "plain\n"),
        (format!("{with_slow}; print(sinks.total(all))"), "13\n"),
        (format!("{with_slow}; print(BONUS.with(100, || sinks.total(all)))"), "113\n"),
    ] {
        project.write("source/main.bide", format!("{head}\nfn main() {{ {body} }}"));
        empty_cache(&project.path("clean"));
        let [warm, clean] = ["warm", "clean"].map(|cache| build(&project, "--quick", cache));
        assert!(warm.executable == clean.executable, "the rebuild differs after `{body}`");
        assert_eq!(prints(&mut Command::new(project.path("warm.out"))), printed);
    }
}

fn check_seeds(mode: &str, default_edits: usize) {
    let chosen = support::seeds(0..0).unwrap();
    if chosen.is_empty() {
        check(mode, 0, default_edits, DEFAULT_EDITS_PER_REBUILD);
    }
    chosen.for_each(|seed| check(mode, seed, EDITS.len(), 1));
}

fn check(mode: &str, seed: u64, edit_count: usize, edits_per_rebuild: usize) {
    let mut project = Project::new();
    project.0.disable_cleanup(true);
    println!("seed {seed}, in {}", project.0.path().display());
    let mut editor = Editor::new(seed);
    write(&project, &editor.application);
    empty_cache(&project.path("warm"));
    build(&project, mode, "warm");
    for edits in editor.shuffled_edits()[..edit_count].chunks(edits_per_rebuild) {
        for &edit in edits {
            println!("{edit:?} in m{}", editor.apply(edit));
        }
        write(&project, &editor.application);
        empty_cache(&project.path("clean"));
        let [warm, clean] = ["warm", "clean"].map(|cache| build(&project, mode, cache));
        assert_eq!(warm.warnings, clean.warnings);
        assert!(warm.executable == clean.executable, "`warm.out` differs from `clean.out`");
        assert_eq!(prints(&mut Command::new(project.path("warm.out"))), editor.application.output());
    }
    project.0.disable_cleanup(false);
}

fn write(project: &Project, application: &Application) {
    let _ = fs::remove_dir_all(project.path("source"));
    for (name, text) in application.files() {
        project.write(format!("source/{name}.bide"), text);
    }
}

/// Makes a cache that holds no program. It shares the compiled runtime with the other tests, which saves seconds.
fn empty_cache(folder: &Path) {
    let (_, shared) = ENVIRONMENT.into_iter().find(|(name, _)| *name == "BIDE_CACHE").unwrap();
    let toolchain = Path::new(shared).join("toolchain");
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(&toolchain).unwrap();
    fs::create_dir(folder).unwrap();
    symlink(toolchain, folder.join("toolchain")).unwrap();
}

struct Built {
    executable: Vec<u8>,
    warnings: String,
}

fn build(project: &Project, mode: &str, cache: &str) -> Built {
    let mut command = project.bide(&format!("build source/main.bide {mode} -o {cache}.out"));
    let (_, warnings) = ends(command.env("BIDE_CACHE", cache), 0);
    Built { executable: fs::read(project.path(format!("{cache}.out"))).unwrap(), warnings }
}
