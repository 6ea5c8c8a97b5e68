//! Removes what a run leaves on the nodes' disks, and names what it cannot.

use std::collections::BTreeSet;

use cassmask_core::{cql::TableName, manifest::Phase};
use cassmask_schemas::{
    Finding,
    run::Step,
    text::{count, list, shell_word},
};
use futures::future::join_all;

use super::{claim::Claim, failure::Failure, site::Site};
use crate::{
    cassandra::Node,
    jmx::{Jmx, JmxError, Snapshot},
};

/// Every node's snapshots.
pub struct Listing(Vec<(Node, Snapshot)>);

/// Tags hold each node's own time, so they mean something only together with the node.
fn identity(node: &Node, snapshot: &Snapshot) -> String {
    format!("{} {}", node.id, snapshot.tag)
}

impl Listing {
    pub async fn read(site: &Site) -> Result<Self, JmxError> {
        let read = async |(node, jmx): (Node, Jmx<'_>)| {
            Ok(jmx.snapshots().await?.into_iter().map(move |snapshot| (node.clone(), snapshot)))
        };
        let lists: Result<Vec<_>, JmxError> = join_all(site.jmx().into_iter().map(read)).await.into_iter().collect();
        Ok(Self(lists?.into_iter().flatten().collect()))
    }

    pub fn of(&self, table: &TableName) -> BTreeSet<String> {
        self.0.iter().filter(|(_, it)| it.table == *table).map(|(node, snapshot)| identity(node, snapshot)).collect()
    }
}

pub fn clear_command(keyspace: &str) -> String {
    format!(
        "on every node, run `nodetool clearsnapshot --all -- {}`, which removes all snapshots of the keyspace",
        shell_word(keyspace)
    )
}

/// Safe to repeat. After a mere rollback it is only tidiness, so its failure is none of the run's.
pub async fn erase(site: &Site, claims: &[&mut Claim]) -> Result<(), Failure> {
    let _timer = site.journal.step(Step::Erase, None);
    let truncated: Vec<&Claim> =
        claims.iter().map(|it| &**it).filter(|it| it.manifest.phase == Phase::Verified || it.manifest.copies).collect();
    let is_ours = |node: &Node, snapshot: &Snapshot| {
        let is_staging = |claim: &&mut Claim| [claim.staging(), claim.scratch()].contains(&snapshot.table);
        let is_new = |claim: &&Claim| {
            let is_later = claim.manifest.verified_at.get(&node.id).is_some_and(|at| snapshot.taken_at() > Some(*at));
            claim.name == snapshot.table
                && !is_later
                && claim.manifest.snapshots_before.as_ref().is_some_and(|it| !it.contains(&identity(node, snapshot)))
        };
        (snapshot.tag.starts_with("dropped-") && claims.iter().any(is_staging))
            || (snapshot.tag.starts_with("truncated-") && truncated.iter().any(is_new))
    };
    let on_node = async |(node, jmx): (Node, Jmx<'_>)| {
        let (ours, others): (Vec<_>, Vec<_>) = jmx.snapshots().await?.into_iter().partition(|it| is_ours(&node, it));
        for snapshot in &ours {
            jmx.clear(snapshot).await?;
        }
        if !ours.is_empty() && jmx.snapshots().await?.iter().any(|it| is_ours(&node, it)) {
            return Err(JmxError::Failed(node.address, "a snapshot is still there after it was cleared".into()));
        }
        ours.iter().for_each(|it| site.journal.erased(format!("the snapshot {} on {}", it.tag, node.address)));
        if !truncated.is_empty() {
            jmx.rewrite_saved_caches().await?;
            site.journal.erased(format!("the saved key cache on {}", node.address));
        }
        Ok(others)
    };
    let work = join_all(site.jmx().into_iter().map(on_node));
    if truncated.is_empty() {
        _ = tokio::time::timeout(std::time::Duration::from_secs(8), work).await;
        return Ok(());
    }
    let others = work.await.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| {
        Failure::passing(
            format!("the tables are masked, but snapshots of their unmasked rows are not erased: {error}"),
            "the daemon keeps trying, and so does the next run",
        )
    })?;
    for claim in truncated.iter().filter(|claim| !claim.manifest.copies || claim.manifest.snapshots_before.is_some()) {
        let tags: BTreeSet<&str> =
            others.iter().flatten().filter(|it| it.table == claim.name).map(|it| it.tag.as_str()).collect();
        let may_have_own = claim.manifest.snapshots_before.is_none()
            && site.cluster.config.jmx.is_none()
            && !site.is_off("auto_snapshot");
        if !tags.is_empty() {
            let (number, some) = (count(tags.len(), "snapshot"), list(tags.iter().take(5)));
            site.journal.may_remain(format!("{number} of {} that the run did not erase: {some}", claim.name));
            let hint = format!(
                "on each node, `nodetool clearsnapshot -t TAG -- {}` removes one",
                shell_word(&claim.name.keyspace)
            );
            site.journal.found([Finding::warning(format!(
                "{number} of {} may hold unmasked rows: {some}",
                claim.name
            ))
            .hint(hint)]);
        } else if may_have_own && claim.plan.as_ref().is_none_or(|plan| plan.schema.auto_snapshot) {
            site.journal.may_remain(format!(
                "the snapshot that TRUNCATE wrote of {}; {}",
                claim.name,
                clear_command(&claim.name.keyspace)
            ));
        }
    }
    Ok(())
}

/// Places that a run does not reach.
pub async fn name_the_rest(site: &Site) {
    let journal = &site.journal;
    let mut backups = site.settings.iter().any(|it| it.flag("incremental_backups") == Some(true));
    for answer in join_all(site.jmx().into_iter().map(|(_, jmx)| jmx.has_incremental_backups())).await {
        backups |= answer.unwrap_or(false);
    }
    if backups {
        let message = "incremental backups are on, so each table's backups/ folder holds unmasked rows";
        journal.may_remain(message.into());
        journal.found([Finding::warning(message).hint("delete those files on every node")]);
    }
    if site.cluster.config.jmx.is_none() {
        journal.may_remain("earlier snapshots and incremental backups, and partition keys in the saved key cache: without JMX they cannot be seen".into());
    }
    match site.cluster.pending_hints().await {
        Some(0) => {}
        Some(files) => {
            journal.may_remain(format!("{} of pending hints, until they are delivered", count(files, "file")))
        }
        None if site.cluster.nodes().len() == 1 => {}
        None => journal
            .may_remain("pending hints, if there are any: the role may not read system_views.pending_hints".into()),
    }
    journal.may_remain(
        "Paxos state (system.paxos), if lightweight transactions were used: it keeps keys and values until it expires"
            .into(),
    );
    journal.may_remain(
        "the servers' logs, batchlog and top-partition statistics, archived commit logs, and freed disk blocks".into(),
    );
}
