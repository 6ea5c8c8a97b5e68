//! A text in the one spelling that the search compares, split into words.
//!
//! Plain text has small letters without accents, ASCII digits and ASCII punctuation. Each other
//! character of it is part of a word.

mod escapes;

use std::{iter, ops::Range, sync::LazyLock};

use unicode_normalization::char::is_combining_mark;

use crate::text::characters::{
    ascii_digit, fold, is_accent, is_dash, is_hangul_tail, is_invisible, is_superscript,
    is_unspaced, plain_apostrophe,
};

/// The most words of a name or token that are hashed.
pub const MAX_PHRASE_WORDS: usize = 48;
/// Stands for every symbol that is not ASCII. It joins nothing.
const SYMBOL: char = '|';
/// A long text is read a window at a time, so that the buffers stay small.
const WINDOW: usize = 128 << 10;
/// Windows overlap by more than the longest original.
const MARGIN: usize = 8 << 10;

const DIGIT: u8 = 1;
const HEX_LETTER: u8 = 2;
const OTHER_LETTER: u8 = 4;
const UNSPACED: u8 = 8;

/// The class of each ASCII byte of plain text, which is 0 outside words.
const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' => DIGIT,
            b'a'..=b'f' => HEX_LETTER,
            b'g'..=b'z' => OTHER_LETTER,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// The plain form of each character up to the kana that has a single one. It only saves time.
static SINGLE_FORMS: LazyLock<Vec<Option<char>>> = LazyLock::new(|| {
    let single_form = |c: char| {
        let mut parts = Vec::new();
        plain_form(c, |part| parts.push(part));
        (parts.len() == 1).then(|| parts[0])
    };
    ('\0'..'\u{3100}').map(single_form).collect()
});

/// A run of letters and digits. In a script without spaces, each character is a word.
#[derive(Clone, Copy)]
pub struct Word {
    pub start: usize,
    pub end: usize,
    classes: u8,
}

impl Word {
    pub fn len(self) -> usize {
        self.end - self.start
    }

    pub fn has_digit(self) -> bool {
        self.classes & DIGIT != 0
    }

    pub fn has_letter(self) -> bool {
        self.classes != DIGIT
    }

    pub fn is_hex(self) -> bool {
        self.classes & !(DIGIT | HEX_LETTER) == 0
    }

    pub fn is_unspaced(self) -> bool {
        self.classes & UNSPACED != 0
    }
}

#[derive(Default)]
pub struct Plain {
    pub text: String,
    pub words: Vec<Word>,
    /// The bytes of the words that have a digit.
    pub digit_bytes: usize,
    pub has_at_sign: bool,
    /// Some escape was decoded.
    pub had_escapes: bool,
    /// For each byte, where its character stands in the source. Empty if nothing has moved.
    sources: Vec<Range<u32>>,
}

impl Plain {
    /// Reads one of the `windows` of a text, with its percent and JSON escapes decoded.
    pub fn read(&mut self, source: &str) {
        self.read_as(source, true);
    }

    /// Reads what only looks like an escape, as in `CORP\tom_1`, as it stands.
    pub fn read_literally(&mut self, source: &str) {
        self.read_as(source, false);
    }

    fn read_as(&mut self, source: &str, decodes: bool) {
        self.text.clear();
        self.sources.clear();
        self.had_escapes = false;

        // Without an early exit, the compiler tests many bytes at once.
        let is_special =
            |byte: u8| !(b' '..=b'~').contains(&byte) | (byte == b'%') | (byte == b'\\');
        if source
            .bytes()
            .fold(false, |any, byte| any | is_special(byte))
        {
            self.fold_characters(source, decodes);
        } else {
            self.text.push_str(source);
            self.text.make_ascii_lowercase();
        }
        self.split_words();
    }

    fn fold_characters(&mut self, source: &str, decodes: bool) {
        let mut start = 0;
        while let Some(mut c) = source[start..].chars().next() {
            let mut length = c.len_utf8();
            if decodes
                && matches!(c, '%' | '\\')
                && let Some(escape) = escapes::decode(&source.as_bytes()[start..])
            {
                (c, length) = escape;
                self.had_escapes = true;
            }

            self.push(c, start as u32..(start + length) as u32);
            start += length;
        }
    }

    fn push(&mut self, c: char, source: Range<u32>) {
        let length_before = self.text.len();
        match c {
            ' '..='~' => self.text.push(c.to_ascii_lowercase()),
            '\u{4e00}'..='\u{9fff}' => self.text.push(c),
            _ => match SINGLE_FORMS.get(c as usize) {
                Some(Some(single)) => self.text.push(*single),
                _ => plain_form(c, |part| self.text.push(part)),
            },
        }

        // An accent belongs to the letter before it.
        if self.text.len() == length_before
            && is_accent(c)
            && let Some(last) = self.sources.last_mut()
        {
            last.end = source.end;
        }
        self.sources.resize(self.text.len(), source);
    }

