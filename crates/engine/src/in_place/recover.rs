//! Finishes, or gives up, what earlier runs left in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::cql::TableName;

use super::group::TableGroup;
use crate::{
    claims::{
        claim::{Claim, TableTask},
        manifest::{Action, Manifest, Phase},
    },
    cluster::ClusterHandle,
    failure::{During, Failure},
    run::{record::RunRecord, report::Outcome},
};

/// What the ledgers of a run's keyspaces hold for it.
struct Taken {
    /// By staging table.
    groups: Vec<Vec<Claim>>,
    /// The run's staging tables that no claim names: their claims were given back, or died with a node.
    orphans: BTreeSet<TableName>,
}

/// The record of the run that holds the claim, if that is one of this daemon's and can be read.
fn holder(handle: &ClusterHandle, manifest: &Manifest) -> Option<RunRecord> {
    let own = handle
        .log
        .read(|record| (record.run.id == manifest.run).then(|| record.clone()));
    own.or_else(|| handle.state.run(manifest.run.parse().ok()?).ok()?)
        .filter(|_| manifest.owner == handle.state.id())
}

/// An interrupted run finishes its own tables, so that they have one record, and one run to resume or abandon.
fn is_another_runs_to_finish(handle: &ClusterHandle, manifest: &Manifest) -> bool {
    holder(handle, manifest).is_some_and(|record| {
        handle.log.read(|own| own.number != record.number)
            && record.awaits_staged_rows()
            && record
                .stagings
                .iter()
                .any(|it| it.table == manifest.staging)
    })
}

/// The manifest as this run holds it. It is disarmed if it is certain that nobody has sent a TRUNCATE.
fn adopted(handle: &ClusterHandle, table: &TableName, manifest: Manifest) -> Manifest {
    let is_spared = manifest.phase == Phase::Truncating
        && !manifest.is_resumed
        && holder(handle, &manifest).is_some_and(|it| {
            it.spared
                .contains(&(table.clone(), manifest.staging.clone()))
        });
    let (job, run) = handle
        .log
        .read(|record| (record.run.job.clone(), record.run.id.clone()));
    let phase = if is_spared {
        Phase::Claimed
    } else {
        manifest.phase
    };
    Manifest {
        owner: handle.state.id(),
        job,
        run,
        phase,
        is_resumed: true,
        ..manifest
    }
}

/// Takes the claims that are wanted. Taking one also settles any write to it that was cut off.
async fn take(
    handle: &ClusterHandle,
    is_wanted: impl Fn(&Manifest) -> bool,
) -> Result<Taken, Failure> {
    let (keyspaces, mut orphans) = handle
        .log
        .read(|record| (record.keyspaces.clone(), record.stagings.clone()));
    let mut groups = BTreeMap::<TableName, Vec<Claim>>::new();
    for keyspace in keyspaces {
        let ledger = crate::claims::ledger::read(&handle.cluster, &keyspace, handle.retry())
            .await
            .during("read the claims in", &keyspace)?;
        for (table, mut entry) in ledger {
            let name = TableName::new(&keyspace, table);
            if entry.manifest.as_ref().is_some_and(&is_wanted) {
                entry = crate::claims::ledger::read_settled(&handle.cluster, &name, handle.retry())
                    .await
                    .during("read the claim on", &name)?;
            }
            let Some(manifest) = entry.manifest.clone() else {
                continue;
            };
            orphans.remove(&TableName::new(&keyspace, &manifest.staging));
            if !is_wanted(&manifest) {
                continue;
            }
            let manifest = adopted(handle, &name, manifest);
            let mut claim = Claim::found(name, entry, manifest);
            handle.log.answer_for(&claim.staging());
            claim.record(handle).await?;
            groups.entry(claim.staging()).or_default().push(claim);
        }
    }
    // The rest is another run's now.
    handle.log.update(|record| {
        record
            .stagings
            .retain(|it| orphans.contains(it) || groups.contains_key(it))
    });
    Ok(Taken {
        groups: groups.into_values().collect(),
        orphans,
    })
}

async fn clean_up(handle: &ClusterHandle, orphans: BTreeSet<TableName>) -> Result<(), Failure> {
    for staging in orphans {
        TableGroup::of(handle, vec![Claim::orphan(staging)], false)
            .finish()
            .await?;
    }
    Ok(())
}

