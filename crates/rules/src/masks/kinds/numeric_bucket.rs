//! The mask `numeric_bucket`: draws another number from the same range.

use std::ops::Range;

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
            "The lower bounds, ascending. Below the first and above the last lies one more \
             bucket, as wide as its neighbour.",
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

/// The distance between the numbers that may be drawn.
#[derive(Clone, Copy)]
struct Step {
    billionths: i128,
    /// The decimal places of the result.
    places: i64,
}

struct Buckets {
    /// The lower bounds in billionths, and then the end of the last bucket. There are two or more.
    bounds: Vec<i128>,
    scale_to: Option<Step>,
    force_change: bool,
    key: [u8; 32],
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    if args
        .number("max")
        .is_some_and(|max| billionths(&max).is_none())
    {
        let message = "`max` is beyond the limit of 10^27";
        return args.refuse("max", message, "give a smaller one, or remove it");
    }

    let Some(buckets) = Buckets::read(args) else {
        let hint =
            "give two or more ascending numbers, or one and `max`; `scale_to` must be above 0";
        return args.refuse("buckets", "these are no buckets", hint);
    };
    if buckets.scale_to.is_none()
        && args.input_is(CqlType::is_integer)
        && !buckets.any_has_two_integers()
    {
        return args.refuse_idle(
            "buckets",
            "no bucket has two integers in it",
            "make the buckets wider",
        );
    }

    let least = buckets.bounds[0];
    let greatest = buckets.bounds[buckets.bounds.len() - 1] - 1;
    let extremes = vec![Value::int(least / ONE), Value::int(greatest / ONE)];

    let mask = Mask::transformer(move |value, context| buckets.apply(&value, context));
    Some(mask.with_extremes(extremes))
}

impl Buckets {
    fn read(args: &Args<'_, '_>) -> Option<Self> {
        let mut bounds = Vec::new();
        for node in args.items("buckets") {
            let bound = constant(node).number()?;
            bounds.push(billionths(&bound)?);
        }

        let max = args.number("max").as_ref().and_then(billionths);
        let end = match (max, bounds.as_slice()) {
            (Some(max), [_, ..]) => max + 1,
            (None, [.., before, last]) => 2 * last - before,
            _ => return None,
        };
        bounds.push(end);
        if !bounds.is_sorted_by(|lower, higher| lower < higher) {
            return None;
        }

        let scale_to = match args.number("scale_to") {
            Some(multiple) => Some(Step::multiples_of(&multiple)?),
            None => None,
        };
        Some(Self {
            bounds,
            scale_to,
            force_change: args.flag("force_change"),
            key: args.key(),
        })
    }

    fn any_has_two_integers(&self) -> bool {
        self.bounds
            .windows(2)
            .any(|bucket| divide_up(bucket[1], ONE) - divide_up(bucket[0], ONE) > 1)
    }

    fn apply(&self, value: &Value, context: &Context<'_>) -> Result<Value, MaskError> {
        let number = value.number().ok_or(NOT_A_NUMBER)?;
        let old = billionths(&number).ok_or(NOT_A_NUMBER)?;
        let bucket = self.bucket_of(old);

        // From here on numbers are counted in steps.
        let step = self
            .scale_to
            .unwrap_or_else(|| Step::last_place_of(&number));
        let first = divide_up(bucket.start, step.billionths);
        let last = (bucket.end - 1).div_euclid(step.billionths).max(first);

        let mut draw = context.draw_from(&self.key, value);
        let drawn = if self.force_change {
            draw.other_than(old.div_euclid(step.billionths), first, last)
        } else {
            draw.between(first, last)
        };

        let new = BigDecimal::new((drawn * step.billionths).into(), PLACES);
        Ok(Value::Decimal(new.with_scale(step.places)))
    }

    fn bucket_of(&self, number: i128) -> Range<i128> {
        let bounds = &self.bounds;
        let above = bounds
            .partition_point(|bound| *bound <= number)
            .min(bounds.len() - 1);
        if above > 0 {
            return bounds[above - 1]..bounds[above];
        }

        // The bucket below the first is as wide as the first, but takes no number from zero up
        // below zero.
        let start = 2 * bounds[0] - bounds[1];
        if number >= 0 {
            start.max(0)..bounds[0]
        } else {
            start..bounds[0]
        }
    }
}

impl Step {
    /// None unless the number is above zero.
    fn multiples_of(number: &BigDecimal) -> Option<Self> {
        let billionths = billionths(number).filter(|billionths| *billionths > 0)?;
        Some(Self {
            billionths,
            places: places_of(number),
        })
    }

    fn last_place_of(number: &BigDecimal) -> Self {
        let places = places_of(number);
        Self {
            billionths: 10i128.pow((PLACES - places) as u32),
            places,
        }
    }
}

fn places_of(number: &BigDecimal) -> i64 {
    number.fractional_digit_count().clamp(0, PLACES)
}

fn divide_up(number: i128, divisor: i128) -> i128 {
    (number + divisor - 1).div_euclid(divisor)
}

/// None for a number so large that arithmetic on it could overflow.
fn billionths(number: &BigDecimal) -> Option<i128> {
    let rounded = number.with_scale_round(PLACES, RoundingMode::Floor);
    let (units, _) = rounded.into_bigint_and_scale();
    units
        .to_i128()
        .filter(|units| units.unsigned_abs() < 1 << 120)
}
