use std::{borrow::Cow, fmt, net::IpAddr};

use bigdecimal::{BigDecimal, ToPrimitive, num_bigint::BigInt};
use uuid::Uuid;

use super::{CqlType, literal, nested, span, temporal};

/// Past this, printing or rounding a decimal could take all memory.
const MAX_PLAIN_SCALE: u64 = 1000;

/// The time to read a number grows with the square of its length.
const MAX_DIGITS: usize = 100_000;

/// A decoded cell, or a part of one.
#[derive(Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(BigInt),
    Decimal(BigDecimal),
    Float(f64),
    /// Also a duration, and the zero-length value that most types allow.
    Text(String),
    Blob(Vec<u8>),
    Uuid(Uuid),
    Inet(IpAddr),
    /// Days since 1970.
    Date(i64),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Milliseconds since 1970.
    Timestamp(i64),
    /// An object or array, as JSON text.
    Json(String),
    /// A collection, tuple, UDT or vector, still serialised. Its elements need not be in order.
    Nested(CqlType, Vec<u8>),
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Value(..)")
    }
}

/// Why a value and a type do not go together. It never quotes the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("not a valid {0}")]
    Invalid(CqlType),
    #[error("out of range for {0}")]
    OutOfRange(CqlType),
    #[error("a timestamp without a zone: add Z or an offset like +02:00")]
    NoZone,
    #[error("a {0} with two equal elements or keys")]
    Duplicate(CqlType),
    #[error("a {0} with a null in it")]
    NullElement(CqlType),
}

impl Value {
    pub fn int(number: impl Into<BigInt>) -> Self {
        Self::Int(number.into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Null or zero-length: there is nothing in it to hide.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Text(text) => text.is_empty(),
            Self::Blob(bytes) => bytes.is_empty(),
            other => other.is_null(),
        }
    }

    pub fn decode(ty: &CqlType, bytes: Option<&[u8]>) -> Result<Self, ValueError> {
        let Some(bytes) = bytes else {
            return Ok(Self::Null);
        };
        if bytes.is_empty() && *ty != CqlType::Blob {
            return Ok(Self::Text(String::new()));
        }
        decode(ty, bytes).ok_or_else(|| ValueError::Invalid(ty.clone()))
    }

