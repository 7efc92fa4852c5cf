//! Recursive descent that builds the AST and, in the same pass, records the nodes of the lossless tree.
//!
//! This file holds the cursor and recovery. The brackets in the tokens balance, so recovery skips whole groups and
//! never passes a closer. After an error the parser says nothing more until the next statement, member or item.

mod control;
mod exprs;
mod habits;
mod items;
mod literals;
mod operands;
mod patterns;
mod types;

use std::cell::OnceCell;

use crate::ast::{Ident, Name};
use crate::lexer::{Lexed, Token};
use crate::tree::Node;
use crate::{
    Diagnostic, FileId, Help, Kind, MAX_CHAIN, MAX_ELEMENTS, MAX_ERRORS, MAX_NESTING, MAX_STATEMENTS, Parse, Span,
    Tree, too_deep,
};

pub(crate) fn parse(file: FileId, text: &str, lexed: Lexed) -> Parse {
    let Lexed { tokens, trivia, diagnostics, repairs } = lexed;
    let mut parser = Parser {
        file,
        text,
        token: tokens[0],
        nodes: Vec::with_capacity(tokens.len()),
        tokens,
        position: 0,
        element: Mark(0),
        expr_end: Mark(usize::MAX),
        repairs,
        diagnostics: Vec::new(),
        recovering: false,
        stopped: false,
        context: Context::default(),
        labels: Vec::new(),
        await_field: OnceCell::new(),
        move_variable: OnceCell::new(),
        nesting: 0,
        left_links: 0,
        right_links: 0,
    };
    let ast = parser.file();
    parser.diagnostics.extend(diagnostics);
    let tree = Tree { text: text.to_owned(), tokens: parser.tokens, trivia, nodes: parser.nodes };
    Parse { tree, ast, diagnostics: parser.diagnostics }
}

struct Parser<'a> {
    file: FileId,
    text: &'a str,
    tokens: Vec<Token>,
    position: usize,
    /// The token at `position`.
    token: Token,
    /// Where the latest statement or list element starts.
    element: Mark,
    /// The position after the latest expression.
    expr_end: Mark,
    nodes: Vec<Node>,
    repairs: Vec<u32>,
    diagnostics: Vec<Diagnostic>,
    recovering: bool,
    /// A limit was passed, and the cursor is at the end.
    stopped: bool,
    context: Context,
    /// Those of the enclosing loops.
    labels: Vec<Name>,
    await_field: OnceCell<bool>,
    move_variable: OnceCell<bool>,
    nesting: u32,
    /// The height that loops, which build the tree without recursion, have added to the current expression.
    left_links: u32,
    /// The `else if` and `??` links that enclose the cursor.
    right_links: u32,
}

/// What changes the meaning of a token until the next opening bracket.
#[derive(Clone, Copy, Default)]
struct Context {
    /// In the head of `if`, `while`, `for` or `match`, where `{` starts the body.
    in_head: bool,
    /// In `x[…]`, where a type may stand for an expression.
    in_index: bool,
}

/// The position of a node's first token.
#[derive(Clone, Copy, PartialEq)]
struct Mark(usize);

// The cursor.
impl<'a> Parser<'a> {
    fn at(&self, kind: Kind) -> bool {
        self.token.kind == kind
    }

    /// At `kind`, with no statement ending before it.
    fn continues_with(&self, kind: Kind) -> bool {
        self.at(kind) && !self.token.breaks
    }

    fn at_word(&self, word: &str) -> bool {
        self.at(Kind::Ident) && self.text_of(self.token) == word
    }

    fn at_closer(&self) -> bool {
        self.token.kind.is_closer() || matches!(self.token.kind, Kind::FormatMiddle | Kind::FormatSpec | Kind::Eof)
    }

    fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.position + count).min(self.tokens.len() - 1)]
    }

    fn previous(&self) -> Token {
        self.tokens[self.position.saturating_sub(1)]
    }

    fn text_of(&self, token: Token) -> &'a str {
        &self.text[token.start as usize..token.end as usize]
    }

    fn span_of(&self, token: Token) -> Span {
        Span { file: self.file, start: token.start, end: token.end }
    }

    fn here(&self) -> Span {
        self.span_of(self.token)
    }

    fn bump(&mut self) -> Span {
        let span = self.here();
        self.position = (self.position + 1).min(self.tokens.len() - 1);
        self.token = self.tokens[self.position];
        span
    }

    fn bump_as(&mut self, kind: Kind) -> Span {
        self.tokens[self.position].kind = kind;
        self.bump()
    }

    fn eat(&mut self, kind: Kind) -> bool {
        let found = self.at(kind);
        if found {
            self.bump();
        }
        found
    }

    fn expect(&mut self, kind: Kind) -> bool {
        let found = self.eat(kind);
        if !found {
            self.expected(&format!("`{}`", kind.text()));
        }
        found
    }

    fn mark(&self) -> Mark {
        Mark(self.position)
    }

    fn span_from(&self, mark: Mark) -> Span {
        let start = self.tokens[mark.0].start;
        Span { file: self.file, start, end: self.previous().end.max(start) }
    }

    /// Records a node of the tokens since `mark`.
    fn finish(&mut self, mark: Mark, kind: Kind) -> Span {
        if mark.0 < self.position {
            self.nodes.push(Node { kind, first: mark.0 as u32, end: self.position as u32 });
        }
        self.span_from(mark)
    }

    /// Takes the current token as a name.
    fn take_name(&mut self) -> Ident {
        Ident { name: Name::new(self.text_of(self.token)), span: self.bump_as(Kind::Ident) }
    }

    fn name(&mut self, what: &str) -> Ident {
        if self.at(Kind::Ident) {
            return self.take_name();
        }
        if self.token.kind.is_keyword() && !self.token.breaks {
            self.reserved_word();
            return self.take_name();
        }
        self.expected(what);
        Ident { name: Name::default(), span: self.span_from(self.mark()) }
    }

    /// The name of something that is reached through a `.`, and so may be any word.
    fn member_name(&mut self, what: &str) -> Ident {
        if self.token.kind.is_keyword() { self.take_name() } else { self.name(what) }
    }
}

// Groups.
impl Parser<'_> {
    fn within<T>(&mut self, context: Context, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = parse(self);
        self.context = outer;
        result
    }

    /// The elements between `opener` and its closer, separated by commas or, in braces, newlines.
    fn list<T>(&mut self, opener: Kind, mut element: impl FnMut(&mut Self) -> T) -> Vec<T> {
        self.sequence(opener, Kind::Comma, |parser| (element(parser), false))
    }

    /// `element` also says whether what it read needs no separator after it.
    fn sequence<T>(
        &mut self,
        opener: Kind,
        separator: Kind,
        mut element: impl FnMut(&mut Self) -> (T, bool),
    ) -> Vec<T> {
        let mut elements = Vec::new();
        if !self.expect(opener) {
            return elements;
        }
        let (outer, was_recovering) = (std::mem::take(&mut self.context), self.recovering);
        loop {
            while separator == Kind::Semicolon && self.eat(separator) {}
            if self.at_closer() {
                break;
            }
            if opener == Kind::LBrace {
                self.recovering = was_recovering;
            }
            let mark = self.mark();
            self.element = mark;
            let (value, is_complete) = element(self);
            self.element = mark;
            elements.push(value);
            self.check_length(elements.len(), separator);
            let is_separated = is_complete || self.token.breaks || self.at_closer();
            if !self.at(separator) && (!is_separated || self.mark() == mark) {
                self.missing_separator(opener, separator);
                self.skip_until(|parser| parser.at(separator) || (parser.token.breaks && parser.mark() != mark));
            }
            self.eat(separator);
        }
        if opener == Kind::LBrace {
            self.recovering = was_recovering;
        }
        self.context = outer;
        self.bump();
        elements.shrink_to_fit();
        elements
    }

    /// Skips whole groups until `stop` holds or the enclosing group ends.
    fn skip_until(&mut self, stop: impl Fn(&Self) -> bool) {
        let mark = self.mark();
        while !self.at_closer() && !stop(self) {
            self.skip_group();
        }
        self.finish(mark, Kind::Error);
    }

    /// Skips one token, or from an opener to its closer.
    fn skip_group(&mut self) {
        let mut depth = 0;
        loop {
            depth += i32::from(self.token.kind.closer().is_some()) - i32::from(self.token.kind.is_closer());
            self.bump();
            if depth <= 0 || self.at(Kind::Eof) {
                break;
            }
        }
    }
}

