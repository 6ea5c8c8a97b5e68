//! The mask `replace_substring`: applies masks to a slice of a text.

use super::prelude::*;
use crate::masks::slice::{self, Slice};

pub const DEFINITION: Definition = Definition {
    name: "replace_substring",
    summary: "Masks a slice of the text, and keeps the rest. A value that has no character in the \
              slice stops the run.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[MASKS, slice::START, slice::END, slice::PRESERVE_LENGTH],
    example: Example {
        column: "text",
        params: "start_index: 4, masks: [{type: imitate}]",
        input: "+44 20 7946 0018",
        output: "+44 05 2294 3928",
    },
    bind,
};

const TOO_SHORT: MaskError = MaskError::Unfit(
    "a value is too short for the slice of `replace_substring`, and would stay as it is",
);

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let slice = Slice::bind(args);
    let preserve_length = args.flag("preserve_length");
    let inner = args.masks(Some(CqlType::Text), None)?;
    if slice.is_always_empty() {
        return args.refuse_idle(
            "end_index",
            "its slice is empty",
            "put `end_index` after `start_index`, or remove it",
        );
    }

    let nesting = args.nesting([&inner])?;
    let mask = Mask::transformer(move |value, context| {
        let text = value.text();
        let range = slice.of(&text);
        if range.is_empty() && !context.is_covered {
            return Err(TOO_SHORT);
        }

        slice::replace(&text, [range], |_, old| {
            slice::masked(&inner, old, context, preserve_length)
        })
    });
    Some(nesting.around(mask).yielding(Some(CqlType::Text)))
}
