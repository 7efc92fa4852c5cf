//! The values of literals, and interpolated strings.

use super::{Context, Parser};
use crate::ast::*;
use crate::lexer::{Token, has_braced_width};
use crate::{Diagnostic, Kind, Span};

#[derive(Clone, Copy, PartialEq)]
enum Quoted {
    /// Braces are doubled.
    Str,
    Char,
    /// Each decoded character stands for one byte.
    Bytes,
}

impl Parser<'_> {
    pub(super) fn at_literal(&self) -> bool {
        use Kind::*;
        matches!(self.token.kind, Int | Float | True | False | Char | Byte | Str | RawStr | ByteStr | RawByteStr)
    }

    pub(super) fn literal(&mut self) -> Expr {
        let (mark, token) = (self.mark(), self.token);
        self.bump();
        let literal = match token.kind {
            Kind::True | Kind::False => Some(Literal::Bool(token.kind == Kind::True)),
            Kind::Int | Kind::Float => {
                number(self.text_of(token), token.kind, self.span_of(token)).map_err(|error| self.report(*error)).ok()
            }
            Kind::Char => self.character(token, 1, Quoted::Char).map(Literal::Char),
            Kind::Byte => self.character(token, 2, Quoted::Bytes).map(|value| Literal::Byte(value as u8)),
            Kind::ByteStr => Some(bytes(&self.decode(token, 2, Quoted::Bytes))),
            Kind::RawByteStr => Some(Literal::Bytes(raw_contents(self.text_of(token)).into_bytes())),
            _ => Some(Literal::Str(self.string_value(token))),
        };
        self.expr_node(mark, Kind::Literal, literal.map_or(ExprKind::Error, ExprKind::Literal))
    }

    /// Takes a `Str` or `RawStr` token.
    pub(super) fn plain_string(&mut self) -> String {
        self.bump();
        self.string_value(self.previous())
    }

    fn string_value(&mut self, token: Token) -> String {
        if token.kind == Kind::RawStr { raw_contents(self.text_of(token)) } else { self.decode(token, 1, Quoted::Str) }
    }

    fn character(&mut self, token: Token, prefix: u32, quoted: Quoted) -> Option<char> {
        let value = self.decode(token, prefix, quoted).parse().ok();
        if value.is_none() {
            let help = "a string has double quotes";
            self.mistake(self.span_of(token), "single quotes hold exactly one character", help);
        }
        value
    }

    pub(super) fn format(&mut self) -> Expr {
        let mark = self.mark();
        let mut parts = Vec::new();
        while !self.at(Kind::Eof) {
            let token = self.token;
            self.bump();
            let text = self.decode(token, 1, Quoted::Str);
            if !text.is_empty() {
                parts.push(FormatPart::Text(text));
            }
            if token.kind == Kind::FormatEnd {
                break;
            }
            parts.push(self.interpolation());
        }
        self.expr_node(mark, Kind::Format, ExprKind::Format(parts))
    }

    fn interpolation(&mut self) -> FormatPart {
        if self.at_closer() {
            let brace = Span { start: self.previous().end - 1, ..self.span_of(self.previous()) };
            let error = Diagnostic::error(brace, "these braces hold no expression");
            self.fail(error.help("put the value inside, as in `\"{x}\"`, or write `{{}}` for the braces themselves"));
        }
        let value = self.within(Context::default(), Self::expr);
        if !self.at_closer() {
            let help = "a string's braces hold one expression; write `{{` and `}}` for the braces themselves";
            self.fail(self.expectation("`}`").help(help));
            self.skip_until(|_| false);
        }
        let spec = self.at(Kind::FormatSpec).then(|| {
            let (text, span) = (self.text_of(self.token), self.bump());
            let spec = format_spec(&text[1..], span);
            if spec.is_none() {
                let error = Diagnostic::error(span, format!("`{text}` is not a valid format"))
                    .note("a format is `[[fill]align][+][#][0][width][.precision][x|X|b|o|e|?]`")
                    .help(if has_braced_width(text) {
                        "a width or precision is a constant; to pad to a variable width, use `pad_start` or `pad_end`"
                    } else {
                        "write `{x:>8}`, `{x:.2}` or `{x:04x}`, with numbers up to 65535; `{{` is a plain brace"
                    });
                self.report(error);
            }
            spec
        });
        FormatPart::Value { value, spec: spec.flatten() }
    }

    /// The text of `token` without its first `prefix` bytes and its last, with escapes replaced.
    fn decode(&mut self, token: Token, prefix: u32, quoted: Quoted) -> String {
        let end = token.end - 1;
        let mut rest = &self.text[(token.start + prefix) as usize..end as usize];
        let mut value = String::with_capacity(rest.len());
        let is_special = |byte: u8| match byte {
            b'{' | b'}' => quoted == Quoted::Str,
            _ => byte == b'\\' || byte == b'\r' || (quoted == Quoted::Bytes && !byte.is_ascii()),
        };
        while let Some(at) = rest.bytes().position(is_special) {
            value.push_str(&rest[..at]);
            let start = end - (rest.len() - at) as u32;
            let mut chars = rest[at..].chars();
            let decoded = special(&mut chars, quoted);
            rest = chars.as_str();
            match decoded {
                Ok(character) => value.extend(character),
                Err((message, help)) => {
                    self.mistake(Span { file: self.file, start, end: end - rest.len() as u32 }, message, help);
                    value.push('?');
                    return value;
                }
            }
        }
        value + rest
    }
}

