//! The passes over a claimed table's rows: for each, its source, its observers and its sink.

use std::sync::Arc;

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{Code, Error, cql::TableSchema};
use cassmask_rules::plan::TablePlan;

use super::{
    claim::{Claim, Original},
    results,
};
use crate::{
    cluster::{ClusterHandle, Scan},
    evidence::{digest::Purpose, originals::Recognizer},
    failure::Failure,
    pipeline::{Masking, Source, Tally, sources::NoRows},
    run::log::Timer,
};

const BLOCK_BYTES: usize = 512 << 10;

/// Masks the table into staging. It reads every replica, since after a restore they may differ.
pub async fn stage(
    handle: &ClusterHandle,
    claim: &Claim,
    plan: &TablePlan,
    schema: &Arc<TableSchema>,
    hash_key: [u8; 32],
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let scan = Scan {
        filters: &plan.conditions(),
        ..Scan::of_every_replica(&claim.manifest.denied)
    };
    let source = handle.table(schema, scan).await?;

    let block_bytes = BLOCK_BYTES
        .min(handle.limits.request_bytes() / 2)
        .min(handle.limits.value_bytes.unwrap_or(usize::MAX) / 2);
    // A second staging takes new numbers, so that no late write of the first replaces a block.
    let first_block = claim.manifest.blocks;
    let sink = handle
        .staging_sink(&claim.staging(), first_block, block_bytes)
        .await?;

    let pass = handle
        .reading(schema, source, hash_key, Purpose::Found)
        .mask(masking(handle, claim, schema)?)
        .write_to(sink);
    handle.run(pass, timer).await
}

/// Each block's checksum covers its number, so reading them all proves that all are there.
pub async fn read_back(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let source = staged_rows(handle, claim).await?;

    let recognizer = recognizer_of_masked_keys(claim, schema);
    let pass = handle.pass(schema, source).find_originals(recognizer);
    handle.run(pass, timer).await
}

/// Reads the table as `stage` did, to compare the two.
pub async fn rescan(
    handle: &ClusterHandle,
    claim: &Claim,
    plan: &TablePlan,
    original: &Original,
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let scan = Scan {
        filters: &plan.conditions(),
        known: Some(&original.tally.totals),
        ..Scan::of_every_replica(&claim.manifest.denied)
    };
    let source = handle.table(&plan.schema, scan).await?;

    let pass = handle
        .reading(&plan.schema, source, original.hash_key, Purpose::Found)
        .find_evidence(handle.examiner(&claim.manifest.receipt, &plan.schema));
    handle.run(pass, timer).await
}

/// Hashes the staged rows, for a comparison with `inspect_table`.
pub async fn inspect_staging(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    hash_key: [u8; 32],
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let source = staged_rows(handle, claim).await?;

    let pass = handle.reading(schema, source, hash_key, Purpose::Subset);
    handle.run(pass, timer).await
}

/// Hashes whatever a failed attempt has left in the table.
pub async fn inspect_table(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    hash_key: [u8; 32],
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let scan = Scan::of_every_replica(&claim.manifest.denied);
    let source = handle.table(schema, scan).await?;

    let digest = handle
        .digest(schema, hash_key, Purpose::Subset)
        .ignoring_write_time(claim.manifest.receipt.written);
    let pass = handle.pass(schema, source).observe(digest);
    handle.run(pass, timer).await
}

/// Writes the staged rows to the table.
pub async fn copy_back(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let receipt = &claim.manifest.receipt;
    let source = staged_rows(handle, claim).await?;

    let mut pass = handle.reading(schema, source, receipt.salt, Purpose::Written);
    if claim.manifest.has_blocks() {
        pass = pass.write_to(handle.writer(schema, receipt.written).await?);
    }
    handle.run(pass, timer).await
}

/// The table that a copy reads.
pub struct Origin<'a> {
    pub handle: &'a ClusterHandle,
    pub schema: &'a Arc<TableSchema>,
    /// The tokens to step round.
    pub denied: Vec<i64>,
}

/// Masks the rows of `origin` into the table.
pub async fn copy(
    handle: &ClusterHandle,
    claim: &Claim,
    plan: &TablePlan,
    schema: &Arc<TableSchema>,
    origin: &Origin<'_>,
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let scan = Scan {
        filters: &plan.conditions(),
        level: Level::LocalQuorum,
        denied: &origin.denied,
        known: None,
        columns: None,
    };
    let source = origin.handle.table(origin.schema, scan).await?;

    let receipt = &claim.manifest.receipt;
    let pass = handle
        .reading(schema, source, receipt.salt, Purpose::Written)
        .mask(masking(handle, claim, schema)?)
        .write_to(handle.writer(schema, receipt.written).await?);
    handle.run(pass, timer).await
}

/// The tally of a table to which nothing is written.
pub async fn write_nothing(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let salt = claim.manifest.receipt.salt;

    let pass = handle.reading(schema, Box::new(NoRows), salt, Purpose::Written);
    handle.run(pass, timer).await
}

/// Reads every replica of the table, for a comparison with the rows that were written.
pub async fn read_written(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    timer: &Timer<'_>,
) -> Result<Tally, Failure> {
    let manifest = &claim.manifest;
    let scan = Scan {
        known: claim.written.as_ref().map(|written| &written.totals),
        ..Scan::of_every_replica(&manifest.denied)
    };
    let source = handle.table(schema, scan).await?;

    let mut pass = handle
        .reading(schema, source, manifest.receipt.salt, Purpose::Written)
        .guess_expiries(manifest.receipt.has_guessed_expiries());
    // In place, the staged rows were searched when they were read back.
    if manifest.copies {
        pass = pass.find_originals(recognizer_of_masked_keys(claim, schema));
    }
    handle.run(pass, timer).await
}

async fn staged_rows(handle: &ClusterHandle, claim: &Claim) -> Result<Box<dyn Source>, Failure> {
    let blocks = claim.manifest.first_block..claim.manifest.blocks;
    handle.staged_blocks(&claim.staging(), blocks).await
}

fn masking(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &TableSchema,
) -> Result<Masking, Failure> {
    let receipt = &claim.manifest.receipt;
    let recognizer = results::recognizer(claim, schema);
    let (Some(plan), Some(search), Some(recognizer)) = (&claim.plan, &claim.search, recognizer)
    else {
        let message = format!("{} was to be masked without its rules", claim.name);
        return Err(Error::new(Code::Internal, message).into());
    };

    Ok(Masking {
        plan: plan.clone(),
        written: receipt.written,
        limits: handle.limits.clone(),
        denied: claim.manifest.denied.clone(),
        examiner: handle.examiner(receipt, schema),
        recognizer,
        leak_work: search.work(),
    })
}

/// For a search of the masked rows. Only with a masked key can one equal another row's original.
fn recognizer_of_masked_keys(claim: &Claim, schema: &TableSchema) -> Option<Recognizer> {
    if !claim.plan.as_ref()?.masks_key() {
        return None;
    }
    results::recognizer(claim, schema)
}
