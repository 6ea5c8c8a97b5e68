//! Drops a staging table, once no table can need its rows any more.

use std::collections::BTreeMap;

use cassmask_cassandra::cql::Retry;
use cassmask_model::cql::TableName;

use crate::{
    claims::{
        ROLLBACK_PATIENCE,
        claim::Claim,
        ledger::{self, Entry},
        manifest::Phase,
        recovery::{Observed, TruncationTimes, is_verification_forgotten},
    },
    cluster::ClusterHandle,
    failure::{During, Failure},
    run::report::Step,
};

/// The last look at verified tables before their staging table goes.
pub async fn confirm_still_whole(
    handle: &ClusterHandle,
    claims: &[&Claim],
) -> Result<Vec<Observed>, Failure> {
    let _timer = handle.log.step(Step::DropStaging, None);
    let has_staging = exists(handle, &claims[0].staging(), handle.retry()).await?;

    let mut observations = Vec::new();
    for claim in claims {
        let mut truncated_at = None;
        if has_staging {
            truncated_at = truncation_times_if_unaltered(handle, claim).await?;
        }
        observations.push(Observed::StillWholeChecked(truncated_at));
    }
    Ok(observations)
}

async fn truncation_times_if_unaltered(
    handle: &ClusterHandle,
    claim: &Claim,
) -> Result<Option<TruncationTimes>, Failure> {
    let Some(schema) = claim.current_schema(handle).await? else {
        return Ok(None);
    };
    if !claim.manifest.describes(&schema) {
        return Ok(None);
    }

    claim.truncation_times(handle, schema.id).await.map(Some)
}

/// `leaving` are those claims of `group` that are done with the staging table.
pub async fn drop_staging(
    handle: &ClusterHandle,
    group: &[Claim],
    leaving: &[&Claim],
) -> Result<(), Failure> {
    let _timer = handle.log.step(Step::DropStaging, None);
    let staging = leaving[0].staging();
    let scratch = leaving[0].scratch();

    let has_truncated = leaving
        .iter()
        .any(|claim| claim.manifest.phase == Phase::Verified);
    let hurried = Retry::with_patience(ROLLBACK_PATIENCE);
    let retry = if has_truncated {
        handle.retry()
    } else {
        &hurried
    };

    let has_staging = exists(handle, &staging, retry).await?;
    let ledger = ledger::read(&handle.cluster, &staging.keyspace, retry)
        .await
        .during("read the claims in", &staging.keyspace)?;
    for claim in group {
        let entry = ledger.get(&claim.name.table);
        let recorded = entry.and_then(|entry| entry.manifest.as_ref());
        if is_verification_forgotten(&claim.manifest, recorded) {
            return Err(claim.forgotten());
        }
    }

    // The ledger alone does not tell, since someone may have emptied it.
    let is_needed = is_claimed(&staging, &ledger, leaving)
        || group.iter().any(|claim| claim.manifest.needs_staging());

    // A DROP makes every node recycle its commit log, which may still hold original rows.
    if has_staging && !is_needed {
        let dropped = handle.cluster.drop_table(&staging, !has_truncated, retry);
        dropped.await.during("drop", &staging)?;
    } else if has_truncated {
        handle.recycle_commit_log(&scratch).await?;
    }
    if has_truncated {
        let erased = "the commit log segments of every node";
        handle.log.erased(erased.into());
    }

    if exists(handle, &scratch, retry).await? {
        let dropped = handle.cluster.drop_table(&scratch, true, retry);
        dropped.await.during("drop", &scratch)?;
    }
    Ok(())
}

/// Whether the ledger has a claim on the staging table besides those that are `leaving`.
fn is_claimed(staging: &TableName, ledger: &BTreeMap<String, Entry>, leaving: &[&Claim]) -> bool {
    ledger.iter().any(|(table, entry)| {
        let manifest = entry.manifest.as_ref();
        let uses_staging = manifest.is_some_and(|manifest| manifest.staging == staging.table);
        let is_leaving = leaving
            .iter()
            .any(|claim| claim.name.table == *table && !claim.is_lost);
        uses_staging && !is_leaving
    })
}

async fn exists(handle: &ClusterHandle, table: &TableName, retry: &Retry) -> Result<bool, Failure> {
    let outline = retry
        .run("the schema", |_| handle.cluster.outline(table))
        .await
        .during("look for", table)?;
    Ok(outline.is_some())
}