    fn split_words(&mut self) {
        self.words.clear();
        self.digit_bytes = 0;
        self.has_at_sign = false;

        let bytes = self.text.as_bytes();
        let mut position = 0;
        while let Some(&byte) = bytes.get(position) {
            if byte.is_ascii() && CLASSES[usize::from(byte)] == 0 {
                self.has_at_sign |= byte == b'@';
                position += 1;
                continue;
            }

            let word = word_at(&self.text, position);
            if word.has_digit() {
                self.digit_bytes += word.len();
            }
            self.words.push(word);
            position = word.end;
        }
    }

    pub fn word(&self, word: Word) -> &str {
        &self.text[word.start..word.end]
    }

    /// What stands between the word at `index` and the one before it.
    pub fn gap_before(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |last| self.words[last].end);
        &self.text[start..self.words[index].start]
    }

    /// The last word that starts before `position`, cut off there, if it is near.
    pub fn word_before(&self, position: usize) -> Option<Word> {
        const NEAR: usize = 5;
        let count = self.words.partition_point(|word| word.start < position);
        let mut word = *self.words[..count].last()?;
        word.end = word.end.min(position);
        (position - word.end <= NEAR).then_some(word)
    }

    /// Writes the words with one space between them, and none in a script without spaces.
    pub fn join_name<'a>(&self, words: impl IntoIterator<Item = &'a Word>, name: &mut String) {
        name.clear();
        let mut was_unspaced = false;
        for word in words {
            if !(name.is_empty() || was_unspaced && word.is_unspaced()) {
                name.push(' ');
            }
            name.push_str(self.word(*word));
            was_unspaced = word.is_unspaced();
        }
    }

    /// Whether every word lies in the range.
    pub fn is_all(&self, range: &Range<usize>) -> bool {
        let ends = self.words.first().zip(self.words.last());
        ends.is_some_and(|(first, last)| range.start <= first.start && last.end <= range.end)
    }

    /// Where a range of the plain text, which is not empty, stands in the source.
    pub fn source_of(&self, range: Range<usize>) -> Range<usize> {
        if self.sources.is_empty() {
            return range;
        }
        self.sources[range.start].start as usize..self.sources[range.end - 1].end as usize
    }
}

#[inline]
fn word_at(text: &str, start: usize) -> Word {
    let bytes = text.as_bytes();
    let mut end = start;
    let mut classes = 0;

    while let Some(&byte) = bytes.get(end) {
        let class = CLASSES[usize::from(byte)];
        if class != 0 {
            classes |= class;
            end += 1;
            continue;
        }
        if byte.is_ascii() {
            break;
        }

        let mut characters = text[end..].chars();
        let Some(c) = characters.next() else { break };
        if !is_unspaced(c) {
            classes |= OTHER_LETTER;
            end += c.len_utf8();
            continue;
        }

        if end == start {
            let marks = characters.take_while(|c| is_hangul_tail(*c) || is_combining_mark(*c));
            classes = UNSPACED;
            end += c.len_utf8() + marks.map(char::len_utf8).sum::<usize>();
        }
        break;
    }
    Word {
        start,
        end,
        classes,
    }
}

/// Emits the plain characters that a character stands for.
fn plain_form(c: char, mut emit: impl FnMut(char)) {
    if is_invisible(c) || c == '\u{200b}' {
        return;
    }
    if is_superscript(c) {
        return emit(SYMBOL);
    }

    // A symbol such as ™ decomposes into letters, which are no part of the word before it.
    let is_letter = c.is_alphanumeric() || is_combining_mark(c);
    fold(plain_apostrophe(c), false, |part| match part {
        _ if is_accent(part) => {}
        _ if part.is_whitespace() || matches!(part, '·' | '・') => emit(' '),
        _ if is_dash(part) => emit('-'),
        _ if part.is_ascii_punctuation() => emit(part),
        _ if is_letter && (part.is_alphanumeric() || is_combining_mark(part)) => {
            emit(ascii_digit(part).unwrap_or(part));
        }
        _ => emit(SYMBOL),
    });
}

/// A part of a text to read at once.
pub struct Window {
    pub range: Range<usize>,
    /// What starts in this part of the text belongs to this window and to no other.
    pub own: Range<usize>,
}

pub fn windows(text: &str) -> impl Iterator<Item = Window> {
    let mut start = 0;
    iter::from_fn(move || {
        if start >= text.len() {
            return None;
        }

        let own = start..start + WINDOW;
        start = own.end;
        let first = text.floor_char_boundary(own.start.saturating_sub(MARGIN));
        let range = first..text.floor_char_boundary(own.end + MARGIN);
        Some(Window { range, own })
    })
}

/// A short text in its plain spelling.
pub fn plain_text(source: &str) -> String {
    let mut plain = Plain::default();
    plain.read(source);
    plain.text
}
