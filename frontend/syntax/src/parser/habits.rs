//! Names what a newcomer from another language wrote, and says how Bide spells it.
//!
//! Each check fires only on tokens that no valid program holds in that place.

use super::exprs::infix;
use super::{Mark, Parser};
use crate::ast::*;
use crate::lexer::Token;
use crate::{Diagnostic, Kind, Span};

const NO_REFERENCES: &str = "Bide has no references";
const SQUARE_BRACKETS: &str = "type parameters and arguments go in square brackets";
const AS_IN_LIST: &str = "write `[…]` for `<…>`, as in `List[int]`";

// Items.
impl Parser<'_> {
    /// The keyword for which this word of another language stands, if a name follows it.
    pub(super) fn foreign_item_word(&self) -> Option<Kind> {
        if !self.at(Kind::Ident) || !matches!(self.ahead(1).kind, Kind::Ident | Kind::Mut) || self.ahead(1).breaks {
            return None;
        }
        Some(match self.text_of(self.token) {
            "func" | "def" | "function" | "fun" => Kind::Fn,
            "const" | "static" | "val" => Kind::Let,
            "use" | "mod" | "using" => Kind::Import,
            "class" => Kind::Struct,
            "interface" | "protocol" => Kind::Trait,
            _ => return None,
        })
    }

    /// The current token's kind; a word of another language is reported and taken for what it stands for.
    pub(super) fn item_keyword(&mut self) -> Kind {
        let Some(meant) = self.foreign_item_word() else { return self.token.kind };
        let word = if meant == Kind::Import { "import" } else { meant.text() };
        self.mistake(self.here(), format!("Bide has no `{}`", self.text_of(self.token)), format!("write `{word}`"));
        // The rest of an import is as foreign as its first word.
        if meant == Kind::Import {
            self.recovering = true;
        }
        meant
    }

    pub(super) fn foreign_modifier(&mut self) -> bool {
        let (message, help) = match self.token.kind {
            Kind::Async => ("Bide has no `async fn`", "remove `async`: any function may wait, and the compiler knows"),
            Kind::Unsafe => ("Bide has no `unsafe fn`", "remove `unsafe`, and use `unsafe { … }` in the body"),
            Kind::Pub => ("`pub` comes first", "move it before the other words"),
            _ => return false,
        };
        let span = self.bump();
        self.mistake(span, message, help);
        true
    }

    pub(super) fn signature_habits(&mut self) {
        if self.continues_with(Kind::Colon) {
            self.fail(self.expectation("`->` or `{`").help("a function is written `fn name(x: int) -> int { … }`"));
        }
        self.where_clause();
    }

    pub(super) fn where_clause(&mut self) {
        if self.at_word("where") {
            self.mistake(self.here(), "Bide has no `where`", "put each bound on its parameter: `[T: Show + Eq]`");
            self.skip_until(|parser| parser.at(Kind::LBrace));
        }
    }

    pub(super) fn field_habits(&mut self) {
        if self.ahead(1).kind != Kind::Ident || self.ahead(1).breaks {
            return;
        }
        let word = self.text_of(self.token);
        if self.at(Kind::Fn) {
            let error = Diagnostic::error(self.here(), "a method is not declared among fields or variants");
            self.fail(error.help("move it into `impl Type { … }`"));
            self.skip_until(|parser| parser.at(Kind::LBrace));
        } else if matches!(word, "let" | "var" | "mut" | "case") {
            let span = self.bump();
            self.mistake(span, format!("a field or variant is declared without `{word}`"), "remove it");
        }
    }

    pub(super) fn not_an_item(&mut self, start: Mark) {
        let error = if self.mark() == start {
            Diagnostic::error(self.here(), format!("expected a declaration, found {}", self.describe(self.token)))
        } else {
            self.expectation("a declaration")
        };
        let note = "a file holds `import`, `let`, `fn`, `struct`, `enum`, `trait`, `impl`, `type` and `test`";
        self.fail(error.note(note).help("statements go in a function, such as `fn main() { … }`"));
    }
}

