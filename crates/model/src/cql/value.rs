//! A value, and how it is decoded from stored bytes.
//!
//! `literal` turns values into text, and `encode` turns values and text into bytes.

use std::{fmt, net::IpAddr};

use bigdecimal::{BigDecimal, num_bigint::BigInt};
use uuid::Uuid;

use super::{CqlType, ValueError, duration, temporal::EPOCH_DAY};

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
            let scale = i32::from_be_bytes(*scale);
            let digits = BigInt::from_signed_bytes_be(digits);
            Value::Decimal(BigDecimal::new(digits, scale.into()))
        }
        T::Float => {
            // The number is widened through text, so that 0.1 does not become 0.10000000149.
            let number = f32::from_be_bytes(bytes.try_into().ok()?);
            Value::Float(number.to_string().parse().ok()?)
        }
        T::Double => Value::Float(f64::from_be_bytes(bytes.try_into().ok()?)),
        T::Uuid | T::TimeUuid => Value::Uuid(Uuid::from_slice(bytes).ok()?),
        T::Inet if bytes.len() == 4 => Value::Inet(<[u8; 4]>::try_from(bytes).ok()?.into()),
        T::Inet => Value::Inet(<[u8; 16]>::try_from(bytes).ok()?.into()),
        T::Date => {
            let stored = u32::from_be_bytes(bytes.try_into().ok()?);
            Value::Date(i64::from(stored) - EPOCH_DAY)
        }
        T::Time => Value::Time(long()?),
        T::Timestamp => Value::Timestamp(long()?),
        T::Duration => Value::Text(duration::print(bytes)?),
        T::Unsupported(_) => return None,
        _ => Value::Nested(ty.clone(), bytes.to_vec()),
    })
}
