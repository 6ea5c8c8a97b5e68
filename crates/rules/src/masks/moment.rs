//! What the date masks share: reading a date from a value, writing it back in kind, and bounds.

use cassmask_model::{
    Finding,
    cql::{
        Value,
        temporal::{self, DAY},
    },
};
use jiff::{
    Timestamp,
    civil::Date,
    fmt::strtime,
    tz::{Offset, TimeZone},
};

use super::{Args, Mask, MaskError, draw::Draw, layout::Layout};
use crate::yaml::{Param, Shape};

pub const DATE_FORMAT: Param = Param::optional(
    "date_format",
    Shape::Text,
    "For dates in text: a strftime format like `%d/%m/%Y`. Default: ISO 8601 and the like, year \
     first. Each value keeps its own layout and offset.",
);
pub const FORCE_CHANGE: Param = Param::or(
    "force_change",
    Shape::Flag,
    "true",
    "Never give the original back.",
);

const NOT_A_DATE: MaskError =
    MaskError::Unfit("a value is not a date; for dates in text, check `date_format`");
pub const OUT_OF_RANGE: MaskError = MaskError::Unfit("a date is outside the years -9999 to 9999");

const UNWRITABLE: MaskError =
    MaskError::Unfit("a masked date has a year that the layout of its text cannot show");

/// A date or timestamp, as it was read from a value.
pub struct Moment<'a> {
    /// The time on the clock of the value's own zone, in milliseconds since 1970.
    pub local: i64,
    /// That zone's offset from UTC, in milliseconds.
    pub offset: i64,
    /// For text without a `date_format`.
    pub layout: Option<Layout<'a>>,
    original: &'a Value,
}

impl Moment<'_> {
    /// Milliseconds since 1970 in UTC.
    pub fn instant(&self) -> i64 {
        self.local - self.offset
    }
}

/// A mask's `date_format`, if it has one.
pub struct Format(Option<String>);

impl Format {
    pub fn bind(args: &mut Args<'_, '_>) -> Option<Self> {
        let format = Self(args.text("date_format").map(str::to_owned));
        match format.print(0, 0) {
            Ok(_) => Some(format),
            Err(_) => args.refuse(
                "date_format",
                "`date_format` is no strftime format",
                "write it like %Y-%m-%d",
            ),
        }
    }

    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    pub fn read<'a>(&self, value: &'a Value) -> Result<Moment<'a>, MaskError> {
        let mut moment = Moment {
            local: 0,
            offset: 0,
            layout: None,
            original: value,
        };

        match (value, &self.0) {
            (Value::Date(days), _) => moment.local = days * DAY,
            (Value::Timestamp(millis), _) => moment.local = *millis,
            (_, Some(format)) => {
                let parsed = strtime::parse(format, value.text().trim()).map_err(|_| NOT_A_DATE)?;
                let civil = parsed.to_datetime().map_err(|_| NOT_A_DATE)?;
                moment.local = temporal::from_civil(civil);
                if let Some(offset) = parsed.offset() {
                    moment.offset = i64::from(offset.seconds()) * 1000;
                }
            }
            (Value::Text(text), None) => {
                let layout = Layout::read(text).ok_or(NOT_A_DATE)?;
                moment.local = layout.local;
                moment.offset = layout.offset;
                moment.layout = Some(layout);
            }
            (Value::Int(_), None) => {
                moment.local = value.text().parse().map_err(|_| OUT_OF_RANGE)?
            }
            (_, None) => moment.local = value.text().parse().map_err(|_| NOT_A_DATE)?,
        }
        Ok(moment)
    }

    /// A local time and its offset, both in milliseconds, as text.
    pub fn print(&self, local: i64, offset: i64) -> Result<String, MaskError> {
        let Some(format) = &self.0 else {
            return Ok(temporal::print_timestamp(local - offset));
        };

        let instant = Timestamp::from_millisecond(local - offset).map_err(|_| OUT_OF_RANGE)?;
        let offset = Offset::from_seconds((offset / 1000) as i32).map_err(|_| OUT_OF_RANGE)?;
        let zoned = instant.to_zoned_datetime(TimeZone::fixed(offset));

        // `%f` always gives six digits, as it does in Python.
        let format = format.replace("%f", "%6f");
        strtime::format(format, &zoned).map_err(|_| NOT_A_DATE)
    }

    /// Another local time in the kind, layout and zone of `like`. `nanos` is its part below a
    /// millisecond.
    pub fn write(&self, like: &Moment<'_>, local: i64, nanos: i64) -> Result<Value, MaskError> {
        Ok(match (like.original, &like.layout) {
            (Value::Date(_), _) => Value::Date(local.div_euclid(DAY)),
            (Value::Timestamp(_), _) => Value::Timestamp(local),
            (Value::Int(_), _) if !self.is_given() => Value::int(local),
            (_, Some(layout)) => Value::Text(layout.write(local, nanos).ok_or(UNWRITABLE)?),
            (_, None) => Value::Text(self.print(local, like.offset)?),
        })
    }
}

