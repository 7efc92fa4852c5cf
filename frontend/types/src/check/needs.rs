//! What a use requires of a type: checked at once if the type is known, and otherwise when the body has been inferred.

use bide_syntax::{Diagnostic, Span};

use super::Checker;
use super::table::Class;
use crate::Program;
use crate::items::Callee;
use crate::lang::{Attribute, Hook, LangTrait};
use crate::ty::{TraitRef, Ty, TyKind};

#[derive(Clone, Copy)]
pub(super) enum Need {
    /// `by` is the declaration whose bound this is.
    Trait {
        of: TraitRef,
        by: Option<Span>,
    },
    /// The type is a `dyn`, and a method of this trait is called through it.
    Slot(TraitRef),
    /// As one of the further arguments of a variadic C function.
    Variadic,
    /// For this operator.
    Number(&'static str),
    /// These two say what needs it.
    Integer(&'static str),
    Bits(&'static str),
    Signed,
    /// As the ends of a range.
    Steps,
    ConvertsTo(Ty),
    Discardable,
}

pub(super) struct Requirement {
    pub ty: Ty,
    pub need: Need,
    pub span: Span,
}

/// The kind of number that `bounds` make a type.
pub(super) fn class_of(program: &Program, bounds: &[TraitRef]) -> Class {
    let classes =
        [(LangTrait::Float, Class::Float), (LangTrait::Integer, Class::Integer), (LangTrait::Number, Class::Number)];
    let has = |item| bounds.iter().any(|bound| program.lang_trait(item) == Some(bound.id()));
    classes.into_iter().find(|&(item, _)| has(item)).map_or(Class::Any, |(_, class)| class)
}

impl Checker<'_> {
    /// Says `false` only if it has reported an error.
    pub(super) fn require(&mut self, ty: Ty, need: Need, span: Span) -> bool {
        let ty = self.table.shallow(ty);
        let is_literal = self.table.open(ty) == Some(Class::Number);
        match need {
            Need::Integer(_) | Need::Bits(_) | Need::Steps if is_literal => self.table.narrow(ty, Class::Integer),
            Need::Number(_) if self.table.class(ty) != Class::Any => return true,
            Need::Trait { of, .. } => self.oblige((ty, of)),
            _ => {}
        }
        let lacks_parts = match need {
            Need::Trait { of, .. } | Need::Slot(of) => ty.has_unknowns() || of.as_dyn().has_unknowns(),
            _ => false,
        };
        if self.table.open(ty).is_some() || lacks_parts {
            self.requirements.push(Requirement { ty, need, span });
            return true;
        }
        self.unmet(ty, need, span).map(|error| self.errors.push(error)).is_none()
    }

    pub(super) fn require_callee_bounds(&mut self, callee: &Callee, span: Span) {
        if !self.use_dyn_method(callee, span) {
            let (bounds, declaration) =
                (&self.program.fn_info[callee.func].bounds, self.program.functions[callee.func].span);
            self.require_bounds(&callee.args, bounds, declaration, span);
        }
    }

    pub(super) fn require_bounds(&mut self, args: &[Ty], bounds: &[Vec<TraitRef>], declaration: Span, span: Span) {
        let program = self.program;
        for (index, (&arg, bounds)) in args.iter().zip(bounds).enumerate() {
            self.table.narrow(arg, class_of(program, bounds));
            // A type that has a trait has its supertraits, so only the strongest need checking.
            let implies =
                |other: TraitRef, of| other != of && program.implied((Ty::param(index), other)).any(|it| it == of);
            let is_implied = |of: TraitRef| bounds.iter().any(|&other| implies(other, of));
            for of in bounds.iter().filter(|&&of| !program.is_show(of.id()) && !is_implied(of)) {
                self.require(arg, Need::Trait { of: of.subst(args), by: Some(declaration) }, span);
            }
        }
    }

    pub(super) fn unmet(&mut self, ty: Ty, need: Need, span: Span) -> Option<Diagnostic> {
        let class = self.table.class(ty);
        let (user, wanted, bound) = match need {
            _ if ty.is_error() => return None,
            Need::Trait { of, by } => return self.missing_trait(ty, of, by, span),
            Need::Slot(of) => return self.missing_slot(ty, of, span),
            Need::Variadic => return self.bad_variadic_argument(ty, span),
            Need::ConvertsTo(target) => return self.bad_conversion(ty, target, span),
            Need::Discardable => return self.must_keep(ty, span),
            _ if ty == Ty::never() => return None,
            Need::Number(symbol) if class == Class::Any => (format!("`{symbol}`"), "numbers", LangTrait::Number),
            Need::Integer(user) if class != Class::Integer => (user.to_owned(), "an integer", LangTrait::Integer),
            Need::Bits(user) if class != Class::Integer && ty != Ty::bool() => {
                (user.to_owned(), "an integer or `bool`", LangTrait::Integer)
            }
            Need::Steps if class != Class::Integer && ty != Ty::char() => {
                ("a range".to_owned(), "integers or characters", LangTrait::Integer)
            }
            Need::Signed if class == Class::Any || matches!(ty.kind(), TyKind::Int(int) if !int.signed) => {
                ("`-`".to_owned(), "a signed number", LangTrait::Number)
            }
            _ => return None,
        };
        let shown = self.show(ty);
        let help = match ty.kind() {
            TyKind::Param(_) => Some(self.add_bound(&shown, bound.name())),
            TyKind::Char | TyKind::Bool => Some("convert it first, with `int(…)`".into()),
            _ => None,
        };
        Some(Diagnostic::error(span, format!("{user} needs {wanted}, not `{shown}`")).or_help(help))
    }

    /// The trait with the defaults of whatever is unknown in its arguments.
    pub(super) fn defaulted_trait(&mut self, of: TraitRef) -> TraitRef {
        of.map(|ty| self.table.resolve(ty, Class::default_ty, &mut Default::default()))
    }

    pub(super) fn show_trait(&mut self, of: TraitRef) -> String {
        self.show(of.as_dyn()).split_off("dyn ".len())
    }

    fn missing_slot(&mut self, ty: Ty, of: TraitRef, span: Span) -> Option<Diagnostic> {
        let of = self.defaulted_trait(of);
        let lacks =
            !of.as_dyn().has_unknowns() && !ty.has_unknowns() && !self.program.dyn_traits(ty).any(|it| it == of);
        lacks.then(|| {
            Diagnostic::error(span, format!("`{}` does not implement `{}`", self.show(ty), self.show_trait(of)))
        })
    }

    fn missing_trait(&mut self, ty: Ty, of: TraitRef, by: Option<Span>, span: Span) -> Option<Diagnostic> {
        let of = self.defaulted_trait(of);
        let (part, lacked) = self.program.implements(ty, of, self.context.bounds).err()?;
        let (program, shown, part_shown) = (self.program, self.show(ty), self.show(part));
        let (name, lacked_name, lacked_id) = (self.show_trait(of), self.show_trait(lacked), lacked.id());
        let lacked = &program.traits[lacked_id];
        let mut error = Diagnostic::error(span, format!("`{shown}` does not implement `{name}`"));
        if part != ty {
            error = error.note(format!("it depends on `{part_shown}`, which does not implement `{lacked_name}`"));
        }
        let is_own_trait = program.dyn_traits(part).any(|it| it.id() == lacked_id) && lacked.structural.is_none();
        if let Some((method, reason)) = program.first_undispatchable(lacked_id).filter(|_| is_own_trait) {
            let method = &program.functions[method].path;
            return Some(error.note(format!("`{method}` cannot be called through a `dyn`: {reason}")));
        }
        error = match by {
            Some(by) if program.is_library(by.file) => {
                // A form such as `map[key]` calls a function that the program has not named.
                let name = program.sources.snippet(by);
                let is_hidden = program.functions.iter().any(|(id, it)| it.span == by && program.is_internal(id));
                error.label(if is_hidden { "required by this".to_owned() } else { format!("required by `{name}`") })
            }
            Some(by) => error.related(by, "required by a bound of this"),
            None => error.label("required by this comparison"),
        };
        if matches!(part.kind(), TyKind::Param(_)) {
            return Some(error.help(self.add_bound(&part_shown, &lacked_name)));
        }
        Some(
            error.or_help(match part.kind() {
                TyKind::Fn(..) if lacked.structural.is_some() => {
                    Some("functions cannot be compared or hashed".to_owned())
                }
                TyKind::Dyn(..) if lacked.structural.is_some() => {
                    Some("a `dyn` cannot be compared or hashed".to_owned())
                }
                _ if program
                    .lang_trait(LangTrait::Needle)
                    .is_some_and(|needle| program.traits[needle].span == lacked.span) =>
                {
                    Some(
                        "search for a `str` or a `char`; to test each character, use `chars()` or `char_indices()`"
                            .to_owned(),
                    )
                }
                _ if program.is_library(lacked.span.file) => program.data_help(part, lacked_id),
                _ => Some(format!("add `impl {lacked_name} for {part_shown} {{ … }}`")),
            }),
        )
    }

    fn bad_conversion(&mut self, source: Ty, target: Ty, span: Span) -> Option<Diagnostic> {
        let (from, to) = (self.table.class(source), self.table.class(target));
        let converts = match (source.kind(), target.kind()) {
            (TyKind::Char, TyKind::Char) => true,
            (TyKind::Char | TyKind::Bool, _) => to == Class::Integer,
            (TyKind::Adt(id, _), _) => self.program.adts[*id].numbers.is_some() && to == Class::Integer,
            (_, TyKind::Char) => from == Class::Integer,
            _ => from != Class::Any,
        };
        (!converts).then(|| {
            let help = match source.kind() {
                _ if source == self.str_ty() => {
                    Some("to read a number from text, call `parse_int()` or `parse_float()`")
                }
                TyKind::Adt(..) => {
                    Some("only numbers, `char`, `bool` and numbered enums such as `enum Kind: u8` convert")
                }
                TyKind::Param(_) => Some("give the type parameter the bound `Number` or `Integer`"),
                _ => None,
            };
            Diagnostic::error(span, format!("cannot convert `{}` to `{}`", self.show(source), self.show(target)))
                .or_help(help)
        })
    }

    fn must_keep(&mut self, ty: Ty, span: Span) -> Option<Diagnostic> {
        let TyKind::Adt(id, _) = ty.kind() else { return None };
        self.program.adts[*id].attrs.has(Attribute::MustKeep).then(|| {
            let is_work = self.program.library_method(*id, Hook::ResumeTarget).is_some();
            let (effect, help) = match is_work {
                true => ("cancel", "`await` it, keep it in a variable or a `Group`, or let a task go with `.detach()`"),
                false => ("release", "keep it in a variable for as long as it is needed: `let held = …`"),
            };
            Diagnostic::error(span, format!("this `{}` is discarded, which would {effect} it at once", self.show(ty)))
                .help(help)
        })
    }
}
