use std::collections::HashSet;

use super::prelude::*;
use crate::masks::{
    document::{Opened, Side},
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

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let key_type = if let Some(CqlType::Map(key, _)) = &args.input {
        Some(CqlType::clone(key))
    } else {
        None
    };
    let inner = args.masks(key_type.clone(), key_type.as_ref())?;
    let nesting = args.nesting([&inner])?;
    let one_to_one = inner.one_to_one;
    let mask = Mask::transformer(move |value, context| {
        let document = Opened::document(&value)?;
        let is_udt = matches!(document, Value::Nested(CqlType::Udt(_), _));
        let opened = Opened::of(&document)?.filter(|_| !is_udt).ok_or(NO_KEYS)?;
        let (mut edits, mut seen) = (Vec::new(), HashSet::new());
        let mut size = 0;
        for index in 0..opened.count() {
            let key = inner.apply(opened.key(index)?.ok_or(NO_KEYS)?, &context.at(index))?;
            size += limits::size_of(&key);
            limits::check_size(size)?;
            if !seen.insert(key.text().into_owned()) {
                return Err(MaskError::Unfit(
                    "two keys of one map became equal; use a one-to-one mask",
                ));
            }
            edits.push((index, key));
        }
        Ok(Opened::stored(&value, opened.edited(Side::Key, edits)?))
    });
    Some(Mask {
        one_to_one,
        ..nesting.around(mask)
    })
}
