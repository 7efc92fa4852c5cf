//! Renders a reference as a flat folder of files: an index, a page for each module, and one for each type or trait.
//!
//! The pages load only files beside them, and by `<script>` and `<link>` alone, so they work from `file://`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use crate::code::Code;
use crate::model::*;
use crate::prose;

const INDEX: &str = "index.html";
/// A file's name may have 255 bytes, and a character takes up to four.
const LONGEST_STEM: usize = 56;
/// In characters, for a result of the search.
const LONGEST_SUMMARY: usize = 120;
const ESCAPED_IN_LINKS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');

/// The headings of a page in order, with the kinds of item that each has under it.
const GROUPS: [(&str, &[Kind]); 9] = [
    ("Re-exports", &[Kind::Reexport]),
    ("Types", &[Kind::Struct, Kind::Enum, Kind::BuiltIn]),
    ("Traits", &[Kind::Trait]),
    ("Aliases", &[Kind::Alias]),
    ("Globals", &[Kind::Global]),
    ("Functions", &[Kind::Function]),
    ("Fields", &[Kind::Field]),
    ("Variants", &[Kind::Variant]),
    ("Methods", &[Kind::Method, Kind::Syntax]),
];

/// Returns the name and the text of each file. The index comes last.
pub fn pages(reference: &Reference) -> Vec<(String, String)> {
    let site = Site::new(reference);
    let mut files = vec![
        ("style.css".to_owned(), include_str!("style.css").to_owned()),
        ("search.js".to_owned(), include_str!("search.js").to_owned()),
        ("search-index.js".to_owned(), format!("const searchIndex = {};\n", Value::from(&site.searchable[..]))),
    ];
    for (module, file) in site.modules.iter().flatten() {
        files.push((file.clone(), site.module_page(module)));
        let page = |it: &Section| (site.places[&it.target].file.clone(), site.section_page(module, file, it));
        files.extend(module.sections.iter().map(page));
    }
    files.push((INDEX.to_owned(), site.index_page()));
    files.iter_mut().for_each(|(name, text)| text.insert_str(0, &signature(name)));
    files
}

/// Whether a file of this name, which starts with `start`, is one that `pages` made. A copy under another name is not.
pub fn is_generated(name: &str, start: &[u8]) -> bool {
    start.starts_with(signature(name).as_bytes())
}

fn signature(name: &str) -> String {
    let (open, close) = if name.ends_with(".html") { ("<!--", "-->") } else { ("/*", "*/") };
    format!("{open} `bide doc` wrote {name}, and may replace or remove it. {close}\n")
}

/// Where everything is.
struct Site<'r> {
    reference: &'r Reference,
    /// For each package, its modules with their files.
    modules: Vec<Vec<(&'r Module, String)>>,
    places: FxHashMap<Target, Place<'r>>,
    /// The rows that `search.js` reads.
    searchable: Vec<Value>,
}

struct Place<'r> {
    file: String,
    /// It is empty for an item that has a page to itself.
    anchor: String,
    doc: &'r str,
}

impl Place<'_> {
    fn href(&self) -> String {
        if self.anchor.is_empty() {
            encode(&self.file)
        } else {
            format!("{}#{}", encode(&self.file), encode(&self.anchor))
        }
    }
}

/// Hands out names that differ, even on a file system that ignores case.
#[derive(Default)]
struct Names(FxHashSet<String>);

impl Names {
    fn fresh(&mut self, wanted: &str, suffix: &str) -> String {
        let stem: String = wanted.chars().take(LONGEST_STEM).collect();
        let numbered = (2..).map(|number| format!("{stem}-{number}{suffix}"));
        let mut candidates = [format!("{stem}{suffix}")].into_iter().chain(numbered);
        candidates.find(|name| self.0.insert(name.to_lowercase())).expect("there is no end to them")
    }
}

impl<'r> Site<'r> {
    fn new(reference: &'r Reference) -> Self {
        let mut site = Site { reference, modules: Vec::new(), places: FxHashMap::default(), searchable: Vec::new() };
        let mut files = Names([INDEX.to_owned()].into_iter().collect());
        for package in &reference.packages {
            let mut modules = Vec::new();
            for module in &package.modules {
                let file = files.fresh(&module.name, ".html");
                site.searchable.push(json!([module.name, "module", encode(&file), ""]));
                let prefix = if module.is_core { String::new() } else { format!("{}.", module.name) };
                site.place_entries(&prefix, &file, module.entries.iter());
                for section in &module.sections {
                    let path = format!("{prefix}{}", section.name);
                    let file = files.fresh(&format!("{}.{}", module.name, section.name), ".html");
                    let place = Place { file: file.clone(), anchor: String::new(), doc: &section.doc };
                    site.place(&path, section.kind, section.target.clone(), place);
                    site.place_entries(&format!("{path}."), &file, section.parts.iter().chain(&section.methods));
                }
                modules.push((module, file));
            }
            site.modules.push(modules);
        }
        site
    }

