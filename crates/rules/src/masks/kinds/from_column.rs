//! The mask `from_column`: copies another column of the row.

use super::prelude::*;
use crate::masks::carried::Carried;

pub const DEFINITION: Definition = Definition {
    name: "from_column",
    summary: "Copies another column of the row, as earlier rules left it.",
    takes: Takes::NOTHING,
    params: &[Param::required(
        "source_column",
        Shape::Text,
        "The column to copy.",
    )],
    example: Example {
        column: "text",
        params: "source_column: name",
        input: "Countess",
        output: "Ada Byron",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (position, ty) = args.column(args.place("source_column"))?;
    let source = ty.clone().unwrap_or(CqlType::Text);
    let copy = move |_, context: &Context<'_>| {
        Ok(Value::decode(
            &source,
            context.cells[position].bytes(&source)?.as_deref(),
        )?)
    };

    // The other column may still hold an original, so a copy of it does not count as masked.
    args.binder.borrowings += 1;
    let mask = Mask::new(copy)
        .yielding(ty)
        .carrying(Carried::column(position));
    if args.is_masked_column(args.place("source_column")) {
        return Some(mask.with_effect(Effect::Restores));
    }
    Some(Mask {
        copies: 0,
        ..mask.with_effect(Effect::Edits)
    })
}
