//! Habits in types, paths and patterns.

use super::NO_REFERENCES;
use crate::parser::{Mark, Parser};
use crate::{Diagnostic, Help, Kind};

const NUMBER_TYPES: [&str; 12] = ["int", "float", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"];

pub(super) fn is_number_type(name: &str) -> bool {
    NUMBER_TYPES.contains(&name)
}

pub(super) fn is_type_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) || is_number_type(name) || matches!(name, "bool" | "str" | "string" | "char")
}

impl Parser<'_> {
    pub fn at_type_name(&self) -> bool {
        self.at(Kind::Ident) && is_type_name(self.text_of(self.token))
    }

    pub fn eat_dot(&mut self) -> bool {
        if self.at(Kind::ColonColon) {
            let is_first = self.behind(2).kind != Kind::ColonColon;
            let span = self.bump();
            if is_first && !self.at(Kind::Lt) {
                let mut help = Help::replace("write `.`, as in `Point.origin()` or `os.args()`", span, ".");
                // The later ones of this path get no error of their own.
                let pairs = self.tokens[self.position..].chunks_exact(2);
                for pair in pairs.take_while(|pair| pair[1].kind == Kind::ColonColon && !self.recovering) {
                    help = help.edit(self.span_of(pair[1]), ".");
                }
                self.mistake(span, "Bide has no `::`", help);
            }
            return true;
        }
        self.eat(Kind::Dot)
    }

    /// `<A, B>`.
    pub fn angle_list<T>(&mut self, element: impl Fn(&mut Self) -> T) -> Vec<T> {
        let name = Mark(self.position.saturating_sub(if self.previous().kind == Kind::ColonColon { 2 } else { 1 }));
        let opener = self.bump();
        let was_recovering = std::mem::replace(&mut self.recovering, true);
        let mut elements = vec![element(self)];
        while self.eat(Kind::Comma) {
            elements.push(element(self));
        }
        // `>>` closes this list and then the enclosing one.
        let is_closed = self.eat(Kind::Gt);
        if !is_closed && self.at(Kind::Shr) {
            self.token.kind = Kind::Gt;
        }
        if !was_recovering {
            let respelt = is_closed.then(|| self.in_square_brackets(name)).flatten();
            let help = match (respelt, self.text_of(self.tokens[name.0])) {
                (Some(text), _) => Help::write(self.span_from(name), text),
                (None, "Rc" | "Arc") => "write just `T`, since copies are cheap; to share changes, use a `Cell`".into(),
                (None, "Result") => "write just the type of the value, and `throw` the error".into(),
                (None, _) => "write `[…]` for `<…>`, as in `List[int]`".into(),
            };
            self.recovering = false;
            self.mistake(opener, "type parameters and arguments go in square brackets", help);
        }
        self.recovering = was_recovering || !is_closed;
        elements
    }

    /// Bide's spelling of the type with angle brackets that has been read since `start`, if it has one.
    fn in_square_brackets(&self, start: Mark) -> Option<String> {
        let tokens = &self.tokens[start.0..self.position];
        let (mut text, mut closers, mut opener) = (String::new(), Vec::new(), ("[", "]"));
        for (index, &token) in tokens.iter().enumerate() {
            let word = self.text_of(token);
            if index > 0 && tokens[index - 1].end < token.start {
                text.push(' ');
            }
            let is_applied = tokens.get(index + 1).is_some_and(|next| next.kind == Kind::Lt);
            let foreign = match word {
                _ if !is_applied || index > super::LOOKAHEAD => None,
                "Vec" | "Array" => Some(("List[", "]")),
                "HashMap" | "Dictionary" => Some(("Map[", "]")),
                "HashSet" => Some(("Set[", "]")),
                "Option" | "Optional" => Some(("", "?")),
                "Box" => Some(("", "")),
                "Rc" | "Arc" | "Result" if !self.declares(word) => return None,
                _ => None,
            };
            match token.kind {
                _ if let Some(brackets) = foreign.filter(|_| !self.declares(word)) => opener = brackets,
                Kind::Lt => {
                    let (open, close) = std::mem::replace(&mut opener, ("[", "]"));
                    text.push_str(open);
                    closers.push(close);
                }
                Kind::Gt => text.push_str(closers.pop()?),
                Kind::Shr => text.extend([closers.pop()?, closers.pop()?]),
                Kind::ColonColon if is_applied => {}
                Kind::ColonColon => text.push('.'),
                // A `?` after a function type would belong to its result, and the others have errors of their own.
                Kind::Fn | Kind::Amp | Kind::Invalid => return None,
                _ => text.push_str(word),
            }
        }
        Some(text).filter(|text| !text.contains("[]") && !text.contains("[,"))
    }

    /// `&` before a parameter or a type.
    pub fn reference_habit(&mut self) {
        if self.at(Kind::Amp) {
            let span = self.bump();
            let help = match (self.at(Kind::Mut), self.text_of(self.ahead(1))) {
                (true, "self") => Help::replace("remove `&`: `mut self` writes in place", span, ""),
                (true, _) => "to write in place, put `mut` before a parameter's name: `mut x: T`".into(),
                _ => Help::replace(
                    "remove `&`: a parameter is lent unless it says `own`, and copies are cheap",
                    span,
                    "",
                ),
            };
            self.mistake(span, NO_REFERENCES, help);
        }
    }

    pub fn type_prefix_habits(&mut self) {
        if self.at(Kind::Amp) {
            self.reference_habit();
            self.eat(Kind::Mut);
        }
        let word = self.text_of(self.token);
        let is_prefix = matches!(word, "mut" | "own" | "once" | "inout" | "impl");
        if is_prefix && matches!(self.ahead(1).kind, Kind::Ident | Kind::Fn) && !self.ahead(1).starts_line {
            let help = match word {
                "impl" => "write `dyn Shape`, or use a type parameter, as in `fn f[T: Shape](x: T)`",
                _ => "only a parameter has a mode, which goes before its name: `mut x: T`",
            };
            let span = self.bump();
            self.mistake(span, format!("a type does not start with `{word}`"), help);
        }
    }

    /// After a type, where nothing can continue one.
    pub fn union_habit(&self) -> Option<Help> {
        let is_union = self.at(Kind::Pipe) && !self.follows_expr() && self.ahead(1).kind == Kind::Ident;
        is_union.then(|| "for one of several types, declare an `enum`; an optional `T` is written `T?`".into())
    }

    pub fn not_a_type(&mut self) {
        use Kind::*;
        let list_of = |item: usize| {
            let text = format!("List[{}]", self.text_of(self.ahead(item)));
            Help::write(self.here().to(self.span_of(self.ahead(2))), text)
        };
        let help = match [0, 1, 2, 3].map(|ahead| self.ahead(ahead).kind) {
            [LBracket, Ident, RBracket, _] => list_of(1),
            [LBracket, RBracket, Ident, after] if !matches!(after, Dot | LBracket | Lt) => list_of(2),
            [LBracket, ..] => "a list is written `List[T]`, and a map `Map[K, V]`".into(),
            [Star, ..] => "a parameter that is written in place is `mut x: T`, and a pointer for C is `Ptr[T]`".into(),
            [Question, ..] => "an option is written `T?`".into(),
            [Bang, ..] => Help::replace("the type with no values is `never`", self.here(), "never"),
            [LBrace, Ident, Colon, _] => "declare a `struct` with these fields, and write its name here".into(),
            _ => "write a type such as `int`, `List[str]` or `(int, bool)`".into(),
        };
        self.fail(self.expectation("a type").help(help));
    }

    /// The help for `T[]`, which has just been read.
    pub fn empty_brackets_help(&self) -> Help {
        let (name, before) = (self.behind(3), self.behind(4));
        match self.text_of(name) {
            "List" | "Map" | "Set" => "write the types of what it holds, as in `List[int]`".into(),
            item if before.kind != Kind::Dot && name.kind == Kind::Ident => {
                Help::write(self.span_of(name).to(self.span_of(self.previous())), format!("List[{item}]"))
            }
            _ => "a list of `T` is written `List[T]`".into(),
        }
    }

    pub fn pattern_prefix_habits(&mut self) {
        let next = self.ahead(1);
        if self.at(Kind::Ident) && next.kind == Kind::At && !next.breaks {
            self.bump();
            let span = self.bump();
            return self.mistake(span, "a pattern has no `@`", "bind the name alone, and test it in an `if` guard");
        }
        let word = if next.kind == Kind::Ident && !next.breaks { self.text_of(self.token) } else { return };
        let help = match word {
            "mut" | "var" => "declare a `var`, or to write in place, use `match mut x` or `for x in mut list`".into(),
            "&" | "ref" | "let" | "const" | "case" => self.removal(format!("remove `{word}`"), self.here()),
            _ => return,
        };
        let span = self.bump();
        self.mistake(span, format!("a pattern has no `{word}`"), help);
    }

    pub fn not_a_pattern(&mut self) {
        let help = match self.token.kind {
            Kind::Else if self.ahead(1).kind == Kind::FatArrow => {
                Help::replace("the arm that takes everything else is `_ => …`", self.here(), "_")
            }
            Kind::Dot => "write the enum's name too, as in `Shape.Circle`".into(),
            Kind::FormatStart => "a string in a pattern cannot interpolate; write `{{` and `}}` for braces".into(),
            kind if kind.is_keyword() && !self.token.starts_line => {
                self.reserved_word();
                self.bump();
                return;
            }
            _ => "write a name, `_`, a literal, a tuple or a variant".into(),
        };
        self.fail(self.expectation("a pattern").help(help));
    }

    pub fn reserved_word(&mut self) {
        let word = self.text_of(self.token);
        let error = Diagnostic::error(self.here(), format!("`{word}` is a keyword, so it cannot be a name"));
        self.fail(error.help(format!("choose another name, such as `{word}_`")));
    }
}
