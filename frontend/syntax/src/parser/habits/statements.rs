//! Habits in statements, and what may be meant where a separator or a block is missing.

use super::types::is_type_name;
use crate::ast::*;
use crate::parser::exprs::{Level, infix};
use crate::parser::{Mark, Parser};
use crate::{Diagnostic, Help, Kind};

impl Parser<'_> {
    /// Says whether it took the statement.
    pub fn statement_habit(&mut self) -> bool {
        use Kind::*;
        let (next, start) = (self.ahead(1).kind, self.here().before());
        let error = match self.token.kind {
            Ident if next == Colon && self.ahead(2).kind == Eq => {
                let help = Help::replace("declare a variable with `let` or `var`", start, "let ");
                Diagnostic::error(self.here(), "Bide has no `:=`").help(help.edit(self.span_of(self.ahead(1)), ""))
            }
            Ident if next == Colon && !self.is_label(0) && self.rest_of_head(0).any(|kind| kind == Eq) => {
                Diagnostic::error(self.here(), "a variable is declared with `let` or `var`").help(Help::replace(
                    "write `let` before the name",
                    start,
                    "let ",
                ))
            }
            Ident if next == LBrace && self.at_word("do") && !self.declares("do") => {
                Diagnostic::error(self.here(), "Bide has no `do`")
                    .help("to repeat, write `loop { … }` with a `break`; to catch an error, write `try { … }`")
            }
            Ident if next != Ident && next != Str => return false,
            Ident if self.foreign_item_word() == Some(Let) => {
                self.item_keyword();
                self.recovering = true;
                return true;
            }
            Ident | Fn | Struct | Enum | Trait | Impl | Pub if self.at_item() && next != LParen => {
                self.mistake(self.here(), "a declaration cannot be inside a function", "move it to the top level");
                self.recovering = true;
                self.nested(Self::item);
                return true;
            }
            _ => return false,
        };
        self.fail(error);
        true
    }

    pub fn missing_initialiser(&mut self) {
        let follows_name = matches!(self.behind(2).kind, Kind::Let | Kind::Var);
        let help: Option<Help> = match self.token.kind {
            _ if self.token.breaks || self.at_closer() || self.at(Kind::Semicolon) => {
                Some("a variable gets its first value where it is declared: `let x = 1`".into())
            }
            Kind::Comma => Some("several variables are declared by a tuple: `let (a, b) = (1, 2)`".into()),
            _ if follows_name && self.at_type_name() => {
                Some(Help::replace("write `:` before the type", self.span_of(self.previous()).after(), ":"))
            }
            _ => None,
        };
        self.fail(self.expectation("`=`").or_help(help));
    }

    pub fn missing_separator(&mut self, opener: Kind, separator: Kind) {
        let closer = opener.closer().unwrap_or(opener).text();
        let error = match (separator, opener) {
            (Kind::Semicolon, _) => self.expectation("the end of the statement"),
            (_, Kind::LBrace) => self.expectation("`,` or a new line"),
            _ => self.expectation(&format!("`,` or `{closer}`")),
        };
        let error = error.or_help(self.foreign_continuation()).or_help(self.union_habit());
        self.fail(error.or_help(self.separator_help(opener, separator)));
    }

    fn separator_help(&self, opener: Kind, separator: Kind) -> Option<Help> {
        use Kind::*;
        let (follows_expr, end) = (self.follows_expr(), self.span_of(self.previous()).after());
        let is_spaced = end.end < self.token.start;
        // One word and then another is more likely a form of some other language than two statements.
        let follows_word = self.position == self.element.0 + 1;
        let help = match self.token.kind {
            Semicolon if opener == LBracket && follows_expr => "a list of `n` copies is `List.filled(n, value)`",
            Semicolon if opener == LBrace && follows_expr && !self.ahead(1).kind.is_closer() => {
                "write `,` here; several statements need braces around them"
            }
            Semicolon if opener != LBracket => return Some(Help::write(self.here(), ",")),
            Eq if follows_expr => "an assignment has no value, and is a statement of its own; `==` compares",
            Colon if follows_word && self.previous().kind == Str => "a map is written `[key: value]`",
            Comma if follows_expr => "several values make a tuple, which needs parentheses: `(a, b)`",
            For if follows_expr && separator == Comma => {
                "Bide has no comprehensions: write `list.map(|x| …)` or `list.filter(|x| …)`"
            }
            LBrace if follows_expr && self.behind(2).kind == Dot => {
                "a closure goes among the arguments: `list.map(|x| x + 1)`"
            }
            Ident if self.text_of(self.behind(4)) == "map" && self.previous().kind == RBracket => {
                "a map's type is written `Map[K, V]`"
            }
            Ident if self.behind(2).kind == LBracket && self.previous().kind == RBracket => {
                "a list is written `[1, 2]`"
            }
            _ if separator == Semicolon && self.at_statement() && !follows_word => {
                return Some(Help::replace("put `;` or a new line between statements", end, ";"));
            }
            _ if separator == Comma && is_spaced && (self.at(Ident) || self.at_literal() || self.at(FormatStart)) => {
                "put `,` between the elements"
            }
            _ => return None,
        };
        Some(help.into())
    }

    pub fn missing_block(&mut self) {
        let help: Option<Help> = match self.token.kind {
            // After a `)` the left side may be a pattern, which `==` would not mend.
            Kind::Eq if self.follows_expr() && self.previous().kind != Kind::RParen => {
                Some(Help::replace("to compare, write `==`", self.here(), "=="))
            }
            Kind::Eq if self.follows_expr() => {
                Some("`==` compares; to match a pattern, write `if let pattern = value`".into())
            }
            Kind::Ident if self.previous().kind == Kind::Try => {
                Some("a call that throws needs no `try`; to catch, write `try { … }`".into())
            }
            Kind::Colon if self.ahead(1).kind != Kind::Eq => {
                Some("the body goes in braces, with no `:` before it".into())
            }
            _ => self.at_statement().then(|| "the body goes in braces, even if it is one statement".into()),
        };
        self.fail(self.expectation("`{`").or_help(self.foreign_continuation()).or_help(help));
        // Finding the body keeps a later `else` or `catch` with its statement.
        self.skip_until(|parser| parser.at(Kind::LBrace) || parser.at(Kind::Comma) || parser.token.breaks);
    }

    /// Advice for a token that would continue an expression in another language.
    fn foreign_continuation(&self) -> Option<Help> {
        if !self.follows_expr() || self.token.breaks {
            return None;
        }
        let before = self.span_of(self.previous());
        let word = if self.behind(2).kind == Kind::Dot { "" } else { self.text_of(self.previous()) };
        let compares = |kind| kind == Kind::In || infix(kind).is_some_and(|(_, level)| level == Level::Compare);
        let help = match (word, self.text_of(self.token)) {
            (_, "and") => return Some(Help::write(self.here(), "&&")),
            (_, "or") => return Some(Help::write(self.here(), "||")),
            (_, "is") => "to compare, write `==` or `!=`; to test for a variant, write `if let`",
            (_, "in" | "not") => "to test for membership, write `list.contains(x)`",
            (_, "if") if self.rest_of_head(0).any(|kind| kind == Kind::Else) => "write `if condition { a } else { b }`",
            (_, "=>") => "a closure is written `|x| x + 1`",
            ("lambda", _) => "a closure is written `|x| x + 1`",
            _ if !self.starts_expr(self.token.kind) && !self.at(Kind::Let) => return None,
            // `!` binds more tightly than a comparison, and `not` does not.
            ("not", _) if self.rest_of_head(0).any(compares) => "write `!(…)` for `not`",
            ("not", _) => return Some(Help::replace("write `!` for `not`", before.until(self.here()), "!")),
            ("raise", _) => return Some(Help::write(before, "throw")),
            ("f", _) if before.end == self.token.start && matches!(self.token.kind, Kind::Str | Kind::FormatStart) => {
                return Some(Help::replace("remove `f`: every string interpolates", before, ""));
            }
            ("new", _) => "remove `new`, and write `Type { … }` or `Type.new(…)`",
            ("switch", _) => "write `match value { pattern => … }`",
            ("go", _) => "write `let task = spawn work()`, and `await task` when its result is needed",
            ("guard", _) => "write `if`, or `let x = option ?? return`",
            _ if is_type_name(word) && self.at(Kind::Ident) && self.position == self.element.0 + 1 => {
                "declare a variable as `let x: int = 1`"
            }
            _ => return None,
        };
        Some(help.into())
    }

    pub fn elif_habit(&mut self) -> bool {
        let found = (self.at_word("elif") || self.at_word("elsif")) && !self.token.breaks;
        if found {
            let message = format!("Bide has no `{}`", self.text_of(self.token));
            self.mistake(self.here(), message, Help::write(self.here(), "else if"));
        }
        found
    }

    /// At `catch`, or at another language's word for it.
    pub fn at_catch(&mut self) -> bool {
        let is_foreign = (self.at_word("except") || self.at_word("rescue"))
            && !self.token.breaks
            && matches!(self.ahead(1).kind, Kind::Ident | Kind::LBrace);
        if is_foreign {
            let message = format!("Bide has no `{}`", self.text_of(self.token));
            self.mistake(self.here(), message, Help::write(self.here(), "catch"));
        }
        is_foreign || self.at(Kind::Catch)
    }

    /// After `catch`.
    pub fn catch_habits(&mut self) {
        let is_pattern = self.at(Kind::Ident) && matches!(self.ahead(1).kind, Kind::Dot | Kind::LParen);
        if self.at(Kind::LParen) {
            let mark = self.mark();
            let is_plain =
                self.ahead(1).kind == Kind::Ident && matches!(self.ahead(2).kind, Kind::RParen | Kind::Colon);
            let (opener, first) = (self.here(), self.span_of(self.ahead(1)));
            self.skip_group();
            let help = if is_plain {
                let inside = self.snippet(first.to(self.span_of(self.behind(2))));
                let whole = self.span_of(self.tokens[mark.0 - 1]).to(self.span_from(mark));
                Help::write(whole, format!("catch {inside}"))
            } else {
                "write `catch e { … }` or `catch e: Type { … }`".into()
            };
            self.mistake(opener, "`catch` takes no parentheses", help);
        } else if self.at_type_name() && self.text_of(self.ahead(1)) == "as" && self.ahead(2).kind == Kind::Ident {
            let (ty, _, name) = (self.bump(), self.bump(), self.bump());
            let help = Help::write(ty.to(name), format!("{}: {}", self.snippet(name), self.snippet(ty)));
            self.mistake(ty.to(name), "`catch` takes the name before the type", help);
        } else if is_pattern {
            let mark = self.mark();
            self.skip_until(|parser| parser.at(Kind::LBrace) || parser.token.breaks);
            let help = "write `catch e: Type { … }`, and take `e` apart inside it with `match`";
            self.mistake(self.span_from(mark), "`catch` takes a name and a type, not a pattern", help);
        }
    }

    /// After `for`.
    pub fn for_habits(&mut self) {
        use Kind::*;
        let keyword = self.span_of(self.previous());
        if self.at(Await) {
            let span = self.bump();
            return self.mistake(
                span,
                "Bide has no `for await`",
                self.removal("remove `await`: any `for` may wait", span),
            );
        }
        if self.at(LBrace) {
            let error = Diagnostic::error(keyword, "a loop with no condition is a `loop`");
            return self.fail(error.help(Help::write(keyword, "loop")));
        }
        let is_wrapped = self.at(LParen) && self.rest_of_head(0).count() == 1;
        let inside = usize::from(is_wrapped);
        let error = if self.rest_of_head(0).any(|kind| kind == In) {
            return;
        } else if self.rest_of_head(inside).any(|kind| kind == Semicolon) {
            Diagnostic::error(self.here(), "Bide has no three-part `for`").help("write `for i in 0..n { … }`")
        } else if self.rest_of_line(inside).any(|it| is_wrapped && matches!(self.text_of(it), "in" | "of" | ":")) {
            Diagnostic::error(self.here(), "the head of a `for` has no parentheses").help("write `for x in list { … }`")
        } else {
            return;
        };
        self.fail(error);
    }

    /// After the pattern of a `for`, which starts at `pattern`.
    pub fn missing_in(&mut self, pattern: Mark) {
        let (keyword, first) = (self.span_of(self.tokens[pattern.0 - 1]), self.span_from(pattern));
        let before_in = self.rest_of_line(0).find(|token| token.kind == Kind::In);
        let help = match (self.token.kind, before_in) {
            _ if self.at_word("of") => Help::write(self.here(), "in"),
            (Kind::Comma, Some(token)) => {
                let names = first.until(self.span_of(token));
                Help::write(names.to(self.span_of(token)), format!("({}) in", self.snippet(names).trim_end()))
            }
            (kind, None) if infix(kind).is_some() => {
                Help::replace("a loop with a condition is a `while`", keyword, "while")
            }
            _ => "write `for x in list` or `for (key, value) in map`".into(),
        };
        self.fail(self.expectation("`in`").help(help));
    }

    /// Reports an arm that lacks its `=>`. Says whether it took another arrow for that.
    pub fn missing_arrow(&mut self) -> bool {
        let error = self.expectation("`=>`");
        if self.at(Kind::Arrow) {
            let span = self.bump();
            self.report(error.help(Help::write(span, "=>")));
            return true;
        }
        self.fail(error.help("an arm is written `pattern => value`"));
        false
    }

    /// At a `{` where a value is expected. Takes the braces if they hold data and not statements.
    pub fn braced_data(&mut self) -> Option<Expr> {
        use Kind::*;
        let (mark, opener) = (self.mark(), self.here());
        let is_literal = matches!(self.ahead(1).kind, Str | Int | Float | Char);
        let (message, help) = match (self.ahead(1).kind, self.ahead(2).kind) {
            (_, Colon) if is_literal => ("a map is written in square brackets", "write `[key: value]`"),
            (_, Comma) if is_literal => ("a list is written in square brackets", "write `[a, b]`"),
            (Ident, Colon) if !self.is_label(1) && !self.rest_of_head(1).any(|kind| kind == Eq) => (
                "fields in braces need the name of their struct",
                "write it before the braces, as in `Point { x: 1 }`; a map is `[\"x\": 1]`",
            ),
            _ => return None,
        };
        self.skip_group();
        let closer = self.span_of(self.previous());
        let help = if is_literal { Help::replace(help, opener, "[").edit(closer, "]") } else { help.into() };
        self.mistake(opener, message, help);
        Some(self.error_expr(mark))
    }
}
