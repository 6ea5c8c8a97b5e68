//! Removes what a run leaves on the nodes' disks.

use std::collections::BTreeSet;

use cassmask_cassandra::{
    admin::{Jmx, JmxError, Snapshot},
    cql::Node,
};
use cassmask_model::{cql::TableName, text::shell_word};
use futures::future::join_all;

use super::{ROLLBACK_PATIENCE, claim::Claim};
use crate::{cluster::ClusterHandle, failure::Failure, run::report::Step};

/// Every node's snapshots.
pub struct Listing(pub Vec<(Node, Snapshot)>);

impl Listing {
    pub async fn read(handle: &ClusterHandle) -> Result<Self, JmxError> {
        let nodes = handle.jmx();
        let replies = join_all(nodes.iter().map(|(_, jmx)| jmx.snapshots())).await;

        let mut listed = Vec::new();
        for ((node, _), reply) in nodes.iter().zip(replies) {
            for snapshot in reply? {
                listed.push((node.clone(), snapshot));
            }
        }
        Ok(Self(listed))
    }

    /// The table's snapshots, as a manifest stores them.
    pub fn of(&self, table: &TableName) -> BTreeSet<String> {
        self.0
            .iter()
            .filter(|(_, snapshot)| snapshot.table == *table)
            .map(|(node, snapshot)| identity(node, snapshot))
            .collect()
    }
}

/// A tag holds its node's own time, so it means something only together with the node.
fn identity(node: &Node, snapshot: &Snapshot) -> String {
    format!("{} {}", node.id, snapshot.tag)
}

pub fn clear_command(keyspace: &str) -> String {
    let keyspace = shell_word(keyspace);
    format!(
        "on every node, run `nodetool clearsnapshot --all -- {keyspace}`, which removes all \
         snapshots of the keyspace"
    )
}

/// Safe to repeat. After a rollback there is nothing secret to erase, so a failure is ignored.
pub async fn erase(handle: &ClusterHandle, claims: &[&Claim]) -> Result<(), Failure> {
    let _timer = handle.log.step(Step::Erase, None);
    let nodes = handle.jmx();
    let erasures = nodes
        .iter()
        .map(|(node, jmx)| erase_on_node(handle, claims, node, jmx));

    if !has_truncated(claims) {
        let _ignored = tokio::time::timeout(2 * ROLLBACK_PATIENCE, join_all(erasures)).await;
        return Ok(());
    }

    let replies = join_all(erasures).await;
    let Some(error) = replies.into_iter().find_map(Result::err) else {
        return Ok(());
    };
    Err(Failure::transient(
        format!(
            "the tables are masked, but snapshots of their unmasked rows are not erased: {error}"
        ),
        "the daemon keeps trying, and so does the next run",
    ))
}

async fn erase_on_node(
    handle: &ClusterHandle,
    claims: &[&Claim],
    node: &Node,
    jmx: &Jmx<'_>,
) -> Result<(), JmxError> {
    let is_ours = |snapshot: &Snapshot| {
        claims
            .iter()
            .any(|claim| is_from_drop(claim, snapshot) || is_from_truncate(claim, node, snapshot))
    };
    let mut ours = jmx.snapshots().await?;
    ours.retain(is_ours);

    for snapshot in &ours {
        jmx.clear(snapshot).await?;
    }
    if !ours.is_empty() && jmx.snapshots().await?.iter().any(is_ours) {
        let reason = "a snapshot is still there after it was cleared";
        return Err(JmxError::Failed(node.address, reason.into()));
    }
    for snapshot in &ours {
        let erased = format!("the snapshot {} on {}", snapshot.tag, node.address);
        handle.log.erased(erased);
    }

    if has_truncated(claims) {
        jmx.rewrite_saved_caches().await?;
        let erased = format!("the saved key cache on {}", node.address);
        handle.log.erased(erased);
    }
    Ok(())
}

fn has_truncated(claims: &[&Claim]) -> bool {
    claims
        .iter()
        .any(|claim| claim.manifest.has_truncated_table())
}

/// Whether the node took the snapshot when we dropped one of our own tables.
fn is_from_drop(claim: &Claim, snapshot: &Snapshot) -> bool {
    let is_of_our_table = snapshot.table == claim.staging() || snapshot.table == claim.scratch();
    is_of_our_table && snapshot.tag.starts_with("dropped-")
}

/// Whether the node took the snapshot for this run's TRUNCATE, and the snapshot may go.
fn is_from_truncate(claim: &Claim, node: &Node, snapshot: &Snapshot) -> bool {
    let manifest = &claim.manifest;
    // A copy drops a table that cannot be altered to follow its source.
    let is_automatic = snapshot.tag.starts_with("truncated-")
        || (manifest.copies && snapshot.tag.starts_with("dropped-"));
    if snapshot.table != claim.name || !is_automatic {
        return false;
    }
    if !manifest.has_truncated_table() || manifest.has_lost_write {
        return false;
    }
    let Some(before) = &manifest.snapshots_before else {
        return false;
    };

    let is_earlier = before.contains(&identity(node, snapshot));
    let verified_at = manifest.verified_at.get(&node.id);
    let is_later = verified_at.is_some_and(|time| snapshot.time_in_tag() > Some(*time));
    !is_earlier && !is_later
}
