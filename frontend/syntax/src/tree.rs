//! The lossless tree, for the formatter and editors.
//!
//! The parser only records which tokens each node covers. Allocating rowan's nodes costs more than parsing does, and a
//! compilation never reads them, so they are built on request.

use rowan::{GreenNode, GreenToken, NodeOrToken};

use crate::Kind;
use crate::lexer::Token;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bide {}

pub type SyntaxNode = rowan::SyntaxNode<Bide>;
pub type SyntaxToken = rowan::SyntaxToken<Bide>;

pub struct Tree {
    pub(crate) text: String,
    /// The last is `Eof`.
    pub(crate) tokens: Vec<Token>,
    /// All that lies between tokens, other than white space.
    pub(crate) trivia: Vec<Token>,
    /// Children come before their parent.
    pub(crate) nodes: Vec<Node>,
}

/// Covers the tokens `first..end`.
pub(crate) struct Node {
    pub kind: Kind,
    pub first: u32,
    pub end: u32,
}

impl Tree {
    /// Builds the tree, whose root is a `File`. No other node starts or ends with white space or a comment.
    pub fn syntax(&self) -> SyntaxNode {
        let mut builder = Builder { tree: self, trivia: &self.trivia, offset: 0, elements: Vec::new() };
        let mut first_element = Vec::with_capacity(self.tokens.len());
        for node in &self.nodes {
            for &token in &self.tokens[first_element.len()..node.end as usize] {
                builder.trivia_before(token.start);
                first_element.push(builder.elements.len());
                builder.push(token.kind, token.end);
            }
            let children = builder.elements.drain(first_element[node.first as usize]..);
            let green = GreenNode::new(raw(node.kind), children);
            builder.elements.push(green.into());
        }
        for &token in &self.tokens[first_element.len()..] {
            builder.trivia_before(token.start);
            builder.push(token.kind, token.end);
        }
        SyntaxNode::new_root(GreenNode::new(raw(Kind::File), builder.elements))
    }
}

struct Builder<'a> {
    tree: &'a Tree,
    trivia: &'a [Token],
    offset: u32,
    /// Those that have no parent yet.
    elements: Vec<NodeOrToken<GreenNode, GreenToken>>,
}

impl Builder<'_> {
    fn trivia_before(&mut self, start: u32) {
        while let [next, rest @ ..] = self.trivia
            && next.start < start
        {
            self.push(Kind::Whitespace, next.start);
            self.push(next.kind, next.end);
            self.trivia = rest;
        }
        self.push(Kind::Whitespace, start);
    }

    fn push(&mut self, kind: Kind, end: u32) {
        if self.offset < end {
            let text = &self.tree.text[self.offset as usize..end as usize];
            self.elements.push(GreenToken::new(raw(kind), text).into());
            self.offset = end;
        }
    }
}

fn raw(kind: Kind) -> rowan::SyntaxKind {
    rowan::SyntaxKind(kind as u16)
}

impl rowan::Language for Bide {
    type Kind = Kind;

    fn kind_from_raw(raw: rowan::SyntaxKind) -> Kind {
        Kind::ALL[usize::from(raw.0)]
    }

    fn kind_to_raw(kind: Kind) -> rowan::SyntaxKind {
        raw(kind)
    }
}
