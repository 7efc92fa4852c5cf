//! What a build with `-g` needs from outside the program: the places of its sources, and the printers for gdb.

use std::env;
use std::path::{Path, PathBuf};

use bide_passes::SourcePaths;

use crate::cache::Cache;
use crate::cli::Settings;
use crate::embedded::{self, LIBRARY};
use crate::packages::Imports;

/// The name and the text of the script that an executable with variables carries.
#[cfg(feature = "llvm")]
pub const PRINTERS: (&str, &str) = ("bide-printers", include_str!("printers.py"));

/// The folder of the build, and that of the library's source. An executable for a debugger names both.
pub fn folders() -> (PathBuf, Option<PathBuf>) {
    (env::current_dir().unwrap_or_default(), Cache::open().library_folder(LIBRARY.digest))
}

/// Writes the library's source out if the build has `-g`. A failure loses only the view of that source, so it is ignored.
pub fn unpack_library(settings: &Settings) {
    if settings.debug
        && let (_, Some(folder)) = folders()
    {
        LIBRARY.files.iter().for_each(|(name, text)| _ = embedded::show(&folder.join(name), text));
    }
}

pub fn source_paths(imports: &Imports) -> SourcePaths {
    let ((folder, library), text) = (folders(), |path: &Path| path.display().to_string());
    let library = library.iter().flat_map(|folder| {
        LIBRARY.files.iter().map(move |(name, _)| (format!("std/{name}"), text(&folder.join(name))))
    });
    let imported = imports.paths().map(|(name, path)| (name.clone(), text(path))).filter(|(name, path)| name != path);
    // A trace shows what follows the dot, which is the name that any other build gives the file.
    SourcePaths { folder: text(&folder.join(".")), by_name: library.chain(imported).collect() }
}
