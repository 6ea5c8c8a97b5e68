use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::prelude::*;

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

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let Some(places) = args
        .integer("decimal_places")
        .filter(|places| (0..=18).contains(places))
    else {
        return args.refuse(
            "decimal_places",
            "`decimal_places` is out of range",
            "it is from 0 to 18",
        );
    };
    let units = |name, rounding| {
        args.number(name)?
            .with_scale_round(places, rounding)
            .into_bigint_and_scale()
            .0
            .to_i128()
    };
    let bounds = units("min", RoundingMode::Ceiling).zip(units("max", RoundingMode::Floor));
    let mode = units("mode", RoundingMode::HalfEven);
    let Some((low, high)) = bounds
        .filter(|(low, high)| low <= high && mode.is_none_or(|it| (*low..=*high).contains(&it)))
    else {
        return args.refuse(
            "max",
            "there is no such range",
            "`min`, `mode` and `max` must ascend, with 38 digits at most",
        );
    };
    let number = move |units: i128| match places {
        0 => Value::int(units),
        _ => Value::Decimal(BigDecimal::new(units.into(), places)),
    };
    let key = args.own_key();
    let generate = move |context: &Context<'_>| {
        let mut draw = context.draw(&key);
        let Some(mode) = mode else {
            return number(draw.between(low, high));
        };
        let span = high.abs_diff(low) as f64 + 1.0;
        let (peak, point) = ((mode.abs_diff(low) as f64 + 0.5) / span, draw.fraction());
        let share = if point < peak {
            (point * peak).sqrt()
        } else {
            1.0 - ((1.0 - point) * (1.0 - peak)).sqrt()
        };
        number(
            low.saturating_add_unsigned((share * span) as u128)
                .min(high),
        )
    };
    let extremes = [low, low.saturating_add(1).min(high), high]
        .map(number)
        .into();
    Some(
        Mask::generator(extremes, generate).yielding(Some(if places == 0 {
            CqlType::VarInt
        } else {
            CqlType::Decimal
        })),
    )
}
