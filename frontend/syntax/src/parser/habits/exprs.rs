//! Habits in expressions.

use super::NO_REFERENCES;
use super::types::is_number_type;
use crate::ast::*;
use crate::lexer::Token;
use crate::parser::Parser;
use crate::parser::exprs::infix;
use crate::{Diagnostic, Help, Kind, Span};

impl Parser<'_> {
    pub fn reference_operator(&mut self) {
        if self.at(Kind::AmpAmp) && self.token.breaks {
            return;
        }
        let is_argument = self.mark() == self.element && matches!(self.previous().kind, Kind::LParen | Kind::Comma);
        let span = self.bump();
        let help = match (self.eat(Kind::Mut), is_argument) {
            (true, true) => Help::replace("remove `&`: `f(mut x)` lets a function write `x` in place", span, ""),
            (true, false) => "write to the variable itself, or pass it to a function as `f(mut x)`".into(),
            (false, _) => Help::replace("remove `&`: arguments are lent, and copies are cheap", span, ""),
        };
        self.mistake(span, NO_REFERENCES, help);
    }

    /// `move` before the block of an `async` or a `spawn`, or before a closure.
    pub fn move_habit(&mut self) {
        if !self.at_word("move") {
            return;
        }
        let help = match self.ahead(1).kind {
            Kind::LBrace if matches!(self.previous().kind, Kind::Async | Kind::Spawn) => {
                "remove `move`: this block captures by value"
            }
            Kind::Pipe | Kind::PipePipe if !self.has_move_variable() => {
                "remove `move`: where a closure is written decides how it captures"
            }
            _ => return,
        };
        let span = self.bump();
        self.mistake(span, "Bide has no `move`", self.removal(help, span));
    }

    /// Whether the file has `move` in a place where it could be declared.
    fn has_move_variable(&self) -> bool {
        let may_declare = |around: &[Token]| match around[2].kind {
            Kind::PipePipe => false,
            Kind::Pipe => !matches!(around[0].kind, Kind::LParen | Kind::Eq),
            _ => true,
        };
        let mut uses = self.tokens.windows(3).filter(|around| self.text_of(around[1]) == "move");
        *self.move_variable.get_or_init(|| uses.any(may_declare))
    }

    /// After the operator of a range.
    pub fn range_habits(&mut self) {
        use Kind::*;
        let span = self.span_of(self.previous());
        let (span, help) = match self.previous().kind {
            Ellipsis if matches!(self.behind(2).kind, LBracket | LParen | Comma) => {
                return self.mistake(span, "Bide has no `...` to spread a list", "to join lists, use `extend`");
            }
            Ellipsis => (span, Help::replace("write `..=`, which includes the end", span, "..=")),
            DotDot if self.token.start == span.end && self.at(Lt) => {
                let span = span.to(self.bump());
                (span, Help::replace("write `..`, which leaves the end out", span, ".."))
            }
            _ => return,
        };
        self.mistake(span, "a range is written `a..b` or `a..=b`", help);
    }

    /// In the brackets of an index, before or after its first expression.
    pub fn slice_habit(&mut self) {
        if self.at(Kind::Colon) {
            // A step, and an end that counts from the back, have no such simple spelling.
            let is_plain = self.rest_of_head(1).all(|kind| kind != Kind::Colon) && self.ahead(1).kind != Kind::Minus;
            let text = "a slice is `list[a..b]`";
            let help = if is_plain { Help::replace(text, self.here(), "..") } else { text.into() };
            self.fail(Diagnostic::error(self.here(), "an index has no `:`").help(help));
        }
    }

    pub fn argument_habits(&mut self) {
        let next = self.ahead(1).kind;
        if self.at(Kind::Ident) && (next == Kind::Eq || (next == Kind::Colon && !self.is_label(0))) {
            let is_first = self.previous().kind == Kind::LParen;
            let callee = self.text_of(self.behind(2));
            let help = if is_first && callee.starts_with(char::is_uppercase) {
                format!("named fields go in braces: `{callee} {{ {}: … }}`", self.text_of(self.token))
            } else {
                "pass the values in the order of the parameters".to_owned()
            };
            let span = self.bump();
            self.bump();
            self.mistake(span, "arguments have no names", help);
            // One error is enough for all the names of a call.
            self.recovering = true;
        } else if next == Kind::Ident && (self.at_word("own") || self.at_word("once")) {
            let span = self.bump();
            let help = self.removal(format!("remove `{}`", self.snippet(span)), span);
            self.mistake(span, "only `mut` is repeated at a call", help);
        }
    }

    /// After a `.` or `::`. Says whether it took the member.
    pub fn member_habit(&mut self) -> bool {
        if self.at(Kind::Lt) && self.previous().kind == Kind::ColonColon {
            self.angle_list(Self::ty);
            return true;
        }
        let found = self.at_word("await") && self.ahead(1).kind != Kind::LParen && !self.has_await_field();
        if found {
            let span = self.bump();
            let help = "a call waits by itself, so remove it; for a frame or task, write `await task`";
            self.mistake(span, "Bide has no `.await`", help);
        }
        found
    }

    /// Whether the file has `await:`, as it does if it declares a field of that name.
    fn has_await_field(&self) -> bool {
        let is_field = |pair: &[Token]| pair[1].kind == Kind::Colon && self.text_of(pair[0]) == "await";
        *self.await_field.get_or_init(|| self.tokens.windows(2).any(is_field))
    }

    /// Says whether it took something that followed `operand`.
    pub fn postfix_habit(&mut self, operand: &Expr) -> bool {
        let (token, next) = (self.token, self.ahead(1));
        let is_attached = token.start == self.previous().end;
        let is_doubled = next.kind == token.kind && next.start == token.end;
        let ends_operand = self.ahead(2).breaks || !self.starts_expr(self.ahead(2).kind);
        match token.kind {
            Kind::Question => self.question_mark(is_attached),
            Kind::Bang if is_attached => self.bang(operand),
            Kind::Plus if is_doubled && !ends_operand => {
                let error = Diagnostic::error(self.here().to(self.span_of(next)), "Bide has no `++`");
                self.fail(error.help("`+` adds numbers and joins strings"));
                (0..2).for_each(|_| _ = self.bump());
            }
            Kind::Plus | Kind::Minus if is_doubled && ends_operand => self.step(Some(operand.span)),
            Kind::Lt if is_attached && self.at_angle_arguments() => drop(self.angle_list(Self::ty)),
            Kind::Ident if self.at_word("as") && next.kind == Kind::Ident && !next.breaks => self.cast(operand.span),
            _ => return false,
        }
        true
    }

    /// `value as T`.
    fn cast(&mut self, value: Span) {
        let (keyword, name) = (self.bump(), self.bump());
        let ty = match self.snippet(name) {
            "usize" | "isize" => "int",
            ty => ty,
        };
        let help = if is_number_type(ty) || ty == "char" {
            Help::replace(format!("call the type: `{ty}(value)`"), value.before(), format!("{ty}("))
                .edit(value.after().to(name), ")")
        } else {
            "only numbers and `char` convert, by a call such as `int(value)`".into()
        };
        self.mistake(keyword, "Bide has no `as` conversion", help);
    }

    fn question_mark(&mut self, is_attached: bool) {
        let span = self.bump();
        let is_choice = !is_attached || self.rest_of_head(0).any(|kind| kind == Kind::Colon);
        if is_choice && !self.token.breaks && self.starts_expr(self.token.kind) {
            let error = Diagnostic::error(span, "Bide has no `? :` operator");
            return self.fail(error.help("write `if condition { a } else { b }`"));
        }
        let help = "an error passes to the caller by itself, so remove it; for an option, write `value ?? return None`";
        self.mistake(span, "Bide has no `?` operator", help);
    }

    fn bang(&mut self, operand: &Expr) {
        let bang = self.bump();
        let (ExprKind::Name(name), Some(_), false) = (&operand.kind, self.token.kind.closer(), self.token.breaks)
        else {
            let help = Help::replace("write `.unwrap()`, or `value ?? fallback`", bang, ".unwrap()");
            return self.mistake(bang, "Bide has no `!` after a value", help);
        };
        let span = operand.span.to(bang);
        let has = |wanted| self.rest_of_line(1).any(|token| token.kind == wanted);
        let is_one_value = self.at(Kind::LParen) && self.ahead(1).kind != Kind::RParen && !has(Kind::Comma);
        let help: Option<Help> = match name.as_str() {
            "println" if is_one_value => Some(Help::write(span, "print")),
            "eprintln" if is_one_value => Some(Help::write(span, "eprint")),
            "println" | "print" => Some("write `print(\"x is {x}\")`, which ends the line".into()),
            "eprintln" | "eprint" => Some("write `eprint(\"x is {x}\")`, which ends the line".into()),
            "format" => Some("every string interpolates: write `\"x is {x}\"`".into()),
            "vec" if has(Kind::Semicolon) => Some("write `List.filled(n, value)`".into()),
            "vec" => Some(Help::replace("remove `vec!`: `[1, 2]` is a list", span, "")),
            "panic" if !is_one_value => Some("write `panic(\"x is {x}\")`".into()),
            "panic" | "assert" | "assert_eq" => {
                Some(Help::replace(format!("remove `!`: `{name}` is a function"), bang, ""))
            }
            "todo" | "unreachable" | "unimplemented" => Some("write `panic(\"…\")`".into()),
            "matches" => Some("write `if let pattern = value`, or `match`".into()),
            _ => None,
        };
        self.report(Diagnostic::error(span, "Bide has no macros").or_help(help));
        self.skip_group();
    }

    /// `++` or `--`, with its operand if that comes first.
    fn step(&mut self, operand: Option<Span>) {
        let sign = self.token.kind.text();
        let span = self.bump().to(self.bump());
        let first = self.tokens[self.element.0];
        let starts = first.breaks || matches!(self.tokens[self.element.0.saturating_sub(1)].kind, Kind::Semicolon);
        let ends = self.token.breaks || matches!(self.token.kind, Kind::Semicolon | Kind::RBrace);
        let help = match operand.filter(|operand| operand.start == first.start && starts && ends) {
            Some(place) => Help::write(place.to(span), format!("{} {sign}= 1", self.snippet(place))),
            None => format!("write `x {sign}= 1`, as a statement of its own").into(),
        };
        self.fail(Diagnostic::error(span, format!("Bide has no `{sign}{sign}`")).help(help));
    }

    /// Whether this `<` starts type arguments that could not also be comparisons.
    fn at_angle_arguments(&self) -> bool {
        let (mut depth, mut has_comma) = (0, false);
        for ahead in 0..24 {
            match self.ahead(ahead).kind {
                Kind::Lt => depth += 1,
                Kind::Gt => depth -= 1,
                Kind::Shr if depth >= 2 => depth -= 2,
                Kind::Comma => has_comma = true,
                Kind::Ident | Kind::Dot | Kind::Question => {}
                _ => return false,
            }
            if depth == 0 {
                let next = self.ahead(ahead + 1).kind;
                return matches!(next, Kind::Dot | Kind::ColonColon) || (next == Kind::LParen && !has_comma);
            }
        }
        false
    }

    pub fn not_an_expr(&mut self) {
        let (kind, next, previous) = (self.token.kind, self.ahead(1).kind, self.previous());
        if self.eat(Kind::Invalid) {
            self.recovering = true;
            return;
        }
        if kind == Kind::Plus && next == Kind::Plus {
            return self.step(None);
        }
        if kind == Kind::Eq && matches!(previous.kind, Kind::EqEq | Kind::BangEq) {
            let (span, meant) = (self.span_of(previous).to(self.here()), previous.kind.text());
            return self
                .fail(Diagnostic::error(span, format!("Bide has no `{meant}=`")).help(Help::write(span, meant)));
        }
        let starts_statement = self.token.breaks && previous.kind != Kind::Eq && infix(previous.kind).is_none();
        let help = match kind {
            _ if starts_statement && infix(kind).is_some() && previous.kind != Kind::LBrace => {
                "a new line ends the statement, so put the operator at the end of the line above"
            }
            Kind::Else => "`else` must directly follow the `}` of an `if`",
            Kind::Catch | Kind::Finally => "this must directly follow the `}` of a `try` or `catch`",
            Kind::Fn if next == Kind::LParen => "a closure is written `|x| x + 1`",
            Kind::Fn | Kind::Struct | Kind::Enum | Kind::Trait | Kind::Impl if self.mark() == self.element => {
                "a declaration goes at the top level, outside any function"
            }
            Kind::Underscore => "`_` belongs in patterns; to discard a value, write `let _ = value`",
            Kind::Dot if next == Kind::Int => "a number starts with a digit, as in `0.5`",
            Kind::Dot if next == Kind::Ident => "write the type's name too, as in `Shape.Circle`",
            Kind::Mut => "`mut` goes before a whole argument, or after `match` or `in`; a variable is a `var`",
            Kind::Let if self.context.in_head => "`let` must start the condition; nest a second `if` for the rest",
            Kind::At if self.text_of(self.ahead(1)) == "Frame" => "the current frame is `@frame()`",
            _ => {
                let is_missing = self.token.breaks || self.at_closer() || matches!(kind, Kind::Comma | Kind::Semicolon);
                return self
                    .fail(self.expectation("an expression").or_help(is_missing.then_some("write a value here")));
            }
        };
        let message = format!("expected an expression, found {}", self.describe(self.token));
        self.fail(Diagnostic::error(self.here(), message).help(help));
    }
}
