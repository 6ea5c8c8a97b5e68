//! Turns values and text into the bytes that Cassandra stores.
//!
//! A nested literal holds scalars, and a scalar's text may spell a nested literal, so the two
//! readers call each other and share this file.

#[cfg(test)]
mod tests;

use std::net::IpAddr;

use bigdecimal::{BigDecimal, ToPrimitive, num_bigint::BigInt};
use uuid::Uuid;

use super::{
    CqlType, Udt, Value, ValueError, duration, name, nested,
    number::{has_plain_scale, parse_decimal},
    order,
    temporal::{self, EPOCH_DAY},
};

impl Value {
    /// The value as `ty` stores it; none for null.
    pub fn encode(&self, ty: &CqlType) -> Result<Option<Vec<u8>>, ValueError> {
        use CqlType as T;
        let invalid = || ValueError::Invalid(ty.clone());
        let out_of_range = || ValueError::OutOfRange(ty.clone());

        let bytes = match (self, ty) {
            (Self::Null, _) => return Ok(None),
            (Self::Text(text), _) if text.is_empty() && ty.allows_empty() => Vec::new(),
            (Self::Blob(bytes), T::Blob) => bytes.clone(),
            (Self::Text(text), T::Blob) => text_as_blob(text),
            (_, T::Ascii) if !self.text().is_ascii() => return Err(invalid()),
            (_, T::Text | T::Ascii | T::Blob) => self.text().into_owned().into(),
            (Self::Nested(value_type, bytes), _) if value_type == ty => {
                order::canonical(ty, bytes)?
            }
            (_, _) if ty.is_nested() => parse_literal(ty, &self.text())?,
            (_, T::Duration) => duration::parse(&self.text()).ok_or_else(invalid)?,
            (Self::Bool(flag), T::Boolean) => vec![u8::from(*flag)],
            (Self::Bool(flag), _) if ty.is_number() => {
                return Self::int(u8::from(*flag)).encode(ty);
            }
            (Self::Int(number), _) if ty.is_integer() => {
                encode_integer(number, ty).ok_or_else(out_of_range)?
            }
            (Self::Decimal(number), T::Decimal) => {
                encode_decimal(number).ok_or_else(out_of_range)?
            }
            (Self::Float(number), T::Double) => number.to_be_bytes().into(),
            (Self::Float(number), T::Float) => encode_float(*number).ok_or_else(out_of_range)?,
            (Self::Uuid(id), T::TimeUuid) if id.get_version_num() != 1 => return Err(invalid()),
            (Self::Uuid(id), T::Uuid | T::TimeUuid) => id.as_bytes().into(),
            (Self::Inet(IpAddr::V4(address)), T::Inet) => address.octets().into(),
            (Self::Inet(IpAddr::V6(address)), T::Inet) => address.octets().into(),
            (Self::Date(days), T::Date) => {
                let stored = u32::try_from(days + EPOCH_DAY).map_err(|_| out_of_range())?;
                stored.to_be_bytes().into()
            }
            (Self::Date(days), T::Timestamp) => (days * temporal::DAY).to_be_bytes().into(),
            (Self::Timestamp(millis), T::Date) => {
                return Self::Date(millis.div_euclid(temporal::DAY)).encode(ty);
            }
            (Self::Time(number), T::Time) | (Self::Timestamp(number), T::Timestamp) => {
                number.to_be_bytes().into()
            }
            _ => return Self::parse(ty, &self.text())?.encode(ty),
        };
        Ok(Some(bytes))
    }

    /// The same as `encode`, without copying a text.
    #[inline]
    pub fn into_encoded(self, ty: &CqlType) -> Result<Option<Vec<u8>>, ValueError> {
        match (self, ty) {
            (Self::Text(text), CqlType::Text) => Ok(Some(text.into_bytes())),
            (value, _) => value.encode(ty),
        }
    }

