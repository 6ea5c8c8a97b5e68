use super::prelude::*;
use crate::{
    cql::temporal::DAY,
    mask::{
        moment::{self, Format},
        permutation::Permutation,
    },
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
        Param::optional("max", Shape::Text, "The last day, included. A later value stops the run."),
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
const OUTSIDE: MaskError = MaskError::Unfit("a date is outside the `min` and `max` of `imitate_date`");

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let (min, max) = (moment::bound(args, "min"), moment::bound(args, "max"));
    let [min, max] = [min?, max?].map(|bound| bound.map(|millis| millis.div_euclid(DAY)));
    if min.zip(max).is_some_and(|(min, max)| min >= max) {
        return args.refuse("max", "`max` must be after `min`", "give a range of two days or more");
    }
    let is_inside = |edge: &i64| min.is_none_or(|min| *edge > min + 1) && max.is_none_or(|max| *edge < max);
    let inner = ERAS.into_iter().filter(|edge| is_inside(edge) && (min.is_none() || max.is_none()));
    let edges: Vec<i64> =
        [min.unwrap_or(i32::MIN.into())].into_iter().chain(inner).chain([max.unwrap_or(i32::MAX.into()) + 1]).collect();
    let (format, permutation) = (Format::bind(args)?, Permutation::new(args.key()));
    let mask = Mask::transformer(move |value, _| {
        let millis = format.read(&value)?;
        let (day, time) = (millis.div_euclid(DAY), millis.rem_euclid(DAY));
        let era = edges.windows(2).find(|era| (era[0]..era[1]).contains(&day)).ok_or(OUTSIDE)?;
        let moved =
            era[0] + permutation.derange((day - era[0]) as u128, (era[1] - era[0]) as u128, era[0] as u128) as i64;
        // Seconds and milliseconds move apart, so that a value in whole seconds stays so.
        let shift = |part: i64, size: u128, tweak: i64| match part {
            0 => 0,
            _ => 1 + permutation.derange(part as u128 - 1, size - 1, (size << 64) ^ tweak as u128) as i64,
        };
        format.write(
            &value,
            moved * DAY + shift(time / 1000, 86_400, day) * 1000 + shift(time % 1000, 1000, millis.div_euclid(1000)),
        )
    });
    Some(mask.unique(true))
}
