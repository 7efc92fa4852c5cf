//! Patterns.

use super::{Mark, Parser};
use crate::ast::*;
use crate::{Diagnostic, Kind};

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Pattern {
        let mark = self.mark();
        self.eat(Kind::Pipe);
        let first = self.single_pattern();
        if !self.at(Kind::Pipe) {
            return first;
        }
        let mut alternatives = vec![first];
        while self.eat(Kind::Pipe) {
            alternatives.push(self.single_pattern());
        }
        Pattern { kind: PatternKind::Or(alternatives), span: self.finish(mark, Kind::OrPattern) }
    }

    /// One with no `|` outside its brackets.
    pub(super) fn single_pattern(&mut self) -> Pattern {
        self.pattern_prefix_habits();
        let mark = self.mark();
        let (node, kind) = self.nested(|parser| parser.pattern_kind(mark));
        Pattern { kind, span: self.finish(mark, node) }
    }

    fn pattern_kind(&mut self, mark: Mark) -> (Kind, PatternKind) {
        match self.token.kind {
            Kind::Underscore => {
                self.bump();
                (Kind::WildPattern, PatternKind::Wild)
            }
            Kind::LParen => {
                let mut parts = self.subpatterns(Kind::LParen);
                let is_one = self.is_parenthesised(parts.len()) && !matches!(parts[0].kind, PatternKind::Rest(_));
                (Kind::TuplePattern, if is_one { parts.remove(0).kind } else { PatternKind::Tuple(parts) })
            }
            Kind::LBracket => (Kind::ListPattern, PatternKind::List(self.subpatterns(Kind::LBracket))),
            Kind::Ident => self.path_pattern(mark),
            Kind::DotDot | Kind::DotDotEq => self.range_pattern(None),
            _ if self.at_literal() || self.at(Kind::Minus) => {
                let literal = Box::new(self.signed_literal());
                if self.at_range() {
                    return self.range_pattern(Some(literal));
                }
                (Kind::LiteralPattern, PatternKind::Literal(literal))
            }
            _ => {
                self.not_a_pattern();
                (Kind::Error, PatternKind::Error)
            }
        }
    }

    fn path_pattern(&mut self, mark: Mark) -> (Kind, PatternKind) {
        use Kind::*;
        if !matches!(self.ahead(1).kind, Dot | ColonColon | LBracket | LParen | LBrace | DotDot | DotDotEq) {
            return (PathPattern, PatternKind::Name(self.take_name()));
        }
        let mut path = self.path(false);
        if self.continues_with(LParen) {
            (VariantPattern, PatternKind::Variant { path, fields: self.subpatterns(LParen) })
        } else if self.continues_with(LBrace) {
            (StructPattern, self.struct_pattern(path))
        } else if self.at_range() {
            let start = self.constant(mark, path);
            self.range_pattern(Some(Box::new(start)))
        } else if path.names.len() == 1 && path.args.is_empty() {
            (PathPattern, PatternKind::Name(path.names.remove(0)))
        } else {
            (PathPattern, PatternKind::Path(path))
        }
    }

    fn subpatterns(&mut self, opener: Kind) -> Vec<Pattern> {
        let mut has_rest = false;
        self.list(opener, |parser| {
            let is_named = opener == Kind::LBracket && matches!(parser.ahead(1).kind, Kind::Ident | Kind::Underscore);
            let after = parser.ahead(1 + usize::from(is_named)).kind;
            if !parser.at(Kind::DotDot) || !(after == Kind::Comma || after.is_closer()) {
                return parser.pattern();
            }
            let mark = parser.mark();
            parser.bump();
            let name = (is_named && !parser.eat(Kind::Underscore)).then(|| parser.take_name());
            let span = parser.finish(mark, Kind::RestPattern);
            if std::mem::replace(&mut has_rest, true) {
                parser.mistake(span, "`..` may appear only once here", "write `_` for each part that is left out");
                return Pattern { kind: PatternKind::Error, span };
            }
            Pattern { kind: PatternKind::Rest(name), span }
        })
    }

    fn struct_pattern(&mut self, path: Path) -> PatternKind {
        let (mut fields, mut rest) = (Vec::new(), None);
        self.list(Kind::LBrace, |parser| {
            if let Some(span) = rest {
                parser.mistake(span, "`..` must come last", "move it after the other fields");
            }
            let mark = parser.mark();
            if parser.eat(Kind::DotDot) {
                rest = Some(parser.finish(mark, Kind::RestPattern));
                return;
            }
            parser.pattern_prefix_habits();
            let name = parser.member_name("the name of a field");
            let pattern = if parser.eat(Kind::Colon) {
                parser.pattern()
            } else {
                Pattern { kind: PatternKind::Name(name.clone()), span: name.span }
            };
            parser.finish(mark, Kind::FieldPattern);
            fields.push((name, pattern));
        });
        PatternKind::Struct { path, fields, rest: rest.is_some() }
    }

    fn range_pattern(&mut self, start: Option<Box<Expr>>) -> (Kind, PatternKind) {
        let inclusive = self.at(Kind::DotDotEq);
        self.bump();
        self.range_habits();
        let end = if self.at(Kind::Ident) {
            let (mark, path) = (self.mark(), self.path(false));
            Some(self.constant(mark, path))
        } else {
            (self.at_literal() || self.at(Kind::Minus)).then(|| self.signed_literal())
        };
        if end.is_none() && (inclusive || start.is_none()) {
            self.fail(self.expectation("the end of the range").help("write `1..=9`, or `_` to match anything"));
            return (Kind::Error, PatternKind::Error);
        }
        (Kind::RangePattern, PatternKind::Range { start, end: end.map(Box::new), inclusive })
    }

    fn signed_literal(&mut self) -> Expr {
        let mark = self.mark();
        if !self.eat(Kind::Minus) {
            return self.literal();
        }
        if !matches!(self.token.kind, Kind::Int | Kind::Float) {
            self.expected("a number");
            return self.error_expr(mark);
        }
        let number = Box::new(self.literal());
        self.expr_node(mark, Kind::PrefixExpr, ExprKind::Unary(UnaryOp::Neg, number))
    }

    /// The end of a range that is written as a path.
    fn constant(&mut self, mark: Mark, path: Path) -> Expr {
        let whole = self.span_from(mark);
        if !path.args.is_empty() || path.names.len() > 3 {
            self.report(Diagnostic::error(whole, "the end of a range must be a literal or a constant"));
            return Expr { kind: ExprKind::Error, span: whole };
        }
        let first = Expr { kind: ExprKind::Name(path.names[0].name.clone()), span: path.names[0].span };
        path.names.into_iter().skip(1).fold(first, |base, name| Expr {
            span: whole.to(name.span),
            kind: ExprKind::Field { base: Box::new(base), name },
        })
    }
}
