//! Builds the model of a reference from a checked program.

use bide_effects::{Summary, summarise};
use bide_syntax::ast::{Function, Header, Ident, Impl, Item, ItemKind, Method, Type, TypeKind};
use bide_syntax::spelling::{self, Spell};
use bide_syntax::{Diagnostic, FileId, Span};
use bide_types::Program;
use bide_types::items::FnId;
use bide_types::lang::LangType;
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashMap;

use crate::code::{Code, Speller};
use crate::model::*;

pub struct ModuleSource {
    /// An index into the names of the packages.
    pub package: usize,
    /// As an `import` spells it, or `CORE`.
    pub name: String,
    pub files: Vec<FileId>,
    /// The files that the compiler has derived from those.
    pub derived: Vec<FileId>,
}

/// The program must have no errors of types or ownership, and must have been loaded by `load_recording`. The reference
/// is about the first of `packages`, and `sources` must include the library's core.
pub fn extract(program: &Program, packages: &[String], sources: &[ModuleSource]) -> Result<Reference, Vec<Diagnostic>> {
    let module = |ModuleSource { name, files, .. }: &ModuleSource| {
        let is_core = name == CORE && files.iter().any(|&file| program.is_library(file));
        let doc = files.iter().map(|&file| &program.syntax(file).doc).find(|doc| !doc.is_empty());
        Module { name: name.clone(), is_core, doc: doc.cloned().unwrap_or_default(), ..Module::default() }
    };
    let mut reader = Reader {
        program,
        sources,
        speller: Speller::new(program),
        modules: sources.iter().map(module).collect(),
        drafts: FxHashMap::default(),
        aliases: FxHashMap::default(),
        globals: program.globals.iter().map(|(id, global)| (global.span, program.global_ty(id))).collect(),
        undocumented: Vec::new(),
    };
    let items = || {
        let files = sources
            .iter()
            .enumerate()
            .flat_map(|(at, it)| it.files.iter().chain(&it.derived).zip(std::iter::repeat(at)));
        files.flat_map(|(&file, module)| program.syntax(file).items.iter().map(move |item| (module, item)))
    };
    items().for_each(|(module, item)| reader.declare(module, item));
    // An `impl` may come before its type, or in another file.
    for (module, item) in items() {
        if let ItemKind::Impl(block) = &item.kind {
            reader.implement(module, block);
        }
    }
    reader.finish(packages)
}

struct Reader<'p> {
    program: &'p Program,
    sources: &'p [ModuleSource],
    speller: Speller<'p>,
    /// One for each of `sources`.
    modules: Vec<Module>,
    drafts: FxHashMap<Target, Draft>,
    /// These two are by the span of the declared name.
    aliases: FxHashMap<Span, &'p Type>,
    globals: FxHashMap<Span, Ty>,
    undocumented: Vec<Span>,
}

/// A type or trait that may turn out to have nothing to show.
struct Draft {
    module: usize,
    is_private: bool,
    section: Section,
}

impl<'p> Reader<'p> {
    fn declare(&mut self, module: usize, item: &'p Item) {
        let (header, speller) = (&item.header, &self.speller);
        let (kind, keyword, name, generics) = match &item.kind {
            ItemKind::Struct(it) => (Kind::Struct, "struct ", &it.name, &it.generics),
            ItemKind::Enum(it) => (Kind::Enum, "enum ", &it.name, &it.generics),
            ItemKind::Trait(it) => (Kind::Trait, "trait ", &it.name, &it.generics),
            _ => return self.declare_entry(module, item),
        };
        let mut section = section(kind, &name.name, Target::Declared(name.span));
        section.doc.clone_from(&header.doc);
        if header.public {
            let mut suffix = Code::default();
            match &item.kind {
                ItemKind::Struct(it) => {
                    let fields = it.fields.iter().filter(|field| field.header.public);
                    section.parts =
                        fields.map(|it| entry(Kind::Field, &it.name, &it.header, speller.field(it))).collect();
                }
                ItemKind::Enum(it) => {
                    let variants = it.variants.iter();
                    section.parts =
                        variants.map(|it| entry(Kind::Variant, &it.name, &it.header, speller.variant(it))).collect();
                    suffix = it.number_type.as_ref().map(|ty| speller.typed("", ty)).unwrap_or_default();
                }
                ItemKind::Trait(it) => {
                    section.methods =
                        it.methods.iter().map(|it| self.function(Kind::Method, &it.header, &it.function)).collect();
                    suffix = speller.bounds(&it.supertraits);
                }
                _ => {}
            }
            section.declaration = Code::plain(keyword) + speller.generic_name(&name.name, generics) + suffix;
            self.require_doc(module, &header.doc, name.span);
            section.methods.iter().for_each(|method| self.require_doc(module, &method.doc, method.span));
        }
        self.drafts.insert(section.target.clone(), Draft { module, is_private: !header.public, section });
    }

