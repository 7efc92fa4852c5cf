//! Renders doc comments, which are Markdown. Their raw HTML stays text, and they can neither run nor load anything.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

/// A link to anywhere else loses its destination. A relative one would lead nowhere.
const SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

pub(crate) fn html(doc: &str) -> String {
    // For each link or image that is open, whether it is kept as a link.
    let mut kept = Vec::new();
    let events = parse(doc).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
        // An image becomes a link to it, so that a page needs no network.
        Event::Start(Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id }) => {
            let is_kept = is_safe(link_type, &dest_url) && !kept.contains(&true);
            kept.push(is_kept);
            is_kept.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => kept.pop()?.then_some(Event::End(TagEnd::Link)),
        // A comment's headings rank below those of the page.
        Event::Start(Tag::Heading { id, classes, attrs, .. }) => {
            Some(Event::Start(Tag::Heading { level: HeadingLevel::H4, id, classes, attrs }))
        }
        Event::End(TagEnd::Heading(_)) => Some(Event::End(TagEnd::Heading(HeadingLevel::H4))),
        event => Some(event),
    });
    let mut out = String::new();
    pulldown_cmark::html::push_html(&mut out, events);
    out
}

/// Returns the Markdown of the first paragraph.
pub(crate) fn summary(doc: &str) -> &str {
    let mut blocks = parse(doc).into_offset_iter();
    blocks.find(|(event, _)| *event == Event::Start(Tag::Paragraph)).map_or("", |(_, range)| &doc[range])
}

/// Returns the text without its markup.
pub(crate) fn text(doc: &str) -> String {
    let pieces = parse(doc).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => Some(text),
        Event::SoftBreak | Event::HardBreak => Some(" ".into()),
        _ => None,
    });
    pieces.map(|piece| piece.into_string()).collect()
}

/// Returns the Markdown with a backslash before each mark that would start raw HTML, an image or an unsafe link.
pub(crate) fn markdown(doc: &str) -> String {
    let mut doc = doc.to_owned();
    // Escaping one mark can bring others to life, such as the links inside a block of HTML.
    loop {
        let mut marks: Vec<usize> = Vec::new();
        for (event, range) in parse(&doc).into_offset_iter() {
            let inside = &doc[range.clone()];
            let found = match event {
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => inside.find('<'),
                Event::Start(Tag::Image { .. }) => Some(0),
                Event::Start(Tag::Link { link_type, dest_url, .. }) if !is_safe(link_type, &dest_url) => Some(0),
                _ => None,
            };
            marks.extend(found.map(|offset| range.start + offset));
        }
        if marks.is_empty() {
            return doc;
        }
        marks.sort_unstable();
        marks.into_iter().rev().for_each(|at| doc.insert(at, '\\'));
    }
}

fn parse(doc: &str) -> Parser<'_> {
    Parser::new_ext(doc, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

fn is_safe(kind: LinkType, destination: &str) -> bool {
    let has = |scheme: &&str| destination.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    kind == LinkType::Email || SCHEMES.iter().any(has)
}
