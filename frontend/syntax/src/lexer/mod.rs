//! Splits text into tokens whose brackets always balance.
//!
//! White space and comments are not among the tokens; a token only notes whether a newline comes before it.

mod brackets;
mod quoted;

pub(crate) use quoted::has_braced_width;

use crate::{Diagnostic, FileId, Help, Kind, MAX_ERRORS, Span};

#[derive(Clone, Copy)]
pub(crate) struct Token {
    pub kind: Kind,
    pub starts_line: bool,
    /// It starts a line, and the innermost open bracket, if any, is `{`.
    pub breaks: bool,
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub(crate) struct Lexed {
    /// The last is `Eof`. A closing bracket that the text lacks is empty.
    pub tokens: Vec<Token>,
    /// Comments, and reported text that the parser is better off without.
    pub trivia: Vec<Token>,
    pub diagnostics: Vec<Diagnostic>,
    /// The offsets at which brackets were added or removed, in order.
    pub repairs: Vec<u32>,
}

pub(crate) fn lex(file: FileId, text: &str) -> Lexed {
    let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let out = Lexed { tokens: Vec::with_capacity(text.len() / 4), ..Lexed::default() };
    let mut lexer = Lexer { file, text, at, starts_line: true, string_depth: 0, out };
    while lexer.skip_space() {
        let start = lexer.at;
        if lexer.out.diagnostics.len() >= MAX_ERRORS {
            lexer.at = text.len();
            lexer.push(Kind::Invalid, start);
        } else if lexer.peek(0) == b'"' {
            lexer.outermost_string();
        } else {
            lexer.token();
        }
    }
    lexer.push(Kind::Eof, text.len());
    lexer.check_line_ends();
    brackets::balance(file, text, &mut lexer.out);
    lexer.out
}

struct Lexer<'a> {
    file: FileId,
    text: &'a str,
    at: usize,
    starts_line: bool,
    string_depth: u32,
    out: Lexed,
}

impl<'a> Lexer<'a> {
    /// Reads one token or comment; a string that may interpolate is left to the caller.
    fn token(&mut self) {
        let start = self.at;
        let kind = match (self.peek(0), self.peek(1)) {
            (b'/', b'/') => return self.line_comment(),
            (b'/', b'*') => return self.block_comment(),
            (b'#', _) => return self.hash(),
            (b'\'', _) => return self.character(start, Kind::Char),
            (b'b', b'\'') => return self.character(start, Kind::Byte),
            (b'b', b'"') => return self.byte_string(),
            (b'r', b'"' | b'#') if self.is_raw_string(1) => return self.raw_string(1, Kind::RawStr),
            (b'b', b'r') if self.is_raw_string(2) => return self.raw_string(2, Kind::RawByteStr),
            (b'a'..=b'z' | b'A'..=b'Z' | b'_', _) => self.word(),
            (b'0'..=b'9', _) => self.number(),
            _ => match self.symbol() {
                Some(kind) => kind,
                None if self.rest().starts_with(unicode_ident::is_xid_start) => self.word(),
                None => return self.unknown(),
            },
        };
        self.push(kind, start);
    }

    /// Says whether any text is left.
    fn skip_space(&mut self) -> bool {
        while let Some(&byte) = self.text.as_bytes().get(self.at) {
            match byte {
                b' ' | b'\t' | b'\x0c' => {}
                b'\n' | b'\r' => self.starts_line = true,
                _ => return true,
            }
            self.at += 1;
        }
        false
    }

    /// Reports, once, the CRs that end a line by themselves. Other tools do not agree on whether they do.
    fn check_line_ends(&mut self) {
        let tokens = &self.out.tokens;
        let is_in_token = |at: usize| (tokens[tokens.partition_point(|it| it.end as usize <= at)].start as usize) <= at;
        let (mut lone, mut at) = (Vec::new(), 0);
        while let Some(start) = self.text[at..].find('\r').map(|found| at + found) {
            at = self.text.len() - self.text[start..].trim_start_matches('\r').len();
            if self.text.as_bytes().get(at).is_some_and(|&next| next != b'\n') && !is_in_token(start) {
                lone.push(self.span(start, at));
            }
        }
        let Some(&first) = lone.first() else { return };
        let error = Diagnostic::error(first.before(), "this line ends in a lone CR (carriage return)")
            .help("end each line with LF or CRLF");
        let mend = |error: Diagnostic, &span: &Span| error.edit(span, "\n".repeat((span.end - span.start) as usize));
        self.out.diagnostics.push(lone.iter().fold(error, mend));
    }

