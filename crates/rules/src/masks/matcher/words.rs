//! Finds names and other phrases as whole words, whatever their case, accents, Unicode form and spacing.
//!
//! The phrase and the text are both folded to bare letters, and each letter remembers where it came from.

use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError};
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// A number with this many digits is the same number however its digits are grouped.
const LONG_NUMBER: usize = 7;

/// What stood between a letter and the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    None,
    /// A hyphen at the end of a line, or a space of no width. It may or may not part two words.
    Doubtful,
    Space,
}

struct Letter {
    folded: char,
    /// Where it starts in the folded text.
    offset: usize,
    /// The character of the original text that it came from, with that character's accents.
    source: Range<usize>,
    gap: Gap,
    /// It is part of a word, in a script that puts spaces between words.
    is_spaced: bool,
}

struct Folded {
    text: String,
    letters: Vec<Letter>,
}

impl Folded {
    fn new(text: &str, case_sensitive: bool) -> Self {
        let mut folded = Self {
            text: String::with_capacity(text.len()),
            letters: Vec::new(),
        };
        let mut gap_start = 0;
        let mut gap = Gap::None;

        for (start, original) in text.char_indices() {
            let end = start + original.len_utf8();
            let c = plain_apostrophe(original);
            if is_gap(c) || is_invisible(c) {
                continue;
            }

            gap = gap.max(gap_of(&text[gap_start..start]));
            gap_start = end;
            let is_spaced = (c.is_alphanumeric() || is_combining_mark(c))
                && !is_unspaced(c)
                && !is_superscript(c);
            fold(c, case_sensitive, |part| {
                if is_gap(part) {
                    gap = Gap::Space;
                } else if !is_accent(part) {
                    let offset = folded.text.len();
                    folded.letters.push(Letter {
                        folded: part,
                        offset,
                        source: start..end,
                        gap,
                        is_spaced,
                    });
                    folded.text.push(part);
                    gap = Gap::None;
                } else if let Some(last) = folded
                    .letters
                    .last_mut()
                    .filter(|last| last.source.end == start)
                {
                    last.source.end = end;
                }
            });
        }
        folded
    }

    /// Whether a word may start at this letter, or the text ends there.
    fn is_edge(&self, index: usize) -> bool {
        let before = index
            .checked_sub(1)
            .and_then(|index| self.letters.get(index));
        let (Some(before), Some(letter)) = (before, self.letters.get(index)) else {
            return true;
        };

        let continues_character = letter.source.start < before.source.end
            || is_combining_mark(letter.folded)
            || is_hangul_tail(letter.folded);
        letter.gap != Gap::None || !(continues_character || (before.is_spaced && letter.is_spaced))
    }
}

pub struct Phrase {
    folded: Folded,
    case_sensitive: bool,
    is_long_number: bool,
    /// The punctuation before its first letter and after its last, as in `(555) 0100` and `Ada Jr.`.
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
            found.extend(self.match_at(text, &folded, from + distance));
            from += distance + first.folded.len_utf8();
        }
        found
    }

    /// The match in `text`, if the letters at `offset` of its folded form are this phrase as whole words.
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
        let is_in_number = before.folded.is_ascii_digit() && letter.folded.is_ascii_digit();
        match (letter.gap, wanted) {
            _ if self.is_long_number => true,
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
        let distinct: std::collections::BTreeSet<&String> = values.iter().collect();
        let phrases = distinct
            .into_iter()
            .map(|value| Phrase::new(value, case_sensitive));
        let phrases: Vec<Phrase> = phrases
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

/// Emits the plain letters and the accents that a character stands for.
fn fold(c: char, case_sensitive: bool, mut emit: impl FnMut(char)) {
    if c.is_ascii() {
        return emit(if case_sensitive {
            c
        } else {
            c.to_ascii_lowercase()
        });
    }

    decompose_compatible(c, |part| {
        let part = plain_apostrophe(part);
        if case_sensitive || is_accent(part) {
            return emit(part);
        }
        // By way of capitals, `ß` meets `SS`, `ς` meets `σ`, and `ı` meets `I`.
        part.to_lowercase()
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .for_each(&mut emit);
    });
}

fn gap_of(between: &str) -> Gap {
    let visible = between.trim_matches(is_invisible);
    if visible.is_empty() {
        return Gap::None;
    }

    let is_hyphenation = visible
        .strip_prefix(is_dash)
        .is_some_and(|rest| rest.contains(['\n', '\r']) && rest.trim().is_empty());
    let is_soft_break = between.starts_with('\u{ad}') && visible.contains(['\n', '\r']);
    if is_hyphenation || is_soft_break || visible == "\u{200b}" {
        Gap::Doubtful
    } else {
        Gap::Space
    }
}

fn is_gap(c: char) -> bool {
    c.is_whitespace()
        || is_dash(c)
        || matches!(c, '.' | '_' | '(' | ')' | '/' | '·' | '・' | '\u{200b}')
}

pub fn is_dash(c: char) -> bool {
    matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{ff0d}')
}

fn plain_apostrophe(c: char) -> char {
    if matches!(c, '’' | '‘' | 'ʼ' | '´' | '`') {
        '\''
    } else {
        c
    }
}

/// Soft hyphens, joiners, marks of direction and variation selectors.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// The marks that writers often leave out: Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowels.
fn is_accent(c: char) -> bool {
    let is_optional =
        matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{670}');
    (is_optional && is_combining_mark(c)) || c == '\u{640}'
}

/// A footnote's number is no part of the word before it.
fn is_superscript(c: char) -> bool {
    matches!(c, '¹' | '²' | '³' | '\u{2070}'..='\u{2079}')
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese put no space around a name. Korean joins particles to it.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{109f}' | '\u{1100}'..='\u{11ff}' | '\u{1780}'..='\u{17ff}' | '\u{2e80}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ffdc}' | '\u{20000}'..='\u{3ffff}')
}

/// The vowel or last consonant of a Korean syllable.
fn is_hangul_tail(c: char) -> bool {
    matches!(c, '\u{1160}'..='\u{11ff}')
}