/// A message and its fix.
type Problem = (&'static str, &'static str);

/// Reads a brace, a carriage return, an escape, or a character that a byte cannot hold.
fn special(chars: &mut std::str::Chars, quoted: Quoted) -> Result<Option<char>, Problem> {
    match chars.next() {
        Some('\\') => escape(chars, quoted),
        Some('\r') => Ok(Some('\r').filter(|_| !chars.as_str().starts_with('\n'))),
        Some(brace @ ('{' | '}')) if chars.as_str().starts_with(brace) => Ok(chars.next()),
        Some('{' | '}') => Err(("this `}` in a string closes nothing", "write `}}` for the brace itself")),
        _ => Err(("a byte literal holds only ASCII", "write each byte as `\\xNN`, or call `.bytes()` on a string")),
    }
}

fn escape(chars: &mut std::str::Chars, quoted: Quoted) -> Result<Option<char>, Problem> {
    Ok(Some(match chars.next() {
        Some('n') => '\n',
        Some('r') => '\r',
        Some('t') => '\t',
        Some('0') => '\0',
        Some(same @ ('\\' | '\'' | '"')) => same,
        Some('\n' | '\r') => {
            *chars = chars.as_str().trim_ascii_start().chars();
            return Ok(None);
        }
        Some('x') => {
            let digits = chars.as_str().get(..2).and_then(hexadecimal);
            let byte = digits.ok_or(("`\\x` needs two hexadecimal digits", "write it as in `\\x1b`"))? as u8;
            chars.nth(1);
            if !byte.is_ascii() && quoted != Quoted::Bytes {
                return Err(("`\\x` in text goes up to `\\x7f`", "write `\\u{…}`, or use a byte string: `b\"…\"`"));
            }
            char::from(byte)
        }
        Some('u') if quoted == Quoted::Bytes => return Err(("a byte literal has no `\\u`", "write bytes as `\\xNN`")),
        Some('u') => {
            let braced = chars.as_str().strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let (digits, rest) = braced.ok_or(("`\\u` needs braces", "write it as in `\\u{e9}`"))?;
            *chars = rest.chars();
            let help = "write hexadecimal digits up to `10FFFF`, outside `D800` to `DFFF`";
            hexadecimal(&digits.replace('_', ""))
                .and_then(char::from_u32)
                .ok_or(("there is no such character", help))?
        }
        Some('{' | '}') => return Err(("a brace is not escaped with `\\`", "write it twice: `{{` or `}}`")),
        Some('(') => return Err(("unknown escape", "a value goes in braces, as in `{x}`; a backslash is `\\\\`")),
        _ => return Err(("unknown escape", "write `\\\\` for a backslash, or use a raw string: `r\"…\"`")),
    }))
}

