//! The literals that hold other values: tuples, lists, maps and structs.

use bide_syntax::ast::{self, Ident};
use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::names::Constructor;
use crate::hir::{ExprId, ExprKind, Pattern, PatternKind, Stmt};
use crate::items::Callee;
use crate::lang::{LangFn, LangType};
use crate::show::listed;
use crate::ty::{Ty, TyKind};

impl Checker<'_> {
    pub(super) fn tuple(&mut self, parts: &[ast::Expr], want: Option<Ty>, span: Span) -> ExprId {
        let types = match want.map(Ty::kind) {
            Some(TyKind::Tuple(types)) if types.len() == parts.len() => types.clone(),
            _ => {
                let values: Vec<_> = parts.iter().map(|part| self.infer(part, None)).collect();
                let types = values
                    .iter()
                    .map(|&value| if self.diverges(value) { self.fresh() } else { self.ty(value) })
                    .collect();
                return self.alloc(ExprKind::Tuple(values), Ty::new(TyKind::Tuple(types)), span);
            }
        };
        let values = parts.iter().zip(&types).map(|(part, &ty)| self.check(part, ty)).collect();
        self.alloc(ExprKind::Tuple(values), Ty::new(TyKind::Tuple(types)), span)
    }

    pub(super) fn list(&mut self, items: &[ast::Expr], want: Option<Ty>, span: Span) -> ExprId {
        let wanted = want.and_then(|ty| self.program.lang_args(LangType::List, ty));
        let item_ty = wanted.map_or_else(|| self.fresh(), |args| args[0]);
        let values = items.iter().map(|item| self.check(item, item_ty)).collect();
        self.alloc(ExprKind::List(values), self.program.lang_ty(LangType::List, vec![item_ty]), span)
    }

    /// `[k: v]` is a call that is given the list `[(k, v)]`.
    pub(super) fn map(&mut self, entries: &[(ast::Expr, ast::Expr)], want: Option<Ty>, span: Span) -> ExprId {
        let wanted = want.and_then(|ty| self.program.lang_args(LangType::Map, ty));
        let args = wanted.map_or_else(|| vec![self.fresh(), self.fresh()], <[Ty]>::to_vec);
        let pair = Ty::new(TyKind::Tuple(args.clone()));
        let entry = |(key, value): &(ast::Expr, ast::Expr)| {
            let parts = vec![self.check(key, args[0]), self.check(value, args[1])];
            self.alloc(ExprKind::Tuple(parts), pair, key.span.to(value.span))
        };
        let entries = ExprKind::List(entries.iter().map(entry).collect());
        let list = self.alloc(entries, self.program.lang_ty(LangType::List, vec![pair]), span);
        let ty = self.program.lang_ty(LangType::Map, args.clone());
        let callee = Callee { func: self.program.lang_fn(LangFn::MapLiteral), args };
        self.require_bounds(&callee.args, &self.program.fn_info[callee.func].bounds, self.map_declaration(), span);
        let with_replaced = self.call_with(callee, vec![list], span);
        let map = self.alloc(ExprKind::Field(with_replaced, 0), ty, span);
        self.alloc(ExprKind::Block(Vec::new(), Some(map)), ty, span)
    }

    fn map_declaration(&self) -> Span {
        self.program.adts[self.program.lang_adt(LangType::Map)].span
    }

    pub(super) fn struct_literal(
        &mut self,
        path: &ast::Path,
        (fields, base): (&[(Ident, ast::Expr)], Option<&ast::Expr>),
        want: Option<Ty>,
        span: Span,
    ) -> ExprId {
        let Some(it) = self.constructor(path) else {
            fields.iter().map(|field| &field.1).chain(base).for_each(|value| _ = self.check(value, Ty::error()));
            return self.error(span);
        };
        self.expect_constructed(it, want, path.span);
        let earlier = self.errors.len();
        let (found, left_out) = self.named_fields(it, fields.iter().map(|(name, _)| name));
        let values = found.into_iter().zip(fields).map(|((index, ty), (_, value))| (index, self.check(value, ty)));
        let mut values: Vec<_> = values.collect();
        for (name, _) in fields.iter().filter(|(name, value)| name.span == value.span) {
            self.drop_edits(earlier, name.span);
        }
        if let Some(base) = base {
            return self.update(it, values, &left_out, base, span);
        }
        let mut missing = Vec::new();
        for index in left_out {
            match self.program.adt_info[it.adt].defaults.get(&(it.variant, index)) {
                Some(&func) => {
                    values.push((index, self.call_with(Callee { func, args: it.args.to_vec() }, Vec::new(), span)))
                }
                None => missing.push(&self.fields_of(it)[index as usize]),
            }
        }
        if !missing.is_empty() {
            let name = self.constructor_name(it);
            self.errors.push(if missing.iter().any(|field| !self.sees_field(it.adt, field)) {
                Diagnostic::error(path.span, format!("`{name}` has private fields, so it cannot be made here"))
                    .help("call one of its functions that makes one")
            } else {
                let names = listed(missing.iter().map(|field| field.name.as_str()));
                Diagnostic::error(path.span, format!("this `{name}` is missing {names}"))
                    .help("give every field a value")
            });
        }
        self.alloc(ExprKind::Adt { variant: it.variant, fields: values }, it.ty, span)
    }

    /// Turns `P { x: a, ..base }` into `{ let x = a; let P { y, .. } = { base }; P { x, y } }`. The inner block makes
    /// the base a temporary, so that the fields which are replaced are dropped with it.
    fn update(
        &mut self,
        it: Constructor,
        written: Vec<(u32, ExprId)>,
        others: &[u32],
        base: &ast::Expr,
        span: Span,
    ) -> ExprId {
        let (value, adt) = (self.check(base, it.ty), &self.program.adts[it.adt]);
        let fault = match () {
            _ if adt.is_enum => Some("it is an enum, so the other value may be another variant"),
            _ if self.fields_of(it).iter().any(|field| !self.sees_field(it.adt, field)) => {
                Some("it has fields that are private to another file")
            }
            _ if adt.drop.is_some() || adt.release.is_some() => Some("it has a `Drop`, so it cannot be taken apart"),
            _ => None,
        };
        if let Some(fault) = fault {
            let message = format!("`..` cannot fill in the fields of `{}`: {fault}", adt.name);
            let help = "keep the value in a `var`, and assign the fields that differ";
            return self.fail(Diagnostic::error(base.span, message).help(help));
        }
        let (mut stmts, mut fields, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        for (index, value) in written {
            let (binding, used) = self.temporary(value);
            stmts.push(binding);
            fields.push((index, used));
        }
        for &index in others {
            let (pattern, used) = self.unnamed(self.fields_of(it)[index as usize].ty.subst(it.args), base.span);
            parts.push((index, pattern));
            fields.push((index, used));
        }
        let pattern = Pattern { kind: PatternKind::Parts { variant: None, fields: parts }, ty: it.ty, span: base.span };
        stmts.push(Stmt::Let(pattern, self.alloc(ExprKind::Block(Vec::new(), Some(value)), it.ty, base.span)));
        let made = self.alloc(ExprKind::Adt { variant: 0, fields }, it.ty, span);
        self.alloc(ExprKind::Block(stmts, Some(made)), it.ty, span)
    }
}
