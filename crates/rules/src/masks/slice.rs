//! What the masks share that work on a part of a text.

use std::ops::Range;

use cassmask_model::cql::Value;

use super::{Args, Context, Mask, MaskError, limits};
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

    /// Whether it has no character, whatever the text.
    pub fn is_always_empty(self) -> bool {
        let counts_from_one_end = (self.start < 0) == (self.end < 0);
        self.end == 0 || (counts_from_one_end && self.start >= self.end)
    }

    /// Whether it has every character, whatever the text.
    pub fn is_always_whole(self) -> bool {
        // No value has as many characters as this.
        let beyond = limits::MAX_VALUE_BYTES as i64;
        (self.start == 0 || self.start <= -beyond) && self.end >= beyond
    }

    /// In bytes.
    pub fn of(self, text: &str) -> Range<usize> {
        let offset = |index: i64| match usize::try_from(index) {
            Ok(index) => text
                .char_indices()
                .nth(index)
                .map_or(text.len(), |(at, _)| at),
            Err(_) => text
                .char_indices()
                .nth_back(!index as usize)
                .map_or(0, |(at, _)| at),
        };
        let start = offset(self.start);
        start..offset(self.end).max(start)
    }
}

/// The text with each of `ranges`, which ascend and do not overlap, replaced.
pub fn replace(
    text: &str,
    ranges: impl IntoIterator<Item = Range<usize>>,
    mut replacement: impl FnMut(usize, &str) -> Result<String, MaskError>,
) -> Result<Value, MaskError> {
    let (mut replaced, mut done) = (String::with_capacity(text.len()), 0);
    for (index, range) in ranges
        .into_iter()
        .enumerate()
        .filter(|(_, range)| !range.is_empty())
    {
        replaced.push_str(&text[done..range.start]);
        done = range.end;
        replaced.push_str(&replacement(index, &text[range])?);
        limits::check_size(replaced.len())?;
    }
    Ok(Value::Text(replaced + &text[done..]))
}

pub fn masked(
    mask: &Mask,
    old: &str,
    context: &Context<'_>,
    preserve_length: bool,
) -> Result<String, MaskError> {
    let new = mask.apply(Value::Text(old.into()), context)?;
    let new = new.text();
    Ok(if preserve_length {
        new.chars().cycle().take(old.chars().count()).collect()
    } else {
        new.into_owned()
    })
}
