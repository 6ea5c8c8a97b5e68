//! Folds a text to bare letters, each of which remembers where it came from.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use crate::text::characters::{
    fold, is_accent, is_dash, is_gap, is_hangul_tail, is_invisible, is_superscript, is_unspaced,
    plain_apostrophe,
};

/// What stood between a letter and the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    None,
    /// A hyphen at the end of a line, or a space of no width, which may or may not part two words.
    Doubtful,
    Space,
}

pub struct Letter {
    pub folded: char,
    /// Where the letter starts in the folded text.
    pub offset: usize,
    /// The character of the original text that the letter came from, with that character's accents.
    pub source: Range<usize>,
    pub gap: Gap,
    /// The letter is part of a word, in a script that puts spaces between words.
    is_spaced: bool,
}

pub struct Folded {
    pub text: String,
    pub letters: Vec<Letter>,
}

impl Folded {
    pub fn new(text: &str, case_sensitive: bool) -> Self {
        let mut folded = Self {
            text: String::with_capacity(text.len()),
            letters: Vec::with_capacity(text.len()),
        };
        let mut gap_start = 0;
        let mut gap = Gap::None;

        for (start, original) in text.char_indices() {
            let end = start + original.len_utf8();
            if original == ' ' {
                continue;
            }

            // Most letters are ASCII and follow a letter or one space, which needs none of the work below.
            let between = &text[gap_start..start];
            if original.is_ascii_alphanumeric() && matches!(between, "" | " ") {
                let is_after_space = !between.is_empty();
                fold(original, case_sensitive, |part| {
                    let gap = if is_after_space { Gap::Space } else { gap };
                    folded.push(part, start..end, gap, true);
                });
                gap_start = end;
                gap = Gap::None;
                continue;
            }

            let c = plain_apostrophe(original);
            if is_gap(c) || is_invisible(c) {
                continue;
            }

            gap = gap.max(gap_of(between));
            gap_start = end;
            let is_spaced = (c.is_alphanumeric() || is_combining_mark(c))
                && !is_unspaced(c)
                && !is_superscript(c);

            fold(c, case_sensitive, |part| {
                if is_gap(part) {
                    gap = Gap::Space;
                } else if !is_accent(part) {
                    folded.push(part, start..end, gap, is_spaced);
                    gap = Gap::None;
                } else if let Some(last) = folded.letters.last_mut()
                    && last.source.end == start
                {
                    // An accent is masked along with the letter before it.
                    last.source.end = end;
                }
            });
        }
        folded
    }

    #[inline]
    fn push(&mut self, folded: char, source: Range<usize>, gap: Gap, is_spaced: bool) {
        self.letters.push(Letter {
            folded,
            offset: self.text.len(),
            source,
            gap,
            is_spaced,
        });
        self.text.push(folded);
    }

    /// Whether a word may start at this letter, or the text ends there.
    pub fn is_edge(&self, index: usize) -> bool {
        let before = index
            .checked_sub(1)
            .and_then(|index| self.letters.get(index));
        let (Some(before), Some(letter)) = (before, self.letters.get(index)) else {
            return true;
        };

        let continues_character = letter.source.start < before.source.end
            || is_combining_mark(letter.folded)
            || is_hangul_tail(letter.folded);
        let continues_word = before.is_spaced && letter.is_spaced;
        letter.gap != Gap::None || !(continues_character || continues_word)
    }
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
