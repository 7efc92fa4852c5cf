//! Builds the C libraries that stand in for parts of the system.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::running::outcome;

/// Compiles `source` into `folder`, and gives the path for `LD_PRELOAD`.
pub fn preloadable(source: &str, folder: &Path) -> PathBuf {
    let library = folder.join("mock.so");
    let mut clang = Command::new("clang-22");
    clang.current_dir(env!("CARGO_MANIFEST_DIR")).args(["-shared", "-fPIC", source, "-o"]).arg(&library);
    let (status, _, stderr) = outcome(&mut clang);
    assert_eq!(status, 0, "{stderr}");
    library
}
