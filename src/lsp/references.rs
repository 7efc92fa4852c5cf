//! Answers the requests for a name's uses and implementations.

use std::collections::{BTreeMap, HashMap};

use bide_ide::{Reach, Subject};
use bide_syntax::Span;
use bide_types::Program;
use gen_lsp_types as lsp;

use super::files::path_of;
use super::position::Ranges;
use super::scope;
use super::workspace::Workspace;

pub fn references(workspace: &mut Workspace, params: lsp::ReferenceParams) -> Option<Vec<lsp::Location>> {
    let at = params.text_document_position_params;
    // The library's own uses interest only someone who is reading the library.
    let in_library = workspace.files.library_name(&path_of(&at.text_document.uri)).is_some();
    let reach = if in_library { Reach::Everything } else { Reach::Users };
    search(workspace, &at, |subject, program| subject.references(program, reach, params.context.include_declaration))
}

pub fn implementations(
    workspace: &mut Workspace,
    params: lsp::ImplementationParams,
) -> Option<lsp::ImplementationResponse> {
    let found = search(workspace, &params.text_document_position_params, Subject::implementations)?;
    Some(lsp::ImplementationResponse::Definition(lsp::Definition::LocationList(found)))
}

pub fn highlights(
    workspace: &mut Workspace,
    params: lsp::DocumentHighlightParams,
) -> Option<Vec<lsp::DocumentHighlight>> {
    let at = params.text_document_position_params;
    let view = workspace.view(&at.text_document.uri)?;
    let (subject, lines) = (Subject::at(view.program(), view.file, view.offset(at.position))?, view.lines());
    let found = subject.references(view.program(), Reach::File(view.file), true).into_iter();
    Some(found.map(|span| lsp::DocumentHighlight { range: lines.range(span.start, span.end), kind: None }).collect())
}

/// Puts one question to every program that may name what is at the cursor. Places are given once each, in order.
fn search(
    workspace: &mut Workspace,
    at: &lsp::TextDocumentPositionParams,
    question: impl Fn(&Subject, &Program) -> Vec<Span>,
) -> Option<Vec<lsp::Location>> {
    workspace.compare_with_disk();
    let view = workspace.view(&at.text_document.uri)?;
    let subject = Subject::at(view.program(), view.file, view.offset(at.position))?;
    let (own, mut found) = (workspace.root_of(&path_of(&at.text_document.uri))?, BTreeMap::new());
    for root in scope::programs(workspace, &own, &subject) {
        workspace.ask(&root, |files, program| {
            let (mut ranges, mut uris) = (Ranges::new(&program.sources), HashMap::new());
            for span in question(&subject, program) {
                let Some(uri) = uris.entry(span.file).or_insert_with(|| files.uri(program, span.file)) else {
                    continue;
                };
                let order = (program.is_library(span.file), uri.0.clone(), span.start);
                found.entry(order).or_insert_with(|| lsp::Location { uri: uri.clone(), range: ranges.of(span) });
            }
        });
    }
    Some(found.into_values().collect())
}
