//! The warnings that names and types are enough to find. Those that need moves or effects are in the middle end.
//!
//! All of them assume a program with no errors.

mod arms;
mod unreachable;
mod unused;

pub use unreachable::unreachable_code;
pub use unused::unused_items;

/// Whose code is searched. A build searches only the user's, and a test of the compiler searches the library's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    User,
    Library,
}

impl Subject {
    pub fn includes(self, in_std: bool) -> bool {
        in_std == (self == Subject::Library)
    }
}
