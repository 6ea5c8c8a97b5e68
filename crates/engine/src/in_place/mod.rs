//! A job that masks tables where they are.

pub mod group;
mod inspect;
pub mod recover;
mod refill;
mod stage;

use crate::preflight::in_place::Checked;

use cassmask_model::secret::Secret;

use crate::{
    cluster::ClusterHandle,
    failure::{During, Failure},
    in_place::group::TableGroup,
    job::{Job, Snapshots},
};

pub async fn run(
    handle: &ClusterHandle,
    job: &Job,
    Checked { mut tasks, .. }: Checked,
    secret: &Secret,
) -> Result<(), Failure> {
    let erases_snapshots = job.snapshots == Snapshots::Erase && handle.cluster.config.jmx.is_some();
    while let Some(keyspace) = tasks.first().map(|it| it.plan.schema.name.keyspace.clone()) {
        handle
            .cluster
            .create_ledger(&keyspace, handle.retry())
            .await
            .during("create the ledger in", &keyspace)?;
        let of_keyspace = tasks
            .extract_if(.., |it| it.plan.schema.name.keyspace == keyspace)
            .collect();
        TableGroup::mask_all(handle, of_keyspace, secret, erases_snapshots).await?;
    }
    Ok(())
}
