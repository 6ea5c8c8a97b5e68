use cassmask_model::cql::temporal::DAY;

use super::prelude::*;
use crate::masks::{
    layout::Layout,
    moment::{self, Format},
    permutation::Permutation,
};

pub const DEFINITION: Definition = Definition {
    name: "imitate_date",
    summary: "Maps a date or timestamp to another, one-to-one. Midnight stays midnight.",
    takes: Takes::DATE,
    params: &[
        Param::optional(
            "min",
            Shape::Text,
            "The earliest day. An earlier value stops the run. Default: values from 1900 to 2099 stay in those years, and others outside.",
        ),
        Param::optional(
            "max",
            Shape::Text,
            "The last day, included. A later value stops the run.",
        ),
        moment::DATE_FORMAT,
        SEED,
    ],
    example: Example {
        column: "date",
        params: "min: 1800-01-01, max: 1899-12-31",
        input: "1815-12-10",
        output: "1851-01-17",
    },
    bind,
};

/// The first days of the years 1, 1900, 2100 and 10000. Without bounds, a date stays between the same two.
const ERAS: [i64; 4] = [-719_162, -25_567, 47_482, 2_932_897];
const BEFORE_MIN: MaskError = MaskError::Unfit("a date is before the `min` of `imitate_date`");
const AFTER_MAX: MaskError = MaskError::Unfit("a date is after the `max` of `imitate_date`");
const NO_DATE: MaskError =
    MaskError::Unfit("a timestamp is more than five million years from 1970, where no date exists");

const NANOS_IN_A_MILLI: i64 = 1_000_000;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (min, max) = (moment::bound(args, "min"), moment::bound(args, "max"));
    let [min, max] = [min?, max?].map(|bound| bound.map(|millis| millis.div_euclid(DAY)));
    if min.zip(max).is_some_and(|(min, max)| min >= max) {
        return args.refuse(
            "max",
            "`max` must be after `min`",
            "give a range of two days or more",
        );
    }
    let is_inside =
        |edge: &i64| min.is_none_or(|min| *edge > min + 1) && max.is_none_or(|max| *edge < max);
    let inner = ERAS
        .into_iter()
        .filter(|edge| is_inside(edge) && (min.is_none() || max.is_none()));
    let edges: Vec<i64> = [min.unwrap_or(i32::MIN.into())]
        .into_iter()
        .chain(inner)
        .chain([max.unwrap_or(i32::MAX.into()) + 1])
        .collect();
    let (format, permutation) = (Format::bind(args)?, Permutation::new(args.key()));
    let mask = Mask::transformer(move |value, _| {
        let original = format.read(&value)?;
        let resolution = original
            .layout
            .as_ref()
            .map_or(NANOS_IN_A_MILLI, Layout::resolution);
        // One instant masks alike in every zone and type. A layout without seconds cannot show that result.
        let offset = if resolution <= 1000 * NANOS_IN_A_MILLI {
            original.offset
        } else {
            0
        };
        let millis = original.local - offset;

        let day = millis.div_euclid(DAY);
        let Some(era) = edges.windows(2).find(|era| (era[0]..era[1]).contains(&day)) else {
            return Err(match (min, max) {
                (Some(min), _) if day < min => BEFORE_MIN,
                (_, Some(max)) if day > max => AFTER_MAX,
                _ => NO_DATE,
            });
        };
        let moved_day = era[0]
            + permutation.derange(
                (day - era[0]) as u128,
                (era[1] - era[0]) as u128,
                era[0] as u128,
            ) as i64;

        let nanos = original.layout.as_ref().map_or(0, |layout| layout.nanos);
        let (time, nanos) = move_time(&permutation, millis, nanos, resolution);
        format.write(&original, moved_day * DAY + time + offset, nanos)
    });
    Some(mask.unique(true))
}

/// The masked time of day in milliseconds, and its nanoseconds below that, in steps of `resolution` nanoseconds.
///
/// Seconds, milliseconds and the rest move apart, so that a value in whole seconds stays so.
fn move_time(permutation: &Permutation, millis: i64, nanos: i64, resolution: i64) -> (i64, i64) {
    let shift = |part: i64, size: i64, unit: i64, tweak: i64| {
        if part == 0 {
            return 0;
        }
        let step = (resolution / unit).max(1);
        let steps = (size / step) as u128;
        let moved = permutation.derange(
            (part / step) as u128 - 1,
            steps - 1,
            (steps << 64) ^ tweak as u128,
        );
        (1 + moved as i64) * step
    };

    let time = millis.rem_euclid(DAY);
    let seconds = shift(
        time / 1000,
        86_400,
        1000 * NANOS_IN_A_MILLI,
        millis.div_euclid(DAY),
    );
    let fraction = shift(time % 1000, 1000, NANOS_IN_A_MILLI, millis.div_euclid(1000));
    (
        seconds * 1000 + fraction,
        shift(nanos, NANOS_IN_A_MILLI, 1, millis),
    )
}
