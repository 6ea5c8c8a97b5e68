//! The mask `from_random_datetime`: draws a second from a range.

use super::prelude::*;
use crate::masks::moment;

pub const DEFINITION: Definition = Definition {
    name: "from_random_datetime",
    summary: "Gives a random moment, in whole seconds. A bound without a zone is in UTC.",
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
        column: "timestamp",
        params: "min: 2020-01-01, max: 2021-01-01",
        input: "2026-03-01T10:00:00Z",
        output: "2020-11-21T15:22:49.000Z",
    },
    bind,
};

const SECOND: i64 = 1000;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (first, last) = moment::range(args, SECOND)?;
    let extremes = vec![timestamp(first), timestamp(last)];
    let key = args.generator_key();

    let mask = Mask::generator(extremes, move |context| {
        let seconds = context.draw(&key).between(first.into(), last.into());
        timestamp(seconds as i64)
    });
    Some(mask.yielding(Some(CqlType::Timestamp)))
}

fn timestamp(seconds: i64) -> Value {
    Value::Timestamp(seconds * SECOND)
}
