//! The mask `in_blob`: applies masks of text to a blob.

use std::mem;

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "in_blob",
    summary: "Masks the UTF-8 text or JSON that a blob holds.",
    takes: Takes {
        words: "a blob",
        test: |ty| *ty == CqlType::Blob,
    },
    params: &[
        MASKS,
        Param::optional(
            "fallback_masks",
            Shape::Masks,
            "For a blob that is not text. Default: it stops the run.",
        ),
    ],
    example: Example {
        column: "blob",
        params: "masks: [{type: transform_case, transform: uppercase}]",
        input: "0x616461",
        output: "0x414441",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let was_in_blob = mem::replace(&mut args.binder.is_in_blob, true);
    let inner = args.masks(Some(CqlType::Text), None);
    args.binder.is_in_blob = was_in_blob;

    // The fallback is bound even if the masks fail, so that its mistakes are reported too.
    let fallback = match args.get("fallback_masks") {
        Some(node) => Some(args.nested_series(node, Some(CqlType::Blob), Some(&CqlType::Blob))?),
        None => None,
    };
    let inner = inner?;

    let nesting = args.nesting([&inner].into_iter().chain(&fallback))?;
    let one_to_one = inner.one_to_one && fallback.is_none();
    let reaches = inner.reaches_with(fallback.as_ref());

    let mask = Mask::transformer(move |value, context| {
        if let Value::Blob(bytes) = &value
            && let Ok(text) = str::from_utf8(bytes)
        {
            let masked = inner.apply(Value::Text(text.into()), context)?;
            return Ok(into_blob(masked));
        }

        match &fallback {
            Some(fallback) => fallback.apply(value, context),
            None => Err(MaskError::Unfit("a blob is not UTF-8 text")),
        }
    });
    let mask = nesting.around(mask).with_one_to_one(one_to_one);
    Some(mask.with_reaches(reaches))
}

fn into_blob(value: Value) -> Value {
    match value {
        Value::Null | Value::Blob(_) => value,
        _ => Value::Blob(value.text().into_owned().into_bytes()),
    }
}
