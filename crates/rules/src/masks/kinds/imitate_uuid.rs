use cassmask_model::cql::ValueError;
use uuid::Uuid;

use super::prelude::*;
use crate::masks::permutation::Permutation;

pub const DEFINITION: Definition = Definition {
    name: "imitate_uuid",
    summary: "Maps a UUID to another, one-to-one. The version stays, so a timeuuid is still one; its time and order do not.",
    takes: Takes {
        words: "a uuid, a timeuuid, or text that holds one",
        test: |ty| ty.is_text() || matches!(ty, CqlType::Uuid | CqlType::TimeUuid),
    },
    params: &[SEED],
    example: Example {
        column: "uuid",
        params: "",
        input: "3f2b1c9e-7d4a-4e8b-9c6f-1a2b3c4d5e6f",
        output: "a1457de8-9537-4964-9f77-09a479e7ae6b",
    },
    bind,
};

/// The version and the variant.
const FIXED: u128 = 0xf << 76 | 0b11 << 62;
const LOW: u128 = (1 << 62) - 1;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let permutation = Permutation::new(args.key());
    let imitate = move |id: Uuid| {
        let bits = id.as_u128();
        let free = (bits >> 80) << 74 | (bits >> 64 & 0xfff) << 62 | bits & LOW;
        let moved = permutation.derange(free, 1 << 122, bits & FIXED);
        Uuid::from_u128(
            (moved >> 74) << 80 | (moved >> 62 & 0xfff) << 64 | moved & LOW | bits & FIXED,
        )
    };
    let mask = Mask::transformer(move |value, _| {
        if let Value::Uuid(id) = value {
            return Ok(Value::Uuid(imitate(id)));
        }
        let text = value.text();
        let id = imitate(Uuid::try_parse(&text).map_err(|_| ValueError::Invalid(CqlType::Uuid))?);
        let masked = if text.contains('-') {
            id.to_string()
        } else {
            id.simple().to_string()
        };
        Ok(Value::Text(if text.contains(char::is_uppercase) {
            masked.to_uppercase()
        } else {
            masked
        }))
    });
    Some(mask.unique(true))
}
