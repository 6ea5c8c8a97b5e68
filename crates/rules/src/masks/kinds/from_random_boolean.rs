//! The mask `from_random_boolean`: draws 0 or 1.

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "from_random_boolean",
    summary: "Gives 0 or 1, which a boolean column takes as false or true.",
    takes: Takes::NOTHING,
    params: &[SEED],
    example: Example {
        column: "boolean",
        params: "",
        input: "true",
        output: "false",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let key = args.generator_key();
    let generate = move |context: &Context<'_>| Value::int(context.draw(&key).below(2));
    Some(Mask::generator(vec![Value::int(1)], generate).yielding(Some(CqlType::VarInt)))
}
