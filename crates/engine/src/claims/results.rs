//! What masking a table's rows tells: the counts for the report, and the evidence for the receipt.

use std::{mem, sync::Arc};

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{
    Finding,
    cql::TableSchema,
    row::{Layout, Row},
    text::count,
    token,
};

use super::claim::Claim;
use crate::{
    cluster::{ClusterHandle, sample},
    evidence::originals::{Gathered, Recognizer},
    failure::Failure,
    pipeline::{Totals, masking_warnings},
};

/// None in a recovery, which has no secret.
pub fn recognizer(claim: &Claim, schema: &TableSchema) -> Option<Recognizer> {
    let secret = claim.secret.as_ref()?;
    Some(Recognizer::new(secret, &claim.manifest.receipt, schema))
}

/// Forgets the originals that masked rows happen to equal, since finding those would prove nothing.
pub fn discount_originals(claim: &mut Claim, masked: &Totals) {
    if let Some(originals) = &mut claim.manifest.receipt.originals {
        originals.discount(&masked.signs);
    }
}

/// Moves the results of the pass that masked the table into its manifest.
pub fn keep(
    handle: &ClusterHandle,
    claim: &mut Claim,
    schema: &TableSchema,
    totals: &mut Totals,
) -> Result<(), Failure> {
    if let Some(search) = &claim.search {
        search.record(&claim.name, mem::take(&mut totals.found))?;
    }

    let manifest = &mut claim.manifest;
    manifest.rows = totals.rows;
    manifest.rows_masked = totals.rows_masked;
    manifest.rows_dropped = totals.rows_dropped;
    manifest.rows_cut = totals.rows_cut;
    manifest.rows_exempted = totals.rows_exempted;
    manifest.cells_equal = totals.cells_equal();

    manifest.receipt.evidence = mem::take(&mut totals.evidence);
    if totals.rows == 0
        && let Some(earlier) = &claim.earlier
    {
        manifest.receipt.evidence.inherit_rows(&earlier.evidence);
    }

    let saw_originals = totals.rows > 0 && manifest.receipt.depth == 1;
    let gathered = mem::take(&mut totals.originals);
    keep_originals(claim, gathered, schema, saw_originals);

    handle.log.add_findings(warnings(claim, schema, totals));
    Ok(())
}

/// A table that is only emptied is never scanned, so its originals are known from a sample.
pub async fn remember_emptied_rows(
    handle: &ClusterHandle,
    claim: &mut Claim,
    schema: &Arc<TableSchema>,
) -> Result<(), Failure> {
    // The job may empty a table just because it cannot be read.
    let sampled = sample::rows(handle, schema, Level::LocalQuorum).await;
    let rows = sampled.unwrap_or_default();

    let is_restored = is_restored(handle, claim, schema).await?;
    remember_rows(claim, schema, &rows, is_restored);
    Ok(())
}

/// Puts sampled rows into the receipt. Unless they `are_originals`, it keeps the earlier ones.
pub fn remember_rows(claim: &mut Claim, schema: &TableSchema, rows: &[Row], are_originals: bool) {
    let Some(recognizer) = recognizer(claim, schema) else {
        return;
    };

    let layout = Layout::of(schema);
    let mut gathered = Gathered::default();
    for row in rows {
        let token = token::of(&layout.partition_key(&row.cells));
        recognizer.note_original(row, None, token, &mut gathered);
    }
    keep_originals(claim, gathered, schema, are_originals && !rows.is_empty());
}

/// Rows in a table that an earlier run emptied may be the testers' own, and no originals.
async fn is_restored(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &TableSchema,
) -> Result<bool, Failure> {
    let Some(earlier) = &claim.earlier else {
        return Ok(true);
    };
    if claim.manifest.copies || !earlier.had_rows() {
        return Ok(true);
    }

    let state = handle.table_state(schema).await?;
    Ok(earlier.table != Some(state))
}

fn keep_originals(
    claim: &mut Claim,
    gathered: Gathered,
    schema: &TableSchema,
    saw_originals: bool,
) {
    let mut originals = gathered.into_originals(schema);
    if !saw_originals {
        let earlier = claim.earlier.as_ref();
        let inherited = earlier.and_then(|earlier| earlier.originals.clone());
        originals.inherit_rows(&inherited.unwrap_or_default());
    }
    claim.manifest.receipt.originals = Some(originals);
}

fn warnings(claim: &Claim, schema: &TableSchema, totals: &Totals) -> Vec<Finding> {
    let table = &claim.name;
    let mut warnings = masking_warnings(schema, totals);

    let is_first_staging = claim.manifest.first_block == 0;
    if totals.rows_taken_as_lasting > 0 && is_first_staging {
        let rows = count(totals.rows_taken_as_lasting, "row");
        let message = format!(
            "in {rows} of {table}, CQL shows no TTL for the key or for the elements, so these are \
             written without one"
        );
        let hint = "if they are meant to expire, give the table a default_time_to_live";
        warnings.push(Finding::warning(message).hint(hint));
    }
    warnings
}
