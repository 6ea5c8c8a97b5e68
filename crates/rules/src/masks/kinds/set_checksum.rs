//! The mask `set_checksum`: mends the check digits that another mask broke.

use super::prelude::*;
use crate::masks::checksum::{self, Checksum};

pub const DEFINITION: Definition = Definition {
    name: "set_checksum",
    summary: "Makes the check digits right, after a mask that changed the others. Alone it hides \
              nothing.",
    takes: Takes::TEXT_OR_INTEGER,
    params: &[Param::or(
        "checksum",
        Shape::OneOf(checksum::NAMES),
        "luhn",
        "The algorithm.",
    )],
    example: Example {
        column: "text",
        params: "checksum: iban",
        input: "GB00 WEST 1234 5698 7654 32",
        output: "GB82 WEST 1234 5698 7654 32",
    },
    bind,
};

const TOO_SHORT: MaskError = MaskError::Unfit("a value is too short to have check digits");

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let checksum = Checksum::named(args.word("checksum")?);

    let mask = Mask::transformer(move |value, _| {
        let mended = checksum.set(&value.text()).ok_or(TOO_SHORT)?;
        Ok(Value::Text(mended))
    });
    Some(mask.with_effect(Effect::Edits).carrying_input())
}