    fn place_entries(&mut self, prefix: &str, file: &str, entries: impl Iterator<Item = &'r Entry>) {
        let mut anchors = Names::default();
        for entry in entries {
            let place = Place { file: file.to_owned(), anchor: anchors.fresh(&entry.name, ""), doc: &entry.doc };
            self.place(&format!("{prefix}{}", entry.name), entry.kind, Target::Declared(entry.span), place);
        }
    }

    fn place(&mut self, path: &str, kind: Kind, target: Target, place: Place<'r>) {
        // No program writes the name of the method behind an operator.
        if kind != Kind::Syntax {
            let mut summary = prose::text(prose::summary(place.doc));
            if let Some((end, _)) = summary.char_indices().nth(LONGEST_SUMMARY) {
                summary.replace_range(end.., "…");
            }
            self.searchable.push(json!([path, noun(kind), place.href(), summary]));
        }
        self.places.insert(target, place);
    }

    fn index_page(&self) -> String {
        let mut page = Page::default();
        page.main += &format!("<h1>{}</h1>\n", escape(&self.reference.packages[0].name));
        for (index, (package, modules)) in self.reference.packages.iter().zip(&self.modules).enumerate() {
            page.heading(&format!("-{index}"), if index == 0 { "Modules" } else { &package.name });
            let row = |(module, file): &(&Module, String)| {
                let sections = module.sections.iter().map(|it| Code::link(&it.name, it.target.clone()));
                let entries = module.entries.iter().map(|it| Code::link(&it.name, Target::Declared(it.span)));
                let names = self.code(&Code::join(sections.chain(entries), ", "));
                format!("<dt>{}</dt><dd class=\"names\">{names}</dd>\n", link(&encode(file), &module.name))
            };
            page.main += &match &modules[..] {
                [] => "<p>It has no public items.</p>\n".to_owned(),
                _ => format!("<dl>\n{}</dl>\n", modules.iter().map(row).collect::<String>()),
            };
        }
        page.heading("-effects", "Effects");
        page.main += include_str!("effects.html");
        self.document("Reference", page)
    }

    fn module_page(&self, module: &Module) -> String {
        let mut page = Page::default();
        page.main += &format!("<h1><span class=\"kind\">module</span> {}</h1>\n", escape(&module.name));
        page.main += &match module.is_core {
            true => "<p>The names of the core are always in scope.</p>\n".to_owned(),
            false => format!("<pre><code>import {}</code></pre>\n", escape(&module.name)),
        };
        page.main += &prose::html(&module.doc);
        self.groups(&mut page, &module.sections, &module.entries.iter().collect::<Vec<_>>());
        self.document(&module.name, page)
    }

    fn section_page(&self, module: &Module, file: &str, section: &Section) -> String {
        let mut page = Page::default();
        page.main += &format!("<p class=\"above\">{}</p>\n", link(&encode(file), &module.name));
        page.main +=
            &format!("<h1><span class=\"kind\">{}</span> {}</h1>\n", noun(section.kind), escape(&section.name));
        if !section.declaration.is_empty() {
            page.main += &format!("<pre>{}</pre>\n", self.code(&section.declaration));
        }
        page.main += &prose::html(&section.doc);
        self.groups(&mut page, &[], &section.parts.iter().chain(&section.methods).collect::<Vec<_>>());
        if !section.implementations.is_empty() {
            page.heading("-impls", if section.kind == Kind::Trait { "Implemented for" } else { "Implements" });
            let item = |it: &Implementation| {
                format!("<li>{}{}</li>\n", self.code(&it.name), self.sentence(" if ", &it.bounds, ""))
            };
            page.main += &format!("<ul>\n{}</ul>\n", section.implementations.iter().map(item).collect::<String>());
        }
        self.document(&format!("{}{}", module.prefix(), section.name), page)
    }

    fn groups(&self, page: &mut Page, sections: &[Section], entries: &[&Entry]) {
        for (title, kinds) in GROUPS {
            let sections = sections.iter().filter(|it| kinds.contains(&it.kind));
            let entries = entries.iter().filter(|it| kinds.contains(&it.kind));
            let mut rows: Vec<_> = sections.map(|it| (Code::link(&it.name, it.target.clone()), "")).collect();
            if rows.is_empty() && entries.clone().next().is_none() {
                continue;
            }
            // No item's name starts with a hyphen.
            page.heading(&format!("-{}", title.to_lowercase()), title);
            for entry in entries {
                let anchor = &self.places[&Target::Declared(entry.span)].anchor;
                match entry.kind {
                    Kind::Reexport => rows.push((entry.forms[0].clone(), anchor)),
                    _ => page.main += &self.entry(entry, anchor),
                }
                if entry.kind != Kind::Syntax {
                    page.outline += &format!("<li>{}</li>\n", link(&format!("#{}", encode(anchor)), &entry.name));
                }
            }
            if !rows.is_empty() {
                page.main +=
                    &format!("<dl>\n{}</dl>\n", rows.iter().map(|it| self.row(&it.0, it.1)).collect::<String>());
            }
        }
    }

