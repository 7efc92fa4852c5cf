//! The C libraries behind some modules of `std`. A program links only those whose functions it reaches.

use anyhow::anyhow;

use crate::cli::Settings;
use crate::target::Target;

pub struct SystemLibrary {
    /// The folder of `std` whose files declare the library's functions.
    module: &'static str,
    /// As `-l` takes them.
    pub names: &'static [&'static str],
    /// The Debian package that has them, for dynamic and for static linking.
    package: &'static str,
}

/// A library comes before those that it needs.
const ALL: &[SystemLibrary] = &[
    SystemLibrary { module: "tls", names: &["ssl", "crypto"], package: "libssl-dev" },
    SystemLibrary { module: "crypto", names: &["crypto"], package: "libssl-dev" },
    SystemLibrary { module: "gzip", names: &["z"], package: "zlib1g-dev" },
    SystemLibrary { module: "regex", names: &["pcre2-8"], package: "libpcre2-dev" },
];

/// Returns the libraries that a program needs if it calls C functions which are declared in these files of `std`.
pub fn needed_by(files: &[&str]) -> Vec<&'static SystemLibrary> {
    let is_reached = |module| files.iter().any(|file| file.split('/').nth(1) == Some(module));
    ALL.iter().filter(|library| is_reached(library.module)).collect()
}

/// Names the package to install, if the linker has failed for want of one of `libraries`.
pub fn explain(error: anyhow::Error, libraries: &[&SystemLibrary], settings: &Settings) -> anyhow::Error {
    let said = format!("{error:#}");
    let mut names = libraries.iter().flat_map(|library| library.names.iter().map(move |name| (library, name)));
    let Some((SystemLibrary { module, package, .. }, name)) =
        names.find(|it| said.contains(&format!("library `{}`", it.1)))
    else {
        return error;
    };
    let (target, architecture) = (settings.target, settings.target.debian_architecture());
    let remedy = if target == Target::host() {
        format!("install the package {package}")
    } else {
        format!("run `dpkg --add-architecture {architecture}`, and install the package {package}:{architecture}")
    };
    anyhow!("`std.{module}` needs the C library `lib{name}` for {target}, which is missing; {remedy}")
}
