//! Claims every table of a copy, and decides whether the staging of an earlier attempt still counts.

use std::collections::BTreeSet;

use cassmask_cassandra::cql::{Retry, staging};
use cassmask_model::{Finding, cql::TableName};
use jiff::Timestamp;

use super::Copier;
use crate::{
    claims::{
        ROLLBACK_PATIENCE,
        claim::{Claim, TableTask},
        ledger,
        manifest::{CopyState, Manifest, Phase},
    },
    cluster::ClusterHandle,
    failure::{Cause, During, Failure},
    in_place::recover,
    run::{record::STAGING_LIFETIME, report::Step},
};

pub struct Claimed {
    pub claims: Vec<Claim>,
    /// The staging is that of an earlier attempt of this run, and has its checkpoints.
    pub is_resumed: bool,
}

/// Claims the tables and creates their staging, which has the same name in every keyspace.
pub async fn take(copier: &Copier<'_>, mut tasks: Vec<TableTask>) -> Result<Claimed, Failure> {
    let target = copier.target;
    let identity = identity(copier, &tasks);
    let keyspaces: BTreeSet<String> = tasks
        .iter()
        .map(|task| task.plan.schema.name.keyspace.clone())
        .collect();

    let earlier_staging = staging_to_resume(&tasks, &identity);
    let is_resumed = earlier_staging.is_some();
    let staging = match earlier_staging {
        Some(staging) => staging,
        None => {
            discard_other_claims(target, &mut tasks).await?;
            staging::new_name("").table
        }
    };

    for keyspace in &keyspaces {
        let _timer = target.log.step(Step::Claim, None);
        let staging = TableName::new(keyspace, &staging);
        target.log.record_staging(&staging);

        let created = target.cluster.create_ledger(keyspace, target.retry());
        created.await.during("create the ledger in", keyspace)?;
    }

    let mut claims = Vec::new();
    let mut lacking_staging = keyspaces;
    for task in tasks {
        let mut claim = new_claim(copier, task, &staging, &identity).await;
        let creates_staging = lacking_staging.remove(&claim.name.keyspace);
        claim.take(target, creates_staging).await?;
        claims.push(claim);
    }
    Ok(Claimed { claims, is_resumed })
}

/// A hash of all that decides which rows are staged, and what they are masked to.
fn identity(copier: &Copier<'_>, tasks: &[TableTask]) -> String {
    let target = copier.target;
    let mut parts = vec![
        target.state.id().to_string(),
        target.log.write_time().to_string(),
        copier.job.rules.hash.clone(),
        copier.secret.fingerprint(),
        format!("{:?} {:?}", copier.job.on_leak, copier.job.unlisted),
    ];

    for TableTask { plan, denied, .. } in tasks {
        let table = &plan.schema.name;
        parts.push(table.cql());
        parts.push(plan.fingerprint.clone());
        parts.push(plan.identities.job.fingerprint());
        parts.push(copier.origin.version(table));
        parts.extend(denied.iter().map(i64::to_string));
    }
    blake3::hash(parts.join("\n").as_bytes()).to_hex()[..32].to_owned()
}

/// The staging of an earlier attempt, if it is recent, and every table has a claim on it.
fn staging_to_resume(tasks: &[TableTask], identity: &str) -> Option<String> {
    let staging = &tasks.first()?.entry.manifest.as_ref()?.staging;

    let is_current = |copy: &CopyState| {
        let age = Timestamp::now().duration_since(copy.started_at).abs();
        copy.identity == identity && age < STAGING_LIFETIME
    };
    let can_go_on = |manifest: &Manifest| {
        manifest.staging == *staging
            && manifest.phase == Phase::Claimed
            && manifest.copy.as_ref().is_some_and(is_current)
    };

    let mut manifests = tasks.iter().map(|task| task.entry.manifest.as_ref());
    let can_all_go_on = manifests.all(|manifest| manifest.is_some_and(can_go_on));
    can_all_go_on.then(|| staging.clone())
}

/// Removes the claims of another daemon, and those of this run that it cannot go on with.
async fn discard_other_claims(
    target: &ClusterHandle,
    tasks: &mut [TableTask],
) -> Result<(), Failure> {
    let had_staging = target.log.read(|record| !record.stagings.is_empty());
    if had_staging {
        let message = "the copy began again: its staging was a day old or had lost its claims, \
            or the rules, the secret or the source had changed";
        target.log.add_findings([Finding::warning(message)]);
    }

    // The earlier attempt may also have claimed tables that the job no longer has.
    recover::evict(target, tasks).await?;
    if had_staging || target.log.read(|record| !record.stagings.is_empty()) {
        recover::discard_copy(target).await?;
    }
    Ok(())
}

/// If the task's entry still has a manifest, that is the one of the earlier attempt.
async fn new_claim(copier: &Copier<'_>, task: TableTask, staging: &str, identity: &str) -> Claim {
    let schema = task.plan.schema.clone();
    let resumed = task.entry.manifest.clone();
    let earlier = task.earlier.as_ref();
    let has_open_truncate = earlier.is_some_and(|receipt| receipt.has_open_truncate);

    let staging_table = TableName::new(&schema.name.keyspace, staging);
    let mut claim = Claim::new(copier.target, task, &staging_table, copier.secret);

    let manifest = &mut claim.manifest;
    manifest.copies = true;
    manifest.fingerprint = schema.shape_fingerprint();
    manifest.receipt.is_copy = true;
    manifest.receipt.has_open_truncate = has_open_truncate;
    let dropped_columns = schema.dropped.iter().map(|(column, _)| column.clone());
    manifest.receipt.dropped_in_source = dropped_columns.collect();

    let mut copy = CopyState {
        identity: identity.to_owned(),
        ..CopyState::default()
    };
    if let Some(resumed) = resumed
        && let Some(resumed_copy) = resumed.copy
    {
        // The hashes in the checkpoints are keyed by this salt.
        manifest.receipt.salt = resumed.receipt.salt;
        copy.started_at = resumed_copy.started_at;
        copy.split_count = resumed_copy.split_count;
    } else {
        copy.started_at = Timestamp::now();
        copy.split_count = copier.origin.split_count(&schema.name).await;
    }
    manifest.copy = Some(copy);
    claim
}

/// A daemon that takes our claims drops our staging, which fails whatever we were doing. That
/// failure must not count as transient, or two daemons would take the claims in turns for ever.
pub async fn explain(target: &ClusterHandle, claims: &[Claim], failure: Failure) -> Failure {
    let Some(claim) = claims.first() else {
        return failure;
    };
    if failure.cause == Cause::Cancelled {
        return failure;
    }

    let retry = Retry::with_patience(ROLLBACK_PATIENCE);
    match ledger::read_settled(&target.cluster, &claim.name, &retry).await {
        Ok(entry) => match claim.confirm_held(&entry) {
            Err(taken) if taken.cause == Cause::Permanent => taken,
            Ok(()) | Err(_) => failure,
        },
        Err(_) => failure,
    }
}
