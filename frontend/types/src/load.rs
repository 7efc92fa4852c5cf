//! Parses the library's core, the root file and all that they import.

use std::sync::Arc;

use bide_syntax::ast::{self, Ident, ItemKind};
use bide_syntax::{Diagnostic, FileId, Span};
use rustc_hash::FxHashMap;

use crate::decls::{CORE, Def, Module, ModuleId};
use crate::suggest::{CLOCKS, OrHelp, did_you_mean};
use crate::{Program, collect};

/// Where source text comes from.
pub trait Loader {
    /// The library's files: a name such as `core/list.bide` or `os.bide`, and the text.
    fn library(&self) -> &[(&'static str, &'static str)];
    /// The file name and text of the user's module `a.b`, or why there is none.
    fn module(&mut self, path: &[&str]) -> Result<(String, String), String>;

    /// Returns the tree of a file, and its syntax errors. A loader that is used again may remember them.
    fn parse(&mut self, file: FileId, text: &str) -> (Arc<ast::File>, Vec<Diagnostic>) {
        let parse = bide_syntax::parse(file, text);
        (Arc::new(parse.ast), parse.diagnostics)
    }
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
    state.library_folder(CORE, "core");
    let root = state.add_module(String::new(), false);
    state.program.root = FileId(state.program.file_modules.len() as u32);
    state.file(root, root_name, root_text);

    let Loading { mut program, mut files, .. } = state;
    let errors = collect::collect(&mut program, &mut files, root);
    if !program.has_syntax_errors {
        program.diagnostics.extend(errors);
    }
    (program.syntax, program.file_order) = (files.syntax, files.order);
    program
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

struct Loading<'a> {
    loader: &'a mut dyn Loader,
    library: Vec<(&'static str, &'static str)>,
    program: Program,
    files: Files,
    /// By dotted path.
    seen: FxHashMap<String, ModuleId>,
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
            Some(_) if self.program.in_std(file) => _ = self.program.unsafe_core.insert(file),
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

    /// Adds the files of `std/FOLDER/` to the module's one scope.
    fn library_folder(&mut self, module: ModuleId, folder: &str) {
        for (name, text) in self.library.clone() {
            if name.split_once('/').is_some_and(|(first, _)| first == folder) {
                self.file(module, format!("std/{name}"), text.to_owned());
            }
        }
    }

    fn import(&mut self, path: &[Ident], span: Span) -> Result<Def, Box<Diagnostic>> {
        let names: Vec<&str> = path.iter().map(|ident| ident.name.as_str()).collect();
        if names.contains(&"") {
            return Ok(Def::Error);
        }
        let dotted = names.join(".");
        let in_std = names[0] == "std";
        let known = self.seen.get(&dotted).copied();
        if let Some(module) = known {
            let mut open = self.open.iter();
            return match open.position(|file| self.program.file_modules[file.0 as usize] == module) {
                Some(start) if !in_std => Err(self.cycle(start, span)),
                _ => Ok(Def::Module(module)),
            };
        }
        let (name, text) = if in_std { self.library_file(&names, span)? } else { self.user_file(&names, span)? };
        let module = self.add_module(format!("{}.", names[names.len() - 1]), in_std);
        self.seen.insert(dotted, module);
        self.file(module, name, text);
        if in_std {
            self.library_folder(module, names[1]);
        }
        Ok(Def::Module(module))
    }

    fn library_file(&self, names: &[&str], span: Span) -> Result<(String, String), Box<Diagnostic>> {
        let modules = self.library.iter().filter(|(name, _)| !name.contains('/'));
        let wanted = format!("{}.bide", names[1..].join("/"));
        if let Some((name, text)) = modules.clone().find(|(name, _)| *name == wanted) {
            return Ok((format!("std/{name}"), (*text).to_owned()));
        }
        let all: Vec<_> = modules.map(|(name, _)| format!("std.{}", name.trim_end_matches(".bide"))).collect();
        let dotted = names.join(".");
        let error = Diagnostic::error(span, format!("the library has no module `{dotted}`"))
            .note(format!("its modules are {}; the rest of it is always in scope", all.join(", ")));
        Err(error
            .or_help((dotted == "std.time").then_some(CLOCKS))
            .or_help(did_you_mean(&dotted, all.iter().map(String::as_str)))
            .into())
    }

    fn user_file(&mut self, names: &[&str], span: Span) -> Result<(String, String), Box<Diagnostic>> {
        let dotted = names.join(".");
        let (name, text) = self.loader.module(names).map_err(|cause| {
            let in_library = self.library.iter().any(|(name, _)| name.strip_suffix(".bide") == Some(&dotted));
            let help = if in_library {
                format!("for the library's module, write `import std.{dotted}`")
            } else {
                format!("`import {dotted}` reads `{}.bide`, beside the root file", names.join("/"))
            };
            Diagnostic::error(span, format!("cannot import `{dotted}`: {cause}")).help(help)
        })?;
        // The root has no dotted path, so it is recognised by its file's name.
        let root = std::path::Path::new(self.program.sources.name(self.open[0]));
        if std::path::Path::new(name.trim_start_matches("./")) == root.strip_prefix(".").unwrap_or(root) {
            return Err(self.cycle(0, span));
        }
        Ok((name, text))
    }

    fn cycle(&self, start: usize, span: Span) -> Box<Diagnostic> {
        let files = self.open[start..].iter().chain([&self.open[start]]);
        let chain: Vec<_> = files.map(|&file| self.program.sources.name(file)).collect();
        let error = Diagnostic::error(span, "this import makes a cycle").note(chain.join(" imports "));
        error.help("move what these files share into a module that imports neither").into()
    }
}
