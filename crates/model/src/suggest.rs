//! Hints of the form "did you mean ...?".

use crate::cql::name;

/// Two words are close if their Jaro-Winkler similarity is above this.
const MIN_SIMILARITY: f64 = 0.78;
const MAX_LISTED_WORDS: usize = 40;

/// The known word closest to `typed`, if any is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word))
        .filter(|(similarity, _)| *similarity > MIN_SIMILARITY)
        .max_by(|(left, _), (right, _)| left.total_cmp(right))
        .map(|(_, word)| word)
}

/// A hint that names the nearest known word, or else all of them.
pub fn hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "there are none".into(),
        None if known.len() > MAX_LISTED_WORDS => {
            let (listed, rest) = known.split_at(MAX_LISTED_WORDS);
            format!("known are {}, and {} more", listed.join(", "), rest.len())
        }
        None => format!("known are {}", known.join(", ")),
    }
}

/// A hint for CQL names, which need their double quotes to keep upper case.
pub fn name_hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()).map(name::show) {
        Some(shown) if shown.starts_with('"') => format!(
            "did you mean `{shown}`? In YAML or a shell, keep its double quotes like this: \
             '{shown}'"
        ),
        _ => hint(typed, known),
    }
}
