//! `bide test`: finds the tests, builds them, and reports on them.

mod plan;
mod replay;
mod trial;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bide_types::{Program, count};
use clap::builder::styling::AnsiColor;
use rayon::prelude::*;

use crate::backend::Backend;
use crate::cli::{Input, MessageFormat, Settings};
use crate::driver::Job;
use crate::launch::Launcher;
use crate::loader::identity;
use crate::report::{self, Message, Refused};
use crate::{entry, packages, toolchain};
pub use plan::TestPlan;
use trial::{Coverage, Failure};

pub fn run(plan: &TestPlan, settings: Settings) -> Result<()> {
    let settings = Settings { check_leaks: true, ..settings };
    let (backend, launcher) = (Backend::choose(&settings, None, false)?, Launcher::new(&settings)?);
    toolchain::check_cpu(&settings)?;
    let mut session = Session {
        plan,
        settings,
        backend,
        launcher,
        covered: HashSet::new(),
        warnings: Vec::new(),
        tally: Tally::default(),
    };
    // A program runs the tests of its modules too, and only its root knows where their imports are.
    let path = plan.path.clone().or_else(|| packages::package_folder(Path::new(""))).unwrap_or_default();
    // An error in a package's manifests would be the same for each of its files.
    let mut broken_packages = HashSet::new();
    for file in entry::roots_under(&path)? {
        let package = packages::package_of(&file);
        if !broken_packages.contains(&package)
            && let Err(error) = session.file(&file)
        {
            report::error(&error);
            session.tally.unbuilt += 1;
            broken_packages.extend(error.is::<packages::Fault>().then_some(package));
        }
    }
    session.tally.finish(plan)
}

struct Session<'a> {
    plan: &'a TestPlan,
    settings: Settings,
    backend: Backend,
    launcher: Launcher,
    /// The files whose tests have been dealt with.
    covered: HashSet<PathBuf>,
    /// The warnings that have been shown. Programs that share a module find the same ones in it.
    warnings: Vec<Message>,
    tally: Tally,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    filtered: usize,
    unbuilt: usize,
    /// Of the tests that passed. Each has had the same seeds.
    coverage: Coverage,
    /// A report on each test that failed.
    failures: Vec<String>,
}

struct Test<'a> {
    index: usize,
    file: &'a str,
    name: &'a str,
}

impl Session<'_> {
    fn file(&mut self, root: &Path) -> Result<()> {
        if self.covered.contains(&identity(root)) {
            return Ok(());
        }
        let input = Input {
            file: None,
            message_format: MessageFormat::Human,
            deny_warnings: self.plan.deny_warnings,
            timings: false,
            print_after: Vec::new(),
        };
        let mut job = Job::new(&input, root.to_owned())?;
        let program = job.load_for(self.settings.debug);
        let tests = self.choose(program);
        if tests.is_empty() {
            // An error may have hidden the tests of a file that was asked for by name.
            return if self.plan.path.as_deref() == Some(root) {
                job.check(program, bide_passes::Goal::Check, self.backend.optimisations).map(drop)
            } else {
                Ok(())
            };
        }
        job.warnings = std::mem::take(&mut self.warnings);
        let executable = job.tests(program, &self.settings, self.backend);
        self.warnings = job.warnings;
        let held = self.launcher.hold(&executable?, root)?;
        let outcomes: Vec<_> =
            tests.par_iter().with_max_len(1).map(|test| trial::run(&held, test.index, self.plan)).collect();
        for (test, outcome) in tests.iter().zip(outcomes) {
            let outcome = outcome?;
            let mut names = program.tests.iter().map(|&func| &program.functions[func].name);
            let is_part = outcome.is_err() && names.any(|name| name != test.name && name.contains(test.name));
            self.tally.add(test, &replay::Target { root, name: test.name, needs_exact: is_part }, outcome);
        }
        Ok(())
    }

    fn choose(&mut self, program: &'static Program) -> Vec<Test<'static>> {
        let all = program.tests.iter().enumerate().map(|(index, &func)| {
            let function = &program.functions[func];
            Test { index, file: program.sources.name(function.span.file), name: &function.name }
        });
        let fresh: Vec<Test> = all.filter(|test| !self.covered.contains(&identity(test.file.as_ref()))).collect();
        self.covered.extend(fresh.iter().map(|test| identity(test.file.as_ref())));
        let (chosen, others): (Vec<_>, Vec<_>) = fresh.into_iter().partition(|test| self.plan.takes(test.name));
        self.tally.filtered += others.len();
        chosen
    }
}

impl Tally {
    fn add(&mut self, test: &Test, target: &replay::Target, outcome: Result<Coverage, Failure>) {
        let (word, colour) = if outcome.is_err() { ("FAIL", AnsiColor::Red) } else { ("ok", AnsiColor::Green) };
        let style = colour.on_default().bold();
        let _ = writeln!(anstream::stdout(), "{style}{word:<4}{style:#}  {}: {}", test.file, test.name);
        match outcome {
            Ok(Coverage { seeds, cancel_points, injected_errors }) => {
                self.passed += 1;
                self.coverage.seeds = seeds;
                self.coverage.cancel_points += cancel_points;
                self.coverage.injected_errors += injected_errors;
            }
            Err(Failure { what, flags, output }) => {
                let end = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
                let (file, name, replay) = (test.file, test.name, target.command(&flags));
                self.failures.push(format!("\n--- {file}: {name}: {what}\n{output}{end}replay: {replay}\n"));
            }
        }
    }

    fn finish(self, plan: &TestPlan) -> Result<()> {
        let is_sound = self.failures.is_empty() && self.unbuilt == 0;
        if let Some(filter) = plan.filter.as_ref().filter(|_| is_sound && self.passed == 0) {
            bail!(
                "no test has `{filter}` {} its name; {} filtered out",
                if plan.exact { "as" } else { "in" },
                self.filtered
            );
        }
        let mut summary = format!("{} passed, {} failed", self.passed, self.failures.len());
        for (count, what) in [(self.filtered, "filtered out"), (self.unbuilt, "of the programs did not build")] {
            summary.extend((count > 0).then(|| format!(", {count} {what}")));
        }
        let Coverage { seeds, cancel_points, injected_errors } = self.coverage;
        let counted = |number: u64, noun| count(number as usize, noun);
        let tried = [
            (seeds > 0).then(|| counted(seeds, "seed") + " for each test"),
            (plan.cancel_points || plan.cancel_at.is_some()).then(|| counted(cancel_points, "cancellation point")),
            plan.io_faults.as_ref().map(|_| counted(injected_errors, "injected error")),
        ];
        let tried: Vec<String> = tried.into_iter().flatten().collect();
        summary.extend((is_sound && !tried.is_empty()).then(|| format!("; tried {}", tried.join(", "))));
        let _ = writeln!(std::io::stdout(), "{}\n{summary}", self.failures.concat());
        if is_sound { Ok(()) } else { Err(anyhow::Error::msg(Refused)) }
    }
}
