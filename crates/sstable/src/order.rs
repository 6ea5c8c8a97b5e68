//! Cassandra's order of rows and of elements, as keys that compare byte by byte.
//!
//! No value's key is the beginning of another's, so keys can be joined, and inverted for a descending column.

use bigdecimal::num_bigint::{BigInt, Sign};
use cassmask_model::{
    cql::{Column, CqlType, TableSchema, key::MAX_KEY_BYTES, nested},
    row::{Cell, Row},
    token,
};

use crate::error::WriteError;

/// What can follow some clustering values in a key, in the order in which they sort.
pub mod next {
    /// The static row, where files have it.
    pub const PARTITION_START: u8 = 0;
    /// A range's bound that lies before all rows with these values.
    pub const BOUND_BEFORE: u8 = 1;
    pub const ROW: u8 = 2;
    pub const NULL: u8 = 3;
    pub const VALUE: u8 = 4;
    pub const BOUND_AFTER: u8 = 5;
    /// The static row, where this crate's callers have it.
    pub const PARTITION_END: u8 = 6;
}

const SIGN_BIT: u64 = 1 << 63;

/// The order in which `Merge` gives a table's rows, and in which `Writer` takes them.
#[derive(Debug, Clone)]
pub struct RowOrder {
    partition_columns: usize,
    clustering: Vec<Column>,
}

impl RowOrder {
    pub fn new(schema: &TableSchema) -> Self {
        Self {
            partition_columns: schema.partition_key().len(),
            clustering: schema.clustering().to_vec(),
        }
    }

    /// Appends the row's sort key, and returns how many of its bytes stand for the partition.
    ///
    /// Two keys are equal exactly if Cassandra takes the two rows as one.
    pub fn put_key(&self, row: &Row, out: &mut Vec<u8>) -> Result<usize, WriteError> {
        let start = out.len();
        let mut partition_key = Vec::new();
        self.put_partition_key(row, &mut partition_key)?;

        out.extend((token::of(&partition_key) as u64 ^ SIGN_BIT).to_be_bytes());
        put_escaped(&partition_key, out);
        let partition_length = out.len() - start;

        self.put_clustering_key(row, out)?;
        Ok(partition_length)
    }

    /// Fills the empty `out` with the partition key as Cassandra serialises it.
    pub(crate) fn put_partition_key(&self, row: &Row, out: &mut Vec<u8>) -> Result<(), WriteError> {
        for position in 0..self.partition_columns {
            let Some(value) = row.cells.get(position).and_then(Cell::whole) else {
                return Err(WriteError::Key("a partition key column is null"));
            };

            if self.partition_columns == 1 {
                out.extend_from_slice(value);
            } else {
                out.extend((value.len() as u16).to_be_bytes());
                out.extend_from_slice(value);
                out.push(0);
            }
        }

        if !(1..=MAX_KEY_BYTES).contains(&out.len()) {
            return Err(WriteError::Key("a partition key has 1 to 65,535 bytes"));
        }
        Ok(())
    }

    /// Appends the key that orders the row within its partition.
    pub(crate) fn put_clustering_key(
        &self,
        row: &Row,
        out: &mut Vec<u8>,
    ) -> Result<(), WriteError> {
        if row.is_static() {
            out.push(next::PARTITION_END);
            return Ok(());
        }

        let cells = row.cells.iter().skip(self.partition_columns);
        for (column, cell) in self.clustering.iter().zip(cells) {
            if cell.size() > MAX_KEY_BYTES {
                return Err(WriteError::Key(
                    "a clustering value has at most 65,535 bytes",
                ));
            }
            if put_clustering_value(column, cell.whole(), out).is_none() {
                return Err(WriteError::Key("a clustering value is not of its type"));
            }
        }
        out.push(next::ROW);
        Ok(())
    }
}

/// Null comes first in either direction. None if the value is not of the column's type.
#[inline]
pub fn put_clustering_value(
    column: &Column,
    value: Option<&[u8]>,
    out: &mut Vec<u8>,
) -> Option<()> {
    let Some(value) = value else {
        out.push(next::NULL);
        return Some(());
    };

    out.push(next::VALUE);
    let start = out.len();
    put_value(&column.ty, value, out)?;
    if column.descending {
        invert(&mut out[start..]);
    }
    Some(())
}

/// Appends the key of an element's path in a collection or UDT that is not frozen.
pub fn put_path(ty: &CqlType, path: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match ty {
        CqlType::List(_) => put_value(&CqlType::TimeUuid, path, out),
        CqlType::Set(key) | CqlType::Map(key, _) => put_value(key, path, out),
        _ => put_value(&CqlType::SmallInt, path, out),
    }
}

