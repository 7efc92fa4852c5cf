//! What the tree nests but a reader sees as a row: operators, method calls, and the branches of `if` and `try`.

use bide_syntax::Kind;

use super::Layout;
use crate::document::{Group, Rule};
use crate::outline::Node;

/// The longest name that does not reach past the dots below it.
const SHORT_NAME: usize = 4;

impl Layout<'_, '_> {
    /// Breaks after an operator where the author did, or where its right side does not fit.
    pub(super) fn operators(&mut self, node: &Node) {
        let mut parts = Vec::new();
        flatten_operators(node, &mut parts);
        let anchor = self.out.begin(Rule::Never);
        let levels = usize::from(node.kind == Kind::BinaryExpr);
        // A pattern may start with `|`.
        let (head, links) = parts.split_at(2 - parts.len() % 2);
        for (index, part) in head.iter().enumerate() {
            if index > 0 {
                self.fixed(part.first, " ", 1);
            }
            self.node(part);
        }
        for [operator, operand] in links.as_chunks().0 {
            self.fixed(operator.first, " ", 1);
            self.token(operator.first);
            let before = self.gap_before(operator.first);
            let is_forced = self.gap_before(operand.first).has_newline || before.has_newline && !before.has_comments();
            let group = self.begin(operand.first, is_forced, Rule::FirstLine);
            self.line(operand.first, group, " ", anchor, levels);
            self.node(operand);
            self.end(group, operand.last);
        }
    }

    /// Fields, calls and indices. Two or more method calls that do not fit get a line each.
    pub(super) fn postfix(&mut self, node: &Node) {
        let (mut base, mut links) = (node, Vec::new());
        while matches!(base.kind, Kind::FieldExpr | Kind::CallExpr | Kind::IndexExpr) {
            links.push(base);
            base = &base.children[0];
        }
        links.reverse();
        let is_call = |index: usize| links.get(index).is_some_and(|link| link.kind == Kind::CallExpr);
        let is_method = |index: usize| {
            let has_types = links.get(index + 1).is_some_and(|link| link.kind == Kind::IndexExpr);
            links[index].kind == Kind::FieldExpr && is_call(index + 1 + usize::from(has_types))
        };
        let is_broken_at =
            |link: &Node| link.kind == Kind::FieldExpr && self.gap_before(link.children[1].first).has_newline;
        let is_forced = links.iter().any(|link| is_broken_at(link));
        let rule =
            if (0..links.len()).filter(|&index| is_method(index)).count() > 1 { Rule::FirstLine } else { Rule::Never };
        let group = self.begin(node.first, is_forced, rule);

        self.node(base);
        let name = self.tokens[base.first].text;
        let mut stays =
            base.kind == Kind::NameExpr && (name.len() <= SHORT_NAME || name.starts_with(char::is_uppercase));
        for (index, link) in links.iter().enumerate() {
            let first = link.children[1].first;
            if let [_, _, member] = link.children.as_slice() {
                if self.gap_before(first).has_newline || (is_method(index) && !stays) {
                    self.line(first, group, self.tight(first), group, 1);
                } else {
                    self.text(self.tight(first));
                }
                self.token(first);
                self.fixed(member.first, "", 1);
                self.token(member.first);
                stays = false;
            } else {
                self.fixed(first, "", 1);
                self.node(&link.children[1]);
                stays &= link.kind == Kind::IndexExpr;
            }
        }
        self.end(group, node.last);
    }

    /// The blocks on one line break together, and all that follow break with them. `else`, `catch` or `finally` may
    /// start a line after a block that is on one line.
    pub(super) fn branches(&mut self, node: &Node) {
        let anchor = self.out.begin(Rule::Never);
        let mut parts = Vec::new();
        flatten_branches(node, &mut parts);
        let mut latest: Option<Group> = None;
        let mut row = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let is_branch = matches!(part.kind, Kind::Else | Kind::Catch | Kind::Finally);
            match latest {
                Some(block) if is_branch && self.gap_before(part.first).has_newline => {
                    self.end_row(&mut row);
                    let group = self.out.begin(Rule::Unless(block));
                    self.line(part.first, group, " ", anchor, 0);
                }
                _ if index > 0 => self.between(node.kind, parts[index - 1], part),
                _ => {}
            }
            if part.kind == Kind::Block {
                latest = Some(self.brackets(Kind::Block, &part.children[0], Some(anchor), latest));
                row.extend(latest);
            } else {
                self.node(part);
            }
        }
        self.end_row(&mut row);
        self.tail = None;
    }

    fn end_row(&mut self, blocks: &mut Vec<Group>) {
        for block in blocks.drain(..) {
            self.out.end(block, self.out.position());
        }
    }
}

/// Operands and operators in turn. A left side needs no group of its own, but a right side does, except after `??`.
fn flatten_operators<'n>(node: &'n Node, parts: &mut Vec<&'n Node>) {
    let is_coalesce = |node: &Node| node.children[1].kind == Kind::QuestionQuestion;
    for (index, child) in node.children.iter().enumerate() {
        if child.kind == Kind::BinaryExpr && (index == 0 || is_coalesce(child) && is_coalesce(node)) {
            flatten_operators(child, parts);
        } else {
            parts.push(child);
        }
    }
}

fn flatten_branches<'n>(node: &'n Node, parts: &mut Vec<&'n Node>) {
    for child in &node.children {
        let follows_else = parts.last().is_some_and(|part| part.kind == Kind::Else);
        if child.kind == Kind::CatchClause || (child.kind == Kind::IfExpr && follows_else) {
            flatten_branches(child, parts);
        } else {
            parts.push(child);
        }
    }
}
