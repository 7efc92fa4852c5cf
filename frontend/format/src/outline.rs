//! The lossless tree, reduced to what layout needs: each token with the gap before it, and brackets as nodes.
//!
//! The commas and semicolons between elements are left out, since layout writes its own. An interpolated string is one
//! token.

use bide_syntax::{Kind, SyntaxNode};

pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub gap: Gap<'a>,
    /// Its line ends with a comment that is about that very line, so the line must not be split.
    pub is_pinned: bool,
}

/// What the author wrote between two tokens.
#[derive(Default)]
pub(crate) struct Gap<'a> {
    /// The comment on the line of the token before.
    pub trailing: Option<&'a str>,
    /// Comments on lines of their own, each with whether a blank line comes before it.
    pub comments: Vec<(bool, &'a str)>,
    pub has_newline: bool,
    /// A blank line comes after the comments.
    pub ends_blank: bool,
    pub has_separator: bool,
}

impl Gap<'_> {
    pub fn has_comments(&self) -> bool {
        self.trailing.is_some() || !self.comments.is_empty()
    }
}

/// A token, a node of the grammar, or a pair of brackets, which has its opener's kind and its elements as children.
pub(crate) struct Node {
    pub kind: Kind,
    pub first: usize,
    pub last: usize,
    pub children: Vec<Node>,
}

impl Node {
    fn of(kind: Kind, children: Vec<Node>) -> Node {
        let first = children.first().map_or(0, |child| child.first);
        Node { kind, first, last: children.last().map_or(0, |child| child.last), children }
    }
}

/// The last token is `Eof`.
pub(crate) fn read<'a>(text: &'a str, root: &SyntaxNode) -> (Vec<Token<'a>>, Node) {
    let mut reader = Reader { text, tokens: Vec::new(), gap: Gap::default() };
    let root = reader.node(root);
    reader.token(Kind::Eof, "");
    let mut is_pinned = false;
    for token in reader.tokens.iter_mut().rev() {
        token.is_pinned = is_pinned;
        if token.gap.has_newline || token.gap.has_comments() {
            is_pinned = token.gap.trailing.is_some_and(is_expectation);
        }
    }
    (reader.tokens, root)
}

/// Whether a comment says what a test expects, in which case its line and its trailing spaces matter.
fn is_expectation(comment: &str) -> bool {
    comment.starts_with("//!") || comment.starts_with("//>")
}

struct Reader<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    /// Since the last token.
    gap: Gap<'a>,
}

impl<'a> Reader<'a> {
    fn node(&mut self, node: &SyntaxNode) -> Node {
        if node.kind() == Kind::Format {
            return self.token(Kind::Format, &self.text[node.text_range()]);
        }
        let mut children = Vec::new();
        let mut opener = 0;
        for child in node.children_with_tokens() {
            let (kind, text) = (child.kind(), &self.text[child.text_range()]);
            match kind {
                _ if let Some(inner) = child.as_node() => children.push(self.node(inner)),
                Kind::Whitespace => self.whitespace(text),
                Kind::Comment | Kind::DocComment => self.comment(text),
                Kind::Comma | Kind::Semicolon => self.gap.has_separator = true,
                Kind::RParen | Kind::RBracket | Kind::RBrace => {
                    let (last, parts) = (self.token(kind, text).last, children.split_off(opener + 1));
                    let brackets = &mut children[opener];
                    brackets.last = last;
                    brackets.children = if kind == Kind::RBrace { parts } else { self.elements(parts) };
                }
                _ => {
                    if kind.closer().is_some() {
                        opener = children.len();
                    }
                    children.push(self.token(kind, text));
                }
            }
        }
        Node::of(node.kind(), children)
    }

    /// Makes one node of all that lies between two commas, such as `mut T` in the type of a function.
    fn elements(&self, parts: Vec<Node>) -> Vec<Node> {
        let mut elements: Vec<Node> = Vec::with_capacity(parts.len());
        for part in parts {
            let joined = elements.pop_if(|_| !self.tokens[part.first].gap.has_separator);
            elements.push(match joined {
                Some(start) => Node::of(Kind::Arg, vec![start, part]),
                None => part,
            });
        }
        elements
    }

    fn token(&mut self, kind: Kind, text: &'a str) -> Node {
        let index = self.tokens.len();
        self.tokens.push(Token { kind, text, gap: std::mem::take(&mut self.gap), is_pinned: false });
        Node { kind, first: index, last: index, children: Vec::new() }
    }

    fn whitespace(&mut self, text: &str) {
        let newlines = text.matches('\n').count();
        self.gap.has_newline |= newlines > 0;
        self.gap.ends_blank |= newlines > 1;
    }

    fn comment(&mut self, text: &'a str) {
        let text = if is_expectation(text) { text.trim_end_matches('\r') } else { text.trim_end() };
        if self.gap.has_newline || self.tokens.is_empty() {
            self.gap.comments.push((std::mem::take(&mut self.gap.ends_blank), text));
        } else {
            self.gap.trailing = Some(text);
        }
    }
}
