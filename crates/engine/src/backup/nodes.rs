//! Tells from the nodes' own `system` tables whether the snapshots of all nodes were given.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::{
    Finding,
    cql::{CqlType, Value},
    row::Cell,
    text::{count, list},
};
use cassmask_sstable::InputFile;

use super::{Backup, system_tables, table_of_folder};
use crate::{failure::Failure, job::BackupSettings, storage::Storage};

const LOCAL: &str =
    "CREATE TABLE system.local (key text PRIMARY KEY, data_center text, host_id uuid)";
const PEERS: &str = "CREATE TABLE system.peers_v2 (
    peer inet, peer_port int, data_center text, host_id uuid, PRIMARY KEY (peer, peer_port))";

/// What one node has stored of itself, and of the other nodes of its datacenter.
struct Datacenter {
    own_id: Vec<u8>,
    /// The address of each other node, by its host id.
    peers: BTreeMap<Vec<u8>, String>,
}

/// One datacenter has every row, so only the nodes in those of the given ones count.
pub fn check(
    backup: &mut Backup,
    settings: &BackupSettings,
    directories: &[Storage],
    given_nodes: usize,
) -> Result<(), Failure> {
    let mut known = BTreeSet::new();
    let mut peers = BTreeMap::new();
    for directory in directories {
        if let Some(datacenter) = read_datacenter(directory, &backup.name)? {
            known.insert(datacenter.own_id);
            peers.extend(datacenter.peers);
        }
    }

    if known.is_empty() {
        let message = format!(
            "no data directory shows its `system` tables, so nothing proves that the cluster has only {}",
            count(given_nodes, "node")
        );
        let hint = "give every node's directory, with its folder `system`";
        backup.warnings.push(Finding::warning(message).hint(hint));
        return Ok(());
    }

    // A directory that does not say whose it is may be any node's.
    peers.retain(|id, _| !known.contains(id));
    let all_nodes = known.len() + peers.len();
    if all_nodes <= given_nodes {
        return Ok(());
    }

    let message = format!(
        "the snapshot is from {given_nodes} of {all_nodes} nodes; no directory was found to be that of {}",
        list(peers.values())
    );
    backup.note_missing(settings, message)
}

/// None if the tables are not there, or were compacted while they were being read.
fn read_datacenter(directory: &Storage, tag: &str) -> Result<Option<Datacenter>, Failure> {
    let local = system_tables::rows(LOCAL, system_files(directory, "local", tag)?);
    let peers = system_tables::rows(PEERS, system_files(directory, "peers_v2", tag)?);
    let (Ok(local), Ok(peer_rows)) = (local, peers) else {
        return Ok(None);
    };
    let Some([_, own_datacenter, Cell::Whole(own_id, _)]) = local.first().map(|row| &row.cells[..])
    else {
        return Ok(None);
    };

    let mut peers = BTreeMap::new();
    for row in &peer_rows {
        if let [address, _, datacenter, Cell::Whole(id, _)] = &row.cells[..]
            && datacenter.has_same_value(own_datacenter)
            && let Ok(address) = Value::decode(&CqlType::Inet, address.whole())
        {
            peers.insert(id.to_vec(), address.text().into_owned());
        }
    }

    let own_id = own_id.to_vec();
    Ok(Some(Datacenter { own_id, peers }))
}

/// The files of the snapshot if it covers the table, and else those that the node is using.
fn system_files(directory: &Storage, table: &str, tag: &str) -> Result<Vec<InputFile>, Failure> {
    let folders = directory.list("system")?.folders;
    let Some(folder) = folders
        .iter()
        .find(|folder| table_of_folder(folder) == table)
    else {
        return Ok(Vec::new());
    };

    let mut path = format!("system/{folder}/snapshots/{tag}");
    let mut files = directory.list(&path)?.files;
    if files.is_empty() {
        path = format!("system/{folder}");
        files = directory.list(&path)?.files;
    }

    let files = files.iter();
    Ok(files
        .map(|file| directory.input(&format!("{path}/{}", file.name), file.bytes))
        .collect())
}
