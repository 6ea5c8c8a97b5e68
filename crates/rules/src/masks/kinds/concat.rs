use super::prelude::*;
use crate::masks::{bind::too_large, limits};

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
        params: r#"glue: " ", masks: [{type: from_file, seed_file: first_names.csv}, {type: from_file, seed_file: last_names.csv}]"#,
        input: "Ada Byron",
        output: "Kelvin Cobb",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let nodes = args.place("masks").series(&["type"]);
    let parts: Vec<Option<Mask>> = nodes
        .iter()
        .map(|node| args.binder.mask(node, args.input.clone()))
        .collect();
    let parts: Vec<Mask> = parts.into_iter().collect::<Option<_>>()?;
    if parts.is_empty() {
        return args.refuse("masks", "`masks` is empty", "give the masks to join");
    }

    let glue = args.text("glue")?.to_owned();
    let effect = effect(&parts, &glue);
    let generates = parts.iter().any(|part| part.generates);
    let copies = parts.iter().map(|part| part.copies).sum();

    let longest = parts.iter().map(|part| {
        part.extremes
            .iter()
            .map(Value::text)
            .max_by_key(|text| text.len())
    });
    let longest: Vec<_> = longest.collect();
    let known_size = longest
        .iter()
        .flatten()
        .map(|text| text.len())
        .sum::<usize>()
        + glue.len() * (parts.len() - 1);
    if known_size > limits::MAX_VALUE_BYTES {
        let finding = too_large(args.node);
        return args.binder.refuse(finding);
    }
    let longest: Option<Vec<_>> = longest.into_iter().collect();
    let extremes = longest
        .map(|texts| Value::Text(texts.join(&glue)))
        .into_iter()
        .collect();

    let mask = Mask::new(move |value, context| join(&parts, &glue, &value, context));
    Some(Mask {
        extremes,
        generates,
        copies,
        effect,
        ..mask.yielding(Some(CqlType::Text))
    })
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
    let mut is_null = true;
    for (index, part) in parts.iter().enumerate() {
        let result = part.apply(value.clone(), context)?;
        is_null &= result.is_null();
        if index > 0 {
            joined.push_str(glue);
        }
        joined.push_str(&result.text());
        limits::check_size(joined.len())?;
    }

    Ok(if is_null {
        Value::Null
    } else {
        Value::Text(joined)
    })
}
