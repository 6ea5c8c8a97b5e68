//! A job that masks tables where they are. `claims::recovery` decides, and this module acts.
//!
//! A copy that is staged has its tables truncated and refilled here too, through `replace`.

mod attempt;
mod drop_staging;
mod group;
mod inspect;
mod perform;
pub mod recover;
pub mod replace;
pub mod stage;

use std::collections::VecDeque;

use cassmask_model::secret::Secret;

use self::group::TableGroup;
use crate::{
    claims::claim::TableTask,
    cluster::ClusterHandle,
    failure::{During, Failure},
    job::{Job, Snapshots},
    leaks::{LeakSearch, Reader},
    preflight::in_place::Checked,
};

pub async fn run(
    handle: &ClusterHandle,
    job: &Job,
    checked: Checked,
    secret: &Secret,
    search: &LeakSearch,
    tables: &dyn Reader,
) -> Result<(), Failure> {
    let erases_snapshots = job.snapshots == Snapshots::Erase && handle.cluster.config.jmx.is_some();

    if checked.tasks.is_empty() {
        return handle.unless_cancelled(search.finish(tables)).await;
    }

    for (keyspace, tasks) in TableTask::by_keyspace(checked.tasks) {
        let created = handle.cluster.create_ledger(&keyspace, handle.retry());
        created.await.during("create the ledger in", &keyspace)?;

        let mut waiting = VecDeque::from(tasks);
        while !waiting.is_empty() {
            let mut group = TableGroup::empty(handle, erases_snapshots);
            group.stage_some(&keyspace, &mut waiting, secret).await;
            group.await_search(search.finish(tables)).await;
            group.finish().await?;
        }
    }
    Ok(())
}
