//! The error for a field, a method or a variant that a type lacks, and the guess at what was meant.

use bide_syntax::ast::Ident;
use bide_syntax::{Diagnostic, Help, Span};

use super::Checker;
use crate::decls::Head;
use crate::habits::{library_member_habit, member_habit, near_synonym, synonym};
use crate::items::FnId;
use crate::lang::{Attribute, LangType};
use crate::suggest::{did_you_mean, nearest};
use crate::ty::{Ty, TyKind};

/// What the name after a `.` is used as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Member {
    Field,
    Method,
    /// After the name of a type that is not an enum.
    Function,
    /// After the name of an enum.
    Variant,
}

impl Member {
    fn noun(self) -> &'static str {
        match self {
            Member::Field => "field",
            Member::Method => "method",
            Member::Function => "function",
            Member::Variant => "variant or function",
        }
    }
}

impl<'p> Checker<'p> {
    /// The error for `value.name` or `Type.name`, where `ty` has no such member.
    pub(super) fn no_member(&mut self, ty: Ty, name: &Ident, used: Member) -> Diagnostic {
        let message = format!("`{}` has no {} `{}`", self.show(ty), used.noun(), name.name);
        let help = self.program.may_suggest().then(|| self.member_help(ty, name, used)).flatten();
        Diagnostic::error(name.span, message).or_help(help)
    }

    /// The guesses go from the surest to the least sure.
    fn member_help(&mut self, ty: Ty, ident: &Ident, used: Member) -> Option<Help> {
        let (program, name) = (self.program, ident.name.as_str());
        let is_of_value = matches!(used, Member::Field | Member::Method);
        let methods: Vec<_> =
            self.visible_methods(ty).filter(|&it| !is_of_value || program.fn_info[it].has_self).collect();
        let names: Vec<_> = methods.iter().map(|&func| program.functions[func].name.as_str()).collect();
        let call = |help: String, meant: &str| {
            let method = methods[names.iter().position(|it| *it == meant)?];
            Some(self.call_instead(help, method, ident.span, used))
        };
        let parts = self.part_names(ty, used);
        let misused = match used {
            Member::Field => call(format!("it is a method: write `{name}()`"), name),
            Member::Method if self.struct_field(ty, name).is_some_and(|(adt, _, it)| self.sees_field(adt, it)) => {
                Some(self.without_call("it is a field: leave out the parentheses", ident.span.after()))
            }
            _ => None,
        };
        let arguments =
            if used == Member::Field || program.text_after(ident.span).starts_with("()") { "" } else { "…" };
        let by_synonym = |meant| call(format!("write `{meant}({arguments})`"), meant);
        let (renamed, near_renamed) =
            (synonym(name, &names).and_then(by_synonym), near_synonym(name, &names).and_then(by_synonym));
        let respelt = match (used, &nearest(name, names.iter().copied())[..]) {
            (Member::Field, &[meant]) if nearest(name, parts.iter().copied()).is_empty() => {
                call(format!("did you mean `{meant}()`?"), meant)
            }
            (Member::Field, _) => did_you_mean(name, ident.span, parts),
            _ => did_you_mean(name, ident.span, parts.into_iter().chain(names.iter().copied())),
        };
        (self.of_other_instance(ty, name).filter(|_| used != Member::Field))
            .or(misused)
            .or_else(|| self.inside_wrapper(ty, ident).filter(|_| is_of_value))
            .or(renamed)
            .or_else(|| self.habit(ty, ident, used))
            .or_else(|| self.after_conversion(ty, name).filter(|_| used == Member::Method))
            .or(respelt)
            .or(near_renamed)
            .or_else(|| self.of_trait(ty, name).filter(|_| used != Member::Field))
    }

