//! Reads what a relation compares with: a constant, or a time that functions work out.

use jiff::Span;

use super::{
    cursor::Cursor,
    tokens::{Kind, unquoted},
};
use crate::{
    Finding,
    cql::{CqlType, Value, duration, nested, temporal},
};

/// From the start of the Gregorian calendar to 1970, in milliseconds.
const UUID_EPOCH_MILLIS: i64 = 12_219_292_800_000;
const TICKS_PER_MILLISECOND: i64 = 10_000;
const MAX_DEPTH: usize = 8;

pub enum Term {
    Null,
    Value(Vec<u8>),
}

/// `now` is in milliseconds.
pub fn read(cursor: &mut Cursor<'_>, ty: &CqlType, now: i64) -> Result<Term, Finding> {
    let place = *cursor;
    let invalid = || place.error(format!("this is no valid {ty}"));

    if cursor.accept("NULL") {
        return Ok(Term::Null);
    }
    if let CqlType::Tuple(types) = ty {
        let parts = read_tuple(cursor, types, now)?;
        return nested::join(ty, &parts)
            .map(Term::Value)
            .map_err(|_| invalid());
    }

    let bytes = if *ty == CqlType::TimeUuid && cursor.next.is_any(&["minTimeuuid", "maxTimeuuid"]) {
        let is_least = cursor.advance().is("minTimeuuid");
        cursor.expect("(")?;
        let millis = read_time(cursor, &CqlType::Timestamp, now, 0)?;
        cursor.expect(")")?;
        bounding_timeuuid(millis, is_least)
    } else if matches!(ty, CqlType::Timestamp | CqlType::Date) {
        let millis = read_time(cursor, ty, now, 0)?;
        Value::Timestamp(millis).encode(ty).ok().flatten()
    } else if ty.is_nested() {
        let literal = Value::parse(ty, read_brackets(cursor)?);
        literal.and_then(|value| value.encode(ty)).ok().flatten()
    } else {
        read_scalar(cursor, ty)?
    };
    bytes.map(Term::Value).ok_or_else(invalid)
}

fn read_tuple(
    cursor: &mut Cursor<'_>,
    types: &[CqlType],
    now: i64,
) -> Result<Vec<Option<Vec<u8>>>, Finding> {
    cursor.expect("(")?;

    let mut parts = Vec::new();
    for ty in types {
        if !parts.is_empty() {
            cursor.expect(",")?;
        }
        parts.push(match read(cursor, ty, now)? {
            Term::Value(bytes) => Some(bytes),
            Term::Null => None,
        });
    }
    cursor.expect(")")?;
    Ok(parts)
}

/// None if the constant is not of the type.
fn read_scalar(cursor: &mut Cursor<'_>, ty: &CqlType) -> Result<Option<Vec<u8>>, Finding> {
    let is_quoted = cursor.next.kind == Kind::Text;
    let constant = read_constant(cursor)?;

    let needs_quotes = ty.is_text() || *ty == CqlType::Inet;
    if is_quoted != needs_quotes && *ty != CqlType::Time {
        return Ok(None);
    }
    let value = Value::parse(ty, &constant).and_then(|value| value.encode(ty));
    Ok(value.ok().flatten())
}

fn read_constant(cursor: &mut Cursor<'_>) -> Result<String, Finding> {
    let place = *cursor;
    let constant = cursor.constant()?;
    if cursor.next.is("(") {
        return Err(place.error(format!("the function {constant} cannot be used here")));
    }
    Ok(unquoted(constant))
}

/// The text of a collection's or a UDT's literal.
fn read_brackets<'a>(cursor: &mut Cursor<'a>) -> Result<&'a str, Finding> {
    let first = cursor.next;
    if !first.is_any(&["[", "{"]) {
        return Err(cursor.expected("`[` or `{`"));
    }

    let mut depth = 0_usize;
    loop {
        if matches!(cursor.next.kind, Kind::End | Kind::Unclosed) {
            return Err(cursor.expected("a closing bracket"));
        }

        let token = cursor.advance();
        if token.is_any(&["[", "{"]) {
            depth += 1;
        } else if token.is_any(&["]", "}"]) {
            depth -= 1;
        }
        if depth == 0 {
            return Ok(cursor.text_since(first));
        }
    }
}

