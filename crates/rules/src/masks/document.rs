//! Reaches into JSON text and into nested CQL values alike, and leaves all that it does not edit byte for byte.

use std::{borrow::Cow, fmt};

use cassmask_model::{
    Finding,
    cql::{CqlType, Value, literal, nested},
    suggest,
};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MaskError;
use crate::yaml::Node;

pub const NOT_JSON: MaskError = MaskError::Unfit("a value is not JSON");

/// A value and the documents around it.
pub struct Trail<'a> {
    pub value: &'a Value,
    pub parent: Option<&'a Trail<'a>>,
}

/// Keys, field names and indexes; `*` for all; leading `..` to go up.
#[derive(Debug, Clone)]
pub struct Path(pub Vec<String>);

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.0.join(", "))
    }
}

impl Path {
    pub fn parse(node: &Node) -> Result<Self, Finding> {
        let steps = node
            .items()
            .iter()
            .map(|step| step.text().map(str::to_owned))
            .collect::<Option<Vec<_>>>();
        // Taken as one key, `$.a.b` would match nothing and mask nothing.
        let is_dotted = node
            .text()
            .is_some_and(|text| text.contains(['.', '$', '/']));
        let steps = steps.filter(|steps| {
            !is_dotted && steps.first().is_none_or(|first| !first.starts_with("$."))
        });
        steps.map(Self).ok_or_else(|| {
            node.error("a path is a list of keys and indexes")
                .hint("write it like this: [contacts, \"*\", email]")
        })
    }

    /// The types that the path can end at; none if it goes into text, whose shape is not known.
    pub fn end_types(&self, root: &CqlType, node: &Node) -> Result<Vec<CqlType>, Finding> {
        if !root.is_nested() {
            return Ok(Vec::new());
        }
        let mut types = vec![root.clone()];
        for step in &self.0 {
            let mut next = Vec::new();
            for ty in &types {
                let count = match ty {
                    CqlType::Udt(udt) => udt.fields.len(),
                    CqlType::Tuple(fields) => fields.len(),
                    CqlType::Map(_, value) => {
                        next.push(CqlType::clone(value));
                        continue;
                    }
                    _ => usize::from(step == "*" || step.parse::<isize>().is_ok()),
                };
                let is_fixed = matches!(ty, CqlType::Udt(_) | CqlType::Tuple(_));
                let chosen = (0..count).filter(|i| {
                    !is_fixed || selects(step, field_name(ty, *i).as_deref(), *i, count)
                });
                let chosen: Vec<_> = chosen.filter_map(|i| ty.part(i).cloned()).collect();
                if chosen.is_empty() {
                    let hint = match ty {
                        CqlType::Udt(udt) => suggest::hint(step, udt.fields.iter().map(|(name, _)| name.as_str())),
                        _ if ty.is_nested() => "use an index, or \"*\" for every element".into(),
                        _ => "end the path before it; for JSON inside text, put another `json` mask there".into(),
                    };
                    return Err(node.error(format!("`{step}` is not in {ty}")).hint(hint));
                }
                next.extend(chosen);
            }
            next.dedup();
            types = next;
        }
        Ok(types)
    }

    /// Whether following this path from the end of `place` leads to that very value.
    pub fn leads_back_to(&self, place: &Self) -> bool {
        let ups = self.0.iter().take_while(|step| *step == "..").count();
        let shared = if ups == 0 {
            0
        } else {
            place.0.len().saturating_sub(ups)
        };
        let steps = &self.0[ups..];
        // `*` leads to the first member, which need not be the one in hand.
        *steps == place.0[shared..] && steps.iter().all(|step| step != "*")
    }

    /// The first value at this path in a cell.
    pub fn read(&self, cell: &Value) -> Result<Value, MaskError> {
        self.follow(&Trail {
            value: &Opened::document(cell)?,
            parent: None,
        })
    }

    /// The first value at this path: from the root, or with leading `..` from where the trail ends.
    pub fn follow(&self, mut trail: &Trail<'_>) -> Result<Value, MaskError> {
        let ups = self.0.iter().take_while(|step| *step == "..").count();
        for _ in 0..if ups == 0 { usize::MAX } else { ups } {
            let Some(parent) = trail.parent else { break };
            trail = parent;
        }
        let mut value = trail.value.clone();
        for step in &self.0[ups..] {
            let Some(opened) = Opened::of(&value)? else {
                return Ok(Value::Null);
            };
            let Some(index) = opened.select(step)?.first().copied() else {
                return Ok(Value::Null);
            };
            value = opened.value(index)?;
        }
        Ok(value)
    }
}

