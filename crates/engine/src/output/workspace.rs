//! The output of one masked backup while it is being written, with the work folder in it.

use std::{
    io::{self, ErrorKind, Write},
    sync::{Arc, RwLock},
};

use cassmask_model::secret::Secret;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    manifest::{MANIFEST, Manifest},
    plan::Plan,
    publish::DESCRIPTIONS,
};
use crate::{
    failure::{Failure, blocking},
    pipeline::envelope::{self, BlockKey, BlockName},
    storage::{Storage, Upload, WORK_FOLDER},
};

/// The folder that a new ext4 file system has.
const LOST_AND_FOUND: &str = "lost+found";

/// What an output holds.
pub enum Contents {
    Nothing,
    Unfinished(Box<Plan>),
    Published(Box<Manifest>),
    /// Files that this release did not write.
    Other,
}

impl Contents {
    pub async fn read(storage: &Storage) -> Result<Self, Failure> {
        let storage = storage.clone();
        blocking(move || Self::read_now(&storage)).await
    }

    /// A run writes its plan before all else, and its manifest before it removes the plan. So whenever the listing
    /// shows a file of ours, one of the two later reads finds out.
    fn read_now(storage: &Storage) -> Result<Self, Failure> {
        let top = storage.list("")?;
        let plan = storage.read(&plan_path())?;
        if let Some(manifest) = storage.read(MANIFEST)? {
            return Ok(Manifest::parse(&manifest)
                .map_or(Self::Other, |found| Self::Published(Box::new(found))));
        }
        if let Some(plan) = plan {
            return Ok(serde_json::from_slice(&plan).map_or(Self::Other, Self::Unfinished));
        }

        let is_harmless = |folder: &String| folder == WORK_FOLDER || folder == LOST_AND_FOUND;
        if top.files.is_empty() && top.folders.iter().all(is_harmless) {
            Ok(Self::Nothing)
        } else {
            Ok(Self::Other)
        }
    }
}

fn plan_path() -> String {
    work_path("plan.json")
}

pub fn work_path(name: &str) -> String {
    format!("{WORK_FOLDER}/{name}")
}

/// Its calls block.
pub struct Workspace {
    pub storage: Storage,
    pub key: BlockKey,
    plan_id: String,
    /// Workers outlive the pass that has failed by a moment, and must then leave no file.
    is_open: Arc<RwLock<bool>>,
}

impl Workspace {
    pub fn new(storage: Storage, secret: &Secret, plan_id: &str) -> Self {
        Self {
            storage,
            key: BlockKey::derive(secret, plan_id, "notes"),
            plan_id: plan_id.into(),
            is_open: Arc::new(RwLock::new(true)),
        }
    }

    /// A name in the work folder that a process which is left over from an earlier plan cannot take.
    pub fn own(&self, name: &str) -> String {
        format!("{name}-{}", self.plan_id)
    }

    /// Writes the plan unless there is one. Returns whether it is now the output's.
    pub async fn propose(storage: &Storage, plan: &Plan) -> Result<bool, Failure> {
        let storage = storage.clone();
        let json = to_json(plan);

        blocking(move || {
            storage.write_unless_present(&plan_path(), &json)?;
            match storage.read(&plan_path())? {
                Some(stored) => Ok(stored == json && storage.read(MANIFEST)?.is_none()),
                None if storage.read(MANIFEST)?.is_some() => Ok(false),
                None => Err(storage.failure("read", &plan_path(), &ErrorKind::NotFound.into())),
            }
        })
        .await
    }

    /// Fails if the output has been cleared, or given to another run, since this one began.
    pub fn require_plan(&self, plan: &Plan) -> Result<(), Failure> {
        if self
            .storage
            .read(&plan_path())?
            .is_some_and(|stored| stored == to_json(plan))
        {
            return Ok(());
        }

        let message = format!("{} was cleared during the run", self.storage.location);
        Err(Failure::transient(message, "run it again"))
    }

    pub fn manifest(&self) -> Result<Option<Manifest>, Failure> {
        let bytes = self.storage.read(MANIFEST)?;
        Ok(bytes.and_then(|bytes| Manifest::parse(&bytes)))
    }

    pub fn upload(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        let upload = while_open(&self.is_open, || self.storage.upload(path))?;
        Ok(Box::new(GuardedUpload {
            upload,
            is_open: self.is_open.clone(),
        }))
    }

    /// Has `write` fill a file, which is there only if that succeeds.
    pub fn write_with(
        &self,
        path: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let written = self.upload(path).and_then(|mut upload| {
            write(&mut upload)?;
            upload.complete()
        });
        written.map_err(|error| self.storage.failure("write", path, &error))?;
        Ok(())
    }

    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        self.write_with(path, |file| file.write_all(bytes))
    }

    /// Keeps a note in the work folder. It is encrypted, since totals name tokens and the keys of JSON documents.
    pub fn save_note(&self, name: &str, note: &impl Serialize) -> Result<(), Failure> {
        self.write_with(&work_path(name), |file| {
            let block = envelope::seal(to_json(note), note_name(name), Some(&self.key));
            file.write_all(&block.map_err(io::Error::other)?)
        })
    }

    /// None if there is no such note of this plan, or if it is damaged.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Failure> {
        let block = self.storage.read(&work_path(name))?;
        let json =
            block.and_then(|block| envelope::open(&block, note_name(name), Some(&self.key)).ok());
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Waits for the files that are being completed, and lets no further one be.
    pub fn close(&self) {
        if let Ok(mut is_open) = self.is_open.write() {
            *is_open = false;
        }
    }

    /// The plan goes last, so that a process that dies here leaves an output that is still known to be ours.
    pub fn remove_unpublished(&self, folders: &[String]) -> Result<(), Failure> {
        for folder in folders {
            self.storage.remove_folder(folder)?;
        }
        for file in DESCRIPTIONS {
            self.storage.remove_file(file)?;
        }
        self.remove_work_folder()
    }

    pub fn remove_work_folder(&self) -> Result<(), Failure> {
        self.storage.remove_folder(WORK_FOLDER)
    }
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    // Only a map whose keys are no texts can fail, and an empty file is never taken for a good one.
    serde_json::to_vec_pretty(value).unwrap_or_default()
}

fn note_name(name: &str) -> BlockName<'_> {
    BlockName {
        table: name,
        number: 0,
    }
}

fn while_open<T>(is_open: &RwLock<bool>, write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    match is_open.read() {
        Ok(is_open) if *is_open => write(),
        Ok(_) | Err(_) => Err(io::Error::other("the run has ended")),
    }
}

struct GuardedUpload {
    upload: Box<dyn Upload>,
    is_open: Arc<RwLock<bool>>,
}

impl Write for GuardedUpload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.upload.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}

impl Upload for GuardedUpload {
    fn complete(self: Box<Self>) -> io::Result<Option<String>> {
        let Self { upload, is_open } = *self;
        while_open(&is_open, || upload.complete())
    }
}
