//! Takes a column's sampled values apart, down to the scalars inside collections, JSON and blobs.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::cql::{CqlType, Value};

use super::{names, values};
use crate::masks::{MaskError, Opened};

const MAX_DEPTH: usize = 12;
const MAX_LEAVES: usize = 200;
const MAX_VALUES: usize = 2000;
/// A leaf is judged by this much of each value.
const MAX_TEXT: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Of a UDT, tuple or JSON object.
    Field(String),
    /// Every element or value.
    Each,
    /// The values of a map under one key. Only a key that says what its value is gets this step.
    Entry(String),
    Keys,
    /// Into the JSON that text holds.
    Json,
    /// Into the text that a blob holds.
    Text,
}

/// Whether `other` leads through `path` to somewhere further down.
fn is_above(path: &[Step], other: &[Step]) -> bool {
    other.len() > path.len() && other.starts_with(path)
}

/// The scalars at one place in a column.
pub struct Leaf {
    /// None inside JSON.
    pub ty: Option<CqlType>,
    /// Neither null nor empty.
    pub values: Vec<Value>,
    /// Two of the values must not become one.
    pub is_distinct: bool,
}

/// What was seen of the JSON objects at one place.
#[derive(Default)]
struct ObjectCounts {
    objects: usize,
    keys: BTreeMap<String, usize>,
}

impl ObjectCounts {
    /// Keys that are data, like user names, seldom come again. Keys that are structure do.
    fn are_keys_data(&self) -> bool {
        let is_rare =
            |key: &str, seen: usize| seen <= 1 + self.objects / 20 && !names::describes_value(key);
        let rare = self
            .keys
            .iter()
            .filter(|(key, seen)| is_rare(key, **seen))
            .count();
        self.objects > 1 && rare * 2 > self.keys.len() && (rare > 8 || rare == self.keys.len())
    }
}

#[derive(Default)]
pub struct Leaves {
    pub found: BTreeMap<Vec<Step>, Leaf>,
    counts: BTreeMap<Vec<Step>, ObjectCounts>,
    /// The places where an object's keys are data rather than structure.
    keyed_by_data: BTreeSet<Vec<Step>>,
}

impl Leaves {
    pub fn of(ty: &CqlType, is_key: bool, values: &[Value]) -> Self {
        // Each walk may show that more places are keyed by data, which changes the paths below.
        let mut keyed_by_data = BTreeSet::new();
        loop {
            let mut leaves = Self {
                keyed_by_data,
                ..Self::default()
            };
            leaves.declare(&mut Vec::new(), ty, is_key);
            for value in values {
                // What cannot be taken apart gives no evidence.
                let _ = leaves.walk(&mut Vec::new(), Some(ty), is_key, value.clone());
            }

            leaves.counts.retain(|_, counts| counts.are_keys_data());
            if leaves.counts.is_empty() {
                leaves.remove_containers();
                return leaves;
            }
            keyed_by_data = leaves.keyed_by_data;
            keyed_by_data.extend(leaves.counts.into_keys());
        }
    }

    /// A place is no leaf if all its values were documents, or were filed under their map keys.
    fn remove_containers(&mut self) {
        let paths: Vec<_> = self.found.keys().cloned().collect();
        let is_parent = |path: &[Step]| paths.iter().any(|other| is_above(path, other));
        let has_entries = |path: &[Step]| match path.split_last() {
            Some((Step::Each, parent)) => paths
                .iter()
                .any(|other| matches!(other.strip_prefix(parent), Some([Step::Entry(_), ..]))),
            _ => false,
        };

        self.found.retain(|path, leaf| {
            !leaf.values.is_empty() || !(is_parent(path) || has_entries(path))
        });
    }

    /// Adds the leaves that the type has whether or not any value shows them.
    fn declare(&mut self, path: &mut Vec<Step>, ty: &CqlType, is_distinct: bool) {
        let mut declare_member = |step: Step, member_type: &CqlType, is_distinct: bool| {
            path.push(step);
            self.declare(path, member_type, is_distinct);
            path.pop();
        };

        match ty {
            CqlType::List(element) => declare_member(Step::Each, element, is_distinct),
            CqlType::Set(element) => declare_member(Step::Each, element, true),
            CqlType::Map(key, value) => {
                declare_member(Step::Keys, key, true);
                declare_member(Step::Each, value, is_distinct);
            }
            CqlType::Tuple(fields) => {
                for (index, field_type) in fields.iter().enumerate() {
                    declare_member(Step::Field(index.to_string()), field_type, is_distinct);
                }
            }
            CqlType::Udt(udt) => {
                for (name, field_type) in &udt.fields {
                    declare_member(Step::Field(name.clone()), field_type, is_distinct);
                }
            }
            _ => {
                self.leaf(path, Some(ty), is_distinct);
            }
        }
    }

