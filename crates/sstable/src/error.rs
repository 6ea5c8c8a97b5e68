//! Why SSTables could not be read or written.

use std::{io, sync::Arc};

use cassmask_model::{
    cql::{Column, name},
    text::printable,
};

/// A file, and what is wrong with it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}: {}", printable(self.file()), self.problem())]
pub struct ReadError(Arc<(String, Problem)>);

impl ReadError {
    #[cold]
    pub(crate) fn new(file: &str, problem: Problem) -> Self {
        Self(Arc::new((file.to_owned(), problem)))
    }

    pub fn file(&self) -> &str {
        &self.0.0
    }

    pub fn problem(&self) -> &Problem {
        &self.0.1
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the file cannot be read: {0}")]
    Io(io::Error),
    #[error("the file is missing, so the backup is not complete")]
    Missing,
    #[error(
        "the SSTable has the format `{0}`, and only `nb-big`, `oa-big` and `da-bti` can be read; \
         run `nodetool upgradesstables` on Cassandra 4.1 or 5.0, and take the backup again"
    )]
    Version(String),
    #[error("the SSTable was written with {0}, and only Murmur3Partitioner is supported")]
    Partitioner(String),
    #[error(
        "the SSTable is compressed with {0}, and only LZ4, Snappy, Deflate and Zstd are supported"
    )]
    Compressor(String),
    #[error("the file is damaged: the checksum of the part at byte {offset} is wrong")]
    Checksum { offset: u64 },
    #[error("the file is damaged or cut short: {0}")]
    Damaged(&'static str),
    #[error("a row has more than {limit_mib} MiB, which is the most that can be read")]
    RowTooLarge { limit_mib: usize },
    #[error("the SSTable does not fit the table's schema: {0}")]
    Schema(String),
    #[error(transparent)]
    Unsupported(Unsupported),
}

/// What keeps a table from being read or written as SSTables.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    #[error("the table uses COMPACT STORAGE, which is not supported")]
    CompactStorage,
    #[error("column {column} has the type {declared}, which is not supported")]
    Type { column: String, declared: String },
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("a row with the token {token} came out of order")]
    OutOfOrder { token: i64 },
    #[error("two rows with the token {token} have the same primary key")]
    DuplicateRow { token: i64 },
    #[error("a row's primary key cannot be written: {0}")]
    Key(&'static str),
    #[error("a value of column {column} cannot be written: {reason}")]
    Value {
        column: String,
        reason: &'static str,
    },
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("cannot write {file}: {source}")]
    Io { file: String, source: io::Error },
}

impl WriteError {
    #[cold]
    pub(crate) fn value(column: &Column, reason: &'static str) -> Self {
        let column = name::show(&column.name);
        Self::Value { column, reason }
    }
}
