//! Habits in declarations, their signatures and their fields.

use super::NO_REFERENCES;
use crate::ast::*;
use crate::parser::{Mark, Parser};
use crate::{Diagnostic, Help, Kind};

const SIGNATURE: &str = "a function is written `fn name(x: int) -> int { … }`";

impl Parser<'_> {
    /// The keyword for which this word of another language stands, if a name follows it.
    pub fn foreign_item_word(&self) -> Option<Kind> {
        if !self.at(Kind::Ident) || !matches!(self.ahead(1).kind, Kind::Ident | Kind::Mut) || self.ahead(1).breaks {
            return None;
        }
        Some(match self.text_of(self.token) {
            "func" | "def" | "function" | "fun" => Kind::Fn,
            "const" | "static" | "val" => Kind::Let,
            "use" | "mod" | "using" => Kind::Import,
            "class" => Kind::Struct,
            "interface" | "protocol" => Kind::Trait,
            "extension" => Kind::Impl,
            _ => return None,
        })
    }

    /// The current token's kind; a word of another language is reported and taken for what it stands for.
    pub fn item_keyword(&mut self) -> Kind {
        let Some(meant) = self.foreign_item_word() else { return self.token.kind };
        let message = format!("Bide has no `{}`", self.text_of(self.token));
        if meant == Kind::Import {
            self.mistake(self.here(), message, "write `import`, as in `import std.fs` or `import shapes.{Circle}`");
            // The rest of an import is as foreign as its first word.
            self.recovering = true;
        } else {
            self.mistake(self.here(), message, Help::write(self.here(), meant.text()));
        }
        meant
    }

    /// Takes the words such as `public` that other languages put before a declaration.
    pub fn foreign_prefixes(&mut self) {
        use Kind::*;
        while self.at(Ident) && !self.ahead(1).breaks {
            let (word, span, next) = (self.text_of(self.token), self.here(), self.ahead(1));
            let is_function = next.kind == Fn || self.text_of(next) == "func";
            let is_declared = is_function || matches!(next.kind, Struct | Enum | Trait | Let | Ident);
            let help = match word {
                "public" if is_declared => Help::write(span, "pub"),
                "private" if is_declared => self.removal("remove it: what has no `pub` is private to its file", span),
                "static" if is_function => self.removal("remove it: a function without `self` needs no value", span),
                "mutating" if is_function => "make the first parameter `mut self`".into(),
                _ => return,
            };
            self.mistake(span, format!("Bide has no `{word}`"), help);
            self.bump();
        }
    }

    pub fn foreign_modifier(&mut self) -> bool {
        let (message, help) = match self.token.kind {
            Kind::Async => (
                "Bide has no `async fn`",
                self.removal("remove `async`: any function may wait, and the compiler knows", self.here()),
            ),
            Kind::Unsafe => ("Bide has no `unsafe fn`", "remove `unsafe`, and use `unsafe { … }` in the body".into()),
            Kind::Pub => ("`pub` comes first", "move it before the other words".into()),
            _ => return false,
        };
        let span = self.bump();
        self.mistake(span, message, help);
        true
    }

    /// Whether the token after the parameters is followed by a body or by the end of the line, with a type between.
    fn at_bare_result(&self, ahead: usize) -> bool {
        let is_in_type = |kind| matches!(kind, Kind::Ident | Kind::Dot | Kind::LBracket | Kind::Question);
        self.previous().kind == Kind::RParen
            && !self.ahead(ahead).breaks
            && matches!(self.ahead(ahead).kind, Kind::Ident | Kind::LParen)
            && self.rest_of_head(ahead).enumerate().all(|(index, kind)| index == 0 || is_in_type(kind))
    }

    pub fn signature_habits(&mut self) {
        if self.continues_with(Kind::Colon) {
            let colon = self.span_of(self.previous()).after().until(self.span_of(self.ahead(1)));
            let help = self.at_bare_result(1).then(|| Help::replace("write `->` before the result", colon, " -> "));
            self.fail(self.expectation("`->` or `{`").or_help(help).or_help(Some(SIGNATURE)));
        }
        self.where_clause();
    }

    pub fn missing_body(&mut self) {
        let arrow = Help::replace("write `->` before the result", self.here().before(), "-> ");
        self.fail(self.expectation("`{`").help(if self.at_bare_result(0) { arrow } else { SIGNATURE.into() }));
    }

    pub fn where_clause(&mut self) {
        if self.at_word("where") {
            self.mistake(self.here(), "Bide has no `where`", "put each bound on its parameter: `[T: Show + Eq]`");
            self.skip_until(|parser| parser.at(Kind::LBrace));
        }
    }

    /// The type after a parameter's name, with what other languages put around it.
    pub fn parameter_type(&mut self, name: &Ident, mode: Mode) -> Type {
        let words = [1, 2].map(|ahead| self.text_of(self.ahead(ahead)));
        let (count, meant) = match words {
            _ if !self.at(Kind::Colon) || mode != Mode::Read => (0, ""),
            ["&", "mut"] => (2, "mut"),
            ["mut" | "inout", _] => (1, "mut"),
            [word @ ("own" | "once"), _] => (1, word),
            _ => (0, ""),
        };
        let first = self.ahead(count + 1);
        let ty = if count > 0 && matches!(first.kind, Kind::Ident | Kind::Fn) {
            let span = self.span_of(self.ahead(1));
            let message =
                if count == 2 { NO_REFERENCES.into() } else { format!("a type does not start with `{}`", words[0]) };
            let help = format!("write `{meant}` before the name: `{meant} {}: …`", name.name);
            let help = Help::replace(help, name.span.before(), format!("{meant} "));
            self.mistake(span, message, help.edit(span.until(self.span_of(first)), ""));
            (0..=count).for_each(|_| _ = self.bump());
            self.ty()
        } else {
            self.required_annotation(name)
        };
        if self.at(Kind::Eq) {
            let error = Diagnostic::error(self.here(), "a parameter cannot have a default value");
            self.fail(error.help("pass the value at each call, or take a struct, whose fields may have defaults"));
        }
        ty
    }

    /// The help for a parameter or a field called `name`, whose type does not follow a `:`.
    pub fn annotation_help(&self, name: &Ident) -> Help {
        let is_named = self.continues_with(Kind::Ident);
        match self.ahead(1).kind {
            Kind::Colon if self.at(Kind::Question) => "put the `?` after the type, as in `count: int?`".into(),
            Kind::Colon if is_named && (name.name == "_" || self.behind(2).kind == Kind::LParen) => {
                self.removal("remove the label: a parameter has one name", name.span)
            }
            _ if is_named && self.at_type_name() => {
                Help::replace(format!("write `:` after `{}`", name.name), name.span.after(), ":")
            }
            _ => "write the name, a colon and the type, as in `count: int`".into(),
        }
    }

    pub fn missing_fields(&mut self, name: &Ident) {
        let help = if self.continues_with(Kind::Colon) {
            format!("a struct inherits nothing; to give it a trait, write `impl Trait for {} {{ … }}`", name.name)
        } else {
            format!("a struct has named fields in braces, even if none: `struct {} {{ … }}`", name.name)
        };
        self.fail(self.expectation("`{`").help(help));
    }

    /// After `type Name`, where the `=` should be.
    pub fn alias_habits(&mut self, start: Mark, name: &Ident) {
        let keyword = match self.text_of(self.token) {
            "struct" => "struct",
            "interface" => "trait",
            _ => return,
        };
        let head = self.span_from(start);
        let written = self.snippet(name.span.to(head));
        self.fail(self.expectation("`=`").help(Help::write(head.to(self.here()), format!("{keyword} {written}"))));
    }

    pub fn field_habits(&mut self) {
        if self.ahead(1).kind != Kind::Ident || self.ahead(1).breaks {
            return;
        }
        let word = self.text_of(self.token);
        if self.at(Kind::Fn) || self.foreign_item_word() == Some(Kind::Fn) && self.ahead(2).kind == Kind::LParen {
            let error = Diagnostic::error(self.here(), "a method is not declared among fields or variants");
            self.fail(error.help("move it into `impl Type { … }`"));
            self.skip_until(|parser| parser.at(Kind::LBrace));
        } else if matches!(word, "let" | "var" | "mut" | "case") {
            let span = self.bump();
            let help = self.removal(format!("remove `{word}`"), span);
            self.mistake(span, format!("a field or variant is declared without `{word}`"), help);
        }
    }

    pub fn not_an_item(&mut self, start: Mark) {
        let error = if self.mark() == start {
            Diagnostic::error(self.here(), format!("expected a declaration, found {}", self.describe(self.token)))
        } else {
            self.expectation("a declaration")
        };
        let help: Option<Help> = match (self.text_of(self.token), self.ahead(1).kind) {
            ("package", Kind::Ident) if self.rest_of_line(0).count() == 2 => {
                let line = self.here().to(self.span_of(self.ahead(1)));
                Some(self.removal("remove this line: each file is a module, named after the file", line))
            }
            ("from", Kind::Ident) => Some("names are imported as in `import shapes.{Circle, area}`".into()),
            ("func", Kind::LParen) => Some("a method goes in an `impl`: `impl Type { fn name(self) { … } }`".into()),
            _ => self.at_statement().then(|| "statements go in a function, such as `fn main() { … }`".into()),
        };
        let note = "a file holds `import`, `let`, `fn`, `struct`, `enum`, `trait`, `impl`, `type` and `test`";
        self.fail(error.note(note).or_help(help));
    }
}
