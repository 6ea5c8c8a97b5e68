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

/// What to do with a null or invalid value.
#[derive(Clone, Copy)]
enum Handling {
    Skip,
    Error,
    Mask,
}

impl Handling {
    fn named(word: Option<&str>) -> Self {
        match word {
            Some("skip") => Self::Skip,
            Some("error") => Self::Error,
            _ => Self::Mask,
        }
    }
}

const REFUSED: MaskError =
    MaskError::Unfit("a value is null or invalid, and the mask is set to `error` for that");

/// A mask that gives what `make` draws. `make` gets the original if that is valid, to copy its
/// layout.
pub fn mask(
    args: &Args<'_, '_>,
    is_valid: impl Fn(&str) -> bool + Send + Sync + 'static,
    make: impl Fn(Option<&str>, &mut Draw) -> String + Send + Sync + 'static,
) -> Mask {
    let key = args.key();
    let on_null = Handling::named(args.word("on_null"));
    let on_invalid = Handling::named(args.word("on_invalid"));

    Mask::new(move |value, context| {
        let text = value.text();
        let valid_text = is_valid(&text).then_some(&*text);

        let handling = if value.is_blank() {
            on_null
        } else if valid_text.is_none() {
            on_invalid
        } else {
            Handling::Mask
        };
        match handling {
            Handling::Skip => return Ok(value),
            Handling::Error => return Err(REFUSED),
            Handling::Mask => {}
        }

        let mut draw = if value.is_blank() {
            context.draw(&key)
        } else if let Some(number) = valid_text {
            // The digits alone decide, so that two spellings of one number mask alike.
            let digits = number.replace([' ', '-'], "");
            context.draw_from(&key, &Value::Text(digits))
        } else {
            context.draw_from(&key, &Value::Text(text.to_string()))
        };
        Ok(Value::Text(make(valid_text, &mut draw)))
    })
}

/// Whether the text is that many digits, with nothing but spaces and dashes between.
pub fn has_digits(text: &str, count: RangeInclusive<usize>) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_digit() || byte == b' ' || byte == b'-';
    text.bytes().all(is_allowed) && count.contains(&count_digits(text))
}

pub fn count_digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

/// The text with each digit replaced. `replace` gets the digit's index among the digits, and the
/// digit.
pub fn rewrite(text: &str, mut replace: impl FnMut(usize, char) -> char) -> String {
    let mut rewritten = String::with_capacity(text.len());
    let mut index = 0;
    for c in text.chars() {
        if c.is_ascii_digit() {
            rewritten.push(replace(index, c));
            index += 1;
        } else {
            rewritten.push(c);
        }
    }
    rewritten
}
