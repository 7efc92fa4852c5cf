//! Chooses the commit of each git dependency: the one in the lock, or else the one that its repository has now.

use std::path::PathBuf;

use anyhow::Result;

use super::document::Fault;
use super::lock::{LOCK, Lock, Pin, Request, short};
use super::manifest::{Reference, Repository};
use super::store;

/// What may be done about a git dependency.
#[derive(PartialEq)]
pub enum Access {
    /// It must be in the lock and in the cache.
    Offline,
    /// It may be fetched. It may be pinned only if there is no lock yet.
    Build,
    /// It may be fetched and pinned, and these requests get new pins.
    Update(Vec<Request>),
    /// It must have been chosen already.
    Settled,
}

pub struct Pins {
    lock: Lock,
    access: Access,
    chosen: Vec<Pin>,
}

impl Pins {
    pub fn new(lock: Lock, access: Access) -> Pins {
        Pins { lock, access, chosen: Vec::new() }
    }

    pub fn may_fetch(&self) -> bool {
        matches!(self.access, Access::Build | Access::Update(_))
    }

    /// Notes that every manifest that the lock answers for has been read.
    pub fn settle(&mut self) {
        self.access = Access::Settled;
    }

    pub fn lock_path(&self) -> Option<PathBuf> {
        self.lock.path.file_name().map(|_| self.lock.path.clone())
    }

    pub fn save(&self) -> Result<()> {
        self.lock.save(&self.chosen)
    }

    /// Returns the commit of the dependency `name`, and the folder of its files.
    /// The lock knows the repository as `locked_url`, and git as `url`.
    pub fn files(
        &mut self,
        name: &str,
        repository: &Repository,
        locked_url: String,
        url: &str,
    ) -> Result<(String, PathBuf), Fault> {
        let request = Request { url: locked_url, reference: repository.reference.clone() };
        let unfetched = || {
            let help = "run `bide check` in the package's folder, which fetches it";
            repository.url.place.fault(format!("`{name}` has not been fetched"), help)
        };
        let commit = match self.chosen.iter().find(|pin| pin.request == request) {
            Some(pin) => pin.commit.clone(),
            None => {
                let commit = self.choose(name, repository, &request, url)?.ok_or_else(unfetched)?;
                self.chosen.push(Pin { name: name.to_owned(), request, commit: commit.clone() });
                commit
            }
        };
        let folder = store::files(&commit).ok_or_else(unfetched)?;
        Ok((commit, folder))
    }

    /// Returns `None` if only a fetch could tell, and none is allowed.
    fn choose(
        &self,
        name: &str,
        repository: &Repository,
        request: &Request,
        url: &str,
    ) -> Result<Option<String>, Fault> {
        let pinned = match (&self.access, self.lock.find(request)) {
            (Access::Settled, _) => {
                let message = format!("`{name}` is not pinned, since no manifest names the package that needs it");
                return Err(repository
                    .url
                    .place
                    .fault(message, "name that package in `[dependencies]`, by its `path`"));
            }
            (Access::Update(released), pinned) => pinned.filter(|_| !released.contains(request)),
            (_, None) if self.lock.document.is_some() => return Err(self.disagreement(name, repository)),
            (Access::Offline, pinned) => return Ok(pinned.map(|(pin, _)| pin.commit.clone())),
            (Access::Build, pinned) => pinned,
        };
        match pinned {
            Some((pin, _)) if store::is_sound(&pin.commit) => Ok(Some(pin.commit.clone())),
            _ => store::fetch(name, repository, url, pinned).map(Some),
        }
    }

    fn disagreement(&self, name: &str, repository: &Repository) -> Fault {
        let note = match self.lock.pins.iter().find(|(pin, _)| pin.name == name) {
            Some((Pin { request, .. }, place)) => format!("{place} pins the {} of {}", request.reference, request.url),
            None => format!("{} has no entry for it", self.lock.path.display()),
        };
        let message = format!("`{LOCK}` disagrees with the manifest about `{name}`");
        repository.reference_place.fault(message, format!("run `bide update {name}`")).note(note)
    }

    /// Describes how the chosen pins differ from those of the lock, one to a line.
    pub fn changes(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (Pin { name, request, .. }, _) in &self.lock.pins {
            if self.chosen.iter().all(|pin| pin.request != *request) {
                lines.push(format!("Unpinned {name} ({})", request.reference));
            }
        }
        for Pin { name, request, commit } in &self.chosen {
            let (reference, now) = (&request.reference, short(commit));
            match self.lock.find(request) {
                None => lines.push(format!("Pinned {name} ({reference}) to {now}")),
                Some((old, _)) if old.commit == *commit => {}
                Some((old, _)) => {
                    let remark = if matches!(reference, Reference::Tag(_)) { "; the tag has moved" } else { "" };
                    lines.push(format!("Updated {name} ({reference}) from {} to {now}{remark}", short(&old.commit)));
                }
            }
        }
        lines
    }
}