// Errors and limits.
impl Parser<'_> {
    /// Reports a mistake after which the parser still knows where it is.
    #[cold]
    fn report(&mut self, error: Diagnostic) {
        let is_repeat = self.diagnostics.last().is_some_and(|last| last.span.start == error.span.start);
        if !self.recovering && !self.stopped && !is_repeat {
            self.diagnostics.push(error);
            if self.diagnostics.len() >= MAX_ERRORS {
                self.stop();
            }
        }
    }

    #[cold]
    fn mistake(&mut self, span: Span, message: impl Into<String>, help: impl Into<Help>) {
        self.report(Diagnostic::error(span, message).help(help));
    }

    /// Reports a mistake that makes the rest of the statement doubtful.
    #[cold]
    fn fail(&mut self, error: Diagnostic) {
        if !self.at(Kind::Invalid) && self.previous().kind != Kind::Invalid {
            self.report(error);
        }
        self.recovering = true;
    }

    #[cold]
    fn expected(&mut self, what: &str) {
        self.fail(self.expectation(what));
    }

    fn expectation(&self, what: &str) -> Diagnostic {
        let previous = self.previous();
        let is_cut_short = self.mark() != self.element
            && (self.token.breaks || self.at(Kind::Eof))
            && !matches!(previous.kind, Kind::LBrace | Kind::RBrace | Kind::Comma | Kind::Semicolon);
        if is_cut_short {
            let end = Span { file: self.file, start: previous.end, end: previous.end };
            return Diagnostic::error(end, format!("expected {what} after {}", self.describe(previous)));
        }
        Diagnostic::error(self.here(), format!("expected {what}, found {}", self.describe(self.token)))
    }

    fn describe(&self, token: Token) -> String {
        match token.kind {
            Kind::Eof => "the end of the file".into(),
            Kind::Str | Kind::RawStr | Kind::ByteStr | Kind::RawByteStr | Kind::FormatStart => "a string".into(),
            Kind::FormatMiddle | Kind::FormatEnd if token.start == self.token.start => "`}`".into(),
            Kind::FormatEnd => "a string".into(),
            _ => format!("`{}`", self.text_of(token).chars().take(40).collect::<String>()),
        }
    }

    /// Parses something one level further in. Past the limit it finds only the end of the file.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        if self.nesting > MAX_NESTING {
            self.refuse(too_deep(self.here()));
        }
        self.nesting += 1;
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    /// Parses something within which `link` counts from zero.
    fn chain<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let siblings = std::mem::take(&mut self.left_links);
        let result = parse(self);
        self.left_links = self.left_links.max(siblings);
        result
    }

    /// Counts one more node on top of all that the current chain has parsed.
    fn link(&mut self) {
        self.left_links += 1;
        self.check_chain(self.left_links);
    }

    /// Parses the rest of a chain that groups to the right.
    fn right_link<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.right_links += 1;
        self.check_chain(self.right_links);
        let result = parse(self);
        self.right_links -= 1;
        result
    }

    fn check_chain(&mut self, links: u32) {
        if links > MAX_CHAIN {
            let message = format!("this chain has more than {MAX_CHAIN} links");
            let error = Diagnostic::error(self.span_of(self.previous()), message);
            self.refuse(error.help("split it into several statements, or use a loop or a `match`"));
        }
    }

    fn check_length(&mut self, length: usize, separator: Kind) {
        let (limit, what, help) = match separator {
            Kind::Semicolon => (MAX_STATEMENTS, "statements", "move some of them into other functions"),
            _ => (MAX_ELEMENTS, "elements", "split it, or read the data from a file or a string"),
        };
        if length > limit {
            let message = format!("these brackets hold more than {limit} {what}");
            self.refuse(Diagnostic::error(self.span_of(self.previous()), message).help(help));
        }
    }

    #[cold]
    fn refuse(&mut self, error: Diagnostic) {
        if !self.stopped {
            self.diagnostics.push(error);
            self.stop();
        }
    }

    fn stop(&mut self) {
        self.stopped = true;
        self.position = self.tokens.len() - 1;
        self.token = self.tokens[self.position];
    }
}
