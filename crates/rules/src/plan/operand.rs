//! What conditions and `hash_columns` read: a column, or a place inside one.

use cassmask_model::{
    Finding,
    cql::{CqlType, Value, name},
    row::Cell,
    vint,
};

use crate::{
    masks::{Binder, MaskError, Path},
    ruleset::HASH_COLUMN,
    yaml::{Fields, Node},
};

/// The position of a column, and its type if there is a schema.
pub type BoundColumn = (usize, Option<CqlType>);

pub struct Operand {
    position: usize,
    /// For messages.
    name: String,
    /// None without a schema.
    column_type: Option<CqlType>,
    path: Option<Path>,
}

impl Operand {
    pub fn bind(binder: &mut Binder<'_>, column: BoundColumn, path: Option<&Node>) -> Option<Self> {
        let (position, column_type) = column;
        binder.reads.push(position);

        let path = match path {
            Some(node) => Some(binder.accept(checked_path(node, column_type.as_ref()))?),
            None => None,
        };

        let column = binder
            .schema
            .as_ref()
            .and_then(|schema| schema.columns.get(position));
        let name = column
            .map(|column| name::show(&column.name))
            .unwrap_or_default();
        Some(Self {
            position,
            name,
            column_type,
            path,
        })
    }

    /// The type of what the operand reads, if that is known.
    pub fn ty(&self) -> Option<&CqlType> {
        match self.path {
            Some(_) => None,
            None => self.column_type.as_ref(),
        }
    }

    pub fn read(&self, cells: &[Cell]) -> Result<Value, MaskError> {
        let ty = self.column_type.as_ref().unwrap_or(&CqlType::Blob);
        let value = Value::decode(ty, cells[self.position].bytes(ty)?.as_deref())?;
        match &self.path {
            Some(path) if !value.is_blank() => path
                .read(&value)
                .map_err(|_| MaskError::Operand(self.name.clone())),
            _ => Ok(value),
        }
    }
}

/// Reads a `json_path`, and checks that it fits the column's type.
fn checked_path(node: &Node, column_type: Option<&CqlType>) -> Result<Path, Finding> {
    let path = Path::parse(node)?;
    if let Some(ty) = column_type {
        path.end_types(ty, node)?;
    }
    Ok(path)
}

/// An entry of `hash_columns`.
pub struct HashColumn {
    operand: Operand,
    folds_case: bool,
    trims: bool,
}

impl HashColumn {
    /// `masked` is the column that the rule masks.
    pub fn bind_all(
        binder: &mut Binder<'_>,
        list: &Node,
        masked: &BoundColumn,
    ) -> Option<Vec<Self>> {
        let bound: Vec<_> = list
            .items()
            .iter()
            .map(|node| Self::bind(binder, node, masked))
            .collect();
        bound.into_iter().collect()
    }

    fn bind(binder: &mut Binder<'_>, node: &Node, masked: &BoundColumn) -> Option<Self> {
        if node.entries().is_none() {
            let column = binder.column(node)?;
            return Some(Self {
                operand: Operand::bind(binder, column, None)?,
                folds_case: false,
                trims: false,
            });
        }

        let fields = Fields::check(
            node,
            "an entry of `hash_columns`",
            HASH_COLUMN,
            &mut binder.findings,
        )?;
        let column = match (fields.get("column_name"), fields.get("source")) {
            (Some(name), None) => binder.column(name)?,
            (None, Some(_)) => masked.clone(),
            _ => {
                return binder.refuse(node.error(
                    "an entry of `hash_columns` needs either `column_name` or `source: self`",
                ));
            }
        };
        let operand = Operand::bind(binder, column, fields.get("json_path"))?;
        Some(Self {
            operand,
            folds_case: fields.get("case_transform").is_some(),
            trims: fields.flag("trim"),
        })
    }

    /// Adds the value as text, so that a value draws alike in columns of different types.
    pub fn write(&self, originals: &[Cell], material: &mut Vec<u8>) -> Result<(), MaskError> {
        let value = self.operand.read(originals)?;
        let text = value.text();
        let text = if self.trims { text.trim() } else { &text };

        if self.folds_case {
            vint::put_bytes(material, text.to_lowercase().as_bytes());
        } else {
            vint::put_bytes(material, text.as_bytes());
        }

        Ok(())
    }
}
