//! The open store, which reads and writes records of any kind. Each kind has a file of its own beside this one.

use std::{
    env,
    fs::{self, DirBuilder, Permissions},
    mem,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Mutex,
};

use cassmask_model::system::lock;
use redb::Database;
use serde::{Serialize, de::DeserializeOwned};
use tokio::task::block_in_place;
use uuid::Uuid;

use super::{
    error::StoreError,
    file::{self, Batch, Key},
};

const FILE_NAME: &str = "state.redb";

pub struct Store {
    pub folder: PathBuf,
    /// Where scratch files go. They have no name.
    pub(super) scratch: PathBuf,
    /// The id tells this `state_dir` from every other.
    pub id: Uuid,
    /// None after a failure, which redb gets over only by being opened again.
    database: Mutex<Option<Database>>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(FILE_NAME);
        let disk_error = |error| StoreError::disk(&path, error);

        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(disk_error)?;
        if !path.try_exists().map_err(disk_error)? {
            file::create(&path).map_err(|error| StoreError::disk(&path, error))?;
        }

        let id = file::inspect(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(disk_error)?;
        let database = file::open(&path)?;

        Ok(Self {
            folder: folder.into(),
            scratch: folder.into(),
            id,
            database: Mutex::new(Some(database)),
        })
    }

    /// A store that ends with the process.
    pub fn in_memory() -> Result<Self, StoreError> {
        let database =
            file::in_memory().map_err(|error| StoreError::disk(Path::new("memory"), error))?;

        Ok(Self {
            folder: PathBuf::new(),
            scratch: env::temp_dir(),
            id: Uuid::nil(),
            database: Mutex::new(Some(database)),
        })
    }

    /// Closes the file, so that the next start need not repair it.
    pub fn close(&self) {
        let mut slot = lock(&self.database);
        *slot = None;

        // The lock stays held, so that no task opens the file again before the process ends.
        mem::forget(slot);
    }

    pub fn check_readable(&self) -> Result<(), StoreError> {
        self.with_database(|database| file::read(database, ("meta", "", "")))?;
        Ok(())
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: Key<'_>) -> Result<Option<T>, StoreError> {
        let json = self.with_database(|database| file::read(database, key))?;
        json.map(|json| self.parse(&json)).transpose()
    }

    /// Records of one kind and owner, from the highest name below `before` downwards.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        kind: &str,
        owner: &str,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<T>, StoreError> {
        let records = self
            .with_database(|database| file::read_downwards(database, kind, owner, before, limit))?;
        records.iter().map(|json| self.parse(json)).collect()
    }

    pub(super) fn put(&self, key: Key<'_>, value: &impl Serialize) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        batch.put(key, value);
        self.commit(&batch)
    }

    pub(super) fn remove(&self, key: Key<'_>) -> Result<(), StoreError> {
        let mut batch = Batch::default();
        batch.remove(key);
        self.commit(&batch)
    }

    pub(super) fn commit(&self, batch: &Batch) -> Result<(), StoreError> {
        self.with_database(|database| file::write(database, batch))
    }

    fn with_database<T>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, redb::Error>,
    ) -> Result<T, StoreError> {
        let path = self.path();
        block_in_place(|| {
            let mut slot = lock(&self.database);
            let database = match slot.take() {
                Some(database) => database,
                None => file::open(&path)?,
            };

            // A failure leaves the slot empty.
            let result = work(&database).map_err(|error| StoreError::disk(&path, error))?;
            *slot = Some(database);
            Ok(result)
        })
    }

    fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, StoreError> {
        serde_json::from_slice(json).map_err(|_| StoreError::Damaged(self.path()))
    }

    fn path(&self) -> PathBuf {
        self.folder.join(FILE_NAME)
    }
}
