//! Any text goes through the parser, the formatter and the checker, and if they accept it, on to the low-level IR.
//!
//! `fuzz/run` starts it. A panic, a hang, or malformed IR is a fault.

#![no_main]

use std::sync::LazyLock;
use std::{fs, thread};

use bide_passes::{Goal, Inspection, Optimisations, Options, Timings};
use bide_syntax::FileId;
use bide_types::Loader;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use walkdir::WalkDir;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// As in the compiler.
const STACK_BYTES: usize = 256 << 20;

static LIBRARY: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../std/");
    let files = WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let sources = files.filter(|path| path.extension().is_some_and(|extension| extension == "bide"));
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(folder).unwrap().display().to_string();
        (&*name.leak(), &*fs::read_to_string(path).unwrap().leak())
    };
    sources.map(read).collect()
});

struct OneFile;

impl Loader for OneFile {
    fn library(&self) -> &[(&'static str, &'static str)] {
        &LIBRARY
    }

    fn read(&mut self, _: &str) -> Result<String, String> {
        Err("there is one file".into())
    }
}

fn compile(text: &str) {
    match bide_format::format(FileId(0), text) {
        Ok(formatted) => assert_eq!(bide_format::format(FileId(0), &formatted).ok().as_ref(), Some(&formatted)),
        // Loading the library takes most of the time, so little of it is spent on text that does not parse.
        Err(_) if !text.len().is_multiple_of(4) => return,
        Err(_) => {}
    }
    let (program, timings) = (bide_types::load("main.bide".into(), text.into(), &mut OneFile), &mut Timings::default());
    let inspection = Inspection { verifies: true, ..Inspection::default() };
    match bide_passes::check(&program, Goal::Check, Optimisations::ALL, inspection, timings) {
        Ok(checked) => {
            let options = Options {
                optimisations: Optimisations::ALL,
                thorough: text.len().is_multiple_of(2),
                ..Options::default()
            };
            checked.lower(options, timings);
        }
        Err(errors) => errors.iter().for_each(|error| drop(bide_syntax::render(error, &program.sources, false))),
    }
}

fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes).into_owned();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || compile(&text)).unwrap().join().unwrap();
});

// A changed byte seldom gets past the parser, so most changes are to whole words and lines.
fuzz_mutator!(|bytes: &mut [u8], size: usize, room: usize, seed: u32| {
    let (mut random, text) = (fastrand::Rng::with_seed(seed.into()), String::from_utf8_lossy(&bytes[..size]));
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let by_word = random.bool();
    let mut pieces: Vec<&[u8]> = match by_word {
        true => text.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b)).collect(),
        false => text.split_inclusive('\n').map(str::as_bytes).collect(),
    };
    if pieces.len() < 2 || random.u8(..4) == 0 {
        return fuzzer_mutate(bytes, size, room);
    }
    let (to, from) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
    match random.u8(..3) {
        // Words and what lies between them alternate.
        _ if by_word => pieces[to] = pieces[(from & !1 | to & 1).min(pieces.len() - 1)],
        0 => pieces.insert(to, pieces[from]),
        1 => pieces.swap(to, from),
        _ => _ = pieces.remove(to),
    }
    let changed = pieces.concat();
    let length = changed.len().min(room);
    bytes[..length].copy_from_slice(&changed[..length]);
    length
});
