//! The mask `transform_case`: changes letter case.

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
    let transform: fn(&str) -> String = match args.word("transform")? {
        "uppercase" => str::to_uppercase,
        "lowercase" => str::to_lowercase,
        "capitalize_words" => capitalize_words,
        _ => capitalize,
    };

    let mask = Mask::transformer(move |value, _| Ok(Value::Text(transform(&value.text()))));
    Some(mask.with_effect(Effect::Edits).carrying_input())
}

fn capitalize_words(text: &str) -> String {
    text.split_inclusive(char::is_whitespace)
        .map(capitalize)
        .collect()
}

fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    let Some(first) = chars.next() else {
        return String::new();
    };

    let mut capitalized: String = first.to_uppercase().collect();
    capitalized.push_str(&chars.as_str().to_lowercase());
    capitalized
}
