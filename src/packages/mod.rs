//! Packages: the graph of a program's dependencies, for the commands and the editor alike.
//!
//! This file follows the manifests from the root's. `pins.rs` chooses the commit of each git dependency, `store.rs` and
//! `git.rs` fetch it, and `imports.rs` finds the file that an import names. `c.rs` compiles a package's C, and
//! `edit.rs` holds `bide add` and `bide update`.

pub mod c;
mod document;
pub mod edit;
mod git;
mod imports;
mod lock;
mod manifest;
mod paths;
mod pins;
mod store;

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use self::document::Fault;
use self::document::{Document, Text};
pub use self::imports::{Imports, LIB, dotted_path, import_name, is_importable, module_path};
use self::lock::Lock;
use self::manifest::{Dependency, Manifest, Repository, Source};
pub use self::manifest::{MANIFEST, package_name};
pub use self::paths::{package_folder, package_of};
use self::pins::{Access, Pins};
pub use self::store::holds as is_fetched;
use crate::loader::{self, Import};

/// The index of the user's own package.
const OWN: usize = 0;

/// A root file with no manifest above it has a package too, which has an empty one.
#[derive(Default)]
struct Package {
    /// As near as may be to the way that the root file was spelt.
    folder: PathBuf,
    /// The real path of the folder, which tells one package from another.
    real: PathBuf,
    checkout: Option<Checkout>,
    manifest: Manifest,
    /// The index of each dependency that was found.
    dependencies: BTreeMap<String, usize>,
    /// For each of the others, the index of the fault that says why.
    missing: BTreeMap<String, usize>,
}

/// The fetched commit that a package lies in.
#[derive(Clone, Hash)]
struct Checkout {
    folder: PathBuf,
    /// Stands for the folder in messages and executables, so that those do not depend on where the cache is.
    label: String,
    /// Whether it came from another machine.
    is_remote: bool,
}

pub struct Packages {
    list: Vec<Package>,
    pins: Pins,
    /// The packages whose dependencies are being followed, outermost first.
    open: Vec<usize>,
    /// Whether fetched files are named by their paths, as an editor needs, rather than by their labels.
    names_are_paths: bool,
    /// The manifests and sources that have been read, or looked for in vain.
    pub read: Vec<Import>,
    /// Only an editor goes on after the first.
    pub faults: Vec<Fault>,
}

impl Packages {
    /// Finds the packages of the program that starts at `root`. It fetches what is missing, and writes the lock.
    pub fn for_build(root: &Path) -> Result<Packages> {
        let mut packages = Packages::around(root, root.parent().unwrap_or(root), Access::Build);
        packages.first_fault()?;
        packages.pins.save()?;
        Ok(packages)
    }

    /// Finds those that are on this machine, and writes nothing. With no manifest, imports start at `folder`.
    pub fn for_editor(root: &Path, folder: &Path) -> Packages {
        Packages::around(root, folder, Access::Offline)
    }

    fn around(root: &Path, folder: &Path, access: Access) -> Packages {
        // An editor's buffer that was never saved has a relative path, and lies in no folder.
        let is_placed = root.is_absolute() || access != Access::Offline;
        match package_of(root).filter(|_| is_placed) {
            Some(folder) => Packages::resolve(&folder, access, None),
            None => {
                let mut packages = Packages::new(Lock::default(), Access::Settled);
                packages.names_are_paths = access == Access::Offline;
                packages.list.push(Package { folder: folder.to_owned(), ..Package::default() });
                packages
            }
        }
    }

    fn new(lock: Lock, access: Access) -> Packages {
        let (names_are_paths, pins) = (access == Access::Offline, Pins::new(lock, access));
        Packages { list: Vec::new(), pins, open: Vec::new(), names_are_paths, read: Vec::new(), faults: Vec::new() }
    }

