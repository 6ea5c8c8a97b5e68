//! One reading of one text: what it may look up, and where its finds go.

use std::ops::Range;

use super::find::Find;
use crate::leaks::{
    hint::Hint,
    key::{Class, SearchKey},
    kind::Kind,
    original::Original,
    originals::Originals,
    outline::Outline,
    plain::Plain,
};

/// What a text is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Text,
    /// A text with escapes, read as if it had none.
    Literal,
    Integer,
    Inet,
    /// A run of text inside binary data.
    Binary,
    /// Such a run without a letter or two at its ends.
    Trimmed,
    /// Such a run, cut between two digits.
    CutNumber,
}

impl Mode {
    pub fn is_trimmed(self) -> bool {
        matches!(self, Self::Trimmed | Self::CutNumber)
    }
}

pub struct Scan<'a> {
    pub key: &'a SearchKey,
    pub originals: &'a dyn Originals,
    pub outline: &'a Outline,
    pub hint: Hint,
    pub mode: Mode,
    pub source: &'a str,
    pub plain: &'a Plain,
    pub finds: &'a mut Vec<Find>,
}

impl<'a> Scan<'a> {
    #[inline]
    pub fn look_up(&self, class: Class, text: &str) -> Option<Original> {
        if !self.outline.has_length(class, text.len()) {
            return None;
        }
        self.originals.get(self.key.hash(class, text))
    }

    /// Whether to look for what no rule saw. Other readings would find it by chance too often.
    pub fn finds_patterns(&self) -> bool {
        match self.mode {
            Mode::Text | Mode::Binary | Mode::Trimmed => true,
            Mode::Integer => self.hint == Hint::Card,
            Mode::Literal | Mode::Inet | Mode::CutNumber => false,
        }
    }

    /// A range of the plain text, as it is spelled in the source.
    pub fn spelled(&self, range: Range<usize>) -> &'a str {
        &self.source[self.plain.source_of(range)]
    }

    pub fn add_original(&mut self, original: Original, range: Range<usize>) {
        let span = self.plain.source_of(range);
        self.add(Find::of_original(original, span));
    }

    pub fn add_pattern(&mut self, kind: Kind, class: Class, range: Range<usize>) {
        let span = self.plain.source_of(range);
        self.add(Find::of_pattern(kind, class, span));
    }

    fn add(&mut self, mut find: Find) {
        find.is_second_reading = self.mode == Mode::Literal || self.mode.is_trimmed();
        self.finds.push(find);
    }
}
