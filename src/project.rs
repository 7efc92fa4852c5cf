//! `bide new`: starts a package.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};

use crate::packages::{MANIFEST, package_name};
use crate::{doc, output};

const MAIN: &str = r#"fn greeting(name: str) -> str {
    sleep(ms(10))
    "Hello, {name}!"
}

fn main() {
    let task = spawn greeting("world")
    print(await task)
}

test "greets by name" {
    assert_eq(greeting("Ada"), "Hello, Ada!")
}
"#;

pub fn new(folder: &Path) -> Result<()> {
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        bail!("`{}` exists already; name a new or empty folder", folder.display());
    }
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let name = package_name(&whole.file_name().unwrap_or_default().to_string_lossy());
    let files = [
        (MANIFEST, format!("[package]\nname = \"{name}\"\n")),
        ("main.bide", MAIN.to_owned()),
        (".gitignore", format!("/{name}\n/main\n/{}\n", doc::FOLDER)),
    ];
    output::write_folder(folder, &files.map(|(name, text)| (name.to_owned(), text.into_bytes())))?;
    let word = output::quoted(folder.display());
    let _ = writeln!(io::stdout(), "Made the package `{name}`. Try:\n  bide run {word}\n  bide test {word}");
    Ok(())
}
