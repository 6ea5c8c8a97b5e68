//! Names the places where originals may outlast a run, each only where it applies.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_cassandra::{admin::Snapshot, cql::Node};
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    text::{count, list, shell_word},
};
use futures::future::join_all;

use crate::{
    claims::erase::{Listing, clear_command},
    cluster::ClusterHandle,
    run::{report::Outcome, verdict::is_touched},
};

/// Never fails, since the tables are masked by now. What cannot be seen is named as such.
pub async fn name_all(handle: &ClusterHandle) {
    let mut keyspaces = Vec::new();
    for keyspace in handle.log.read(|record| record.keyspaces.clone()) {
        keyspaces.extend(
            handle
                .retry()
                .run("the schema", |_| handle.cluster.keyspace(&keyspace))
                .await
                .ok()
                .flatten(),
        );
    }
    let tables: Vec<&TableSchema> = keyspaces
        .iter()
        .flat_map(KeyspaceSchema::user_tables)
        .map(|it| &**it)
        .collect();

    // A copy's target has held originals only where the copy replaced rows that were not its own.
    let (is_copy, overwritten) = handle
        .log
        .read(|record| (record.run.source.is_some(), record.overwritten.clone()));
    let held_originals = |table: &&TableSchema| match is_copy {
        true => overwritten.contains(&table.name),
        false => handle.log.outcome(&table.name) != Outcome::Kept,
    };
    let masked: Vec<&TableSchema> = tables.iter().copied().filter(held_originals).collect();

    name_snapshots(handle, &keyspaces, &masked).await;
    if !is_copy {
        erase_dropped_columns(handle, &tables).await;
    }
    if masked.is_empty() {
        return;
    }

    name_incremental_backups(handle).await;
    name_change_data(handle).await;
    name_hints(handle).await;
    name_paxos_state(handle, &masked).await;
    handle.log.may_remain(
        "the servers' logs, batchlog and top-partition statistics, archived commit logs, and freed disk blocks".into(),
    );
}

async fn name_snapshots(
    handle: &ClusterHandle,
    keyspaces: &[KeyspaceSchema],
    masked: &[&TableSchema],
) {
    let listing = match Listing::read(handle).await {
        Ok(listing) if handle.cluster.config.jmx.is_some() => listing,
        Ok(_) => return name_unseen_snapshots(handle, masked),
        Err(error) => {
            return handle
                .log
                .may_remain(format!("snapshots, which could not be listed: {error}"));
        }
    };

    let mut tags = BTreeMap::<&TableName, BTreeSet<&str>>::new();
    for (_, snapshot) in &listing.0 {
        let keyspace = keyspaces
            .iter()
            .find(|keyspace| keyspace.name == snapshot.table.keyspace);
        if keyspace.is_some_and(|keyspace| may_hold_originals(handle, keyspace, snapshot)) {
            tags.entry(&snapshot.table)
                .or_default()
                .insert(&snapshot.tag);
        }
    }

    for (table, tags) in tags {
        let number = count(tags.len(), "snapshot");
        let some = list(tags.iter().take(5));
        let first = shell_word(tags.first().unwrap_or(&""));
        let hint = format!(
            "on each node, `nodetool clearsnapshot -t {first} -- {}` removes one",
            shell_word(&table.keyspace)
        );

        handle.log.may_remain(format!(
            "{number} of {table} that the run did not erase: {some}"
        ));
        handle.log.found([Finding::warning(format!(
            "{number} of {table} may hold unmasked rows: {some}"
        ))
        .hint(hint)]);
    }
}

/// It does not if it is of our own tables, of one that is kept whole, or from a time when its table was masked.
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

    let is_earlier_table = snapshot.tag.starts_with("dropped-");
    if handle.log.outcome(&table.name) == Outcome::Kept
        && !is_earlier_table
        && table.dropped.is_empty()
    {
        return false;
    }
    let receipt = handle
        .state
        .receipt(&handle.cluster.config.name, &table.name)
        .ok()
        .flatten();
    let masked_since = receipt.and_then(|receipt| receipt.masked_since);
    snapshot
        .created_at
        .zip(masked_since)
        .is_none_or(|(created_at, masked_since)| created_at <= masked_since)
}

