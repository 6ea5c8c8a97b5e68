//! The mask `replace_regex`: applies masks to each match of a pattern.

use super::prelude::*;
use crate::masks::{pattern, slice};

pub const DEFINITION: Definition = Definition {
    name: "replace_regex",
    summary: "Masks each match of a regular expression, and keeps the rest. A text without a \
              match stays as it is.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[
        Param::required("regex", Shape::Text, "What to find."),
        MASKS,
        slice::PRESERVE_LENGTH,
    ],
    example: Example {
        column: "text",
        params: "regex: '[0-9]+', masks: [{type: from_fixed, value: x}], preserve_length: true",
        input: "Flat 12, 221 Baker St",
        output: "Flat xx, xxx Baker St",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let node = args.place("regex");

    // The masks are bound even if the pattern fails, so that their mistakes are reported too.
    let pattern = pattern::search(args.binder, node, node.text()?);
    let inner = args.masks(Some(CqlType::Text), None)?;
    let pattern = pattern?;

    let nesting = args.nesting([&inner])?;
    let preserve_length = args.flag("preserve_length");

    let mask = Mask::transformer(move |value, context| {
        let text = value.text();
        let matches = pattern.find_iter(&text).map(|found| found.range());
        slice::replace(&text, matches, |index, old| {
            slice::masked(&inner, old, &context.for_match(index), preserve_length)
        })
    });
    Some(nesting.around(mask).yielding(Some(CqlType::Text)))
}
