//! Spells names, comments and strings in C#.

use unicode_normalization::char::is_combining_mark;

const KEYWORDS: &str = "abstract as async await base bool break byte case catch char checked class const continue \
    decimal default delegate do double else enum event explicit extern false finally fixed float for foreach goto if \
    implicit in int interface internal is lock long namespace new null object operator out override params private \
    protected public readonly ref return sbyte sealed short sizeof stackalloc static string struct switch this throw \
    true try typeof uint ulong unchecked unsafe ushort using virtual void volatile while";

pub fn pascal(name: &str) -> String {
    let mut text = String::new();
    for word in name.split('_') {
        let mut letters = word.chars();
        for c in letters.next().into_iter().flat_map(char::to_uppercase).chain(letters) {
            // C# takes fewer characters in a name than Bide does, and none that needs two UTF-16 units.
            let mark = is_combining_mark(c) && !text.is_empty();
            if c.len_utf16() == 1 && (c.is_alphabetic() || c.is_ascii_digit() || mark) {
                text.push(c);
            } else {
                text += &format!("U{:04X}", u32::from(c));
            }
        }
    }
    if text.is_empty() || text.starts_with(|c: char| c.is_ascii_digit()) { format!("_{text}") } else { text }
}

pub fn camel(name: &str) -> String {
    let name = pascal(name);
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

pub fn summary(doc: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".to_string(),
        '<' => "&lt;".to_string(),
        '>' => "&gt;".to_string(),
        // C# ends a line at more characters than Bide does.
        _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}') => " ".to_string(),
        _ => c.to_string(),
    };
    let line = |line: &str| format!("/// {}\n", line.trim().chars().map(escape).collect::<String>());
    let lines: String = doc.trim().lines().map(line).collect();
    if lines.is_empty() { lines } else { format!("/// <summary>\n{lines}/// </summary>\n") }
}

pub fn quoted(text: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() || b"_.-".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", text.encode_utf16().map(escape).collect::<String>())
}

/// A parameter's name as it is written in code.
pub fn escaped(name: &str) -> String {
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) { format!("@{name}") } else { name.into() }
}

/// Puts whole lines between braces.
pub fn block(lines: &str) -> String {
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
    format!("{{\n{}}}\n", lines.lines().map(indent).collect::<String>())
}
