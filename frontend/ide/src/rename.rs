//! Renames something in every program that holds it, and makes sure that nothing else changes.
//!
//! No rule of scope is repeated here. The programs are checked again with the edits applied, and compared with what
//! they were: they must have no new error, and each name and each call must lead where it did.

use std::collections::{BTreeMap, BTreeSet};

use bide_syntax::{Diagnostic, FileId, Kind, Parse, Span, SyntaxNode};
use bide_types::Program;
use bide_types::items::FnId;

use crate::Snapshot;
use crate::declarations::declaration;
use crate::names::callee_of;
use crate::occurrences::{Meaning, Occurrence, Occurrences};
use crate::references::{Reach, Subject, aliases, imports};

/// The edits of one rename. A refusal is a clause that says why, such as "`x` is a reserved word".
pub struct Renaming {
    subject: Subject,
    new: String,
    /// If the name is an alias that its file keeps to itself, the name of that file.
    confined_to: Option<String>,
    /// By the name of the file, and by the offset of the old name in it.
    sites: BTreeMap<String, BTreeMap<u32, Site>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Site {
    Plain,
    /// `Point { old }` becomes `Point { new: old }`.
    ShorthandField,
    /// `Point { old }` becomes `Point { old: new }`.
    ShorthandValue,
}

pub fn check_new_name(name: &str) -> Result<(), String> {
    let mut letters = name.chars();
    let starts_well = letters.next().is_some_and(|first| first == '_' || unicode_ident::is_xid_start(first));
    if !starts_well || !letters.all(unicode_ident::is_xid_continue) || name == "_" {
        return Err(format!("`{name}` is not a name: a name is letters, digits and `_`, and starts with no digit"));
    }
    if is_self(name) || Kind::ALL.iter().any(|kind| kind.is_keyword() && kind.text() == name) {
        return Err(format!("`{name}` is a reserved word"));
    }
    Ok(())
}

fn is_self(name: &str) -> bool {
    name == "self" || name == "Self"
}

impl Renaming {
    /// Starts with no edits. `program` is the one in which the subject was found.
    pub fn new(program: &Program, subject: Subject, new: &str) -> Result<Renaming, String> {
        let is_alias = subject.written != subject.name;
        let is_confined = is_alias && is_private_alias(program, subject.span, &subject.written);
        match subject.meaning {
            _ if is_self(&subject.written) => return Err("it is a word of the language".to_owned()),
            Meaning::Module(_) if !is_confined => {
                return Err("a module is named after its file; `import … as` gives it another name here".to_owned());
            }
            Meaning::Declared(name) if !is_alias && declaration(program, name).is_some_and(|it| it.is_foreign) => {
                return Err("the linker finds it in C code by this name".to_owned());
            }
            _ => {}
        }
        let confined_to = is_confined.then(|| program.sources.name(subject.span.file).to_owned());
        Ok(Renaming { subject, new: new.to_owned(), confined_to, sites: BTreeMap::new() })
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Whether it renames what an `import … as` declares, and leaves the original alone.
    pub fn is_alias(&self) -> bool {
        self.subject.written != self.subject.name
    }

    /// Whether the edits all lie in the file of the cursor.
    pub fn is_confined(&self) -> bool {
        self.confined_to.is_some() || self.subject.is_inner()
    }

    /// Adds the edits that one program needs, and returns the files that they lie in.
    pub fn add(&mut self, program: &Program) -> Vec<FileId> {
        let old = &self.subject.written;
        let is_renamed = |span: Span| match &self.confined_to {
            _ if program.sources.snippet(span) != old => false,
            Some(file) => program.sources.name(span.file) == file && is_private_alias(program, span, old),
            None => !self.is_alias() || !is_private_alias(program, span, old),
        };
        let mut found = self.subject.occurrences(program, Reach::Users);
        found.retain(|it| is_renamed(it.span));
        let mut files = Vec::new();
        for found in found.chunk_by(|a, b| a.span.file == b.span.file) {
            let file = found[0].span.file;
            let shorthands = shorthands(&parse(program, file).tree.syntax());
            let site = |it: &Occurrence| match it.is_field {
                _ if !shorthands.contains(&it.span.start) => Site::Plain,
                true => Site::ShorthandField,
                false => Site::ShorthandValue,
            };
            let sites = self.sites.entry(program.sources.name(file).to_owned()).or_default();
            sites.extend(found.iter().map(|it| (it.span.start, site(it))));
            files.push(file);
        }
        files
    }

    /// Returns the edits of a file, in order: the start and the end of what is replaced, and the new text.
    pub fn edits(&self, file: &str) -> impl Iterator<Item = (u32, u32, String)> {
        let (old, new) = (&self.subject.written, &self.new);
        self.sites.get(file).into_iter().flatten().map(move |(&start, site)| {
            let text = match site {
                Site::Plain => new.clone(),
                Site::ShorthandField => format!("{new}: {old}"),
                Site::ShorthandValue => format!("{old}: {new}"),
            };
            (start, start + old.len() as u32, text)
        })
    }

    /// Returns the name and the new text of each file of a program that has edits.
    pub fn texts<'p>(&self, program: &'p Program) -> Vec<(&'p str, String)> {
        let rewritten = |file| {
            let (name, old) = (program.sources.name(file), program.sources.text(file));
            self.sites.get(name)?;
            let (mut text, mut copied) = (String::new(), 0);
            for (start, end, new) in self.edits(name) {
                text.extend([old.get(copied..start as usize)?, &new]);
                copied = end as usize;
            }
            Some((name, text + old.get(copied..)?))
        };
        program.files().filter_map(rewritten).collect()
    }

