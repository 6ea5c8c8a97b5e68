//! Finishes, or gives up, what earlier runs left in the ledger.

use std::collections::BTreeMap;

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

/// Takes the claims that are wanted, by staging table. Taking one also settles any write to it that was cut off.
async fn take(site: &Site, is_wanted: impl Fn(&Manifest) -> bool) -> Result<Vec<Vec<Claim>>, Failure> {
    let mut waves = BTreeMap::<TableName, Vec<Claim>>::new();
    for keyspace in site.journal.read(|record| record.keyspaces.clone()) {
        let ledger = site.cluster.ledger(&keyspace, site.pace()).await.during("read the claims in", &keyspace)?;
        for (table, _) in ledger.into_iter().filter(|(_, entry)| entry.manifest.as_ref().is_some_and(&is_wanted)) {
            let name = TableName::new(&keyspace, table);
            let entry = site.cluster.settled_entry(&name, site.pace()).await.during("read the claim on", &name)?;
            let Some(manifest) = entry.manifest.clone().filter(&is_wanted) else { continue };
            site.journal.update(|record| record.has_claims = true);
            let mut claim = Claim::found(name, entry, Manifest { owner: site.store.id, ..manifest });
            claim.record(site).await?;
            waves.entry(claim.staging()).or_default().push(claim);
        }
    }
    Ok(waves.into_values().collect())
}

/// `take_over` takes what other daemons have left incomplete as well. The caller holds the keyspaces' locks, so none of ours is in use.
pub async fn recover(site: &Site, take_over: bool, force: bool) -> Result<(), Failure> {
    let waves =
        take(site, |manifest| manifest.owner == site.store.id || (take_over && manifest.phase > Phase::Claimed))
            .await?;
    for claim in
        waves.iter().flatten().filter(|claim| matches!(claim.manifest.phase, Phase::Truncating | Phase::Copying))
    {
        site.journal.set_outcome(&claim.name, Outcome::Incomplete);
    }
    site.journal.save();
    let mut result = Ok(());
    for claims in waves {
        result = result.and(Wave::of(site, claims, force).finish().await);
    }
    site.journal.update(|record| record.has_claims = result.is_err());
    result
}

/// Drops the run's staging and claims. A table that it leaves incomplete gets a receipt that says so.
pub async fn abandon(site: &Site) -> Result<(), Failure> {
    let waves = take(site, |manifest| {
        manifest.owner == site.store.id
            && site.journal.read(|it| it.run.id == manifest.run || is_incomplete(&it.run, manifest))
    })
    .await?;
    for mut claims in waves {
        for claim in
            claims.iter_mut().filter(|claim| matches!(claim.manifest.phase, Phase::Truncating | Phase::Copying))
        {
            claim.manifest.receipt.incomplete = true;
            claim.issue_receipt(site);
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
    site.journal.update(|record| record.has_claims = false);
    Ok(())
}

/// A run that took tables over holds claims that name another.
fn is_incomplete(run: &cassmask_schemas::run::Run, manifest: &Manifest) -> bool {
    run.job == manifest.job && manifest.phase > Phase::Claimed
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
        site.journal.update(|record| record.has_claims = true);
        let mut claim =
            Claim::found(plan.schema.name.clone(), entry.clone(), Manifest { owner: site.store.id, ..manifest });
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
