//! Checks of a copy's source that are repeated for each table, since the source stays in use.

use cassmask_model::cql::TableSchema;

use crate::{
    claims::ledger,
    cluster::ClusterHandle,
    failure::{Cause, During, Failure},
    job::Job,
    preflight::copy::{Origins, denied_in_source},
};

/// The tokens to step round. A partition may have been denied since the run's first checks.
pub async fn denied_partitions(
    source: &ClusterHandle,
    job: &Job,
    origin: &TableSchema,
) -> Result<Vec<i64>, Failure> {
    let denied = source.denied_tokens(origin).await?;
    let finding = denied_in_source(&origin.name, &denied, job.on_denylisted);
    source.log.add_findings(finding.clone());

    match Failure::refusal(finding.as_slice(), Cause::Permanent) {
        Some(refusal) => Err(refusal),
        None => Ok(denied),
    }
}

/// After a table has been read: makes sure that nobody altered or rewrote it meanwhile.
pub async fn confirm_unchanged(
    source: &ClusterHandle,
    origin: &TableSchema,
    origins: &Origins,
) -> Result<(), Failure> {
    let name = &origin.name;
    let read = || source.cluster.table(name);
    let current = source.ask("read the schema of", name, read).await?;
    let Some(schema) = current.filter(|schema| schema.fingerprint() == origin.fingerprint()) else {
        return Err(Failure::permanent(
            format!("{name} was altered while it was being copied"),
            "run the job again",
        ));
    };
    source.confirm_not_masked_by_server(&schema).await?;

    let mut entries = ledger::read(&source.cluster, &name.keyspace, source.retry())
        .await
        .during("read the claims in", &name.keyspace)?;
    let entry = entries.remove(&name.table).unwrap_or_default();
    let generation = entry.receipt.as_ref().map(|receipt| receipt.generation);
    if entry.shows_incomplete_table() || generation != origins.generations.get(name).copied() {
        return Err(Failure::transient(
            format!("another job rewrote {name} while it was being copied"),
            "run the job again when that one has ended",
        ));
    }
    Ok(())
}
