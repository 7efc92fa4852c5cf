//! The open buffers, and the programs that they belong to.
//!
//! Between messages, only this holds anything that the front end made, which lets `tidy` free the table of types.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bide_ide::Snapshot;
use bide_syntax::FileId;
use bide_types::Program;
use gen_lsp_types as lsp;
use lsp::TextDocumentContentChangeEvent::{TextDocumentContentChangePartial, TextDocumentContentChangeWholeDocument};

use super::files::{Buffer, Files, Loaded, Root, Texts, path_of, why_read_only};
use super::position::Lines;
use super::roots::Search;
use super::{diagnostics, survive};
use crate::packages;

/// How many types may pile up, beyond a few times those of the largest program.
const SPARE_TYPES: usize = 50_000;

#[derive(Default)]
pub struct Workspace {
    pub files: Files,
    /// The folders that the editor has open.
    pub folders: BTreeSet<PathBuf>,
    /// The buffers that have been opened or edited since their diagnostics were last sent.
    pub edited: BTreeSet<PathBuf>,
    /// For each open buffer; empty when they must be found again.
    roots: BTreeMap<PathBuf, Root>,
    projects: BTreeMap<Root, Project>,
    /// Whether a check may have changed the hints of a buffer that was not edited.
    has_side_effects: bool,
    /// Freeing a snapshot takes a while, so it waits until the diagnostics are out.
    retired: Option<[Option<Rc<Snapshot>>; 2]>,
    most_types_added: usize,
}

#[derive(Default)]
struct Project {
    is_current: bool,
    latest: Option<Rc<Snapshot>>,
    /// The latest that had no errors.
    sound: Option<Rc<Snapshot>>,
    /// The paths that it read, or failed to.
    inputs: BTreeSet<PathBuf>,
    diagnostics: Vec<(PathBuf, lsp::Diagnostic)>,
}

/// An open buffer in its checked program.
pub struct View<'a> {
    pub files: &'a Files,
    pub snapshot: &'a Snapshot,
    pub sound: Option<&'a Snapshot>,
    pub file: FileId,
}

impl<'a> View<'a> {
    pub fn program(&self) -> &'a Program {
        self.snapshot.program()
    }

    /// Those of the buffer.
    pub fn lines(&self) -> Lines<'a> {
        Lines::new(self.program().sources.text(self.file))
    }

    pub fn offset(&self, position: lsp::Position) -> u32 {
        self.lines().offset(position) as u32
    }
}

impl Workspace {
    pub fn open(&mut self, lsp::TextDocumentItem { uri, version, text, .. }: lsp::TextDocumentItem) {
        let path = path_of(&uri);
        self.files.open.insert(path.clone(), Buffer { uri, version, text });
        self.roots.clear();
        self.changed(&path);
        self.edited.insert(path);
    }

    pub fn edit(&mut self, params: lsp::DidChangeTextDocumentParams) {
        let path = path_of(&params.text_document.text_document_identifier.uri);
        let Some(buffer) = self.files.open.get_mut(&path) else { return };
        buffer.version = params.text_document.version;
        for change in params.content_changes {
            match change {
                TextDocumentContentChangeWholeDocument(change) => buffer.text = change.text,
                TextDocumentContentChangePartial(change) => {
                    let lines = Lines::new(&buffer.text);
                    let (start, end) = (lines.offset(change.range.start), lines.offset(change.range.end));
                    buffer.text.replace_range(start.min(end)..start.max(end), &change.text);
                }
            }
        }
        self.changed(&path);
        self.edited.insert(path);
    }

    pub fn close(&mut self, uri: &lsp::Uri) {
        let path = path_of(uri);
        self.files.open.remove(&path);
        self.roots.clear();
        self.changed(&path);
    }

    /// Any file on disk may have changed.
    pub fn reread(&mut self) {
        self.roots.clear();
        for project in self.projects.values_mut() {
            project.is_current &= project.inputs.iter().all(|path| self.files.open.contains_key(path));
        }
    }

    /// Notices the files that have changed on disk, of which not every editor sends word.
    pub fn compare_with_disk(&mut self) {
        for project in self.projects.values_mut() {
            let Some(program) = project.latest.as_deref().map(Snapshot::program) else { continue };
            let is_same = |file| {
                let text = self.files.text(Path::new(program.sources.name(file)));
                text.is_ok_and(|text| text == program.sources.text(file))
            };
            project.is_current &= program.files().filter(|&it| why_read_only(program, it).is_none()).all(is_same);
        }
    }

    fn changed(&mut self, path: &Path) {
        self.projects.values_mut().for_each(|project| project.is_current &= !project.inputs.contains(path));
    }

