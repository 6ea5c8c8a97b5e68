//! The classes of characters that decide where a word or a number starts and ends.

use unicode_normalization::char::is_combining_mark;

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
