//! Tells from the nodes' own system tables whether a backup has every node that holds its rows.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::{
    Finding,
    cql::{CqlType, Value, name, nested},
    row::{Cell, Row},
    text::{count, list, printable},
};
use cassmask_sstable::InputFile;

use super::{Backup, refusal, system_tables, table_of_folder};
use crate::{failure::Failure, job::BackupSettings, storage::Storage};

const LOCAL: &str =
    "CREATE TABLE system.local (key text PRIMARY KEY, data_center text, host_id uuid)";
const PEERS: &str = "CREATE TABLE system.peers_v2 (
    peer inet, peer_port int, data_center text, host_id uuid, PRIMARY KEY (peer, peer_port))";
const KEYSPACES: &str = "CREATE TABLE system_schema.keyspaces (
    keyspace_name text PRIMARY KEY, replication frozen<map<text, text>>)";

/// The system tables that `Node::read` wants, in its order.
pub const TABLES: [(&str, &str); 3] = [
    ("system", "local"),
    ("system", "peers_v2"),
    ("system_schema", "keyspaces"),
];

/// What one node has stored of itself and of its cluster.
pub struct Node {
    id: Vec<u8>,
    pub datacenter: String,
    /// The other nodes, by their host ids.
    peers: BTreeMap<Vec<u8>, Peer>,
    /// The options of each keyspace's replication.
    replication: BTreeMap<String, BTreeMap<String, String>>,
}

struct Peer {
    address: String,
    datacenter: String,
}

impl Node {
    /// None if the tables are not there, or were compacted while they were being read.
    pub fn read([local, peers, keyspaces]: [Vec<InputFile>; 3]) -> Option<Self> {
        let local = system_tables::rows(LOCAL, local).ok()?;
        let [_, datacenter, id] = &local.first()?.cells[..] else {
            return None;
        };

        let peers = system_tables::rows(PEERS, peers).ok()?;
        let keyspaces = system_tables::rows(KEYSPACES, keyspaces).unwrap_or_default();
        Some(Self {
            id: id.whole()?.to_vec(),
            datacenter: text_of(datacenter)?,
            peers: peers.iter().filter_map(read_peer).collect(),
            replication: keyspaces.iter().filter_map(read_replication).collect(),
        })
    }

    /// The nodes of some datacenters have every row only of a keyspace that keeps a replica in one of them.
    pub fn check_datacenters(
        &self,
        backup: &mut Backup,
        settings: &BackupSettings,
        given: &BTreeSet<String>,
    ) -> Result<(), Failure> {
        let datacenters = self.peers.values().map(|peer| &peer.datacenter);
        let missing: BTreeSet<&String> =
            datacenters.filter(|name| !given.contains(*name)).collect();
        if missing.is_empty() {
            return Ok(());
        }

        let keyspaces: Vec<String> = backup.keyspaces.keys().cloned().collect();
        for keyspace in keyspaces {
            let replication = self.replication.get(&keyspace);
            let has_replicas = |datacenter: &String| {
                let factor = replication.and_then(|options| options.get(datacenter));
                factor.is_some_and(|factor| factor != "0")
            };
            if !given.iter().any(has_replicas) {
                let message = format!(
                    "the backup lacks the datacenter {}, and nothing shows that {} keeps a replica of every row in {}",
                    list(&missing),
                    name::show(&keyspace),
                    list(given)
                );
                backup.note_missing(settings, printable(&message))?;
            }
        }
        Ok(())
    }
}

fn text_of(cell: &Cell) -> Option<String> {
    Some(String::from_utf8_lossy(cell.whole()?).into_owned())
}

fn read_peer(row: &Row) -> Option<(Vec<u8>, Peer)> {
    let [address, _, datacenter, id] = &row.cells[..] else {
        return None;
    };
    let address = Value::decode(&CqlType::Inet, address.whole()).ok()?;

    let peer = Peer {
        address: address.text().into_owned(),
        datacenter: text_of(datacenter)?,
    };
    Some((id.whole()?.to_vec(), peer))
}

