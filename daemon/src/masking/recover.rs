//! Finishes, or gives up, what earlier runs left in the ledger.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_core::{
    cql::TableName,
    manifest::{Action, Manifest, Phase},
};
use cassmask_schemas::run::Outcome;

use super::{
    claim::{Assignment, Claim},
    failure::{During, Failure},
    site::Site,
    wave::Wave,
};
use crate::store::RunRecord;

/// What the ledgers of a run's keyspaces hold for it.
struct Taken {
    /// By staging table.
    waves: Vec<Vec<Claim>>,
    /// The run's staging tables that no claim names: their claims were given back, or died with a node.
    orphans: BTreeSet<TableName>,
}

/// The record of the run that holds the claim, if that is one of this daemon's and can be read.
fn holder(site: &Site, manifest: &Manifest) -> Option<RunRecord> {
    let own = site.journal.read(|record| (record.run.id == manifest.run).then(|| record.clone()));
    own.or_else(|| site.store.run(manifest.run.parse().ok()?).ok()?).filter(|_| manifest.owner == site.store.id)
}

/// An interrupted run finishes its own tables, so that they have one record, and one run to resume or abandon.
fn is_another_runs_to_finish(site: &Site, manifest: &Manifest) -> bool {
    holder(site, manifest).is_some_and(|record| {
        site.journal.read(|own| own.number != record.number)
            && record.awaits_staged_rows()
            && record.stagings.iter().any(|it| it.table == manifest.staging)
    })
}

/// The manifest as this run holds it. It is disarmed if it is certain that nobody has sent a TRUNCATE.
fn adopted(site: &Site, table: &TableName, manifest: Manifest) -> Manifest {
    let is_spared = manifest.phase == Phase::Truncating
        && !manifest.is_resumed
        && holder(site, &manifest).is_some_and(|it| it.spared.contains(&(table.clone(), manifest.staging.clone())));
    let (job, run) = site.journal.read(|record| (record.run.job.clone(), record.run.id.clone()));
    let phase = if is_spared { Phase::Claimed } else { manifest.phase };
    Manifest { owner: site.store.id, job, run, phase, is_resumed: true, ..manifest }
}

/// Takes the claims that are wanted. Taking one also settles any write to it that was cut off.
async fn take(site: &Site, is_wanted: impl Fn(&Manifest) -> bool) -> Result<Taken, Failure> {
    let (keyspaces, mut orphans) = site.journal.read(|record| (record.keyspaces.clone(), record.stagings.clone()));
    let mut waves = BTreeMap::<TableName, Vec<Claim>>::new();
    for keyspace in keyspaces {
        let ledger = site.cluster.ledger(&keyspace, site.pace()).await.during("read the claims in", &keyspace)?;
        for (table, mut entry) in ledger {
            let name = TableName::new(&keyspace, table);
            if entry.manifest.as_ref().is_some_and(&is_wanted) {
                entry = site.cluster.settled_entry(&name, site.pace()).await.during("read the claim on", &name)?;
            }
            let Some(manifest) = entry.manifest.clone() else { continue };
            orphans.remove(&TableName::new(&keyspace, &manifest.staging));
            if !is_wanted(&manifest) {
                continue;
            }
            let manifest = adopted(site, &name, manifest);
            let mut claim = Claim::found(name, entry, manifest);
            site.journal.answer_for(&claim.staging());
            claim.record(site).await?;
            waves.entry(claim.staging()).or_default().push(claim);
        }
    }
    // The rest is another run's now.
    site.journal.update(|record| record.stagings.retain(|it| orphans.contains(it) || waves.contains_key(it)));
    Ok(Taken { waves: waves.into_values().collect(), orphans })
}

async fn clean_up(site: &Site, orphans: BTreeSet<TableName>) -> Result<(), Failure> {
    for staging in orphans {
        Wave::of(site, vec![Claim::orphan(staging)], false).finish().await?;
    }
    Ok(())
}

