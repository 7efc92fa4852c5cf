//! Parses the library's core, the root file and all that they import.

use std::sync::Arc;

use bide_syntax::ast::{self, Ident, ItemKind};
use bide_syntax::{Diagnostic, FileId, Span};
use rustc_hash::FxHashMap;

use crate::decls::{CORE, Def, Module, ModuleId};
use crate::suggest::did_you_mean;
use crate::{Program, collect};

/// The files of the core that few programs need, each with words of which any program that does need it holds one.
/// Loading the core is the largest part of a small build.
const ON_DEMAND: &[(&str, &[&str])] = &[
    ("core/broadcast.bide", &["Broadcast", "Subscription", "Lagged"]),
    ("core/data_collections.bide", DATA_WORDS),
    ("core/data_scalars.bide", DATA_WORDS),
    ("core/data_text.bide", DATA_WORDS),
    ("core/data_tuples.bide", DATA_WORDS),
    ("core/host.bide", HOST_WORDS),
    ("core/host_decode.bide", HOST_WORDS),
    ("core/host_encode.bide", HOST_WORDS),
    ("core/host_function.bide", HOST_WORDS),
    ("core/host_object.bide", HOST_WORDS),
    ("core/host_shape.bide", HOST_WORDS),
    ("core/rw_lock.bide", &["RwLock", "ReadGuard"]),
    ("core/sorted_map.bide", &["SortedMap"]),
    ("core/weak.bide", &["Weak", "weak"]),
];
const HOST_WORDS: &[&str] = &["export", "HostError"];
const DATA_WORDS: &[&str] = &["@data", "Encode", "Decode", ".encode", ".decode", "_as_key", "_absent"];

/// Where source text comes from.
pub trait Loader {
    /// The library's files: a name such as `core/list.bide` or `os.bide`, and the text.
    fn library(&self) -> &[(&'static str, &'static str)];
    /// Returns the text of a file that `locate` has named, or why there is none.
    fn read(&mut self, name: &str) -> Result<String, String>;

    /// Whether to load even those files of the core that the program does not need, as an editor must.
    fn wants_whole_core(&self) -> bool {
        true
    }

    /// Finds the file of the user's that `import a.b` reads in the file named `importer`.
    fn locate(&mut self, _importer: &str, path: &[&str]) -> Result<ModuleFile, Unresolved> {
        let name = path.join("/") + ".bide";
        let help = format!("`import {}` reads `{name}`, beside the root file", path.join("."));
        Ok(ModuleFile { name, title: path[path.len() - 1].to_owned(), help })
    }

    /// Returns the tree of a file, and its syntax errors. A loader that is used again may remember them.
    fn parse(&mut self, file: FileId, text: &str) -> (Arc<ast::File>, Vec<Diagnostic>) {
        let parse = bide_syntax::parse(file, text);
        (Arc::new(parse.ast), parse.diagnostics)
    }
}

/// The file that an import names, which may not exist.
pub struct ModuleFile {
    /// Two imports give one module if they give one name.
    pub name: String,
    /// What stands before the names of its items in messages.
    pub title: String,
    /// The help to give if the file cannot be read.
    pub help: String,
}

/// Why an import names no file.
pub struct Unresolved {
    pub cause: String,
    pub help: String,
}

/// Reads a program and resolves its declarations.
pub fn load(root_name: String, root_text: String, loader: &mut dyn Loader) -> Program {
    load_into(Program::default(), root_name, root_text, loader)
}

/// Like `load`, and keeps a record of what each name means.
pub fn load_recording(root_name: String, root_text: String, loader: &mut dyn Loader) -> Program {
    load_into(Program { record: Some(<_>::default()), ..Program::default() }, root_name, root_text, loader)
}

