//! Blocks, statements, and the expressions that end with a block.

use super::{Context, Mark, Parser};
use crate::ast::*;
use crate::{Diagnostic, Help, Kind, Span};

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Block {
        let mark = self.mark();
        if !self.at(Kind::LBrace) {
            self.missing_block();
        }
        let mut stmts = self.sequence(Kind::LBrace, Kind::Semicolon, Self::stmt);
        let tail = match stmts.pop_if(|last| matches!(last.kind, StmtKind::Expr(_))) {
            Some(Stmt { kind: StmtKind::Expr(tail), .. }) => Some(Box::new(tail)),
            _ => None,
        };
        stmts.shrink_to_fit();
        Block { stmts, tail, span: self.finish(mark, Kind::Block) }
    }

    pub(super) fn block_expr(&mut self) -> Expr {
        let block = self.block();
        Expr { span: block.span, kind: ExprKind::Block(block) }
    }

    /// Also says whether the statement needs no separator.
    fn stmt(&mut self) -> (Stmt, bool) {
        let mark = self.mark();
        match self.token.kind {
            Kind::Let | Kind::Var => (self.let_stmt(), false),
            Kind::Defer => {
                self.bump();
                let kind = StmtKind::Defer(self.nested(Self::block));
                (Stmt { kind, span: self.finish(mark, Kind::DeferStmt) }, !self.recovering)
            }
            _ => {
                let (expr, is_complete) =
                    if self.statement_habit() { (self.error_expr(mark), false) } else { self.statement_expr() };
                (Stmt { span: expr.span, kind: StmtKind::Expr(expr) }, is_complete && !self.recovering)
            }
        }
    }

    fn let_stmt(&mut self) -> Stmt {
        let mark = self.mark();
        let mut mutable = self.at(Kind::Var);
        self.bump();
        if self.eat(Kind::Mut) {
            let span = self.span_from(mark);
            self.mistake(span, "a variable that changes is declared with `var`", Help::write(span, "var"));
            mutable = true;
        }
        let (pattern, ty) = (self.pattern(), self.annotation());
        let kind =
            StmtKind::Let { mutable, pattern: Box::new(pattern), ty: ty.map(Box::new), value: self.initialiser() };
        if self.at_else() {
            let error = Diagnostic::error(self.here(), "Bide has no `let … else`");
            self.fail(error.help("for an option write `let x = option ?? return`; otherwise use `match`"));
        }
        Stmt { kind, span: self.finish(mark, Kind::LetStmt) }
    }

    pub(super) fn initialiser(&mut self) -> Expr {
        if self.eat(Kind::Eq) {
            return self.expr();
        }
        self.missing_initialiser();
        self.error_expr(self.mark())
    }

    pub(super) fn at_block_like(&self) -> bool {
        use Kind::*;
        match self.token.kind {
            LBrace | If | Match | Loop | While | For | Try | Select | Suspend | Shield | Blocking | Unsafe => true,
            _ => self.is_label(0),
        }
    }

    pub(super) fn is_label(&self, ahead: usize) -> bool {
        self.ahead(ahead + 1).kind == Kind::Colon
            && self.ahead(ahead).kind == Kind::Ident
            && matches!(self.ahead(ahead + 2).kind, Kind::Loop | Kind::While | Kind::For)
    }

    pub(super) fn block_like(&mut self) -> Expr {
        let mark = self.mark();
        let wrap = match self.token.kind {
            Kind::LBrace => return self.braced_data().unwrap_or_else(|| self.block_expr()),
            Kind::If => return self.if_expr(),
            Kind::Match => return self.match_expr(),
            Kind::Try => return self.try_expr(),
            Kind::Select => return self.select(),
            Kind::Suspend => ExprKind::Suspend,
            Kind::Shield => ExprKind::Shield,
            Kind::Blocking => ExprKind::Blocking,
            Kind::Unsafe => ExprKind::Unsafe,
            _ => return self.loop_expr(),
        };
        let may_be_bare = self.at(Kind::Suspend);
        let span = self.bump();
        let is_bare = may_be_bare && !self.at(Kind::LBrace);
        let block = if is_bare { Block { stmts: Vec::new(), tail: None, span } } else { self.block() };
        self.expr_node(mark, Kind::KeywordBlockExpr, wrap(block))
    }

    fn head(&mut self) -> Expr {
        self.within(Context { in_head: true, in_index: false }, Self::expr)
    }

    fn condition(&mut self) -> Box<Condition> {
        let mark = self.mark();
        if self.eat(Kind::Let) {
            let pattern = self.pattern();
            self.expect(Kind::Eq);
            let (mutable, value) = (self.eat(Kind::Mut), self.head());
            if let ExprKind::Binary { op: BinaryOp::And, op_span, .. } = value.kind
                && matches!(pattern.kind, PatternKind::Variant { .. } | PatternKind::Struct { .. })
            {
                let help = "test the rest in an `if` inside the block, or use `match` with a guard";
                self.mistake(op_span, "a `let` condition cannot be joined with `&&`", help);
            }
            self.finish(mark, Kind::LetCondition);
            return Box::new(Condition::Let { pattern, mutable, value });
        }
        let condition = self.head();
        if matches!(condition.kind, ExprKind::Block(_)) && !self.at(Kind::LBrace) {
            let error = Diagnostic::error(self.span_of(self.tokens[mark.0]), "expected a condition, found `{`");
            self.fail(error.help("write a condition before the block; `loop { … }` repeats without one"));
        }
        Box::new(Condition::Expr(condition))
    }

    /// `else =>` starts the last arm of a `select`.
    fn at_else(&self) -> bool {
        self.at(Kind::Else) && self.ahead(1).kind != Kind::FatArrow
    }

    fn if_expr(&mut self) -> Expr {
        let mark = self.mark();
        self.bump();
        let (condition, then) = (self.condition(), self.block());
        let otherwise = if self.at_else() {
            self.bump();
            Some(if self.at(Kind::If) { self.right_link(Self::if_expr) } else { self.block_expr() })
        } else {
            self.elif_habit().then(|| self.right_link(Self::if_expr))
        };
        self.expr_node(mark, Kind::IfExpr, ExprKind::If { condition, then, otherwise: otherwise.map(Box::new) })
    }

    fn loop_expr(&mut self) -> Expr {
        let (mark, outer_labels) = (self.mark(), self.labels.len());
        let label = self.at(Kind::Ident).then(|| self.take_name());
        if let Some(label) = &label {
            self.labels.push(label.name.clone());
            self.bump();
        }
        let keyword = self.token.kind;
        self.bump();
        let (node, kind) = match keyword {
            Kind::Loop => (Kind::LoopExpr, ExprKind::Loop { label, body: self.block() }),
            Kind::While => {
                (Kind::WhileExpr, ExprKind::While { label, condition: self.condition(), body: self.block() })
            }
            _ => (Kind::ForExpr, self.for_loop(label)),
        };
        self.labels.truncate(outer_labels);
        self.expr_node(mark, node, kind)
    }

    fn for_loop(&mut self, label: Option<Ident>) -> ExprKind {
        self.for_habits();
        let (mark, pattern) = (self.mark(), self.pattern());
        if !self.eat(Kind::In) {
            self.missing_in(mark);
            self.skip_until(|parser| parser.at(Kind::LBrace) || parser.token.breaks);
            self.block();
            return ExprKind::Error;
        }
        let mutable = self.eat(Kind::Mut);
        ExprKind::For(Box::new(For { label, pattern, mutable, source: self.head(), body: self.block() }))
    }

    fn match_expr(&mut self) -> Expr {
        let mark = self.mark();
        self.bump();
        let (mutable, subject) = (self.eat(Kind::Mut), Box::new(self.head()));
        let arms = self.arms(|parser| {
            let mark = parser.mark();
            let (pattern, guard) = (parser.pattern(), parser.guard());
            let (body, is_complete) = parser.arm_body();
            parser.finish(mark, Kind::Arm);
            (Arm { pattern, guard, body }, is_complete)
        });
        self.expr_node(mark, Kind::MatchExpr, ExprKind::Match { mutable, subject, arms })
    }

    fn arms<T>(&mut self, arm: impl FnMut(&mut Self) -> (T, bool)) -> Vec<T> {
        let mark = self.mark();
        let arms = self.sequence(Kind::LBrace, Kind::Comma, arm);
        self.finish(mark, Kind::Arms);
        arms
    }

    fn guard(&mut self) -> Option<Expr> {
        self.eat(Kind::If).then(|| self.expr())
    }

    /// From the `=>`. Also says whether the arm needs no separator.
    fn arm_body(&mut self) -> (Expr, bool) {
        if !self.eat(Kind::FatArrow) && !self.missing_arrow() {
            return (self.error_expr(self.mark()), false);
        }
        let (body, is_complete) = self.statement_expr();
        (body, is_complete && !self.recovering && !self.at(Kind::Semicolon))
    }

    fn try_expr(&mut self) -> Expr {
        let mark = self.mark();
        let keyword = self.bump();
        let body = self.block();
        let mut catches = Vec::new();
        while self.at_catch() {
            catches.push(self.catch());
        }
        let finally = self.eat(Kind::Finally).then(|| self.block());
        if catches.is_empty() && finally.is_none() {
            let help = "add `catch e { … }`, or remove `try`: an error passes to the caller by itself";
            self.mistake(keyword, "`try` needs a `catch` or a `finally`", help);
        }
        self.expr_node(mark, Kind::TryExpr, ExprKind::Try(Box::new(Try { body, catches, finally })))
    }

    fn catch(&mut self) -> Catch {
        let mark = self.mark();
        self.bump();
        self.catch_habits();
        let binding =
            (!self.at(Kind::LBrace) && !self.eat(Kind::Underscore)).then(|| self.name("a name for the error"));
        let mut types: Vec<Type> = self.annotation().into_iter().collect();
        while !types.is_empty() && self.eat(Kind::Pipe) {
            types.push(self.ty());
        }
        Catch { binding, types, body: self.block(), span: self.finish(mark, Kind::CatchClause) }
    }

    fn select(&mut self) -> Expr {
        let mark = self.mark();
        self.bump();
        let (mut arms, mut otherwise) = (Vec::new(), None::<(Span, Expr)>);
        self.arms(|parser| {
            if let Some((span, _)) = otherwise {
                parser.mistake(span, "the `else` arm of a `select` must be its last", "move it to the end");
            }
            let mark = parser.mark();
            if !parser.at(Kind::Else) {
                let (arm, is_complete) = parser.select_arm(mark);
                arms.push(arm);
                return ((), is_complete);
            }
            let keyword = parser.bump();
            let (body, is_complete) = parser.arm_body();
            parser.finish(mark, Kind::SelectArm);
            otherwise = Some((keyword, body));
            ((), is_complete)
        });
        let otherwise = otherwise.map(|(_, body)| Box::new(body));
        self.expr_node(mark, Kind::SelectExpr, ExprKind::Select { arms, otherwise })
    }

    fn select_arm(&mut self, mark: Mark) -> (SelectArm, bool) {
        let pattern = self.at_select_binding().then(|| {
            let pattern = self.pattern();
            self.expect(Kind::Eq);
            pattern
        });
        let mut operation = self.expr();
        if !matches!(operation.kind, ExprKind::Call { .. } | ExprKind::Await(_) | ExprKind::Error) {
            let help = "write `value = call() => …`, `value = await frame => …` or `else => …`";
            self.mistake(operation.span, "an arm of a `select` waits for a call or an `await`", help);
            operation.kind = ExprKind::Error;
        }
        let guard = self.guard();
        let (body, is_complete) = self.arm_body();
        (SelectArm { pattern, operation, guard, body, span: self.finish(mark, Kind::SelectArm) }, is_complete)
    }

    /// Whether an `=` follows what could be a pattern.
    fn at_select_binding(&self) -> bool {
        let mut depth = 0;
        for (index, token) in self.tokens[self.position..].iter().enumerate() {
            match token.kind {
                // No pattern holds a `select`, so nested ones are not scanned again and again.
                Kind::FatArrow | Kind::Select => return false,
                kind if depth == 0 && (kind.is_closer() || (index > 0 && token.breaks)) => return false,
                Kind::Comma | Kind::If | Kind::Pipe | Kind::PipePipe if depth == 0 => return false,
                Kind::Eq if depth == 0 => return true,
                kind => depth += i32::from(kind.closer().is_some()) - i32::from(kind.is_closer()),
            }
        }
        false
    }
}
