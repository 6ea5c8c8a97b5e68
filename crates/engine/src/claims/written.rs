//! What both routes do once a table's rows are written: compare them, and report the result.

use cassmask_model::Finding;

use super::{
    claim::Claim,
    manifest::Manifest,
    passes,
    recovery::{TruncationTimes, Verification},
};
use crate::{
    cluster::ClusterHandle,
    evidence::receipt::TableState,
    failure::Failure,
    pipeline::Tally,
    run::report::{Outcome, Step},
};

/// Notes that the table is whole again, as far as we have written it.
pub fn finish_writing(handle: &ClusterHandle, claim: &mut Claim, written: Tally) {
    claim.written = Some(written);

    let since = claim.incomplete_since.take();
    let seconds = since.map_or(0.0, |since| since.elapsed().as_secs_f64());
    handle
        .log
        .table(&claim.name, |table| table.seconds_incomplete += seconds);
}

/// Reads every replica of the table, and completes the receipt from what is there.
pub async fn verify(handle: &ClusterHandle, claim: &mut Claim) -> Result<Verification, Failure> {
    let timer = handle.log.step(Step::Verify, Some(&claim.name));
    let schema = claim.schema(handle).await?;
    let found = passes::read_written(handle, claim, &schema, &timer).await?;

    let manifest = &mut claim.manifest;
    let truncated_at = manifest.truncated_after.values().copied();
    manifest.receipt.digest = found.totals.digest;
    manifest.receipt.table = Some(TableState::new(schema.id, truncated_at));

    let Some(written) = claim.written.take() else {
        return Ok(Verification::default());
    };
    let mut has_written_rows = written.matches(&found)?;

    // Applications may go on using a copy while it is replaced.
    if !has_written_rows && let Some(copy) = &claim.manifest.copy {
        let since = copy.staged_until;
        has_written_rows = passes::has_staged_rows(handle, claim, &schema, since, &timer).await?;

        // The receipt vouches for our rows alone.
        claim.manifest.receipt.digest = written.totals.digest;
        if has_written_rows {
            let table = &claim.name;
            let message =
                format!("others wrote to {table} while it was refilled, and their writes stay");
            handle.log.add_findings([Finding::warning(message)]);
        }
    }

    let mut truncated_at = TruncationTimes::new();
    if has_written_rows {
        truncated_at = claim.truncation_times(handle, schema.id).await?;
    }
    Ok(Verification {
        has_written_rows,
        truncated_at,
    })
}

/// Notes each node's clock as the time of the verification, and returns the latest.
pub async fn note_verification_time(
    handle: &ClusterHandle,
    claim: &mut Claim,
) -> Result<Option<i64>, Failure> {
    let read = || handle.cluster.node_times();
    let clocks = handle
        .ask("ask every node about", &claim.name, read)
        .await?;

    let latest = clocks.values().max().copied();
    claim.manifest.verified_at = clocks;
    Ok(latest)
}

/// Issues the receipt, and puts the table's result into the run's record.
pub fn report(handle: &ClusterHandle, claim: &mut Claim) {
    let _timer = handle.log.step(Step::Receipt, Some(&claim.name));
    claim.issue_receipt(handle);

    let manifest = &claim.manifest;
    handle.log.table(&claim.name, |table| {
        table.rows = manifest.rows;
        table.rows_masked = manifest.rows_masked;
        table.rows_dropped = manifest.rows_dropped;
        table.rows_cut = manifest.rows_cut;
        table.rows_exempted = manifest.rows_exempted;
        table.cells_equal = manifest.cells_equal;
        table.outcome = outcome(manifest);
    });
    if manifest.has_lost_write {
        handle.log.update(|record| {
            record.lost_writes.insert(claim.name.clone());
        });
    }
    handle.log.save();
}

fn outcome(manifest: &Manifest) -> Outcome {
    if manifest.empties {
        Outcome::Emptied
    } else if manifest.receipt.masked_columns.is_empty() && manifest.rows_dropped == 0 {
        Outcome::Kept
    } else {
        Outcome::Masked
    }
}