    fn declare_entry(&mut self, module: usize, Item { header, kind, .. }: &'p Item) {
        if let ItemKind::Alias(alias) = kind {
            self.aliases.insert(alias.name.span, &alias.ty);
        }
        let speller = &self.speller;
        let found = match kind {
            _ if !header.public => return,
            ItemKind::Function(function) => self.function(Kind::Function, header, function),
            ItemKind::Alias(it) => {
                let left = Code::plain("type ") + speller.generic_name(&it.name.name, &it.generics);
                entry(Kind::Alias, &it.name, header, left + " = " + speller.source(it.ty.span))
            }
            ItemKind::Global(it) => {
                let inferred = || speller.inferred(self.globals[&it.name.span]);
                let ty = it.ty.as_ref().map_or_else(inferred, |ty| speller.source(ty.span));
                let code = Code::plain("let ") + &*it.name.name + ": " + ty + " = " + speller.value(it.value.span);
                entry(Kind::Global, &it.name, header, code)
            }
            ItemKind::CVariable(it) => {
                let code = Code::plain("extern \"C\" let ") + speller.typed(&it.name.name, &it.ty);
                entry(Kind::Global, &it.name, header, code)
            }
            ItemKind::Import(import) => {
                let path: Vec<&str> = import.path.iter().map(|part| part.name.as_str()).collect();
                for selected in &import.selected {
                    let alias = selected.alias.as_ref();
                    let renaming = alias.map_or_else(String::new, |alias| format!(" as {}", alias.name));
                    let code = speller.source(selected.name.span) + &*renaming;
                    let code = code.between(&format!("import {}.{{", path.join(".")), "}");
                    let name = alias.unwrap_or(&selected.name);
                    self.modules[module].entries.push(entry(Kind::Reexport, name, header, code));
                }
                return;
            }
            _ => return,
        };
        self.require_doc(module, &found.doc, found.span);
        self.modules[module].entries.push(found);
    }

    fn implement(&mut self, module: usize, block: &Impl) {
        let owner = self.section_of(&block.ty);
        let file = block.ty.span.file;
        let in_library = self.program.is_library(file) && !self.sources[module].derived.contains(&file);
        let is_private = owner.as_ref().is_some_and(|owner| self.drafts[owner].is_private);
        let bounded = block.generics.iter().filter(|generic| !generic.bounds.is_empty());
        let bounds = Code::join(bounded.map(|generic| self.speller.generic(generic)), ", ");
        if let Some(path) = &block.of_trait {
            let target = path.names.last().and_then(|name| self.speller.target(name.span));
            let home = owner.as_ref().map(|owner| self.drafts[owner].module);
            let Some(of) = target.and_then(|it| self.drafts.get_mut(&it)).filter(|it| !it.is_private) else { return };
            if !is_private {
                // Types of different modules may have one name.
                let is_bare = matches!(&block.ty.kind, TypeKind::Path(path) if path.names.len() == 1);
                let prefix = home.filter(|&home| is_bare && home != of.module).map(|home| self.modules[home].prefix());
                let name = Code::plain(&prefix.unwrap_or_default()) + self.speller.source(block.ty.span);
                of.section.implementations.push(Implementation { name, bounds: bounds.clone() });
            }
            let arguments = self.speller.types(&path.args);
            let name = Code::link(&of.section.name, of.section.target.clone()) + arguments.between("[", "]");
            if let Some(draft) = owner.as_ref().and_then(|owner| self.drafts.get_mut(owner)) {
                draft.section.implementations.push(Implementation { name, bounds: bounds.clone() });
            }
        }
        // The library has types that a program cannot name, and yet uses by their public methods.
        let Some(owner) = owner.filter(|_| in_library || !is_private) else { return };
        let only_for = if is_narrow(block) { self.speller.source(block.ty.span) } else { Code::default() };
        for method @ Method { header, function, .. } in &block.methods {
            if header.public && block.of_trait.is_none() {
                self.require_doc(module, &header.doc, function.name.span);
            }
            // A trait's method is repeated only where the type has more to say of it.
            let adds_to_trait = block.of_trait.is_some() && !header.doc.is_empty() && !is_private;
            let is_named = header.public || adds_to_trait;
            let syntax = self.speller.syntax(method).filter(|_| is_named || !is_private);
            let mut found = match (is_named, syntax.clone()) {
                (true, _) => self.function(Kind::Method, header, function),
                (false, Some(syntax)) => entry(Kind::Syntax, &function.name, header, syntax),
                (false, None) => continue,
            };
            found.forms.extend(syntax.filter(|_| is_named));
            let found = Entry { bounds: bounds.clone(), only_for: only_for.clone(), ..found };
            self.drafts.get_mut(&owner).expect("it was found there").section.methods.push(found);
        }
    }

    /// Returns the key of the draft for the type of an `impl`. A tuple or a type parameter has none.
    fn section_of(&mut self, ty: &Type) -> Option<Target> {
        let target = match &ty.kind {
            TypeKind::Path(path) | TypeKind::Dyn(path) => self.speller.target(path.names.last()?.span)?,
            TypeKind::Option(_) => Target::Declared(self.program.adts[self.program.lang_adt(LangType::Option)].span),
            _ => return None,
        };
        match &target {
            Target::Declared(span) if let Some(&aliased) = self.aliases.get(span) => return self.section_of(aliased),
            Target::Declared(_) => {}
            Target::BuiltIn(name) => {
                let module = self.modules.iter().position(|module| module.is_core)?;
                let section = section(Kind::BuiltIn, name, target.clone());
                self.drafts.entry(target.clone()).or_insert(Draft { module, is_private: false, section });
            }
        }
        self.drafts.contains_key(&target).then_some(target)
    }

