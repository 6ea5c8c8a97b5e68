//! Where the caller has the new files go.

use std::io::{self, Write};

use crate::error::WriteError;

/// One table's folder, or its like in a store.
pub trait Output: Send {
    /// The number for a new SSTable's names. It must be unique in the folder, and from 1 to `i32::MAX`.
    fn next_id(&mut self) -> io::Result<u32>;

    /// Starts a file with a name such as `nb-7-big-Data.db`.
    fn create(&mut self, name: &str) -> io::Result<Box<dyn OutputFile>>;
}

/// A file that is written in large pieces. One that is dropped without being closed is not complete.
pub trait OutputFile: Write + Send {
    fn close(self: Box<Self>) -> io::Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WrittenFile {
    pub name: String,
    pub bytes: u64,
}

/// One component of an SSTable, on its way to the output.
pub(super) struct Stream {
    file: Box<dyn OutputFile>,
    written: WrittenFile,
}

impl Stream {
    pub fn create(output: &mut dyn Output, id: u32, component: &str) -> Result<Self, WriteError> {
        let name = format!("nb-{id}-big-{component}");
        Ok(Self {
            file: output
                .create(&name)
                .map_err(|source| failure(&name, source))?,
            written: WrittenFile { name, bytes: 0 },
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), WriteError> {
        self.written.bytes += bytes.len() as u64;
        let result = self.file.write_all(bytes);
        result.map_err(|source| failure(&self.written.name, source))
    }

    pub fn close(mut self) -> Result<WrittenFile, WriteError> {
        match self.file.flush().and_then(|()| self.file.close()) {
            Ok(()) => Ok(self.written),
            Err(source) => Err(failure(&self.written.name, source)),
        }
    }
}

pub(super) fn failure(file: &str, source: io::Error) -> WriteError {
    let file = file.to_owned();
    WriteError::Io { file, source }
}