    /// Reads a CQL literal without its quotes, or what cqlsh prints.
    ///
    /// A timestamp without a zone is in UTC.
    pub fn parse(ty: &CqlType, text: &str) -> Result<Self, ValueError> {
        use CqlType as T;
        let trimmed = text.trim();

        let parsed = match ty {
            T::Text | T::Ascii => Some(Self::Text(text.to_owned())),
            T::Blob => hex::decode(strip_hex_prefix(trimmed)).ok().map(Self::Blob),
            T::Boolean => parse_boolean(trimmed).map(Self::Bool),
            T::TinyInt | T::SmallInt | T::Int | T::BigInt | T::Counter | T::VarInt => {
                parse_integer(trimmed).map(Self::Int)
            }
            T::Decimal => parse_decimal(trimmed).map(Self::Decimal),
            T::Float | T::Double => Some(Self::Float(parse_float(ty, trimmed)?)),
            T::Uuid | T::TimeUuid => Uuid::try_parse(trimmed).ok().map(Self::Uuid),
            T::Inet => {
                let address = trimmed.parse::<IpAddr>().ok();
                address.map(|address| Self::Inet(address.to_canonical()))
            }
            T::Date => temporal::parse_date(trimmed).map(Self::Date),
            T::Time => temporal::parse_time(trimmed).map(Self::Time),
            T::Timestamp => {
                temporal::parse_timestamp(trimmed).map(|(millis, _)| Self::Timestamp(millis))
            }
            T::Duration => duration::parse(trimmed).map(|_| Self::Text(trimmed.to_owned())),
            T::Unsupported(_) => None,
            _ => Some(Self::Nested(ty.clone(), parse_literal(ty, trimmed)?)),
        };
        parsed.ok_or_else(|| ValueError::Invalid(ty.clone()))
    }
}

/// The bytes that `0x...` spells, or else the text's own bytes.
fn text_as_blob(text: &str) -> Vec<u8> {
    let spelled = text
        .strip_prefix("0x")
        .and_then(|digits| hex::decode(digits).ok());
    spelled.unwrap_or_else(|| text.into())
}

fn encode_integer(number: &BigInt, ty: &CqlType) -> Option<Vec<u8>> {
    Some(match ty {
        CqlType::TinyInt => number.to_i8()?.to_be_bytes().into(),
        CqlType::SmallInt => number.to_i16()?.to_be_bytes().into(),
        CqlType::Int => number.to_i32()?.to_be_bytes().into(),
        CqlType::BigInt | CqlType::Counter => number.to_i64()?.to_be_bytes().into(),
        _ => number.to_signed_bytes_be(),
    })
}

fn encode_decimal(number: &BigDecimal) -> Option<Vec<u8>> {
    let (digits, scale) = number.as_bigint_and_scale();
    let scale = i32::try_from(scale).ok()?;
    Some([&scale.to_be_bytes()[..], &digits.to_signed_bytes_be()].concat())
}

fn encode_float(number: f64) -> Option<Vec<u8>> {
    let narrowed = number as f32;
    if number.is_finite() && narrowed.is_infinite() {
        return None;
    }
    Some(narrowed.to_be_bytes().into())
}

pub fn strip_hex_prefix(text: &str) -> &str {
    text.strip_prefix("0x")
        .or_else(|| text.strip_prefix("0X"))
        .unwrap_or(text)
}

fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

fn parse_integer(text: &str) -> Option<BigInt> {
    let number = parse_decimal(text)?;
    if !has_plain_scale(&number) || !number.is_integer() {
        return None;
    }

    let (digits, _) = number.with_scale(0).into_bigint_and_scale();
    Some(digits)
}

fn parse_float(ty: &CqlType, text: &str) -> Result<f64, ValueError> {
    let number: f64 = text.parse().map_err(|_| ValueError::Invalid(ty.clone()))?;

    // `Infinity` is a valid value, but digits that round to it are not.
    if number.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) {
        return Err(ValueError::OutOfRange(ty.clone()));
    }
    Ok(number)
}

