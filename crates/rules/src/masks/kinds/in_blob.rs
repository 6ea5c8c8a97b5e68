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
    let inner = args.masks(Some(CqlType::Text), None);
    let fallback = args.get("fallback_masks").map(|node| {
        args.binder
            .pipeline(node, Some(CqlType::Blob), Some(&CqlType::Blob))
    });
    let (inner, fallback) = (inner?, fallback.map_or(Some(None), |mask| mask.map(Some))?);
    let nesting = args.nesting([&inner].into_iter().chain(&fallback))?;
    let one_to_one = inner.one_to_one && fallback.is_none();
    let mask = Mask::transformer(move |value, context| {
        let text = if let Value::Blob(bytes) = &value {
            str::from_utf8(bytes).ok()
        } else {
            None
        };
        match (text, &fallback) {
            (Some(text), _) => Ok(match inner.apply(Value::Text(text.into()), context)? {
                kept @ (Value::Null | Value::Blob(_)) => kept,
                masked => Value::Blob(masked.text().into_owned().into()),
            }),
            (None, Some(fallback)) => fallback.apply(value, context),
            (None, None) => Err(MaskError::Unfit("a blob is not UTF-8 text")),
        }
    });
    Some(Mask {
        one_to_one,
        ..nesting.around(mask)
    })
}
