//! Partition keys: from what people type and what Cassandra prints, to bytes, and back.

use super::{
    Column, CqlType, Value, ValueError, encode::strip_hex_prefix, literal, name, nested, temporal,
};
use crate::text::{count, list};

pub const MAX_KEY_BYTES: usize = 65_535;

/// A partition key, in one of three spellings.
#[derive(Debug, Clone)]
pub enum Key {
    /// One value per partition key column.
    Parts(Vec<String>),
    /// The MBean's syntax, as logs and nodetool print it.
    KeyString(String),
    /// The serialised key.
    Hex(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("the partition key is ({columns}), but {} given", values_were(*given))]
    Arity { columns: String, given: usize },
    #[error("the value for `{column}` is {source}")]
    Part { column: String, source: ValueError },
    #[error("the key is not an even number of hex digits")]
    Hex,
    #[error("these bytes are no partition key of the table")]
    Bytes,
    #[error("a partition key has 1 to {MAX_KEY_BYTES} bytes")]
    Length,
}

fn values_were(number: usize) -> String {
    let verb = if number == 1 { "was" } else { "were" };
    format!("{} {verb}", count(number, "value"))
}

/// The serialised key: a lone column as it is; otherwise length, bytes and a zero for each.
pub fn join<P: AsRef<[u8]>>(parts: &[P]) -> Vec<u8> {
    if let [only] = parts {
        return only.as_ref().to_vec();
    }
    let mut key = Vec::new();
    for part in parts.iter().map(AsRef::as_ref) {
        key.extend((part.len() as u16).to_be_bytes());
        key.extend(part);
        key.push(0);
    }
    key
}

pub fn split<'a>(columns: &[Column], mut key: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    if columns.len() == 1 {
        return Some(vec![key]);
    }

    let mut parts = Vec::with_capacity(columns.len());
    for _ in columns {
        let length = u16::from_be_bytes(key.split_off(..2)?.try_into().ok()?);
        parts.push(key.split_off(..length.into())?);
        key = key.strip_prefix(&[0])?;
    }
    key.is_empty().then_some(parts)
}

pub fn parse(columns: &[Column], key: &Key) -> Result<Vec<u8>, KeyError> {
    let bytes = match key {
        Key::Parts(parts) => from_parts(columns, parts, parse_argument)?,
        Key::KeyString(text) => {
            let parts = key_string_parts(columns, text);
            from_parts(columns, &parts, parse_mbean_part)?
        }
        Key::Hex(digits) => {
            let bytes = parse_hex(digits)?;
            if print(columns, &bytes).is_none() {
                return Err(KeyError::Bytes);
            }
            bytes
        }
    };

    if !(1..=MAX_KEY_BYTES).contains(&bytes.len()) {
        return Err(KeyError::Length);
    }
    Ok(bytes)
}

pub fn parse_hex(digits: &str) -> Result<Vec<u8>, KeyError> {
    hex::decode(strip_hex_prefix(digits.trim())).map_err(|_| KeyError::Hex)
}

/// One argument per column, as `parse` takes them. None if the bytes are no key of these columns.
pub fn print(columns: &[Column], key: &[u8]) -> Option<Vec<String>> {
    let parts = split(columns, key)?;
    columns
        .iter()
        .zip(parts)
        .map(|(column, part)| print_part(&column.ty, part))
        .collect()
}

fn print_part(ty: &CqlType, part: &[u8]) -> Option<String> {
    match Value::decode(ty, Some(part)).ok()? {
        Value::Nested(ty, bytes) if nested::split(&ty, &bytes).is_err() => None,
        value @ Value::Nested(..) => Some(literal::print(&value, literal::Style::Cql)),
        value => Some(value.text().into_owned()),
    }
}

/// The text of each column in a key string. Only a composite key has separators and escapes.
fn key_string_parts(columns: &[Column], text: &str) -> Vec<String> {
    if columns.len() == 1 {
        return vec![text.to_owned()];
    }

    let unescape = |part: &str| part.strip_suffix('!').unwrap_or(part).replace("\\:", ":");
    split_unescaped(text).into_iter().map(unescape).collect()
}

fn from_parts(
    columns: &[Column],
    texts: &[String],
    parse_part: fn(&CqlType, &str) -> Result<Vec<u8>, ValueError>,
) -> Result<Vec<u8>, KeyError> {
    if texts.len() != columns.len() {
        let described = columns
            .iter()
            .map(|column| format!("{} {}", name::show(&column.name), column.declared));
        return Err(KeyError::Arity {
            columns: list(described),
            given: texts.len(),
        });
    }

    let mut parts = Vec::new();
    for (column, text) in columns.iter().zip(texts) {
        let part = parse_part(&column.ty, text).map_err(|source| KeyError::Part {
            column: name::show(&column.name),
            source,
        })?;
        parts.push(part);
    }
    Ok(join(&parts))
}

fn parse_argument(ty: &CqlType, text: &str) -> Result<Vec<u8>, ValueError> {
    if *ty == CqlType::Timestamp {
        if let Some(millis) = temporal::parse_timestamp_before_zone(text.trim()) {
            return Ok(millis.to_be_bytes().into());
        }
        if temporal::parse_timestamp(text.trim()).is_some_and(|(_, has_zone)| !has_zone) {
            return Err(ValueError::NoZone);
        }
    }

    let value = if text.is_empty() {
        Value::Text(String::new())
    } else {
        Value::parse(ty, text)?
    };
    Ok(value.encode(ty)?.unwrap_or_default())
}

