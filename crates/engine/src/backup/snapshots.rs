//! Snapshots in the data directories of nodes: `KEYSPACE/TABLE-ID/snapshots/TAG/`.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::{
    Finding,
    cql::{TableName, name, script::Script},
    suggest,
    text::{list, printable},
};
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    Backup, damaged, missing_file, missing_keyspace, nodes, read_json, read_schema, read_text,
    refusal, table_of_folder,
};
use crate::{
    failure::Failure,
    job::BackupSettings,
    storage::{Listing, Storage},
};

const MANIFEST: &str = "manifest.json";
const SCHEMA: &str = "schema.cql";
/// The tags of the snapshots that a node takes of one table by itself.
const AUTOMATIC_TAGS: [&str; 3] = ["truncated-", "dropped-", "pre-scrub-"];

#[derive(Deserialize)]
struct Manifest {
    /// The data files, with those of secondary indexes.
    files: Vec<String>,
    created_at: Option<Timestamp>,
}

/// One table's folder in one data directory.
struct TableFolder<'a> {
    storage: &'a Storage,
    table: TableName,
    /// The folder's name, which has the table's id.
    name: String,
    tags: Vec<String>,
}

/// One table's snapshot in one data directory.
struct Snapshot<'a> {
    folder: &'a TableFolder<'a>,
    path: String,
    listing: Listing,
}

impl TableFolder<'_> {
    fn snapshot(&self, tag: &str) -> Result<Option<Snapshot<'_>>, Failure> {
        if !self.tags.iter().any(|own| own == tag) {
            return Ok(None);
        }

        let path = format!("{}/{}/snapshots/{tag}", self.table.keyspace, self.name);
        Ok(Some(Snapshot {
            folder: self,
            listing: self.storage.list(&path)?,
            path,
        }))
    }
}

impl Snapshot<'_> {
    fn has(&self, file: &str) -> bool {
        self.listing.file(file).is_some()
    }

    fn path_of(&self, file: &str) -> String {
        format!("{}/{file}", self.path)
    }

    /// In milliseconds. Copying changes the times of files, so they count only where the manifest gives none. A
    /// damaged snapshot is then still chosen and refused, and no older one is taken in silence.
    fn taken_at(&self) -> i64 {
        let manifest = read_json::<Manifest>(self.folder.storage, &self.path_of(MANIFEST));
        let created_at = manifest.ok().and_then(|manifest| manifest.created_at);

        let modified = self.listing.files.iter().map(|file| file.modified);
        created_at
            .map(Timestamp::as_millisecond)
            .or(modified.max())
            .unwrap_or(0)
    }

    fn missing(&self, file: &str) -> Failure {
        missing_file(self.folder.storage, &self.path_of(file))
    }
}

pub fn read(
    directories: &[Storage],
    settings: &BackupSettings,
    keyspaces: &BTreeSet<String>,
) -> Result<Backup, Failure> {
    let mut folders = Vec::new();
    for directory in directories {
        folders.extend(table_folders(directory, keyspaces)?);
    }
    let tag = match &settings.name {
        Some(tag) => tag.clone(),
        None => latest_tag(&folders)?,
    };
    require_tag(directories, keyspaces, &folders, &tag)?;

    let mut by_table = BTreeMap::<&TableName, Vec<Snapshot<'_>>>::new();
    for folder in &folders {
        if let Some(snapshot) = folder.snapshot(&tag)? {
            by_table.entry(&folder.table).or_default().push(snapshot);
        }
    }

    let mut backup = Backup {
        name: tag,
        ..Backup::default()
    };
    let mut script = Script::default();
    for (table, snapshots) in &by_table {
        require_one_id(table, snapshots)?;
        require_listed_files(snapshots)?;
        add_schema(&mut script, table, snapshots)?;
        add_files(&mut backup, table, snapshots);
    }
    backup.keyspaces = script.keyspaces;
    warn_of_other_tables(&mut backup, &folders, &by_table)?;

    let nodes = check_every_node_has_every_table(&mut backup, settings, &by_table)?;
    nodes::check_directories(&mut backup, settings, directories, nodes)?;
    Ok(backup)
}

