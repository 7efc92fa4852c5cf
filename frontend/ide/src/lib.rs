//! Answers an editor's questions about a loaded program. Knows no protocol, and does no input or output.
//!
//! A place is a byte offset. Each edit makes a new `Snapshot`, which shares with earlier ones the trees
//! and bodies of the files that have not changed.

mod complete;
mod declarations;
mod diff;
mod effects;
mod hints;
mod hover;
mod names;
mod occurrences;
mod outline;
mod references;
mod rename;
mod signatures;

use std::cell::OnceCell;
use std::panic::{self, AssertUnwindSafe};

use bide_passes::{Checked, check_edited};
use bide_syntax::{Diagnostic, FileId, Kind, Span, SyntaxToken};
use bide_types::Program;

pub use complete::{Completion, completions};
pub use declarations::NameKind;
pub use diff::changed_lines;
pub use hints::Hint;
pub use hover::Hover;
pub use outline::{Entry, outline};
pub use references::{Reach, Subject};
pub use rename::{Renaming, check_new_name};
pub use signatures::Signature;

type Verdict<'p> = Result<Checked<'p>, Vec<Diagnostic>>;

self_cell::self_cell! {
    struct Analysed {
        owner: Program,
        #[not_covariant]
        dependent: Verdict,
    }
}

/// One version of a program, checked.
pub struct Snapshot {
    analysed: Analysed,
    /// In source order. An editor asks for them a screen at a time.
    hints: OnceCell<Vec<Hint>>,
}

impl Snapshot {
    /// `program` comes from `bide_types::load_recording`. `sound` is an earlier version that had no errors.
    pub fn new(mut program: Program, sound: Option<&Snapshot>) -> Snapshot {
        sound.into_iter().for_each(|sound| program.reuse_bodies(sound.program()));
        let analysed = Analysed::new(program, |program| {
            let check = AssertUnwindSafe(|| match sound {
                Some(sound) => sound.analysed.with_dependent(|_, earlier| check_edited(program, earlier.as_ref().ok())),
                None => check_edited(program, None),
            });
            panic::catch_unwind(check).unwrap_or_else(|_| Err(vec![internal_error(program.root)]))
        });
        Snapshot { analysed, hints: OnceCell::new() }
    }

    pub fn program(&self) -> &Program {
        self.analysed.borrow_owner()
    }

    /// The program's errors, or its warnings if it has no errors.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.analysed.with_dependent(|_, verdict| verdict.as_ref().map_or_else(|errors| errors, |it| &it.warnings))
    }

    pub fn has_errors(&self) -> bool {
        self.analysed.with_dependent(|_, verdict| verdict.is_err())
    }

    pub fn definition(&self, file: FileId, offset: u32) -> Option<Span> {
        names::find(self.program(), file, offset)?.definition
    }

    /// `None` if the program has errors.
    fn with_checked<R>(&self, query: impl FnOnce(&Checked) -> R) -> Option<R> {
        self.analysed.with_dependent(|_, verdict| verdict.as_ref().ok().map(query))
    }
}

pub fn file_named(program: &Program, name: &str) -> Option<FileId> {
    program.files().find(|&file| program.sources.name(file) == name)
}

/// Returns a piece of `text` on one line. The span of something that is missing may end before it starts.
fn one_line(text: &str, span: Span) -> String {
    let piece = text.get(span.start as usize..span.end as usize);
    piece.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the nearest token, at or before `from`, that is neither a blank nor a comment.
fn skip_blanks_back(from: Option<SyntaxToken>) -> Option<SyntaxToken> {
    let mut earlier = std::iter::successors(from, SyntaxToken::prev_token);
    earlier.find(|token| !matches!(token.kind(), Kind::Whitespace | Kind::Comment | Kind::DocComment))
}

/// Stands for a panic of the front end.
pub fn internal_error(file: FileId) -> Diagnostic {
    Diagnostic::error(Span { file, start: 0, end: 0 }, "internal compiler error")
        .note("this is a fault of the compiler, not of the program; the server's log has the details")
}
