//! Puts the pages of a reference in a folder, in place of those of an earlier one.
//!
//! Each page's first line says that `bide doc` wrote it. No other file is ever replaced or removed.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::output::TEMPORARY_PREFIX;

/// This is more than the first line of any page.
const SIGNATURE_BYTES: u64 = 512;

/// No page appears until all of them have been written.
pub fn write(folder: &Path, pages: &[(String, String)]) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        bail!("the output `{}` is a file, but a reference is several; name a folder with `-o`", folder.display());
    }
    for (name, _) in pages {
        let path = folder.join(name);
        if path.symlink_metadata().is_ok() && !is_ours(folder, name) {
            bail!("`{}` was not written by `bide doc`; move it, or name another folder with `-o`", path.display());
        }
    }
    let failure = || format!("cannot write into the folder `{}`", folder.display());
    fs::create_dir_all(folder).with_context(failure)?;
    // The cause alone, without the temporary's random name.
    let staging = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(folder);
    let staging = staging.map_err(|cause| std::io::Error::from(cause.kind())).with_context(failure)?;
    let staged = |name: &str| staging.path().join(name);
    pages.iter().try_for_each(|(name, text)| fs::write(staged(name), text)).with_context(failure)?;
    pages.iter().try_for_each(|(name, _)| fs::rename(staged(name), folder.join(name))).with_context(failure)?;

    let current: HashSet<&str> = pages.iter().map(|(name, _)| name.as_str()).collect();
    for found in fs::read_dir(folder).with_context(failure)? {
        let found = found.with_context(failure)?;
        if found.file_name().to_str().is_some_and(|name| !current.contains(name) && is_ours(folder, name)) {
            fs::remove_file(found.path()).with_context(|| format!("cannot remove `{}`", found.path().display()))?;
        }
    }
    Ok(())
}

fn is_ours(folder: &Path, name: &str) -> bool {
    let (path, mut start) = (folder.join(name), Vec::new());
    // Opening a pipe could wait for ever.
    path.symlink_metadata().is_ok_and(|found| found.is_file())
        && File::open(path).and_then(|file| file.take(SIGNATURE_BYTES).read_to_end(&mut start)).is_ok()
        && bide_doc::is_generated(name, &start)
}
