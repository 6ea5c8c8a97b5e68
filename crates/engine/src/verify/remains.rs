//! Names the places where originals may outlast a run, each only where it applies.

use cassmask_cassandra::cql::{CqlError, Node, Settings};
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    text::{count, list},
};
use futures::future::join_all;

use super::snapshots::name_snapshots;
use crate::{
    cluster::ClusterHandle,
    run::{log::RunLog, report::Outcome, verdict::is_touched},
};

const MOST_TABLES_SHOWN: usize = 5;

/// This never fails, since the tables are masked by now. What cannot be seen is named as such.
pub async fn name_all(handle: &ClusterHandle) {
    let keyspaces = read_keyspaces(handle).await;
    let mut tables: Vec<&TableSchema> = Vec::new();
    for keyspace in &keyspaces {
        for table in keyspace.user_tables() {
            tables.push(table);
        }
    }
    let mut masked = tables.clone();
    masked.retain(|table| held_originals(&handle.log, &table.name));

    name_snapshots(handle, &keyspaces, &masked).await;

    let is_in_place = handle.log.read(|record| record.run.source.is_none());
    if is_in_place && handle.log.read(is_touched) {
        for table in &tables {
            erase_dropped_columns(handle, table).await;
        }
    }

    if masked.is_empty() {
        return;
    }
    name_incremental_backups(handle).await;
    name_change_data(handle).await;
    name_hints(handle).await;
    name_paxos_state(handle, &masked).await;

    let places = "the servers' logs, batchlog and top-partition statistics, \
        archived commit logs, and freed disk blocks";
    handle.log.may_remain(places.into());
}

/// The schemas of the run's keyspaces, as far as they can be read.
async fn read_keyspaces(handle: &ClusterHandle) -> Vec<KeyspaceSchema> {
    let mut keyspaces = Vec::new();
    for name in handle.log.read(|record| record.keyspaces.clone()) {
        let request = |_| handle.cluster.keyspace(&name);
        if let Ok(Some(keyspace)) = handle.retry().run("the schema", request).await {
            keyspaces.push(keyspace);
        }
    }
    keyspaces
}

fn held_originals(log: &RunLog, table: &TableName) -> bool {
    let is_copy = log.read(|record| record.run.source.is_some());
    if is_copy {
        // A target held originals only where the copy replaced rows that no copy had written.
        log.read(|record| record.overwritten.contains(table))
    } else {
        log.outcome(table) != Outcome::Kept
    }
}

/// A dropped column's cells stay in the files of a kept table, since the run does not rewrite it.
async fn erase_dropped_columns(handle: &ClusterHandle, schema: &TableSchema) {
    if handle.log.outcome(&schema.name) != Outcome::Kept || schema.dropped.is_empty() {
        return;
    }

    let rewrites = handle
        .jmx()
        .into_iter()
        .map(|(_, jmx)| jmx.rewrite_files(&schema.name));
    let answers = join_all(rewrites).await;

    let columns = list(schema.dropped.iter().map(|(column, _)| name::show(column)));
    let place = format!(
        "cells of the dropped columns {columns} in the files of {}",
        schema.name
    );
    if !answers.is_empty() && answers.iter().all(Result::is_ok) {
        handle.log.erased(format!("the {place}"));
    } else {
        let TableName { keyspace, table } = &schema.name;
        handle.log.may_remain(format!(
            "{place}; `nodetool upgradesstables -a -- {keyspace} {table}` removes them"
        ));
    }
}

async fn name_incremental_backups(handle: &ClusterHandle) {
    let questions = handle
        .jmx()
        .into_iter()
        .map(|(_, jmx)| jmx.has_incremental_backups());
    let answers = join_all(questions).await;
    let is_on_by_jmx = answers.iter().any(|answer| matches!(answer, Ok(true)));

    let has_them_on = |settings: &Settings| settings.flag("incremental_backups") == Some(true);
    let is_on_by_settings = handle.settings.iter().any(has_them_on);

    if is_on_by_jmx || is_on_by_settings {
        let message =
            "incremental backups are on, so each table's backups/ folder holds unmasked rows";
        let warning = Finding::warning(message).hint("delete those files on every node");
        handle.log.may_remain(message.into());
        handle.log.add_findings([warning]);
    }
}

/// A commit log segment holds the writes of all tables, and is kept whole if one of them has CDC.
async fn name_change_data(handle: &ClusterHandle) {
    if handle.is_off("cdc_enabled") {
        return;
    }

    let cause = match handle.cluster.cdc_tables().await {
        Ok(tables) if tables.is_empty() => return,
        Ok(tables) => {
            let shown = list(tables.iter().take(MOST_TABLES_SHOWN));
            format!("CDC is on for {shown}")
        }
        Err(error) => format!("it is not known whether a table has CDC: {error}"),
    };
    handle.log.may_remain(format!(
        "commit log segments in cdc_raw, until their consumer deletes them: {cause}"
    ));
}

async fn name_hints(handle: &ClusterHandle) {
    let place = match handle.cluster.pending_hints().await {
        Some(0) => return,
        Some(files) => {
            let files = count(files, "file");
            format!("{files} of pending hints, until they are delivered")
        }
        // A single node has nobody to keep hints for.
        None if handle.cluster.nodes().len() == 1 => return,
        None => {
            let grant = handle.cluster.grant("SELECT", "system_views.pending_hints");
            format!("pending hints, if there are any; to know, {grant}")
        }
    };
    handle.log.may_remain(place);
}

/// Neither TRUNCATE nor any client can clear a table's Paxos state.
async fn name_paxos_state(handle: &ClusterHandle, masked: &[&TableSchema]) {
    let place = match tables_with_paxos_state(handle, masked).await {
        Ok(tables) if tables.is_empty() => return,
        Ok(tables) => format!(
            "system.paxos, which keeps keys and values of lightweight transactions on {} \
             until they expire",
            list(tables)
        ),
        Err(_) => {
            let grant = handle.cluster.grant("SELECT", "system.paxos");
            format!("system.paxos, if lightweight transactions were used; to know, {grant}")
        }
    };
    handle.log.may_remain(place);
}

async fn tables_with_paxos_state(
    handle: &ClusterHandle,
    tables: &[&TableSchema],
) -> Result<Vec<TableName>, CqlError> {
    let nodes: Vec<Node> = handle.cluster.reachable_nodes();

    let mut holders = Vec::new();
    for table in tables {
        let questions = nodes
            .iter()
            .map(|node| handle.cluster.has_paxos_state(node, table.id));
        let answers = join_all(questions).await;

        let answers: Vec<bool> = answers.into_iter().collect::<Result<_, _>>()?;
        if answers.contains(&true) {
            holders.push(table.name.clone());
        }
    }
    Ok(holders)
}
