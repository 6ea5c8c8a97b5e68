//! Takes a column's sampled values apart, down to the scalars inside collections, JSON and blobs.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::cql::{CqlType, Value};

use super::values;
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
    /// The values of a map under one key. The key is data, so it is never printed.
    Entry(String),
    Keys,
    /// Into the JSON that text holds.
    Json,
    /// Into the text that a blob holds.
    Text,
}

pub struct Leaf {
    /// None inside JSON.
    pub ty: Option<CqlType>,
    /// Neither null nor empty.
    pub values: Vec<Value>,
    /// Two of its values must not become one.
    pub is_distinct: bool,
}

#[derive(Default)]
pub struct Leaves {
    pub found: BTreeMap<Vec<Step>, Leaf>,
    /// Per place of a JSON object: how many were seen there, and how often each key.
    objects: BTreeMap<Vec<Step>, (usize, BTreeMap<String, usize>)>,
    /// The places where an object's keys are data, like user names, rather than structure.
    keyed_by_data: BTreeSet<Vec<Step>>,
}

impl Leaves {
    pub fn of(ty: &CqlType, is_key: bool, values: &[Value]) -> Self {
        let mut leaves = Self::default();
        loop {
            leaves.declare(&mut Vec::new(), ty, is_key);
            for value in values {
                // What cannot be taken apart gives no evidence.
                _ = leaves.walk(&mut Vec::new(), Some(ty), is_key, value.clone());
            }
            let is_data = |(objects, keys): &(usize, BTreeMap<String, usize>)| {
                let rare = keys
                    .iter()
                    .filter(|(key, seen)| {
                        **seen <= 1 + objects / 20 && !super::names::is_telling(key)
                    })
                    .count();
                *objects > 1 && rare * 2 > keys.len() && (rare > 8 || rare == keys.len())
            };
            let places: Vec<_> = leaves
                .objects
                .iter()
                .filter(|(_, seen)| is_data(seen))
                .map(|(path, _)| path.clone())
                .collect();
            if places.is_empty() {
                break;
            }
            leaves = Self {
                keyed_by_data: leaves.keyed_by_data.into_iter().chain(places).collect(),
                ..Self::default()
            };
        }
        // A place that had only documents in it is no leaf.
        let paths: Vec<_> = leaves.found.keys().cloned().collect();
        let is_parent = |path: &[Step]| {
            paths
                .iter()
                .any(|other| other.len() > path.len() && other.starts_with(path))
        };
        let has_entries = |path: &[Step]| match path.split_last() {
            Some((Step::Each, parent)) => paths
                .iter()
                .any(|other| matches!(other.strip_prefix(parent), Some([Step::Entry(_), ..]))),
            _ => false,
        };
        leaves.found.retain(|path, leaf| {
            !leaf.values.is_empty() || !(is_parent(path) || has_entries(path))
        });
        leaves
    }

    /// The leaves that the type has whether or not any value shows them.
    fn declare(&mut self, path: &mut Vec<Step>, ty: &CqlType, is_distinct: bool) {
        let members: Vec<(Step, &CqlType, bool)> = match ty {
            CqlType::List(element) => vec![(Step::Each, element, false)],
            CqlType::Set(element) => vec![(Step::Each, element, true)],
            CqlType::Map(key, value) => vec![(Step::Keys, key, true), (Step::Each, value, false)],
            CqlType::Tuple(fields) => fields
                .iter()
                .enumerate()
                .map(|(at, ty)| (Step::Field(at.to_string()), ty, false))
                .collect(),
            CqlType::Udt(udt) => udt
                .fields
                .iter()
                .map(|(name, ty)| (Step::Field(name.clone()), ty, false))
                .collect(),
            _ => {
                self.leaf(path, Some(ty), is_distinct);
                Vec::new()
            }
        };
        for (step, ty, distinct) in members {
            path.push(step);
            self.declare(path, ty, is_distinct || distinct);
            path.pop();
        }
    }

