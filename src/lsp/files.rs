//! The text of each file, from its open buffer or else from disk, and the URIs by which the editor knows them.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::Result;
use bide_support::{Digest, digest};
use bide_syntax::{Diagnostic, FileId, ast};
use bide_types::{Loader, ModuleFile, Program, Unresolved};
use gen_lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use walkdir::{DirEntry, WalkDir};

use crate::cache::Cache;
use crate::embedded::{LIBRARY, library_module};
use crate::packages::{Imports, Packages, dotted_path, import_name, is_fetched};
use crate::{embedded, loader};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The text of each of some files.
pub type Texts = BTreeMap<PathBuf, String>;

pub struct Buffer {
    /// As the editor spells it.
    pub uri: Uri,
    pub version: i32,
    pub text: String,
}

/// Where a program starts.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    pub file: PathBuf,
    /// Where its imports start.
    pub folder: PathBuf,
}

pub struct Files {
    pub open: BTreeMap<PathBuf, Buffer>,
    /// Where the library's files are unpacked.
    library: Option<PathBuf>,
    /// The trees that checked programs still hold, by the digest of a file's number and text. None has errors.
    trees: RefCell<HashMap<Digest, Weak<ast::File>>>,
}

pub struct Loaded {
    pub program: Program,
    pub imports: Imports,
    /// The paths that the program depends on.
    pub inputs: BTreeSet<PathBuf>,
}

impl Default for Files {
    fn default() -> Files {
        Files {
            open: BTreeMap::new(),
            library: Cache::open().library_folder(LIBRARY.digest),
            trees: RefCell::default(),
        }
    }
}

/// A buffer that is not a file has its URI as a path, which is not absolute.
pub fn path_of(uri: &Uri) -> PathBuf {
    let local = uri.0.strip_prefix("file://localhost/").or(uri.0.strip_prefix("file:/"));
    let decoded = |path| Path::new("/").join(&*percent_decode_str(path).decode_utf8_lossy()).components().collect();
    local.map_or_else(|| PathBuf::from(&uri.0), decoded)
}

impl Files {
    /// An editor leaves a byte order mark out of its buffer, so that of a file on disk is no column.
    pub fn text(&self, path: &Path) -> Result<Cow<'_, str>> {
        if let Some(buffer) = self.open.get(path) {
            return Ok(Cow::Borrowed(&buffer.text));
        }
        let text = loader::read_file(path)?;
        Ok(Cow::Owned(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)))
    }

    /// The source files directly in `folder`, saved or not.
    pub fn sources_in(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let saved = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let open = self.open.keys().filter(|path| path.parent() == Some(folder)).cloned();
        saved.chain(open).filter(|path| loader::is_source(path)).collect()
    }

    /// The source files at any depth in `folder`, saved or not.
    pub fn sources_under(&self, folder: &Path) -> BTreeSet<PathBuf> {
        let open = self.open.keys().filter(|path| path.starts_with(folder)).cloned();
        files_under(folder).chain(open).filter(|path| loader::is_source(path)).collect()
    }

    /// Loads a program, perhaps with other text for some files. It fetches nothing.
    pub fn load(&self, root: &Root, replaced: &Texts) -> Loaded {
        self.trees.borrow_mut().retain(|_, tree| tree.strong_count() > 0);
        let imports = Imports::new(Packages::for_editor(&root.file, &root.folder), &root.file);
        let mut reader = Reader { files: self, imports, replaced, read: BTreeSet::new() };
        let text = match self.library_name(&root.file).map(library_module) {
            Some(module) => module.map_or_else(String::new, |module| format!("import {module}")),
            None => reader.text(&root.file).unwrap_or_default(),
        };
        let program = bide_types::load_recording(root.file.display().to_string(), text, &mut reader);
        let inputs = reader.read.into_iter().chain(reader.imports.packages.paths()).collect();
        Loaded { program, imports: reader.imports, inputs }
    }

    /// The file of `program` that an open buffer holds.
    pub fn find(&self, program: &Program, path: &Path) -> Option<FileId> {
        let Some(name) = self.library_name(path) else { return bide_ide::file_named(program, path.to_str()?) };
        let file = bide_ide::file_named(program, &format!("std/{name}"))?;
        (program.sources.text(file) == self.open.get(path)?.text).then_some(file)
    }

    /// Such as `core/list.bide`, if `path` is an unpacked file of the library.
    pub fn library_name<'a>(&self, path: &'a Path) -> Option<&'a str> {
        path.strip_prefix(self.library.as_ref()?).ok()?.to_str()
    }

    /// A file of the library is unpacked for this; `None` if that fails, or if the file is generated.
    pub fn uri(&self, program: &Program, file: FileId) -> Option<Uri> {
        let name = program.sources.name(file);
        if program.is_derived(file) {
            return None;
        }
        if !program.is_library(file) {
            return Some(self.uri_of(Path::new(name)));
        }
        let (path, text) = (self.library.as_ref()?.join(name.strip_prefix("std/")?), program.sources.text(file));
        embedded::show(&path, text)?;
        Some(self.uri_of(&path))
    }

    pub fn uri_of(&self, path: &Path) -> Uri {
        let encoded = || Uri(format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED)));
        self.open.get(path).map_or_else(encoded, |buffer| buffer.uri.clone())
    }

    /// The dotted paths of the modules that a program's own files may import.
    pub fn modules(&self, root: &Root) -> Vec<String> {
        let library = LIBRARY.files.iter().filter(|(name, _)| !name.contains('/'));
        let mut modules: Vec<_> = library.filter_map(|(name, _)| library_module(name)).collect();
        modules.extend(self.modules_in(&root.folder));
        for (name, folder) in Packages::for_editor(&root.file, &root.folder).dependencies() {
            modules.extend(self.modules_in(folder).iter().map(|module| import_name(name, module)));
        }
        modules
    }

    /// The dotted paths of the modules in `folder` or one level down.
    fn modules_in(&self, folder: &Path) -> Vec<String> {
        let inner = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let paths = inner.chain([folder.to_owned()]).flat_map(|folder| self.sources_in(&folder));
        paths.filter_map(|path| dotted_path(folder, &path)).collect()
    }
}

