//! `bide lsp`: the language server, on standard input and output.
//!
//! One thread does all the work. An edit only changes a buffer, and programs are checked when no message is waiting or
//! a request needs one, so a burst of edits costs one check.

mod diagnostics;
mod edits;
mod files;
mod position;
mod references;
mod requests;
mod roots;
mod scope;
mod symbols;
mod transport;
mod workspace;

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Result, bail};
use gen_lsp_types as lsp;
use lsp::{LspNotificationMethod as Notified, LspRequestMethod as Asked};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, from_value, json};

use self::diagnostics::Publisher;
use self::files::path_of;
use self::transport::send;
use self::workspace::Workspace;
use crate::{backend, report};

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Starting,
    Running,
    ShutDown,
}

#[derive(Default)]
struct Server {
    stage: Stage,
    /// The client's.
    capabilities: Value,
    workspace: Workspace,
    publisher: Publisher,
    queue: VecDeque<Message>,
    requests_sent: i32,
}

pub fn serve() -> Result<()> {
    backend::start_workers()?;
    let (incoming, mut server) = (transport::listen()?, Server::default());
    loop {
        server.queue.extend(incoming.try_iter());
        let next = server.queue.pop_front().or_else(|| {
            survive(|| server.report());
            server.workspace.tidy();
            incoming.recv().ok()
        });
        match next {
            Some(Message::Request(request)) => send(server.answer(request)),
            Some(Message::Notification(notice)) if notice.method != "exit" => {
                if let Some(Err(error)) = survive(|| server.notice(notice)) {
                    report::error(&anyhow::Error::new(error).context("ignored a malformed notification"));
                }
            }
            Some(Message::Response(_)) => {}
            _ if server.stage == Stage::ShutDown => return Ok(()),
            _ => bail!("the editor left without asking for a shutdown"),
        }
    }
}

/// `None` after a panic, which the panic hook has logged.
fn survive<R>(work: impl FnOnce() -> R) -> Option<R> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

impl Server {
    fn answer(&mut self, request: Request) -> Response {
        let refusal = self.refusal(&request);
        let Request { id, method, params } = request;
        let outcome = refusal.map_or_else(|| self.carry_out(&method, params), Err);
        match outcome {
            Ok(result) => Response::new_ok(id, result),
            Err((code, reason)) => Response::new_err(id, code as i32, reason),
        }
    }

    fn refusal(&self, request: &Request) -> Option<requests::Failure> {
        let method = Asked::from(request.method.as_str());
        let is_queued = |wanted: Notified, place: &str, value: Option<&Value>| {
            let fits = |it: &Notification| it.method == wanted.as_str() && it.params.pointer(place) == value;
            self.queue.iter().any(|message| matches!(message, Message::Notification(notice) if fits(notice)))
        };
        const URI: &str = "/textDocument/uri";
        let (code, reason) = match (self.stage, method) {
            (Stage::Starting, Asked::Initialize) => return None,
            (Stage::Starting, _) => (ErrorCode::ServerNotInitialized, "`initialize` comes first"),
            (Stage::Running, Asked::Initialize) => (ErrorCode::InvalidRequest, "the server is already running"),
            (Stage::ShutDown, _) => (ErrorCode::InvalidRequest, "the server has shut down"),
            _ if is_queued(Notified::CancelRequest, "/id", Some(&json!(request.id))) => {
                (ErrorCode::RequestCanceled, "cancelled")
            }
            // Editors ask after every edit, and answering each would take a check.
            (_, Asked::TextDocumentInlayHint | Asked::TextDocumentDocumentHighlight)
                if is_queued(Notified::TextDocumentDidChange, URI, request.params.pointer(URI)) =>
            {
                (ErrorCode::ContentModified, "the text has changed")
            }
            _ => return None,
        };
        Some((code, reason.to_owned()))
    }

    fn carry_out(&mut self, method: &str, mut params: Value) -> Result<Value, requests::Failure> {
        match Asked::from(method) {
            Asked::Initialize => {
                self.capabilities = params.get_mut("capabilities").map(Value::take).unwrap_or_default();
                let folders = params["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
                let uris = folders.chain([&params["rootUri"]]).filter_map(Value::as_str);
                self.workspace.folders = uris.map(|uri| path_of(&lsp::Uri(uri.to_owned()))).collect();
                self.stage = Stage::Running;
                let info = json!({ "name": "bide", "version": env!("CARGO_PKG_VERSION") });
                Ok(json!({ "capabilities": requests::capabilities(), "serverInfo": info }))
            }
            Asked::Shutdown => {
                self.stage = Stage::ShutDown;
                Ok(Value::Null)
            }
            method => {
                self.workspace.tidy();
                survive(|| requests::answer(&mut self.workspace, method, params))
                    .unwrap_or_else(|| Err((ErrorCode::InternalError, "internal compiler error".to_owned())))
            }
        }
    }

    fn notice(&mut self, Notification { method, params }: Notification) -> serde_json::Result<()> {
        match Notified::from(method.as_str()) {
            _ if self.stage != Stage::Running => {}
            Notified::Initialized if self.client_can("/workspace/didChangeWatchedFiles/dynamicRegistration") => {
                let watch = json!({
                    "id": "sources",
                    "method": Notified::WorkspaceDidChangeWatchedFiles,
                    "registerOptions": { "watchers": [{ "globPattern": "**/*.bide" }, { "globPattern": "**/bide.{toml,lock}" }] },
                });
                self.ask(Asked::ClientRegisterCapability, json!({ "registrations": [watch] }));
            }
            Notified::TextDocumentDidOpen => {
                self.workspace.open(from_value::<lsp::DidOpenTextDocumentParams>(params)?.text_document);
            }
            Notified::TextDocumentDidChange => self.workspace.edit(from_value(params)?),
            Notified::TextDocumentDidClose => {
                self.workspace.close(&from_value::<lsp::DidCloseTextDocumentParams>(params)?.text_document.uri);
            }
            Notified::WorkspaceDidChangeWorkspaceFolders => {
                let event = from_value::<lsp::DidChangeWorkspaceFoldersParams>(params)?.event;
                event.removed.iter().for_each(|folder| _ = self.workspace.folders.remove(&path_of(&folder.uri)));
                self.workspace.folders.extend(event.added.iter().map(|folder| path_of(&folder.uri)));
            }
            Notified::TextDocumentDidSave | Notified::WorkspaceDidChangeWatchedFiles => self.workspace.reread(),
            _ => {}
        }
        Ok(())
    }

    /// Checks what has changed, and tells the editor.
    fn report(&mut self) {
        if self.stage != Stage::Running {
            return;
        }
        let has_side_effects = self.workspace.refresh();
        self.publisher.publish(&mut self.workspace);
        if has_side_effects && self.client_can("/workspace/inlayHint/refreshSupport") {
            self.ask(Asked::WorkspaceInlayHintRefresh, Value::Null);
        }
    }

    fn client_can(&self, capability: &str) -> bool {
        self.capabilities.pointer(capability) == Some(&Value::Bool(true))
    }

    /// The answer is not needed.
    fn ask(&mut self, method: Asked, params: Value) {
        self.requests_sent = self.requests_sent.wrapping_add(1);
        send(Request::new(self.requests_sent.into(), method.into(), params));
    }
}