/// Brings the run's record in line with the claims.
fn note_outcomes(site: &Site, waves: &[Vec<Claim>]) {
    // No TRUNCATE is sent before the claim is on disk, so a table whose claim a crash has undone was never touched.
    for table in site.journal.read(|record| record.presumed.clone()) {
        site.journal.set_outcome(&table, Outcome::Untouched);
    }
    for Claim { name, manifest, .. } in waves.iter().flatten() {
        match manifest.phase {
            Phase::Truncating if manifest.unanswered == 0 => site.journal.presume_incomplete(name),
            Phase::Truncating | Phase::Copying => site.journal.set_outcome(name, Outcome::Incomplete),
            Phase::Claimed | Phase::Verified => {}
        }
    }
    site.journal.save();
}

/// `take_over` takes what other daemons have left incomplete as well. The caller holds the keyspaces' locks, so none of ours is in use.
pub async fn recover(site: &Site, take_over: bool, force: bool) -> Result<(), Failure> {
    let Taken { waves, orphans } = take(site, |manifest| match manifest.owner == site.store.id {
        true => !is_another_runs_to_finish(site, manifest),
        false => take_over && manifest.phase > Phase::Claimed,
    })
    .await?;
    note_outcomes(site, &waves);
    let mut result = Ok(());
    for claims in waves {
        result = result.and(Wave::of(site, claims, force).finish().await);
    }
    result?;
    // If someone has emptied the ledger, staging may be the only copy.
    if site.journal.read(RunRecord::awaits_staged_rows) { Ok(()) } else { clean_up(site, orphans).await }
}

/// Drops the run's staging and claims. A table that it leaves incomplete gets a receipt that says so.
pub async fn abandon(site: &Site) -> Result<(), Failure> {
    let Taken { waves, orphans } = take(site, |manifest| {
        manifest.owner == site.store.id && site.journal.read(|record| record.run.id == manifest.run)
    })
    .await?;
    for mut claims in waves {
        for claim in
            claims.iter_mut().filter(|claim| matches!(claim.manifest.phase, Phase::Truncating | Phase::Copying))
        {
            claim.issue_incomplete_receipt(site);
            // As `Claimed` its snapshot stays, which may be the last copy of its rows.
            (claim.manifest.phase, claim.is_touched, claim.next) = (Phase::Claimed, false, Some(Action::DropStaging));
            claim.record(site).await?;
            site.journal.may_remain(format!(
                "the snapshot that TRUNCATE wrote of {}, from which its original rows can be restored",
                claim.name
            ));
        }
        Wave::of(site, claims, false).finish().await?;
    }
    clean_up(site, orphans).await?;
    // Even if the ledger could not be flushed: the janitor would take these tables for ones to finish.
    site.journal.update(|record| record.stagings.clear());
    Ok(())
}

/// Takes the tables that another daemon has claimed and not yet touched, and removes its staging.
pub async fn evict(site: &Site, assignments: &mut [Assignment]) -> Result<(), Failure> {
    let mut waves = BTreeMap::<TableName, Vec<Claim>>::new();
    for Assignment { plan, entry, .. } in assignments {
        let Some(manifest) = entry.manifest.clone() else { continue };
        if manifest.phase > Phase::Claimed {
            return Err(Failure::passing(
                format!("{} is still in the middle of run {}", plan.schema.name, manifest.run),
                "run the job again",
            ));
        }
        let mut claim =
            Claim::found(plan.schema.name.clone(), entry.clone(), Manifest { owner: site.store.id, ..manifest });
        site.journal.answer_for(&claim.staging());
        claim.record(site).await?;
        // One revision for taking it, and one for giving it back.
        (entry.revision, entry.manifest) = (entry.revision + 2, None);
        waves.entry(claim.staging()).or_default().push(claim);
    }
    for claims in waves.into_values() {
        Wave::of(site, claims, false).finish().await?;
    }
    Ok(())
}