    fn leaf(
        &mut self,
        path: &[Step],
        ty: Option<&CqlType>,
        is_distinct: bool,
    ) -> Option<&mut Leaf> {
        (self.found.len() < MAX_LEAVES || self.found.contains_key(path)).then(|| {
            self.found.entry(path.to_vec()).or_insert_with(|| Leaf {
                ty: ty.cloned(),
                values: Vec::new(),
                is_distinct,
            })
        })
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

    fn walk(
        &mut self,
        path: &mut Vec<Step>,
        ty: Option<&CqlType>,
        is_distinct: bool,
        value: Value,
    ) -> Result<(), MaskError> {
        match &value {
            _ if value.is_blank()
                || path.len() > MAX_DEPTH
                || matches!(ty, Some(CqlType::Vector(..))) =>
            {
                return Ok(());
            }
            Value::Blob(bytes) => {
                if let Some(text) = str::from_utf8(bytes)
                    .ok()
                    .filter(|text| text.chars().all(|c| c.is_whitespace() || !c.is_control()))
                {
                    return self.descend(
                        path,
                        Step::Text,
                        Some(&CqlType::Text),
                        is_distinct,
                        Value::Text(text.into()),
                    );
                }
            }
            Value::Text(text) if text.trim_start().starts_with(['{', '[']) => {
                if let Ok(document) = Opened::document(&value) {
                    return self.descend(path, Step::Json, None, is_distinct, document);
                }
            }
            _ => {}
        }
        let Some(opened) = Opened::of(&value)? else {
            let value = match value {
                Value::Text(text) if text.len() > MAX_TEXT => {
                    Value::Text(text[..text.floor_char_boundary(MAX_TEXT)].into())
                }
                Value::Blob(bytes) if bytes.len() > MAX_TEXT => {
                    Value::Blob(bytes[..MAX_TEXT].into())
                }
                other => other,
            };
            self.leaf(path, ty, is_distinct)
                .filter(|leaf| leaf.values.len() < MAX_VALUES)
                .into_iter()
                .for_each(|leaf| leaf.values.push(value.clone()));
            return Ok(());
        };
        let has_fields = ty.is_none() && !self.keyed_by_data.contains(path);
        if has_fields {
            self.objects.entry(path.clone()).or_default().0 += 1;
        }
        for index in 0..opened.count().min(MAX_LEAVES) {
            let key = opened.key(index)?;
            let word = key
                .as_ref()
                .map(|key| key.text().into_owned())
                .filter(|key| values::is_label(key));
            let (step, member) = match (ty, word) {
                (Some(CqlType::Udt(udt)), _) => (
                    Step::Field(udt.fields[index].0.clone()),
                    Some(&udt.fields[index].1),
                ),
                (Some(tuple @ CqlType::Tuple(_)), _) => {
                    (Step::Field(index.to_string()), tuple.part(index))
                }
                (Some(CqlType::Map(key_type, member)), word) => {
                    self.descend(
                        path,
                        Step::Keys,
                        Some(key_type),
                        true,
                        key.unwrap_or(Value::Null),
                    )?;
                    (
                        word.filter(|word| super::names::is_telling(word))
                            .map_or(Step::Each, Step::Entry),
                        Some(&**member),
                    )
                }
                (Some(ty), _) => (Step::Each, ty.part(0)),
                (None, Some(word)) if has_fields => {
                    *self
                        .objects
                        .entry(path.clone())
                        .or_default()
                        .1
                        .entry(word.clone())
                        .or_default() += 1;
                    (Step::Field(word), None)
                }
                (None, _) => {
                    self.descend(path, Step::Keys, None, true, key.unwrap_or(Value::Null))?;
                    (Step::Each, None)
                }
            };
            self.descend(
                path,
                step,
                member,
                is_distinct || matches!(ty, Some(CqlType::Set(_))),
                opened.value(index)?,
            )?;
        }
        Ok(())
    }
}