fn name_unseen_snapshots(handle: &ClusterHandle, masked: &[&TableSchema]) {
    let was_truncated = |table: &TableSchema| {
        matches!(
            handle.log.outcome(&table.name),
            Outcome::Masked | Outcome::Emptied
        )
    };
    for table in masked
        .iter()
        .filter(|table| was_truncated(table) && handle.takes_snapshots(table))
    {
        let command = clear_command(&table.name.keyspace);
        handle.log.may_remain(format!(
            "the snapshot that TRUNCATE wrote of {}; {command}",
            table.name
        ));
    }
    if !masked.is_empty() {
        handle.log.may_remain(
            "earlier snapshots and incremental backups, and partition keys in the saved key cache: without JMX they cannot be seen".into(),
        );
    }
}

/// The cells of a dropped column stay in a table's files until those are written anew, as a kept table's never are.
async fn erase_dropped_columns(handle: &ClusterHandle, tables: &[&TableSchema]) {
    let has_dropped = |table: &&&TableSchema| {
        handle.log.outcome(&table.name) == Outcome::Kept && !table.dropped.is_empty()
    };
    let has_masked = handle.log.read(is_touched);

    for table in tables.iter().filter(has_dropped).filter(|_| has_masked) {
        let columns = list(table.dropped.iter().map(|(column, _)| name::show(column)));
        let place = format!(
            "cells of the dropped columns {columns} in the files of {}",
            table.name
        );

        let answers = join_all(
            handle
                .jmx()
                .into_iter()
                .map(|(_, jmx)| jmx.rewrite_files(&table.name)),
        )
        .await;
        if !answers.is_empty() && answers.iter().all(Result::is_ok) {
            handle.log.erased(format!("the {place}"));
        } else {
            let TableName { keyspace, table } = &table.name;
            handle.log.may_remain(format!(
                "{place}; `nodetool upgradesstables -a -- {keyspace} {table}` removes them"
            ));
        }
    }
}

async fn name_incremental_backups(handle: &ClusterHandle) {
    let by_jmx = join_all(
        handle
            .jmx()
            .into_iter()
            .map(|(_, jmx)| jmx.has_incremental_backups()),
    )
    .await;
    let by_settings = handle
        .settings
        .iter()
        .any(|it| it.flag("incremental_backups") == Some(true));

    if by_settings || by_jmx.into_iter().any(|answer| answer.unwrap_or(false)) {
        let message =
            "incremental backups are on, so each table's backups/ folder holds unmasked rows";
        handle.log.may_remain(message.into());
        handle
            .log
            .found([Finding::warning(message).hint("delete those files on every node")]);
    }
}

/// A segment of the commit log holds the writes of all tables, and is kept whole if one of them has CDC.
async fn name_change_data(handle: &ClusterHandle) {
    if handle.is_off("cdc_enabled") {
        return;
    }
    let cause = match handle.cluster.cdc_tables().await {
        Ok(tables) if tables.is_empty() => return,
        Ok(tables) => format!("CDC is on for {}", list(tables.iter().take(5))),
        Err(error) => format!("it is not known whether a table has CDC: {error}"),
    };
    handle.log.may_remain(format!(
        "commit log segments in cdc_raw, until their consumer deletes them: {cause}"
    ));
}

async fn name_hints(handle: &ClusterHandle) {
    let place = match handle.cluster.pending_hints().await {
        Some(0) => return,
        Some(files) => format!(
            "{} of pending hints, until they are delivered",
            count(files, "file")
        ),
        None if handle.cluster.nodes().len() == 1 => return,
        None => format!(
            "pending hints, if there are any; to know, {}",
            handle.cluster.grant("SELECT", "system_views.pending_hints")
        ),
    };
    handle.log.may_remain(place);
}

/// Neither TRUNCATE nor any client can clear it.
async fn name_paxos_state(handle: &ClusterHandle, masked: &[&TableSchema]) {
    let nodes: Vec<Node> = handle.cluster.reachable_nodes();
    let mut holders = Vec::new();

    for table in masked {
        let answers = join_all(
            nodes
                .iter()
                .map(|node| handle.cluster.has_paxos_state(node, table.id)),
        )
        .await;
        let Ok(answers) = answers.into_iter().collect::<Result<Vec<bool>, _>>() else {
            let grant = handle.cluster.grant("SELECT", "system.paxos");
            return handle.log.may_remain(format!(
                "system.paxos, if lightweight transactions were used; to know, {grant}"
            ));
        };
        if answers.contains(&true) {
            holders.push(&table.name);
        }
    }

    if !holders.is_empty() {
        handle.log.may_remain(format!(
            "system.paxos, which keeps keys and values of lightweight transactions on {} until they expire",
            list(holders)
        ));
    }
}