    /// Follows the dependencies of the package in `folder`. `text` stands in for that of its manifest.
    fn resolve(folder: &Path, access: Access, text: Option<String>) -> Packages {
        let (lock, faults) = match Lock::read(folder) {
            Ok(lock) => (lock, Vec::new()),
            Err(fault) => (Lock::default(), vec![fault]),
        };
        let mut packages = Packages { faults, ..Packages::new(lock, access) };
        let real = paths::real(folder).unwrap_or_else(|_| folder.to_owned());
        packages.add(Package { folder: folder.to_owned(), real, ..Package::default() }, text);
        packages.pins.settle();
        packages
    }

    fn first_fault(&mut self) -> Result<(), Fault> {
        self.faults.drain(..).next().map_or(Ok(()), Err)
    }

    /// The name of the user's own package. It is empty if there is no manifest.
    pub fn name(&self) -> &str {
        &self.list[OWN].manifest.name
    }

    /// Every file that has been read or looked for, the lock included.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.read.iter().map(|(path, _)| path.clone()).chain(self.pins.lock_path())
    }

    /// The name and the folder of every package, the user's own first.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.list.iter().map(|package| (package.manifest.name.as_str(), package.folder.as_path()))
    }

    /// The name and the folder of each dependency of the user's own package.
    pub fn dependencies(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.list[OWN].dependencies.iter().map(|(name, &index)| (name.as_str(), self.list[index].folder.as_path()))
    }

    /// Reads a package's manifest, and adds it with all that it depends on. Returns its index.
    fn add(&mut self, package: Package, text: Option<String>) -> usize {
        let (index, path) = (self.list.len(), package.folder.join(MANIFEST));
        self.list.push(package);
        match self.read_manifest(index, path, text) {
            Ok(manifest) => self.list[index].manifest = manifest,
            Err(fault) => self.faults.push(fault),
        }
        self.open.push(index);
        for dependency in self.list[index].manifest.dependencies.clone() {
            if !self.faults.is_empty() && self.pins.may_fetch() {
                break;
            }
            match self.follow(index, &dependency) {
                Ok(found) => _ = self.list[index].dependencies.insert(dependency.name, found),
                Err(fault) => {
                    self.list[index].missing.insert(dependency.name, self.faults.len());
                    self.faults.push(fault);
                }
            }
        }
        self.open.pop();
        index
    }

    fn read_manifest(&mut self, package: usize, path: PathBuf, text: Option<String>) -> Result<Manifest, Fault> {
        let text = text.map_or_else(|| loader::read_file(&path), Ok);
        self.read.push(loader::import(&path, &text));
        let document = Document::new(path.clone(), self.name_of(package, &path), text.as_deref().unwrap_or_default());
        text.map_err(|error| document.start().fault(format!("{error:#}"), "make it a readable file, in UTF-8"))?;
        Manifest::parse(&document)
    }

    /// Returns the index of a dependency of the package `from`.
    fn follow(&mut self, from: usize, dependency: &Dependency) -> Result<usize, Fault> {
        let Dependency { name, place, source } = dependency;
        if let Some(module) = imports::local_module(&self.list[from].folder, name) {
            let message = format!("the dependency `{name}` has the name of a module of this package");
            return Err(place.fault(message, format!("rename the dependency, or `{}`", self.name_of(from, &module))));
        }
        let package = match source {
            Source::Path(path) => {
                let Package { folder, checkout, .. } = &self.list[from];
                Package::named_by(path, folder.join(&path.value), checkout.clone())?
            }
            Source::Git(repository) => {
                let checkout = self.check_out(from, name, repository)?;
                let dir = repository.dir.as_ref();
                let folder = checkout.folder.join(dir.map_or("", |dir| &dir.value));
                Package::named_by(dir.unwrap_or(&repository.url), folder, Some(checkout))?
            }
        };
        let index = self.find_or_add(package);
        let Some(start) = self.open.iter().position(|&open| open == index) else { return Ok(index) };
        let chain = self.open[start..].iter().chain([&index]).map(|&open| self.list[open].manifest.name.as_str());
        let help = "move what these packages share into one that depends on neither";
        Err(place.fault("this dependency makes a cycle", help).note(chain.collect::<Vec<_>>().join(" depends on ")))
    }

    fn find_or_add(&mut self, package: Package) -> usize {
        self.list.iter().position(|known| known.real == package.real).unwrap_or_else(|| self.add(package, None))
    }

    fn check_out(&mut self, from: usize, name: &str, repository: &Repository) -> Result<Checkout, Fault> {
        let (Text { value: url, place }, importer) = (&repository.url, &self.list[from]);
        let is_remote = !manifest::is_folder(url) && !url.starts_with("file://");
        let is_relative = manifest::is_folder(url) && Path::new(url).is_relative();
        if importer.checkout.as_ref().is_some_and(|checkout| is_relative || checkout.is_remote && !is_remote) {
            let message = "a fetched package cannot name this repository, which is on your machine";
            return Err(place.fault(message, "it must give a full URL, or a `path` inside its own repository"));
        }
        // The lock spells a relative path from its own folder, and git is given an absolute one.
        let (locked, given) = if is_relative {
            let whole = paths::tidy(&importer.real.join(url));
            (paths::relative(&self.list[OWN].real, &whole).display().to_string(), whole.display().to_string())
        } else {
            (url.clone(), url.clone())
        };
        let (commit, folder) = self.pins.files(name, repository, locked, &given)?;
        let known = self.list.iter().filter_map(|package| package.checkout.as_ref()).find(|it| it.folder == folder);
        let label = known.map_or_else(|| format!("{name}@{}", lock::short(&commit)), |known| known.label.clone());
        Ok(Checkout { folder, label, is_remote })
    }

    /// What messages call a file of a package.
    fn name_of(&self, package: usize, path: &Path) -> String {
        let checkout = self.list[package].checkout.as_ref().filter(|_| !self.names_are_paths);
        let labelled = checkout.and_then(|it| Some(Path::new(&it.label).join(path.strip_prefix(&it.folder).ok()?)));
        labelled.as_deref().unwrap_or(path).display().to_string()
    }
}

