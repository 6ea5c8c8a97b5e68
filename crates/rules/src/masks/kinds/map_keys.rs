//! The mask `map_keys`: applies masks to the keys of a map or JSON object.

use super::prelude::*;
use crate::masks::{
    Step, Target,
    document::{Opened, Side},
    error::check_size,
    limits,
};

pub const DEFINITION: Definition = Definition {
    name: "map_keys",
    summary: "Masks the keys of a map or of a JSON object. Two keys that become one stop the run.",
    takes: Takes {
        words: "a map, or text that holds a JSON object",
        test: |ty| ty.is_text() || matches!(ty, CqlType::Map(..)),
    },
    params: &[MASKS],
    example: Example {
        column: "map<text, int>",
        params: "masks: [{type: imitate_unique}]",
        input: r#"{"ada": 3}"#,
        output: r#"{"fdb": 3}"#,
    },
    bind,
};

const NO_KEYS: MaskError = MaskError::Unfit("`map_keys` met a value that is no map or object");

const KEYS_COLLIDE: MaskError =
    MaskError::Unfit("two keys of one map became equal; use a one-to-one mask");

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let key_type = match &args.input {
        Some(CqlType::Map(key, _)) => Some(CqlType::clone(key)),
        _ => None,
    };
    let inner = args.masks(key_type.clone(), key_type.as_ref())?;
    let nesting = args.nesting([&inner])?;
    let one_to_one = inner.one_to_one;

    let to_keys = [Step {
        target: Target::Keys,
        opens_text: true,
    }];
    let reaches = inner.reaches.iter().map(|reach| reach.under(&to_keys));
    let reaches = reaches.collect();

    let mask = Mask::transformer(move |value, context| {
        if let Value::Nested(..) = value {
            return mask_keys(&inner, &value, context);
        }

        let document = Opened::document(&value)?;
        let masked = mask_keys(&inner, &document, context)?;
        Ok(Opened::stored(&value, masked))
    });
    let mask = nesting.around(mask).with_one_to_one(one_to_one);
    Some(mask.with_reaches(reaches))
}

fn mask_keys(mask: &Mask, document: &Value, context: &Context<'_>) -> Result<Value, MaskError> {
    let opened = Opened::of(document)?.ok_or(NO_KEYS)?;
    // A UDT's field names belong to the schema.
    if matches!(document, Value::Nested(CqlType::Udt(_), _)) {
        return Err(NO_KEYS);
    }

    let mut edits = Vec::new();
    let mut size = 0;
    for index in 0..opened.count() {
        let old = opened.key(index)?.ok_or(NO_KEYS)?;
        let new = mask.apply(old, &context.for_match(index))?;

        size += limits::size_of(&new);
        check_size(size)?;

        edits.push((index, new));
    }

    if have_equal_keys(&edits) {
        return Err(KEYS_COLLIDE);
    }
    opened.edited(Side::Key, edits)
}

fn have_equal_keys(edits: &[(usize, Value)]) -> bool {
    let mut keys: Vec<_> = edits.iter().map(|(_, key)| key.text()).collect();
    keys.sort_unstable();
    keys.windows(2).any(|pair| pair[0] == pair[1])
}
