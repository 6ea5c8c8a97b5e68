use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "transform_case",
    summary: "Changes letter case. Alone it hides nothing.",
    takes: Takes::TEXT,
    params: &[Param::required(
        "transform",
        Shape::OneOf(&[
            "uppercase",
            "lowercase",
            "capitalize_words",
            "capitalize_string",
        ]),
        "The case to give.",
    )],
    example: Example {
        column: "text",
        params: "transform: capitalize_words",
        input: "ada BYRON",
        output: "Ada Byron",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let transform = args.word("transform")?;
    let mask = Mask::transformer(move |value, _| {
        let text = value.text();
        Ok(Value::Text(match transform {
            "uppercase" => text.to_uppercase(),
            "lowercase" => text.to_lowercase(),
            "capitalize_words" => text
                .split_inclusive(char::is_whitespace)
                .map(capitalize)
                .collect(),
            _ => capitalize(&text),
        }))
    });
    Some(mask.with_effect(Effect::Edits))
}

fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .collect::<String>()
        + &chars.as_str().to_lowercase()
}
