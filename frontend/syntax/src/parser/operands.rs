//! What operators apply to: names, groups, struct literals, closures and jumps.

use super::{Mark, Parser};
use crate::ast::*;
use crate::{Help, Kind};

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Expr {
        let (mark, next) = (self.mark(), self.ahead(1));
        match self.token.kind {
            Kind::Ident if next.kind == Kind::Yield && !next.breaks && self.at_word("init") => {
                self.bump_as(Kind::Contextual);
                self.bump();
                self.expr_node(mark, Kind::YieldExpr, ExprKind::InitYield)
            }
            _ if self.at_block_like() => self.block_like(),
            _ if self.at_type_operand() => {
                let ty = self.ty();
                Expr { span: ty.span, kind: ExprKind::Type(Box::new(ty)) }
            }
            Kind::Ident => {
                let name = self.take_name().name;
                self.expr_node(mark, Kind::NameExpr, ExprKind::Name(name))
            }
            _ if self.at_literal() => self.literal(),
            Kind::FormatStart => self.format(),
            Kind::LParen => self.parentheses(),
            Kind::LBracket => self.collection(),
            Kind::Pipe | Kind::PipePipe => self.closure(),
            Kind::Async | Kind::Spawn => self.start(),
            Kind::Return | Kind::Throw | Kind::Break | Kind::Continue => self.jump(),
            Kind::Yield => self.yield_expr(),
            Kind::At if self.text_of(next) == "frame" => self.current_frame(),
            _ => {
                self.not_an_expr();
                self.error_expr(mark)
            }
        }
    }

    /// Whether something that can only be a type starts here, where a type may stand for an expression.
    pub(super) fn at_type_operand(&self) -> bool {
        let is_frame_type = || self.at(Kind::At) && self.text_of(self.ahead(1)) != "frame";
        self.context.in_index
            && (self.at(Kind::Underscore) || is_frame_type() || self.at_dyn() || self.at_function_type())
    }

    /// A list or a map. Its first element says which.
    fn collection(&mut self) -> Expr {
        let mark = self.mark();
        if self.ahead(1).kind == Kind::Colon && self.ahead(2).kind == Kind::RBracket {
            (0..3).for_each(|_| _ = self.bump());
            return self.expr_node(mark, Kind::ListExpr, ExprKind::Map(Vec::new()));
        }
        let (mut items, mut entries) = (Vec::new(), Vec::new());
        self.list(Kind::LBracket, |parser| {
            let (mark, first) = (parser.mark(), parser.expr());
            if entries.is_empty() && !(items.is_empty() && parser.at(Kind::Colon)) {
                return items.push(first);
            }
            if !parser.eat(Kind::Colon) {
                parser.fail(parser.expectation("`:`").help("every entry of a map is written `key: value`"));
            }
            entries.push((first, parser.expr()));
            parser.finish(mark, Kind::MapEntry);
        });
        items.shrink_to_fit();
        let kind = if entries.is_empty() { ExprKind::List(items) } else { ExprKind::Map(entries) };
        self.expr_node(mark, Kind::ListExpr, kind)
    }

    pub(super) fn starts_expr(&self, kind: Kind) -> bool {
        use Kind::*;
        match kind {
            LBrace => !self.context.in_head,
            Else | Catch | Finally | In | Let | Var | Defer => false,
            Ident | Int | Float | Char | Byte | Str | RawStr | ByteStr | RawByteStr | FormatStart | Invalid => true,
            LParen | LBracket | Pipe | PipePipe | Minus | Bang | Star | Amp | At => true,
            _ => kind.is_keyword(),
        }
    }

    fn parentheses(&mut self) -> Expr {
        let mark = self.mark();
        let context = super::Context { in_head: false, ..self.context };
        let mut parts = self.list(Kind::LParen, |parser| parser.within(context, Self::expr));
        if self.is_parenthesised(parts.len()) {
            return self.expr_node(mark, Kind::ParenExpr, ExprKind::Paren(Box::new(parts.remove(0))));
        }
        self.expr_node(mark, Kind::TupleExpr, ExprKind::Tuple(parts))
    }

    /// The path of the struct literal that the `{` after `expr` opens, if it opens one.
    pub(super) fn struct_path(&self, expr: &Expr) -> Option<Path> {
        if !self.context.in_head {
            return expr.to_path();
        }
        let is_field = |after| after == Kind::Comma || (after == Kind::Colon && !self.is_label(1));
        if self.ahead(1).kind != Kind::Ident || !is_field(self.ahead(2).kind) {
            return None;
        }
        // `match x { a, …` and `if x { a: …` are not valid either, but only a type has a capital.
        expr.to_path().filter(|path| path.names.last().is_some_and(|last| last.name.starts_with(char::is_uppercase)))
    }

    pub(super) fn struct_literal(&mut self, mark: Mark, path: Path) -> Expr {
        let list = self.mark();
        let (mut fields, mut base) = (Vec::new(), None::<Box<Expr>>);
        self.list(Kind::LBrace, |parser| {
            if let Some(base) = &base {
                parser.mistake(base.span, "`..` and its value must come last", "move them after the fields");
            }
            let mark = parser.mark();
            if parser.eat(Kind::DotDot) {
                base = Some(Box::new(parser.expr()));
                parser.finish(mark, Kind::RangeExpr);
                return;
            }
            let name = parser.member_name("the name of a field");
            if parser.at(Kind::Eq) {
                let help = Help::replace(format!("write `{}: …`", name.name), name.span.after().to(parser.here()), ":");
                parser.mistake(parser.here(), "a field's value follows `:`", help);
            }
            let value = if parser.eat(Kind::Colon) || parser.eat(Kind::Eq) {
                parser.expr()
            } else {
                Expr { kind: ExprKind::Name(name.name.clone()), span: name.span }
            };
            parser.finish(mark, Kind::FieldValue);
            fields.push((name, value));
        });
        fields.shrink_to_fit();
        self.finish(list, Kind::FieldValues);
        if self.context.in_head {
            let (whole, message) = (
                self.span_from(mark),
                "a struct literal in the head of `if`, `while`, `for` or `match` needs parentheses",
            );
            let help = Help::replace("put `(` before it and `)` after its `}`", whole.before(), "(");
            self.mistake(path.span, message, help.edit(whole.after(), ")"));
        }
        self.expr_node(mark, Kind::StructExpr, ExprKind::Struct { path, fields, base })
    }

    fn closure(&mut self) -> Expr {
        let mark = self.mark();
        let mut params = Vec::new();
        if !self.eat(Kind::PipePipe) {
            self.bump();
            while !self.at(Kind::Pipe) {
                let param = self.mark();
                params.push(ClosureParam { mode: self.mode(), pattern: self.single_pattern(), ty: self.annotation() });
                self.finish(param, Kind::Param);
                if !self.eat(Kind::Comma) {
                    break;
                }
            }
            self.expect(Kind::Pipe);
        }
        self.finish(mark, Kind::ClosureParams);
        let result = self.result_type();
        let body = self.expr_or_assignment();
        self.expr_node(mark, Kind::Closure, ExprKind::Closure(Box::new(Closure { params, result, body })))
    }

    fn jump(&mut self) -> Expr {
        let (mark, keyword) = (self.mark(), self.token.kind);
        self.bump();
        let has_name = self.continues_with(Kind::Ident);
        let kind = match keyword {
            Kind::Return => ExprKind::Return(self.optional_value()),
            Kind::Throw => ExprKind::Throw(Box::new(self.expr())),
            Kind::Continue => ExprKind::Continue { label: has_name.then(|| self.take_name()) },
            _ => {
                let has_label = has_name && self.labels.iter().any(|label| label == self.text_of(self.token));
                ExprKind::Break { label: has_label.then(|| self.take_name()), value: self.optional_value() }
            }
        };
        self.expr_node(mark, Kind::JumpExpr, kind)
    }

    fn optional_value(&mut self) -> Option<Box<Expr>> {
        (!self.token.breaks && self.starts_expr(self.token.kind)).then(|| Box::new(self.expr()))
    }

    fn yield_expr(&mut self) -> Expr {
        let mark = self.mark();
        self.bump();
        let kind = if self.continues_with(Kind::Return) {
            self.bump();
            if let Some(value) = self.optional_value() {
                self.mistake(value.span, "`yield return` takes no value", "`yield` the value first");
            }
            ExprKind::YieldReturn
        } else if self.at_foreach() {
            self.bump_as(Kind::Contextual);
            ExprKind::YieldForeach(Box::new(self.expr()))
        } else {
            ExprKind::Yield(self.optional_value())
        };
        self.expr_node(mark, Kind::YieldExpr, kind)
    }

    /// `yield foreach - 1` and `yield foreach[0]` use a variable of that name.
    fn at_foreach(&self) -> bool {
        let next = self.ahead(1);
        let is_operator = super::exprs::infix(next.kind).is_some();
        let is_index = next.kind == Kind::LBracket && next.start == self.token.end;
        let has_operand = !next.breaks && self.starts_expr(next.kind) && !is_operator && !is_index;
        self.at_word("foreach") && !self.token.breaks && has_operand
    }

    fn current_frame(&mut self) -> Expr {
        let mark = self.mark();
        self.bump();
        self.bump_as(Kind::Contextual);
        if !self.at(Kind::LParen) || !self.list(Kind::LParen, Self::expr).is_empty() {
            self.mistake(self.span_from(mark), "`@frame` is called with no arguments", "write `@frame()`");
        }
        self.expr_node(mark, Kind::FrameExpr, ExprKind::CurrentFrame)
    }
}
