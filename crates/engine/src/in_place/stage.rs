//! The actions before TRUNCATE. Wherever the process dies in them, the table is untouched.

use cassmask_cassandra::cql::figures::Figure;
use cassmask_model::{cql::TableName, system::random};

use crate::{
    claims::{
        claim::{Claim, Original},
        erase::Listing,
        passes,
        recovery::TruncationTimes,
        results,
    },
    cluster::{ClusterHandle, room},
    evidence::{difference::Difference, write_counts::Activity},
    failure::Failure,
    run::report::{Outcome, Step},
};

/// Writes the table's masked rows to staging, and returns their size in bytes.
pub async fn stage(handle: &ClusterHandle, claim: &mut Claim) -> Result<u64, Failure> {
    let Some(plan) = claim.plan.clone() else {
        return Ok(0);
    };
    if claim.manifest.empties {
        results::remember_emptied_rows(handle, claim, &plan.schema).await?;
        return Ok(0);
    }

    let timer = handle.log.step(Step::Stage, Some(&claim.name));
    let schema = claim.schema(handle).await?;
    room::confirm_cdc_takes_writes(handle, &schema).await?;
    claim.counts_before_staging = handle.write_counts(&claim.name).await?;

    let hash_key = random();
    let mut tally = passes::stage(handle, claim, &plan, &schema, hash_key, &timer).await?;

    let manifest = &mut claim.manifest;
    manifest.first_block = manifest.blocks;
    manifest.blocks = tally.blocks;
    manifest.max_write_time = tally.totals.max_write_time.unwrap_or(i64::MIN);
    manifest.lasting_times = tally.totals.lasting_times;
    results::keep(handle, claim, &schema, &mut tally.totals)?;

    let bytes = tally.totals.bytes;
    claim.original = Some(Original { tally, hash_key });
    room::confirm_cdc_can_hold(handle, &schema, bytes)?;
    Ok(bytes)
}

pub async fn read_back(handle: &ClusterHandle, claim: &mut Claim) -> Result<(), Failure> {
    let Some(plan) = claim.plan.clone() else {
        return Ok(());
    };
    if !claim.manifest.has_blocks() {
        return Ok(());
    }

    let timer = handle.log.step(Step::ReadBack, Some(&claim.name));
    let staged = passes::read_back(handle, claim, &plan.schema, &timer).await?;
    results::discount_originals(claim, &staged.totals);
    Ok(())
}

/// Makes sure that the table is still as it was staged. Returns whether staged rows have expired
/// at a time that CQL does not show.
pub async fn rescan(handle: &ClusterHandle, claim: &mut Claim) -> Result<bool, Failure> {
    let (Some(plan), Some(original)) = (&claim.plan, &claim.original) else {
        return Ok(false);
    };
    let timer = handle.log.step(Step::Rescan, Some(&claim.name));
    claim.manifest.write_counts = handle.write_counts(&claim.name).await?;
    claim.disk_bytes = handle.disk_bytes(&claim.name).await;

    let now = passes::rescan(handle, claim, plan, original, &timer).await?;
    let difference = original.tally.difference(&now)?;
    if !original.tally.has_same_lasting_cells(&now) || difference.extra > 0 {
        return Err(was_written_to(&claim.name));
    }

    claim.manifest.receipt.evidence.discount(&now.totals.survey);
    if difference.missing == 0 && difference.vanished == 0 {
        return Ok(false);
    }
    have_rows_expired(handle, claim, &difference).await
}

/// Where CQL shows no TTL, expiry and deletion look alike. Only the nodes' counts tell them apart.
async fn have_rows_expired(
    handle: &ClusterHandle,
    claim: &Claim,
    difference: &Difference,
) -> Result<bool, Failure> {
    let table = &claim.name;
    let counts = handle.write_counts(table).await?;
    let is_every_node_counted = counts.0.len() == handle.cluster.nodes().len();

    match claim.counts_before_staging.until(&counts) {
        Activity::Written => Err(was_written_to(table)),
        Activity::Quiet if is_every_node_counted => Ok(true),
        Activity::Quiet | Activity::Unknown if difference.missing == 0 => Ok(false),
        Activity::Quiet | Activity::Unknown => {
            let grant = handle.cluster.grant("SELECT", Figure::Writes.view());
            Err(Failure::transient(
                format!(
                    "rows of {table} expired or were deleted while it was being staged, so it was \
                     left as it is"
                ),
                &format!("the nodes' write counts tell which: {grant}"),
            ))
        }
    }
}

fn was_written_to(table: &TableName) -> Failure {
    Failure::permanent(
        format!("{table} was written to while it was being staged, so it was left as it is"),
        "stop whatever writes to it, and run the job again",
    )
}

/// `snapshots` are those that exist now, if the run is to erase its own.
pub async fn check_table(
    handle: &ClusterHandle,
    claim: &mut Claim,
    snapshots: Option<&Listing>,
) -> Result<TruncationTimes, Failure> {
    let schema = claim.schema(handle).await?;
    handle.confirm_not_masked_by_server(&schema).await?;
    let truncated_at = claim.truncation_times(handle, schema.id).await?;

    claim.manifest.snapshots_before = snapshots.map(|listing| listing.of(&claim.name));
    Ok(truncated_at)
}

/// The run's record learns of the intent first, so that a daemon that starts after a crash looks
/// for the claim.
pub async fn record_truncate_intent(
    handle: &ClusterHandle,
    claim: &mut Claim,
) -> Result<(), Failure> {
    if !handle.log.read(|record| record.has_truncate_intent) {
        handle
            .log
            .update(|record| record.has_truncate_intent = true);
        handle.log.try_save()?;
    }

    claim.record(handle).await
}

/// Notes in the run's record that no TRUNCATE followed the intent. Should the cluster not take the
/// rollback now, a recovery still knows that the table is untouched.
pub fn cancel_truncate_intent(handle: &ClusterHandle, claim: &Claim) {
    if handle.log.outcome(&claim.name) == Outcome::Incomplete {
        handle.log.set_outcome(&claim.name, Outcome::Untouched);
    }

    let intent = (claim.name.clone(), claim.manifest.staging.clone());
    handle.log.update(|record| {
        record.cancelled_intents.insert(intent);
    });
}
