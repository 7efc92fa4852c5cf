//! What the helps of errors and warnings say, and that their edits mend the program.
//!
//! These check hundreds of programs, so they call the front end in this process and parse the library once.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs};

use bide_passes::{Goal, Inspection, Optimisations, Timings};
use bide_syntax::{Diagnostic, Edit, FileId, Span, ast};
use bide_types::{Loader, Program};
use fastrand::Rng;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::is_full_matrix;
use crate::project::{Project, ends};
use crate::support::seeds;

/// Each file holds small wrong programs, with a blank line between two. The `//~` lines after a program are what it is
/// told, and `SNAPSHOTS=overwrite` updates them.
#[test]
fn newcomers_are_told_what_is_wrong() {
    for path in files_under("tests/compiler/programs/newcomers", "txt") {
        let expected = fs::read_to_string(&path).unwrap();
        let answer = |case: &str| {
            let program: String =
                case.lines().filter(|it| !it.starts_with("//~")).map(|it| format!("{it}\n")).collect();
            let mut sources = Sources::of(&path, &program);
            let found = sources.check();
            let told: String = found.iter().map(describe).collect();
            assert!(!told.is_empty(), "nothing is wrong with:\n{program}");
            sources.mend_or_fail(found);
            program + &told
        };
        let found = expected.split("\n\n").map(answer).collect::<Vec<_>>().join("\n");
        if env::var("SNAPSHOTS").is_ok_and(|value| value == "overwrite") {
            fs::write(&path, &found).unwrap();
        } else {
            assert!(found == expected, "{}", similar::TextDiff::from_lines(&expected, &found).unified_diff());
        }
    }
}

fn describe(diagnostic: &Diagnostic) -> String {
    let title = if diagnostic.fix.is_empty() { "help" } else { "fix" };
    let help = diagnostic.help.iter().map(|help| format!("//~   {title}: {help}\n"));
    format!("//~ {}\n{}", diagnostic.message, help.collect::<String>())
}

/// By default this takes the tests of the front end, and makes the edits of a file all at once. The full
/// matrix takes every test, and also makes one diagnostic's edits at a time.
#[test]
fn an_edit_removes_its_diagnostic_and_brings_no_other() {
    let folders = if is_full_matrix() { &["frontend", "middle", "tests/programs"][..] } else { &["frontend"] };
    let (mut mended, mut failures) = (0, Vec::new());
    for path in folders.iter().flat_map(|folder| files_under(folder, "bide")) {
        let text = fs::read_to_string(&path).unwrap();
        if !text.contains("//! error") && !text.contains("//! warning") && !path.with_extension("stderr").exists() {
            continue;
        }
        let mut sources = Sources::of(&path, &text);
        let before = sources.check();
        let fixable: Vec<_> = before.iter().filter(|it| !it.fix.is_empty()).collect();
        let singly = fixable.chunks(1).filter(|_| is_full_matrix());
        for batch in singly.chain([&fixable[..]]).filter(|batch| !batch.is_empty()) {
            let mut edited = sources.clone();
            let applied = edited.apply(batch);
            let mut left: Vec<_> = before.iter().filter(|it| !applied.contains(it)).collect();
            // Once the errors of one stage are gone, the later stages run for the first time.
            let goes_further = before.iter().any(Diagnostic::is_error) && !left.iter().any(|it| it.is_error());
            for after in edited.check() {
                // An edit may change how another error is worded.
                let is_in_same_place = |it: &&Diagnostic| sources.line(it.span) == edited.line(after.span);
                let same = left.iter().position(|it| it.message == after.message);
                match same.or_else(|| left.iter().position(is_in_same_place)) {
                    Some(index) => drop(left.remove(index)),
                    None if goes_further && applied.iter().all(|it| it.message != after.message) => {}
                    None => failures.push(format!("{}: {}", path.display(), after.message)),
                }
            }
            mended += applied.len();
        }
    }
    assert!(failures.is_empty() && mended > 50, "{mended} were mended, and these came:\n{}", failures.join("\n"));
}

#[test]
fn the_fix_for_one_random_fault_mends_the_program() {
    let path = in_repository("tests/compiler/programs/mendable/main.bide");
    let correct = Sources::of(&path, &fs::read_to_string(&path).unwrap());
    let mut loaded = correct.clone();
    assert_eq!(loaded.check(), []);
    let seeds = seeds(if is_full_matrix() { 0..300 } else { 0..8 }).unwrap();
    let (count, mut mended) = (seeds.end - seeds.start, 0);
    for seed in seeds {
        let (mut rng, mut sources) = (Rng::with_seed(seed), loaded.clone());
        let mut names: Vec<_> = sources.texts.keys().cloned().collect();
        names.sort();
        while !break_once(sources.texts.get_mut(rng.choice(&names).unwrap()).unwrap(), &mut rng) {}
        let found = sources.check();
        mended += u64::from(found.iter().any(Diagnostic::is_error) && sources.mend_or_fail(found));
    }
    assert!(count < 8 || mended * 4 >= count, "only {mended} of {count} faults had a fix");
}

