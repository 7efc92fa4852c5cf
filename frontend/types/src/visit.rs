//! Walks over a typed body.

use crate::hir::{
    Body, Call, ExprId, ExprKind, ForSource, ListPattern, LocalId, Pattern, PatternKind, SelectOperation, Stmt, Target,
};

impl Body {
    /// Visits `expr` and every expression inside it, closures included. Each comes before its own parts.
    pub fn walk(&self, expr: ExprId, visit: &mut impl FnMut(ExprId)) {
        visit(expr);
        self.exprs[expr].kind.for_each_child(|child| self.walk(child, visit));
    }

    /// Whether `expr`, or any expression inside it, passes the test.
    pub fn any(&self, expr: ExprId, mut test: impl FnMut(ExprId) -> bool) -> bool {
        let mut found = false;
        self.walk(expr, &mut |inner| found = found || test(inner));
        found
    }

    /// The expression that a place lies in: what remains when its fields and indices are taken off.
    pub fn root(&self, mut place: ExprId) -> ExprId {
        while let ExprKind::Field(base, _) | ExprKind::Index(base, _) = self.exprs[place].kind {
            place = base;
        }
        place
    }

    /// If a place is a variable, or a field of one at any depth: the variable, and the fields that lead from it.
    pub fn field_path(&self, place: ExprId) -> Option<(LocalId, Vec<u32>)> {
        match self.exprs[place].kind {
            ExprKind::Local(local) => Some((local, Vec::new())),
            ExprKind::Field(base, field) => {
                let (local, mut fields) = self.field_path(base)?;
                fields.push(field);
                Some((local, fields))
            }
            _ => None,
        }
    }
}

impl ExprKind {
    /// Visits the expressions directly inside this one, in source order. The literals of patterns are left out.
    pub fn for_each_child(&self, mut visit: impl FnMut(ExprId)) {
        use ExprKind::*;
        match self {
            Int(_) | Float(_) | Bool(_) | Char(_) | Str(_) | Bytes(_) => {}
            Local(_) | Global(_) | Function(_) | Continue(_) | InitYield | Error => {}
            Field(inner, _)
            | Deref(inner)
            | Unary(_, inner)
            | Convert(inner)
            | Loop(inner)
            | Throw(inner)
            | Yield(inner)
            | YieldForeach(inner)
            | Resume(inner)
            | Suspend(inner)
            | Shield(inner)
            | NoSuspend(inner)
            | Blocking(inner) => visit(*inner),
            Index(first, second)
            | Binary(_, first, second)
            | And(first, second)
            | Or(first, second)
            | Assign(first, second)
            | AssignOp(_, first, second)
            | While(first, second) => [*first, *second].into_iter().for_each(visit),
            Closure(closure) => visit(closure.body),
            Tuple(parts) | List(parts) | Format { steps: parts, .. } => parts.iter().copied().for_each(visit),
            Adt { fields, .. } => fields.iter().for_each(|&(_, value)| visit(value)),
            Call(call) | Start(_, call) => call.operands().for_each(visit),
            Block(statements, tail) => statements.iter().map(Stmt::expr).chain(*tail).for_each(visit),
            If(test, then, otherwise) => [*test, *then].into_iter().chain(*otherwise).for_each(visit),
            Match(choice) => {
                visit(choice.subject);
                choice.arms.iter().flat_map(|arm| arm.guard.into_iter().chain([arm.body])).for_each(visit);
            }
            For(each) => each.source.operands().chain([each.body]).for_each(visit),
            Break(_, value) | Return(value) => value.iter().copied().for_each(visit),
            Try { body, catches, finally } => {
                [*body].into_iter().chain(catches.iter().map(|catch| catch.body)).chain(*finally).for_each(visit);
            }
            Select { arms, otherwise } => {
                for arm in arms {
                    let (SelectOperation::Call(operation) | SelectOperation::Await(operation)) = arm.operation;
                    [operation].into_iter().chain(arm.guard).chain([arm.body]).for_each(&mut visit);
                }
                otherwise.iter().copied().for_each(visit);
            }
        }
    }
}

impl Stmt {
    /// The one expression that the statement runs.
    pub fn expr(&self) -> ExprId {
        let (Stmt::Let(_, expr) | Stmt::Expr(expr) | Stmt::Defer(expr)) = self;
        *expr
    }
}

impl Call {
    /// The function value that is called, if there is one, and then the arguments.
    pub fn operands(&self) -> impl Iterator<Item = ExprId> {
        let value = if let Target::Value(value) = self.target { Some(value) } else { None };
        value.into_iter().chain(self.args.iter().copied())
    }
}

impl ForSource {
    /// The expressions that are evaluated once, before the loop.
    pub fn operands(&self) -> impl Iterator<Item = ExprId> {
        let (first, second) = match *self {
            ForSource::Range { start, end, .. } => (start, Some(end)),
            ForSource::Collection { subject, .. } | ForSource::Sequence { subject, .. } => (subject, None),
        };
        [first].into_iter().chain(second)
    }
}

impl ListPattern {
    pub fn parts(&self) -> impl Iterator<Item = &Pattern> {
        self.front.iter().chain(&self.rest).chain(&self.back)
    }

    pub(crate) fn parts_mut(&mut self) -> impl Iterator<Item = &mut Pattern> {
        self.front.iter_mut().chain(&mut self.rest).chain(&mut self.back)
    }

    /// How many items it names. A list that matches has exactly so many, or with a `rest`, at least so many.
    pub fn named(&self) -> usize {
        self.front.len() + self.back.len()
    }
}

impl Pattern {
    /// Visits the pattern and every pattern inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Pattern)) {
        visit(self);
        match &self.kind {
            PatternKind::Parts { fields, .. } => fields.iter().for_each(|(_, field)| field.walk(visit)),
            PatternKind::List(list) => list.parts().for_each(|part| part.walk(visit)),
            PatternKind::Or(alternatives) => alternatives.iter().for_each(|it| it.walk(visit)),
            PatternKind::Wild | PatternKind::Bind(_) | PatternKind::Literal(_) | PatternKind::Range(..) => {}
        }
    }

    /// Adds each local that the pattern binds to `found`.
    pub fn bindings(&self, found: &mut Vec<LocalId>) {
        match &self.kind {
            PatternKind::Bind(local) => found.push(*local),
            PatternKind::Parts { fields, .. } => fields.iter().for_each(|(_, field)| field.bindings(found)),
            PatternKind::List(list) => list.parts().for_each(|part| part.bindings(found)),
            PatternKind::Or(alternatives) => alternatives[0].bindings(found),
            PatternKind::Wild | PatternKind::Literal(_) | PatternKind::Range(..) => {}
        }
    }
}
