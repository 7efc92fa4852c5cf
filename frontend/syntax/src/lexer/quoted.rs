//! Finds where strings and characters end, and the tokens inside a string's braces. The parser decodes escapes.
//!
//! A string may span lines, so one that lacks its closing quote would swallow the code after it. Such a string is read
//! again as an invalid token that ends on its first line.

use super::Lexer;
use crate::{Diagnostic, Help, Kind, MAX_NESTING, too_deep};

/// Why a string could not be read.
enum Broken {
    Unclosed,
    /// At the `{`.
    OpenBrace(usize),
    /// At the backslash.
    EscapeInBraces(usize),
    /// At the quote.
    TooDeep(usize),
}

impl Lexer<'_> {
    pub(super) fn outermost_string(&mut self) {
        let (start, starts_line) = (self.at, self.starts_line);
        let (tokens, trivia, errors) = (self.out.tokens.len(), self.out.trivia.len(), self.out.diagnostics.len());
        let Err(broken) = self.string() else { return };
        self.out.tokens.truncate(tokens);
        self.out.trivia.truncate(trivia);
        self.out.diagnostics.truncate(errors);
        (self.starts_line, self.string_depth) = (starts_line, 0);
        self.reject_string(start, start + 1, broken);
    }

    fn string(&mut self) -> Result<(), Broken> {
        let quote = self.at;
        self.string_depth += 1;
        if self.string_depth > MAX_NESTING {
            return Err(Broken::TooDeep(quote));
        }
        let mut start = quote;
        self.at += 1;
        while self.skip_text(true)? == b'{' {
            self.push(if start == quote { Kind::FormatStart } else { Kind::FormatMiddle }, start);
            self.interpolation()?;
            start = self.at;
            self.at += 1;
        }
        self.check_closing_quote(quote)?;
        self.push(if start == quote { Kind::Str } else { Kind::FormatEnd }, start);
        self.string_depth -= 1;
        Ok(())
    }

    /// Passes text and the `"` or `{` that ends it, which it gives.
    fn skip_text(&mut self, interpolates: bool) -> Result<u8, Broken> {
        while let Some(&byte) = self.text.as_bytes().get(self.at) {
            self.at += 1;
            match byte {
                b'"' => return Ok(byte),
                b'{' if interpolates && self.peek(0) != b'{' => return Ok(byte),
                b'{' if interpolates => self.at += 1,
                b'\\' if self.peek(0) == b'u' && self.peek(1) == b'{' => self.at += 2,
                b'\\' => self.at += 1,
                _ => {}
            }
        }
        Err(Broken::Unclosed)
    }

    /// A quote on a later line with text directly after it really opens the next string.
    fn check_closing_quote(&self, opening: usize) -> Result<(), Broken> {
        let next = self.peek(0);
        let opens = next.is_ascii_alphanumeric() || !next.is_ascii() || b"{\"\\".contains(&next);
        if opens && self.text[opening..self.at].contains('\n') { Err(Broken::Unclosed) } else { Ok(()) }
    }

    /// Reads the tokens after a `{`, and stops at its `}`.
    fn interpolation(&mut self) -> Result<(), Broken> {
        let brace = self.at - 1;
        let errors = self.out.diagnostics.len();
        let mut closers = Vec::new();
        while self.skip_space() && self.out.diagnostics.len() <= errors + 1 {
            match self.peek(0) {
                b'}' if closers.is_empty() => return Ok(()),
                b':' if closers.is_empty() && (self.peek(1) != b':' || b"<^>".contains(&self.peek(2))) => {
                    return if self.format_spec() { Ok(()) } else { Err(Broken::OpenBrace(brace)) };
                }
                b'\\' => return Err(Broken::EscapeInBraces(self.at)),
                b'"' => match self.string() {
                    Ok(()) => {}
                    Err(Broken::TooDeep(at)) => return Err(Broken::TooDeep(at)),
                    Err(_) => break,
                },
                b'(' | b'[' | b'{' => {
                    self.token();
                    closers.extend(self.previous().closer());
                }
                b')' | b']' | b'}' => {
                    self.token();
                    if closers.pop() != Some(self.previous()) {
                        break;
                    }
                }
                _ => self.token(),
            }
        }
        Err(Broken::OpenBrace(brace))
    }

    /// Says whether a `}` ends it.
    fn format_spec(&mut self) -> bool {
        let start = self.at;
        let quote_is_fill = self.peek(1) == b'"' && b"<^>".contains(&self.peek(2));
        self.at += 1 + usize::from(quote_is_fill);
        self.skip_while(|byte| !matches!(byte, b'}' | b'"' | b'\n'));
        // A width in braces, as in `{x:>{width}}`, is one mistake, which the parser names.
        if self.peek(0) == b'}' && self.peek(1) == b'}' && has_braced_width(&self.text[start..self.at]) {
            self.at += 1;
        }
        self.push(Kind::FormatSpec, start);
        self.peek(0) == b'}'
    }

    fn reject_string(&mut self, start: usize, contents: usize, broken: Broken) {
        self.at = contents;
        let line = self.rest_of_line();
        let error = match broken {
            Broken::TooDeep(at) => too_deep(self.span(at, at + 1)),
            Broken::OpenBrace(at) if at < contents + line.len() => self
                .error(at, at + 1, "this `{` in a string is never closed")
                .label("starts an interpolation")
                .help("close it with `}`, or write `{{` for the brace itself"),
            Broken::EscapeInBraces(at) if at < contents + line.len() => self
                .error(at, at + 1, "unexpected `\\` between a string's braces")
                .note("the braces hold an expression, in which quotes need no backslash")
                .help("for the braces themselves write `{{` and `}}`, or use a raw string: r#\"…\"#"),
            _ => self.unclosed(start, contents, "\""),
        };
        // The brackets at the end of the line most likely belong to the code around the string.
        let without_brackets = || line.trim_end_matches([')', ']', ',', ';', ' ']).len();
        self.at += line.rfind('"').map_or_else(without_brackets, |at| at + 1);
        self.reject(start, error);
    }

    fn unclosed(&self, start: usize, contents: usize, closer: &str) -> Diagnostic {
        self.error(start, contents, "this string is never closed").help(format!("end it with `{closer}`"))
    }

    pub(super) fn byte_string(&mut self) {
        let start = self.at;
        self.at += 2;
        match self.skip_text(false).and_then(|_| self.check_closing_quote(start)) {
            Ok(()) => self.push(Kind::ByteStr, start),
            Err(broken) => self.reject_string(start, start + 2, broken),
        }
    }

    pub(super) fn is_raw_string(&self, prefix: usize) -> bool {
        self.rest()[prefix..].trim_start_matches('#').starts_with('"')
    }

    pub(super) fn raw_string(&mut self, prefix: usize, kind: Kind) {
        let start = self.at;
        self.at += prefix;
        self.skip_while(|byte| byte == b'#');
        let closer = format!("\"{}", &self.text[start + prefix..self.at]);
        self.at += 1;
        if let Some(length) = self.rest().find(&closer) {
            self.at += length + closer.len();
            return self.push(kind, start);
        }
        let error = self.unclosed(start, self.at, &closer);
        self.at += self.rest_of_line().trim_end_matches(')').len();
        self.reject(start, error);
    }

    pub(super) fn character(&mut self, start: usize, kind: Kind) {
        self.at += if kind == Kind::Byte { 2 } else { 1 };
        let length = match self.rest().as_bytes() {
            [b'\\', b'\'', b'\'', ..] => Some(2),
            [b'\\', tail @ ..] => tail.iter().take(16).position(|&byte| byte == b'\'').map(|at| at + 1),
            [b'\n', ..] => None,
            _ => self.rest().chars().next().map(char::len_utf8).filter(|&length| self.peek(length) == b'\''),
        };
        match length {
            Some(length) => {
                self.at += length + 1;
                self.push(kind, start);
            }
            None => self.bad_character(start),
        }
    }

    fn bad_character(&mut self, start: usize) {
        let line = self.rest_of_line();
        let after_word = line.trim_start_matches(unicode_ident::is_xid_continue);
        let word = &line[..line.len() - after_word.len()];
        let closing = line.find('\'');
        let is_label = matches!(self.previous(), Kind::Break | Kind::Continue)
            || (after_word.starts_with(':') && closing.is_none());
        if is_label && !word.is_empty() {
            let error = self.error(start, self.at + word.len(), "a label has no `'`");
            return self.discard(start, error.help(format!("write `{word}`")).edit(self.span(start, start + 1), ""));
        }
        if matches!(self.previous(), Kind::Amp | Kind::Lt) && !after_word.starts_with('\'') {
            self.at += word.len();
            let error = self.error(start, self.at, "Bide has no lifetimes");
            return self.discard(start, error.help("remove it: there are no references"));
        }
        self.at += closing.map_or(word.len(), |at| at + 1);
        let error = match closing {
            Some(0) => self.error(start, self.at, "empty character literal").help("the empty string is `\"\"`"),
            Some(at) => {
                let string = format!("\"{}\"", &line[..at]);
                let help = match line[..at].contains(['"', '{', '}', '\\']) {
                    true => "a string has double quotes".into(),
                    false => {
                        let quotes = self.span(self.at - at - 2, self.at);
                        Help::replace(format!("a string has double quotes: `{string}`"), quotes, string)
                    }
                };
                self.error(start, self.at, "single quotes hold exactly one character").help(help)
            }
            None => self.error(start, self.at, "this character literal is never closed").help("end it with `'`"),
        };
        self.reject(start, error);
    }
}

/// Whether a format has a `{` that is not its fill.
pub(crate) fn has_braced_width(format: &str) -> bool {
    format.rsplit_once('{').is_some_and(|(_, after)| !after.starts_with(['<', '^', '>']))
}
