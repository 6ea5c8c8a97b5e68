//! Tells the script of a name, and folds the spellings of one name into one.

use std::{ops::Range, sync::LazyLock};

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// How far a katakana letter lies after the hiragana letter of the same sound.
const KATAKANA_DISTANCE: u32 = 0x60;

/// The blocks from Greek to Arabic.
const TABULATED: Range<char> = '\u{370}'..'\u{700}';
/// What each of those characters folds to, since Unicode's own tables are slow to search.
static FOLDED: LazyLock<Vec<String>> =
    LazyLock::new(|| TABULATED.map(|c| fold_character(c).collect()).collect());

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Script {
    Latin,
    Cyrillic,
    Greek,
    Arabic,
    Devanagari,
    Kana,
    Han,
    Hangul,
    /// Digits, and the letters of scripts that have no list.
    Other,
}

impl Script {
    /// None for spaces, punctuation and symbols.
    pub fn of(c: char) -> Option<Self> {
        // The commonest letters need no search of Unicode's tables.
        match c {
            'a'..='z' | 'A'..='Z' => return Some(Self::Latin),
            'ά'..='ώ' => return Some(Self::Greek),
            'Ѐ'..='џ' => return Some(Self::Cyrillic),
            '\u{621}'..='\u{64a}' => return Some(Self::Arabic),
            '\u{904}'..='\u{94c}' => return Some(Self::Devanagari),
            '\u{4e00}'..='\u{9fff}' => return Some(Self::Han),
            '\u{ac00}'..='\u{d7a3}' => return Some(Self::Hangul),
            _ => {}
        }

        if c.is_numeric() {
            return Some(Self::Other);
        }
        // `々` repeats the character before it.
        if !c.is_alphabetic() || c == '々' {
            return None;
        }

        Some(match c as u32 {
            0xc0..=0x2af | 0x1e00..=0x1eff | 0xff21..=0xff5a => Self::Latin,
            0x370..=0x3ff | 0x1f00..=0x1fff => Self::Greek,
            0x400..=0x52f => Self::Cyrillic,
            0x600..=0x6ff | 0x750..=0x77f | 0xfb50..=0xfdff | 0xfe70..=0xfefc => Self::Arabic,
            0x900..=0x97f => Self::Devanagari,
            0x3041..=0x30ff | 0xff66..=0xff9f => Self::Kana,
            0x3400..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x323af => Self::Han,
            _ => Self::Other,
        })
    }

    /// None unless the text is one word, in one script.
    pub fn of_word(text: &str) -> Option<Self> {
        let script = Self::of(text.chars().next()?)?;
        let belongs = |c| Self::of(c) == Some(script) || is_combining_mark(c);
        text.chars().all(belongs).then_some(script)
    }

    /// Whether names in this script are written without spaces, and so go character by character.
    pub fn is_unspaced(self) -> bool {
        matches!(self, Self::Han | Self::Hangul)
    }

    pub fn has_case(self) -> bool {
        matches!(self, Self::Latin | Self::Cyrillic | Self::Greek)
    }

    pub fn is_katakana(c: char) -> bool {
        matches!(c, 'ァ'..='ヶ' | 'ｦ'..='ﾝ')
    }

    pub fn to_katakana(c: char) -> char {
        match c {
            'ぁ'..='ゖ' => char::from_u32(c as u32 + KATAKANA_DISTANCE).unwrap_or(c),
            _ => c,
        }
    }
}

/// The word without its case, accents and apostrophes.
pub fn fold(word: &str, script: Script) -> String {
    match script {
        Script::Latin if word.is_ascii() => fold_ascii(word.to_owned()),
        Script::Latin => fold_ascii(deunicode::deunicode(word)),
        Script::Cyrillic | Script::Greek | Script::Arabic => fold_characters(word),
        Script::Kana => word.nfkc().map(Script::to_katakana).collect(),
        Script::Devanagari | Script::Han | Script::Hangul | Script::Other => word.to_owned(),
    }
}

fn fold_characters(word: &str) -> String {
    let mut folded = String::with_capacity(word.len());
    for c in word.chars() {
        if TABULATED.contains(&c) {
            folded.push_str(&FOLDED[c as usize - TABULATED.start as usize]);
        } else {
            folded.extend(fold_character(c));
        }
    }
    folded
}

fn fold_character(c: char) -> impl Iterator<Item = char> {
    // Unicode counts the Arabic stretching stroke and one apostrophe as letters.
    let is_letter =
        |c: &char| c.is_alphabetic() && !is_combining_mark(*c) && !matches!(c, 'ـ' | 'ʼ');
    let letters = c.nfkd().filter(is_letter).flat_map(char::to_lowercase);
    letters.map(|c| if c == 'ς' { 'σ' } else { c })
}

fn fold_ascii(mut word: String) -> String {
    word.retain(|c| c.is_ascii_alphabetic());
    word.make_ascii_lowercase();
    word
}
