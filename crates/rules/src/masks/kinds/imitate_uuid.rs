//! The mask `imitate_uuid`: permutes the UUIDs of one version.

use cassmask_model::cql::ValueError;
use uuid::Uuid;

use super::prelude::*;
use crate::masks::permutation::Permutation;

pub const DEFINITION: Definition = Definition {
    name: "imitate_uuid",
    summary: "Maps a UUID to another, one-to-one. The version stays, so a timeuuid is still one; \
              its time and order do not.",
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

/// The version and the variant. They part the other 122 bits into runs of 48, 12 and 62.
const FIXED_BITS: u128 = 0xf << 76 | 0b11 << 62;
const MIDDLE_RUN: u128 = (1 << 12) - 1;
const LAST_RUN: u128 = (1 << 62) - 1;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let permutation = Permutation::new(args.key());

    let mask = Mask::transformer(move |value, _| {
        if let Value::Uuid(id) = value {
            return Ok(Value::Uuid(imitate(&permutation, id)));
        }

        let text = value.text();
        let id = Uuid::try_parse(&text).map_err(|_| ValueError::Invalid(CqlType::Uuid))?;
        let moved = imitate(&permutation, id);
        Ok(Value::Text(spell_like(&text, moved)))
    });
    Some(mask.with_one_to_one(true))
}

fn imitate(permutation: &Permutation, id: Uuid) -> Uuid {
    let bits = id.as_u128();
    let fixed = bits & FIXED_BITS;
    let moved = permutation.derange(pack_free_bits(bits), 1 << 122, fixed);
    Uuid::from_u128(unpack_free_bits(moved) | fixed)
}

fn pack_free_bits(bits: u128) -> u128 {
    let first = bits >> 80;
    let middle = (bits >> 64) & MIDDLE_RUN;
    let last = bits & LAST_RUN;
    first << 74 | middle << 62 | last
}

fn unpack_free_bits(packed: u128) -> u128 {
    let first = packed >> 74;
    let middle = (packed >> 62) & MIDDLE_RUN;
    let last = packed & LAST_RUN;
    first << 80 | middle << 64 | last
}

/// The UUID with dashes and in capitals if the original has them.
pub(super) fn spell_like(original: &str, id: Uuid) -> String {
    let text = if original.contains('-') {
        id.to_string()
    } else {
        id.simple().to_string()
    };
    if original.contains(char::is_uppercase) {
        text.to_uppercase()
    } else {
        text
    }
}
