//! Answers each request about a buffer. One about a buffer that is not open gets `null`.

use bide_ide::NameKind;
use bide_syntax::FileId;
use gen_lsp_types as lsp;
use lsp::{CompletionItemKind, LspRequestMethod};
use lsp_server::ErrorCode;
use serde_json::{Value, json};

use super::files::path_of;
use super::position::Lines;
use super::workspace::{View, Workspace};

pub type Failure = (ErrorCode, String);

pub fn capabilities() -> Value {
    json!({
        "positionEncoding": lsp::PositionEncodingKind::UTF16,
        "textDocumentSync": { "openClose": true, "change": lsp::TextDocumentSyncKind::Incremental, "save": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
        "inlayHintProvider": true,
        "documentFormattingProvider": true,
    })
}

pub fn answer(workspace: &mut Workspace, method: LspRequestMethod, params: Value) -> Result<Value, Failure> {
    match method {
        LspRequestMethod::TextDocumentHover => run::<lsp::HoverRequest>(workspace, params, hover),
        LspRequestMethod::TextDocumentDefinition => run::<lsp::DefinitionRequest>(workspace, params, definition),
        LspRequestMethod::TextDocumentCompletion => run::<lsp::CompletionRequest>(workspace, params, completion),
        LspRequestMethod::TextDocumentInlayHint => run::<lsp::InlayHintRequest>(workspace, params, hints),
        LspRequestMethod::TextDocumentFormatting => run::<lsp::DocumentFormattingRequest>(workspace, params, format),
        _ => Err((ErrorCode::MethodNotFound, format!("`{method}` is not supported"))),
    }
}

fn run<R: lsp::Request>(
    workspace: &mut Workspace,
    params: Value,
    handler: fn(&mut Workspace, R::Params) -> R::Result,
) -> Result<Value, Failure> {
    let params = serde_json::from_value(params).map_err(|cause| (ErrorCode::InvalidParams, cause.to_string()))?;
    Ok(json!(handler(workspace, params)))
}

fn hover(workspace: &mut Workspace, params: lsp::HoverParams) -> Option<lsp::Hover> {
    let at = params.text_document_position_params;
    let view = workspace.view(&at.text_document.uri)?;
    let lines = lines(&view, view.file);
    let found = view.snapshot.hover(view.file, lines.offset(at.position) as u32, view.sound)?;
    let paragraphs = [vec![format!("```bide\n{}\n```", found.code)], found.notes].concat();
    let contents = lsp::Contents::MarkupContent(markdown(paragraphs.join("\n\n")));
    Some(lsp::Hover { contents, range: Some(lines.range(found.span.start, found.span.end)) })
}

fn definition(workspace: &mut Workspace, params: lsp::DefinitionParams) -> Option<lsp::DefinitionResponse> {
    let at = params.text_document_position_params;
    let view = workspace.view(&at.text_document.uri)?;
    let span = view.snapshot.definition(view.file, lines(&view, view.file).offset(at.position) as u32)?;
    let uri = view.files.uri(view.snapshot.program(), span.file)?;
    let location = lsp::Location { uri, range: lines(&view, span.file).range(span.start, span.end) };
    Some(lsp::DefinitionResponse::Definition(lsp::Definition::Location(location)))
}

fn completion(workspace: &mut Workspace, params: lsp::CompletionParams) -> Option<lsp::CompletionResponse> {
    let at = params.text_document_position_params;
    let path = path_of(&at.text_document.uri);
    let (root, files) = (workspace.root_of(&path)?, &workspace.files);
    let text = &files.open.get(&path).filter(|_| files.library_name(&path).is_none())?.text;
    let load = |text: String| {
        let program = files.load(&root, Some((&path, &text))).program;
        files.find(&program, &path).map(|file| (program, file))
    };
    let found = bide_ide::completions(text, Lines::new(text).offset(at.position), &|| files.modules(&root), &load);
    let item = |(rank, found): (usize, bide_ide::Completion)| lsp::CompletionItem {
        label: found.label,
        kind: Some(item_kind(found.kind)),
        detail: (!found.detail.is_empty()).then_some(found.detail),
        documentation: (!found.doc.is_empty()).then(|| lsp::Documentation::MarkupContent(markdown(found.doc))),
        sort_text: Some(format!("{rank:06}")),
        ..Default::default()
    };
    Some(lsp::CompletionResponse::CompletionItemList(found.into_iter().enumerate().map(item).collect()))
}

fn item_kind(kind: NameKind) -> CompletionItemKind {
    match kind {
        NameKind::Keyword => CompletionItemKind::Keyword,
        NameKind::Module => CompletionItemKind::Module,
        NameKind::Variable => CompletionItemKind::Variable,
        NameKind::Constant => CompletionItemKind::Constant,
        NameKind::Function => CompletionItemKind::Function,
        NameKind::Method => CompletionItemKind::Method,
        NameKind::Field => CompletionItemKind::Field,
        NameKind::Variant => CompletionItemKind::EnumMember,
        NameKind::Struct | NameKind::Alias => CompletionItemKind::Struct,
        NameKind::Enum => CompletionItemKind::Enum,
        NameKind::Trait => CompletionItemKind::Interface,
        NameKind::TypeParameter => CompletionItemKind::TypeParameter,
    }
}

fn hints(workspace: &mut Workspace, params: lsp::InlayHintParams) -> Option<Vec<lsp::InlayHint>> {
    let view = workspace.view(&params.text_document.uri)?;
    let lines = lines(&view, view.file);
    let wanted = lines.offset(params.range.start)..=lines.offset(params.range.end);
    let found = view.snapshot.hints(view.file, view.sound).into_iter();
    let hint = |found: bide_ide::Hint| lsp::InlayHint {
        position: lines.position(found.after.end as usize),
        label: lsp::Label::String(found.label),
        tooltip: Some(lsp::Tooltip::MarkupContent(markdown(found.explanation))),
        padding_left: Some(true),
        padding_right: None,
        kind: None,
        text_edits: None,
        data: None,
    };
    Some(found.filter(|found| wanted.contains(&(found.after.end as usize))).map(hint).collect())
}

/// Edits only the lines that change, so that the cursor and marks stay. A syntax error, which is on show, gives `null`.
fn format(workspace: &mut Workspace, params: lsp::DocumentFormattingParams) -> Option<Vec<lsp::TextEdit>> {
    let text = &workspace.files.open.get(&path_of(&params.text_document.uri))?.text;
    let (formatted, lines) = (bide_format::format(FileId::default(), text).ok()?, Lines::new(text));
    let edits = bide_ide::changed_lines(text, &formatted).into_iter().map(|(old, new)| lsp::TextEdit {
        range: lines.range(old.start as u32, old.end as u32),
        new_text: formatted[new].to_owned(),
    });
    Some(edits.collect())
}

fn lines<'a>(view: &View<'a>, file: FileId) -> Lines<'a> {
    Lines::new(view.snapshot.program().sources.text(file))
}

fn markdown(value: String) -> lsp::MarkupContent {
    lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value }
}
