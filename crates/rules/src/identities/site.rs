//! Where in a column an identity's values stand, and how they are read and replaced there.

use std::borrow::Cow;

use bytes::Bytes;
use cassmask_model::{
    Finding,
    cql::{CqlType, Value, ValueError, name, nested},
    row::{Cell, Element},
    suggest,
};

use super::comparison::are_comparable;
use crate::{
    masks::{self, MaskError, Target},
    yaml::Node,
};

/// One step into a nested value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Each element of a set or list.
    Elements,
    Keys,
    Values,
    /// A field of a UDT or tuple, by its position.
    Field(usize),
}

impl Step {
    /// Whether the step leads to the part at this index of `nested::split`.
    fn selects(self, index: usize) -> bool {
        match self {
            Self::Elements => true,
            Self::Keys => index.is_multiple_of(2),
            Self::Values => !index.is_multiple_of(2),
            Self::Field(position) => index == position,
        }
    }
}

/// The place of an identity's values in one column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Site {
    column_type: CqlType,
    /// There are none if the column's value is the identity's.
    pub steps: Vec<Step>,
    /// The type of the identity's values here.
    pub ty: CqlType,
}

/// What becomes of one value, or of something that holds such values.
pub(super) enum Edit {
    Keep,
    Replace(Vec<u8>),
    Remove,
}

type Editor<'a> = dyn FnMut(Value) -> Result<Edit, MaskError> + 'a;

impl Site {
    /// Follows `path` into the type, and through every set and list on the way. `home` is the type
    /// of the identity's first column, which tells the keys of a map from its values.
    pub(super) fn bind(
        column_type: &CqlType,
        path: &[String],
        home: Option<&CqlType>,
        node: &Node,
    ) -> Result<Self, Finding> {
        let mut site = Self {
            column_type: column_type.clone(),
            steps: Vec::new(),
            ty: column_type.clone(),
        };

        let mut names = path.iter().map(String::as_str).peekable();
        loop {
            let (step, ty) = match &site.ty {
                CqlType::List(element) | CqlType::Set(element) => {
                    names.next_if_eq(&"*");
                    (Step::Elements, CqlType::clone(element))
                }
                CqlType::Map(key, value) => side_of_map(key, value, names.next(), home, node)?,
                other => match names.next() {
                    Some(name) => field_of(other, name, node)?,
                    None => return Ok(site),
                },
            };
            site.steps.push(step);
            site.ty = ty;
        }
    }

    /// The site as a path that `keep` would take.
    pub(super) fn path(&self) -> Vec<masks::Step> {
        let mut path = Vec::new();
        let mut ty = Some(&self.column_type);
        for step in &self.steps {
            let (target, part) = match (step, ty) {
                (Step::Keys, _) => (Target::Keys, 0),
                (Step::Elements, _) => (Target::Member("*".into()), 0),
                (Step::Values, _) => (Target::Member("*".into()), 1),
                (Step::Field(index), Some(CqlType::Udt(udt))) => {
                    (Target::Member(udt.fields[*index].0.clone()), *index)
                }
                (Step::Field(index), _) => (Target::Member(index.to_string()), *index),
            };

            ty = ty.and_then(|ty| ty.part(part));
            path.push(masks::Step {
                target,
                opens_text: false,
            });
        }
        path
    }

    /// Whether the column holds nothing but the identity's values.
    pub fn is_whole_column(&self) -> bool {
        self.steps.iter().all(|step| *step == Step::Elements)
    }

    /// Whether the two sites, of one column, share a value.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.steps.starts_with(&other.steps) || other.steps.starts_with(&self.steps)
    }

    /// The identity's values in the cell. Null and zero-length values name nothing.
    pub fn values(&self, cell: &Cell) -> Result<Vec<Value>, MaskError> {
        let mut values = Vec::new();
        if let Some(bytes) = cell.bytes(&self.column_type)? {
            self.edit(&bytes, &mut |value| {
                values.push(value);
                Ok(Edit::Keep)
            })?;
        }
        Ok(values)
    }

    /// Gives each value in a column's bytes to `editor`. The column's own elements stay in their
    /// order.
    pub(super) fn edit(&self, bytes: &[u8], editor: &mut Editor<'_>) -> Result<Edit, MaskError> {
        edit(&self.column_type, bytes, &self.steps, false, editor)
    }

    /// Removes the values that `editor` says to. All else in the cell keeps its times.
    pub(super) fn remove(&self, cell: &mut Cell, editor: &mut Editor<'_>) -> Result<(), MaskError> {
        match cell {
            Cell::Null => {}
            Cell::Whole(bytes, _) => match self.edit(bytes, editor)? {
                Edit::Keep => {}
                Edit::Replace(new) => *bytes = new.into(),
                Edit::Remove => *cell = Cell::Null,
            },
            Cell::Elements(_) if self.steps.is_empty() => {
                let whole = cell.bytes(&self.column_type)?.unwrap_or_default();
                if let Edit::Remove = self.edit(&whole, editor)? {
                    *cell = Cell::Null;
                }
            }
            Cell::Elements(elements) => {
                let mut left = Vec::new();
                for element in elements.iter() {
                    left.extend(self.remove_in_element(element, editor)?);
                }
                *cell = Cell::of_elements(left);
            }
        }
        Ok(())
    }

    fn remove_in_element(
        &self,
        element: &Element,
        editor: &mut Editor<'_>,
    ) -> Result<Option<Element>, MaskError> {
        let ty = &self.column_type;
        let alone = Element::join(ty, std::slice::from_ref(element))?;

        Ok(match self.edit(&alone, editor)? {
            Edit::Keep => Some(element.clone()),
            Edit::Remove => None,
            Edit::Replace(bytes) => {
                let left = Element::split(ty, &Bytes::from(bytes), |_| element.stamp)?;
                left.into_iter().next().map(|new| Element {
                    list_path: element.list_path,
                    ..new
                })
            }
        })
    }
}

