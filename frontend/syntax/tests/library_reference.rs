//! Makes `docs/library.md` from the signatures and doc comments of `std/`, and checks that the page is up to date.
//!
//! With `BIDE_BLESS=1` it rewrites the page instead. A field or variant needs no doc comment: its type's may do.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bide_syntax::ast::{
    AttributeArgument, Function, Generic, Header, Impl, Item, ItemKind, Method, Mode, Type, TypeKind, VariantFields,
};
use bide_syntax::{Sources, Span, parse};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const COMMAND: &str = "BIDE_BLESS=1 cargo test -p bide-syntax --test library_reference";
const CORE: &str = "core";

#[test]
fn every_public_item_has_a_doc_comment() {
    let undocumented = read_library().undocumented;
    assert!(undocumented.is_empty(), "these need a `///` comment:\n{}", undocumented.join("\n"));
}

#[test]
fn the_page_is_up_to_date() {
    let (path, page) = (Path::new(ROOT).join("docs/library.md"), page(&read_library().modules));
    if std::env::var_os("BIDE_BLESS").is_some_and(|value| value == "1") {
        fs::write(&path, &page).expect("cannot write docs/library.md");
    }
    let found = fs::read_to_string(&path).unwrap_or_default();
    assert!(found.lines().eq(page.lines()), "docs/library.md is out of date; run `{COMMAND}`");
}

#[derive(Default)]
struct Library {
    sources: Sources,
    modules: BTreeMap<String, Module>,
    undocumented: Vec<String>,
}

#[derive(Default)]
struct Module {
    /// Functions, globals and aliases.
    rows: Vec<Row>,
    /// Types and traits, by name.
    sections: BTreeMap<String, Section>,
}

#[derive(Default)]
struct Section {
    /// `None` for a type that is built in.
    public: Option<bool>,
    declaration: String,
    doc: String,
    /// Fields or variants.
    parts: Vec<Row>,
    methods: Vec<Row>,
    /// The traits that a type implements, or the types that implement a trait.
    implementations: Vec<String>,
}

struct Row {
    code: String,
    /// The bounds of the `impl` that it is in.
    condition: String,
    doc: String,
}

fn read_library() -> Library {
    let mut library = Library::default();
    let mut items = Vec::new();
    for (module, path) in library_files() {
        let text = fs::read_to_string(&path).expect("cannot read the library");
        let name = path.strip_prefix(ROOT).expect("it lies in the project").display().to_string();
        let file = library.sources.add(name, text);
        let parsed = parse(file, library.sources.text(file));
        assert!(parsed.diagnostics.is_empty(), "{} has syntax errors", library.sources.name(file));
        items.extend(parsed.ast.items.into_iter().map(|item| (module.clone(), item)));
    }
    for (module, item) in &items {
        library.declare(module, item);
    }
    // An `impl` may come before its type, or in another file.
    for (module, item) in &items {
        if let ItemKind::Impl(block) = &item.kind {
            library.implement(module, block);
        }
    }
    library
}

/// Each file with its module: `NAME.bide` and `NAME/*.bide` make up the module `NAME`.
fn library_files() -> Vec<(String, PathBuf)> {
    let list = |folder: &Path| -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).expect("cannot list the library");
        entries.map(|entry| entry.expect("cannot list the library").path()).collect()
    };
    let mut files = Vec::new();
    for entry in list(&Path::new(ROOT).join("std")) {
        let module = entry.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let paths = if entry.is_dir() { list(&entry) } else { vec![entry] };
        files.extend(paths.into_iter().map(|path| (module.clone(), path)));
    }
    files.retain(|(_, path)| path.extension().is_some_and(|extension| extension == "bide"));
    // As text, `io.bide` sorts before `io/…`.
    files.sort_by_key(|(_, path)| path.display().to_string());
    files
}

