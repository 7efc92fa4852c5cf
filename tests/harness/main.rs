//! Compiles and runs Bide programs on every back end and target, and compares them with their comments.
//!
//! It takes `tests/programs/**/*.bide` and `examples/*.bide` that have expectations (the rest are modules), and the
//! `bide` blocks of `README.md` and `docs/*.md`, which run on this architecture only; one with no `main` goes to
//! `bide test`.
//! Each also goes to `bide check`, and fails on any warning that it does not mark.
//! `expect.rs` lists the comments. A test is named
//! by its path and mode, so `cargo test --release --test programs -- frames/ --skip arm` picks some.
//! Unless `BIDE_FULL_MATRIX` is set, only a share of them run on the other architecture, and the pages' are not optimised.
//! Those of `io/` and `soundness/` also run under AddressSanitizer, and those of `tasks/` under ThreadSanitizer; with
//! `BIDE_SANITIZE_ALL` set, all run under both. With `BIDE_RUNS=N`, each runs `N` times on each number of threads, and
//! on 1, 2 and 8 unless it names its own. With `BIDE_WITHOUT=NAMES`, each is built without those optimisations.

mod case;
#[expect(dead_code, reason = "only the agreement test reads an executable")]
mod executable;
mod expect;
mod process;
#[path = "../support/mod.rs"]
mod support;

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use walkdir::WalkDir;

use crate::case::{Case, Source};
use crate::executable::{MODES, Mode, SANITIZED};
use crate::expect::Expectations;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The folders whose programs something else runs. Here they only have to be free of warnings.
const CHECKED_ONLY: &[&str] =
    &["bench", "tests/compiler", "tests/embedding", "tests/io", "tests/library", "tests/peers"];

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for (name, path) in files("tests/programs", "bide").chain(files("examples", "bide")) {
        let text = read(&path);
        if text.contains("//>") || text.contains("//!") {
            trials.extend(trials_for(&name, Source::File(path), Expectations::parse(&text)));
        } else if name.starts_with("examples") {
            trials.push(check_trial(&name, Case { source: Source::File(path), expected: Expectations::default() }));
        }
    }
    for (name, path) in CHECKED_ONLY.iter().flat_map(|folder| files(folder, "bide")) {
        trials.push(check_trial(&name, Case { source: Source::File(path), expected: Expectations::default() }));
    }
    for (name, path) in files("README.md", "md").chain(files("docs", "md")) {
        for (line, text) in programs_in_page(&read(&path)) {
            if !text.contains("fn main") {
                let case = Case { source: Source::Text(text), expected: Expectations::default() };
                trials.push(check_trial(&format!("{name}:{line}"), case.clone()));
                trials.push(Trial::test(format!("{name}:{line} [test]"), move || case.check_tests()));
                continue;
            }
            // A page need not spell out what its program prints.
            let expected = Expectations::parse(&text)
                .map(|expected| Expectations { stdout: expected.stdout.filter(|lines| !lines.is_empty()), ..expected });
            trials.extend(trials_for(&format!("{name}:{line}"), Source::Text(text), expected));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trials_for(name: &str, source: Source, expected: Result<Expectations, String>) -> Vec<Trial> {
    let case = match expected {
        Ok(expected) => Case { source, expected },
        Err(fault) => return vec![Trial::test(name, || Err(fault.into()))],
    };
    let checked = check_trial(name, case.clone());
    if !case.expected.errors.is_empty() {
        return vec![checked];
    }
    let trial = |(mode, case): (&'static Mode, Case)| {
        Trial::test(format!("{name} [{}]", mode.name), move || case.check_run(mode))
    };
    let sanitized = match () {
        _ if case.expected.is_unsanitized => &[],
        _ if std::env::var_os("BIDE_SANITIZE_ALL").is_some() => SANITIZED,
        _ if name.contains("/io/") || name.contains("/soundness/") => &SANITIZED[..1],
        _ if name.contains("/tasks/") => &SANITIZED[1..],
        _ => &[],
    };
    // Each back end meets each architecture in every run, on a share of the programs, which keeps the usual run short.
    let share = name.bytes().map(usize::from).sum::<usize>() % 8;
    let (is_full, is_page) = (std::env::var_os("BIDE_FULL_MATRIX").is_some(), name.contains(".md:"));
    let is_wanted = |mode: &&Mode| match (mode.architecture == ARCH, mode.backend) {
        (true, backend) => is_full || !is_page || backend == "--quick",
        (false, "--release") => !is_page && (is_full || share == 0),
        (false, _) => !is_page && (is_full || share % 4 == 1),
    };
    let modes = MODES.iter().filter(is_wanted);
    modes.chain(sanitized).zip(std::iter::repeat(case)).map(trial).chain([checked]).collect()
}

fn check_trial(name: &str, case: Case) -> Trial {
    Trial::test(format!("{name} [check]"), move || case.check_diagnostics())
}

/// The files at or under `place`, each with its path from the project's root.
fn files(place: &str, extension: &str) -> impl Iterator<Item = (String, PathBuf)> {
    let place = Path::new(ROOT).join(place);
    let entries = place.exists().then(|| WalkDir::new(place).sort_by_file_name()).into_iter().flatten();
    entries
        .map(|entry| entry.expect("cannot list the programs").into_path())
        .filter(move |path| path.extension().is_some_and(|found| found == extension))
        .map(|path| (path.strip_prefix(ROOT).expect("it lies in the project").display().to_string(), path))
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|cause| panic!("cannot read {}: {cause}", path.display()))
}

/// The programs of a Markdown page, each with the line of its opening fence.
fn programs_in_page(page: &str) -> Vec<(usize, String)> {
    let mut programs = Vec::new();
    let mut lines = (1..).zip(page.lines());
    while let Some((start, _)) = lines.find(|(_, line)| line.trim() == "```bide") {
        let block = lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != "```");
        programs.push((start, block.flat_map(|line| [line, "\n"]).collect::<String>()));
    }
    programs
}
