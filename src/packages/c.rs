//! Compiles the C sources of a program's packages, and keeps the objects in the cache.
//!
//! Only the compiler can tell which headers a source includes. So an entry lists the files that went into it, and is
//! good while those are unchanged.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::document::Text;
use super::{Package, Packages, paths};
use crate::cache::Cache;
use crate::cli::Settings;
use crate::loader::{self, Import};
use crate::toolchain::{self, Clang};

/// What the packages add to a link.
#[derive(Default)]
pub struct Native {
    /// Each object comes with a name for the linker's messages.
    pub objects: Vec<(String, Vec<u8>)>,
    libraries: Vec<Text>,
    /// The sources and headers of the objects.
    pub read: Vec<Import>,
}

struct Object {
    bytes: Vec<u8>,
    read: Vec<Import>,
}

impl Native {
    pub fn build(packages: &Packages, settings: &Settings) -> Result<Native> {
        let (mut native, mut sources) = (Native::default(), Vec::new());
        for (index, package) in packages.list.iter().enumerate() {
            native.libraries.extend(package.manifest.libraries.iter().cloned());
            for source in &package.manifest.sources {
                let name = packages.name_of(index, &package.folder.join(paths::tidy(source.value.as_ref())));
                sources.push((format!("/<c>/{name}.o"), package, source));
            }
        }
        let objects: Vec<_> =
            sources.par_iter().map(|(_, package, source)| object(package, source, settings)).collect();
        for ((name, ..), object) in sources.into_iter().zip(objects) {
            let Object { bytes, read } = object?;
            native.read.extend(read);
            if native.objects.iter().all(|(known, _)| *known != name) {
                native.objects.push((name, bytes));
            }
        }
        Ok(native)
    }

    pub fn libraries(&self) -> impl Iterator<Item = &String> {
        self.libraries.iter().map(|library| &library.value)
    }

    /// Points at the manifest, if the linker has failed for want of a library that one names.
    pub fn explain(&self, error: anyhow::Error, settings: &Settings) -> anyhow::Error {
        let said = format!("{error:#}");
        let missing = self.libraries.iter().find(|library| said.contains(&format!("library `{}`", library.value)));
        let Some(Text { value: name, place }) = missing else { return error };
        let help = format!("install the development package of `lib{name}`, or name its folder with `-L`");
        place.fault(format!("cannot find the C library `{name}` for {}", settings.target), help).into()
    }
}

fn object(package: &Package, source: &Text, settings: &Settings) -> Result<Object> {
    let fault = |what: &str, help| source.place.fault(format!("`{}` {what}", source.value), help);
    let real = fs::canonicalize(package.real.join(&source.value)).ok().filter(|real| real.is_file());
    let real = real.ok_or_else(|| fault("is not a file", "name a C file by its path from this file's folder"))?;
    if !real.starts_with(&package.real) {
        return Err(fault("leads outside the package", "put the file itself in the package, in place of a link").into());
    }
    let clang = Clang::find(settings)?;
    let mut command = clang.command();
    command.current_dir(&package.real).args(toolchain::OBJECT_FLAGS).args(settings.debug.then_some("-g"));
    command.args(["-iquote", ".", "-MD", "-MT", "object", "-o", "-", "-c"]).arg(Path::new(".").join(&source.value));

    let entry = Cache::open().c_entry((&clang, format!("{command:?}")));
    if let Some((read, bytes)) = entry.read_described::<Vec<Import>>().filter(|(read, _)| loader::are_current(read)) {
        return Ok(Object { bytes, read });
    }
    let (rule, started) = (tempfile::NamedTempFile::new().context("cannot make a temporary file")?, SystemTime::now());
    let compiled = toolchain::run(command.arg("-MF").arg(rule.path())).map_err(|cause| {
        let what = format!("cannot be compiled for {}", settings.target);
        fault(&what, "mend the C, or install the headers that it includes").note(format!("{cause:#}"))
    })?;
    let describe = |file: PathBuf| {
        let path = package.real.join(file);
        // A file that was written meanwhile gets no digest, so that the next build takes it for changed.
        let was_written = |time| started < time && time <= SystemTime::now();
        let digest =
            loader::digest_of(&path).filter(|_| !path.metadata().and_then(|it| it.modified()).is_ok_and(was_written));
        (path, digest)
    };
    let files = prerequisites(&fs::read(rule.path())?);
    let read: Vec<Import> = [rivals(&files), files].concat().into_iter().map(describe).collect();
    entry.write_described(&read, &compiled.stdout);
    Ok(Object { bytes: compiled.stdout, read })
}

/// Returns the places where a new header would hide one that was found from the package's folder.
fn rivals(files: &[PathBuf]) -> Vec<PathBuf> {
    let own = || files.iter().filter(|file| file.is_relative());
    let folders: BTreeSet<&Path> = own().filter_map(|file| file.parent()).collect();
    folders.into_iter().flat_map(|folder| own().skip(1).map(|header| folder.join(header))).collect()
}

/// Returns the files of a rule for `make`, in which a backslash guards a space, a `#` or a newline, and `$` is doubled.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let text = String::from_utf8_lossy(rule).replace("\\\n", " ").replace("\\ ", "\0");
    let unescape = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$").into();
    text.split([' ', '\n']).filter(|word| !word.is_empty()).skip(1).map(unescape).collect()
}
