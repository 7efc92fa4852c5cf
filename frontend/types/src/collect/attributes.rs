//! Attributes: which exist, and where a program may write each.

use bide_syntax::Diagnostic;
use bide_syntax::ast::{self, AttributeArgument, Header, Type, TypeKind};

use super::Collector;
use crate::decls::{Def, Head};
use crate::items::{AdtId, Attrs, FnId};
use crate::lang::Attribute;
use crate::ty::{Mode, Ty};

/// What a header stands before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subject {
    Type,
    Function,
    /// A method in an `impl` that is of no trait.
    InherentMethod,
    Field,
    Variant,
    Other,
}

pub(super) fn names(header: &Header) -> Attrs {
    Attrs(header.attributes.iter().filter_map(known).collect())
}

fn known(attribute: &ast::Attribute) -> Option<Attribute> {
    Attribute::from_name(&attribute.name.name)
}

fn operator(attribute: &ast::Attribute) -> Option<&str> {
    match &attribute.arguments[..] {
        [AttributeArgument::Text(symbol)] if known(attribute) == Some(Attribute::Operator) => Some(symbol),
        _ => None,
    }
}

/// The symbols of a method's `@operator`s.
pub(super) fn operators(header: &Header) -> impl Iterator<Item = &str> {
    header.attributes.iter().filter_map(operator)
}

/// If a program may write the attribute: where it may, and how a message says so.
fn places(attribute: Attribute) -> Option<(&'static [Subject], &'static str)> {
    use Subject::*;
    Some(match attribute {
        Attribute::Builder => (&[Type, Function, InherentMethod], "a struct or a generator function"),
        Attribute::Operator => (&[InherentMethod], "a method in the `impl` of a type, outside any trait"),
        Attribute::Data => (&[Type], "a struct or an enum"),
        Attribute::Name => (&[Field, Variant], "a field or a variant"),
        Attribute::Skip => (&[Field], "a field"),
        _ => return None,
    })
}

impl Collector<'_> {
    pub(super) fn check_attributes(&mut self, header: &Header, subject: Subject) {
        for attribute in &header.attributes {
            let (name, in_std) = (&attribute.name.name, self.program.is_library(attribute.span.file));
            let refuse = |message: String| Diagnostic::error(attribute.span, message);
            let error = match known(attribute) {
                Some(known) if let Some((subjects, described)) = places(known) => {
                    if subjects.contains(&subject) {
                        continue;
                    }
                    refuse(format!("`@{name}` belongs on {described}"))
                }
                Some(Attribute::Safe) if in_std && !self.program.unsafe_core.contains(&attribute.span.file) => {
                    refuse("`@safe` belongs in a file of the unsafe core".to_owned())
                }
                Some(_) if in_std => continue,
                None if in_std => refuse(format!("there is no attribute `@{name}`")),
                _ => refuse(format!("`@{name}` is not an attribute that a program may use"))
                    .note(
                        "outside the library, the attributes are `@builder`, `@operator`, `@data`, `@name` and `@skip`",
                    )
                    .or_help((name == "derive").then_some(
                        "`==`, `<`, hashing and printing work without being asked for, and `@data` gives encoding",
                    )),
            };
            self.errors.push(error);
        }
    }

    /// Checks the `@operator`s of a program's own method of `ty`.
    pub(super) fn check_operators(&mut self, header: &Header, ty: Ty, method: FnId) {
        let (program, function) = (&*self.program, &self.program.functions[method]);
        let is_own = matches!(Head::of(ty), Head::Adt(id) if !program.is_library(program.adts[id].span.file));
        let receiver = function.params.first().filter(|_| program.fn_info[method].has_self).map(|it| it.mode);
        let operands = function.params.len().saturating_sub(1);
        let has_mut_operand = function.params.iter().skip(1).any(|param| param.mode == Mode::Mut);
        let reads = matches!(receiver, Some(Mode::Read | Mode::Own));
        let writes = receiver == Some(Mode::Mut) && function.result == Ty::void();
        for attribute in header.attributes.iter().filter(|it| known(it) == Some(Attribute::Operator)) {
            let refuse = |message: String| Diagnostic::error(attribute.span, message);
            let (fits, shape) = match operator(attribute) {
                _ if !is_own => {
                    let error = refuse("only a struct or enum of your own may be given operators".to_owned());
                    self.errors.push(error.help("wrap the value in a struct"));
                    continue;
                }
                Some("-") => (reads && operands <= 1, "(self, other: T) -> R`, or for a negation, `(self) -> R"),
                Some("+" | "*" | "/" | "%") => (reads && operands == 1, "(self, other: T) -> R"),
                Some("+=" | "-=" | "*=" | "/=" | "%=") => (writes && operands == 1, "(mut self, other: T)"),
                Some("[]") => (receiver == Some(Mode::Read) && operands == 1, "(self, index: I) -> T"),
                Some("[]=") => (writes && operands == 2, "(mut self, index: I, own value: T)"),
                _ => {
                    let error = refuse("this is not an operator that a type may define".to_owned())
                        .note("they are `+`, `-`, `*`, `/`, `%`, their assigning forms, `[]` and `[]=`")
                        .help("write one in quotes, as in `@operator(\"+\")`; to compare, implement `Eq` or `Ord`");
                    self.errors.push(error);
                    continue;
                }
            };
            if !fits || has_mut_operand {
                let error = refuse(format!("the signature of `{}` does not fit this operator", function.name));
                self.errors.push(error.help(format!("it must be `{shape}`")));
            }
        }
    }

    pub(super) fn builder(&mut self, header: &Header) -> Option<AdtId> {
        let attribute = header.attributes.iter().find(|attribute| known(attribute) == Some(Attribute::Builder))?;
        let [AttributeArgument::Type(Type { kind: TypeKind::Path(path), .. })] = &attribute.arguments[..] else {
            self.errors.push(
                Diagnostic::error(attribute.span, "`@builder` needs the name of a type").help("write `@builder(B)`"),
            );
            return None;
        };
        match self.scope(&[], None).def(&path.names, "struct", |def| matches!(def, Def::Adt(_))) {
            Def::Adt(id) => Some(id),
            _ => None,
        }
    }
}
