//! Decides which programs and files a search of the whole workspace covers.
//!
//! A name can be used by a program that has no open buffer, such as a package's tests. So the search looks at the
//! packages and folders around the open buffers, and at the packages in the editor's folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bide_ide::Subject;

use super::files::{Root, files_under};
use super::roots::{Search, importing_folders};
use super::workspace::Workspace;
use crate::loader;
use crate::packages::{MANIFEST, Packages, is_fetched, package_of};

/// Returns the roots of the programs that may name the subject. `own` is the one in which it was found.
pub fn programs(workspace: &mut Workspace, own: &Root, subject: &Subject) -> BTreeSet<Root> {
    if subject.is_inner() {
        return BTreeSet::from([own.clone()]);
    }
    let mut roots: BTreeSet<_> = workspace.open_roots().into_iter().collect();
    let home = Path::new(&subject.original);
    // The library's files have relative names, and any program may use them.
    let (is_library, home_package) = (!home.is_absolute(), home.is_absolute().then(|| package_of(home)).flatten());
    let is_near = |path: &PathBuf| path == home || home_package.as_ref().is_some_and(|it| path.starts_with(it));
    let mut search = Search::new(&workspace.files);
    for folder in packages(workspace) {
        let is_own = Some(&folder) == home_package.as_ref();
        let is_needed = |home: &PathBuf| manifests(&folder).any(|manifest| manifest == home.join(MANIFEST));
        let depends = is_library || !is_own && home_package.as_ref().is_some_and(is_needed);
        if depends || home.starts_with(&folder) {
            let mut sources = workspace.files.sources_under(&folder);
            sources.retain(|file| package_of(file).as_ref() == Some(&folder));
            let found = search.roots_among(sources, &folder).into_iter();
            let leads_home =
                |reached: &BTreeSet<_>| if is_own { reached.contains(home) } else { reached.iter().any(is_near) };
            roots.extend(found.filter(|(_, reached)| depends || leads_home(reached)).map(|(root, _)| root));
        }
    }
    let loose = match home.parent() {
        Some(folder) if !is_library => importing_folders(folder),
        _ => vec![own.folder.as_path()],
    };
    for folder in loose.into_iter().filter(|folder| is_users(workspace, folder)) {
        let mut sources = workspace.files.sources_in(folder);
        sources.retain(|file| package_of(file).is_none());
        let found = search.roots_among(sources, folder).into_iter();
        roots.extend(found.filter(|(_, reached)| is_library || reached.iter().any(is_near)).map(|(root, _)| root));
    }
    roots
}

/// Returns the source files of the editor's folders, of the open buffers' packages and folders, and of their programs.
pub fn sources(workspace: &mut Workspace) -> BTreeSet<PathBuf> {
    let roots = workspace.open_roots();
    let (files, mut sources) = (&workspace.files, BTreeSet::new());
    for folder in workspace.folders.iter().filter(|it| it.is_absolute()).chain(&open_packages(workspace)) {
        sources.extend(files.sources_under(folder));
    }
    sources
        .extend(roots.iter().filter(|it| is_users(workspace, &it.folder)).flat_map(|it| files.sources_in(&it.folder)));
    sources.extend(workspace.inputs().filter(|path| loader::is_source(path)).cloned());
    sources.extend(files.open.keys().cloned());
    sources
}

/// The folders of the packages that the user can edit: those in the editor's folders, and those of `open_packages`.
fn packages(workspace: &Workspace) -> BTreeSet<PathBuf> {
    let files = workspace.folders.iter().filter(|folder| folder.is_absolute()).flat_map(|folder| files_under(folder));
    folders_of(workspace, files).chain(open_packages(workspace)).collect()
}

/// The folders of the open buffers' packages, and of their path dependencies at any distance.
fn open_packages(workspace: &Workspace) -> BTreeSet<PathBuf> {
    let open = workspace.files.open.keys().filter(|path| path.is_absolute()).filter_map(|path| package_of(path));
    let open: BTreeSet<_> = open.collect();
    let read = workspace.inputs().cloned();
    folders_of(workspace, open.iter().flat_map(|folder| manifests(folder)).chain(read)).collect()
}

/// The manifest of a package, and those of all that it depends on.
fn manifests(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    Packages::for_editor(&folder.join(MANIFEST), folder).paths().collect::<Vec<_>>().into_iter()
}

/// The folders of those files that are the user's manifests.
fn folders_of(workspace: &Workspace, files: impl Iterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    let manifests = files.filter(|file| file.ends_with(MANIFEST) && file.is_file());
    manifests.filter_map(|file| Some(file.parent()?.to_owned())).filter(|folder| is_users(workspace, folder))
}

fn is_users(workspace: &Workspace, folder: &Path) -> bool {
    folder.is_absolute() && !is_fetched(folder) && workspace.files.library_name(folder).is_none()
}
