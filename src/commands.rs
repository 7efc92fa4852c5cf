//! What each command does.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bide_passes::{Goal, Optimisations};
use clap::CommandFactory;

use crate::backend::Backend;
use crate::cli::{Command, Stage};
use crate::driver::Job;
use crate::launch::Launcher;
use crate::output::Destination;
use crate::{bind, explain, format, lsp, project, testing};

pub fn execute(command: Command) -> Result<()> {
    match command {
        Command::Check { input } => {
            let mut job = Job::new(&input)?;
            let program = job.load();
            // No optimisation changes what is refused, so they are needed only for showing the MIR as a build has it.
            let optimisations = if input.print_after.is_empty() { Optimisations::NONE } else { Optimisations::QUICK };
            job.check(program, Goal::Check, optimisations)?;
            job.finish();
            Ok(())
        }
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
            match launcher.hold(&executable, &input.file)?.become_program(&args)? {}
        }
        Command::Test { plan, settings } => testing::run(&plan, settings),
        Command::Explain { input, function } => {
            let mut job = Job::new(&input)?;
            let program = job.load();
            let checked = ManuallyDrop::into_inner(job.check(program, Goal::Check, Optimisations::ALL)?);
            let text = explain::text(program, checked, function.as_deref(), &mut job.timings)?;
            job.finish();
            Destination::Stdout.write(text.as_bytes(), false)
        }
        Command::Fmt { stdin: true, check, .. } => format::standard_input(check),
        Command::Fmt { paths, check, .. } if paths.is_empty() => format::files(&[".".into()], check),
        Command::Fmt { paths, check, .. } => format::files(&paths, check),
        Command::Lsp { .. } => lsp::serve(),
        Command::New { name } => project::new(&name),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "bide", &mut script);
            Destination::Stdout.write(&script, false)
        }
    }
}

/// `None` stands for standard output.
fn default_output(file: &Path, emit: Option<Stage>) -> Option<PathBuf> {
    let name = PathBuf::from(file.file_stem().unwrap_or_default());
    match emit {
        None => Some(name),
        Some(Stage::Obj) => Some(name.with_added_extension("o")),
        Some(Stage::Mir | Stage::Flow | Stage::Fragments | Stage::Lir | Stage::Clif | Stage::LlvmIr | Stage::Asm) => {
            None
        }
    }
}
