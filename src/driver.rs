//! Takes a command through the stages of the compiler.
//!
//! What the stages build is never freed: the process is about to end, and that frees it faster.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bide_middle::{Checked, Options, Timings};
use bide_types::Program;

use crate::backend::Backend;
use crate::cli::{Command, Input, Settings, Stage};
use crate::launch::Launcher;
use crate::output::Destination;
use crate::{link, loader, report, toolchain};

pub fn execute(command: Command) -> Result<()> {
    match command {
        Command::Check { input } => {
            let mut job = Job::load(&input)?;
            job.check(false)?;
            job.finish();
            Ok(())
        }
        Command::Build { input, settings, output, emit } => {
            let mut job = Job::load(&input)?;
            let destination = Destination::new(output.or_else(|| default_output(&input.file, emit)), &job.files)?;
            destination.write(&job.compile(&settings, emit)?, emit.is_none())?;
            job.finish();
            Ok(())
        }
        Command::Run { input, settings, args } => {
            let mut job = Job::load(&input)?;
            let launcher = Launcher::new(&settings)?;
            let executable = job.compile(&settings, None)?;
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
        Some(Stage::Mir | Stage::Fragments | Stage::Lir | Stage::LlvmIr | Stage::Asm) => None,
    }
}

struct Job<'a> {
    input: &'a Input,
    program: &'static Program,
    /// The source files that were read.
    files: Vec<PathBuf>,
    timings: Timings,
}

impl<'a> Job<'a> {
    fn load(input: &'a Input) -> Result<Self> {
        let mut timings = Timings::default();
        let (program, files) = timings.time("load", || loader::load(&input.file))?;
        Ok(Job { input, program: Box::leak(Box::new(program)), files, timings })
    }

    fn check(&mut self, needs_main: bool) -> Result<ManuallyDrop<Checked<'static>>> {
        match bide_middle::check(self.program, needs_main, &mut self.timings) {
            Ok(checked) => Ok(ManuallyDrop::new(checked)),
            Err(errors) => Err(report::diagnostics(&errors, &self.program.sources, self.input.message_format)),
        }
    }

    /// Gives the text or code of the stage `emit`, or else an executable.
    fn compile(&mut self, settings: &Settings, emit: Option<Stage>) -> Result<Vec<u8>> {
        let backend = Backend::choose(settings)?;
        toolchain::check_cpu(settings)?;
        let checked = ManuallyDrop::into_inner(self.check(true)?);
        if emit == Some(Stage::Mir) {
            return Ok(checked.mir_text().into());
        }
        let lowered = ManuallyDrop::new(checked.lower(
            &Options { optimise: backend.optimises, describe: emit == Some(Stage::Fragments) },
            &mut self.timings,
        ));
        match emit {
            Some(Stage::Fragments) => return Ok(lowered.fragments.clone().into()),
            Some(Stage::Lir) => return Ok(lowered.module.to_string().into()),
            _ => {}
        }
        if verifies()
            && let Err(fault) = self.timings.time("verify", || bide_lir::verify(&lowered.module))
        {
            panic!("malformed low-level IR {fault}");
        }
        let stage = emit.unwrap_or(Stage::Obj);
        let code = self.timings.time(backend.name, || (backend.generate)(&lowered.module, settings, stage, verifies()));
        if emit.is_some() { Ok(code) } else { link::executable(&code, settings, &mut self.timings) }
    }

    fn finish(self) {
        if self.input.timings {
            report::timings(&self.timings);
        }
    }
}

fn verifies() -> bool {
    cfg!(debug_assertions) || std::env::var_os("BIDE_VERIFY").is_some()
}
