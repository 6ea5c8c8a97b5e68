//! Sends a TRUNCATE and confirms it on every node. No other code truncates a table.

use std::time::{Duration, Instant};

use cassmask_cassandra::cql::CqlError;
use cassmask_model::text;

use super::{claim::Claim, recovery::Truncation};
use crate::{
    cluster::ClusterHandle,
    evidence::write_counts::Activity,
    failure::{During, Failure},
};

/// `claim.attempt` must hold the truncation times from just before.
pub async fn truncate_and_confirm(
    handle: &ClusterHandle,
    claim: &Claim,
) -> Result<Truncation, Failure> {
    let timeout = handle.truncate_timeout();
    let reply = handle.cluster.truncate(&claim.name, timeout).await;

    let was_refused = reply.as_ref().is_err_and(is_refusal);
    if let Err(failure) = reply.during("truncate", &claim.name) {
        if was_refused {
            return Ok(Truncation::Refused(failure));
        }
        return Ok(Truncation::Unanswered(failure));
    }

    let activity = writes_since_scan(handle, claim).await?;
    let attempt = &claim.attempt;
    let after = claim.truncation_times(handle, attempt.table_id).await?;
    Ok(Truncation::answered(&attempt.truncated_at, after, activity))
}

/// Whether the coordinator gave up before it sent the statement to any node.
fn is_refusal(error: &CqlError) -> bool {
    if let CqlError::Truncate(reason) = error {
        return reason.contains("Cannot achieve consistency");
    }
    !error.is_uncertain() && *error != CqlError::Malformed
}

pub async fn writes_since_scan(handle: &ClusterHandle, claim: &Claim) -> Result<Activity, Failure> {
    let before = &claim.manifest.write_counts;
    if before.is_empty() {
        return Ok(Activity::Unknown);
    }

    let now = handle.write_counts(&claim.name).await?;
    Ok(before.until(&now))
}

/// Starts the wait for TRUNCATEs that got no answer. Every node must just have confirmed a later
/// one, which shows that none of them is paused and still holding an earlier one back.
pub fn expect_late_truncates(handle: &ClusterHandle, claim: &mut Claim) {
    let deadline = Instant::now() + handle.truncate_timeout();
    claim.late_truncates_until = claim.manifest.expects_late_truncate().then_some(deadline);
}

pub async fn wait_for_late_truncates(handle: &ClusterHandle, claim: &mut Claim) {
    let Some(deadline) = claim.late_truncates_until.take() else {
        return;
    };

    let left = deadline.saturating_duration_since(Instant::now());
    let rounded_up = text::duration(Duration::from_secs(left.as_secs() + 1));
    let reason =
        format!("a TRUNCATE that got no answer, which could still land within {rounded_up}");
    handle.retry().note(reason, left);

    tokio::time::sleep_until(deadline.into()).await;
}
