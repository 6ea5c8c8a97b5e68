//! Removes what a run leaves on the nodes' disks.

use std::collections::BTreeSet;

use cassmask_cassandra::{
    admin::{Jmx, JmxError, Snapshot},
    cql::Node,
};
use cassmask_model::{cql::TableName, text::shell_word};
use futures::future::join_all;

use super::{claim::Claim, manifest::Phase};
use crate::{cluster::ClusterHandle, failure::Failure, run::report::Step};

/// Every node's snapshots.
pub struct Listing(pub Vec<(Node, Snapshot)>);

/// Tags hold each node's own time, so they mean something only together with the node.
fn identity(node: &Node, snapshot: &Snapshot) -> String {
    format!("{} {}", node.id, snapshot.tag)
}

impl Listing {
    pub async fn read(handle: &ClusterHandle) -> Result<Self, JmxError> {
        let read = async |(node, jmx): (Node, Jmx<'_>)| {
            Ok(jmx
                .snapshots()
                .await?
                .into_iter()
                .map(move |snapshot| (node.clone(), snapshot)))
        };
        let lists: Result<Vec<_>, JmxError> = join_all(handle.jmx().into_iter().map(read))
            .await
            .into_iter()
            .collect();
        Ok(Self(lists?.into_iter().flatten().collect()))
    }

    pub fn of(&self, table: &TableName) -> BTreeSet<String> {
        self.0
            .iter()
            .filter(|(_, it)| it.table == *table)
            .map(|(node, snapshot)| identity(node, snapshot))
            .collect()
    }
}

pub fn clear_command(keyspace: &str) -> String {
    format!(
        "on every node, run `nodetool clearsnapshot --all -- {}`, which removes all snapshots of the keyspace",
        shell_word(keyspace)
    )
}

/// Safe to repeat. After a mere rollback it is only tidiness, so its failure is none of the run's.
pub async fn erase(handle: &ClusterHandle, claims: &[&mut Claim]) -> Result<(), Failure> {
    let _timer = handle.log.step(Step::Erase, None);
    let truncated: Vec<&Claim> = claims
        .iter()
        .map(|it| &**it)
        .filter(|it| it.manifest.phase == Phase::Verified || it.manifest.copies)
        .collect();
    let is_ours = |node: &Node, snapshot: &Snapshot| {
        let is_staging =
            |claim: &&mut Claim| [claim.staging(), claim.scratch()].contains(&snapshot.table);
        let is_new = |claim: &&Claim| {
            let is_later = claim
                .manifest
                .verified_at
                .get(&node.id)
                .is_some_and(|at| snapshot.taken_at() > Some(*at));
            claim.name == snapshot.table
                && !is_later
                && !claim.manifest.has_lost_write
                && claim
                    .manifest
                    .snapshots_before
                    .as_ref()
                    .is_some_and(|it| !it.contains(&identity(node, snapshot)))
        };
        (snapshot.tag.starts_with("dropped-") && claims.iter().any(is_staging))
            || (snapshot.tag.starts_with("truncated-") && truncated.iter().any(is_new))
    };
    let on_node = async |(node, jmx): (Node, Jmx<'_>)| {
        let ours: Vec<_> = jmx
            .snapshots()
            .await?
            .into_iter()
            .filter(|it| is_ours(&node, it))
            .collect();
        for snapshot in &ours {
            jmx.clear(snapshot).await?;
        }
        if !ours.is_empty() && jmx.snapshots().await?.iter().any(|it| is_ours(&node, it)) {
            return Err(JmxError::Failed(
                node.address,
                "a snapshot is still there after it was cleared".into(),
            ));
        }
        ours.iter().for_each(|it| {
            handle
                .log
                .erased(format!("the snapshot {} on {}", it.tag, node.address))
        });
        if !truncated.is_empty() {
            jmx.rewrite_saved_caches().await?;
            handle
                .log
                .erased(format!("the saved key cache on {}", node.address));
        }
        Ok(())
    };
    let work = join_all(handle.jmx().into_iter().map(on_node));
    if truncated.is_empty() {
        _ = tokio::time::timeout(std::time::Duration::from_secs(8), work).await;
        return Ok(());
    }
    for answer in work.await {
        answer.map_err(|error| {
            Failure::transient(
                format!("the tables are masked, but snapshots of their unmasked rows are not erased: {error}"),
                "the daemon keeps trying, and so does the next run",
            )
        })?;
    }
    Ok(())
}
