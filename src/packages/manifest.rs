//! `bide.toml`. Every string that will reach a path or a command is checked here for its form.

use std::path::{Component, Path};
use std::sync::Arc;

use bide_syntax::FileId;
use bide_syntax::ast::ItemKind;

use super::document::{Document, Fault, Place, Table, Text};

pub const MANIFEST: &str = "bide.toml";

const FILE_FORM: &str = "a manifest is `[package]` and `name = \"app\"`, then perhaps `[dependencies]` and `[c]`; \
                         each key has a line, and each string is in quotes";
const DEPENDENCY_FORM: &str = "write `kit = { path = \"../kit\" }` or `kit = { git = \"URL\", tag = \"v1.0\" }`";
const C_FORM: &str = "write `libraries = [\"sqlite3\"]` or `sources = [\"c/shim.c\"]`";

/// The transports that only move data. Git has others, which run a command that the URL names.
pub const PROTOCOLS: [&str; 5] = ["https", "http", "ssh", "git", "file"];

#[derive(Default)]
pub struct Manifest {
    pub name: String,
    pub dependencies: Vec<Dependency>,
    pub libraries: Vec<Text>,
    pub sources: Vec<Text>,
}

#[derive(Clone)]
pub struct Dependency {
    /// The name by which it is imported.
    pub name: String,
    pub place: Place,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Path(Text),
    Git(Repository),
}

#[derive(Clone)]
pub struct Repository {
    pub url: Text,
    pub reference: Reference,
    /// The place of the reference, or of the URL if there is none.
    pub reference_place: Place,
    pub dir: Option<Text>,
}

/// Which commit of a repository is wanted.
#[derive(Clone, PartialEq)]
pub enum Reference {
    Tag(String),
    Branch(String),
    Rev(String),
    DefaultBranch,
}

impl Manifest {
    pub fn parse(document: &Arc<Document>) -> Result<Manifest, Fault> {
        document.read(FILE_FORM, |file| {
            file.allow(&["package", "dependencies", "c"])?;
            let package = file.table("package")?.ok_or_else(|| file.missing("[package]"))?;
            package.allow(&["name"])?;
            let name = package.required_text("name")?;
            if package_name(&name.value) != name.value {
                let help = format!("use letters, digits, `_` and `-`, as in `{}`", package_name(&name.value));
                return Err(name.place.fault("this cannot be the name of a package", help));
            }
            let mut manifest = Manifest { name: name.value, ..Manifest::default() };
            if let Some(table) = file.table("dependencies")?.map(|table| table.advising(DEPENDENCY_FORM)) {
                manifest.dependencies = table.keys().map(|name| dependency(&table, name)).collect::<Result<_, _>>()?;
            }
            if let Some(table) = file.table("c")?.map(|table| table.advising(C_FORM)) {
                table.allow(&["libraries", "sources"])?;
                (manifest.libraries, manifest.sources) = (table.texts("libraries")?, table.texts("sources")?);
            }
            manifest.libraries.iter().try_for_each(check_library)?;
            manifest.sources.iter().try_for_each(check_c_source)?;
            Ok(manifest)
        })
    }
}

/// Returns the nearest name to `text` that a package may have. It is also the name of the package's executable.
pub fn package_name(text: &str) -> String {
    let name = text.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_");
    if name.is_empty() || name.starts_with('-') { format!("app{name}") } else { name }
}

fn dependency(dependencies: &Table, name: &str) -> Result<Dependency, Fault> {
    let table = dependencies.table(name)?.expect("the name is one of the table's keys");
    if !can_be_imported(name) {
        return Err(table.place.fault(
            format!("a dependency cannot be named `{}`", name.escape_debug()),
            "choose a name that can follow `import`, other than `std`; it need not be the package's own",
        ));
    }
    table.allow(&["path", "git", "tag", "rev", "branch", "dir"])?;
    let source = match (table.text("path")?, table.text("git")?) {
        (Some(path), _) => match table.keys().find(|&key| key != "path") {
            Some(key) => {
                return Err(table.place_of(key).fault(format!("`{key}` cannot go with `path`"), DEPENDENCY_FORM));
            }
            None => Source::Path(path),
        },
        (None, Some(url)) => {
            check_url(&url)?;
            let (reference, place) = Reference::parse(&table)?;
            let dir = table.text("dir")?;
            dir.iter().try_for_each(|dir| check_inner(dir, "repository"))?;
            Source::Git(Repository { reference_place: place.unwrap_or(url.place.clone()), url, reference, dir })
        }
        (None, None) => return Err(table.place.fault(format!("`{name}` has no `path` or `git`"), DEPENDENCY_FORM)),
    };
    Ok(Dependency { name: name.to_owned(), place: table.place, source })
}