/// Says why a file of a program may not be edited, if it may not.
pub fn why_read_only(program: &Program, file: FileId) -> Option<&'static str> {
    match () {
        _ if program.is_library(file) => Some("the library, which is read-only"),
        _ if program.is_derived(file) => Some("code that the compiler writes"),
        _ if is_fetched(Path::new(program.sources.name(file))) => Some("a git dependency, which is read-only"),
        _ => None,
    }
}

/// The files on disk at any depth in `folder`. Hidden folders are left out, and so are those that tools fill.
pub fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_left_out = |entry: &DirEntry| {
        let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
        is_cache || entry.file_name() == "node_modules" || loader::is_hidden(entry)
    };
    let entries = WalkDir::new(folder).into_iter().filter_entry(move |entry| entry.depth() == 0 || !is_left_out(entry));
    entries.flatten().filter(|entry| !entry.file_type().is_dir()).map(DirEntry::into_path)
}

struct Reader<'a> {
    files: &'a Files,
    imports: Imports,
    replaced: &'a Texts,
    read: BTreeSet<PathBuf>,
}

impl Reader<'_> {
    fn text(&mut self, path: &Path) -> Result<String> {
        self.read.insert(path.to_owned());
        match self.replaced.get(path) {
            Some(text) => Ok(text.clone()),
            None => self.files.text(path).map(Cow::into_owned),
        }
    }
}

impl Loader for Reader<'_> {
    fn library(&self) -> &[(&'static str, &'static str)] {
        LIBRARY.files
    }

    fn parse(&mut self, file: FileId, text: &str) -> (Arc<ast::File>, Vec<Diagnostic>) {
        let (key, mut trees) = (digest((file, text)), self.files.trees.borrow_mut());
        if let Some(tree) = trees.get(&key).and_then(Weak::upgrade) {
            return (tree, Vec::new());
        }
        let parse = bide_syntax::parse(file, text);
        let tree = Arc::new(parse.ast);
        trees.extend(parse.diagnostics.is_empty().then(|| (key, Arc::downgrade(&tree))));
        (tree, parse.diagnostics)
    }

    fn locate(&mut self, importer: &str, path: &[&str]) -> Result<ModuleFile, Unresolved> {
        self.imports.locate(importer, path)
    }

    fn read(&mut self, name: &str) -> Result<String, String> {
        let path = self.imports.path(name).to_owned();
        if !path.is_absolute() {
            return Err("this buffer is in no folder until it is saved".to_owned());
        }
        self.text(&path).map_err(|error| format!("{error:#}"))
    }
}
