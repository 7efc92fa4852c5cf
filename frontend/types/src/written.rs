//! Resolves what is written in type position: types, bounds and the paths in them.

use bide_syntax::ast::{self, Ident, Name, TypeKind};
use bide_syntax::{Diagnostic, FileId, Help, Span};

use crate::Program;
use crate::collect::C_TYPES;
use crate::decls::{AliasId, Bounds, Def, Head, ModuleId};
use crate::habits::{name_habit, synonym};
use crate::items::FnId;
use crate::lang::LangType;
use crate::record::Symbol;
use crate::show::count;
use crate::suggest::did_you_mean;
use crate::ty::{MAX_DEPTH, MAX_NODES, Mode, Promises, TraitRef, Ty, TyKind};

/// The place in which a type is written. The file is that of each name's span.
pub(crate) struct TypeScope<'a> {
    pub program: &'a Program,
    pub generics: &'a [String],
    pub self_ty: Option<Ty>,
    pub errors: &'a mut Vec<Diagnostic>,
    /// In a body, makes a type for inference to fill in.
    pub hole: Option<&'a mut dyn FnMut() -> Ty>,
    /// The aliases whose definitions are being resolved.
    pub expanding: Vec<AliasId>,
}

pub(crate) fn generic_names(generics: &[ast::Generic]) -> Vec<String> {
    generics.iter().map(|generic| generic.name.name.to_string()).collect()
}

pub(crate) fn too_large(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this type is too large")
        .note(format!("written out, a type may have {MAX_NODES} parts, and one that is inferred {MAX_DEPTH} levels"))
        .help("wrap some of its parts in a struct")
}