fn can_be_imported(name: &str) -> bool {
    let parse = bide_syntax::parse(FileId::default(), &format!("import {name}"));
    let is_named = |kind: &ItemKind| matches!(kind, ItemKind::Import(import) if import.path[0].name == name);
    name != "std" && parse.diagnostics.is_empty() && parse.ast.items.first().is_some_and(|item| is_named(&item.kind))
}

impl Reference {
    pub const KEYS: [&str; 3] = ["tag", "branch", "rev"];

    /// Reads the one of `KEYS` that a table has, and gives its place.
    pub fn parse(table: &Table) -> Result<(Reference, Option<Place>), Fault> {
        let mut keys = table.keys().filter(|key| Self::KEYS.contains(key));
        let Some(key) = keys.next() else { return Ok((Reference::DefaultBranch, None)) };
        if let Some(other) = keys.next() {
            return Err(table.place_of(other).fault(format!("`{other}` cannot go with `{key}`"), "keep one of them"));
        }
        let Text { value, place } = table.required_text(key)?;
        let reference = match key {
            "rev" if (4..=40).contains(&value.len()) && value.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                Reference::Rev(value.to_ascii_lowercase())
            }
            "rev" => {
                let help = "write 4 to 40 hexadecimal digits of one, or use `tag` or `branch` for a name";
                return Err(place.fault("`rev` must be a commit's hash", help));
            }
            _ if !is_plain(&value) => {
                return Err(place.fault(format!("this cannot be the name of a {key}"), "write it as git lists it"));
            }
            "tag" => Reference::Tag(value),
            _ => Reference::Branch(value),
        };
        Ok((reference, Some(place)))
    }

    /// Returns the key and the value that spell it in a file.
    pub fn entry(&self) -> Option<(&'static str, &str)> {
        match self {
            Reference::Tag(name) => Some(("tag", name)),
            Reference::Branch(name) => Some(("branch", name)),
            Reference::Rev(hash) => Some(("rev", hash)),
            Reference::DefaultBranch => None,
        }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.entry() {
            Some((key, value)) => write!(f, "{key} `{value}`"),
            None => f.write_str("default branch"),
        }
    }
}

/// Whether git takes this URL for a folder's path. It does unless a colon comes before the first slash.
pub fn is_folder(url: &str) -> bool {
    !url.split('/').next().is_some_and(|first| first.contains(':'))
}

/// Whether no command would take the text for an option.
fn is_plain(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('-') && !text.contains(char::is_control)
}

fn check_url(url: &Text) -> Result<(), Fault> {
    let text = url.value.as_str();
    // The host and the user become arguments of ssh.
    let is_host = |host: &str| host.split('@').all(|part| is_plain(part.trim_start_matches('[')));
    let is_known = is_folder(text)
        || match text.split_once(':').unwrap_or_default() {
            ("file", rest) if rest.starts_with("//") => true,
            (scheme, rest) if rest.starts_with("//") => {
                PROTOCOLS.contains(&scheme) && rest[2..].split('/').next().is_some_and(is_host)
            }
            (host, path) => is_host(host) && is_plain(path) && !path.starts_with(':'),
        };
    if is_plain(text) && is_known {
        return Ok(());
    }
    let help = "use `https://`, `http://`, `ssh://`, `git://`, `file://`, `user@host:path` or a folder's path";
    Err(url.place.fault("this is not a URL that a package can be fetched from", help))
}

/// Checks the spelling only. Whoever opens the path checks where its links lead.
fn check_inner(path: &Text, whole: &str) -> Result<(), Fault> {
    let descends = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
    if Path::new(&path.value).components().all(descends) {
        return Ok(());
    }
    let help = format!("write a path from the top of the {whole}, with no `..`");
    Err(path.place.fault(format!("this path is outside the {whole}"), help))
}

fn check_library(name: &Text) -> Result<(), Fault> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-+.".contains(letter);
    if is_plain(&name.value) && name.value.chars().all(is_allowed) {
        return Ok(());
    }
    Err(name.place.fault("this is not the name of a library", "for `libsqlite3.so`, write \"sqlite3\""))
}

fn check_c_source(path: &Text) -> Result<(), Fault> {
    check_inner(path, "package")?;
    // Clang passes a file's bare name on to itself, and reads options from a file whose name follows `@`.
    let is_file_name = |name: &str| is_plain(name) && !name.starts_with('@') && name.ends_with(".c");
    if is_plain(&path.value) && path.value.rsplit('/').next().is_some_and(is_file_name) {
        return Ok(());
    }
    Err(path.place.fault("this is not the name of a C file", "it must end in `.c`, and not start with `-` or `@`"))
}
