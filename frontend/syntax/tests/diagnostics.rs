//! The rendered errors of each program in `errors/`, and rendering itself. `SNAPSHOTS=overwrite` updates the snapshots.

use std::path::Path;

use bide_syntax::{Diagnostic, Sources, Span, parse, render};

fn errors(name: &str, text: &str) -> String {
    let mut sources = Sources::default();
    let file = sources.add(name.into(), text.into());
    parse(file, text).diagnostics.iter().map(|error| render(error, &sources, false)).collect::<Vec<_>>().join("\n")
}

#[test]
fn snapshots() {
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/errors").read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "bide") {
            let (name, text) = (path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
            let rendered = errors(name, &text);
            assert_eq!(errors(name, &format!("\u{feff}{}", text.replace('\n', "\r\n"))), rendered, "with BOM and CRLF");
            snapbox::assert_data_eq!(rendered, snapbox::Data::read_from(&path.with_extension("stderr"), None).raw());
        }
    }
}

#[test]
fn a_long_line_is_cut_but_keeps_its_column() {
    let rendered = errors("a.bide", &format!("let A = [{}$, {}]", "\"é\", ".repeat(20_000), "1, ".repeat(20_000)));
    assert!(rendered.contains("a.bide:1:100010") && rendered.len() < 1000, "{rendered}");
}

#[test]
fn the_caret_lines_up_after_tabs() {
    let rendered = errors("a.bide", "fn f() {\n\t\tg($)\n}");
    let column = |symbol| rendered.lines().skip(1).find_map(|line| line.find(symbol)).unwrap();
    assert!(rendered.contains("a.bide:2:5") && column('$') == column('^'), "{rendered}");
}

#[test]
fn every_place_is_named() {
    let mut sources = Sources::default();
    let (a, b) = (sources.add("a b.bide".into(), "one two\n".into()), sources.add("é.bide".into(), "\nthree".into()));
    let error = Diagnostic::error(Span { file: a, start: 4, end: 7 }, "message")
        .related(Span { file: a, start: 0, end: 3 }, "same line")
        .related(Span { file: b, start: 1, end: 6 }, "other file");
    let rendered = render(&error, &sources, false);
    assert!(["a b.bide:1:5", "a b.bide:1:1", "é.bide:2:1"].iter().all(|place| rendered.contains(place)), "{rendered}");
    assert!(!rendered.contains('\x1b') && render(&error, &sources, true).contains('\x1b'));
}
