//! The redb file: how it is made, checked, read and written.

use std::{error::Error, fs::File, ops::Bound, panic, path::Path};

use cassmask_model::system::random;
use redb::{
    Database, DatabaseError, ReadOnlyDatabase, ReadableDatabase, ReadableTable, StorageError,
    TableDefinition, backends::InMemoryBackend,
};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tempfile::NamedTempFile;
use uuid::Uuid;

use super::error::StoreError;

const FORMAT: u32 = 1;
const CACHE_BYTES: usize = 8 << 20;

const RECORDS: TableDefinition<Key, &[u8]> = TableDefinition::new("records");
const FORMAT_KEY: Key = ("meta", "", "format");
const ID_KEY: Key = ("meta", "", "id");
const AFTER_EVERY_NAME: &str = "\u{10ffff}";

/// A record's kind, its owner (a job, a cluster, or empty), and its name.
pub type Key<'a> = (&'a str, &'a str, &'a str);

/// A number as a record's name. The padding makes names sort as numbers do.
pub fn padded(number: u64) -> String {
    format!("{number:020}")
}

/// Edits that reach the disk together or not at all.
#[derive(Default)]
pub struct Batch {
    edits: Vec<Edit>,
}

struct Edit {
    kind: String,
    owner: String,
    name: String,
    /// None removes the record.
    json: Option<Vec<u8>>,
}

impl Batch {
    pub fn put(&mut self, key: Key<'_>, value: &impl Serialize) {
        let json = serde_json::to_vec(value).expect("records have only text keys");
        self.push(key, Some(json));
    }

    pub fn remove(&mut self, key: Key<'_>) {
        self.push(key, None);
    }

    fn push(&mut self, (kind, owner, name): Key<'_>, json: Option<Vec<u8>>) {
        self.edits.push(Edit {
            kind: kind.into(),
            owner: owner.into(),
            name: name.into(),
            json,
        });
    }
}

/// Makes the file under another name first, so that a crash cannot leave half of one.
pub fn create(path: &Path) -> Result<(), Box<dyn Error>> {
    let folder = path.parent().unwrap_or(path);
    let draft = NamedTempFile::new_in(folder)?;

    let mut batch = Batch::default();
    batch.put(FORMAT_KEY, &FORMAT);
    batch.put(ID_KEY, &Uuid::from_bytes(random()));

    let database = Database::create(draft.path())?;
    write(&database, &batch)?;
    drop(database);

    draft.persist_noclobber(path)?;
    File::open(folder)?.sync_all()?;
    Ok(())
}

pub fn in_memory() -> Result<Database, redb::Error> {
    let database = Database::builder().create_with_backend(InMemoryBackend::new())?;

    // The first write makes the table, without which a read fails.
    write(&database, &Batch::default())?;
    Ok(database)
}

pub fn open(path: &Path) -> Result<Database, StoreError> {
    Database::builder()
        .set_cache_size(CACHE_BYTES)
        .open(path)
        .map_err(|error| cannot_open(path, error))
}

fn cannot_open(path: &Path, error: DatabaseError) -> StoreError {
    match error {
        DatabaseError::DatabaseAlreadyOpen => StoreError::InUse(path.into()),
        DatabaseError::Storage(StorageError::Io(error)) if error.raw_os_error().is_some() => {
            StoreError::disk(path, error)
        }
        _ => StoreError::Damaged(path.into()),
    }
}

/// Checks that the file is ours and is whole, and returns its id.
pub fn inspect(path: &Path) -> Result<Uuid, StoreError> {
    // redb panics on some damage. No other thread is at work yet, so the hook is ours to swap.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let inspected = panic::catch_unwind(|| open_and_check(path));
    panic::set_hook(hook);

    inspected.unwrap_or_else(|_| Err(StoreError::Damaged(path.into())))
}

/// Opening for writing changes the file, so that is done only when a crash has left it in need of repair.
fn open_and_check(path: &Path) -> Result<Uuid, StoreError> {
    match ReadOnlyDatabase::open(path) {
        Ok(database) => check(path, &database),
        Err(DatabaseError::RepairAborted) => check(path, &open(path)?),
        Err(error) => Err(cannot_open(path, error)),
    }
}

fn check(path: &Path, database: &impl ReadableDatabase) -> Result<Uuid, StoreError> {
    let damaged = || StoreError::Damaged(path.into());
    let format: Option<u32> = read_meta(database, FORMAT_KEY);
    let id: Option<Uuid> = read_meta(database, ID_KEY);

    let format = format.ok_or_else(damaged)?;
    if format > FORMAT {
        return Err(StoreError::Newer(path.into(), format));
    }

    let id = id.ok_or_else(damaged)?;
    if !holds_only_json(database).unwrap_or(false) {
        return Err(damaged());
    }
    Ok(id)
}

fn read_meta<T: DeserializeOwned>(database: &impl ReadableDatabase, key: Key<'_>) -> Option<T> {
    let json = read(database, key).ok()??;
    serde_json::from_slice(&json).ok()
}

fn holds_only_json(database: &impl ReadableDatabase) -> Result<bool, redb::Error> {
    let table = database.begin_read()?.open_table(RECORDS)?;
    for entry in table.iter()? {
        let (_, value) = entry?;
        if serde_json::from_slice::<IgnoredAny>(value.value()).is_err() {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn read(
    database: &impl ReadableDatabase,
    key: Key<'_>,
) -> Result<Option<Vec<u8>>, redb::Error> {
    let table = database.begin_read()?.open_table(RECORDS)?;
    let value = table.get(key)?;
    Ok(value.map(|value| value.value().to_vec()))
}

/// Reads records of one kind and owner, from the highest name below `before` downwards.
pub fn read_downwards(
    database: &Database,
    kind: &str,
    owner: &str,
    before: Option<&str>,
    limit: usize,
) -> Result<Vec<Vec<u8>>, redb::Error> {
    let start = Bound::Included((kind, owner, ""));
    let end = Bound::Excluded((kind, owner, before.unwrap_or(AFTER_EVERY_NAME)));
    let table = database.begin_read()?.open_table(RECORDS)?;

    let mut records = Vec::new();
    for entry in table.range((start, end))?.rev().take(limit) {
        let (_, value) = entry?;
        records.push(value.value().to_vec());
    }
    Ok(records)
}

pub fn write(database: &Database, batch: &Batch) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;

    let mut table = transaction.open_table(RECORDS)?;
    for edit in &batch.edits {
        let key = (edit.kind.as_str(), edit.owner.as_str(), edit.name.as_str());
        match &edit.json {
            Some(json) => table.insert(key, json.as_slice())?,
            None => table.remove(key)?,
        };
    }
    drop(table);

    transaction.commit()?;
    Ok(())
}
