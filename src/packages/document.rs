//! Reads and edits a TOML file, and remembers where each value is, so that an error can show its line.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bide_syntax::{Diagnostic, FileId, Sources, Span};
use toml_edit::{DocumentMut, Item, TableLike, Value};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Debug)]
pub struct Document {
    pub path: PathBuf,
    /// What messages call the file.
    pub name: String,
    /// The text, without a byte order mark.
    pub text: String,
    has_mark: bool,
}

/// A range of bytes in a document.
#[derive(Clone, Debug)]
pub struct Place {
    pub document: Arc<Document>,
    range: Range<usize>,
}

/// An error in a manifest or a lock file. Its diagnostic's span is in the one file of `sources()`.
#[derive(Debug)]
pub struct Fault {
    pub place: Place,
    pub diagnostic: Box<Diagnostic>,
}

/// A string of a document.
#[derive(Clone)]
pub struct Text {
    pub value: String,
    pub place: Place,
}

pub struct Table<'a> {
    entries: &'a dyn TableLike,
    /// The place of its name.
    pub place: Place,
    /// The help for an error in its form.
    advice: &'a str,
}

impl Document {
    pub fn new(path: PathBuf, name: String, text: &str) -> Arc<Document> {
        let bare = text.strip_prefix(BYTE_ORDER_MARK);
        Arc::new(Document { path, name, text: bare.unwrap_or(text).to_owned(), has_mark: bare.is_some() })
    }

    pub fn start(self: &Arc<Self>) -> Place {
        Place { document: self.clone(), range: 0..0 }
    }

    /// Parses the text, and hands its outermost table to `read`. `advice` is the help for an error in its form.
    pub fn read<R>(self: &Arc<Self>, advice: &str, read: impl FnOnce(Table) -> Result<R, Fault>) -> Result<R, Fault> {
        let parsed = toml_edit::Document::parse(self.text.as_str()).map_err(|error| {
            self.start().at(error.span()).fault(format!("this is not valid TOML: {}", error.message()), advice)
        })?;
        read(Table { entries: parsed.as_table(), place: self.start(), advice })
    }

    /// Returns the text after `change`, with the comments and line endings that it had. The text must be valid.
    pub fn edited(&self, change: impl FnOnce(&mut DocumentMut)) -> String {
        let mut tree = self.text.replace("\r\n", "\n").parse().expect("the document has been read before");
        change(&mut tree);
        let ending = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let mark = if self.has_mark { BYTE_ORDER_MARK } else { "" };
        format!("{mark}{}", tree.to_string().replace('\n', ending))
    }
}

/// Sets a key, and keeps the comments around the value that it had.
pub fn set(table: &mut dyn TableLike, key: &str, value: impl Into<Value>) {
    let mut value = value.into();
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => _ = table.insert(key, Item::Value(value)),
    }
}

impl Place {
    /// Returns another place in the document, or this one if the parser has kept no range.
    fn at(&self, range: Option<Range<usize>>) -> Place {
        let text = &self.document.text;
        let whole = |range: Range<usize>| text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
        Place { document: self.document.clone(), range: range.map_or(self.range.clone(), whole) }
    }

    pub fn fault(&self, message: impl Into<String>, help: impl Into<String>) -> Fault {
        Fault { place: self.clone(), diagnostic: Diagnostic::error(self.span(), message).help(help).into() }
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        sources.add(self.document.name.clone(), self.document.text.clone());
        sources
    }

    fn span(&self) -> Span {
        Span { file: FileId(0), start: self.range.start as u32, end: self.range.end as u32 }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.sources().location(self.span()))
    }
}

impl Fault {
    pub fn note(mut self, text: impl Into<String>) -> Fault {
        self.diagnostic.notes.push(text.into());
        self
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.diagnostic.message, self.place)
    }
}

impl std::error::Error for Fault {}

impl<'a> Table<'a> {
    /// Gives the errors in this table's form another help.
    pub fn advising(self, advice: &'a str) -> Table<'a> {
        Table { advice, ..self }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.entries.iter().map(|(key, _)| key)
    }

    /// Refuses any other key, since it is probably misspelt.
    pub fn allow(&self, known: &[&str]) -> Result<(), Fault> {
        let Some(key) = self.keys().find(|key| !known.contains(key)) else { return Ok(()) };
        let fault = self.place_of(key).fault(format!("unknown key `{}`", key.escape_debug()), self.advice);
        Err(fault.note(format!("the keys here are `{}`", known.join("`, `"))))
    }

    pub fn place_of(&self, key: &str) -> Place {
        self.place.at(self.entries.get_key_value(key).and_then(|(key, _)| key.span()))
    }

    pub fn missing(&self, key: &str) -> Fault {
        self.place.fault(format!("`{key}` is missing"), self.advice)
    }

    pub fn integer(&self, key: &str) -> Result<Option<i64>, Fault> {
        self.get(key, "a whole number", Item::as_integer)
    }

    pub fn text(&self, key: &str) -> Result<Option<Text>, Fault> {
        self.get(key, "a string", |item| self.text_of(item.as_value()?))
    }

    pub fn required_text(&self, key: &str) -> Result<Text, Fault> {
        self.text(key)?.ok_or_else(|| self.missing(key))
    }

    pub fn texts(&self, key: &str) -> Result<Vec<Text>, Fault> {
        let texts = |item: &Item| item.as_array()?.iter().map(|value| self.text_of(value)).collect();
        Ok(self.get(key, "a list of strings", texts)?.unwrap_or_default())
    }

    pub fn table(&self, key: &str) -> Result<Option<Table<'a>>, Fault> {
        self.get(key, "a table", |item| {
            Some(Table { entries: item.as_table_like()?, place: self.place_of(key), ..*self })
        })
    }

    pub fn tables(&self, key: &str) -> Result<Vec<Table<'a>>, Fault> {
        let table = |entries: &'a toml_edit::Table| Table { entries, place: self.place.at(entries.span()), ..*self };
        let tables = |item: &'a Item| Some(item.as_array_of_tables()?.iter().map(table).collect());
        Ok(self.get(key, &format!("written as `[[{key}]]`"), tables)?.unwrap_or_default())
    }

    fn text_of(&self, value: &Value) -> Option<Text> {
        Some(Text { value: value.as_str()?.to_owned(), place: self.place.at(value.span()) })
    }

    fn get<R>(&self, key: &str, kind: &str, convert: impl FnOnce(&'a Item) -> Option<R>) -> Result<Option<R>, Fault> {
        let misfit = || self.place_of(key).fault(format!("`{}` must be {kind}", key.escape_debug()), self.advice);
        self.entries.get(key).map(|item| convert(item).ok_or_else(misfit)).transpose()
    }
}
