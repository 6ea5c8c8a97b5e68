use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::prelude::*;
use crate::masks::moment;

pub const DEFINITION: Definition = Definition {
    name: "numeric_bucket",
    summary: "Gives another number from the same bucket, with as many decimal places.",
    takes: Takes::TEXT_OR_NUMBER,
    params: &[
        Param::required(
            "buckets",
            Shape::Any,
            "The lower bounds, ascending. Below the first and above the last lies one more bucket, as wide as its neighbour.",
        ),
        Param::optional(
            "max",
            Shape::Number,
            "The greatest number to give in the last bucket.",
        ),
        Param::optional("scale_to", Shape::Number, "Give only multiples of this."),
        moment::FORCE_CHANGE,
        SEED,
    ],
    example: Example {
        column: "int",
        params: "buckets: [0, 18, 40, 65], max: 99",
        input: "36",
        output: "25",
    },
    bind,
};

/// Numbers are worked on as billionths.
const PLACES: i64 = 9;
const ONE: i128 = 1_000_000_000;
const NOT_A_NUMBER: MaskError =
    MaskError::Unfit("`numeric_bucket` met a value that is no number below 10^27");

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let bounds = args
        .items("buckets")
        .iter()
        .map(|bound| constant(bound).number().as_ref().and_then(nanos));
    let mut bounds: Vec<i128> = bounds.collect::<Option<_>>().unwrap_or_default();
    let max = args.number("max").as_ref().and_then(nanos);
    let end = match (max, bounds.as_slice()) {
        (Some(max), [_, ..]) => Some(max + 1),
        (None, [.., before, last]) => Some(2 * last - before),
        _ => None,
    };
    bounds.extend(end);
    let step = args
        .number("scale_to")
        .map(|step| (nanos(&step).unwrap_or(0), step.fractional_digit_count()));
    if end.is_none()
        || !bounds.is_sorted_by(|a, b| a < b)
        || step.is_some_and(|(step, _)| step <= 0)
    {
        let hint =
            "give two or more ascending numbers, or one and `max`; `scale_to` must be above 0";
        return args.refuse("buckets", "these are no buckets", hint);
    }
    let first_integer = |bound: i128| (bound + ONE - 1).div_euclid(ONE);
    let has_one_integer =
        |bucket: &[i128]| first_integer(bucket[1]) - first_integer(bucket[0]) <= 1;
    if step.is_none()
        && args.input.as_ref().is_some_and(CqlType::is_integer)
        && bounds.windows(2).all(has_one_integer)
    {
        return args.refuse_idle(
            "buckets",
            "no bucket has two integers in it",
            "make the buckets wider",
        );
    }

    let (key, force_change) = (args.key(), args.flag("force_change"));
    let extremes = [bounds[0], bounds[bounds.len() - 1] - 1]
        .map(|bound| Value::int(bound / ONE))
        .into();
    let mask = Mask::transformer(move |value, context| {
        let number = value.number().ok_or(NOT_A_NUMBER)?;
        let old = nanos(&number).ok_or(NOT_A_NUMBER)?;
        let (low, end) = match bounds
            .partition_point(|bound| *bound <= old)
            .min(bounds.len() - 1)
        {
            // Never from above zero to below it.
            0 => (
                (2 * bounds[0] - bounds[1]).max(if old >= 0 { 0 } else { i128::MIN }),
                bounds[0],
            ),
            above => (bounds[above - 1], bounds[above]),
        };
        let places = step
            .map_or(number.fractional_digit_count(), |(_, places)| places)
            .clamp(0, PLACES);
        let step = step.map_or(10i128.pow((PLACES - places) as u32), |(step, _)| step);
        let first = (low + step - 1).div_euclid(step);
        let last = (end - 1).div_euclid(step).max(first);
        let mut draw = context.draw_from(&key, &value);
        let new = if force_change {
            draw.other_than(old.div_euclid(step), first, last)
        } else {
            draw.between(first, last)
        };
        Ok(Value::Decimal(
            BigDecimal::new((new * step).into(), PLACES).with_scale(places),
        ))
    });
    Some(Mask { extremes, ..mask })
}

fn nanos(number: &BigDecimal) -> Option<i128> {
    let nanos = number
        .with_scale_round(PLACES, RoundingMode::Floor)
        .into_bigint_and_scale()
        .0
        .to_i128();
    nanos.filter(|nanos| nanos.unsigned_abs() < 1 << 120)
}
