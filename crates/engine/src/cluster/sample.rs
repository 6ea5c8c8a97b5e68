//! Reads the first rows of each section of the ring. A receipt knows the originals of those.

use std::sync::Arc;

use cassmask_cassandra::cql::{
    CqlError,
    scan::{self, Level},
};
use cassmask_model::{
    cql::TableSchema,
    expiry,
    row::{Layout, Row, Scanned, StaticSplitter},
    secret::Secret,
    token::Range,
};
use cassmask_rules::plan;
use futures::{StreamExt, TryStreamExt, stream};

use super::handle::ClusterHandle;
use crate::{
    evidence::{
        originals::{ROWS_PER_SECTION, Recognizer, SECTIONS},
        receipt::{Found, Receipt},
    },
    failure::{During, Failure},
};

const SECTIONS_AT_ONCE: usize = 4;

/// Reads the sample. If the table has a column that we cannot read, only its keys are read.
pub async fn rows(
    handle: &ClusterHandle,
    schema: &Arc<TableSchema>,
    level: Level,
) -> Result<Vec<Row>, Failure> {
    let is_readable = plan::readable(schema).is_empty();
    let scanned_schema = if is_readable {
        schema.clone()
    } else {
        schema.keys_only().into()
    };
    let settings = scan::Settings {
        step_rows: ROWS_PER_SECTION,
        ..handle.scan_settings(&[], level)
    };
    let scanner = handle.scanner(&scanned_schema, settings).await?;

    let denied = handle.denied_tokens(schema).await?;
    let ranges = Range::split(SECTIONS, &[], &denied);
    let reads = stream::iter(ranges).map(|range| scanner.first_rows(range, handle.retry()));
    let sections: Vec<_> = reads
        .buffered(SECTIONS_AT_ONCE)
        .try_collect()
        .await
        .during("read", &schema.name)?;

    let rows = sections.into_iter().flat_map(|(rows, _)| rows);
    Ok(split_statics(schema, rows))
}

/// Gives each row a cell for every column, and each partition's static cells a row of their own.
fn split_statics(schema: &TableSchema, rows: impl Iterator<Item = Row>) -> Vec<Row> {
    let mut splitter = StaticSplitter::new(Layout::of(schema));
    let mut split = Vec::new();
    for mut row in rows {
        row.cells.resize(schema.columns.len(), Default::default());
        splitter.push(Scanned { row, selected: 0 }, &mut split);
    }
    splitter.finish(&mut split);
    split.into_iter().map(|scanned| scanned.row).collect()
}

/// Whether any replica has a row outside the partitions with the `denied` tokens.
pub async fn has_rows(
    handle: &ClusterHandle,
    schema: &TableSchema,
    denied: &[i64],
) -> Result<bool, Failure> {
    let settings = scan::Settings {
        step_rows: 1,
        ..handle.scan_settings(&[], Level::All)
    };
    let scanner = handle.scanner(&schema.keys_only().into(), settings).await?;

    for range in Range::split(1, &[], denied) {
        match scanner.first_rows(range, handle.retry()).await {
            Ok((rows, _)) if rows.is_empty() => {}
            // Rows may lie beyond the tombstones.
            Ok(_) | Err(CqlError::Tombstones(_)) => return Ok(true),
            Err(error) => return Err(error).during("read", &schema.name),
        }
    }
    Ok(false)
}

/// Looks in these rows for the receipt's masking, and for its originals.
pub fn survey(
    handle: &ClusterHandle,
    schema: &TableSchema,
    rows: Vec<Row>,
    receipt: &Receipt,
    secret: &Secret,
) -> Found {
    let layout = Layout::of(schema);
    let examiner = handle.examiner(receipt, schema);
    let recognizer = Recognizer::new(secret, receipt, schema);

    let mut found = Found {
        rows: rows.len() as u64,
        ..Found::default()
    };
    for mut row in rows {
        if receipt.has_guessed_expiries() {
            expiry::guess(
                &layout,
                &mut row,
                schema.default_ttl,
                handle.clock.seconds(),
            );
        }
        examiner.survey(&row, &mut found.survey);
        recognizer.survey(&row, &mut found.signs);
    }
    found
}
