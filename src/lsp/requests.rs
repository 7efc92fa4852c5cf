//! Sends each request to its handler, and holds the short handlers. A request about a buffer that is not open gets `null`.

use bide_ide::NameKind;
use bide_syntax::FileId;
use gen_lsp_types as lsp;
use lsp::{CompletionItemKind, LspRequestMethod as Asked};
use lsp_server::ErrorCode;
use serde_json::{Value, json};

use super::files::{Texts, path_of};
use super::position::{Lines, Ranges};
use super::workspace::Workspace;
use super::{edits, references, symbols};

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
        "signatureHelpProvider": { "triggerCharacters": ["(", ","], "retriggerCharacters": [")"] },
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "implementationProvider": true,
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
        "codeActionProvider": { "codeActionKinds": [lsp::CodeActionKind::QuickFix] },
        "renameProvider": { "prepareProvider": true },
        "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
    })
}

pub fn answer(workspace: &mut Workspace, method: Asked, params: Value) -> Result<Value, Failure> {
    let call = Call { workspace, params };
    match method {
        Asked::TextDocumentHover => call.run::<lsp::HoverRequest>(hover),
        Asked::TextDocumentDefinition => call.run::<lsp::DefinitionRequest>(definition),
        Asked::TextDocumentCompletion => call.run::<lsp::CompletionRequest>(completion),
        Asked::TextDocumentSignatureHelp => call.run::<lsp::SignatureHelpRequest>(signature),
        Asked::TextDocumentInlayHint => call.run::<lsp::InlayHintRequest>(hints),
        Asked::TextDocumentFormatting => call.run::<lsp::DocumentFormattingRequest>(format),
        Asked::TextDocumentReferences => call.run::<lsp::ReferencesRequest>(references::references),
        Asked::TextDocumentDocumentHighlight => call.run::<lsp::DocumentHighlightRequest>(references::highlights),
        Asked::TextDocumentImplementation => call.run::<lsp::ImplementationRequest>(references::implementations),
        Asked::TextDocumentDocumentSymbol => call.run::<lsp::DocumentSymbolRequest>(symbols::in_document),
        Asked::WorkspaceSymbol => call.run::<lsp::WorkspaceSymbolRequest>(symbols::in_workspace),
        Asked::TextDocumentCodeAction => call.run::<lsp::CodeActionRequest>(edits::quick_fixes),
        Asked::TextDocumentPrepareRename => call.attempt::<lsp::PrepareRenameRequest>(edits::prepare_rename),
        Asked::TextDocumentRename => call.attempt::<lsp::RenameRequest>(edits::rename),
        _ => Err((ErrorCode::MethodNotFound, format!("`{method}` is not supported"))),
    }
}

struct Call<'a> {
    workspace: &'a mut Workspace,
    params: Value,
}

impl Call<'_> {
    fn run<R: lsp::Request>(self, handler: fn(&mut Workspace, R::Params) -> R::Result) -> Result<Value, Failure> {
        self.attempt::<R>(|workspace, params| Ok(handler(workspace, params)))
    }

    /// The handler may refuse, with a reason that the editor shows to its user.
    fn attempt<R: lsp::Request>(
        self,
        handler: impl FnOnce(&mut Workspace, R::Params) -> Result<R::Result, String>,
    ) -> Result<Value, Failure> {
        let params =
            serde_json::from_value(self.params).map_err(|cause| (ErrorCode::InvalidParams, cause.to_string()))?;
        Ok(json!(handler(self.workspace, params).map_err(|reason| (ErrorCode::RequestFailed, reason))?))
    }
}

fn hover(workspace: &mut Workspace, params: lsp::HoverParams) -> Option<lsp::Hover> {
    let at = params.text_document_position_params;
    let view = workspace.view(&at.text_document.uri)?;
    let lines = view.lines();
    let found = view.snapshot.hover(view.file, lines.offset(at.position) as u32, view.sound)?;
    let paragraphs = [vec![format!("```bide\n{}\n```", found.code)], found.notes].concat();
    let contents = lsp::Contents::MarkupContent(markdown(paragraphs.join("\n\n")));
    Some(lsp::Hover { contents, range: Some(lines.range(found.span.start, found.span.end)) })
}

fn definition(workspace: &mut Workspace, params: lsp::DefinitionParams) -> Option<lsp::DefinitionResponse> {
    let at = params.text_document_position_params;
    let view = workspace.view(&at.text_document.uri)?;
    let span = view.snapshot.definition(view.file, view.offset(at.position))?;
    let uri = view.files.uri(view.snapshot.program(), span.file)?;
    let location = lsp::Location { uri, range: Ranges::new(&view.program().sources).of(span) };
    Some(lsp::DefinitionResponse::Definition(lsp::Definition::Location(location)))
}

fn completion(workspace: &mut Workspace, params: lsp::CompletionParams) -> Option<lsp::CompletionResponse> {
    let at = params.text_document_position_params;
    let path = path_of(&at.text_document.uri);
    let (root, files) = (workspace.root_of(&path)?, &workspace.files);
    let text = &files.open.get(&path).filter(|_| files.library_name(&path).is_none())?.text;
    let load = |text: String| {
        let program = files.load(&root, &Texts::from([(path.clone(), text)])).program;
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
        NameKind::Function | NameKind::Test => CompletionItemKind::Function,
        NameKind::Method => CompletionItemKind::Method,
        NameKind::Field => CompletionItemKind::Field,
        NameKind::Variant => CompletionItemKind::EnumMember,
        NameKind::Struct | NameKind::Alias | NameKind::Impl => CompletionItemKind::Struct,
        NameKind::Enum => CompletionItemKind::Enum,
        NameKind::Trait => CompletionItemKind::Interface,
        NameKind::TypeParameter => CompletionItemKind::TypeParameter,
    }
}

fn signature(workspace: &mut Workspace, params: lsp::SignatureHelpParams) -> Option<lsp::SignatureHelp> {
    let at = params.text_document_position_params;
    let view = workspace.view(&at.text_document.uri)?;
    let found = view.snapshot.signature(view.file, view.offset(at.position))?;
    let units = |end: usize| found.label[..end].encode_utf16().count() as u32;
    let parameters = found.params.iter().map(|param| lsp::ParameterInformation {
        label: lsp::ParameterInformationLabel::Tuple((units(param.start), units(param.end))),
        documentation: None,
    });
    let signature = lsp::SignatureInformation {
        parameters: Some(parameters.collect()),
        label: found.label,
        documentation: (!found.doc.is_empty()).then(|| lsp::Documentation::MarkupContent(markdown(found.doc))),
        active_parameter: None,
    };
    let active_parameter = Some(lsp::ActiveParameter::Int(found.active as u32));
    Some(lsp::SignatureHelp { signatures: vec![signature], active_signature: Some(0), active_parameter })
}

fn hints(workspace: &mut Workspace, params: lsp::InlayHintParams) -> Option<Vec<lsp::InlayHint>> {
    let view = workspace.view(&params.text_document.uri)?;
    let lines = view.lines();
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

fn markdown(value: String) -> lsp::MarkupContent {
    lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value }
}