    /// Compares a program with the same one as `texts` leave it.
    pub fn verify(&self, before: &Snapshot, after: &Snapshot) -> Result<(), String> {
        let (old, new) = (before.program(), after.program());
        let shift = Shift::new(self, old);
        let files = old.files().filter(|&file| !old.is_library(file) && !old.is_derived(file));
        let words = [&self.subject.written, &self.new];
        let files: Vec<_> = files.filter(|&it| words.iter().any(|word| old.sources.text(it).contains(*word))).collect();
        // A syntax error silences all other errors, so a new one would go unseen.
        let faulty: BTreeSet<_> = old.diagnostics.iter().map(|error| error.span.file).collect();
        if let Some(error) = faulty.into_iter().find_map(|file| parse(old, file).diagnostics.into_iter().next()) {
            return Err(format!("there is a syntax error at {}; correct that first", old.sources.location(error.span)));
        }
        if before.has_errors()
            && let Some(place) = self.first_unresolved(old, &files)
        {
            return Err(format!("an error hides what it means at {}; correct that first", old.sources.location(place)));
        }
        // An error can move between the two halves of a shorthand, so errors are told apart by their lines.
        let line = |program: &Program, error: &Diagnostic| {
            let file = error.span.file;
            (file, if program.is_derived(file) { 0 } else { program.sources.line(error.span) })
        };
        let known: BTreeSet<_> = errors(before).map(|error| line(old, error)).collect();
        if let Some(error) = errors(after).find(|error| !known.contains(&line(new, error))) {
            return Err(format!(
                "that would cause an error at {}: {}",
                new.sources.location(error.span),
                error.message
            ));
        }
        if !old.files().eq(new.files()) || old.functions.len() != new.functions.len() {
            return Err("that would change what the program declares".to_owned());
        }
        let (old_names, new_names) = (Occurrences::new(old), Occurrences::new(new));
        for file in files {
            let wanted: BTreeSet<_> = old_names.in_file(file).iter().map(|it| shift.apply(it)).collect();
            let found: BTreeSet<_> = new_names.in_file(file).iter().map(|it| Shift::none(new).apply(it)).collect();
            if let Some(&(start, _)) = wanted.symmetric_difference(&found).next() {
                let start = new.sources.text(file).floor_char_boundary(start as usize) as u32;
                let place = new.sources.location(Span { file, start, end: start });
                return Err(format!("that would change what the name at {place} means"));
            }
        }
        if old.main != new.main {
            return Err("a program starts at the function that is named `main`".to_owned());
        }
        // The compiler calls some methods by their names, such as those of a generator's builder.
        let mut functions = old.functions.iter().filter(|(_, function)| !function.in_std);
        match functions.find(|&(id, _)| !callees(old, id).eq(callees(new, id))) {
            Some((_, function)) => Err(format!("that would change which functions `{}` calls", function.path)),
            None => Ok(()),
        }
    }

