//! Turns the outline into a document: spaces, comments, and the places where a line may break.
//!
//! A node writes the gaps between its children, never the one before itself. A comment may stand in any gap: the line
//! break after it was there in the source too, so it is legal.

mod brackets;
mod chains;

use bide_syntax::Kind;

use crate::document::{Document, Group, Line, Piece, Rule};
use crate::outline::{Gap, Node, Token};

pub(crate) fn lay_out<'a>(tokens: &[Token<'a>], root: &Node) -> Document<'a> {
    let mut layout = Layout { tokens, out: Document::new(), element: Group::FILE, tail: None };
    let line = Line { group: Group::FILE, flat: "; ", anchor: Group::FILE, levels: 0, is_blank: false };
    for item in &root.children {
        layout.gap(item.first, line, Place::Between);
        layout.element(item);
    }
    layout.gap(tokens.len() - 1, line, Place::Last { levels: 0 });
    layout.out
}

struct Layout<'t, 'a> {
    tokens: &'t [Token<'a>],
    out: Document<'a>,
    /// Begins with the innermost statement or element of a list.
    element: Group,
    tail: Option<Tail>,
}

/// The latest block or literal, which can open up without breaking the call or chain that it ends.
#[derive(Clone, Copy)]
struct Tail {
    /// In the document, just after its opener.
    position: usize,
    /// The token with which it ends.
    last: usize,
    /// It ends the arguments of a call, whose closer is now `last`.
    is_in_call: bool,
}

/// Where a gap is, which decides what becomes of blank lines.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Within,
    First,
    Between,
    /// Before a closer, with the indentation of the comments.
    Last {
        levels: usize,
    },
}

impl<'t, 'a> Layout<'t, 'a> {
    fn element(&mut self, node: &Node) {
        let outer = std::mem::replace(&mut self.element, self.out.begin(Rule::Never));
        self.node(node);
        self.element = outer;
    }

    fn node(&mut self, node: &Node) {
        use Kind::*;
        match node.kind {
            _ if node.children.is_empty() => self.token(node.first),
            IfExpr | TryExpr => self.branches(node),
            BinaryExpr | OrPattern => self.operators(node),
            FieldExpr | CallExpr | IndexExpr => self.postfix(node),
            Function | StructItem | EnumItem | TraitItem | ImplItem | WhileExpr | ForExpr | MatchExpr | Closure => {
                let anchor = self.out.begin(Rule::Never);
                self.children(node, Some(anchor));
            }
            _ => self.children(node, None),
        }
    }

    /// A body is indented from `anchor`, however many lines its head takes.
    fn children(&mut self, node: &Node, anchor: Option<Group>) {
        use Kind::*;
        for (index, child) in node.children.iter().enumerate() {
            if index > 0 {
                self.between(node.kind, &node.children[index - 1], child);
            }
            match child.kind {
                LParen | LBracket | LBrace => drop(self.brackets(node.kind, child, None, None)),
                Block | Arms | Fields | Variants | Methods => {
                    self.brackets(child.kind, &child.children[0], anchor, None);
                }
                _ => self.node(child),
            }
        }
    }

    fn between(&mut self, parent: Kind, before: &Node, after: &Node) {
        use Kind::*;
        let has_newline = self.gap_before(after.first).has_newline;
        let is_listed = parent == Throws && before.kind != Contextual;
        if is_listed || (before.kind, after.kind) == (Param, Param) {
            self.text(",");
        }
        match (before.kind, after.kind) {
            (Attribute, _) if has_newline => self.line(after.first, Group::FILE, " ", self.element, 0),
            (_, Block | Arms | Fields | Variants | Methods) => self.fixed(after.first, " ", 0),
            _ if parent == Arg && before.kind == Eq => self.fixed(after.first, " ", 1),
            _ if matches!(before.kind, Eq | FatArrow) || (parent == AssignExpr && !before.kind.text().is_empty()) => {
                let group = self.begin(after.first, has_newline, Rule::FirstLine);
                self.line(after.first, group, " ", self.element, 1);
            }
            _ if is_spaced(parent, before.kind, after.kind) => self.fixed(after.first, " ", 1),
            _ => self.fixed(after.first, self.tight(after.first), 1),
        }
    }