/// The hash covers where each package is. What their files say is in `read`.
impl Hash for Packages {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for package in &self.list {
            (&package.folder, &package.real, &package.checkout, &package.dependencies).hash(state);
        }
    }
}

impl Package {
    /// Makes a package whose manifest has yet to be read.
    fn at(folder: &Path, checkout: Option<Checkout>) -> std::io::Result<Package> {
        let (real, tidied) = (paths::real(folder)?, paths::tidy(folder));
        let is_same = checkout.is_none() && paths::real(&tidied).is_ok_and(|found| found == real);
        Ok(Package { folder: if is_same { tidied } else { real.clone() }, real, checkout, ..Package::default() })
    }

    /// Like `at`, for a folder that a manifest names with `text`.
    fn named_by(text: &Text, folder: PathBuf, checkout: Option<Checkout>) -> Result<Package, Fault> {
        let help = match checkout {
            Some(_) => format!("name a folder of the repository that has a `{MANIFEST}`; `dir` does so beside `git`"),
            None => format!("name a folder that has a `{MANIFEST}`; the path starts at this file's folder"),
        };
        let fault = |what: &str| text.place.fault(format!("`{}` {what}", text.value.escape_debug()), &help);
        let package = Package::at(&folder, checkout).map_err(|cause| fault(&format!("cannot be opened: {cause}")))?;
        if package.checkout.as_ref().is_some_and(|checkout| !package.real.starts_with(&checkout.folder)) {
            return Err(fault("is outside the repository"));
        }
        if !package.real.join(MANIFEST).is_file() {
            return Err(fault(&format!("has no `{MANIFEST}`")));
        }
        Ok(package)
    }
}
