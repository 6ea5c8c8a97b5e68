//! A folder of the file system.
//!
//! `object_store` has one too, but a killed process leaves its drafts beside the files, where its own listing hides
//! them and `nodetool import` meets them.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use tempfile::NamedTempFile;

use super::{Backend, Entry, Listing, Upload, WORK_FOLDER};

pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into() }
    }

    fn draft(&self, path: &str) -> io::Result<Draft> {
        let drafts = self.root.join(WORK_FOLDER);
        fs::create_dir_all(&drafts)?;

        // The umask decides who may read the file, since Cassandra runs as another user.
        let file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(drafts)?;
        Ok(Draft {
            file,
            path: self.root.join(path),
        })
    }
}

impl Backend for Folder {
    fn list(&self, folder: &str) -> io::Result<Listing> {
        let mut listing = Listing::default();
        let entries = match fs::read_dir(self.root.join(folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(listing),
            entries => entries?,
        };

        for entry in entries {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            match fs::metadata(entry.path()) {
                Ok(metadata) if metadata.is_dir() => listing.folders.push(name),
                Ok(metadata) => listing.files.push(Entry {
                    name,
                    bytes: metadata.len(),
                    modified: metadata.mtime() * 1000 + metadata.mtime_nsec() / 1_000_000,
                }),
                // A running node removes the files that it has compacted.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(listing)
    }

    fn size(&self, path: &str) -> io::Result<u64> {
        Ok(fs::metadata(self.root.join(path))?.len())
    }

    /// The file is opened for each read, since a table may have more files than a process may keep open.
    fn read_at(&self, path: &str, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; length];
        File::open(self.root.join(path))?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }

    fn upload(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(self.draft(path)?))
    }

    fn write_new(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut draft = self.draft(path)?;
        draft.write_all(bytes)?;
        draft.keep(|file, path| Ok(file.persist_noclobber(path)?))
    }

    fn remove_file(&self, path: &str) -> io::Result<()> {
        fs::remove_file(self.root.join(path))
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        fs::remove_dir_all(self.root.join(folder))
    }
}

struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    fn keep(self, rename: fn(NamedTempFile, &Path) -> io::Result<File>) -> io::Result<()> {
        let folder = self.path.parent().ok_or(ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;

        self.file.as_file().sync_data()?;
        rename(self.file, &self.path)?;
        File::open(folder)?.sync_all()
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Upload for Draft {
    fn complete(self: Box<Self>) -> io::Result<Option<String>> {
        self.keep(|file, path| Ok(file.persist(path)?))?;
        Ok(None)
    }
}