    /// Nothing, unless that would make a dot part of a number, or part a number from its dot.
    fn tight(&self, index: usize) -> &'static str {
        let (before, token, after) = (&self.tokens[index - 1], &self.tokens[index], &self.tokens[index + 1]);
        let would_merge = match before.kind {
            Kind::Float => before.text.ends_with('.') && token.text.starts_with('.'),
            Kind::Int if token.kind == Kind::Dot && self.tokens[index - 2].kind != Kind::Dot => {
                after.kind == Kind::Int || after.gap.has_comments()
            }
            _ => false,
        };
        if would_merge { " " } else { "" }
    }

    fn gap_before(&self, index: usize) -> &'t Gap<'a> {
        &self.tokens[index].gap
    }

    /// Whether the token must stay on the line of the one before it.
    fn is_held(&self, index: usize) -> bool {
        index > 0 && self.tokens[index].is_pinned && !self.gap_before(index).has_newline
    }

    /// Begins a group at the token `index`.
    fn begin(&mut self, index: usize, is_forced: bool, rule: Rule) -> Group {
        self.out.begin(match rule {
            _ if is_forced => Rule::Always,
            _ if self.tokens[index].is_pinned => Rule::Never,
            rule => rule,
        })
    }

    /// Ends the range of a group whose last token is `last`.
    fn end(&mut self, group: Group, last: usize) {
        let tail = self.tail.filter(|tail| tail.last == last);
        self.out.end(group, tail.map_or(self.out.position(), |tail| tail.position));
    }

    fn text(&mut self, text: &'a str) {
        self.out.push(Piece::Text(text));
    }

    fn token(&mut self, index: usize) {
        self.text(self.tokens[index].text);
    }

    /// A gap that only a comment breaks.
    fn fixed(&mut self, index: usize, flat: &'static str, levels: usize) {
        if self.gap_before(index).has_comments() {
            self.line(index, Group::FILE, flat, self.element, levels);
        } else {
            self.text(flat);
        }
    }

    /// A gap within a statement or element.
    fn line(&mut self, index: usize, group: Group, flat: &'static str, anchor: Group, levels: usize) {
        self.gap(index, Line { group, flat, anchor, levels, is_blank: false }, Place::Within);
    }

    /// Writes the gap before the token `index`: its comments, and `line`.
    fn gap(&mut self, index: usize, line: Line, place: Place) {
        let gap = self.gap_before(index);
        if self.is_held(index) {
            return self.text(line.flat);
        }
        if let Some(comment) = gap.trailing {
            self.out.push(Piece::Trailing(comment));
        }
        let line = if gap.has_comments() { Line { group: Group::FILE, ..line } } else { line };
        let levels = if let Place::Last { levels } = place { levels } else { line.levels };
        let mut keeps_blank = !matches!(place, Place::Within | Place::First);
        for &(is_blank, comment) in &gap.comments {
            self.out.push(Piece::Line(Line { levels, is_blank: is_blank && keeps_blank, ..line }));
            self.text(comment);
            keeps_blank = place != Place::Within;
        }
        let is_blank = gap.ends_blank && keeps_blank && !matches!(place, Place::Last { .. });
        self.out.push(Piece::Line(Line { is_blank, ..line }));
    }
}

/// Whether a space parts two children of `parent`.
fn is_spaced(parent: Kind, before: Kind, after: Kind) -> bool {
    use Kind::*;
    !matches!(
        (parent, before, after),
        (RangeExpr | RangePattern | RestPattern | OptionType, _, _)
            | (_, Dot | At, _)
            | (_, _, Dot | Colon | LParen | Params | Generics | TypeArgs)
            | (PrefixExpr, Minus | Bang | Star, _)
            | (ClosureParams, Pipe, _)
            | (ClosureParams, _, Pipe)
    )
}
