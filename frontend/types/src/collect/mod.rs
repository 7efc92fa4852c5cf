//! Resolves declarations: first every name, then the types, signatures and `impl`s that mention them.

mod attributes;
mod data;
mod foreign;
mod functions;
mod impls;
mod traits;
mod yields;

use std::sync::OnceLock;

use bide_syntax::ast::{self, Ident, ItemKind, Name};
use bide_syntax::{Diagnostic, FileId, Span};
use rustc_hash::FxHashMap;

use self::attributes::Subject;
pub(crate) use self::foreign::C_TYPES;
use crate::Program;
use crate::decls::{Alias, CORE, CVariable, Def, Entry, GlobalInfo, ModuleId, Owner, Position};
use crate::items::{FnId, Global};
use crate::lang::LangType;
use crate::load::Files;
use crate::ty::{FloatTy, IntTy, Ty, TyKind};
use crate::written::{TypeScope, generic_names};

/// Fills in `program`'s declarations, and gives the errors in them.
pub(crate) fn collect(program: &mut Program, files: &mut Files, root: ModuleId) -> Vec<Diagnostic> {
    crate::derive::add_companions(program, files);
    let mut collector = Collector { program, errors: Vec::new(), frame_params: Vec::new() };
    collector.declare_built_in_types();
    let mut items = Vec::new();
    for &file in &files.order {
        for (index, item) in files.syntax[file.0 as usize].items.iter().enumerate() {
            items.push((index, item, collector.declare(file, index, item, files)));
        }
    }
    collector.declare_option_variants();

    let traits = items.iter().filter_map(|(_, item, def)| match (&item.kind, def) {
        (ItemKind::Trait(syntax), Some(Def::Trait(id))) => Some((*id, syntax)),
        _ => None,
    });
    collector.supertraits(&traits.collect::<Vec<_>>());
    for &(index, item, def) in &items {
        collector.define(index, item, def);
    }
    for &(index, item, _) in &items {
        if let ItemKind::Impl(syntax) = &item.kind {
            collector.define_impl(index, syntax);
        }
    }
    collector.resolve_frame_params();
    collector.check_impls();
    collector.check_sizes();
    for &(index, item, def) in &items {
        if let Some(Def::Adt(id)) = def {
            crate::derive::data::check(collector.program, id, index, item, &mut collector.errors);
        }
    }
    collector.find_main(root);
    crate::derive::drop_consequences(collector.program, &mut collector.errors);
    collector.errors.sort_by_key(|error| error.span);
    collector.errors.dedup();
    collector.errors
}

struct Collector<'a> {
    program: &'a mut Program,
    errors: Vec<Diagnostic>,
    /// Parameters of type `@Frame(path)`, which wait until every function's result is known.
    frame_params: Vec<(FnId, usize, ast::Path)>,
}

