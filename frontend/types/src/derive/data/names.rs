//! Respells the names of fields and variants, for `@data(names = "…")`.

#[derive(Clone, Copy)]
pub(super) enum Case {
    Camel,
    Snake,
    Kebab,
}

impl Case {
    pub fn from_name(name: &str) -> Option<Case> {
        match name {
            "camelCase" => Some(Case::Camel),
            "snake_case" => Some(Case::Snake),
            "kebab-case" => Some(Case::Kebab),
            _ => None,
        }
    }

    /// Returns `name` in this case. Leading underscores stay, as in `_id`.
    pub fn apply(self, name: &str) -> String {
        let rest = name.trim_start_matches('_');
        let mut spelled = name[..name.len() - rest.len()].to_owned();
        for (index, word) in words(rest).iter().enumerate() {
            let mut letters = word.chars();
            match self {
                _ if index == 0 => {}
                Case::Camel => spelled.extend(letters.next().into_iter().flat_map(char::to_uppercase)),
                Case::Snake => spelled.push('_'),
                Case::Kebab => spelled.push('-'),
            }
            spelled.extend(letters);
        }
        spelled
    }
}

/// Returns the words of `name` in lower case. One starts after an underscore, and at a capital unless that is inside a
/// run of capitals: `HTTPError` is `http` and `error`.
fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for part in name.split('_') {
        let letters: Vec<char> = part.chars().collect();
        for (at, letter) in letters.iter().enumerate() {
            let precedes_lower = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
            match words.last_mut() {
                Some(word)
                    if at > 0 && !(letter.is_uppercase() && (!letters[at - 1].is_uppercase() || precedes_lower)) =>
                {
                    word.extend(letter.to_lowercase());
                }
                _ => words.push(letter.to_lowercase().collect()),
            }
        }
    }
    words
}
