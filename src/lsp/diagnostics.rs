//! Puts the compiler's errors and warnings in the protocol's form, and keeps the editor's lists of them up to date.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::path::PathBuf;

use bide_ide::Snapshot;
use bide_syntax::{Diagnostic, FileId, Span};
use gen_lsp_types as lsp;
use lsp_server::Notification;

use super::files::Files;
use super::position::{Lines, Ranges};
use super::transport::send;
use super::workspace::Workspace;
use crate::packages::{Fault, Imports};

/// Each comes with the path of its file. Those of manifests are included, and the warnings of dependencies are not.
pub fn convert(files: &Files, snapshot: &Snapshot, imports: &Imports) -> Vec<(PathBuf, lsp::Diagnostic)> {
    let program = snapshot.program();
    let mut ranges = Ranges::new(&program.sources);
    let convert = |error: &Diagnostic| {
        // Nobody can mend the library or a generated file, so an error there goes to the start of a file of the user's.
        let (file, original) = (error.span.file, program.original(error.span.file));
        let is_moved = program.is_derived(file) || program.is_library(file);
        let home = if program.is_library(original) { program.root } else { original };
        let span = if is_moved { Span { file: home, start: 0, end: 0 } } else { error.span };
        let moved = is_moved.then(|| (error.span, "found here".to_owned()));
        let related = moved.iter().chain(&error.related).filter_map(|(span, message)| {
            let location = lsp::Location { uri: files.uri(program, span.file)?, range: ranges.of(*span) };
            Some(lsp::DiagnosticRelatedInformation { location, message: message.clone() })
        });
        let related_information = Some(related.collect());
        let diagnostic = lsp::Diagnostic { range: ranges.of(span), related_information, ..unplaced(error) };
        (PathBuf::from(program.sources.name(span.file)), diagnostic)
    };
    let is_shown = |it: &&Diagnostic| it.is_error() || !imports.is_dependency(program, it.span.file);
    let faults = imports.packages.faults.iter().map(convert_fault);
    snapshot.diagnostics().iter().filter(is_shown).map(convert).chain(faults).collect()
}

fn convert_fault(Fault { place, diagnostic }: &Fault) -> (PathBuf, lsp::Diagnostic) {
    let range = Lines::new(&place.document.text).range(diagnostic.span.start, diagnostic.span.end);
    (place.document.path.clone(), lsp::Diagnostic { range, ..unplaced(diagnostic) })
}

pub fn internal_error() -> lsp::Diagnostic {
    unplaced(&bide_ide::internal_error(FileId::default()))
}

pub fn unplaced(error: &Diagnostic) -> lsp::Diagnostic {
    let mut lines = vec![error.message.clone()];
    lines.extend((!error.label.is_empty()).then(|| error.label.clone()));
    lines.extend(error.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(error.help.iter().map(|help| format!("help: {help}")));
    lsp::Diagnostic {
        message: lsp::Message::String(lines.join("\n")),
        severity: Some(if error.is_error() {
            lsp::DiagnosticSeverity::Error
        } else {
            lsp::DiagnosticSeverity::Warning
        }),
        source: Some("bide".to_owned()),
        ..Default::default()
    }
}

#[derive(Default)]
pub struct Publisher {
    /// The lists that the editor has, but for the empty ones.
    shown: BTreeMap<PathBuf, (lsp::Uri, Vec<lsp::Diagnostic>)>,
}

impl Publisher {
    /// Sends the list of each file that was edited, and any other list that has changed.
    pub fn publish(&mut self, workspace: &mut Workspace) {
        let edited = mem::take(&mut workspace.edited);
        let paths = edited.iter().filter(|path| workspace.files.open.contains_key(*path)).chain(self.shown.keys());
        let mut lists: BTreeMap<_, _> = paths.map(|path| (path.clone(), Vec::new())).collect();
        // Programs that share a module find the same errors in it.
        let mut seen = HashSet::new();
        for (path, diagnostic) in
            workspace.diagnostics().filter(|(path, it)| seen.insert((path, it.range, &it.message)))
        {
            lists.entry(path.clone()).or_default().push(diagnostic.clone());
        }
        for (path, diagnostics) in lists {
            let (buffer, before) = (workspace.files.open.get(&path), self.shown.remove(&path));
            let is_news = edited.contains(&path) || before.as_ref().is_none_or(|before| before.1 != diagnostics);
            let uri = before.filter(|_| buffer.is_none()).map_or_else(|| workspace.files.uri_of(&path), |it| it.0);
            let params = lsp::PublishDiagnosticsParams { uri, version: buffer.map(|it| it.version), diagnostics };
            if is_news {
                send(Notification::new(lsp::LspNotificationMethod::TextDocumentPublishDiagnostics.into(), &params));
            }
            if !params.diagnostics.is_empty() {
                self.shown.insert(path, (params.uri, params.diagnostics));
            }
        }
    }
}
