//! Lays source text out in the one style. Knows nothing of names or types.
//!
//! `outline` reads the lossless tree, `layout` says where lines may break, and `document` decides where they do. One
//! pass settles because each break that the formatter makes is one that it keeps when an author makes it.

mod document;
mod layout;
mod outline;

use bide_syntax::{Diagnostic, FileId, Kind, Span, SyntaxNode, parse};

/// Fails with the syntax errors, if there are any. Recurses as deeply as the parser does.
pub fn format(file: FileId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let before = syntax(file, text)?;
    let (tokens, root) = outline::read(text, &before);
    let formatted = layout::lay_out(&tokens, &root).print();
    // Newlines end statements, so a wrong one would change a program without a word.
    if formatted == text || syntax(file, &formatted).is_ok_and(|after| shape(&before).eq(shape(&after))) {
        return Ok(formatted);
    }
    let error = Diagnostic::error(Span { file, start: 0, end: 0 }, "formatting this file would change its meaning");
    Err(vec![error.note("this is a bug in the formatter")])
}

fn syntax(file: FileId, text: &str) -> Result<SyntaxNode, Vec<Diagnostic>> {
    let parse = parse(file, text);
    if parse.diagnostics.is_empty() { Ok(parse.tree.syntax()) } else { Err(parse.diagnostics) }
}

/// Leaves options out, since `T? ?` is two nodes and `T??` one.
fn shape(root: &SyntaxNode) -> impl Iterator<Item = Kind> {
    root.descendants().map(|node| node.kind()).filter(|&kind| kind != Kind::OptionType)
}