impl Library {
    fn declare(&mut self, module: &str, item: &Item) {
        let public = item.header.public;
        if public {
            self.require_doc(&item.header, item.span);
        }
        let mut section = Section { public: Some(public), doc: item.header.doc.clone(), ..Section::default() };
        let (keyword, name, generics, suffix) = match &item.kind {
            ItemKind::Struct(found) => {
                let fields = found.fields.iter().filter(|field| field.header.public);
                section.parts = fields.map(|f| row(self.typed(&f.name.name, &f.ty), &f.header.doc)).collect();
                ("struct", &found.name, &found.generics, String::new())
            }
            ItemKind::Enum(found) => {
                let variants = found.variants.iter();
                section.parts = variants.map(|v| row(self.variant(&v.name.name, &v.fields), &v.header.doc)).collect();
                ("enum", &found.name, &found.generics, String::new())
            }
            ItemKind::Trait(found) => {
                for method in found.methods.iter().filter(|_| public) {
                    self.require_doc(&method.header, method.span);
                    section.methods.push(row(self.signature(&method.function), &method.header.doc));
                }
                ("trait", &found.name, &found.generics, self.bounds(&found.supertraits))
            }
            _ => {
                let listed = self.one_line(&item.kind).filter(|_| public).map(|code| row(code, &item.header.doc));
                return self.modules.entry(module.to_owned()).or_default().rows.extend(listed);
            }
        };
        section.declaration = format!("{keyword} {}{}{suffix}", name.name, self.generics(generics));
        *self.section(module, &name.name) = section;
    }

    fn implement(&mut self, module: &str, block: &Impl) {
        let (home, name) = match &block.ty.kind {
            TypeKind::Path(path) => self.resolve(module, path),
            TypeKind::Option(_) => (CORE.to_owned(), "Option".to_owned()),
            _ => (CORE.to_owned(), self.text(block.ty.span).to_owned()),
        };
        let bounded = block.generics.iter().filter(|generic| !generic.bounds.is_empty());
        let condition = join(bounded.map(|generic| self.generic(generic)), ", ");
        if let Some(path) = &block.of_trait {
            let (trait_home, trait_name) = self.resolve(module, path);
            if self.section(&trait_home, &trait_name).public == Some(false) {
                return;
            }
            let when = if condition.is_empty() { String::new() } else { format!(" (if `{condition}`)") };
            let section = self.section(&home, &name);
            section.implementations.push(format!("`{trait_name}`{when}"));
            if section.public != Some(false) {
                self.section(&trait_home, &trait_name).implementations.push(format!("`{name}`"));
            }
        }
        for method in &block.methods {
            let Method { header, function, span } = method;
            if header.public {
                self.require_doc(header, *span);
            }
            // A trait's method is repeated only where the type has more to say of it.
            let adds_to_trait = block.of_trait.is_some() && !header.doc.is_empty();
            let named = header.public || (adds_to_trait && self.section(&home, &name).public != Some(false));
            let forms = named.then(|| self.signature(function)).into_iter().chain(self.syntax(method));
            let code = join(forms, "`, `");
            if !code.is_empty() && (named || self.section(&home, &name).public != Some(false)) {
                let listed = Row { condition: condition.clone(), ..row(code, &header.doc) };
                self.section(&home, &name).methods.push(listed);
            }
        }
    }

    /// The module and name of the type or trait that `path` means in `module`.
    fn resolve(&self, module: &str, path: &bide_syntax::ast::Path) -> (String, String) {
        let name = path.names.last().expect("a path has a name").name.to_string();
        let home = match &path.names[..] {
            [qualifier, _] => &qualifier.name,
            _ if self.modules.get(module).is_some_and(|own| own.sections.contains_key(&name)) => module,
            _ => CORE,
        };
        (home.to_owned(), name)
    }

    fn section(&mut self, module: &str, name: &str) -> &mut Section {
        self.modules.entry(module.to_owned()).or_default().sections.entry(name.to_owned()).or_default()
    }

