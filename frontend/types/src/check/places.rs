//! Fields, elements and pointers' targets: reading them, assigning to them, and who may write what.

use bide_syntax::ast::{self, Ident};
use bide_syntax::{Diagnostic, Help, Span};

use super::control::Region;
use super::members::Member;
use super::{Checker, Subject};
use crate::decls::{Head, Owner};
use crate::hir::{BinaryOp, Call, ClosureKind, ExprId, ExprKind, LocalId, Pattern, PatternKind, Stmt, Target};
use crate::items::{AdtId, Field};
use crate::lang::{Hook, LangType};
use crate::show::count;
use crate::ty::{Ty, TyKind};

/// Whether a local may be written, and if not, why.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Writable,
    /// Writable, and a part of another place, as under `match mut`.
    InPlace,
    /// With its keyword.
    Let(Span),
    Parameter,
    ClosureParameter,
    Matched,
    InGuard,
    /// With the collection, if the loop is over one.
    LoopItem {
        collection: Option<Span>,
    },
    MapKey,
    /// By `catch` or `select`.
    Received,
    /// The value after a `?.`, which may be written if its option may.
    InOption {
        option: ExprId,
        is_written: bool,
    },
}

pub(super) struct Binding {
    pub access: Access,
    /// How many regions were open where it was declared.
    pub depth: usize,
}

impl<'p> Checker<'p> {
    pub(super) fn field(&mut self, base: &ast::Expr, name: &Ident, span: Span) -> ExprId {
        let base = self.infer(base, None);
        self.field_of(base, name, span)
    }

    pub(super) fn field_of(&mut self, base: ExprId, name: &Ident, span: Span) -> ExprId {
        let Some(ty) = self.known(base, None) else { return self.skipped(base, span) };
        self.offer_value_members(ty, name);
        let field = self.struct_field(ty, &name.name);
        let field = field.filter(|&(adt, _, field)| {
            self.sees_field(adt, field) || !self.program.is_library(self.program.adts[adt].span.file)
        });
        let (Some((adt, index, field)), TyKind::Adt(_, args)) = (field, ty.kind()) else {
            let error = self.no_member(ty, name, Member::Field);
            return self.fail(error);
        };
        let ty = self.field_ty(adt, field, args, name.span);
        self.alloc(ExprKind::Field(base, index), ty, span)
    }

    pub(super) fn struct_field(&self, ty: Ty, name: &str) -> Option<(AdtId, u32, &'p Field)> {
        let Head::Adt(id) = Head::of(ty) else { return None };
        let adt = Some(&self.program.adts[id]).filter(|adt| !adt.is_enum)?;
        let index = *self.program.adt_info[id].fields[0].get(name)?;
        Some((id, index, &adt.variants[0].fields[index as usize]))
    }

    pub(super) fn tuple_field(&mut self, base: &ast::Expr, index: u32, index_span: Span, span: Span) -> ExprId {
        let base = self.infer(base, None);
        let Some(ty) = self.known(base, None) else { return self.skipped(base, span) };
        let note = match ty.kind() {
            TyKind::Tuple(parts) => match parts.get(index as usize) {
                Some(&part) => return self.alloc(ExprKind::Field(base, index), part, span),
                None => format!("it has {}, numbered from 0", count(parts.len(), "part")),
            },
            _ => "only a tuple has numbered fields".to_owned(),
        };
        let error = Diagnostic::error(index_span, format!("`{}` has no field `{index}`", self.show(ty)));
        self.fail(error.note(note))
    }

    pub(super) fn index(&mut self, base: &ast::Expr, args: &[ast::Expr], span: Span) -> ExprId {
        let base = self.infer(base, None);
        self.index_of(base, args, span)
    }

