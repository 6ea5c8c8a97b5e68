//! The mask `take_substring`: keeps a slice of a text.

use super::prelude::*;
use crate::masks::slice::{self, Slice};

pub const DEFINITION: Definition = Definition {
    name: "take_substring",
    summary: "Keeps a slice of the text, and drops the rest. A value so short that all or none of \
              it would be kept stops the run.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[slice::START, slice::END],
    example: Example {
        column: "text",
        params: "end_index: 3",
        input: "SW1Y 4JH",
        output: "SW1",
    },
    bind,
};

const KEEPS_ALL: MaskError = MaskError::Unfit(
    "a value is too short for the slice of `take_substring`, and would stay as it is",
);
const KEEPS_NONE: MaskError = MaskError::Unfit(
    "a value is too short for the slice of `take_substring`, and would become empty",
);

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let slice = Slice::bind(args);
    if slice.is_always_whole() {
        return args.refuse_idle(
            "start_index",
            "its slice is the whole value",
            "give an `end_index` or a later `start_index`",
        );
    }
    if slice.is_always_empty() {
        let hint = "put `end_index` after `start_index`; to empty the value, write {type: \
                    from_fixed, value: \"\"}";
        return args.refuse("end_index", "the slice of `take_substring` is empty", hint);
    }

    let mask = Mask::transformer(move |value, context| {
        let text = value.text();
        let kept = &text[slice.of(&text)];

        if kept.is_empty() && !context.is_covered {
            return Err(KEEPS_NONE);
        }
        if kept.len() == text.len() && !context.is_covered {
            return Err(KEEPS_ALL);
        }
        Ok(Value::Text(kept.to_owned()))
    });
    Some(
        mask.yielding(Some(CqlType::Text))
            .with_effect(Effect::Edits)
            .carrying_input(),
    )
}
