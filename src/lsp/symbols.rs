//! Answers the requests for a buffer's outline, and for the declarations of the workspace that match a query.

use bide_ide::{Entry, NameKind, outline};
use gen_lsp_types as lsp;
use lsp::SymbolKind;

use super::files::path_of;
use super::position::Lines;
use super::scope;
use super::workspace::Workspace;

/// How many matches a search gives. The editor asks again as its user types more.
const MAX_MATCHES: usize = 256;

pub fn in_document(
    workspace: &mut Workspace,
    params: lsp::DocumentSymbolParams,
) -> Option<lsp::DocumentSymbolResponse> {
    let text = &workspace.files.open.get(&path_of(&params.text_document.uri))?.text;
    Some(lsp::DocumentSymbolResponse::DocumentSymbolList(tree(outline(text), &Lines::new(text))))
}

#[expect(deprecated, reason = "a literal must give the protocol's old field too")]
fn tree(entries: Vec<Entry>, lines: &Lines) -> Vec<lsp::DocumentSymbol> {
    let convert = |entry: Entry| lsp::DocumentSymbol {
        name: entry.name,
        detail: (!entry.detail.is_empty()).then_some(entry.detail),
        kind: symbol_kind(entry.kind),
        range: lines.range(entry.span.start, entry.span.end),
        selection_range: lines.range(entry.name_span.start, entry.name_span.end),
        children: (!entry.members.is_empty()).then(|| tree(entry.members, lines)),
        tags: None,
        deprecated: None,
    };
    entries.into_iter().map(convert).collect()
}

#[expect(deprecated, reason = "a literal must give the protocol's old field too")]
pub fn in_workspace(
    workspace: &mut Workspace,
    params: lsp::WorkspaceSymbolParams,
) -> Option<lsp::WorkspaceSymbolResponse> {
    let (query, mut found) = (params.query.to_lowercase(), Vec::new());
    for path in scope::sources(workspace) {
        let Ok(text) = workspace.files.text(&path) else { continue };
        let (lines, uri, entries) = (Lines::new(&text), workspace.files.uri_of(&path), outline(&text));
        let mut work: Vec<(&Entry, Option<&str>)> = entries.iter().rev().map(|entry| (entry, None)).collect();
        while let Some((entry, container)) = work.pop() {
            work.extend(entry.members.iter().rev().map(|member| (member, Some(entry.name.as_str()))));
            let Some(rank) = rank(&entry.name, &query).filter(|_| entry.kind != NameKind::Impl) else { continue };
            let location =
                lsp::Location { uri: uri.clone(), range: lines.range(entry.name_span.start, entry.name_span.end) };
            let (name, kind, container_name) =
                (entry.name.clone(), symbol_kind(entry.kind), container.map(str::to_owned));
            let base_symbol_information = lsp::BaseSymbolInformation { name, kind, tags: None, container_name };
            found.push((rank, lsp::SymbolInformation { deprecated: None, location, base_symbol_information }));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    let best = found.into_iter().take(MAX_MATCHES).map(|(_, symbol)| symbol);
    Some(lsp::WorkspaceSymbolResponse::SymbolInformationList(best.collect()))
}

/// A name matches if it has the query's letters in order, in either case. The best match has the lowest rank.
fn rank(name: &str, query: &str) -> Option<usize> {
    let name = name.to_lowercase();
    let mut letters = name.chars();
    let is_scattered = query.chars().all(|wanted| letters.any(|letter| letter == wanted));
    [name == query, name.starts_with(query), name.contains(query), is_scattered].into_iter().position(|holds| holds)
}

fn symbol_kind(kind: NameKind) -> SymbolKind {
    match kind {
        NameKind::Keyword => SymbolKind::Key,
        NameKind::Module => SymbolKind::Module,
        NameKind::Variable => SymbolKind::Variable,
        NameKind::Constant => SymbolKind::Constant,
        NameKind::Function | NameKind::Test => SymbolKind::Function,
        NameKind::Method => SymbolKind::Method,
        NameKind::Field => SymbolKind::Field,
        NameKind::Variant => SymbolKind::EnumMember,
        NameKind::Struct => SymbolKind::Struct,
        NameKind::Enum => SymbolKind::Enum,
        NameKind::Trait => SymbolKind::Interface,
        NameKind::Alias | NameKind::TypeParameter => SymbolKind::TypeParameter,
        NameKind::Impl => SymbolKind::Object,
    }
}
