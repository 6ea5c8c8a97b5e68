//! Matches a regular expression whether an accent is part of its letter or a character of its own.

use std::ops::Range;

use regex::Regex;
use unicode_normalization::{UnicodeNormalization, is_nfc};
use unicode_segmentation::UnicodeSegmentation;

use crate::{
    masks::{Binder, pattern},
    yaml::Node,
};

pub struct Pattern {
    as_typed: Regex,
    /// The pattern with its accents composed, if that is another pattern.
    composed: Option<Regex>,
}

impl Pattern {
    pub fn bind(binder: &mut Binder<'_>, node: &Node) -> Option<Self> {
        let typed = node.text()?;
        let as_typed = pattern::search(binder, node, typed)?;
        // Composing can turn a range of characters around, and then only the typed form applies.
        let composed = if is_nfc(typed) {
            None
        } else {
            pattern::regex(node, &typed.nfc().collect::<String>()).ok()
        };
        Some(Self { as_typed, composed })
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<_> = self
            .as_typed
            .find_iter(text)
            .map(|found| found.range())
            .collect();
        if self.composed.is_none() && is_nfc(text) {
            return found;
        }

        // For each letter with its accents: where it starts in the composed text, and where it is
        // in the original.
        let mut letters = Vec::new();
        let mut composed = String::with_capacity(text.len());
        for (start, letter) in text.grapheme_indices(true) {
            letters.push((composed.len(), start..start + letter.len()));
            composed.extend(letter.nfc());
        }

        let original_letter = |offset: usize| {
            let index = letters.partition_point(|(start, _)| *start <= offset) - 1;
            let (_, original) = &letters[index];
            original
        };

        let pattern = self.composed.as_ref().unwrap_or(&self.as_typed);
        for composed_match in pattern.find_iter(&composed) {
            if composed_match.is_empty() {
                continue;
            }

            let first = original_letter(composed_match.start());
            let last = original_letter(composed_match.end() - 1);
            found.push(first.start..last.end);
        }
        found
    }
}
