//! Offers what may be written at a place.
//!
//! The word that is being typed is replaced by `CURSOR`, and the checker says what it would have accepted instead.
//! So what is offered is what the compiler can see, and only one body is checked.

use std::ops::Range;

use bide_syntax::{FileId, Kind, Span};
use bide_types::{CURSOR, Choices, Program, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::declarations::{Declaration, NameKind, declarations};
use crate::hover::signature;
use crate::names::Enclosing;
use crate::skip_blanks_back;

/// What may have to follow the word for the parser to keep it: the rest of an arm, a block, a field or a call.
const ENDINGS: [&str; 6] = ["", " => 0", " {}", ": 0", "() => 0", "()"];

const ITEM_WORDS: [&str; 14] = [
    "fn",
    "struct",
    "enum",
    "trait",
    "impl",
    "let",
    "pub",
    "import",
    "type",
    "test",
    "export",
    "extern",
    "nosuspend",
    "nothrow",
];

pub struct Completion {
    pub label: String,
    pub kind: NameKind,
    /// Its signature or type.
    pub detail: String,
    pub doc: String,
}

/// `load` loads the program with the file's `text` replaced, and gives that file. `modules` are the dotted paths that
/// can be imported. The best come first.
pub fn completions(
    text: &str,
    offset: usize,
    modules: &dyn Fn() -> Vec<String>,
    load: &dyn Fn(String) -> Option<(Program, FileId)>,
) -> Vec<Completion> {
    let word = word_at(text, offset);
    let patched = |ending: &str| [&text[..word.start], CURSOR, ending, &text[word.end..]].concat();
    let tree = bide_syntax::parse(FileId::default(), &patched("")).tree.syntax();
    let token = tree.token_at_offset((word.start as u32).into()).right_biased();
    let is_number = text[word.clone()].starts_with(|first: char| first.is_ascii_digit());
    let Some(token) = token.filter(|token| token.text() == CURSOR && !is_number) else { return Vec::new() };
    if let Some(import) = token.parent().filter(|parent| parent.kind() == Kind::Import) {
        return import_choices(&import.text().to_string(), modules());
    }
    let previous = skip_blanks_back(token.prev_token()).map(|token| token.kind());
    if let Some(Kind::Let | Kind::Var | Kind::Fn | Kind::Struct | Kind::Enum | Kind::Trait | Kind::Catch) = previous {
        return Vec::new();
    }
    let holder = token.parent_ancestors().map(|node| node.kind()).find(|&kind| kind != Kind::Error);
    match holder {
        Some(Kind::File | Kind::Methods) => return keywords(ITEM_WORDS),
        Some(Kind::Param | Kind::Field | Kind::Variant | Kind::Generic) => return Vec::new(),
        _ => {}
    }
    let offered = ENDINGS.into_iter().find_map(|ending| {
        let (program, file) = load(patched(ending))?;
        let enclosing = Enclosing::at(&program, Span { file, start: word.start as u32, end: word.start as u32 });
        Some(describe(&program, enclosing, program.choices()?))
    });
    let wants_member = matches!(previous, Some(Kind::Dot | Kind::QuestionDot));
    let is_imported = token.parent_ancestors().any(|node| node.kind() == Kind::Import);
    offered.unwrap_or_else(|| if wants_member || is_imported { Vec::new() } else { body_keywords() })
}

fn word_at(text: &str, offset: usize) -> Range<usize> {
    let is_in_word = |c: char| c == '_' || unicode_ident::is_xid_continue(c);
    text[..offset].trim_end_matches(is_in_word).len()..text.len() - text[offset..].trim_start_matches(is_in_word).len()
}

/// The next part of each module's path that starts as `import` does.
fn import_choices(import: &str, modules: Vec<String>) -> Vec<Completion> {
    let written = import.split(CURSOR).next().unwrap_or_default();
    let prefix: String = written.split_whitespace().skip(1).collect();
    let mut parts: Vec<_> = modules.iter().filter_map(|path| path.strip_prefix(&prefix)?.split('.').next()).collect();
    parts.sort_unstable();
    parts.dedup();
    parts.into_iter().map(|part| plain(part, NameKind::Module)).collect()
}

fn describe(program: &Program, enclosing: Option<Enclosing>, choices: Choices) -> Vec<Completion> {
    let mut files: FxHashMap<FileId, FxHashMap<Span, Declaration>> = FxHashMap::default();
    let (mut seen, mut ranked) = (FxHashSet::default(), Vec::new());
    for (name, symbol) in choices.names {
        if name.is_empty() || name == "_" || name == CURSOR || !seen.insert(name.clone()) {
            continue;
        }
        let completion = match symbol {
            Symbol::Local(span) => {
                let detail = enclosing.as_ref().and_then(|it| it.describe_local(span)).unwrap_or_default();
                Completion { detail, ..plain(&name, NameKind::Variable) }
            }
            Symbol::Declared(span) => {
                let list = || declarations(program, span.file).into_iter().map(|it| (it.name.span, it)).collect();
                let Some(found) = files.entry(span.file).or_insert_with(list).get(&span) else { continue };
                let detail = signature(program, found).lines().next().unwrap_or_default().trim_end_matches(" {").into();
                Completion { detail, doc: found.doc.to_owned(), ..plain(&name, found.kind) }
            }
            Symbol::Label(_) => continue,
            Symbol::Module(_) => plain(&name, NameKind::Module),
            Symbol::TypeParameter => plain(&name, NameKind::TypeParameter),
            Symbol::BuiltInType => plain(&name, NameKind::Alias),
            Symbol::Constant => plain(&name, NameKind::Constant),
        };
        let rank = match symbol {
            _ if matches!(completion.kind, NameKind::Variable | NameKind::Field | NameKind::Variant) => 0,
            Symbol::Declared(span) if program.is_library(span.file) => 2,
            Symbol::BuiltInType => 2,
            _ => 1,
        };
        ranked.push((rank, completion));
    }
    ranked.sort_by(|a, b| (a.0, &a.1.label).cmp(&(b.0, &b.1.label)));
    let keywords = if choices.starts_expression { body_keywords() } else { Vec::new() };
    ranked.into_iter().map(|(_, completion)| completion).chain(keywords).collect()
}

fn body_keywords() -> Vec<Completion> {
    let is_for_items =
        |kind| matches!(kind, Kind::Fn | Kind::Struct | Kind::Enum | Kind::Trait | Kind::Impl | Kind::Pub);
    let reserved = Kind::ALL.iter().filter(|&&kind| kind.is_keyword() && !is_for_items(kind));
    keywords(reserved.map(|kind| kind.text()).chain(["init", "foreach"]))
}

fn keywords<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Completion> {
    words.into_iter().map(|word| plain(word, NameKind::Keyword)).collect()
}

fn plain(label: &str, kind: NameKind) -> Completion {
    Completion { label: label.to_owned(), kind, detail: String::new(), doc: String::new() }
}