/// A snapshot may be of some tables only. The folder of a table that was dropped has no data files.
fn warn_of_other_tables(
    backup: &mut Backup,
    folders: &[TableFolder<'_>],
    by_table: &BTreeMap<&TableName, Vec<Snapshot<'_>>>,
) -> Result<(), Failure> {
    let mut others = BTreeSet::new();
    for folder in folders {
        if by_table.contains_key(&folder.table) {
            continue;
        }
        let path = format!("{}/{}", folder.table.keyspace, folder.name);
        let files = folder.storage.list(&path)?.files;
        if files.iter().any(|file| file.name.ends_with("-Data.db")) {
            others.insert(&folder.table);
        }
    }

    if !others.is_empty() {
        let message = format!("the snapshot `{}` lacks {}", backup.name, list(others));
        let hint = "unless such a table is newer than the snapshot, take one of the whole keyspace";
        backup
            .warnings
            .push(Finding::warning(printable(&message)).hint(hint));
    }
    Ok(())
}

fn table_folders<'a>(
    directory: &'a Storage,
    keyspaces: &BTreeSet<String>,
) -> Result<Vec<TableFolder<'a>>, Failure> {
    let top = directory.list("")?;
    if top.folders.is_empty() {
        let hint = "give a node's data directory, such as /var/lib/cassandra/data, \
            or the place of a Medusa store that has the folder `index`";
        return Err(refusal(
            format!("{} holds no backup", directory.location),
            hint,
        ));
    }

    let mut folders = Vec::new();
    for keyspace in keyspaces {
        if !top.has_folder(keyspace) {
            let known = top.folders.iter().map(String::as_str);
            return Err(missing_keyspace(keyspace, &directory.name_of(""), known));
        }

        for folder in directory.list(keyspace)?.folders {
            let table = TableName::new(keyspace, table_of_folder(&folder));
            if !name::is_our_table(&table.table) {
                folders.push(TableFolder {
                    storage: directory,
                    table,
                    tags: directory
                        .list(&format!("{keyspace}/{folder}/snapshots"))?
                        .folders,
                    name: folder,
                });
            }
        }
    }
    Ok(folders)
}

fn tags_of<'a>(folders: impl IntoIterator<Item = &'a TableFolder<'a>>) -> BTreeSet<&'a str> {
    let tags = folders.into_iter().flat_map(|folder| &folder.tags);
    tags.map(String::as_str).collect()
}

