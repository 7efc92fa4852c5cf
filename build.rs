//! Embeds the library, the runtime's source and mimalloc's, so that the binary needs no files beside it.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3Default;

fn main() {
    let folder = |variable| PathBuf::from(env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")));
    let root = folder("CARGO_MANIFEST_DIR");
    let mimalloc = folder("DEP_MIMALLOC_INCLUDE_DIR").parent().expect("the headers lie inside the source").to_owned();
    println!("cargo::rerun-if-changed=std");
    println!("cargo::rerun-if-changed=runtime-c");

    let library = bundle("LIBRARY", &root.join("std"), &["bide"]);
    let runtime = bundle("RUNTIME", &root.join("runtime-c"), &["c", "h"]);
    let mimalloc = bundle("MIMALLOC", &mimalloc, &["c", "h"]);
    fs::write(folder("OUT_DIR").join("bundles.rs"), library + &runtime + &mimalloc).expect("cannot write to OUT_DIR");
}

/// The Rust source of a `Bundle` of the files under `folder` that have one of `extensions`.
fn bundle(name: &str, folder: &Path, extensions: &[&str]) -> String {
    let mut files = String::new();
    let mut digest = Xxh3Default::new();
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let path = entry.expect("cannot list the files to embed").into_path();
        if extensions.iter().any(|wanted| path.extension().is_some_and(|found| found == *wanted)) {
            let relative = path.strip_prefix(folder).expect("a walk stays inside its folder");
            let text = fs::read_to_string(&path).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
            digest.update(format!("{relative:?}\0{text}\0").as_bytes());
            writeln!(files, "({relative:?}, include_str!({path:?})),").expect("a string takes any text");
        }
    }
    format!("pub static {name}: Bundle = Bundle {{ digest: {}, files: &[\n{files}] }};\n", digest.digest128())
}