fn parse_mbean_part(ty: &CqlType, text: &str) -> Result<Vec<u8>, ValueError> {
    match ty {
        CqlType::Boolean if text.is_empty() => Ok(vec![0]),
        CqlType::Tuple(_) | CqlType::Udt(_) => parse_mbean_fields(ty, text),
        _ if ty.is_nested() => {
            let bytes = parse_hex(text).map_err(|_| ValueError::Invalid(ty.clone()))?;
            nested::split(ty, &bytes)?;
            Ok(bytes)
        }
        _ => parse_argument(ty, text),
    }
}

/// Reads a tuple or UDT: fields between colons, with `@` for null.
fn parse_mbean_fields(ty: &CqlType, text: &str) -> Result<Vec<u8>, ValueError> {
    let mut fields = Vec::new();
    for (index, field) in split_unescaped(text).into_iter().enumerate() {
        if field == "@" {
            fields.push(None);
            continue;
        }

        let field_type = ty
            .part(index)
            .ok_or_else(|| ValueError::Invalid(ty.clone()))?;
        let unescaped = field.replace("\\:", ":").replace("\\@", "@");
        fields.push(Some(parse_mbean_part(field_type, &unescaped)?));
    }
    nested::join(ty, &fields)
}

/// Splits at each colon that has no backslash before it.
fn split_unescaped(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (colon, _) in text.match_indices(':') {
        if !text[..colon].ends_with('\\') {
            parts.push(&text[start..colon]);
            start = colon + 1;
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The `n`th of a series of values that nobody's data is likely to hold: in the MBean's syntax, and
/// as bytes.
///
/// The text has only letters, digits, dots and dashes, so it is safe on any command line.
pub fn probe_value(ty: &CqlType, n: u8) -> Option<(String, Vec<u8>)> {
    let text = match ty {
        CqlType::Text | CqlType::Ascii => format!("cassmask-probe-{n}"),
        CqlType::Boolean => (n % 2 == 1).to_string(),
        CqlType::Blob => format!("ca55{n:02x}"),
        CqlType::Uuid | CqlType::TimeUuid => format!("00000000-0000-1000-8000-0000000000{n:02x}"),
        CqlType::Inet => format!("192.0.2.{n}"),
        CqlType::Tuple(_) | CqlType::Udt(_) => probe_value(ty.part(0)?, n)?.0,
        CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..) | CqlType::Vector(..) => {
            let length = match ty {
                CqlType::Vector(_, dimensions) => *dimensions,
                CqlType::Map(..) => 2,
                _ => 1,
            };
            let parts: Vec<_> = (0..length)
                .map(|index| Some(probe_value(ty.part(index)?, n)?.1))
                .collect();
            hex::encode(nested::join(ty, &parts).ok()?)
        }
        CqlType::TinyInt => (127 - n % 128).to_string(),
        CqlType::SmallInt => (32_000 + u16::from(n)).to_string(),
        _ => (2_147_400_000 + u32::from(n) * 256).to_string(),
    };
    let bytes = parse_mbean_part(ty, &text).ok()?;
    Some((text, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table;

    fn hex_of(columns: &str, key: Key) -> Result<String, KeyError> {
        parse(table(columns).partition_key(), &key).map(hex::encode)
    }

    #[test]
    fn key_strings_follow_the_mbean() {
        for (columns, text, bytes) in [
            ("*a text", "a:b", "613a62"),
            (
                "*a timestamp",
                "1970-01-01 00:00:01 UTC",
                "00000000000003e8",
            ),
            (
                "*a timestamp",
                "1970-01-01T00:00:01.001GMT",
                "00000000000003e9",
            ),
            (
                "*a timestamp",
                "1970-01-01 01:00:01 +0100",
                "00000000000003e8",
            ),
            (
                "*a timestamp",
                "1970-01-01 01:00 GMT+01:00",
                "0000000000000000",
            ),
            (
                "*a timestamp",
                "1970-01-01 09:00 Asia/Tokyo",
                "0000000000000000",
            ),
            ("*a timestamp", "1970-01-01 Z", "0000000000000000"),
            ("*a text; *b tinyint", r"x\:y:5", "0003783a790000010500"),
            ("*a text; *b text", r"x\!:_!", "0002785c0000015f00"),
            ("*a text; *b text", ":b", "00000000016200"),
            ("*a tuple<tinyint, text>", r"@:a\@", "ffffffff000000026140"),
        ] {
            assert_eq!(
                hex_of(columns, Key::KeyString(text.into())).unwrap(),
                bytes,
                "{text}"
            );
        }
    }

    #[test]
    fn what_would_match_nothing_is_an_error() {
        let parts = |parts: &[&str]| Key::Parts(parts.iter().map(ToString::to_string).collect());
        for (columns, key, error) in [
            (
                "*a text; *b int",
                parts(&["x"]),
                "the partition key is (a text, b int), but 1 value was given",
            ),
            (
                "*a text; *b int",
                Key::KeyString("x".into()),
                "the partition key is (a text, b int), but 1 value was given",
            ),
            (
                "*a text; *b int",
                Key::Hex("00017800".into()),
                "these bytes are no partition key of the table",
            ),
            (
                "*a int",
                Key::Hex("0x2a".into()),
                "these bytes are no partition key of the table",
            ),
            (
                "*a int",
                parts(&["forty"]),
                "the value for `a` is not a valid int",
            ),
            (
                "*a text",
                parts(&[""]),
                "a partition key has 1 to 65535 bytes",
            ),
        ] {
            assert_eq!(hex_of(columns, key).unwrap_err().to_string(), error);
        }
        let naive = hex_of("*a timestamp", parts(&["2026-03-01 10:00:00"]));
        assert!(matches!(
            naive,
            Err(KeyError::Part {
                source: ValueError::NoZone,
                ..
            })
        ));
    }
}
