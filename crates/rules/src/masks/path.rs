//! Paths to places inside JSON text and nested CQL values.

use std::fmt;

use cassmask_model::{
    Finding,
    cql::{CqlType, Value},
    suggest,
};

use super::{
    document::{Opened, field_name, selects},
    error::MaskError,
};
use crate::yaml::Node;

/// A value and the documents around it.
pub struct Trail<'a> {
    pub value: &'a Value,
    pub parent: Option<&'a Trail<'a>>,
}

impl<'a> Trail<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self {
            value,
            parent: None,
        }
    }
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
        let not_a_path = || {
            node.error("a path is a list of keys and indexes")
                .hint("write it like this: [contacts, \"*\", email]")
        };

        let mut steps = Vec::new();
        for item in node.items() {
            let step = item.text().ok_or_else(not_a_path)?;
            steps.push(step.to_owned());
        }

        // Taken as one key, `$.a.b` would match nothing and mask nothing.
        let is_dotted_text = node
            .text()
            .is_some_and(|text| text.contains(['.', '$', '/']));
        let is_dotted_step = steps.first().is_some_and(|first| first.starts_with("$."));
        if is_dotted_text || is_dotted_step {
            return Err(not_a_path());
        }
        Ok(Self(steps))
    }

    /// The types that the path can end at; none if it goes into text, whose shape is not known.
    pub fn end_types(&self, root: &CqlType, node: &Node) -> Result<Vec<CqlType>, Finding> {
        if !root.is_nested() {
            return Ok(Vec::new());
        }

        let mut types = vec![root.clone()];
        for step in &self.0 {
            let mut next_types = Vec::new();
            for ty in &types {
                let selected = member_types(ty, step);
                if selected.is_empty() {
                    return Err(no_such_member(node, ty, step));
                }
                next_types.extend(selected);
            }
            next_types.dedup();
            types = next_types;
        }
        Ok(types)
    }

    /// Whether following this path from the end of `place` leads to that very value.
    pub fn leads_back_to(&self, place: &Self) -> bool {
        let levels_up = self.levels_up();
        let start = if levels_up == 0 {
            0
        } else {
            place.0.len().saturating_sub(levels_up)
        };

        let steps = &self.0[levels_up..];
        // `*` leads to the first member, which need not be the one in hand.
        *steps == place.0[start..] && steps.iter().all(|step| step != "*")
    }

    /// The first value at this path in a cell.
    pub fn read(&self, cell: &Value) -> Result<Value, MaskError> {
        let document = Opened::document(cell)?;
        self.follow(&Trail::root(&document))
    }

    /// The first value at this path: from the root, or with leading `..` from where the trail ends.
    pub fn follow(&self, mut trail: &Trail<'_>) -> Result<Value, MaskError> {
        let levels_up = self.levels_up();
        let most_levels = if levels_up == 0 {
            usize::MAX
        } else {
            levels_up
        };
        for _ in 0..most_levels {
            let Some(parent) = trail.parent else { break };
            trail = parent;
        }

        let mut value = trail.value.clone();
        for step in &self.0[levels_up..] {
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

    /// The number of leading `..`.
    fn levels_up(&self) -> usize {
        self.0.iter().take_while(|step| *step == "..").count()
    }
}

/// The types of the members of `ty` that one step can select.
fn member_types(ty: &CqlType, step: &str) -> Vec<CqlType> {
    let selected_fields = |count: usize| {
        (0..count)
            .filter(|index| selects(step, field_name(ty, *index).as_deref(), *index, count))
            .filter_map(|index| ty.part(index).cloned())
            .collect()
    };
    let selects_elements = step == "*" || step.parse::<isize>().is_ok();

    match ty {
        CqlType::Udt(udt) => selected_fields(udt.fields.len()),
        CqlType::Tuple(fields) => selected_fields(fields.len()),
        CqlType::Map(_, value) => vec![CqlType::clone(value)],
        _ if selects_elements => ty.part(0).cloned().into_iter().collect(),
        _ => Vec::new(),
    }
}

fn no_such_member(node: &Node, ty: &CqlType, step: &str) -> Finding {
    let hint = if let CqlType::Udt(udt) = ty {
        suggest::hint(step, udt.fields.iter().map(|(name, _)| name.as_str()))
    } else if ty.is_nested() {
        "use an index, or \"*\" for every element".into()
    } else {
        "end the path before it; for JSON inside text, put another `json` mask there".into()
    };
    node.error(format!("`{step}` is not in {ty}")).hint(hint)
}