    /// The value as `ty` stores it; none for null.
    pub fn encode(&self, ty: &CqlType) -> Result<Option<Vec<u8>>, ValueError> {
        use CqlType as T;
        let invalid = || ValueError::Invalid(ty.clone());
        let out_of_range = || ValueError::OutOfRange(ty.clone());
        Ok(Some(match (self, ty) {
            (Self::Null, _) => return Ok(None),
            (Self::Text(text), _) if text.is_empty() && ty.allows_empty() => Vec::new(),
            (Self::Blob(bytes), T::Blob) => bytes.clone(),
            (Self::Text(text), T::Blob) => text
                .strip_prefix("0x")
                .and_then(|digits| hex::decode(digits).ok())
                .unwrap_or_else(|| text.clone().into()),
            (_, T::Ascii) if !self.text().is_ascii() => return Err(invalid()),
            (_, T::Text | T::Ascii | T::Blob) => self.text().into_owned().into(),
            (Self::Nested(own, bytes), _) if own == ty => nested::canonical(ty, bytes)?,
            (_, _) if ty.is_nested() => literal::parse(ty, &self.text())?,
            (_, T::Duration) => span::parse(&self.text()).ok_or_else(invalid)?,
            (Self::Bool(flag), T::Boolean) => vec![u8::from(*flag)],
            (Self::Bool(flag), _) if ty.is_number() => {
                return Self::int(u8::from(*flag)).encode(ty);
            }
            (Self::Int(number), T::VarInt) => number.to_signed_bytes_be(),
            (Self::Int(number), T::TinyInt) => number
                .to_i8()
                .ok_or_else(out_of_range)?
                .to_be_bytes()
                .into(),
            (Self::Int(number), T::SmallInt) => number
                .to_i16()
                .ok_or_else(out_of_range)?
                .to_be_bytes()
                .into(),
            (Self::Int(number), T::Int) => number
                .to_i32()
                .ok_or_else(out_of_range)?
                .to_be_bytes()
                .into(),
            (Self::Int(number), T::BigInt | T::Counter) => number
                .to_i64()
                .ok_or_else(out_of_range)?
                .to_be_bytes()
                .into(),
            (Self::Decimal(number), T::Decimal) => {
                let (digits, scale) = number.as_bigint_and_scale();
                let scale = i32::try_from(scale).map_err(|_| out_of_range())?;
                [&scale.to_be_bytes()[..], &digits.to_signed_bytes_be()].concat()
            }
            (Self::Float(number), T::Double) => number.to_be_bytes().into(),
            (Self::Float(number), T::Float)
                if number.is_finite() && (*number as f32).is_infinite() =>
            {
                return Err(out_of_range());
            }
            (Self::Float(number), T::Float) => (*number as f32).to_be_bytes().into(),
            (Self::Uuid(id), T::TimeUuid) if id.get_version_num() != 1 => return Err(invalid()),
            (Self::Uuid(id), T::Uuid | T::TimeUuid) => id.as_bytes().into(),
            (Self::Inet(IpAddr::V4(address)), T::Inet) => address.octets().into(),
            (Self::Inet(IpAddr::V6(address)), T::Inet) => address.octets().into(),
            (Self::Date(days), T::Date) => u32::try_from(days + (1 << 31))
                .map_err(|_| out_of_range())?
                .to_be_bytes()
                .into(),
            (Self::Date(days), T::Timestamp) => (days * temporal::DAY).to_be_bytes().into(),
            (Self::Timestamp(millis), T::Date) => {
                return Self::Date(millis.div_euclid(temporal::DAY)).encode(ty);
            }
            (Self::Time(number), T::Time) | (Self::Timestamp(number), T::Timestamp) => {
                number.to_be_bytes().into()
            }
            _ => return Self::parse(ty, &self.text())?.encode(ty),
        }))
    }

    /// Reads a CQL literal without its quotes, or what cqlsh prints. A timestamp without a zone is in UTC.
    pub fn parse(ty: &CqlType, text: &str) -> Result<Self, ValueError> {
        use CqlType as T;
        let trimmed = text.trim();
        let parsed = match ty {
            T::Text | T::Ascii => Some(Self::Text(text.to_owned())),
            T::Blob => hex::decode(strip_hex_prefix(trimmed)).ok().map(Self::Blob),
            T::Boolean => match trimmed.to_lowercase().as_str() {
                "true" | "1" => Some(Self::Bool(true)),
                "false" | "0" => Some(Self::Bool(false)),
                _ => None,
            },
            T::TinyInt | T::SmallInt | T::Int | T::BigInt | T::Counter | T::VarInt => {
                let is_whole = |number: &BigDecimal| is_tame(number) && number.is_integer();
                parse_decimal(trimmed)
                    .filter(is_whole)
                    .map(|number| Self::Int(number.with_scale(0).into_bigint_and_scale().0))
            }
            T::Decimal => parse_decimal(trimmed).map(Self::Decimal),
            T::Float | T::Double => match trimmed.parse::<f64>() {
                Ok(number)
                    if number.is_infinite() && trimmed.contains(|c: char| c.is_ascii_digit()) =>
                {
                    return Err(ValueError::OutOfRange(ty.clone()));
                }
                parsed => parsed.ok().map(Self::Float),
            },
            T::Uuid | T::TimeUuid => Uuid::try_parse(trimmed).ok().map(Self::Uuid),
            T::Inet => trimmed
                .parse::<IpAddr>()
                .ok()
                .map(|address| Self::Inet(address.to_canonical())),
            T::Date => temporal::parse_date(trimmed).map(Self::Date),
            T::Time => temporal::parse_time(trimmed).map(Self::Time),
            T::Timestamp => {
                temporal::parse_timestamp(trimmed).map(|(millis, _)| Self::Timestamp(millis))
            }
            T::Duration => span::parse(trimmed).map(|_| Self::Text(trimmed.to_owned())),
            T::Unsupported(_) => None,
            _ => Some(Self::Nested(ty.clone(), literal::parse(ty, trimmed)?)),
        };
        parsed.ok_or_else(|| ValueError::Invalid(ty.clone()))
    }

