//! Gets SSTables out of real nodes, and into them.

pub mod direct;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use serde_json::json;

use crate::{
    cluster::{Cluster, with_long_timeouts},
    node::Node,
    process::{self, entries},
    reply::Reply,
    scene::Scene,
    tools::Version,
};

/// These tables show who a node is, and who else there is.
const NODE_TABLES: [&str; 3] = ["system.local", "system.peers_v2", "system_schema.keyspaces"];

/// A 5.0 node that writes `oa`, which one with the default settings does not.
pub fn start_oa_node() -> Cluster {
    Cluster::small(Version::V5, json!({"storage_compatibility_mode": "NONE"}))
}

/// A 5.0 node that writes `da`, the BTI format. Many tests can use it at once.
pub fn shared_bti_node() -> &'static Cluster {
    static BTI: OnceLock<Cluster> = OnceLock::new();

    BTI.get_or_init(|| {
        let settings =
            json!({"storage_compatibility_mode": "NONE", "sstable": {"selected_format": "bti"}});
        Cluster::small(Version::V5, with_long_timeouts(settings))
    })
}

pub fn flush(scene: &Scene<'_>) {
    for node in &scene.cluster.nodes {
        node.flush(&scene.keyspace);
    }
}

/// Rewrites each table of the keyspace as one SSTable, on every node.
pub fn compact(scene: &Scene<'_>) {
    let operation = "forceKeyspaceCompaction(boolean,java.lang.String,[Ljava.lang.String;)";
    for node in &scene.cluster.nodes {
        node.call(
            "StorageService",
            operation,
            json!([false, scene.keyspace, []]),
        );
    }
}

/// A snapshot of one keyspace on every node.
pub struct Snapshot {
    pub tag: String,
    keyspace: String,
    /// Each node's data directory.
    pub data_directories: Vec<PathBuf>,
}

impl Snapshot {
    pub fn take(scene: &Scene<'_>) -> Self {
        let tag = format!("snapshot{}", process::serial());
        for node in &scene.cluster.nodes {
            // A snapshot leaves out the rows of a flush that is under way, as one is whenever another test drops a table.
            // A flush of our own waits for it.
            node.flush(&scene.keyspace);
            let operation = "takeSnapshot(java.lang.String,[Ljava.lang.String;)";
            node.call("StorageService", operation, json!([tag, [scene.keyspace]]));

            for table in NODE_TABLES {
                node.flush_table(table);
            }
            let operation = "takeMultipleTableSnapshot(java.lang.String,[Ljava.lang.String;)";
            node.call("StorageService", operation, json!([tag, NODE_TABLES]));
        }

        let nodes = scene.cluster.nodes.iter();
        Self {
            tag,
            keyspace: scene.keyspace.clone(),
            data_directories: nodes.map(|node| node.folder.join("data")).collect(),
        }
    }

    /// The options by which `cassmask` finds the snapshot.
    pub fn options(&self) -> String {
        let mut options = format!("--name {}", self.tag);
        for directory in &self.data_directories {
            options += &format!(" --from {}", directory.display());
        }
        options
    }

    /// The table's files, of all nodes.
    pub fn files(&self, table: &str) -> Vec<PathBuf> {
        let prefix = format!("{table}-");
        let is_of_table = |folder: &PathBuf| {
            folder
                .file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with(&prefix)
        };

        let keyspaces = self
            .data_directories
            .iter()
            .map(|data| data.join(&self.keyspace));
        let tables = keyspaces
            .flat_map(|keyspace| entries(&keyspace))
            .filter(is_of_table);
        tables
            .flat_map(|table| entries(&table.join("snapshots").join(&self.tag)))
            .collect()
    }
}

/// Copies a folder's SSTables into a table on every node, with extended verification. Each node must own all rows.
///
/// Cassandra 5.0 silently finds no files unless the folder and its parent are named as a table and a keyspace can be.
pub fn import(scene: &Scene<'_>, table: &str, folder: &Path) {
    for node in &scene.cluster.nodes {
        import_on(node, &scene.keyspace, table, folder);
    }
}

/// Moves a folder's SSTables into a table of the first node, with nodetool's default checks.
pub fn nodetool_import(scene: &Scene<'_>, table: &str, folder: &Path) {
    nodetool(
        scene,
        &["import", &scene.keyspace, table, &folder.to_string_lossy()],
    );
}

pub fn nodetool_compact(scene: &Scene<'_>) {
    nodetool(scene, &["compact", &scene.keyspace]);
}

fn nodetool(scene: &Scene<'_>, arguments: &[&str]) {
    let words = scene.cluster.nodes[0].nodetool();
    Reply::of(Command::new(&words[0]).args(&words[1..]).args(arguments)).exits(0);
}

/// Has sstableloader send the rows in a folder `KEYSPACE/TABLE` to the nodes that own them.
pub fn stream(cluster: &Cluster, folder: &Path) {
    let node = &cluster.nodes[0];
    let words = node.sstableloader();

    let mut loader = Command::new(&words[0]);
    loader
        .args(&words[1..])
        .args(["--no-progress", "-d", &node.cql_address()]);
    loader
        .arg("--conf-path")
        .arg(node.folder.join("cassandra.yaml"));
    Reply::of(loader.arg(folder)).exits(0);
}

fn import_on(node: &Node, keyspace: &str, table: &str, folder: &Path) {
    // Reset the level, clear the repair, verify files and tokens, clear caches, verify every row, and copy.
    let operation = format!("importNewSSTables(java.util.Set{})", ",boolean".repeat(7));
    let arguments = json!([[folder], true, true, true, true, true, true, true]);
    let request = json!({"type": "exec", "operation": operation, "arguments": arguments});

    let failed = node.jolokia(
        &format!("db:type=Tables,keyspace={keyspace},table={table}"),
        request,
    );
    assert_eq!(
        failed,
        json!([]),
        "see the log in {}",
        node.folder.display()
    );
}