pub fn day_of(date: Date) -> i128 {
    (temporal::from_civil(date.into()) / DAY).into()
}

/// A mask that moves a date to the day that `choose` picks. A time of day other than midnight is
/// drawn anew.
pub fn redrawing(
    args: &mut Args<'_, '_>,
    choose: impl Fn(Date, &mut Draw) -> Option<i128> + Send + Sync + 'static,
) -> Option<Mask> {
    let format = Format::bind(args)?;
    let key = args.key();

    Some(Mask::transformer(move |value, context| {
        // The day and year that a reader sees are those of the value's own zone.
        let original = format.read(&value)?;
        let civil = temporal::to_civil(original.local).ok_or(OUT_OF_RANGE)?;

        // The day alone decides, so that a birthday kept as a date here and as a timestamp there
        // still agrees.
        let old_day = Value::Date(original.local.div_euclid(DAY));
        let mut draw = context.draw_from(&key, &old_day);
        let day = choose(civil.date(), &mut draw).ok_or(OUT_OF_RANGE)? as i64;

        let is_midnight = original.local.rem_euclid(DAY) == 0;
        let seconds = if is_midnight {
            0
        } else {
            draw.below(86_400) as i64
        };
        format.write(&original, day * DAY + seconds * 1000, 0)
    }))
}

/// A day from `first` to `last`; with `force_change`, not `old`.
pub fn pick_day(draw: &mut Draw, force_change: bool, old: Date, first: i128, last: i128) -> i128 {
    if force_change {
        draw.other_than(day_of(old), first, last)
    } else {
        draw.between(first, last)
    }
}

/// The parameters `min` and `max` in milliseconds since 1970, as far as they are given.
pub struct Bounds {
    pub min: Option<i64>,
    pub max: Option<i64>,
}

impl Bounds {
    pub fn bind(args: &mut Args<'_, '_>) -> Option<Self> {
        // Both are read before either fails, so that both mistakes are reported.
        let min = read_bound(args, "min");
        let max = read_bound(args, "max");
        let min = args.binder.accept(min);
        let max = args.binder.accept(max);
        Some(Self {
            min: min?,
            max: max?,
        })
    }
}

fn read_bound(args: &Args<'_, '_>, param: &str) -> Result<Option<i64>, Finding> {
    let Some(text) = args.text(param) else {
        return Ok(None);
    };

    let words_for_now = ["now", "current_date_time", "current_date"];
    if words_for_now
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text))
    {
        return Ok(Some(args.now()));
    }

    match Format(None).read(&Value::Text(text.into())) {
        Ok(moment) => Ok(Some(moment.instant())),
        Err(_) => {
            let finding = args.place(param).error(format!("`{param}` is not a date"));
            Err(finding.hint("write it like 1990-01-31, or `now`"))
        }
    }
}

/// `min` up to but not including `max`, as the first and last whole unit of `unit` milliseconds.
pub fn range(args: &mut Args<'_, '_>, unit: i64) -> Option<(i64, i64)> {
    let bounds = Bounds::bind(args)?;
    let first = (bounds.min? + unit - 1).div_euclid(unit);
    let last = bounds.max?.div_euclid(unit) - 1;

    if first > last {
        return args.refuse(
            "max",
            "`max` must be after `min`",
            "`max` itself is never given",
        );
    }
    Some((first, last))
}