    /// Checks every program that has changed. Says whether the hints of a buffer that was not edited may have.
    pub fn refresh(&mut self) -> bool {
        // A change of imports in the first round can move a buffer to another program.
        for _ in 0..2 {
            self.find_roots();
            let stale = self.projects.iter().filter(|(_, project)| !project.is_current).map(|(root, _)| root.clone());
            stale.collect::<Vec<_>>().iter().for_each(|root| self.check(root));
        }
        mem::take(&mut self.has_side_effects)
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &(PathBuf, lsp::Diagnostic)> {
        self.projects.values().flat_map(|project| &project.diagnostics)
    }

    pub fn root_of(&mut self, path: &Path) -> Option<Root> {
        self.find_roots();
        self.roots.get(path).cloned()
    }

    pub fn view(&mut self, uri: &lsp::Uri) -> Option<View<'_>> {
        let (path, mut root) = (path_of(uri), None);
        // Twice, as in `refresh`.
        for _ in 0..2 {
            let found = self.root_of(&path)?;
            self.current(root.insert(found));
        }
        let project = self.projects.get(&root?)?;
        let snapshot = project.latest.as_deref()?;
        let file = self.files.find(snapshot.program(), &path)?;
        Some(View { files: &self.files, snapshot, sound: project.sound.as_deref(), file })
    }

    /// The roots of the open buffers' programs.
    pub fn open_roots(&mut self) -> Vec<Root> {
        self.find_roots();
        self.projects.keys().cloned().collect()
    }

    /// The files that the open buffers' programs have read.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.projects.values().flat_map(|project| &project.inputs)
    }

    /// Checks a program. It is kept only if it has an open buffer.
    pub fn snapshot(&mut self, root: &Root) -> Rc<Snapshot> {
        self.current(root).unwrap_or_else(|| Rc::new(Snapshot::new(self.files.load(root, &Texts::new()).program, None)))
    }

    /// Asks a question that needs only the names and types of a program, which cost less than a check.
    pub fn ask<R>(&mut self, root: &Root, question: impl FnOnce(&Files, &Program) -> R) -> R {
        match self.current(root) {
            Some(snapshot) => question(&self.files, snapshot.program()),
            None => question(&self.files, &self.files.load(root, &Texts::new()).program),
        }
    }

    /// Brings the program of an open buffer up to date.
    fn current(&mut self, root: &Root) -> Option<Rc<Snapshot>> {
        let project = self.projects.get(root)?;
        if !project.is_current || project.latest.is_none() {
            self.check(root);
        }
        self.projects.get(root)?.latest.clone()
    }

    fn find_roots(&mut self) {
        if !self.roots.is_empty() {
            return;
        }
        let mut search = Search::new(&self.files);
        for path in self.files.open.keys() {
            // A fetched file is part of the program that led to it, whose lock pins its dependencies.
            let user = self.projects.iter().find(|(_, it)| it.inputs.contains(path) && packages::is_fetched(path));
            let root = user.map(|(root, _)| root.clone()).or_else(|| survive(|| search.root_of(path)));
            let root = root.unwrap_or_else(|| Root { file: path.clone(), folder: path.with_file_name("") });
            self.projects.entry(root.clone()).or_default();
            self.roots.insert(path.clone(), root);
        }
        self.projects.retain(|root, _| self.roots.values().any(|wanted| wanted == root));
    }

    fn check(&mut self, root: &Root) {
        let (project, types) = (self.projects.entry(root.clone()).or_default(), bide_types::type_count());
        let checked = survive(|| {
            let Loaded { program, imports, inputs } = self.files.load(root, &Texts::new());
            let snapshot = Snapshot::new(program, project.sound.as_deref());
            (diagnostics::convert(&self.files, &snapshot, &imports), Some(Rc::new(snapshot)), inputs)
        });
        let (found, snapshot, inputs) = checked.unwrap_or_else(|| {
            let inputs = project.inputs.iter().chain(self.files.open.keys()).cloned().collect();
            (vec![(root.file.clone(), diagnostics::internal_error())], None, inputs)
        });
        if inputs != project.inputs && !project.inputs.is_empty() {
            self.roots.clear();
        }
        self.has_side_effects |=
            inputs.iter().any(|path| self.files.open.contains_key(path) && !self.edited.contains(path));
        let sound =
            if snapshot.as_ref().is_some_and(|it| !it.has_errors()) { snapshot.clone() } else { project.sound.clone() };
        let now = Project { is_current: true, latest: snapshot, sound, inputs, diagnostics: found };
        let before = mem::replace(project, now);
        self.retired = Some([before.latest, before.sound]);
        self.most_types_added = self.most_types_added.max(bide_types::type_count() - types);
    }

    /// Frees what earlier checks left behind.
    pub fn tidy(&mut self) {
        self.retired = None;
        if bide_types::type_count() > SPARE_TYPES + 4 * self.most_types_added {
            self.projects.values_mut().for_each(|project| (project.latest, project.sound) = (None, None));
            // SAFETY: the snapshots held every type in the process. A `View` borrows `self`, so there is none.
            unsafe { bide_types::free_types() };
        }
    }
}