    pub(super) fn index_of(&mut self, base: ExprId, args: &[ast::Expr], span: Span) -> ExprId {
        let Some(ty) = self.known(base, None) else { return self.skipped(base, span) };
        let [index] = args else {
            return self.fail(
                Diagnostic::error(span, "an index is one value")
                    .help("write `a[i][j]`, or for a tuple key, `a[(i, j)]`"),
            );
        };
        if let ast::ExprKind::Range { start, end, inclusive } = &index.kind {
            let Some(&func) = self.program.index.operators(Head::of(ty), "[..]").first() else {
                let error = Diagnostic::error(span, format!("`{}` cannot be sliced", self.show(ty)));
                return self.fail(error);
            };
            let callee = self.instance(func, Some(ty));
            self.require_callee_bounds(&callee, span);
            let [from, to] = self.range_arguments(start.as_deref(), end.as_deref(), *inclusive, index.span);
            return self.call_with(callee, vec![base, from, to], span);
        }
        if self.has_operator(ty, "[]") {
            return self.get_element(base, index, span);
        }
        let is_pointer = Head::of(ty) == Head::Ptr;
        let Some(callee) = self.hook(ty, if is_pointer { Hook::Offset } else { Hook::IndexRef }, span) else {
            let error = Diagnostic::error(span, format!("`{}` cannot be indexed", self.show(ty)));
            let brackets = self.exprs[base].span.after().to(span);
            return self.fail(error.or_help(self.instead_of_index(ty, index, brackets)));
        };
        let index = self.check(index, self.program.functions[callee.func].params[1].ty.subst(&callee.args));
        if is_pointer {
            let pointer = self.call_with(callee, vec![base, index], span);
            return self.deref(pointer, span);
        }
        let element = self.program.functions[callee.func]
            .result
            .kind()
            .parts()
            .next()
            .map_or_else(Ty::error, |ty| ty.subst(&callee.args));
        self.alloc(ExprKind::Index(base, index), element, span)
    }

    /// The help for indexing a type that cannot be indexed.
    fn instead_of_index(&self, ty: Ty, index: &ast::Expr, brackets: Span) -> Option<Help> {
        const PARTS: &str = "a tuple's parts are `t.0`, `t.1` and so on";
        let has_brackets = self.snippet(brackets).starts_with('[');
        Some(match (ty.kind(), &index.kind) {
            (TyKind::Tuple(parts), &ast::ExprKind::Literal(ast::Literal::Int(at)))
                if at < parts.len() as u64 && has_brackets =>
            {
                Help::replace(PARTS, brackets, format!(".{at}"))
            }
            (TyKind::Tuple(parts), _) if !parts.is_empty() => PARTS.into(),
            _ if ty == self.str_ty() => "a string is UTF-8: use `chars()`, `bytes()` or a slice `s[a..b]`".into(),
            (_, ast::ExprKind::Literal(ast::Literal::Str(name)))
                if self.struct_field(ty, name).is_some() && has_brackets =>
            {
                Help::write(brackets, format!(".{name}"))
            }
            (TyKind::Adt(id, _), _) if !self.program.adts[*id].is_enum => {
                format!("read a field by its name, or {}", self.operator_help(ty, "[]")?).into()
            }
            _ => self.operator_help(ty, "[]")?.into(),
        })
    }

    /// A range as the library takes it: `from: int, to: int?`.
    pub(super) fn range_arguments(
        &mut self,
        start: Option<&ast::Expr>,
        end: Option<&ast::Expr>,
        inclusive: bool,
        span: Span,
    ) -> [ExprId; 2] {
        let from = match start {
            Some(start) => self.check(start, Ty::int()),
            None => self.int(0, span),
        };
        let mut to = end.map(|end| self.check(end, Ty::int()));
        if let Some(last) = to.filter(|_| inclusive) {
            let one = self.int(1, span);
            to = Some(self.alloc(ExprKind::Binary(BinaryOp::Add, last, one), Ty::int(), span));
        }
        [from, self.optional(to, Ty::int(), span)]
    }

    pub(super) fn deref(&mut self, pointer: ExprId, span: Span) -> ExprId {
        let Some(ty) = self.known(pointer, None) else { return self.skipped(pointer, span) };
        let TyKind::Ptr(target) = ty.kind() else {
            let error = Diagnostic::error(span, format!("`*` applies to a `Ptr`, not to `{}`", self.show(ty)));
            let star = Span { end: span.start + 1, ..span };
            let help = match self.program.sources.text(span.file)[..span.start as usize].ends_with('*') {
                true => "for a power, write `x.pow(n)`".into(),
                false => Help::replace("there are no references: use the value itself", star, ""),
            };
            return self.fail(error.help(help));
        };
        self.require_unsafe("using a `Ptr`", span);
        self.alloc(ExprKind::Deref(pointer), *target, span)
    }

    pub(super) fn assign(&mut self, place: &ast::Expr, value: &ast::Expr, span: Span) -> ExprId {
        let place = match &place.kind {
            ast::ExprKind::Index { base, args } if args.len() == 1 && self.is_variable_path(base) => {
                let base = self.infer(base, None);
                let ty = self.hinted(base);
                if self.has_operator(ty, "[]=") {
                    let index = self.index_value(base, "[]=", &args[0]);
                    return self.set_element((base, index), |this, want| this.infer(value, Some(want)), span);
                }
                self.index_of(base, args, place.span)
            }
            _ => self.infer(place, None),
        };
        let value = self.check(value, self.exprs[place].ty);
        self.store(place, value, span)
    }

