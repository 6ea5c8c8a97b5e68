//! The mask `from_random_number`: draws a number, evenly or around a peak.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::prelude::*;
use crate::masks::draw::Draw;

pub const DEFINITION: Definition = Definition {
    name: "from_random_number",
    summary: "Gives a random number.",
    takes: Takes::NOTHING,
    params: &[
        Param::required("max", Shape::Number, "The greatest value, included."),
        Param::or("min", Shape::Number, "0", "The least value."),
        Param::or("decimal_places", Shape::Integer, "0", "From 0 to 18."),
        Param::optional(
            "mode",
            Shape::Number,
            "The peak of a triangular distribution. Default: all values are equally likely.",
        ),
        SEED,
    ],
    example: Example {
        column: "decimal",
        params: "min: 10, max: 99, decimal_places: 2",
        input: "1815.12",
        output: "90.54",
    },
    bind,
};

/// The numbers to draw from, counted in units of the last decimal place.
struct Distribution {
    low: i128,
    high: i128,
    mode: Option<i128>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let Some(places @ 0..=18) = args.integer("decimal_places") else {
        return args.refuse(
            "decimal_places",
            "`decimal_places` is out of range",
            "it is from 0 to 18",
        );
    };
    let Some(distribution) = Distribution::read(args, places) else {
        return args.refuse(
            "max",
            "there is no such range",
            "`min`, `mode` and `max` must ascend, with 38 digits at most",
        );
    };

    // The second number has a fraction even where both bounds are whole.
    let Distribution { low, high, .. } = distribution;
    let second = low.saturating_add(1).min(high);
    let extremes = [low, second, high].map(|units| number(units, places));

    let ty = if places == 0 {
        CqlType::VarInt
    } else {
        CqlType::Decimal
    };
    let key = args.generator_key();

    let mask = Mask::generator(extremes.into(), move |context| {
        let units = distribution.sample(&mut context.draw(&key));
        number(units, places)
    });
    Some(mask.yielding(Some(ty)))
}

fn number(units: i128, places: i64) -> Value {
    if places == 0 {
        Value::int(units)
    } else {
        Value::Decimal(BigDecimal::new(units.into(), places))
    }
}

impl Distribution {
    fn read(args: &Args<'_, '_>, places: i64) -> Option<Self> {
        let units = |param, rounding| {
            let rounded = args.number(param)?.with_scale_round(places, rounding);
            let (units, _) = rounded.into_bigint_and_scale();
            units.to_i128()
        };
        let low = units("min", RoundingMode::Ceiling)?;
        let high = units("max", RoundingMode::Floor)?;
        let mode = units("mode", RoundingMode::HalfEven);

        let ascends = low <= high && mode.is_none_or(|mode| (low..=high).contains(&mode));
        ascends.then_some(Self { low, high, mode })
    }

    fn sample(&self, draw: &mut Draw) -> i128 {
        let Some(mode) = self.mode else {
            return draw.between(self.low, self.high);
        };

        // This inverts the triangular distribution's cumulative function, on a scale from 0 to 1.
        let span = self.high.abs_diff(self.low) as f64 + 1.0;
        let peak = (mode.abs_diff(self.low) as f64 + 0.5) / span;
        let point = draw.fraction();
        let share = if point < peak {
            (point * peak).sqrt()
        } else {
            1.0 - ((1.0 - point) * (1.0 - peak)).sqrt()
        };

        let distance = (share * span) as u128;
        self.low.saturating_add_unsigned(distance).min(self.high)
    }
}
