//! Makes the brackets of a file balance, and marks the newlines that may end a statement.
//!
//! In a file that does not balance, indentation shows where a bracket is missing or extra. It is consulted only for a
//! kind of bracket of which the file has too few or too many, so that unusual layout elsewhere is not blamed.

use super::{Lexed, Token};
use crate::{Diagnostic, FileId, Help, Kind, MAX_ERRORS, Span};

pub(super) fn balance(file: FileId, text: &str, lexed: &mut Lexed) {
    if mark_breaks(&mut lexed.tokens) {
        return;
    }
    let tokens = std::mem::take(&mut lexed.tokens);
    let mut lacking = [0; 3];
    for token in &tokens {
        if let Some(shape) = shape(token.kind) {
            lacking[shape] += if token.kind.is_closer() { -1 } else { 1 };
        }
    }
    Repair { file, text, out: lexed, open: Vec::new(), open_count: [0; 3], lacking, indent: 0 }.run(&tokens);
    lexed.trivia.sort_by_key(|token| token.start);
    lexed.repairs.sort_unstable();
    mark_breaks(&mut lexed.tokens);
}

/// Says whether the brackets balance.
fn mark_breaks(tokens: &mut [Token]) -> bool {
    let mut outer = Vec::new();
    let mut expected = Kind::Eof;
    for token in tokens {
        token.breaks = token.starts_line && matches!(expected, Kind::RBrace | Kind::Eof);
        if let Some(closer) = token.kind.closer() {
            outer.push(std::mem::replace(&mut expected, closer));
        } else if token.kind == expected {
            expected = outer.pop().unwrap_or(Kind::Eof);
        } else if token.kind.is_closer() {
            return false;
        }
    }
    expected == Kind::Eof
}

const CLOSERS: [Kind; 3] = [Kind::RParen, Kind::RBracket, Kind::RBrace];

/// The position of a bracket's pair in `CLOSERS`.
fn shape(kind: Kind) -> Option<usize> {
    CLOSERS.iter().position(|&closer| closer == kind.closer().unwrap_or(kind))
}

#[derive(Clone, Copy)]
struct Open {
    token: Token,
    shape: usize,
    indent: usize,
}

struct Repair<'a> {
    file: FileId,
    text: &'a str,
    out: &'a mut Lexed,
    open: Vec<Open>,
    open_count: [usize; 3],
    /// For each shape, how many closers the file still lacks; negative if it has too many.
    lacking: [isize; 3],
    /// That of the line on which the current statement or list element starts.
    indent: usize,
}

impl Repair<'_> {
    fn run(mut self, tokens: &[Token]) {
        // The lexer has balanced what lies inside strings.
        let mut string_depth = 0;
        for &token in tokens {
            if string_depth == 0 && token.starts_line {
                self.start_line(token);
            }
            match (token.kind, shape(token.kind).filter(|_| string_depth == 0)) {
                (Kind::FormatStart, _) => string_depth += 1,
                (Kind::FormatEnd, _) => string_depth -= 1,
                (Kind::Eof, _) => self.close_while(|_, _| true),
                (kind, Some(shape)) if kind.is_closer() => {
                    self.closer(token, shape);
                    continue;
                }
                (_, Some(shape)) => {
                    self.open.push(Open { token, shape, indent: self.indent });
                    self.open_count[shape] += 1;
                }
                _ => {}
            }
            self.out.tokens.push(token);
        }
    }

    fn start_line(&mut self, token: Token) {
        use Kind::*;
        let previous = self.out.tokens.last().map_or(Eof, |token| token.kind);
        if matches!(token.kind, Dot | LBrace) || matches!(previous, AmpAmp | PipePipe | Plus | QuestionQuestion | Eq) {
            return;
        }
        let indent = self.text[..token.start as usize].bytes().rev().take_while(|byte| b" \t".contains(byte)).count();
        self.indent = indent;
        self.close_while(|repair, open| {
            let is_left = indent < open.indent || (indent == open.indent && token.kind != CLOSERS[open.shape]);
            is_left && repair.lacking[open.shape] > 0
        });
    }

    fn closer(&mut self, mut token: Token, shape: usize) {
        let is_spare = self.lacking[shape] < 0;
        match self.open.last().copied() {
            Some(open) if open.shape == shape => {
                if is_spare && token.starts_line && self.indent > open.indent {
                    return self.remove(token, shape);
                }
            }
            Some(open) if is_spare && self.lacking[open.shape] > 0 => {
                let closer = CLOSERS[open.shape];
                let message = format!("expected `{}`, found `{}`", closer.text(), token.kind.text());
                let error = self.error(token, message).related(self.span(open.token), "to close this");
                self.report(error.help(Help::write(self.span(token), closer.text())));
                self.lacking[shape] += 1;
                self.lacking[open.shape] -= 1;
                token.kind = closer;
            }
            _ if is_spare || self.open_count[shape] == 0 => return self.remove(token, shape),
            _ => self.close_while(|_, open| open.shape != shape),
        }
        if let Some(open) = self.pop() {
            self.indent = self.indent.min(open.indent);
        }
        self.out.tokens.push(token);
    }

    fn remove(&mut self, token: Token, shape: usize) {
        let error = self.error(token, format!("this `{}` closes nothing", token.kind.text()));
        self.report(error.help(format!("remove it, or add the `{}` that it should close", ["(", "[", "{"][shape])));
        // The parser never sees this token, so it could fall between two items.
        self.out.repairs.extend(self.out.tokens.last().map(|previous| previous.start));
        self.out.trivia.push(Token { kind: Kind::Invalid, ..token });
        self.lacking[shape] += 1;
    }

    /// Supplies closers for the innermost open brackets.
    fn close_while(&mut self, is_unclosed: impl Fn(&Self, Open) -> bool) {
        let end = self.out.tokens.last().map_or(0, |token| token.end);
        let mut is_reported = false;
        while let Some(&open) = self.open.last()
            && is_unclosed(self, open)
        {
            let closer = Token { kind: CLOSERS[open.shape], starts_line: false, breaks: false, start: end, end };
            if !std::mem::replace(&mut is_reported, true) {
                let error = self.error(open.token, format!("this `{}` is never closed", open.token.kind.text()));
                let error = error.related(self.span(closer), "it seems to end here");
                self.report(error.help(format!("add the missing `{}`", closer.kind.text())));
            }
            self.out.tokens.push(closer);
            self.lacking[open.shape] -= 1;
            self.pop();
        }
    }

    fn pop(&mut self) -> Option<Open> {
        self.open.pop().inspect(|open| self.open_count[open.shape] -= 1)
    }

    fn report(&mut self, error: Diagnostic) {
        self.out.repairs.push(error.span.start);
        // An invalid token has been reported, and may have swallowed the bracket.
        let follows_invalid = self.out.tokens.iter().rev().take(4).any(|token| token.kind == Kind::Invalid);
        if !follows_invalid && self.out.diagnostics.len() < MAX_ERRORS {
            self.out.diagnostics.push(error);
        }
    }

    fn error(&self, token: Token, message: String) -> Diagnostic {
        Diagnostic::error(self.span(token), message)
    }

    fn span(&self, token: Token) -> Span {
        Span { file: self.file, start: token.start, end: token.end }
    }
}
