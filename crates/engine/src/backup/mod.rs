//! Reads a backup: finds its schema and its files, makes sure that none is missing, and gives each table's rows.
//!
//! Nothing is copied or downloaded whole. `snapshots` and `medusa` know the two layouts.

pub mod medusa;
mod nodes;
mod snapshots;
mod system_tables;
mod table;
mod tables;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cassmask_model::{
    Code, Error, Finding,
    cql::{
        TableName, TableSchema, name,
        script::{Keyspace, Script},
    },
    suggest,
    text::decode,
};
use cassmask_sstable::{Components, InputFile, ReadError};
pub use table::{BackupTable, ROWS_PER_SAMPLED_RANGE, SAMPLED_RANGES};
pub use tables::{BackupTables, conditions_of};

use crate::{
    failure::{Failure, blocking},
    job::BackupSettings,
    storage::{Storage, io_failure},
};

/// Some keyspaces of one backup, from all of its nodes.
#[derive(Default)]
pub struct Backup {
    /// The snapshot's tag, or the name of Medusa's backup.
    pub name: String,
    pub keyspaces: BTreeMap<String, Keyspace>,
    pub warnings: Vec<Finding>,
    files: BTreeMap<TableName, Vec<InputFile>>,
}

impl Backup {
    pub async fn open(
        settings: &BackupSettings,
        keyspaces: &BTreeSet<String>,
    ) -> Result<Self, Failure> {
        let settings = settings.clone();
        let keyspaces = keyspaces.clone();
        blocking(move || Self::read(&settings, &keyspaces)).await
    }

    fn read(settings: &BackupSettings, keyspaces: &BTreeSet<String>) -> Result<Self, Failure> {
        if let Some(system) = keyspaces.iter().find(|name| name::is_system_keyspace(name)) {
            let hint = "it can hold password hashes and copies of rows, so it is left out";
            return Err(refusal(format!("{system} is a system keyspace"), hint));
        }

        let mut storages: Vec<Storage> = Vec::new();
        for location in &settings.locations {
            if storages
                .iter()
                .any(|earlier| earlier.location.overlaps(location))
            {
                let hint = "give each node's data directory once";
                return Err(refusal(format!("{location} is given twice"), hint));
            }
            storages.push(Storage::open(location)?);
        }

        for storage in &storages {
            if !medusa::is_store(storage)? {
                continue;
            }
            if storages.len() > 1 {
                let message = format!("{} is a Medusa store", storage.location);
                return Err(refusal(message, "it holds every node, so give it alone"));
            }
            return medusa::read(storage, settings, keyspaces);
        }
        snapshots::read(&storages, settings, keyspaces)
    }

    /// This blocks.
    pub fn open_table(&self, schema: &Arc<TableSchema>) -> Result<BackupTable, ReadError> {
        let files = self.files.get(&schema.name).cloned().unwrap_or_default();
        BackupTable::open(schema, &Components::group(files))
    }

    /// Tells the table's files from any others, wherever they lie. This blocks.
    pub fn fingerprint(&self, schema: &TableSchema) -> Result<String, Failure> {
        let mut lines = Vec::new();
        for file in self.files.get(&schema.name).into_iter().flatten() {
            let name = file.name.rsplit('/').next().unwrap_or_default();
            let size = file.bytes.size();

            if name.ends_with("-Data.db") {
                lines.push(format!("{name} {size}"));
            } else if name.ends_with("-Digest.crc32") && size > 0 {
                let read = file.bytes.read_at(0, size.min(32) as usize);
                let digest = read.map_err(|error| {
                    io_failure(format!("cannot read {}: {error}", file.name), &error)
                })?;
                lines.push(format!("{name} {}", hex::encode(digest)));
            }
        }

        lines.sort();
        lines.push(format!("{} {:?}", schema.fingerprint(), schema.dropped));
        Ok(blake3::hash(lines.join("\n").as_bytes())
            .to_hex()
            .to_string())
    }

    /// Refuses a backup that lacks something, unless the user takes it as it is.
    fn note_missing(&mut self, settings: &BackupSettings, message: String) -> Result<(), Failure> {
        if settings.is_partial {
            let hint = "rows may be missing, and deleted or replaced values may be back";
            self.warnings.push(Finding::warning(message).hint(hint));
            return Ok(());
        }

        let hint = "without a replica, rows go missing and deleted values come back; give the whole \
            backup, or accept that with --partial (in a job, `partial: true` under `source`)";
        Err(refusal(message, hint))
    }
}

fn refusal(message: String, hint: impl Into<String>) -> Failure {
    Error::new(Code::Refused, message).hint(hint).into()
}

fn missing_file(storage: &Storage, path: &str) -> Failure {
    let message = format!(
        "{} is missing, so the backup is not complete",
        storage.name_of(path)
    );
    refusal(message, "fetch the file again, or use another backup")
}

fn missing_keyspace<'a>(
    keyspace: &str,
    place: &str,
    known: impl Iterator<Item = &'a str>,
) -> Failure {
    let known = known.filter(|known| !name::is_system_keyspace(known));
    let message = format!("{place} has no keyspace {}", name::show(keyspace));
    refusal(message, suggest::name_hint(keyspace, known))
}

fn read_text(storage: &Storage, path: &str) -> Result<String, Failure> {
    let bytes = storage.read(path)?;
    let bytes = bytes.ok_or_else(|| missing_file(storage, path))?;
    decode(&storage.name_of(path), &bytes)
        .map_err(|finding| damaged(storage, path, finding.message))
}

fn read_json<T: serde::de::DeserializeOwned>(storage: &Storage, path: &str) -> Result<T, Failure> {
    let text = read_text(storage, path)?;
    serde_json::from_str(&text).map_err(|error| {
        let cause = format!("line {} is not as its format has it", error.line());
        damaged(storage, path, cause)
    })
}

fn read_schema(
    script: &mut Script,
    storage: &Storage,
    path: &str,
    text: &str,
) -> Result<(), Failure> {
    let read = script.read(path, text);
    read.map_err(|finding| damaged(storage, path, finding.message))
}

fn damaged(storage: &Storage, path: &str, cause: String) -> Failure {
    let message = format!("{} is damaged: {cause}", storage.name_of(path));
    refusal(message, "fetch the file again, or use another backup")
}

/// The table that a folder such as `users-5a1c395e81f111e5a6e0` is of.
fn table_of_folder(folder: &str) -> &str {
    folder.split_once('-').map_or(folder, |(table, _id)| table)
}