    fn require_doc(&mut self, header: &Header, span: Span) {
        if header.doc.trim().is_empty() {
            self.undocumented.push(self.sources.location(span));
        }
    }

    fn one_line(&self, kind: &ItemKind) -> Option<String> {
        Some(match kind {
            ItemKind::Function(function) => self.signature(function),
            ItemKind::Alias(alias) => {
                format!("type {}{} = {}", alias.name.name, self.generics(&alias.generics), self.text(alias.ty.span))
            }
            ItemKind::Global(global) => match &global.ty {
                Some(ty) => format!("let {}", self.typed(&global.name.name, ty)),
                None => format!("let {} = {}", global.name.name, self.text(global.value.span)),
            },
            _ => return None,
        })
    }

    fn signature(&self, function: &Function) -> String {
        let receiver = function.receiver.map(|receiver| format!("{}self", mode(receiver.mode)));
        let params =
            function.params.iter().map(|param| mode(param.mode).to_owned() + &self.typed(&param.name.name, &param.ty));
        let params = join(receiver.into_iter().chain(params), ", ");
        format!("{}{}({params}){}", function.name.name, self.generics(&function.generics), self.result(function))
    }

    /// How a program writes the use of a method that the compiler calls for it; std/README.md lists those.
    fn syntax(&self, Method { header, function, .. }: &Method) -> Option<String> {
        let operator = header.attributes.iter().find_map(|attribute| match attribute.arguments.first() {
            Some(AttributeArgument::Text(text)) if attribute.name.name == "operator" => Some(text.as_str()),
            _ => None,
        });
        let operand = || function.params.first().map(|param| self.text(param.ty.span));
        match (operator, function.name.name.as_str()) {
            (Some("[..]"), _) => Some("self[from..to]".to_owned()),
            (Some(operator), _) => Some(format!("self {operator} {}{}", operand()?, self.result(function))),
            (None, "index_ref") => Some(format!("self[{}] -> {}", operand()?, self.target(function)?)),
            (None, "cursor_ref") => Some(format!("for {} in self", self.target(function)?)),
            (None, "next") if !header.public => match &function.result.as_ref()?.kind {
                TypeKind::Option(item) => Some(format!("for {} in self", self.text(item.span))),
                _ => None,
            },
            _ => None,
        }
    }

    /// The `T` of a function that gives a `Ptr[T]`.
    fn target(&self, function: &Function) -> Option<&str> {
        let TypeKind::Path(pointer) = &function.result.as_ref()?.kind else { return None };
        Some(self.text(pointer.args.first()?.span))
    }

    fn result(&self, function: &Function) -> String {
        function.result.as_ref().map(|ty| format!(" -> {}", self.text(ty.span))).unwrap_or_default()
    }

    fn variant(&self, name: &str, fields: &VariantFields) -> String {
        match fields {
            VariantFields::Unit => name.to_owned(),
            VariantFields::Tuple(types) => format!("{name}({})", join(types.iter().map(|ty| self.text(ty.span)), ", ")),
            VariantFields::Named(fields) => {
                format!("{name} {{ {} }}", join(fields.iter().map(|f| self.typed(&f.name.name, &f.ty)), ", "))
            }
        }
    }

    fn generics(&self, generics: &[Generic]) -> String {
        let list = join(generics.iter().map(|generic| self.generic(generic)), ", ");
        if list.is_empty() { list } else { format!("[{list}]") }
    }

    fn generic(&self, generic: &Generic) -> String {
        format!("{}{}", generic.name.name, self.bounds(&generic.bounds))
    }

    fn bounds(&self, bounds: &[bide_syntax::ast::Path]) -> String {
        let list = join(bounds.iter().map(|bound| self.text(bound.span)), " + ");
        if list.is_empty() { list } else { format!(": {list}") }
    }

    fn typed(&self, name: &str, ty: &Type) -> String {
        format!("{name}: {}", self.text(ty.span))
    }

    fn text(&self, span: Span) -> &str {
        self.sources.snippet(span)
    }
}

