//! Finds the file that an import names, and knows which package each file of a program belongs to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bide_syntax::FileId;
use bide_syntax::ast::ItemKind;
use bide_types::{ModuleFile, Program, Unresolved};
use walkdir::{DirEntry, WalkDir};

use super::{MANIFEST, OWN, Package, Packages, paths};
use crate::loader;

/// The module that an import of a package's bare name reads.
pub const LIB: &str = "lib";

pub struct Imports {
    pub packages: Packages,
    /// The real path of the root file, and the name that it was given.
    root: (PathBuf, String),
    /// The path and the package of each imported file, by its name.
    files: HashMap<String, (PathBuf, usize)>,
}

/// The file that `import a.b` reads, where imports start at `folder`.
pub fn module_path(folder: &Path, names: &[&str]) -> PathBuf {
    folder.join(names.join("/") + ".bide")
}

/// The reverse of `module_path`. It gives `a.b`, or `None` if no import can name the file.
pub fn dotted_path(folder: &Path, file: &Path) -> Option<String> {
    let path = file.strip_prefix(folder).ok()?.to_str()?.strip_suffix(".bide")?;
    is_importable(path).then(|| path.replace('/', "."))
}

/// Whether an import can spell each name of a path such as `a/b`.
pub fn is_importable(path: &str) -> bool {
    let parsed = bide_syntax::parse(FileId::default(), &format!("import {}", path.replace('/', ".")));
    let Some(ItemKind::Import(import)) = parsed.ast.items.first().map(|item| &item.kind) else { return false };
    parsed.diagnostics.is_empty() && import.path.iter().map(|part| &part.name).eq(path.split('/'))
}

/// What other packages write to import the module whose dotted path in `package` is `module`.
pub fn import_name(package: &str, module: &str) -> String {
    if module == LIB { package.to_owned() } else { format!("{package}.{module}") }
}

/// Returns a file of the package in `folder` that an import which starts with `name` could read.
pub(super) fn local_module(folder: &Path, name: &str) -> Option<PathBuf> {
    let is_ours = |entry: &DirEntry| !entry.path().join(MANIFEST).is_file();
    let inner = WalkDir::new(folder.join(name)).sort_by_file_name().into_iter().filter_entry(is_ours).flatten();
    let mut paths = [module_path(folder, &[name])].into_iter().chain(inner.map(DirEntry::into_path));
    paths.find(|path| loader::is_source(path) && path.is_file())
}

impl Imports {
    pub fn new(packages: Packages, root: &Path) -> Imports {
        let real =
            paths::real(root.parent().unwrap_or(root)).unwrap_or_default().join(root.file_name().unwrap_or_default());
        Imports { packages, root: (real, root.display().to_string()), files: HashMap::new() }
    }

    /// Finds the file that `import a.b` reads in the file named `importer`.
    pub fn locate(&mut self, importer: &str, path: &[&str]) -> Result<ModuleFile, Unresolved> {
        self.locate_in(self.files.get(importer).map_or(OWN, |&(_, package)| package), path)
    }

    /// Does the same for a file of the package that has this position in `Packages::all`.
    pub fn locate_in(&mut self, from: usize, path: &[&str]) -> Result<ModuleFile, Unresolved> {
        let (dotted, own) = (path.join("."), &self.packages.list[from]);
        let (start, names, help) = match (own.dependencies.get(path[0]), &path[1..]) {
            (Some(&dependency), rest) => {
                let names = if rest.is_empty() { &[LIB] } else { rest };
                let help =
                    format!("`import {dotted}` reads `{}.bide` in the dependency `{}`", names.join("/"), path[0]);
                (dependency, names, help)
            }
            (None, _) if let Some(&fault) = own.missing.get(path[0]) => {
                return Err(unresolved(&self.packages.faults[fault]));
            }
            (None, _) => {
                let rule = format!("`import {dotted}` reads `{}.bide`, beside", path.join("/"));
                let manifest = self.packages.name_of(from, &own.folder.join(MANIFEST));
                let help = match own.real.has_root() {
                    true => format!("{rule} `{manifest}`; to use a package, name it in `[dependencies]` there"),
                    false => format!("{rule} the root file"),
                };
                (from, path, help)
            }
        };
        let (package, names) = self.innermost(start, names)?;
        let Package { folder, real, manifest, .. } = &self.packages.list[package];
        let file = module_path(folder, names);
        let is_root = module_path(real, names) == self.root.0 || file == Path::new(&self.root.1);
        let name = if is_root { self.root.1.clone() } else { self.packages.name_of(package, &file) };
        let title = match (package, names[names.len() - 1]) {
            (OWN, last) => last.to_owned(),
            _ if names == [LIB] => manifest.name.clone(),
            (_, last) => format!("{}.{last}", manifest.name),
        };
        self.files.insert(name.clone(), (file, package));
        Ok(ModuleFile { name, title, help })
    }

    /// A module's folder may have a manifest of its own. Returns the package that holds it, and its names there.
    fn innermost<'a>(&mut self, start: usize, names: &'a [&'a str]) -> Result<(usize, &'a [&'a str]), Unresolved> {
        let packages = &mut self.packages;
        for depth in (1..names.len()).rev() {
            let folder = packages.list[start].folder.join(names[..depth].join("/"));
            let manifest = folder.join(MANIFEST);
            packages.read.push((manifest.clone(), loader::digest_of(&manifest)));
            if manifest.is_file()
                && let Ok(package) = Package::at(&folder, packages.list[start].checkout.clone())
            {
                let known_faults = packages.faults.len();
                let index = packages.find_or_add(package);
                return packages
                    .faults
                    .get(known_faults)
                    .map_or(Ok((index, &names[depth..])), |it| Err(unresolved(it)));
            }
        }
        Ok((start, names))
    }

    /// The path of a file that `locate` has named.
    pub fn path(&self, name: &str) -> &Path {
        &self.files[name].0
    }

    /// The name and the path of each file that `locate` has named.
    pub fn paths(&self) -> impl Iterator<Item = (&String, &Path)> {
        self.files.iter().map(|(name, (path, _))| (name, &**path))
    }

    /// Whether a file is in another package than the root file, so that its warnings and tests are not the user's.
    pub fn is_dependency(&self, program: &Program, file: FileId) -> bool {
        let name = program.sources.name(program.original(file));
        self.files.get(name).is_some_and(|&(_, package)| package != OWN)
    }
}

fn unresolved(fault: &super::Fault) -> Unresolved {
    Unresolved { cause: fault.to_string(), help: fault.diagnostic.help.clone().unwrap_or_default() }
}