impl Collector<'_> {
    fn declare_built_in_types(&mut self) {
        let float = |width| Ty::new(TyKind::Float(width));
        let mut types = vec![
            ("float".to_owned(), float(FloatTy::F64)),
            ("f64".to_owned(), float(FloatTy::F64)),
            ("f32".to_owned(), float(FloatTy::F32)),
            ("bool".to_owned(), Ty::bool()),
            ("char".to_owned(), Ty::char()),
            ("void".to_owned(), Ty::void()),
            ("never".to_owned(), Ty::never()),
            ("Ptr".to_owned(), Ty::param(0).ptr()),
        ];
        types.extend(integer_types().map(|(name, int)| (name, Ty::new(TyKind::Int(int)))));
        for (name, ty) in types {
            let generics = if ty.has_params() { vec!["T".to_owned()] } else { Vec::new() };
            let id = self.program.aliases.push(Alias { generics, span: None, syntax: None, ty: OnceLock::from(ty) });
            self.declare_built_in(&name, Def::Alias(id));
        }
    }

    fn declare_option_variants(&mut self) {
        let option = self.program.lang_adt(LangType::Option);
        self.declare_built_in("None", Def::Variant(option, 0));
        self.declare_built_in("Some", Def::Variant(option, 1));
    }

    fn declare_built_in(&mut self, name: &str, def: Def) {
        self.program.modules[CORE].names.insert(name.into(), Entry { def, public: true, span: Span::default() });
    }

    /// Gives an item its id and puts its name in scope.
    fn declare(&mut self, file: FileId, index: usize, item: &ast::Item, files: &Files) -> Option<Def> {
        let position = Position { item: index, method: 0 };
        let subject = match item.kind {
            ItemKind::Struct(_) | ItemKind::Enum(_) => Subject::Type,
            ItemKind::Function(_) => Subject::Function,
            _ => Subject::Other,
        };
        self.check_attributes(&item.header, subject);
        let (name, def) = match &item.kind {
            ItemKind::Import(import) if !import.selected.is_empty() => {
                self.select(import, files.imports[&item.span], item.header.public);
                return None;
            }
            ItemKind::CVariable(variable) => {
                self.program.c_variables.push(CVariable { name: variable.name.clone(), ty: Ty::error() });
                (&variable.name, Def::CVariable(self.program.c_variables.len() - 1))
            }
            ItemKind::Import(import) => {
                if item.header.public {
                    let error = Diagnostic::error(item.span, "`pub import` passes on names, and not a whole module");
                    self.errors.push(error.help("list them, as in `pub import model.{Event}`"));
                }
                (import.alias.as_ref().or(import.path.last())?, files.imports[&item.span])
            }
            ItemKind::Global(global) => {
                let in_std = self.program.is_library(file);
                self.program.global_info.push(GlobalInfo { item: index, annotation: None, body: OnceLock::new() });
                let id = self.program.globals.push(Global {
                    name: global.name.name.to_string(),
                    span: global.name.span,
                    in_std,
                    is_stored: !in_std || attributes::names(&item.header).has(crate::lang::Attribute::Stored),
                });
                (&global.name, Def::Global(id))
            }
            ItemKind::Function(function) => (
                &function.name,
                Def::Function(self.declare_function(&function.name, &item.header, Owner::Free, position)),
            ),
            ItemKind::Struct(it) => {
                let id = self.declare_adt(&it.name, &it.generics, &item.header, false);
                self.mark_if_exported(id, it);
                (&it.name, Def::Adt(id))
            }
            ItemKind::Enum(it) => (&it.name, Def::Adt(self.declare_adt(&it.name, &it.generics, &item.header, true))),
            ItemKind::Trait(it) => (&it.name, Def::Trait(self.declare_trait(it, item.header.public))),
            ItemKind::Alias(it) => {
                let alias = Alias {
                    generics: generic_names(&it.generics),
                    span: Some(it.name.span),
                    syntax: Some(it.ty.clone()),
                    ty: OnceLock::new(),
                };
                (&it.name, Def::Alias(self.program.aliases.push(alias)))
            }
            ItemKind::Test(test) => {
                let name = Ident { name: test.name.as_str().into(), span: test.name_span };
                let id = self.declare_function(&name, &item.header, Owner::Free, position);
                self.program.functions[id].path = format!("test {:?}", test.name);
                self.program.tests.push(id);
                return None;
            }
            ItemKind::Impl(_) | ItemKind::Error => return None,
        };
        self.bind(name, def, item.header.public);
        Some(def)
    }

    fn bind(&mut self, name: &Ident, def: Def, public: bool) {
        let names = &mut self.program.modules[self.program.file_modules[name.span.file.0 as usize]].names;
        let first = *names.entry(name.name.clone()).or_insert(Entry { def, public, span: name.span });
        if first.def != def {
            self.errors.push(duplicate(name, first.span));
        }
    }

    /// Brings the names of `import module.{A, B}` into scope. The module's own have been declared before.
    fn select(&mut self, import: &ast::Import, module: Def, public: bool) {
        for ast::Selected { name, alias } in &import.selected {
            let def =
                if let Def::Module(module) = module { self.scope(&[], None).member(module, name) } else { module };
            let local = alias.as_ref().unwrap_or(name);
            self.program.note_def(local.span, def);
            self.program.selected.insert((local.span.file, local.name.clone()));
            self.bind(local, def, public);
        }
    }

    fn define(&mut self, index: usize, item: &ast::Item, def: Option<Def>) {
        match (&item.kind, def) {
            (ItemKind::Alias(alias), Some(Def::Alias(id))) => _ = self.scope(&[], None).alias(id, alias.name.span),
            (_, Some(Def::Adt(id))) => self.define_adt(id, index, item),
            (ItemKind::CVariable(syntax), Some(Def::CVariable(id))) => self.define_c_variable(id, syntax),
            (ItemKind::Function(syntax), Some(Def::Function(id))) => self.define_function(id, &item.header, syntax),
            (ItemKind::Trait(syntax), Some(Def::Trait(id))) => self.define_trait(id, index, syntax),
            (ItemKind::Global(ast::Global { ty: Some(ty), .. }), Some(Def::Global(id))) => {
                self.program.global_info[id].annotation = Some(self.scope(&[], None).ty(ty));
            }
            _ => {}
        }
    }

    fn find_main(&mut self, root: ModuleId) {
        let Some(&Entry { def: Def::Function(id), .. }) = self.program.modules[root].names.get("main") else { return };
        self.program.main = Some(id);
        let main = &self.program.functions[id];
        let (message, help) = if !main.params.is_empty() {
            ("`main` takes no parameters", "for the command line, `import std.os` and call `os.args()`")
        } else if !main.generics.is_empty() {
            ("`main` cannot have type parameters", "write `fn main() { … }`")
        } else if main.result != Ty::void() && !main.result.is_error() {
            ("`main` has no result", "to set the exit status, `import std.os` and call `os.exit(code)`")
        } else {
            return;
        };
        self.errors.push(Diagnostic::error(main.span, message).help(help));
    }

    fn scope<'a>(&'a mut self, generics: &'a [String], self_ty: Option<Ty>) -> TypeScope<'a> {
        TypeScope {
            program: self.program,
            generics,
            self_ty,
            errors: &mut self.errors,
            hole: None,
            expanding: Vec::new(),
        }
    }

    /// Numbers `names` in order, refusing any that is repeated.
    fn distinct<'a>(&mut self, names: impl Iterator<Item = &'a Ident>) -> FxHashMap<Name, u32> {
        let names: Vec<_> = names.collect();
        let mut numbers = FxHashMap::default();
        for (index, name) in (0..).zip(&names) {
            let first = *numbers.entry(name.name.clone()).or_insert(index);
            if first != index && name.name != "_" {
                self.errors.push(duplicate(name, names[first as usize].span));
            }
        }
        numbers
    }
}

fn integer_types() -> impl Iterator<Item = (String, IntTy)> {
    let of_width =
        |bits| [('i', true), ('u', false)].map(|(sign, signed)| (format!("{sign}{bits}"), IntTy { bits, signed }));
    [8, 16, 32, 64].into_iter().flat_map(of_width).chain([("int".to_owned(), IntTy::INT)])
}

/// The built-in integer type of this name.
pub(crate) fn integer_named(name: &str) -> Option<IntTy> {
    integer_types().find(|it| it.0 == name).map(|it| it.1)
}

fn duplicate(name: &Ident, first: Span) -> Diagnostic {
    Diagnostic::error(name.span, format!("`{}` is defined twice", name.name))
        .label("defined again here")
        .related(first, "first defined here")
        .help("rename or remove one of them")
}
