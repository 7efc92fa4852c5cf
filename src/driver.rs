//! Takes a command through the stages of the compiler.
//!
//! What the stages build is never freed: the process is about to end, and that frees it faster.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bide_middle::{Checked, Goal, Options, Timings};
use bide_types::Program;

use crate::backend::{self, Backend};
use crate::cli::{Command, Input, Language, Settings, Stage};
use crate::launch::Launcher;
use crate::loader::Import;
use crate::output::{self, Destination};
use crate::reuse::Reuse;
use crate::{bind, link, loader, report, toolchain};

pub fn execute(command: Command) -> Result<()> {
    match command {
        Command::Check { input } => {
            let mut job = Job::new(&input)?;
            job.check(Goal::Check)?;
            job.finish();
            Ok(())
        }
        Command::Lsp { .. } => crate::lsp::serve(),
        Command::Build { input, settings, output, emit, lib, bind } => {
            let backend = Backend::choose(&settings, emit, true)?;
            let mut job = Job::new(&input)?;
            job.library = lib.then(|| bind::library_name(&input.file)).transpose()?;
            if let (Some(name), None) = (job.library.clone(), emit) {
                job.write_library(&name, &bind, &output.unwrap_or(".".into()), &settings, backend)?;
                job.finish();
                return Ok(());
            }
            let output = output.or_else(|| default_output(&input.file, emit));
            // Asked twice: to refuse before a long build, and again once the imports are known.
            job.destination(&output)?;
            let product = match emit {
                None => job.executable(&settings, backend)?,
                Some(_) => job.compile(&settings, backend, emit)?.concat(),
            };
            job.destination(&output)?.write(&product, emit.is_none())?;
            job.finish();
            Ok(())
        }
        Command::Run { input, settings, args } => {
            let backend = Backend::choose(&settings, None, false)?;
            let mut job = Job::new(&input)?;
            let launcher = Launcher::new(&settings)?;
            let executable = job.executable(&settings, backend)?;
            job.finish();
            match launcher.become_program(&executable, &input.file, &args)? {}
        }
    }
}

/// `None` stands for standard output.
fn default_output(file: &Path, emit: Option<Stage>) -> Option<PathBuf> {
    let name = PathBuf::from(file.file_stem().unwrap_or_default());
    match emit {
        None => Some(name),
        Some(Stage::Obj) => Some(name.with_added_extension("o")),
        Some(Stage::Mir | Stage::Fragments | Stage::Lir | Stage::Clif | Stage::LlvmIr | Stage::Asm) => None,
    }
}

struct Job<'a> {
    input: &'a Input,
    /// Of the root file, which may be a pipe and so is read once.
    text: String,
    /// Known once the program has been checked, or found in the cache.
    imports: Vec<Import>,
    /// Set when the product is a library of this name.
    library: Option<String>,
    timings: Timings,
}

impl<'a> Job<'a> {
    fn new(input: &'a Input) -> Result<Self> {
        Ok(Job {
            input,
            text: loader::read(&input.file)?,
            imports: Vec::new(),
            library: None,
            timings: Timings::default(),
        })
    }

    fn destination(&self, output: &Option<PathBuf>) -> Result<Destination> {
        let imports = self.imports.iter().map(|import| import.0.clone());
        Destination::new(output.clone(), &imports.chain([self.input.file.clone()]).collect::<Vec<_>>())
    }

    fn check(&mut self, goal: Goal) -> Result<ManuallyDrop<Checked<'static>>> {
        let (program, imports) = self.timings.time("load", || loader::load(&self.input.file, self.text.clone()));
        let program: &'static Program = Box::leak(Box::new(program));
        self.imports = imports;
        match bide_middle::check(program, goal, &mut self.timings) {
            Ok(checked) => Ok(ManuallyDrop::new(checked)),
            Err(errors) => Err(report::diagnostics(&errors, &program.sources, self.input.message_format)),
        }
    }

    fn executable(&mut self, settings: &Settings, backend: Backend) -> Result<Vec<u8>> {
        let reuse = Reuse::new(&self.input.file, &self.text, settings, backend);
        if let Some((executable, imports)) = self.timings.time("cache", || reuse.as_ref()?.find()) {
            self.imports = imports;
            return Ok(executable);
        }
        let objects = self.compile(settings, backend, None)?;
        let linked = link::executable(objects, settings, &mut self.timings)?;
        if let Some(reuse) = reuse {
            self.timings.time("keep", || reuse.keep(&linked, &self.imports));
        }
        Ok(linked.executable)
    }

    fn write_library(
        &mut self,
        name: &str,
        languages: &[Language],
        folder: &Path,
        settings: &Settings,
        backend: Backend,
    ) -> Result<()> {
        output::check_folder(folder)?;
        let checked = self.prepare(settings)?;
        let mut files = bind::files(name, &checked.interface, languages)?;
        let objects = self.generate(checked, settings, backend, None)?;
        files.push((bind::shared_object(name), link::library(name, objects, settings, &mut self.timings)?));
        output::write_folder(folder, &files)
    }

    /// Gives the one text or object of the stage `emit`, or else the objects to link.
    fn compile(&mut self, settings: &Settings, backend: Backend, emit: Option<Stage>) -> Result<Vec<Vec<u8>>> {
        let checked = self.prepare(settings)?;
        self.generate(checked, settings, backend, emit)
    }

    fn prepare(&mut self, settings: &Settings) -> Result<Checked<'static>> {
        toolchain::check_cpu(settings)?;
        backend::start_workers()?;
        let goal = if self.library.is_some() { Goal::Library } else { Goal::Executable };
        self.check(goal).map(ManuallyDrop::into_inner)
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
        let lowered = ManuallyDrop::new(checked.lower(
            &Options {
                optimise: backend.optimises(),
                describe: emit == Some(Stage::Fragments),
                library: self.library.clone(),
            },
            &mut self.timings,
        ));
        match emit {
            Some(Stage::Fragments) => return Ok(vec![lowered.fragments.clone().into()]),
            Some(Stage::Lir) => return Ok(vec![lowered.module.to_string().into()]),
            _ => {}
        }
        if backend.verifies
            && let Err(fault) = self.timings.time("verify", || bide_lir::verify(&lowered.module))
        {
            panic!("malformed low-level IR {fault}");
        }
        Ok(self.timings.time(backend.name(), || backend.generate(&lowered.module, settings, emit)))
    }

    fn finish(self) {
        if self.input.timings {
            report::timings(&self.timings);
        }
    }
}
