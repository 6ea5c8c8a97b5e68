//! Gathers people's names, in the orders in which they are written, and whole postal addresses.

use super::{
    Replaced,
    records::{Records, Spelling},
};
use crate::leaks::{
    hint::Hint,
    key::Class,
    kind::Kind,
    original::{Basis, Form},
    plain::{MAX_PHRASE_WORDS, Plain, Word},
    vocabulary,
};

const MAX_PARTS: usize = 8;
/// Without a hint, a value of more parts is a phrase.
const MAX_UNHINTED_PARTS: usize = 4;
/// A name that is written as one word, as in `AdaLovelace.pdf`, must be this long to be found.
const MIN_JOINED_BYTES: usize = 10;
/// A street and a house number are found in many towns, so an address needs more than those.
const MIN_ADDRESS_WORDS: usize = 5;

/// A name in the order in which it is usually written, and the same for its stand-in.
struct Name<'a> {
    plain: &'a Plain,
    front: &'a [Word],
    back: &'a [Word],
    stand_in: Option<(&'a str, &'a str)>,
}

pub fn gather(replaced: &Replaced<'_>, buffer: &mut String, records: &mut Records<'_>) {
    let plain = replaced.plain;
    match replaced.hint {
        Hint::Street => return gather_address(replaced, buffer, records),
        Hint::Person | Hint::UserName | Hint::Unknown | Hint::Id => {}
        _ => return,
    }

    let words = without_honorifics(plain);
    if !has_name_shape(plain, words) {
        return;
    }
    if !replaced.hint.is_person() {
        match unhinted_basis(replaced, words) {
            Some(basis) => records.basis = basis,
            None => return,
        }
    }

    let gap = |index: usize| &plain.text[words[index - 1].end..words[index].start];
    let comma = (1..words.len()).find(|index| gap(*index).contains(','));
    let last_space = (1..words.len()).rfind(|index| gap(*index).contains(' '));
    let (front, back) = match (comma, last_space) {
        (Some(index), _) => (&words[index..], &words[..index]),
        (None, index) => words.split_at(index.unwrap_or(words.len())),
    };

    let name = Name {
        plain,
        front,
        back,
        stand_in: replaced.stand_in.map(split_stand_in),
    };
    name.gather(buffer, records);
}

/// `plain` is the first name, which is `first_bytes` long in its source, a space and the last name.
pub fn gather_pair(
    plain: &Plain,
    first_bytes: usize,
    stand_in: Option<(&str, &str)>,
    buffer: &mut String,
    records: &mut Records<'_>,
) {
    let is_first = |word: &Word| plain.source_of(word.start..word.end).start < first_bytes;
    let (front, back) = plain.words.split_at(plain.words.partition_point(is_first));
    if front.is_empty() || back.is_empty() || !has_name_shape(plain, &plain.words) {
        return;
    }

    let name = Name {
        plain,
        front,
        back,
        stand_in,
    };
    name.gather(buffer, records);
}

fn split_stand_in(text: &str) -> (&str, &str) {
    match text.split_once(", ") {
        Some((last, first)) => (first, last),
        None => text.rsplit_once(' ').unwrap_or((text, "")),
    }
}

fn without_honorifics(plain: &Plain) -> &[Word] {
    let is_honorific = |word: &Word| vocabulary::is_honorific(plain.word(*word));
    let mut words = &plain.words[..];
    while let [first, rest @ ..] = words
        && is_honorific(first)
    {
        words = rest;
    }
    while let [rest @ .., last] = words
        && is_honorific(last)
    {
        words = rest;
    }
    words
}

/// The parts of a name are what spaces set apart, so `Anne-Marie` and `O'Brien` are one each.
fn parts<'a>(plain: &'a Plain, words: &'a [Word]) -> impl Iterator<Item = &'a [Word]> {
    words.chunk_by(|before, after| !plain.text[before.end..after.start].contains([' ', ',']))
}

