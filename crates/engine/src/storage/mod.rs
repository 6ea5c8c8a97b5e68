//! The places that backups are read from and written to: folders, and object stores.
//!
//! Every call blocks, so none may be made on an I/O thread. A path is relative to its location, with `/` between
//! its parts. A file that is being written has its name only once it is whole and on disk.

mod folder;
mod location;
mod objects;
mod reading;

use std::{
    io::{self, ErrorKind, Write},
    sync::Arc,
};

use bytes::Bytes;
use cassmask_model::{Code, Error, text::printable};
use cassmask_sstable::{InputFile, ReadAt};
pub use location::{Location, LocationError};
pub use reading::{Sequential, cached};

use crate::failure::{Cause, Failure};

/// A file, as a listing shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub bytes: u64,
    /// In milliseconds since 1970.
    pub modified: i64,
}

/// What lies directly in one folder. Both lists are sorted by name.
#[derive(Debug, Default)]
pub struct Listing {
    pub folders: Vec<String>,
    pub files: Vec<Entry>,
}

impl Listing {
    pub fn file(&self, name: &str) -> Option<&Entry> {
        let found = self.files.binary_search_by(|file| (*file.name).cmp(name));
        found.ok().map(|index| &self.files[index])
    }

    pub fn has_folder(&self, name: &str) -> bool {
        self.folders.iter().any(|folder| folder == name)
    }
}

/// A file that is being written. If it is dropped, nothing of it stays.
pub trait Upload: Write + Send {
    /// Gives the file its name. Returns the entity tag, if the store has such.
    fn complete(self: Box<Self>) -> io::Result<Option<String>>;
}

trait Backend: Send + Sync {
    /// A folder that does not exist is empty.
    fn list(&self, folder: &str) -> io::Result<Listing>;

    fn size(&self, path: &str) -> io::Result<u64>;

    fn read_at(&self, path: &str, offset: u64, length: usize) -> io::Result<Bytes>;

    fn upload(&self, path: &str) -> io::Result<Box<dyn Upload>>;

    /// Fails with `AlreadyExists` if there is such a file.
    fn write_new(&self, path: &str, bytes: &[u8]) -> io::Result<()>;

    fn remove_file(&self, path: &str) -> io::Result<()>;

    fn remove_folder(&self, folder: &str) -> io::Result<()>;
}

/// The folder in which a run keeps what it needs until it has published. Files that are being written lie there too.
pub const WORK_FOLDER: &str = ".cassmask";
/// No description of a backup is larger.
const MAX_WHOLE_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct Storage {
    pub location: Location,
    backend: Arc<dyn Backend>,
}

impl Storage {
    /// An object store takes its settings and credentials from the environment.
    pub fn open(location: &Location) -> Result<Self, Failure> {
        let backend: Arc<dyn Backend> = match location {
            Location::Folder(path) => Arc::new(folder::Folder::new(path)),
            Location::Objects(url) => Arc::new(objects::Objects::open(url)?),
        };
        Ok(Self {
            location: location.clone(),
            backend,
        })
    }

    /// The path or URL by which a person finds the file.
    pub fn name_of(&self, path: &str) -> String {
        let location = self.location.to_string();
        let name = format!("{}/{path}", location.trim_end_matches('/'));
        printable(name.trim_end_matches('/'))
    }

    pub fn list(&self, folder: &str) -> Result<Listing, Failure> {
        let listed = self.backend.list(folder);
        let mut listing = listed.map_err(|error| self.failure("list", folder, &error))?;

        listing.folders.sort();
        listing
            .files
            .sort_by(|left, right| left.name.cmp(&right.name));
        Ok(listing)
    }

    /// All of a small file, or None if there is no such file.
    pub fn read(&self, path: &str) -> Result<Option<Bytes>, Failure> {
        let read = self.backend.size(path).and_then(|size| match size {
            0 => Ok(Bytes::new()),
            1..=MAX_WHOLE_FILE_BYTES => self.backend.read_at(path, 0, size as usize),
            _ => Err(ErrorKind::FileTooLarge.into()),
        });

        match read {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failure("read", path, &error)),
        }
    }

    /// A file of this size, of which nothing is read until it is wanted.
    pub fn input(&self, path: &str, bytes: u64) -> InputFile {
        let file = StoredFile {
            backend: self.backend.clone(),
            path: path.to_owned(),
            bytes,
        };
        InputFile {
            name: self.name_of(path),
            bytes: Arc::new(file),
        }
    }

    pub fn upload(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        self.backend.upload(path)
    }

    /// Replaces the file, if there is one.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        let written = self.upload(path).and_then(|mut upload| {
            upload.write_all(bytes)?;
            upload.complete()
        });
        written.map_err(|error| self.failure("write", path, &error))?;
        Ok(())
    }

    /// Leaves a file that exists as it is. Of several processes that try at once, one writes the file.
    pub fn write_unless_present(&self, path: &str, bytes: &[u8]) -> Result<(), Failure> {
        match self.backend.write_new(path, bytes) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Err(self.failure("write", path, &error))
            }
            Ok(()) | Err(_) => Ok(()),
        }
    }

    pub fn remove_file(&self, path: &str) -> Result<(), Failure> {
        self.removed(path, self.backend.remove_file(path))
    }

    /// Removes the folder with all that is in it.
    pub fn remove_folder(&self, folder: &str) -> Result<(), Failure> {
        self.removed(folder, self.backend.remove_folder(folder))
    }

    fn removed(&self, path: &str, result: io::Result<()>) -> Result<(), Failure> {
        match result {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(self.failure("remove", path, &error))
            }
            Ok(()) | Err(_) => Ok(()),
        }
    }

    pub fn failure(&self, doing: &str, path: &str, error: &io::Error) -> Failure {
        let message = format!("cannot {doing} {}: {error}", self.name_of(path));
        io_failure(message, error)
    }
}

/// A full disk and a store that does not answer may both be over when the run is tried again.
pub fn io_failure(message: String, error: &io::Error) -> Failure {
    let (code, hint) = match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => (
            Code::NotAllowed,
            "give the user that runs cassmask access to it; a store takes its credentials from the \
             environment, and the daemon's unit writes only to its ReadWritePaths",
        ),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            (Code::Failed, "free some space, and run it again")
        }
        ErrorKind::NotFound | ErrorKind::NotADirectory => (Code::Failed, "check the location"),
        _ => (
            Code::Failed,
            "run it again; it goes on from its finished splits",
        ),
    };
    let error = Error::new(code, printable(&message)).hint(hint);
    Failure::new(error, Cause::Transient)
}

struct StoredFile {
    backend: Arc<dyn Backend>,
    path: String,
    bytes: u64,
}

impl ReadAt for StoredFile {
    fn size(&self) -> u64 {
        self.bytes
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.backend.read_at(&self.path, offset, length)
    }
}