/// A value that is removed takes with it the nearest element or entry that holds it. Outside any
/// collection, it becomes null.
fn edit(
    ty: &CqlType,
    bytes: &[u8],
    steps: &[Step],
    is_in_collection: bool,
    editor: &mut Editor<'_>,
) -> Result<Edit, MaskError> {
    if bytes.is_empty() {
        return Ok(Edit::Keep);
    }
    let Some((step, later_steps)) = steps.split_first() else {
        return editor(Value::decode(ty, Some(bytes))?);
    };
    let is_field = matches!(step, Step::Field(_));

    let old_parts = nested::split(ty, bytes)?;
    let mut parts: Vec<_> = old_parts.iter().map(|part| part.map(Cow::from)).collect();
    let mut is_edited = false;
    for (index, old) in old_parts.iter().enumerate() {
        let (Some(old), Some(part_type)) = (old, ty.part(index)) else {
            continue;
        };
        if !step.selects(index) {
            continue;
        }

        let is_inside = is_in_collection || !is_field;
        parts[index] = match edit(part_type, old, later_steps, is_inside, editor)? {
            Edit::Keep => continue,
            Edit::Replace(new) => Some(in_order(part_type, new)?.into()),
            Edit::Remove if is_field && is_in_collection => return Ok(Edit::Remove),
            Edit::Remove => None,
        };
        is_edited = true;
    }
    if !is_edited {
        return Ok(Edit::Keep);
    }

    if !is_field {
        let parts_per_entry = if *step == Step::Elements { 1 } else { 2 };
        let entries = parts.chunks(parts_per_entry);
        let whole_entries = entries.filter(|entry| entry.iter().all(Option::is_some));
        parts = whole_entries.flatten().cloned().collect();
    }
    Ok(Edit::Replace(nested::join(ty, &parts)?))
}

/// Sorts a set or a map as the server does.
fn in_order(ty: &CqlType, bytes: Vec<u8>) -> Result<Vec<u8>, MaskError> {
    if !ty.is_nested() {
        return Ok(bytes);
    }
    let encoded = Value::Nested(ty.clone(), bytes).encode(ty);
    let sorted = encoded.map_err(MaskError::Output)?;
    sorted.ok_or_else(|| ValueError::Invalid(ty.clone()).into())
}

fn side_of_map(
    key: &CqlType,
    value: &CqlType,
    name: Option<&str>,
    home: Option<&CqlType>,
    node: &Node,
) -> Result<(Step, CqlType), Finding> {
    let fits = |ty: &CqlType| home.is_some_and(|home| are_comparable(home, ty));
    let is_home_type = |ty: &CqlType| home == Some(ty);

    match name {
        Some("keys") => Ok((Step::Keys, key.clone())),
        Some("values" | "*") => Ok((Step::Values, value.clone())),
        None if is_home_type(key) && !is_home_type(value) => Ok((Step::Keys, key.clone())),
        None if is_home_type(value) && !is_home_type(key) => Ok((Step::Values, value.clone())),
        None if fits(key) && !fits(value) => Ok((Step::Keys, key.clone())),
        None if fits(value) && !fits(key) => Ok((Step::Values, value.clone())),
        _ => {
            let finding = node.error("this does not say whether a map's keys or values are meant");
            Err(finding.hint("write `.keys` or `.values` after the map's name"))
        }
    }
}

fn field_of(ty: &CqlType, typed: &str, node: &Node) -> Result<(Step, CqlType), Finding> {
    let (position, hint) = match ty {
        CqlType::Udt(udt) => {
            let names = || udt.fields.iter().map(|(name, _)| name.as_str());
            let position = names().position(|name| name == typed);
            (position, suggest::name_hint(typed, names()))
        }
        CqlType::Tuple(_) => (typed.parse().ok(), "count a tuple's fields from 0".into()),
        _ => {
            let hint = "an identity reaches into collections, tuples and UDTs, and not into text";
            (None, hint.into())
        }
    };

    match position.and_then(|position| Some((position, ty.part(position)?))) {
        Some((position, field)) => Ok((Step::Field(position), field.clone())),
        None => {
            let message = format!("`{}` is not in {ty}", name::show(typed));
            Err(node.error(message).hint(hint))
        }
    }
}
