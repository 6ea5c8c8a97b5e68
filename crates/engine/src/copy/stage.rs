//! Masks the tables of a copy into staging. Wherever the process dies here, no table is touched.

use std::sync::Arc;

use cassmask_model::cql::TableSchema;
use cassmask_rules::plan::TablePlan;

use super::Copier;
use crate::{
    claims::{claim::Claim, passes, results},
    cluster::{ClusterHandle, room},
    failure::{Cause, Failure},
    in_place::{replace::flush_with_ledgers, stage::read_back},
    pipeline::{checkpoint::CheckpointSettings, envelope::BlockKey},
    run::report::Step,
};

/// With `is_resumed`, the splits that an earlier attempt has finished are not read again.
pub async fn stage(
    copier: &Copier<'_>,
    claim: &mut Claim,
    is_resumed: bool,
) -> Result<(), Failure> {
    let Copier { target, origin, .. } = copier;
    let (Some(plan), Some(copy)) = (claim.plan.clone(), &claim.manifest.copy) else {
        return Ok(());
    };
    if claim.manifest.empties {
        return remember_emptied_rows(copier, claim, &plan).await;
    }

    let timer = target.log.step(Step::Stage, Some(&claim.name));
    let existing = claim.current_schema(target).await?;
    if let Some(existing) = &existing {
        room::confirm_cdc_takes_writes(target, existing).await?;
    }
    let schema = with_indexes_of_target(&plan.schema, existing.as_deref());

    // Where keys stay as they are, the scan leaves out the partitions that the target denies.
    let skipped: &[i64] = if plan.masks_key() {
        &[]
    } else {
        &claim.manifest.denied
    };
    let source = origin.rows(&plan, copy.split_count, skipped).await?;

    let staging = &claim.manifest.staging;
    let settings = CheckpointSettings {
        checkpoint_key: BlockKey::derive(copier.secret, staging, "checkpoints"),
        block_key: BlockKey::derive(copier.secret, staging, "rows"),
        block_bytes: passes::block_bytes(target),
        is_resumed,
    };
    claim.block_key = Some(settings.block_key);
    let staged = passes::stage_copy(target, claim, &schema, source, settings, &timer);
    let (mut tally, blocks) = staged.await?;
    origin.confirm_unchanged(&claim.name).await?;

    // Kept columns are judged by a sample, to which the splits of an earlier attempt add no rows.
    if is_resumed && tally.totals.found.rows > 0 {
        let sample = origin.sample(&claim.name).await;
        if sample.len() > tally.totals.found.sample.len() {
            tally.totals.found.sample = sample;
        }
    }

    claim.manifest.set_copied_blocks(&blocks);
    results::keep(target, claim, &schema, &mut tally.totals)?;
    claim.manifest.receipt.evidence.forget_keys();

    let written_to = existing.as_ref().unwrap_or(&schema);
    room::confirm_cdc_can_hold(target, written_to, tally.totals.bytes)
}

/// An index limits the size of values, and the target may have indexes of its own.
fn with_indexes_of_target(
    planned: &TableSchema,
    existing: Option<&TableSchema>,
) -> Arc<TableSchema> {
    let mut schema = planned.clone();
    for index in existing.iter().flat_map(|existing| &existing.indexes) {
        if !schema.indexes.contains(index) && schema.position(&index.column).is_some() {
            schema.indexes.push(index.clone());
        }
    }
    Arc::new(schema)
}

/// The originals are in the origin, unless only the target has the table.
async fn remember_emptied_rows(
    copier: &Copier<'_>,
    claim: &mut Claim,
    plan: &TablePlan,
) -> Result<(), Failure> {
    if copier.origin.schema(&claim.name).is_none() {
        return results::remember_emptied_rows(copier.target, claim, &plan.schema).await;
    }

    let rows = copier.origin.sample(&claim.name).await;
    results::remember_rows(claim, &plan.schema, &rows, true);
    Ok(())
}

/// The claims are flushed too, so that a recovery cannot take a lost one for a finished one.
pub async fn flush_and_read_back(
    target: &ClusterHandle,
    claims: &mut [Claim],
) -> Result<(), Failure> {
    let Some(first) = claims.first() else {
        return Ok(());
    };
    flush_with_ledgers(target, claims, &[&first.manifest.staging]).await?;

    for claim in claims {
        // The next attempt stages again whatever a node has lost.
        read_back(target, claim).await.map_err(|failure| Failure {
            cause: Cause::Transient,
            ..failure
        })?;
    }
    Ok(())
}