/// A timestamp or a date, with durations added or taken off, in milliseconds.
fn read_time(
    cursor: &mut Cursor<'_>,
    ty: &CqlType,
    now: i64,
    depth: usize,
) -> Result<i64, Finding> {
    if depth > MAX_DEPTH {
        return Err(cursor.error("the functions are nested too deeply"));
    }
    let mut millis = read_moment(cursor, ty, now, depth)?;

    while cursor.next.is_any(&["+", "-"]) {
        let is_later = cursor.advance().is("+");
        let place = *cursor;
        let moved = duration::fields(cursor.advance().source)
            .and_then(|fields| move_by(millis, fields, is_later));
        millis = moved.ok_or_else(|| place.expected("a duration such as 30d"))?;
    }
    Ok(millis)
}

fn read_moment(
    cursor: &mut Cursor<'_>,
    ty: &CqlType,
    now: i64,
    depth: usize,
) -> Result<i64, Finding> {
    let start_of_day = |millis: i64| millis - millis.rem_euclid(temporal::DAY);
    let (current, conversion, other_type) = if *ty == CqlType::Date {
        ("currentDate ( )", "toDate (", CqlType::Timestamp)
    } else {
        ("currentTimestamp ( )", "toTimestamp (", CqlType::Date)
    };

    let millis = if cursor.accept(current) {
        now
    } else if cursor.accept(conversion) {
        let argument = if cursor.accept("now ( )") {
            now
        } else {
            read_time(cursor, &other_type, now, depth + 1)?
        };
        cursor.expect(")")?;
        argument
    } else {
        read_written_moment(cursor, ty)?
    };

    if *ty == CqlType::Date {
        Ok(start_of_day(millis))
    } else {
        Ok(millis)
    }
}

fn read_written_moment(cursor: &mut Cursor<'_>, ty: &CqlType) -> Result<i64, Finding> {
    let place = *cursor;
    let text = read_constant(cursor)?;
    let invalid = || place.error(format!("this is no valid {ty}"));

    if *ty == CqlType::Date {
        let days = temporal::parse_date(&text).ok_or_else(invalid)?;
        return Ok(days * temporal::DAY);
    }
    if let Some(millis) = temporal::parse_timestamp_before_zone(&text) {
        return Ok(millis);
    }

    match temporal::parse_timestamp(&text).ok_or_else(invalid)? {
        (millis, true) => Ok(millis),
        (_, false) => Err(place
            .error(
                "a node reads a timestamp without a zone in its own, which a backup does not show",
            )
            .hint("write the zone, as in '2024-01-31 00:00:00+0000'")),
    }
}

/// As the server does, this moves by months first, and in UTC.
fn move_by(millis: i64, [months, days, nanos]: [i64; 3], is_later: bool) -> Option<i64> {
    let sign = if is_later { 1 } else { -1 };
    let months = Span::new().try_months(sign * months).ok()?;
    let in_month = temporal::to_civil(millis)?.checked_add(months).ok()?;

    let rest = days * temporal::DAY + nanos / 1_000_000;
    temporal::from_civil(in_month).checked_add(sign * rest)
}

/// The least or the greatest timeuuid of a millisecond. The last eight bytes sort as signed ones.
fn bounding_timeuuid(millis: i64, is_least: bool) -> Option<Vec<u8>> {
    let (ticks_in, last_byte) = if is_least {
        (0, 0x80)
    } else {
        (TICKS_PER_MILLISECOND - 1, 0x7f)
    };
    let since_epoch = millis.checked_add(UUID_EPOCH_MILLIS)?;
    let ticks = since_epoch
        .checked_mul(TICKS_PER_MILLISECOND)?
        .checked_add(ticks_in)?;

    let id = uuid::Builder::from_gregorian_timestamp(ticks.try_into().ok()?, 0, &[0; 6]);
    let mut bytes = id.into_uuid().into_bytes();
    bytes[8..].fill(last_byte);
    Some(bytes.into())
}
