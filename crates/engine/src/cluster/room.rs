//! Checks that the nodes have room for a run, on their disks and for its change data.

use std::{collections::BTreeMap, net::UdpSocket};

use cassmask_cassandra::cql::{CqlError, Node, Settings, figures::Figure};
use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema},
    text::grouped,
};
use rustix::fs::statvfs;

use super::handle::ClusterHandle;
use crate::failure::{During, Failure};

/// At its peak a table is on disk as TRUNCATE's snapshot, as staging, and as the refilled table.
pub const PEAK_TIMES_SIZE: u64 = 3;

struct FreeSpace {
    bytes: u64,
    /// What limits the space, in words that follow "left" in a message.
    bound: &'static str,
}

/// Gives an error for each node that is known to lack the disk for masking these tables in place.
pub async fn check_disks(
    handle: &ClusterHandle,
    tables: &[&TableName],
    keeps_snapshots: bool,
) -> Vec<Finding> {
    let nodes = handle.cluster.reachable_nodes();

    let mut findings = Vec::new();
    for (node, settings) in nodes.iter().zip(&handle.settings) {
        let Some(free) = free_space(handle, node, settings).await else {
            continue;
        };

        let needed = needed_bytes(handle, node, tables, keeps_snapshots).await;
        if needed > free.bytes {
            findings.push(lack_of_space(node, &free, needed));
        }
    }
    findings
}

/// The size of the table's files on one node, or 0 if the node does not say.
pub async fn table_bytes(handle: &ClusterHandle, node: &Node, table: &TableName) -> u64 {
    let answer = handle.figure(node, table, Figure::DiskBytes).await;
    answer.ok().flatten().unwrap_or(0)
}

/// The space that a run needs on one node, beyond what the tables take now.
async fn needed_bytes(
    handle: &ClusterHandle,
    node: &Node,
    tables: &[&TableName],
    keeps_snapshots: bool,
) -> u64 {
    let mut largest = 0;
    let mut total = 0;
    for table in tables {
        let size = table_bytes(handle, node, table).await;
        largest = largest.max(size);
        total += size;
    }

    // Staging is dropped after each table, and so is its snapshot unless the job keeps them.
    let staging = largest;
    let refilled = if keeps_snapshots { total } else { largest };
    staging + refilled
}

fn lack_of_space(node: &Node, free: &FreeSpace, needed: u64) -> Finding {
    let message = format!(
        "node {} has {} left {}, and the run needs {}: \
         a table takes {PEAK_TIMES_SIZE} times its size for a while",
        node.address,
        mebibytes(free.bytes),
        free.bound,
        mebibytes(needed)
    );
    Finding::error(message).hint("make room there; `nodetool listsnapshots` may show some")
}

fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", grouped(bytes.div_ceil(1 << 20)))
}

/// Cassandra does not show its free space, so we go by our own disk or by the guardrail.
async fn free_space(handle: &ClusterHandle, node: &Node, settings: &Settings) -> Option<FreeSpace> {
    let mut bounds = Vec::new();

    if let Some(bytes) = free_on_local_disk(node, settings) {
        let bound = "on its disk";
        bounds.push(FreeSpace { bytes, bound });
    }
    if let Some(bytes) = free_under_guardrail(handle, node, settings).await {
        let bound = "under data_disk_usage_percentage_fail_threshold";
        bounds.push(FreeSpace { bytes, bound });
    }

    bounds.into_iter().min_by_key(|free| free.bytes)
}

/// Returns nothing unless the node runs on the daemon's machine.
fn free_on_local_disk(node: &Node, settings: &Settings) -> Option<u64> {
    // Only an address of this machine can be bound.
    UdpSocket::bind((node.address, 0)).ok()?;

    let folders = settings.text("data_file_directories")?;
    let mut free_by_disk = BTreeMap::new();
    for folder in folders.trim_matches(['[', ']']).split(',') {
        let disk = statvfs(folder.trim().trim_matches('"')).ok()?;
        free_by_disk.insert(disk.f_fsid, disk.f_bavail.saturating_mul(disk.f_frsize));
    }
    Some(free_by_disk.values().sum())
}

async fn free_under_guardrail(
    handle: &ClusterHandle,
    node: &Node,
    settings: &Settings,
) -> Option<u64> {
    if !handle.is_guarded {
        return None;
    }

    let percent = settings.count("data_disk_usage_percentage_fail_threshold")?;
    let disk_size = settings.bytes("data_disk_usage_max_disk_size")?;
    let allowed = (disk_size / 100 * percent) as u64;

    let used = handle.cluster.disk_bytes(node).await.ok()?;
    Some(allowed.saturating_sub(used))
}

/// Whether the nodes may refuse writes to the table once their space for change data is full.
fn cdc_may_block_writes(handle: &ClusterHandle, schema: &TableSchema) -> bool {
    schema.cdc && !handle.is_off("cdc_enabled") && !handle.is_off("cdc_block_writes")
}

/// Fails if a node's space for change data is full already.
pub async fn confirm_cdc_takes_writes(
    handle: &ClusterHandle,
    schema: &TableSchema,
) -> Result<(), Failure> {
    if !cdc_may_block_writes(handle, schema) {
        return Ok(());
    }
    let table = &schema.name;

    match handle.cluster.try_write(schema).await {
        Err(CqlError::ReplicaFailed) => Err(Failure::transient(
            format!("a node refuses writes to {table}, which has CDC: its cdc_total_space is full"),
            &format!("let the consumer empty cdc_raw, or run ALTER TABLE {table} WITH cdc = false"),
        )),
        answer => answer.during("write to", table),
    }
}

/// Fails if the nodes together have less space for change data than the staged rows take.
pub fn confirm_cdc_can_hold(
    handle: &ClusterHandle,
    schema: &TableSchema,
    staged_bytes: u64,
) -> Result<(), Failure> {
    let space: u64 = handle
        .settings
        .iter()
        .filter_map(|settings| settings.bytes("cdc_total_space"))
        .map(|bytes| bytes as u64)
        .sum();
    let is_known_too_small = space > 0 && staged_bytes > space;
    if !is_known_too_small || !cdc_may_block_writes(handle, schema) {
        return Ok(());
    }

    let table = &schema.name;
    let size = mebibytes(staged_bytes);
    Err(Failure::permanent(
        format!("refilling {table} makes {size} of change data, more than cdc_total_space holds"),
        format!("raise cdc_total_space, or run ALTER TABLE {table} WITH cdc = false"),
    ))
}
