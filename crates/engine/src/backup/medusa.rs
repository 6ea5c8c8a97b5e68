//! Full and differential backups in a store of Medusa.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use cassmask_model::{
    Finding,
    cql::{
        ColumnKind, TableName,
        script::{ColumnDefinition, DroppedColumn, Script},
    },
    suggest,
    text::{list, printable},
};
use cassmask_sstable::InputFile;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    Backup, damaged, missing_file, missing_keyspace,
    nodes::{self, Node},
    read_json, read_schema, read_text, refusal, system_tables, table_of_folder,
};
use crate::{failure::Failure, job::BackupSettings, storage::Storage};

pub const INDEX: &str = "index/backup_index";

const DROPPED_COLUMNS: &str = "CREATE TABLE system_schema.dropped_columns (
    keyspace_name text, table_name text, column_name text, dropped_time timestamp,
    PRIMARY KEY (keyspace_name, table_name, column_name))";

/// One table in the manifest of one node.
#[derive(Serialize, Deserialize)]
pub struct Section {
    pub keyspace: String,
    /// The table's name and id.
    pub columnfamily: String,
    pub objects: Vec<Object>,
}

#[derive(Serialize, Deserialize)]
pub struct Object {
    /// From the root of the bucket.
    pub path: String,
    pub size: u64,
    #[serde(rename = "MD5", default)]
    pub md5: Option<String>,
}

/// What the index says of one backup.
struct Indexed {
    name: String,
    /// In seconds since 1970.
    started_at: u64,
    started: BTreeSet<String>,
    finished: BTreeSet<String>,
}

pub fn is_store(storage: &Storage) -> Result<bool, Failure> {
    Ok(storage.list("index")?.has_folder("backup_index"))
}

pub fn read(
    store: &Storage,
    settings: &BackupSettings,
    keyspaces: &BTreeSet<String>,
) -> Result<Backup, Failure> {
    let mut backup = Backup::default();
    let indexed = match &settings.name {
        Some(name) => named(store, name)?,
        None => latest_complete(store, &mut backup.warnings)?,
    };
    backup.name.clone_from(&indexed.name);

    let missing = indexed.missing_nodes(store)?;
    let lacks = printable(&format!(
        "the backup `{}` lacks the node {}",
        indexed.name,
        list(&missing)
    ));
    let Some(first_node) = indexed.finished.first() else {
        return Err(refusal(
            lacks,
            "wait for Medusa to finish it, or use another backup",
        ));
    };
    if !missing.is_empty() {
        backup.note_missing(settings, lacks)?;
    }
    read_keyspaces(&mut backup, store, first_node, keyspaces)?;

    let mut drops = Vec::new();
    let mut system_files = BTreeMap::<&String, [Vec<InputFile>; 3]>::new();
    for node in &indexed.finished {
        let manifest = format!("{node}/{}/meta/manifest.json", backup.name);
        for section in read_json::<Vec<Section>>(store, &manifest)? {
            let table = TableName::new(&section.keyspace, table_of_folder(&section.columnfamily));
            let name = (table.keyspace.as_str(), table.table.as_str());

            if let Some(position) = nodes::TABLES.iter().position(|wanted| *wanted == name) {
                let files = files_of(store, node, &backup.name, &section)?;
                system_files.entry(node).or_default()[position].extend(files);
            } else if name == ("system_schema", "dropped_columns") {
                drops.extend(files_of(store, node, &backup.name, &section)?);
            } else if has_table(&backup, &table) {
                let files = files_of(store, node, &backup.name, &section)?;
                backup.files.entry(table).or_default().extend(files);
            }
        }
    }
    add_dropped_columns(&mut backup, drops)?;

    let known: Vec<Node> = system_files.into_values().filter_map(Node::read).collect();
    let datacenters = known.iter().map(|node| node.datacenter.clone()).collect();
    if let Some(node) = known.first() {
        node.check_datacenters(&mut backup, settings, &datacenters)?;
    }
    Ok(backup)
}

fn has_table(backup: &Backup, table: &TableName) -> bool {
    let keyspace = backup.keyspaces.get(&table.keyspace);
    keyspace.is_some_and(|keyspace| keyspace.tables.contains_key(&table.table))
}

fn named(store: &Storage, name: &str) -> Result<Indexed, Failure> {
    let names = store.list(INDEX)?.folders;
    if names.iter().any(|known| known == name) {
        return Indexed::read(store, name);
    }

    let message = format!("{} has no backup `{}`", store.location, printable(name));
    let hint = suggest::hint(name, names.iter().map(String::as_str));
    Err(refusal(message, printable(&hint)))
}

fn latest_complete(store: &Storage, warnings: &mut Vec<Finding>) -> Result<Indexed, Failure> {
    let mut backups = Vec::new();
    for name in store.list(INDEX)?.folders {
        backups.push(Indexed::read(store, &name)?);
    }
    backups.sort_by_key(|backup| backup.started_at);

    let mut incomplete = Vec::new();
    while let Some(backup) = backups.pop() {
        let missing = backup.missing_nodes(store)?;
        if !missing.is_empty() || backup.finished.is_empty() {
            incomplete.push(printable(&format!(
                "`{}` lacks {}",
                backup.name,
                list(missing)
            )));
            continue;
        }

        if !incomplete.is_empty() {
            let name = printable(&backup.name);
            let message = format!(
                "`{name}` is the latest complete backup: {}",
                list(incomplete)
            );
            warnings.push(Finding::warning(message));
        }
        return Ok(backup);
    }

    let message = format!(
        "{} has no complete backup: {}",
        store.location,
        list(incomplete)
    );
    Err(refusal(
        message,
        "wait for Medusa to finish one, or name one and add --partial",
    ))
}

