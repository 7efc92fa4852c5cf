//! Reads a program's files for the front end.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bide_syntax::{Sources, Span};
use bide_types::{Loader, Program};

use crate::cache;
use crate::embedded::LIBRARY;

/// Places in a file are 32-bit offsets, and a device such as `/dev/zero` never ends.
const MAX_FILE_MB: u64 = 256;

/// A file that was read, with a digest of its text, or `None` if that failed.
pub type Import = (PathBuf, Option<u128>);

/// `text` is that of `root`.
pub fn load(root: &Path, text: String) -> (Program, Vec<Import>) {
    let mut files = Files { folder: root.parent().unwrap_or(root), read: Vec::new() };
    let program = bide_types::load(root.display().to_string(), text, &mut files);
    (program, files.read)
}

pub fn read(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    read_text(path, &name).with_context(|| format!("cannot read `{name}`"))
}

/// The file that `import a.b` reads, in a program whose root file is in `folder`.
pub fn module_path(folder: &Path, names: &[&str]) -> PathBuf {
    folder.join(names.join("/") + ".bide")
}

struct Files<'a> {
    /// That of the root file, from which imports start.
    folder: &'a Path,
    read: Vec<Import>,
}

impl Loader for Files<'_> {
    fn library(&self) -> &[(&'static str, &'static str)] {
        LIBRARY.files
    }

    fn module(&mut self, path: &[&str]) -> Result<(String, String), String> {
        let path = module_path(self.folder, path);
        let (name, text) = (path.display().to_string(), read(&path));
        self.read.push((path, text.as_ref().ok().map(cache::digest)));
        Ok((name, text.map_err(|error| format!("{error:#}"))?))
    }
}

fn read_text(path: &Path, name: &str) -> Result<String> {
    let limit = MAX_FILE_MB << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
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