fn field_name(ty: &CqlType, index: usize) -> Option<Cow<'_, str>> {
    match ty {
        CqlType::Udt(udt) => udt.fields.get(index).map(|(name, _)| name.into()),
        _ => None,
    }
}

fn selects(step: &str, key: Option<&str>, index: usize, count: usize) -> bool {
    let is_index = || {
        step.parse::<isize>()
            .is_ok_and(|n| n == index as isize || n == index as isize - count as isize)
    };
    step == "*" || key.map_or_else(is_index, |key| key == step)
}

/// An object, array or nested value, split into its members.
pub enum Opened<'a> {
    Json {
        text: &'a str,
        members: Vec<(Option<&'a RawValue>, &'a RawValue)>,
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
            leaf(root)
        }
    }

    /// The inverse of `document`.
    pub fn stored(original: &Value, document: Value) -> Value {
        let print = |old: &[u8]| match (old.trim_ascii_start(), &document) {
            // Masks give numbers as text, and a document that is one number stays one.
            ([b'-' | b'0'..=b'9', ..], Value::Text(_)) => {
                json_like("0", document.clone(), Side::Value)
            }
            _ => literal::print(&document, literal::Style::Json),
        };
        match original {
            Value::Text(old) => Value::Text(print(old.as_bytes())),
            Value::Blob(old) => Value::Blob(print(old).into()),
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
            Self::Json { members, .. } => members[index].0.map(leaf).transpose()?,
            Self::Nested {
                ty: CqlType::Map(key, _),
                parts,
            } => Some(Value::decode(key, parts[2 * index])?),
            Self::Nested { ty, .. } => field_name(ty, index).map(|name| Value::Text(name.into())),
        })
    }

    pub fn value(&self, index: usize) -> Result<Value, MaskError> {
        match self {
            Self::Json { members, .. } => leaf(members[index].1),
            Self::Nested { ty, parts } => {
                let (at, part_type) = locate(ty, index, Side::Value)?;
                Ok(Value::decode(part_type, parts.get(at).copied().flatten())?)
            }
        }
    }

    /// The members that one step of a path selects. A JSON object can have a key twice.
    pub fn select(&self, step: &str) -> Result<Vec<usize>, MaskError> {
        let mut chosen = Vec::new();
        for index in 0..self.count() {
            let key = if step == "*" { None } else { self.key(index)? };
            if selects(
                step,
                key.as_ref().map(Value::text).as_deref(),
                index,
                self.count(),
            ) {
                chosen.push(index);
            }
        }
        Ok(chosen)
    }

    /// The whole, with some keys or values replaced. `edits` are in the members' order.
    pub fn edited(&self, side: Side, edits: Vec<(usize, Value)>) -> Result<Value, MaskError> {
        match self {
            Self::Json { text, members } => {
                let (mut edited, mut done) = (String::with_capacity(text.len()), 0);
                for (index, value) in edits {
                    let old = match (side, members[index]) {
                        (Side::Key, (Some(key), _)) => key.get(),
                        (_, (_, value)) => value.get(),
                    };
                    let start = old.as_ptr().addr() - text.as_ptr().addr();
                    edited.push_str(&text[done..start]);
                    edited.push_str(&json_like(old, value, side));
                    done = start + old.len();
                }
                Ok(Value::Json(edited + &text[done..]))
            }
            Self::Nested { ty, parts } => {
                let mut parts: Vec<Option<Cow<[u8]>>> =
                    parts.iter().map(|part| part.map(Cow::from)).collect();
                for (index, value) in edits {
                    let (at, part_type) = locate(ty, index, side)?;
                    parts.resize(parts.len().max(at + 1), None);
                    parts[at] = value
                        .encode(part_type)
                        .map_err(MaskError::Output)?
                        .map(Cow::from);
                }
                Ok(Value::Nested((*ty).clone(), nested::join(ty, &parts)?))
            }
        }
    }
}

fn locate(ty: &CqlType, index: usize, side: Side) -> Result<(usize, &CqlType), MaskError> {
    let at = if matches!(ty, CqlType::Map(..)) {
        2 * index + usize::from(matches!(side, Side::Value))
    } else {
        index
    };
    Ok((
        at,
        ty.part(at)
            .ok_or(cassmask_model::cql::ValueError::Invalid(ty.clone()))?,
    ))
}

fn leaf(raw: &RawValue) -> Result<Value, MaskError> {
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

/// The value as JSON, of the same kind as `old` where it can be: applications expect a number to stay one.
fn json_like(old: &str, value: Value, side: Side) -> String {
    let as_type = |ty| Value::parse(&ty, &value.text()).ok();
    let alike = match (old.as_bytes().first(), &value, side) {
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
struct Members<'a>(Vec<(Option<&'a RawValue>, &'a RawValue)>);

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