    /// Shows code with the first paragraph about the item that it links to.
    fn row(&self, code: &Code, anchor: &str) -> String {
        let place = code.0.iter().find_map(|(_, target)| self.places.get(target.as_ref()?));
        let summary = place.map_or_else(String::new, |place| prose::html(prose::summary(place.doc)));
        let id = if anchor.is_empty() { String::new() } else { format!(" id=\"{}\"", escape(anchor)) };
        format!("<dt{id}>{}</dt><dd>{summary}</dd>\n", self.code(code))
    }

    fn entry(&self, entry: &Entry, anchor: &str) -> String {
        let mut forms: Vec<String> = entry.forms.iter().map(|form| self.pieces(form)).collect();
        let name = escape(&entry.name);
        if let Some(rest) = forms[0].strip_prefix(&name).filter(|_| entry.kind != Kind::Syntax) {
            let keywords = escape(&entry.keywords);
            forms[0] = format!("{keywords}<a class=\"name\" href=\"#{}\">{name}</a>{rest}", encode(anchor));
        }
        let effect = |effect: &Effect| {
            let errors: Vec<_> = effect.errors().iter().map(|error| format!(" {}", self.code(error))).collect();
            format!("<li class=\"{}\">{}{}</li>", class(effect), effect.words(), errors.join(","))
        };
        let effects = enclose("<ul class=\"effects\">", entry.effects.iter().map(effect).collect(), "</ul>\n");
        let conditions =
            self.sentence("Only for ", &entry.only_for, ". ") + &self.sentence("Needs ", &entry.bounds, ".");
        format!(
            "<section id=\"{}\">\n<h3><code>{}</code></h3>\n{effects}{}{}</section>\n",
            escape(anchor),
            forms.join("<br>"),
            prose::html(&entry.doc),
            enclose("<p>", conditions, "</p>\n")
        )
    }

    fn sentence(&self, before: &str, code: &Code, after: &str) -> String {
        enclose(before, self.code(code), after)
    }

    fn code(&self, code: &Code) -> String {
        enclose("<code>", self.pieces(code), "</code>")
    }

    /// The name of a private type has no page, and so is no link.
    fn pieces(&self, code: &Code) -> String {
        let piece = |(text, target): &(String, Option<Target>)| match target.as_ref().and_then(|it| self.places.get(it))
        {
            Some(place) => link(&place.href(), text),
            None => escape(text),
        };
        code.0.iter().map(piece).collect()
    }

    fn document(&self, title: &str, Page { outline, main }: Page) -> String {
        let (title, package) = (escape(title), escape(&self.reference.packages[0].name));
        format!(include_str!("page.html"), title = title, package = package, outline = outline, main = main)
    }
}

#[derive(Default)]
struct Page {
    /// The items of the list beside the text.
    outline: String,
    main: String,
}

impl Page {
    fn heading(&mut self, id: &str, title: &str) {
        self.main += &format!("<h2 id=\"{id}\">{}</h2>\n", escape(title));
        self.outline += &format!("<li class=\"heading\">{}</li>\n", link(&format!("#{id}"), title));
    }
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Struct => "struct",
        Kind::Enum => "enum",
        Kind::Trait => "trait",
        Kind::BuiltIn => "built-in type",
        Kind::Function => "function",
        Kind::Method | Kind::Syntax => "method",
        Kind::Global => "global",
        Kind::Alias => "alias",
        Kind::Reexport => "re-export",
        Kind::Field => "field",
        Kind::Variant => "variant",
    }
}

fn class(effect: &Effect) -> &'static str {
    match effect {
        Effect::NeverWaits | Effect::NeverThrows => "never",
        Effect::Waits => "waits",
        Effect::Throws(_) | Effect::ThrowsAny => "throws",
        Effect::WaitingDepends | Effect::ErrorsDepend | Effect::AllDepends => "depends",
    }
}

/// Puts markup on both sides, unless there is nothing to put it around.
fn enclose(before: &str, html: String, after: &str) -> String {
    if html.is_empty() { html } else { format!("{before}{html}{after}") }
}

fn link(href: &str, text: &str) -> String {
    format!("<a href=\"{href}\">{}</a>", escape(text))
}

fn encode(part: &str) -> String {
    utf8_percent_encode(part, ESCAPED_IN_LINKS).to_string()
}

fn escape(text: &str) -> String {
    let mut out = String::new();
    pulldown_cmark_escape::escape_html(&mut out, text).expect("a string takes any text");
    out
}
