use super::prelude::*;
use crate::masks::identifier;

pub const DEFINITION: Definition = Definition {
    name: "social_security_number",
    summary: "Gives a well-formed US social security number, in the layout of the original.",
    takes: Takes::TEXT_OR_INTEGER,
    params: &[identifier::ON_NULL, identifier::ON_INVALID, SEED],
    example: Example {
        column: "text",
        params: "",
        input: "078-05-1120",
        output: "263-75-2550",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let layout = if args.input.as_ref().is_some_and(CqlType::is_integer) {
        "000000000"
    } else {
        "000-00-0000"
    };
    let mask = identifier::mask(
        args,
        |text| identifier::has_digits(text, 9..=9),
        move |valid, draw| {
            let digits = format!(
                "{:03}{:02}{:04}",
                draw.other_than(666, 1, 899),
                draw.between(1, 99),
                draw.between(1, 9999)
            );
            identifier::rewrite(valid.unwrap_or(layout), |index, _| {
                char::from(digits.as_bytes()[index])
            })
        },
    );
    Some(Mask {
        extremes: vec![Value::Text("899999999".into())],
        ..mask
    })
}
