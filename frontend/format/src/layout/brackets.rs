//! What stands between brackets: bodies, whose elements a newline parts, and lists, which keep their commas.

use bide_syntax::Kind;

use super::{Layout, Place, Tail};
use crate::document::{Group, Line, Piece, Rule};
use crate::outline::Node;

impl Layout<'_, '_> {
    /// `owner` is the node that holds the brackets. A body breaks if `leader` does.
    pub(super) fn brackets(&mut self, owner: Kind, node: &Node, anchor: Option<Group>, leader: Option<Group>) -> Group {
        use Kind::*;
        let is_body = matches!(owner, Block | Arms | Fields | Variants | Methods);
        let group = if is_body { self.begin_body(owner, node, leader) } else { self.begin_list(owner, node) };
        let flat = if node.kind == LBrace { " " } else { "" };
        let line = Line { group, flat, anchor: anchor.unwrap_or(group), levels: 1, is_blank: false };
        self.token(node.first);
        let position = self.out.position();
        if let Some(first) = node.children.first() {
            self.gap(first.first, line, Place::First);
            if is_body { self.body(owner, node, line) } else { self.list(owner, node, line) }
        }
        if !node.children.is_empty() || self.gap_before(node.last).has_comments() {
            self.gap(node.last, Line { levels: 0, ..line }, Place::Last { levels: 1 });
        }
        self.token(node.last);

        self.out.end(group, self.out.position());
        match (owner, node.children.as_slice()) {
            (_, []) => {}
            (Block | Arms | FieldValues | ListExpr, _) => {
                self.tail = Some(Tail { position, last: node.last, is_in_call: false })
            }
            (Args, [others @ .., last]) => {
                let tail = self.tail.filter(|tail| tail.last == last.last && (others.is_empty() || !tail.is_in_call));
                self.tail = tail.map(|tail| Tail { last: node.last, is_in_call: true, ..tail });
                self.end(group, node.last);
            }
            _ => {}
        }
        group
    }

    fn begin_body(&mut self, owner: Kind, node: &Node, leader: Option<Group>) -> Group {
        let is_forced = match node.children.len() {
            0 => self.gap_before(node.last).has_comments(),
            2.. if owner == Kind::Methods => true,
            _ => gaps(node).any(|index| self.gap_before(index).has_newline),
        };
        self.begin(node.first, is_forced, Rule::OneLine(leader))
    }

    fn body(&mut self, owner: Kind, node: &Node, line: Line) {
        let (separator, flat) = if matches!(owner, Kind::Block | Kind::Methods) { (";", "; ") } else { (",", ", ") };
        for (index, element) in node.children.iter().enumerate() {
            if index > 0 && self.would_run_on(element.first) {
                self.text(separator);
                self.gap(element.first, line, Place::Between);
            } else if index > 0 {
                self.gap(element.first, Line { flat, ..line }, Place::Between);
            }
            self.element(element);
        }
    }

    /// Whether the element that starts at `index` needs more than a newline to part it from the one before.
    fn would_run_on(&self, index: usize) -> bool {
        let token = &self.tokens[index];
        match self.tokens[index - 1].kind {
            Kind::DotDot => token.gap.has_separator,
            Kind::Suspend => token.kind == Kind::LBrace,
            _ => false,
        }
    }

    fn begin_list(&mut self, owner: Kind, node: &Node) -> Group {
        use Kind::*;
        let is_forced = self.is_opened(node) || gaps(node).any(|index| self.gap_before(index).has_comments());
        // Something beside these is always a better place to break.
        let is_small = matches!(owner, Generics | TypeArgs | TupleType | FunctionType | FrameType | Attribute)
            || owner == ParenExpr
            || is_index(owner, node);
        self.begin(node.first, is_forced, if is_small { Rule::Never } else { Rule::FirstLine })
    }

    /// Whether the author broke the line after the opener.
    fn is_opened(&self, node: &Node) -> bool {
        node.children.first().is_some_and(|first| self.gap_before(first.first).has_newline)
    }

    /// A broken list has one element a line, unless it is a table: the author's rows, or a run of literals.
    fn list(&mut self, owner: Kind, node: &Node, line: Line) {
        let has_rows = self.is_opened(node) && owner != Kind::Params;
        let is_table = has_rows || (owner == Kind::ListExpr && node.children.iter().all(is_literal));
        for (index, element) in node.children.iter().enumerate() {
            let mut row = None;
            if index > 0 {
                self.text(",");
                let starts_row = has_rows && self.gap_before(element.first).has_newline;
                row = is_table.then(|| self.begin(element.first, starts_row, Rule::FirstLine));
                self.gap(element.first, Line { group: row.unwrap_or(line.group), flat: " ", ..line }, Place::Between);
            }
            self.element(element);
            if let Some(row) = row {
                self.out.end(row, self.out.position());
            }
        }
        let is_single = node.children.len() == 1;
        match owner {
            // Here the comma is what makes a tuple.
            Kind::ParenExpr | Kind::TupleExpr | Kind::TupleType | Kind::TuplePattern if is_single => {
                self.text(if self.gap_before(node.last).has_separator { "," } else { "" });
            }
            // This is the empty map.
            Kind::ListExpr if is_single && node.children[0].kind == Kind::Colon => {}
            _ if self.is_held(node.last) || (is_single && is_index(owner, node)) => {}
            _ => self.out.push(Piece::Comma(line.group)),
        }
    }
}

/// The tokens that start the elements, and the closer.
fn gaps(node: &Node) -> impl Iterator<Item = usize> {
    node.children.iter().map(|element| element.first).chain([node.last])
}

fn is_index(owner: Kind, node: &Node) -> bool {
    owner == Kind::Args && node.kind == Kind::LBracket
}

fn is_literal(node: &Node) -> bool {
    node.kind == Kind::Literal || (node.kind == Kind::PrefixExpr && node.children.last().is_some_and(is_literal))
}
