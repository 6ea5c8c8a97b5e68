//! The mask `chain`: a series of masks, where one mask is expected.

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "chain",
    summary: "Applies its masks one after the other, as one part of a `concat`.",
    takes: Takes::ANYTHING,
    params: &[MASKS],
    example: Example {
        column: "text",
        params: "masks: [{type: take_substring, end_index: 3}, {type: transform_case, transform: \
                 uppercase}]",
        input: "Lovelace",
        output: "LOV",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    args.masks(args.input.clone(), None)
}
