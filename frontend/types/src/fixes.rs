//! The helps whose edits lie away from the error, and what the text around a name says about its use.

use bide_syntax::ast::{self, Ident, ItemKind};
use bide_syntax::{FileId, Help, Span};

use crate::Program;
use crate::decls::{Def, Owner, Position};
use crate::items::{AdtId, FnId};

/// The words that may stand between `pub` and the name that it declares.
const DECLARING_WORDS: [&str; 11] =
    ["fn", "struct", "enum", "trait", "let", "type", "export", "extern", "\"C\"", "nosuspend", "nothrow"];

impl Program {
    /// The file's text before `span`, without the blanks at its end.
    pub(crate) fn text_before(&self, span: Span) -> &str {
        self.sources.text(span.file)[..span.start as usize].trim_end_matches([' ', '\t'])
    }

    pub(crate) fn text_after(&self, span: Span) -> &str {
        &self.sources.text(span.file)[span.end as usize..]
    }

    /// A help that deletes `word`, if that stands just before `span`.
    pub(crate) fn remove_before(&self, help: impl Into<String>, word: &str, span: Span) -> Help {
        match self.text_before(span).strip_suffix(word) {
            Some(before) => Help::replace(help, Span { start: before.len() as u32, ..span.before() }, ""),
            None => Help::from(help),
        }
    }

    /// A help that puts `pub` before the declaration of the name at `name`.
    pub(crate) fn make_public(&self, help: impl Into<String>, name: Span) -> Help {
        let mut start = name.before();
        let strip = |text: &str, word| {
            let rest =
                text.strip_suffix(word).filter(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '_'));
            rest.map(|rest| rest.len() as u32)
        };
        while let Some(at) = DECLARING_WORDS.iter().find_map(|&word| strip(self.text_before(start), word)) {
            start = Span { start: at, end: at, ..start };
        }
        Help::replace(help, start, "pub ")
    }

    /// The help for `name.member`, if `name` is a module of the library that has that member and is not imported.
    pub(crate) fn import_for(&self, name: &Ident) -> Option<Help> {
        let after = self.text_after(name.span).strip_prefix('.')?;
        let member = first_word(after);
        let is_in_module = |file: &str| file.split(['.', '/']).next() == Some(&name.name) && name.name != "core";
        let lines = self.library.iter().filter(|(file, _)| is_in_module(file)).flat_map(|(_, text)| text.lines());
        let mut public = lines.filter(|line| !line.starts_with([' ', '/'])).filter_map(|line| line.split_once("pub "));
        let declares = |(_, rest): (_, &str)| {
            rest.split(' ').find(|word| !DECLARING_WORDS.contains(word)).is_some_and(|word| first_word(word) == member)
        };
        public.any(declares).then(|| self.add_import(name.span.file, &format!("import std.{}", name.name)))
    }

    pub(crate) fn is_library_module(&self, name: &str) -> bool {
        self.library.iter().any(|(file, _)| file.strip_suffix(".bide") == Some(name))
    }

    /// A help that puts `line` before the file's first import, or else after the comment at its top.
    fn add_import(&self, file: FileId, line: &str) -> Help {
        let help = format!("add `{line}`");
        let whole = self.sources.text(file);
        // The tree cannot be asked, since a declaration may need an import before the program holds the trees.
        let lines = whole.split_inclusive('\n');
        let preamble: usize =
            lines.take_while(|line| line.trim().is_empty() || line.starts_with("//")).map(str::len).sum();
        if whole[preamble..].starts_with("import ") {
            let at = preamble as u32;
            return Help::replace(help, Span { file, start: at, end: at }, format!("{line}\n"));
        }
        let text = whole.trim_start_matches('\u{feff}');
        let comment: usize = text.split_inclusive('\n').take_while(|line| line.starts_with("//")).map(str::len).sum();
        // A comment with no blank line after it is about the first item.
        let header = text[comment..].split_inclusive('\n').next().filter(|line| line.trim().is_empty());
        let at = (whole.len() - text.len() + header.map_or(0, |blank| comment + blank.len())) as u32;
        Help::replace(help, Span { file, start: at, end: at }, format!("{line}\n\n"))
    }

    /// The help for a type parameter of `function` that lacks a bound. A trait fixes the bounds of its methods, and
    /// those of an `impl` bind its other methods too, so only a function's own get an edit.
    pub(crate) fn add_bound(&self, function: Option<FnId>, parameter: &str, bound: &str) -> Help {
        let help = format!("add the bound `{parameter}: {bound}`");
        let is_free = |&id: &FnId| match self.fn_info[id].owner {
            Owner::Free => true,
            Owner::Impl(block) => self.impls[block].of_trait.is_none(),
            Owner::Trait(_) => false,
        };
        let syntax = function.filter(is_free).and_then(|id| self.function_syntax(id));
        let generic = syntax.and_then(|it| it.generics.iter().find(|generic| generic.name.name == parameter));
        let name = bound.split('[').next().unwrap_or(bound);
        match generic.filter(|it| self.meanings(it.name.span.file, name).next().is_some()) {
            None => help.into(),
            Some(ast::Generic { name, bounds }) => match bounds.last() {
                Some(last) => Help::replace(help, last.span.after(), format!(" + {bound}")),
                None => Help::replace(help, name.span.after(), format!(": {bound}")),
            },
        }
    }

    pub(crate) fn function_syntax(&self, id: FnId) -> Option<&ast::Function> {
        let Position { item, method } = self.fn_info[id].position;
        match &self.syntax(self.functions[id].span.file).items[item].kind {
            ItemKind::Function(function) => Some(function),
            ItemKind::Impl(ast::Impl { methods, .. }) | ItemKind::Trait(ast::Trait { methods, .. }) => {
                Some(&methods[method].function)
            }
            _ => None,
        }
    }

    /// How `file` can name a struct or an enum, if it can.
    pub(crate) fn name_in(&self, file: FileId, adt: AdtId) -> Option<String> {
        let name = self.adts[adt].name.as_str();
        let written = self.names_in_scope(file).filter_map(|(local, def)| match def {
            Def::Adt(id) if id == adt && self.meanings(file, local).next() == Some(def) => Some(local.to_owned()),
            Def::Module(module) => {
                let entry = self.modules[module].names.get(name)?;
                (entry.public && entry.def == Def::Adt(adt)).then(|| format!("{local}.{name}"))
            }
            _ => None,
        });
        written.min_by_key(String::len)
    }

    /// A help that adds `arms` at the end of the `match` at `span`.
    pub(crate) fn add_arms(&self, help: impl Into<String>, span: Span, patterns: &[String]) -> Help {
        let closer = Span { start: span.end - 1, ..span };
        let before = self.text_before(closer);
        let end = Span { start: before.len() as u32, end: before.len() as u32, ..span };
        let arms = patterns.iter().map(|pattern| format!("{pattern} => panic(\"not written yet\")"));
        let text = if before.ends_with('\n') {
            let indent = self.sources.snippet(end.until(closer));
            arms.map(|arm| format!("{indent}    {arm}\n")).collect()
        } else {
            let comma = if before.ends_with([',', '{']) { "" } else { "," };
            format!("{comma} {}", arms.collect::<Vec<_>>().join(", "))
        };
        Help::replace(help, end, text)
    }
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default()
}
