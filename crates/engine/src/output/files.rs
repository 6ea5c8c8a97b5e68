//! Writes the rows of each split as SSTables of their own, and keeps a checkpoint for it.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    mem,
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use cassmask_model::{cql::TableSchema, row::Row, system::lock};
use cassmask_sstable::{Output, OutputFile, WriteError, WriteOptions, Writer, Written};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::{sorting::RunSorter, workspace::Workspace};
use crate::{
    failure::Failure,
    pipeline::{SplitFiles, SplitWriter, Totals, keys_collide},
    storage::{Listing, Upload, io_failure},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredFile {
    pub name: String,
    pub bytes: u64,
    /// What Medusa's manifest holds of the file: its MD5, or the entity tag that S3 gave it.
    #[serde(skip_serializing_if = "Option::is_none", default)]
    pub md5: Option<String>,
}

/// What some splits have become.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Stored {
    pub files: Vec<StoredFile>,
    pub rows: u64,
    pub partitions: u64,
    pub capped_expiries: u64,
}

impl Stored {
    pub fn add(&mut self, other: Self) {
        self.files.extend(other.files);
        self.rows += other.rows;
        self.partitions += other.partitions;
        self.capped_expiries += other.capped_expiries;
    }

    /// The first of the files that the folder lacks, or has with another size.
    pub fn lost_file(&self, folder: &Listing) -> Option<&StoredFile> {
        let is_there = |file: &StoredFile| {
            folder
                .file(&file.name)
                .is_some_and(|found| found.bytes == file.bytes)
        };
        self.files.iter().find(|file| !is_there(file))
    }
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<T> {
    stored: Stored,
    totals: T,
}

/// Where and how the rows of one pass are written.
#[derive(Clone)]
pub struct Destination {
    pub workspace: Arc<Workspace>,
    pub folder: String,
    /// The folder of the checkpoints, in the work folder.
    pub checkpoints: String,
    pub schema: Arc<TableSchema>,
    pub options: WriteOptions,
    /// The rows come in no order, and are written as sorted runs.
    pub sorts: bool,
    pub needs_md5: bool,
}

pub struct TableFiles {
    destination: Destination,
    /// Of each split of the pass, its number among the `all_splits` of the table.
    numbers: Vec<usize>,
    all_splits: usize,
    /// What an earlier attempt or another process had written when the pass began.
    found: OnceLock<Listing>,
    stored: Mutex<BTreeMap<usize, Stored>>,
}

impl TableFiles {
    pub fn new(destination: Destination, numbers: Vec<usize>, all_splits: usize) -> Arc<Self> {
        Arc::new(Self {
            destination,
            numbers,
            all_splits,
            found: OnceLock::new(),
            stored: Mutex::default(),
        })
    }

    /// After the pass: all of its files, in the order of their splits.
    pub fn take_stored(&self) -> Stored {
        let mut all = Stored::default();
        for stored in mem::take(&mut *lock(&self.stored)).into_values() {
            all.add(stored);
        }
        all
    }

    fn checkpoint_name(&self, split: usize) -> String {
        format!("{}/{}", self.destination.checkpoints, self.numbers[split])
    }

    /// The numbers that the split's SSTables may have in their names.
    fn ids_of(&self, split: usize) -> Range<u32> {
        let count = (i32::MAX as usize / self.all_splits).min(100_000) as u32;
        let first = self.numbers[split] as u32 * count + 1;
        first..first + count
    }
}

impl SplitFiles for TableFiles {
    fn finished(&self, split: usize) -> Result<Option<Totals>, Failure> {
        let Destination {
            workspace, folder, ..
        } = &self.destination;
        let Some(Checkpoint { stored, totals }) = workspace.note(&self.checkpoint_name(split))?
        else {
            return Ok(None);
        };

        if self.found.get().is_none() {
            let listing = workspace.storage.list(folder)?;
            self.found.get_or_init(|| listing);
        }
        if self
            .found
            .get()
            .is_some_and(|found| stored.lost_file(found).is_some())
        {
            return Ok(None);
        }

        lock(&self.stored).insert(split, stored);
        Ok(Some(totals))
    }

