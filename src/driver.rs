//! Takes one program through the stages of the compiler.
//!
//! What the stages build is never freed: the process is about to end, and that frees it faster.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use bide_linker::Linked;
use bide_passes::{Checked, Compiled, Goal, Inspection, Optimisations, Options, Timings};
use bide_syntax::{Diagnostic, Severity};
use bide_types::Program;

use crate::backend::{self, Backend};
use crate::cli::{Input, Language, Settings, Stage};
use crate::link::Product;
use crate::output::{self, Destination};
use crate::packages::c::Native;
use crate::packages::{Imports, Packages};
use crate::report::Message;
use crate::reuse::Reuse;
use crate::system_libraries::{self, SystemLibrary};
use crate::units::Units;
use crate::{bind, debugging, link, loader, report, toolchain};

pub struct Job<'a> {
    input: &'a Input,
    pub root: PathBuf,
    /// Of the root file, which may be a pipe and so is read once.
    text: String,
    /// It knows every file once the program has been linked, or found in the cache.
    pub imports: Imports,
    /// The warnings that have been shown. None is shown twice.
    pub warnings: Vec<Message>,
    /// Set when the product is a library of this name.
    pub library: Option<String>,
    /// It is known once the program has been checked.
    system_libraries: Vec<&'static SystemLibrary>,
    pub timings: Timings,
    started: Instant,
}

impl<'a> Job<'a> {
    pub fn new(input: &'a Input, root: PathBuf) -> Result<Self> {
        let (started, text) = (Instant::now(), loader::read(&root)?);
        Ok(Job {
            input,
            text,
            imports: Imports::new(Packages::for_build(&root)?, &root),
            root,
            warnings: Vec::new(),
            library: None,
            system_libraries: Vec::new(),
            timings: Timings::default(),
            started,
        })
    }

    pub fn destination(&self, output: &Option<PathBuf>) -> Result<Destination> {
        let sources: Vec<_> = self.imports.packages.paths().chain([self.root.clone()]).collect();
        Destination::new(output.clone(), &sources)
    }

