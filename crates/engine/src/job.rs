//! What a job is to do.

use std::{collections::BTreeMap, io, num::NonZeroU32, path::PathBuf, sync::Arc};

use cassmask_model::{Finding, text::read_file};
use cassmask_rules::ruleset::Ruleset;

#[derive(Clone)]
pub struct Job {
    pub name: String,
    /// The cluster and the keyspace that are written.
    pub cluster: String,
    pub keyspace: String,
    /// A job without a source masks in place.
    pub source: Option<Source>,
    pub rules: Arc<Rules>,
    pub unlisted: Unlisted,
    pub snapshots: Snapshots,
    pub on_changed: OnChanged,
    pub on_denylisted: OnDenylisted,
    pub on_leak: OnLeak,
    pub max_rows_per_second: Option<NonZeroU32>,
    pub page_rows: Option<NonZeroU32>,
}

/// What a copy reads.
#[derive(Clone)]
pub struct Source {
    pub cluster: String,
    pub keyspace: String,
    pub max_rows_per_second: Option<NonZeroU32>,
}

/// What to do about columns and fields with neither a rule nor a line under `keep`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unlisted {
    Refuse,
    Keep,
}

/// What to do about the snapshots that TRUNCATE writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Snapshots {
    Erase,
    Keep,
}

/// What to do about tables that have changed since they were masked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnChanged {
    Refuse,
    Keep,
    Mask,
}

/// What to do about denylisted partitions, which cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnDenylisted {
    Refuse,
    Drop,
}

/// What to do about a hit of the leak search that `allow` does not name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnLeak {
    Refuse,
    Warn,
}

/// A ruleset, and the files that it read, as they were at one moment.
pub struct Rules {
    pub ruleset: Ruleset,
    pub hash: String,
    /// What is wrong with the ruleset, whatever the cluster holds.
    pub findings: Vec<Finding>,
    /// The folder that the ruleset's file names are relative to.
    pub folder: PathBuf,
    /// The files by name. One that could not be read has no content.
    pub files: BTreeMap<String, Option<Arc<[u8]>>>,
}

impl Rules {
    pub fn file(&self, name: &str) -> io::Result<Arc<[u8]>> {
        if let Some(Some(bytes)) = self.files.get(name) {
            return Ok(bytes.clone());
        }
        if self.is_sound() {
            return Err(io::ErrorKind::NotFound.into());
        }

        // A ruleset with errors never runs. Reading the disk now only makes its findings exact.
        let bytes = read_file(&self.folder.join(name))?;
        Ok(Arc::from(bytes))
    }

    pub fn is_sound(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }
}