/// Reads a nested value that is written as a CQL literal or as JSON.
fn parse_literal(ty: &CqlType, text: &str) -> Result<Vec<u8>, ValueError> {
    let mut reader = LiteralReader { rest: text };
    match reader.value(ty)? {
        Some(bytes) if reader.rest.trim().is_empty() => Ok(bytes),
        _ => Err(ValueError::Invalid(ty.clone())),
    }
}

struct LiteralReader<'a> {
    rest: &'a str,
}

enum Word {
    Quoted(String),
    Bare(String),
}

impl LiteralReader<'_> {
    /// The next value's bytes; none for null.
    fn value(&mut self, ty: &CqlType) -> Result<Option<Vec<u8>>, ValueError> {
        if ty.is_nested() {
            for (open, close) in [("[", "]"), ("{", "}"), ("(", ")")] {
                if self.skip(open) {
                    return self.nested_value(ty, close).map(Some);
                }
            }
        }

        match self.word() {
            Some(Word::Bare(word)) if word.eq_ignore_ascii_case("null") => Ok(None),
            Some(Word::Bare(word) | Word::Quoted(word)) if !ty.is_nested() => {
                Value::Text(word).encode(ty)
            }
            // JSON has to quote a nested map key. The same value cannot be quoted twice.
            Some(Word::Quoted(word)) if !word.trim_start().starts_with(['"', '\'']) => {
                Value::Text(word).encode(ty)
            }
            _ => Err(ValueError::Invalid(ty.clone())),
        }
    }

    /// Reads from just after an opening bracket up to and including `close`.
    fn nested_value(&mut self, ty: &CqlType, close: &str) -> Result<Vec<u8>, ValueError> {
        let invalid = || ValueError::Invalid(ty.clone());
        let mut parts = match ty {
            CqlType::Udt(udt) => vec![None; udt.fields.len()],
            _ => Vec::new(),
        };

        let mut is_first = true;
        while !self.skip(close) {
            if !is_first && !self.skip(",") {
                return Err(invalid());
            }
            is_first = false;

            match ty {
                CqlType::Udt(udt) => {
                    let index = self.field_index(udt).ok_or_else(invalid)?;
                    let (_, field_type) = &udt.fields[index];
                    parts[index] = self.value(field_type)?;
                }
                CqlType::Map(key_type, value_type) => {
                    parts.push(self.value(key_type)?);
                    if !self.skip(":") {
                        return Err(invalid());
                    }
                    parts.push(self.value(value_type)?);
                }
                _ => {
                    let part_type = ty.part(parts.len()).ok_or_else(invalid)?;
                    parts.push(self.value(part_type)?);
                }
            }
        }

        order::canonical(ty, &nested::join(ty, &parts)?)
    }

    /// Reads `name:`, and finds that field.
    fn field_index(&mut self, udt: &Udt) -> Option<usize> {
        let (Word::Quoted(field) | Word::Bare(field)) = self.word()?;
        if !self.skip(":") {
            return None;
        }

        let find = |name: &str| udt.fields.iter().position(|(known, _)| known == name);
        find(&field).or_else(|| find(&field.to_lowercase()))
    }

    fn word(&mut self) -> Option<Word> {
        let text = self.rest.trim_start();

        if text.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
            let word = strings.next()?.ok()?;
            self.rest = &text[strings.byte_offset()..];
            return Some(Word::Quoted(word));
        }
        if text.starts_with('\'') {
            let (word, rest) = name::unquote(text, '\'')?;
            self.rest = rest;
            return Some(Word::Quoted(word));
        }

        let end = text
            .find([',', ':', ']', '}', ')', '[', '{'])
            .unwrap_or(text.len());
        let word = text[..end].trim();
        if word.is_empty() {
            return None;
        }
        self.rest = &text[end..];
        Some(Word::Bare(word.to_owned()))
    }

    /// Skips the token if it comes next, and says whether it did.
    fn skip(&mut self, token: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(token) else {
            return false;
        };
        self.rest = rest;
        true
    }
}
