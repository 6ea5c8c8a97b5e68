//! Nested values as text. One reader takes both CQL literals and JSON.

use super::{CqlType, Value, ValueError, name, nested};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Cql,
    Json,
}

pub fn parse(ty: &CqlType, text: &str) -> Result<Vec<u8>, ValueError> {
    let mut reader = Reader { rest: text };
    match reader.value(ty)? {
        Some(bytes) if reader.rest.trim().is_empty() => Ok(bytes),
        _ => Err(ValueError::Invalid(ty.clone())),
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// A quoted string or a bare word, and whether it was quoted.
    fn word(&mut self) -> Option<(String, bool)> {
        let text = self.rest.trim_start();
        let (word, rest, quoted) = if text.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
            (strings.next()?.ok()?, &text[strings.byte_offset()..], true)
        } else if text.starts_with('\'') {
            let (word, rest) = name::unquote(text, '\'')?;
            (word, rest, true)
        } else {
            let (word, rest) = text.split_at(
                text.find([',', ':', ']', '}', ')', '[', '{'])
                    .unwrap_or(text.len()),
            );
            (
                Some(word.trim())
                    .filter(|word| !word.is_empty())?
                    .to_owned(),
                rest,
                false,
            )
        };
        self.rest = rest;
        Some((word, quoted))
    }

    fn value(&mut self, ty: &CqlType) -> Result<Option<Vec<u8>>, ValueError> {
        let invalid = || ValueError::Invalid(ty.clone());
        let brackets = [("[", "]"), ("{", "}"), ("(", ")")];
        let Some((_, close)) = brackets
            .into_iter()
            .find(|(open, _)| ty.is_nested() && self.eat(open))
        else {
            return match self.word().ok_or_else(invalid)? {
                (word, false) if word.eq_ignore_ascii_case("null") => Ok(None),
                // JSON has to quote a nested map key; the same type cannot be quoted twice.
                (word, true) if !ty.is_nested() || !word.trim_start().starts_with(['"', '\'']) => {
                    Value::Text(word).encode(ty)
                }
                (word, false) if !ty.is_nested() => Value::Text(word).encode(ty),
                _ => Err(invalid()),
            };
        };
        let mut parts = match ty {
            CqlType::Udt(udt) => vec![None; udt.fields.len()],
            _ => Vec::new(),
        };
        let mut is_first = true;
        while !self.eat(close) {
            if !std::mem::take(&mut is_first) && !self.eat(",") {
                return Err(invalid());
            }
            match ty {
                CqlType::Udt(udt) => {
                    let (field, _) = self.word().filter(|_| self.eat(":")).ok_or_else(invalid)?;
                    let find = |name: &str| udt.fields.iter().position(|(known, _)| known == name);
                    let index = find(&field)
                        .or_else(|| find(&field.to_lowercase()))
                        .ok_or_else(invalid)?;
                    parts[index] = self.value(&udt.fields[index].1)?;
                }
                CqlType::Map(key, value) => {
                    parts.push(self.value(key)?);
                    self.eat(":").then_some(()).ok_or_else(invalid)?;
                    parts.push(self.value(value)?);
                }
                _ => parts.push(self.value(ty.part(parts.len()).ok_or_else(invalid)?)?),
            }
        }
        nested::canonical(ty, &nested::join(ty, &parts)?).map(Some)
    }
}

pub fn print(value: &Value, style: Style) -> String {
    let quoted = |text: &str| match style {
        Style::Cql => format!("'{}'", text.replace('\'', "''")),
        Style::Json => serde_json::Value::from(text).to_string(),
    };
    match value {
        Value::Null => "null".into(),
        Value::Nested(ty, bytes) => {
            print_nested(ty, bytes, style).unwrap_or_else(|_| quoted(&hex::encode(bytes)))
        }
        Value::Float(number) if !number.is_finite() && style == Style::Json => {
            quoted(&value.text())
        }
        Value::Bool(_) | Value::Int(_) | Value::Decimal(_) | Value::Float(_) | Value::Json(_) => {
            value.text().into()
        }
        Value::Blob(_) | Value::Uuid(_) if style == Style::Cql => value.text().into(),
        _ => quoted(&value.text()),
    }
}

fn print_nested(ty: &CqlType, bytes: &[u8], style: Style) -> Result<String, ValueError> {
    let decode =
        |(index, part)| Value::decode(ty.part(index).ok_or(ValueError::Invalid(ty.clone()))?, part);
    let parts = nested::split(ty, bytes)?
        .into_iter()
        .enumerate()
        .map(decode)
        .collect::<Result<Vec<_>, _>>()?;
    let json_key = |text: &str| serde_json::Value::from(text).to_string();
    let items: Vec<String> = match ty {
        CqlType::Map(..) => {
            let key = |key: &Value| {
                if style == Style::Json {
                    json_key(&key.text())
                } else {
                    print(key, style)
                }
            };
            parts
                .chunks(2)
                .map(|entry| format!("{}: {}", key(&entry[0]), print(&entry[1], style)))
                .collect()
        }
        CqlType::Udt(udt) => {
            let key = |field: &str| {
                if style == Style::Json {
                    json_key(field)
                } else {
                    name::show(field)
                }
            };
            let values = parts.iter().chain(std::iter::repeat(&Value::Null));
            udt.fields
                .iter()
                .zip(values)
                .map(|((field, _), it)| format!("{}: {}", key(field), print(it, style)))
                .collect()
        }
        _ => parts.iter().map(|part| print(part, style)).collect(),
    };
    let (open, close) = match (ty, style) {
        (CqlType::Map(..) | CqlType::Udt(_), _) | (CqlType::Set(_), Style::Cql) => ('{', '}'),
        (CqlType::Tuple(_), Style::Cql) => ('(', ')'),
        _ => ('[', ']'),
    };
    Ok(format!("{open}{}{close}", items.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ty;

    #[test]
    fn both_styles_read_back_to_the_same_bytes() {
        for (type_name, cql, json) in [
            (
                "map<int, list<text>>",
                "{1: ['it''s', '']}",
                r#"{"1": ["it's", ""]}"#,
            ),
            (
                "tuple<int, date, blob>",
                "(1, null, 0xff)",
                r#"[1, null, "0xff"]"#,
            ),
            (
                "address",
                "{street: 'a, b', zip: null}",
                r#"{"street": "a, b", "zip": null}"#,
            ),
            (
                "map<tuple<int, int>, boolean>",
                "{(1, 2): true}",
                r#"{"[1, 2]": true}"#,
            ),
            ("set<double>", "{-1.5, 2.0}", "[-1.5, 2.0]"),
        ] {
            let ty = ty(type_name);
            let bytes = parse(&ty, cql).unwrap();
            assert_eq!(parse(&ty, json).unwrap(), bytes, "{json}");
            let value = Value::Nested(ty, bytes);
            assert_eq!(
                (
                    print(&value, Style::Cql).as_str(),
                    print(&value, Style::Json).as_str()
                ),
                (cql, json)
            );
        }
    }
}
