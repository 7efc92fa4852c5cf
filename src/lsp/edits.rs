//! Answers the requests that edit source: renames and quick fixes. The editor applies the edits, and saves the files.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use bide_ide::{Renaming, Snapshot, Subject, check_new_name};
use bide_syntax::{Diagnostic, FileId};
use bide_types::Program;
use gen_lsp_types as lsp;

use super::diagnostics::unplaced;
use super::files::{Texts, path_of, why_read_only};
use super::position::{Lines, Ranges};
use super::scope;
use super::workspace::{View, Workspace};

type Changes = HashMap<lsp::Uri, Vec<lsp::TextEdit>>;

/// Refuses at once what no new name could make right, so that the editor does not ask for one.
pub fn prepare_rename(
    workspace: &mut Workspace,
    params: lsp::PrepareRenameParams,
) -> Result<Option<lsp::PrepareRenameResult>, String> {
    let at = params.text_document_position_params;
    let Some(view) = workspace.view(&at.text_document.uri) else { return Ok(None) };
    let renaming = start(&view, at.position, "")?;
    let span = renaming.subject().span;
    Ok(Some(lsp::PrepareRenameResult::Range(view.lines().range(span.start, span.end))))
}

pub fn rename(workspace: &mut Workspace, params: lsp::RenameParams) -> Result<Option<lsp::WorkspaceEdit>, String> {
    let (at, new) = (params.text_document_position_params, params.new_name);
    workspace.compare_with_disk();
    let Some(view) = workspace.view(&at.text_document.uri) else { return Ok(None) };
    let mut renaming = start(&view, at.position, &new)?;
    let old = renaming.subject().written.clone();
    if new == old {
        return Ok(Some(workspace_edit(Changes::new())));
    }
    let changes = check_new_name(&new).and_then(|()| carry_out(workspace, &at.text_document.uri, &mut renaming));
    Ok(Some(workspace_edit(changes.map_err(|reason| refusal(&old, &reason))?)))
}

fn start(view: &View, position: lsp::Position, new: &str) -> Result<Renaming, String> {
    let program = view.program();
    let subject =
        Subject::at(program, view.file, view.offset(position)).ok_or("there is no declared name here to rename")?;
    let (old, home) = (subject.written.clone(), subject.file);
    let renaming = Renaming::new(program, subject, new).and_then(|renaming| {
        if !renaming.is_alias() {
            check_writable(program, home)?;
        }
        check_writable(program, view.file).map(|()| renaming)
    });
    renaming.map_err(|reason| refusal(&old, &reason))
}

/// Gathers the edits of every program first, as a program is right only with those that the others need too.
fn carry_out(workspace: &mut Workspace, uri: &lsp::Uri, renaming: &mut Renaming) -> Result<Changes, String> {
    let own = workspace.root_of(&path_of(uri)).ok_or("its file is not open")?;
    let roots = match renaming.is_confined() {
        true => BTreeSet::from([own]),
        false => scope::programs(workspace, &own, renaming.subject()),
    };
    let (mut edited, mut changes) = (Vec::new(), Changes::new());
    for root in roots {
        let files = workspace.ask(&root, |_, program| {
            let found = renaming.add(program);
            found.iter().try_for_each(|&file| check_writable(program, file)).map(|()| found)
        })?;
        edited.extend((!files.is_empty()).then_some(root));
    }
    for root in edited {
        let before = workspace.snapshot(&root);
        let (files, program) = (&workspace.files, before.program());
        let texts: Texts =
            renaming.texts(program).into_iter().map(|(name, text)| (PathBuf::from(name), text)).collect();
        let sound = Some(&*before).filter(|before| !before.has_errors());
        renaming.verify(&before, &Snapshot::new(files.load(&root, &texts).program, sound))?;
        for file in program.files().filter(|&file| texts.contains_key(Path::new(program.sources.name(file)))) {
            let (name, lines) = (program.sources.name(file), Lines::new(program.sources.text(file)));
            let edit = |(start, end, new_text)| lsp::TextEdit { range: lines.range(start, end), new_text };
            changes.insert(files.uri_of(Path::new(name)), renaming.edits(name).map(edit).collect());
        }
    }
    Ok(changes)
}

fn check_writable(program: &Program, file: FileId) -> Result<(), String> {
    why_read_only(program, file).map_or(Ok(()), |place| Err(format!("it is declared in {place}")))
}

fn refusal(name: &str, reason: &str) -> String {
    format!("cannot rename `{name}`: {reason}")
}

/// Offers the fixes of the diagnostics that touch the lines of the range.
pub fn quick_fixes(workspace: &mut Workspace, params: lsp::CodeActionParams) -> Option<Vec<lsp::CodeActionResponse>> {
    let is_wanted = |kind: &_| matches!(kind, lsp::CodeActionKind::QuickFix | lsp::CodeActionKind::Empty);
    if params.context.only.is_some_and(|kinds| !kinds.iter().any(is_wanted)) {
        return Some(Vec::new());
    }
    let view = workspace.view(&params.text_document.uri)?;
    let (files, program) = (view.files, view.program());
    let mut ranges = Ranges::new(&program.sources);
    let action = |diagnostic: &Diagnostic| {
        let range = ranges.of(diagnostic.span);
        if range.end.line < params.range.start.line || params.range.end.line < range.start.line {
            return None;
        }
        let mut changes = Changes::new();
        for edit in &diagnostic.fix {
            check_writable(program, edit.span.file).ok()?;
            let edits = changes.entry(files.uri(program, edit.span.file)?).or_default();
            edits.push(lsp::TextEdit { range: ranges.of(edit.span), new_text: edit.text.clone() });
        }
        Some(lsp::CodeActionResponse::CodeAction(lsp::CodeAction {
            title: diagnostic.help.clone()?,
            kind: Some(lsp::CodeActionKind::QuickFix),
            diagnostics: Some(vec![lsp::Diagnostic { range, ..unplaced(diagnostic) }]),
            is_preferred: Some(true),
            edit: Some(workspace_edit(changes)),
            ..Default::default()
        }))
    };
    let fixable = view.snapshot.diagnostics().iter().filter(|it| it.span.file == view.file && !it.fix.is_empty());
    Some(fixable.filter_map(action).collect())
}

fn workspace_edit(changes: Changes) -> lsp::WorkspaceEdit {
    lsp::WorkspaceEdit { changes: Some(changes), ..Default::default() }
}
