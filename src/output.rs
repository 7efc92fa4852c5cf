//! Writes what a build made. A file appears whole or not at all, and never in place of a source file.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::loader;

pub const TEMPORARY_PREFIX: &str = ".bide-partial-";

pub enum Destination {
    Stdout,
    /// A device or a pipe, which renaming would replace.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// No path means standard output.
    pub fn new(path: Option<PathBuf>, sources: &[PathBuf]) -> Result<Destination> {
        let Some(path) = path else { return Ok(Destination::Stdout) };
        let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
        // Writing through a link changes the file that it names.
        let real = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
        let is_source = loader::is_source(&real)
            || identity(&path).is_some_and(|output| sources.iter().any(|source| identity(source) == Some(output)));
        if is_source {
            bail!("the output `{}` would overwrite a source file; name another with `-o`", path.display());
        }
        match fs::metadata(&path) {
            Ok(found) if found.is_dir() => bail!("the output `{}` is a folder; name a file with `-o`", path.display()),
            Ok(found) if !found.is_file() => Ok(Destination::Stream(path)),
            _ => Ok(Destination::File(real)),
        }
    }

    pub fn write(&self, bytes: &[u8], executable: bool) -> Result<()> {
        let (written, path) = match self {
            Destination::Stdout => (io::stdout().write_all(bytes), Path::new("standard output")),
            Destination::Stream(path) => (fs::write(path, bytes), path.as_path()),
            Destination::File(path) => (replace(path, &[bytes], executable), path.as_path()),
        };
        match written {
            // The reader, such as `head`, has all that it wants.
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.with_context(|| format!("cannot write `{}`", path.display())),
        }
    }
}

pub fn check_folder(folder: &Path) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        bail!("the output `{}` is a file, but a library is several; name a folder with `-o`", folder.display());
    }
    Ok(())
}

/// No file appears until all of them have been written.
pub fn write_folder(folder: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make the folder `{}`", folder.display()))?;
    let failure = |path: &Path| format!("cannot write `{}`", path.display());
    let mut written = Vec::new();
    for (name, bytes) in files {
        let path = folder.join(name);
        if path.is_dir() {
            bail!("{}: it is a folder", failure(&path));
        }
        written.push((write_beside(&path, &[bytes], name.ends_with(".so")).with_context(|| failure(&path))?, path));
    }
    written.into_iter().try_for_each(|(file, path)| file.persist(&path).map(drop).with_context(|| failure(&path)))
}

/// Replaces the contents of a file that exists, keeping its permissions and any link to it.
pub fn rewrite(path: &Path, bytes: &[u8]) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let real = fs::canonicalize(path)?;
        let permissions = fs::metadata(&real)?.permissions();
        if permissions.readonly() {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let file = write_beside(&real, &[bytes], false)?;
        file.as_file().set_permissions(permissions)?;
        Ok(file.persist(real).map(drop)?)
    };
    attempt().with_context(|| format!("cannot write `{}`", path.display()))
}

/// As one word of a shell's command.
pub fn quoted(text: impl ToString) -> String {
    let text = text.to_string().replace('\0', "");
    shlex::try_quote(&text).expect("only a NUL is refused").into_owned()
}

/// Writes the parts to a temporary file beside `path`, and renames it.
pub fn replace(path: &Path, parts: &[&[u8]], executable: bool) -> io::Result<()> {
    write_beside(path, parts, executable)?.persist(path)?;
    Ok(())
}

fn write_beside(path: &Path, parts: &[&[u8]], executable: bool) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(if executable { 0o777 } else { 0o666 });
    let temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .permissions(permissions)
        .tempfile_in(path.parent().unwrap_or(path));
    // The cause alone, without the temporary's random name.
    let mut temporary = temporary.map_err(|cause| cause.kind())?;
    parts.iter().try_for_each(|part| temporary.write_all(part))?;
    Ok(temporary)
}
