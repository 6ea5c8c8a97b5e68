//! One reading of one text: what it may look up, and where its finds go.

use std::ops::Range;

use super::find::Find;
use crate::leaks::{
    binary,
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
            Mode::Text | Mode::Binary => true,
            Mode::Integer => self.hint == Hint::Card,
            Mode::Literal | Mode::Inet | Mode::Trimmed => false,
        }
    }

    /// A range of the plain text, as it is spelled in the source.
    pub fn spelled(&self, range: Range<usize>) -> &'a str {
        &self.source[self.plain.source_of(range)]
    }

    pub fn add_original(&mut self, original: Original, range: Range<usize>) {
        let is_in_binary = matches!(self.mode, Mode::Binary | Mode::Trimmed);
        if is_in_binary && range.len() < binary::MIN_RUN {
            return;
        }

        let mut find = Find::of_original(original, self.plain.source_of(range));
        find.is_second_reading = matches!(self.mode, Mode::Literal | Mode::Trimmed);
        self.finds.push(find);
    }

    pub fn add_pattern(&mut self, kind: Kind, class: Class, range: Range<usize>) {
        let span = self.plain.source_of(range);
        self.finds.push(Find::of_pattern(kind, class, span));
    }
}
