//! The mask `scrub`: replaces what the leak search finds, and leaves the rest.

use super::prelude::*;
use crate::{
    leaks::Hint,
    masks::{Target, scrubber::Scrubber},
};

pub const DEFINITION: Definition = Definition {
    name: "scrub",
    summary: "Replaces each original that [the leak search](leaks.md) finds with the stand-in that \
              it has in its own column, or else with one of its kind. The rest stays as it is.",
    takes: Takes {
        words: "text, a blob, a collection, a UDT, a long integer, a UUID or an inet",
        test: |ty| {
            use CqlType as T;
            let is_id = matches!(ty, T::BigInt | T::VarInt | T::Uuid | T::TimeUuid | T::Inet);
            let has_members = ty.is_nested() && !matches!(ty, T::Vector(..));
            ty.is_text() || *ty == T::Blob || is_id || has_members
        },
    },
    params: &[SEED],
    example: Example {
        column: "text",
        params: "",
        input: "Write to ada@lovelace.org today.",
        output: "Write to zzdrcghqpcymyrpiypzr@example.com today.",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let binder = &args.binder;
    let column = binder.column_name.as_deref();
    let mut hint = column.map_or(Hint::Unknown, Hint::of);
    for step in &binder.place {
        // An element has the hint of its array, as it has in the search.
        if let Target::Member(name) = &step.target
            && !step.is_any()
            && name.parse::<isize>().is_err()
        {
            hint = hint.of_member(name, Hint::of(name));
        }
    }

    let scrubber = Scrubber::new(args.key(), hint, args.input.clone());
    let mask = Mask::transformer(move |value, context| scrubber.apply(value, context));
    Some(mask.with_effect(Effect::Edits))
}