fn has_name_shape(plain: &Plain, words: &[Word]) -> bool {
    if !(2..=MAX_PHRASE_WORDS).contains(&words.len()) {
        return false;
    }

    let is_more_than_initial = |part: &&[Word]| {
        let is_long =
            |word: &Word| word.is_unspaced() || plain.word(*word).chars().nth(1).is_some();
        part.iter().any(|word| word.has_letter() && is_long(word))
    };
    let long_parts = parts(plain, words).filter(is_more_than_initial).count();

    // Chinese, Japanese and Korean names need no space. Thai names and those in kana have one.
    let is_ideograph_or_hangul =
        |c| matches!(c, '\u{1100}'..='\u{11ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..);
    let is_unspaced = || {
        plain.word(words[0]).starts_with(is_ideograph_or_hangul)
            && words.len() <= MAX_PARTS
            && words.iter().all(|word| word.is_unspaced())
    };
    let is_placeholder =
        |word: &Word| !word.has_letter() || vocabulary::is_placeholder(plain.word(*word));

    ((2..=MAX_PARTS).contains(&long_parts) || is_unspaced()) && !words.iter().all(is_placeholder)
}

/// None if the value cannot be a name without a hint that says so.
fn unhinted_basis(replaced: &Replaced<'_>, words: &[Word]) -> Option<Basis> {
    let plain = replaced.plain;
    let is_foreign = |c: char| c.is_ascii() && !c.is_ascii_alphabetic() && !" .,-'".contains(c);
    if plain.text.contains(is_foreign) || parts(plain, words).count() > MAX_UNHINTED_PARTS {
        return None;
    }

    let first = plain.word(words[0]);
    let last = plain.word(words[words.len() - 1]);
    let is_known = if words[0].is_unspaced() {
        vocabulary::is_unspaced_name(replaced.source)
    } else {
        // A phrase such as `Mark as read` has a capital at its start only.
        let starts_small = |word: Word| {
            replaced.source[plain.source_of(word.start..word.end)].starts_with(char::is_lowercase)
        };
        if !starts_small(words[0]) && starts_small(words[words.len() - 1]) {
            return None;
        }

        let is_reversed = plain.text.contains(',');
        let (given, family) = if is_reversed {
            (last, first)
        } else {
            (first, last)
        };
        let is_family_name =
            vocabulary::is_last_name(family) || vocabulary::has_surname_ending(family);
        let has_known_name = vocabulary::is_first_name(given)
            || (is_family_name && !vocabulary::starts_place(first));
        has_known_name && !vocabulary::ends_place_or_firm(last)
    };
    Some(if is_known {
        Basis::KnownName
    } else {
        Basis::NameShape
    })
}

fn gather_address(replaced: &Replaced<'_>, buffer: &mut String, records: &mut Records<'_>) {
    let plain = replaced.plain;
    let words = &plain.words;
    let numbers = words.iter().filter(|word| word.has_digit()).count();
    let has_town = numbers > 1 || plain.text.contains(',') || words[0].is_unspaced();
    if numbers == 0 || !has_town || !(MIN_ADDRESS_WORDS..=MAX_PHRASE_WORDS).contains(&words.len()) {
        return;
    }

    plain.join_name(words, buffer);
    let spelling = Spelling::whole(Kind::Token, Class::Name, buffer, replaced.stand_in);
    records.push_phrase(spelling, plain.word(words[0]), words.len());
}

impl Name<'_> {
    fn gather(&self, buffer: &mut String, records: &mut Records<'_>) {
        let words = || self.front.iter().chain(self.back);

        // Two Chinese characters are as often a word as a name.
        let is_ambiguous = words().count() == 2 && words().all(|word| word.is_unspaced());
        let form = if is_ambiguous {
            Form::Ambiguous
        } else {
            Form::Whole
        };
        self.push(form, buffer, records);
        if self.back.is_empty() || words().any(|word| word.has_digit()) {
            return;
        }

        let reversed = Name {
            front: self.back,
            back: self.front,
            stand_in: self.stand_in.map(|(front, back)| (back, front)),
            ..*self
        };
        let form = if is_ambiguous {
            Form::Ambiguous
        } else {
            Form::Reversed
        };
        reversed.push(form, buffer, records);

        if !self.front[0].is_unspaced() {
            self.push_without_middle_names(buffer, records);
            self.push_joined(buffer, records);
        }
    }

    fn push(&self, form: Form, buffer: &mut String, records: &mut Records<'_>) {
        self.plain
            .join_name(self.front.iter().chain(self.back), buffer);
        let stand_in = self.joined_stand_in(" ");
        let spelling = Spelling {
            form,
            ..Spelling::whole(Kind::Name, Class::Name, buffer, stand_in.as_deref())
        };

        let words = self.front.len() + self.back.len();
        records.push_phrase(spelling, self.plain.word(self.front[0]), words);
    }

    fn push_without_middle_names(&self, buffer: &mut String, records: &mut Records<'_>) {
        let Some(front) = parts(self.plain, self.front).next() else {
            return;
        };
        if front.len() < self.front.len() && front[0].len() > 2 {
            Name { front, ..*self }.push(Form::Variant, buffer, records);
        }
    }

    fn push_joined(&self, buffer: &mut String, records: &mut Records<'_>) {
        let words = self.front.iter().chain(self.back);
        buffer.clear();
        buffer.extend(words.map(|word| self.plain.word(*word)));
        if buffer.len() < MIN_JOINED_BYTES {
            return;
        }

        let stand_in = self.joined_stand_in("");
        records.push(Spelling {
            form: Form::Variant,
            ..Spelling::whole(Kind::Name, Class::Word, buffer, stand_in.as_deref())
        });
    }

    fn joined_stand_in(&self, separator: &str) -> Option<String> {
        let (front, back) = self.stand_in?;
        Some([front, separator, back].concat().trim().to_owned())
    }
}
