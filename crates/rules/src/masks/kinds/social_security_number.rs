//! The mask `social_security_number`: draws a well-formed US number.

use super::prelude::*;
use crate::masks::{draw::Draw, identifier};

pub const DEFINITION: Definition = Definition {
    name: "social_security_number",
    summary: "Gives a well-formed US social security number, in the layout of the original.",
    takes: Takes::TEXT_OR_INTEGER,
    params: &[identifier::ON_NULL, identifier::ON_INVALID, SEED],
    example: Example {
        column: "text",
        params: "",
        input: "078-05-1120",
        output: "263-75-2550",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let default_layout = if args.input_is(CqlType::is_integer) {
        "000000000"
    } else {
        "000-00-0000"
    };
    let is_valid = |text: &str| identifier::has_digits(text, 9..=9);

    let mask = identifier::mask(args, is_valid, move |original, draw| {
        let digits = draw_digits(draw).into_bytes();
        let layout = original.unwrap_or(default_layout);
        identifier::rewrite(layout, |index, _| char::from(digits[index]))
    });
    Some(mask.with_extremes(vec![Value::Text("899999999".into())]))
}

/// No issued number has the area 666, an area from 900 up, or a part that is all zeros.
fn draw_digits(draw: &mut Draw) -> String {
    let area = draw.other_than(666, 1, 899);
    let group = draw.between(1, 99);
    let serial = draw.between(1, 9999);
    format!("{area:03}{group:02}{serial:04}")
}
