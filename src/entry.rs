//! Finds the root files that a command is meant for, when it is given a folder or nothing.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::CommandFactory;
use clap::error::ErrorKind;

use crate::cli::Command;
use crate::loader;
use crate::packages::{MANIFEST, package_folder, package_of};

const MAIN: &str = "main.bide";
const LIBRARY: &str = "lib.bide";

/// Returns the folder of the package that `given` stands for, or `None` if it stands for a file.
pub fn package(given: Option<&Path>) -> Result<Option<PathBuf>> {
    match given {
        Some(path) => Ok(path.is_dir().then(|| package_folder(path)).flatten()),
        None => package_folder(Path::new("")).map(Some).ok_or_else(|| {
            let message = format!("name a FILE, since there is no `{MANIFEST}` in this folder or above");
            Command::command().error(ErrorKind::MissingRequiredArgument, message).into()
        }),
    }
}

/// Returns the file that was given, or the package's `main.bide`. If `needs_main` is false, `lib.bide` may stand in.
pub fn root(given: Option<&Path>, needs_main: bool) -> Result<PathBuf> {
    let Some(folder) = package(given)? else { return Ok(given.expect("there is a package or a file").to_owned()) };
    let (main, library) = (folder.join(MAIN), folder.join(LIBRARY));
    match main.exists() {
        true => Ok(main),
        false if !needs_main && library.exists() => Ok(library),
        false => bail!("the package has no `{}`; write one, or name a FILE", main.display()),
    }
}

/// Returns what `bide check` starts from. A folder, or a package with no `main.bide`, stands for each of its files.
pub fn roots_to_check(given: Option<&Path>) -> Result<Vec<PathBuf>> {
    let folder = match (package(given)?, given) {
        (Some(_), Some(folder)) => folder.to_owned(),
        (Some(folder), None) if !folder.join(MAIN).exists() => folder,
        _ => return Ok(vec![root(given, true)?]),
    };
    let roots = roots_under(&folder)?;
    ensure!(!roots.is_empty(), "the package has no `.bide` file under `{}`", Path::new(".").join(folder).display());
    Ok(roots)
}

/// Returns the source files at or under `path`, outermost first. In a package, it leaves out those of other packages.
pub fn roots_under(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files = loader::source_files(&[if path == "" { ".".into() } else { path.to_owned() }])?;
    if let Some(own) = package_folder(path) {
        files.retain(|file| package_of(file).as_ref() == Some(&own));
    }
    files.sort_by_key(|file| file.components().count());
    Ok(files)
}
