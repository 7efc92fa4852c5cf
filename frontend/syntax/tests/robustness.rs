//! Whatever the text, there is a lossless tree, and errors that can be shown.

use std::path::{Path, PathBuf};

use bide_syntax::{Diagnostic, Sources, parse, render};

fn check(text: &str) -> Vec<Diagnostic> {
    let mut sources = Sources::default();
    let parse = parse(sources.add("a.bide".into(), text.into()), text);
    assert_eq!(parse.tree.syntax().to_string(), text);
    for error in &parse.diagnostics {
        let rendered = render(error, &sources, false);
        for span in error.related.iter().map(|(span, _)| *span).chain([error.span]) {
            assert!(rendered.contains(&sources.location(span)), "{span:?} of {text:?}\n{rendered}");
        }
    }
    parse.diagnostics
}

fn programs(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let expand = |path: PathBuf| if path.is_dir() { programs(&path) } else { vec![path] };
    paths.into_iter().flat_map(expand).filter(|path| path.extension().is_some_and(|end| end == "bide")).collect()
}

fn corpus(folders: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let paths = folders.iter().flat_map(|folder| programs(&root.join(folder)));
    paths.map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()).collect()
}

#[test]
fn every_program_is_reproduced_and_the_library_is_valid() {
    for text in corpus(&["tests"]) {
        check(&text);
    }
    for text in corpus(&["std"]) {
        assert_eq!(check(&text), []);
    }
}

#[test]
fn mutated_programs() {
    let pieces = "\" ' { } ( ) [ ] \\ \n \r \t \u{feff} \0 é 漢 r#\" b' /* // # :: . .. ? ?? < >> | & @ : , ; = => ! \
        ++ 1. 0x \\u{ fn let if else match select yield break mut own impl test import extern async as \"{ }\"";
    let pieces: Vec<_> = pieces.split(' ').collect();
    let corpus = corpus(&["tests", "std", "frontend/syntax/tests"]);
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let rounds = std::env::var("BIDE_MUTATIONS").map_or(3000, |count| count.parse().unwrap());
    for _ in 0..rounds {
        let original = &corpus[below(corpus.len())];
        let mut text = original[..original.floor_char_boundary(below(3000))].to_owned();
        for _ in 0..=below(8) {
            let start = text.floor_char_boundary(below(text.len() + 1));
            let end = text.floor_char_boundary(start + below(3) * below(8));
            text.replace_range(start..end, if below(4) == 0 { "" } else { pieces[below(pieces.len())] });
        }
        check(&text);
    }
}

/// Each shape is the text to repeat before a `1`, and after it.
fn check_limit(shapes: &'static [(&str, &str)], allowed: usize, message: &'static str) {
    let run = move || {
        for (before, after) in shapes {
            let program = |count| format!("fn f() {{ {}{{ 1 }}{} }}", before.repeat(count), after.repeat(count));
            assert_eq!(check(&program(allowed)), [], "{before}{after}");
            let errors = check(&program(20_000));
            assert!(errors.len() == 1 && errors[0].message.contains(message), "{before}{after}: {errors:?}");
        }
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn nesting_is_limited() {
    let shapes = &[
        ("(", ")"),
        ("x[", "]"),
        ("{", "}"),
        ("!", ""),
        ("|| ", ""),
        ("return ", ""),
        ("defer {", "}"),
        ("if a {", "}"),
        ("\"{ ", " }\""),
    ];
    check_limit(shapes, 250, "256 levels");
}

#[test]
fn chains_are_limited() {
    check_limit(&[("", " + 1"), ("", ".a"), ("a ?? ", ""), ("if a {} else ", "")], 2000, "2048 links");
}

#[test]
fn errors_are_limited() {
    for piece in ["$ ", ") ", "\\\"\n", "fn 1\n"] {
        let count = check(&piece.repeat(5000)).len();
        assert!((1..=100).contains(&count), "{piece}: {count}");
    }
}
