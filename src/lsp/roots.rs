//! Finds the program that a file belongs to.
//!
//! Nothing marks a root. So a file with no `main` belongs to whatever imports it from the folder where imports start.
//! That is its package's folder. Outside a package it is the root file's, which may be the file's own or one above.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bide_syntax::FileId;
use bide_syntax::ast::{ItemKind, Name};

use super::files::{Files, Root};
use crate::packages::{is_importable, module_path, package_of};

const MAX_FOLDERS_UP: usize = 8;

/// Reads each file at most once, so it serves only until the next edit.
pub struct Search<'a> {
    files: &'a Files,
    outlines: HashMap<PathBuf, Outline>,
}

#[derive(Default)]
struct Outline {
    has_main: bool,
    /// Those of the user's modules.
    imports: Vec<Vec<Name>>,
}

/// The folders from which a program outside any package could import a file of `folder`, the nearest first.
pub fn importing_folders(folder: &Path) -> Vec<&Path> {
    let has_name = |folder: &Path| folder.file_name().and_then(|name| name.to_str()).is_some_and(is_importable);
    let folders = std::iter::successors(Some(folder), |folder| folder.parent().filter(|_| has_name(folder)));
    folders.take(MAX_FOLDERS_UP + 1).collect()
}

impl<'a> Search<'a> {
    pub fn new(files: &'a Files) -> Self {
        Search { files, outlines: HashMap::new() }
    }

    pub fn root_of(&mut self, file: &Path) -> Root {
        let alone = |folder: &Path| Root { file: file.to_owned(), folder: folder.to_owned() };
        let own_folder = file.parent().unwrap_or(file);
        if !file.is_absolute() || self.files.library_name(file).is_some() {
            return alone(own_folder);
        }
        match (package_of(file), self.outline(file).has_main) {
            (Some(folder), true) => return alone(&folder),
            (Some(folder), false) => return self.importer(file, &folder).unwrap_or_else(|| alone(&folder)),
            (None, true) => return alone(own_folder),
            (None, false) => {}
        }
        let folders = importing_folders(own_folder);
        folders.iter().find_map(|folder| self.importer(file, folder)).unwrap_or_else(|| {
            let files = self.files;
            let exists = |path: &PathBuf| files.open.contains_key(path) || path.is_file();
            let missing = |folder: &&Path| self.imports(file, folder).iter().filter(|path| !exists(path)).count();
            alone(folders.into_iter().min_by_key(missing).unwrap_or(own_folder))
        })
    }

    /// Returns roots whose programs together hold all of `sources`, whose imports start at `folder`. Each comes with
    /// the files that it reaches, itself included.
    pub fn roots_among(&mut self, sources: BTreeSet<PathBuf>, folder: &Path) -> Vec<(Root, BTreeSet<PathBuf>)> {
        let imported: BTreeSet<_> = sources.iter().flat_map(|file| self.imports(file, folder)).collect();
        // The files of a cycle are all imported, so one of them becomes a root after the others have had their turn.
        let (inner, outer): (Vec<_>, Vec<_>) = sources.into_iter().partition(|file| imported.contains(file));
        let (mut roots, mut covered) = (Vec::new(), BTreeSet::new());
        for file in outer.into_iter().chain(inner) {
            if !covered.contains(&file) {
                let mut reached = self.reached(&file, folder);
                reached.insert(file.clone());
                covered.extend(reached.iter().cloned());
                roots.push((Root { file, folder: folder.to_owned() }, reached));
            }
        }
        roots
    }

    /// Of the files in `folder` that lead to `file`, one with a `main`, or else the one that leads to the most.
    fn importer(&mut self, file: &Path, folder: &Path) -> Option<Root> {
        let candidates = self.files.sources_in(folder).into_iter().rev().filter(|candidate| candidate != file);
        let rank = |candidate: PathBuf| {
            let reached = self.reached(&candidate, folder);
            reached.contains(file).then(|| ((self.outline(&candidate).has_main, reached.len()), candidate))
        };
        let (_, best) = candidates.filter_map(rank).max_by_key(|ranked| ranked.0)?;
        Some(Root { file: best, folder: folder.to_owned() })
    }

    fn reached(&mut self, from: &Path, folder: &Path) -> BTreeSet<PathBuf> {
        let (mut reached, mut work) = (BTreeSet::new(), self.imports(from, folder));
        while let Some(next) = work.pop() {
            if reached.insert(next.clone()) {
                work.extend(self.imports(&next, folder));
            }
        }
        reached
    }

    fn imports(&mut self, file: &Path, folder: &Path) -> Vec<PathBuf> {
        let path = |names: &Vec<Name>| module_path(folder, &names.iter().map(Name::as_str).collect::<Vec<_>>());
        self.outline(file).imports.iter().map(path).collect()
    }

    fn outline(&mut self, file: &Path) -> &Outline {
        self.outlines.entry(file.to_owned()).or_insert_with(|| {
            let mut outline = Outline::default();
            for item in bide_syntax::parse(FileId::default(), &self.files.text(file).unwrap_or_default()).ast.items {
                match item.kind {
                    ItemKind::Function(function) => outline.has_main |= function.name.name == "main",
                    ItemKind::Import(import) if import.path[0].name != "std" => {
                        outline.imports.push(import.path.into_iter().map(|part| part.name).collect());
                    }
                    _ => {}
                }
            }
            outline
        })
    }
}
