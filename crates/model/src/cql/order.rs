//! The order in which Cassandra keeps set elements and map keys.

use std::cmp::Ordering;

use super::{CqlType, Value, nested};

/// Null comes first, then the zero-length value.
pub fn compare(ty: &CqlType, a: Option<&[u8]>, b: Option<&[u8]>) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if !a.is_empty() && !b.is_empty() => {
            by_type(ty, a, b).unwrap_or_else(|| a.cmp(b))
        }
        _ => a.cmp(&b),
    }
}

/// None for the types that go by their bytes.
fn by_type(ty: &CqlType, a: &[u8], b: &[u8]) -> Option<Ordering> {
    if ty.is_nested() {
        let (a, b) = (nested::split(ty, a).ok()?, nested::split(ty, b).ok()?);
        let pairs = (0..a.len().max(b.len())).map_while(|i| Some((ty.part(i)?, i)));
        let mut orders = pairs.map(|(part, i)| {
            compare(
                part,
                a.get(i).copied().flatten(),
                b.get(i).copied().flatten(),
            )
        });
        return Some(
            orders
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal),
        );
    }
    if !ty.is_number() && !matches!(ty, CqlType::Timestamp | CqlType::Uuid | CqlType::TimeUuid) {
        return None;
    }
    Some(
        match (
            Value::decode(ty, Some(a)).ok()?,
            Value::decode(ty, Some(b)).ok()?,
        ) {
            (Value::Int(a), Value::Int(b)) => a.cmp(&b),
            (Value::Decimal(a), Value::Decimal(b)) => a.cmp(&b),
            (Value::Float(a), Value::Float(b)) => a.total_cmp(&b),
            (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(&b),
            (Value::Uuid(a), Value::Uuid(b)) => uuid_rank(ty, a).cmp(&uuid_rank(ty, b)),
            _ => return None,
        },
    )
}

fn uuid_rank(ty: &CqlType, id: uuid::Uuid) -> (usize, u64, u64) {
    let (high, low) = id.as_u64_pair();
    let by_time = high << 48 | (high << 16 & 0xffff_0000_0000) | high >> 32;
    // A timeuuid's last eight bytes compare as signed bytes.
    let low = if *ty == CqlType::TimeUuid {
        low ^ 0x8080_8080_8080_8080
    } else {
        low
    };
    (
        id.get_version_num(),
        if id.get_version_num() == 1 {
            by_time
        } else {
            high
        },
        low,
    )
}
