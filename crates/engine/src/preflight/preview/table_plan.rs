//! Masks the sample of one table, to show what a run would do to the table.

use std::sync::Arc;

use cassmask_model::{
    Finding,
    cql::{CqlType, Value},
    row::{Cell, Layout, Row, Scanned, StaticSplitter},
};
use cassmask_rules::{
    discover::Sample,
    identities::IdentityError,
    plan::{Masker, RowError, TableAction, TablePlan},
};

use super::sampling::{TableSample, token_of};
use crate::{pipeline::block::Packer, run::report::Column};

const VALUES_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 200;

pub struct PlannedTable {
    pub name: String,
    pub action: TableAction,
    pub estimated_rows: u64,
    /// How many of them a subset keeps. None if the job takes no subset.
    pub estimated_rows_staying: Option<u64>,
    pub estimated_staging_bytes: u64,
    pub estimated_peak_bytes: u64,
    pub columns: Vec<PlannedColumn>,
}

pub struct PlannedColumn {
    pub column: Column,
    pub samples: Vec<MaskedValue>,
}

pub struct MaskedValue {
    pub masked: String,
    /// The original is there only if the user asked for it.
    pub original: Option<String>,
}

struct MaskedRow {
    original: Row,
    masked: Row,
}

/// The caller fills in the peak size and the rows that stay, which only the nodes know.
pub fn describe(
    plan: &Arc<TablePlan>,
    sampled: &TableSample,
    shows_originals: bool,
    findings: &mut Vec<Finding>,
) -> PlannedTable {
    let layout = Layout::of(&plan.schema);
    let rows = if plan.action == TableAction::Mask {
        mask_sample(plan, &layout, &sampled.sample, findings)
    } else {
        Vec::new()
    };

    let mut columns = Vec::new();
    for column in &plan.columns {
        columns.push(PlannedColumn {
            column: column.into(),
            samples: Vec::new(),
        });
    }
    for row in &rows {
        add_examples(&mut columns, plan, &layout, row, shows_originals);
    }

    PlannedTable {
        name: plan.schema.name.to_string(),
        action: plan.action,
        estimated_rows: sampled.estimated_rows,
        estimated_rows_staying: None,
        estimated_staging_bytes: staging_bytes(&rows, sampled),
        estimated_peak_bytes: 0,
        columns,
    }
}

/// Masks the sample up to the first row that a mask cannot take, which becomes a finding.
fn mask_sample(
    plan: &Arc<TablePlan>,
    layout: &Layout,
    sample: &Sample,
    findings: &mut Vec<Finding>,
) -> Vec<MaskedRow> {
    let mut masker = Masker::new(plan.clone(), 0);

    let mut rows = Vec::new();
    for original in select_all(layout, sample) {
        match masker.mask(&original) {
            Ok(Some(masked)) => rows.push(MaskedRow {
                masked: masked.row,
                original: original.row,
            }),
            Ok(None) => {}
            // Another finding says why.
            Err(RowError::Identity(IdentityError::Unresolved)) => break,
            Err(_) if plan.identities.cuts(&original.row) == Ok(true) => {}
            Err(error) => {
                let table = &plan.schema.name;
                let token = token_of(layout, &original.row);
                let message = format!("in a sampled row of {table} at token {token}, {error}");
                findings.push(unmaskable_row(plan, message));
                break;
            }
        }
    }
    rows
}

/// Treats every row as selected by each `where`, so that no row is shown unmasked.
fn select_all(layout: &Layout, sample: &Sample) -> Vec<Scanned> {
    let mut splitter = StaticSplitter::new(layout.clone());

    let mut scanned = Vec::new();
    for row in &sample.rows {
        let selected_row = Scanned {
            row: row.clone(),
            selected: u64::MAX,
        };
        splitter.push(selected_row, &mut scanned);
    }
    splitter.finish(&mut scanned);
    scanned
}

fn unmaskable_row(plan: &TablePlan, message: String) -> Finding {
    if plan.filters.is_empty() {
        Finding::error(message).hint("a run would stop at this row")
    } else {
        Finding::warning(message).hint("a run would stop at this row, if it is selected")
    }
}

/// Adds the values that masking has changed in this row to the columns that still lack examples.
fn add_examples(
    columns: &mut [PlannedColumn],
    plan: &TablePlan,
    layout: &Layout,
    row: &MaskedRow,
    shows_originals: bool,
) {
    for index in layout.key(&row.masked).chain(layout.own(&row.masked)) {
        let planned = &mut columns[index];
        if !planned.column.masked || planned.samples.len() >= VALUES_SHOWN {
            continue;
        }

        let cql_type = &plan.schema.columns[index].ty;
        let original = cell_text(&row.original.cells[index], cql_type);
        let masked = cell_text(&row.masked.cells[index], cql_type);
        if original != masked {
            planned.samples.push(MaskedValue {
                masked,
                original: shows_originals.then_some(original),
            });
        }
    }
}

fn cell_text(cell: &Cell, ty: &CqlType) -> String {
    let value = cell
        .bytes(ty)
        .and_then(|bytes| Value::decode(ty, bytes.as_deref()));

    match value {
        Ok(value) if !value.is_null() => value.text().chars().take(CHARACTERS_SHOWN).collect(),
        _ => "null".to_owned(),
    }
}

/// Scales the size of the masked sample, packed as staging would hold it, up to the whole table.
fn staging_bytes(rows: &[MaskedRow], sampled: &TableSample) -> u64 {
    let mut packer = Packer::default();
    for row in rows {
        packer.push(&row.masked);
    }
    if !packer.has_rows() {
        return 0;
    }

    let bytes_per_row = packer.size() as f64 / sampled.sample.rows.len() as f64;
    (bytes_per_row * sampled.estimated_rows as f64) as u64
}