fn read_replication(row: &Row) -> Option<(String, BTreeMap<String, String>)> {
    let [keyspace, replication] = &row.cells[..] else {
        return None;
    };
    let map_of_texts = CqlType::Map(CqlType::Text.into(), CqlType::Text.into());
    let parts = nested::split(&map_of_texts, replication.whole()?).ok()?;

    let text = |part: Option<&[u8]>| String::from_utf8_lossy(part.unwrap_or_default()).into_owned();
    let (pairs, _) = parts.as_chunks();
    let options = pairs.iter().map(|[key, value]| (text(*key), text(*value)));
    Some((text_of(keyspace)?, options.collect()))
}

/// For snapshots, which do not say themselves whose they are.
pub fn check_directories(
    backup: &mut Backup,
    settings: &BackupSettings,
    directories: &[Storage],
    given_nodes: usize,
) -> Result<(), Failure> {
    let mut known = BTreeMap::<Vec<u8>, (Node, &Storage)>::new();
    for directory in directories {
        let Some(node) = read_directory(directory, &backup.name)? else {
            continue;
        };
        if let Some((_, other)) = known.insert(node.id.clone(), (node, directory)) {
            let message = format!(
                "{} and {} are of the same node",
                other.location, directory.location
            );
            return Err(refusal(message, "give each node's data directory once"));
        }
    }

    let nodes = || known.values().map(|(node, _)| node);
    let Some(first) = nodes().next() else {
        let message = format!(
            "no data directory shows the cluster's nodes, so nothing proves that it has only {}",
            count(given_nodes, "node")
        );
        let hint = "take the snapshot of all keyspaces, and give every node's directory with its folder `system`";
        backup.warnings.push(Finding::warning(message).hint(hint));
        return Ok(());
    };

    // A directory that does not say whose it is may be any node's.
    let datacenters: BTreeSet<String> = nodes().map(|node| node.datacenter.clone()).collect();
    let mut unknown: BTreeMap<_, _> = nodes().flat_map(|node| &node.peers).collect();
    unknown.retain(|id, peer| !known.contains_key(*id) && datacenters.contains(&peer.datacenter));

    let all_nodes = known.len() + unknown.len();
    if all_nodes > given_nodes {
        let message = format!(
            "the snapshot is from {given_nodes} of {all_nodes} nodes; no directory was found to be that of {}",
            list(unknown.values().map(|peer| &peer.address))
        );
        backup.note_missing(settings, message)?;
    }
    first.check_datacenters(backup, settings, &datacenters)
}

fn read_directory(directory: &Storage, tag: &str) -> Result<Option<Node>, Failure> {
    let [local, peers, keyspaces] = TABLES.map(|table| system_files(directory, table, tag));
    let peers = peers?;

    // A node may not have flushed its peers yet. Only a snapshot of that table shows that it has none.
    if peers.is_empty() {
        return Ok(None);
    }
    Ok(Node::read([local?, peers, keyspaces?]))
}

/// The files of the snapshot if it covers the table, and else those that the node is using.
fn system_files(
    directory: &Storage,
    (keyspace, table): (&str, &str),
    tag: &str,
) -> Result<Vec<InputFile>, Failure> {
    let folders = directory.list(keyspace)?.folders;
    let Some(folder) = folders
        .iter()
        .find(|folder| table_of_folder(folder) == table)
    else {
        return Ok(Vec::new());
    };

    let mut path = format!("{keyspace}/{folder}/snapshots/{tag}");
    let mut files = directory.list(&path)?.files;
    if files.is_empty() {
        path = format!("{keyspace}/{folder}");
        files = directory.list(&path)?.files;
    }

    let files = files.iter();
    Ok(files
        .map(|file| directory.input(&format!("{path}/{}", file.name), file.bytes))
        .collect())
}