fn hexadecimal(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

fn bytes(decoded: &str) -> Literal {
    Literal::Bytes(decoded.chars().map(|byte| byte as u8).collect())
}

fn raw_contents(token: &str) -> String {
    let quoted = token.trim_start_matches(['b', 'r']).trim_matches('#');
    quoted[1..quoted.len() - 1].replace("\r\n", "\n")
}

fn number(text: &str, kind: Kind, span: Span) -> Result<Literal, Box<Diagnostic>> {
    let error = |message: String, help: String| Box::new(Diagnostic::error(span, message).help(help));
    let (radix, body) = match text.split_at_checked(2) {
        Some(("0x", body)) => (16, body),
        Some(("0o", body)) => (8, body),
        Some(("0b", body)) => (2, body),
        _ => (10, text),
    };
    let digits: std::borrow::Cow<str> = if body.contains('_') { body.replace('_', "").into() } else { body.into() };
    let value = match kind {
        Kind::Int => u64::from_str_radix(&digits, radix).ok().map(Literal::Int),
        _ => digits.parse().ok().filter(|value: &f64| value.is_finite()).map(Literal::Float),
    };
    value.ok_or_else(|| {
        let is_digit =
            |next: char| next.is_digit(radix) || next == '_' || (kind == Kind::Float && ".eE+-".contains(next));
        let suffix = body.trim_start_matches(is_digit);
        let plain = text[..text.len() - suffix.len()].trim_end_matches('_');
        if ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"].contains(&suffix) {
            let call = format!("{suffix}({plain})");
            let help = format!("write `{call}`, or let the context give the type");
            Box::new(error("a number has no suffix".into(), help).edit(span, call))
        } else if !suffix.is_empty() || digits.is_empty() {
            error(format!("`{text}` is not a number"), "write it as in `1_000`, `0xFF`, `0b101` or `1.5e3`".into())
        } else if kind == Kind::Int {
            error("this number does not fit in any integer type".into(), format!("the largest `u64` is {}", u64::MAX))
        } else {
            error("this number does not fit in a `float`".into(), format!("the largest is {:e}", f64::MAX))
        }
    })
}

fn format_spec(text: &str, span: Span) -> Option<FormatSpec> {
    let alignment = |symbol| match symbol {
        Some('<') => Some(Align::Left),
        Some('^') => Some(Align::Center),
        Some('>') => Some(Align::Right),
        _ => None,
    };
    let mut chars = text.chars();
    let (first, second) = (chars.next(), chars.next());
    let (fill, align, mut rest) = match (alignment(first), alignment(second)) {
        (_, Some(align)) => (first?, Some(align), chars.as_str()),
        (Some(align), None) => (' ', Some(align), &text[1..]),
        (None, None) => (' ', None, text),
    };
    let flag = |rest: &mut &str, symbol| rest.strip_prefix(symbol).map(|after| *rest = after).is_some();
    let count = |rest: &mut &str| {
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        *rest = after;
        digits.parse::<u16>().ok()
    };
    let (plus, alternate, zero) = (flag(&mut rest, '+'), flag(&mut rest, '#'), flag(&mut rest, '0'));
    let width = if rest.starts_with(|next: char| next.is_ascii_digit()) { Some(count(&mut rest)?) } else { None };
    let precision = if flag(&mut rest, '.') { Some(count(&mut rest)?) } else { None };
    let style = "xXboe?".chars().find(|&style| flag(&mut rest, style));
    rest.is_empty().then_some(FormatSpec { fill, align, plus, alternate, zero, width, precision, style, span })
}