    fn word(&mut self) -> Kind {
        let start = self.at;
        self.skip_word();
        let follows_dot = self.follows_dot() && !self.starts_line;
        if follows_dot { Kind::Ident } else { Kind::of_word(&self.text[start..self.at]) }
    }

    fn follows_dot(&self) -> bool {
        matches!(self.previous(), Kind::Dot | Kind::QuestionDot)
    }

    fn skip_word(&mut self) {
        self.skip_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !self.peek(0).is_ascii() {
            self.at = self.text.len() - self.rest().trim_start_matches(unicode_ident::is_xid_continue).len();
        }
    }

    /// Letters that follow are part of the token, and the parser judges them.
    fn number(&mut self) -> Kind {
        let is_digit = |byte: u8| byte.is_ascii_digit() || byte == b'_';
        let mut kind = Kind::Int;
        self.skip_while(is_digit);
        // After a dot this is a tuple's field, so `t.0.1` holds no float.
        if !self.follows_dot() {
            let next = self.peek(1);
            if self.peek(0) == b'.' && next.is_ascii() && !next.is_ascii_alphabetic() && !matches!(next, b'.' | b'_') {
                kind = Kind::Float;
                self.at += 1;
                self.skip_while(is_digit);
            }
            let sign = usize::from(matches!(self.peek(1), b'+' | b'-'));
            if matches!(self.peek(0), b'e' | b'E') && self.peek(1 + sign).is_ascii_digit() {
                kind = Kind::Float;
                self.at += 1 + sign;
            }
        }
        self.skip_word();
        kind
    }

    fn symbol(&mut self) -> Option<Kind> {
        use Kind::*;
        let (second, third) = (self.peek(1), self.peek(2));
        let or_equals = |plain, with_equals| if second == b'=' { (with_equals, 2) } else { (plain, 1) };
        let doubled = |plain, with_equals| if third == b'=' { (with_equals, 3) } else { (plain, 2) };
        let (kind, length) = match self.peek(0) {
            b'(' => (LParen, 1),
            b')' => (RParen, 1),
            b'[' => (LBracket, 1),
            b']' => (RBracket, 1),
            b'{' => (LBrace, 1),
            b'}' => (RBrace, 1),
            b',' => (Comma, 1),
            b';' => (Semicolon, 1),
            b'@' => (At, 1),
            b':' if second == b':' => (ColonColon, 2),
            b':' => (Colon, 1),
            b'.' if second == b'.' && third == b'.' => (Ellipsis, 3),
            b'.' if second == b'.' => doubled(DotDot, DotDotEq),
            b'.' => (Dot, 1),
            b'?' if second == b'?' => (QuestionQuestion, 2),
            b'?' if second == b'.' && third != b'.' => (QuestionDot, 2),
            b'?' => (Question, 1),
            b'=' if second == b'>' => (FatArrow, 2),
            b'=' => or_equals(Eq, EqEq),
            b'-' if second == b'>' => (Arrow, 2),
            b'-' => or_equals(Minus, MinusEq),
            b'&' if second == b'&' => (AmpAmp, 2),
            b'&' => or_equals(Amp, AmpEq),
            b'|' if second == b'|' => (PipePipe, 2),
            b'|' => or_equals(Pipe, PipeEq),
            b'<' if second == b'<' => doubled(Shl, ShlEq),
            b'<' => or_equals(Lt, Le),
            b'>' if second == b'>' => doubled(Shr, ShrEq),
            b'>' => or_equals(Gt, Ge),
            b'!' => or_equals(Bang, BangEq),
            b'+' => or_equals(Plus, PlusEq),
            b'*' => or_equals(Star, StarEq),
            b'/' => or_equals(Slash, SlashEq),
            b'%' => or_equals(Percent, PercentEq),
            b'^' => or_equals(Caret, CaretEq),
            _ => return None,
        };
        self.at += length;
        Some(kind)
    }

    fn line_comment(&mut self) {
        let start = self.at;
        let kind = if self.peek(2) == b'/' && self.peek(3) != b'/' { Kind::DocComment } else { Kind::Comment };
        self.at += self.rest_of_line().len();
        self.push_trivia(kind, start);
    }

    fn block_comment(&mut self) {
        let start = self.at;
        self.at = self.text[start + 2..].find("*/").map_or(self.text.len(), |at| start + at + 4);
        self.starts_line |= self.text[start..self.at].contains('\n');
        let error = self.error(start, start + 2, "Bide has no `/* */` comments");
        let mut error = error.help("start each line of the comment with `//`");
        // Code after the comment would become a part of it.
        if let Some(inside) = self.text[start + 2..self.at].strip_suffix("*/")
            && self.rest_of_line().trim().is_empty()
        {
            let before = &self.text[..start];
            let indent = &before[before.trim_end_matches([' ', '\t']).len()..];
            let lines = inside.trim().lines().map(|line| format!("// {}", line.trim_start_matches([' ', '\t', '*'])));
            error = error.edit(self.span(start, self.at), lines.collect::<Vec<_>>().join(&format!("\n{indent}")));
        }
        self.discard(start, error);
    }