fn page(modules: &BTreeMap<String, Module>) -> String {
    let mut modules: Vec<_> = modules.iter().collect();
    modules.sort_by_key(|(name, _)| *name != CORE);
    let (mut contents, mut body) = ("| module | types and traits |\n|---|---|".to_owned(), Vec::new());
    for (name, module) in modules {
        let (title, prefix) =
            if name == CORE { ("Core".to_owned(), String::new()) } else { (format!("std.{name}"), format!("{name}.")) };
        body.push(format!("## {title}"));
        body.extend(table(&module.rows));
        // A built-in type with no methods of its own, such as each integer, is listed only under its traits.
        let shown = |section: &Section| section.public == Some(true) || !section.methods.is_empty();
        let mut sections: Vec<_> = module.sections.iter().filter(|(_, section)| shown(section)).collect();
        sections.sort_by_key(|(name, _)| name.to_lowercase());
        let links = join(sections.iter().map(|(name, _)| link(&format!("{prefix}{name}"))), ", ");
        contents += &format!("\n| {} | {links} |", link(&title));
        for (name, section) in sections {
            body.push(format!("### {prefix}{name}"));
            body.extend(paragraphs(section));
        }
    }
    format!(
        "# The library\n\n\
         This page is generated from the doc comments of [`std/`](../std). Edit those, and then run\n`{COMMAND}`.\n\n\
         The names of the core are always in scope; any other module needs an `import`. The methods of numbers are under\n\
         their traits, {}, {} and {}.\n\
         Only the library's own `impl`s are listed: the compiler also derives `Eq`, `Ord`, `Hash` and `Show`.\n\
         [The reference](language.md#9-the-library) has the rules that hold across the library.\n\n\
         {contents}\n\n{}\n",
        link("Number"),
        link("Integer"),
        link("Float"),
        body.join("\n\n")
    )
}

fn paragraphs(section: &Section) -> Vec<String> {
    let mut paragraphs = vec![match section.public {
        Some(true) => format!("`{}`. {}", section.declaration, section.doc),
        Some(false) => section.doc.clone(),
        None => "Built in.".to_owned(),
    }];
    if section.parts.iter().any(|part| !part.doc.is_empty()) {
        paragraphs.extend(table(&section.parts));
    } else if !section.parts.is_empty() {
        let parts = join(section.parts.iter().map(|part| format!("`{}`", part.code)), ", ");
        let label = if section.declaration.starts_with("enum") { "Variants" } else { "Fields" };
        paragraphs.push(format!("{label}: {parts}."));
    }
    if !section.implementations.is_empty() {
        let is_trait = section.declaration.starts_with("trait");
        let lead = if is_trait { "The library implements it for" } else { "Implements" };
        paragraphs.push(format!("{lead} {}.", section.implementations.join(", ")));
    }
    paragraphs.extend(table(&section.methods));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs
}

fn table(rows: &[Row]) -> Option<String> {
    let cell = |text: &str| join(text.split_whitespace(), " ").replace('|', "\\|");
    let line = |Row { code, condition, doc }: &Row| {
        let needs = if condition.is_empty() { String::new() } else { format!(" Needs `{condition}`.") };
        format!("| `{}` | {} |", cell(code), cell(&format!("{doc}{needs}")))
    };
    (!rows.is_empty()).then(|| format!("| | |\n|---|---|\n{}", join(rows.iter().map(line), "\n")))
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.to_lowercase().replace('.', ""))
}

fn row(code: String, doc: &str) -> Row {
    Row { code, condition: String::new(), doc: doc.to_owned() }
}

fn mode(mode: Mode) -> &'static str {
    match mode {
        Mode::Read => "",
        Mode::Mut => "mut ",
        Mode::Own => "own ",
        Mode::Once => "once ",
    }
}

fn join(parts: impl Iterator<Item = impl Into<String>>, separator: &str) -> String {
    parts.map(Into::into).collect::<Vec<_>>().join(separator)
}
