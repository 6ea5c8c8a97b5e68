//! The actions around one TRUNCATE. Wherever the process dies in them, staging has every row.

use std::time::Instant;

use cassmask_cassandra::cql::CqlError;

use crate::{
    claims::{
        claim::Claim,
        recovery::Observed,
        truncate::{expect_late_truncates, truncate_and_confirm, writes_since_scan},
    },
    cluster::ClusterHandle,
    evidence::write_counts::Activity,
    failure::{During, Failure},
    run::report::{Outcome, Step},
};

/// How often the last scan is repeated only because the table has grown on disk.
const MAX_SCANS_FOR_FILES: u32 = 2;

pub async fn prepare(handle: &ClusterHandle, claim: &mut Claim) -> Result<Observed, Failure> {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));
    let schema = claim.schema(handle).await?;
    claim.attempt.table_id = schema.id;
    claim.attempt.truncated_at = claim.truncation_times(handle, schema.id).await?;

    // A partition that was denied after it was staged could not be written back.
    if !claim.progress.is_touched {
        let denied = handle.denied_tokens(&schema).await?;
        let known = &claim.manifest.denied;
        if denied.iter().any(|token| !known.contains(token)) {
            return Err(CqlError::Denylisted(String::new())).during("truncate", &claim.name);
        }
    }
    Ok(Observed::AttemptPrepared)
}

pub async fn record(handle: &ClusterHandle, claim: &mut Claim) -> Result<Observed, Failure> {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));
    claim.record(handle).await?;

    let log = &handle.log;
    claim.attempt.was_presumed_incomplete = log.read(|run| run.presumed.contains(&claim.name));
    log.set_outcome(&claim.name, Outcome::Incomplete);

    // A whole table stays whole, unless a daemon that starts after a crash is sure to know of this.
    if claim.progress.is_touched {
        log.save();
    } else {
        log.try_save()?;
    }
    Ok(Observed::AttemptRecorded)
}

pub async fn count_writes(handle: &ClusterHandle, claim: &Claim) -> Observed {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));
    let is_disturbed = is_disturbed(handle, claim).await;
    Observed::WritesCounted { is_disturbed }
}

/// Whether a write may have landed behind the cursor of the last scan. A node that has restarted
/// since may have had one.
async fn is_disturbed(handle: &ClusterHandle, claim: &Claim) -> Result<bool, Failure> {
    let has_new_files = has_new_files(handle, claim).await;
    let activity = writes_since_scan(handle, claim).await?;

    let has_counts = !claim.manifest.write_counts.is_empty();
    Ok(has_new_files || (has_counts && activity != Activity::Quiet))
}

/// Whether the table has grown on disk, as it does when files are loaded. A flush or a compaction
/// can have the same effect, so growth alone never stops a run.
async fn has_new_files(handle: &ClusterHandle, claim: &Claim) -> bool {
    let has_scanned_enough = claim.progress.disturbances >= MAX_SCANS_FOR_FILES;
    if claim.progress.is_touched || claim.disk_bytes.is_empty() || has_scanned_enough {
        return false;
    }

    let now = handle.disk_bytes(&claim.name).await;
    let mut sizes = claim.disk_bytes.iter().zip(now);
    sizes.any(|(before, now)| before.zip(now).is_some_and(|(before, now)| now > before))
}

pub async fn withdraw(handle: &ClusterHandle, claim: &mut Claim) -> Result<Observed, Failure> {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));

    let was_presumed = claim.attempt.was_presumed_incomplete;
    if !claim.progress.is_touched || was_presumed {
        handle.log.set_outcome(&claim.name, Outcome::Untouched);
    }
    if was_presumed {
        handle.log.presume_incomplete(&claim.name);
    }
    handle.log.save();

    claim.record(handle).await?;
    Ok(Observed::AttemptWithdrawn)
}

pub async fn send(handle: &ClusterHandle, claim: &mut Claim) -> Result<Observed, Failure> {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));
    claim.incomplete_since.get_or_insert_with(Instant::now);

    let truncation = truncate_and_confirm(handle, claim).await?;
    Ok(Observed::Truncated(truncation))
}

pub async fn record_truncated(
    handle: &ClusterHandle,
    claim: &mut Claim,
) -> Result<Observed, Failure> {
    let _timer = handle.log.step(Step::Truncate, Some(&claim.name));
    expect_late_truncates(handle, claim);

    claim.record(handle).await?;
    Ok(Observed::TruncatedRecorded)
}