// Types and patterns.
impl Parser<'_> {
    pub(super) fn eat_dot(&mut self) -> bool {
        if self.at(Kind::ColonColon) {
            let is_first = self.position < 2 || self.tokens[self.position - 2].kind != Kind::ColonColon;
            let span = self.bump();
            if is_first && !self.at(Kind::Lt) {
                self.mistake(span, "Bide has no `::`", "write `.`, as in `Point.origin()` or `os.args()`");
            }
            return true;
        }
        self.eat(Kind::Dot)
    }

    /// `<A, B>`.
    pub(super) fn angle_list<T>(&mut self, element: impl Fn(&mut Self) -> T) -> Vec<T> {
        let help = match self.text_of(self.previous()) {
            "Vec" | "Array" => "write `List[T]`",
            "Option" | "Optional" => "write `T?`",
            "HashMap" | "BTreeMap" => "write `Map[K, V]`",
            "Box" | "Rc" | "Arc" => "write just `T`: types may be recursive, and copies are cheap",
            "Result" => "write just the type of the value, and `throw` the error",
            _ => AS_IN_LIST,
        };
        let opener = self.bump();
        self.mistake(opener, SQUARE_BRACKETS, help);
        let was_recovering = std::mem::replace(&mut self.recovering, true);
        let mut elements = vec![element(self)];
        while self.eat(Kind::Comma) {
            elements.push(element(self));
        }
        // `>>` closes this list and then the enclosing one.
        if self.at(Kind::Shr) {
            self.token.kind = Kind::Gt;
        } else if self.eat(Kind::Gt) {
            self.recovering = was_recovering;
        }
        elements
    }

    /// `&` before a parameter or a type.
    pub(super) fn reference_habit(&mut self) {
        if self.at(Kind::Amp) {
            let span = self.bump();
            let help = if self.at(Kind::Mut) {
                "to write in place, put `mut` before the name: `mut self`, `mut x: T`"
            } else {
                "remove `&`: a parameter is lent unless it says `own`, and copies are cheap"
            };
            self.mistake(span, NO_REFERENCES, help);
        }
    }

    pub(super) fn type_prefix_habits(&mut self) {
        if self.at(Kind::Amp) {
            self.reference_habit();
            self.eat(Kind::Mut);
        }
        let word = self.text_of(self.token);
        let is_prefix = matches!(word, "mut" | "own" | "once" | "inout" | "impl");
        if is_prefix && matches!(self.ahead(1).kind, Kind::Ident | Kind::Fn) && !self.ahead(1).starts_line {
            let help = match word {
                "impl" => "write `dyn Shape`, or use a type parameter, as in `fn f[T: Shape](x: T)`".into(),
                "inout" => "write `mut` before the name: `mut x: T`".into(),
                _ => format!("write it before the name: `{word} x: T`"),
            };
            let span = self.bump();
            self.mistake(span, format!("a type does not start with `{word}`"), help);
        }
    }

    pub(super) fn not_a_type(&mut self) {
        let help = match self.token.kind {
            Kind::LBracket => "a list is written `List[T]`, and a map `Map[K, V]`",
            Kind::Star => "a pointer is written `Ptr[T]`",
            Kind::Question => "an option is written `T?`",
            Kind::Bang => "the type with no values is `never`",
            _ => "write a type such as `int`, `List[str]` or `(int, bool)`",
        };
        self.fail(self.expectation("a type").help(help));
    }

    pub(super) fn pattern_prefix_habits(&mut self) {
        let next = self.ahead(1);
        if self.at(Kind::Ident) && next.kind == Kind::At && !next.breaks {
            self.bump();
            let span = self.bump();
            return self.mistake(span, "a pattern has no `@`", "bind the name alone, and test it in an `if` guard");
        }
        let word = if next.kind == Kind::Ident && !next.breaks { self.text_of(self.token) } else { return };
        let help = match word {
            "mut" | "var" => "declare a `var`, or to write in place, use `match mut x` or `for x in mut list`",
            "&" | "ref" | "let" | "case" => "remove it",
            _ => return,
        };
        let span = self.bump();
        self.mistake(span, format!("a pattern has no `{word}`"), help);
    }

    pub(super) fn not_a_pattern(&mut self) {
        let help = match self.token.kind {
            Kind::Else => "the arm that takes everything else is `_ => …`",
            Kind::Dot => "write the enum's name too, as in `Shape.Circle`",
            Kind::FormatStart => "a string in a pattern cannot interpolate; write `{{` and `}}` for braces",
            kind if kind.is_keyword() && !self.token.starts_line => {
                self.reserved_word();
                self.bump();
                return;
            }
            _ => "write a name, `_`, a literal, a tuple or a variant",
        };
        self.fail(self.expectation("a pattern").help(help));
    }

    pub(super) fn reserved_word(&mut self) {
        let word = self.text_of(self.token);
        let error = Diagnostic::error(self.here(), format!("`{word}` is a keyword, so it cannot be a name"));
        self.fail(error.help(format!("choose another name, such as `{word}_`")));
    }
}

