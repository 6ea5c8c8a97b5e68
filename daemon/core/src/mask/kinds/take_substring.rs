use super::prelude::*;
use crate::mask::slice::{self, Slice};

pub const DEFINITION: Definition = Definition {
    name: "take_substring",
    summary: "Keeps a slice of the text, and drops the rest.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[slice::START, slice::END],
    example: Example { column: "text", params: "end_index: 3", input: "SW1Y 4JH", output: "SW1" },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let slice = Slice::bind(args);
    let take = move |value: Value, _: &Context<'_>| {
        let text = value.text();
        Ok(Value::Text(text[slice.of(&text)].to_owned()))
    };
    Some(Mask::transformer(take).yielding(Some(CqlType::Text)))
}
