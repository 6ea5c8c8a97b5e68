//! Runs one mask on one value, as the reference's examples, the tests and the benchmark do.

use std::{io::ErrorKind, sync::Arc};

use cassmask_model::{
    Finding,
    cql::{Column, ColumnKind, CqlType, TableName, TableSchema, UdtSources, Value},
    row::Cell,
    secret::Secret,
};
use uuid::Uuid;

use super::{Binder, Context, Mask, MaskError, SearchContext, column_masks};
use crate::{
    leaks::{Originals, SearchKey},
    yaml,
};

pub const SECRET: &str = "the secret that the examples are made with";
/// 2026-06-01.
const NOW: i64 = 1_780_272_000_000;

/// A column `value`, masked in a row whose `name` is `Ada Byron`.
pub struct Trial {
    ty: CqlType,
    mask: Mask,
    cells: [Cell; 2],
    search: Option<SearchContext>,
}

/// The table of a trial, and the type of its column `value`.
fn schema(column_type: &str) -> (TableSchema, CqlType) {
    let address = vec![
        ("street".into(), "text".into()),
        ("zip".into(), "int".into()),
    ];
    let udts = UdtSources::from([("address".into(), address)]);

    let name = Column::new("name", ColumnKind::Regular, "text", &udts);
    let value = Column::new("value", ColumnKind::Regular, column_type, &udts);
    let value_type = value.ty.clone();

    let table = TableName::new("shop", "t");
    (
        TableSchema::new(table, Uuid::nil(), vec![name, value]),
        value_type,
    )
}

impl Trial {
    pub fn new(secret: &str, column_type: &str, masks: &str) -> Result<Self, Vec<Finding>> {
        Self::with_file(secret, column_type, masks, ("placeholder.png", b"\x89PNG"))
    }

    /// `file` is the name and content of the one file beside the ruleset.
    pub fn with_file(
        secret: &str,
        column_type: &str,
        masks: &str,
        file: (&str, &[u8]),
    ) -> Result<Self, Vec<Finding>> {
        let (schema, ty) = schema(column_type);
        let secret =
            Secret::new(secret).ok_or_else(|| vec![Finding::error("the secret is too short")])?;

        let (file_name, content) = file;
        let mut files = |name: &str| {
            if name == file_name {
                Ok(Arc::from(content))
            } else {
                Err(ErrorKind::NotFound.into())
            }
        };

        let mut binder = Binder::new(&secret, NOW, &mut files);
        binder.schema = Some(Arc::new(schema));

        let node = yaml::parse("example", masks.as_bytes()).map_err(|finding| vec![finding])?;
        binder.start_rule(Some("value".into()), Some(ty.clone()));
        match column_masks(&mut binder, &node) {
            Some(mask) if binder.findings.is_empty() => Ok(Self {
                ty,
                mask,
                cells: [Cell::untimed("Ada Byron".into()), Cell::Null],
                search: None,
            }),
            _ => Err(binder.findings),
        }
    }

    /// The same, in a row with another `name`.
    pub fn named(mut self, name: &str) -> Self {
        self.cells[0] = Cell::untimed(name.to_owned().into());
        self
    }

    /// The same, in a job that has gathered these originals.
    pub fn with_originals(mut self, key: &SearchKey, originals: Arc<dyn Originals>) -> Self {
        self.search = Some(SearchContext::new(key, originals));
        self
    }

    /// The cell that this text spells.
    pub fn cell(&self, text: &str) -> Result<Option<Vec<u8>>, MaskError> {
        Ok(Value::Text(text.into()).encode(&self.ty)?)
    }

    /// Decodes, masks and encodes, as a run does for each cell.
    pub fn mask(&self, row: u64, cell: Option<&[u8]>) -> Result<Option<Vec<u8>>, MaskError> {
        let material = row.to_be_bytes();
        let work = std::cell::Cell::new(0);
        let context = Context::new(&material, false, &self.cells, &self.cells, &work)
            .with_search(self.search.as_ref());

        let masked = self.mask.apply(Value::decode(&self.ty, cell)?, &context)?;
        masked.into_encoded(&self.ty).map_err(MaskError::Output)
    }

    /// From text to text, with `null` for null.
    pub fn run(&self, row: u64, input: &str) -> Result<String, MaskError> {
        let cell = if input == "null" {
            None
        } else {
            self.cell(input)?
        };
        let masked_cell = self.mask(row, cell.as_deref())?;

        let masked = Value::decode(&self.ty, masked_cell.as_deref())?;
        Ok(if masked.is_null() {
            "null".into()
        } else {
            masked.text().into()
        })
    }
}
