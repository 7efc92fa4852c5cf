//! Reads a program's files for the front end.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bide_syntax::{Sources, Span};
use bide_types::{Loader, ModuleFile, Program, Unresolved};
use walkdir::{DirEntry, WalkDir};

use crate::cache;
use crate::embedded::LIBRARY;
use crate::packages::Imports;

/// Places in a file are 32-bit offsets, and a device such as `/dev/zero` never ends.
const MAX_FILE_MB: u64 = 256;

/// A file that was read, with a digest of its text, or `None` if that failed.
pub type Import = (PathBuf, Option<u128>);

pub fn import(path: &Path, text: &Result<String>) -> Import {
    (path.to_owned(), text.as_ref().ok().map(|text| cache::digest(text.as_bytes())))
}

/// Returns the digest that `import` would give a file now. The file need not be text.
pub fn digest_of(path: &Path) -> Option<u128> {
    path.is_file().then(|| fs::read(path).ok()).flatten().map(|bytes| cache::digest(&bytes[..]))
}

pub fn are_current(imports: &[Import]) -> bool {
    imports.iter().all(|(path, digest)| digest_of(path) == *digest)
}

/// `text` is that of `root`. The program has the tests of the root's package only.
pub fn load(root: &Path, text: String, imports: &mut Imports) -> Program {
    let mut program = bide_types::load(root.display().to_string(), text, &mut Files(imports));
    let tests = program.tests.iter().copied();
    program.tests = tests.filter(|&test| !imports.is_dependency(&program, program.functions[test].span.file)).collect();
    program
}

/// Like `read`, but refuses a pipe, which could make it wait for ever.
pub fn read_file(path: &Path) -> Result<String> {
    if path.exists() && !path.is_file() {
        bail!("`{}` is not a file", path.display());
    }
    read(path)
}

pub fn read(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let text = File::open(path).map_err(Into::into).and_then(|file| read_text(file, &name));
    text.with_context(|| format!("cannot read `{name}`"))
}

pub const STANDARD_INPUT: &str = "<stdin>";

pub fn read_standard_input() -> Result<String> {
    read_text(std::io::stdin(), STANDARD_INPUT).context("cannot read standard input")
}

/// Each path that is a file, and the `.bide` files under each folder, hidden ones apart.
pub fn source_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !is_hidden(entry);
    let mut files = Vec::new();
    for path in paths {
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible) {
            let entry = entry.map_err(|error| match (error.path(), error.io_error()) {
                (Some(place), Some(cause)) => anyhow!("cannot read `{}`: {cause}", place.display()),
                _ => error.into(),
            })?;
            if (entry.depth() == 0 || is_source(entry.path())) && !entry.path().is_dir() {
                files.push(entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned());
            }
        }
    }
    Ok(files)
}

/// Whether the path has the extension of a source file.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "bide")
}

pub fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// Tells files apart, however their paths are spelt.
pub fn identity(file: &Path) -> PathBuf {
    fs::canonicalize(file).unwrap_or_else(|_| file.to_owned())
}

pub struct Files<'a>(pub &'a mut Imports);

impl Loader for Files<'_> {
    fn library(&self) -> &[(&'static str, &'static str)] {
        LIBRARY.files
    }

    fn wants_whole_core(&self) -> bool {
        false
    }

    fn locate(&mut self, importer: &str, path: &[&str]) -> Result<ModuleFile, Unresolved> {
        self.0.locate(importer, path)
    }

    fn read(&mut self, name: &str) -> Result<String, String> {
        let path = self.0.path(name).to_owned();
        let text = read(&path);
        self.0.packages.read.push(import(&path, &text));
        text.map_err(|error| format!("{error:#}"))
    }
}

fn read_text(source: impl Read, name: &str) -> Result<String> {
    let limit = MAX_FILE_MB << 20;
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        bail!("a source file may hold at most {MAX_FILE_MB} MB");
    }
    String::from_utf8(bytes).or_else(|error| {
        let at = error.utf8_error().valid_up_to();
        let mut sources = Sources::default();
        let file = sources.add(name.to_owned(), String::from_utf8_lossy(&error.as_bytes()[..at]).into_owned());
        bail!("invalid UTF-8 at {}", sources.location(Span { file, start: at as u32, end: at as u32 }))
    })
}
