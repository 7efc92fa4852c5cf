//! Lists, in one walk of a typed body, how each expression uses variables.
//!
//! Several choices need this before the code that they govern is built: what a closure captures, whether a `match`
//! consumes its subject, and whether a copyable value can be lent where the language says that it is copied.

use std::ops::Range;

use bide_syntax::Span;
use bide_types::hir::*;
use bide_types::ty::{Mode, Ty, TyKind};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::signature::{Passing, passing, resolved};
use crate::ir::Owner;
use crate::types::Types;

#[derive(Default)]
pub(crate) struct Uses {
    list: Vec<Use>,
    ranges: SecondaryMap<ExprId, Range<u32>>,
    /// How many closures enclose each local's declaration, or each closure.
    local_depth: SecondaryMap<LocalId, u32>,
    closure_depth: SecondaryMap<ExprId, u32>,
    written: SecondaryMap<LocalId, bool>,
    /// The mode of each parameter that is a lent or `once` function.
    lent_functions: SecondaryMap<LocalId, Option<Mode>>,
    /// Where a closure first keeps a function that it is given. Such a parameter is not among `lent_functions`: it is
    /// an ordinary value, and the effect analysis checks that no call gives it a lent one.
    kept_functions: SecondaryMap<LocalId, Option<Span>>,
    /// The `match` and `for` expressions whose bodies take a binding, and how.
    takes: SecondaryMap<ExprId, Option<UseKind>>,
    has_pointers: bool,
}

#[derive(Clone)]
pub(super) struct Use {
    pub local: LocalId,
    /// The fields that lead to the place, up to any index.
    pub fields: SmallVec<[u32; 2]>,
    pub kind: UseKind,
    pub span: Span,
    /// How many closures enclose it.
    depth: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum UseKind {
    Read,
    /// Copies a value that needs a drop.
    Copy,
    Write,
    Move,
}

impl Uses {
    pub fn collect(types: &Types, owner: &Owner) -> Uses {
        let uses = Uses::walk(types, owner, Uses::default());
        if uses.kept_functions.values().all(Option::is_none) {
            return uses;
        }
        // The first walk took the kept functions for lent ones, whose uses count differently.
        Uses::walk(types, owner, Uses { kept_functions: uses.kept_functions, ..Uses::default() })
    }

    fn walk(types: &Types, owner: &Owner, uses: Uses) -> Uses {
        let body = owner.body(types.program);
        let mut walker = Walker { types, body, args: owner.args(), depth: 0, uses };
        if let Owner::Function(callee) = owner {
            let function = &types.program.functions[callee.func];
            for (&local, param) in body.params.iter().zip(&function.params).filter(|_| !function.is_generator) {
                walker.note_parameter(local, param.mode, param.ty);
            }
        }
        walker.value(body.value);
        walker.uses.has_pointers = body.exprs.values().any(|expr| types.facts(expr.ty.subst(owner.args())).raw);
        walker.uses
    }

    pub(super) fn within(&self, expr: ExprId) -> &[Use] {
        &self.list[self.ranges[expr].start as usize..self.ranges[expr].end as usize]
    }

    /// Whether any expression is a raw pointer, or a value that holds one without owning its target.
    pub(super) fn has_pointers(&self) -> bool {
        self.has_pointers
    }

    pub(super) fn is_written(&self, local: LocalId) -> bool {
        self.written[local]
    }

    pub(super) fn lent_function(&self, local: LocalId) -> Option<Mode> {
        self.lent_functions[local]
    }

    pub(super) fn kept_at(&self, local: LocalId) -> Option<Span> {
        self.kept_functions[local]
    }

    /// Whether the local is declared by a closure or inside one.
    pub(super) fn is_in_closure(&self, local: LocalId) -> bool {
        self.local_depth[local] > 0
    }

    pub(super) fn takes_binding(&self, expr: ExprId) -> Option<UseKind> {
        self.takes[expr]
    }

    /// Whether running `expr` may write or move the place that `place` names.
    pub(super) fn disturbs(&self, body: &Body, expr: ExprId, place: ExprId) -> bool {
        root(body, place).is_some_and(|(local, fields)| self.disturbs_part(expr, local, &fields))
    }

