//! Text with places where lines may break, and the printer that decides which do.
//!
//! The breaks of one group are taken together. A group is decided once, where it begins, by looking at most one line
//! ahead. It measures a range of its own choosing, which lets a call stay on its line while its last argument opens
//! up, and indentation counts from the line on which a group began, so nothing has to nest.

const WIDTH: usize = 120;
const INDENT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Group(usize);

impl Group {
    /// Is broken, and begins at the margin.
    pub const FILE: Group = Group(0);
}

/// When a group breaks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rule {
    Always,
    Never,
    /// If its range does not fit as far as the first line break in it.
    FirstLine,
    /// If its range does not fit on one line, or if the other group broke.
    OneLine(Option<Group>),
    /// If the other group did not.
    Unless(Group),
}

#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub group: Group,
    /// Stands here if the group does not break.
    pub flat: &'static str,
    /// The new line is indented like the one on which this group began, and `levels` more.
    pub anchor: Group,
    pub levels: usize,
    pub is_blank: bool,
}

pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// Takes no room, and is followed by a line break.
    Trailing(&'a str),
    Line(Line),
    /// Only if the group breaks.
    Comma(Group),
    Begin(Group),
}

struct GroupData {
    rule: Rule,
    /// Where its range ends among the pieces.
    end: usize,
    is_broken: Option<bool>,
    indent: usize,
}

pub(crate) struct Document<'a> {
    pieces: Vec<Piece<'a>>,
    groups: Vec<GroupData>,
}

impl<'a> Document<'a> {
    pub fn new() -> Self {
        let mut document = Document { pieces: Vec::new(), groups: Vec::new() };
        document.begin(Rule::Always);
        document
    }

    pub fn push(&mut self, piece: Piece<'a>) {
        self.pieces.push(piece);
    }

    pub fn position(&self) -> usize {
        self.pieces.len()
    }

    pub fn begin(&mut self, rule: Rule) -> Group {
        let group = Group(self.groups.len());
        let is_broken = matches!(rule, Rule::Always | Rule::Never).then_some(rule == Rule::Always);
        self.groups.push(GroupData { rule, end: 0, is_broken, indent: 0 });
        self.push(Piece::Begin(group));
        group
    }

    pub fn end(&mut self, group: Group, position: usize) {
        self.groups[group.0].end = position;
    }

    pub fn print(mut self) -> String {
        let mut out = Output::default();
        for position in 0..self.pieces.len() {
            match self.pieces[position] {
                Piece::Text(text) => out.write(text),
                Piece::Trailing(comment) => out.text.extend([" ", comment]),
                Piece::Line(line) if self.is_broken(line.group) => {
                    out.newline(self.groups[line.anchor.0].indent + line.levels * INDENT, line.is_blank);
                }
                Piece::Line(line) => out.write(line.flat),
                Piece::Comma(group) => out.write(if self.is_broken(group) { "," } else { "" }),
                Piece::Begin(group) => {
                    self.groups[group.0].indent = out.indent;
                    self.groups[group.0].is_broken = Some(self.breaks(group, position, out.column));
                }
            }
        }
        out.text
    }

    fn is_broken(&self, group: Group) -> bool {
        self.groups[group.0].is_broken == Some(true)
    }

    fn breaks(&self, group: Group, position: usize, column: usize) -> bool {
        match self.groups[group.0].rule {
            Rule::Always => true,
            Rule::Never => false,
            Rule::Unless(other) => !self.is_broken(other),
            Rule::OneLine(Some(other)) if self.is_broken(other) => true,
            Rule::OneLine(_) | Rule::FirstLine => !self.fits(group, position, column),
        }
    }

    /// Measures the group's range, and what follows it up to the next place where the line could break.
    fn fits(&self, group: Group, start: usize, mut column: usize) -> bool {
        let GroupData { rule, end, .. } = self.groups[group.0];
        for (position, piece) in self.pieces.iter().enumerate().skip(start) {
            let text = match *piece {
                Piece::Text(text) => text,
                Piece::Comma(owner) if self.is_broken(owner) => ",",
                Piece::Line(line) => {
                    let owner = &self.groups[line.group.0];
                    if self.is_broken(line.group) || matches!(owner.rule, Rule::Unless(_)) {
                        return position >= end || rule == Rule::FirstLine;
                    }
                    if position >= end && line.group != group && owner.is_broken.is_none() {
                        return true;
                    }
                    line.flat
                }
                _ => continue,
            };
            for character in text.chars() {
                match character {
                    '\n' => return true,
                    '\r' => {}
                    _ if column >= WIDTH => return false,
                    _ => column += 1,
                }
            }
        }
        true
    }
}

#[derive(Default)]
struct Output {
    text: String,
    column: usize,
    /// That of the current line.
    indent: usize,
}

impl Output {
    fn write(&mut self, text: &str) {
        let mut rest = text;
        while let Some((line, after)) = rest.split_once('\n') {
            // In a string CRLF means LF, so after another CR it has to stay.
            let line = line.strip_suffix('\r').filter(|line| !line.ends_with('\r')).unwrap_or(line);
            self.text.extend([line, "\n"]);
            (self.column, rest) = (0, after);
        }
        self.text.push_str(rest);
        self.column += rest.chars().count();
    }

    fn newline(&mut self, indent: usize, is_blank: bool) {
        if !self.text.is_empty() {
            self.text.push_str(if is_blank { "\n\n" } else { "\n" });
        }
        self.text.extend(std::iter::repeat_n(' ', indent));
        (self.column, self.indent) = (indent, indent);
    }
}
