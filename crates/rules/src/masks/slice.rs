//! What the masks share that work on a part of a text.

use std::ops::Range;

use cassmask_model::cql::Value;

use super::{Args, Context, Mask, MaskError, error::check_size, limits};
use crate::yaml::{Param, Shape};

pub const START: Param = Param::or(
    "start_index",
    Shape::Integer,
    "0",
    "The first character. Negative counts from the end.",
);
pub const END: Param = Param::optional(
    "end_index",
    Shape::Integer,
    "The character to stop before. Default: the end.",
);
pub const PRESERVE_LENGTH: Param = Param::or(
    "preserve_length",
    Shape::Flag,
    "false",
    "Cut or repeat the result to the length of what it replaces.",
);

#[derive(Clone, Copy)]
pub struct Slice {
    start: i64,
    end: i64,
}

impl Slice {
    pub fn bind(args: &Args<'_, '_>) -> Self {
        Self {
            start: args.integer("start_index").unwrap_or(0),
            end: args.integer("end_index").unwrap_or(i64::MAX),
        }
    }

    /// Whether the slice has no character, whatever the text.
    pub fn is_always_empty(self) -> bool {
        let counts_from_one_end = (self.start < 0) == (self.end < 0);
        self.end == 0 || (counts_from_one_end && self.start >= self.end)
    }

    /// Whether the slice has every character, whatever the text.
    pub fn is_always_whole(self) -> bool {
        // No value has as many characters as this.
        let beyond = limits::MAX_VALUE_BYTES as i64;
        (self.start == 0 || self.start <= -beyond) && self.end >= beyond
    }

    /// The bytes of `text` that the slice covers.
    pub fn of(self, text: &str) -> Range<usize> {
        let start = byte_offset(text, self.start);
        let end = byte_offset(text, self.end);
        start..end.max(start)
    }
}

/// Where the character at `index` starts, or the nearer end of the text. -1 is the last character.
fn byte_offset(text: &str, index: i64) -> usize {
    let mut offsets = text.char_indices().map(|(offset, _)| offset);
    if index >= 0 {
        offsets.nth(index as usize).unwrap_or(text.len())
    } else {
        let from_end = -(index + 1);
        offsets.nth_back(from_end as usize).unwrap_or(0)
    }
}

/// The text with each of `ranges`, which ascend and do not overlap, replaced.
pub fn replace(
    text: &str,
    ranges: impl IntoIterator<Item = Range<usize>>,
    mut replacement: impl FnMut(usize, &str) -> Result<String, MaskError>,
) -> Result<Value, MaskError> {
    let mut replaced = String::with_capacity(text.len());
    let mut copied_until = 0;

    for (index, range) in ranges.into_iter().enumerate() {
        if range.is_empty() {
            continue;
        }

        replaced.push_str(&text[copied_until..range.start]);
        copied_until = range.end;

        let new = replacement(index, &text[range])?;
        replaced.push_str(&new);
        check_size(replaced.len())?;
    }

    replaced.push_str(&text[copied_until..]);
    Ok(Value::Text(replaced))
}

/// Masks one part of a text.
pub fn masked(
    mask: &Mask,
    old: &str,
    context: &Context<'_>,
    preserve_length: bool,
) -> Result<String, MaskError> {
    let new = mask.apply(Value::Text(old.into()), context)?;
    let new = new.text();

    if preserve_length {
        let length = old.chars().count();
        Ok(new.chars().cycle().take(length).collect())
    } else {
        Ok(new.into_owned())
    }
}
