//! Opens JSON text and nested CQL values alike, and leaves all that is not edited byte for byte.

use std::{borrow::Cow, fmt};

use cassmask_model::cql::{CqlType, Value, ValueError, literal, nested};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::error::MaskError;

const NOT_JSON: MaskError = MaskError::Unfit("a value is not JSON");

/// A member of a JSON object with its key, or of an array without one.
type JsonMember<'a> = (Option<&'a RawValue>, &'a RawValue);

pub fn field_name(ty: &CqlType, index: usize) -> Option<Cow<'_, str>> {
    match ty {
        CqlType::Udt(udt) => udt.fields.get(index).map(|(name, _)| name.into()),
        _ => None,
    }
}

/// Whether a step of a path selects the member at `index`, of `count`. Negative steps count from
/// the end.
pub fn selects(step: &str, key: Option<&str>, index: usize, count: usize) -> bool {
    if step == "*" {
        return true;
    }
    if let Some(key) = key {
        return key == step;
    }

    let from_start = index as isize;
    let from_end = from_start - count as isize;
    step.parse::<isize>()
        .is_ok_and(|wanted| wanted == from_start || wanted == from_end)
}

/// An object, array or nested value, split into its members.
pub enum Opened<'a> {
    Json {
        text: &'a str,
        members: Vec<JsonMember<'a>>,
    },
    Nested {
        ty: &'a CqlType,
        parts: Vec<Option<&'a [u8]>>,
    },
}

#[derive(Clone, Copy)]
pub enum Side {
    Key,
    Value,
}

impl<'a> Opened<'a> {
    /// Text or a blob as the JSON document that it holds; any other value as it is.
    pub fn document(value: &Value) -> Result<Value, MaskError> {
        let text = match value {
            Value::Text(text) => text,
            Value::Blob(bytes) => str::from_utf8(bytes).map_err(|_| NOT_JSON)?,
            other => return Ok(other.clone()),
        };

        let root: &RawValue = serde_json::from_str(text).map_err(|_| NOT_JSON)?;
        if root.get().starts_with(['{', '[']) {
            Ok(Value::Json(text.to_owned()))
        } else {
            json_value(root)
        }
    }

    /// The object or array that a text or a blob holds, if it holds one.
    pub fn json_inside(value: &Value) -> Option<Value> {
        let bytes = match value {
            Value::Text(text) => text.as_bytes(),
            Value::Blob(bytes) => bytes,
            _ => return None,
        };
        if !matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]) {
            return None;
        }
        Self::document(value).ok()
    }

    /// The inverse of `document`.
    pub fn stored(original: &Value, document: Value) -> Value {
        let print = |old: &[u8], document: Value| match (old.trim_ascii_start(), document) {
            (_, Value::Json(text)) => text,
            // Masks give numbers as text, and a document that is one number stays one.
            ([b'-' | b'0'..=b'9', ..], text @ Value::Text(_)) => json_like("0", text, Side::Value),
            (_, document) => literal::print(&document, literal::Style::Json),
        };
        match original {
            Value::Text(old) => Value::Text(print(old.as_bytes(), document)),
            Value::Blob(old) => Value::Blob(print(old, document).into()),
            _ => document,
        }
    }

    /// None for a value that has no members.
    pub fn of(value: &'a Value) -> Result<Option<Self>, MaskError> {
        Ok(match value {
            Value::Json(text) => {
                let Members(members) = serde_json::from_str(text).map_err(|_| NOT_JSON)?;
                Some(Self::Json { text, members })
            }
            Value::Nested(ty, bytes) => Some(Self::Nested {
                ty,
                parts: nested::split(ty, bytes)?,
            }),
            _ => None,
        })
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Json { members, .. } => members.len(),
            Self::Nested {
                ty: CqlType::Map(..),
                parts,
            } => parts.len() / 2,
            Self::Nested {
                ty: CqlType::Udt(udt),
                ..
            } => udt.fields.len(),
            Self::Nested {
                ty: CqlType::Tuple(fields),
                ..
            } => fields.len(),
            Self::Nested { parts, .. } => parts.len(),
        }
    }

    /// A member's key or field name; none in an array.
    pub fn key(&self, index: usize) -> Result<Option<Value>, MaskError> {
        Ok(match self {
            Self::Json { members, .. } => {
                let (key, _) = members[index];
                key.map(json_value).transpose()?
            }
            Self::Nested {
                ty: CqlType::Map(key, _),
                parts,
            } => Some(Value::decode(key, parts[2 * index])?),
            Self::Nested { ty, .. } => field_name(ty, index).map(|name| Value::Text(name.into())),
        })
    }

    fn key_text(&self, index: usize) -> Result<Option<Cow<'a, str>>, MaskError> {
        if let Self::Json { members, .. } = self
            && let Some(text) = members[index].0.and_then(without_escapes)
        {
            return Ok(Some(text.into()));
        }
        Ok(self.key(index)?.map(|key| key.text().into_owned().into()))
    }

    pub fn value(&self, index: usize) -> Result<Value, MaskError> {
        match self {
            Self::Json { members, .. } => json_value(members[index].1),
            Self::Nested { ty, parts } => {
                let (position, part_type) = locate(ty, index, Side::Value)?;
                let bytes = parts.get(position).copied().flatten();
                Ok(Value::decode(part_type, bytes)?)
            }
        }
    }

    /// None inside JSON.
    pub fn member_type(&self, index: usize) -> Option<&'a CqlType> {
        let Self::Nested { ty, .. } = self else {
            return None;
        };
        let (_, member_type) = locate(ty, index, Side::Value).ok()?;
        Some(member_type)
    }

    /// The members that one step of a path selects. A JSON object can have a key twice.
    pub fn select(&self, step: &str) -> Result<Vec<usize>, MaskError> {
        let mut chosen = Vec::new();
        for index in 0..self.count() {
            let key = if step == "*" {
                None
            } else {
                self.key_text(index)?
            };
            if selects(step, key.as_deref(), index, self.count()) {
                chosen.push(index);
            }
        }
        Ok(chosen)
    }

    /// The whole, with some keys or values replaced. `edits` are in the members' order.
    pub fn edited(&self, side: Side, edits: Vec<(usize, Value)>) -> Result<Value, MaskError> {
        match self {
            Self::Json { text, members } => Ok(edit_json(text, members, side, edits)),
            Self::Nested { ty, parts } => edit_nested(ty, parts, side, edits),
        }
    }
}

