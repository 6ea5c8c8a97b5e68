//! The last steps of a copy that may still fail without harm, and what its recovery will need.

use cassmask_cassandra::cql::CqlError;

use super::Copier;
use crate::{
    claims::{claim::Claim, erase::Listing},
    cluster::ClusterHandle,
    failure::{During, Failure},
    in_place::replace::change_schema,
    job::Snapshots,
    run::report::Step,
};

/// Completes the manifests, so that they alone suffice to finish the copy.
pub async fn prepare(copier: &Copier<'_>, claims: &mut [Claim]) -> Result<(), Failure> {
    let target = copier.target;
    let snapshots = list_snapshots(copier).await?;

    for claim in claims.iter_mut() {
        let checked = copier.target_tables.get(&claim.name);
        look_at_table(target, claim, checked).await?;
        let manifest = &mut claim.manifest;
        manifest.snapshots_before = snapshots.as_ref().map(|listing| listing.of(&claim.name));

        if let Some(copy) = &mut manifest.copy {
            copy.block_key = claim.block_key;
            copy.staged_until = target.clock.micros();
        }
    }

    for (keyspace, changes) in copier.schema_changes {
        let is_in_keyspace = |claim: &&mut Claim| claim.name.keyspace == *keyspace;
        let Some(claim) = claims.iter_mut().find(is_in_keyspace) else {
            continue;
        };

        change_schema(target, &changes.harmless(&claim.scratch())).await?;
        if let Some(copy) = &mut claim.manifest.copy {
            copy.schema_changes.clone_from(&changes.after_commit);
        }
    }
    Ok(())
}

/// None unless the run is to erase its own snapshots.
async fn list_snapshots(copier: &Copier<'_>) -> Result<Option<Listing>, Failure> {
    let target = copier.target;
    if copier.job.snapshots != Snapshots::Erase || target.cluster.config.jmx.is_none() {
        return Ok(None);
    }

    let _timer = target.log.step(Step::Claim, None);
    Ok(Some(Listing::read(target).await?))
}

/// Makes sure that the table is as the checks found it, and notes when it was last truncated.
async fn look_at_table(
    target: &ClusterHandle,
    claim: &mut Claim,
    checked: Option<&String>,
) -> Result<(), Failure> {
    let _timer = target.log.step(Step::Claim, Some(&claim.name));
    let existing = claim.current_schema(target).await?;

    let fingerprint = existing.as_ref().map(|schema| schema.fingerprint());
    if fingerprint.as_ref() != checked {
        return Err(Failure::transient(
            format!(
                "{} was altered, dropped or made anew during the run",
                claim.name
            ),
            "run the job again",
        ));
    }

    // A partition that was denied after it was staged could not be written.
    if let Some(schema) = &existing {
        let denied = target.denied_tokens(schema).await?;
        let known = &claim.manifest.denied;
        if denied.iter().any(|token| !known.contains(token)) {
            return Err(CqlError::Denylisted(String::new())).during("truncate", &claim.name);
        }
    }

    let table_id = existing.map(|schema| schema.id).unwrap_or_default();
    claim.manifest.truncated_before = claim.truncation_times(target, table_id).await?;
    Ok(())
}