fn load_into(program: Program, root_name: String, root_text: String, loader: &mut dyn Loader) -> Program {
    let library = loader.library().to_vec();
    let mut state = Loading { loader, library, program, files: Files::default(), seen: <_>::default(), open: vec![] };
    state.add_module(String::new(), true);
    let deferred = if state.loader.wants_whole_core() { &[] } else { ON_DEMAND };
    state.library_files(CORE, |name| is_in_folder(name, "core") && deferred.iter().all(|file| file.0 != name));
    let root = state.add_module(String::new(), false);
    state.program.root = FileId(state.program.file_modules.len() as u32);
    state.seen.insert(ModuleKey::User(root_name.clone()), root);
    state.file(root, root_name, root_text);
    state.load_demanded(deferred);

    let Loading { mut program, mut files, library, .. } = state;
    program.library = library;
    let errors = collect::collect(&mut program, &mut files, root);
    if !program.has_syntax_errors {
        program.diagnostics.extend(errors);
    }
    (program.syntax, program.file_order, program.imports) = (files.syntax, files.order, files.imports);
    program
}

fn is_in_folder(name: &str, folder: &str) -> bool {
    name.split_once('/').is_some_and(|(first, _)| first == folder)
}

#[derive(Default)]
pub(crate) struct Files {
    /// By `FileId`.
    pub syntax: Vec<Arc<ast::File>>,
    /// Each file comes after those that it imports.
    pub order: Vec<FileId>,
    /// What each `import` item names.
    pub imports: FxHashMap<Span, Def>,
}

#[derive(PartialEq, Eq, Hash)]
enum ModuleKey {
    /// A module of the library has one dotted path.
    Library(String),
    /// Any other may have several, so it is known by its file's name.
    User(String),
}

struct Loading<'a> {
    loader: &'a mut dyn Loader,
    library: Vec<(&'static str, &'static str)>,
    program: Program,
    files: Files,
    seen: FxHashMap<ModuleKey, ModuleId>,
    /// The files whose imports are being loaded, outermost first.
    open: Vec<FileId>,
}

