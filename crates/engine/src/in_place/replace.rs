//! Replaces the tables of a copy by their staged rows. `claims::recovery` decides, and this acts.

use std::collections::BTreeMap;

use cassmask_model::cql::{TableName, name::LEDGER_TABLE};

use super::group::finish_claims;
use crate::{
    claims::{
        claim::Claim,
        ledger,
        manifest::Manifest,
        recovery::{CopyAction, CopyObserved, decide_copy},
    },
    cluster::ClusterHandle,
    failure::{During, Failure},
    run::report::{Outcome, Step},
};

/// Finishes a copy that is committed, or that `observed` commits. Of any other it returns the
/// claims, with every table untouched.
pub async fn replace_tables(
    handle: &ClusterHandle,
    mut claims: Vec<Claim>,
    mut observed: CopyObserved,
) -> Result<Vec<Claim>, Failure> {
    while let Some(action) = next_action(&mut claims, observed) {
        match action {
            CopyAction::RecordStaged
            | CopyAction::RecordSchemaChanged
            | CopyAction::RecordRollback => {
                record_all(handle, &mut claims).await?;
            }
            CopyAction::RecordIntents => {
                note_intents(handle, &mut claims);
                record_all(handle, &mut claims).await?;
            }
            CopyAction::FlushLedgers => {
                flush_with_ledgers(handle, &claims, &[]).await?;
                confirm_recorded(handle, &claims).await?;
            }
            CopyAction::ChangeSchema => {
                for claim in &claims {
                    change_schema(handle, claim.manifest.schema_changes()).await?;
                }
            }
            CopyAction::Refill => finish_each_keyspace(handle, claims.split_off(0)).await?,
            CopyAction::Stop => note_rollback(handle, &mut claims),
        }
        observed = CopyObserved::Performed(action);
    }
    Ok(claims)
}

fn next_action(claims: &mut [Claim], observed: CopyObserved) -> Option<CopyAction> {
    let mut manifests: Vec<&mut Manifest> =
        claims.iter_mut().map(|claim| &mut claim.manifest).collect();
    decide_copy(&mut manifests, observed)
}

async fn record_all(handle: &ClusterHandle, claims: &mut [Claim]) -> Result<(), Failure> {
    for claim in claims {
        let _timer = handle.log.step(Step::Claim, Some(&claim.name));
        claim.record(handle).await?;
    }
    Ok(())
}

/// Fails unless the ledgers have every claim as we last wrote it.
async fn confirm_recorded(handle: &ClusterHandle, claims: &[Claim]) -> Result<(), Failure> {
    for of_keyspace in claims.chunk_by(|one, next| one.name.keyspace == next.name.keyspace) {
        let keyspace = &of_keyspace[0].name.keyspace;
        let mut entries = ledger::read(&handle.cluster, keyspace, handle.retry())
            .await
            .during("read the claims in", keyspace)?;

        for claim in of_keyspace {
            claim.confirm_held(&entries.remove(&claim.name.table).unwrap_or_default())?;
        }
    }
    Ok(())
}

/// Whether this run staged the copy, and did not take it over from another.
pub fn is_own_copy(handle: &ClusterHandle, claims: &[Claim]) -> bool {
    let written = handle.log.write_time();
    claims
        .iter()
        .all(|claim| claim.manifest.receipt.written == written)
}

/// The tables count as incomplete from here on, so that the run cannot end without them.
fn note_intents(handle: &ClusterHandle, claims: &mut [Claim]) {
    let is_own = is_own_copy(handle, claims);
    handle.log.update(|record| {
        record.has_truncate_intent = true;
        record.is_copied |= is_own;
    });

    for claim in claims {
        if claim.manifest.needs_staging() {
            claim.progress.is_touched = true;
            handle.log.presume_incomplete(&claim.name);
        }
    }
    handle.log.save();
}

fn note_rollback(handle: &ClusterHandle, claims: &mut [Claim]) {
    if is_own_copy(handle, claims) {
        handle.log.update(|record| record.is_copied = false);
    }

    for claim in claims {
        claim.progress.is_touched = false;
        if handle
            .log
            .read(|record| record.presumed.contains(&claim.name))
        {
            handle.log.set_outcome(&claim.name, Outcome::Untouched);
        }
    }
    handle.log.save();
}

/// Flushes the ledger and these tables in each keyspace of the claims.
pub async fn flush_with_ledgers(
    handle: &ClusterHandle,
    claims: &[Claim],
    tables: &[&str],
) -> Result<(), Failure> {
    let _timer = handle.log.step(Step::Flush, None);
    let tables = [tables, &[LEDGER_TABLE]].concat();

    let scratches: BTreeMap<&str, TableName> = claims
        .iter()
        .map(|claim| (claim.name.keyspace.as_str(), claim.scratch()))
        .collect();
    for scratch in scratches.values() {
        handle.flush(&tables, scratch).await?;
    }
    Ok(())
}

pub async fn change_schema(handle: &ClusterHandle, statements: &[String]) -> Result<(), Failure> {
    for statement in statements {
        let _timer = handle.log.step(Step::Claim, None);
        let opening = statement.split(['(', '\n']).next().unwrap_or_default();

        let changed = handle.cluster.change_schema(statement, handle.retry());
        changed.await.during("run", opening.trim_end())?;
    }
    Ok(())
}

/// One keyspace's failure does not keep the others from being made whole.
pub async fn finish_each_keyspace(
    handle: &ClusterHandle,
    claims: Vec<Claim>,
) -> Result<(), Failure> {
    let mut groups = BTreeMap::<TableName, Vec<Claim>>::new();
    for claim in claims {
        groups.entry(claim.staging()).or_default().push(claim);
    }

    let mut result = Ok(());
    for claims in groups.into_values() {
        let finished = finish_claims(handle, claims, false).await;
        result = result.and(finished);
    }
    result
}
