//! The mask `concat`: joins the results of several masks.

use std::borrow::Cow;

use super::prelude::*;
use crate::masks::{carried::Carried, error::check_size, limits};

pub const DEFINITION: Definition = Definition {
    name: "concat",
    summary: "Gives its input to each of its masks, and joins their results as text.",
    takes: Takes::ANYTHING,
    params: &[
        MASKS,
        Param::or("glue", Shape::Text, "", "What to put between them."),
    ],
    example: Example {
        column: "text",
        params: "glue: \" \", masks: [{type: from_file, seed_file: first_names.csv}, \
                 {type: from_file, seed_file: last_names.csv}]",
        input: "Ada Byron",
        output: "Kelvin Cobb",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let parts = bind_parts(args)?;
    if parts.is_empty() {
        return args.refuse("masks", "`masks` is empty", "give the masks to join");
    }
    let glue = args.text("glue")?.to_owned();

    // A part without extremes has an output of unknown length.
    let longest_texts: Vec<_> = parts.iter().filter_map(longest_output).collect();
    let text_size: usize = longest_texts.iter().map(|text| text.len()).sum();
    let glue_size = glue.len() * (parts.len() - 1);
    if text_size + glue_size > limits::MAX_VALUE_BYTES {
        return args.binder.refuse_large_value(args.fields.node);
    }

    let mut extremes = Vec::new();
    if longest_texts.len() == parts.len() {
        extremes.push(Value::Text(longest_texts.join(&glue)));
    }

    let effect = effect(&parts, &glue);
    let generates = parts.iter().any(|part| part.generates);
    let copies = parts.iter().map(|part| part.copies).sum();
    let carried = parts.iter().fold(Carried::default(), |carried, part| {
        carried.and(&part.carried)
    });

    let mask = Mask::new(move |value, context| join(&parts, &glue, &value, context));
    Some(Mask {
        extremes,
        generates,
        copies,
        effect,
        carried,
        ..mask.yielding(Some(CqlType::Text))
    })
}

/// Binds every part before any fails, so that the mistakes of all are reported.
fn bind_parts(args: &mut Args<'_, '_>) -> Option<Vec<Mask>> {
    let mut parts = Vec::new();
    for node in args.place("masks").series(&["type"]) {
        parts.push(args.nested_mask(node));
    }
    parts.into_iter().collect()
}

fn longest_output(part: &Mask) -> Option<Cow<'_, str>> {
    part.extremes
        .iter()
        .map(Value::text)
        .max_by_key(|text| text.len())
}

fn effect(parts: &[Mask], glue: &str) -> Effect {
    if parts.iter().all(|part| part.effect == Effect::Replaces) {
        return Effect::Replaces;
    }

    let adds_nothing = |part: &Mask| {
        part.copies == 0 && !part.extremes.is_empty() && part.extremes.iter().all(Value::is_blank)
    };
    let adding: Vec<&Mask> = parts
        .iter()
        .filter(|part| !(glue.is_empty() && adds_nothing(part)))
        .collect();
    match adding[..] {
        [only] if only.keeps() => Effect::Converts,
        [only] => only.effect,
        _ => Effect::Edits,
    }
}

fn join(
    parts: &[Mask],
    glue: &str,
    value: &Value,
    context: &Context<'_>,
) -> Result<Value, MaskError> {
    let mut joined = String::new();
    let mut are_all_null = true;

    for (index, part) in parts.iter().enumerate() {
        let result = part.apply(value.clone(), context)?;
        if !result.is_null() {
            are_all_null = false;
        }

        if index > 0 {
            joined.push_str(glue);
        }
        joined.push_str(&result.text());
        check_size(joined.len())?;
    }

    if are_all_null {
        Ok(Value::Null)
    } else {
        Ok(Value::Text(joined))
    }
}
