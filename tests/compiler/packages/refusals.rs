//! Manifests that are malformed, or that would reach beyond their package.

use super::Workspace;
use crate::project::{HELLO, ends};

/// What follows `[dependencies]`, the line and column of the error, and a part of its message.
const DEPENDENCIES: &[(&str, &str, &str)] = &[
    (r#"kit = "1.0""#, "5:1", "`kit` must be a table"),
    (r#"kit = { path = 1 }"#, "5:9", "`path` must be a string"),
    (r#"kit = { paht = "x" }"#, "5:9", "unknown key `paht`"),
    (r#"kit = {}"#, "5:1", "has no `path` or `git`"),
    (r#"kit = { path = "x", git = "y" }"#, "5:21", "`git` cannot go with `path`"),
    (r#"kit = { git = "x", tag = "a", rev = "abcd" }"#, "5:31", "`rev` cannot go with `tag`"),
    (r#"kit = { path = "../absent" }"#, "5:16", "cannot be opened"),
    (r#"kit = { path = ".." }"#, "5:16", "has no `bide.toml`"),
    (r#"kit = { path = "." }"#, "5:1", "makes a cycle"),
    (r#"std = { path = "x" }"#, "5:1", "cannot be named `std`"),
    (r#"match = { path = "x" }"#, "5:1", "cannot be named `match`"),
    (r#""../up" = { path = "x" }"#, "5:1", "cannot be named `../up`"),
    (r#"kit = { git = "--upload-pack=true" }"#, "5:15", "not a URL"),
    (r#"kit = { git = "ext::true" }"#, "5:15", "not a URL"),
    (r#"kit = { git = "helper://x" }"#, "5:15", "not a URL"),
    (r#"kit = { git = "ssh://-V/x" }"#, "5:15", "not a URL"),
    (r#"kit = { git = "me@-V:x" }"#, "5:15", "not a URL"),
    (r#"kit = { git = "x\ny" }"#, "5:15", "not a URL"),
    (r#"kit = { git = "x", tag = "--all" }"#, "5:26", "cannot be the name of a tag"),
    (r#"kit = { git = "x", rev = "HEAD~1" }"#, "5:26", "must be a commit's hash"),
    (r#"kit = { git = "x", dir = "a/../.." }"#, "5:26", "outside the repository"),
    (r#"kit = { git = "x", dir = "/" }"#, "5:26", "outside the repository"),
    ("[c]\nsources = \"a.c\"", "6:1", "a list of strings"),
    ("[c]\nsources = [\"../a.c\"]", "6:12", "outside the package"),
    ("[c]\nsources = [\"/a.c\"]", "6:12", "outside the package"),
    ("[c]\nsources = [\"-fplugin=a.c\"]", "6:12", "not the name of a C file"),
    ("[c]\nsources = [\"c/@options.c\"]", "6:12", "not the name of a C file"),
    ("[c]\nsources = [\"a.o\"]", "6:12", "not the name of a C file"),
    ("[c]\nlibraries = [\"-plugin\"]", "6:14", "not the name of a library"),
    ("[c]\nlibraries = [\":../a.so\"]", "6:14", "not the name of a library"),
    ("[c]\nflags = []", "6:1", "unknown key `flags`"),
];

/// The same for whole files.
const FILES: &[(&[u8], &str, &str)] = &[
    (b"", "1:1", "`[package]` is missing"),
    (b"\n[package]", "2:2", "`name` is missing"),
    (b"\xef\xbb\xbf[package]\r\nname = \xc3\xa9", "2:8", "not valid TOML"),
    (b"[package]\nname = \"a\"\nname = \"b\"\n", "3:1", "not valid TOML"),
    (b"[package]\nname = \"../up\"\n", "2:8", "cannot be the name of a package"),
    (b"[package]\nname = \"caf\xe9\"\n", "2:12", "UTF-8"),
];

#[test]
fn a_bad_manifest_is_refused_with_its_line_and_a_fix() {
    let work = Workspace::new();
    work.write("app/main.bide", HELLO);
    // With no git to be found, none of these can be tried even if its guard were to fail.
    let no_git = work.only_tools(&[]);
    let is_refused = |place: &str, message: &str| {
        work.refuses(work.bide("check").env("PATH", &no_git), &[&format!("bide.toml:{place}"), message, "help: "]);
    };
    for (text, place, message) in DEPENDENCIES {
        work.package("app", text);
        is_refused(place, message);
    }
    for (text, place, message) in FILES {
        work.write("app/bide.toml", text);
        is_refused(place, message);
    }
    work.package("app", "kit = 1");
    let error: serde_json::Value =
        serde_json::from_str(&ends(&mut work.bide("run --message-format json"), 1).0).unwrap();
    assert_eq!((error["file"].as_str(), error["line"].as_u64()), (Some("bide.toml"), Some(5)));
    work.write("app/other.bide", HELLO);
    assert_eq!(ends(&mut work.bide("test"), 1).1.matches("must be a table").count(), 1);
}
