//! Splits a name into words, and leaves out the titles and particles, which stay as they are.

use unicode_normalization::char::is_combining_mark;

use crate::masks::lists::people::{Script, fold};

// These lists hold folded words.
#[rustfmt::skip]
const TITLES: &[&str] = &[
    "mr", "mrs", "ms", "mx", "miss", "dr", "dra", "prof", "rev", "sir", "dame", "herr", "frau", "mme", "mlle", "sra",
    "srta", "dott", "डॉ", "श्री", "श्रीमती",
];
const SUFFIXES: &[&str] = &["jr", "sr", "ii", "iii", "iv", "phd", "md", "esq"];
#[rustfmt::skip]
const PARTICLES: &[&str] = &[
    "van", "von", "der", "den", "ter", "ten", "zu", "zur", "de", "del", "la", "las", "los", "di", "da", "dos", "du",
    "des", "bin", "bint", "binti", "ibn", "фон", "بن", "ابن", "بنت", "ال", "ابو", "عبد",
];
/// These are also names or initials, so only their spelling can show that they are particles.
const DOUBTFUL_PARTICLES: &[&str] = &[
    "al", "el", "ben", "le", "lo", "do", "das", "della", "abu", "af", "y", "e",
];

pub struct Word<'a> {
    pub text: &'a str,
    /// The word's position in the whole name, in bytes.
    pub start: usize,
    pub script: Script,
    pub folded: String,
}

/// A text that has any word has at least one to replace.
pub fn to_replace(name: &str) -> Vec<Word<'_>> {
    let mut words = split(name);
    words.retain(|word| !stays(word, name));
    if words.is_empty() { split(name) } else { words }
}

fn stays(word: &Word<'_>, name: &str) -> bool {
    let folded = word.folded.as_str();
    let rest = &name[word.start + word.text.len()..];
    let next_letter = || {
        let next = rest.chars().find(|c| c.is_alphabetic() || *c == ',');
        next.filter(|c| *c != ',')
    };
    let is_lowercase = word.text == folded;

    if DOUBTFUL_PARTICLES.contains(&folded) {
        let is_article = matches!(folded, "al" | "el") && rest.starts_with('-');
        is_article || (is_lowercase && next_letter().is_some_and(char::is_uppercase))
    } else if PARTICLES.contains(&folded) || TITLES.contains(&folded) {
        // `Herr` and `Du` are surnames in `John Herr` and `Du, Wei`, but `van` is none in
        // `Beethoven, Ludwig van`.
        next_letter().is_some() || (is_lowercase && name.contains(char::is_uppercase))
    } else {
        SUFFIXES.contains(&folded)
    }
}

fn split(name: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut characters = name.char_indices().peekable();

    while let Some((start, first)) = characters.next() {
        let Some(script) = Script::of(first) else {
            continue;
        };

        let mut end = start + first.len_utf8();
        while let Some((_, c)) = characters.next_if(|_| continues(script, &name[end..])) {
            end += c.len_utf8();
        }

        let text = &name[start..end];
        words.push(Word {
            text,
            start,
            script,
            folded: fold(text, script),
        });
    }
    words
}

/// Whether the first character of `rest` belongs to the word before it.
fn continues(script: Script, rest: &str) -> bool {
    let mut characters = rest.chars();
    let Some(c) = characters.next() else {
        return false;
    };

    // An apostrophe or a zero-width joiner stands inside a word, as in `O'Brien`.
    if matches!(c, '\'' | '’' | 'ʼ' | '\u{200c}' | '\u{200d}') {
        return !script.is_unspaced() && characters.next().and_then(Script::of) == Some(script);
    }
    (!script.is_unspaced() && Script::of(c) == Some(script))
        || (!c.is_ascii() && is_combining_mark(c))
}
