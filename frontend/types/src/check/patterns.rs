//! Patterns, and the locals that they bind.

use bide_syntax::ast::{self, Ident, Name};
use bide_syntax::{Diagnostic, Help, Span};

use super::Checker;
use super::names::{Constructor, Named};
use super::needs::Need;
use super::places::Access;
use crate::decls::Def;
use crate::hir::{ExprId, ExprKind, ListPattern, LocalId, Pattern, PatternKind};
use crate::lang::LangType;
use crate::record::Symbol;
use crate::show::{count, listed};
use crate::suggest::did_you_mean;
use crate::ty::{Ty, TyKind};

/// The locals of one whole pattern.
struct Binder {
    access: Access,
    /// Whether the pattern may fail, and so a global's name in it means its value.
    refutable: bool,
    /// Whether the current part is a field's name alone, as in `Point { x }`, and so was not chosen by the author.
    is_field_name: bool,
    /// Every local made so far; the alternatives of `|` share them.
    made: Vec<(Name, LocalId)>,
    /// Those bound on the way to the current part.
    bound: Vec<LocalId>,
}

impl Checker<'_> {
    /// Checks `pattern` against `ty`, and brings what it binds into scope.
    pub(super) fn bind_pattern(&mut self, pattern: &ast::Pattern, ty: Ty, access: Access, refutable: bool) -> Pattern {
        let mut binder = Binder { access, refutable, is_field_name: false, made: Vec::new(), bound: Vec::new() };
        let pattern = self.pattern(pattern, ty, &mut binder);
        for (name, local) in binder.made {
            self.bring_into_scope(name, local);
        }
        pattern
    }

    fn pattern(&mut self, pattern: &ast::Pattern, ty: Ty, binder: &mut Binder) -> Pattern {
        use ast::PatternKind as P;
        let span = pattern.span;
        let kind = match &pattern.kind {
            P::Wild | P::Rest(_) | P::Error => PatternKind::Wild,
            P::Name(name) => self.name_pattern(name, ty, binder),
            P::Path(path) => {
                let named = self.named_path(path);
                self.constant_pattern(named, ty, span)
            }
            P::Literal(literal) => PatternKind::Literal(self.check(literal, ty)),
            P::Range { start, end, inclusive } => {
                self.range_pattern(start.as_deref(), end.as_deref(), *inclusive, ty, span)
            }
            P::Tuple(parts) => self.tuple_pattern(parts, ty, span, binder),
            P::List(parts) => self.list_pattern(parts, ty, span, binder),
            P::Variant { path, fields } => self.variant_pattern(path, fields, ty, span, binder),
            P::Struct { path, fields, rest } => self.struct_pattern(path, fields, *rest, ty, binder),
            P::Or(alternatives) => self.or_pattern(alternatives, ty, binder),
        };
        Pattern { kind, ty, span }
    }

    fn name_pattern(&mut self, name: &Ident, ty: Ty, binder: &mut Binder) -> PatternKind {
        if binder.refutable {
            self.offer_scope(name);
        }
        if name.name.starts_with(char::is_uppercase) {
            if let TyKind::Adt(id, _) = self.table.shallow(ty).kind()
                && let Some(&variant) = self.program.adt_info[*id].variants.get(&name.name)
                && *id != self.program.lang_adt(LangType::Option)
                && binder.refutable
            {
                let error = Diagnostic::error(
                    name.span,
                    format!("`{}` alone is a new variable, which would match anything", name.name),
                );
                let has_fields = !self.program.adts[*id].variants[variant as usize].fields.is_empty();
                let owner = self.program.name_in(self.context.file, *id);
                let text = format!("{}.{}", owner.as_ref().unwrap_or(&self.program.adts[*id].name), name.name);
                let error = error.help(format!("for the variant, write `{text}`"));
                self.errors.push(if owner.is_some() && !has_fields { error.edit(name.span, text) } else { error });
                return PatternKind::Wild;
            }
            let meaning = self.program.meanings(self.context.file, &name.name).next();
            if matches!(meaning, Some(Def::Variant(..))) || binder.refutable && matches!(meaning, Some(Def::Global(_)))
            {
                let named = self.top_level(name, "name");
                return self.constant_pattern(named, ty, name.span);
            }
        }
        if binder.refutable && !binder.is_field_name && looks_like_constant(&name.name) {
            self.errors.push(self.not_a_constant(name));
        }
        self.bind_name(name, ty, binder)
    }

    fn bind_name(&mut self, name: &Ident, ty: Ty, binder: &mut Binder) -> PatternKind {
        let local = match binder.made.iter().find(|(made, _)| *made == name.name) {
            Some(&(_, local)) if binder.bound.contains(&local) => {
                self.errors
                    .push(Diagnostic::error(name.span, format!("`{}` is bound twice in this pattern", name.name)));
                return PatternKind::Wild;
            }
            Some(&(_, local)) => {
                self.expect_pattern(self.locals[local].ty, ty, name.span);
                self.program.note(name.span, || Some(Symbol::Local(self.locals[local].span)));
                local
            }
            None => {
                let local = self.local(&name.name, name.span, ty, binder.access);
                binder.made.push((name.name.clone(), local));
                local
            }
        };
        binder.bound.push(local);
        PatternKind::Bind(local)
    }

    fn not_a_constant(&self, name: &Ident) -> Diagnostic {
        let (program, text) = (self.program, name.name.as_str());
        let error = Diagnostic::error(name.span, format!("there is no constant `{text}` for this pattern to match"))
            .label("this would be a new variable, which matches anything");
        let is_local = self.in_scope.contains_key(text);
        let mut modules = program.names_in_scope(self.context.file).filter_map(|(prefix, def)| match def {
            Def::Module(module) => program.modules[module].names.get(text).filter(|it| it.public).map(|_| prefix),
            _ => None,
        });
        let globals = program.names_in_scope(self.context.file).filter(|(_, def)| matches!(def, Def::Global(_)));
        error
            .or_help(is_local.then(|| format!("only a global is a constant; compare in a guard: `x if x == {text}`")))
            .or_help(modules.next().map(|prefix| Help::write(name.span, format!("{prefix}.{text}"))))
            .or_help(did_you_mean(text, name.span, globals.map(|(name, _)| name)))
            .or_help(Some("declare the constant with a top-level `let`, or write a variable's name in lower case"))
    }

    /// Whether a pattern for `own` can match a value of type `ty`.
    fn expect_pattern(&mut self, own: Ty, ty: Ty, span: Span) -> bool {
        if self.table.shallow(ty).is_error() {
            return false;
        }
        let agrees = self.table.unify(own, ty);
        if !agrees {
            let message = format!(
                "mismatched types: this pattern is for `{}`, but the value is `{}`",
                self.show(own),
                self.show(ty)
            );
            let inner = self.program.lang_args(LangType::Option, ty).filter(|args| self.table.can_unify(args[0], own));
            let help = inner.map(|_| "the value is optional: put the pattern in `Some(…)`");
            self.errors.push(Diagnostic::error(span, message).or_help(help));
        }
        agrees
    }

    /// A variant with no fields, a constant such as `int.MAX`, or a global that is a literal.
    fn constant_pattern(&mut self, named: Named, ty: Ty, span: Span) -> PatternKind {
        if let Named::Variant(it) = named {
            if !self.fields_of(it).is_empty() {
                self.wrong_field_count(it, 0, span);
            }
            self.expect_pattern(it.ty, ty, span);
            return PatternKind::Parts { variant: Some(it.variant), fields: Vec::new() };
        }
        let value = self.named_value(named, None, span);
        self.expect_pattern(self.exprs[value].ty, ty, span);
        self.as_literal(value).map_or(PatternKind::Wild, PatternKind::Literal)
    }

    fn as_literal(&mut self, value: ExprId) -> Option<ExprId> {
        let kind = match &self.exprs[value].kind {
            ExprKind::Global(id) => {
                let body = self.program.global_body(*id);
                &body.exprs[body.value].kind
            }
            kind => kind,
        };
        self.exprs[value].kind = match kind {
            ExprKind::Int(it) => ExprKind::Int(*it),
            ExprKind::Float(it) => ExprKind::Float(*it),
            ExprKind::Bool(it) => ExprKind::Bool(*it),
            ExprKind::Char(it) => ExprKind::Char(*it),
            ExprKind::Str(it) => ExprKind::Str(it.clone()),
            ExprKind::Bytes(it) => ExprKind::Bytes(it.clone()),
            ExprKind::Error => return None,
            _ => {
                let span = self.exprs[value].span;
                let error = Diagnostic::error(span, "this cannot be a pattern, because it is not a literal");
                self.errors.push(error.help(format!("compare in a guard: `x if x == {}`", self.snippet(span))));
                return None;
            }
        };
        Some(value)
    }

    /// An open end is brought within the type's own range once that is known.
    fn range_pattern(
        &mut self,
        start: Option<&ast::Expr>,
        end: Option<&ast::Expr>,
        inclusive: bool,
        ty: Ty,
        span: Span,
    ) -> PatternKind {
        let mut value = |end: Option<&ast::Expr>, open: i128| {
            let Some(end) = end else { return Some(open) };
            let value = self.check(end, ty);
            match self.as_literal(value).map(|value| &self.exprs[value].kind)? {
                ExprKind::Int(value) => Some(*value),
                ExprKind::Char(value) => Some(u32::from(*value).into()),
                _ => None,
            }
        };
        let ends = value(start, i128::MIN).zip(value(end, i128::MAX));
        self.require(ty, Need::Steps, span);
        let Some((low, high)) = ends else { return PatternKind::Wild };
        let high = if inclusive || end.is_none() { high } else { high - 1 };
        if low > high {
            self.errors.push(
                Diagnostic::error(span, "this range is empty, so it matches nothing").help("write the lower end first"),
            );
        }
        PatternKind::Range(low, high)
    }

    fn tuple_pattern(&mut self, parts: &[ast::Pattern], ty: Ty, span: Span, binder: &mut Binder) -> PatternKind {
        let has_rest = parts.iter().any(is_rest);
        let mut types: Vec<_> = parts.iter().filter(|part| !is_rest(part)).map(|_| self.fresh()).collect();
        match self.apply_hint(ty, span).kind() {
            TyKind::Tuple(known) if has_rest && known.len() >= types.len() => types.clone_from(known),
            TyKind::Infer(_) if has_rest => self.get_stuck(ty, span, None),
            _ if self.expect_pattern(Ty::new(TyKind::Tuple(types.clone())), ty, span) => {}
            _ => types.fill(Ty::error()),
        }
        PatternKind::Parts { variant: None, fields: self.positional(parts, &types, binder) }
    }

    fn list_pattern(&mut self, parts: &[ast::Pattern], ty: Ty, span: Span, binder: &mut Binder) -> PatternKind {
        let item = self.fresh();
        let fits = self.expect_pattern(self.program.lang_ty(LangType::List, vec![item]), ty, span);
        let item = if fits { item } else { Ty::error() };
        let mut list = ListPattern { front: Vec::new(), rest: None, back: Vec::new() };
        for part in parts {
            let ast::PatternKind::Rest(name) = &part.kind else {
                let part = self.pattern(part, item, binder);
                if list.rest.is_none() { &mut list.front } else { &mut list.back }.push(part);
                continue;
            };
            if name.is_some() && binder.access == Access::InPlace {
                let error = Diagnostic::error(part.span, "the rest of a list cannot be bound for writing");
                self.errors.push(error.note("it would be a copy, so a write would be lost").help("write `..` alone"));
            }
            let kind = name.as_ref().map_or(PatternKind::Wild, |name| self.bind_name(name, ty, binder));
            list.rest = Some(Pattern { kind, ty, span: part.span });
        }
        PatternKind::List(Box::new(list))
    }

    fn variant_pattern(
        &mut self,
        path: &ast::Path,
        parts: &[ast::Pattern],
        ty: Ty,
        span: Span,
        binder: &mut Binder,
    ) -> PatternKind {
        let written = parts.iter().filter(|part| !is_rest(part)).count();
        let mut types = vec![Ty::error(); written];
        let constructor = self.constructor(path).filter(|it| self.expect_pattern(it.ty, ty, span));
        if let Some(it) = constructor {
            let fields = self.fields_of(it);
            if !self.program.adts[it.adt].is_enum {
                let error = Diagnostic::error(span, "a struct's pattern names its fields");
                self.errors.push(error.help(format!("write `{} {{ field: pattern }}`", self.constructor_name(it))));
            } else if written == fields.len() || written < fields.len() && written < parts.len() {
                types = fields.iter().map(|field| field.ty.subst(it.args)).collect();
            } else {
                self.wrong_field_count(it, written, span);
            }
        }
        PatternKind::Parts { variant: constructor.map(|it| it.variant), fields: self.positional(parts, &types, binder) }
    }

    fn wrong_field_count(&mut self, it: Constructor, written: usize, span: Span) {
        let (name, fields) = (self.constructor_name(it), self.fields_of(it).len());
        let error =
            Diagnostic::error(span, format!("`{name}` has {}, but this pattern has {written}", count(fields, "field")));
        let shape = if fields == 0 { String::new() } else { format!("({})", vec!["_"; fields].join(", ")) };
        self.errors.push(error.help(format!("write `{name}{shape}`")));
    }

    /// Pairs `parts` with `types`; those after a `..` count from the end.
    fn positional(&mut self, parts: &[ast::Pattern], types: &[Ty], binder: &mut Binder) -> Vec<(u32, Pattern)> {
        let rest = parts.iter().position(is_rest).unwrap_or(parts.len());
        let written = parts.iter().enumerate().filter(|(_, part)| !is_rest(part));
        let field = |(at, part): (usize, _)| {
            let index = if at < rest { at } else { (types.len() + at).saturating_sub(parts.len()) };
            (index as u32, self.pattern(part, types[index], binder))
        };
        written.map(field).collect()
    }

    fn struct_pattern(
        &mut self,
        path: &ast::Path,
        fields: &[(Ident, ast::Pattern)],
        rest: bool,
        ty: Ty,
        binder: &mut Binder,
    ) -> PatternKind {
        let Some(it) = self.constructor(path).filter(|it| self.expect_pattern(it.ty, ty, path.span)) else {
            fields.iter().for_each(|(_, part)| _ = self.pattern(part, Ty::error(), binder));
            return PatternKind::Wild;
        };
        let earlier = self.errors.len();
        let (found, missing) = self.named_fields(it, fields.iter().map(|(name, _)| name));
        for (name, _) in fields.iter().filter(|(name, part)| name.span == part.span) {
            self.drop_edits(earlier, name.span);
        }
        if !rest && !missing.is_empty() {
            let names = listed(missing.iter().map(|&index| self.fields_of(it)[index as usize].name.as_str()));
            let error = Diagnostic::error(path.span, format!("this pattern does not mention {names}"));
            let error = error.help("to ignore the other fields, end it with `..`");
            self.errors.push(match fields.last() {
                Some((_, last)) => error.edit(last.span.after(), ", .."),
                None => error,
            });
        }
        let fields = found
            .into_iter()
            .zip(fields)
            .map(|((index, ty), (name, part))| {
                binder.is_field_name = part.span == name.span;
                let part = self.pattern(part, ty, binder);
                binder.is_field_name = false;
                (index, part)
            })
            .collect();
        PatternKind::Parts { variant: self.program.adts[it.adt].is_enum.then_some(it.variant), fields }
    }

    fn or_pattern(&mut self, alternatives: &[ast::Pattern], ty: Ty, binder: &mut Binder) -> PatternKind {
        let before = binder.bound.len();
        let mut first: Option<Vec<LocalId>> = None;
        let mut checked = Vec::new();
        for alternative in alternatives {
            checked.push(self.pattern(alternative, ty, binder));
            let bound = binder.bound.split_off(before);
            let first = first.get_or_insert_with(|| bound.clone());
            if let Some(&odd) =
                first.iter().chain(&bound).find(|local| !first.contains(local) || !bound.contains(local))
            {
                let message = format!("`{}` is not bound in every alternative of this pattern", self.locals[odd].name);
                self.errors
                    .push(Diagnostic::error(alternative.span, message).help("bind the same names on each side of `|`"));
            }
        }
        binder.bound.extend(first.unwrap_or_default());
        PatternKind::Or(checked)
    }
}

fn is_rest(pattern: &ast::Pattern) -> bool {
    matches!(pattern.kind, ast::PatternKind::Rest(_))
}

fn looks_like_constant(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase)
}