    /// Finds a place that has the old name but no meaning. It may be a use, which the edits would miss.
    fn first_unresolved(&self, program: &Program, files: &[FileId]) -> Option<Span> {
        let (all, old) = (Occurrences::new(program), self.subject.written.as_str());
        let may_use = |file| !self.is_confined() || self.sites.contains_key(program.sources.name(file));
        files.iter().filter(|&&file| may_use(file)).find_map(|&file| {
            let (tree, found) = (parse(program, file).tree.syntax(), all.in_file(file));
            let shorthands = shorthands(&tree);
            let tokens = tree.descendants_with_tokens().filter_map(|element| element.into_token());
            tokens.filter(|token| token.kind() == Kind::Ident && token.text() == old).find_map(|token| {
                let span =
                    Span { file, start: token.text_range().start().into(), end: token.text_range().end().into() };
                let later = &found[found.partition_point(|it| it.span < span)..];
                let meanings = later.iter().take_while(|it| it.span == span).count();
                (meanings <= usize::from(shorthands.contains(&span.start))).then_some(span)
            })
        })
    }
}

/// Says where the edits move each name of a program.
struct Shift<'p> {
    program: &'p Program,
    /// By the place of each edit: its kind, and how much the edits before it in its file, and then it too, add.
    moves: BTreeMap<(FileId, u32), (Site, i64, i64)>,
    /// The lengths of the old name and the new.
    lengths: (usize, usize),
}

impl<'p> Shift<'p> {
    fn none(program: &'p Program) -> Self {
        Shift { program, moves: BTreeMap::new(), lengths: (0, 0) }
    }

    fn new(renaming: &Renaming, program: &'p Program) -> Self {
        let mut moves = BTreeMap::new();
        for file in program.files() {
            let (name, mut added) = (program.sources.name(file), 0);
            for (start, end, text) in renaming.edits(name) {
                let before = added;
                added += text.len() as i64 - i64::from(end - start);
                moves.insert((file, start), (renaming.sites[name][&start], before, added));
            }
        }
        Shift { program, moves, lengths: (renaming.subject.written.len(), renaming.new.len()) }
    }

    /// Returns where an occurrence starts, and what it means. A declaration is known by its start alone.
    fn apply(&self, occurrence: &Occurrence) -> (u32, Meaning) {
        let moved = |span: Span| {
            // A derived file is written afresh, so its offsets say nothing.
            let start = if self.program.is_derived(span.file) { 0 } else { self.start(span, false) };
            Span { start, end: start, ..span }
        };
        let meaning = match occurrence.meaning {
            Meaning::Inner(span) => Meaning::Inner(moved(span)),
            Meaning::Declared(span) => Meaning::Declared(moved(span)),
            other => other,
        };
        (self.start(occurrence.span, occurrence.is_field), meaning)
    }

    fn start(&self, span: Span, is_field: bool) -> u32 {
        let past = |field_length: usize| (field_length + ": ".len()) as i64;
        let added = match self.moves.range((span.file, 0)..=(span.file, span.start)).next_back() {
            None => 0,
            Some((&(_, start), &(_, _, after))) if start < span.start => after,
            Some((_, &(Site::ShorthandField, before, _))) if !is_field => before + past(self.lengths.1),
            Some((_, &(Site::ShorthandValue, before, _))) if !is_field => before + past(self.lengths.0),
            Some((_, &(_, before, _))) => before,
        };
        (i64::from(span.start) + added) as u32
    }
}

/// Whether `name`, which is written at `span`, comes from an `import … as` of that file which is not `pub`.
fn is_private_alias(program: &Program, span: Span, name: &str) -> bool {
    let private = imports(program, span.file).filter(|(is_public, _)| !is_public);
    private.flat_map(|(_, import)| aliases(import)).any(|(original, alias)| alias.name == name && original.span != span)
}

fn parse(program: &Program, file: FileId) -> Parse {
    bide_syntax::parse(file, program.sources.text(file))
}

/// The offsets of the fields that stand alone in a literal or a pattern, as in `Point { x }`.
fn shorthands(tree: &SyntaxNode) -> BTreeSet<u32> {
    let fields = tree.descendants().filter(|node| matches!(node.kind(), Kind::FieldValue | Kind::FieldPattern));
    fields.filter(|node| node.first_token() == node.last_token()).map(|node| node.text_range().start().into()).collect()
}

fn errors(snapshot: &Snapshot) -> impl Iterator<Item = &Diagnostic> {
    snapshot.diagnostics().iter().filter(|diagnostic| diagnostic.is_error())
}

fn callees(program: &Program, function: FnId) -> impl Iterator<Item = FnId> {
    let body = program.body(function);
    let of_builder = body.generator.iter().flat_map(|it| [&it.build, &it.on_return]);
    body.exprs.values().filter_map(callee_of).chain(of_builder).map(|callee| callee.func)
}