/// Brings the run's record in line with the claims.
fn note_outcomes(handle: &ClusterHandle, groups: &[Vec<Claim>]) {
    // No TRUNCATE is sent before the claim is on disk, so a table whose claim a crash has undone was never touched.
    for table in handle.log.read(|record| record.presumed.clone()) {
        handle.log.set_outcome(&table, Outcome::Untouched);
    }
    for Claim { name, manifest, .. } in groups.iter().flatten() {
        match manifest.phase {
            Phase::Truncating if manifest.unanswered == 0 => handle.log.presume_incomplete(name),
            Phase::Truncating | Phase::Copying => handle.log.set_outcome(name, Outcome::Incomplete),
            Phase::Claimed | Phase::Verified => {}
        }
    }
    handle.log.save();
}

/// `take_over` takes what other daemons have left incomplete as well. The caller holds the keyspaces' locks, so none of ours is in use.
pub async fn recover(handle: &ClusterHandle, take_over: bool, force: bool) -> Result<(), Failure> {
    let Taken { groups, orphans } = take(handle, |manifest| {
        match manifest.owner == handle.state.id() {
            true => !is_another_runs_to_finish(handle, manifest),
            false => take_over && manifest.phase > Phase::Claimed,
        }
    })
    .await?;
    note_outcomes(handle, &groups);
    let mut result = Ok(());
    for claims in groups {
        result = result.and(TableGroup::of(handle, claims, force).finish().await);
    }
    result?;
    // If someone has emptied the ledger, staging may be the only copy.
    if handle.log.read(RunRecord::awaits_staged_rows) {
        Ok(())
    } else {
        clean_up(handle, orphans).await
    }
}

/// Drops the run's staging and claims. A table that it leaves incomplete gets a receipt that says so.
pub async fn abandon(handle: &ClusterHandle) -> Result<(), Failure> {
    let Taken { groups, orphans } = take(handle, |manifest| {
        manifest.owner == handle.state.id()
            && handle.log.read(|record| record.run.id == manifest.run)
    })
    .await?;
    for mut claims in groups {
        for claim in claims
            .iter_mut()
            .filter(|claim| matches!(claim.manifest.phase, Phase::Truncating | Phase::Copying))
        {
            claim.issue_incomplete_receipt(handle);
            // As `Claimed` its snapshot stays, which may be the last copy of its rows.
            (claim.manifest.phase, claim.is_touched, claim.next) =
                (Phase::Claimed, false, Some(Action::DropStaging));
            claim.record(handle).await?;
            handle.log.may_remain(format!(
                "the snapshot that TRUNCATE wrote of {}, from which its original rows can be restored",
                claim.name
            ));
        }
        TableGroup::of(handle, claims, false).finish().await?;
    }
    clean_up(handle, orphans).await?;
    // Even if the ledger could not be flushed: the janitor would take these tables for ones to finish.
    handle.log.update(|record| record.stagings.clear());
    Ok(())
}

/// Takes the tables that another daemon has claimed and not yet touched, and removes its staging.
pub async fn evict(handle: &ClusterHandle, tasks: &mut [TableTask]) -> Result<(), Failure> {
    let mut groups = BTreeMap::<TableName, Vec<Claim>>::new();
    for TableTask { plan, entry, .. } in tasks {
        let Some(manifest) = entry.manifest.clone() else {
            continue;
        };
        if manifest.phase > Phase::Claimed {
            return Err(Failure::transient(
                format!(
                    "{} is still in the middle of run {}",
                    plan.schema.name, manifest.run
                ),
                "run the job again",
            ));
        }
        let mut claim = Claim::found(
            plan.schema.name.clone(),
            entry.clone(),
            Manifest {
                owner: handle.state.id(),
                ..manifest
            },
        );
        handle.log.answer_for(&claim.staging());
        claim.record(handle).await?;
        // One revision for taking it, and one for giving it back.
        (entry.revision, entry.manifest) = (entry.revision + 2, None);
        groups.entry(claim.staging()).or_default().push(claim);
    }
    for claims in groups.into_values() {
        TableGroup::of(handle, claims, false).finish().await?;
    }
    Ok(())
}