impl Indexed {
    fn read(store: &Storage, name: &str) -> Result<Self, Failure> {
        let mut indexed = Self {
            name: name.to_owned(),
            started_at: 0,
            started: BTreeSet::new(),
            finished: BTreeSet::new(),
        };

        for file in store.list(&format!("{INDEX}/{name}"))?.files {
            if let Some((node, seconds)) = node_and_time(&file.name, "started_") {
                indexed.started.insert(node.to_owned());
                indexed.started_at = indexed.started_at.max(seconds);
            } else if let Some((node, _)) = node_and_time(&file.name, "finished_") {
                indexed.finished.insert(node.to_owned());
            }
        }
        Ok(indexed)
    }

    /// Each node's token map names all the nodes of its datacenter.
    fn missing_nodes(&self, store: &Storage) -> Result<BTreeSet<String>, Failure> {
        let mut expected = BTreeSet::new();
        for node in self.started.union(&self.finished) {
            if expected.insert(node.clone()) {
                let path = format!("{INDEX}/{}/tokenmap_{node}.json", self.name);
                let token_map: BTreeMap<String, IgnoredAny> = read_json(store, &path)?;
                expected.extend(token_map.into_keys());
            }
        }
        Ok(&expected - &self.finished)
    }
}

/// Reads a name such as `started_db1_1700000000.timestamp`.
fn node_and_time<'a>(file: &'a str, prefix: &str) -> Option<(&'a str, u64)> {
    let middle = file.strip_prefix(prefix)?.strip_suffix(".timestamp")?;
    let (node, seconds) = middle.rsplit_once('_')?;
    Some((node, seconds.parse().ok()?))
}

/// Only the wanted keyspaces are parsed, so that nothing in another can stand in the way.
fn read_keyspaces(
    backup: &mut Backup,
    store: &Storage,
    node: &str,
    wanted: &BTreeSet<String>,
) -> Result<(), Failure> {
    const OPENING: &str = "\nCREATE KEYSPACE ";
    let path = format!("{node}/{}/meta/schema.cql", backup.name);
    let text = format!("\n{}", read_text(store, &path)?);

    let mut known = Vec::new();
    let mut script = Script::default();
    for part in text.split(OPENING).skip(1) {
        let (name, _) = part.split_once(" WITH").unwrap_or_default();
        let name = name.trim_start_matches("IF NOT EXISTS ").trim_matches('"');
        known.push(name);
        if wanted.contains(name) {
            read_schema(&mut script, store, &path, &format!("{OPENING}{part}"))?;
        }
    }

    if let Some(missing) = wanted
        .iter()
        .find(|name| !script.keyspaces.contains_key(*name))
    {
        let place = format!("the backup `{}`", printable(&backup.name));
        return Err(missing_keyspace(missing, &place, known.into_iter()));
    }
    backup.keyspaces = script.keyspaces;
    Ok(())
}

/// The files that the manifest lists, each of which must be there with its size.
fn files_of(
    store: &Storage,
    node: &str,
    backup: &str,
    section: &Section,
) -> Result<Vec<InputFile>, Failure> {
    let table_folder = format!("{}/{}", section.keyspace, section.columnfamily);
    let folders = [
        format!("{node}/{backup}/data/{table_folder}"),
        format!("{node}/data/{table_folder}"),
    ];

    let mut listings = BTreeMap::new();
    let mut files = Vec::new();
    for object in &section.objects {
        let (listed_folder, name) = object.path.rsplit_once('/').unwrap_or_default();
        let is_of_an_index = listed_folder
            .rsplit('/')
            .next()
            .is_some_and(|last| last.starts_with('.'));
        if is_of_an_index {
            continue;
        }

        // The store may have been moved since, so whatever prefix the path has does not count.
        let Some(folder) = folders
            .iter()
            .find(|folder| listed_folder.ends_with(*folder))
        else {
            let manifest = format!("{node}/{backup}/meta/manifest.json");
            let cause = format!("{} is not in its table's folder", printable(&object.path));
            return Err(damaged(store, &manifest, cause));
        };
        let listing = match listings.entry(folder) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(store.list(folder)?),
        };

        let path = format!("{folder}/{name}");
        let size = listing
            .file(name)
            .ok_or_else(|| missing_file(store, &path))?
            .bytes;
        // A node rewrites these two, and a later differential backup then replaces them.
        let may_change = name.ends_with("-Statistics.db") || name.ends_with("-Summary.db");
        if size != object.size && !may_change {
            let cause = format!("it has {size} bytes, and its manifest says {}", object.size);
            return Err(damaged(store, &path, cause));
        }
        files.push(store.input(&path, size));
    }
    Ok(files)
}

/// Medusa's `schema.cql` does not say which columns were dropped, whose cells are still in the files.
fn add_dropped_columns(backup: &mut Backup, files: Vec<InputFile>) -> Result<(), Failure> {
    for row in system_tables::rows(DROPPED_COLUMNS, files)? {
        let bytes = |position: usize| row.cells[position].whole().unwrap_or_default();
        let text = |position: usize| String::from_utf8_lossy(bytes(position)).into_owned();
        let millis = bytes(3).try_into().map_or(0, i64::from_be_bytes);

        let keyspace = backup.keyspaces.get_mut(&text(0));
        let Some(table) = keyspace.and_then(|keyspace| keyspace.tables.get_mut(&text(1))) else {
            continue;
        };
        table.dropped.push(DroppedColumn {
            // Each file says for itself what kind and type the column had.
            column: ColumnDefinition {
                name: text(2),
                kind: ColumnKind::Regular,
                declared: String::new(),
                descending: false,
                mask: None,
            },
            dropped_at: Some(millis.saturating_mul(1000)),
        });
    }
    Ok(())
}
