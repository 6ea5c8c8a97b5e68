//! Takes over the claims that earlier runs left in the ledger, to finish them or to give them up.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::cql::TableName;

use super::{
    group::finish_claims,
    replace::{finish_each_keyspace, is_own_copy, replace_tables},
};
use crate::{
    claims::{
        claim::{Claim, TableTask},
        ledger,
        manifest::{Manifest, Phase},
        recovery::{CopyObserved, is_intent_void},
    },
    cluster::ClusterHandle,
    failure::{During, Failure},
    run::{record::RunRecord, report::Outcome},
};

/// What the ledgers of a run's keyspaces hold for it.
struct Taken {
    /// By staging table.
    groups: BTreeMap<TableName, Vec<Claim>>,
    /// The run's staging tables that no claim names. Their claims were given back, or were lost
    /// with a node's commit log.
    orphans: BTreeSet<TableName>,
}

/// Finishes this daemon's claims, and with `take_over` those that other daemons left incomplete.
/// The caller holds the keyspaces' locks, so no other run of this daemon is using a claim.
/// A run that is still active keeps the staging of its own copy, to go on with it.
pub async fn recover(handle: &ClusterHandle, take_over: bool, force: bool) -> Result<(), Failure> {
    let keeps_own_copy = handle.log.read(|record| record.run.state.is_active());
    finish_leftovers(handle, take_over, force, keeps_own_copy).await
}

/// Drops the staging and the claims of a copy that is not committed.
pub async fn discard_copy(handle: &ClusterHandle) -> Result<(), Failure> {
    finish_leftovers(handle, false, false, false).await
}

async fn finish_leftovers(
    handle: &ClusterHandle,
    take_over: bool,
    force: bool,
    keeps_own_copy: bool,
) -> Result<(), Failure> {
    let is_wanted = |manifest: &Manifest| {
        if manifest.owner == handle.state.id() {
            !is_another_runs_to_finish(handle, manifest)
        } else {
            take_over && manifest.phase > Phase::Claimed
        }
    };
    let taken = take(handle, is_wanted).await?;
    note_outcomes(handle, &taken);

    // One group's failure does not keep the others from being made whole.
    let mut result = Ok(());
    let mut copies = BTreeMap::<String, Vec<Claim>>::new();
    for (staging, claims) in taken.groups {
        if claims.iter().any(|claim| claim.manifest.copy.is_some()) {
            // A copy's staging has the same name in each of its keyspaces.
            copies.entry(staging.table).or_default().extend(claims);
        } else {
            let finished = finish_claims(handle, claims, force).await;
            result = result.and(finished);
        }
    }
    for claims in copies.into_values() {
        let finished = finish_copy(handle, claims, keeps_own_copy).await;
        result = result.and(finished);
    }
    result?;

    // If someone has emptied the ledger, an orphan may be the only copy of a table's rows.
    if handle.log.read(RunRecord::awaits_staged_rows) {
        return Ok(());
    }
    clean_up(handle, taken.orphans).await
}

async fn finish_copy(
    handle: &ClusterHandle,
    claims: Vec<Claim>,
    keeps_own_copy: bool,
) -> Result<(), Failure> {
    let uncommitted = replace_tables(handle, claims, CopyObserved::ClaimsFound).await?;

    if keeps_own_copy && is_own_copy(handle, &uncommitted) {
        return Ok(());
    }
    finish_each_keyspace(handle, uncommitted).await
}

/// Drops the run's staging and claims. A table that stays incomplete gets a receipt that says so.
pub async fn abandon(handle: &ClusterHandle) -> Result<(), Failure> {
    let run = handle.log.read(|record| record.run.id.clone());
    let is_wanted =
        |manifest: &Manifest| manifest.owner == handle.state.id() && manifest.run == run;
    let taken = take(handle, is_wanted).await?;

    for mut claims in taken.groups.into_values() {
        for claim in &mut claims {
            if claim.manifest.needs_staging() {
                give_up(handle, claim).await?;
            }
        }
        finish_claims(handle, claims, false).await?;
    }
    clean_up(handle, taken.orphans).await?;

    // Even if the ledger could not be flushed, the daemon must not try to finish these tables.
    handle.log.update(|record| record.stagings.clear());
    Ok(())
}

async fn give_up(handle: &ClusterHandle, claim: &mut Claim) -> Result<(), Failure> {
    if claim.manifest.copies {
        mark_as_copy(handle, claim).await?;
    }
    claim.issue_incomplete_receipt(handle);

    // A table that is only `Claimed` keeps its snapshot, which may be the last copy of its rows.
    claim.manifest.phase = Phase::Claimed;
    claim.progress.is_touched = false;
    claim.record(handle).await?;

    let table = &claim.name;
    let rows = if claim.manifest.copies {
        "earlier"
    } else {
        "original"
    };
    handle.log.may_remain(format!(
        "the snapshot that TRUNCATE wrote of {table}, from which its {rows} rows can be restored"
    ));
    Ok(())
}

/// Tells the next copy that the table is its own, and a run in place that it is no fresh restore.
async fn mark_as_copy(handle: &ClusterHandle, claim: &mut Claim) -> Result<(), Failure> {
    let mut state = None;
    if let Some(schema) = claim.current_schema(handle).await? {
        state = Some(handle.table_state(&schema).await?);
    }

    let manifest = &mut claim.manifest;
    manifest.receipt.table = state;
    manifest.receipt.evidence.changed = true;
    manifest.receipt.has_open_truncate = manifest.expects_late_truncate();
    manifest.unanswered = 0;
    Ok(())
}

