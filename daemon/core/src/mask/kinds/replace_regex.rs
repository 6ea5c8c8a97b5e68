use super::prelude::*;
use crate::mask::{regex, slice};

pub const DEFINITION: Definition = Definition {
    name: "replace_regex",
    summary: "Masks each match of a regular expression, and keeps the rest.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[Param::required("regex", Shape::Text, "What to find."), MASKS, slice::PRESERVE_LENGTH],
    example: Example {
        column: "text",
        params: "regex: '[0-9]+', masks: [{type: from_fixed, value: x}], preserve_length: true",
        input: "Flat 12, 221 Baker St",
        output: "Flat xx, xxx Baker St",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let pattern = args.binder.accept(regex(args.place("regex"), args.text("regex")?));
    let preserve_length = args.flag("preserve_length");
    let (inner, pattern) = (args.masks(Some(CqlType::Text), None)?, pattern?);
    let generates = inner.generates;
    let mask = Mask::transformer(move |value, context| {
        let text = value.text();
        let matches = pattern.find_iter(&text).map(|found| found.range());
        slice::replace(&text, matches, |index, old| slice::masked(&inner, old, &context.at(index), preserve_length))
    });
    Some(Mask { generates, ..mask.yielding(Some(CqlType::Text)) })
}