    fn hash(&mut self) {
        let (start, line) = (self.at, self.rest_of_line());
        let is_attribute = line.starts_with("#[") || line.starts_with("#![");
        self.at += line.find(']').filter(|_| is_attribute).map_or(line.len(), |at| at + 1);
        let error = if line.starts_with("#[derive") {
            let help = "remove it: copying, `==`, `<`, hashing and printing work on every type whose parts have them";
            let error = self.error(start, self.at, "Bide has no `#[derive]`");
            if line.contains("erialize") {
                error.help("write `@data` to encode and decode; copying, `==`, `<`, hashing and printing need nothing")
            } else {
                error.help(Help::replace(help, self.span(start, self.at).with_blanks(self.text), ""))
            }
        } else if line.starts_with("#[test]") {
            self.error(start, self.at, "Bide has no `#[test]`").help("write `test \"name\" { … }`")
        } else if is_attribute {
            self.error(start, self.at, "Bide has no `#[…]` attributes").help("remove it")
        } else {
            let is_comment = line.trim_start_matches('#').chars().next().is_none_or(char::is_whitespace);
            let help = Help::replace("a comment starts with `//`", self.span(start, start + 1), "//");
            self.error(start, start + 1, "unexpected `#`").or_help(is_comment.then_some(help))
        };
        self.discard(start, error);
    }

    fn unknown(&mut self) {
        let start = self.at;
        let found = self.rest().chars().next().unwrap_or_default();
        let closer = match found {
            '“' => Some('”'),
            '‘' => Some('’'),
            '`' => Some('`'),
            _ => None,
        };
        self.at += found.len_utf8();
        match closer.and_then(|closer| self.rest_of_line().split_inclusive(closer).next()) {
            Some(quoted) => self.at += quoted.len(),
            None => self.at = self.text.len() - self.rest().trim_start_matches(found).len(),
        }
        let is_invisible = found.is_whitespace() || found.is_control() || matches!(found, '\u{200b}' | '\u{feff}');
        let shown = if is_invisible { format!("U+{:04X}", u32::from(found)) } else { format!("`{found}`") };
        let error = self.error(start, start + found.len_utf8(), format!("unexpected character {shown}"));
        if is_invisible {
            let (help, text) = if found.is_whitespace() { ("write an ordinary space", " ") } else { ("remove it", "") };
            return self.discard(start, error.help(Help::replace(help, self.span(start, self.at), text)));
        }
        let is_continuation = self.rest_of_line().trim().is_empty();
        self.reject(
            start,
            error.help(match found {
                '“' | '”' | '‘' | '’' | '`' => "a string is written between plain `\"` quotes",
                '~' => "`!` inverts the bits of an integer",
                '\\' if is_continuation => {
                    "to continue on the next line, end this one with an operator or use parentheses"
                }
                _ => "remove it, or put it in a string",
            }),
        );
    }

    /// Zero past the end.
    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn rest_of_line(&self) -> &'a str {
        self.rest().split(['\n', '\r']).next().unwrap_or("")
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.at += self.text.as_bytes()[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
    }

    fn previous(&self) -> Kind {
        self.out.tokens.last().map_or(Kind::Eof, |token| token.kind)
    }

    fn token_from(&self, kind: Kind, start: usize) -> Token {
        Token { kind, starts_line: self.starts_line, breaks: false, start: start as u32, end: self.at as u32 }
    }

    fn push(&mut self, kind: Kind, start: usize) {
        self.out.tokens.push(self.token_from(kind, start));
        self.starts_line = false;
    }

    fn push_trivia(&mut self, kind: Kind, start: usize) {
        self.out.trivia.push(self.token_from(kind, start));
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span { file: self.file, start: start as u32, end: end as u32 }
    }

    fn error(&self, start: usize, end: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.span(start, end), message)
    }

    /// Reports the text from `start`, and hides it from the parser.
    fn discard(&mut self, start: usize, error: Diagnostic) {
        self.out.diagnostics.push(error);
        self.push_trivia(Kind::Invalid, start);
    }

    /// Reports the text from `start`, which then stands for an expression.
    fn reject(&mut self, start: usize, error: Diagnostic) {
        self.out.diagnostics.push(error);
        self.push(Kind::Invalid, start);
    }
}