    /// The fields or variants that could be used in this way.
    fn part_names(&self, ty: Ty, used: Member) -> Vec<&'p str> {
        let TyKind::Adt(id, _) = ty.kind() else { return Vec::new() };
        let adt = &self.program.adts[*id];
        match used {
            Member::Variant => adt.variants.iter().map(|variant| variant.name.as_str()).collect(),
            Member::Field | Member::Method if !adt.is_enum => {
                let visible = adt.variants[0].fields.iter().filter(|field| self.sees_field(*id, field));
                let fitting = visible.filter(|it| used == Member::Field || matches!(it.ty.kind(), TyKind::Fn(..)));
                fitting.map(|field| field.name.as_str()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A help that names `method` at `span`. It has an edit only if the arguments that are written may fit.
    fn call_instead(&self, help: String, method: FnId, span: Span, used: Member) -> Help {
        let (function, after) = (&self.program.functions[method], self.program.text_after(span));
        let takes_none = function.params.len() == usize::from(matches!(used, Member::Field | Member::Method));
        match used {
            Member::Field if takes_none && !after.starts_with(" = ") => {
                Help::replace(help, span, format!("{}()", function.name))
            }
            Member::Field => help.into(),
            _ if takes_none == after.starts_with("()") => Help::replace(help, span, &function.name),
            _ => help.into(),
        }
    }

    /// A help that deletes `span` and the `()` after it, if there is one.
    fn without_call(&self, help: &str, span: Span) -> Help {
        match self.program.text_after(span).starts_with("()") {
            true => Help::replace(help, Span { end: span.end + 2, ..span }, ""),
            false => help.into(),
        }
    }

    /// For a method that the type has only with other type arguments.
    fn of_other_instance(&self, ty: Ty, name: &str) -> Option<Help> {
        let program = self.program;
        let &func = program.index.inherent(Head::of(ty), name).iter().find(|&&func| self.sees_method(func))?;
        let owner = program.show(program.self_ty(program.fn_info[func].owner)?, &program.functions[func].generics);
        Some(format!("`{name}` is a method only of `{owner}`").into())
    }

    /// For a member of what an option or a guard holds.
    fn inside_wrapper(&mut self, ty: Ty, name: &Ident) -> Option<Help> {
        let mut is_inside = |wrapper| {
            let inner = self.program.lang_args(wrapper, ty).map(|args| self.table.shallow(args[0]));
            inner.is_some_and(|inner| self.has_member(inner, &name.name))
        };
        if is_inside(LangType::Option) {
            return Some("it may be `None`: first use `if let`, `??` or `unwrap()`".into());
        }
        let help = format!("write `.value.{}`", name.name);
        is_inside(LangType::Guard).then(|| Help::replace(help, name.span.before(), "value."))
    }

    fn habit(&self, ty: Ty, ident: &Ident, used: Member) -> Option<Help> {
        let (program, name) = (self.program, ident.name.as_str());
        let adt = if let TyKind::Adt(id, _) = ty.kind() { Some(&program.adts[*id]) } else { None };
        if used == Member::Method && matches!(name, "clone" | "copy" | "to_owned" | "cloned" | "to_vec") {
            let dot = program.text_before(ident.span).trim_end_matches('.').len() as u32;
            let help = match adt {
                Some(adt) if adt.drop.is_some() => return Some("a type with a `Drop` cannot be copied".into()),
                Some(adt) if adt.attrs.has(Attribute::Shared) => "remove the call: every copy names the same object",
                _ => "remove the call: assigning or passing a value makes an independent copy",
            };
            let is_plain = !program.text_before(ident.span).ends_with("?.");
            return Some(if is_plain {
                self.without_call(help, Span { start: dot, ..ident.span })
            } else {
                help.into()
            });
        }
        let library_type = adt.filter(|adt| program.is_library(adt.span.file)).map(|adt| adt.name.as_str());
        let habit = library_type.or((ty == Ty::bool()).then_some("bool")).and_then(|ty| library_member_habit(ty, name));
        habit.or_else(|| member_habit(name).filter(|_| used == Member::Method)).map(Help::from)
    }

    /// Lists and generators each have methods that the other lacks.
    fn after_conversion(&self, ty: Ty, name: &str) -> Option<Help> {
        [(LangType::Gen, LangType::List, "collect"), (LangType::List, LangType::Gen, "iter")].into_iter().find_map(
            |(from, to, conversion)| {
                let other = self.program.lang_ty(to, self.program.lang_args(from, ty)?.to_vec());
                let methods: Vec<_> =
                    self.visible_methods(other).map(|func| &*self.program.functions[func].name).collect();
                let found = if methods.contains(&name) { name } else { synonym(name, &methods)? };
                Some(format!("a `{}` can do that: write `.{conversion}().{found}(…)`", to.name()).into())
            },
        )
    }

    /// For a method of a trait that the type lacks. A trait of the library is named only for a type that could have it.
    fn of_trait(&mut self, ty: Ty, name: &str) -> Option<Help> {
        let (program, shown) = (self.program, self.show(ty));
        let is_own = matches!(ty.kind(), TyKind::Param(_))
            || matches!(ty.kind(), TyKind::Adt(id, _) if !program.is_library(program.adts[*id].span.file));
        let found = program.traits.iter().filter(|&(id, of)| {
            // Only the author of a format implements these two, and their methods have very common names.
            let is_of_formats = program.is_library(of.span.file) && matches!(&*of.name, "Encoder" | "Decoder");
            (of.public && is_own && !is_of_formats || !program.is_library(of.span.file))
                && program.trait_member(id, name).is_some()
        });
        let found: Vec<_> = found.map(|(_, of)| of).collect();
        // Of several traits with such a method, nothing says which was meant.
        let [of] = found[..] else { return None };
        Some(match ty.kind() {
            TyKind::Param(_) if of.generics.len() == 1 => self.add_bound(&shown, &of.name),
            _ => format!("`{name}` is a method of `{}`, which `{shown}` does not implement", of.name).into(),
        })
    }
}
