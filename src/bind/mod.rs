//! The source files through which hosts call a library. docs/embedding-c.md has the ABI that they share.

mod c;
mod csharp;
mod python;
mod scope;
mod symbols;
mod wheel;

use anyhow::{Error, Result, bail};
use bide_passes::Interface;

use crate::cli::Language;
pub use python::{EXTENSION_SOURCES, extension_file};
pub use symbols::{assign_symbols, symbols};
pub use wheel::wheel;

/// A name and its contents.
pub type File = (String, Vec<u8>);

/// The root file's stem or the package's name, as the identifier that starts the library's symbols: `my_svc` for `my-svc.bide`.
pub fn library_name(stem: &str) -> Result<String> {
    let name = stem.replace(['-', '.', ' '], "_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || name.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
    {
        bail!(
            "a library is named after its file or package, and `{stem}` cannot start a C symbol; \
             rename the file to an ASCII letter followed by letters, digits, `_` or `-`"
        );
    }
    if ["bide", "mi"].contains(&name.split('_').next().unwrap_or_default()) {
        bail!(
            "a library cannot be named `{name}`, as symbols that start with `bide_` or `mi_` are the runtime's; rename the file"
        );
    }
    Ok(name)
}

pub fn shared_object(library: &str) -> String {
    format!("lib{library}.so")
}

/// The name and contents of the C header, and of the bindings for each of `languages`.
pub fn files(library: &str, interface: &Interface, languages: &[Language]) -> Result<Vec<File>> {
    let mut files = vec![(format!("{library}.h"), c::generate(library, interface))];
    if languages.contains(&Language::Python) {
        files.push((format!("{library}.py"), python::generate(library, interface)));
    }
    if languages.contains(&Language::Csharp) {
        let text = csharp::generate(library, interface).map_err(Error::msg)?;
        files.push((format!("{}.cs", csharp::class_name(library)), text));
    }
    Ok(files.into_iter().map(|(name, text)| (name, text.into_bytes())).collect())
}

/// Joins the items with commas.
fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
