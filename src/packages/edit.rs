//! `bide add` and `bide update`. Neither writes a file until every dependency has been found.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use toml_edit::{DocumentMut, InlineTable, Item, RawString, Table};

use super::document::{Document, set};
use super::lock::{LOCK, Lock, Request};
use super::manifest::{self, Dependency, MANIFEST, Manifest, Source};
use super::pins::Access;
use super::{Packages, paths};
use crate::cli::Addition;
use crate::output::{self, Destination};
use crate::{loader, packages};

pub fn add(addition: &Addition) -> Result<()> {
    let folder = current_package()?;
    let (path, text) = (folder.join(MANIFEST), loader::read_file(&folder.join(MANIFEST))?);
    let document = Document::new(path.clone(), path.display().to_string(), &text);
    Manifest::parse(&document)?;

    // The user gives a path from the current folder, and the manifest holds one from its own.
    let (here, there) = (paths::real(Path::new(""))?, paths::real(&folder)?);
    let rebased = |path: &String| match Path::new(path).is_relative() && here != there {
        true => paths::relative(&there, &paths::tidy(&here.join(path))).display().to_string(),
        false => path.clone(),
    };
    let url = addition.git.as_ref().map(|url| if manifest::is_folder(url) { rebased(url) } else { url.clone() });
    let Addition { name, tag, branch, rev, dir, .. } = addition;
    let keys = ["path", "git", "tag", "branch", "rev", "dir"];
    let values = [&addition.path.as_ref().map(rebased), &url, tag, branch, rev, dir].map(Clone::clone);
    let entry: InlineTable = keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))).collect();

    let mut is_new = true;
    let text = document.edited(|file| {
        is_new = file.get("dependencies").and_then(|all| all.get(name)).is_none();
        put_dependency(file, name, entry)
    });
    let mut packages = Packages::resolve(&folder, Access::Update(Vec::new()), Some(text.clone()));
    packages.first_fault()?;
    output::rewrite(&path, text.as_bytes())?;
    packages.pins.save()?;
    let done = if is_new { format!("Added {name} to") } else { format!("Changed {name} in") };
    say([vec![format!("{done} {}", path.display())], packages.pins.changes()].concat())
}

fn put_dependency(file: &mut DocumentMut, name: &str, entry: InlineTable) {
    let dependencies = file.entry("dependencies").or_insert_with(toml_edit::table);
    let dependencies = dependencies.as_table_like_mut().expect("the manifest has been checked");
    match dependencies.get_mut(name) {
        // A dependency that has a line for each key keeps that form, and the comments on those lines.
        Some(Item::Table(table)) => {
            let removed = table.iter().map(|(key, _)| key).filter(|key| !entry.contains_key(key));
            let comments: String = removed.map(|key| comments_of(table, key)).collect();
            table.retain(|key, _| entry.contains_key(key));
            entry.iter().for_each(|(key, value)| set(table, key, value.clone()));
            if let Some((mut first, _)) = table.iter_mut().next() {
                let own = first.leaf_decor().prefix().and_then(RawString::as_str).unwrap_or_default().to_owned();
                first.leaf_decor_mut().set_prefix(comments + &own);
            }
        }
        _ => set(dependencies, name, entry),
    }
}

/// Returns the comments above a key and beside its value, a line each.
fn comments_of(table: &Table, key: &str) -> String {
    let above = table.key(key).and_then(|key| key.leaf_decor().prefix());
    let beside = table.get(key).and_then(Item::as_value).and_then(|value| value.decor().suffix());
    let lines = [above, beside].into_iter().flatten().filter_map(RawString::as_str).flat_map(str::lines);
    lines.map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

/// Pins the dependencies of these names afresh, or all of them if there are no names.
pub fn update(names: &[String]) -> Result<()> {
    let folder = current_package()?;
    let (lock, before) = (Lock::read(&folder)?, Packages::resolve(&folder, Access::Offline, None));
    let is_named = |name: &String| names.is_empty() || names.contains(name);
    // An entry of the lock has one name, though several dependencies may share it.
    let request = |dependency: &Dependency| match &dependency.source {
        Source::Git(git) => Some(Request { url: git.url.value.clone(), reference: git.reference.clone() }),
        Source::Path(_) => None,
    };
    let pinned = lock.pins.iter().filter(|(pin, _)| is_named(&pin.name)).map(|(pin, _)| pin.request.clone());
    let released = pinned.chain(all_dependencies(&before).filter(|it| is_named(&it.name)).filter_map(request));

    let mut packages = Packages::resolve(&folder, Access::Update(released.collect()), None);
    packages.first_fault()?;
    let is_known =
        |name: &&String| all_dependencies(&before).chain(all_dependencies(&packages)).any(|it| it.name == **name);
    if let Some(name) = names.iter().find(|name| !is_known(name)) {
        bail!("there is no dependency `{name}`; `bide update` alone updates them all");
    }
    packages.pins.save()?;
    let changes = packages.pins.changes();
    say(if changes.is_empty() { vec![format!("Nothing to change in {LOCK}")] } else { changes })
}

fn all_dependencies(packages: &Packages) -> impl Iterator<Item = &Dependency> {
    packages.list.iter().flat_map(|package| &package.manifest.dependencies)
}

fn current_package() -> Result<PathBuf> {
    packages::package_folder(Path::new("")).with_context(|| {
        format!("there is no `{MANIFEST}` in this folder or above; `bide new NAME` starts a package that has one")
    })
}

fn say(lines: Vec<String>) -> Result<()> {
    Destination::Stdout.write((lines.join("\n") + "\n").as_bytes(), false)
}
