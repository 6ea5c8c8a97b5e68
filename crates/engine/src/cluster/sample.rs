//! A look at the first rows of each section of the ring, where a receipt knows the originals.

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

use super::ClusterHandle;
use crate::{
    evidence::{
        originals::{ROWS_PER_SECTION, Recognizer, SECTIONS},
        receipt::{Found, Receipt, TableState},
    },
    failure::{During, Failure},
};

const SECTIONS_AT_ONCE: usize = 4;

/// With each partition's static cells as a row of their own. Of a table that cannot be read whole, only the keys.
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

    let ranges = Range::split(SECTIONS, &[], &handle.denied_tokens(schema).await);
    let reads = stream::iter(ranges).map(|range| scanner.first_rows(range, handle.retry()));
    let sections: Vec<_> = reads
        .buffered(SECTIONS_AT_ONCE)
        .try_collect()
        .await
        .during("read", &schema.name)?;

    let mut splitter = StaticSplitter::new(Layout::of(schema));
    let mut split = Vec::new();
    for mut row in sections.into_iter().flat_map(|(rows, _)| rows) {
        row.cells.resize(schema.columns.len(), Default::default());
        splitter.push(Scanned { row, selected: 0 }, &mut split);
    }
    splitter.finish(&mut split);
    Ok(split.into_iter().map(|scanned| scanned.row).collect())
}

/// On any replica, outside the partitions with these tokens.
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

/// What these rows show of the receipt's masking and of its originals.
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

impl ClusterHandle {
    pub async fn table_state(&self, schema: &TableSchema) -> Result<TableState, Failure> {
        let truncations = self.ask("ask every node about", &schema.name, || {
            self.cluster.truncated_at(schema.id)
        });
        Ok(TableState::new(schema.id, truncations.await?.into_values()))
    }
}
