//! `bide explain`: says what was inferred about functions, and what they compile to.

use std::fmt::{self, Write};

use anyhow::{Result, bail};
use bide_passes::{Behaviour, Cause, Checked, Compiled, Optimisations, Options, Timings};
use bide_syntax::Sources;
use bide_types::Program;
use bide_types::items::{FnId, FnKind, Function};

/// Without a name, it takes the functions of the root file. With `offsets`, it shows the inside of each context.
pub fn text(
    program: &Program,
    checked: Checked,
    name: Option<&str>,
    offsets: bool,
    timings: &mut Timings,
) -> Result<String> {
    let written = || program.functions.iter().filter(|(_, it)| !it.in_std && it.kind == FnKind::Defined);
    let is_wanted = |function: &Function| match name {
        Some(name) => function.path == name || function.name == name,
        None => function.span.file == program.root,
    };
    let mut wanted: Vec<(FnId, &Function)> = written().filter(|(_, function)| is_wanted(function)).collect();
    wanted.sort_by_key(|(_, function)| function.span);
    if let (Some(name), []) = (name, &wanted[..]) {
        let known: Vec<&str> = written().map(|(_, function)| &*function.path).take(20).collect();
        bail!("the program has no function `{name}`; it has {}", known.join(", "));
    }
    let mut behaviours = checked.behaviours(&|func| is_wanted(&program.functions[func]));
    behaviours.sort_by_key(|behaviour| (behaviour.function, behaviour.is_closure));
    let options = Options {
        optimisations: Optimisations::ALL,
        thorough: true,
        describe: true,
        keep_all: true,
        ..Options::default()
    };
    let mut compiled = checked.lower(options, timings).functions;
    compiled.sort_by(|a, b| a.name.cmp(&b.name));
    compiled.dedup();

    let mut page = Page { sources: &program.sources, compiled: &compiled, offsets, text: String::new() };
    for (func, function) in wanted {
        let own = &behaviours[behaviours.partition_point(|it| it.function < func)..];
        let own = &own[..own.partition_point(|it| it.function == func)];
        if own.is_empty() {
            page.heading(&function.path, function)?;
            writeln!(page.text, "  what it does depends on its arguments, and nothing calls it")?;
        }
        own.iter().try_for_each(|behaviour| page.behaviour(behaviour, function))?;
    }
    Ok(page.text)
}

struct Page<'a> {
    sources: &'a Sources,
    /// Sorted by name.
    compiled: &'a [Compiled],
    offsets: bool,
    text: String,
}

impl<'a> Page<'a> {
    fn heading(&mut self, name: &str, function: &Function) -> fmt::Result {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        writeln!(self.text, "{gap}fn {name} ({})", self.sources.location(function.span))
    }

    fn behaviour(&mut self, behaviour: &Behaviour, function: &Function) -> fmt::Result {
        match behaviour.is_closure {
            true => writeln!(self.text, "\nfn {}", behaviour.name)?,
            false => self.heading(behaviour.name.trim_end_matches(".machine"), function)?,
        }
        match &behaviour.suspends {
            Some(chain) => self.causes("suspends", chain)?,
            None => writeln!(self.text, "  does not suspend")?,
        }
        match &behaviour.throws {
            Some(chain) => self.causes(&format!("throws {}", behaviour.errors.join(", ")), chain)?,
            None => writeln!(self.text, "  does not throw")?,
        }
        for (title, cancels) in [("cancellation points", true), ("waits that hold cancellation off", false)] {
            let waits = behaviour.waits.iter().filter(|wait| wait.cancels == cancels);
            let causes: Vec<Cause> = waits.map(|wait| wait.cause.clone()).collect();
            if !causes.is_empty() {
                self.causes(title, &causes)?;
            }
        }
        self.code(&behaviour.name)
    }

    fn causes(&mut self, title: &str, causes: &[Cause]) -> fmt::Result {
        writeln!(self.text, "  {title}{}", if causes.is_empty() { "" } else { ":" })?;
        causes.iter().try_for_each(|it| writeln!(self.text, "    {}  {}", self.sources.location(it.span), it.text))
    }

    fn named(&self, name: &str) -> Option<&'a Compiled> {
        self.compiled.get(self.compiled.partition_point(|it| *it.name < *name)).filter(|it| it.name == name)
    }

    fn code(&mut self, name: &str) -> fmt::Result {
        let Some(own) = self.named(name) else { return Ok(()) };
        // A generator runs in its machine's step.
        let running = self.named(&format!("{name}.step")).unwrap_or(own);
        if let Some(bytes) = own.machine_bytes {
            writeln!(self.text, "  machine of {bytes} bytes, where it is not fused")?;
        }
        match &running.context {
            Some(context) => {
                // The first line gives the size.
                let mut lines = context.lines().take(if self.offsets { usize::MAX } else { 1 });
                lines.try_for_each(|line| writeln!(self.text, "  {line}"))?
            }
            None => writeln!(self.text, "  no context: it is plain code")?,
        }
        for (title, names) in [("fused generators", &own.fused), ("generators that keep a machine", &running.unfused)] {
            if !names.is_empty() {
                writeln!(self.text, "  {title}: {}", names.join(", "))?;
            }
        }
        Ok(())
    }
}
