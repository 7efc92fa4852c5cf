//! Loads a program with the real library, for the tests of the middle end.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use bide_types::{Loader, Program, load};

/// The name and text of each file of `std/`.
pub static LIBRARY: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../std");
    let (mut files, mut folders) = (Vec::new(), vec![root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "bide") {
                let name = path.strip_prefix(&root).unwrap().display().to_string();
                files.push((&*name.leak(), &*fs::read_to_string(path).unwrap().leak()));
            }
        }
    }
    files.sort();
    files
});

struct Files<'a>(&'a [(&'static str, &'static str)]);

impl Loader for Files<'_> {
    fn library(&self) -> &[(&'static str, &'static str)] {
        self.0
    }

    fn read(&mut self, _: &str) -> Result<String, String> {
        Err("no such file".into())
    }
}

pub fn load_with(library: &[(&'static str, &'static str)], text: &str) -> Program {
    load("root.bide".into(), text.into(), &mut Files(library))
}