impl TypeScope<'_> {
    pub fn ty(&mut self, ty: &ast::Type) -> Ty {
        let resolved = match &ty.kind {
            TypeKind::Path(path) => self.path(&path.names, &path.args, path.span),
            TypeKind::Tuple(parts) => Ty::new(TyKind::Tuple(self.types(parts))),
            TypeKind::Option(inner) => self.program.lang_ty(LangType::Option, vec![self.ty(inner)]),
            TypeKind::Function { modifiers, params, result } => {
                let params = params.iter().map(|(mode, ty)| (*mode, self.ty(ty))).collect();
                let result = self.result(result.as_deref());
                let promises =
                    Promises { nosuspend: modifiers.nosuspend.is_some(), nothrow: modifiers.nothrow.is_some() };
                match modifiers.extern_c {
                    Some(_) => self.c_function(params, result, ty.span),
                    None => Ty::new(TyKind::Fn(params, result, promises)),
                }
            }
            TypeKind::Dyn(path) => match self.trait_path(path) {
                Some(of) if self.program.is_closed(of.id()) => self.fail(
                    Diagnostic::error(ty.span, format!("there can be no `{}`", self.program.snippet(ty.span)))
                        .note("the compiler must know the type of a number, and of whatever it drops")
                        .help("use a type parameter with this bound"),
                ),
                of => of.map_or_else(Ty::error, TraitRef::as_dyn),
            },
            TypeKind::Frame(_) => self.fail(
                Diagnostic::error(ty.span, "a `@Frame` cannot be here, because it cannot move")
                    .note("it may be the type of a `let` that starts it, or of a function's read-only parameter")
                    .help("use a `Task[T]`, which lives on the heap"),
            ),
            TypeKind::Infer => match &mut self.hole {
                Some(hole) => hole(),
                None => {
                    self.fail(Diagnostic::error(ty.span, "`_` is not a type here").help("signatures are written out"))
                }
            },
            TypeKind::Error => Ty::error(),
        };
        if resolved.nodes() > MAX_NODES { self.fail(too_large(ty.span)) } else { resolved }
    }

    fn c_function(&mut self, params: Vec<(Mode, Ty)>, result: Ty, span: Span) -> Ty {
        let program = self.program;
        let is_given = |&(mode, ty): &(Mode, Ty)| mode == Mode::Read && program.crosses_to_c(ty);
        if !params.iter().all(is_given) || !program.is_c_result(result) {
            return self.fail(Diagnostic::error(span, "no C function can have this type").help(C_TYPES));
        }
        program.lang_ty(LangType::CFunction, vec![Ty::function(params, result)])
    }

    pub fn types(&mut self, types: &[ast::Type]) -> Vec<Ty> {
        types.iter().map(|ty| self.ty(ty)).collect()
    }

    pub fn result(&mut self, ty: Option<&ast::Type>) -> Ty {
        ty.map_or_else(Ty::void, |ty| self.ty(ty))
    }

    pub fn path(&mut self, names: &[Ident], args: &[ast::Type], span: Span) -> Ty {
        let last = &names[names.len() - 1].name;
        if let Some(ty) = self.parameter(last).filter(|_| names.len() == 1) {
            self.program.note_parameter(&names[0], ty);
            self.arguments(last, 0, args, span);
            return ty;
        }
        match self.def(names, "type", |def| matches!(def, Def::Adt(_) | Def::Alias(_) | Def::Trait(_))) {
            Def::Trait(_) => {
                self.fail(Diagnostic::error(span, format!("`{last}` is a trait, not a type")).help(format!(
                    "write `dyn {last}` for any type that has it, or use a type parameter, `[T: {last}]`"
                )))
            }
            def => self.apply(def, last, args, span),
        }
    }

    /// A type parameter, or `Self`.
    pub fn parameter(&self, name: &str) -> Option<Ty> {
        let index = self.generics.iter().position(|generic| generic == name);
        index.map(Ty::param).or(self.self_ty.filter(|_| name == "Self"))
    }

    /// The type that a struct, enum or alias makes with `args`.
    pub fn apply(&mut self, def: Def, name: &str, args: &[ast::Type], span: Span) -> Ty {
        match def {
            Def::Adt(id) => {
                Ty::new(TyKind::Adt(id, self.arguments(name, self.program.adts[id].generics.len(), args, span)))
            }
            Def::Alias(id) => {
                let args = self.arguments(name, self.program.aliases[id].generics.len(), args, span);
                self.alias(id, span).subst(&args)
            }
            _ => Ty::error(),
        }
    }

    /// Exactly `wanted` types. In a body, those at the end may be left out.
    pub fn arguments(&mut self, name: &str, wanted: usize, args: &[ast::Type], span: Span) -> Vec<Ty> {
        if args.len() == wanted || args.len() < wanted && self.hole.is_some() {
            let mut types = self.types(args);
            self.hole.iter_mut().for_each(|hole| types.resize_with(wanted, hole));
            return types;
        }
        let message = format!("`{name}` takes {}, but has {} here", count(wanted, "type argument"), args.len());
        let help = (wanted > 0 && args.is_empty()).then(|| format!("write them in square brackets: `{name}[…]`"));
        vec![self.fail(Diagnostic::error(span, message).or_help(help)); wanted]
    }

    pub fn alias(&mut self, id: AliasId, used: Span) -> Ty {
        let alias = &self.program.aliases[id];
        let (None, Some(syntax)) = (alias.ty.get(), &alias.syntax) else {
            return alias.ty.get().copied().unwrap_or_else(Ty::error);
        };
        if self.expanding.contains(&id) {
            let error = Diagnostic::error(used, "this alias is defined in terms of itself");
            return self.fail(error.help("only a struct or an enum may be recursive"));
        }
        let mut expanding = std::mem::take(&mut self.expanding);
        expanding.push(id);
        let generics = &alias.generics;
        let mut inner =
            TypeScope { program: self.program, generics, self_ty: None, errors: self.errors, hole: None, expanding };
        let ty = inner.ty(syntax);
        self.expanding = inner.expanding;
        self.expanding.pop();
        *alias.ty.get_or_init(|| ty)
    }

    /// The bounds of `own`, which are the last of the type parameters in scope.
    pub fn bounds(&mut self, own: &[ast::Generic]) -> Bounds {
        let first = self.generics.len() - own.len();
        let implied = |(index, generic): (usize, &ast::Generic)| {
            let written = generic.bounds.iter().filter_map(|path| self.trait_path(path)).collect::<Vec<_>>();
            let mut all = Vec::new();
            for bound in written.into_iter().flat_map(|of| self.program.implied((Ty::param(index), of))) {
                if !all.contains(&bound) {
                    all.push(bound);
                }
            }
            all
        };
        (first..).zip(own).map(implied).collect()
    }

    pub fn trait_path(&mut self, path: &ast::Path) -> Option<TraitRef> {
        let Def::Trait(id) = self.def(&path.names, "trait", |def| matches!(def, Def::Trait(_))) else { return None };
        let declared = &self.program.traits[id];
        Some(TraitRef::new(id, self.arguments(&declared.name, declared.generics.len() - 1, &path.args, path.span)))
    }

    /// The function that `@Frame(path)` names.
    pub fn frame_function(&mut self, path: &ast::Path) -> Option<FnId> {
        let (last, before) = path.names.split_last()?;
        let owner = match before {
            [] => None,
            [only] if only.name == "Self" => self.self_ty.map(Head::of),
            _ => match self.def(before, "type or module", |def| matches!(def, Def::Adt(_) | Def::Module(_))) {
                Def::Adt(id) => Some(Head::Adt(id)),
                Def::Error => return None,
                _ => None,
            },
        };
        let Some(head) = owner else {
            let def = self.def(&path.names, "function", |def| matches!(def, Def::Function(_)));
            return if let Def::Function(id) = def { Some(id) } else { None };
        };
        let index = &self.program.index;
        let methods = index.inherent(head, &last.name).iter().chain(index.provided(head, &last.name));
        let is_hidden = |func: FnId| !self.program.sees_method(last.span.file, func);
        let method = methods.min_by_key(|&&func| (is_hidden(func), self.program.is_public(func)));
        match method {
            Some(&method) => self.program.note_def(last.span, Def::Function(method)),
            None => _ = self.fail(Diagnostic::error(last.span, format!("this type has no method `{}`", last.name))),
        }
        method.copied()
    }

    /// What `name` or `module.name` means: something that is `wanted`, or else `Def::Error`.
    pub fn def(&mut self, names: &[Ident], noun: &str, wanted: impl Fn(Def) -> bool) -> Def {
        let (last, before) = names.split_last().expect("a path has a name");
        let def = if before.is_empty() {
            let meanings = || self.program.meanings(last.span.file, &last.name);
            let found = meanings().find(|&def| wanted(def) || def == Def::Error).or_else(|| meanings().next());
            found.into_iter().for_each(|def| self.program.note_import(last, def));
            found.inspect(|&def| self.program.note_def(last.span, def)).unwrap_or_else(|| {
                let may_start_path = |def| wanted(def) || matches!(def, Def::Module(_));
                self.program.offer(last, false, || self.choices(last.span.file, &may_start_path));
                self.errors.push(self.program.unknown_name(
                    last,
                    noun,
                    self.generics.iter().map(String::as_str),
                    &wanted,
                ));
                Def::Error
            })
        } else {
            let Def::Module(module) = self.module(before) else { return Def::Error };
            self.member(module, last)
        };
        if def == Def::Error || wanted(def) {
            return def;
        }
        let error = Diagnostic::error(last.span, format!("expected a {noun}, but `{}` is {}", last.name, def.noun()));
        let void = Help::replace("the type with one value is `void`", last.span, "void");
        self.fail(error.or_help((noun == "type" && last.name == "None").then_some(void)));
        Def::Error
    }

    /// The type parameters, and the wanted names at the top level of `file`.
    pub fn choices(&self, file: FileId, wanted: &dyn Fn(Def) -> bool) -> Vec<(Name, Symbol)> {
        let parameters = self.generics.iter().map(String::as_str).chain(self.self_ty.map(|_| "Self"));
        let declared = self.program.names_in_scope(file).filter(|&(_, def)| wanted(def));
        let declared = declared.filter_map(|(name, def)| self.program.choice(name, def));
        parameters.map(|name| (name.into(), Symbol::TypeParameter)).chain(declared).collect()
    }

    fn module(&mut self, names: &[Ident]) -> Def {
        self.def(names, "module", (|def| matches!(def, Def::Module(_))) as fn(Def) -> bool)
    }

    pub fn member(&mut self, module: ModuleId, name: &Ident) -> Def {
        let module = &self.program.modules[module];
        let path = format_args!("{}{}", module.prefix, name.name);
        let error = match module.names.get(&name.name).filter(|entry| !matches!(entry.def, Def::Module(_))) {
            Some(entry) if entry.public || self.program.sees_private(name.span.file, entry.span) => {
                self.program.note_def(name.span, entry.def);
                return entry.def;
            }
            Some(entry) if !module.in_std => Diagnostic::error(name.span, format!("`{path}` is private to its file"))
                .related(entry.span, "declared here")
                .help(match self.program.selected.contains(&(entry.span.file, name.name.clone())) {
                    true => "pass it on with `pub import`".into(),
                    false => self.program.make_public("declare it with `pub`", entry.span),
                }),
            _ => {
                let public = module.names.iter().filter(|(_, entry)| entry.public);
                self.program.offer(name, false, || {
                    public.clone().filter_map(|(name, entry)| self.program.choice(name, entry.def)).collect()
                });
                let public: Vec<_> = public.map(|(name, _)| name.as_str()).collect();
                let ours = synonym(&name.name, &public).filter(|_| module.in_std);
                Diagnostic::error(name.span, format!("cannot find `{path}`"))
                    .or_help(ours.map(|ours| Help::replace(format!("write `{ours}(…)`"), name.span, ours)))
                    .or_help(did_you_mean(&name.name, name.span, public))
            }
        };
        self.fail(error);
        Def::Error
    }

    fn fail(&mut self, error: Diagnostic) -> Ty {
        self.errors.push(error);
        Ty::error()
    }
}

