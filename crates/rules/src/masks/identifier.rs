//! What the masks share that replace a number of a fixed layout.

use std::ops::RangeInclusive;

use cassmask_model::cql::Value;

use super::{Args, Mask, MaskError, draw::Draw};
use crate::yaml::{Param, Shape};

const CHOICES: Shape = Shape::OneOf(&["skip", "error", "mask"]);
pub const ON_NULL: Param = Param::or(
    "on_null",
    CHOICES,
    "skip",
    "What to do with a null or empty value.",
);
pub const ON_INVALID: Param = Param::or(
    "on_invalid",
    CHOICES,
    "mask",
    "What to do with a value that is no such number.",
);

/// `make` gets the original if it is valid, for its layout.
pub fn mask(
    args: &Args<'_, '_>,
    is_valid: impl Fn(&str) -> bool + Send + Sync + 'static,
    make: impl Fn(Option<&str>, &mut Draw) -> String + Send + Sync + 'static,
) -> Mask {
    let (key, on_null, on_invalid) = (args.key(), args.word("on_null"), args.word("on_invalid"));
    Mask::new(move |value, context| {
        let text = value.text();
        let valid = Some(&*text).filter(|text| is_valid(text));
        // By the digits alone, so that spaces and dashes do not part two spellings of one number.
        let digits =
            Value::Text(valid.map_or_else(|| text.to_string(), |it| it.replace([' ', '-'], "")));
        let mut draw = if value.is_blank() {
            context.draw(&key)
        } else {
            context.draw_from(&key, &digits)
        };
        match if value.is_blank() {
            on_null
        } else {
            on_invalid.filter(|_| valid.is_none())
        } {
            Some("skip") => Ok(value),
            Some("error") => Err(MaskError::Unfit(
                "a value is null or invalid, and the mask is set to `error` for that",
            )),
            _ => Ok(Value::Text(make(valid, &mut draw))),
        }
    })
}

/// Whether the text is that many digits, with nothing but spaces and dashes between.
pub fn has_digits(text: &str, count: RangeInclusive<usize>) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_digit() || b" -".contains(&byte))
        && count.contains(&text.bytes().filter(u8::is_ascii_digit).count())
}

/// The text with each digit replaced; `digit` gets its number among the digits.
pub fn rewrite(text: &str, mut digit: impl FnMut(usize, char) -> char) -> String {
    let mut indexes = 0..;
    text.chars()
        .map(|c| {
            c.is_ascii_digit()
                .then(|| indexes.next())
                .flatten()
                .map_or(c, |index| digit(index, c))
        })
        .collect()
}
