//! Finds the private functions and the imports that a program could do without.

use bide_support::parallel;
use bide_syntax::ast::{Ident, ItemKind};
use bide_syntax::{Diagnostic, FileId, Help};
use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use crate::Program;
use crate::decls::{Def, Head, ModuleId, Owner};
use crate::hir::{Body, Call, ExprKind, For, ForSource, Target};
use crate::items::{AdtId, FnId, FnKind, Function, GlobalId};
use crate::lang::{Attribute, BuilderFn, Hook, LangFn};
use crate::ty::TraitRef;

/// `has_effect` says whether a global's initialiser does more than compute its value.
pub fn unused_items(
    program: &Program,
    subject: Subject,
    has_effect: &mut dyn FnMut(GlobalId) -> bool,
) -> Vec<Diagnostic> {
    let mut warnings = unused_functions(program, subject);
    warnings.extend(unused_imports(program, subject, has_effect));
    warnings
}

/// A private function is used if the program's roots reach it, so one that only calls itself is not.
fn unused_functions(program: &Program, subject: Subject) -> Vec<Diagnostic> {
    let is_searched = |id: &FnId| subject.includes(program.functions[*id].in_std);
    let written = || program.functions.keys().filter(is_searched);
    let builders = program.adt_info.values().map(|info| info.builder);
    let builders = builders.chain(program.fn_info.values().map(|info| info.builder)).flatten().collect();
    let mut work: Vec<FnId> = written().filter(|&id| is_root(program, id, &builders)).collect();
    work.extend(&program.tests);
    for global in program.globals.keys().filter(|&id| subject.includes(program.globals[id].in_std)) {
        work.extend(named_functions(program.global_body(global)));
    }
    let mut used = EntitySet::new();
    while !work.is_empty() {
        work.retain(|id| is_searched(id) && used.insert(*id) && program.functions[*id].kind == FnKind::Defined);
        work = parallel::map(&work, |&id| named_functions(program.body(id))).concat();
    }
    let warn = |id: FnId| {
        let function = &program.functions[id];
        let warning = Diagnostic::warning(function.span, format!("the function `{}` is never used", function.name))
            .help("start its name with `_`, declare it with `pub`, or remove it");
        // Another mention may be a call in a function that is unused too, which a new name would break.
        let text = program.sources.text(function.span.file);
        let is_alone = program.may_suggest() && text.matches(&function.name).nth(1).is_none();
        if is_alone { warning.edit(function.span.before(), "_") } else { warning }
    };
    written().filter(|&id| !used.contains(id)).map(warn).collect()
}

/// Whether something that never names the function in this program may call it.
fn is_root(program: &Program, id: FnId, builders: &FxHashSet<AdtId>) -> bool {
    let (function, info) = (&program.functions[id], &program.fn_info[id]);
    let is_called_implicitly = match info.owner {
        Owner::Free => function.name == "main",
        Owner::Trait(_) => true,
        Owner::Impl(block) => {
            let block = &program.impls[block];
            let is_builder = matches!(Head::of(block.ty), Head::Adt(adt) if builders.contains(&adt));
            block.of_trait.is_some() || is_builder && BuilderFn::from_name(&function.name).is_some()
        }
    };
    let is_known = function.in_std && is_known_to_the_compiler(function);
    is_called_implicitly || is_known || info.public || function.export || function.name.starts_with('_')
}

/// Whether the compiler itself writes calls to this function of the library.
fn is_known_to_the_compiler(function: &Function) -> bool {
    let name = function.name.as_str();
    let is_in_table = LangFn::from_name(name).is_some() || Hook::from_name(name).is_some();
    is_in_table || function.attrs.has(Attribute::Operator) || name.ends_with("_in_turn")
}

fn named_functions(body: &Body) -> Vec<FnId> {
    let mut named = Vec::new();
    body.walk(body.value, &mut |expr| match &body.exprs[expr].kind {
        ExprKind::Function(callee)
        | ExprKind::Call(Call { target: Target::Function(callee), .. })
        | ExprKind::Start(_, Call { target: Target::Function(callee), .. })
        | ExprKind::For(For { source: ForSource::Sequence { next: callee, .. }, .. }) => named.push(callee.func),
        _ => {}
    });
    named
}