impl Program {
    /// The error for a name that is not in scope. `nearer` are the local names, for a suggestion.
    pub(crate) fn unknown_name<'a>(
        &'a self,
        ident: &Ident,
        noun: &str,
        nearer: impl Iterator<Item = &'a str>,
        wanted: &dyn Fn(Def) -> bool,
    ) -> Diagnostic {
        let (name, file) = (ident.name.as_str(), ident.span.file);
        let error = Diagnostic::error(ident.span, format!("cannot find the {noun} `{name}`")).label("not in scope");
        if !self.may_suggest() {
            return error;
        }
        let has = |&(_, def): &(&str, Def)| match def {
            Def::Module(id) => self.modules[id].names.get(name).is_some_and(|it| it.public && wanted(it.def)),
            Def::Adt(id) => {
                let variant = self.adt_info[id].variants.get(name).filter(|_| self.adts[id].is_enum);
                variant.is_some_and(|&variant| wanted(Def::Variant(id, variant)))
            }
            _ => false,
        };
        let mut owners: Vec<_> = self.names_in_scope(file).filter(has).map(|(owner, _)| owner).collect();
        owners.sort_unstable();
        let qualified = match owners[..] {
            [] => None,
            [owner] => Some(Help::write(ident.span, format!("{owner}.{name}"))),
            [first, second, ..] => Some(format!("write `{first}.{name}` or `{second}.{name}`").into()),
        };
        let (is_type, after) = (noun == "type", self.text_after(ident.span));
        let fits = |def| wanted(def) && !(is_type && matches!(def, Def::Trait(_)));
        let in_scope = self.names_in_scope(file).filter(|&(_, def)| fits(def)).map(|(name, _)| name);
        let looks_generic = is_type && name.len() == 1;
        let may_be_module = after.starts_with('.') && self.is_library_module(name);
        error
            .or_help(self.import_for(ident))
            .or_help(qualified)
            .or_help(name_habit(name, ident.span, is_type, after))
            .or_help(did_you_mean(name, ident.span, nearer.chain(in_scope)))
            .or_help(may_be_module.then(|| format!("for the library's module, add `import std.{name}`")))
            .or_help(looks_generic.then(|| format!("declare it first: `fn f[{name}](…)` or `impl[{name}] …`")))
    }
}
