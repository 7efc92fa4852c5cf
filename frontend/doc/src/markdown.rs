//! Renders the package that a reference is about as one page of Markdown.

use crate::code::Code;
use crate::model::*;
use crate::prose;

pub fn markdown(reference: &Reference) -> String {
    let package = &reference.packages[0];
    let (mut contents, mut body) = ("| module | types and traits |\n|---|---|".to_owned(), Vec::new());
    for module in &package.modules {
        let (title, prefix) = (if module.is_core { "Core" } else { &module.name }, module.prefix());
        body.push(format!("## {title}"));
        body.extend((!module.doc.is_empty()).then(|| prose::markdown(&module.doc)));
        body.extend(table(&module.entries));
        let links = join(module.sections.iter().map(|section| link(&format!("{prefix}{}", section.name))), ", ");
        contents += &format!("\n| {} | {links} |", link(title));
        for section in &module.sections {
            body.push(format!("### {prefix}{}", section.name));
            body.extend(paragraphs(section));
        }
    }
    format!("# {}\n\n{contents}\n\n{}\n", package.name, body.join("\n\n"))
}

fn paragraphs(section: &Section) -> Vec<String> {
    let mut paragraphs = vec![prose::markdown(&match section.kind {
        Kind::BuiltIn => "Built in.".to_owned(),
        _ if section.declaration.is_empty() => section.doc.clone(),
        _ => format!("{}. {}", quoted(&section.declaration), section.doc),
    })];
    if section.parts.iter().any(|part| !part.doc.is_empty()) {
        paragraphs.extend(table(&section.parts));
    } else if !section.parts.is_empty() {
        let label = if section.kind == Kind::Enum { "Variants" } else { "Fields" };
        paragraphs.push(format!("{label}: {}.", list(section.parts.iter().flat_map(|part| &part.forms))));
    }
    if !section.implementations.is_empty() {
        let all = section.implementations.iter();
        let with_bounds = |it: &Implementation| quoted(&it.name) + &sentence(" (if ", &it.bounds, ")");
        paragraphs.push(match section.kind {
            Kind::Trait => format!("Implemented for {}.", list(all.map(|it| &it.name))),
            _ => format!("Implements {}.", join(all.map(with_bounds), ", ")),
        });
    }
    paragraphs.extend(table(&section.methods));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs
}

/// The column of effects is there only if some function can wait or throw.
fn table(entries: &[Entry]) -> Option<String> {
    let has_effects = entries.iter().any(|entry| !effects(entry).is_empty());
    let cell = |text: String| prose::markdown(&join(text.split_whitespace(), " ")).replace('|', "\\|");
    let line = |entry: &Entry| {
        let conditions = sentence(" Only for ", &entry.only_for, ".") + &sentence(" Needs ", &entry.bounds, ".");
        let cells = [list(&entry.forms), entry.doc.clone() + &conditions].into_iter();
        format!("| {} |", join(cells.chain(has_effects.then(|| effects(entry))).map(cell), " | "))
    };
    let head = if has_effects { "| | | effects |\n|---|---|---|" } else { "| | |\n|---|---|" };
    (!entries.is_empty()).then(|| format!("{head}\n{}", join(entries.iter().map(line), "\n")))
}

fn effects(entry: &Entry) -> String {
    let shown = entry.effects.iter().filter(|effect| !matches!(effect, Effect::NeverWaits | Effect::NeverThrows));
    join(shown.map(|effect| format!("{} {}", effect.words(), list(effect.errors())).trim_end().to_owned()), "; ")
}

fn sentence(before: &str, code: &Code, after: &str) -> String {
    if code.is_empty() { String::new() } else { format!("{before}{}{after}", quoted(code)) }
}

fn list<'a>(codes: impl IntoIterator<Item = &'a Code>) -> String {
    join(codes.into_iter().map(quoted), ", ")
}

/// A default value may hold backticks, so the fence must be longer than any run of those.
fn quoted(code: &Code) -> String {
    let text = join(code.text().split_whitespace(), " ");
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let (fence, gap) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn link(heading: &str) -> String {
    format!("[{heading}](#{})", heading.to_lowercase().replace('.', ""))
}

fn join(parts: impl Iterator<Item = impl Into<String>>, separator: &str) -> String {
    parts.map(Into::into).collect::<Vec<_>>().join(separator)
}
