//! Everything that the compiler says. A stream that is closed is no reason to fail, so write errors are ignored.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt;
use std::io::{self, Write};
use std::panic::PanicHookInfo;
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use bide_passes::Timings;
use bide_syntax::{Diagnostic, Sources, Span, render};
use clap::builder::styling::AnsiColor;
use serde_json::{Value, json};

use crate::cli::MessageFormat;
use crate::packages::Fault;

/// The failure of a command whose reasons have been shown.
#[derive(Debug)]
pub struct Refused;

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the program has errors")
    }
}

/// A diagnostic in every form that may be shown. It needs no source text, so the cache can keep it.
#[derive(PartialEq)]
pub struct Message(pub Value);

impl Message {
    pub fn new(diagnostic: &Diagnostic, sources: &Sources) -> Message {
        Message(json!({ "data": to_json(diagnostic, sources), "coloured": render(diagnostic, sources, true) }))
    }

    pub fn show(&self, format: MessageFormat) {
        let (data, colour) = (&self.0["data"], AutoStream::choice(&io::stderr()) != ColorChoice::Never);
        let text = if colour { &self.0["coloured"] } else { &data["rendered"] }.as_str().unwrap_or_default();
        let _ = match format {
            MessageFormat::Human => writeln!(io::stderr(), "{}\n", text.trim_end()),
            MessageFormat::Json => writeln!(io::stdout(), "{data}"),
        };
    }
}

/// Shows a program's errors, and gives the error that ends the command.
pub fn diagnostics(diagnostics: &[Diagnostic], sources: &Sources, format: MessageFormat) -> anyhow::Error {
    diagnostics.iter().for_each(|diagnostic| Message::new(diagnostic, sources).show(format));
    anyhow::Error::msg(Refused)
}

fn to_json(diagnostic: &Diagnostic, sources: &Sources) -> Value {
    let place = |span: Span, key: &str, text: &str| {
        let (line, column) = sources.line_and_column(span);
        let (end_line, end_column) = sources.line_and_column(span.after());
        let file = sources.name(span.file);
        json!({
            "file": file, "line": line, "column": column, "end_line": end_line, "end_column": end_column, key: text
        })
    };
    let mut object = place(diagnostic.span, "label", &diagnostic.label);
    object["severity"] = json!(if diagnostic.is_error() { "error" } else { "warning" });
    object["message"] = json!(diagnostic.message);
    object["related"] = diagnostic.related.iter().map(|(span, label)| place(*span, "label", label)).collect();
    object["notes"] = json!(diagnostic.notes);
    object["help"] = json!(diagnostic.help);
    object["fix"] = diagnostic.fix.iter().map(|edit| place(edit.span, "text", &edit.text)).collect();
    object["rendered"] = json!(render(diagnostic, sources, false));
    object
}

pub fn error(error: &anyhow::Error) {
    error_as(error, MessageFormat::Human);
}

/// Only an error that has a place in a file is shown in this format.
pub fn error_as(error: &anyhow::Error, format: MessageFormat) {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        Message::new(&fault.diagnostic, &fault.place.sources()).show(format);
    } else if !error.is::<Refused>() {
        headline("error", format_args!("{error:#}"));
    }
}

/// Says what is taking time.
pub fn progress(text: fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn internal_error(panic: &PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or("no message");
    let place = panic.location().map_or_else(String::new, |place| format!("\n  at {place}"));
    let trace = Backtrace::capture();
    let advice = match trace.status() {
        BacktraceStatus::Captured => trace.to_string(),
        _ => "RUST_BACKTRACE=1 shows how it got there.".to_owned(),
    };
    let fault = "This is a fault of the compiler, not of the program.";
    headline("internal compiler error", format_args!("{message}{place}\n{fault}\n{advice}"));
}

/// Follows an internal error with one of the things that the compiler was doing.
pub fn activity(activity: &str) {
    let _ = writeln!(io::stderr(), "note: it happened {activity}");
}

pub fn ir(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

fn headline(title: &str, text: fmt::Arguments) {
    let style = AnsiColor::BrightRed.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}{title}{style:#}: {text}");
}

pub fn timings(timings: &Timings, total: Duration) {
    for (name, time) in timings.rows.iter().chain(&[("total", total)]) {
        let _ = writeln!(io::stderr(), "{name:<16} {:>9.2} ms", time.as_secs_f64() * 1e3);
    }
}
