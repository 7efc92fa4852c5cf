//! What each command does.

use std::collections::HashSet;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use anyhow::Result;
use bide_passes::{Goal, Optimisations};
use clap::CommandFactory;

use crate::backend::Backend;
use crate::cli::{Command, Input, Language, Stage};
use crate::driver::Job;
use crate::launch::{self, Launcher};
use crate::output::Destination;
use crate::{bind, doc, entry, explain, format, loader, lsp, packages, project, testing};

pub fn execute(command: Command) -> Result<()> {
    match command {
        Command::Check { input } => check(&input),
        Command::Build { input, settings, output, emit, lib, mut bind, wheel } => {
            let backend = Backend::choose(&settings, emit, true)?;
            let mut job = Job::new(&input, entry::root(input.file.as_deref(), !lib)?)?;
            let name: OsString = match entry::package(input.file.as_deref())? {
                Some(_) => job.imports.packages.name().into(),
                None => job.root.file_stem().unwrap_or_default().into(),
            };
            job.library = lib.then(|| bind::library_name(&name.to_string_lossy())).transpose()?;
            if let (Some(name), None) = (job.library.clone(), emit) {
                bind.extend(wheel.is_some().then_some(Language::Python));
                job.write_library(&name, &bind, wheel.as_deref(), &output.unwrap_or(".".into()), &settings, backend)?;
                job.finish();
                return Ok(());
            }
            let output = output.or_else(|| default_output(name.into(), emit));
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
            let settings = launch::finding_libraries(settings)?;
            let backend = Backend::choose(&settings, None, false)?;
            let mut job = Job::new(&input, entry::root(input.file.as_deref(), true)?)?;
            let launcher = Launcher::new(&settings)?;
            let executable = job.executable(&settings, backend)?;
            job.finish();
            match launcher.hold(&executable, &job.root)?.become_program(&args)? {}
        }
        Command::Test { plan, settings } => testing::run(&plan, launch::finding_libraries(settings)?),
        Command::Explain { input, function, offsets } => {
            // In a package, a lone word that names no file is a function.
            let is_function = |word: &PathBuf| {
                let is_path = word.exists() || loader::is_source(word);
                !is_path && entry::package(None).is_ok()
            };
            let (file, function) = match (&input.file, function) {
                (Some(word), None) if is_function(word) => (None, Some(word.display().to_string())),
                (file, function) => (file.as_deref(), function),
            };
            let mut job = Job::new(&input, entry::root(file, false)?)?;
            let program = job.load();
            let checked = ManuallyDrop::into_inner(job.check(program, Goal::Check, Optimisations::ALL)?);
            let text = explain::text(program, checked, function.as_deref(), offsets, &mut job.timings)?;
            job.finish();
            Destination::Stdout.write(text.as_bytes(), false)
        }
        Command::Doc(plan) => doc::write(&plan),
        Command::Fmt { stdin: true, check, .. } => format::standard_input(check),
        Command::Fmt { paths, check, .. } if paths.is_empty() => format::files(&[".".into()], check),
        Command::Fmt { paths, check, .. } => format::files(&paths, check),
        Command::Lsp { .. } => lsp::serve(),
        Command::Add(addition) => packages::edit::add(&addition),
        Command::Update { names } => packages::edit::update(&names),
        Command::New { name } => project::new(&name),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "bide", &mut script);
            Destination::Stdout.write(&script, false)
        }
    }
}

/// Checks each root that is no part of an earlier one's program, and stops at the first program that has errors.
fn check(input: &Input) -> Result<()> {
    // No optimisation changes what is refused, so they are needed only for showing the MIR as a build has it.
    let optimisations = if input.print_after.is_empty() { Optimisations::NONE } else { Optimisations::QUICK };
    let (mut covered, mut warnings) = (HashSet::new(), Vec::new());
    for root in entry::roots_to_check(input.file.as_deref())? {
        if covered.contains(&loader::identity(&root)) {
            continue;
        }
        let mut job = Job::new(input, root)?;
        job.warnings = warnings;
        let program = job.load();
        job.check(program, Goal::Check, optimisations)?;
        job.finish();
        covered.extend(job.imports.packages.paths().chain([job.root]).map(|path| loader::identity(&path)));
        warnings = job.warnings;
    }
    Ok(())
}

/// `None` stands for standard output.
fn default_output(name: PathBuf, emit: Option<Stage>) -> Option<PathBuf> {
    match emit {
        None => Some(name),
        Some(Stage::Obj) => Some(name.with_added_extension("o")),
        Some(Stage::Mir | Stage::Flow | Stage::Fragments | Stage::Lir | Stage::Clif | Stage::LlvmIr | Stage::Asm) => {
            None
        }
    }
}
