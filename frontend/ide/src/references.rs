//! Finds the uses and the implementations of something, in any program that holds it.

use bide_syntax::ast::{self, Ident, ItemKind};
use bide_syntax::{FileId, Span};
use bide_types::Program;
use bide_types::items::FnKind;

use crate::file_named;
use crate::names::function_declared_at;
use crate::occurrences::{Meaning, Occurrence, Occurrences};

/// What a name at a cursor means. Each program numbers its files in its own way, so this knows a file by its name.
pub struct Subject {
    /// The name at the cursor, in the program where the subject was found.
    pub span: Span,
    /// How it is written there, which differs from `name` after an `import … as`.
    pub written: String,
    /// The file that declares it, in that program.
    pub file: FileId,
    /// That file's name.
    home: String,
    /// The same, but for a file that the compiler has derived it is the name of the original.
    pub original: String,
    /// As it is declared. It is empty for a module.
    pub(crate) name: String,
    pub(crate) meaning: Meaning,
}

/// Which files to search.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    File(FileId),
    /// All but the library's.
    Users,
    Everything,
}

impl Subject {
    /// A built-in type is declared nowhere, and so is no subject.
    pub fn at(program: &Program, file: FileId, offset: u32) -> Option<Subject> {
        let Occurrence { span, meaning, .. } = Occurrences::new(program).at(file, offset)?;
        let name = match meaning {
            Meaning::Inner(declared) | Meaning::Declared(declared) => program.sources.snippet(declared),
            Meaning::Module(_) | Meaning::BuiltIn => "",
        };
        let (written, file) = (program.sources.snippet(span).to_owned(), meaning.file()?);
        Some(Subject {
            span,
            written,
            file,
            home: program.sources.name(file).to_owned(),
            original: program.sources.name(program.original(file)).to_owned(),
            name: name.to_owned(),
            meaning,
        })
    }

    /// Whether only its own file can name it.
    pub fn is_inner(&self) -> bool {
        matches!(self.meaning, Meaning::Inner(_))
    }

    /// Returns the places that name it, under any alias. `Self` stands for a type, but does not name it.
    pub fn references(&self, program: &Program, reach: Reach, with_declarations: bool) -> Vec<Span> {
        let found = self.occurrences(program, reach).into_iter().filter(|it| with_declarations || !it.is_declaration);
        found.map(|it| it.span).filter(|&span| program.sources.snippet(span) != "Self").collect()
    }

    /// Returns the `impl` blocks of a trait or a type, or the bodies that a trait's method has. What the compiler
    /// derives for a type is found at that type's declaration.
    pub fn implementations(&self, program: &Program) -> Vec<Span> {
        let Some(Meaning::Declared(declared)) = self.meaning_in(program) else { return Vec::new() };
        let method = function_declared_at(program, declared).filter(|&function| program.is_trait_member(function));
        let given = program.implementations().filter_map(|block| {
            let place = match method {
                Some(method) => program.functions[*block.methods.get(&method)?].span,
                None if [block.of_trait, block.of_type].contains(&Some(declared)) => block.heading,
                None => return None,
            };
            if program.is_derived(place.file) { block.of_type.filter(|&ty| ty != declared) } else { Some(place) }
        });
        let has_default = method.is_some_and(|method| program.functions[method].kind == FnKind::Defined);
        given.chain(has_default.then_some(declared)).collect()
    }

    pub(crate) fn occurrences(&self, program: &Program, reach: Reach) -> Vec<Occurrence> {
        let Some(meaning) = self.meaning_in(program) else { return Vec::new() };
        let (all, spellings) = (Occurrences::new(program), self.spellings(program));
        let is_searched = |file: FileId| match reach {
            _ if self.is_inner() => Some(file) == meaning.file(),
            Reach::File(only) => file == only,
            Reach::Users => !program.is_derived(file) && (!program.is_library(file) || Some(file) == meaning.file()),
            Reach::Everything => !program.is_derived(file),
        };
        let may_name = |file| spellings.iter().any(|word| program.sources.text(file).contains(word));
        let files = program.files().filter(|&file| is_searched(file) && may_name(file));
        let is_wanted = |found: &Occurrence| {
            let is_hidden = reach == Reach::Users && program.is_library(found.span.file) && !found.is_declaration;
            found.meaning == meaning && !is_hidden
        };
        files.flat_map(|file| all.in_file(file)).filter(is_wanted).collect()
    }

    /// Gives `None` if the program does not hold the subject's file.
    pub(crate) fn meaning_in(&self, program: &Program) -> Option<Meaning> {
        let file = file_named(program, &self.home)?;
        Some(match self.meaning {
            Meaning::Inner(span) => Meaning::Inner(Span { file, ..span }),
            Meaning::Declared(span) => Meaning::Declared(Span { file, ..span }),
            Meaning::Module(_) => Meaning::Module(file),
            Meaning::BuiltIn => Meaning::BuiltIn,
        })
    }

    /// A file that names the subject holds one of these words, so the others' bodies need not be checked.
    fn spellings<'a>(&'a self, program: &'a Program) -> Vec<&'a str> {
        let mut words = vec![self.name.as_str()];
        for import in program.file_order.iter().flat_map(|&file| imports(program, file)) {
            for (name, alias) in aliases(import.1) {
                if words.contains(&name.name.as_str()) && !words.contains(&alias.name.as_str()) {
                    words.push(&alias.name);
                }
            }
        }
        words
    }
}

/// The imports of a file, each after whether it is `pub`.
pub(crate) fn imports(program: &Program, file: FileId) -> impl Iterator<Item = (bool, &ast::Import)> {
    program.syntax(file).items.iter().filter_map(|item| match &item.kind {
        ItemKind::Import(import) => Some((item.header.public, import)),
        _ => None,
    })
}

/// The names on the two sides of each `as`.
pub(crate) fn aliases(import: &ast::Import) -> impl Iterator<Item = (&Ident, &Ident)> {
    let selected = import.selected.iter().filter_map(|it| Some((&it.name, it.alias.as_ref()?)));
    import.path.last().zip(import.alias.as_ref()).into_iter().chain(selected)
}
