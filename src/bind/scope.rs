//! Hands out the names of one scope of a host language, so that none is taken twice.

use std::collections::HashSet;

#[derive(Clone)]
pub struct Scope(HashSet<String>);

impl Scope {
    pub fn without<'a>(reserved: impl IntoIterator<Item = &'a str>) -> Scope {
        Scope(reserved.into_iter().map(String::from).collect())
    }

    /// Gives each name in turn, with underscores after it if it is taken. Free names are served first, so that
    /// `class` gives way to `class_` and not the reverse.
    pub fn claim(&mut self, names: impl IntoIterator<Item = String>) -> Vec<String> {
        let first: Vec<_> = names.into_iter().map(|name| (self.0.insert(name.clone()), name)).collect();
        let settle = |(mut free, mut name): (bool, String)| {
            while !free {
                name.push('_');
                free = self.0.insert(name.clone());
            }
            name
        };
        first.into_iter().map(settle).collect()
    }
}
