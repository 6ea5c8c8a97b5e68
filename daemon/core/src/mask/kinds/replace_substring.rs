use super::prelude::*;
use crate::mask::slice::{self, Slice};

pub const DEFINITION: Definition = Definition {
    name: "replace_substring",
    summary: "Masks a slice of the text, and keeps the rest.",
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

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (slice, preserve_length) = (Slice::bind(args), args.flag("preserve_length"));
    let inner = args.masks(Some(CqlType::Text), None)?;
    let generates = inner.generates;
    let mask = Mask::transformer(move |value, context| {
        let text = value.text();
        slice::replace(&text, [slice.of(&text)], |_, old| slice::masked(&inner, old, context, preserve_length))
    });
    Some(Mask { generates, ..mask.yielding(Some(CqlType::Text)) })
}
