//! The mask `imitate_date`: permutes days, and the times within each day.

use cassmask_model::cql::temporal::DAY;

use super::prelude::*;
use crate::masks::{
    layout::Layout,
    moment::{self, Bounds, Format},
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
            "The earliest day. An earlier value stops the run. Default: values from 1900 to 2099 \
             stay in those years, and others outside.",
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

/// The first days of the years 1, 1900, 2100 and 10000. Without bounds, a date stays between the
/// same two.
const ERAS: [i64; 4] = [-719_162, -25_567, 47_482, 2_932_897];
const BEFORE_MIN: MaskError = MaskError::Unfit("a date is before the `min` of `imitate_date`");
const AFTER_MAX: MaskError = MaskError::Unfit("a date is after the `max` of `imitate_date`");
const NO_DATE: MaskError =
    MaskError::Unfit("a timestamp is more than five million years from 1970, where no date exists");

const NANOS_IN_A_MILLI: i64 = 1_000_000;

const NANOS_IN_A_SECOND: i64 = 1000 * NANOS_IN_A_MILLI;

struct Imitation {
    format: Format,
    permutation: Permutation,
    first_day: Option<i64>,
    last_day: Option<i64>,
    /// Ascending days. A day is permuted within the era between two neighbouring edges.
    edges: Vec<i64>,
}

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let bounds = Bounds::bind(args)?;
    let first_day = bounds.min.map(|millis| millis.div_euclid(DAY));
    let last_day = bounds.max.map(|millis| millis.div_euclid(DAY));
    if first_day
        .zip(last_day)
        .is_some_and(|(first, last)| first >= last)
    {
        return args.refuse(
            "max",
            "`max` must be after `min`",
            "give a range of two days or more",
        );
    }

    let imitation = Imitation {
        format: Format::bind(args)?,
        permutation: Permutation::new(args.key()),
        first_day,
        last_day,
        edges: era_edges(first_day, last_day),
    };
    let mask = Mask::transformer(move |value, _| imitation.apply(&value));
    Some(mask.with_one_to_one(true))
}

/// Two bounds make one era. Otherwise `ERAS` divide the range, where each part keeps two days or
/// more.
fn era_edges(first_day: Option<i64>, last_day: Option<i64>) -> Vec<i64> {
    let mut edges = vec![first_day.unwrap_or(i32::MIN.into())];

    if first_day.is_none() || last_day.is_none() {
        for edge in ERAS {
            let is_after_first = first_day.is_none_or(|first| edge > first + 1);
            let is_before_last = last_day.is_none_or(|last| edge < last);
            if is_after_first && is_before_last {
                edges.push(edge);
            }
        }
    }

    edges.push(last_day.unwrap_or(i32::MAX.into()) + 1);
    edges
}

impl Imitation {
    fn apply(&self, value: &Value) -> Result<Value, MaskError> {
        let original = self.format.read(value)?;
        let layout = original.layout.as_ref();
        let resolution = layout.map_or(NANOS_IN_A_MILLI, Layout::resolution);
        let nanos = layout.map_or(0, |layout| layout.nanos);

        // One instant masks alike in every zone and type. A layout without seconds cannot show that
        // result.
        let offset = if resolution <= NANOS_IN_A_SECOND {
            original.offset
        } else {
            0
        };
        let millis = original.local - offset;

        let day = self.move_day(millis.div_euclid(DAY))?;
        let (time, nanos) = self.move_time(millis, nanos, resolution);
        self.format
            .write(&original, day * DAY + time + offset, nanos)
    }

    fn move_day(&self, day: i64) -> Result<i64, MaskError> {
        let mut eras = self.edges.windows(2).map(|pair| pair[0]..pair[1]);
        let Some(era) = eras.find(|era| era.contains(&day)) else {
            return Err(match (self.first_day, self.last_day) {
                (Some(first), _) if day < first => BEFORE_MIN,
                (_, Some(last)) if day > last => AFTER_MAX,
                _ => NO_DATE,
            });
        };

        let place = (day - era.start) as u128;
        let size = (era.end - era.start) as u128;
        let moved = self.permutation.derange(place, size, era.start as u128);
        Ok(era.start + moved as i64)
    }

    /// The masked time of day in milliseconds, and its nanoseconds below that, in steps of
    /// `resolution` nanoseconds.
    ///
    /// Seconds, milliseconds and the rest move apart, so that a value in whole seconds stays so.
    fn move_time(&self, millis: i64, nanos: i64, resolution: i64) -> (i64, i64) {
        let time = millis.rem_euclid(DAY);

        let day = millis.div_euclid(DAY);
        let seconds = self.move_part(time / 1000, 86_400, resolution / NANOS_IN_A_SECOND, day);

        let second = millis.div_euclid(1000);
        let fraction = self.move_part(time % 1000, 1000, resolution / NANOS_IN_A_MILLI, second);

        let nanos = self.move_part(nanos, NANOS_IN_A_MILLI, resolution, millis);
        (seconds * 1000 + fraction, nanos)
    }

    /// Permutes the multiples of `step` below `size`, and leaves zero as it is.
    fn move_part(&self, part: i64, size: i64, step: i64, tweak: i64) -> i64 {
        if part == 0 {
            return 0;
        }

        let step = step.max(1);
        let steps = (size / step) as u128;
        let place = (part / step) as u128 - 1;
        let tweak = (steps << 64) ^ tweak as u128;

        let moved = self.permutation.derange(place, steps - 1, tweak);
        (1 + moved as i64) * step
    }
}
