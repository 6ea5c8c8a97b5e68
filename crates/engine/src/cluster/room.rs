//! Whether the nodes have room for a run: on their disks, and for the change data that refilling a table makes.

use std::net::UdpSocket;

use cassmask_cassandra::cql::{CqlError, Node, Settings, figures::Figure};
use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema},
    text::grouped,
};

use super::ClusterHandle;
use crate::failure::{During, Failure};

/// The table's own files, which TRUNCATE keeps as a snapshot; staging; and the refilled table.
pub const PEAK_TIMES_SIZE: u64 = 3;

/// Why a node has no more room than this many bytes.
struct Free {
    bytes: u64,
    bound: &'static str,
}

fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", grouped(bytes.div_ceil(1 << 20)))
}

/// Refusals for the nodes that are known to lack the disk for masking these tables in place.
pub async fn check_disks(
    handle: &ClusterHandle,
    tables: &[&TableName],
    keeps_snapshots: bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();

    for (node, settings) in handle
        .cluster
        .reachable_nodes()
        .iter()
        .zip(&handle.settings)
    {
        let Some(free) = free_space(handle, node, settings).await else {
            continue;
        };

        let mut sizes = Vec::new();
        for table in tables {
            sizes.push(
                handle
                    .figure(node, table, Figure::DiskBytes)
                    .await
                    .ok()
                    .flatten()
                    .unwrap_or(0),
            );
        }
        let largest = sizes.iter().copied().max().unwrap_or(0);
        let refilled = if keeps_snapshots {
            sizes.iter().sum()
        } else {
            largest
        };
        let needed = largest + refilled;

        if needed > free.bytes {
            let message = format!(
                "node {} has {} left {}, and the run needs {}: a table takes {PEAK_TIMES_SIZE} times its size for a while",
                node.address,
                mebibytes(free.bytes),
                free.bound,
                mebibytes(needed)
            );
            findings.push(
                Finding::error(message)
                    .hint("make room there; `nodetool listsnapshots` may show some"),
            );
        }
    }
    findings
}

/// Cassandra shows no free space. It follows from the guardrail on disk usage, or from the disk if that is our own.
async fn free_space(handle: &ClusterHandle, node: &Node, settings: &Settings) -> Option<Free> {
    let on_disk = free_on_own_disk(node, settings).map(|bytes| Free {
        bytes,
        bound: "on its disk",
    });
    let under_guardrail = free_under_guardrail(handle, node, settings)
        .await
        .map(|bytes| Free {
            bytes,
            bound: "under data_disk_usage_percentage_fail_threshold",
        });
    on_disk
        .into_iter()
        .chain(under_guardrail)
        .min_by_key(|free| free.bytes)
}

fn free_on_own_disk(node: &Node, settings: &Settings) -> Option<u64> {
    // Only an address of this machine can be bound.
    UdpSocket::bind((node.address, 0)).ok()?;

    let folders = settings
        .text("data_file_directories")?
        .trim_matches(['[', ']'])
        .split(',');
    let mut by_disk = std::collections::BTreeMap::new();
    for folder in folders {
        let disk = rustix::fs::statvfs(folder.trim().trim_matches('"')).ok()?;
        by_disk.insert(disk.f_fsid, disk.f_bavail.saturating_mul(disk.f_frsize));
    }
    Some(by_disk.values().sum())
}

async fn free_under_guardrail(
    handle: &ClusterHandle,
    node: &Node,
    settings: &Settings,
) -> Option<u64> {
    let percent = settings
        .count("data_disk_usage_percentage_fail_threshold")
        .filter(|_| handle.is_guarded)?;
    let allowed = settings.bytes("data_disk_usage_max_disk_size")? / 100 * percent;
    let used = handle.cluster.disk_bytes(node).await.ok()?;
    Some((allowed as u64).saturating_sub(used))
}

fn captures_changes(handle: &ClusterHandle, schema: &TableSchema) -> bool {
    schema.cdc && !handle.is_off("cdc_enabled") && !handle.is_off("cdc_block_writes")
}

/// A node refuses every write to a table with CDC while its space for change data is full.
pub async fn confirm_cdc_takes_writes(
    handle: &ClusterHandle,
    schema: &TableSchema,
) -> Result<(), Failure> {
    if !captures_changes(handle, schema) {
        return Ok(());
    }
    match handle.cluster.try_write(schema).await {
        Err(CqlError::ReplicaFailed) => Err(Failure::transient(
            format!(
                "a node refuses writes to {}, which has CDC: its cdc_total_space is full",
                schema.name
            ),
            &format!(
                "let the consumer empty cdc_raw, or run ALTER TABLE {} WITH cdc = false",
                schema.name
            ),
        )),
        answer => answer.during("write to", &schema.name),
    }
}

/// `bytes` are those of the staged rows, which the nodes share.
pub fn confirm_cdc_can_hold(
    handle: &ClusterHandle,
    schema: &TableSchema,
    bytes: u64,
) -> Result<(), Failure> {
    let space: u64 = handle
        .settings
        .iter()
        .filter_map(|it| it.bytes("cdc_total_space"))
        .map(|it| it as u64)
        .sum();
    if !captures_changes(handle, schema) || space == 0 || bytes <= space {
        return Ok(());
    }
    Err(Failure::permanent(
        format!(
            "refilling {} makes {} of change data, more than cdc_total_space holds",
            schema.name,
            mebibytes(bytes)
        ),
        format!(
            "raise cdc_total_space, or run ALTER TABLE {} WITH cdc = false",
            schema.name
        ),
    ))
}
