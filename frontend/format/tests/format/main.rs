//! What holds for any text that parses. `style` has the cases, and `programs` the repository's own code.

mod programs;
mod style;

use bide_syntax::{FileId, Kind, Parse, SyntaxToken};

/// `None` if `text` does not parse.
fn checked_format(text: &str) -> Option<String> {
    let before = parse(text)?;
    let formatted = bide_format::format(FileId(0), text).unwrap_or_else(|errors| panic!("{errors:?} in:\n{text}"));
    let after = parse(&formatted).expect("the result parses");
    assert!(meaning(&before) == meaning(&after), "the AST changed:\n{text}\n-- became:\n{formatted}");
    assert_eq!(comments(&before), comments(&after), "in:\n{text}");
    let again = bide_format::format(FileId(0), &formatted).unwrap();
    assert!(again == formatted, "not settled:\n{text}\n-- once:\n{formatted}\n-- twice:\n{again}");
    Some(formatted)
}

fn parse(text: &str) -> Option<Parse> {
    Some(bide_syntax::parse(FileId(0), text)).filter(|parse| parse.diagnostics.is_empty())
}

/// The AST without its spans.
fn meaning(parse: &Parse) -> String {
    let dump = format!("{:?}", parse.ast);
    let mut parts = dump.split("Span { file: FileId(0), ");
    let first = parts.next();
    first.into_iter().chain(parts.map(|part| part.split_once('}').unwrap().1)).collect()
}

fn tokens(parse: &Parse) -> impl Iterator<Item = SyntaxToken> + use<> {
    parse.tree.syntax().descendants_with_tokens().filter_map(|element| element.into_token())
}

fn comments(parse: &Parse) -> Vec<String> {
    let comments = tokens(parse).filter(|token| matches!(token.kind(), Kind::Comment | Kind::DocComment));
    comments.map(|token| token.text().trim_end().to_owned()).collect()
}
