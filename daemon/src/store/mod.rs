//! What the daemon keeps in `state_dir`: JSON records in one redb file, and the secret.

mod local_state;
mod on_finish;
mod records;
mod secret;
#[cfg(test)]
mod tests;

use std::{
    fs::{DirBuilder, Permissions},
    ops::Bound,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use cassmask_model::{Code, Error, system::lock};
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition};
use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

pub use records::{Block, ChangeRecord, JobState};

const FORMAT: u32 = 1;
const FILE: &str = "state.redb";
/// (kind, owner, name) to JSON. A number in a name is padded, so that names sort as numbers do.
const RECORDS: TableDefinition<Key, &[u8]> = TableDefinition::new("records");

type Key<'a> = (&'a str, &'a str, &'a str);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0} is in use by another cassmaskd")]
    InUse(PathBuf),
    #[error("{0} is damaged, or is not a state file of cassmask; it was left as it is")]
    Damaged(PathBuf),
    #[error("{0} has format {1}, from a newer cassmask; it was left as it is")]
    Newer(PathBuf, u32),
    #[error("cannot use {0}: {1}")]
    Disk(PathBuf, String),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new(Code::Internal, error.to_string()).hint(match error {
            StoreError::InUse(_) => "stop that one, or give this one a `state_dir` of its own",
            StoreError::Damaged(_) => "restore it, or move it away and keep the secret beside it; `job run --take-over` finishes what was interrupted",
            StoreError::Newer(..) => "upgrade cassmask",
            StoreError::Disk(..) => "check the free space and the permissions of `state_dir`",
        })
    }
}

impl From<StoreError> for cassmask_schemas::Error {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

pub struct Store {
    pub folder: PathBuf,
    /// Tells this `state_dir` from every other.
    pub id: Uuid,
    /// None after a failure, which redb gets over only by being opened again.
    database: Mutex<Option<Database>>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(FILE);
        let disk =
            |error: &dyn std::error::Error| StoreError::Disk(path.clone(), error.to_string());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(|it| disk(&it))?;
        if !path.try_exists().map_err(|it| disk(&it))? {
            create(&path).map_err(|it| disk(&*it))?;
        }
        // Opening for writing changes the file, so look first. After a crash that cannot be done.
        let look = || match redb::ReadOnlyDatabase::open(&path) {
            Err(DatabaseError::RepairAborted) => identity(&path, &connect(&path)?),
            opened => identity(&path, &opened.map_err(|error| opening(&path, error))?),
        };
        // redb panics on some damage. No other thread is at work yet, so the hook is ours to swap.
        let hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(|_| {}));
        let looked = std::panic::catch_unwind(look);
        std::panic::set_hook(hook);
        let id = looked.map_err(|_| StoreError::Damaged(path.clone()))??;
        std::fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(|it| disk(&it))?;
        Ok(Self {
            folder: folder.into(),
            id,
            database: Mutex::new(Some(connect(&path)?)),
        })
    }

    /// Spares the next start a repair.
    pub fn close(&self) {
        let mut slot = lock(&self.database);
        slot.take();
        std::mem::forget(slot);
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, StoreError> {
        let path = self.folder.join(FILE);
        tokio::task::block_in_place(|| {
            let mut slot = lock(&self.database);
            let database = slot.take().map_or_else(|| connect(&path), Ok)?;
            let result =
                work(&database).map_err(|error| StoreError::Disk(path, error.to_string()))?;
            *slot = Some(database);
            Ok(result)
        })
    }

    fn get<T: DeserializeOwned>(&self, key: Key<'_>) -> Result<Option<T>, StoreError> {
        self.with(|database| read(database, key))?
            .map(|bytes| self.parse(&bytes))
            .transpose()
    }

    /// Records of one kind and owner, from the highest name below `before` downwards.
    fn list<T: DeserializeOwned>(
        &self,
        kind: &str,
        owner: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<T>, StoreError> {
        let bounds = (
            Bound::Included((kind, owner, "")),
            Bound::Excluded((kind, owner, before.unwrap_or("\u{10ffff}"))),
        );
        let found: Vec<Vec<u8>> = self.with(|database| {
            let table = database.begin_read()?.open_table(RECORDS)?;
            table
                .range(bounds)?
                .rev()
                .take(limit)
                .map(|entry| Ok(entry?.1.value().to_vec()))
                .collect()
        })?;
        found.iter().map(|bytes| self.parse(bytes)).collect()
    }

    /// Makes all of the changes, on disk, or none. No value means to remove.
    fn commit(&self, changes: &[(Key<'_>, Option<Vec<u8>>)]) -> Result<(), StoreError> {
        self.with(|database| write(database, changes))
    }

    fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T, StoreError> {
        serde_json::from_slice(bytes).map_err(|_| StoreError::Damaged(self.folder.join(FILE)))
    }
}

fn json(value: &impl Serialize) -> Option<Vec<u8>> {
    Some(serde_json::to_vec(value).expect("records have only text keys"))
}

/// Under another name first, so that a crash cannot leave half a file.
fn create(path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let database = Database::create(draft.path())?;
    write(
        &database,
        &[
            (("meta", "", "format"), json(&FORMAT)),
            (
                ("meta", "", "id"),
                json(&Uuid::from_bytes(cassmask_model::system::random())),
            ),
        ],
    )?;
    drop(database);
    draft.persist_noclobber(path)?;
    Ok(std::fs::File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

fn connect(path: &Path) -> Result<Database, StoreError> {
    Database::builder()
        .set_cache_size(8 << 20)
        .open(path)
        .map_err(|error| opening(path, error))
}

fn opening(path: &Path, error: DatabaseError) -> StoreError {
    match error {
        DatabaseError::DatabaseAlreadyOpen => StoreError::InUse(path.into()),
        DatabaseError::Storage(redb::StorageError::Io(error)) if error.raw_os_error().is_some() => {
            StoreError::Disk(path.into(), error.to_string())
        }
        _ => StoreError::Damaged(path.into()),
    }
}

fn identity(path: &Path, database: &impl ReadableDatabase) -> Result<Uuid, StoreError> {
    let meta = |name| {
        read(database, ("meta", "", name))
            .ok()
            .flatten()
            .unwrap_or_default()
    };
    match (
        serde_json::from_slice(&meta("format")),
        serde_json::from_slice(&meta("id")),
    ) {
        (Ok(format), _) if format > FORMAT => Err(StoreError::Newer(path.into(), format)),
        (Ok(_), Ok(id)) if is_whole(database).unwrap_or(false) => Ok(id),
        _ => Err(StoreError::Damaged(path.into())),
    }
}

fn is_whole(database: &impl ReadableDatabase) -> Result<bool, redb::Error> {
    let table = database.begin_read()?.open_table(RECORDS)?;
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok();
    Ok(table
        .iter()?
        .all(|entry| entry.is_ok_and(|(_, value)| is_json(value.value()))))
}

fn read(database: &impl ReadableDatabase, key: Key<'_>) -> Result<Option<Vec<u8>>, redb::Error> {
    Ok(database
        .begin_read()?
        .open_table(RECORDS)?
        .get(key)?
        .map(|value| value.value().to_vec()))
}

fn write(database: &Database, changes: &[(Key<'_>, Option<Vec<u8>>)]) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;
    let mut table = transaction.open_table(RECORDS)?;
    for (key, value) in changes {
        match value {
            Some(bytes) => table.insert(key, bytes.as_slice())?,
            None => table.remove(key)?,
        };
    }
    drop(table);
    Ok(transaction.commit()?)
}