    /// Whether `expr` is a local variable, or a part of one.
    fn is_variable_path(&self, expr: &ast::Expr) -> bool {
        use ast::ExprKind as E;
        match &expr.kind {
            E::Name(name) => self.in_scope.contains_key(name),
            E::Field { base, .. } | E::TupleField { base, .. } | E::Index { base, .. } => self.is_variable_path(base),
            _ => false,
        }
    }

    fn store(&mut self, place: ExprId, value: ExprId, span: Span) -> ExprId {
        if let Some(parts) = self.as_element(place) {
            return self.set_element(parts, |_, _| value, span);
        }
        let ExprKind::Tuple(parts) = &self.exprs[place].kind else {
            self.require_assignable(place);
            return self.alloc(ExprKind::Assign(place, value), Ty::void(), span);
        };
        let parts = parts.clone();
        let (fields, values): (Vec<_>, Vec<_>) = (0..)
            .zip(&parts)
            .map(|(index, &part)| {
                let (pattern, used) = self.unnamed(self.exprs[part].ty, self.exprs[part].span);
                ((index, pattern), used)
            })
            .unzip();
        let pattern = Pattern { kind: PatternKind::Parts { variant: None, fields }, ty: self.exprs[place].ty, span };
        let stores = parts.into_iter().zip(values).map(|(part, value)| Stmt::Expr(self.store(part, value, span)));
        let stmts = std::iter::once(Stmt::Let(pattern, value)).chain(stores).collect();
        self.alloc(ExprKind::Block(stmts, None), Ty::void(), span)
    }

    pub(super) fn is_place(&self, expr: ExprId) -> bool {
        use ExprKind::{Deref, Error, Field, Global, Index, Local};
        matches!(self.exprs[expr].kind, Local(_) | Global(_) | Field(..) | Index(..) | Deref(_) | Error)
    }

    pub(super) fn require_assignable(&mut self, place: ExprId) {
        if self.is_place(place) {
            return self.require_writable(place, "assign to");
        }
        let error = Diagnostic::error(self.exprs[place].span, "cannot assign to this expression");
        let is_guard = self.program.lang_args(LangType::Guard, self.ty(place)).is_some();
        let error = error.note("only a variable, a field or an element can be assigned to");
        self.errors.push(error.or_help(is_guard.then_some("add `.value`")));
    }

    /// Binds whatever `place` computes to new locals, and gives a second expression for the same place.
    pub(super) fn duplicate_place(&mut self, place: ExprId, bindings: &mut Vec<Stmt>) -> ExprId {
        let (first, second) = match self.exprs[place].kind {
            ExprKind::Local(local) => (ExprKind::Local(local), ExprKind::Local(local)),
            ExprKind::Global(global) => (ExprKind::Global(global), ExprKind::Global(global)),
            ExprKind::Field(base, index) => {
                let (a, b) = self.base_twice(base, bindings);
                (ExprKind::Field(a, index), ExprKind::Field(b, index))
            }
            ExprKind::Index(base, index) => {
                let ((a, b), (i, j)) = (self.base_twice(base, bindings), self.value_twice(index, bindings));
                (ExprKind::Index(a, i), ExprKind::Index(b, j))
            }
            ExprKind::Deref(pointer) => {
                let (a, b) = self.value_twice(pointer, bindings);
                (ExprKind::Deref(a), ExprKind::Deref(b))
            }
            _ => return self.error(self.exprs[place].span),
        };
        self.exprs[place].kind = first;
        self.alloc(second, self.exprs[place].ty, self.exprs[place].span)
    }

    /// Binds `value` to a new local, and gives two uses of that.
    pub(super) fn value_twice(&mut self, value: ExprId, bindings: &mut Vec<Stmt>) -> (ExprId, ExprId) {
        let (binding, first) = self.temporary(value);
        bindings.push(binding);
        (first, self.duplicate_place(first, bindings))
    }

    /// Like `value_twice`, but a place stays where it is.
    pub(super) fn base_twice(&mut self, base: ExprId, bindings: &mut Vec<Stmt>) -> (ExprId, ExprId) {
        if self.is_place(base) {
            (base, self.duplicate_place(base, bindings))
        } else {
            self.value_twice(base, bindings)
        }
    }