/// Makes one small fault, unless the text has no place for the kind that it draws.
fn break_once(text: &mut String, rng: &mut Rng) -> bool {
    const SLIPS: [(&str, &str); 12] = [
        ("var ", "let "),
        ("var ", "let mut "),
        ("pub ", ""),
        ("(mut ", "("),
        ("import std.os\n", ""),
        ("import std.path\n", ""),
        (": Ord", ""),
        (" && ", " and "),
        (" == ", " === "),
        ("self.", ""),
        (".len()", ".len"),
        ("        Shape.Dot => 0.0\n", ""),
    ];
    if rng.bool() {
        let (right, wrong) = rng.choice(SLIPS).unwrap();
        let places: Vec<_> = text.match_indices(right).map(|(at, _)| at).collect();
        return rng.choice(places).map(|at| text.replace_range(at..at + right.len(), wrong)).is_some();
    }
    let at = rng.usize(..text.len() - 4);
    let is_in_word = text[at..at + 4].bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_in_word {
        let (first, second) = (&text[at + 1..at + 2], &text[at + 2..at + 3]);
        let typed = rng.choice([format!("{second}{first}"), first.to_owned(), format!("{first}{first}{second}")]);
        text.replace_range(at + 1..at + 3, &typed.unwrap());
    }
    is_in_word
}

#[test]
fn json_gives_the_edits_with_their_places() {
    let project = Project::new();
    project.write("a.bide", "fn main() {\n    let länge = 1\n    print(länge + lägne)\n}\n");
    let (stdout, _) = ends(&mut project.bide("check a.bide --message-format json"), 1);
    let edit = json!({ "file": "a.bide", "line": 3, "column": 19, "end_line": 3, "end_column": 24, "text": "länge" });
    assert_eq!(serde_json::from_str::<Value>(&stdout).unwrap()["fix"], json!([edit]));
}

#[test]
fn a_wrong_number_of_arguments_shows_the_parameters() {
    let text = "fn pick[T](n: int, mut from: List[T]) {}
        fn main() {
            pick()
            [1].contains()
            let f = |n: int| n
            f()
            Some(1, 2)
        }";
    let found = Sources::of(Path::new("a.bide"), text).check();
    let labels: Vec<_> = found.iter().map(|it| it.label.as_str()).collect();
    assert_eq!(labels, ["takes `(n: int, mut from: List[T])`", "takes `(item: int)`", "takes `(int)`", ""]);
}

#[test]
fn lone_carriage_returns_are_named_once() {
    let clean = "// A greeting.\n\nfn main() {\n    let a = 1\n    print(a) // Shown.\n}\n";
    let mut sources = Sources::of(Path::new("a.bide"), &clean.replace('\n', "\r"));
    let found = sources.check();
    assert!(matches!(&found[..], [only] if only.message.contains("lone CR")), "{found:?}");
    assert!(sources.mend_or_fail(found));
    assert_eq!(sources.texts[ROOT].replace('\r', "\n"), clean);
}

const ROOT: &str = "main.bide";

/// The files of one program, which the tests edit.
#[derive(Clone)]
struct Sources {
    folder: PathBuf,
    /// By name. An imported file is read from `folder` when it is first needed.
    texts: HashMap<String, String>,
    /// The name of each file in the latest check.
    names: HashMap<FileId, String>,
}

impl Sources {
    fn of(path: &Path, text: &str) -> Sources {
        let (folder, texts) = (path.parent().unwrap().to_owned(), [(ROOT.to_owned(), text.to_owned())].into());
        Sources { folder, texts, names: HashMap::new() }
    }

    fn check(&mut self) -> Vec<Diagnostic> {
        // Nothing else is reported for a file with syntax errors, and loading the library is most of the cost.
        let parse = bide_syntax::parse(FileId(0), &self.texts[ROOT]);
        if !parse.diagnostics.is_empty() {
            self.names = [(FileId(0), ROOT.to_owned())].into();
            return parse.diagnostics;
        }
        let program = bide_types::load(ROOT.to_owned(), self.texts[ROOT].clone(), self);
        self.names = program.files().map(|file| (file, program.sources.name(file).to_owned())).collect();
        let (inspection, mut timings) = (Inspection::default(), Timings::default());
        let checked = bide_passes::check(&program, Goal::Check, Optimisations::NONE, inspection, &mut timings);
        let found = checked.map_or_else(|errors| errors, |checked| checked.warnings);
        self.assert_no_private_names(&program, &found);
        found
    }

    /// The text of the line on which `span` starts, if that is in a file of the user's.
    fn line(&self, span: Span) -> Option<&str> {
        let text = self.texts.get(&self.names[&span.file])?;
        text[text[..span.start as usize].rfind('\n').map_or(0, |at| at + 1)..].lines().next()
    }