impl Loading<'_> {
    fn add_module(&mut self, prefix: String, in_std: bool) -> ModuleId {
        self.program.modules.push(Module { prefix, in_std, names: FxHashMap::default() })
    }

    fn file(&mut self, module: ModuleId, name: String, text: String) {
        let file = self.program.sources.add(name, text);
        let (ast, errors) = self.loader.parse(file, self.program.sources.text(file));
        self.program.has_syntax_errors |= !errors.is_empty();
        self.program.diagnostics.extend(errors);
        self.program.file_modules.push(module);
        self.files.syntax.push(ast.clone());

        match ast.unsafe_core {
            Some(_) if self.program.is_library(file) => _ = self.program.unsafe_core.insert(file),
            Some(span) => self.program.diagnostics.push(
                Diagnostic::error(span, "only a file of the library may be `unsafe core`")
                    .help("put what needs it in an `unsafe { }` block"),
            ),
            None => {}
        }

        self.open.push(file);
        for item in &ast.items {
            if let ItemKind::Import(import) = &item.kind {
                let def = self.import(&import.path, item.span).unwrap_or_else(|error| {
                    self.program.diagnostics.push(*error);
                    Def::Error
                });
                import
                    .path
                    .last()
                    .into_iter()
                    .chain(&import.alias)
                    .for_each(|name| self.program.note_def(name.span, def));
                self.files.imports.insert(item.span, def);
            }
        }
        self.open.pop();
        self.files.order.push(file);
    }

    /// Adds files of the library to the module's one scope.
    fn library_files(&mut self, module: ModuleId, is_wanted: impl Fn(&str) -> bool) {
        for (name, text) in self.library.clone() {
            if is_wanted(name) {
                self.file(module, format!("std/{name}"), text.to_owned());
            }
        }
    }

    /// Adds those of the core's files whose words occur outside the core.
    fn load_demanded(&mut self, deferred: &[(&str, &[&str])]) {
        let (sources, loaded) = (&self.program.sources, self.files.order.len());
        let texts = (self.program.root.0..loaded as u32).map(|file| sources.text(FileId(file)));
        let occurs = |word: &&str| texts.clone().any(|text| text.contains(word));
        let demanded: Vec<_> = deferred.iter().filter(|(_, words)| words.iter().any(occurs)).map(|it| it.0).collect();
        self.library_files(CORE, |name| demanded.contains(&name));
        // Every other file imports the core.
        let added = self.files.order.len() - loaded;
        self.files.order[self.program.root.0 as usize..].rotate_right(added);
    }

    fn import(&mut self, path: &[Ident], span: Span) -> Result<Def, Box<Diagnostic>> {
        let names: Vec<&str> = path.iter().map(|ident| ident.name.as_str()).collect();
        if names.contains(&"") {
            return Ok(Def::Error);
        }
        let written = path[0].span.to(path[path.len() - 1].span);
        let module = if names[0] == "std" {
            self.library_module(&names, span, written)
        } else {
            self.user_module(&names, span, written)
        };
        module.map(Def::Module)
    }

    fn library_module(&mut self, names: &[&str], span: Span, written: Span) -> Result<ModuleId, Box<Diagnostic>> {
        let key = ModuleKey::Library(names.join("."));
        if let Some(&module) = self.seen.get(&key) {
            return Ok(module);
        }
        let (name, text) = self.library_file(names, span, written)?;
        let module = self.add_module(format!("{}.", names[names.len() - 1]), true);
        self.seen.insert(key, module);
        self.file(module, name, text);
        self.library_files(module, |name| is_in_folder(name, names[1]));
        Ok(module)
    }

    fn library_file(&self, names: &[&str], span: Span, written: Span) -> Result<(String, String), Box<Diagnostic>> {
        let modules = self.library.iter().filter(|(name, _)| !name.contains('/'));
        let wanted = format!("{}.bide", names[1..].join("/"));
        if let Some((name, text)) = modules.clone().find(|(name, _)| *name == wanted) {
            return Ok((format!("std/{name}"), (*text).to_owned()));
        }
        let all: Vec<_> = modules.map(|(name, _)| format!("std.{}", name.trim_end_matches(".bide"))).collect();
        let dotted = names.join(".");
        if names.len() == 1 {
            let error = Diagnostic::error(span, "the library cannot be imported as a whole");
            return Err(error.help("write one import for each module, such as `import std.io`").into());
        }
        let error = Diagnostic::error(span, format!("the library has no module `{dotted}`"))
            .note(format!("its modules are {}; the rest of it is always in scope", all.join(", ")));
        Err(error.or_help(did_you_mean(&dotted, written, all.iter().map(String::as_str))).into())
    }

    fn user_module(&mut self, names: &[&str], span: Span, written: Span) -> Result<ModuleId, Box<Diagnostic>> {
        let dotted = names.join(".");
        let refuse = |cause, help| Diagnostic::error(span, format!("cannot import `{dotted}`: {cause}")).help(help);
        let located = self.loader.locate(self.program.sources.name(span.file), names);
        let ModuleFile { name, title, help } = located.map_err(|Unresolved { cause, help }| refuse(cause, help))?;
        let key = ModuleKey::User(name.clone());
        if let Some(&module) = self.seen.get(&key) {
            let start = self.open.iter().position(|file| self.program.file_modules[file.0 as usize] == module);
            return start.map_or(Ok(module), |start| Err(self.cycle(start, span)));
        }
        let text = self.loader.read(&name).map_err(|cause| {
            let in_library = self.library.iter().any(|(name, _)| name.strip_suffix(".bide") == Some(&dotted));
            let error = refuse(cause, help);
            let text = format!("for the library's module, write `import std.{dotted}`");
            if in_library { error.help(text).edit(written.before(), "std.") } else { error }
        })?;
        let module = self.add_module(format!("{title}."), false);
        self.seen.insert(key, module);
        self.file(module, name, text);
        Ok(module)
    }

    fn cycle(&self, start: usize, span: Span) -> Box<Diagnostic> {
        let files = self.open[start..].iter().chain([&self.open[start]]);
        let chain: Vec<_> = files.map(|&file| self.program.sources.name(file)).collect();
        let error = Diagnostic::error(span, "this import makes a cycle").note(chain.join(" imports "));
        error.help("move what these files share into a module that imports neither").into()
    }
}
