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
    Some(
        Mask::new(|value, _| Ok(value))
            .unique(true)
            .with_effect(Effect::Keeps),
    )
}