    /// No diagnostic may quote the name of a private function of the library, unless the program has that word too.
    fn assert_no_private_names(&self, program: &Program, found: &[Diagnostic]) {
        let library = || program.functions.iter().filter(|(_, function)| function.in_std);
        let named = |is_private| library().filter(move |&(id, _)| program.is_internal(id) == is_private);
        let public: BTreeSet<_> = named(false).map(|(_, function)| function.name.as_str()).collect();
        let is_private = |word: &str| {
            // A name such as `next` is also a word of the language's own protocols, so a plain one needs its type.
            named(true).any(|(_, it)| word == it.path && word.contains('.') || word == it.name && word.contains('_'))
                && !public.contains(word)
                && !self.texts.values().any(|text| text.contains(word))
        };
        for it in found {
            let related = it.related.iter().map(|(_, label)| label);
            for text in [&it.message, &it.label].into_iter().chain(related).chain(&it.notes).chain(&it.help) {
                let quoted = text.split('`').skip(1).step_by(2);
                let mut words = quoted.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)));
                assert_eq!(words.find(|word| is_private(word)), None, "in {text:?}, about:\n{}", self.texts[ROOT]);
            }
        }
    }

    /// Makes the edits of each diagnostic, unless they touch those of an earlier one. Gives those that it has applied.
    fn apply<'a>(&mut self, diagnostics: &[&'a Diagnostic]) -> Vec<&'a Diagnostic> {
        let (mut applied, mut edits) = (Vec::new(), Vec::<&Edit>::new());
        let overlap =
            |a: &Edit, b: &Edit| a.span.file == b.span.file && a.span.start < b.span.end && b.span.start < a.span.end;
        for &diagnostic in diagnostics {
            let new: Vec<_> = diagnostic.fix.iter().filter(|edit| !edits.contains(edit)).collect();
            if !new.iter().any(|edit| edits.iter().any(|other| overlap(edit, other) || edit.span == other.span)) {
                edits.extend(new);
                applied.push(diagnostic);
            }
        }
        edits.sort_by_key(|edit| edit.span);
        assert!(edits.windows(2).all(|pair| !overlap(pair[0], pair[1])), "these edits overlap: {edits:?}");
        for Edit { span, text } in edits.into_iter().rev() {
            let file = self.texts.get_mut(&self.names[&span.file]).expect("only the user's files are edited");
            file.replace_range(span.start as usize..span.end as usize, text);
        }
        applied
    }

    /// If everything in `found` has a fix, the fixes must lead to a program with no errors. One may uncover an error
    /// that has a fix of its own. Says whether there was anything to try.
    #[track_caller]
    fn mend_or_fail(&mut self, mut found: Vec<Diagnostic>) -> bool {
        if found.iter().any(|it| it.fix.is_empty()) {
            return false;
        }
        let (original, first) = (self.texts.clone(), found.clone());
        for _ in 0..3 {
            self.apply(&found.iter().filter(|it| !it.fix.is_empty()).collect::<Vec<_>>());
            found = self.check();
            found.retain(|it| it.is_error() || first.iter().any(|old| old.message == it.message));
            if found.is_empty() {
                return true;
            }
        }
        let told = |diagnostics: &[Diagnostic]| diagnostics.iter().map(describe).collect::<String>();
        panic!("{}\n{}became:\n{}\n{}", original[ROOT], told(&first), self.texts[ROOT], told(&found));
    }
}

static LIBRARY: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let file = |path: PathBuf| {
        let name = path.strip_prefix(in_repository("std")).unwrap().display().to_string();
        (&*name.leak(), &*fs::read_to_string(path).unwrap().leak())
    };
    files_under("std", "bide").into_iter().map(file).collect()
});

impl Loader for Sources {
    fn library(&self) -> &[(&'static str, &'static str)] {
        &LIBRARY
    }

    fn wants_whole_core(&self) -> bool {
        false
    }

    fn read(&mut self, name: &str) -> Result<String, String> {
        if !self.texts.contains_key(name) {
            let text = fs::read_to_string(self.folder.join(name)).map_err(|_| "there is no such file")?;
            self.texts.insert(name.to_owned(), text);
        }
        Ok(self.texts[name].clone())
    }

    fn parse(&mut self, file: FileId, text: &str) -> (Arc<ast::File>, Vec<Diagnostic>) {
        type Parsed = HashMap<(FileId, String), (Arc<ast::File>, Vec<Diagnostic>)>;
        static PARSED: LazyLock<Mutex<Parsed>> = LazyLock::new(Mutex::default);
        let parse = || {
            let parse = bide_syntax::parse(file, text);
            (Arc::new(parse.ast), parse.diagnostics)
        };
        PARSED.lock().unwrap().entry((file, text.to_owned())).or_insert_with(parse).clone()
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_under(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(in_repository(folder)).sort_by_file_name().into_iter();
    entries
        .map(|entry| entry.unwrap().into_path())
        .filter(|it| it.extension().is_some_and(|it| it == extension))
        .collect()
}
