//! The mask `from_random_text`: draws ASCII letters.

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "from_random_text",
    summary: "Gives random ASCII letters.",
    takes: Takes::NOTHING,
    params: &[
        Param::required("max", Shape::Integer, "The greatest length, from 1 to 100."),
        Param::optional("min", Shape::Integer, "The least length. Default: `max`."),
        Param::optional("case", Shape::OneOf(&["upper", "lower"]), "Default: both."),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "min: 5, max: 8, case: lower",
        input: "Lovelace",
        output: "dzdoaw",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let max = args.integer("max")?;
    let min = args.integer("min").unwrap_or(max);
    if !(1..=100).contains(&max) || !(0..=max).contains(&min) {
        return args.refuse(
            "max",
            "the lengths are out of range",
            "`max` is from 1 to 100, and `min` from 0 to `max`",
        );
    }

    let letters: Vec<char> = match args.word("case") {
        Some("upper") => ('A'..='Z').collect(),
        Some(_) => ('a'..='z').collect(),
        None => ('A'..='Z').chain('a'..='z').collect(),
    };
    let longest = Value::Text("z".repeat(max as usize));
    let key = args.generator_key();

    let mask = Mask::generator(vec![longest], move |context| {
        let mut draw = context.draw(&key);
        let length = draw.between(min.into(), max.into());
        let text = (0..length)
            .map(|_| letters[draw.below(letters.len())])
            .collect();
        Value::Text(text)
    });
    Some(mask.yielding(Some(CqlType::Text)))
}
