//! The steps of a copy for one table of the target.

use std::time::Instant;

use crate::{
    claims::{
        claim::Claim,
        passes::{self, Origin},
        recovery::{Problem, Truncation, TruncationTimes},
        results,
        truncate::{expect_late_truncates, truncate_and_confirm, wait_for_late_truncates},
        written,
    },
    cluster::{ClusterHandle, room},
    evidence::receipt::{Evidence, TableState},
    failure::Failure,
    run::report::{Outcome, Step},
};

/// Claims the table as it is now, since it may only just have been created. If it lacks the shape
/// that the plan expects, the manifest gets no fingerprint, and the next step fails.
pub async fn take(handle: &ClusterHandle, claim: &mut Claim) -> Result<(), Failure> {
    let planned_shape = claim.plan.as_ref().map(|plan| plan.schema.shape());
    let current = claim.current_schema(handle).await?;
    let schema = current.filter(|schema| Some(schema.shape()) == planned_shape);

    let fingerprint = schema.as_ref().map(|schema| schema.fingerprint());
    claim.manifest.fingerprint = fingerprint.unwrap_or_default();
    claim.take(handle, false).await?;

    if let Some(schema) = schema
        && !claim.manifest.empties
    {
        room::confirm_cdc_takes_writes(handle, &schema).await?;
    }
    Ok(())
}

/// Truncates the table, unless this run has just created it.
pub async fn empty(handle: &ClusterHandle, claim: &mut Claim, is_new: bool) -> Result<(), Failure> {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));
    let schema = claim.schema(handle).await?;
    claim.attempt.table_id = schema.id;
    claim.attempt.truncated_at = claim.truncation_times(handle, schema.id).await?;
    record_incomplete(handle, claim).await?;

    claim.incomplete_since = Some(Instant::now());
    claim.manifest.truncated_after = if is_new {
        claim.truncation_times(handle, schema.id).await?
    } else {
        truncate(handle, claim).await?
    };

    expect_late_truncates(handle, claim);
    claim.manifest.receipt.has_open_truncate = claim.late_truncates_until.is_some();
    claim.issue_receipt(handle);
    claim.record(handle).await
}

/// Should the copy stop halfway, this receipt keeps a job that masks in place from taking the
/// table for a fresh restore.
async fn record_incomplete(handle: &ClusterHandle, claim: &mut Claim) -> Result<(), Failure> {
    let truncated_at = claim.attempt.truncated_at.values().copied();
    let receipt = &mut claim.manifest.receipt;
    receipt.incomplete = true;
    receipt.evidence.changed = true;
    receipt.has_open_truncate = true;
    receipt.table = Some(TableState::new(claim.attempt.table_id, truncated_at));

    claim.issue_receipt(handle);
    claim.record(handle).await?;

    handle.log.set_outcome(&claim.name, Outcome::Incomplete);
    handle.log.save();
    Ok(())
}

async fn truncate(handle: &ClusterHandle, claim: &Claim) -> Result<TruncationTimes, Failure> {
    match truncate_and_confirm(handle, claim).await? {
        Truncation::Refused(failure) | Truncation::Unanswered(failure) => Err(failure),
        Truncation::Answered { confirmed_at, .. } => {
            confirmed_at.ok_or_else(|| Problem::NodeDidNotTruncate.into_failure(&claim.name))
        }
    }
}

pub async fn copy(
    handle: &ClusterHandle,
    claim: &mut Claim,
    mut origin: Origin<'_>,
) -> Result<(), Failure> {
    let Some(plan) = claim.plan.clone() else {
        return Ok(());
    };
    let timer = handle.log.step(Step::Copy, Some(&claim.name));
    let schema = claim.schema(handle).await?;

    // Where keys stay as they are, the scan leaves out the partitions that the target denies.
    if !plan.masks_key() {
        origin.denied.extend(&claim.manifest.denied);
    }
    let mut tally = passes::copy(handle, claim, &plan, &schema, &origin, &timer).await?;

    results::keep(handle, claim, &schema, &mut tally.totals)?;
    claim.manifest.receipt.evidence.forget_keys();
    written::finish_writing(handle, claim, tally);
    Ok(())
}

pub async fn leave_empty(handle: &ClusterHandle, claim: &mut Claim) -> Result<(), Failure> {
    let timer = handle.log.step(Step::Copy, Some(&claim.name));
    let schema = claim.schema(handle).await?;

    let tally = passes::write_nothing(handle, claim, &schema, &timer).await?;
    claim.manifest.receipt.evidence = Evidence::default();
    written::finish_writing(handle, claim, tally);
    Ok(())
}

/// Gives the table its final receipt if it holds what was written, and returns whether it does.
pub async fn verify(handle: &ClusterHandle, claim: &mut Claim) -> Result<bool, Failure> {
    let compare = async {
        if claim.manifest.unanswered > 0 {
            let _timer = handle.log.step(Step::Verify, Some(&claim.name));
            wait_for_late_truncates(handle, claim).await;
            claim.manifest.unanswered = 0;
        }
        written::verify(handle, claim).await
    };
    let verification = handle.unless_cancelled(compare).await?;
    if !verification.passes(&claim.manifest) {
        return Ok(false);
    }

    claim.manifest.receipt.incomplete = false;
    claim.manifest.receipt.has_open_truncate = false;
    let verified_at = written::note_verification_time(handle, claim).await?;
    let receipt = &mut claim.manifest.receipt;
    receipt.masked_since = receipt.masked_since.or(verified_at);

    written::report(handle, claim);
    claim.record(handle).await?;
    Ok(true)
}
