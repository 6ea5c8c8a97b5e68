//! The passes over a claimed table's rows: for each, its source, its observers and its sink.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use cassmask_model::{
    Code, Error,
    cql::TableSchema,
    row::{Layout, WriteTime},
    system::{lock, random},
};
use cassmask_rules::plan::TablePlan;

use super::{
    claim::{Claim, Original},
    results,
};
use crate::{
    cluster::{ClusterHandle, Scan},
    evidence::{digest::Purpose, originals::Recognizer},
    failure::Failure,
    pipeline::{
        Masking, Source, Tally,
        checkpoint::{CheckpointSettings, Checkpoints},
        observers::rewritten::{DigestOthers, FindRewritten, RowKeys},
    },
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

    // A second staging takes new numbers, so that no late write of the first replaces a block.
    let first_block = claim.manifest.blocks;
    let sink = handle
        .staging_sink(&claim.staging(), first_block, block_bytes(handle), None)
        .await?;

    let pass = handle
        .reading(schema, source, hash_key, Purpose::Found)
        .mask(masking(handle, claim, schema)?)
        .write_to(sink);
    handle.run(pass, timer).await
}

/// Masks the rows of a copy's source into staging, and returns the numbers of their blocks too.
pub async fn stage_copy(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    source: Box<dyn Source>,
    settings: CheckpointSettings,
    timer: &Timer<'_>,
) -> Result<(Tally, Vec<u64>), Failure> {
    let staging = handle.open_staging(&claim.staging()).await?;
    let checkpoints = Checkpoints::new(staging, &claim.name, &source.splits(), settings);
    let checkpoints = Arc::new(checkpoints);

    // No record says which numbers earlier attempts took, so each begins at a random one.
    let first_block = u64::from_be_bytes(random()) >> 2;
    let key = Some(settings.block_key);
    let sink = handle
        .staging_sink(&claim.staging(), first_block, settings.block_bytes, key)
        .await?;

    let pass = handle
        .pass(schema, source)
        .mask(masking(handle, claim, schema)?)
        .write_to(sink)
        .with_checkpoints(checkpoints.clone());
    let tally = handle.run(pass, timer).await?;
    Ok((tally, checkpoints.take_blocks()))
}

/// The size at which a block is full.
pub fn block_bytes(handle: &ClusterHandle) -> usize {
    BLOCK_BYTES
        .min(handle.limits.request_bytes() / 2)
        .min(handle.limits.value_bytes.unwrap_or(usize::MAX) / 2)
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

    let pass = handle
        .reading(schema, source, manifest.receipt.salt, Purpose::Written)
        .guess_expiries(manifest.receipt.has_guessed_expiries());
    handle.run(pass, timer).await
}

/// Whether the table has every staged row, but for those that others have written to since `since`.
pub async fn has_staged_rows(
    handle: &ClusterHandle,
    claim: &Claim,
    schema: &Arc<TableSchema>,
    since: WriteTime,
    timer: &Timer<'_>,
) -> Result<bool, Failure> {
    let salt = claim.manifest.receipt.salt;
    let rewritten = Arc::<Mutex<RowKeys>>::default();

    let scan = Scan::of_every_replica(&claim.manifest.denied);
    let source = handle.table(schema, scan).await?;
    let pass = handle
        .reading(schema, source, salt, Purpose::Contained)
        .observe(FindRewritten {
            layout: Layout::of(schema),
            since,
            clock: handle.clock,
            found: rewritten.clone(),
        });
    let found = handle.run(pass, timer).await?;

    let source = staged_rows(handle, claim).await?;
    let pass = handle.pass(schema, source).observe(DigestOthers {
        layout: Layout::of(schema),
        rewritten: mem::take(&mut lock(&rewritten)),
        digest: handle.digest(schema, salt, Purpose::Contained),
    });
    let staged = handle.run(pass, timer).await?;

    Ok(staged.difference(&found)?.missing == 0)
}

async fn staged_rows(handle: &ClusterHandle, claim: &Claim) -> Result<Box<dyn Source>, Failure> {
    let blocks = claim.manifest.block_numbers();
    handle
        .staged_blocks(&claim.staging(), blocks, claim.block_key)
        .await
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