/// The empty value comes first in every type.
fn put_value(ty: &CqlType, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    use CqlType as T;

    out.push(u8::from(!value.is_empty()));
    if value.is_empty() {
        return Some(());
    }

    match ty {
        T::Ascii | T::Text | T::Blob | T::Inet | T::Date | T::Time | T::Duration => {
            put_escaped(value, out);
        }
        T::Boolean => out.push(u8::from(value[0] != 0)),
        T::TinyInt => put_signed::<1>(value, out)?,
        T::SmallInt => put_signed::<2>(value, out)?,
        T::Int => put_signed::<4>(value, out)?,
        T::BigInt | T::Timestamp | T::Counter => put_signed::<8>(value, out)?,
        T::Float => put_float(f32::from_be_bytes(value.try_into().ok()?).into(), out),
        T::Double => put_float(f64::from_be_bytes(value.try_into().ok()?), out),
        T::VarInt => put_varint(value, out),
        T::Decimal => put_decimal(value, out)?,
        T::Uuid | T::TimeUuid => put_uuid(ty, value.try_into().ok()?, out),
        T::List(_) | T::Set(_) | T::Map(..) | T::Vector(..) => {
            for (index, part) in nested::split(ty, value).ok()?.into_iter().enumerate() {
                out.push(1);
                put_value(ty.part(index)?, part?, out)?;
            }
            out.push(0);
        }
        T::Tuple(_) | T::Udt(_) => put_fields(ty, value, out)?,
        T::Unsupported(_) => return None,
    }
    Some(())
}

/// A field that the value leaves out counts as null, which comes first.
fn put_fields(ty: &CqlType, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut parts = nested::split(ty, value).ok()?.into_iter();
    for field_type in (0..).map_while(|index| ty.part(index)) {
        let part = parts.next().flatten();
        out.push(u8::from(part.is_some()));
        if let Some(part) = part {
            put_value(field_type, part, out)?;
        }
    }
    Some(())
}

/// Two zeros end the bytes, so a zero among them is followed by 0xff.
fn put_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    for run in bytes.split_inclusive(|byte| *byte == 0) {
        out.extend_from_slice(run);
        if run.ends_with(&[0]) {
            out.push(0xff);
        }
    }
    out.extend([0, 0]);
}

fn put_signed<const WIDTH: usize>(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut bytes: [u8; WIDTH] = value.try_into().ok()?;
    bytes[0] ^= 0x80;
    out.extend(bytes);
    Some(())
}

/// As in Java, minus zero comes before zero, and all NaNs are one value that comes last.
fn put_float(number: f64, out: &mut Vec<u8>) {
    let rank = if number.is_nan() {
        u64::MAX
    } else if number.is_sign_negative() {
        !number.to_bits()
    } else {
        number.to_bits() | SIGN_BIT
    };
    out.extend(rank.to_be_bytes());
}

/// Without their leading sign bytes, longer numbers lie further from zero.
fn put_varint(value: &[u8], out: &mut Vec<u8>) {
    let is_negative = value[0] >= 0x80;
    let padding = if is_negative { 0xff } else { 0 };
    let padded = value.iter().take_while(|byte| **byte == padding).count();
    let digits = &value[padded..];

    let length = digits.len() as u32;
    out.push(u8::from(!is_negative));
    out.extend(if is_negative { !length } else { length }.to_be_bytes());
    out.extend_from_slice(digits);
}

/// The key is the sign, the place of the first digit, and the digits without zeros at their end. So 1.0 equals 1.00.
fn put_decimal(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (scale, unscaled) = value.split_first_chunk()?;
    let (sign, magnitude) = BigInt::from_signed_bytes_be(unscaled).into_parts();
    out.push(match sign {
        Sign::Minus => 0,
        Sign::NoSign => 1,
        Sign::Plus => 2,
    });
    if sign == Sign::NoSign {
        return Some(());
    }

    let digits = magnitude.to_string();
    let exponent = digits.len() as i64 - i64::from(i32::from_be_bytes(*scale));
    let start = out.len();
    out.extend((exponent as u64 ^ SIGN_BIT).to_be_bytes());
    out.extend(digits.trim_end_matches('0').bytes());
    out.push(0);

    if sign == Sign::Minus {
        invert(&mut out[start..]);
    }
    Some(())
}

fn put_uuid(ty: &CqlType, id: &[u8; 16], out: &mut Vec<u8>) {
    let version = id[6] >> 4;
    out.push(version);

    // Version 1 sorts by its time, whose three fields are stored lowest first.
    if version == 1 {
        out.extend([id[6], id[7], id[4], id[5], id[0], id[1], id[2], id[3]]);
    } else {
        out.extend_from_slice(&id[..8]);
    }

    // A timeuuid's last eight bytes compare as signed bytes.
    let sign = if *ty == CqlType::TimeUuid { 0x80 } else { 0 };
    out.extend(id[8..].iter().map(|byte| byte ^ sign));
}

fn invert(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}
