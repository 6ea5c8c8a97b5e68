//! Spells a partition key in the syntax of Cassandra's `StorageProxyMBean`, which takes keys only
//! as text.

use super::{
    Column, CqlType, Value,
    key::{self, Key},
    nested,
};

/// The text from which a node makes exactly these bytes. None if there is no such text.
pub fn print(columns: &[Column], bytes: &[u8]) -> Option<String> {
    let parts = key::split(columns, bytes)?;
    let mut texts = Vec::new();
    for (column, part) in columns.iter().zip(parts) {
        let text = print_value(&column.ty, part)?;
        texts.push(if columns.len() == 1 {
            text
        } else {
            escape_component(&text)
        });
    }
    let text = texts.join(":");

    // Some values have several encodings, such as a varint with leading zeros, and text gives only
    // one of them.
    let parsed = key::parse(columns, &Key::KeyString(text.clone())).ok()?;
    (parsed == bytes).then_some(text)
}

fn print_value(ty: &CqlType, bytes: &[u8]) -> Option<String> {
    if bytes.is_empty() {
        return Some(String::new());
    }

    // Dates and times go as numbers, which need neither a time zone nor an escaped colon.
    match ty {
        CqlType::Timestamp | CqlType::Time => {
            Some(i64::from_be_bytes(bytes.try_into().ok()?).to_string())
        }
        CqlType::Date => Some(u32::from_be_bytes(bytes.try_into().ok()?).to_string()),
        CqlType::Tuple(_) | CqlType::Udt(_) => print_fields(ty, bytes),
        _ if *ty == CqlType::Blob || ty.is_nested() => Some(hex::encode(bytes)),
        _ => Some(Value::decode(ty, Some(bytes)).ok()?.text().into_owned()),
    }
}

fn print_fields(ty: &CqlType, bytes: &[u8]) -> Option<String> {
    let mut texts = Vec::new();
    for (index, field) in nested::split(ty, bytes).ok()?.into_iter().enumerate() {
        match field {
            Some(field) => texts.push(escape_field(&print_value(ty.part(index)?, field)?)),
            None => texts.push("@".to_owned()),
        }
    }

    // A node reads empty text as no fields at all, not as one empty field.
    let text = texts.join(":");
    (!text.is_empty()).then_some(text)
}

/// A field of a tuple or UDT. A lone `@` would be a null.
fn escape_field(text: &str) -> String {
    if text == "@" {
        return r"\@".to_owned();
    }
    text.replace(r"\@", r"\\@").replace(':', r"\:")
}

/// A column of a composite key. A node drops one trailing `!`, and takes a lone `_` for the end of
/// the key.
fn escape_component(text: &str) -> String {
    let mut escaped = text.replace(':', r"\:");
    if text == "_" || text.ends_with(['\\', '!']) {
        escaped.push('!');
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table;

    #[test]
    fn a_key_is_spelled_exactly_or_not_at_all() {
        for (columns, bytes, text) in [
            ("*a text", "613a62", Some("a:b")),
            ("*a text; *b text", "0002785c0000015f00", Some(r"x\!:_!")),
            ("*a timestamp", "ffffffffffffffff", Some("-1")),
            ("*a decimal", "fffffffd07", Some("7E+3")),
            ("*a tuple<text, text>", "0000000140ffffffff", Some(r"\@:@")),
            // The backslash would escape the colon that ends its field.
            ("*a tuple<text, text>", "000000015c0000000161", None),
            ("*a tuple<text>", "00000000", None),
            ("*a varint", "0001", None),
            ("*a boolean", "02", None),
            ("*a inet", "00000000000000000000ffffc0000201", None),
            ("*a int", "2a", None),
        ] {
            let printed = print(table(columns).partition_key(), &hex::decode(bytes).unwrap());
            assert_eq!(printed.as_deref(), text, "{columns}: {bytes}");
        }
    }
}
