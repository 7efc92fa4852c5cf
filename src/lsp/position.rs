//! Converts between byte offsets and the protocol's positions, whose columns count UTF-16 units.
//!
//! Unlike the compiler, the protocol ends a line at a lone carriage return too.

use std::collections::HashMap;

use bide_syntax::{FileId, Sources, Span};
use gen_lsp_types::{Position, Range};

/// Converts spans in any file of a program, and finds the lines of each file once.
pub struct Ranges<'a> {
    sources: &'a Sources,
    lines: HashMap<FileId, Lines<'a>>,
}

impl<'a> Ranges<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        Ranges { sources, lines: HashMap::new() }
    }

    pub fn of(&mut self, span: Span) -> Range {
        let lines = self.lines.entry(span.file).or_insert_with(|| Lines::new(self.sources.text(span.file)));
        lines.range(span.start, span.end)
    }
}

pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        Lines { text, starts: [0].into_iter().chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect() }
    }

    /// A position past the end of its line, or of the text, means that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() };
        let mut units = 0;
        let found = self.text[start..].find(|next: char| {
            units += next.len_utf16();
            units > position.character as usize || next == '\r' || next == '\n'
        });
        found.map_or(self.text.len(), |at| start + at)
    }

    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        let before = self.text[self.starts[line]..offset].trim_end_matches('\r');
        Position { line: line as u32, character: before.encode_utf16().count() as u32 }
    }

    pub fn range(&self, start: u32, end: u32) -> Range {
        Range { start: self.position(start as usize), end: self.position(end.max(start) as usize) }
    }
}
