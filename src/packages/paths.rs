//! Finds the package of a file, and spells paths as the user would.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::manifest::MANIFEST;

/// Returns the nearest folder with a manifest, at or above `start`. The current folder is the empty path.
pub fn package_folder(start: &Path) -> Option<PathBuf> {
    let mut folder: PathBuf = start.components().filter(|&part| part != Component::CurDir).collect();
    while !folder.join(MANIFEST).is_file() {
        match folder.components().next_back() {
            Some(Component::Normal(_)) => _ = folder.pop(),
            _ if real(&folder).ok()?.parent().is_none() => return None,
            _ => folder.push(".."),
        }
    }
    Some(folder)
}

/// Returns the folder of the package that a file belongs to.
pub fn package_of(file: &Path) -> Option<PathBuf> {
    package_folder(file.parent()?)
}

/// Returns the absolute path with no link in it.
pub fn real(path: &Path) -> std::io::Result<PathBuf> {
    fs::canonicalize(Path::new(".").join(path))
}

/// Removes each `.`, and each `..` with the name before it, without asking where links lead.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => _ = tidied.pop(),
            _ => tidied.push(part),
        }
    }
    tidied
}

/// Returns the way from one absolute, tidy path to another.
pub fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(ours, theirs)| ours == theirs).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}
