//! A diagnostic as text for a terminal.

use annotate_snippets::{Annotation, AnnotationKind, Level, Renderer, Snippet};

use crate::{Diagnostic, Sources, Span};

/// Every place appears as `FILE:LINE:COL` above its source line. The result ends with a newline.
pub fn render(diagnostic: &Diagnostic, sources: &Sources, colour: bool) -> String {
    let related = diagnostic.related.iter().map(|(span, text)| excerpt(sources, *span, AnnotationKind::Context, text));
    let level = if diagnostic.is_error() { Level::ERROR } else { Level::WARNING };
    let group = level
        .primary_title(&diagnostic.message)
        .element(excerpt(sources, diagnostic.span, AnnotationKind::Primary, &diagnostic.label))
        .elements(related)
        .elements(diagnostic.notes.iter().map(|note| Level::NOTE.message(note)))
        .elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)));
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n"
}

/// The lines that `span` touches. Each place has an excerpt of its own, because an excerpt names only one.
fn excerpt<'a>(sources: &'a Sources, span: Span, kind: AnnotationKind, label: &'a str) -> Snippet<'a, Annotation<'a>> {
    let text = sources.text(span.file);
    let first = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let start = (span.start as usize).max(first);
    let end = (span.end as usize).max(start);
    let from = text[..start].rfind('\n').map_or(first, |at| at + 1);
    let to = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
    Snippet::source(&text[from..to])
        .path(sources.name(span.file))
        .line_start(sources.line_and_column(span).0)
        .annotation(kind.span(start - from..end - from).label(Some(label).filter(|label| !label.is_empty())))
}
