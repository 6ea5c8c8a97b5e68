//! "Did you mean".

use crate::cql::name;

/// The known word closest to `typed`, if any is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let scored = known
        .into_iter()
        .map(|word| (strsim::jaro_winkler(&typed, &word.to_lowercase()), word));
    scored
        .filter(|(score, _)| *score > 0.78)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, word)| word)
}

/// A hint that names the nearest known word, or else all of them.
pub fn hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "there are none".into(),
        None if known.len() > 40 => format!(
            "known are {}, and {} more",
            known[..40].join(", "),
            known.len() - 40
        ),
        None => format!("known are {}", known.join(", ")),
    }
}

/// The same for CQL names, which need their double quotes to keep upper case.
pub fn name_hint<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()).map(name::show) {
        Some(shown) if shown.starts_with('"') => {
            format!(
                "did you mean `{shown}`? In YAML or a shell, keep its double quotes like this: '{shown}'"
            )
        }
        _ => hint(typed, known),
    }
}