// Statements.
impl Parser<'_> {
    /// Says whether it took the statement.
    pub(super) fn statement_habit(&mut self) -> bool {
        use Kind::*;
        let next = self.ahead(1).kind;
        let error = match self.token.kind {
            Ident if next == Colon && self.ahead(2).kind == Eq => {
                Diagnostic::error(self.here(), "Bide has no `:=`").help("declare a variable with `let` or `var`")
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

    pub(super) fn missing_separator(&mut self, opener: Kind, separator: Kind) {
        let closer = opener.closer().unwrap_or(opener).text();
        let error = match (separator, opener) {
            (Kind::Semicolon, _) => self.expectation("the end of the statement"),
            (_, Kind::LBrace) => self.expectation("`,` or a new line"),
            _ => self.expectation(&format!("`,` or `{closer}`")),
        };
        let help = self.foreign_continuation().unwrap_or(match self.token.kind {
            Kind::Semicolon if opener == Kind::LBracket => "a list of `n` copies is `List.filled(n, value)`",
            Kind::Semicolon => "write `,` here; several statements need braces around them",
            Kind::Colon if opener == Kind::LBracket => "a slice is `list[a..b]`",
            Kind::Eq => "an assignment has no value, and is a statement of its own; `==` compares",
            _ if separator == Kind::Semicolon => "put `;` or a new line between statements",
            _ => "put `,` between the elements",
        });
        self.fail(error.help(help));
    }

    pub(super) fn missing_block(&mut self) {
        let help = self.foreign_continuation().unwrap_or(match self.token.kind {
            Kind::Eq => "`==` compares; to match a pattern, write `if let pattern = value`",
            _ if self.previous().kind == Kind::Try => "a call that throws needs no `try`; to catch, write `try { … }`",
            _ => "the body goes in braces, even if it is one statement",
        });
        self.fail(self.expectation("`{`").help(help));
        // Finding the body keeps a later `else` or `catch` with its statement.
        self.skip_until(|parser| parser.at(Kind::LBrace) || parser.at(Kind::Comma) || parser.token.breaks);
    }

    /// Advice for a token that would continue an expression in another language.
    fn foreign_continuation(&self) -> Option<&'static str> {
        Some(match (self.text_of(self.previous()), self.text_of(self.token)) {
            (_, "and") => "write `&&`",
            (_, "or") => "write `||`",
            ("not", _) => "write `!` for `not`",
            ("move", _) => "remove `move`: where a closure is written decides how it captures",
            ("new", _) => "remove `new`, and write `Type { … }` or `Type.new(…)`",
            ("switch", _) => "write `match value { pattern => … }`",
            ("raise", _) => "write `throw`",
            ("go", _) => "write `spawn`",
            ("guard", _) => "write `if`, or `let x = option ?? return`",
            ("f", _) if self.previous().end == self.token.start => "remove `f`: every string interpolates",
            ("int" | "float" | "bool" | "str", _) if self.at(Kind::Ident) => "declare a variable as `let x: int = 1`",
            (_, "=>") if !self.token.breaks => "a closure is written `|x| x + 1`",
            (_, "in") => "to test for membership, write `list.contains(x)`",
            _ => return None,
        })
    }

    pub(super) fn elif_habit(&mut self) -> bool {
        let found = (self.at_word("elif") || self.at_word("elsif")) && !self.token.breaks;
        if found {
            self.mistake(self.here(), format!("Bide has no `{}`", self.text_of(self.token)), "write `else if`");
        }
        found
    }

    pub(super) fn for_habits(&mut self) {
        if self.at(Kind::Await) {
            let span = self.bump();
            self.mistake(span, "Bide has no `for await`", "remove `await`: any `for` may wait");
        } else if self.at(Kind::LParen) && (self.ahead(2).kind == Kind::Eq || self.ahead(3).kind == Kind::Eq) {
            let error = Diagnostic::error(self.here(), "Bide has no three-part `for`");
            self.fail(error.help("write `for i in 0..n { … }`"));
        }
    }
}

// Expressions.
impl Parser<'_> {
    pub(super) fn reference_operator(&mut self) {
        if self.at(Kind::AmpAmp) && self.token.breaks {
            return;
        }
        let span = self.bump();
        let help = if self.eat(Kind::Mut) {
            "remove `&`: `f(mut x)` lets a function write `x` in place"
        } else {
            "remove `&`: arguments are lent, and copies are cheap"
        };
        self.mistake(span, NO_REFERENCES, help);
    }

    pub(super) fn move_habit(&mut self) {
        if self.at_word("move") && self.ahead(1).kind == Kind::LBrace {
            let span = self.bump();
            self.mistake(span, "Bide has no `move`", "remove it: this block captures by value");
        }
    }

    pub(super) fn range_habits(&mut self) {
        let mut span = self.span_of(self.previous());
        let is_ellipsis = self.previous().kind == Kind::Ellipsis;
        if is_ellipsis || self.token.start == span.end && self.at(Kind::Lt) {
            span.end = if is_ellipsis { span.end } else { self.bump().end };
            self.mistake(span, "a range is written `a..b` or `a..=b`", "`..` leaves the end out; `..=` includes it");
        }
    }

    pub(super) fn argument_habits(&mut self) {
        let next = self.ahead(1).kind;
        if self.at(Kind::Ident) && (next == Kind::Eq || (next == Kind::Colon && !self.is_label(0))) {
            let span = self.bump();
            self.bump();
            self.mistake(span, "arguments have no names", "pass the values in order; a struct is `Point { x: 1 }`");
        } else if next == Kind::Ident && (self.at_word("own") || self.at_word("once")) {
            let span = self.bump();
            self.mistake(span, "only `mut` is repeated at a call", "remove this word");
        }
    }

    /// After a `.` or `::`. Says whether it took the member.
    pub(super) fn member_habit(&mut self) -> bool {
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
    pub(super) fn postfix_habit(&mut self, operand: &Expr) -> bool {
        let (token, next) = (self.token, self.ahead(1));
        let is_attached = token.start == self.previous().end;
        let is_doubled = next.kind == token.kind && next.start == token.end;
        match token.kind {
            Kind::Question => self.question_mark(is_attached),
            Kind::Bang if is_attached => self.bang(operand),
            Kind::Plus if is_doubled => self.step(),
            Kind::Minus if is_doubled && (self.ahead(2).breaks || !self.starts_expr(self.ahead(2).kind)) => self.step(),
            Kind::Lt if is_attached && self.at_angle_arguments() => drop(self.angle_list(Self::ty)),
            Kind::Ident if self.at_word("as") && next.kind == Kind::Ident && !next.breaks => {
                let (keyword, ty) = (self.bump(), self.text_of(next));
                self.mistake(keyword, "Bide has no `as` conversion", format!("call the type: `{ty}(value)`"));
                self.bump();
            }
            _ => return false,
        }
        true
    }

    fn question_mark(&mut self, is_attached: bool) {
        let span = self.bump();
        if !is_attached && !self.token.breaks && self.starts_expr(self.token.kind) {
            let error = Diagnostic::error(span, "Bide has no `? :` operator");
            return self.fail(error.help("write `if condition { a } else { b }`"));
        }
        let help = "an error passes to the caller by itself, so remove it; for an option, write `value ?? return None`";
        self.mistake(span, "Bide has no `?` operator", help);
    }

    fn bang(&mut self, operand: &Expr) {
        let span = self.bump();
        let (ExprKind::Name(name), Some(_), false) = (&operand.kind, self.token.kind.closer(), self.token.breaks)
        else {
            return self.mistake(span, "Bide has no `!` after a value", "write `.unwrap()`, or `value ?? fallback`");
        };
        let help = match name.as_str() {
            "println" | "print" => "write `print(\"x is {x}\")`".into(),
            "eprintln" | "eprint" => "write `eprint(\"x is {x}\")`".into(),
            "format" => "every string interpolates: write `\"x is {x}\"`".into(),
            "vec" => "write `[1, 2]`, or `List.filled(n, value)`".into(),
            "panic" | "assert" | "assert_eq" => format!("remove `!`: `{name}` is a function"),
            "todo" | "unreachable" | "unimplemented" => "write `panic(\"…\")`".into(),
            _ => "call a function instead".into(),
        };
        self.mistake(Span { end: span.end, ..operand.span }, "Bide has no macros", help);
        self.skip_group();
    }

    /// `++` or `--`.
    fn step(&mut self) {
        let sign = self.token.kind.text();
        let span = Span { start: self.bump().start, ..self.bump() };
        self.fail(Diagnostic::error(span, format!("Bide has no `{sign}{sign}`")).help(format!("write `x {sign}= 1`")));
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

    pub(super) fn not_an_expr(&mut self) {
        let (kind, next) = (self.token.kind, self.ahead(1).kind);
        if self.eat(Kind::Invalid) {
            self.recovering = true;
            return;
        }
        if kind == Kind::Plus && next == Kind::Plus {
            return self.step();
        }
        let starts_statement =
            self.token.breaks && self.previous().kind != Kind::Eq && infix(self.previous().kind).is_none();
        let help = match kind {
            _ if starts_statement && infix(kind).is_some() => {
                "a new line ends the statement, so put the operator at the end of the line above"
            }
            Kind::Else => "`else` must directly follow the `}` of an `if`",
            Kind::Catch | Kind::Finally => "this must directly follow the `}` of a `try` or `catch`",
            Kind::Fn if next == Kind::LParen => "a closure is written `|x| x + 1`",
            Kind::Underscore => "`_` belongs in patterns; to discard a value, write `let _ = value`",
            Kind::Dot if next == Kind::Int => "a number starts with a digit, as in `0.5`",
            Kind::Dot => "write the type's name too, as in `Shape.Circle`",
            Kind::Mut => "`mut` goes before a whole argument, or after `match` or `in`; a variable is a `var`",
            Kind::Let if self.context.in_head => "`let` must start the condition; nest a second `if` for the rest",
            Kind::Eq if self.previous().kind == Kind::EqEq => "`==` compares",
            Kind::At => "the current frame is `@frame()`",
            _ => return self.fail(self.expectation("an expression").help("write a value here")),
        };
        let message = format!("expected an expression, found {}", self.describe(self.token));
        self.fail(Diagnostic::error(self.here(), message).help(help));
    }
}
