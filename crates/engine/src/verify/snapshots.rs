//! Names the snapshots that may still hold originals after a run.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_cassandra::admin::Snapshot;
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    text::{count, list, shell_word},
};

use crate::{
    claims::erase::{Listing, clear_command},
    cluster::ClusterHandle,
    run::report::Outcome,
};

const MOST_TAGS_SHOWN: usize = 5;

/// `masked` are the tables that held originals before the run.
pub async fn name_snapshots(
    handle: &ClusterHandle,
    keyspaces: &[KeyspaceSchema],
    masked: &[&TableSchema],
) {
    match Listing::read(handle).await {
        Ok(listing) if handle.cluster.config.jmx.is_some() => {
            name_listed_snapshots(handle, keyspaces, &listing);
        }
        Ok(_) => name_unseen_snapshots(handle, masked),
        Err(error) => {
            let place = format!("snapshots, which could not be listed: {error}");
            handle.log.may_remain(place);
        }
    }
}

fn name_listed_snapshots(handle: &ClusterHandle, keyspaces: &[KeyspaceSchema], listing: &Listing) {
    let mut tags_by_table = BTreeMap::<&TableName, BTreeSet<&str>>::new();
    for (_, snapshot) in &listing.0 {
        let keyspace = keyspaces
            .iter()
            .find(|keyspace| keyspace.name == snapshot.table.keyspace);

        if let Some(keyspace) = keyspace
            && may_hold_originals(handle, keyspace, snapshot)
        {
            let tags = tags_by_table.entry(&snapshot.table).or_default();
            tags.insert(&snapshot.tag);
        }
    }

    for (table, tags) in tags_by_table {
        name_snapshots_of_table(handle, table, &tags);
    }
}

fn name_snapshots_of_table(handle: &ClusterHandle, table: &TableName, tags: &BTreeSet<&str>) {
    let snapshots = count(tags.len(), "snapshot");
    let shown = list(tags.iter().take(MOST_TAGS_SHOWN));
    let place = format!("{snapshots} of {table} that the run did not erase: {shown}");
    handle.log.may_remain(place);

    let tag = shell_word(tags.first().unwrap_or(&""));
    let keyspace = shell_word(&table.keyspace);
    let message = format!("{snapshots} of {table} may hold unmasked rows: {shown}");
    let hint = format!("on each node, `nodetool clearsnapshot -t {tag} -- {keyspace}` removes one");
    handle
        .log
        .add_findings([Finding::warning(message).hint(hint)]);
}

/// A snapshot holds none if its table is ours, is kept whole, or was masked when it was taken.
fn may_hold_originals(
    handle: &ClusterHandle,
    keyspace: &KeyspaceSchema,
    snapshot: &Snapshot,
) -> bool {
    // The files of an index go by the name `table.index`.
    let name = snapshot.table.table.split('.').next().unwrap_or_default();
    if name::is_our_table(name) {
        return false;
    }
    let Some(table) = keyspace.tables.get(name).or_else(|| keyspace.base_of(name)) else {
        return true;
    };

    let is_kept_whole =
        handle.log.outcome(&table.name) == Outcome::Kept && table.dropped.is_empty();
    let is_of_dropped_table = snapshot.tag.starts_with("dropped-");
    if is_kept_whole && !is_of_dropped_table {
        return false;
    }

    let cluster = &handle.cluster.config.name;
    let receipt = handle.state.receipt(cluster, &table.name).ok().flatten();
    let masked_since = receipt.and_then(|receipt| receipt.masked_since);
    match (snapshot.created_at, masked_since) {
        (Some(created_at), Some(masked_since)) => created_at <= masked_since,
        _ => true,
    }
}

/// Without JMX no snapshot can be listed, so we name those that must or may exist.
fn name_unseen_snapshots(handle: &ClusterHandle, masked: &[&TableSchema]) {
    for table in masked {
        let name = &table.name;
        let was_truncated = matches!(handle.log.outcome(name), Outcome::Masked | Outcome::Emptied);

        if was_truncated && handle.takes_snapshots(table) {
            let command = clear_command(&name.keyspace);
            let place = format!("the snapshot that TRUNCATE wrote of {name}; {command}");
            handle.log.may_remain(place);
        }
    }

    if !masked.is_empty() {
        let place = "earlier snapshots and incremental backups, \
            and partition keys in the saved key cache: without JMX they cannot be seen";
        handle.log.may_remain(place.into());
    }
}
