//! Types, counts and lists of names, as messages write them.

use bide_syntax::Span;

use crate::Program;
use crate::lang::LangType;
use crate::ty::{FloatTy, IntTy, Mode, TraitRef, Ty, TyKind};

/// Past this many bytes, the remaining parts of a type are elided.
const MAX_LENGTH: usize = 400;

impl Program {
    /// `generics` names the type parameters in scope.
    pub fn show(&self, ty: Ty, generics: &[String]) -> String {
        let mut printer = Printer { program: self, generics, out: String::new() };
        printer.ty(ty);
        printer.out
    }

    pub(crate) fn show_trait(&self, of: TraitRef, generics: &[String]) -> String {
        self.show(of.as_dyn(), generics).split_off("dyn ".len())
    }
}

struct Printer<'a> {
    program: &'a Program,
    generics: &'a [String],
    out: String,
}

impl Printer<'_> {
    fn ty(&mut self, ty: Ty) {
        match ty.kind() {
            TyKind::Int(IntTy::INT) => self.out += "int",
            TyKind::Int(int) => self.out += &format!("{}{}", if int.signed { 'i' } else { 'u' }, int.bits),
            TyKind::Float(FloatTy::F64) => self.out += "float",
            TyKind::Float(FloatTy::F32) => self.out += "f32",
            TyKind::Bool => self.out += "bool",
            TyKind::Char => self.out += "char",
            TyKind::Never => self.out += "never",
            TyKind::Tuple(parts) if parts.is_empty() => self.out += "void",
            TyKind::Tuple(parts) => self.types("(", parts, if parts.len() == 1 { ",)" } else { ")" }),
            TyKind::Ptr(target) => self.types("Ptr[", &[*target], "]"),
            TyKind::Param(index) => self.out += self.generics.get(*index as usize).map_or("_", String::as_str),
            TyKind::StandIn { index, .. } => self.out += &format!("S{index}"),
            TyKind::Infer(_) | TyKind::Error => self.out += "_",
            TyKind::Dyn(id, args) => {
                self.out += "dyn ";
                self.named(self.program.traits[*id].span, &self.program.traits[*id].name, args);
            }
            TyKind::Fn(params, result, promises) => {
                self.out += if promises.nosuspend { "nosuspend " } else { "" };
                self.out += if promises.nothrow { "nothrow " } else { "" };
                self.list("fn(", params.iter().copied(), ")");
                if *result != Ty::void() {
                    self.types(" -> ", &[*result], "");
                }
            }
            TyKind::Adt(_, args) if self.program.lang_args(LangType::Option, ty).is_some() => match args[0].kind() {
                TyKind::Fn(..) => self.types("(", args, ")?"),
                _ => self.types("", args, "?"),
            },
            TyKind::Adt(_, args) if self.program.lang_args(LangType::Frame, ty).is_some() => {
                self.types("@Frame(… -> ", args, ")")
            }
            TyKind::Adt(_, args) if self.program.lang_args(LangType::CFunction, ty).is_some() => {
                self.types("extern \"C\" ", args, "")
            }
            TyKind::Adt(id, args) => self.named(self.program.adts[*id].span, &self.program.adts[*id].name, args),
        }
    }

    fn named(&mut self, declaration: Span, name: &str, args: &[Ty]) {
        self.out += &self.program.module_of(declaration.file).prefix;
        self.out += name;
        if !args.is_empty() {
            self.types("[", args, "]");
        }
    }

    fn types(&mut self, open: &str, types: &[Ty], close: &str) {
        self.list(open, types.iter().map(|&ty| (Mode::Read, ty)), close);
    }

    fn list(&mut self, open: &str, items: impl Iterator<Item = (Mode, Ty)>, close: &str) {
        self.out += open;
        for (index, (mode, ty)) in items.enumerate() {
            self.out += if index == 0 { "" } else { ", " };
            if self.out.len() > MAX_LENGTH {
                self.out += "…";
                break;
            }
            self.out += mode.prefix();
            self.ty(ty);
        }
        self.out += close;
    }
}

/// `1 field`, `2 fields`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few names, in backticks.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}