fn latest_tag(folders: &[TableFolder<'_>]) -> Result<String, Failure> {
    let mut tags = tags_of(folders);
    tags.retain(|tag| !AUTOMATIC_TAGS.iter().any(|start| tag.starts_with(start)));

    let mut latest = None;
    for tag in tags {
        for folder in folders {
            if let Some(snapshot) = folder.snapshot(tag)? {
                latest = latest.max(Some((snapshot.taken_at(), tag)));
                break;
            }
        }
    }

    let (_, tag) = latest.ok_or_else(|| {
        let hint = "run `nodetool snapshot -t TAG KEYSPACE` on every node";
        refusal(
            "the data directories hold no snapshot of the keyspace".into(),
            hint,
        )
    })?;
    Ok(tag.to_owned())
}

fn require_tag(
    directories: &[Storage],
    keyspaces: &BTreeSet<String>,
    folders: &[TableFolder<'_>],
    tag: &str,
) -> Result<(), Failure> {
    let require_among = |place: String, is_there: &dyn Fn(&&TableFolder<'_>) -> bool| {
        let tags = tags_of(folders.iter().filter(is_there));
        if tags.contains(tag) {
            return Ok(());
        }

        let hint = if tags.is_empty() {
            "run `nodetool snapshot -t TAG KEYSPACE` on every node".to_owned()
        } else {
            printable(&suggest::hint(tag, tags))
        };
        Err(refusal(
            format!("{place} has no snapshot `{}`", printable(tag)),
            hint,
        ))
    };

    for directory in directories {
        let is_in_directory =
            |folder: &&TableFolder<'_>| folder.storage.location == directory.location;
        require_among(directory.name_of(""), &is_in_directory)?;
    }
    for keyspace in keyspaces {
        let is_in_keyspace = |folder: &&TableFolder<'_>| folder.table.keyspace == *keyspace;
        require_among(
            format!("keyspace {}", name::show(keyspace)),
            &is_in_keyspace,
        )?;
    }
    Ok(())
}

fn require_one_id(table: &TableName, snapshots: &[Snapshot<'_>]) -> Result<(), Failure> {
    let names: BTreeSet<&str> = snapshots
        .iter()
        .map(|snapshot| &*snapshot.folder.name)
        .collect();
    if names.len() == 1 {
        return Ok(());
    }

    let message = format!(
        "the snapshot has several tables called {table}: {}",
        list(names)
    );
    let hint = "give the directories of one cluster, and use a new tag after a table is made anew";
    Err(refusal(message, hint))
}

/// A node with several data directories has its manifest in one of them, for the files in all.
fn require_listed_files(snapshots: &[Snapshot<'_>]) -> Result<(), Failure> {
    let (listing, unlisted): (Vec<_>, Vec<_>) = snapshots
        .iter()
        .partition(|snapshot| snapshot.has(MANIFEST));
    if listing.is_empty() {
        return Err(unlisted[0].missing(MANIFEST));
    }

    let mut elsewhere = Vec::new();
    for snapshot in unlisted {
        let names = snapshot.listing.files.iter().map(|file| &file.name);
        let data_files = names.filter(|name| name.ends_with("-Data.db"));
        elsewhere.extend(data_files.map(|name| (name, snapshot)));
    }

    for snapshot in listing {
        let manifest: Manifest = read_json(snapshot.folder.storage, &snapshot.path_of(MANIFEST))?;
        for file in manifest.files.iter().filter(|file| !file.contains('/')) {
            if snapshot.has(file) {
                continue;
            }
            let found = elsewhere.iter().position(|(name, _)| *name == file);
            elsewhere.swap_remove(found.ok_or_else(|| snapshot.missing(file))?);
        }
    }

    match elsewhere.first() {
        Some((_, snapshot)) => Err(snapshot.missing(MANIFEST)),
        None => Ok(()),
    }
}

fn add_schema(
    script: &mut Script,
    table: &TableName,
    snapshots: &[Snapshot<'_>],
) -> Result<(), Failure> {
    let mut with_schema = snapshots.iter().filter(|snapshot| snapshot.has(SCHEMA));
    let first = with_schema
        .next()
        .ok_or_else(|| snapshots[0].missing(SCHEMA))?;
    let shape = read_shape(script, table, first)?;

    for other in with_schema {
        if read_shape(&mut Script::default(), table, other)? != shape {
            let [first, other] = [first, other].map(|snapshot| snapshot.folder.storage.name_of(""));
            let message = format!("{first} and {other} do not agree on the columns of {table}");
            let hint = "take the snapshot again while the schema does not change";
            return Err(refusal(message, hint));
        }
    }
    Ok(())
}

/// Applies the snapshot's schema to the script. A view has no shape.
fn read_shape(
    script: &mut Script,
    table: &TableName,
    snapshot: &Snapshot<'_>,
) -> Result<Vec<String>, Failure> {
    let storage = snapshot.folder.storage;
    let path = snapshot.path_of(SCHEMA);
    read_schema(script, storage, &path, &read_text(storage, &path)?)?;

    if let Some(keyspace) = script.keyspaces.get(&table.keyspace) {
        if let Some(definition) = keyspace.tables.get(&table.table) {
            return Ok(keyspace.table_schema(definition).shape());
        }
        if keyspace.views.contains_key(&table.table) {
            return Ok(Vec::new());
        }
    }
    Err(damaged(
        storage,
        &path,
        format!("it does not create {table}"),
    ))
}

fn add_files(backup: &mut Backup, table: &TableName, snapshots: &[Snapshot<'_>]) {
    let files = backup.files.entry(table.clone()).or_default();
    for snapshot in snapshots {
        for file in &snapshot.listing.files {
            let path = snapshot.path_of(&file.name);
            files.push(snapshot.folder.storage.input(&path, file.bytes));
        }
    }
}

/// Returns the number of nodes, each of which has written one manifest for each table.
fn check_every_node_has_every_table(
    backup: &mut Backup,
    settings: &BackupSettings,
    by_table: &BTreeMap<&TableName, Vec<Snapshot<'_>>>,
) -> Result<usize, Failure> {
    let nodes_of = |snapshots: &Vec<Snapshot<'_>>| {
        let with_manifest = snapshots.iter().filter(|snapshot| snapshot.has(MANIFEST));
        with_manifest.count()
    };
    let nodes = by_table.values().map(nodes_of).max().unwrap_or(0);

    for (table, snapshots) in by_table {
        let found = nodes_of(snapshots);
        if found < nodes {
            let message =
                format!("only {found} of the {nodes} nodes have {table} in their snapshot");
            backup.note_missing(settings, message)?;
        }
    }
    Ok(nodes)
}