    fn begin(self: Arc<Self>, split: usize) -> Result<Box<dyn SplitWriter>, Failure> {
        let folder = Folder {
            destination: self.destination.clone(),
            ids: Arc::new(Mutex::new(self.ids_of(split))),
            files: Arc::default(),
        };
        let rows = if self.destination.sorts {
            Rows::Unsorted(Box::new(RunSorter::new(folder.clone())))
        } else {
            Rows::Sorted(Box::new(folder.writer()?))
        };

        Ok(Box::new(OpenSplit {
            table: self,
            split,
            folder,
            rows,
        }))
    }
}

enum Rows {
    Sorted(Box<Writer<Folder>>),
    Unsorted(Box<RunSorter>),
}

struct OpenSplit {
    table: Arc<TableFiles>,
    split: usize,
    folder: Folder,
    rows: Rows,
}

impl SplitWriter for OpenSplit {
    fn push(&mut self, row: &Row) -> Result<(), Failure> {
        match &mut self.rows {
            Rows::Sorted(writer) => writer.push(row).map_err(|error| self.folder.failure(error)),
            Rows::Unsorted(sorter) => sorter.push(row),
        }
    }

    fn finish(self: Box<Self>, totals: &Totals) -> Result<(), Failure> {
        let Self {
            table,
            split,
            folder,
            rows,
        } = *self;
        let mut stored = match rows {
            Rows::Sorted(writer) => {
                counts_of(writer.finish().map_err(|error| folder.failure(error))?)
            }
            Rows::Unsorted(sorter) => sorter.finish()?,
        };
        stored.files = mem::take(&mut *lock(&folder.files));

        let checkpoint = Checkpoint { stored, totals };
        let workspace = &table.destination.workspace;
        workspace.save_note(&table.checkpoint_name(split), &checkpoint)?;
        lock(&table.stored).insert(split, checkpoint.stored);
        Ok(())
    }
}

pub fn counts_of(written: Written) -> Stored {
    Stored {
        files: Vec::new(),
        rows: written.rows,
        partitions: written.partitions,
        capped_expiries: written.capped_expiries,
    }
}

/// Takes the SSTables of one split. Its clones share the numbers and the list of files.
#[derive(Clone)]
pub struct Folder {
    pub destination: Destination,
    ids: Arc<Mutex<Range<u32>>>,
    files: Arc<Mutex<Vec<StoredFile>>>,
}

impl Folder {
    pub fn writer(&self) -> Result<Writer<Self>, Failure> {
        let Destination {
            schema, options, ..
        } = &self.destination;
        Writer::new(schema, options.clone(), self.clone()).map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: WriteError) -> Failure {
        let Destination {
            workspace,
            folder,
            schema,
            ..
        } = &self.destination;
        match error {
            WriteError::Io { file, source } => {
                let name = workspace.storage.name_of(&format!("{folder}/{file}"));
                io_failure(format!("cannot write {name}: {source}"), &source)
            }
            WriteError::DuplicateRow { .. } => keys_collide(&schema.name, None),
            WriteError::OutOfOrder { .. }
            | WriteError::Key(_)
            | WriteError::Value { .. }
            | WriteError::Unsupported(_) => Failure::permanent(
                format!("in {}, {error}", schema.name),
                "change the rule, and run it again",
            ),
        }
    }
}

impl Output for Folder {
    fn next_id(&mut self) -> io::Result<u32> {
        let id = lock(&self.ids).next();
        id.ok_or_else(|| io::Error::other("one split has too many SSTables"))
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn OutputFile>> {
        let Destination {
            workspace,
            folder,
            needs_md5,
            ..
        } = &self.destination;
        Ok(Box::new(NewFile {
            upload: workspace.upload(&format!("{folder}/{name}"))?,
            name: name.to_owned(),
            bytes: 0,
            md5: needs_md5.then(Md5::new),
            files: self.files.clone(),
        }))
    }
}

struct NewFile {
    upload: Box<dyn Upload>,
    name: String,
    bytes: u64,
    md5: Option<Md5>,
    files: Arc<Mutex<Vec<StoredFile>>>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = self.upload.write(bytes)?;
        self.bytes += taken as u64;
        if let Some(md5) = &mut self.md5 {
            md5.update(&bytes[..taken]);
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}

impl OutputFile for NewFile {
    fn close(self: Box<Self>) -> io::Result<()> {
        // S3 knows a file that came in parts only by a tag such as `9b2c...-3`.
        let tag_of_parts = self.upload.complete()?.filter(|tag| tag.contains('-'));
        let md5 = self
            .md5
            .map(|md5| tag_of_parts.unwrap_or_else(|| hex::encode(md5.finalize())));

        lock(&self.files).push(StoredFile {
            name: self.name,
            bytes: self.bytes,
            md5,
        });
        Ok(())
    }
}
