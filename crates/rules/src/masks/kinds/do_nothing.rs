//! The mask `do_nothing`: keeps a value on purpose.

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "do_nothing",
    summary: "Keeps the value, with its write time.",
    takes: Takes::ANYTHING,
    params: &[],
    example: Example {
        column: "text",
        params: "",
        input: "GB",
        output: "GB",
    },
    bind,
};

fn bind(_: &mut Args<'_, '_>) -> Option<Mask> {
    let mask = Mask::new(|value, _| Ok(value));
    Some(mask.with_one_to_one(true).with_effect(Effect::Keeps))
}