    /// The value as text; a nested one as JSON, and null as nothing.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(text) | Self::Json(text) => text.into(),
            Self::Bool(flag) => flag.to_string().into(),
            Self::Int(number) => number.to_string().into(),
            Self::Decimal(number) if is_tame(number) && number.fractional_digit_count() >= 0 => {
                number.to_plain_string().into()
            }
            Self::Decimal(number) => {
                let (digits, scale) = number.as_bigint_and_scale();
                format!("{digits}E{:+}", -scale).into()
            }
            Self::Float(number) => format!("{number:?}").replace("inf", "Infinity").into(),
            Self::Blob(bytes) => format!("0x{}", hex::encode(bytes)).into(),
            Self::Uuid(id) => id.to_string().into(),
            Self::Inet(address) => address.to_string().into(),
            Self::Date(days) => temporal::print_date(*days).into(),
            Self::Time(nanos) => temporal::print_time(*nanos).into(),
            Self::Timestamp(millis) => temporal::print_timestamp(*millis).into(),
            Self::Nested(..) => literal::print(self, literal::Style::Json).into(),
        }
    }

    /// The number that the value is or spells.
    pub fn number(&self) -> Option<BigDecimal> {
        match self {
            Self::Int(number) => Some(number.clone().into()),
            Self::Decimal(_) | Self::Float(_) | Self::Text(_) => {
                parse_decimal(self.text().trim()).filter(is_tame)
            }
            _ => None,
        }
    }
}

pub(super) fn strip_hex_prefix(text: &str) -> &str {
    text.strip_prefix("0x")
        .or_else(|| text.strip_prefix("0X"))
        .unwrap_or(text)
}

fn parse_decimal(text: &str) -> Option<BigDecimal> {
    // The crate would read `1_000`, which is no CQL.
    if text.contains('_') || text.len() > MAX_DIGITS {
        None
    } else {
        text.parse().ok()
    }
}

fn is_tame(number: &BigDecimal) -> bool {
    number.fractional_digit_count().unsigned_abs() <= MAX_PLAIN_SCALE
}