/// An import is used if its file names it, or if merely loading the module changes the program.
fn unused_imports(
    program: &Program,
    subject: Subject,
    has_effect: &mut dyn FnMut(GlobalId) -> bool,
) -> Vec<Diagnostic> {
    let (mut warnings, mut needed) = (Vec::new(), None);
    for file in program.files().filter(|&file| subject.includes(program.is_library(file))) {
        for item in &program.syntax(file).items {
            let ItemKind::Import(import) = &item.kind else { continue };
            let Some(&Def::Module(module)) = program.imports.get(&item.span) else { continue };
            let mut is_needed = || needed.get_or_insert_with(|| needed_modules(program, has_effect)).contains(&module);
            let whole = item.span.with_blanks(program.sources.text(file));
            let never_used = |span, name: &str| Diagnostic::warning(span, format!("the import `{name}` is never used"));
            let removal = |span, name: &str| Help::replace(format!("remove the import of `{name}`"), span, "");
            let is_unused = |it: &&Ident| !it.name.starts_with('_') && !program.is_import_named(file, &it.name);
            // A trait that is only imported still shows where the methods that the file calls come from.
            let is_trait = |it: &&Ident| matches!(program.meanings(file, &it.name).next(), Some(Def::Trait(_)));
            for (index, selected) in import.selected.iter().enumerate() {
                let name = selected.alias.as_ref().unwrap_or(&selected.name);
                if item.header.public || !is_unused(&name) || is_trait(&name) {
                    continue;
                }
                let span = match (&import.selected[..index], import.selected.get(index + 1)) {
                    (_, Some(next)) => selected.name.span.until(next.name.span),
                    ([.., last], None) => last.alias.as_ref().unwrap_or(&last.name).span.after().to(name.span),
                    // The module must still be loaded, so only the braces go.
                    ([], None) if is_needed() => import.path[import.path.len() - 1].span.after().to(item.span),
                    ([], None) => whole,
                };
                warnings.push(never_used(name.span, &name.name).help(removal(span, &name.name)));
            }
            let name = import.alias.as_ref().or(import.path.last()).filter(|_| import.selected.is_empty());
            if let Some(name) = name.filter(|name| is_unused(name) && !is_needed()) {
                warnings.push(never_used(item.span, &name.name).help(removal(whole, &name.name)));
            }
        }
    }
    warnings
}

/// The modules that matter even to a file that names nothing in them.
fn needed_modules(program: &Program, has_effect: &mut dyn FnMut(GlobalId) -> bool) -> FxHashSet<ModuleId> {
    let module_of = |file: FileId| program.file_modules[file.0 as usize];
    let mut files: Vec<FileId> = Vec::new();
    files.extend(program.functions.values().filter(|function| function.export).map(|function| function.span.file));
    let globals = program.globals.iter().filter(|&(id, global)| !global.in_std && has_effect(id));
    files.extend(globals.map(|(_, global)| global.span.file));
    // A file with tests and nothing public can only have been imported for its tests.
    let is_closed = |&file: &FileId| !program.module_of(file).names.values().any(|entry| entry.public);
    files.extend(program.tests.iter().map(|&test| program.functions[test].span.file).filter(is_closed));

    // Whoever has a value of a module's own type has imported the module, so only an `impl` for another's counts.
    let is_foreign = |file, ty| match Head::of(ty) {
        Head::Adt(adt) => module_of(program.adts[adt].span.file) != module_of(file),
        _ => true,
    };
    let is_seen_elsewhere = |of: TraitRef, file| program.traits[of.id()].public && !program.is_library(file);
    for block in program.impls.values().filter(|block| is_foreign(block.span.file, block.ty)) {
        files.extend(block.of_trait.filter(|&of| is_seen_elsewhere(of, block.span.file)).map(|_| block.span.file));
    }
    for body in program.user_bodies() {
        let caller = body.exprs[body.value].span.file;
        for func in named_functions(body) {
            let (file, owner) = (program.functions[func].span.file, program.fn_info[func].owner);
            if file != caller && matches!(owner, Owner::Impl(block) if is_foreign(file, program.impls[block].ty)) {
                files.push(file);
            }
        }
    }

    // A module of the user's that imports a needed one may be all that loads it.
    let mut importers: FxHashMap<ModuleId, Vec<ModuleId>> = FxHashMap::default();
    for (id, module) in program.modules.iter().filter(|(_, module)| !module.in_std) {
        for entry in module.names.values() {
            if let Def::Module(imported) = entry.def {
                importers.entry(imported).or_default().push(id);
            }
        }
    }
    let (mut needed, mut work) = (FxHashSet::default(), files.into_iter().map(module_of).collect::<Vec<_>>());
    while let Some(module) = work.pop() {
        if needed.insert(module) {
            work.extend(importers.get(&module).into_iter().flatten());
        }
    }
    needed
}

impl Program {
    fn user_bodies(&self) -> impl Iterator<Item = &Body> {
        let functions = self.functions.iter().filter(|(_, it)| !it.in_std && it.kind == FnKind::Defined);
        let globals = self.globals.iter().filter(|(_, global)| !global.in_std);
        functions.map(|(id, _)| self.body(id)).chain(globals.map(|(id, _)| self.global_body(id)))
    }

    /// Notes that the name at the start of a path has been found to mean `def`.
    pub(crate) fn note_import(&self, name: &Ident, def: Def) {
        if matches!(def, Def::Module(_)) || self.selected.contains(&(name.span.file, name.name.clone())) {
            self.named_imports
                .lock()
                .expect("nothing panics while it is held")
                .insert((name.span.file, name.name.clone()));
        }
    }

    fn is_import_named(&self, file: FileId, name: &str) -> bool {
        self.named_imports.lock().expect("nothing panics while it is held").contains(&(file, name.into()))
    }
}