    /// The leaf at `path`, which is added if it is new. None once there are too many.
    fn leaf(
        &mut self,
        path: &[Step],
        ty: Option<&CqlType>,
        is_distinct: bool,
    ) -> Option<&mut Leaf> {
        if self.found.len() >= MAX_LEAVES && !self.found.contains_key(path) {
            return None;
        }

        let new_leaf = || Leaf {
            ty: ty.cloned(),
            values: Vec::new(),
            is_distinct,
        };
        Some(self.found.entry(path.to_vec()).or_insert_with(new_leaf))
    }

    fn descend(
        &mut self,
        path: &mut Vec<Step>,
        step: Step,
        ty: Option<&CqlType>,
        is_distinct: bool,
        value: Value,
    ) -> Result<(), MaskError> {
        path.push(step);
        let result = self.walk(path, ty, is_distinct, value);
        path.pop();
        result
    }

    /// Files every scalar in `value` under its leaf. `ty` is none inside JSON.
    fn walk(
        &mut self,
        path: &mut Vec<Step>,
        ty: Option<&CqlType>,
        is_distinct: bool,
        value: Value,
    ) -> Result<(), MaskError> {
        if value.is_blank() || path.len() > MAX_DEPTH || matches!(ty, Some(CqlType::Vector(..))) {
            return Ok(());
        }
        if let Some(text) = text_in_blob(&value) {
            return self.descend(path, Step::Text, Some(&CqlType::Text), is_distinct, text);
        }
        if let Some(document) = Opened::json_inside(&value) {
            return self.descend(path, Step::Json, None, is_distinct, document);
        }

        let Some(opened) = Opened::of(&value)? else {
            if let Some(leaf) = self.leaf(path, ty, is_distinct)
                && leaf.values.len() < MAX_VALUES
            {
                leaf.values.push(shortened(value));
            }
            return Ok(());
        };

        let is_object = ty.is_none() && opened.count() > 0 && opened.key(0)?.is_some();
        if is_object && !self.keyed_by_data.contains(path) {
            self.counts.entry(path.clone()).or_default().objects += 1;
        }

        let are_members_distinct = is_distinct || matches!(ty, Some(CqlType::Set(_)));
        for index in 0..opened.count().min(MAX_LEAVES) {
            let (step, member_type) = self.walk_key(path, ty, index, opened.key(index)?)?;
            let member = opened.value(index)?;
            self.descend(path, step, member_type, are_members_distinct, member)?;
        }
        Ok(())
    }

    /// Files a member's key if that is data, and gives the step to the member and its type.
    fn walk_key<'t>(
        &mut self,
        path: &mut Vec<Step>,
        ty: Option<&'t CqlType>,
        index: usize,
        key: Option<Value>,
    ) -> Result<(Step, Option<&'t CqlType>), MaskError> {
        let label = key
            .as_ref()
            .map(|key| key.text().into_owned())
            .filter(|key| values::is_label(key));
        let key = key.unwrap_or(Value::Null);

        Ok(match (ty, label) {
            (Some(CqlType::Udt(udt)), _) => {
                let (name, field_type) = &udt.fields[index];
                (Step::Field(name.clone()), Some(field_type))
            }
            (Some(tuple @ CqlType::Tuple(_)), _) => {
                (Step::Field(index.to_string()), tuple.part(index))
            }
            (Some(CqlType::Map(key_type, value_type)), label) => {
                self.descend(path, Step::Keys, Some(key_type), true, key)?;
                let step = match label {
                    Some(label) if names::describes_value(&label) => Step::Entry(label),
                    _ => Step::Each,
                };
                (step, Some(&**value_type))
            }
            (Some(ty), _) => (Step::Each, ty.part(0)),
            (None, Some(label)) if !self.keyed_by_data.contains(path) => {
                let counts = self.counts.entry(path.clone()).or_default();
                *counts.keys.entry(label.clone()).or_default() += 1;
                (Step::Field(label), None)
            }
            (None, _) => {
                self.descend(path, Step::Keys, None, true, key)?;
                (Step::Each, None)
            }
        })
    }
}

fn text_in_blob(value: &Value) -> Option<Value> {
    let Value::Blob(bytes) = value else {
        return None;
    };
    let text = str::from_utf8(bytes).ok()?;
    let is_printable = text.chars().all(|c| c.is_whitespace() || !c.is_control());
    is_printable.then(|| Value::Text(text.into()))
}

fn shortened(value: Value) -> Value {
    match value {
        Value::Text(text) if text.len() > MAX_TEXT => {
            Value::Text(text[..text.floor_char_boundary(MAX_TEXT)].into())
        }
        Value::Blob(bytes) if bytes.len() > MAX_TEXT => Value::Blob(bytes[..MAX_TEXT].into()),
        other => other,
    }
}