fn decode(ty: &CqlType, bytes: &[u8]) -> Option<Value> {
    use CqlType as T;
    let long = || bytes.try_into().ok().map(i64::from_be_bytes);
    Some(match ty {
        T::Text | T::Ascii => Value::Text(str::from_utf8(bytes).ok()?.to_owned()),
        T::Blob => Value::Blob(bytes.to_vec()),
        T::Boolean => Value::Bool(u8::from_be_bytes(bytes.try_into().ok()?) != 0),
        T::TinyInt => Value::int(i8::from_be_bytes(bytes.try_into().ok()?)),
        T::SmallInt => Value::int(i16::from_be_bytes(bytes.try_into().ok()?)),
        T::Int => Value::int(i32::from_be_bytes(bytes.try_into().ok()?)),
        T::BigInt | T::Counter => Value::int(long()?),
        T::VarInt => Value::Int(BigInt::from_signed_bytes_be(bytes)),
        T::Decimal => {
            let (scale, digits) = bytes.split_first_chunk()?;
            Value::Decimal(BigDecimal::new(
                BigInt::from_signed_bytes_be(digits),
                i32::from_be_bytes(*scale).into(),
            ))
        }
        // Through text, so that 0.1 does not become 0.10000000149.
        T::Float => Value::Float(
            f32::from_be_bytes(bytes.try_into().ok()?)
                .to_string()
                .parse()
                .ok()?,
        ),
        T::Double => Value::Float(f64::from_be_bytes(bytes.try_into().ok()?)),
        T::Uuid | T::TimeUuid => Value::Uuid(Uuid::from_slice(bytes).ok()?),
        T::Inet if bytes.len() == 4 => Value::Inet(<[u8; 4]>::try_from(bytes).ok()?.into()),
        T::Inet => Value::Inet(<[u8; 16]>::try_from(bytes).ok()?.into()),
        T::Date => Value::Date(i64::from(u32::from_be_bytes(bytes.try_into().ok()?)) - (1 << 31)),
        T::Time => Value::Time(long()?),
        T::Timestamp => Value::Timestamp(long()?),
        T::Duration => Value::Text(span::print(bytes)?),
        T::Unsupported(_) => return None,
        _ => Value::Nested(ty.clone(), bytes.to_vec()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::ty;

    fn encoded(type_name: &str, text: &str) -> Result<String, ValueError> {
        Ok(hex::encode(
            Value::Text(text.into()).encode(&ty(type_name))?.unwrap(),
        ))
    }

    #[test]
    fn text_becomes_the_bytes_that_cassandra_stores() {
        for (type_name, text, bytes) in [
            ("int", "-2", "fffffffe"),
            ("int", "7.0", "00000007"),
            ("varint", "128", "0080"),
            ("decimal", "1.10", "000000026e"),
            ("boolean", "True", "01"),
            ("date", "1970-01-02", "80000001"),
            ("time", "00:00:01.5", "0000000059682f00"),
            (
                "timestamp",
                "1970-01-01 01:00:01.000000+0100",
                "00000000000003e8",
            ),
            ("duration", "1mo2d3ns", "020406"),
            ("inet", "10.0.0.1", "0a000001"),
            (
                "set<int>",
                "{2, 1}",
                "0000000200000004000000010000000400000002",
            ),
            ("vector<text, 2>", "[\"a\", \"bc\"]", "0161026263"),
            ("int", "", ""),
        ] {
            assert_eq!(
                encoded(type_name, text).unwrap(),
                bytes,
                "{type_name} {text}"
            );
        }
    }

    #[test]
    fn nothing_is_wrapped_or_rounded_to_fit() {
        for (type_name, text) in [
            ("tinyint", "128"),
            ("int", "1.5"),
            ("int", "1e999999999"),
            ("float", "1e39"),
            ("double", "9.5e308"),
            ("ascii", "é"),
            ("smallint", ""),
            ("timeuuid", "3f2b1c9e-7d4a-4e8b-9c6f-1a2b3c4d5e6f"),
            ("set<decimal>", "[1.0, 1.00]"),
            ("list<int>", "[null]"),
            ("vector<float, 2>", "[1]"),
        ] {
            assert!(encoded(type_name, text).is_err(), "{type_name} {text}");
        }
    }

    const TYPES: [&str; 14] = [
        "int",
        "bigint",
        "decimal",
        "varint",
        "date",
        "time",
        "timestamp",
        "duration",
        "float",
        "inet",
        "text",
        "list<int>",
        "map<text, address>",
        "vector<text, 2>",
    ];

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn no_bytes_or_text_cause_a_panic(
            type_name in prop::sample::select(&TYPES[..]),
            bytes in prop::collection::vec(prop_oneof![Just(0u8), Just(1), any::<u8>()], 0..17),
        ) {
            let ty = ty(type_name);
            if let Ok(value) = Value::decode(&ty, Some(&bytes))
                && let Ok(Some(again)) = Value::Text(value.text().into()).encode(&ty)
                && !ty.is_nested() && type_name != "inet" && type_name != "duration"
            {
                let reread = Value::decode(&ty, Some(&again)).unwrap();
                prop_assert_eq!(reread.text(), value.text());
            }
        }
    }
}
