//! Finds names and other phrases as whole words, whatever their case, accents, Unicode form and
//! spacing.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::{AhoCorasick, BuildError};

use super::folded::{Folded, Gap, Letter};
use crate::text::characters::is_unspaced;

/// A number with this many digits is the same number however its digits are grouped.
const LONG_NUMBER: usize = 7;

pub struct Phrase {
    folded: Folded,
    case_sensitive: bool,
    is_long_number: bool,
    /// The punctuation before the phrase's first letter and after its last, as in `(555) 0100` and `Ada
    /// Jr.`.
    opening: String,
    closing: String,
}

impl Phrase {
    pub fn new(phrase: &str, case_sensitive: bool) -> Self {
        let phrase = phrase.trim();
        let folded = Folded::new(phrase, case_sensitive);
        let start = folded
            .letters
            .first()
            .map_or(0, |letter| letter.source.start);
        let end = folded
            .letters
            .last()
            .map_or(phrase.len(), |letter| letter.source.end);

        Self {
            is_long_number: folded.text.bytes().filter(u8::is_ascii_digit).count() >= LONG_NUMBER,
            opening: phrase[..start].to_owned(),
            closing: phrase[end..].to_owned(),
            folded,
            case_sensitive,
        }
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let Some(first) = self.folded.letters.first() else {
            return Vec::new();
        };
        let folded = Folded::new(text, self.case_sensitive);

        let mut found = Vec::new();
        let mut from = 0;
        while let Some(distance) = folded.text[from..].find(&self.folded.text) {
            let offset = from + distance;
            if let Some(range) = self.match_at(text, &folded, offset) {
                found.push(range);
            }
            from = offset + first.folded.len_utf8();
        }
        found
    }

    /// The match in `text`, if the letters at `offset` of its folded form are this phrase as whole
    /// words.
    fn match_at(&self, text: &str, folded: &Folded, offset: usize) -> Option<Range<usize>> {
        let first = folded
            .letters
            .partition_point(|letter| letter.offset < offset);
        let after = first + self.folded.letters.len();
        if !folded.is_edge(first) || !folded.is_edge(after) {
            return None;
        }

        let letters = folded.letters.get(first..after)?;
        let mut pairs = letters.windows(2).zip(self.folded.letters.iter().skip(1));
        if !pairs.all(|(pair, wanted)| self.allows_gap(&pair[0], &pair[1], wanted.gap)) {
            return None;
        }

        let mut range = letters.first()?.source.start..letters.last()?.source.end;
        if text[..range.start].ends_with(&self.opening) {
            range.start -= self.opening.len();
        }
        if text[range.end..].starts_with(&self.closing) {
            range.end += self.closing.len();
        }
        Some(range)
    }

    /// `Ada Byron` is found as `AdaByron`, but `Theo` not as `the o`, nor `1.5` as `15`.
    fn allows_gap(&self, before: &Letter, letter: &Letter, wanted: Gap) -> bool {
        if self.is_long_number {
            return true;
        }

        let is_in_number = before.folded.is_ascii_digit() && letter.folded.is_ascii_digit();
        match (letter.gap, wanted) {
            (Gap::None, Gap::Space) => !is_in_number,
            (Gap::Space, Gap::None) => is_unspaced(before.folded) && is_unspaced(letter.folded),
            _ => true,
        }
    }
}

/// Many phrases, all of which are looked for in one pass.
pub struct PhraseList {
    phrases: Vec<Phrase>,
    automaton: AhoCorasick,
    case_sensitive: bool,
}

impl PhraseList {
    /// About how many bytes a list of these values takes.
    pub fn size_for(values: &[String]) -> usize {
        values
            .iter()
            .map(|value| size_of::<Phrase>() + value.len() * size_of::<Letter>())
            .sum()
    }

    pub fn new(values: &[String], case_sensitive: bool) -> Result<Self, BuildError> {
        let distinct: BTreeSet<&String> = values.iter().collect();
        let phrases: Vec<Phrase> = distinct
            .into_iter()
            .map(|value| Phrase::new(value, case_sensitive))
            .filter(|phrase| !phrase.folded.text.is_empty())
            .collect();

        let automaton = AhoCorasick::new(phrases.iter().map(|phrase| &phrase.folded.text))?;
        Ok(Self {
            phrases,
            automaton,
            case_sensitive,
        })
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let folded = Folded::new(text, self.case_sensitive);
        let candidates = self.automaton.find_overlapping_iter(&folded.text);
        candidates
            .filter_map(|found| {
                self.phrases[found.pattern()].match_at(text, &folded, found.start())
            })
            .collect()
    }
}
