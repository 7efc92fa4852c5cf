//! `bide doc`: writes the reference of a package, or of the library.
//!
//! All the modules are loaded as one program, whose root file does nothing but import them.

mod folder;
mod modules;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bide_syntax::Diagnostic;

use crate::cli::{DocFormat, DocPlan, MessageFormat};
use crate::output::Destination;
use crate::packages::{self, MANIFEST};
use crate::{backend, report};

/// Where the pages go by default.
pub const FOLDER: &str = "bide-doc";

pub fn write(plan: &DocPlan) -> Result<()> {
    let package = package(plan)?;
    backend::start_workers()?;
    // The process is about to end, and that frees this faster.
    let loaded = ManuallyDrop::new(modules::load(package.as_deref())?);
    let program = &loaded.program;
    let refuse = |errors: Vec<Diagnostic>| report::diagnostics(&errors, &program.sources, MessageFormat::Human);
    bide_passes::check_bodies(program).map_err(refuse)?;
    let reference = bide_doc::extract(program, &loaded.packages, &loaded.modules).map_err(refuse)?;
    if plan.require_docs && !reference.undocumented.is_empty() {
        let error = |&name| {
            Diagnostic::error(name, format!("`{}` is public, but has no doc comment", program.sources.snippet(name)))
                .help("write a `///` comment above it")
        };
        return Err(refuse(reference.undocumented.iter().map(error).collect()));
    }
    match plan.format {
        DocFormat::Markdown => Destination::new(plan.output.clone(), &loaded.paths)?
            .write(bide_doc::markdown(&reference).as_bytes(), false),
        DocFormat::Html => {
            let output = plan.output.clone().unwrap_or_else(|| package.unwrap_or_default().join(FOLDER));
            folder::write(&output, &bide_doc::pages(&reference))?;
            Destination::Stdout.write(format!("Wrote {}\n", output.join("index.html").display()).as_bytes(), false)
        }
    }
}

/// Returns the folder of the package to describe, or `None` for the library alone.
fn package(plan: &DocPlan) -> Result<Option<PathBuf>> {
    let Some(path) = &plan.path else { return Ok(packages::package_folder(Path::new("")).filter(|_| !plan.std)) };
    path.metadata().with_context(|| format!("cannot read `{}`", path.display()))?;
    let found = packages::package_folder(path).with_context(|| {
        format!(
            "`{}` is in no package, as there is no `{MANIFEST}` there or above; `bide new` makes one",
            path.display()
        )
    });
    found.map(Some)
}
