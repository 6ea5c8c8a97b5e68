//! Paths such as `doc.items.*.price`: as users type them, and as messages show them.

use cassmask_model::{
    Finding,
    cql::{CqlType, TableSchema, name},
};
use serde::{Deserialize, Serialize};

use crate::{
    masks::{Path, Step, Target},
    yaml::Node,
};

/// One name between the points of a typed path.
pub(super) struct Part {
    text: String,
    is_quoted: bool,
}

impl Part {
    /// The part as the name of a keyspace, table, column or field. JSON keys keep their case.
    pub fn as_name(&self) -> String {
        if self.is_quoted {
            self.text.clone()
        } else {
            self.text.to_lowercase()
        }
    }
}

pub(super) fn parse(node: &Node) -> Result<Vec<Part>, Finding> {
    let Some(typed) = node.text() else {
        return Err(node.error("expected a column's name"));
    };
    let malformed = || {
        let hint = "write it like doc.items.*.price, with double quotes round a name \
                    whose case matters or that holds a point";
        node.error(format!("`{typed}` is not a column or a path"))
            .hint(hint)
    };

    let mut parts = Vec::new();
    let mut rest = typed.trim();
    loop {
        let is_quoted = rest.starts_with('"');
        let (text, after) = if is_quoted {
            name::unquote(rest, '"').ok_or_else(malformed)?
        } else {
            let (text, after) = rest.split_at(rest.find(['.', '"']).unwrap_or(rest.len()));
            (text.trim().to_owned(), after)
        };
        if text.is_empty() && !is_quoted {
            return Err(malformed());
        }

        parts.push(Part { text, is_quoted });
        if after.is_empty() {
            return Ok(parts);
        }
        rest = after.strip_prefix('.').ok_or_else(malformed)?;
    }
}

/// The steps that these parts take into a value of this type.
pub(super) fn steps(parts: &[Part], root: &CqlType, node: &Node) -> Result<Vec<Step>, Finding> {
    let mut steps = Vec::new();
    // There is no type once the path has gone into JSON.
    let mut types = vec![root.clone()];

    for part in parts {
        types.retain(|ty| !ty.is_text() && *ty != CqlType::Blob);
        let member = match types.first() {
            Some(CqlType::Udt(udt)) if udt.fields.iter().all(|(name, _)| *name != part.text) => {
                part.as_name()
            }
            _ => part.text.clone(),
        };

        let mut member_types = Vec::new();
        for ty in &types {
            if !ty.is_nested() && types.len() == 1 {
                let finding = node.error(format!("`{member}` is not in {ty}"));
                return Err(finding.hint("end the path before it"));
            }
            member_types.extend(Path(vec![member.clone()]).end_types(ty, node)?);
        }

        types = member_types;
        steps.push(Step {
            target: Target::Member(member),
            opens_text: true,
        });
    }
    Ok(steps)
}

/// A path of the ruleset, as the report shows it.
pub(super) fn show(column: &str, steps: &[Step]) -> String {
    let mut shown = column.to_owned();
    for step in steps {
        match &step.target {
            Target::Member(member) => shown += &format!(".{}", show_member(member)),
            Target::Keys => shown += " (keys)",
        }
    }
    shown
}

fn show_member(member: &str) -> String {
    let needs_quotes = member.is_empty() || member.contains(['.', '"']) || member.trim() != member;
    if needs_quotes {
        name::quote(member)
    } else {
        member.to_owned()
    }
}

/// One step on the way to a value that was found in a row.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Segment {
    /// A name that the schema or the ruleset has.
    Field(String),
    /// A JSON key that only the data has.
    Key(String),
    /// An element, or a key that is data.
    Any,
}

/// A place in a table's rows.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub column: usize,
    pub path: Vec<Segment>,
    /// The place is the keys of the map or object that the path leads to.
    pub is_key: bool,
}

impl Site {
    /// The steps, as a transform's `path` has them.
    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.path.iter().map(|segment| match segment {
            Segment::Field(name) | Segment::Key(name) => name.as_str(),
            Segment::Any => "*",
        })
    }

    /// The nearest place around this one that a transform's `path` can lead to.
    pub fn for_transform(&self, quoted_at: Option<usize>) -> Self {
        let Some(length) = quoted_at else {
            return self.clone();
        };
        Self {
            column: self.column,
            path: self.path.iter().take(length).cloned().collect(),
            is_key: self.is_key && length > self.path.len(),
        }
    }

    /// The column and the path, as `keep` and `allow` take them.
    pub fn show(&self, schema: &TableSchema) -> String {
        let mut shown = name::show(&schema.columns[self.column].name);
        for member in self.members() {
            shown += &format!(".{}", show_member(member));
        }
        shown
    }
}