    fn function(&self, kind: Kind, header: &Header, function: &Function) -> Entry {
        let code = self.speller.signature(function);
        Entry { keywords: spelling::keywords(function), ..entry(kind, &function.name, header, code) }
    }

    fn require_doc(&mut self, module: usize, doc: &str, name: Span) {
        let source = &self.sources[module];
        if source.package == 0 && doc.trim().is_empty() && !source.derived.contains(&name.file) {
            self.undocumented.push(name);
        }
    }

    fn finish(mut self, names: &[String]) -> Result<Reference, Vec<Diagnostic>> {
        for Draft { module, section, .. } in std::mem::take(&mut self.drafts).into_values() {
            // A built-in type with no methods of its own, such as each integer, is listed only under its traits.
            if !section.declaration.is_empty() || !section.methods.is_empty() {
                self.modules[module].sections.push(section);
            }
        }
        for module in &mut self.modules {
            module.sections.sort_by_cached_key(|section| (section.name.to_lowercase(), section.name.clone()));
        }
        self.add_effects()?;
        let mut packages: Vec<_> = names.iter().map(|name| Package { name: name.clone(), modules: vec![] }).collect();
        for (module, source) in self.modules.into_iter().zip(self.sources) {
            if !module.entries.is_empty() || !module.sections.is_empty() {
                packages[source.package].modules.push(module);
            }
        }
        self.undocumented.sort_unstable();
        Ok(Reference { packages, undocumented: self.undocumented })
    }

    fn add_effects(&mut self) -> Result<(), Vec<Diagnostic>> {
        let declared_at: FxHashMap<Span, FnId> = self.program.functions.iter().map(|(id, it)| (it.span, id)).collect();
        let entries = self.modules.iter_mut().flat_map(|Module { entries, sections, .. }| {
            entries.iter_mut().chain(sections.iter_mut().flat_map(|section| &mut section.methods))
        });
        let is_function = |entry: &&mut Entry| matches!(entry.kind, Kind::Function | Kind::Method | Kind::Syntax);
        let entries: Vec<&mut Entry> = entries.filter(is_function).collect();
        let functions: Vec<FnId> = entries.iter().map(|entry| declared_at[&entry.span]).collect();
        for (entry, summary) in entries.into_iter().zip(summarise(self.program, &functions)?) {
            entry.effects = effects(self.program, &self.speller, &summary);
        }
        Ok(())
    }
}

fn effects(program: &Program, speller: &Speller, summary: &Summary) -> Vec<Effect> {
    let any = Ty::new(TyKind::Adt(program.lang_adt(LangType::Error), Vec::new()));
    let errors: Vec<_> = summary.errors.iter().filter(|&&ty| ty != any).map(|&ty| speller.inferred(ty)).collect();
    let throws_any = errors.len() < summary.errors.len();
    let errors_depend = summary.arguments_throw && !throws_any;
    let statements = [
        (summary.suspends, Effect::Waits),
        (!summary.suspends && !summary.arguments_suspend, Effect::NeverWaits),
        (!errors.is_empty() && !throws_any, Effect::Throws(errors)),
        (throws_any, Effect::ThrowsAny),
        (summary.errors.is_empty() && !errors_depend, Effect::NeverThrows),
        (summary.arguments_suspend && errors_depend, Effect::AllDepends),
        (summary.arguments_suspend && !errors_depend, Effect::WaitingDepends),
        (!summary.arguments_suspend && errors_depend, Effect::ErrorsDepend),
    ];
    statements.into_iter().filter_map(|(holds, effect)| holds.then_some(effect)).collect()
}

/// Whether an `impl` gives its type any argument that is not simply one of its own parameters.
fn is_narrow(block: &Impl) -> bool {
    let is_parameter = |ty: &Type| match &ty.kind {
        TypeKind::Path(path) => block.generics.iter().any(|generic| generic.name.name == path.names[0].name),
        _ => false,
    };
    match &block.ty.kind {
        TypeKind::Path(path) => !path.args.iter().all(is_parameter),
        TypeKind::Option(inner) => !is_parameter(inner),
        _ => true,
    }
}

fn section(kind: Kind, name: &str, target: Target) -> Section {
    let (declaration, doc, parts, methods, implementations) = Default::default();
    Section { kind, name: name.to_owned(), target, declaration, doc, parts, methods, implementations }
}

fn entry(kind: Kind, name: &Ident, header: &Header, code: Code) -> Entry {
    let (keywords, bounds, only_for, effects) = Default::default();
    let (span, name, doc) = (name.span, name.name.to_string(), header.doc.clone());
    Entry { kind, name, span, keywords, forms: vec![code], bounds, only_for, doc, effects }
}
