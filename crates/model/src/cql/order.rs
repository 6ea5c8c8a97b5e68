//! The order in which Cassandra keeps set elements and map keys.

use std::cmp::Ordering;

use uuid::Uuid;

use super::{CqlType, Value, ValueError, nested};

/// The value as the server would store it: a set or map in order.
///
/// The server would merge equal elements or keys, so they are an error.
pub fn canonical(ty: &CqlType, bytes: &[u8]) -> Result<Vec<u8>, ValueError> {
    let (key_type, parts_per_entry) = match ty {
        CqlType::Set(element) => (element, 1),
        CqlType::Map(key, _) => (key, 2),
        _ => return Ok(bytes.to_vec()),
    };
    let by_key =
        |left: &[Option<&[u8]>], right: &[Option<&[u8]>]| compare(key_type, left[0], right[0]);

    let parts = nested::split(ty, bytes)?;
    let mut entries: Vec<_> = parts.chunks(parts_per_entry).collect();
    entries.sort_by(|left, right| by_key(left, right));

    if entries
        .windows(2)
        .any(|pair| by_key(pair[0], pair[1]).is_eq())
    {
        return Err(ValueError::Duplicate(ty.clone()));
    }
    nested::join(ty, &entries.concat())
}

/// Null comes first, then the zero-length value.
pub fn compare(ty: &CqlType, left: Option<&[u8]>, right: Option<&[u8]>) -> Ordering {
    match (left, right) {
        (Some(left), Some(right)) if !left.is_empty() && !right.is_empty() => {
            let by_type = if ty.is_nested() {
                compare_nested(ty, left, right)
            } else {
                compare_scalars(ty, left, right)
            };
            by_type.unwrap_or_else(|| left.cmp(right))
        }
        _ => left.cmp(&right),
    }
}

fn compare_nested(ty: &CqlType, left: &[u8], right: &[u8]) -> Option<Ordering> {
    let left = nested::split(ty, left).ok()?;
    let right = nested::split(ty, right).ok()?;

    for index in 0..left.len().max(right.len()) {
        let left_part = left.get(index).copied().flatten();
        let right_part = right.get(index).copied().flatten();
        let order = compare(ty.part(index)?, left_part, right_part);
        if order.is_ne() {
            return Some(order);
        }
    }
    Some(Ordering::Equal)
}

/// None for the types that are ordered by their bytes.
fn compare_scalars(ty: &CqlType, left: &[u8], right: &[u8]) -> Option<Ordering> {
    if !ty.is_number() && !matches!(ty, CqlType::Timestamp | CqlType::Uuid | CqlType::TimeUuid) {
        return None;
    }

    let left = Value::decode(ty, Some(left)).ok()?;
    let right = Value::decode(ty, Some(right)).ok()?;
    Some(match (left, right) {
        (Value::Int(left), Value::Int(right)) => left.cmp(&right),
        (Value::Decimal(left), Value::Decimal(right)) => left.cmp(&right),
        (Value::Float(left), Value::Float(right)) => left.total_cmp(&right),
        (Value::Timestamp(left), Value::Timestamp(right)) => left.cmp(&right),
        (Value::Uuid(left), Value::Uuid(right)) => uuid_rank(ty, left).cmp(&uuid_rank(ty, right)),
        _ => return None,
    })
}

fn uuid_rank(ty: &CqlType, id: Uuid) -> (usize, u64, u64) {
    let version = id.get_version_num();
    let (mut high, mut low) = id.as_u64_pair();

    // Version 1 sorts by its time, whose three fields are stored lowest first.
    if version == 1 {
        high = high << 48 | (high << 16 & 0xffff_0000_0000) | high >> 32;
    }
    // A timeuuid's last eight bytes compare as signed bytes.
    if *ty == CqlType::TimeUuid {
        low ^= 0x8080_8080_8080_8080;
    }
    (version, high, low)
}