fn edit_json(
    text: &str,
    members: &[JsonMember<'_>],
    side: Side,
    edits: Vec<(usize, Value)>,
) -> Value {
    let mut edited = String::with_capacity(text.len());
    let mut copied_until = 0;

    for (index, new) in edits {
        let old = match (side, members[index]) {
            (Side::Key, (Some(key), _)) => key.get(),
            (_, (_, value)) => value.get(),
        };
        // Each member is a slice of the text, so its address tells where it stands.
        let start = old.as_ptr().addr() - text.as_ptr().addr();

        edited.push_str(&text[copied_until..start]);
        edited.push_str(&json_like(old, new, side));
        copied_until = start + old.len();
    }

    edited.push_str(&text[copied_until..]);
    Value::Json(edited)
}

fn edit_nested(
    ty: &CqlType,
    parts: &[Option<&[u8]>],
    side: Side,
    edits: Vec<(usize, Value)>,
) -> Result<Value, MaskError> {
    let mut parts: Vec<Option<Cow<[u8]>>> = parts.iter().map(|part| part.map(Cow::from)).collect();

    for (index, new) in edits {
        let (position, part_type) = locate(ty, index, side)?;
        // A stored UDT or tuple may lack its last fields.
        if position >= parts.len() {
            parts.resize(position + 1, None);
        }

        let bytes = new.encode(part_type).map_err(MaskError::Output)?;
        parts[position] = bytes.map(Cow::from);
    }

    Ok(Value::Nested(ty.clone(), nested::join(ty, &parts)?))
}

/// The position and type of a member among a nested value's parts. A map has two parts for each
/// member.
fn locate(ty: &CqlType, index: usize, side: Side) -> Result<(usize, &CqlType), MaskError> {
    let position = match (ty, side) {
        (CqlType::Map(..), Side::Key) => 2 * index,
        (CqlType::Map(..), Side::Value) => 2 * index + 1,
        _ => index,
    };

    let part_type = ty
        .part(position)
        .ok_or_else(|| ValueError::Invalid(ty.clone()))?;
    Ok((position, part_type))
}

/// What a JSON string says, if it says that as it is written.
fn without_escapes(raw: &RawValue) -> Option<&str> {
    let inner = raw.get().strip_prefix('"')?.strip_suffix('"')?;
    (!inner.contains('\\')).then_some(inner)
}

fn json_value(raw: &RawValue) -> Result<Value, MaskError> {
    if let Some(text) = without_escapes(raw) {
        return Ok(Value::Text(text.to_owned()));
    }

    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'{' | b'[') => Value::Json(text.to_owned()),
        Some(b'"') => Value::Text(serde_json::from_str(text).map_err(|_| NOT_JSON)?),
        Some(b'n') => Value::Null,
        Some(b't' | b'f') => Value::Bool(text == "true"),
        _ if text.contains(['.', 'e', 'E']) => Value::parse(&CqlType::Decimal, text)?,
        _ => Value::parse(&CqlType::VarInt, text)?,
    })
}

/// The value as JSON, of the same kind as `old` where it can be: applications expect a number to
/// stay one.
fn json_like(old: &str, value: Value, side: Side) -> String {
    let as_type = |ty| Value::parse(&ty, &value.text()).ok();
    let alike = match (old.as_bytes().first(), &value, side) {
        (_, Value::Text(_), Side::Key) | (Some(b'"'), Value::Text(_), _) => None,
        (_, _, Side::Key) => as_type(CqlType::Text),
        (_, Value::Null | Value::Json(_) | Value::Nested(..), _)
        | (Some(b'{' | b'[' | b'n'), ..) => None,
        (Some(b'"'), ..) => as_type(CqlType::Text),
        (Some(b't' | b'f'), ..) => as_type(CqlType::Boolean),
        _ => as_type(CqlType::Decimal),
    };
    literal::print(&alike.unwrap_or(value), literal::Style::Json)
}

/// An object's or array's members as slices of its text, in order, repeated keys included.
struct Members<'a>(Vec<JsonMember<'a>>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or array")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            self.0.push((Some(key), value));
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.0.push((None, item));
        }
        Ok(self)
    }
}