    pub fn load(&mut self) -> &'static Program {
        self.load_for(false)
    }

    /// Loads the program for a build with or without `-g`.
    pub fn load_for(&mut self, is_debugged: bool) -> &'static Program {
        let mut program = self.timings.time("load", || loader::load(&self.root, self.text.clone(), &mut self.imports));
        program.is_debugged = is_debugged;
        Box::leak(Box::new(program))
    }

    pub fn check(
        &mut self,
        program: &'static Program,
        goal: Goal,
        optimisations: Optimisations,
    ) -> Result<ManuallyDrop<Checked<'static>>> {
        backend::start_workers()?;
        let refuse = |errors: &[Diagnostic]| report::diagnostics(errors, &program.sources, self.input.message_format);
        let mut checked = ManuallyDrop::new(
            bide_passes::check(program, goal, optimisations, self.inspection(), &mut self.timings)
                .map_err(|errors| refuse(&errors))?,
        );
        self.system_libraries = system_libraries::needed_by(&checked.files_of_called_c_functions());
        checked.warnings.retain(|warning| !self.imports.is_dependency(program, warning.span.file));
        if self.input.deny_warnings && !checked.warnings.is_empty() {
            let deny = |warning: &Diagnostic| {
                Diagnostic { severity: Severity::Error, ..warning.clone() }
                    .note("`--deny-warnings` makes this an error")
            };
            return Err(refuse(&checked.warnings.iter().map(deny).collect::<Vec<_>>()));
        }
        self.warn(checked.warnings.iter().map(|warning| Message::new(warning, &program.sources)).collect());
        Ok(checked)
    }

    fn warn(&mut self, mut warnings: Vec<Message>) {
        warnings.retain(|warning| !self.warnings.contains(warning));
        warnings.iter().for_each(|warning| warning.show(self.input.message_format));
        self.warnings.extend(warnings);
    }

    fn inspection(&self) -> Inspection {
        Inspection { verifies: backend::verifies(), print_after: self.input.print_after.clone(), print: report::ir }
    }

    pub fn executable(&mut self, settings: &Settings, backend: Backend) -> Result<Vec<u8>> {
        let reuse = Reuse::new(&self.root, &self.text, &self.imports.packages, settings, backend)
            .filter(|_| self.input.print_after.is_empty());
        let found = self.timings.time("cache", || reuse.as_ref()?.find());
        if let Some(found) = found.filter(|found| found.warnings.is_empty() || !self.input.deny_warnings) {
            self.imports.packages.read = found.imports;
            self.warn(found.warnings);
            debugging::unpack_library(settings);
            return Ok(found.executable);
        }
        let objects = self.compile(settings, backend, None)?;
        let linked = self.link(Product::Executable, objects, settings)?;
        if let Some(reuse) = reuse {
            self.timings.time("keep", || reuse.keep(&linked, &self.imports.packages.read, &self.warnings));
        }
        Ok(linked.executable)
    }

    /// One executable for all the tests of a program.
    pub fn tests(&mut self, program: &'static Program, settings: &Settings, backend: Backend) -> Result<Vec<u8>> {
        let checked = ManuallyDrop::into_inner(self.check(program, Goal::Tests, backend.optimisations)?);
        let objects = self.generate(checked, settings, backend, None)?;
        Ok(self.link(Product::Tests, objects, settings)?.executable)
    }

    pub fn write_library(
        &mut self,
        name: &str,
        languages: &[Language],
        wheel_version: Option<&str>,
        folder: &Path,
        settings: &Settings,
        backend: Backend,
    ) -> Result<()> {
        output::check_folder(folder)?;
        let checked = self.prepare(settings, backend)?;
        let mut files = bind::files(name, &checked.interface, languages)?;
        let objects = self.generate(checked, settings, backend, None)?;
        files.push((bind::shared_object(name), self.link(Product::Library(name), objects, settings)?.executable));
        if languages.contains(&Language::Python) {
            let extension = self.timings.time("extension", || link::python_extension(settings))?;
            files.push((bind::extension_file(name), extension));
        }
        if let Some(version) = wheel_version {
            files.push(bind::wheel(name, version, settings.target, &files)?);
        }
        output::write_folder(folder, &files)
    }

    fn link(&mut self, product: Product, objects: Vec<Vec<u8>>, settings: &Settings) -> Result<Linked> {
        debugging::unpack_library(settings);
        let mut native = self.timings.time("c", || Native::build(&self.imports.packages, settings))?;
        self.imports.packages.read.append(&mut native.read);
        link::link(product, objects, &native, &self.system_libraries, settings, &mut self.timings)
    }

    /// Gives the one text or object of the stage `emit`, or else the objects to link.
    pub fn compile(&mut self, settings: &Settings, backend: Backend, emit: Option<Stage>) -> Result<Vec<Vec<u8>>> {
        let checked = self.prepare(settings, backend)?;
        self.generate(checked, settings, backend, emit)
    }

    fn prepare(&mut self, settings: &Settings, backend: Backend) -> Result<Checked<'static>> {
        toolchain::check_cpu(settings)?;
        let goal = if self.library.is_some() { Goal::Library } else { Goal::Executable };
        let program = self.load_for(settings.debug);
        let mut checked = ManuallyDrop::into_inner(self.check(program, goal, backend.optimisations)?);
        if let Some(library) = &self.library {
            bind::assign_symbols(library, &mut checked.interface);
        }
        Ok(checked)
    }

    fn generate(
        &mut self,
        checked: Checked,
        settings: &Settings,
        backend: Backend,
        emit: Option<Stage>,
    ) -> Result<Vec<Vec<u8>>> {
        if emit == Some(Stage::Mir) {
            return Ok(vec![checked.mir_text().into()]);
        }
        let options = Options {
            optimisations: backend.optimisations,
            thorough: backend.optimises(),
            debug: settings.debug.then(|| debugging::source_paths(&self.imports)),
            describe: emit == Some(Stage::Fragments),
            library: self.library.as_ref().map(|_| bind::symbols(&checked.interface)),
            ..Options::default()
        };
        if emit.is_none() {
            let units = Units::new(backend, settings);
            let mut objects = checked.build(options, &units, &mut self.timings);
            objects.extend(backend.printers(settings));
            self.timings.time("keep", || units.finish());
            return Ok(objects);
        }
        if emit == Some(Stage::Flow) {
            return Ok(vec![checked.flow_text(options, &mut self.timings).into()]);
        }
        let lowered = ManuallyDrop::new(checked.lower(options, &mut self.timings));
        match emit {
            Some(Stage::Fragments) => {
                let text = |it: &Compiled| Some(format!("fn {}: {}\n", it.name, it.context.as_ref()?));
                return Ok(vec![lowered.functions.iter().filter_map(text).collect::<String>().into()]);
            }
            Some(Stage::Lir) => return Ok(vec![lowered.module.to_string().into()]),
            _ => {}
        }
        Ok(self.timings.time(backend.name(), || backend.generate(&lowered.module, settings, emit)))
    }

    pub fn finish(&self) {
        if self.input.timings {
            report::timings(&self.timings, self.started.elapsed());
        }
    }
}
