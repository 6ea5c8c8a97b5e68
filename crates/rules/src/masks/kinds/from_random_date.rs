//! The mask `from_random_date`: draws a day from a range.

use cassmask_model::cql::temporal::DAY;

use super::prelude::*;
use crate::masks::moment;

pub const DEFINITION: Definition = Definition {
    name: "from_random_date",
    summary: "Gives a random day.",
    takes: Takes::NOTHING,
    params: &[
        Param::required(
            "min",
            Shape::Text,
            "The earliest, in ISO 8601; or `now`, the start of the run.",
        ),
        Param::required(
            "max",
            Shape::Text,
            "The end of the range, itself excluded; or `now`.",
        ),
        SEED,
    ],
    example: Example {
        column: "date",
        params: "min: 1950-01-01, max: 2000-01-01",
        input: "1815-12-10",
        output: "1994-11-18",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (first, last) = moment::range(args, DAY)?;
    let extremes = vec![Value::Date(first), Value::Date(last)];
    let key = args.generator_key();

    let mask = Mask::generator(extremes, move |context| {
        let day = context.draw(&key).between(first.into(), last.into());
        Value::Date(day as i64)
    });
    Some(mask.yielding(Some(CqlType::Date)))
}
