//! Guesses from its spelling what a mistaken name was meant to be. `habits.rs` knows the names of other languages.

use std::sync::atomic::Ordering;

use bide_syntax::{Help, Span};

use crate::Program;

/// A suggestion may search the whole program, so only the first errors get one, and the time stays linear.
const MAX_SUGGESTIONS: u32 = 100;

impl Program {
    pub(crate) fn may_suggest(&self) -> bool {
        self.suggestions.fetch_add(1, Ordering::Relaxed) < MAX_SUGGESTIONS
    }
}

pub(crate) const MAX_CANDIDATES: usize = 5000;

/// Offers to replace `name`, which is written at `span`, with the candidate that is spelt most like it.
pub(crate) fn did_you_mean<'a>(name: &str, span: Span, candidates: impl IntoIterator<Item = &'a str>) -> Option<Help> {
    match nearest(name, candidates)[..] {
        [] => None,
        [best] => Some(Help::replace(format!("did you mean `{best}`?"), span, best)),
        // A program must not choose between equals.
        [first, second, ..] => Some(format!("did you mean `{first}` or `{second}`?").into()),
    }
}

/// The candidates that are nearest to `name`, if any is near. Case and underscores count only among equals.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace('_', "");
    let (allowed, plain_name) = ((name.len() / 3).min(4), plain(name));
    let near = candidates.into_iter().take(MAX_CANDIDATES);
    let near = near.filter(|other| *other != name && other.len() < 100 && other.len().abs_diff(name.len()) <= allowed);
    let distances = |other: &str| (strsim::osa_distance(&plain_name, &plain(other)), strsim::osa_distance(name, other));
    let mut near: Vec<_> = near.map(|other| (distances(other), other)).filter(|(far, _)| far.0 <= allowed).collect();
    near.sort_unstable();
    near.dedup();
    near.iter().take_while(|(far, _)| *far == near[0].0).map(|&(_, other)| other).collect()
}
