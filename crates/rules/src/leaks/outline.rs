//! A small summary of the originals, by which most words are passed over without a lookup.

use super::{
    key::{Class, SearchKey},
    original::Original,
};

/// First words are hashed into this many slots.
const SLOTS: usize = 1 << 20;
/// Phrases of this many words or more are not told apart by their number of words.
const MANY_WORDS: usize = 9;
const LONG_WORD: usize = 15;

/// It may say yes for a text that is no original, and never says no for one that is.
#[derive(Default)]
pub struct Outline {
    /// For each class, a bit for each length that occurs, modulo 128.
    lengths: [u128; Class::ALL.len()],
    /// A bit for each length that the first word of a phrase has.
    first_word_lengths: u16,
    /// For each slot, the phrases that start with its words. Empty if there is no phrase.
    phrases: Vec<Phrases>,
}

/// The numbers of words of the names, in the low byte, and of the tokens that start with one word.
#[derive(Clone, Copy, Default)]
pub(super) struct Phrases(u16);

impl Phrases {
    fn bit(class: Class, words: usize) -> usize {
        let first = if class == Class::Name { 0 } else { 8 };
        first + words.clamp(2, MANY_WORDS) - 2
    }

    pub fn has(self, class: Class, words: usize) -> bool {
        self.0 >> Self::bit(class, words) & 1 == 1
    }

    /// Whether there is a phrase of at least this many words.
    pub fn reaches(self, class: Class, words: usize) -> bool {
        let of_class = if class == Class::Name {
            self.0 & 0xff
        } else {
            self.0
        };
        of_class >> Self::bit(class, words) != 0
    }
}

/// What a record keeps of the length of its text.
pub(super) fn length_of(text: &str) -> u8 {
    (text.len() % 128) as u8
}

/// What a record keeps of the start of a phrase: the slot and the length of its first word, and its
/// bit in `Phrases`. It is never 0, which stands for a text that is no phrase.
pub(super) fn opening_of(key: &SearchKey, class: Class, first_word: &str, words: usize) -> u32 {
    let slot = key.hash_first_word(first_word) as usize % SLOTS;
    let length = first_word.len().min(LONG_WORD);
    (slot << 8 | length << 4 | Phrases::bit(class, words)) as u32
}

impl Outline {
    pub fn add(&mut self, original: &Original) {
        self.lengths[original.class as usize] |= 1 << (original.length % 128);
        if original.opening == 0 {
            return;
        }

        let opening = original.opening as usize;
        self.first_word_lengths |= 1 << (opening >> 4 & 0xf);
        self.phrases.resize(SLOTS, Phrases::default());
        self.phrases[(opening >> 8) % SLOTS].0 |= 1 << (opening & 0xf);
    }

    /// Whoever stores the bytes gives the format a version.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.extend(self.lengths.iter().flat_map(|bits| bits.to_be_bytes()));
        bytes.extend(self.first_word_lengths.to_be_bytes());
        bytes.extend(
            self.phrases
                .iter()
                .flat_map(|phrases| phrases.0.to_be_bytes()),
        );
        bytes
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut outline = Self::default();
        for bits in &mut outline.lengths {
            let (first, rest) = bytes.split_first_chunk()?;
            *bits = u128::from_be_bytes(*first);
            bytes = rest;
        }

        let (first_word_lengths, phrases) = bytes.as_chunks().0.split_first()?;
        outline.first_word_lengths = u16::from_be_bytes(*first_word_lengths);
        outline.phrases = phrases
            .iter()
            .map(|bits| Phrases(u16::from_be_bytes(*bits)))
            .collect();

        let slots = if outline.first_word_lengths == 0 {
            0
        } else {
            SLOTS
        };
        (outline.phrases.len() == slots).then_some(outline)
    }

    #[inline]
    pub(super) fn has_class(&self, class: Class) -> bool {
        self.lengths[class as usize] != 0
    }

    #[inline]
    pub(super) fn has_length(&self, class: Class, length: usize) -> bool {
        self.lengths[class as usize] >> (length % 128) & 1 == 1
    }

    /// The phrases that may start with this word, if there are any.
    #[inline]
    pub(super) fn phrases(&self, key: &SearchKey, word: &str) -> Option<Phrases> {
        if self.first_word_lengths >> word.len().min(LONG_WORD) & 1 == 0 {
            return None;
        }
        let phrases = self.phrases[key.hash_first_word(word) as usize % SLOTS];
        (phrases.0 != 0).then_some(phrases)
    }
}