/// Takes the tables that another daemon has claimed and not yet touched, and removes its staging.
pub async fn evict(handle: &ClusterHandle, tasks: &mut [TableTask]) -> Result<(), Failure> {
    let mut groups = BTreeMap::<TableName, Vec<Claim>>::new();
    for task in tasks {
        let Some(mut manifest) = task.entry.manifest.clone() else {
            continue;
        };
        let table = task.plan.schema.name.clone();
        if manifest.phase > Phase::Claimed {
            return Err(Failure::transient(
                format!("{table} is still in the middle of run {}", manifest.run),
                "run the job again",
            ));
        }

        manifest.owner = handle.state.id();
        let mut claim = Claim::found(table, task.entry.clone(), manifest);
        handle.log.record_staging(&claim.staging());
        claim.record(handle).await?;
        groups.entry(claim.staging()).or_default().push(claim);

        // It takes one revision to take the claim, and one to give it back.
        task.entry.revision += 2;
        task.entry.manifest = None;
    }

    for claims in groups.into_values() {
        finish_claims(handle, claims, false).await?;
    }
    Ok(())
}

/// Takes the claims that are wanted. Taking one also settles any write to it that was cut off.
async fn take(
    handle: &ClusterHandle,
    is_wanted: impl Fn(&Manifest) -> bool,
) -> Result<Taken, Failure> {
    let mut orphans = handle.log.read(|record| record.stagings.clone());
    let mut groups = BTreeMap::<TableName, Vec<Claim>>::new();

    for keyspace in handle.log.read(|record| record.keyspaces.clone()) {
        let entries = ledger::read(&handle.cluster, &keyspace, handle.retry())
            .await
            .during("read the claims in", &keyspace)?;

        for (table, mut entry) in entries {
            let table = TableName::new(&keyspace, table);
            if entry.manifest.as_ref().is_some_and(&is_wanted) {
                entry = ledger::read_settled(&handle.cluster, &table, handle.retry())
                    .await
                    .during("read the claim on", &table)?;
            }
            let Some(manifest) = entry.manifest.clone() else {
                continue;
            };
            orphans.remove(&TableName::new(&keyspace, &manifest.staging));
            if !is_wanted(&manifest) {
                continue;
            }

            let manifest = adopt(handle, &table, manifest);
            let mut claim = Claim::found(table, entry, manifest);
            handle.log.record_staging(&claim.staging());
            claim.record(handle).await?;
            groups.entry(claim.staging()).or_default().push(claim);
        }
    }

    // Any other staging table on the run's record now belongs to another run.
    let is_ours = |staging: &TableName| orphans.contains(staging) || groups.contains_key(staging);
    handle.log.update(|record| record.stagings.retain(is_ours));
    Ok(Taken { groups, orphans })
}

/// The manifest as this run holds it. It goes back to `Claimed` if no TRUNCATE can have been sent.
fn adopt(handle: &ClusterHandle, table: &TableName, mut manifest: Manifest) -> Manifest {
    let intent = (table.clone(), manifest.staging.clone());
    let holder = holder(handle, &manifest);
    let was_cancelled = holder.is_some_and(|holder| holder.cancelled_intents.contains(&intent));
    if is_intent_void(&manifest, was_cancelled) {
        manifest.phase = Phase::Claimed;
    }

    Manifest {
        owner: handle.state.id(),
        job: handle.log.read(|record| record.run.job.clone()),
        run: handle.log.read(|record| record.run.id.clone()),
        is_resumed: true,
        ..manifest
    }
}

/// The record of the run that holds the claim, if that is one of this daemon's and can be read.
fn holder(handle: &ClusterHandle, manifest: &Manifest) -> Option<RunRecord> {
    if manifest.owner != handle.state.id() {
        return None;
    }
    if handle.log.read(|record| record.run.id == manifest.run) {
        return Some(handle.log.read(RunRecord::clone));
    }

    let number = manifest.run.parse().ok()?;
    handle.state.run(number).ok()?
}

/// An interrupted run finishes its own tables, so that they have one record, and one run to
/// resume or abandon.
fn is_another_runs_to_finish(handle: &ClusterHandle, manifest: &Manifest) -> bool {
    let Some(holder) = holder(handle, manifest) else {
        return false;
    };

    let is_another_run = handle.log.read(|record| record.number != holder.number);
    let has_this_staging = holder
        .stagings
        .iter()
        .any(|staging| staging.table == manifest.staging);
    is_another_run && holder.awaits_staged_rows() && has_this_staging
}

/// Brings the run's record in line with the claims.
fn note_outcomes(handle: &ClusterHandle, taken: &Taken) {
    // No TRUNCATE is sent before the claim is on disk, so a table whose claim a crash has undone
    // was never touched.
    for table in handle.log.read(|record| record.presumed.clone()) {
        handle.log.set_outcome(&table, Outcome::Untouched);
    }

    for Claim { name, manifest, .. } in taken.groups.values().flatten() {
        match manifest.phase {
            Phase::Truncating if manifest.unanswered == 0 => handle.log.presume_incomplete(name),
            Phase::Truncating | Phase::Copying => handle.log.set_outcome(name, Outcome::Incomplete),
            Phase::Claimed | Phase::Staged | Phase::Verified => {}
        }
    }
    handle.log.save();
}

async fn clean_up(handle: &ClusterHandle, orphans: BTreeSet<TableName>) -> Result<(), Failure> {
    for staging in orphans {
        finish_claims(handle, vec![Claim::orphan(staging)], false).await?;
    }
    Ok(())
}
