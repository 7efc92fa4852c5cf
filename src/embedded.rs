//! The source files that `build.rs` puts into the binary: `LIBRARY`, `RUNTIME` and `MIMALLOC`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use crate::output;

pub struct Bundle {
    /// Of all names and contents.
    pub digest: u128,
    /// Relative paths, with their contents.
    pub files: &'static [(&'static str, &'static str)],
}

include!(concat!(env!("OUT_DIR"), "/bundles.rs"));

impl Bundle {
    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        for (name, text) in self.files {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(path, text)?;
        }
        Ok(())
    }
}

/// Writes a file that an editor or a debugger will only read, unless it is there already. Gives `None` if that fails.
pub fn show(path: &Path, text: &str) -> Option<()> {
    if !fs::read(path).is_ok_and(|found| found == text.as_bytes()) {
        fs::create_dir_all(path.parent()?).and_then(|()| output::replace(path, &[text.as_bytes()], false)).ok()?;
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(0o444));
    }
    Some(())
}

/// Returns the module that holds a file of `LIBRARY`: `std.io` for `io.bide` and for `io/pipe.bide`. A file of the core
/// gives `None`, since it needs no import.
pub fn library_module(file: &str) -> Option<String> {
    let module = file.strip_suffix(".bide")?.split('/').next()?;
    (module != "core").then(|| format!("std.{module}"))
}
