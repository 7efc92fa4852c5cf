//! Prints the syntax errors of the files given as arguments, and how fast they parse.

use std::time::Instant;

use bide_syntax::{FileId, Sources, parse, render};

fn main() -> std::io::Result<()> {
    let mut sources = Sources::default();
    let mut files = Vec::new();
    for path in std::env::args().skip(1) {
        let text = std::fs::read_to_string(&path)?;
        files.push(sources.add(path, text));
    }
    for &file in &files {
        for error in parse(file, sources.text(file)).diagnostics {
            eprintln!("{}", render(&error, &sources, false));
        }
    }
    let lines: usize = files.iter().map(|&file| sources.text(file).lines().count()).sum();
    let measure = |what: &str, work: &dyn Fn(FileId)| {
        let round = |_| {
            let start = Instant::now();
            files.iter().copied().for_each(work);
            start.elapsed()
        };
        let best = (0..200).map(round).min().unwrap_or_default();
        println!("{what}: {lines} lines in {best:?}, {:.2}M lines/s", lines as f64 / best.as_secs_f64() / 1e6);
    };
    measure("AST", &|file| drop(parse(file, sources.text(file))));
    measure("AST and lossless tree", &|file| drop(parse(file, sources.text(file)).tree.syntax()));
    Ok(())
}
