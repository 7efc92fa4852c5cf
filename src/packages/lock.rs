//! `bide.lock`, which pins each git dependency of a package, direct or not, to a commit.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use toml_edit::{ArrayOfTables, DocumentMut, Item};

use super::document::{Document, Fault, Place, Table, set};
use super::manifest::Reference;
use crate::{loader, output};

pub const LOCK: &str = "bide.lock";

/// The version of the format that is written. Every earlier one must stay readable.
const VERSION: i64 = 1;
const HEADING: &str = "# Pins each git dependency to a commit. Keep it in version control; `bide update` changes it.";
const ADVICE: &str = "restore the file from version control, or delete it and run `bide update`";
const COMMIT_DIGITS: usize = 40;

/// What a manifest asks for. All the dependencies that ask for the same get one commit.
#[derive(Clone, PartialEq)]
pub struct Request {
    pub url: String,
    pub reference: Reference,
}

#[derive(Clone, PartialEq)]
pub struct Pin {
    /// The name of the first dependency that made the request.
    pub name: String,
    pub request: Request,
    pub commit: String,
}

#[derive(Default)]
pub struct Lock {
    pub path: PathBuf,
    /// `None` if there is no file.
    pub document: Option<Arc<Document>>,
    /// Each pin comes with the place of its commit.
    pub pins: Vec<(Pin, Place)>,
}

impl Lock {
    pub fn read(folder: &Path) -> Result<Lock, Fault> {
        let path = folder.join(LOCK);
        if !path.exists() {
            return Ok(Lock { path, ..Lock::default() });
        }
        let document = |text: &str| Document::new(path.clone(), path.display().to_string(), text);
        let text =
            loader::read_file(&path).map_err(|error| document("").start().fault(format!("{error:#}"), ADVICE))?;
        let document = document(&text);
        let pins = document.read(ADVICE, |file| {
            // The version comes first, since a later one may have other keys.
            let (version, place) = (file.integer("version")?, file.place_of("version"));
            match version.ok_or_else(|| file.missing("version"))? {
                VERSION => {}
                version if version > VERSION => {
                    let message =
                        format!("this lock file has version {version}, and this `bide` reads up to {VERSION}");
                    return Err(place.fault(message, "install a newer `bide`"));
                }
                version => return Err(place.fault(format!("no lock file has version {version}"), ADVICE)),
            }
            file.allow(&["version", "git"])?;
            let mut pins: Vec<(Pin, Place)> = Vec::new();
            for table in file.tables("git")? {
                let (pin, place) = read_pin(&table)?;
                if let Some((_, first)) = pins.iter().find(|(other, _)| other.request == pin.request) {
                    let fault = place.fault(format!("`{}` is pinned twice", pin.name), "remove one of the two entries");
                    return Err(fault.note(format!("the other is at {first}")));
                }
                pins.push((pin, place));
            }
            Ok(pins)
        })?;
        Ok(Lock { path, document: Some(document), pins })
    }

    pub fn find(&self, request: &Request) -> Option<&(Pin, Place)> {
        self.pins.iter().find(|(pin, _)| pin.request == *request)
    }

    /// Makes the file hold just these pins, or removes it if there are none.
    pub fn save(&self, pins: &[Pin]) -> Result<()> {
        let failure = || format!("cannot write `{}`", self.path.display());
        let is_kept = |pin: &Pin| self.find(&pin.request).is_some_and(|(old, _)| old.commit == pin.commit);
        match &self.document {
            None if pins.is_empty() => Ok(()),
            None => {
                let empty =
                    Document::new(self.path.clone(), String::new(), &format!("{HEADING}\nversion = {VERSION}\n"));
                let text = empty.edited(|file| self.write_pins(file, pins));
                output::replace(&self.path, &[text.as_bytes()], false).with_context(failure)
            }
            Some(_) if pins.is_empty() => fs::remove_file(&self.path).with_context(failure),
            Some(_) if pins.len() == self.pins.len() && pins.iter().all(is_kept) => Ok(()),
            Some(document) => {
                output::rewrite(&self.path, document.edited(|file| self.write_pins(file, pins)).as_bytes())
            }
        }
    }

    /// An entry keeps its place and its comments if its request is still made, or else if its name is still used.
    fn write_pins(&self, file: &mut DocumentMut, pins: &[Pin]) {
        let (kept, mut new): (Vec<&Pin>, Vec<&Pin>) = pins.iter().partition(|pin| self.find(&pin.request).is_some());
        let old_tables = file.remove("git").and_then(|item| item.into_array_of_tables().ok()).unwrap_or_default();
        let mut entries = Vec::new();
        for (table, (old, _)) in old_tables.into_iter().zip(&self.pins) {
            let same = kept.iter().copied().find(|pin| pin.request == old.request);
            let pin = same.or_else(|| Some(new.remove(new.iter().position(|pin| pin.name == old.name)?)));
            entries.extend(pin.map(|pin| (table, pin)));
        }
        entries.extend(new.into_iter().map(|pin| (toml_edit::Table::new(), pin)));
        let mut tables = ArrayOfTables::new();
        for (mut table, pin) in entries {
            let reference = pin.request.reference.entry();
            table.retain(|key, _| !Reference::KEYS.contains(&key) || reference.is_some_and(|(kept, _)| kept == key));
            let values = [("name", &*pin.name), ("url", &pin.request.url)].into_iter().chain(reference);
            values.chain([("commit", &*pin.commit)]).for_each(|(key, value)| set(&mut table, key, value));
            tables.push(table);
        }
        file.insert("git", Item::ArrayOfTables(tables));
    }
}

fn read_pin(table: &Table) -> Result<(Pin, Place), Fault> {
    table.allow(&["name", "url", "tag", "branch", "rev", "commit"])?;
    let request = Request { url: table.required_text("url")?.value, reference: Reference::parse(table)?.0 };
    let commit = table.required_text("commit")?;
    if !is_commit(&commit.value) {
        return Err(commit.place.fault(format!("a commit is {COMMIT_DIGITS} lower-case hexadecimal digits"), ADVICE));
    }
    if matches!(&request.reference, Reference::Rev(hash) if !commit.value.starts_with(hash)) {
        return Err(commit.place.fault("this commit is not the one that `rev` names", ADVICE));
    }
    Ok((Pin { name: table.required_text("name")?.value, request, commit: commit.value }, commit.place))
}

/// Whether this is the whole hash of a commit, which makes it safe as an argument and as the name of a folder.
pub fn is_commit(text: &str) -> bool {
    text.len() == COMMIT_DIGITS && text.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// Abbreviates a commit's hash for people.
pub fn short(commit: &str) -> &str {
    &commit[..12]
}
