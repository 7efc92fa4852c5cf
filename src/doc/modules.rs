//! Loads every module of a package, of its dependencies and of the library, as one program.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bide_doc::{CORE, ModuleSource, STD};
use bide_syntax::FileId;
use bide_types::{Loader, ModuleFile, Program, Unresolved};

use crate::embedded::{LIBRARY, library_module};
use crate::packages::{Imports, LIB, MANIFEST, Packages, dotted_path, import_name};
use crate::{entry, loader};

/// The name of the root file, which exists only in memory.
const ROOT: &str = "<reference>";

pub struct Loaded {
    pub program: Program,
    /// The names of the packages. The user's is the first, and the library is the last.
    pub packages: Vec<String>,
    pub modules: Vec<ModuleSource>,
    /// Every file that was read.
    pub paths: Vec<PathBuf>,
}

/// A module, with the names that its files have in the program.
struct Listed {
    package: usize,
    name: String,
    files: Vec<String>,
}

/// With no `package`, it loads the library alone.
pub fn load(package: Option<&Path>) -> Result<Loaded> {
    let mut files = Files { imports: None, roots: HashMap::new() };
    let (mut packages, mut listed, mut root) = (Vec::new(), Vec::new(), String::new());
    if let Some(manifest) = package.map(|folder| folder.join(MANIFEST)) {
        let imports = files.imports.insert(Imports::new(Packages::for_build(&manifest)?, &manifest));
        let all: Vec<_> = imports.packages.all().map(|(name, folder)| (name.to_owned(), folder.to_owned())).collect();
        for (package, (name, folder)) in all.into_iter().enumerate() {
            for path in module_paths(&folder)? {
                let parts: Vec<&str> = path.split('.').collect();
                let file = imports.locate_in(package, &parts).map_err(|it| anyhow!("{}", it.cause))?;
                // An error in reading it would otherwise point into the root file.
                loader::read_file(imports.path(&file.name))?;
                let name = import_name(&name, &path);
                let alias = format!("module{}", listed.len());
                root += &format!("import {alias}\n");
                listed.push(Listed { package, name, files: vec![file.name.clone()] });
                files.roots.insert(alias, file);
            }
            packages.push(name);
        }
    }
    for module in library_modules(packages.len()) {
        if module.name != CORE {
            root += &format!("import {}\n", module.name);
        }
        listed.push(module);
    }
    packages.push(STD.to_owned());

    let program = bide_types::load_recording(ROOT.to_owned(), root, &mut files);
    let paths = files.imports.iter().flat_map(|imports| imports.packages.paths()).collect();
    Ok(Loaded { modules: sources(&program, listed), program, packages, paths })
}

/// Returns the dotted path of each file of a package that an `import` can name. `lib` comes first.
fn module_paths(folder: &Path) -> Result<Vec<String>> {
    let mut paths: Vec<String> =
        entry::roots_under(folder)?.iter().filter_map(|file| dotted_path(folder, file)).collect();
    paths.sort_by_cached_key(|path| (path != LIB, path.clone()));
    Ok(paths)
}

/// The core comes first.
fn library_modules(package: usize) -> impl Iterator<Item = Listed> {
    let mut modules = BTreeMap::<String, Vec<String>>::new();
    for (file, _) in LIBRARY.files {
        let name = library_module(file).unwrap_or_else(|| CORE.to_owned());
        modules.entry(name).or_default().push(format!("{STD}/{file}"));
    }
    // As text, `io.bide` sorts before `io/…`.
    modules.values_mut().for_each(|files| files.sort());
    modules.into_iter().map(move |(name, files)| Listed { package, name, files })
}

fn sources(program: &Program, listed: Vec<Listed>) -> Vec<ModuleSource> {
    // A package may have a folder `std`, so a name alone does not tell a file.
    let (mut written, mut derived) = (HashMap::new(), HashMap::new());
    for file in program.files() {
        let found = if program.is_derived(file) { &mut derived } else { &mut written };
        found.insert((program.is_library(file), program.sources.name(program.original(file))), file);
    }
    let library = listed.last().map(|module| module.package);
    let source = |Listed { package, name, files }| {
        let among = |found: &HashMap<(bool, &str), FileId>| {
            files.iter().filter_map(|file| found.get(&(Some(package) == library, file.as_str())).copied()).collect()
        };
        ModuleSource { package, name, files: among(&written), derived: among(&derived) }
    };
    listed.into_iter().map(source).collect()
}

struct Files {
    imports: Option<Imports>,
    /// The file that each import of the root file names.
    roots: HashMap<String, ModuleFile>,
}

impl Files {
    fn of_packages(&mut self) -> loader::Files<'_> {
        loader::Files(self.imports.as_mut().expect("the library imports only itself"))
    }
}

impl Loader for Files {
    fn library(&self) -> &[(&'static str, &'static str)] {
        LIBRARY.files
    }

    fn locate(&mut self, importer: &str, path: &[&str]) -> Result<ModuleFile, Unresolved> {
        let listed = if importer == ROOT { self.roots.remove(path[0]) } else { None };
        listed.map_or_else(|| self.of_packages().locate(importer, path), Ok)
    }

    fn read(&mut self, name: &str) -> Result<String, String> {
        self.of_packages().read(name)
    }
}