    fn root(&self, mut place: ExprId) -> &ExprKind {
        while let ExprKind::Field(base, _) | ExprKind::Index(base, _) = self.exprs[place].kind {
            place = base;
        }
        &self.exprs[place].kind
    }

    pub(super) fn lies_in_slice(&self, place: ExprId) -> bool {
        let ExprKind::Call(Call { target: Target::Function(callee), .. }) = self.root(place) else { return false };
        let owner = self.program.self_ty(self.program.fn_info[callee.func].owner);
        owner.is_some_and(|ty| self.program.index.operators(Head::of(ty), "[..]").contains(&callee.func))
    }

    /// `action` completes "cannot …" before the name of the place. A temporary is writable, unless it is a slice.
    pub(super) fn require_writable(&mut self, place: ExprId, action: &str) {
        let span = self.exprs[place].span;
        if self.lies_in_slice(place) {
            let message =
                format!("cannot {action} `{}`: a slice is a copy, so the write would be lost", self.snippet(span));
            return self
                .errors
                .push(Diagnostic::error(span, message).help("index the list itself, or keep the slice in a `var`"));
        }
        if let ExprKind::Local(local) = *self.root(place)
            && let Access::InOption { option, .. } = self.bindings[local].access
        {
            self.bindings[local].access = Access::InOption { option, is_written: true };
            return self.require_writable(option, action);
        }
        let (name, declared, (cause, help)) = match *self.root(place) {
            ExprKind::Global(id) => {
                let global = &self.program.globals[id];
                (
                    &global.name,
                    global.span,
                    ("a global", "for shared state that changes, keep a `Cell` or `Mutex` in the global".into()),
                )
            }
            ExprKind::Local(id) => match self.why_read_only(id) {
                Some(why) => (&self.locals[id].name, self.locals[id].span, why),
                None => return,
            },
            _ => return,
        };
        let error = Diagnostic::error(span, format!("cannot {action} `{}`: `{name}` is {cause}", self.snippet(span)));
        self.errors.push(error.related(declared, "declared here").help(help));
    }

    /// Whether this is a method whose signature no trait has fixed.
    fn is_in_own_method(&self) -> bool {
        let Subject::Function(id) = self.context.subject else { return false };
        matches!(self.program.fn_info[id].owner, Owner::Impl(block) if self.program.impls[block].of_trait.is_none())
    }

    fn why_read_only(&self, local: LocalId) -> Option<(&'static str, Help)> {
        let (Binding { access, depth }, name) = (&self.bindings[local], &self.locals[local].name);
        for region in self.regions.iter().skip(*depth).rev() {
            match region {
                Region::Closure { kind: ClosureKind::Stored, .. } => {
                    let help = "share it through a `Cell`, or write the closure as the argument of an `f: fn(…)`";
                    return Some(("captured by value, because this closure may be kept", help.into()));
                }
                // Such a block owns what it captures; whether it may write it depends on its being a move type.
                Region::Closure { kind: ClosureKind::Block, .. } => return None,
                _ => {}
            }
        }
        Some(match access {
            Access::Writable | Access::InPlace | Access::InOption { .. } => return None,
            Access::Let(keyword) => {
                ("declared with `let`", Help::replace(format!("declare it with `var {name}`"), *keyword, "var"))
            }
            Access::Parameter if name == "self" && self.is_in_own_method() => (
                "a read-only parameter",
                Help::replace("declare it as `mut self`", self.locals[local].span.before(), "mut "),
            ),
            Access::Parameter => (
                "a read-only parameter",
                format!("declare it as `mut {name}` to write the caller's value, or `own {name}` to take it").into(),
            ),
            Access::ClosureParameter => (
                "a read-only parameter",
                format!("write `|mut {name}|` if the closure is given a `mut` value, or else copy it into a `var`")
                    .into(),
            ),
            Access::Matched => {
                ("bound by a pattern, for reading", "bind for writing with `match mut`, or copy it into a `var`".into())
            }
            Access::InGuard => ("read-only in the arm's guard", "write it in the arm's body".into()),
            Access::LoopItem { collection } => {
                let help = match *collection {
                    Some(it) => format!("write `for … in mut {}`, or copy it into a `var`", self.snippet(it)),
                    None => format!("first write `var {name} = {name}`"),
                };
                ("a loop's item, bound for reading", help.into())
            }
            Access::MapKey => {
                ("or holds a key of a map", "write `for (key, value) in mut map`, and change only the value".into())
            }
            Access::Received => ("bound for reading", format!("first write `var {name} = {name}`").into()),
        })
    }
}
