//! Makes the reference of a program's modules from their public declarations, doc comments and effects.
//!
//! `extract.rs` builds the one model, which `model.rs` defines. `html.rs` renders it as pages, and `markdown.rs` as one
//! text, such as `docs/library.md`.

mod code;
mod extract;
mod html;
mod markdown;
mod model;
mod prose;

pub use extract::{ModuleSource, extract};
pub use html::{is_generated, pages};
pub use markdown::markdown;
pub use model::{CORE, Reference, STD};
