//! Takes collections, tuples, UDTs and vectors apart, and puts them together again.

use super::{CqlType, ValueError};
use crate::vint;

/// The parts of a nested value; a map's are key, value, key, value. A tuple or UDT may lack its
/// last fields.
pub fn split<'a>(ty: &CqlType, bytes: &'a [u8]) -> Result<Vec<Option<&'a [u8]>>, ValueError> {
    try_split(ty, bytes).ok_or_else(|| ValueError::Invalid(ty.clone()))
}

fn try_split<'a>(ty: &CqlType, mut bytes: &'a [u8]) -> Option<Vec<Option<&'a [u8]>>> {
    // A collection starts with the number of its elements, which the parts themselves also give.
    if matches!(ty, CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..)) && !bytes.is_empty() {
        bytes.split_off(..4)?;
    }

    let mut parts = Vec::new();
    while !bytes.is_empty() {
        let part_type = ty.part(parts.len())?;
        let part = match (ty, part_type.fixed_width()) {
            (CqlType::Vector(..), Some(width)) => Some(bytes.split_off(..width)?),
            (CqlType::Vector(..), None) => Some(vint::take_bytes(&mut bytes)?),
            _ => {
                let length = i32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?);
                match usize::try_from(length) {
                    Ok(length) => Some(bytes.split_off(..length)?),
                    // A negative length stands for null.
                    Err(_) => None,
                }
            }
        };
        parts.push(part);
    }

    if matches!(ty, CqlType::Map(..)) && !parts.len().is_multiple_of(2) {
        return None;
    }
    Some(parts)
}

/// The inverse of `split`. The parts keep their order.
pub fn join<P: AsRef<[u8]>>(ty: &CqlType, parts: &[Option<P>]) -> Result<Vec<u8>, ValueError> {
    let invalid = || ValueError::Invalid(ty.clone());
    let encode_length = |length: usize| {
        i32::try_from(length)
            .map(i32::to_be_bytes)
            .map_err(|_| invalid())
    };

    let mut bytes = Vec::new();
    match ty {
        CqlType::List(_) | CqlType::Set(_) => bytes.extend(encode_length(parts.len())?),
        CqlType::Map(..) => bytes.extend(encode_length(parts.len() / 2)?),
        CqlType::Vector(_, dimensions) if parts.len() != *dimensions => return Err(invalid()),
        _ => {}
    }

    for part in parts {
        match (part.as_ref().map(AsRef::as_ref), ty) {
            (None, CqlType::Tuple(_) | CqlType::Udt(_)) => bytes.extend((-1i32).to_be_bytes()),
            (None, _) => return Err(ValueError::NullElement(ty.clone())),
            (Some(part), CqlType::Vector(element, _)) => match element.fixed_width() {
                Some(width) if width == part.len() => bytes.extend(part),
                None if !part.is_empty() => vint::put_bytes(&mut bytes, part),
                _ => return Err(invalid()),
            },
            (Some(part), _) => {
                bytes.extend(encode_length(part.len())?);
                bytes.extend(part);
            }
        }
    }
    Ok(bytes)
}
