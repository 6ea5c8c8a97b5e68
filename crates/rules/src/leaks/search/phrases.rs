//! Finds names and tokens, which start and end where words do.

use super::scan::{Mode, Scan};
use crate::leaks::{
    hint::Hint,
    key::Class,
    kind::Kind,
    original::{Form, Original},
    outline::Phrases,
    plain::{MAX_PHRASE_WORDS, Plain},
    vocabulary,
};

/// A shorter token can turn up by chance between the signs of Base64.
const MIN_UNIQUE_BYTES: usize = 9;
const MIN_RANDOM_WORD_BYTES: usize = 12;
const MAX_GAP_BYTES: usize = 16;
/// What follows a Chinese, Japanese or Korean name in a sentence.
const HONORIFICS: &[&str] = &["先生", "女士", "小姐", "老师", "同学", "さん", "様", "氏"];

pub fn find(scan: &mut Scan<'_>, buffer: &mut String) {
    let plain = scan.plain;
    for (first, word) in plain.words.iter().enumerate() {
        let text = plain.word(*word);
        let class = if word.has_digit() {
            Class::Token
        } else {
            Class::Word
        };
        if let Some(original) = scan.look_up(class, text) {
            add_token(scan, original, first, first);
        }

        if first + 1 < plain.words.len()
            && let Some(phrases) = scan.outline.phrases(scan.key, text)
        {
            find_names(scan, phrases, first, buffer);
            find_tokens(scan, phrases, first);
        }
    }
}

/// The last word of each phrase of this class that may start at `first`.
fn last_words(
    plain: &Plain,
    phrases: Phrases,
    class: Class,
    first: usize,
) -> impl Iterator<Item = usize> {
    let end = plain.words.len().min(first + MAX_PHRASE_WORDS);
    (first + 1..end).take_while(move |last| phrases.reaches(class, last - first + 1))
}

fn find_tokens(scan: &mut Scan<'_>, phrases: Phrases, first: usize) {
    let plain = scan.plain;
    for last in last_words(plain, phrases, Class::Token, first) {
        if plain.gap_before(last).contains(' ') {
            break;
        }

        let text = &plain.text[plain.words[first].start..plain.words[last].end];
        if phrases.has(Class::Token, last - first + 1)
            && let Some(original) = scan.look_up(Class::Token, text)
        {
            add_token(scan, original, first, last);
        }
    }
}

fn add_token(scan: &mut Scan<'_>, original: Original, first: usize, last: usize) {
    let plain = scan.plain;
    let range = plain.words[first].start..plain.words[last].end;

    let is_hit = if original.form == Form::Ambiguous {
        names_user(scan, first, last)
    } else if scan.mode == Mode::Inet {
        plain.is_all(&range)
    } else {
        range.len() >= MIN_UNIQUE_BYTES || !is_in_random_text(plain, first, last)
    };
    if is_hit {
        scan.add_original(original, range);
    }
}

/// Whether the surroundings of a common word say that it is a user name.
fn names_user(scan: &Scan<'_>, first: usize, last: usize) -> bool {
    let plain = scan.plain;
    if first == 0 && last + 1 == plain.words.len() && scan.hint.is_person() {
        return true;
    }

    // `@ada` names a user, and the domain of `x@ada.org` does not.
    let gap = plain.gap_before(first);
    if gap.ends_with('@') {
        return first == 0 || gap.len() > 1;
    }

    let is_value = gap.contains(['=', ':', '/']) && gap.len() <= MAX_GAP_BYTES;
    let goes_on =
        last + 1 < plain.words.len() && matches!(plain.gap_before(last + 1), " " | "-" | "_");
    let is_path_or_query = gap == "=" || gap == "/";
    first > 0
        && is_value
        && (is_path_or_query || !goes_on)
        && vocabulary::introduces_user(plain.word(plain.words[first - 1]))
}

fn is_in_random_text(plain: &Plain, first: usize, last: usize) -> bool {
    let is_random = |word: usize, gap: usize| {
        let word = plain.words[word];
        let is_mixed = word.has_digit() && !word.is_hex();
        is_mixed
            && word.len() >= MIN_RANDOM_WORD_BYTES
            && matches!(plain.gap_before(gap), "+" | "/" | "-" | "_")
    };
    (first > 0 && is_random(first - 1, first))
        || (last + 1 < plain.words.len() && is_random(last + 1, last + 1))
}

fn find_names(scan: &mut Scan<'_>, phrases: Phrases, first: usize, name: &mut String) {
    let plain = scan.plain;
    let mut has_comma = false;
    let mut has_full_stop = false;

    for last in last_words(plain, phrases, Class::Name, first) {
        let gap = plain.gap_before(last);
        let is_separator = |byte| b" _-.+',\"()#/".contains(&byte);
        if gap.len() > MAX_GAP_BYTES || !gap.bytes().all(is_separator) || gap.contains("\",") {
            break;
        }
        has_comma |= gap.contains(", ");
        // A point after an initial or `St` ends no sentence.
        has_full_stop |=
            gap.contains(". ") && plain.word(plain.words[last - 1]).chars().count() > 2;
        if !phrases.has(Class::Name, last - first + 1) {
            continue;
        }

        plain.join_name(&plain.words[first..=last], name);
        let Some(original) = scan.look_up(Class::Name, name) else {
            continue;
        };
        let is_hit = match original.form {
            _ if original.kind != Kind::Name => true,
            _ if has_full_stop => false,
            Form::Ambiguous => stands_alone(scan, first, last),
            Form::Reversed => {
                has_capitals(scan, first, last) || (has_comma && is_all(plain, first, last))
            }
            _ => !has_comma || is_all(plain, first, last),
        };
        if is_hit {
            scan.add_original(original, plain.words[first].start..plain.words[last].end);
        }
    }
}

fn is_all(plain: &Plain, first: usize, last: usize) -> bool {
    first == 0 && last + 1 == plain.words.len()
}

/// `Gold, Rose` is a name, and `a gold rose` is not. A script without capitals passes.
fn has_capitals(scan: &Scan<'_>, first: usize, last: usize) -> bool {
    let starts_small = |index: usize| {
        let word = scan.plain.words[index];
        scan.spelled(word.start..word.end)
            .starts_with(char::is_lowercase)
    };
    // The first word may be a particle, as in `van Dijk, Eva`.
    !starts_small(last) && (!starts_small(first) || last - first > 1)
}

/// Whether a name of two characters is set apart from the text around it, or has an honorific.
fn stands_alone(scan: &Scan<'_>, first: usize, last: usize) -> bool {
    let plain = scan.plain;
    let after = &plain.text[plain.words[last].end..];
    if HONORIFICS
        .iter()
        .any(|honorific| after.starts_with(honorific))
    {
        return true;
    }

    let starts_apart = first == 0 || !plain.gap_before(first).is_empty();
    let ends_apart = last + 1 == plain.words.len() || !plain.gap_before(last + 1).is_empty();
    starts_apart && ends_apart && scan.hint != Hint::Shared
}
