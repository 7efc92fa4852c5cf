//! Moves messages over standard input and output.
//!
//! `lsp_server::Connection` stops at the first malformed message, so the framing is read here.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use lsp_server::{ErrorCode, Message};
use serde_json::{Value, json};

/// Reads messages on another thread. The channel closes when the input ends.
pub fn listen() -> io::Result<Receiver<Message>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(body) = read_body(&mut input) {
            match decode(&body) {
                Ok(message) => _ = sender.send(message),
                Err(refusal) => write(&refusal),
            }
        }
    })?;
    Ok(receiver)
}

pub fn send(message: impl Into<Message>) {
    // If the editor has gone, the input ends too.
    let _ = message.into().write(&mut io::stdout().lock());
}

/// For what `Message` cannot hold: a response with no id.
fn write(message: &Value) {
    let (text, mut output) = (message.to_string(), io::stdout().lock());
    let _ = write!(output, "Content-Length: {}\r\n\r\n{text}", text.len()).and_then(|()| output.flush());
}

/// Skips all that comes before a length, even on its line, and so finds the next message after a damaged one.
fn read_body(input: &mut impl BufRead) -> Option<String> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok();
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut body = Vec::new();
            input.take(length).read_to_end(&mut body).ok()?;
            return Some(String::from_utf8_lossy(&body).into_owned());
        }
    }
}

/// Fails with the response to send.
fn decode(body: &str) -> Result<Message, Value> {
    let refusal = |id: Value, code: ErrorCode, cause: String| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code as i32, "message": cause } });
    let value: Value = serde_json::from_str(body)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(body)))
        .map_err(|cause| refusal(Value::Null, ErrorCode::ParseError, cause.to_string()))?;
    let id = value.get("id").cloned().unwrap_or_default();
    match serde_json::from_value(value) {
        Ok(message) if id.is_null() || !matches!(message, Message::Notification(_)) => Ok(message),
        _ => Err(refusal(id, ErrorCode::InvalidRequest, "this is not a valid request".to_owned())),
    }
}

/// An editor's buffer can hold half of a UTF-16 pair, and to drop that edit would leave the two sides out of step.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (kept, length) = match unit(rest) {
            Some(0xD800..0xDC00) if matches!(unit(&rest[6..]), Some(0xDC00..0xE000)) => (&rest[..12], 12),
            Some(0xD800..0xE000) => ("\u{fffd}", 6),
            _ if rest.starts_with("\\\\") => ("\\\\", 2),
            _ => ("\\", 1),
        };
        mended += kept;
        rest = &rest[length..];
    }
    mended + rest
}
