//! Names what a newcomer from another language wrote, and says how Bide spells it.
//!
//! Each check fires only on tokens that no valid program holds in that place. A wrong help is worse than none, so one
//! is given only if the tokens around it are evidence for it. It has edits only if they keep the author's meaning.

mod exprs;
mod items;
mod statements;
mod types;

use super::Parser;
use crate::lexer::Token;
use crate::{Help, Kind, Span};

const NO_REFERENCES: &str = "Bide has no references";

/// How many tokens a search for evidence reads, which keeps the time linear.
const LOOKAHEAD: usize = 200;

impl<'a> Parser<'a> {
    fn snippet(&self, span: Span) -> &'a str {
        &self.text[span.start as usize..span.end as usize]
    }

    /// A help that is carried out by deleting `span`.
    pub fn removal(&self, text: impl Into<String>, span: Span) -> Help {
        Help::replace(text, span.with_blanks(self.text), "")
    }

    /// The token that stands `count` places before the current one, or the first.
    fn behind(&self, count: usize) -> Token {
        self.tokens[self.position.saturating_sub(count)]
    }

    /// Whether an expression ends with the previous token.
    fn follows_expr(&self) -> bool {
        self.expr_end == self.mark()
    }

    /// The tokens from `ahead` to the end of their line or group, without what is inside further brackets.
    fn rest_of_line(&self, ahead: usize) -> impl Iterator<Item = Token> {
        let mut depth = 0;
        let tokens = self.tokens.iter().skip(self.position + ahead).take(LOOKAHEAD).enumerate();
        let levels = tokens.map_while(move |(index, &token)| {
            let outer = depth;
            depth += i32::from(token.kind.closer().is_some()) - i32::from(token.kind.is_closer());
            (depth >= 0 && (outer > 0 || index == 0 || !token.breaks)).then_some((outer, token))
        });
        levels.filter(|&(depth, _)| depth == 0).map(|(_, token)| token)
    }

    /// The kinds in `rest_of_line` that come before any `{`.
    fn rest_of_head(&self, ahead: usize) -> impl Iterator<Item = Kind> {
        self.rest_of_line(ahead).map(|token| token.kind).take_while(|&kind| kind != Kind::LBrace)
    }

    /// Whether the tokens here look like the start of a statement, and not like more of what came before.
    fn at_statement(&self) -> bool {
        use Kind::*;
        match self.token.kind {
            Let | Var | If | For | While | Loop | Match | Try | Return | Throw | Break | Continue | Defer | Yield => {
                true
            }
            Ident => matches!(self.ahead(1).kind, LParen | LBracket | Dot | Eq | PlusEq | MinusEq | StarEq | SlashEq),
            _ => false,
        }
    }

    /// Whether the file declares a type or a function of this name.
    fn declares(&self, name: &str) -> bool {
        let is_keyword = |token| matches!(self.text_of(token), "struct" | "enum" | "trait" | "type" | "fn");
        self.tokens.windows(2).any(|pair| self.text_of(pair[1]) == name && is_keyword(pair[0]))
    }
}