    pub(super) fn disturbs_part(&self, expr: ExprId, local: LocalId, fields: &[u32]) -> bool {
        self.written[local]
            && self.within(expr).iter().any(|other| {
                other.local == local
                    && other.kind >= UseKind::Write
                    && other.fields.iter().zip(fields).all(|(a, b)| a == b)
            })
    }

    pub(super) fn captured(&self, closure: ExprId) -> impl Iterator<Item = &Use> {
        self.within(closure).iter().filter(move |used| self.local_depth[used.local] <= self.closure_depth[closure])
    }

    /// The outermost parts of a variable that a closure uses, each with its strongest use.
    pub(super) fn captured_parts(&self, closure: ExprId, local: LocalId) -> Vec<Use> {
        let mut parts: Vec<Use> = self.captured(closure).filter(|used| used.local == local).cloned().collect();
        // An inner closure needs the variable in one piece.
        if parts.iter().any(|used| used.depth > self.closure_depth[closure] + 1)
            && parts.iter().any(|used| used.kind == UseKind::Move)
        {
            parts.iter_mut().for_each(|used| used.fields.clear());
        }
        parts.sort_by(|a, b| a.fields.cmp(&b.fields));
        parts.dedup_by(|inner, outer| {
            inner.fields.starts_with(&outer.fields) && (outer.kind = outer.kind.max(inner.kind), true).1
        });
        parts
    }

    /// Each captured variable once, in order of declaration, with its strongest use.
    pub(super) fn captures(&self, closure: ExprId) -> Vec<Use> {
        let mut all: Vec<Use> = self.captured(closure).cloned().collect();
        all.sort_by_key(|used| (used.local, std::cmp::Reverse(used.kind)));
        all.dedup_by_key(|used| used.local);
        all
    }
}

/// The variable that a place expression lies in, and the fields that lead toward it.
pub(super) fn root(body: &Body, expr: ExprId) -> Option<(LocalId, SmallVec<[u32; 2]>)> {
    let (mut fields, mut at) = (SmallVec::new(), expr);
    loop {
        match body.exprs[at].kind {
            ExprKind::Local(local) => {
                fields.reverse();
                return Some((local, fields));
            }
            ExprKind::Field(base, index) => {
                fields.push(index);
                at = base;
            }
            ExprKind::Index(base, _) => {
                fields.clear();
                at = base;
            }
            _ => return None,
        }
    }
}

struct Walker<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    args: &'a [Ty],
    depth: u32,
    uses: Uses,
}

