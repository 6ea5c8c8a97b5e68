//! The classes of characters that decide where a word or a number starts and ends.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// The zero of the Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
const ZEROS: [u32; 6] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xff10];

pub fn is_gap(c: char) -> bool {
    c.is_whitespace()
        || is_dash(c)
        || matches!(c, '.' | '_' | '(' | ')' | '/' | '·' | '・' | '\u{200b}')
}

pub fn is_dash(c: char) -> bool {
    matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{ff0d}')
}

pub fn plain_apostrophe(c: char) -> char {
    if matches!(c, '’' | '‘' | 'ʼ' | '´' | '`') {
        '\''
    } else {
        c
    }
}

/// Soft hyphens, joiners, marks of direction and variation selectors.
pub fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}'
        | '\u{200c}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}'
    )
}

/// The marks that writers often leave out: Latin, Greek and Cyrillic accents, and Hebrew and Arabic
/// vowels.
pub fn is_accent(c: char) -> bool {
    let is_optional =
        matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{670}');
    (is_optional && is_combining_mark(c)) || c == '\u{640}'
}

/// A footnote's number is no part of the word before it.
pub fn is_superscript(c: char) -> bool {
    matches!(c, '¹' | '²' | '³' | '\u{2070}'..='\u{2079}')
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese put no space around a name. Korean
/// joins particles to it.
pub fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{109f}'
        | '\u{1100}'..='\u{11ff}'
        | '\u{1780}'..='\u{17ff}'
        | '\u{2e80}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7ff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{ff66}'..='\u{ffdc}'
        | '\u{20000}'..='\u{3ffff}'
    )
}

/// The vowel or last consonant of a Korean syllable.
pub fn is_hangul_tail(c: char) -> bool {
    matches!(c, '\u{1160}'..='\u{11ff}')
}

pub fn ascii_digit(c: char) -> Option<char> {
    if c.is_ascii() {
        return c.is_ascii_digit().then_some(c);
    }
    ZEROS
        .iter()
        .find_map(|zero| char::from_digit(u32::from(c).checked_sub(*zero)?, 10))
}

/// Emits the plain letters and the accents that a character stands for.
#[inline]
pub fn fold(c: char, case_sensitive: bool, mut emit: impl FnMut(char)) {
    if c.is_ascii() {
        let folded = if case_sensitive {
            c
        } else {
            c.to_ascii_lowercase()
        };
        emit(folded);
        return;
    }

    decompose_compatible(c, |part| {
        let part = plain_apostrophe(part);
        if case_sensitive || is_accent(part) {
            emit(part);
            return;
        }

        // By way of capitals, `ß` meets `SS`, `ς` meets `σ`, and `ı` meets `I`.
        part.to_lowercase()
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .for_each(&mut emit);
    });
}
