//! What the date masks share: reading a date from a value, writing it back in kind, and bounds.

use jiff::{
    civil::{Date, DateTime},
    fmt::strtime,
};

use super::{Args, Mask, MaskError, draw::Draw};
use crate::{
    cql::{
        Value,
        temporal::{self, DAY},
    },
    yaml::{Param, Shape},
};

pub const DATE_FORMAT: Param = Param::optional(
    "date_format",
    Shape::Text,
    "For dates in text: a strftime format like `%d/%m/%Y`. Default: ISO 8601.",
);
pub const FORCE_CHANGE: Param = Param::or("force_change", Shape::Flag, "true", "Never give the original back.");

const NOT_A_DATE: MaskError = MaskError::Unfit("a value is not a date; for dates in text, check `date_format`");
pub const OUT_OF_RANGE: MaskError = MaskError::Unfit("a date is outside the years -9999 to 9999");

pub struct Format(Option<String>);

impl Format {
    pub fn bind(args: &mut Args<'_, '_>) -> Option<Self> {
        let format = Self(args.text("date_format").map(str::to_owned));
        match format.print(0) {
            Ok(_) => Some(format),
            Err(_) => args.refuse("date_format", "`date_format` is no strftime format", "write it like %Y-%m-%d"),
        }
    }

    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// Milliseconds since 1970.
    pub fn read(&self, value: &Value) -> Result<i64, MaskError> {
        match (value, &self.0) {
            (Value::Date(days), _) => Ok(days * DAY),
            (Value::Timestamp(millis), _) => Ok(*millis),
            (_, Some(format)) => {
                let parsed = strtime::parse(format, value.text().trim()).map_err(|_| NOT_A_DATE)?;
                let local = temporal::from_civil(parsed.to_datetime().map_err(|_| NOT_A_DATE)?);
                Ok(local - parsed.offset().map_or(0, |offset| i64::from(offset.seconds()) * 1000))
            }
            // Digits in text could be 20260301 as well as milliseconds.
            (Value::Text(text), None) if text.trim().parse::<i64>().is_ok() => Err(NOT_A_DATE),
            (_, None) => temporal::parse_timestamp(value.text().trim()).map(|(millis, _)| millis).ok_or(NOT_A_DATE),
        }
    }

    pub fn print(&self, millis: i64) -> Result<String, MaskError> {
        let Some(format) = &self.0 else { return Ok(temporal::print_timestamp(millis)) };
        let moment = jiff::Timestamp::from_millisecond(millis).map_err(|_| OUT_OF_RANGE)?;
        strtime::format(format.replace("%f", "%6f"), &moment.to_zoned_datetime(jiff::tz::TimeZone::UTC))
            .map_err(|_| NOT_A_DATE)
    }

    /// The moment, as the same kind of value as `original`.
    pub fn write(&self, original: &Value, millis: i64) -> Result<Value, MaskError> {
        let date = Value::Date(millis.div_euclid(DAY));
        Ok(match original {
            Value::Date(_) => date,
            Value::Timestamp(_) => Value::Timestamp(millis),
            Value::Int(_) if !self.is_given() => Value::int(millis),
            Value::Text(text) if !self.is_given() && !text.contains(':') => Value::Text(date.text().into()),
            _ => Value::Text(self.print(millis)?),
        })
    }
}

pub fn day_of(date: Date) -> i128 {
    (temporal::from_civil(date.into()) / DAY).into()
}

/// A mask that moves a date to the day that `choose` picks. A time of day other than midnight is drawn anew.
pub fn redrawing(
    args: &mut Args<'_, '_>,
    choose: impl Fn(Date, &mut Draw) -> Option<i128> + Send + Sync + 'static,
) -> Option<Mask> {
    let (format, key) = (Format::bind(args)?, args.key());
    Some(Mask::transformer(move |value, context| {
        let millis = format.read(&value)?;
        let moment: DateTime = temporal::to_civil(millis).ok_or(OUT_OF_RANGE)?;
        // By the day, so that a birthday kept as a date here and as a timestamp there still agrees.
        let mut draw = context.draw_from(&key, &Value::Date(millis.div_euclid(DAY)));
        let day = choose(moment.date(), &mut draw).ok_or(OUT_OF_RANGE)? as i64;
        let time = if millis.rem_euclid(DAY) == 0 { 0 } else { draw.below(86_400) as i64 * 1000 };
        format.write(&value, day * DAY + time)
    }))
}

/// A day from `first` to `last`; with `force_change`, not `old`.
pub fn pick_day(draw: &mut Draw, force_change: bool, old: Date, first: i128, last: i128) -> i128 {
    if force_change { draw.other_than(day_of(old), first, last) } else { draw.between(first, last) }
}

/// A bound in milliseconds; `Some(None)` if it is not given.
pub fn bound(args: &mut Args<'_, '_>, param: &str) -> Option<Option<i64>> {
    let Some(text) = args.text(param) else { return Some(None) };
    if ["now", "current_date_time", "current_date"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
        return Some(Some(args.now()));
    }
    match Format(None).read(&Value::Text(text.into())) {
        Ok(millis) => Some(Some(millis)),
        Err(_) => args.refuse(param, format!("`{param}` is not a date"), "write it like 1990-01-31, or `now`"),
    }
}

/// `min` up to but not including `max`, as the first and last whole unit of `unit` milliseconds.
pub fn range(args: &mut Args<'_, '_>, unit: i64) -> Option<(i64, i64)> {
    let (min, max) = (bound(args, "min"), bound(args, "max"));
    let (first, last) = ((min?? + unit - 1).div_euclid(unit), max??.div_euclid(unit) - 1);
    if first > last {
        return args.refuse("max", "`max` must be after `min`", "`max` itself is never given");
    }
    Some((first, last))
}