impl Walker<'_> {
    fn note_parameter(&mut self, local: LocalId, mode: Mode, ty: Ty) {
        if matches!(ty.kind(), TyKind::Fn(..))
            && matches!(mode, Mode::Read | Mode::Once)
            && self.uses.kept_at(local).is_none()
        {
            self.uses.lent_functions[local] = Some(mode);
        }
    }

    fn taking(&self, ty: Ty) -> UseKind {
        let facts = self.types.facts(ty.subst(self.args));
        match (facts.moves, facts.needs_drop) {
            (true, _) => UseKind::Move,
            (false, true) => UseKind::Copy,
            (false, false) => UseKind::Read,
        }
    }

    fn value(&mut self, expr: ExprId) {
        let is_place =
            matches!(self.body.exprs[expr].kind, ExprKind::Local(_) | ExprKind::Field(..) | ExprKind::Index(..));
        self.used(expr, if is_place { self.taking(self.body.exprs[expr].ty) } else { UseKind::Read });
    }

    fn values(&mut self, exprs: impl IntoIterator<Item = ExprId>) {
        exprs.into_iter().for_each(|expr| self.value(expr));
    }

    fn used(&mut self, expr: ExprId, kind: UseKind) {
        if let ExprKind::Local(local) = self.body.exprs[expr].kind {
            self.note_kept(local, self.body.exprs[expr].span);
        }
        self.used_without_keeping(expr, kind);
    }

    /// Any use of a function keeps it, except for calling it and for lending it on.
    fn note_kept(&mut self, local: LocalId, span: Span) {
        if self.uses.lent_function(local) == Some(Mode::Read) && self.uses.is_in_closure(local) {
            self.uses.kept_functions[local].get_or_insert(span);
        }
    }

    fn used_without_keeping(&mut self, expr: ExprId, kind: UseKind) {
        let start = self.uses.list.len() as u32;
        if let Some((local, fields)) = root(self.body, expr) {
            self.record(local, fields, kind, self.body.exprs[expr].span);
        }
        self.inside(expr);
        self.uses.ranges[expr] = start..self.uses.list.len() as u32;
    }

    fn record(&mut self, local: LocalId, fields: SmallVec<[u32; 2]>, kind: UseKind, span: Span) {
        let mut used = Use { local, fields, kind, span, depth: self.depth };
        match self.uses.lent_functions[used.local] {
            Some(Mode::Once) => used.kind = UseKind::Move,
            Some(_) => used.kind = UseKind::Write,
            None => {}
        }
        self.uses.written[used.local] |= used.kind >= UseKind::Write;
        self.uses.list.push(used);
    }

    fn declare(&mut self, pattern: &Pattern) -> Vec<LocalId> {
        let mut found = Vec::new();
        pattern.bindings(&mut found);
        found.iter().for_each(|&local| self.uses.local_depth[local] = self.depth);
        found
    }

    fn inside(&mut self, expr: ExprId) {
        use ExprKind::*;
        match &self.body.exprs[expr].kind {
            Int(_) | Float(_) | Bool(_) | Char(_) | Str(_) | Bytes(_) | Local(_) | Global(_) | Function(_) => {}
            Continue(_) | InitYield | Error => {}
            Field(base, _) => self.base(*base),
            Index(base, index) => {
                self.base(*base);
                self.used(*index, UseKind::Read);
            }
            Closure(closure) => self.closure(expr, closure),
            Tuple(parts) | List(parts) => self.values(parts.iter().copied()),
            Adt { fields, .. } => self.values(fields.iter().map(|field| field.1)),
            Format { out, steps } => {
                self.uses.local_depth[*out] = self.depth;
                self.values(steps.iter().copied());
            }
            Deref(inner)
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
            | Blocking(inner) => self.value(*inner),
            Binary(_, left, right) => {
                self.used(*left, UseKind::Read);
                self.used(*right, UseKind::Read);
            }
            And(left, right) | Or(left, right) | While(left, right) => self.values([*left, *right]),
            Call(call) | Start(StartKind::Frame, call) => self.call(call, false),
            Start(_, call) => self.call(call, true),
            Assign(place, value) => self.assignment(*place, *value),
            AssignOp(_, place, value) => {
                self.used(*place, UseKind::Write);
                self.value(*value);
            }
            Block(statements, tail) => {
                statements.iter().for_each(|statement| self.statement(statement));
                self.values(*tail);
            }
            If(test, then, otherwise) => self.values([*test, *then].into_iter().chain(*otherwise)),
            Match(choice) => {
                let arms = choice.arms.iter().map(|arm| (&arm.pattern, arm.guard, arm.body));
                self.inspection(expr, choice.subject, choice.mutable, arms);
            }
            For(each) => self.for_loop(expr, each),
            Break(_, value) | Return(value) => self.values(*value),
            Try { body, catches, finally } => {
                self.value(*body);
                for catch in catches {
                    catch.binding.into_iter().for_each(|local| self.uses.local_depth[local] = self.depth);
                    self.value(catch.body);
                }
                self.values(*finally);
            }
            Select { arms, otherwise } => {
                for arm in arms {
                    let (SelectOperation::Call(operation) | SelectOperation::Await(operation)) = arm.operation;
                    self.declare(&arm.pattern);
                    self.values(arm.guard.into_iter().chain([operation, arm.body]));
                }
                self.values(*otherwise);
            }
        }
    }

    /// The use of a variable has been recorded already, with the whole place.
    fn base(&mut self, base: ExprId) {
        if root(self.body, base).is_some() { self.inside(base) } else { self.used(base, UseKind::Read) }
    }

    fn assignment(&mut self, place: ExprId, value: ExprId) {
        self.used(place, UseKind::Write);
        if let ExprKind::Index(_, key) = self.body.exprs[place].kind
            && let Some((local, fields)) = root(self.body, key)
        {
            // A map takes its key.
            let key = &self.body.exprs[key];
            self.record(local, fields, self.taking(key.ty), key.span);
        }
        self.value(value);
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Let(pattern, value) => {
                let kinds = self.declare(pattern).into_iter().map(|local| self.taking(self.body.locals[local].ty));
                self.used(*value, kinds.max().unwrap_or(UseKind::Read));
            }
            Stmt::Expr(expr) | Stmt::Defer(expr) => self.used(*expr, UseKind::Read),
        }
    }

    fn call(&mut self, call: &Call, owns_arguments: bool) {
        let how: Vec<Passing> = match &call.target {
            Target::Function(callee) => passing(self.types, &resolved(self.types, callee, self.args)),
            Target::Value(function) => {
                match owns_arguments {
                    true => self.used(*function, UseKind::Read),
                    false => self.used_without_keeping(*function, UseKind::Read),
                }
                Passing::of_function_type(self.body.exprs[*function].ty.subst(self.args))
            }
        };
        for (&arg, how) in call.args.iter().zip(how.into_iter().chain(std::iter::repeat(Passing::Lent))) {
            match how {
                Passing::Mut => self.used(arg, UseKind::Write),
                Passing::Own => self.value(arg),
                _ if owns_arguments => self.value(arg),
                Passing::LentFunction | Passing::Once => self.used_without_keeping(arg, UseKind::Read),
                _ => self.used(arg, UseKind::Read),
            }
        }
    }

    fn closure(&mut self, expr: ExprId, closure: &Closure) {
        self.uses.closure_depth[expr] = self.depth;
        let start = self.uses.list.len() as u32;
        self.depth += 1;
        for (mode, pattern) in &closure.params {
            for local in self.declare(pattern) {
                self.note_parameter(local, *mode, pattern.ty.subst(self.args));
            }
        }
        self.value(closure.body);
        self.depth -= 1;
        if matches!(closure.kind, ClosureKind::Stored | ClosureKind::Block) {
            self.uses.ranges[expr] = start..self.uses.list.len() as u32;
            for Use { local, span, .. } in self.uses.captures(expr) {
                self.note_kept(local, span);
                self.record(local, SmallVec::new(), self.taking(self.body.locals[local].ty), span);
            }
        }
    }

    fn for_loop(&mut self, expr: ExprId, each: &For) {
        match each.source {
            ForSource::Collection { subject, mutable } => {
                return self.inspection(expr, subject, mutable, [(&*each.pattern, None, each.body)].into_iter());
            }
            ForSource::Range { start, end, .. } => self.values([start, end]),
            ForSource::Sequence { subject, .. } => self.value(subject),
        }
        self.declare(&each.pattern);
        self.value(each.body);
    }

    /// A `match` or `for`, whose use of its subject follows from its bodies' use of their bindings.
    fn inspection<'h>(
        &mut self,
        expr: ExprId,
        subject: ExprId,
        mutable: bool,
        arms: impl Iterator<Item = (&'h Pattern, Option<ExprId>, ExprId)>,
    ) {
        let mut taken = None;
        for (pattern, guard, body) in arms {
            let bound = self.declare(pattern);
            self.values(guard.into_iter().chain([body]));
            // The rest of a list cannot be lent, so binding it takes a list whose items cannot be copied.
            pattern.walk(&mut |part| {
                if let PatternKind::List(list) = &part.kind
                    && matches!(list.rest, Some(Pattern { kind: PatternKind::Bind(_), .. }))
                    && self.taking(part.ty) == UseKind::Move
                {
                    taken = Some(UseKind::Move);
                }
            });
            if !bound.is_empty() {
                let takes =
                    |used: &&Use| matches!(used.kind, UseKind::Copy | UseKind::Move) && bound.contains(&used.local);
                taken = taken.max(self.uses.within(body).iter().filter(takes).map(|used| used.kind).max());
            }
        }
        self.uses.takes[expr] = taken.filter(|_| !mutable);
        self.used(subject, if mutable { UseKind::Write } else { taken.unwrap_or(UseKind::Read) });
    }
}
