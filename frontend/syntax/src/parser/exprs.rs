//! Operators, by precedence climbing: assignment, infix, prefix and postfix.
//!
//! An operator that starts a line does not continue the expression above it, unless it is `.` or `?.`.

use super::{Context, Mark, Parser};
use crate::ast::*;
use crate::{Diagnostic, Kind};

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Any,
    Range,
    Or,
    And,
    Compare,
    Coalesce,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
}

pub(super) fn infix(kind: Kind) -> Option<(BinaryOp, Level)> {
    Some(match kind {
        Kind::PipePipe => (BinaryOp::Or, Level::Or),
        Kind::AmpAmp => (BinaryOp::And, Level::And),
        Kind::EqEq => (BinaryOp::Eq, Level::Compare),
        Kind::BangEq => (BinaryOp::Ne, Level::Compare),
        Kind::Lt => (BinaryOp::Lt, Level::Compare),
        Kind::Le => (BinaryOp::Le, Level::Compare),
        Kind::Gt => (BinaryOp::Gt, Level::Compare),
        Kind::Ge => (BinaryOp::Ge, Level::Compare),
        Kind::QuestionQuestion => (BinaryOp::Coalesce, Level::Coalesce),
        Kind::Pipe => (BinaryOp::BitOr, Level::BitOr),
        Kind::Caret => (BinaryOp::BitXor, Level::BitXor),
        Kind::Amp => (BinaryOp::BitAnd, Level::BitAnd),
        Kind::Shl => (BinaryOp::Shl, Level::Shift),
        Kind::Shr => (BinaryOp::Shr, Level::Shift),
        Kind::Plus => (BinaryOp::Add, Level::Sum),
        Kind::Minus => (BinaryOp::Sub, Level::Sum),
        Kind::Star => (BinaryOp::Mul, Level::Product),
        Kind::Slash => (BinaryOp::Div, Level::Product),
        Kind::Percent => (BinaryOp::Rem, Level::Product),
        _ => return None,
    })
}

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Expr {
        self.tighter_than(Level::Any)
    }

    pub(super) fn expr_or_assignment(&mut self) -> Expr {
        let mark = self.mark();
        let place = self.expr();
        let op = match self.token.kind {
            _ if self.token.breaks => return place,
            Kind::Eq => None,
            Kind::PlusEq => Some(BinaryOp::Add),
            Kind::MinusEq => Some(BinaryOp::Sub),
            Kind::StarEq => Some(BinaryOp::Mul),
            Kind::SlashEq => Some(BinaryOp::Div),
            Kind::PercentEq => Some(BinaryOp::Rem),
            Kind::AmpEq => Some(BinaryOp::BitAnd),
            Kind::PipeEq => Some(BinaryOp::BitOr),
            Kind::CaretEq => Some(BinaryOp::BitXor),
            Kind::ShlEq => Some(BinaryOp::Shl),
            Kind::ShrEq => Some(BinaryOp::Shr),
            _ => return place,
        };
        let op_span = self.bump();
        let (place, value) = (Box::new(place), Box::new(self.expr()));
        self.expr_node(mark, Kind::AssignExpr, ExprKind::Assign { op, op_span, place, value })
    }

    /// A statement or the body of an arm. Also says whether it ends with a block of its own, and so needs no separator.
    pub(super) fn statement_expr(&mut self) -> (Expr, bool) {
        if !self.at_block_like() {
            let expr = self.expr_or_assignment();
            let is_complete = matches!(expr.kind, ExprKind::NoSuspend(_)) && self.previous().kind == Kind::RBrace;
            return (expr, is_complete);
        }
        self.chain(|parser| {
            let mark = parser.mark();
            let expr = parser.nested(Self::operand);
            let has_value =
                !matches!(expr.kind, ExprKind::While { .. } | ExprKind::For(_) | ExprKind::If { otherwise: None, .. });
            let has_operator = infix(parser.token.kind).is_some() && !parser.token.breaks;
            if !(parser.at(Kind::Dot) || parser.at(Kind::QuestionDot) || has_value && has_operator) {
                return (expr, true);
            }
            let expr = parser.postfix(mark, expr);
            (parser.infix_operators(mark, expr, Level::Any), false)
        })
    }

    fn tighter_than(&mut self, level: Level) -> Expr {
        self.chain(|parser| {
            let mark = parser.mark();
            if level < Level::Range && parser.at_range() {
                return parser.range(mark, None);
            }
            let left = parser.prefixed();
            parser.infix_operators(mark, left, level)
        })
    }

    fn infix_operators(&mut self, mark: Mark, mut left: Expr, floor: Level) -> Expr {
        let mut follows_comparison = false;
        while !self.token.breaks {
            let Some((op, level)) = infix(self.token.kind).filter(|&(_, level)| level > floor) else {
                let is_range = floor < Level::Range && self.at_range();
                return if is_range { self.range(mark, Some(Box::new(left))) } else { left };
            };
            if std::mem::replace(&mut follows_comparison, level == Level::Compare) && level == Level::Compare {
                self.mistake(self.here(), "comparisons cannot be chained", "join two with `&&`: `a < b && b < c`");
            }
            let op_span = self.bump();
            let right = Box::new(match level {
                Level::Coalesce => self.right_link(|parser| parser.tighter_than(Level::Compare)),
                _ => self.tighter_than(level),
            });
            left =
                self.expr_node(mark, Kind::BinaryExpr, ExprKind::Binary { op, op_span, left: Box::new(left), right });
            self.link();
        }
        left
    }

    pub(super) fn at_range(&self) -> bool {
        matches!(self.token.kind, Kind::DotDot | Kind::DotDotEq | Kind::Ellipsis)
    }

    fn range(&mut self, mark: Mark, start: Option<Box<Expr>>) -> Expr {
        let inclusive = self.at(Kind::DotDotEq);
        self.bump();
        self.range_habits();
        // Like any binary operator, `..` lets its right side start on the next line.
        let end = (inclusive || self.starts_expr(self.token.kind)).then(|| Box::new(self.tighter_than(Level::Range)));
        self.expr_node(mark, Kind::RangeExpr, ExprKind::Range { start, end, inclusive })
    }

    fn prefixed(&mut self) -> Expr {
        self.nested(|parser| {
            if matches!(parser.token.kind, Kind::Amp | Kind::AmpAmp) {
                parser.reference_operator();
            }
            parser.move_habit();
            let mark = parser.mark();
            let wrap: fn(Box<Expr>) -> ExprKind = match parser.token.kind {
                Kind::Minus => |operand| ExprKind::Unary(UnaryOp::Neg, operand),
                Kind::Bang => |operand| ExprKind::Unary(UnaryOp::Not, operand),
                Kind::Star => |operand| ExprKind::Unary(UnaryOp::Deref, operand),
                Kind::Await => ExprKind::Await,
                Kind::Resume => ExprKind::Resume,
                Kind::NoSuspend if !parser.at_type_operand() => ExprKind::NoSuspend,
                _ => {
                    let operand = parser.operand();
                    return parser.postfix(mark, operand);
                }
            };
            parser.bump();
            let operand = Box::new(parser.prefixed());
            parser.expr_node(mark, Kind::PrefixExpr, wrap(operand))
        })
    }

    /// `async` or `spawn`, and the block or the outermost call after it.
    pub(super) fn start(&mut self) -> Expr {
        let (mark, keyword) = (self.mark(), self.token.kind);
        self.bump();
        self.move_habit();
        let mut operand = if self.at(Kind::LBrace) { self.block_expr() } else { self.prefixed() };
        if !matches!(operand.kind, ExprKind::Call { .. } | ExprKind::Block(_) | ExprKind::Error) {
            let word = keyword.text();
            let help = format!("write `{word} work(x)` or `{word} {{ … }}`");
            self.mistake(operand.span, format!("`{word}` needs a call or a block"), help);
            operand.kind = ExprKind::Error;
        }
        let wrap = if keyword == Kind::Async { ExprKind::Async } else { ExprKind::Spawn };
        self.expr_node(mark, Kind::PrefixExpr, wrap(Box::new(operand)))
    }

    fn postfix(&mut self, mark: Mark, mut expr: Expr) -> Expr {
        loop {
            expr = match self.token.kind {
                Kind::Dot => self.member(mark, expr),
                Kind::QuestionDot => return self.optional_chain(mark, expr),
                _ if self.token.breaks => return expr,
                Kind::ColonColon => self.member(mark, expr),
                Kind::LParen => self.call(mark, expr),
                Kind::LBracket => self.index(mark, expr),
                Kind::LBrace => match self.struct_path(&expr) {
                    Some(path) => self.struct_literal(mark, path),
                    None => return expr,
                },
                Kind::Question | Kind::QuestionQuestion if self.at_option_type() => self.option_type(mark, &expr),
                Kind::Question | Kind::Bang | Kind::Plus | Kind::Minus | Kind::Lt | Kind::Ident => {
                    if !self.postfix_habit(&expr) {
                        return expr;
                    }
                    self.error_expr(mark)
                }
                _ => return expr,
            };
            self.link();
        }
    }

    /// `?.`, and all the fields, calls and indices after it.
    fn optional_chain(&mut self, mark: Mark, option: Expr) -> Expr {
        let first = self.member(mark, Expr { kind: ExprKind::Present, span: option.span });
        let chain = self.nested(|parser| parser.postfix(mark, first));
        Expr { span: chain.span, kind: ExprKind::OptionalChain { option: Box::new(option), chain: Box::new(chain) } }
    }

    fn member(&mut self, mark: Mark, base: Expr) -> Expr {
        if !self.eat(Kind::QuestionDot) {
            self.eat_dot();
        }
        if self.member_habit() {
            return self.error_expr(mark);
        }
        let base = Box::new(base);
        let kind = match self.token.kind {
            Kind::Ident => ExprKind::Field { base, name: self.take_name() },
            Kind::Int if let Ok(index) = self.text_of(self.token).parse() => {
                ExprKind::TupleField { base, index, index_span: self.bump() }
            }
            _ => {
                self.expected("the name of a field or method");
                ExprKind::Error
            }
        };
        self.expr_node(mark, Kind::FieldExpr, kind)
    }

    fn call(&mut self, mark: Mark, callee: Expr) -> Expr {
        let list = self.mark();
        let args = self.list(Kind::LParen, |parser| {
            parser.argument_habits();
            let mark = parser.mark();
            let mutable = parser.eat(Kind::Mut);
            let value = parser.expr();
            Arg { mutable, value, span: parser.finish(mark, Kind::Arg) }
        });
        self.finish(list, Kind::Args);
        self.expr_node(mark, Kind::CallExpr, ExprKind::Call { callee: Box::new(callee), args })
    }

    fn index(&mut self, mark: Mark, base: Expr) -> Expr {
        let list = self.mark();
        let context = Context { in_index: true, in_head: false };
        let args = self.list(Kind::LBracket, |parser| {
            parser.slice_habit();
            let index = parser.within(context, Self::expr);
            parser.slice_habit();
            index
        });
        let span = self.finish(list, Kind::Args);
        if args.is_empty() {
            self.mistake(span, "expected an index or a type between the brackets", "write `list[i]` or `List[int]`");
            return self.error_expr(mark);
        }
        self.expr_node(mark, Kind::IndexExpr, ExprKind::Index { base: Box::new(base), args })
    }

    /// In `x[T??]` no operand follows the `??`, which tells it from the operator.
    fn at_option_type(&self) -> bool {
        use Kind::*;
        self.context.in_index && matches!(self.ahead(1).kind, RBracket | RParen | Comma | Question | QuestionQuestion)
    }

    fn option_type(&mut self, mark: Mark, inner: &Expr) -> Expr {
        let inner = inner.to_type().unwrap_or_else(|| {
            self.report(Diagnostic::error(inner.span, "expected a type before `?`"));
            Type { kind: TypeKind::Error, span: inner.span }
        });
        let ty = self.options(mark, inner);
        Expr { span: ty.span, kind: ExprKind::Type(Box::new(ty)) }
    }

    pub(super) fn expr_node(&mut self, mark: Mark, node: Kind, kind: ExprKind) -> Expr {
        self.expr_end = self.mark();
        Expr { kind, span: self.finish(mark, node) }
    }

    pub(super) fn error_expr(&mut self, mark: Mark) -> Expr {
        self.expr_node(mark, Kind::Error, ExprKind::Error)
    }
}
