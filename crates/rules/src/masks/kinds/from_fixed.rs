//! The mask `from_fixed`: gives a value that the ruleset spells.

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "from_fixed",
    summary: "Gives one value to every row.",
    takes: Takes::NOTHING,
    params: &[Param::required(
        "value",
        Shape::Any,
        "The value; `null` removes the cell. For a collection, a list or a map.",
    )],
    example: Example {
        column: "text",
        params: "value: redacted",
        input: "ada@example.org",
        output: "redacted",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let value = constant(args.place("value"));
    Some(Mask::fixed(value))
}
